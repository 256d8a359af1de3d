import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.amyloid_calcium.tables.reading import read_cohort
from alzmodels.errors import InputError
from alzmodels.synthetic.amyloid_realistic import Scenario, realistic_cohort, realistic_table

PET = realistic_table(Scenario(people=100))[0]
PEOPLE, CENTILOIDS = PET[["RID", "AGE"]], PET["CENTILOIDS"]
FALLING = np.exp(-CENTILOIDS / 130)


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "visits.csv", index=False)
        return read_cohort(tmp_path / "visits.csv", CohortTableOptions(**options))

    return read


@pytest.mark.parametrize(
    ("column", "convert", "named", "kind", "in_logs"),
    [
        ("SUMMARY_SUVR", lambda x: 1 + x / 185, False, "suvr", False),
        ("PiB DVR", lambda x: 1.05 + x / 150, False, "dvr", False),
        ("Abeta42/40 ratio", lambda x: 0.09 * np.exp(-x / 130), False, "ratio", True),
        ("plasma p-tau217", lambda x: 0.1 * np.exp(x / 60), False, "ptau", True),
        ("Lumipulse_AB42", lambda x: 900 * np.exp(-x / 130), False, "csf", True),
        ("score", lambda x: 40 - x / 8, True, "falling", False),
        ("level", lambda x: 5 * np.exp(x / 40), True, "rising", True),
    ],
)
def test_any_marker_is_read_with_its_own_threshold_and_never_without(
    read, column, convert, named, kind, in_logs
):
    table, columns = PEOPLE.assign(**{column: convert(CENTILOIDS)}), {"value": column} if named else {}
    assay = read(table, columns=columns, threshold=convert(24)).assay
    assert (assay.biomarker, assay.in_logs, assay.threshold) == (kind, in_logs, convert(24))
    assert min(convert(-8), convert(12)) < assay.healthy < max(convert(-8), convert(12))
    with pytest.raises(InputError, match=r"adni_sde\.threshold"):
        read(table, columns=columns)


@pytest.mark.parametrize("how", [{"assay": "Lumipulse"}, {}])
def test_lumipulse_does_not_get_elecsyss_cut_off(read, how):
    table = PEOPLE.assign(ABETA42=1000 * FALLING, **{} if how else {"platform": "Lumipulse G"})
    with pytest.raises(InputError, match=r"lumipulse.*no cut-off"):
        read(table, **how)
    assert read(table, threshold=620, **how).assay.threshold == 620


def test_a_threshold_in_another_unit_is_refused(read):
    with pytest.raises(InputError, match="far outside"):
        read(PEOPLE.assign(SUVR=1 + CENTILOIDS / 185), threshold=24)


def test_the_ratio_is_made_from_its_two_columns_and_unused_markers_are_named(read):
    table = PEOPLE.assign(ABETA42=1400 * FALLING, ABETA40=16_000, AV45=1.2, PTAU=20, PTAU_bl=20)
    assert_allclose(read(table, biomarker="ratio", threshold=0.07).visits["value"], 1400 * FALLING / 16_000)
    assert "Not used: 'AV45', 'PTAU'." in " ".join(read(table).notes)


def test_two_assays_are_fitted_together_on_the_named_ones_scale(read):
    second = PET["TRACER"] == "FBB"
    table = PEOPLE.assign(
        ABETA42=1400 * FALLING / np.where(second, 5, 1), kit=np.where(second, "Innotest", "Elecsys")
    )
    with pytest.raises(InputError, match="that the threshold belongs to"):
        read(table, columns={"tracer": "kit"})
    cohort = read(table, columns={"tracer": "kit"}, assay="elecsys")
    design = design_of(cohort)
    assert (len(cohort.visits), cohort.assay.threshold, design.tracers) == (
        len(table),
        980,
        ("elecsys", "innotest"),
    )
    assert design.tracer_shifts[1] == pytest.approx(-np.log(5), abs=0.2)


def test_covariates_of_numbers_and_of_words(read):
    person = pd.factorize(PET["RID"])[0]
    site = np.where(person < 3, "Rare", np.where(person % 3, "York", "Leeds"))
    table = PET.assign(
        PTGENDER=np.where(PET["FEMALE"], "Female", "Male"),
        site=site,
        PTEDUCAT=np.where(person, 8 + person % 9, -4),
    )
    cohort = read(table.drop(columns="FEMALE"), covariates="sex + site+education+APOE4")
    design = design_of(cohort)
    assert [(each.term, each.label, each.against, each.is_apoe4) for each in design.covariates] == [
        ("sex", "male", "female", False),
        ("site=leeds", "leeds", "york", False),
        ("education", None, None, False),
        ("APOE4", None, None, True),
    ]
    traits = design.lay_out(cohort).traits
    assert_allclose(traits.mean(axis=0), 0, atol=1e-9)
    assert traits[0, 2] == 0  # ADNI's code for missing takes the mean
    with pytest.raises(InputError, match="fewer than 5"):
        design_of(read(PET.assign(rare=1 * (person < 4)), covariates="rare"))
    with pytest.raises(InputError, match=r"Correct `adni_sde\.covariates`"):
        read(PET, covariates="weight")


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        (["no", "no", "yes", "no", "no"], [70, 72, 60]),
        ([73.5, None, None, None, None], [70, 72, 60]),
        ([1, 1, 1, 1, 0], [70, 60]),
    ],
)
def test_a_column_sets_aside_the_visits_after_treatment(read, cells, kept):
    table = pd.DataFrame(
        {"id": list("aaaab"), "age": [70, 72, 74, 76, 60], "centiloids": [60, 68, 66, 61, 3], "drug": cells}
    )
    cohort = read(table, columns={"treated": "drug"})
    assert (list(cohort.visits["age"]), len(cohort.treated)) == (kept, 5 - len(kept))
    with pytest.raises(InputError, match="expected yes or no"):
        read(table.assign(drug="donepezil"), columns={"treated": "drug"})


def test_falls_are_taken_for_treatment_but_outliers_are_not():
    cohort, truth = realistic_cohort("treated")
    found = truth.index.isin(cohort.treated["person"])
    assert found[truth["treated"]].mean() > 0.95
    assert found[~truth["treated"]].mean() < 0.01
    assert realistic_cohort("csf_outliers")[0].treated.empty
    assert realistic_cohort("clinic", outliers=0.03)[0].treated.empty


def test_screening_is_told_from_the_first_values_unless_stated(read):
    positive = PET[PET.groupby("RID")["CENTILOIDS"].transform("first") > 20]
    assert design_of(read(PET)).screen == design_of(read(positive, screened=False)).screen == ()
    assert design_of(read(positive)).screen[0] == positive.groupby("RID")["CENTILOIDS"].first().min()


def test_covariates_may_be_a_list_as_in_a_yaml_file():
    listed, joined = (CohortTableOptions(covariates=given) for given in (["sex", "site"], "sex + site"))
    assert listed.covariates == joined.covariates == ("sex", "site")
