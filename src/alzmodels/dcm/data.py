"""From sensor averages to the few spatial modes and samples that are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.timing import BASELINE_MS, Sampling, filter_reach_ms, time_operators, usable_lowpass_hz
from alzmodels.errors import InputError

MAX_CONDITIONS = 16
POSITION_SD_MM = 2.0
MAX_MODES = 8
WEAKEST_MODE = 0.02  # of the lead field's largest singular value
_MAX_RATE_HZ = 20_000
_FEWEST_SAMPLES = 6
_SHORTEST_WINDOW_MS = 100.0
_LATEST_START_MS = 20.0


@dataclass(frozen=True)
class SensorData:
    """One recording's averages, on channels of one type, and its lead field.

    Attributes
    ----------
    values : [condition, time, channel]
        The condition of reference, such as the standard tone, comes last.
    times_ms : [time]
        Evenly spaced, with the stimulus at 0. A baseline is optional.
    gain : [channel, source, axis]
        With the same reference and projections as ``values``. Axis 0 runs from left to right.
    gain_gradient : [channel, source, axis, displacement axis]
        Per millimetre; needed only when dipoles move.
    filter_response
        The lags (every 2 ms, as far back as forward) and weights of the filters that the data went through.
    """

    values: np.ndarray
    times_ms: np.ndarray
    conditions: tuple[str, ...]
    gain: np.ndarray
    gain_gradient: np.ndarray | None = None
    filter_response: tuple[np.ndarray, np.ndarray] | None = None

    def of_sources(self, sources: Sequence[int]) -> "SensorData":
        """Return the recording with the lead field of these sources alone."""
        gradient = None if self.gain_gradient is None else self.gain_gradient[:, sources]
        return replace(self, gain=self.gain[:, sources], gain_gradient=gradient)


@dataclass(frozen=True)
class ModeData:
    """What is fitted.

    Attributes
    ----------
    values : [condition, time, mode]
        Scaled to about unit size.
    gain, gain_gradient
        As in `SensorData`, with modes for channels, and scaled.
    moment_unit
        The moment, in the lead field's units, that a moment of 1 stands for.
    patterns : [channel, mode]
        What a value of 1 in each mode is at the sensors, in the recording's units.
    """

    values: np.ndarray
    conditions: tuple[str, ...]
    sampling: Sampling
    gain: np.ndarray
    gain_gradient: np.ndarray
    moment_unit: float
    patterns: np.ndarray | None = None

    @property
    def size(self) -> float:
        """The SD of the values about each series' mean."""
        return float((self.values - self.values.mean(axis=1, keepdims=True)).std(ddof=1))

    def in_unit(self, moment_unit: float) -> "ModeData":
        """Return the same recording, rescaled so that a moment of 1 stands for ``moment_unit``."""
        factor = moment_unit / self.moment_unit
        patterns = None if self.patterns is None else self.patterns * factor
        return replace(self, values=self.values / factor, moment_unit=moment_unit, patterns=patterns)

    @property
    def times_ms(self) -> np.ndarray:
        return time_operators(self.sampling).kept_ms


def check_times(times_ms: np.ndarray, options: DcmOptions) -> None:
    """Refuse an epoch that cannot be fitted."""
    steps_ms = np.diff(times_ms)
    if len(times_ms) < 2 or steps_ms.min() <= 0 or np.ptp(steps_ms) > 0.25 * steps_ms.mean():
        raise InputError("The samples must be evenly spaced in time and in order.")
    if times_ms[0] > _LATEST_START_MS or times_ms[-1] < _SHORTEST_WINDOW_MS:
        raise InputError(
            f"The epoch runs from {times_ms[0]:g} to {times_ms[-1]:g} ms. It must start by the stimulus "
            f"and last until at least {_SHORTEST_WINDOW_MS:g} ms after it."
        )
    if (rate_hz := 1000 / steps_ms.mean()) > _MAX_RATE_HZ + 1:
        raise InputError(
            f"The sampling rate is {rate_hz:.0f} Hz, and the limit is {_MAX_RATE_HZ}. Resample the averages."
        )
    if options.method == "default" and rate_hz < 2.2 * options.lowpass_hz:
        raise InputError(
            f"A sampling rate of {rate_hz:.0f} Hz needs lowpass_hz of {rate_hz // 2.2:.0f} or less."
        )


def _check(data: SensorData, options: DcmOptions) -> None:
    check_times(data.times_ms, options)
    if not 1 <= len(data.conditions) <= MAX_CONDITIONS:
        raise InputError(f"A fit takes 1 to {MAX_CONDITIONS} conditions, not {len(data.conditions)}.")
    if data.values.shape != (len(data.conditions), len(data.times_ms), len(data.gain)):
        raise InputError("The averages must be [condition, time, channel], with the lead field's channels.")
    if data.gain.shape[1:] != (len(options.graph.sources), 3):
        raise InputError("The lead field must be [channel, source, 3], with the network's sources.")
    if options.moves_dipoles and (
        data.gain_gradient is None or data.gain_gradient.shape != (*data.gain.shape, 3)
    ):
        raise InputError(
            "Moving dipoles need the lead field's gradient. Give it, or set dipole_location=false."
        )
    if not np.isfinite(data.gain).all() or not np.abs(data.gain).max(axis=(0, 2)).all():
        raise InputError(
            "A source's lead field is zero or not finite. Check that it lies inside the head model."
        )


def fields_of(data: SensorData, options: DcmOptions) -> np.ndarray:
    """Return the patterns that the dipoles can make, [channel, pattern].

    A displacement shows only in patterns that the nominal lead field lacks, so the default adds
    those when dipoles move. SPM12 does not.
    """
    fields = [data.gain]
    if options.method == "default" and options.moves_dipoles and data.gain_gradient is not None:
        fields.append(POSITION_SD_MM * data.gain_gradient)
    return np.hstack([field.reshape(len(data.gain), -1) for field in fields])


def _spatial_modes(fields: np.ndarray, options: DcmOptions) -> np.ndarray:
    """Return the strongest patterns, [channel, mode]."""
    patterns, strengths, _ = np.linalg.svd(fields, full_matrices=False)
    most = max(MAX_MODES, len(options.graph.sources))
    if options.method == "paper":
        strong = len(fields) * strengths**4 / (strengths**4).sum() > np.exp(-8)
    else:
        strong, most = strengths > WEAKEST_MODE * strengths[0], most * (1 + options.moves_dipoles)
    n_modes = min(strong.sum(), most)
    return patterns[:, :n_modes] / np.sqrt((strengths[:n_modes] ** 2).mean())


def _span(times_ms: np.ndarray, window_ms: float, lowpass_hz: float | None) -> slice:
    """Return the recorded samples that reach the fit."""
    margin_ms = filter_reach_ms(lowpass_hz) if lowpass_hz else times_ms[1] - times_ms[0]
    start_ms = -margin_ms - (BASELINE_MS if lowpass_hz else 0)
    return slice(times_ms.searchsorted(start_ms), times_ms.searchsorted(window_ms + margin_ms, "right"))


def lowpass_of(data: SensorData, options: DcmOptions) -> float:
    """Return the default method's cut-off for this recording."""
    used = _span(data.times_ms, options.window_ms, options.lowpass_hz)
    return usable_lowpass_hz(data.values[:, used], data.times_ms[used], options.lowpass_hz)


def sampling_of(data: SensorData, options: DcmOptions, lowpass_hz: float | None) -> Sampling:
    times_ms = data.times_ms[_span(data.times_ms, options.window_ms, lowpass_hz)].round(3).tolist()
    sampling = Sampling(times_ms[0], times_ms[-1], len(times_ms), options.window_ms, lowpass_hz)
    if lowpass_hz is None or data.filter_response is None or len(data.filter_response[0]) == 1:
        return sampling
    lags_ms, weights = data.filter_response
    within_reach = abs(lags_ms) <= data.times_ms[-1] - min(data.times_ms[0], 0)
    return replace(sampling, filter_weights=tuple(weights[within_reach].tolist()))


def project(data: SensorData, modes: np.ndarray, sampling: Sampling, gain_scale: float) -> ModeData:
    """Project the averages on [channel, mode] patterns, then filter and scale them."""
    operators = time_operators(sampling)
    if (operators.kept_ms > 0).sum() < _FEWEST_SAMPLES:
        raise InputError(
            "Too few samples are left after the low-pass. Use a longer window or a higher cut-off."
        )
    first = data.times_ms.round(3).searchsorted(sampling.first_ms)
    recorded = data.values[:, first : first + sampling.n_recorded] @ modes
    if not np.isfinite(recorded).all():
        raise InputError("The averages hold values that are not finite. Mark those channels as bad.")
    values = operators.from_recorded @ recorded
    if (values.std(axis=1) <= 1e-9 * abs(recorded).max()).any():
        raise InputError("A condition's average is flat.")

    baseline = values[:, operators.kept_ms <= 0]
    if sampling.lowpass_hz and baseline.size:
        values = values - baseline.mean(axis=1, keepdims=True)
    gradient = np.zeros((*data.gain.shape, 3)) if data.gain_gradient is None else data.gain_gradient
    unscaled = ModeData(
        values=values,
        conditions=data.conditions,
        sampling=sampling,
        gain=gain_scale * np.tensordot(modes.T, data.gain, 1),
        gain_gradient=gain_scale * np.tensordot(modes.T, gradient, 1),
        moment_unit=float(gain_scale),
        patterns=modes / (modes**2).sum(axis=0),
    )
    return unscaled.in_unit(unscaled.size * unscaled.moment_unit)


def prepare(data: SensorData, options: DcmOptions) -> ModeData:
    """Project one recording's averages on its lead field's modes, then filter and scale them."""
    _check(data, options)
    lowpass_hz = lowpass_of(data, options) if options.method == "default" else None
    gain_scale = 10 ** -np.round(np.log10(abs(data.gain).max() / 8))
    modes = _spatial_modes(gain_scale * fields_of(data, options), options)
    return project(data, modes, sampling_of(data, options, lowpass_hz), gain_scale)
