"""The recordings' quality: counts and verdicts for the report, and a page for each raw recording."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from alzmodels.evoked.conditions import DEVIANT, STANDARD
from alzmodels.evoked.raw import Quality
from alzmodels.report.document import Block, Listing, Section, Verdict
from alzmodels.report.meg_dcm.quality_figures import draw_alignments, draw_cleaning
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.first_level import Modes
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_FEW_TRIALS = 10
_LARGE_SHIFT_MM = 10.0
_POOR_ALIGNMENT_MM = 8.0
_MANY_BAD_CHANNELS = 0.25
_SENSOR_NAMES = {"grad": "planar gradiometers", "mag": "magnetometers", "eeg": "EEG"}
_PLACEMENTS = {
    "nothing": "at its standard size and position",
    "fiducials": "with the template aligned to the fiducials",
    "scalp points": "with the template aligned to the digitised scalp",
    "inner skull": "with the template aligned to the inner skull",
    "fsaverage forward model": "in fsaverage's coordinates",
}


def quality_table(records: Sequence[Record], modes: Sequence[Modes]) -> pd.DataFrame:
    """Return one row for each recording: what was used of it, and what is of concern."""
    rows = []
    for record, own in zip(records, modes, strict=True):
        error_mm = own.alignment.error_mm if own.alignment else None
        rows.append(
            {
                "sensors": record.kind,
                "channels": record.sensors,
                "channels_left_out": _by_reason(_bad_channels(record)),
                "head_aligned_to": own.alignment and own.alignment.basis,
                "alignment_mm": error_mm,
                "concerns": "; ".join(_concerns(record, error_mm)),
                "excluded_because": own.problem,
            }
        )
    return pd.DataFrame(rows)


def quality_verdicts(records: Sequence[Record], modes: Sequence[Modes]) -> Iterator[Verdict]:
    table = quality_table(records, modes)
    counts = Counter(concern for cell in table["concerns"] if cell for concern in cell.split("; "))
    if excluded := int((table["excluded_because"] != "").sum()):
        counts["unusable, and left out"] = excluded
    if counts:
        listed = "; ".join(f"{concern} ({count})" for concern, count in counts.items())
        yield Verdict(
            "Recordings", "caution", f"Among {len(records)} recordings: {listed}. See participants.html."
        )
    else:
        yield Verdict(
            "Recordings", "pass", f"{len(records)} of {len(records)} were read, and none is of concern."
        )
    contents = [one.data.values.tobytes() for one in modes if one.data]
    if copies := len(contents) - len(set(contents)):
        detail = f"{copies} recordings hold the same data as another, so the intervals are too narrow."
        yield Verdict("Copied recordings", "fail", detail)


def quality_exclusions(records: Sequence[Record], modes: Sequence[Modes]) -> list[Block]:
    """Count what was left out, and why, without saying whose it was."""
    cleaned = [record.quality for record in records if record.quality]
    trials = Counter(
        outcome for quality in cleaned for outcome in quality.trials["outcome"] if outcome != "kept"
    )
    counted = {
        "recordings": Counter(one.problem.partition(". ")[0] for one in modes if one.problem),
        "channels": Counter(why for record in records for why in _bad_channels(record).values()),
        "trials": trials,
        "ICA components": Counter(
            f"follows {one.follows}" for quality in cleaned for one in quality.components
        ),
    }
    rows = [(what, why, count) for what, counts in counted.items() for why, count in counts.items()]
    summary = f"The study has {len(records)} recordings, {len(cleaned)} of them cleaned here from raw data."
    if not rows:
        return [f"{summary} No recording or channel was left out."]
    return [
        summary,
        Listing("Left out, over all recordings", pd.DataFrame(rows, columns=["what", "why", "number"])),
    ]


def quality_sections(
    records: Sequence[Record], modes: Sequence[Modes], labels: Sequence[str], settings: MegDcmSettings
) -> list[Section]:
    """Return the participants' page's account of the recordings."""
    table = quality_table(records, modes)
    headings = {
        "excluded_because": "Unusable",
        "concerns": "Of concern",
        "channels_left_out": "Channels left out",
    }
    notes = [
        (label, heading, row[column])
        for label, (_, row) in zip(labels, table.iterrows(), strict=True)
        for column, heading in headings.items()
        if row[column]
    ]
    notable = pd.DataFrame(notes, columns=["recording", "what", "why"])
    blocks: list[Block] = ["Every recording is in recordings.csv."]
    if len(notable):
        blocks.append(Listing("Recordings with something left out or of concern", notable))
    aligned = [(label, one.alignment) for label, one in zip(labels, modes, strict=True) if one.alignment]
    sections = [Section("Recordings and head models", [*blocks, *draw_alignments(aligned, settings)])]
    for label, record in zip(labels, records, strict=True):
        if record.quality:
            sections.append(Section(f"Quality: {label}", _cleaning_blocks(record, record.quality, settings)))
    return sections


def recording_methods(
    records: Sequence[Record], modes: Sequence[Modes], settings: MegDcmSettings
) -> list[str]:
    sensors = " or ".join(
        name for kind, name in _SENSOR_NAMES.items() if any(one.kind == kind for one in records)
    )
    heads = Counter(
        f"{_conductor(record, own)}, {_PLACEMENTS[own.alignment.basis]}"
        for record, own in zip(records, modes, strict=True)
        if own.alignment
    )
    listed = "; and ".join(f"{head} (n = {count})" for head, count in heads.items())
    lead_fields = f"Lead fields of the {sensors} were computed in MNE-Python from {listed}."
    if any(record.kind == "eeg" for record in records):
        lead_fields += " The model was fitted to EEG on the average reference."
    cleaned = [record.quality for record in records if record.quality]
    return [_cleaning_methods(cleaned, settings), lead_fields] if cleaned else [lead_fields]


def _conductor(record: Record, modes: Modes) -> str:
    if modes.own_head:
        return "the person's own head model"
    return f"a {'four' if record.kind == 'eeg' else 'one'}-shell sphere fitted to the fsaverage template"


def _bad_channels(record: Record) -> dict[str, str]:
    known = record.quality.channels if record.quality else {}
    return {name: known.get(name, why) for name, why in record.dropped.items()}


def _by_reason(channels: dict[str, str]) -> str:
    reasons = dict.fromkeys(channels.values())
    return "; ".join(
        f"{', '.join(name for name in channels if channels[name] == why)} ({why})" for why in reasons
    )


def _trial_counts(quality: Quality) -> pd.DataFrame:
    counts = pd.crosstab(quality.trials["label"], quality.trials["outcome"])
    counts = counts.reindex(quality.labels.values(), fill_value=0).rename_axis(index="trigger", columns=None)
    return counts.reset_index().set_axis(list(quality.labels)).rename_axis("condition")


def _concerns(record: Record, alignment_mm: float | None) -> Iterator[str]:
    if record.kind and len(record.dropped) > _MANY_BAD_CHANNELS * (record.sensors + len(record.dropped)):
        yield f"over {_MANY_BAD_CHANNELS:.0%} of channels left out"
    if alignment_mm and alignment_mm > _POOR_ALIGNMENT_MM:
        yield f"head aligned worse than {_POOR_ALIGNMENT_MM:.0f} mm"
    if quality := record.quality:
        if _trial_counts(quality).loc[[DEVIANT, STANDARD], "kept"].min() < _FEW_TRIALS:
            yield f"under {_FEW_TRIALS} trials of a condition"
        if not quality.artefact_channels:
            yield "no EOG or ECG, so no ICA"
        if quality.head_shift_mm > _LARGE_SHIFT_MM:
            yield f"head moved over {_LARGE_SHIFT_MM:.0f} mm between runs"


def _cleaning_blocks(record: Record, quality: Quality, settings: MegDcmSettings) -> list[Block]:
    blocks: list[Block] = [
        f"Runs: {quality.runs}, lasting {quality.duration_s:.0f} s in all"
        f"{', Maxwell-filtered here' if quality.maxwell_filtered else ''}. "
        f"Outlying stretches, whose samples count as missing: {quality.bad_stretches_s:.0f} s. "
        f"EOG and ECG: {', '.join(quality.artefact_channels) or 'none'}.",
        draw_cleaning(record, quality, settings),
        Listing("Trials", _trial_counts(quality).reset_index()),
    ]
    removed = [(f"channel {name}", why) for name, why in quality.channels.items()]
    removed += [
        (f"ICA component ({one.kind})", f"correlates {one.correlation:.2f} with {one.follows}")
        for one in quality.components
    ]
    return (
        [*blocks, Listing("Removed", pd.DataFrame(removed, columns=["what", "why"]))] if removed else blocks
    )


def _cleaning_methods(cleaned: Sequence[Quality], settings: MegDcmSettings) -> str:
    raw = settings.raw
    temporal = f" with a {raw.maxwell.buffer_s:g} s temporal buffer" if raw.maxwell.buffer_s else ""
    maxwell = f"Maxwell-filtered{temporal}, " if any(quality.maxwell_filtered for quality in cleaned) else ""
    ica = (
        f"Where EOG or ECG was recorded, FastICA was run on up to {raw.ica_components} principal components, "
        f"and those that correlated with either beyond {raw.ica_correlation:g} were removed. "
    )
    return (
        f"Raw recordings were {maxwell}decimated to about 500 Hz if sampled at 1 kHz or more, and filtered "
        f"to {raw.band_hz[0]:g}-{raw.band_hz[1]:g} Hz with the mains frequency and its first harmonic "
        "stopped (fifth-order Butterworth, both ways). "
        f"{ica if raw.ica_components else ''}Trials ran from {raw.epoch_ms[0]:g} to "
        f"{raw.epoch_ms[1]:g} ms around the sound, taken to come {raw.delay_ms(settings.method):g} ms "
        "after its trigger, and were baseline-corrected. Outlying seconds, trials and channels were "
        "found by the generalised extreme Studentised deviate test (alpha 0.05). The rest were averaged "
        f"robustly and low-passed at {raw.smoothing_hz:g} Hz."
    )
