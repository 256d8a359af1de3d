"""The recordings' quality, as the shareable report counts and judges it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from alzmodels.evoked.conditions import DEVIANT, STANDARD
from alzmodels.evoked.raw import Quality
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.document import Block, Listing, Verdict
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.first_level import Modes

_FEW_TRIALS = 10
_LARGE_SHIFT_MM = 10.0
_POOR_ALIGNMENT_MM = 8.0
_MANY_BAD_CHANNELS = 0.25
_MANY_LOST_TRIALS = 0.3
_PARTICULARS = re.compile(r"(?<=has )\d+ (good trial|usable '\w+' channel)s?")


def quality_table(records: Sequence[Record], modes: Sequence[Modes]) -> pd.DataFrame:
    """Return one row for each recording: what was used of it, and what is of concern."""
    rows = []
    for record, own in zip(records, modes, strict=True):
        rows.append(
            {
                "sensors": record.kind,
                "channels": record.sensors,
                "channels_left_out": by_reason(bad_channels(record)),
                "head_aligned_to": own.alignment and own.alignment.basis,
                "alignment_mm": own.alignment and own.alignment.error_mm,
                "concerns": "; ".join(concerns(record, own)),
                "excluded_because": own.problem,
            }
        )
    return pd.DataFrame(rows)


def quality_verdicts(records: Sequence[Record], modes: Sequence[Modes]) -> Iterator[Verdict]:
    check, recordings = "The recordings are sound", counted(len(records), "recording")
    counts = Counter(concern for pair in zip(records, modes, strict=True) for concern in concerns(*pair))
    if excluded := sum(bool(one.problem) for one in modes):
        counts["unusable, and left out"] = excluded
    if counts:
        listed = "; ".join(f"{concern} ({count})" for concern, count in counts.items())
        yield Verdict(check, "caution", f"Of {recordings}: {listed}. See participants.html.")
    else:
        yield Verdict(check, "pass", f"{recordings} read, with no concerns.")
    contents = [one.data.values.tobytes() for one in modes if one.data]
    if copies := len(contents) - len(set(contents)):
        holders = counted(copies, "recording holds", "recordings hold")
        detail = f"{holders} the same data as another, so the intervals are too narrow."
        yield Verdict("No recording is a copy", "fail", detail)


def quality_exclusions(
    records: Sequence[Record], modes: Sequence[Modes], people: Iterable[str]
) -> list[Block]:
    """Count what was left out, and why, without saying whose it was. ``people`` says whose each record is."""
    counts: Counter[tuple[str, str]] = Counter()
    whose = defaultdict(set)
    for record, person in zip(records, people, strict=True):
        for loss, count in _losses(record).items():
            counts[loss] += count
            whose[loss].add(person)
    reasons = Counter(
        _PARTICULARS.sub(r"too few \1s", re.split(r"[.:]( |$)| \(meg_dcm", one.problem)[0])
        for one in modes
        if one.problem
    )
    rows = [("Recordings", why, count) for why, count in reasons.items()]
    rows += [(*loss, count) for loss, count in sorted(counts.items()) if len(whose[loss]) >= SMALLEST_GROUP]
    cleaned = sum(record.quality is not None for record in records)
    summary = (
        f"The study has {counted(len(records), 'recording')}. "
        f"{counted(cleaned, 'was', 'were') if cleaned else 'None was'} cleaned here from raw data."
    )
    if any(len(own) < SMALLEST_GROUP for own in whose.values()):
        summary += (
            f" Counts of channels, trials and events that come from fewer than {SMALLEST_GROUP} people are "
            "withheld here, and given in participants.html."
        )
    elif not rows:
        summary += " No recording or channel was left out."
    listing = Listing("Left out, over all recordings", pd.DataFrame(rows, columns=["What", "Why", "Number"]))
    return [summary, listing] if rows else [summary]


def bad_channels(record: Record) -> dict[str, str]:
    known = record.quality.channels if record.quality else {}
    return {name: known.get(name, why) for name, why in record.dropped.items()}


def by_reason(channels: dict[str, str]) -> str:
    reasons = dict.fromkeys(channels.values())
    return "; ".join(
        f"{', '.join(name for name in channels if channels[name] == why)} ({why})" for why in reasons
    )


def trial_counts(quality: Quality) -> pd.DataFrame:
    """Return how many trials of each condition (rows) had each outcome (columns, ``kept`` first)."""
    counts = Counter(zip(quality.trials["label"].tolist(), quality.trials["outcome"].tolist(), strict=True))
    outcomes = ["kept", *sorted({outcome for _, outcome in counts} - {"kept"})]
    rows = [
        [sum(counts[label, outcome] for label in labels) for outcome in outcomes]
        for labels in quality.labels.values()
    ]
    return pd.DataFrame(rows, list(quality.labels), outcomes)


def concerns(record: Record, modes: Modes) -> Iterator[str]:
    if record.kind and len(record.dropped) > _MANY_BAD_CHANNELS * (record.sensors + len(record.dropped)):
        yield f"over {_MANY_BAD_CHANNELS:.0%} of channels left out"
    if modes.alignment and (modes.alignment.error_mm or 0) > _POOR_ALIGNMENT_MM:
        yield f"head aligned worse than {_POOR_ALIGNMENT_MM:.0f} mm"
    if quality := record.quality:
        counts = trial_counts(quality).loc[[DEVIANT, STANDARD]]
        if counts["kept"].min() < _FEW_TRIALS:
            yield f"under {_FEW_TRIALS} trials of a condition"
        elif (counts["kept"] < (1 - _MANY_LOST_TRIALS) * counts.sum(axis=1)).any():
            yield f"over {_MANY_LOST_TRIALS:.0%} of a condition's trials left out"
        if not quality.artefact_channels:
            yield "no EOG or ECG, so no ICA"
        if quality.head_shift_mm > _LARGE_SHIFT_MM:
            yield f"head moved over {_LARGE_SHIFT_MM:.0f} mm between runs"


def _losses(record: Record) -> Counter[tuple[str, str]]:
    """Count what one recording lost, by kind and reason. A file's own labels are not shared."""
    losses = Counter(("Channels", why) for why in bad_channels(record).values())
    if quality := record.quality:
        losses.update(("Trials", outcome) for outcome in quality.trials["outcome"] if outcome != "kept")
        losses["Events", "in no condition"] = sum(quality.unused_events.values())
        losses["ICA components", "follow the EOG or ECG"] = len(quality.components)
    return +losses
