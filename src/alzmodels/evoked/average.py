"""One recording's averaged responses, on the good sensors of one kind."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
from scipy.linalg import orth

from alzmodels.errors import InputError
from alzmodels.evoked.electrodes import is_named_artefact, place_electrodes
from alzmodels.evoked.options import SENSOR_KINDS, SensorChoice, SensorKind
from alzmodels.evoked.quiet import quiet

FEWEST_SENSORS = 8
_PLAUSIBLE_SIZES = {
    "grad": ("T/m", 1e-15, 1e-9),
    "mag": ("tesla", 1e-17, 1e-11),
    "eeg": ("volts", 1e-8, 2e-4),
}
_TIME_DECIMALS = 7  # FIF holds the first time in single precision
_RAW_OVER_AVERAGE = 30
_FLAT = 1e-6  # of the median channel's amplitude
_BESIDE_REFERENCE = 0.65  # likewise
_WILD = 15  # times the 85th percentile: more than even a noiseless, shallow dipole gives


@dataclass(frozen=True)
class Average:
    """Averaged responses in SI units, with the file's projectors applied and its EEG reference kept.

    Attributes
    ----------
    info
        The channels of ``data``, all with positions, and a compensated CTF system's reference sensors.
    data
        ``[condition, channel, time]``, finite.
    dropped
        Why each other channel of this kind was left out.
    """

    kind: SensorKind
    info: mne.Info
    conditions: tuple[str, ...]
    times_s: np.ndarray
    data: np.ndarray
    dropped: dict[str, str]


def choose_sensors(info: mne.Info, sensors: SensorChoice) -> SensorKind:
    """Return the kind of sensor to analyse: for ``auto``, gradiometers, else magnetometers, else EEG."""
    types = info.get_channel_types()
    present = [kind for kind in SENSOR_KINDS if kind in types]
    if not present:
        raise InputError("The recording has no MEG or EEG channels.")
    if sensors == "auto":
        return present[0]
    if sensors not in present:
        raise InputError(f"The recording has no '{sensors}' channels. Set meg_dcm.sensors to {present[0]}.")
    return sensors


@quiet()
def average_from_evoked(
    evokeds: Sequence[mne.Evoked],
    sensors: SensorChoice = "auto",
    montage: mne.channels.DigMontage | None = None,
) -> Average:
    """Gather conditions on the sensors that are usable in all of them. The arguments are left unchanged."""
    first = evokeds[0]
    if any(len(e.times) != len(first.times) or not np.allclose(e.times, first.times) for e in evokeds):
        raise InputError("The recording's conditions cover different times.")
    kind = choose_sensors(first.info, sensors)
    names = [first.ch_names[index] for index in mne.channel_indices_by_type(first.info)[kind]]
    names = [name for name in names if not is_named_artefact(name)]
    dropped = {name: "marked bad" for e in evokeds for name in e.info["bads"] if name in names}
    dropped |= {name: "missing from a condition" for e in evokeds for name in set(names) - set(e.ch_names)}
    names = [name for name in names if name not in dropped]
    require_sensors(names, kind)

    info = mne.pick_info(first.info, mne.pick_channels(first.ch_names, names))
    data = np.array([e.data[mne.pick_channels(e.ch_names, names)] for e in evokeds])
    if kind == "eeg":
        if montage:
            info.set_montage(None).set_montage(montage, match_case=False, on_missing="ignore")
        dropped |= dict.fromkeys(place_electrodes(info), "no position, and not a 10-05 name")
    elif first.compensation_grade:  # the lead field is compensated through the reference sensors
        info = mne.pick_info(first.info, mne.pick_types(first.info, ref_meg=True, include=names, exclude=()))
    dropped |= _broken_channels(names, data, info, kind)
    good = [name not in dropped for name in names]
    require_sensors([name for name in names if name not in dropped], kind)
    if not all(good):
        info = mne.pick_info(info, mne.pick_channels(info.ch_names, [], exclude=list(dropped), ordered=False))
    conditions = tuple(str(e.comment) for e in evokeds)
    return Average(
        kind, info, conditions, first.times.round(_TIME_DECIMALS), project(info, data[:, good]), dropped
    )


def check_units(data: np.ndarray, kind: SensorKind, *, raw: bool = False) -> None:
    """Refuse ``[..., time]`` values too large or small to be in the SI unit that their file claims."""
    unit, least, most = _PLAUSIBLE_SIZES[kind]
    size = np.median(data.std(axis=-1))
    if 0 < size < least or size > most * (_RAW_OVER_AVERAGE if raw else 1):
        raise InputError(
            f"The recording's values are not those of a brain in {unit}. Save them in that unit."
        )


def sensor_names(info: mne.Info) -> list[str]:
    """Return the channels that carry data, without a CTF system's reference sensors."""
    return [info.ch_names[i] for i in mne.pick_types(info, meg=True, eeg=True, ref_meg=False, exclude=())]


def project(info: mne.Info, values: np.ndarray, *, average_reference: bool = False) -> np.ndarray:
    """Apply a recording's projectors to ``[..., channel, column]``: its data, or its lead field."""
    names = sensor_names(info)
    vectors = [np.ones(len(names))] if average_reference else []
    for projector in info["projs"]:
        for weights in projector["data"]["data"]:
            by_name = dict(zip(projector["data"]["col_names"], weights, strict=True))
            vectors.append(np.array([by_name.get(name, 0.0) for name in names], dtype=float))
    vectors = [vector / np.linalg.norm(vector) for vector in vectors if vector.any()]
    if not vectors:
        return values
    basis = orth(np.transpose(vectors), rcond=1e-2)  # MNE's threshold for dependent projectors
    return values - basis @ (basis.T @ values)


def require_sensors(names: Sequence[str], kind: SensorKind) -> None:
    if len(names) < FEWEST_SENSORS:
        advice = (
            " Electrodes need positions in the file, 10-05 names, or meg_dcm.montage."
            if kind == "eeg"
            else ""
        )
        raise InputError(
            f"The recording has {len(names)} usable '{kind}' channels, and a fit needs "
            f"{FEWEST_SENSORS}.{advice}"
        )


def _broken_channels(names: list[str], data: np.ndarray, info: mne.Info, kind: SensorKind) -> dict[str, str]:
    finite = np.isfinite(data).all(axis=(0, 2))
    ranges = np.ptp(np.where(finite[:, None], data, 0.0), axis=2)
    least, most = ranges.min(axis=0), ranges.max(axis=0)
    flat = finite & (least <= _FLAT * np.median(least))
    wild = most > _WILD * np.quantile(most, 0.85)
    if kind == "eeg" and flat.sum() == 1:
        positions = np.array([channel["loc"][:3] for channel in info["chs"]])
        usable = finite & np.isfinite(positions).all(axis=1) & positions.any(axis=1)
        suspect = np.flatnonzero(flat[usable])
        if suspect.size and _is_reference(data[:, usable], positions[usable], suspect[0]):
            flat[:] = False
    faults = {"has missing values": ~finite, "flat": flat, "far larger than the others": wild}
    return {names[index]: fault for fault, marked in faults.items() for index in np.flatnonzero(marked)}


def _is_reference(data: np.ndarray, positions: np.ndarray, flat: int) -> bool:
    """Tell the reference electrode, which is data, from a dead one: its neighbours are quiet too."""
    by_distance = np.argsort(np.linalg.norm(positions - positions[flat], axis=1))[1:]
    amplitude = data.std(axis=2).mean(axis=0)[by_distance]
    return bool(amplitude[:3].min() < _BESIDE_REFERENCE * np.median(amplitude))
