"""EEG electrodes as people name them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import mne
import numpy as np
from mne.transforms import apply_trans

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.alignment import template
from alzmodels.evoked.quiet import quiet

_OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
_DECORATION = re.compile(r"^eeg[ _-]*(?=[a-z])|^\d-(?=[a-z])|[ _-]+(ref|avg|av|car|le)$|[ .]+$")
_SOCKET = re.compile(r"^[ab]\d+[ _]+(?=[a-z])")  # BioSemi's A1_Fp1
_FEWEST_ON_A_REFERENCE = 3


def electrode_key(name: str) -> str:
    """Return one spelling for ``T3``, ``t7``, ``T7..``, ``EEG T7-Ref``, ``RDA_T7`` and ``T7-A1``."""
    named = _standard_names(name)
    return named[0] if named else _DECORATION.sub("", name.strip().lower())


def is_named_heart(name: str) -> bool:
    return any(part in name.lower() for part in ("ecg", "ekg"))


def is_named_artefact(name: str) -> bool:
    """Many formats type every channel as EEG, so that only its name shows an EOG or ECG."""
    return "eog" in name.lower() or is_named_heart(name)


def is_named_reference(name: str) -> bool:
    return bool(re.fullmatch(r"(v|vertex )?ref(erence)?", name.strip().lower()))


def bipolar_channels(names: Sequence[str]) -> list[str]:
    """Return channels such as ``Fp1-F7``, whose reference too few others share to be taken out."""
    references = [_reference(name) for name in names]
    counts = Counter(references)
    return [
        name
        for name, own in zip(names, references, strict=True)
        if own and counts[own] < _FEWEST_ON_A_REFERENCE
    ]


def reference_groups(names: Sequence[str]) -> np.ndarray:
    """Return ``[reference, channel]``, 1 where a name gives that reference; empty if all share one."""
    references = np.array([_reference(name) for name in names])
    distinct = np.unique(references)
    return (distinct[:, None] == references).astype(float) if len(distinct) > 1 else np.empty((0, len(names)))


@quiet()
def read_montage(name: str) -> mne.channels.DigMontage:
    """Return one of MNE's built-in montages, or read a file of electrode positions."""
    built_in = {known.lower(): known for known in mne.channels.get_builtin_montages()}
    if known := built_in.get(re.sub("^standard_", "colin27_", name.lower())):  # MNE has renamed these
        return mne.channels.make_standard_montage(known)
    path = Path(name).expanduser()
    readers = {".fif": mne.channels.read_dig_fif, ".bvct": mne.channels.read_dig_captrak}
    try:
        return readers.get(path.suffix.lower(), mne.channels.read_custom_montage)(path)
    except (OSError, ValueError, RuntimeError, SyntaxError):
        problem = "is neither one of MNE's montages nor a file of positions that MNE reads"
        raise InputError(f"meg_dcm.montage {problem}. {suggest(name, built_in.values())}") from None


@cache
def standard_positions() -> dict[str, np.ndarray]:
    """Return where each 10-05 electrode lies on the template, in its head coordinates."""
    in_mni: dict[str, np.ndarray] = {}
    for montage in ("colin27_1020", "colin27_1005"):
        in_mni |= mne.channels.make_standard_montage(montage).get_positions()["ch_pos"]
    in_head = apply_trans(template().to_head, np.array(list(in_mni.values())))
    return dict(zip(map(str.lower, in_mni), in_head, strict=True))


def _reference(name: str) -> str:
    return "+".join(_standard_names(name)[1:])


@lru_cache(maxsize=4096)
def _standard_names(name: str) -> tuple[str, ...]:
    """Return the 10-05 names within a channel's: the electrode, then any reference."""
    words = re.split(r"[^a-z0-9]+", _SOCKET.sub("", _DECORATION.sub("", name.strip().lower())))
    return tuple(_OLD_NAMES.get(word, word) for word in words if word in standard_positions())
