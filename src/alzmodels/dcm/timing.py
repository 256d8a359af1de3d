"""Linear operators on time. Whatever is done to the data is done to the prediction."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

SAMPLE_MS = 2.0
"""The spacing of simulated samples, which is also the published integrator's step."""
BASELINE_MS = 100.0
_SPACING_CYCLES = 0.48  # of the cut-off: every 12 ms at 40 Hz
_FILTER_REACH_CYCLES = 1.5
_CLIFF_DEPTH, _CLIFF_MARGIN_HZ = 0.01, 7.5
_TOLERANCE_MS = 1e-3
_LOOK_AHEAD_MS = 30.0  # a filter without phase reads the response past the last sample


def filter_reach_ms(lowpass_hz: float) -> float:
    """Return how far the low-pass looks to each side."""
    return 1000 * _FILTER_REACH_CYCLES / lowpass_hz


def usable_lowpass_hz(values: np.ndarray, times_ms: np.ndarray, lowpass_hz: float) -> float:
    """Return ``lowpass_hz``, or less if [condition, time, channel] data were already filtered below it.

    Fitting a band that an earlier filter has emptied would bias the fit, and headers often omit
    such filters. The spectrum of an average's slope is roughly flat, so a filter shows as a cliff.
    """
    frequencies_hz = np.arange(5.0, 0.8 * lowpass_hz + _CLIFF_MARGIN_HZ + 1e-6, 2.5)
    phases = 2e-3 * np.pi * frequencies_hz[:, None] * times_ms[1:]
    slopes = np.diff(values, axis=1) * np.hanning(len(times_ms) - 1)[:, None]
    power = np.median(((np.cos(phases) @ slopes) ** 2 + (np.sin(phases) @ slopes) ** 2).mean(axis=0), axis=1)
    emptied = (power < _CLIFF_DEPTH * np.median(power[frequencies_hz <= 15])) & (frequencies_hz > 15)
    return float(frequencies_hz[emptied][0] - _CLIFF_MARGIN_HZ) if emptied.any() else lowpass_hz


def _lowpass(kept_ms: np.ndarray, recorded_ms: np.ndarray, lowpass_hz: float) -> np.ndarray:
    """Return a Hann-windowed sinc filter, [kept, recorded], that passes a constant even at the edges."""
    lag_ms = kept_ms[:, None] - recorded_ms
    position = lag_ms / filter_reach_ms(lowpass_hz)
    weights = np.sinc(2e-3 * lowpass_hz * lag_ms) * np.cos(np.pi / 2 * position) ** 2 * (abs(position) < 1)
    return weights / weights.sum(axis=1, keepdims=True)


def _interpolation(wanted_ms: np.ndarray, known_ms: np.ndarray) -> np.ndarray:
    """Return linear interpolation as a matrix, [wanted, known], holding the end values beyond them."""
    clipped_ms = wanted_ms.clip(known_ms[0], known_ms[-1])
    return (1 - abs(clipped_ms[:, None] - known_ms) / (known_ms[1] - known_ms[0])).clip(0)


@dataclass(frozen=True)
class Sampling:
    """The recorded samples that a fit uses. ``lowpass_hz`` is None under the published recipe.

    ``filter_weights`` is the impulse response of the filters that the recording went through, at lags of
    `SAMPLE_MS` with zero in the middle. No sample before ``start_ms`` is kept.
    """

    first_ms: float
    last_ms: float
    n_recorded: int
    window_ms: float
    lowpass_hz: float | None
    start_ms: float = -BASELINE_MS
    filter_weights: tuple[float, ...] = ()

    @property
    def recorded_ms(self) -> np.ndarray:
        return np.linspace(self.first_ms, self.last_ms, self.n_recorded)


@dataclass(frozen=True)
class TimeOperators:
    """Matrices from recorded or simulated samples to the samples that are fitted."""

    kept_ms: np.ndarray
    from_recorded: np.ndarray
    from_simulated: np.ndarray


@lru_cache(maxsize=64)
def time_operators(sampling: Sampling) -> TimeOperators:
    """Return the default's low-pass and decimation, or the published centring and taper of the data alone."""
    recorded_ms = sampling.recorded_ms
    end_ms = min(sampling.window_ms, sampling.last_ms) + _TOLERANCE_MS
    if sampling.lowpass_hz is None:
        kept_ms = np.arange(0, end_ms, SAMPLE_MS)
        n = len(kept_ms)
        centre, taper = np.eye(n) - 1 / n, np.hanning(n + 2)[1:-1]
        return TimeOperators(
            kept_ms, centre * taper @ centre @ _interpolation(kept_ms, recorded_ms), np.eye(n)
        )
    spacing_ms = 1000 * _SPACING_CYCLES / sampling.lowpass_hz
    start_ms = max(sampling.first_ms, sampling.start_ms) - _TOLERANCE_MS
    kept_ms = spacing_ms * np.arange(np.ceil(start_ms / spacing_ms), end_ms / spacing_ms)
    lowpass = _lowpass(kept_ms, recorded_ms, sampling.lowpass_hz)
    return TimeOperators(kept_ms, lowpass, lowpass @ as_recorded(recorded_ms, sampling.filter_weights))


def as_recorded(recorded_ms: np.ndarray, filter_weights: tuple[float, ...]) -> np.ndarray:
    """Return the matrix that filters simulated samples as a recording was, and reads them at its times."""
    end_ms = recorded_ms[-1] + _LOOK_AHEAD_MS * bool(filter_weights)
    simulated_ms = np.arange(0, end_ms + SAMPLE_MS - _TOLERANCE_MS, SAMPLE_MS)
    if not filter_weights:
        return _interpolation(recorded_ms, simulated_ms)
    steps = np.arange(min(int(recorded_ms[0] // SAMPLE_MS), 0), len(simulated_ms))
    weights = np.pad(filter_weights, len(steps))
    filtered = weights[len(weights) // 2 + steps[:, None] - np.arange(len(simulated_ms))]
    return _interpolation(recorded_ms, SAMPLE_MS * steps) @ filtered


@lru_cache(maxsize=256)
def noise_covariance(sampling: Sampling, correlation_ms: float) -> np.ndarray:
    """Return the kept samples' covariance when the recorded noise decays as exp(-lag / correlation_ms)."""
    assert sampling.lowpass_hz is not None
    grid_ms = np.arange(sampling.first_ms, sampling.last_ms + _TOLERANCE_MS, SAMPLE_MS)
    lowpass = _lowpass(time_operators(sampling).kept_ms, grid_ms, sampling.lowpass_hz)
    covariance = lowpass @ np.exp(-abs(grid_ms[:, None] - grid_ms) / correlation_ms) @ lowpass.T
    return covariance / covariance.diagonal().mean()
