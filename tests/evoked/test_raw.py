import tracemalloc

import mne
import numpy as np
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.maxwell import maxwell_chunks, needs_maxwell
from alzmodels.evoked.options import MaxwellOptions, RawOptions, RecordingOptions
from alzmodels.evoked.raw import average_raw
from alzmodels.evoked.reading import read_recording
from alzmodels.synthetic.meg_raw import simulate_raw
from alzmodels.synthetic.meg_sensors import vectorview_info

QUICK = RecordingOptions(raw=RawOptions(ica_components=15, sound_delay_ms=0))


def plant(sfreq_hz=500.0, duration_s=60, kinds=("grad",), every=3):
    info = vectorview_info(sfreq_hz, kinds)
    info = mne.pick_info(info, range(0, info["nchan"], every))
    topography = 2e-8 * lead_field(info, [[-58, -27, 30]])[:, 0, 1]
    times_s = np.arange(round(0.4 * sfreq_hz) + 1) / sfreq_hz
    waves = [size * np.exp(-0.5 * ((times_s - 0.15) / 0.02) ** 2) for size in (1.0, 0.4)]
    responses = np.array([np.outer(topography, wave) for wave in waves])
    return simulate_raw(info, responses, duration_s, 0.5, np.random.default_rng(0))


@pytest.fixture(scope="module")
def planted():
    return plant()


def error(evoked, truth, bads):
    good = [index for index, name in enumerate(evoked.ch_names[: len(truth)]) if name not in bads]
    return np.linalg.norm(evoked.data[good][:, -truth.shape[1] :] - truth[good])


@pytest.mark.parametrize("method", ["default", "paper"])
def test_cleaning_finds_what_was_planted_and_beats_a_plain_mean(planted, method):
    before = planted.raw.get_data()
    evokeds, quality = average_raw([planted.raw], QUICK, method)
    assert planted.bad_channel in evokeds[0].info["bads"]
    assert {component.follows for component in quality.components} == {"EOG062", "ECG063"}
    dropped_s = quality.trials.loc[quality.trials["outcome"] == "outlier", "time_s"]
    assert set(planted.bad_trials_s.round(3)) <= set(dropped_s.round(3))
    events = mne.find_events(planted.raw)
    plain = mne.Epochs(planted.raw, events, {"deviant": 100, "standard": 105}, -0.1, 0.4).average(
        by_event_type=True
    )
    for ours, mean, truth in zip(evokeds, plain, planted.responses, strict=False):
        assert error(ours, truth, ours.info["bads"]) < 0.7 * error(mean, truth, ours.info["bads"])
    np.testing.assert_array_equal(planted.raw.get_data(), before)


@pytest.mark.parametrize("sfreq_hz", [250.0, 1000.0, 1201.2])
def test_the_peak_keeps_its_time_and_size_at_any_rate(sfreq_hz):
    planted = plant(sfreq_hz, duration_s=40, every=6)
    deviant = average_raw([planted.raw], QUICK)[0][0]
    truth = planted.responses[0].sum(axis=1)
    truth[deviant.ch_names.index(planted.bad_channel)] = 0
    wave = truth @ deviant.data[: len(truth)]
    assert np.average(deviant.times, weights=np.maximum(wave - wave.max() / 2, 0)) == pytest.approx(
        0.15, abs=0.004
    )
    assert wave.max() == pytest.approx((truth @ planted.responses[0]).max(), rel=0.2)


def test_runs_are_pooled_and_marked_stretches_are_left_out(planted):
    first, second = planted.raw.copy().crop(0, 30.2), planted.raw.copy().crop(30.202)
    second.set_annotations(mne.Annotations([10.0], [2.0], ["BAD_cough"]))
    whole = average_raw([planted.raw], QUICK)[1].trials
    trials = average_raw([first, second], QUICK)[1].trials
    np.testing.assert_allclose(trials["time_s"], whole["time_s"])
    assert trials.loc[trials["outcome"] == "incomplete", "time_s"].round(1).tolist() == [30.0]
    assert trials.loc[trials["outcome"] == "marked bad", "time_s"].round(1).tolist() == [
        40,
        40.5,
        41,
        41.5,
        42,
    ]


def test_eeg_with_untyped_eog_flat_and_missing_channels_is_cleaned(planted):
    names = mne.channels.make_standard_montage("biosemi32").ch_names
    data = np.vstack([1e6 * planted.raw.get_data()[:32], planted.raw.get_data("EOG062")])
    data[3], data[4, 100] = 0, np.nan
    raw = mne.io.RawArray(data, mne.create_info([*names, "VEOG"], 500, "eeg"))
    events = mne.find_events(planted.raw)
    raw.set_annotations(mne.Annotations(events[:, 0] / 500, 0, np.where(events[:, 2] == 100, "odd", "even")))
    evokeds, quality = average_raw([raw], RecordingOptions(conditions={"deviant": "odd", "standard": "even"}))
    assert [evoked.comment for evoked in evokeds] == ["deviant", "standard"]
    assert (quality.channels[names[3]], quality.channels[names[4]]) == ("flat", "has missing values")
    assert [component.follows for component in quality.components] == ["VEOG"]
    assert np.isfinite(evokeds[0].data).all()


def test_memory_stays_under_three_times_the_file(tmp_path):
    noise = np.random.default_rng(0).standard_normal((64, 100_000), np.float32)
    raw = mne.io.RawArray(1e-5 * noise, mne.create_info(64, 1000, ["eeg"] * 63 + ["eog"]))
    raw.set_annotations(mne.Annotations(np.arange(1, 99, 0.5), 0, ["deviant", "standard"] * 98))
    raw.save(path := tmp_path / "long_raw.fif")
    run = read_recording(path)
    tracemalloc.start()
    average_raw([run], QUICK)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * path.stat().st_size


def test_maxwell_filtering_agrees_with_maxfilter(shared_data):
    folder = shared_data / "meeg/mne_testing_data"
    raw = read_recording(folder / "test_move_anon_erm_raw.fif")
    theirs = read_recording(folder / "test_move_anon_erm_st1FineCalCrossTalkRegIn_raw_sss.fif")
    options = MaxwellOptions(
        apply=True, calibration=folder / "sss_cal_3053.dat", cross_talk=folder / "ct_sparse.fif"
    )
    (ours,) = maxwell_chunks(raw, options, None)
    expected = theirs.get_data("meg")
    agreement = np.linalg.norm(expected, axis=1) / np.linalg.norm(ours.get_data("meg") - expected, axis=1)
    # MNE's own bounds for this file. Little but noise is left of an empty room, and MNE keeps 73 terms to 69.
    assert agreement.min() > 1.2
    assert np.median(agreement) > 3.2
    assert not needs_maxwell(theirs.info, options)
    with pytest.raises(InputError, match="active shielding"):
        needs_maxwell(raw.info, MaxwellOptions())


@pytest.mark.parametrize("has_break", [False, True])
def test_temporal_separation_equals_mnes(shared_data, monkeypatch, has_break):
    folder = shared_data / "meeg/mne_testing_data"
    raw = read_recording(folder / "test_move_anon_erm_raw.fif")
    raw.info["bads"] = ["MEG0112", "MEG2441"]
    raw.set_annotations(mne.Annotations([0.6], 0, "EDGE boundary") if has_break else None)
    files = {"calibration": folder / "sss_cal_3053.dat", "cross_talk": folder / "ct_sparse.fif"}
    plain = {"coord_frame": "meg", "origin": (0, 0.013, -0.006), "st_overlap": False, **files}
    expected = mne.preprocessing.maxwell_filter(raw, st_duration=0.45, **plain)
    calls, filter_ = [], mne.preprocessing.maxwell_filter
    monkeypatch.setattr(
        mne.preprocessing,
        "maxwell_filter",
        lambda *args, **options: calls.append(0) or filter_(*args, **options),
    )

    (ours,) = maxwell_chunks(raw, MaxwellOptions(apply=True, buffer_s=0.45, **files), None)

    errors = np.linalg.norm(ours.get_data() - expected.get_data(), axis=1)
    assert (errors <= 1e-7 * np.linalg.norm(expected.get_data(), axis=1)).all()
    assert ours.info["bads"] == [] and len(calls) == 1 + has_break  # the first only builds the operator


def test_maxwell_filtering_rebuilds_a_bad_sensor_within_the_whole_path():
    planted = plant(120.0, duration_s=20, kinds=("grad", "mag"), every=1)
    options = RecordingOptions(raw=RawOptions(maxwell={"apply": True, "buffer_s": None}, ica_components=10))
    options = options.model_copy(
        update={"conditions": options.conditions.model_copy(update={"standard": "103"})}
    )
    evokeds, quality = average_raw([planted.raw], options)
    assert quality.channels[planted.bad_channel] == "rebuilt by Maxwell filtering"
    assert planted.bad_channel not in evokeds[0].info["bads"]
    truth = planted.responses[0][mne.pick_types(planted.raw.info, meg="grad")]
    assert np.corrcoef(evokeds[0].get_data("grad")[:, 12:].ravel(), truth.ravel())[0, 1] > 0.5
