"""Where a run stops and starts again, and what its file marks as bad."""

import re
from collections.abc import Collection, Mapping, Sequence

import mne
import numpy as np

from alzmodels.evoked.trigger_lines import whole_numbers

STATUS_CHANNEL = "Status"
BOUNDARY = "EDGE boundary"
"""MNE's name for a break."""
_CUT = re.compile(
    r"(bad[ _])?boundary|edge([ _].*)?|-99(\.0)?|(new segment|dc correction)(/.*)?", re.IGNORECASE
)
_GAP = re.compile(r"bad_(acq_skip|disconnection)", re.IGNORECASE)
_BIOSEMI_RESUMED = 2**16
_CTF_CLOCK, _CLOCK_JUMP_S = "SCLK", 0.1


def is_cut(label: str) -> bool:
    """Know a break by its name in MNE, EEGLAB, ERPLAB (-99) or BrainVision."""
    return bool(_CUT.fullmatch(label.strip()))


def is_event(label: str) -> bool:
    return not (is_cut(label) or label.lower().startswith("bad"))


def event_label(parts: Sequence[str]) -> str:
    """Join an event's type and value as tags, unless either says that it is a cut."""
    return next(filter(is_cut, parts), "/".join(dict.fromkeys(parts)) or "unnamed")


def pause_channels(run: mne.io.BaseRaw) -> list[str]:
    """Return the channels that show a pause: BioSemi's status, and CTF's clock."""
    return [name for name in run.ch_names if name == STATUS_CHANNEL or name.startswith(_CTF_CLOCK)]


def unbroken_spans(run: mne.io.BaseRaw, missing: np.ndarray, pauses: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return ``[span, 2]``: the first sample and the end of each stretch that was recorded in one go.

    ``missing[time]`` is true where there are no data. ``pauses`` holds each of `pause_channels`.
    """
    missing, cuts = missing.copy(), [0, run.n_times]
    for label, start, stop, _ in _notes(run):
        if _GAP.fullmatch(label):
            missing[start:stop] = True
        if is_cut(label) or _GAP.fullmatch(label):
            cuts.append(start)  # a cut's duration is that of the data removed, which are not there to skip
    cuts += list(1 + np.flatnonzero(np.diff(missing)))
    for name, line in pauses.items():
        if name == STATUS_CHANNEL:
            resumed = np.diff(whole_numbers(line.astype(float)) & _BIOSEMI_RESUMED) > 0
        else:
            resumed = np.abs(np.diff(line)) > _CLOCK_JUMP_S
        cuts += list(1 + np.flatnonzero(resumed))
    edges = np.unique(np.minimum(cuts, run.n_times))
    return np.column_stack([edges[:-1], edges[1:]])[~missing[edges[:-1]]]


def marked_bad(run: mne.io.BaseRaw, channels: Collection[str]) -> np.ndarray:
    """Return ``[time]``: inside a ``BAD`` annotation, unless that concerns only other channels."""
    marked = np.zeros(run.n_times, bool)
    for label, start, stop, concerned in _notes(run):
        is_bad = label.lower().startswith("bad") and not (is_cut(label) or _GAP.fullmatch(label))
        if is_bad and (not concerned or any(name in channels for name in concerned)):
            marked[start : stop + 1] = True
    return marked


def _notes(run: mne.io.BaseRaw) -> list[tuple[str, int, int, tuple[str, ...]]]:
    notes = run.annotations
    times_s = notes.onset - run.first_time + np.outer([0, 1], np.nan_to_num(notes.duration))
    # EEGLAB puts a cut half way between two samples.
    starts, stops = np.floor(times_s * run.info["sfreq"] + 0.75).clip(0).astype(int)
    return list(zip(notes.description.tolist(), starts, stops, notes.ch_names, strict=True))
