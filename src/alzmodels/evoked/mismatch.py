"""The mismatch response at the sensors. It is negative at its peak, in MEG as in EEG."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.average import Average, project, sensor_names
from alzmodels.evoked.electrodes import electrode_key
from alzmodels.evoked.options import MismatchOptions, SensorKind

UNITS: dict[SensorKind, tuple[str, float]] = {
    "grad": ("fT/cm", 1e13),
    "mag": ("fT", 1e15),
    "eeg": ("\N{MICRO SIGN}V", 1e6),
}
"""The unit in which each kind of sensor is reported, and how many of it make the SI unit."""
_BASELINE_S = -0.1
_SLACK_S = 1e-6
_FLAT = 1e-6  # of the largest channel's range


def sensor_responses(average: Average, options: MismatchOptions) -> np.ndarray:
    """Return ``[condition, time]``: the mean field strength for MEG, the chosen electrodes' mean for EEG."""
    names = sensor_names(average.info)
    if average.kind == "eeg":
        data = average.data
        if [name.lower() for name in options.reference] == ["average"]:
            data = project(average.info, data, average_reference=True)
        elif options.reference:
            data = data - data[:, _electrodes(names, options.reference, "reference")].mean(
                axis=1, keepdims=True
            )
        responses = data[:, _electrodes(names, options.channels, "channels")].mean(axis=1)
        if np.ptp(responses, axis=1).max() <= _FLAT * np.ptp(data, axis=2).max():
            raise InputError(
                "The electrodes of meg_dcm.mismatch.channels are the reference, so they show nothing. "
                "Set meg_dcm.mismatch.reference."
            )
        return responses
    pairs = planar_pairs(names) if average.kind == "grad" else np.arange(len(names))[:, None]
    if not len(pairs):
        raise InputError("The recording has no complete pair of planar gradiometers.")
    return field_strength(average.data, average.times_s, pairs)


def planar_pairs(names: Sequence[str]) -> np.ndarray:
    """Return ``[location, 2]``: the positions in ``names`` of each whole pair of planar gradiometers."""
    by_location = defaultdict(list)
    for index, name in enumerate(names):
        by_location[name[:-1]].append(index)
    return np.array([pair for pair in by_location.values() if len(pair) == 2], dtype=int).reshape(-1, 2)


def field_strength(data: np.ndarray, times_s: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Combine ``[..., channel, time]`` as sqrt(a^2 + b^2) in each pair, and average over locations.

    The mean of -100 to 0 ms is subtracted before and after combining, where there is such a baseline.
    """
    combined = np.linalg.norm(_baselined(data, times_s)[..., pairs, :], axis=-2)
    return _baselined(combined.mean(axis=-2), times_s)


def mismatch_of(deviant: np.ndarray, repeated: np.ndarray, kind: SensorKind) -> np.ndarray:
    """Return the mismatch waveform from `sensor_responses`: ``deviant[time]`` and ``repeated[tone, time]``.

    Repetitions count equally, whatever their numbers of trials. MEG is repetition minus deviant, as field
    strength has no sign; EEG is deviant minus repetition.
    """
    difference = deviant - repeated.mean(axis=0)
    return difference if kind == "eeg" else -difference


def mismatch_waveform(
    deviant: np.ndarray, repetitions: np.ndarray, times_s: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """Return the waveform of gradiometer averages: ``[channel, time]`` and ``[tone, channel, time]``."""
    return mismatch_of(
        field_strength(deviant, times_s, pairs), field_strength(repetitions, times_s, pairs), "grad"
    )


def window_amplitude(
    waveform: np.ndarray, times_s: np.ndarray, window_s: Sequence[float] = (0.14, 0.16)
) -> float:
    """Return the mean over a window, both ends included."""
    inside = (times_s >= window_s[0] - _SLACK_S) & (times_s <= window_s[1] + _SLACK_S)
    if not inside.any() or times_s[-1] + np.diff(times_s).max() <= window_s[1]:
        raise InputError("The recording's samples do not cover meg_dcm.mismatch.window_ms.")
    return float(waveform[inside].mean())


def _baselined(data: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    if times_s[0] >= -_SLACK_S:
        return data
    baseline = (times_s >= _BASELINE_S - _SLACK_S) & (times_s <= _SLACK_S)
    return data - data[..., baseline].mean(axis=-1, keepdims=True)


def _electrodes(names: Sequence[str], wanted: Sequence[str], setting: str) -> list[int]:
    keys = [electrode_key(name) for name in names]
    for name in wanted:
        if electrode_key(name) not in keys:
            hint = suggest(name, names)
            raise InputError(
                f"The recording has no good electrode '{name}' (meg_dcm.mismatch.{setting}). {hint}"
            )
    return [keys.index(electrode_key(name)) for name in wanted]
