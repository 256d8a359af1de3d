"""Synthetic evoked responses: known parameters in, noisy sensor averages out."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import mne
import numpy as np
from scipy import signal
from scipy.linalg import toeplitz

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.dcm.simulate import FitError, has_stable_rest, simulate_voltages

TIMES_MS = np.arange(-100.0, 401.0, 2.0)
CONDITIONS = ("deviant", "standard")
_MOMENT_AM_PER_MV = 2e-9  # gives a peak of some 20 nA m
_SUPERFICIAL_ONLY = (0.0, 1.0, 0.0, 0.0)
_MAX_DRAWS = 100
_N_BACKGROUND_PATTERNS = 30
_SENSOR_NOISE_SHARE = 0.2
_LOCAL_NOISE_SHARE = 0.1
_CORRELATION_MS = 15.0
_LOWPASS_HZ = 40.0


def draw_parameters(options: DcmOptions, rng: np.random.Generator) -> dict[str, float]:
    """Draw the neural parameters from their prior, leaving out the few that have no stable rest."""
    prior = neural_prior(options)
    for _ in range(_MAX_DRAWS):
        parameters = dict(zip(prior.names, rng.normal(prior.mean, prior.sd).tolist(), strict=True))
        if has_stable_rest(options, parameters):
            return parameters
    raise FitError("These priors give no stable resting state. Move them nearer to the published ones.")


def draw_moments(gain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw [source, axis] moments, in A m per mV, of similar strength and in a plane that the sensors see."""
    visible = np.linalg.svd(gain.swapaxes(0, 1), full_matrices=False).Vh[:, :2]
    angles, strengths = rng.uniform(0, 2 * np.pi, len(visible)), rng.lognormal(0, 0.2, len(visible))
    directions = np.einsum("ks,ska->sa", [np.cos(angles), np.sin(angles)], visible)
    return _MOMENT_AM_PER_MV * strengths[:, None] * directions


def clean_averages(
    options: DcmOptions,
    parameters: Mapping[str, float],
    gain: np.ndarray,
    moments: np.ndarray,
    times_ms: np.ndarray = TIMES_MS,
    contributions: Sequence[float] = _SUPERFICIAL_ONLY,
) -> np.ndarray:
    """Return noiseless [condition, time, channel] averages, solved at a finer step than a fit uses.

    ``contributions`` are the four populations' weights in each dipole.
    """
    sources = simulate_voltages(options, parameters, times_ms) @ np.array(contributions)
    return sources @ np.einsum("csa,sa->sc", gain, moments)


@lru_cache(maxsize=4)
def _noise_colouring(n_times: int, step_ms: float) -> np.ndarray:
    """Return a [time, factor] matrix that turns white numbers into stationary, red, low-passed noise."""
    frequencies_hz = np.fft.rfftfreq(8 * n_times, step_ms / 1000)
    _, lowpass = signal.freqs(*signal.butter(4, _LOWPASS_HZ, analog=True), frequencies_hz)
    autocovariance = np.fft.irfft(
        abs(lowpass) ** 4 / (1 + (2e-3 * np.pi * frequencies_hz * _CORRELATION_MS) ** 2)
    )
    variances, factors = np.linalg.eigh(toeplitz(autocovariance[:n_times]))
    kept = variances > 1e-8 * variances[-1]
    return factors[:, kept] * np.sqrt(variances[kept])


def draw_noise(
    gain: np.ndarray,
    rng: np.random.Generator,
    times_ms: np.ndarray = TIMES_MS,
    background: np.ndarray | None = None,
) -> np.ndarray:
    """Draw [condition, time, channel] noise of unit RMS, correlated over sensors and low-passed.

    Most of it is the rest of the brain's: ``background`` holds those patterns, [channel, pattern].
    Without it they are random, with a share that arises at the modelled sources themselves.
    """
    n_channels = len(gain)
    if background is None:
        local, distant = gain.reshape(n_channels, -1), rng.normal(size=(n_channels, _N_BACKGROUND_PATTERNS))
        shares = [(local, _LOCAL_NOISE_SHARE), (distant, 1 - _LOCAL_NOISE_SHARE - _SENSOR_NOISE_SHARE)]
    else:
        shares = [(background, 1 - _SENSOR_NOISE_SHARE)]
    brain = np.hstack([patterns * np.sqrt(share) / np.linalg.norm(patterns) for patterns, share in shares])
    colouring = _noise_colouring(len(times_ms), float(times_ms[1] - times_ms[0]))
    shape = (len(CONDITIONS), colouring.shape[1])
    sensors = rng.normal(0, np.sqrt(_SENSOR_NOISE_SHARE / n_channels), (*shape, n_channels))
    noise = colouring @ (rng.normal(size=(*shape, brain.shape[1])) @ brain.T + sensors)
    return noise / np.sqrt((noise**2).mean())


def simulate_averages(
    options: DcmOptions,
    parameters: Mapping[str, float],
    gain: np.ndarray,
    rng: np.random.Generator,
    *,
    moments: np.ndarray | None = None,
    signal_to_noise: float = 2.0,
    gain_gradient: np.ndarray | None = None,
    times_ms: np.ndarray = TIMES_MS,
    contributions: Sequence[float] = _SUPERFICIAL_ONLY,
    background: np.ndarray | None = None,
) -> SensorData:
    """Simulate a deviant and a standard average from the delay equations.

    ``signal_to_noise`` is the ratio of RMS values over all channels, within the fitted window.
    """
    moments = draw_moments(gain, rng) if moments is None else moments
    clean = clean_averages(options, parameters, gain, moments, times_ms, contributions)
    signal_rms = np.sqrt((clean[:, (times_ms >= 0) & (times_ms <= options.window_ms)] ** 2).mean())
    noise = signal_rms / signal_to_noise * draw_noise(gain, rng, times_ms, background)
    return SensorData(clean + noise, times_ms, CONDITIONS, gain, gain_gradient)


def to_evoked(data: SensorData, info: mne.Info, nave: int = 100) -> list[mne.Evoked]:
    """Return one ``Evoked`` for each condition. ``info`` describes the data's channels and rate."""
    return [
        mne.EvokedArray(values.T, info, data.times_ms[0] / 1000, condition, nave, verbose="error")
        for condition, values in zip(data.conditions, data.values, strict=True)
    ]
