import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group import infer_saved_groups
from alzmodels.studies.meg_dcm.group_options import GroupOptions
from alzmodels.studies.meg_dcm.spm_fits import holds_spm_fits, read_spm_fits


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


def saved(tmp_path, name="fits.mat", **variables):
    savemat(tmp_path / name, variables)
    return tmp_path / name


def test_parameters_are_read_in_matlab_order_and_given_their_names(tmp_path):
    fits = read_spm_fits([saved(tmp_path, DCM=blockade_dcm())])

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


def test_a_gcm_gives_its_first_column_in_order_or_by_row_and_keeps_failed_fits(tmp_path):
    lefts = [0.1, 9, np.nan, 9, 0.3, 9]
    path = saved(tmp_path, GCM=cells(*map(blockade_dcm, lefts), columns=2))

    in_order, by_row = read_spm_fits([path] * 3).recordings(), read_spm_fits([path] * 2, [3, 1]).recordings()

    assert in_order["converged"].tolist() == [True, False, True]
    np.testing.assert_array_equal(in_order["blockade:left_ipc"], [0.1, np.nan, 0.3])
    assert by_row["blockade:left_ipc"].tolist() == [0.3, 0.1]


@pytest.mark.parametrize(
    ("variables", "count", "rows", "message"),
    [
        ({"GCM": cells(blockade_dcm(), blockade_dcm())}, 1, None, "holds 2 fits.*names it 1 times"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm())}, 2, [1, 1], "gcm_row, recording 2"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm())}, 2, [0, 1], "from 1 to 2"),
        ({"GCM": cells(blockade_dcm(), blockade_dcm(prior_variance=1))}, 2, None, "other priors"),
        ({"GCM": cells("DCM_a.mat", "DCM_b.mat")}, 2, None, "spm_dcm_load"),
        ({"DCM": {"M": blockade_dcm()["M"]}}, 1, None, "not been fitted"),
        ({"PEB": {"F": 1.0}}, 1, None, "no variable DCM or GCM"),
    ],
)
def test_unusable_files_are_refused_with_the_fix(tmp_path, variables, count, rows, message):
    with pytest.raises(InputError, match=message):
        read_spm_fits([saved(tmp_path, **variables)] * count, rows)


@pytest.mark.parametrize("length", [0, 60, 200, 900])
def test_a_file_that_was_cut_short_is_refused(tmp_path, length):
    path = saved(tmp_path, DCM=blockade_dcm())
    path.write_bytes(path.read_bytes()[:length])

    with pytest.raises(InputError, match="cut short"):
        read_spm_fits([path])


def test_matlab_v73_is_refused_with_the_command_that_mends_it(tmp_path):
    path = tmp_path / "GCM.mat"
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(512))

    with pytest.raises(InputError, match="'-v7'"):
        read_spm_fits([path])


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
