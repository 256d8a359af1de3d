"""The mismatch response at the sensors. A classical mismatch is negative, in MEG as in EEG."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mne.transforms import apply_trans

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.average import Average
from alzmodels.evoked.electrodes import electrode_key
from alzmodels.evoked.options import MismatchOptions, SensorKind
from alzmodels.evoked.projection import sensor_names

UNITS: dict[SensorKind, tuple[str, float]] = {
    "grad": ("fT/cm", 1e13),
    "mag": ("fT", 1e15),
    "eeg": ("\N{MICRO SIGN}V", 1e6),
}
"""The unit in which each kind of sensor is reported, and how many of it make the SI unit."""
_BASELINE_S = -0.1
_SLACK_S = 1e-6
_FLAT = 1e-6  # of the largest channel's range


@dataclass(frozen=True)
class Responses:
    """One recording's responses at the sensors, in SI units.

    Attributes
    ----------
    waveforms : [condition, time]
        The mean field strength for MEG, the chosen electrodes' mean for EEG.
    sites, positions : [site], [site, 3]
        The electrodes, or the sensors' locations, in the head's frame.
    scalp : [condition, site]
        The mean over the amplitude's window.
    electrodes : [condition, site, time]
        Kept for EEG whose reference is still to be chosen, which takes the whole study.
    """

    kind: SensorKind
    conditions: tuple[str, ...]
    times_s: np.ndarray
    waveforms: np.ndarray
    sites: tuple[str, ...]
    positions: np.ndarray
    scalp: np.ndarray
    electrodes: np.ndarray | None = None

    def __getitem__(self, condition: str) -> np.ndarray:
        return self.waveforms[self.conditions.index(condition)]

    @property
    def is_at_reference(self) -> bool:
        """Whether the chosen electrodes are the file's reference, and so show nothing."""
        return self.electrodes is not None and _is_flat(self.waveforms, self.electrodes)


def measure_responses(average: Average, options: MismatchOptions) -> Responses:
    """Measure every condition. EEG keeps the file's reference, unless ``options`` names electrodes."""
    names, times_s = sensor_names(average.info), average.times_s
    positions, electrodes = _positions(average, names), None
    if average.kind == "eeg":
        values, sites = average.data, [electrode_key(name) for name in names]
        if options.reference and not is_reference(options, "average", "recorded"):
            values = values - values[:, _electrodes(names, options.reference, "reference")].mean(
                1, keepdims=True
            )
        waveforms = values[:, _electrodes(names, options.channels, "channels")].mean(axis=1)
        if not options.reference or is_reference(options, "average"):
            electrodes = values.astype(np.float32)
        elif _is_flat(waveforms, values):
            raise InputError(
                "The electrodes of meg_dcm.mismatch.channels are the reference, so they show nothing. "
                "Change meg_dcm.mismatch.reference."
            )
    else:
        pairs = planar_pairs(names) if average.kind == "grad" else np.arange(len(names))[:, None]
        if not len(pairs):
            raise InputError("The recording has no complete pair of planar gradiometers.")
        values, positions = _local_strength(average.data, times_s, pairs), positions[pairs[:, 0]]
        # MEGIN's names come with or without a space, and CTF's with the scanner's number.
        sites = [min(names[index] for index in pair).replace(" ", "").partition("-")[0] for pair in pairs]
        waveforms = values.mean(axis=1)
    scalp = values[..., window_samples(times_s, options.window_s)].mean(axis=-1)
    return Responses(
        average.kind, average.conditions, times_s, waveforms, tuple(sites), positions, scalp, electrodes
    )


def is_reference(options: MismatchOptions, *words: str) -> bool:
    return "+".join(options.reference).lower() in words


def _is_flat(waveforms: np.ndarray, electrodes: np.ndarray) -> bool:
    return bool(np.ptp(waveforms, axis=1).max() <= _FLAT * np.ptp(electrodes, axis=2).max())


def _positions(average: Average, names: Sequence[str]) -> np.ndarray:
    by_name = {channel["ch_name"]: channel["loc"][:3] for channel in average.info["chs"]}
    positions, to_head = np.array([by_name[name] for name in names]), average.info["dev_head_t"]
    return positions if average.kind == "eeg" or to_head is None else apply_trans(to_head, positions)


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
    return _local_strength(data, times_s, pairs).mean(axis=-2)


def _local_strength(data: np.ndarray, times_s: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return _baselined(np.linalg.norm(_baselined(data, times_s)[..., pairs, :], axis=-2), times_s)


def mismatch_of(deviant: np.ndarray, repeated: np.ndarray, kind: SensorKind) -> np.ndarray:
    """Return the mismatch waveform of ``deviant[time]`` and ``repeated[tone, time]``.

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
    return float(waveform[window_samples(times_s, window_s)].mean())


def window_samples(times_s: np.ndarray, window_s: Sequence[float]) -> np.ndarray:
    inside = (times_s >= window_s[0] - _SLACK_S) & (times_s <= window_s[1] + _SLACK_S)
    if not inside.any() or times_s[-1] + np.diff(times_s).max() <= window_s[1]:
        raise InputError("The recording's samples do not cover meg_dcm.mismatch.window_ms.")
    return inside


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
