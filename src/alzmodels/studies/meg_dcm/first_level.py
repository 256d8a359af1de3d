"""Every recording of a study: its spatial modes, its fit, and what that predicts at the sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import mne

from alzmodels import dcm
from alzmodels.dcm import joint, kernels
from alzmodels.dcm.data import ModeData, prepare
from alzmodels.dcm.fit import FitError, Outcome, compile_kernels, fit
from alzmodels.dcm.joint.modes import share_modes
from alzmodels.dcm.joint.networks import joint_positions, sources_among
from alzmodels.dcm.joint.study import Circuits, fit_study
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import contenders_of
from alzmodels.evoked.alignment import Alignment
from alzmodels.evoked.average import sensor_names
from alzmodels.evoked.quiet import quiet
from alzmodels.folders import own_folder
from alzmodels.parallel import Mapper
from alzmodels.studies.meg_dcm.analyses import MIN_PEOPLE
from alzmodels.studies.meg_dcm.averages import Reading
from alzmodels.studies.meg_dcm.lead_fields import Field, people_of, rows_by_study
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.resume import resumable_map


@dataclass(frozen=True)
class Modes:
    """A recording as the model sees it, or the reason why it cannot."""

    data: ModeData | None = None
    alignment: Alignment | None = None
    own_head: bool = False
    problem: str = ""


@dataclass(frozen=True)
class _FittedStudy:
    circuits: Circuits
    outcomes: list[Outcome]


def compute_modes(
    manifest: Manifest, fields: Sequence[Field], settings: DcmOptions, chosen: DcmOptions
) -> list[Modes]:
    """Project the recordings on the strongest patterns of the ``chosen`` network's lead field."""
    sources = sources_among(chosen, joint_positions(contenders_of(settings)))
    data: dict[int, ModeData] = {}
    for rows in rows_by_study(manifest, [one.data for one in fields]):
        recordings = [one.of_sources(sources) for row in rows if (one := fields[row].data)]
        people = people_of(manifest, rows)
        if _is_fitted_whole(people, chosen):
            data |= zip(rows, share_modes(recordings, people, chosen), strict=True)
        else:
            data |= {row: prepare(one, chosen) for row, one in zip(rows, recordings, strict=True)}
    return [Modes(data.get(row), one.alignment, one.own_head, one.problem) for row, one in enumerate(fields)]


def fit_recordings(
    manifest: Manifest,
    modes: Sequence[Modes],
    options: DcmOptions,
    seed: int,
    folder: Path,
    mapper: Mapper = map,
) -> tuple[list[Outcome], list[Circuits]]:
    """Fit each study as a whole; or under `paper`, and with too few people, each recording on its own.

    ``folder`` keeps what is finished.
    """
    outcomes, circuits = {row: Outcome(None, one.problem) for row, one in enumerate(modes)}, []
    resume = partial(resumable_map, science=[dcm, kernels, joint], folder=folder / "resume" / "fits")
    for rows in rows_by_study(manifest, [one.data for one in modes]):
        compile_kernels(options)
        recordings, people = [one for row in rows if (one := modes[row].data)], people_of(manifest, rows)
        if _is_fitted_whole(people, options):
            # The study is one result, whose own tasks are spread.
            (fitted,) = resume(
                _fit_study,
                [(recordings, people, options, seed)],
                mapper=lambda _, jobs: [_fit_study(job, mapper) for job in jobs],
            )
            circuits.append(replace(fitted.circuits, rows=rows))
            outcomes |= zip(rows, fitted.outcomes, strict=True)
        else:
            outcomes |= zip(
                rows, resume(_fit, [(one, options) for one in recordings], mapper=mapper), strict=True
            )
    return list(outcomes.values()), circuits


@quiet()
def save_predictions(
    manifest: Manifest, readings: Sequence[Reading], outcomes: Sequence[Outcome], folder: Path
) -> None:
    """Write each fit's prediction as averages in FIF, with the recording's channels, times and units."""
    with own_folder(folder / "predicted", "predicted") as scratch:
        for entry, reading, outcome in zip(manifest.entries, readings, outcomes, strict=False):
            if not (reading.average and outcome.fit):
                continue
            average = reading.average
            info = average.info
            if len(names := sensor_names(info)) < len(info.ch_names):
                info = mne.pick_info(info, mne.pick_channels(info.ch_names, names))
            evokeds = [
                mne.EvokedArray(values.T, info, average.times_s[0], condition)
                for condition, values in zip(
                    average.conditions, outcome.fit.at_sensors(1e3 * average.times_s), strict=True
                )
            ]
            mne.write_evokeds(scratch / f"row_{entry.row or 1}-ave.fif", evokeds)


def _is_fitted_whole(people: Sequence[str], options: DcmOptions) -> bool:
    return options.method == "default" and len(set(people)) >= MIN_PEOPLE


def _fit_study(job: tuple[list[ModeData], list[str], DcmOptions, int], mapper: Mapper = map) -> _FittedStudy:
    circuits, fits = fit_study(*job, mapper)
    return _FittedStudy(circuits, [Outcome(one) for one in fits])


def _fit(job: tuple[ModeData, DcmOptions]) -> Outcome:
    try:
        return Outcome(fit(*job))
    except FitError as error:
        return Outcome(None, str(error))
