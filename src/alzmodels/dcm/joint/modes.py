"""One set of spatial modes and samples for all of a study's recordings."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from alzmodels.dcm.data import (
    MAX_MODES,
    WEAKEST_MODE,
    ModeData,
    SensorData,
    fields_of,
    lowpass_of,
    project,
    sampling_of,
)
from alzmodels.dcm.options import DcmOptions


def rows_by_person(people: Sequence[str] | np.ndarray) -> list[np.ndarray]:
    """Return the positions of each person's recordings. People are sorted, so the order of rows is lost."""
    people = np.asarray(people)
    return [np.flatnonzero(people == person) for person in np.unique(people)]


def share_modes(
    recordings: Sequence[SensorData], people: Sequence[str], options: DcmOptions, most: int = MAX_MODES
) -> list[ModeData]:
    """Project every recording on modes that stand for the same dipoles in all of them.

    The study's modes are the combinations of dipoles that its sensors see best. A recording's patterns are
    the orthonormal ones nearest to those dipoles' fields, so head positions and channels may differ.
    A person's sessions share one scale, which leaves their difference as it was.
    """
    fields = [fields_of(one, options) for one in recordings]
    fields = [field / np.linalg.norm(field) for field in fields]
    power, dipoles = np.linalg.eigh(sum(field.T @ field for field in fields))
    n_modes = min(
        int((power > WEAKEST_MODE**2 * power[-1]).sum()),
        (1 + options.moves_dipoles) * max(most, len(options.graph.sources)),
        *(int(np.linalg.matrix_rank(field)) for field in fields),
    )
    lowpass_hz = float(np.sort([lowpass_of(one, options) for one in recordings])[(len(recordings) - 1) // 2])
    samplings = [sampling_of(one, options, lowpass_hz) for one in recordings]
    start_ms = max(max(one.first_ms, one.start_ms) for one in samplings)
    end_ms = min(min(one.last_ms, one.window_ms) for one in samplings)
    projected = []
    for recording, field, sampling in zip(recordings, fields, samplings, strict=True):
        left, _, right = np.linalg.svd(field @ dipoles[:, : -n_modes - 1 : -1], full_matrices=False)
        modes = left @ right
        gain_scale = np.sqrt(n_modes) / np.linalg.norm(np.tensordot(modes.T, recording.gain, 1))
        projected.append(
            project(recording, modes, replace(sampling, start_ms=start_ms, window_ms=end_ms), gain_scale)
        )
    for rows in rows_by_person(people):
        unit = float(np.sqrt(np.mean([projected[row].moment_unit ** 2 for row in rows])))
        for row in rows:
            projected[row] = projected[row].in_unit(unit)
    return projected


def weighted_mean(recordings: Sequence[ModeData], weights: np.ndarray | None = None) -> ModeData:
    """Average recordings on shared modes. A negative weight turns a response over, and not its lead field."""
    weights = np.ones(len(recordings)) if weights is None else weights
    shares = abs(weights) / abs(weights).sum()
    return replace(
        min(recordings, key=lambda one: astuple(one.sampling)),
        values=np.tensordot(np.sign(weights) * shares, [one.values for one in recordings], 1),
        gain=np.tensordot(shares, [one.gain for one in recordings], 1),
        gain_gradient=np.tensordot(shares, [one.gain_gradient for one in recordings], 1),
        patterns=None,
    )
