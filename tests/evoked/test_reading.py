import mne
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from alzmodels.errors import InputError
from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.conditions import choose_averages
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.mismatch import measure_responses, mismatch_of, window_amplitude
from alzmodels.evoked.options import Conditions, MismatchOptions, RawOptions, RecordingOptions
from alzmodels.evoked.reading import files_of, read_recording
from alzmodels.evoked.triggers import find_tones


def write_spm(path, kind, data, trials, channels, **more):
    """Write ``[trial, channel, time]`` as SPM does."""
    data.swapaxes(1, 2).astype("<f4").tofile(path.with_suffix(".dat"))
    layout = {
        "fname": r"D:\elsewhere\x.dat",
        "dtype": 16,
        "be": 0,
        "offset": 0,
        "scl_slope": [],
        "scl_inter": [],
    }
    header = {"type": kind, "Nsamples": data.shape[2], "Fsample": 500, "timeOnset": -0.1, "data": layout}
    header |= {"trials": trials, "channels": channels, "sensors": [], "fiducials": []}
    savemat(path, {"D": header | more})
    return path


def electrodes(*names):
    return [{"label": name, "type": "EEG", "units": "uV", "bad": name == "Pz"} for name in names]


@pytest.mark.parametrize(("drug", "expected_uv"), [("P", -2.60), ("K", -1.90)])
def test_spms_grand_mean_gives_its_published_amplitude(shared_data, drug, expected_uv):
    path = shared_data / "meeg/ketamine_roving_eeg/spm/gm_meeg_all.mat"
    evokeds = read_recording(path)
    chosen = choose_averages(evokeds, Conditions(deviant=f"D36{drug}", standard=f"S36{drug}"))
    average = average_from_evoked(list(chosen.values()))
    responses = measure_responses(average, MismatchOptions()).waveforms
    amplitude = window_amplitude(mismatch_of(responses[0], responses[1:], "eeg"), average.times_s)
    assert 1e6 * amplitude == pytest.approx(expected_uv, abs=0.005)
    assert files_of(path, evokeds) == [path, path.with_suffix(".dat")]
    by_name = average_from_evoked([evokeds[0].copy().set_montage(None, verbose="error")])
    gains = [lead_field(one.info, [[-42, -22, 7]]).ravel() for one in (average, by_name)]
    assert np.corrcoef(gains)[0, 1] > 0.95


def test_spms_meg_sensors_are_placed_where_spm_has_them(shared_data, tmp_path):
    dipfit = loadmat(shared_data / "meeg/peb_meg_faces/DCM_Full.mat", simplify_cells=True)["DCM"]["M"][
        "dipfit"
    ]
    sensors = {key: dipfit["sens"][key] for key in ("label", "chanpos", "unit")}
    channels = [
        {"label": label, "type": kind.upper(), "units": "fT" if kind == "megmag" else "fT/mm", "bad": 0}
        for label, kind in zip(sensors["label"], dipfit["sens"]["chantype"], strict=True)
    ]
    shape = {"fid": dipfit["datareg"]["fid_eeg"]["fid"], "pnt": [], "unit": "mm"}
    trial = {"label": "deviant", "bad": 0, "repl": 90}
    path = write_spm(
        tmp_path / "m.mat",
        "evoked",
        np.ones((1, 306, 9)),
        trial,
        channels,
        sensors={"meg": sensors},
        fiducials=shape,
    )
    (evoked,) = read_recording(path)
    np.testing.assert_allclose(evoked.data[:3, 0], [1e-12, 1e-12, 1e-15])
    coils = np.array([channel["loc"] for channel in evoked.info["chs"]])
    to_head = evoked.info["dev_head_t"]
    np.testing.assert_allclose(
        mne.transforms.apply_trans(to_head, coils[:, :3]), sensors["chanpos"], atol=1e-3
    )
    # The direction of each gradiometer's gradient, and so its sign, is SPM's too.
    gradients = (dipfit["sens"]["tra"] @ dipfit["sens"]["coilpos"])[dipfit["sens"]["chantype"] == "megplanar"]
    ours = mne.transforms.apply_trans(
        to_head, coils[mne.pick_types(evoked.info, meg="grad"), 3:6], move=False
    )
    assert np.vecdot(ours, gradients).min() > 0.999


def test_spms_epochs_are_averaged_and_its_continuous_data_keep_their_events(tmp_path):
    data = 7 + np.arange(5.0)[:, None, None] * np.tile(np.arange(100) > 50, (2, 1))
    trials = [{"label": label, "bad": int(index == 4)} for index, label in enumerate("ababa")]
    evokeds = read_recording(write_spm(tmp_path / "e.mat", "single", data, trials, electrodes("Fz", "Pz")))
    assert [(one.comment, one.nave, one.info["bads"]) for one in evokeds] == [
        ("a", 2, ["Pz"]),
        ("b", 2, ["Pz"]),
    ]
    np.testing.assert_allclose([one.data[0, -1] for one in evokeds], [1e-6, 2e-6], rtol=1e-5)

    events = [
        {"type": kind, "value": 100.0, "time": 0.0} for kind in ("STI101_up", "STI101_down", "STI003_up")
    ]
    path = write_spm(tmp_path / "c.mat", "continuous", data[:1], {"events": events}, electrodes("Fz", "Cz"))
    samples, labels = find_tones(read_recording(path), RawOptions())
    assert (samples.tolist(), labels.tolist()) == ([50], ["100"])


def test_the_real_elekta_files_are_read(shared_data):
    folder = shared_data / "meeg"
    raw = read_recording(folder / "mne_testing_data/test_elekta_3ch_raw.fif")
    _, labels = find_tones(raw, RecordingOptions().raw)
    assert (len(labels), len(set(labels)), raw.info["sfreq"]) == (162, 8, 1000)
    assert read_recording(folder / "mne_testing_data/sample_audvis_trunc_raw_sss.fif").info["nchan"] == 376
    evokeds = read_recording(folder / "vectorview_mne_python/test-ave.fif.gz")
    assert [one.nave for one in evokeds] == [3, 6, 6, 6]
    average = average_from_evoked([one.filter(None, 40, verbose="error") for one in evokeds[:2]])
    peaks_ms = 1e3 * average.times_s[np.linalg.norm(average.data, axis=1).argmax(axis=1)]
    np.testing.assert_allclose(peaks_ms, [365, 286], atol=1)


@pytest.mark.parametrize("name", ["x-ave.fif", "x_raw.fif", "x-epo.fif", "x-ave.fif.gz", "x.dat"])
@pytest.mark.parametrize("share", [0.0, 0.3, 0.7, 0.99])
def test_a_truncated_file_is_refused_without_its_name(tmp_path, capsys, name, share):
    data, info, path = np.ones((2, 2, 3000)), mne.create_info(["Fz", "Cz"], 500, "eeg"), tmp_path / name
    with mne.use_log_level("error"):
        if "ave" in name:
            mne.write_evokeds(path, [mne.EvokedArray(one, info) for one in data])
        elif "fif" in name:
            (mne.io.RawArray(data[0], info) if "raw" in name else mne.EpochsArray(data, info)).save(path)
        else:
            write_spm(
                tmp_path / "x.mat", "evoked", data, [{"label": "a", "bad": 0}] * 2, electrodes("Fz", "Cz")
            )
    header = tmp_path / name.replace(".dat", ".mat")
    assert read_recording(header)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated") as raised:
        read_recording(header)
    assert header.name not in f"{raised.value}{capsys.readouterr()}"
