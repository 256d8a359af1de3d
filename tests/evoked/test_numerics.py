import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from alzmodels.evoked.filtering import Filter, filter_rows, impulse_response
from alzmodels.evoked.history import corrected, filters_of, note_filters
from alzmodels.evoked.options import FileFilters
from alzmodels.evoked.outliers import extreme_deviates, find_outliers, measure_segments, spread
from alzmodels.evoked.robust import robust_mean

# Rosner (1983), as in the NIST handbook: the third deviate is significant, though the first two are not.
ROSNER = """-0.25 0.68 0.94 1.15 1.20 1.26 1.26 1.34 1.38 1.43 1.49 1.49 1.55 1.56 1.58 1.65 1.69 1.70 1.76
1.77 1.81 1.91 1.94 1.96 1.99 2.06 2.09 2.10 2.14 2.15 2.23 2.24 2.26 2.35 2.37 2.40 2.47 2.54 2.62 2.64
2.90 2.92 2.92 2.93 3.21 3.26 3.30 3.59 3.68 4.30 4.64 5.34 5.42 6.01"""
BUTTERWORTH = {
    "method": "iir",
    "iir_params": {"order": 5, "ftype": "butter", "output": "sos"},
    "verbose": "error",
}


def test_the_outlier_test_reproduces_rosners_example():
    values = np.array(ROSNER.split(), dtype=float)
    assert values[extreme_deviates(values, 10)].tolist() == [6.01, 5.42, 5.34]
    assert len(extreme_deviates(values, 2)) == 0


def test_the_outlier_test_has_its_nominal_error_rate():
    rng = np.random.default_rng(0)
    alarms = [len(extreme_deviates(rng.normal(size=100), 10)) > 0 for _ in range(600)]
    assert np.mean(alarms) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_planted_channels_and_segments_are_found(method):
    data = 1e-13 * np.random.default_rng(1).normal(size=(80, 30, 200)).astype(np.float32)
    data[:, 7] *= 10
    data[[3, 50]] *= 2
    moments = measure_segments(data)
    segments, channels = find_outliers(moments, method)
    assert np.flatnonzero(segments).tolist() == [3, 50]
    assert np.flatnonzero(channels).tolist() == [7]
    np.testing.assert_allclose(spread(moments, 1), data.astype(float).std(axis=(1, 2)))


def test_only_paper_drops_a_channel_for_being_a_little_larger():
    data = np.random.default_rng(2).normal(size=(80, 30, 200))
    data[:, 4] *= 1.5
    assert find_outliers(measure_segments(data), "paper")[1][4]
    assert not find_outliers(measure_segments(data), "default")[1].any()


def plain_robust_mean(values):
    values = values[~np.isnan(values)]
    mean = np.median(values)
    for _ in range(200):
        residuals = values - mean
        excess = np.maximum(np.abs(residuals) / np.median(np.abs(residuals - np.median(residuals))) - 3, 0)
        mean = np.average(values, weights=np.where(excess < 1, (1 - excess**2) ** 2, 0))
    return mean


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(5, 80), st.sampled_from([1e-14, 1e-6, 1.0]))
def test_the_robust_mean_equals_its_definition(seed, trials, scale):
    rng = np.random.default_rng(seed)
    values = scale * rng.standard_t(2, size=(trials, 2, 2))
    values[0, 0, 0] = np.nan
    expected = np.apply_along_axis(plain_robust_mean, 0, values)
    np.testing.assert_allclose(robust_mean(values), expected, atol=5e-3 * scale)


def test_the_robust_mean_ignores_a_wild_trial_and_survives_equal_ones():
    assert robust_mean(np.array([[1.0], [2.0], [3.0], [6.0], [4.0], [1e6]]))[0] == pytest.approx(3.2)
    assert robust_mean(np.full((4, 1), 7.0))[0] == 7


def test_the_filter_equals_mnes_cascade():
    data = np.random.default_rng(3).normal(size=(2, 60_000)) + 100
    expected = data
    for low_hz, high_hz in [(None, 125), (0.1, None), (55, 45), (105, 95)]:
        expected = mne.filter.filter_data(expected, 500, low_hz, high_hz, **BUTTERWORTH)
    filters = [Filter("highpass", (0.1,)), Filter("lowpass", (125,))]
    filters += [Filter("bandstop", (45, 55)), Filter("bandstop", (95, 105))]
    ours = np.empty(data.shape, np.float32)
    filter_rows(data.astype(np.float32), 500, filters, ours)
    np.testing.assert_allclose(ours[:, 25_000:35_000], expected[:, 25_000:35_000], atol=1e-4)


@pytest.mark.parametrize("samples", [20_000, 20_003])
def test_decimation_keeps_time_and_does_not_alias(samples):
    times_s = np.arange(samples) / 2000
    brain, coil = np.sin(2 * np.pi * 7 * times_s), np.sin(2 * np.pi * 490 * times_s)
    out = np.empty((1, len(times_s[::4])))
    filter_rows((brain + coil + 3)[None], 2000, [Filter("lowpass", (125,))], out, step=4)
    np.testing.assert_allclose(out[0, 100:-100], 3 + brain[::4][100:-100], atol=1e-3)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(
    ("band", "edges_hz"), [("highpass", (1,)), ("lowpass", (30,)), ("bandstop", (45, 55))]
)
def test_a_prediction_is_filtered_as_scipy_would(band, edges_hz, causal):
    pulse = np.zeros(20_001)
    pulse[10_000] = 1
    design = signal.butter(3, np.squeeze(edges_hz), band, fs=500, output="sos")
    expected = (signal.sosfilt if causal else signal.sosfiltfilt)(design, pulse)
    lags_ms, weights = impulse_response((Filter(band, edges_hz, 3, causal),), 2.0)
    np.testing.assert_allclose(weights, expected[10_000 + (lags_ms / 2).astype(int)], atol=1e-9)


def test_a_header_gives_mnes_default_filter_and_the_settings_correct_it(tmp_path):
    wave = np.exp(-0.5 * ((np.arange(5001) - 2500) / 10) ** 2)
    evoked = mne.EvokedArray([wave], mne.create_info(1, 500, "eeg")).filter(1, 30, verbose="error")
    filters = filters_of(evoked.info)
    ours = np.convolve(wave, impulse_response(filters, 2.0)[1], "same")
    assert np.abs(ours - evoked.data[0]).max() < 0.02 * np.abs(wave - evoked.data[0]).max() + 2e-3
    known = corrected(filters, FileFilters(causal=True, lowpass_hz=0))
    assert known == (Filter("highpass", (1.0,), 2, True),)
    note_filters(evoked.info, known)
    evoked.filter(None, 20, verbose="error").save(tmp_path / "x-ave.fif")
    assert filters_of(mne.io.read_info(tmp_path / "x-ave.fif")) == (*known, Filter("lowpass", (20.0,), None))
