"""Each recording's lead field, for the sources of every network in contention, and the choice among those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels import dcm, evoked
from alzmodels.dcm.data import SensorData, prepare
from alzmodels.dcm.fit import compile_kernels
from alzmodels.dcm.joint.networks import compare_networks, joint_positions, sources_among
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import contenders_of, neural_prior
from alzmodels.errors import InputError
from alzmodels.evoked.alignment import Alignment
from alzmodels.evoked.average import Average
from alzmodels.evoked.head import Head
from alzmodels.parallel import Mapper
from alzmodels.studies.meg_dcm.analyses import AnalysisPlan
from alzmodels.studies.meg_dcm.averages import Reading, read_head, require_some
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.resume import resumable_map
from alzmodels.studies.meg_dcm.sensor_data import sensor_data

_SHORTEST_SHARE = 0.8
_TOO_SHORT = (
    "Its epoch is much shorter than the others', which would all be cut to it. Give it the same epoch."
)


@dataclass(frozen=True)
class Field:
    """A recording with its lead field, or the reason why it has none."""

    data: SensorData | None = None
    alignment: Alignment | None = None
    own_head: bool = False
    problem: str = ""


@dataclass(frozen=True)
class NetworkChoice:
    """The network that is fitted, as ``options``, and any table from `compare_networks`."""

    name: str
    options: DcmOptions
    comparison: pd.DataFrame | None = None


def compute_fields(
    manifest: Manifest, readings: Sequence[Reading], options: DcmOptions, folder: Path, mapper: Mapper = map
) -> list[Field]:
    """Compute each recording's lead field, and check that the recording can be fitted.

    Solving a BEM takes seconds, so those go to ``mapper`` and are kept in ``folder``. The rest take less
    time than their journey to a worker.
    """
    options = options.for_fit()
    fields, boundary_jobs = {}, {}
    for index, (entry, reading) in enumerate(zip(manifest.entries, readings, strict=False)):
        if reading.average is None:
            fields[index] = Field(problem=reading.record.problem)
        elif entry.bem:
            boundary_jobs[index] = (reading.average, read_head(entry), options)
        else:
            fields[index] = _field((reading.average, read_head(entry), options))
    solved = resumable_map(
        _field, list(boundary_jobs.values()), [evoked, dcm], folder / "resume" / "modes", mapper
    )
    fields |= zip(boundary_jobs, solved, strict=True)
    if options.method == "default":
        for rows in rows_by_study(manifest, [fields[index].data for index in range(len(fields))]):
            ends_ms = np.array([min(fields[row].data.times_ms[-1], options.window_ms) for row in rows])  # type: ignore[union-attr]
            for row in rows[ends_ms < _SHORTEST_SHARE * np.median(ends_ms)]:
                fields[row] = replace(fields[row], data=None, problem=_TOO_SHORT)
    in_order = [fields[index] for index in range(len(readings))]
    require_some(manifest, [one.problem for one in in_order])
    return in_order


def rows_by_study(manifest: Manifest, usable: Sequence[object]) -> list[np.ndarray]:
    """Return the manifest positions of each study's recordings, of those that are not None in ``usable``."""
    kept = np.flatnonzero([one is not None for one in usable])
    return [kept[rows] for rows in manifest.recordings.iloc[kept].groupby("study").indices.values()]


def people_of(manifest: Manifest, rows: np.ndarray) -> list[str]:
    return manifest.recordings["participant"].iloc[rows].astype(str).tolist()


def choose_network(
    manifest: Manifest,
    fields: Sequence[Field],
    plan: AnalysisPlan,
    options: DcmOptions,
    seed: int,
    mapper: Mapper = map,
) -> NetworkChoice:
    """Compare the networks. `auto` takes the best that has the parameters which the plan names."""
    contenders = contenders_of(options)
    if len(contenders) == 1 or not fields:
        return NetworkChoice(*next(iter(contenders.items())))
    compile_kernels(next(iter(contenders.values())))
    studies = [
        ([data for row in rows if (data := fields[row].data)], people_of(manifest, rows))
        for rows in rows_by_study(manifest, [one.data for one in fields])
    ]
    table = compare_networks(studies, contenders, joint_positions(contenders), seed, mapper)
    ranked = table.sort_values("log_evidence", ascending=False, kind="stable")["network"].tolist()
    if options.network != "auto":
        ranked = [name for name in ranked if contenders[name].graph == options.graph]
    n_effects = options.effects(len(studies[0][0][0].conditions)).shape[1]
    for name in ranked:
        parameters = neural_prior(contenders[name], n_effects).names
        if all(design.question.suits(parameters) for design in plan.designs):
            return NetworkChoice(name, contenders[name], table)
    raise InputError("No one network has the parameters that the analyses name. Set meg_dcm.network.")


def _field(job: tuple[Average, Head, DcmOptions]) -> Field:
    average, head, options = job
    contenders = contenders_of(options)
    positions, first = joint_positions(contenders), next(iter(contenders.values()))
    try:
        data, alignment = sensor_data(average, options, head, positions)
        prepare(data.of_sources(sources_among(first, positions)), first)
    except InputError as error:
        return Field(problem=str(error))
    return Field(data, alignment, own_head=head is not None)
