"""One recording's averaged responses, on the good sensors of one kind."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.electrodes import (
    bipolar_channels,
    is_named_artefact,
    is_named_reference,
    reference_groups,
)
from alzmodels.evoked.filtering import Filter
from alzmodels.evoked.history import filters_of
from alzmodels.evoked.options import SENSOR_KINDS, SensorChoice, SensorKind
from alzmodels.evoked.positions import place_electrodes
from alzmodels.evoked.projection import note_unknown, project, sensor_names
from alzmodels.evoked.quiet import quiet
from alzmodels.plurals import counted

FEWEST_SENSORS = 8
_PLAUSIBLE_SIZES = {
    "grad": ("T/m", 1e-15, 1e-9),
    "mag": ("tesla", 1e-17, 1e-11),
    "eeg": ("volts", 1e-8, 2e-4),
}
_TIME_DECIMALS = 7  # FIF holds the first time in single precision
_RAW_OVER_AVERAGE = 30
_UNPLACED = "no position, and not a 10-05 name"
_FLAT = 1e-6  # of the median channel's amplitude
_AVERAGE_REFERENCED = 0.15  # the common share that one dead electrode can leave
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
    filters
        Those that the data went through, as far as is known.
    """

    kind: SensorKind
    info: mne.Info
    conditions: tuple[str, ...]
    times_s: np.ndarray
    data: np.ndarray
    dropped: dict[str, str]
    filters: tuple[Filter, ...] = ()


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
    if first.info.get("maxshield") and choose_sensors(first.info, sensors) != "eeg":
        raise InputError(
            "The averages were recorded with active shielding, which distorts them. "
            "Run MaxFilter on them, or give the raw recording."
        )
    kind, info, dropped = place_sensors([evoked.info for evoked in evokeds], sensors, montage)
    names = sensor_names(info)
    data = np.array([e.data[mne.pick_channels(e.ch_names, names)] for e in evokeds])
    broken = _broken_channels(names, data, info, kind)
    require_sensors(len(names) - len(broken), kind, dropped | broken)
    info, data = _without(info, broken), data[:, [name not in broken for name in names]]
    conditions = tuple(str(e.comment) for e in evokeds)
    times_s = first.times.round(_TIME_DECIMALS)
    return Average(
        kind, info, conditions, times_s, project(info, data), dropped | broken, filters_of(first.info)
    )


@quiet()
def place_sensors(
    infos: Sequence[mne.Info], sensors: SensorChoice, montage: mne.channels.DigMontage | None
) -> tuple[SensorKind, mne.Info, dict[str, str]]:
    """Return the kind to analyse, its sensors that the headers all allow, and why each other is left out."""
    first = infos[0]
    kind = choose_sensors(first, sensors)
    names = [first.ch_names[index] for index in mne.channel_indices_by_type(first)[kind]]
    names = [name for name in names if not is_named_artefact(name)]
    dropped = {name: "marked bad" for info in infos for name in info["bads"] if name in names}
    shared = set(names).intersection(*(info.ch_names for info in infos))
    dropped |= {name: "missing from a condition" for name in names if name not in shared}
    names = [name for name in names if name not in dropped]
    require_sensors(len(names), kind, dropped)

    # A compensated lead field needs the reference sensors.
    compensated = kind != "eeg" and bool(first.compensation_grade)
    info = mne.pick_info(first, mne.pick_types(first, ref_meg=compensated, include=names, exclude=()))
    if kind == "eeg":
        unusable = dict.fromkeys(bipolar_channels(info.ch_names), "bipolar")
        unusable |= dict.fromkeys(place_electrodes(info, montage), _UNPLACED)
        dropped |= unusable
        require_sensors(len(names) - len(unusable), kind, dropped)
        info = _without(info, unusable)
        note_unknown(info, info.ch_names, reference_groups(info.ch_names), "separate references")
    return kind, info, dropped


def check_units(data: np.ndarray, kind: SensorKind, *, raw: bool = False) -> None:
    """Refuse ``[..., time]`` values too large or small to be in the SI unit that their file claims."""
    unit, least, most = _PLAUSIBLE_SIZES[kind]
    size = np.median(data.std(axis=-1))
    if 0 < size < least or size > most * (_RAW_OVER_AVERAGE if raw else 1):
        raise InputError(
            f"The recording's values are not those of a brain in {unit}. Save them in that unit."
        )


def _common_share(data: np.ndarray) -> float:
    """Return the size of the channels' mean over that of a typical channel: 0 on the average reference."""
    return float(data.mean(axis=1).std(axis=1).mean() / np.median(data.std(axis=2).mean(axis=0)))


def require_sensors(usable: int, kind: SensorKind, dropped: Mapping[str, str]) -> None:
    """Refuse a recording with too few sensors. ``dropped`` says why each of the others went."""
    if usable < FEWEST_SENSORS:
        channels = counted(usable, f"usable '{kind}' channel")
        message = f"The recording has {channels}, and a fit needs {FEWEST_SENSORS}."
        if reasons := Counter(dropped.values()):
            message += f" Left out: {'; '.join(f'{why}: {count}' for why, count in reasons.items())}."
        if _UNPLACED in reasons:
            message += " Electrodes need positions in the file, 10-05 names, or meg_dcm.montage."
        raise InputError(message)


def _without(info: mne.Info, names: Collection[str]) -> mne.Info:
    kept = [index for index, name in enumerate(info.ch_names) if name not in names]
    return mne.pick_info(info, kept) if names else info


def _broken_channels(names: list[str], data: np.ndarray, info: mne.Info, kind: SensorKind) -> dict[str, str]:
    finite = np.isfinite(data).all(axis=(0, 2))
    ranges = np.ptp(np.where(finite[:, None], data, 0.0), axis=2)
    least, most = ranges.min(axis=0), ranges.max(axis=0)
    flat = finite & (least <= _FLAT * np.median(least))
    wild = most > _WILD * np.quantile(most, 0.85)
    if kind == "eeg" and flat.sum() == 1:
        flat &= not _is_reference(names[flat.argmax()], data[:, finite & ~flat], info)
    faults = {"has missing values": ~finite, "flat": flat, "far larger than the others": wild}
    return {names[index]: fault for fault, marked in faults.items() for index in np.flatnonzero(marked)}


def _is_reference(name: str, live: np.ndarray, info: mne.Info) -> bool:
    """Say whether a lone flat electrode is the reference, which is data, and not a dead one.

    The signals alone cannot tell. But in data that were referenced anew, an electrode that had died is no
    longer flat, so one that is must be the reference, unless that is plainly the average or a linked pair.
    """
    if is_named_reference(name):
        return True
    if not info["custom_ref_applied"] or _common_share(live) < _AVERAGE_REFERENCED:
        return False
    return bool(np.corrcoef(np.hstack(list(live))).min() > -1 + _FLAT)
