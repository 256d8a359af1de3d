import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group_options import GroupOptions

PARAMETERS = neural_prior(DcmOptions()).names
NAN = np.nan
COHORT = pd.DataFrame(
    [
        *[(f"person{n}", 1, 28 - 2 * n, 0, 70 + n**2 % 7) for n in range(6)],
        *[(f"person{n}", 1, 20 - n, 1 + n / 10, 72 + n) for n in range(4)],
        *[(f"person{n}", 0, 30, NAN, 55 + n) for n in range(6, 9)],
    ],
    columns=["participant", "patient", "mmse", "years", "age"],
)
TRIAL = pd.DataFrame(
    {
        "participant": np.repeat([f"person{n}" for n in range(6)], 2),
        "drug": [0.0, 1.0] * 6,
        "site": ["york"] * 4 + ["Bath", "bath ", "bath", "BATH"] + ["hull"] * 4,
        "weight": np.repeat([60.0, 82, 75, 91, 55, 68], 2),
    }
)


def plan(manifest, method="default", **options):
    return plan_analyses(manifest, GroupOptions(**options), method, PARAMETERS, "manifest.csv")


def designs(manifest, method="default", **options):
    return {design.name: design for design in plan(manifest, method, **options).designs}


def test_the_ready_made_analyses_take_their_own_rows_and_units():
    found = designs(COHORT)

    baseline = [0, 1, 2, 3, 4, 5, 10, 11, 12]
    assert {name: (design.rows.tolist(), design.unit) for name, design in found.items()} == {
        "severity": ([0, 1, 2, 3, 4, 5], "per MMSE point"),
        "progression": ([0, 1, 2, 3, 6, 7, 8, 9], "per year"),
        "diagnosis": (baseline, "patient minus control"),
        "ageing": (baseline, "per decade"),
    }
    assert found["severity"].question.design["mmse"].tolist() == [28, 26, 24, 22, 20, 18]
    np.testing.assert_allclose(found["ageing"].question.design["decades"], COHORT["age"][baseline] / 10)
    assert found["progression"].question.people.tolist() == [0, 1, 2, 3] * 2


def test_the_published_designs_are_z_scored_and_test_the_blockade_alone():
    found = designs(COHORT, "paper")

    mmse = found["severity"].question.design["mmse"]
    assert (mmse.mean(), mmse.std()) == pytest.approx((0, 1))
    progression = found["progression"].question
    assert progression.tested == ("follow_up",)
    assert progression.design["follow_up"].tolist() == [0] * 4 + [1] * 4
    np.testing.assert_allclose(
        progression.design["interval"], [0] * 4 + [-1.162, -0.387, 0.387, 1.162], atol=1e-3
    )
    assert progression.candidates == ("blockade:left_ipc", "blockade:right_ipc")


def test_a_trial_is_a_crossover_when_anyone_has_both_treatments():
    assert list(designs(TRIAL.drop([1, 2]))) == ["crossover"]
    assert list(designs(TRIAL.iloc[[0, 3, 4, 7, 8, 11]])) == ["parallel"]
    assert list(designs(TRIAL)["crossover"].question.model_space()) == [
        "tau_ampa",
        "tau_gaba",
        "tau_nmda",
        "blockade",
        "all",
    ]


def test_time_is_not_taken_for_the_drug_when_treatment_starts_after_baseline():
    trial = TRIAL.assign(years=[0.0, 1.0] * 6, drug=[0, 1, 0, 0] * 3)

    assert list(designs(trial)["crossover"].question.design) == ["Intercept", "drug", "years"]


def test_observational_analyses_allow_for_age_and_sex_but_not_under_paper():
    cohort = COHORT.assign(gender=["F", "male", "female", "M", "f", "f"] + ["F", "M"] * 3 + ["M"])

    found = designs(cohort)

    assert {name: design.adjusted for name, design in found.items()} == {
        "severity": ("age", "sex"),
        "progression": (),
        "diagnosis": ("age", "sex"),
        "ageing": ("diagnosis", "sex"),
    }
    assert found["severity"].question.design["sex[T.male]"].tolist() == [0, 1, 0, 1, 0, 0]
    assert list(designs(cohort, "paper")["diagnosis"].question.design) == ["Intercept", "patient"]


@pytest.mark.parametrize(
    ("age", "sex"), [("age_years", "sex_m_f"), ("age_at_meg", "ptgender"), ("baseline_age", "male")]
)
def test_age_and_sex_are_known_by_their_usual_names(age, sex):
    cohort = COHORT.rename(columns={"age": age}).assign(**{sex: np.arange(13) % 2, "age_at_onset": 50})

    design = designs(cohort)["diagnosis"]

    assert design.adjusted == ("age", "sex")
    assert design.question.design["age"].tolist() == COHORT["age"][design.rows].tolist()


def test_one_missing_age_loses_a_row_and_a_group_without_ages_gets_a_caution():
    one = designs(COHORT.assign(age=COHORT["age"].drop(2)))["diagnosis"]
    controls = designs(COHORT.assign(age=COHORT["age"][:10]))["diagnosis"]

    assert (one.adjusted, one.incomplete.tolist(), one.notes) == (("age",), [2], ())
    assert (controls.adjusted, controls.rows.size) == ((), 9)
    assert "not adjusted for age" in controls.notes[0]


@pytest.mark.parametrize("column", ["drug", "treatment", "session"])
def test_three_arms_are_tested_together_with_every_pair(column):
    trial = pd.DataFrame({"participant": np.arange(18) // 3, column: ["Placebo", "5 mg", "20 mg"] * 6})

    design = designs(trial, reference_levels={column: "placebo"})["crossover"]

    assert design.question.tested == ("drug[T.20 mg]", "drug[T.5 mg]")
    assert design.question.contrasts == {"5 mg - 20 mg": {"drug[T.5 mg]": 1, "drug[T.20 mg]": -1}}
    assert [design.unit_of(name) for name in design.pairs] == [
        "20 mg minus Placebo",
        "5 mg minus Placebo",
        "5 mg minus 20 mg",
    ]
    assert list(designs(trial.assign(participant=range(18)), reference_levels={column: "placebo"})) == [
        "parallel"
    ]


def test_severity_is_among_the_patients_of_every_stage():
    staged = COHORT.assign(patient=["MCI", "AD"] * 5 + ["CN"] * 3)

    found = designs(staged, reference_levels={"patient": "CN"})

    assert found["severity"].rows.tolist() == list(range(6))
    assert found["diagnosis"].arms == ("CN", "AD", "MCI")


def test_studies_are_analysed_apart_and_named_only_where_they_must_be():
    manifest = pd.concat([TRIAL.assign(study="a"), TRIAL.assign(study="b"), COHORT.assign(study="c")])

    found = designs(manifest)

    assert list(found)[:3] == ["crossover:a", "crossover:b", "severity"]
    assert found["crossover:b"].rows.tolist() == list(range(12, 24))


@settings(max_examples=10)
@given(st.permutations(range(len(COHORT))))
def test_the_order_of_rows_changes_no_design(order):
    visits = COHORT[["participant", "years"]]
    expected = designs(visits)["progression"]

    shuffled = designs(visits.iloc[order])["progression"]

    restored = np.argsort(np.array(order)[shuffled.rows])
    assert shuffled.question.people[restored].tolist() == expected.question.people.tolist()
    np.testing.assert_array_equal(shuffled.question.design.iloc[restored], expected.question.design)


def test_rows_with_a_missing_covariate_are_left_out_and_counted():
    design = designs(COHORT.assign(mmse=COHORT["mmse"].drop(2)))["severity"]

    assert (design.rows.tolist(), design.incomplete.tolist()) == ([0, 1, 3, 4, 5], [2])


@pytest.mark.parametrize(
    ("manifest", "name", "reason"),
    [
        (TRIAL[:1], "group", "only one recording"),
        (TRIAL.drop(columns="drug"), "group", "varies within a study"),
        (TRIAL.assign(years=TRIAL["drug"] / 2), "crossover", "'years' follows from the other"),
        (TRIAL[:4], "crossover", "at least 3 people, and has 2"),
    ],
)
def test_what_cannot_be_run_is_skipped_with_its_reason(manifest, name, reason):
    planned = plan(manifest)

    assert not planned.designs
    assert reason in planned.skipped[name]


def test_text_is_coded_against_its_named_level_and_never_alphabetically():
    trial = TRIAL.assign(drug=["Placebo", "memantine"] * 6)
    levels = {"Drug": "placebo", "site": "York"}

    question = designs(trial, analyses={"sites": "Site + DRUG"}, reference_levels=levels)["sites"].question

    assert question.tested == ("Site[T.bath]", "Site[T.hull]")
    assert question.design["Site[T.bath]"].tolist() == [0] * 4 + [1] * 4 + [0] * 4
    assert question.design["DRUG"].tolist() == [0, 1] * 6


def test_a_filter_that_names_someone_is_refused_before_the_settings_are_logged():
    with pytest.raises(ValueError, match="shared report"):
        GroupOptions(analyses={"a": {"formula": "drug", "rows": "Participant != 'person1'"}})


def test_a_named_analysis_takes_a_filter_an_effect_and_models():
    analysis = {
        "formula": "drug * center(weight)",
        "effect": "drug:center(weight)",
        "rows": "Weight > 58 and site != 'hull'",
        "models": {"gaba": "tau_gaba", "left": "blockade:left_ipc+tau_nmda:left_ipc"},
    }

    design = designs(TRIAL, analyses={"by weight": analysis})["by weight"]

    assert design.rows.tolist() == list(range(8))
    assert design.question.tested == ("drug:center(weight)",)
    assert design.question.candidates == (
        "tau_gaba:left_ipc",
        "tau_gaba:right_ipc",
        "blockade:left_ipc",
        "tau_nmda:left_ipc",
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"drug": ["placebo", "memantine"] * 6}, {}, "column 'drug', row 2.*reference_levels.drug"),
        ({"drug": [0, 1, 0, 2] * 3}, {}, "column 'drug', row 5"),
        (
            {"drug": ["placebo", "memantine"] * 5 + ["placebo", "memantin"]},
            {"reference_levels": {"drug": "placebo"}},
            "column 'drug', row 13.*spelt as in the other rows",
        ),
        ({"years": [0, 480] * 6}, {}, "column 'years', row 3.*not months"),
        ({"mmse": ["27", "refused"] * 6}, {}, "column 'mmse', row 3"),
        ({}, {"reference_levels": {"site": "leeds"}}, "no row has the reference level"),
        ({}, {"reference_levels": {"sites": "york"}}, "Did you mean 'site'"),
        ({}, {"analyses": {"a": "drug + site"}}, "reference_levels.site"),
        ({}, {"analyses": {"a": "drugs"}}, "Did you mean 'drug'"),
        ({}, {"analyses": {"a": "drug +"}}, "not a formula"),
        ({}, {"analyses": {"a": "blockade ~ drug"}}, "only the covariates"),
        ({}, {"analyses": {"a": "drug + C(participant)"}}, "allowed for already"),
        ({}, {"analyses": {"a": "np.log(weight)"}}, "Did you mean 'log'"),
        ({}, {"analyses": {"a": "log(drug)"}}, "finite design"),
        ({}, {"analyses": {"a": "drug + I(1 - drug)"}}, "follows from the other covariates"),
        ({}, {"analyses": {"a": "drug + C(weight)"}}, "too few for a design"),
        ({}, {"analyses": {"a": {"formula": "drug", "rows": "drug == 1"}}}, "has one value"),
        ({}, {"analyses": {"a": {"formula": "drug", "rows": "weight > 200"}}}, "at least 3 people"),
        ({}, {"analyses": {"a": {"formula": "drug", "rows": "drug = 1"}}}, "must be a condition"),
        ({}, {"analyses": {"a": {"formula": "drug", "rows": "height > 1"}}}, "must be a condition"),
        ({}, {"analyses": {"a": {"formula": "drug", "effect": "weight"}}}, "not a term"),
        ({}, {"group_parameters": "blocade"}, "Did you mean 'blockade'"),
    ],
)
def test_bad_designs_are_refused_with_the_fix(columns, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        plan(TRIAL.assign(**columns), **options)

    assert "person" not in str(refusal.value)
