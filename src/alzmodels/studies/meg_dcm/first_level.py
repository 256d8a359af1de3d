"""Every recording of a study: its lead field and spatial modes, then its own fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from alzmodels import dcm, evoked
from alzmodels.dcm import kernels
from alzmodels.dcm.data import ModeData, prepare
from alzmodels.dcm.fit import FitError, Outcome, compile_kernels, fit
from alzmodels.dcm.options import DcmOptions
from alzmodels.errors import InputError
from alzmodels.evoked.alignment import Alignment
from alzmodels.evoked.average import Average
from alzmodels.evoked.head import Head
from alzmodels.parallel import Mapper
from alzmodels.studies.meg_dcm.averages import Reading, read_head, require_some
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.resume import resumable_map
from alzmodels.studies.meg_dcm.sensor_data import sensor_data


@dataclass(frozen=True)
class Modes:
    """A recording as the model sees it, or the reason why it cannot."""

    data: ModeData | None = None
    alignment: Alignment | None = None
    own_head: bool = False
    problem: str = ""


def compute_modes(
    manifest: Manifest, readings: Sequence[Reading], options: DcmOptions, folder: Path, mapper: Mapper = map
) -> list[Modes]:
    """Compute each recording's lead field, and project its averages on the field's strongest patterns.

    Solving a BEM takes seconds, so those go to ``mapper`` and are kept in ``folder``. The rest take less
    time than their journey to a worker.
    """
    options = options.for_fit()
    modes, boundary_jobs = {}, {}
    for index, (entry, reading) in enumerate(zip(manifest.entries, readings, strict=False)):
        if reading.average is None:
            modes[index] = Modes(problem=reading.record.problem)
        elif entry.bem:
            boundary_jobs[index] = (reading.average, read_head(entry), options)
        else:
            modes[index] = _modes((reading.average, read_head(entry), options))
    solved = resumable_map(
        _modes, list(boundary_jobs.values()), [evoked, dcm], folder / "resume" / "modes", mapper
    )
    modes |= zip(boundary_jobs, solved, strict=True)
    in_order = [modes[index] for index in range(len(readings))]
    require_some(manifest, [one.problem for one in in_order])
    return in_order


def fit_recordings(
    modes: Sequence[Modes], options: DcmOptions, folder: Path, mapper: Mapper = map
) -> list[Outcome]:
    """Fit each recording on its own. ``folder`` keeps the finished fits."""
    jobs = [(one.data, options.for_fit()) for one in modes if one.data]
    if jobs:
        compile_kernels(options)
    fitted = iter(resumable_map(_fit, jobs, [dcm, kernels], folder / "resume" / "fits", mapper))
    return [next(fitted) if one.data else Outcome(None, one.problem) for one in modes]


def _modes(job: tuple[Average, Head, DcmOptions]) -> Modes:
    average, head, options = job
    try:
        data, alignment = sensor_data(average, options, head)
        return Modes(prepare(data, options), alignment, own_head=head is not None)
    except InputError as error:
        return Modes(problem=str(error))


def _fit(job: tuple[ModeData, DcmOptions]) -> Outcome:
    try:
        return Outcome(fit(*job))
    except FitError as error:
        return Outcome(None, str(error))
