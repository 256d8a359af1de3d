from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from alzmodels.errors import InputError

SCANS = pd.DataFrame({"subject": list("abcd"), "precuneus_suvr": [1.1, 1.2, 1.3, 1.4]})
VISITS = pd.DataFrame({"subject": list("aaabbz"), "MMSE": [30, 28, 25, 29, None, 20]})
YEARS = np.array([0, 1, 2, 0, 1, 0])
CLOCKS = {
    "date": [f"{2010 + years}-05-20" for years in YEARS],
    "days_to_visit": 365 * YEARS,
    "years_since_baseline": YEARS,
    "VISCODE": [f"m{12 * years}" if years else "bl" for years in YEARS],
    "age": 70.2 + YEARS,
}


@pytest.mark.parametrize(
    "pair",
    [
        *(("0", "1"), ("2", "10"), ("No", "Yes"), ("False", "True"), ("stable", "converted")),
        *(("non-converter", "converter"), ("sMCI", "pMCI"), ("NL", "AD"), ("MCI", "Dementia")),
        *(("MCI-", "MCI+"), ("Unimpaired", "Impaired")),
    ],
)
def test_the_ill_or_converted_class_is_one(read, pair):
    scans = read(SCANS.assign(converted=[pair[1], pair[0], None, pair[1]]), target="converted")

    assert scans.classes == scans.options.classes == tuple(label.lower() for label in pair)
    assert_array_equal(scans.records["target"], [1, 0, np.nan, 1])


def test_a_diagnosis_is_predicted_across_the_groups(read):
    scans = read(SCANS.assign(DX=["CN", "EMCI", "LMCI", "SMC"], cdr=[0, 0.5, 0.5, 0]), target="diagnosis")

    assert (scans.classes, scans.options.group) == (("control", "mci"), "all")
    assert scans.records["target"].tolist() == [0, 1, 1, 0]


def test_two_of_three_diagnoses_must_be_chosen(read):
    table = SCANS.rename(columns={"subject": "RID"}).assign(RID=range(1, 5), DIAGNOSIS=[1, 2, 3, 3])
    with pytest.raises(InputError, match=r"has 3\. .*classes=control\+mci"):
        read(table, target="diagnosis")

    records = read(table, target="diagnosis", classes="CN+AD").records

    assert_array_equal(records["target"], [0, np.nan, 1, 1])
    assert records["excluded"].tolist() == ["", "in neither of the two classes", "", ""]


def test_new_people_are_read_as_the_training_people_were(read):
    new = SCANS.assign(score=[3, 3, 7, 7], converted="yes")

    assert read(new, target="score", need_target=False).records["target"].tolist() == [3, 3, 7, 7]
    assert read(new, target="converted", classes="no+yes", need_target=False).records["target"].eq(1).all()


def test_labels_that_differ_in_sign_are_pooled_only_on_request(read):
    table = SCANS.assign(MMSE=25, dx=["MCI+", "MCI\N{MINUS SIGN}", "CN-", "MCI +"])
    with pytest.raises(InputError, match="MCI marked"):
        read(table)

    assert read(table, group="MCI+").records["group"].eq("mci+").tolist() == [True, False, False, True]
    assert read(table, group="mci").records["group"].tolist() == ["mci", "mci", "control", "mci"]
    assert_array_equal(read(table, target="dx", classes="MCI++MCI-").records["target"], [0, 1, np.nan, 0])


@pytest.mark.parametrize(
    ("layout", "clock"),
    [*product(["one table", "timed scans"], CLOCKS), ("undated scans", "date"), ("undated scans", "VISCODE")],
)
def test_decline_has_every_visit_on_the_clock_of_the_scans(read, clock, layout):
    visits = VISITS.assign(**{clock: CLOCKS[clock]})
    baseline = visits[YEARS == 0].drop(columns="MMSE").merge(SCANS)
    tables = {
        "one table": {"data": visits[:5].merge(baseline, how="left")},
        "timed scans": {"data": baseline, "clinical": visits[::-1]},
        "undated scans": {"data": SCANS[:2], "clinical": visits[::-1]},
    }

    scans = read(**tables[layout], outcome="decline")

    scanned = scans.records[scans.features.values.notna().all(axis=1)].set_index("person")
    since_scan = scans.follow_up["years"] - scans.follow_up["person"].map(scanned["years"])
    assert_allclose(since_scan, [0, 1, 2, 0], atol=0.01)
    assert scans.follow_up["target"].tolist() == [30, 28, 25, 29]
    assert scanned["target"].tolist() == [30, 29]


def test_decline_needs_times(read):
    with pytest.raises(InputError, match="several dated visits"):
        read(SCANS, clinical=VISITS.assign(visit=YEARS, age=70), outcome="decline")
