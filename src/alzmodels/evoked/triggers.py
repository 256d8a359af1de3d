"""When each tone was played."""

import mne
import numpy as np

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.conditions import DEVIANT_CODE, REPETITIONS
from alzmodels.evoked.options import RawOptions
from alzmodels.evoked.quiet import quiet

_COMPOSITE_CHANNELS = ("STI101", "STI 014", "STI014")
_BIOSEMI_TRIGGER_BITS = 0xFFFF  # the rest of its Status channel reports on the amplifier


@quiet()
def find_tones(raw: mne.io.BaseRaw, options: RawOptions) -> tuple[np.ndarray, np.ndarray]:
    """Return the tones' triggers in order: their samples, counted from the run's first, and their labels."""
    samples, labels = _from_channel(raw, options.trigger_channel)
    if not len(samples):
        samples, labels = _from_annotations(raw)
    if options.triggers == "tones":
        # A pitch comes in trains. A code that never repeats is a button or a marker, and no change of pitch.
        is_pitch = np.isin(labels, labels[1:][labels[1:] == labels[:-1]])
        samples, labels = samples[is_pitch], label_roving(labels[is_pitch])
    return samples - raw.first_samp, labels


def label_roving(pitches: np.ndarray) -> np.ndarray:
    """Turn a sequence of pitches into codes: 100 at each change, then 101 to 110 for its repetitions.

    The first tone of all deviates from nothing, so it gets an empty label, as do later repetitions.
    """
    tone = np.arange(len(pitches))
    position = tone - np.maximum.accumulate(np.where(pitches != np.roll(pitches, 1), tone, 0))
    return np.where((tone > 0) & (position <= len(REPETITIONS)), (DEVIANT_CODE + position).astype(str), "")


def _from_annotations(raw: mne.io.BaseRaw) -> tuple[np.ndarray, np.ndarray]:
    events, codes = mne.events_from_annotations(raw, event_id=None, regexp=None)
    names = {code: name for name, code in codes.items()}
    labels = np.array([names[code] for code in events[:, 2]], dtype=str)
    is_event = np.array([not label.lower().startswith(("bad", "edge")) for label in labels], dtype=bool)
    return events[is_event, 0], labels[is_event]


def _from_channel(raw: mne.io.BaseRaw, name: str | None) -> tuple[np.ndarray, np.ndarray]:
    if name is not None and name not in raw.ch_names:
        hint = suggest(name, raw.ch_names)
        raise InputError(f"The recording has no channel '{name}' (meg_dcm.raw.trigger_channel). {hint}")
    triggers = [raw.ch_names[index] for index in mne.pick_types(raw.info, stim=True, exclude=())]
    if set(triggers) & set(raw.annotations.description):  # EGI: a line for each event, and no codes
        triggers = []
    name = name or next((known for known in (*_COMPOSITE_CHANNELS, *triggers) if known in raw.ch_names), None)
    if name is None:
        return np.empty(0, int), np.empty(0, str)
    mask = _BIOSEMI_TRIGGER_BITS if name == "Status" else None
    with np.errstate(invalid="ignore"):  # a line of missing values has no steps
        steps = mne.find_events(raw, name, shortest_event=1, uint_cast=name == "STI101", mask=mask)
    # A code is the size of an upward step, so a held button adds nothing. The bits of one code
    # may rise a sample apart: such steps are one.
    first = np.flatnonzero(np.diff(steps[:, 0], prepend=-2) > 1)
    last = np.flatnonzero(np.diff(steps[:, 0], append=np.inf) > 1)
    before, after = steps[first, 1], steps[last, 2]
    held = (before & after) == before
    return steps[first, 0], np.where(held, after - before, after).astype(str)
