"""Each tool's own layout gives the values of the tidy table. Everyone here is invented."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.scans import read_scans
from alzmodels.errors import InputError

REGIONS = ["entorhinal", "fusiform", "lingual", "precuneus", "cuneus"]
PEOPLE = ["secret1", "secret2", "secret3"]
LEFT = pd.DataFrame(np.linspace(1, 2, 15).reshape(3, 5), PEOPLE, REGIONS)
SIDES = {"lh": LEFT, "rh": LEFT + 0.2}
CLINICAL = pd.DataFrame({"subject": PEOPLE, "MMSE": [21, 22, 23]})[::-1]
LONG = pd.concat(SIDES, names=["hemi", "subject"]).melt(ignore_index=False, var_name="region").reset_index()


def assert_tidy(scans, expected=LEFT + 0.1):
    order = scans.records["target"].argsort()
    assert_allclose(scans.features.values[REGIONS].iloc[order], expected)
    assert scans.records["target"].iloc[order].tolist() == [21, 22, 23]


def aparc(side):
    table = SIDES[side].add_prefix(f"{side}_").add_suffix("_thickness")
    return table.assign(**{f"{side}_MeanThickness_thickness": 2.4}, eTIV=1.5e6).rename_axis(
        f"{side}.aparc.thickness"
    )


def test_freesurfers_left_table_brings_the_right_one(read, tmp_path):
    left, right = tmp_path / "lh.aparc.thickness.tsv", tmp_path / "rh.aparc.thickness.tsv"
    aparc("lh").to_csv(left, sep="\t")
    aparc("rh")[::-1].to_csv(right, sep="\t")

    scans = read(left, clinical=CLINICAL)

    assert_tidy(scans)
    assert scans.inputs["data"] == [left, right]
    assert_tidy(read(left, clinical=CLINICAL, both_hemispheres=False), LEFT)
    aparc("rh")[:2].to_csv(right, sep="\t")
    with pytest.raises(InputError, match=r"row 4: this scan is not in rh\."):
        read(left, clinical=CLINICAL)


def test_pasted_hemispheres_must_be_in_one_order(read):
    def pasted(step):
        return pd.concat([aparc("lh").reset_index(), aparc("rh")[::step].reset_index()], axis=1)

    assert_tidy(read(pasted(1), clinical=CLINICAL))
    with pytest.raises(InputError, match="row 2: this is not the scan"):
        read(pasted(-1), clinical=CLINICAL)


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.assign(region="ctx-" + LONG["hemi"] + "-" + LONG["region"]).drop(columns="hemi"),
        LONG.rename(columns={"region": "name", "value": "SUVR"}).assign(
            sd=LONG.index / 50, index=LONG.index // 3
        ),
        pd.concat([LONG.assign(measure="suvr"), LONG.assign(measure="volume", value=900)]),
    ],
)
def test_a_long_table(read, table):
    assert_tidy(read(table.merge(CLINICAL).sample(frac=1, random_state=0)))


def test_a_long_table_of_unknown_regions_or_of_undated_repeats(read):
    numbered = LONG.assign(region=LONG.index // 3).drop(columns="hemi")

    assert read(numbered, clinical=CLINICAL).features.values.shape == (3, 10)
    with pytest.raises(InputError, match="column 'region', row 32: this scan has the region in an earlier"):
        read(pd.concat([LONG, LONG.assign(value=1)]), clinical=CLINICAL)


def test_petsurfers_table_names_nobody_until_told(read):
    table = pd.concat([values.add_prefix(f"ctx-{side}-") for side, values in SIDES.items()], axis=1)
    text = table.set_axis([1, 2, 3]).rename_axis("GTM").to_csv(sep=" ")
    clinical = CLINICAL.assign(subject=[3, 2, 1])
    with pytest.raises(InputError, match="no column names the person"):
        read(text, clinical=clinical)

    assert_tidy(read(text, clinical=clinical, columns={"id": "GTM"}))


def test_a_petsurfer_folder(read, tmp_path):
    for person in PEOPLE:
        lines = [
            f"  9  1006 ctx-{side}-{region}   cortex  {voxels} 174.1  {values.at[person, region]} 0.12\n"
            for (side, values), voxels in zip(SIDES.items(), (300, 100), strict=True)
            for region in REGIONS
        ]
        (folder := tmp_path / "pet" / person / "gtmpvc.output").mkdir(parents=True)
        (folder / "gtm.stats.dat").write_text("".join(lines))

    assert_tidy(read(tmp_path / "pet", clinical=CLINICAL), LEFT + 0.05)
    (folder / "gtm.stats.dat").write_text("".join(lines)[:-20])
    with pytest.raises(InputError, match="file 3 of 3") as error:
        read(tmp_path / "pet", clinical=CLINICAL)
    assert "secret" not in str(error.value)


def test_a_petprep_folder_of_late_frames(read, tmp_path):
    reference = np.array([900, 800, 700, 600])
    for person in PEOPLE:
        curves = {"frame_start": [3000, 3300, 3600, 3900], "frame_end": [3300, 3600, 3900, 4200]}
        curves |= {"Left-Cerebellum-Cortex": reference, "Left-Cerebellum-White-Matter": 2 * reference}
        for side, values in SIDES.items():
            curves |= {f"ctx-{side}-{region}": values.at[person, region] * reference for region in REGIONS}
        (folder := tmp_path / "petprep" / f"sub-{person}" / "ses-01" / "pet").mkdir(parents=True)
        for kind in ("seg-gtm", "seg-gtm_pvc-GTM", "seg-gtm_ref-pons"):
            name = f"sub-{person}_ses-01_trc-18FAV45_{kind}_desc-preproc_tacs.tsv"
            pd.DataFrame(curves).to_csv(folder / name, sep="\t", index=False)
    settings = {"data": tmp_path / "petprep", "clinical": CLINICAL}
    with pytest.raises(InputError, match=r"seg-gtm_desc-preproc, seg-gtm_pvc-GTM.*`files`"):
        read(**settings)
    with pytest.raises(InputError, match="measure=suvr"):
        read(**settings, files="pvc")

    scans = read(**settings, files="pvc", measure="suvr")

    assert_tidy(scans)
    assert (scans.options.tracer, scans.from_curves) == (("AV45",), False)


def test_each_amyloid_scan_takes_the_nearest_good_tau_scan(read):
    amyloid = LEFT.add_suffix("_SUVR").assign(subject=PEOPLE, SCANDATE="2020-06-15", TRACER="FBP", qc="pass")
    tau = pd.concat(
        [
            amyloid.assign(precuneus_SUVR=3.0, SCANDATE="2020-06-16", qc="fail"),
            amyloid.assign(
                precuneus_SUVR=[2.1, 2.2, 2.3], SCANDATE=["2020-01-15", "2020-09-15", "2023-01-15"]
            ),
        ]
    ).assign(TRACER="FTP")

    scans = read(amyloid, tau=tau, clinical=CLINICAL)

    assert_allclose(scans.features.values["precuneus_tau"], [2.1, 2.2, np.nan])
    assert_allclose(scans.features.values["precuneus_amyloid"], LEFT["precuneus"])
    assert scans.records["excluded"].tolist() == ["", "", "no tau scan"]
    assert read_scans(scans.options).features.values.equals(scans.features.values)


def test_a_saved_model_finds_the_columns_that_it_learnt(tmp_path):
    pd.DataFrame({"id": ["a"], "x": 1.0, "frontal_suvr": 1.2, "y": 2.0}).to_csv(
        tmp_path / "new.csv", index=False
    )

    scans = read_scans(
        CohortOptions(data=tmp_path / "new.csv"), need_target=False, learnt=("frontal_suvr", "x")
    )

    assert list(scans.features.values) == ["frontal_suvr", "x"]


def test_amyloid_and_tau_in_rows_of_one_table_are_never_pooled(read):
    amyloid = LEFT.assign(subject=PEOPLE, MMSE=25, tracer="[11C]PiB")
    both = pd.concat([amyloid, amyloid.assign(tracer="18F-AV-1451", precuneus=2.5)])
    with pytest.raises(InputError, match="cannot be pooled"):
        read(both, tracer="PIB+FTP")

    scans = read(both, tau=both, tracer="PIB+FTP")

    kept = scans.features.values[scans.records["excluded"].eq("")]
    assert_allclose(kept[["precuneus_amyloid", "precuneus_tau"]].T, [LEFT["precuneus"], [2.5] * 3])


def test_a_long_table_must_agree_with_itself_about_a_scan(read):
    table = LONG.merge(CLINICAL).assign(dx=["mci", *["MCI"] * 29])
    assert read(table).records["group"].eq("mci").all()

    table.loc[29, "dx"] = "CN"
    with pytest.raises(InputError, match="column 'dx', row 31: an earlier row"):
        read(table)


@pytest.mark.parametrize("stray", ["Ann Secret moved", "precuneus of Ann Secret"])
@pytest.mark.parametrize("mistake", [{"features": "nothing"}, {"target": "nothing"}])
def test_a_stray_cell_among_a_long_tables_regions_is_never_quoted(read, stray, mistake):
    table = pd.concat([LONG, LONG[:1].assign(region=stray)]).merge(CLINICAL)
    with pytest.raises(InputError, match="unknown_in_row_") as raised:
        read(table, **mistake)
    assert "secret" not in str(raised.value).lower()


def test_a_stray_cell_among_the_tracers_is_named_by_its_row(read):
    table = LEFT.assign(subject=PEOPLE, tracer=["PiB", "Ann Secret moved", "FBB"])
    with pytest.raises(InputError, match="tracers are FBB, PIB, others, first in row 3, and"):
        read(table, clinical=CLINICAL)


def test_a_saved_model_finds_its_regions_among_strange_ones(tmp_path):
    LEFT.assign(frontal=1.0, temporal=1.0, parietal=1.0).to_csv(tmp_path / "new.csv")

    scans = read_scans(CohortOptions(data=tmp_path / "new.csv"), need_target=False, learnt=REGIONS)

    assert_allclose(scans.features.values[REGIONS], LEFT)
