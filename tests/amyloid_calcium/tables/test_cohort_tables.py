import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from alzmodels.amyloid_calcium.assays import ALZBIO3, CENTILOID, ELECSYS
from alzmodels.amyloid_calcium.cohort import select_as_paper
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.amyloid_calcium.tables.reading import read_cohort
from alzmodels.errors import InputError
from alzmodels.synthetic.amyloid import simulate_cohort, write_adni_tables

MERGED = """RID,VISCODE,EXAMDATE,AGE,APOE4,DX_bl,Years_bl,ABETA,AV45
7001,bl,2010-01-15,70.5,1,AD,0,,1.3
7001,m12,2011-01-15,70.5,1,AD,1.0,<200,1.4
7001,m24,2012-01-15,70.5,1,AD,2.0,640.5,
7002,bl,2010-06-01,81.0,,SMC,0,>1700,
7002,m06,2010-12-01,81.0,,SMC,0.5,-4,
7002,m24,2012-06-01,81.0,,SMC,2.0,1500,
"""


@pytest.fixture
def read(tmp_path):
    def read(text, demographics=None, **options):
        (tmp_path / "visits.csv").write_text(text)
        if demographics:
            options["demographics"] = tmp_path / "people.csv"
            options["demographics"].write_text(demographics)
        return read_cohort(tmp_path / "visits.csv", CohortTableOptions(**options))

    return read


def test_a_merged_table(read):
    cohort = read(MERGED)
    assert cohort.assay == ELECSYS
    assert_allclose(
        cohort.visits[["age", "value", "censored", "apoe4"]],
        [[71.5, 200, -1, 1], [72.5, 640.5, 0, 1], [81, 1700, 1, np.nan], [83, 1500, 0, np.nan]],
    )
    assert list(cohort.visits["diagnosis"]) == ["AD", "AD", "CN", "CN"]
    assert list(cohort.excluded["row"]) == [2, 6]
    assert list(cohort.flow["rows"]) == [6, 4]


def test_baseline_age_counts_from_the_baseline_visit_even_if_it_has_no_value(read):
    assert_allclose(read(MERGED.replace("Years_bl", "other")).visits["age"], [71.5, 72.5, 81, 83], atol=0.01)


def test_tadpole(read):
    cohort = read(
        "RID,VISCODE,AGE,Years_bl,DX,ABETA_UPENNBIOMK9_04_19_17\n"
        "1,m24,70,2,Dementia,1843\n1,bl,70,0,NL to MCI,900\n1,m12,70,1,, \n2,bl,60,0,MCI to Dementia,500\n"
    )
    assert list(cohort.visits["diagnosis"]) == ["MCI", "MCI", "AD"]
    assert list(cohort.visits["value"]) == [900, 1843, 500]


def test_an_undated_assay_table_takes_ages_from_the_merged_one(read):
    table = "RID,VISCODE,VISCODE2,ABETA\n07001,v11,m12,700\n07001,v41,m48,650\n9,v03,bl,800\n"
    cohort = read(table, MERGED.replace("AD,1.0", "AD,1.1"))
    assert_allclose(cohort.visits[["age", "apoe4"]], [[71.6, 1], [74.5, 1]])
    assert list(cohort.visits["person"]) == ["07001"] * 2
    assert list(cohort.excluded["reason"]) == ["no age or date"]


@pytest.mark.parametrize("births", ["RID,PTDOB\n1,07/1940\n1,\n", "RID,PTDOBMM,PTDOBYY\n1,7,1940\n"])
def test_the_elecsys_table_with_limits_in_its_comments(read, births):
    cohort = read(
        "RID,VISCODE2,EXAMDATE,BATCH,ABETA40,ABETA42,COMMENT\n"
        '1,bl,2010-07-15,UPENNBIOMK9,9000,,"ABETA42>1700, recalculation failed"\n'
        "1,m12,2011-07-15,UPENNBIOMK9,9000,1400,\n1,m12,2011-07-15,UPENNBIOMK10,9000,1450,\n"
        "1,m24,2012-07-15,UPENNBIOMK10,9000,1300,Sample Hemolyzed\n",
        births,
    )
    assert_allclose(cohort.visits[["age", "value", "censored"]], [[70, 1700, 1], [71, 1450, 0]], atol=0.02)


def test_alzbio3_is_fitted_alone_and_never_pooled(read):
    head = "RID,AGE,BATCH,ABETA\n1,70.1,UPENNBIOMK,150\n1,70.1,MEDIAN,155\n1,71.2,MEDIAN,148\n"
    assert (read(head).assay, list(read(head).visits["value"])) == (ALZBIO3, [155, 148])
    mixed = head + "1,72.3,UPENNBIOMK9,700\n1,73.3,UPENNBIOMK9,690\n"
    with pytest.raises(InputError, match=r"2 assays.*adni_sde\.assay"):
        read(mixed)
    assert list(read(mixed, assay="Elecsys").visits["value"]) == [700, 690]
    unlabelled = "RID,AGE,ABETA\n" + "".join(f"{i},70.5,170\n{i},72.5,{800 + i}\n" for i in range(5))
    with pytest.raises(InputError, match="assays or units are mixed"):
        read(unlabelled)


def test_berkeley_keeps_negative_centiloids_and_drops_failed_scans(read):
    scans = [(2010, -4, 2), (2011, -1, -1), (2012, 50, 0), (2013, 60, -2), (2014, 12, 1)]
    rows = "".join(f"7001,{year}-01-15,FBP,{value},{flag}\n" for year, value, flag in scans)
    cohort = read("RID,SCANDATE,TRACER,CENTILOIDS,qc_flag\n" + rows, MERGED)
    assert cohort.assay == CENTILOID
    assert_allclose(cohort.visits[["age", "value"]], [[70.5, -4], [71.5, -1], [74.5, 12]], atol=0.01)


def test_any_table_by_its_column_names(read):
    columns = {"id": "Who", "age": "Alter", "value": "CL", "date": "Tag", "apoe4": "Gen"}
    table = "who;alter;tag;cl;gen\n007;70;20.09.2015;10,5;E3/E4\n007;72;20.03.2017;22,0;E3/E4\n"
    visits = read(table, columns=columns, biomarker="centiloid").visits
    assert list(visits["person"]) == ["007"] * 2
    assert_allclose(visits[["age", "value", "apoe4"]], [[70.25, 10.5, 1], [71.75, 22, 1]], atol=0.01)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MERGED + "7002,m24,2012-06-01,81.0,,SMC,2.0,1490,\n", {}, "row 8: a duplicate visit: row 7"),
        (MERGED.replace("640.5", "0.64"), {}, "'ABETA', row 4: expected 20 to"),
        (MERGED.replace("640.5", "high"), {}, "'ABETA', row 4: expected a number"),
        (MERGED.replace("81.0", "972"), {}, "'AGE', row 5: expected an age"),
        (MERGED.replace(",1,AD", ",yes,AD"), {}, "'APOE4', row 2"),
        (MERGED, {"biomarker": "centiloid"}, "SUVRs, which are not centiloids"),
        (MERGED, {"biomarker": "centiloid", "columns": {"value": "AV45"}}, "look like SUVRs"),
        (MERGED, {"biomarker": "centiloid", "columns": {"value": "ABETA"}}, "not Amyloid PET"),
        (MERGED, {"columns": {"age": "AEG"}}, "Did you mean 'AGE'"),
        (MERGED.replace("AGE", "X"), {}, "adni_sde.demographics"),
        ("RID,AGE,ABETA\n7001,70.5,900\n7001,70.5,800\n", {}, "nothing dates the visits"),
        ("id,age,value\n7001,70.5,90\n7001,71.5,80\n", {}, "Set `adni_sde.biomarker`"),
        ("RID,AGE,ABETA\n7001,70.5,900\n7001,71.5,900\n", {}, "all the same"),
        ("RID,AGE,ABETA\n7001,20.5,900\n7001,71.5,800\n", {}, "40 years of follow-up"),
    ],
)
def test_bad_input_is_named_without_naming_anyone(read, text, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(text, **options)
    assert "700" not in str(error.value).split("visits.csv")[1]


def test_the_papers_selection(read):
    rows = [
        "1,bl,AD,0\n1,m12,AD,1.4\n1,m18,AD,1.2\n1,m24,AD,2.1\n1,m36,AD,3",
        "2,bl,LMCI,0\n2,m12,LMCI,1",
        "3,bl,AD,0\n3,m48,AD,4",
    ]
    lines = "\n".join(rows).splitlines()
    text = "RID,VISCODE,DX.bl,Years.bl,AGE,ABETA\n" + "".join(
        f"{x},70,{600 + i}\n" for i, x in enumerate(lines)
    )
    cohort = select_as_paper(read(text))
    assert list(cohort.visits["month"]) == [0, 12, 24]
    assert cohort.flow[["people", "rows"]].to_numpy().tolist() == [[3, 9], [2, 7], [2, 5], [2, 4], [1, 3]]


@given(seed=st.integers(0, 1000), biomarker=st.sampled_from(["csf", "centiloid"]))
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_synthetic_cohort_comes_back_from_shuffled_files(tmp_path, seed, biomarker):
    cohort, _ = simulate_cohort(biomarker, seed, people=25)
    data, demographics = write_adni_tables(cohort, tmp_path)
    pd.read_csv(data, dtype=str).sample(frac=1, random_state=seed).to_csv(data, index=False)
    visits = read_cohort(data, CohortTableOptions(demographics=demographics)).visits
    numbers = ["age", "value", "censored", "apoe4", "month"]
    assert_allclose(visits[numbers], cohort.visits[numbers], atol=0.005)
    assert list(visits["diagnosis"]) == list(cohort.visits["diagnosis"])


def test_cdisc_files(shared_data):
    folder = shared_data / "longitudinal"
    options = CohortTableOptions(demographics=folder / "admiralneuro_adsl.csv")
    cohort = read_cohort(folder / "admiralneuro_adapet.csv", options)
    assert (len(cohort.first_visits), len(cohort.visits), cohort.assay) == (15, 34, CENTILOID)
    assert_allclose(cohort.visits["age"][:3], [63, 63 + 83 / 365.25, 63 + 181 / 365.25])


def test_scores_are_not_taken_for_amyloid(shared_data):
    options = CohortTableOptions(biomarker="centiloid", columns={"age": "TIME", "value": "FDG PET"})
    with pytest.raises(InputError, match="SUVRs or scores"):
        read_cohort(shared_data / "longitudinal" / "leaspy_alzheimer_synthetic.csv", options)
