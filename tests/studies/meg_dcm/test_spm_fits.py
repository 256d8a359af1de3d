from uuid import uuid4

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group import infer_saved_groups
from alzmodels.studies.meg_dcm.group_options import GroupOptions
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.studies.meg_dcm.spm_fits import holds_spm_fits, read_saved_fits, read_spm_fits


def cells(*items, columns=1):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array.reshape(-1, columns)


def fields(blockade, time_constants, connections):
    return {"Mg": np.reshape(blockade, (2, 1)), "T": time_constants, "A": cells(csc_array(connections))}


def blockade_dcm(left=0.1, prior_variance=1 / 64):
    """A two-source fit laid out as SPM saves it; only A{1}(2,1) of the connections is free."""
    variances = fields([prior_variance] * 2, np.full((2, 3), 1 / 64), np.array([[0, 0], [1 / 8, 0]]))
    return {
        "Sname": cells("Left IPC", "right IPC"),
        "M": {"pE": fields([0, 0], np.zeros((2, 3)), np.zeros((2, 2))), "pC": variances},
        "Ep": fields([left, 0.2], np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([[0, 0], [7.0, 0]])),
        "Cp": csc_array(np.diag(np.arange(1, 13) * 1e-4)),
        "F": -100.0,
    }


def write_hdf5(group, name, value):
    """Lay a value out as MATLAB's v7.3 does."""
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, own in value.items():
            write_hdf5(node, field, own)
        names = cells(*(np.frombuffer(field.encode(), "S1") for field in value)).ravel()
        node.attrs.create("MATLAB_fields", names, dtype=h5py.vlen_dtype(np.dtype("S1")))
    elif isinstance(value, csc_array):
        node, kind = group.create_group(name), "double"
        node.update({"jc": value.indptr} | ({"data": value.data, "ir": value.indices} if value.nnz else {}))
        node.attrs["MATLAB_sparse"] = value.shape[0]
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=np.uint16([[ord(one)] for one in value])), "char"
    elif not np.size(value):
        node, kind = group.create_dataset(name, data=np.uint64([0, 0])), "double"
        node.attrs["MATLAB_empty"] = 1
    elif np.asarray(value).dtype == object:
        pool = group.file.require_group("#refs#")
        references = [write_hdf5(pool, uuid4().hex, one).ref for one in value.T.flat]
        node, kind = (
            group.create_dataset(name, data=cells(*references).reshape(value.T.shape), dtype=h5py.ref_dtype),
            "cell",
        )
    else:
        node, kind = group.create_dataset(name, data=np.atleast_2d(value).T.astype(float)), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


@pytest.fixture(params=["v7", "v7.3"])
def saved(request, tmp_path):
    def save(name="fits.mat", **variables):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if request.param == "v7":
            savemat(path, variables)
            return path
        with h5py.File(path, "w", userblock_size=512) as file:
            for variable, value in variables.items():
                write_hdf5(file, variable, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
        return path

    return save


def lefts(fits):
    return fits.recordings()["blockade:left_ipc"].tolist()


def test_parameters_are_read_in_matlab_order_and_given_their_names(saved):
    fits = read_spm_fits([saved(DCM=blockade_dcm())])

    posterior = fits.fits[0].posterior
    assert dict(zip(posterior.names, posterior.mean, strict=True)) == {
        "blockade:left_ipc": 0.1,
        "blockade:right_ipc": 0.2,
        "tau_ampa:left_ipc": 1,
        "tau_ampa:right_ipc": 4,
        "tau_gaba:left_ipc": 2,
        "tau_gaba:right_ipc": 5,
        "tau_nmda:left_ipc": 3,
        "tau_nmda:right_ipc": 6,
        "A{1}(2,1)": 7,
    }
    assert posterior.sd[-1] ** 2 == pytest.approx(10e-4)
    assert fits.recordings().loc[0, "blockade_sd:left_ipc"] == pytest.approx(0.01)


def test_a_gcm_gives_its_first_column_in_order_or_by_row_and_keeps_failed_fits(saved):
    values = [0.1, 9, np.nan, 9, 0.3, 9]
    path = saved(GCM=cells(*map(blockade_dcm, values), columns=2))

    in_order, by_row = read_spm_fits([path] * 3).recordings(), read_spm_fits([path] * 2, [3, 1]).recordings()

    assert in_order["converged"].tolist() == [True, False, True]
    np.testing.assert_array_equal(in_order["blockade:left_ipc"], [0.1, np.nan, 0.3])
    assert by_row["blockade:left_ipc"].tolist() == [0.3, 0.1]


@pytest.mark.parametrize(
    ("variables", "count", "rows", "message"),
    [
        ({"GCM": cells(blockade_dcm(), blockade_dcm())}, 1, None, "holds 2 fits.*names it 1 time[.]"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm())}, 2, [1, 1], "Recording 2: .*gcm_row"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm())}, 2, [0, 1], "from 1 to 2"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm(prior_variance=1))}, 2, None, "other priors"),
        ({"GCM": cells("DCM_a.mat", "DCM_b.mat")}, 2, None, "spm_dcm_load"),
        ({"DCM": {"M": blockade_dcm()["M"]}}, 1, None, "not been fitted: it has no Ep, Cp, F"),
        ({"data": np.ones(3)}, 1, None, "no DCM or GCM"),
        ({"a": blockade_dcm(), "b": blockade_dcm()}, 1, None, "fits in a, b.*gcm_variable"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm(), columns=2)}, 1, None, "holds 2 fits"),
        (
            {"GCM": cells(blockade_dcm(), blockade_dcm() | {"Sname": cells("right IPC", "Left IPC")})},
            2,
            None,
            "another",
        ),
        ({"GCM": np.ones((2, 2))}, 1, None, "something other than fits"),
        ({"PEB": {"F": 1.0}}, 1, None, "a group result"),
    ],
)
def test_unusable_files_are_refused_with_the_fix(saved, variables, count, rows, message):
    with pytest.raises(InputError, match=message):
        read_spm_fits([saved(**variables)] * count, rows)


@pytest.mark.parametrize("length", [0, 60, 200, 900])
def test_a_file_that_was_cut_short_is_refused(saved, length):
    path = saved(DCM=blockade_dcm())
    path.write_bytes(path.read_bytes()[:length])

    with pytest.raises(InputError, match="cut short"):
        read_spm_fits([path])


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"# Created by Octave 9", "Octave"), (b"participant,file\n" * 20, "not a MATLAB file")],
)
def test_a_whole_file_of_another_kind_is_not_blamed_on_the_copy(tmp_path, content, message):
    (tmp_path / "GCM.mat").write_bytes(content)

    with pytest.raises(InputError, match=message):
        read_spm_fits([tmp_path / "GCM.mat"])


def test_a_gcm_may_be_one_row_have_any_name_and_hold_empty_cells(saved):
    row = cells(blockade_dcm(0.1), np.empty((0, 0)), blockade_dcm(0.3), columns=3)
    path = saved(my_fits=row, notes="fitted in May", ages=np.ones(3))

    assert holds_spm_fits(path)
    np.testing.assert_array_equal(lefts(read_spm_fits([path] * 3)), [0.1, np.nan, 0.3])
    assert lefts(read_spm_fits([path] * 2, [3, 1])) == [0.3, 0.1]
    assert not holds_spm_fits(saved("timelock.mat", erp={"avg": np.ones((2, 3)), "label": cells("Fz", "Cz")}))


def test_each_person_s_row_of_models_gives_the_first_and_a_fit_may_be_saved_field_by_field(saved):
    own = saved("a.mat", GCM=cells(blockade_dcm(0.1), blockade_dcm(9, prior_variance=1), columns=2))

    assert lefts(read_spm_fits([own, saved("b.mat", **blockade_dcm(0.2))])) == [0.1, 0.2]


def test_a_manifest_chooses_columns_and_variables(saved, tmp_path):
    saved(drug=cells(*map(blockade_dcm, [1, 2, 3, 4]), columns=2), placebo=cells(*map(blockade_dcm, [5, 6])))
    (tmp_path / "manifest.csv").write_text(
        "participant,session,file,gcm_variable,gcm_column\n"
        "a,1,fits.mat,drug,1\na,2,fits.mat,drug,2\na,3,fits.mat,placebo,\n"
        "b,1,fits.mat,drug,1\nb,2,fits.mat,drug,2\nb,3,fits.mat,placebo,"
    )

    assert lefts(read_saved_fits(read_manifest(tmp_path / "manifest.csv"))) == [1, 2, 5, 3, 4, 6]


def test_a_gcm_of_file_names_finds_them_after_the_study_has_moved(saved):
    files = [
        saved(name, DCM=blockade_dcm(left))
        for name, left in (("s1/DCM.mat", 0.1), ("s2/DCM.mat", 0.2), ("group/DCM_3.mat", 0.3))
    ]
    names = cells("D:\\old\\s1\\DCM.mat", "/home/old/s2/DCM.mat", "DCM_3")

    fits = read_spm_fits([saved("group/GCM.mat", GCM=names)] * 3)

    assert (lefts(fits), fits.files) == ([0.1, 0.2, 0.3], tuple(files))
    with pytest.raises(InputError, match=r"Recording 2: .*lead to the same file") as raised:
        read_spm_fits([saved("s1/GCM.mat", GCM=cells("/secret1/DCM.mat", "/secret2/DCM.mat"))] * 2)
    assert "secret" not in str(raised.value)


def test_spm_s_parameters_are_labelled_with_their_sources(shared_data):
    labels = read_spm_fits([shared_data / "meeg/ketamine_roving_eeg/spm/AP_FBi_FBi.mat"]).labels

    assert labels["B{1}(3,1)"] == "condition effect from left AI to left STG, B{1}(3,1)"
    assert labels["G(4,2)"] == "intrinsic connection in right STG, G(4,2)"
    assert labels["T(2)"] == "time constant of all sources, T(2)"


@pytest.mark.parametrize(
    ("name", "message"),
    [("PEB_Full", "group result"), ("BMA_PEB_Full", "group result"), ("DCM_Full", "not been fitted")],
)
def test_spm_s_other_files_are_named_for_what_they_are(shared_data, name, message):
    with pytest.raises(InputError, match=message):
        read_saved_fits(read_manifest(shared_data / f"meeg/peb_meg_faces/{name}.mat"))


def test_a_whole_matlab_fit_equals_its_row_of_the_gcm(shared_data):
    folder = shared_data / "meeg/ketamine_roving_eeg/spm"

    whole, row = read_spm_fits([folder / "AP_FBi_FBi.mat", folder / "GCM_slim.mat"], [np.nan, 2]).fits

    np.testing.assert_array_equal(whole.posterior.mean, row.posterior.mean)
    assert whole.posterior.marginal(["T(2)"]).mean == pytest.approx([0.41282083])
    assert holds_spm_fits(folder / "AP_FBi_FBi.mat")
    assert not holds_spm_fits(folder / "gm_meeg_all.mat")


def test_real_fits_with_shuffled_treatments_rarely_show_an_effect(shared_data):
    fits = read_spm_fits([shared_data / "meeg/ketamine_roving_eeg/spm/GCM_slim.mat"] * 36)
    rng, excluded = np.random.default_rng(0), []
    for _ in range(10):
        drug = rng.permuted(np.tile([0, 1], (18, 1)), axis=1).ravel()
        manifest = pd.DataFrame({"participant": np.arange(36) // 2, "drug": drug})
        plan = plan_analyses(manifest, GroupOptions(), "default", fits.prior.names)
        answer = infer_saved_groups(plan, fits, "default").analyses[0].answer
        effects = answer.effects.query("covariate == 'drug'")
        excluded += (effects["lower"] * effects["upper"] > 0).tolist()
        assert answer.spreads["session_sd"].max() < 5

    assert len(excluded) == 40
    assert sum(excluded) <= 5
