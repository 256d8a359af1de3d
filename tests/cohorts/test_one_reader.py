"""The three analyses read the same tables the same way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.amyloid_calcium.tables.reading import read_cohort
from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.scans import read_scans
from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.manifest import read_manifest

YEARS = np.tile([0, 4, 8], 3)
BASELINE_AGES = np.repeat([60.5, 71.2, 80.1], 3)
SCANS = pd.DataFrame(
    {
        "RID": np.repeat([1, 2, 3], 3),
        "VISCODE": np.tile(["bl", "m48", "m96"], 3),
        "SCANDATE": [f"{2006 + years}-03-20" for years in YEARS],
        "CENTILOIDS": np.linspace(-5, 90, 9),
        "PRECUNEUS_SUVR": np.linspace(1, 2, 9),
        "MMSE": 25,
    }
)
MERGED = SCANS[["RID", "VISCODE"]].assign(EXAMDATE=SCANS["SCANDATE"], AGE=BASELINE_AGES, Years_bl=YEARS)


@pytest.fixture
def save(tmp_path):
    def save(**frames):
        for role, frame in frames.items():
            frame.to_csv(tmp_path / f"{role}.csv", index=False)
        return {role: tmp_path / f"{role}.csv" for role in frames}

    return save


def read_both(paths):
    visits = read_cohort(paths["data"], CohortTableOptions(demographics=paths.get("demographics"))).visits
    return visits.sort_values("row"), read_scans(CohortOptions(**paths))


@pytest.mark.parametrize("rows", [slice(None), slice(2, None, 3)], ids=["every scan", "last scans"])
@pytest.mark.parametrize(
    "tables",
    [
        {"data": SCANS.assign(AGE=BASELINE_AGES, Years_bl=YEARS)},
        {"data": SCANS.assign(AGE=BASELINE_AGES)},
        {"data": SCANS.assign(baseline_age=BASELINE_AGES)},
        {"data": SCANS.assign(AGE=BASELINE_AGES, age_at_scan=BASELINE_AGES + YEARS)},
        {"data": SCANS, "demographics": MERGED},
        {"data": SCANS, "demographics": MERGED[::3]},
        {"data": SCANS.drop(columns="SCANDATE"), "demographics": MERGED.drop(columns="EXAMDATE")},
        {"data": SCANS, "demographics": MERGED[["RID", "AGE"]][::3]},
    ],
)
def test_a_baseline_age_is_never_taken_for_the_age_at_a_later_scan(save, tables, rows):
    visits, scans = read_both(save(**tables | {"data": tables["data"][rows]}))

    assert_allclose(visits["age"], (BASELINE_AGES + YEARS)[rows], atol=0.01)
    assert_allclose(scans.covariates["age"], visits["age"])


@pytest.mark.parametrize("spelling", ["{:03}", "{}.0", "sub-{:02}", "011_S_{:04}"])
def test_two_tables_may_spell_an_identifier_differently(save, spelling):
    visits, scans = read_both(
        save(data=SCANS, demographics=MERGED.assign(RID=MERGED["RID"].map(spelling.format)))
    )

    assert_allclose([visits["age"], scans.covariates["age"]], [BASELINE_AGES + YEARS] * 2, atol=0.01)


@pytest.mark.parametrize("pair", [("007", "7"), ("8", "8.0"), ("p1", "P1"), ("sub-01", "01")])
@pytest.mark.parametrize(
    "read", [read_cohort, read_manifest, lambda path: read_scans(CohortOptions(data=path))]
)
def test_one_table_may_not(save, read, pair):
    table = SCANS[:2].drop(columns="RID").assign(subject=pair, age=[70, 74], session=[1, 2], file="data.csv")

    with pytest.raises(InputError, match="row 3: it differs from row 2 only in its spelling"):
        read(save(data=table)["data"])


@pytest.mark.parametrize("absent", [np.nan, -4])
def test_a_diagnosis_is_gathered_from_the_column_of_each_phase(save, absent):
    codes = {"DXCURREN": [1, 2, 3], "DXCHANGE": [9, 4, 5], "DIAGNOSIS": [1, 2, 3]}
    by_phase = {
        name: np.where(np.repeat([0, 1, 2], 3) == phase, codes[name] * 3, absent)
        for phase, name in enumerate(codes)
    }
    people = {"RID": range(1, 10)}

    visits, scans = read_both(
        save(data=SCANS.assign(**people), demographics=MERGED.assign(**people, **by_phase))
    )

    assert visits["diagnosis"].tolist() == ["CN", "MCI", "AD"] * 3
    assert scans.records["group"].tolist() == ["control", "mci", "dementia"] * 3


def test_mild_dementia_is_not_taken_for_mci(save):
    rated = SCANS[:3].assign(CDGLOBAL=[0.5, 0.5, 1])

    def groups(table, **settings):
        return read_scans(CohortOptions(**save(data=table), **settings)).records["group"].tolist()

    with pytest.raises(InputError, match=r"cannot tell them apart.*DXSUM"):
        groups(rated)
    assert groups(rated.assign(DIAGNOSIS=[2, 3, 3])) == ["mci", "dementia", "dementia"]
    assert groups(rated.rename(columns={"RID": "subject"})) == ["mci", "mci", "dementia"]
    assert groups(rated, method="paper") == ["mci"] * 3
