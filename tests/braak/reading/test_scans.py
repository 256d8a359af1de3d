import numpy as np
import pytest

from alzmodels.errors import InputError

OASIS_PET = """PUP_PUPTIMECOURSEDATA.ID,PET TC QC Status,PET_fSUVR_TOT_HIPPOCAMPUS
OAS39001_PIB_PUPTIMECOURSE_d0400,Passed,1.1
OAS39001_AV45_PUPTIMECOURSE_d0400,Passed,1.2
OAS39002_PIB_PUPTIMECOURSE_d10100,Passed with edits,1.3
OAS39003_PIB_PUPTIMECOURSE_d0400,Quarantined,1.4
OAS39004_PIB_PUPTIMECOURSE_d0366,Passed,1.5
"""
OASIS_VISITS = """OASISID,OASIS_session_label,MMSE,memory,CDRTOT,dx1
OAS39001,OAS39001_UDSb4_d0100,30,0,0,Cognitively normal
OAS39001,OAS39001_UDSb4_d0350,26,0.5,0.5,AD dem w/depresss- not contribut
OAS39001,OAS39001_UDSb4_d0450,22,1,1,AD Dementia
OAS39002,OAS39002_UDSb4_d1010,30,0,0,Cognitively normal
OAS39002,OAS39002_UDSb4_d10465,24,0,0.5,DLBD- primary
OAS39003,OAS39003_UDSb4_d0400,29,0,0,Cognitively normal
OAS39004,OAS39004_UDSb4_d0000,28,0,0,Cognitively normal
"""
ADNI_PET = """PTID,SCANDATE,SITEID,qc_flag,TRACER,HIPPOCAMPUS_SUVR
999_S_0901,2012-07-01,11,2,FBP,1.1
999_S_0902,2012-07-01,11,0,FBP,1.2
999_S_0903,2012-07-01,12,1,FBP,-1
999_S_0904,2012-07-01,12,2,FBB,1.3
"""


def test_oasis_scans_take_the_nearest_visit_within_the_window(read):
    people = "OASISID,GENDER,AgeatEntry\nOAS39001,2,70\nOAS39002,1,50\n"

    scans = read(data=OASIS_PET, clinical=OASIS_VISITS, demographics=people, tracer="pib")

    records = scans.records
    np.testing.assert_array_equal(records["target"], [26, 26, 24, 29, np.nan])  # the earlier of two as near
    assert records["group"].tolist() == ["mci", "mci", "other", "control", ""]
    assert records["other_cause"].tolist() == [False, False, True, False, False]
    assert records["excluded"].tolist() == [
        "",
        "another tracer, or none recorded",
        "",
        "failed quality control",
        "",
    ]
    assert scans.covariates.loc[2].to_dict() == {"age": pytest.approx(70 + 400 / 365.25), "sex": "female"}


def test_tracers_are_pooled_only_on_request_and_then_adjusted_for(read):
    with pytest.raises(InputError, match="AV45, PIB"):
        read(data=OASIS_PET, clinical=OASIS_VISITS)

    assert read(data=OASIS_PET, clinical=OASIS_VISITS, tracer="PIB+AV45").covariates["tracer"].nunique() == 2


def test_adni_tables_are_joined_across_identifiers_dates_and_codes(read):
    scans = read(
        data=ADNI_PET,
        clinical="RID,VISDATE,MMSCORE\n901,2012-07-02,-1\n901,2012-09-01,27\n901,2011-09-01,30\n"
        "903,2012-06-01,25\n",
        diagnoses="RID,EXAMDATE,DIAGNOSIS,DXMDUE\n901,2012-06-01,2,1\n902,2012-06-01,1,-4\n"
        "903,2012-06-01,2,2\n",
        demographics="RID,VISDATE,PTGENDER,PTDOBYY\n901,2006-01-01,-4,\n901,2007-01-01,1,1942\n",
        tracer="AV45",
    )

    np.testing.assert_array_equal(scans.records["target"], [27, np.nan, 25, np.nan])
    assert scans.records["group"].tolist() == ["mci", "control", "mci", ""]
    assert scans.records["other_cause"].tolist() == [False, False, True, False]
    assert scans.records["excluded"].eq("").tolist() == [True, False, True, False]
    assert scans.covariates.loc[2].to_dict() == {
        "site": "11",
        "age": pytest.approx(70, abs=0.01),
        "sex": "male",
    }
    np.testing.assert_array_equal(scans.features.values["hippocampus"], [1.1, 1.2, np.nan, 1.3])


def test_tables_without_dates_are_matched_by_visit(read):
    scans = read(data="id,visit,x_suvr\na,1,0.1\na,2,0.2\n", clinical="id,visit,mmse\nA,2,20\nA,1,28\n")

    assert scans.records["target"].tolist() == [28, 20]


def test_only_named_columns_are_features_and_never_text_or_a_covariate(read):
    table = "Subject,Sex,age,score,MMSE,x,note,x,y\n"
    table += "a,M,70,1e6,20,1,fine,2,-999\nb,f,71,2e6,21,2,odd,3,1\nc,F,72,0,22,3,,4,2\n"
    with pytest.raises(InputError, match="Choose the features with `features`"):
        read(data=table, target="score")

    scans = read(data=table, target="score", features="^[sxyn]")

    assert list(scans.features.values) == ["x", "x (2)", "y"]
    assert scans.features.values["y"].isna().tolist() == [True, False, False]
    assert scans.covariates["sex"].tolist() == ["male", "female", "female"]


@pytest.mark.parametrize(("name", "prefix"), [("volunteer", "k"), ("anon_id", ""), ("Patient", "")])
def test_an_identifier_of_an_unknown_name_is_found_where_people_repeat(read, name, prefix):
    rows = "".join(f"{n},{prefix}{n // 2},{n % 7},{n % 5}\n" for n in range(40))

    assert read(data=f"id,{name},mmse,x_suvr\n{rows}").records["person"].nunique() == 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": "id,mmsee,x_suvr\nsecret,1,2\n"}, "Did you mean 'mmsee'"),
        ({"data": "id,mmse,x_suvr\nsecret,83,2\n"}, "column 'mmse', row 2: expected an MMSE score"),
        ({"data": "id,mmse,x_suvr\na,1,2\nb,1,3\nc,1,secret\n"}, "column 'x_suvr', row 4: expected a number"),
        (
            {"data": "id,date,mmse,x_suvr\nsecret,2011-01-01,1,2\nsecret,2011-01-01,1,3\n"},
            "row 3: a duplicate scan",
        ),
        (
            {"data": "id,x_suvr\nsecret,2\n", "clinical": "id,mmse\nsecret,1\nsecret,2\n"},
            "row 3: a person has several",
        ),
        ({"data": "id,x_suvr\n007,2\n", "clinical": "id,mmse\n8,1\n"}, "no identifier matches"),
        ({"data": "id,mmse,qc,x_suvr\na,1,0,2\nb,1,1,2\n"}, "which scans failed"),
        ({"data": "id,mmse,cdr,x_suvr\nsecret,1,4.5,2\n"}, "column 'cdr', row 2: expected a CDR"),
        ({"data": "id,mmse,x_suvr\nsecret,1,2\n", "features": "thick"}, "matches no column"),
        ({"data": "id,mmse,x_suvr\nsecret,1,2\n", "adjust_for": "MMSE"}, "holds the target"),
        ({"data": "id,mmse,x_suvr\nsecret,1,2\n", "adjust_for": "site"}, "no column is named 'site'"),
    ],
)
def test_bad_input_is_placed_without_quoting_anyone(read, settings, message):
    with pytest.raises(InputError, match=message) as error:
        read(**settings)

    assert "secret" not in str(error.value)
