"""The raw recordings of a study, cleaned and averaged in parallel and kept as they finish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

from alzmodels import evoked
from alzmodels.errors import InputError
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.quiet import quiet
from alzmodels.evoked.raw import Quality, average_raw
from alzmodels.evoked.reading import read_recording
from alzmodels.evoked.robust import robust_mean
from alzmodels.folders import own_folder
from alzmodels.options import Method
from alzmodels.parallel import Mapper, task_seed
from alzmodels.studies.meg_dcm.averages import Reading, Record, from_averages, options_of, require_some
from alzmodels.studies.meg_dcm.manifest import Entry, Manifest
from alzmodels.studies.meg_dcm.resume import resumable_map
from alzmodels.studies.meg_dcm.settings import MegDcmSettings


@dataclass(frozen=True)
class _RawJob:
    runs: tuple[Path, ...]
    companions: list[Path]
    options: RecordingOptions
    method: Method
    seed: int


@dataclass(frozen=True)
class _Cleaned:
    fif: bytes = b""
    quality: Quality | None = None
    problem: str = ""


def average_raw_recordings(
    manifest: Manifest,
    readings: Sequence[Reading],
    settings: MegDcmSettings,
    folder: Path,
    mapper: Mapper = map,
) -> list[Reading]:
    """Clean and average the raw recordings, one to a task.

    ``folder`` keeps the finished ones, and gets each as ``averages/row_<manifest row>-ave.fif``.
    """
    raw = [index for index, reading in enumerate(readings) if reading.is_raw]
    readings = list(readings)
    if not raw:
        return readings
    averages = folder / "averages"
    for entry in manifest.entries:
        if any(path.resolve().is_relative_to(averages.resolve()) for path in entry.runs):
            raise manifest.error(
                entry, "The file lies in a folder that this run replaces. Move it elsewhere."
            )
    jobs = [_raw_job(manifest.entries[index], readings[index].record, settings) for index in raw]
    robust_mean(np.ones((1, 1)))  # compiled once here, not in every worker
    results = resumable_map(_clean, jobs, [evoked], folder / "resume" / "averages", mapper)
    with own_folder(averages, "averages") as partial:
        for index, cleaned in zip(raw, results, strict=True):
            record = replace(readings[index].record, problem=cleaned.problem, quality=cleaned.quality)
            readings[index] = Reading(record)
            if not cleaned.problem:
                path = partial / f"row_{manifest.entries[index].row or 1}-ave.fif"
                path.write_bytes(cleaned.fif)
                options = options_of(manifest.entries[index], settings)
                readings[index] = from_averages(record, read_recording(path), options, settings)
    require_some(manifest, [reading.record.problem for reading in readings])
    return readings


def _raw_job(entry: Entry, record: Record, settings: MegDcmSettings) -> _RawJob:
    options = options_of(entry, settings)
    companions = [path for path in record.files if path not in entry.runs]
    return _RawJob(entry.runs, companions, options, settings.method, task_seed(settings.seed, "ica"))


@quiet()
def _clean(job: _RawJob) -> _Cleaned:
    if not all(path.exists() for path in job.runs):
        raise InputError("A worker cannot see a raw recording. Put them on a disk that every worker shares.")
    runs = [read_recording(path) for path in job.runs]
    try:
        evokeds, quality = average_raw(runs, job.options, job.method, job.seed)
    except InputError as error:
        return _Cleaned(problem=str(error))
    # The file travels back as bytes, since a worker may not see the output folder.
    with TemporaryDirectory() as scratch:
        mne.write_evokeds(path := Path(scratch, "cleaned-ave.fif"), evokeds)
        return _Cleaned(path.read_bytes(), quality)
