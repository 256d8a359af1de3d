"""From sensor averages to the few spatial modes and samples that are fitted."""

from dataclasses import dataclass

import numpy as np

from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.timing import BASELINE_MS, Sampling, filter_reach_ms, time_operators, usable_lowpass_hz
from alzmodels.errors import InputError

MAX_CONDITIONS = 16
POSITION_SD_MM = 2.0
_MAX_MODES = 8
_WEAKEST_MODE = 0.02  # of the lead field's largest singular value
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
    """

    values: np.ndarray
    times_ms: np.ndarray
    conditions: tuple[str, ...]
    gain: np.ndarray
    gain_gradient: np.ndarray | None = None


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
    """

    values: np.ndarray
    conditions: tuple[str, ...]
    sampling: Sampling
    gain: np.ndarray
    gain_gradient: np.ndarray
    moment_unit: float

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


def _spatial_modes(gain: np.ndarray, gradient: np.ndarray, options: DcmOptions) -> np.ndarray:
    """Return the lead field's strongest patterns, [channel, mode].

    A displacement shows only in patterns that the nominal lead field lacks, so the default adds
    those when dipoles move. SPM12 does not.
    """
    fields = [gain]
    if options.method == "default" and options.moves_dipoles:
        fields.append(POSITION_SD_MM * gradient)
    columns = np.hstack([field.reshape(len(gain), -1) for field in fields])
    patterns, strengths, _ = np.linalg.svd(columns, full_matrices=False)
    if options.method == "paper":
        strong = len(gain) * strengths**4 / (strengths**4).sum() > np.exp(-8)
    else:
        strong = strengths > _WEAKEST_MODE * strengths[0]
    n_modes = min(strong.sum(), len(fields) * max(_MAX_MODES, gain.shape[1]))
    return patterns[:, :n_modes] / np.sqrt((strengths[:n_modes] ** 2).mean())


def _span(times_ms: np.ndarray, window_ms: float, lowpass_hz: float | None) -> slice:
    """Return the recorded samples that reach the fit."""
    margin_ms = filter_reach_ms(lowpass_hz) if lowpass_hz else times_ms[1] - times_ms[0]
    start_ms = -margin_ms - (BASELINE_MS if lowpass_hz else 0)
    return slice(times_ms.searchsorted(start_ms), times_ms.searchsorted(window_ms + margin_ms, "right"))


def prepare(data: SensorData, options: DcmOptions) -> ModeData:
    """Project the averages on the lead field's modes, then filter and scale them."""
    _check(data, options)
    lowpass_hz = None
    if options.method == "default":
        used = _span(data.times_ms, options.window_ms, options.lowpass_hz)
        lowpass_hz = usable_lowpass_hz(data.values[:, used], data.times_ms[used], options.lowpass_hz)
    used = _span(data.times_ms, options.window_ms, lowpass_hz)
    times_ms = data.times_ms[used].round(3).tolist()
    sampling = Sampling(times_ms[0], times_ms[-1], len(times_ms), options.window_ms, lowpass_hz)
    operators = time_operators(sampling)
    if (operators.kept_ms > 0).sum() < _FEWEST_SAMPLES:
        raise InputError(
            "Too few samples are left after the low-pass. Use a longer window or a higher cut-off."
        )

    gain_scale = 10 ** -np.round(np.log10(abs(data.gain).max() / 8))
    gradient = np.zeros((*data.gain.shape, 3)) if data.gain_gradient is None else data.gain_gradient
    modes = _spatial_modes(gain_scale * data.gain, gain_scale * gradient, options)
    recorded = (data.values @ modes)[:, used]
    if not np.isfinite(recorded).all():
        raise InputError("The averages hold values that are not finite. Mark those channels as bad.")
    values = operators.from_recorded @ recorded
    if (values.std(axis=1) <= 1e-9 * abs(recorded).max()).any():
        raise InputError("A condition's average is flat.")

    baseline = values[:, operators.kept_ms <= 0]
    if lowpass_hz and baseline.size:
        values = values - baseline.mean(axis=1, keepdims=True)
    scale = (values - values.mean(axis=1, keepdims=True)).std(ddof=1)
    return ModeData(
        values=values / scale,
        conditions=data.conditions,
        sampling=sampling,
        gain=gain_scale * np.tensordot(modes.T, data.gain, 1),
        gain_gradient=gain_scale * np.tensordot(modes.T, gradient, 1),
        moment_unit=float(scale * gain_scale),
    )
