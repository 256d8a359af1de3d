"""Tables as a lab keeps them give the tidy table's cohort, or an error that says where to look."""

import numpy as np
import pandas as pd
import pytest

from alzmodels.braak.preparation.cohort import form_cohort
from alzmodels.errors import InputError

REGIONS = [f"{name}_thickness" for name in ("entorhinal", "lingual", "fusiform", "precuneus", "cuneus")]
PEOPLE = 40


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(2.5, 0.15, (PEOPLE, 5)), columns=REGIONS).assign(
        subject=[f"{number:03}" for number in range(80, 80 + PEOPLE)],
        mmse=rng.integers(20, 31, PEOPLE),
        age=rng.integers(60, 85, PEOPLE),
        sex=["M", "F"] * (PEOPLE // 2),
    )


def spoilt(table, columns, value):
    table = table.astype(object)
    table.loc[3, columns] = value
    return table


@pytest.mark.parametrize("spelling", ["{}", "{}.0", "sub-{:03}"])
def test_nobody_is_lost_to_the_spelling_of_an_identifier(table, read, spelling):
    visits = table[["mmse"]].assign(subject=table["subject"].astype(int).map(spelling.format))

    scans = read(table.drop(columns="mmse"), clinical=visits)

    assert scans.records["target"].tolist() == table["mmse"].tolist()


@pytest.mark.parametrize(
    "label",
    [
        *("sub-{:04}_ses-{}", "sub-{}_trc-pib_run-{}", "ADNI_999_S_{:04}_{}", "/data/subjects/p{}_tp{}/"),
        *("p{0}_tp{1}.long.p{0}", "mr{0}x{1}.long.base_{0}", "{}_V{}", "p{}v{}", "p{}-visit {}", "p{}_m0{}"),
        *("p{}_201{}0304", "tp{1}_p{0}"),
    ],
)
def test_sessions_named_after_one_person_are_one_person(table, read, label):
    scans = table.drop(columns="subject").assign(MRID=[label.format(n // 2, n % 2) for n in range(PEOPLE)])

    assert form_cohort(read(scans)).sample.people == PEOPLE // 2


@pytest.mark.parametrize("label", ["site{1}_M{0:02}", "T0{1}-{0:03}", "{0}_{1}"])
def test_people_whose_names_only_resemble_visits_stay_apart(table, read, label):
    scans = read(table.assign(subject=[label.format(n // 2, n % 2) for n in range(PEOPLE)]))

    assert scans.records["person"].nunique() == PEOPLE


def test_a_label_that_recurs_on_other_days_is_a_person(table, read):
    labels = [f"ward{n // 4}_m{n // 2 % 2}" for n in range(PEOPLE)]

    scans = read(
        table.assign(subject=labels, date=["2020-01-20", "2021-01-20"] * (PEOPLE // 2)).drop(columns="age")
    )

    assert scans.records["person"].nunique() == PEOPLE // 2


def test_freesurfers_longitudinal_rows_find_their_visits(table, read):
    people, visits = np.arange(PEOPLE) // 2, np.arange(PEOPLE) % 2 + 1
    rows = [f"p{person}_tp{visit}.long.p{person}_base" for person, visit in zip(people, visits, strict=True)]
    clinical = table[["mmse"]].assign(subject=[f"P{person:02}" for person in people], visit=visits)

    scans = read(table[REGIONS].assign(**{"lh.aparc.thickness": rows}), clinical=clinical[::-1])

    assert scans.records["target"].tolist() == table["mmse"].tolist()


def test_tables_are_joined_on_the_session_in_a_bids_name(table, read):
    table["subject"] = [f"sub-{n // 2}_ses-{n % 2}" for n in range(PEOPLE)]

    scans = read(table.drop(columns="mmse"), clinical=table[["subject", "mmse"]][::-1])

    assert scans.records["target"].tolist() == table["mmse"].tolist()


@pytest.mark.parametrize(
    ("columns", "value", "message"),
    [
        ("age", 840, "column 'age', row 5: expected an age in years"),
        ("age", -70, "column 'age', row 5: expected an age in years"),
        ("sex", 1, "column 'sex', row 5: sex is a word in some rows"),
        (REGIONS, 2500, "column 'entorhinal_thickness', row 5: .* another scale"),
        (REGIONS, 0.25, "column 'entorhinal_thickness', row 5: .* another scale"),
    ],
)
def test_a_cell_in_another_unit_or_coding_is_placed(table, read, columns, value, message):
    with pytest.raises(InputError, match=message):
        read(spoilt(table, columns, value))


def test_half_a_table_or_a_whole_score_in_another_unit_is_refused(table, read):
    with pytest.raises(InputError, match="expected an MMSE score"):
        read(table.assign(mmse=table["mmse"] / 30))
    table.loc[PEOPLE // 2 :, REGIONS] *= 1000
    with pytest.raises(InputError, match="20 of 40 scans"):
        read(table)


@pytest.mark.parametrize("code", [0, -1, -9, 99, 888])
def test_a_code_far_from_its_column_is_missing(table, read, code):
    scans = read(spoilt(spoilt(table, REGIONS[0], code), "sex", 9))

    assert scans.features.values["entorhinal"].isna().tolist() == (table.index == 3).tolist()
    assert scans.covariates["sex"].isna().sum() == 1
    assert "entorhinal_thickness (1)" in scans.notes[0]


def test_scores_beside_composite_suvrs_are_not_features(table, read):
    lobes = ["frontal_SUVR", "temporal_SUVR", "parietal_SUVR", "precuneus_SUVR", "global_SUVR"]
    scores = dict.fromkeys(["memory_z", "trails_b", "frontal_assessment_battery", "MMSE_bl"], table["age"])

    features = read(table.rename(columns=dict(zip(REGIONS, lobes, strict=True))).assign(**scores)).features

    assert list(features.labels.values()) == ["Frontal", "Parietal", "Precuneus", "Temporal"]
    assert all(name in features.notes[-1] for name in (*scores, "global_SUVR"))


def test_a_merged_table_matches_each_scan_to_its_nearest_visit(read):
    merged = pd.DataFrame(
        {
            "PUP_PUPTIMECOURSEDATA ID": [f"OAS3900{n}_PIB_PUPTIMECOURSE_d1000" for n in (1, 1, 1, 1, 2)],
            "days_to_visit": [0, 900, 1000, 1100, 2000],
            "MMSE": [30, 27, None, 25, 20],
            "x_suvr": [1.1, 1.1, 1.1, 1.1, 1.2],
        }
    )

    records = read(merged).records

    assert records["target"][records["excluded"].eq("")].tolist() == [27]
    assert records["day"].eq(1000).all()


def test_ages_at_other_visits_are_carried_to_the_scan_or_refused(read):
    scans = pd.DataFrame({"subject": ["a", "b"], "date": "2020-01-01", "mmse": 25, "x_suvr": [1.1, 1.2]})
    people = pd.DataFrame(
        {"subject": list("aab"), "date": ["2005-01-01", "2018-01-01", None], "age": [60, 73, 80]}
    )

    assert read(scans, demographics=people).covariates["age"].round(1).tolist() == [75, 80]
    with pytest.raises(InputError, match=r"column 'age', row 3: .* nothing dates them"):
        read(scans, demographics=people.drop(columns="date"))


def test_no_window_is_claimed_for_tables_that_share_no_time(table, read):
    scans = read(table.drop(columns="mmse"), clinical=table[["subject", "mmse"]])

    assert "whatever its date" in scans.matched


def test_the_diagnosis_is_found_beside_a_trials_arms_and_after_a_conversion(table, read):
    diagnoses = ["MCI to Dementia", "NL to MCI", "Late MCI", "MCI to NL"] * (PEOPLE // 4)

    groups = read(table.assign(group="placebo", dx=diagnoses)).records["group"]

    assert groups.iloc[:4].tolist() == ["dementia", "mci", "mci", "control"]


def test_tracers_are_not_pooled_under_another_heading(table, read):
    with pytest.raises(InputError, match=r"column 'Radiotracer'.*AV45, PIB"):
        read(table.assign(Radiotracer=["PiB", "florbetapir"] * (PEOPLE // 2)))


def test_a_redcap_export_has_age_and_sex_on_the_first_row_alone(read):
    scans = read(
        "record_id,redcap_event_name,Date of scan,Age at baseline,Sex (M/F),MMSE (0-30),Precuneus (SUVR)\n"
        "1,baseline_arm_1,2018-05-20,70,F,29,1.1\n1,year_2_arm_1,2020-05-20,,,27,1.2\n"
    )

    assert scans.covariates.round(1).to_dict("list") == {"age": [70, 72], "sex": ["female"] * 2}
    assert scans.records["person"].nunique() == 1


def test_diagnoses_as_clinicians_type_them(table, read):
    labels = ["MCI due to AD", "MCI.", "Cognitively  unimpaired", "Healthy controls"] * (PEOPLE // 4)

    assert read(table.assign(dx=labels)).records["group"][:4].tolist() == ["mci", "mci", "control", "control"]


def test_an_empty_column_does_not_hide_the_clinical_tables(table, read):
    scans = read(table.assign(mmse=None), clinical=table[["subject", "mmse"]])

    assert scans.records["target"].tolist() == table["mmse"].tolist()


def test_a_slip_about_someone_without_a_scan_stops_nothing(table, read):
    births = pd.DataFrame({"subject": ["080", "x", "x"], "birth_year": [1950, 1940, 1949]})

    scans = read(table[:1].drop(columns="age").assign(date="2020-07-02"), demographics=births)

    assert scans.covariates["age"].tolist() == pytest.approx([70], abs=0.01)


def test_identifiers_that_a_spreadsheet_has_rounded_are_refused(table, read):
    with pytest.raises(InputError, match="row 5: a spreadsheet has rounded"):
        read(spoilt(table, "subject", "1.23457E+11"))
