from functools import partial

import mne
import numpy as np
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.conditions import choose_averages
from alzmodels.evoked.electrodes import standard_positions
from alzmodels.evoked.filtering import Filter
from alzmodels.evoked.formats.kit import head_files
from alzmodels.evoked.history import filters_of
from alzmodels.evoked.options import Conditions
from alzmodels.evoked.projection import as_modelled
from alzmodels.evoked.reading import read_recording
from benchmarks import lab_files
from benchmarks.evoked_formats import AVERAGED_WRITERS
from benchmarks.evoked_traits import TOLERANCE, error_of
from benchmarks.lab_files import NAMES, cell, structs


def averaged(path):
    evokeds = list(choose_averages(read_recording(path), Conditions()).values())
    return average_from_evoked(evokeds[:2]), [one.nave for one in evokeds[:2]]


@pytest.mark.parametrize("name", AVERAGED_WRITERS)
def test_epochs_and_averages_keep_their_times_units_and_names(run, tmp_path, name):
    average, trials = averaged(AVERAGED_WRITERS[name](run, tmp_path / "a"))
    assert error_of(average) < TOLERANCE
    assert "epochs" not in name or trials == [6, 24]


def test_a_code_in_two_columns_of_fieldtrips_trialinfo_is_ambiguous(run, tmp_path):
    table = np.column_stack([1 + np.arange(30) // 15, 1 + run.is_deviant])
    evokeds = read_recording(lab_files.write_fieldtrip(run, tmp_path / "a", "epochs", trialinfo=table))
    with pytest.raises(InputError, match="ambiguous: it could be 'column1/2' or 'column2/2'"):
        choose_averages(evokeds, Conditions(deviant=2, standard=1))
    assert (
        choose_averages(evokeds, Conditions(deviant="column2/2", standard="column2/1"))["deviant"].nave == 6
    )


def test_eeglabs_rejected_trials_are_left_out(run, tmp_path):
    marks = {"rejmanual": np.arange(30) == 4, "rejthresh": []}
    assert averaged(lab_files.write_eeglab_epochs(run, tmp_path / "a", reject=marks))[1] == [5, 24]


def test_components_that_eeglab_removed_leave_the_lead_field_too(run, tmp_path):
    patterns = np.random.default_rng(0).normal(size=(12, 12))
    weights = np.linalg.inv(patterns)
    ica = {"icawinv": patterns[:, 1:], "icaweights": weights[1:], "icasphere": np.eye(12), "icachansind": []}
    untouched, _ = averaged(lab_files.write_eeglab_epochs(run, tmp_path / "a", **ica))
    assert not untouched.info["projs"]
    run.microvolts = patterns[:, 1:] @ weights[1:] @ run.microvolts
    average, _ = averaged(lab_files.write_eeglab_epochs(run, tmp_path / "a", **ica))
    np.testing.assert_allclose(as_modelled(average.info, patterns[:, :1]), 0, atol=1e-6)


def test_a_montage_in_the_electrodes_tra_reaches_the_lead_field(run, tmp_path):
    pattern, weights = np.random.default_rng(0).normal(size=(2, 12))
    weights -= weights.mean()
    mixing = np.eye(12) - np.outer(pattern, weights) / (pattern @ weights)
    places = 1e3 * np.array([standard_positions()[name.lower()] for name in NAMES])
    elec = {
        "label": cell(NAMES),
        "chanpos": places,
        "elecpos": places[::-1],
        "tra": mixing[:, ::-1],
        "unit": "mm",
    }
    average, _ = averaged(lab_files.write_spm(run, tmp_path / "a", "averages", sensors={"eeg": elec}))
    np.testing.assert_allclose(
        as_modelled(average.info, np.eye(12)), mixing - mixing.mean(axis=0), atol=0.03
    )  # of 5


def test_fieldtrips_ctf_sensors_see_a_source_as_its_coils_do(tmp_path):
    helmet = mne.channels.read_meg_canonical_info("ctf151")
    frames = np.array([channel["loc"] for channel in helmet["chs"]])[::4]
    lower, normals = (frames[:, [1, 0, 2]] * [1, -1, 1] + [0, 0, 0.05], frames[:, [10, 9, 11]] * [1, -1, 1])
    rng, count = np.random.default_rng(0), len(frames)
    coils = np.vstack([lower, lower + 0.05 * normals, [[0, 0, 0.3], [0.05, 0, 0.3]]])
    facing = np.vstack([normals, -normals, np.eye(3)[:2]])
    tra = np.hstack([np.eye(count), np.eye(count), rng.normal(0, 30, (count, 2))])
    grad = {
        "label": cell(helmet.ch_names[::4]),
        "chantype": cell(["meggrad"] * count),
        "chanpos": 100 * lower,
    }
    grad |= {
        "coilpos": 100 * coils,
        "coilori": facing,
        "tra": tra,
        "unit": "cm",
        "type": "ctf151",
        "coordsys": "ctf",
    }
    source, moment = np.array([0.01, 0.04, 0.05]), np.array([1e-8, 0, 0])
    offsets = coils - source
    free_field = 1e-7 * (
        3 * offsets * (offsets @ moment)[:, None] / np.vecdot(offsets, offsets)[:, None] - moment
    )
    seen = tra @ (np.vecdot(free_field, facing) / np.linalg.norm(offsets, axis=1) ** 3)
    timelock = {"avg": np.outer(seen, [1, 2]), "time": [0, 0.002], "label": grad["label"], "grad": grad}
    (evoked,) = read_recording(lab_files.save_matlab(tmp_path / "a.mat", {"deviant": timelock}))

    from mne.forward import _compute_forward, _make_forward  # MNE has no public magnetic dipole

    ours = _make_forward._create_meg_coils(evoked.info["chs"], "accurate", evoked.info["dev_head_t"])
    gain = _compute_forward._magnetic_dipole_field_vec(np.array([[-0.04, 0.01, 0.05]]), ours)
    expected, modelled = as_modelled(evoked.info, np.column_stack([seen, 1e-8 * gain[1]])).T
    assert np.linalg.norm(modelled - expected) < 0.03 * np.linalg.norm(expected)


def test_each_toolboxs_history_gives_its_filters(run, tmp_path):
    expected = (Filter("highpass", (1.0,), 2, causal=True),)
    spm = structs(
        [
            {"fun": "spm_eeg_convert", "args": []},
            {"fun": "spm_eeg_filter", "args": {"band": "high", "freq": 1, "order": 2, "dir": "onepass"}},
        ]
    )
    cfg = {
        "previous": {"hpfilter": "yes", "hpfreq": 1, "hpfiltord": 2, "hpfiltdir": "onepass", "lpfilter": "no"}
    }
    eeglab = (
        "EEG = pop_eegfiltnew(EEG, 'locutoff',1,'minphase',1);\nEEG = pop_eegfiltnew(EEG, 48, 52, 826, 1);"
    )
    paths = [
        lab_files.write_spm(run, tmp_path / "a", "averages", history=spm),
        lab_files.write_fieldtrip(run, tmp_path / "b", "averages", cfg=cfg),
        lab_files.write_eeglab_epochs(run, tmp_path / "c", history=eeglab),
    ]
    assert [filters_of(read_recording(path)[0].info) for path in paths] == [expected] * 3


def test_kits_head_files_are_those_named_after_the_recording(tmp_path):
    names = "p1.con p1_pre.mrk p1_post.mrk p1.elp p1.hsp p1_hsp.txt p1_later.con p10.con p10_markers.sqd"
    for name in names.split():
        (tmp_path / name).touch()

    def found(name):
        return {role: [file.name for file in files] for role, files in head_files(tmp_path / name).items()}

    assert found("p1.con") == {"mrk": ["p1_post.mrk", "p1_pre.mrk"], "elp": ["p1.elp"], "hsp": ["p1.hsp"]}
    assert found("p10.con") == {"mrk": ["p10_markers.sqd"], "elp": [], "hsp": []}
    assert not found("p1_later.con")["mrk"]


WRITERS = {
    "secret_raw.fif": lab_files.write_fif,
    "secret-ave.fif": AVERAGED_WRITERS["FIF averages"],
    "secret-epo.fif": AVERAGED_WRITERS["FIF epochs"],
    "secret.dat": AVERAGED_WRITERS["SPM averages"],
    "secret.edf": lab_files.write_edf,
    "secret.eeg": lab_files.write_brainvision,
    "secret.raw": lambda run, stem: lab_files.write_egi(run.marked("dev+", "std+"), stem),
    "secret.set": lab_files.write_eeglab,
    "secret.erp": partial(lab_files.write_erplab, v73=True),
}


@pytest.mark.parametrize("name", [*WRITERS, "secret-ave.fif.gz"])
def test_a_short_file_is_called_truncated_without_its_name(run, tmp_path, capsys, name):
    header, path = WRITERS[name.removesuffix(".gz")](run.marked(), tmp_path / "secret"), tmp_path / name
    if name.endswith(".gz"):
        mne.write_evokeds(path, read_recording(header))
        header = path
    assert read_recording(header)
    whole = path.read_bytes()
    for share in (0.0, 0.3, 0.6) if name == "secret.eeg" else (0.0, 0.3, 0.7, 0.99):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match="truncated") as raised:
            read_recording(header)
        assert "secret" not in f"{raised.value}{capsys.readouterr()}"


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("secret.fif", lambda path: mne.write_trans(path, mne.Transform("head", "mri")), "kind 'transform'"),
        ("secret.mat", lambda path: lab_files.save_matlab(path, {"x": 1}), "holds no recording of SPM"),
        ("secret.mat", lambda path: lab_files.save_matlab(path, {"x": {"label": "a", "freq": 1}}), "spectra"),
        (
            "secret.set",
            lambda path: lab_files.save_matlab(path, {"pnts": 1}, v73=True),
            r"v7\.3.*lacks the field",
        ),
        (
            "secret.edf",
            lambda path: path.write_text("participant,session\n" * 50),
            "does not start as an EDF",
        ),
        (
            "secret.fif",
            lambda path: path.write_text("participant,session\n" * 50),
            "could not be read as a FIF",
        ),
        (
            "secret.bdf",
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
            "placeholder",
        ),
        ("secret.xyz", lambda path: path.write_text("1 2 3"), "suffix is not that of a recording"),
    ],
)
def test_a_whole_file_of_the_wrong_kind_is_not_blamed_on_its_copy(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message) as raised:
        read_recording(tmp_path / name)
    assert not any(word in str(raised.value) for word in ("secret", "truncated", "Copy"))


def test_a_companion_file_stands_for_its_header_and_is_named_if_missing(run, tmp_path):
    header = lab_files.write_brainvision(run.marked(), tmp_path / "a")
    assert read_recording(header.with_suffix(".eeg")).ch_names == NAMES
    header.with_suffix(".eeg").unlink()
    with pytest.raises(InputError, match=r"BrainVision recording, but its \.eeg file is not beside it"):
        read_recording(header)
