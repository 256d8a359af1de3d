"""Reads a manifest's averages, and checks its raw recordings and head models, before any long work.

A damaged file or a wrong setting stops the study. A recording that is whole but unusable, say for want
of a condition, keeps its place and its reason.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np

from alzmodels.dcm.data import check_times
from alzmodels.errors import InputError
from alzmodels.evoked.average import Average, average_from_evoked, check_units, place_sensors
from alzmodels.evoked.conditions import choose_averages, fitted_conditions
from alzmodels.evoked.electrodes import read_montage
from alzmodels.evoked.head import Head, check_head
from alzmodels.evoked.history import corrected
from alzmodels.evoked.mismatch import Responses, measure_responses
from alzmodels.evoked.options import MismatchOptions, RecordingOptions, SensorKind
from alzmodels.evoked.raw import Quality, check_runs
from alzmodels.evoked.reading import files_of, read_conductor, read_forward, read_recording
from alzmodels.evoked.runs import distinct_runs
from alzmodels.evoked.triggers import find_tones
from alzmodels.parallel import Mapper
from alzmodels.studies.meg_dcm.manifest import Entry, Manifest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_WORTH_SPREADING = 48  # fewer recordings are read before the workers have started


@dataclass(frozen=True)
class Record:
    """The account of one recording's averages.

    Attributes
    ----------
    problem
        Why it has none. Empty when it has.
    responses
        Each condition's response at the sensors; else ``response_problem`` says why not.
    quality
        For a raw recording, what its cleaning removed.
    """

    files: list[Path]
    problem: str = ""
    kind: SensorKind | None = None
    sensors: int = 0
    dropped: dict[str, str] = field(default_factory=dict)
    times_s: np.ndarray = field(default_factory=lambda: np.empty(0))
    responses: Responses | None = None
    response_problem: str = ""
    quality: Quality | None = None
    common_share: float | None = None  # a sign of the EEG's reference, in results of format 1 alone

    @staticmethod
    def migrate(stored: dict[str, Any], version: int) -> dict[str, Any]:
        waveforms = stored["responses"]
        responses = {"kind": stored["kind"], "times_s": stored["times_s"], "conditions": list(waveforms)}
        responses["waveforms"] = np.array(list(waveforms.values()))
        return stored | {"responses": responses if waveforms else None}


@dataclass(frozen=True)
class Reading:
    """A recording in memory: the conditions to fit, standard last, unless it is unusable or still raw."""

    record: Record
    average: Average | None = None
    is_raw: bool = False


def read_recordings(manifest: Manifest, settings: MegDcmSettings, mapper: Mapper = map) -> list[Reading]:
    """Read every average, and check every raw recording and head model as far as is quick."""
    _refuse_repeats(manifest)
    for name in ("calibration", "cross_talk"):
        if (path := getattr(settings.raw.maxwell, name)) and not path.is_file():
            raise InputError(f"meg_dcm.raw.maxwell.{name}: {path} does not exist.")
    _montage(settings)
    readings = []
    triggers_found: set[str] = set()
    entries = manifest.entries
    ahead = (mapper if len(entries) >= _WORTH_SPREADING else map)(partial(_read_if_sound, settings), entries)
    for entry, study, reading in zip(entries, manifest.recordings["study"], ahead, strict=True):
        try:
            if reading is None or (reading.is_raw and study not in triggers_found):
                reading = _read(entry, settings, scan_triggers=study not in triggers_found)
        except InputError as error:
            raise manifest.error(entry, error) from None
        if reading.is_raw:
            triggers_found.add(study)
        readings.append(reading)
    _check_heads(manifest, readings)
    require_some(manifest, [reading.record.problem for reading in readings])
    _check_mismatch_settings(manifest, readings, settings)
    return readings


def read_head(entry: Entry) -> Head:
    if entry.forward:
        return read_forward(entry.forward)
    return read_conductor(entry.bem, entry.trans) if entry.bem and entry.trans else None


def require_some(manifest: Manifest, problems: Sequence[str]) -> None:
    """Stop when no recording of a study is usable: the fault is then in the settings or the files' kind."""
    for rows in manifest.recordings.groupby("study", sort=False).indices.values():
        if problems and all(problems[row] for row in rows):
            others = " No other recording of its study is usable either." if len(rows) > 1 else ""
            raise manifest.error(manifest.entries[rows[0]], problems[rows[0]] + others)


def options_of(entry: Entry, settings: MegDcmSettings) -> RecordingOptions:
    """Return how to read one recording: the study's settings, with those of its row in their place."""

    def filled(**cells: object) -> dict[str, object]:
        return {name: cell for name, cell in cells.items() if cell is not None}

    raw = filled(sound_delay_ms=entry.sound_delay_ms, trigger_channel=entry.trigger_channel)
    return RecordingOptions(
        sensors=settings.sensors,
        montage=entry.montage or settings.montage,
        file_filters=settings.file_filters,
    ).model_copy(
        update={
            "conditions": settings.conditions.model_copy(
                update=filled(deviant=entry.deviant, standard=entry.standard)
            ),
            "raw": settings.raw.model_copy(update=raw),
        }
    )


def from_averages(
    record: Record, evokeds: Sequence[mne.Evoked], options: RecordingOptions, settings: MegDcmSettings
) -> Reading:
    """Choose the conditions and the sensors, and measure each condition's response at the sensors."""
    fitted = list(fitted_conditions(options.conditions))
    try:
        if not record.quality:  # cleaning has chosen and named them
            evokeds = list(choose_averages(evokeds, options.conditions).values())
        # A late repetition may have had no trials.
        evokeds = [one for one in evokeds if one.comment in fitted or np.nan_to_num(one.data).any()]
        average = average_from_evoked(evokeds, options.sensors, _montage(options))
        check_times(1e3 * average.times_s, settings)
    except InputError as error:
        return Reading(replace(record, problem=str(error)))
    record = replace(
        record,
        kind=average.kind,
        sensors=average.data.shape[1],
        dropped=average.dropped,
        times_s=average.times_s,
    )
    try:
        record = replace(record, responses=measure_responses(average, settings.mismatch))
    except InputError as error:
        record = replace(record, response_problem=str(error))
    data = average.data[[average.conditions.index(name) for name in fitted]]
    filters = average.filters if record.quality else corrected(average.filters, options.file_filters)
    return Reading(record, replace(average, conditions=tuple(fitted), data=data, filters=filters))


def _montage(options: RecordingOptions) -> mne.channels.DigMontage | None:
    return read_montage(options.montage) if options.montage else None


def _read_if_sound(settings: MegDcmSettings, entry: Entry) -> Reading | None:
    """Leave any fault for the run's own process to name, as a worker may merely not see the file."""
    try:
        reading = _read(entry, settings, scan_triggers=False)
    except (InputError, OSError):
        return None
    return None if reading.record.problem else reading


def _read(entry: Entry, settings: MegDcmSettings, *, scan_triggers: bool) -> Reading:
    runs = [read_recording(path) for path in entry.runs]
    options = options_of(entry, settings)
    files = [file for path, run in zip(entry.runs, runs, strict=True) for file in files_of(path, run)]
    if options.montage and (positions := Path(options.montage).expanduser()).is_file():
        files.append(positions)
    record = Record(list(dict.fromkeys(files)))
    raws = [run for run in runs if isinstance(run, mne.io.BaseRaw)]
    if len(raws) == len(runs):
        check_runs(raws, options)
        check_times(np.arange(*settings.raw.epoch_ms), settings)
        try:
            place_sensors([raws[0].info], options.sensors, _montage(options))
            if scan_triggers:  # this reads the whole file, so one that passes vouches for the settings
                find_tones(distinct_runs(raws), options)
        except InputError as error:
            return Reading(replace(record, problem=str(error)))
        return Reading(record, is_raw=True)
    labels = [{one.comment for one in run} for run in runs if isinstance(run, list)]
    if raws or sum(map(len, labels)) > len(set().union(*labels)):
        raise InputError(
            "A later row is a duplicate of this participant and session. A session's files are raw runs, or "
            "hold different conditions: delete a row, or name the sessions apart."
        )
    evokeds = [one for run in runs for one in run]
    if entry.sound_delay_ms:  # the study's setting is for raw recordings, but a row's is for its own file
        evokeds = [one.shift_time(-entry.sound_delay_ms / 1e3) for one in evokeds]
    reading = from_averages(record, evokeds, options, settings)
    if reading.average:
        check_units(reading.average.data, reading.average.kind)
    return reading


def _refuse_repeats(manifest: Manifest) -> None:
    first_rows: dict[tuple[Path, str | None, str], int | None] = {}
    for entry, study in zip(manifest.entries, manifest.recordings["study"], strict=True):
        for path in entry.runs:
            key = (path.resolve(), entry.deviant, study)
            if key in first_rows:
                other = (
                    "Another row of this session"
                    if first_rows[key] == entry.row
                    else f"Row {first_rows[key]}"
                )
                raise manifest.error(entry, f"{other} names the same file. Delete or correct the duplicate.")
            first_rows[key] = entry.row


def _check_heads(manifest: Manifest, readings: Sequence[Reading]) -> None:
    for entry, reading in zip(manifest.entries, readings, strict=True):
        if entry.head_files:
            try:
                head = read_head(entry)
                if reading.average:
                    check_head(reading.average.info, head)
            except InputError as error:
                raise manifest.error(entry, error, "forward" if entry.forward else "bem") from None


def _check_mismatch_settings(
    manifest: Manifest, readings: Sequence[Reading], settings: MegDcmSettings
) -> None:
    """Electrodes or a window that the user chose, and that no recording has, are a mistake."""
    records = [reading.record for reading in readings]
    chosen = settings.mismatch != MismatchOptions()
    if chosen and not any(reading.is_raw or reading.record.responses for reading in readings):
        entry, record = next(
            pair for pair in zip(manifest.entries, records, strict=True) if not pair[1].problem
        )
        raise manifest.error(entry, record.response_problem)
