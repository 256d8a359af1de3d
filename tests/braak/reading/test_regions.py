import numpy as np
import pandas as pd
import pytest

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.atlas import BERKELEY_STAGES, MUSE_STAGES
from alzmodels.braak.reading.region_names import parse_regions
from alzmodels.braak.reading.scans import read_scans
from alzmodels.errors import InputError

FIVE = ("entorhinal", "hippocampus", "fusiform", "precuneus", "cuneus")
PUP_CORTEX = """SSTSBANK CAUDANTCNG CAUDMIDFRN CUNEUS ENTORHINAL FRNPOLE FUSIFORM INFERPRTL INFERTMP INSULA
    ISTHMUSCNG LATOCC LATORBFRN LINGUAL MEDORBFRN MIDTMP PARACNTRL PARAHPCMPL PARSOPCLRS PARSORBLS PARSTRNGLS
    PERICLCRN POSTCNTRL POSTCNG PRECNTRL PRECUNEUS ROSANTCNG ROSMIDFRN SUPERFRN SUPERPRTL SUPERTMP SUPRAMRGNL
    TMPPOLE TRANSTMP"""


@pytest.fixture
def features_of(tmp_path):
    def read(columns, **settings):
        pd.DataFrame({"id": ["a"], "MMSE": 25} | columns).to_csv(path := tmp_path / "pet.csv", index=False)
        return read_scans(CohortOptions(data=path, **settings)).features

    return read


@pytest.mark.parametrize(
    ("name", "region", "side"),
    [
        ("PET_fSUVR_rsf_L_CTX_INFRTMP", "inferiortemporal", "left"),
        ("pib_fsuvr_rsf_r_ctx_infprtl", "inferiorparietal", "right"),
        ("CTX_RH_ROSTRALANTERIORCINGULATE_SUVR", "rostralanteriorcingulate", "right"),
        ("ctx.lh.precuneus", "precuneus", "left"),
        ("Left-Hippocampus", "hippocampus", "left"),
        ("Parahippocampal gyrus DVR", "parahippocampal", "both"),
        ("Right PHG parahippocampal gyrus", "parahippocampal", "right"),
        ("FRONTAL_INFERIOR_GM", "inferiorfrontal", "both"),
        ("DL_MUSE_Volume_48", "hippocampus", "left"),
        ("Lthal", "thalamus", "left"),
        ("MUSE_313", "fusiform", "both"),
        ("MUSE_345", "supratemporal", "right"),
    ],
)
def test_a_name_gives_its_region_and_side(name, region, side):
    (parsed,) = parse_regions({name: name})

    assert (parsed.region, parsed.side) == (region, side)


def test_counted_columns_are_not_taken_for_muse_labels():
    assert not parse_regions({f"roi_{number}": f"roi_{number}" for number in range(1, 200)})


def test_the_stage_lists_have_their_published_sizes():
    assert [len(set(regions)) for regions in BERKELEY_STAGES.values()] == [2, 12, 22]
    assert len({region for regions in MUSE_STAGES.values() for region in regions}) == 22


def test_every_pup_region_is_found_and_the_corrected_measure_is_preferred(features_of):
    names = [*(f"CTX_{name}" for name in PUP_CORTEX.split()), "AMYGDALA", "HIPPOCAMPUS", "CAUD", "CORTMEAN"]
    measures = {"fSUVR_TOT": 1.1, "fSUVR_rsf_TOT": 1.2, "fSUVR_rsf_L": 9.0}
    columns = {f"PET_{measure}_{name}": value for measure, value in measures.items() for name in names}
    columns["PET_fBP_rsf_TOT_CORTMEAN"] = 0.3

    features = features_of(columns)

    assert {stage: tuple(names) for stage, names in features.sets.items()} == BERKELEY_STAGES
    assert (features.values == 1.2).all(axis=None)
    assert (features_of(columns, measure="fSUVR").values == 1.1).all(axis=None)


def test_a_binding_potential_becomes_a_dvr(features_of):
    assert (features_of({f"PET_fBP_TOT_{name}": -0.25 for name in FIVE}).values == 0.75).all(axis=None)


def test_hemispheres_are_weighted_by_volume(features_of):
    sides = {"LH_{}_SUVR": 1.0, "LH_{}_VOLUME": 3000, "RH_{}_SUVR": 2.0, "RH_{}_VOLUME": 1000}

    features = features_of({side.format(name): value for name in FIVE for side, value in sides.items()})

    np.testing.assert_allclose(features.values, 1.25)
    assert features.volumes["cuneus"] == 4000


def test_a_muse_composite_is_made_from_its_members(features_of):
    values = {47: 1, 48: 2, 116: 1, 117: 1, 102: 1, 103: 1, 172: 2, 173: 4}

    features = features_of({f"dvr_{label}": value for label, value in values.items()})

    assert features.values.iloc[0].to_dict() == {"entorhinal": 1, "hippocampus": 1.5, "insula": 2}


def test_stages_and_sets_can_be_edited(features_of):
    columns = {f"{name}_dvr": 1.0 for name in (*FIVE, "thalamus")}

    features = features_of(columns, stages={"deep": "Thalamus+hippocampus"}, feature_sets={"h": "^hip"})

    assert features.sets == {"deep": ["thalamus", "hippocampus"], "h": ["hippocampus"]}
    with pytest.raises(InputError, match="Did you mean 'thalamus'"):
        features_of(columns, stages={"deep": "talamus"})


@pytest.mark.parametrize(
    ("prefixes", "value", "message"),
    [
        (("pib_fsuvr", "av45_fsuvr_rsf"), 1, "several tracers"),
        (("thickness", "volume"), 1, "Choose one with `measure`"),
        (("suvr",), 1250, "column 'suvr_entorhinal', row 2: expected a ratio"),
    ],
)
def test_a_doubtful_measure_is_refused(features_of, prefixes, value, message):
    with pytest.raises(InputError, match=message):
        features_of({f"{prefix}_{name}": value for prefix in prefixes for name in FIVE})


def test_a_real_freesurfer_table_gives_34_cortical_regions(shared_data):
    folder = shared_data / "regional" / "enigma_example"

    scans = read_scans(
        CohortOptions(data=folder / "metr2_CortThick.csv", clinical=folder / "cov.csv", target="Age")
    )

    assert scans.features.values.shape == (20, 34)
    assert scans.features.values["bankssts"].iloc[0] == pytest.approx((2.564 + 2.554) / 2)
    assert list(scans.covariates) == ["sex"]


AAL = """Precentral Frontal_Sup Frontal_Sup_Orb Frontal_Mid Frontal_Mid_Orb Frontal_Inf_Oper Frontal_Inf_Tri
    Frontal_Inf_Orb Rolandic_Oper Supp_Motor_Area Olfactory Frontal_Sup_Medial Frontal_Med_Orb Rectus Insula
    Cingulum_Ant Cingulum_Mid Cingulum_Post Hippocampus ParaHippocampal Amygdala Calcarine Cuneus Lingual
    Occipital_Sup Occipital_Mid Occipital_Inf Fusiform Postcentral Parietal_Sup Parietal_Inf SupraMarginal
    Angular Precuneus Paracentral_Lobule Caudate Putamen Pallidum Thalamus Heschl Temporal_Sup
    Temporal_Pole_Sup Temporal_Mid Temporal_Pole_Mid Temporal_Inf"""


def test_every_aal_region_is_read_named_and_placed(features_of):
    columns = {f"{name}_{side}": 1 + n / 100 for n, name in enumerate(AAL.split()) for side in "LR"}

    features = features_of(columns | {"Vermis_3": 1})

    np.testing.assert_allclose(sorted(features.values.iloc[0]), 1 + np.arange(45) / 100)
    assert sum(map(len, features.sets.values())) == 41
    assert features.labels["supplementarymotor"] == "Supplementary motor"
    assert features.places["angular"] == ("inferiorparietal", "both")
    assert "Vermis_3" in features.notes[-1]


def test_a_few_known_names_do_not_stand_for_another_atlas(features_of):
    strange = ("temporal_fusiform_anterior", "temporal_fusiform_posterior", "planum_polare", "occipital_pole")
    with pytest.raises(InputError, match="`features`"):
        features_of(dict.fromkeys((*FIVE, *strange), 1.2))

    assert features_of({f"{name}_suvr": 1.2 for name in (*FIVE, *strange)}).values.shape == (1, 9)


def test_a_region_under_two_names_is_joined_or_refused(read):
    table = pd.DataFrame({"id": list("abc"), "MMSE": 25, "calcarine_suvr": [1.1, 0, None]})

    features = read(table.assign(pericalcarine_suvr=[1.1, 1.2, 1.3])).features

    assert features.values["pericalcarine"].tolist() == [1.1, 1.2, 1.3]
    with pytest.raises(InputError, match=r"row 2: column 'calcarine_suvr' names the same region"):
        read(table.assign(pericalcarine_suvr=1.2))


def test_a_sparse_measure_is_chosen_only_where_it_is_complete(read):
    table = pd.DataFrame({"id": list("abcd"), "MMSE": 25, "tracer": ["PIB", "AV45", "AV45", "AV45"]})
    for name in FIVE:
        table[f"PET_fBP_TOT_{name}"], table[f"PET_fSUVR_TOT_{name}"] = [0.2, 0.2, None, None], 1.5

    features = read(table, tracer="AV45").features

    assert (features.measure, read(table, tracer="PIB").features.measure) == ("fsuvr", "fbp")
    assert "fbp (often missing)" in " ".join(features.notes)


def test_fbp_beside_suvr_is_the_tracer_and_not_a_binding_potential(features_of):
    assert (features_of({f"FBP_{name}_SUVR": 1.25 for name in FIVE}).values == 1.25).all(axis=None)


@pytest.mark.parametrize("names", [("AV45_{}_SUVR", "AV-1451_{}_SUVR"), ("{}_amyloid", "{}_tau")])
def test_amyloid_and_tau_side_by_side(features_of, names):
    columns = {
        name.format(region): value for name, value in zip(names, (1.1, 2.2), strict=True) for region in FIVE
    }

    features = features_of(columns)

    assert (features.values[features.families["tau"]] == 2.2).all(axis=None)
    assert features.values.shape == (1, 10)
    assert features.labels["precuneus_amyloid"] == "Precuneus (amyloid)"
    assert features_of(columns, measure=features.measure).values.equals(features.values)
    assert (features_of(columns, tracer="florbetapir").values == 1.1).all(axis=None)
    assert (features_of(columns, measure="tau").values == 2.2).all(axis=None)


def test_chosen_columns_have_labels_and_places(features_of):
    columns = {f"lh_{name}_thickness": 2.5 for name in ("inferiortemporal", "cuneus", "G_orbital")}

    features = features_of(columns, features="thickness")

    assert sorted(features.labels.values()) == ["Left G orbital", "Left cuneus", "Left inferior temporal"]
    assert features.places["lh_cuneus_thickness"] == ("cuneus", "left")


def test_a_real_destrieux_table_gives_its_74_regions(shared_data):
    path = shared_data / "regional" / "openneuro_multisite" / "OpenNeuroTransfer_ct_te.csv"

    scans = read_scans(CohortOptions(data=path, target="age"))

    assert scans.features.values.shape == (436, 74)
    assert scans.features.values.min(axis=None) > 1
