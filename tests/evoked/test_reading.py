import mne
import numpy as np
import pytest
from scipy.io import loadmat

from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.conditions import choose_averages
from alzmodels.evoked.events import read_events
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.mismatch import measure_responses, mismatch_of, window_amplitude
from alzmodels.evoked.options import Conditions, MismatchOptions, RecordingOptions
from alzmodels.evoked.projection import as_modelled
from alzmodels.evoked.reading import files_of, read_recording
from alzmodels.evoked.triggers import find_tones
from benchmarks.lab_files import save_spm, structs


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
    sensors = {key: dipfit["sens"][key] for key in ("label", "chanpos", "coilpos", "unit")}
    # As if a component had been removed: an oblique projection, in femtotesla.
    pattern, weights = np.random.default_rng(0).normal(size=(2, 306))
    mixing = 1e15 * (np.eye(306) - np.outer(pattern, weights) / (pattern @ weights))
    sensors["tra"] = mixing @ dipfit["sens"]["tra"]
    channels = [
        {"label": label, "type": kind.upper(), "units": "fT" if kind == "megmag" else "fT/mm", "bad": 0}
        for label, kind in zip(sensors["label"], dipfit["sens"]["chantype"], strict=True)
    ]
    shape = {"fid": dipfit["datareg"]["fid_eeg"]["fid"], "pnt": [], "unit": "mm"}
    trial = {"label": "deviant", "bad": 0, "repl": 90}
    path = save_spm(
        tmp_path / "m.mat",
        "evoked",
        np.ones((1, 306, 9)),
        [trial],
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
    planar, field = mne.pick_types(evoked.info, meg="grad"), np.random.default_rng(1).normal(size=(306, 1))
    info = mne.pick_info(evoked.info, planar)
    modelled = as_modelled(info, field[planar])
    np.testing.assert_allclose(as_modelled(info, (mixing @ field)[planar]) / 1e15, modelled, atol=5e-3)
    assert np.linalg.norm(modelled) > 0.95 * np.linalg.norm(field[planar])


def test_spms_epochs_are_averaged_and_its_continuous_data_keep_their_events(tmp_path):
    data = 7 + np.arange(5.0)[:, None, None] * np.tile(np.arange(100) > 50, (2, 1))
    trials = [{"label": label, "bad": int(index == 4)} for index, label in enumerate("ababa")]
    evokeds = read_recording(save_spm(tmp_path / "e.mat", "single", data, trials, electrodes("Fz", "Pz")))
    assert [(one.comment, one.nave, one.info["bads"]) for one in evokeds] == [
        ("a", 2, ["Pz"]),
        ("b", 2, ["Pz"]),
    ]
    np.testing.assert_allclose([one.data[0, -1] for one in evokeds], [1e-6, 2e-6], rtol=1e-5)

    kinds = ("STI101_up", "STI101_down", "STI003_up")
    trial = {
        "label": "Undefined",
        "events": structs([{"type": kind, "value": 100.0, "time": 0.1} for kind in kinds]),
    }
    for start_s, sample in ((0, 49), (0.05, 25)):  # as SPM's spm_eeg_definetrial has them
        path = save_spm(
            tmp_path / "c.mat", "continuous", data[:1], [trial], electrodes("Fz", "Cz"), timeOnset=start_s
        )
        (events,) = read_events(read_recording(path), RecordingOptions()).values()
        assert (events.samples.tolist(), events.labels.tolist()) == ([sample], ["100"])


def test_the_real_elekta_files_are_read(shared_data, vectorview_averages):
    folder = shared_data / "meeg"
    raw = read_recording(folder / "mne_testing_data/test_elekta_3ch_raw.fif")
    labels = find_tones([raw], RecordingOptions(conditions={"deviant": 1, "standard": 2})).runs[0].labels
    assert (len(labels), len(set(labels)), raw.info["sfreq"]) == (162, 8, 1000)
    assert read_recording(folder / "mne_testing_data/sample_audvis_trunc_raw_sss.fif").info["nchan"] == 376
    evokeds = vectorview_averages
    assert [one.nave for one in evokeds] == [3, 6, 6, 6]
    average = average_from_evoked([one.copy().filter(None, 40, verbose="error") for one in evokeds[:2]])
    peaks_ms = 1e3 * average.times_s[np.linalg.norm(average.data, axis=1).argmax(axis=1)]
    np.testing.assert_allclose(peaks_ms, [365, 286], atol=1)
