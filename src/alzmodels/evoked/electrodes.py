"""EEG electrodes as people name them, and where they sit when the file does not say."""

import re
from functools import cache
from pathlib import Path

import mne
import numpy as np
from mne.transforms import apply_trans

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.alignment import template
from alzmodels.evoked.quiet import quiet

_OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
_DECORATION = re.compile(r"^eeg[ _-]*(?=[a-z])|[ _-]+(ref|avg|le)$|[ .]+$")
_PLAUSIBLE_RADIUS_M = (0.06, 0.14)


def electrode_key(name: str) -> str:
    """Return one spelling for ``T3``, ``t7``, ``T7..`` and ``EEG T7-Ref``."""
    key = _DECORATION.sub("", name.strip().lower())
    return _OLD_NAMES.get(key, key)


def is_named_artefact(name: str) -> bool:
    """Many formats type every channel as EEG, so that only its name shows an EOG or ECG."""
    return any(part in name.lower() for part in ("eog", "ecg", "ekg"))


def place_electrodes(info: mne.Info) -> list[str]:
    """Give positions to the EEG channels of ``info``, in place, and return those left without one.

    The file's own positions stand if it has them for most electrodes. Otherwise all are placed on the
    template by their 10-05 names, since measured and standard positions do not mix.
    """
    radii = np.linalg.norm([channel["loc"][:3] for channel in info["chs"]], axis=1)
    placed = radii > 0
    if placed.mean() > 0.5 and _PLAUSIBLE_RADIUS_M[0] < np.median(radii[placed]) < _PLAUSIBLE_RADIUS_M[1]:
        return [name for name, known in zip(info.ch_names, placed, strict=True) if not known]
    info.set_montage(None)
    standard = _standard_positions()
    if np.mean([electrode_key(name) in standard for name in info.ch_names]) < 0.5:
        return list(info.ch_names)  # BioSemi's C3 is one of A1 to D32, and not the 10-05 electrode
    for channel in info["chs"]:
        channel["loc"][:3] = standard.get(electrode_key(channel["ch_name"]), np.nan)
    return [name for name in info.ch_names if electrode_key(name) not in standard]


@quiet()
def read_montage(name: str) -> mne.channels.DigMontage:
    """Return one of MNE's built-in montages, or read a file of electrode positions."""
    built_in = mne.channels.get_builtin_montages()
    if name in built_in:
        return mne.channels.make_standard_montage(name)
    try:
        return mne.channels.read_custom_montage(Path(name).expanduser())
    except (OSError, ValueError):
        problem = "is neither one of MNE's montages nor a file of positions that MNE reads"
        raise InputError(f"meg_dcm.montage {problem}. {suggest(name, built_in)}") from None


@cache
def _standard_positions() -> dict[str, np.ndarray]:
    in_mni: dict[str, np.ndarray] = {}
    for montage in ("colin27_1020", "colin27_1005"):
        in_mni |= mne.channels.make_standard_montage(montage).get_positions()["ch_pos"]
    return {name.lower(): apply_trans(template().to_head, position) for name, position in in_mni.items()}
