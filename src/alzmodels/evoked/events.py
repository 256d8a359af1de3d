"""Every list of events that a run holds: its markers, its events table, and each reading of each channel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import mne
import numpy as np
import pandas as pd

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.breaks import STATUS_CHANNEL, is_event
from alzmodels.evoked.conditions import trigger_codes
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.runs import read_channels
from alzmodels.evoked.trigger_lines import LOW_BYTE, find_pulses, is_named_trigger, whole_numbers

MARKERS, TABLE = "markers", "events.tsv"
"""Names of the file's own annotations, and of those with this key among their extras."""
CURATED, RECORDED, LAST_RESORT = range(3)

_BIOSEMI_TRIGGER_BITS = 0xFFFF  # the rest of its Status channel reports on the amplifier
_MOST_EVENTS_HZ = 30.0  # more is noise


@dataclass(frozen=True, order=True)
class Source:
    """Where events come from, as ``raw.trigger_channel`` and ``raw.trigger_code`` would name it.

    One of a later ``rank`` is used only if none of an earlier rank holds the conditions.
    """

    rank: int
    name: str
    code: str = "bits"

    def __str__(self) -> str:
        return self.name if self.code == "bits" else f"{self.name} read by its {self.code}"


@dataclass(frozen=True)
class Events:
    """Samples in order, counted from the run's first, with labels; and counts of what was set aside."""

    samples: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, str))
    set_aside: dict[str, int] = field(default_factory=dict)


def read_events(run: mne.io.BaseRaw, options: RecordingOptions) -> dict[Source, Events]:
    """Return the run's events by source. A source that the settings name is the only one."""
    annotated = dict(_annotated(run, options))
    named = options.raw.trigger_channel
    if named is None:
        return annotated | dict(_on_channels(run, options))
    if chosen := {source: events for source, events in annotated.items() if source.name == named}:
        return chosen
    names = [named] if named in run.ch_names else [part.strip() for part in named.split("+")]
    for name in names:
        if name not in run.ch_names:
            hint = suggest(name, [*run.ch_names, *(source.name for source in annotated)])
            raise InputError(f"The recording has no channel '{name}' (meg_dcm.raw.trigger_channel). {hint}")
    lines = [whole_numbers(line) for line in read_channels(run, names)]
    line = lines[0] if len(lines) == 1 else _as_bits(lines)
    return dict(_readings(RECORDED, named, line, run.info["sfreq"], options))


def _annotated(run: mne.io.BaseRaw, options: RecordingOptions) -> Iterator[tuple[Source, Events]]:
    notes = run.annotations
    samples = np.rint((notes.onset - run.first_time) * run.info["sfreq"]).astype(int)
    labels = np.array(notes.description.tolist(), dtype=str)
    real = np.array([is_event(label) for label in labels], dtype=bool)
    columns = pd.DataFrame([dict(extras) for extras in notes.extras])
    in_table = columns.pop(TABLE).notna().to_numpy() if TABLE in columns else np.zeros(len(notes), bool)
    yield Source(RECORDED, MARKERS), Events(samples[real & ~in_table], labels[real & ~in_table])
    by_pitch = options.raw.triggers == "tones"  # a pitch is in `value`, whatever the trial's type
    if in_table.any():
        rows = real & in_table
        yield Source(LAST_RESORT if by_pitch else CURATED, TABLE), Events(samples[rows], labels[rows])
    for name, column in columns.items():
        is_text = pd.to_numeric(column, errors="coerce").isna().all()  # a block's number is no tone's code
        if is_text or name in ("value", options.raw.trigger_channel):
            rows = real & column.notna().to_numpy()
            rank = CURATED if by_pitch and name == "value" else LAST_RESORT
            yield Source(rank, str(name)), Events(samples[rows], column[rows].to_numpy(dtype=str))


def _on_channels(run: mne.io.BaseRaw, options: RecordingOptions) -> Iterator[tuple[Source, Events]]:
    names = [
        name
        for name, kind in zip(run.ch_names, run.get_channel_types(), strict=True)
        if kind == "stim" or is_named_trigger(name)
    ]
    sfreq_hz, binary = run.info["sfreq"], {}
    for name, recorded in zip(names, read_channels(run, names), strict=True):
        if not np.ptp(np.nan_to_num(recorded)):
            continue
        line = whole_numbers(recorded)
        if np.count_nonzero(np.diff(line)) > 2 * _MOST_EVENTS_HZ * run.duration:
            continue
        yield from _readings(RECORDED, name, line, sfreq_hz, options)
        if np.all((line == line.min()) | (line == line.max())):
            binary[name] = line == line.max()
    if len(binary) > 1:
        yield Source(LAST_RESORT, "the lines' names"), _by_name(binary, sfreq_hz)
        yield from _readings(LAST_RESORT, "+".join(binary), _numbered(binary), sfreq_hz, options)


def _readings(
    rank: int, name: str, line: np.ndarray, sfreq_hz: float, options: RecordingOptions
) -> Iterator[tuple[Source, Events]]:
    by_pitch = options.raw.triggers == "tones"
    mask = options.raw.trigger_mask or (_BIOSEMI_TRIGGER_BITS if name == STATUS_CHANNEL else -1)
    pulses = find_pulses(line, sfreq_hz, [] if by_pitch else trigger_codes(options.conditions), mask)
    others = {f"line {bit}": count for bit, count in pulses.other_lines.items()}
    for code, values in pulses.codes.items():
        if options.raw.trigger_code in ("auto", code):
            yield Source(rank, name, code), Events(pulses.samples, values.astype(str), others)
    if options.raw.trigger_code == "auto":
        low = pulses.codes["bits"] & LOW_BYTE
        yield Source(LAST_RESORT, name, "low byte"), Events(pulses.samples, low.astype(str), others)


def _as_bits(lines: list[np.ndarray]) -> np.ndarray:
    return np.sum([(line > line.min()) << place for place, line in enumerate(lines)], axis=0)


def _numbered(lines: dict[str, np.ndarray]) -> np.ndarray:
    """Join lines such as STI001 and STI003 by their numbers, since those between may be idle."""
    joined = np.zeros(len(next(iter(lines.values()))), np.int64)
    for name, line in lines.items():
        if (number := re.search(r"(?<!\d)0*([1-9]|1[0-6])$", name)) is not None:
            joined |= line.astype(np.int64) << (int(number[1]) - 1)
    return joined


def _by_name(lines: dict[str, np.ndarray], sfreq_hz: float) -> Events:
    """One line for each kind of event, so that the channel's name is the label."""
    onsets = {name: find_pulses(line.astype(np.int64), sfreq_hz, [1]).samples for name, line in lines.items()}
    samples = np.concatenate(list(onsets.values()))
    labels = np.repeat(list(onsets), [len(own) for own in onsets.values()])
    order = samples.argsort(kind="stable")
    return Events(samples[order], labels[order])
