"""The recordings' quality on the participant pages: a card for each that has something to show."""

from collections.abc import Sequence
from functools import partial

from alzmodels.evoked.raw import Quality
from alzmodels.parallel import Mapper
from alzmodels.plurals import counted
from alzmodels.report.document import Block, Card, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm.quality import bad_channels, by_reason, concerns, trial_counts
from alzmodels.report.meg_dcm.quality_figures import draw_alignments, draw_cleaning
from alzmodels.report.meg_dcm.quality_methods import SENSOR_NAMES
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.first_level import Modes
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_EVENTS_LISTED = 12
_FIGURES_WORTH_SPREADING = 24  # each worker first has to import matplotlib


def quality_sections(
    records: Sequence[Record],
    modes: Sequence[Modes],
    labels: Sequence[str],
    settings: MegDcmSettings,
    mapper: Mapper = map,
) -> list[Section]:
    notable = [
        (label, record, own)
        for label, record, own in zip(labels, records, modes, strict=True)
        if record.quality or record.dropped or own.problem or any(concerns(record, own))
    ]
    n_figures = sum(record.quality is not None for record in records)
    cards = list(
        (mapper if n_figures >= _FIGURES_WORTH_SPREADING else map)(partial(_card, settings), notable)
    )
    rest = len(records) - len(cards)
    summary = "Each recording that was cleaned here, lost a channel or is of concern has a card."
    if rest:
        summary = (
            f"{summary} {counted(rest, 'other was', 'others were')} used whole."
            if cards
            else "Every recording was used whole."
        )
    sections = [Section("Quality of the recordings", [f"{summary} All are in recordings.csv.", *cards])]
    aligned = [(label, one.alignment) for label, one in zip(labels, modes, strict=True) if one.alignment]
    heads: list[Block] = [*draw_alignments(aligned, settings)]
    return [*sections, Section("Head models", heads)] if heads else sections


def _card(settings: MegDcmSettings, recording: tuple[str, Record, Modes]) -> Card:
    label, record, modes = recording
    if modes.problem:
        verdict = Verdict("Left out", "fail", modes.problem)
    elif worries := list(concerns(record, modes)):
        verdict = Verdict("Of concern", "caution", f"To check: {'; '.join(worries)}.")
    else:
        verdict = Verdict("No concerns", "pass", "")
    facts = {
        "Channels used": f"{record.sensors} ({SENSOR_NAMES[record.kind]})" if record.kind else "",
        "Channels left out": by_reason(
            bad_channels(record) | (record.quality.channels if record.quality else {})
        ),
    }
    blocks: list[str | Listing | Picture] = []
    if quality := record.quality:
        facts |= _cleaning_facts(quality)
        counts = trial_counts(quality).rename(columns=str.capitalize)
        counts.insert(0, "Label in the file", [", ".join(labels) for labels in quality.labels.values()])
        counts.insert(0, "Condition", counts.index)
        blocks = [draw_cleaning(record, quality, settings), Listing("Trials", counts)]
    return Card(label, {name: fact for name, fact in facts.items() if fact}, blocks, verdict)


def _cleaning_facts(quality: Quality) -> dict[str, str]:
    unused = [f"{label} ({count})" for label, count in quality.unused_events.items()]
    more = f", and {len(unused) - _EVENTS_LISTED} more" if len(unused) > _EVENTS_LISTED else ""
    removed = [f"one that correlates {one.correlation:.2f} with {one.follows}" for one in quality.components]
    return {
        "Recorded": f"{quality.duration_s:.0f} s in {counted(quality.runs, 'run')}",
        "Breaks within runs": str(quality.breaks or ""),
        "Maxwell filter": "applied here" if quality.maxwell_filtered else "",
        "Tones read from": quality.trigger_source,
        "Sound delay": f"{quality.sound_delay_ms:g} ms",
        "Events not used (count)": ", ".join(unused[:_EVENTS_LISTED]) + more or "none",
        "Outlying stretches": f"{quality.bad_stretches_s:.0f} s",
        "EOG and ECG": ", ".join(quality.artefact_channels) or "none",
        "ICA components removed": "; ".join(removed) or "none",
    }
