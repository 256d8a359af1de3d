"""EDF and BDF: their length, their encoding and their gaps, which MNE passes over."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.breaks import BOUNDARY
from alzmodels.evoked.formats.faults import cut_short

_BLOCK, _BEFORE_SAMPLE_COUNTS = 256, 216  # bytes, for each signal
_GAP_S = 1e-3
_TIMED_TEXTS = re.compile(r"([+-][\d.]+)(?:\x15([\d.]+))?\x14([^\x00]*)")


@dataclass(frozen=True)
class _Layout:
    """``records`` is as the header promises: -1 while recording, and afterwards if that did not end well."""

    is_bdf: bool
    discontinuous: bool
    records: int
    record_s: float
    start: int
    is_notes: np.ndarray
    sizes: np.ndarray


def read_edf(path: Path) -> mne.io.BaseRaw:
    layout = _layout(path)
    if path.stat().st_size < layout.start + layout.records * layout.sizes.sum():
        raise cut_short("a BDF recording" if layout.is_bdf else "an EDF recording")
    if layout.is_notes.all():
        raise InputError("The file is EDF+ or BDF+, but holds annotations and no signals.")
    reader = mne.io.read_raw_bdf if layout.is_bdf else mne.io.read_raw_edf
    # MNE resamples slower channels within each read, with artefacts at its ends.
    mixed = len(set(layout.sizes[~layout.is_notes])) > 1
    raw = reader(path, preload=mixed, encoding="latin1")
    if layout.discontinuous and layout.is_notes.any():
        raw.set_annotations(_without_gaps(path, layout))
    raw.annotations.rename({label: _as_utf8(label) for label in set(raw.annotations.description.tolist())})
    return raw


def _as_utf8(label: str) -> str:
    """The standard asks for UTF-8, and many amplifiers write Latin-1."""
    with suppress(UnicodeError):
        return label.encode("latin1").decode()
    return label


def _layout(path: Path) -> _Layout:
    with path.open("rb") as file:
        header = file.read(_BLOCK)
        if not header.startswith((b"0 ", b"\xffBIOSEMI")):
            raise ValueError("it does not start as an EDF or BDF file does")
        count = _whole(header[252:])
        signals = file.read(_BLOCK * max(0, count))
    if len(header) < _BLOCK or len(signals) < _BLOCK * count:
        raise EOFError
    is_bdf, counts = header[0] == 0xFF, signals[_BEFORE_SAMPLE_COUNTS * count :]
    return _Layout(
        is_bdf=is_bdf,
        discontinuous=header[195:197] == b"+D",
        records=_whole(header[236:244]),
        record_s=float(header[244:252].strip(b"\0")),
        start=_BLOCK * (count + 1),
        is_notes=np.array([b"DF Annotations" in signals[16 * at : 16 * at + 16] for at in range(count)]),
        sizes=(3 if is_bdf else 2) * np.array([_whole(counts[8 * at : 8 * at + 8]) for at in range(count)]),
    )


def _whole(field: bytes) -> int:
    return int(field.strip(b"\0 ") or -1)


def _without_gaps(path: Path, layout: _Layout) -> mne.Annotations:
    """Events are timed by the clock, while samples are laid end to end. Each record says when it began."""
    size = layout.sizes.sum()
    records = np.memmap(
        path, np.uint8, "r", layout.start, ((path.stat().st_size - layout.start) // size, size)
    )
    of_notes = np.flatnonzero(np.repeat(layout.is_notes, layout.sizes))
    lists = [_TIMED_TEXTS.findall(record[of_notes].tobytes().decode("latin1")) for record in records]
    starts_s = np.array([float(own[0][0]) for own in lists])
    gaps = 1 + np.flatnonzero(np.diff(starts_s) > layout.record_s + _GAP_S)
    notes = [(layout.record_s * gap, 0.0, BOUNDARY) for gap in gaps]
    for clock, duration, texts in (one for own in lists for one in own):
        record = max(0, int(starts_s.searchsorted(float(clock), "right")) - 1)
        if (into_s := float(clock) - starts_s[record]) < layout.record_s:
            onset_s = layout.record_s * record + into_s
            notes += [(onset_s, float(duration or 0), text) for text in texts.split("\x14") if text]
    return mne.Annotations(*zip(*notes, strict=True)) if notes else mne.Annotations([], [], [])
