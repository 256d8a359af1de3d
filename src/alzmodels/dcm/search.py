"""The one optimiser: damped Gauss-Newton steps from several starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from alzmodels.dcm.laplace import Objective, Point

TOLERANCE_NATS = 0.002
_SCOUTING_TOLERANCE_NATS = 0.1
_MAX_ITERATIONS = 500
_SAME_PEAK_NATS = 10.0
_COLD_DAMPING = 300.0
_DAMPINGS = np.array([1 / 6, 1, 6])
# Trial steps run side by side, so eight cost no more than one. Each is a mixture of the steps at
# the three dampings and of the previous step, whose momentum carries the search along curved valleys.
_TRIALS = np.array(
    [
        [1.0, 0.0, 0.0, 0.0],
        [0.0, 1.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0],
        [0.6, 0.0, 0.0, 0.0],
        [1.6, 0.0, 0.0, 0.0],
        [1.0, 0.0, 0.0, 0.3],
        [0.0, 1.0, 0.0, 0.5],
        [0.0, 1.0, 0.0, 1.0],
    ]
)


@dataclass(frozen=True)
class Ascent:
    """Where a climb ended, and the free energy at each iteration."""

    point: Point
    trace: list[float]
    converged: bool


def _step(
    point: Point, gradient: np.ndarray, damping: float, momentum: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Return the best trial step, its gain in the log joint, and the damping to try next."""
    objective, dampings = point.objective, damping * _DAMPINGS
    steps = [
        lapack.dposv(point.curvature + each * objective.prior_precision, gradient)[1] for each in dampings
    ]
    trials = _TRIALS @ np.array([*steps, momentum])
    sets = point.parameters + trials
    gains = (
        objective.log_joint(sets, objective.likelihood.errors(sets), point.log_precision) - point.log_joint
    )
    best = np.argmax(np.where(np.isfinite(gains), gains, -np.inf))
    if not gains[best] > 0:
        return trials[best], 0.0, dampings[-1] * _DAMPINGS[-1] ** 2
    return trials[best], gains[best], max(dampings[_TRIALS[best, :-1].argmax()], 0.5)


def climb(
    point: Point, tolerance: float = TOLERANCE_NATS, damping: float = 0.5, peaks: Sequence[Point] = ()
) -> Ascent:
    """Climb until a step gains under ``tolerance`` nats, or until it is plain that one of ``peaks`` is next.

    A step is taken only if it raises the log joint density and its derivatives are finite.
    """
    trace, momentum, n_stalled = [], np.zeros_like(point.parameters), 0
    for _ in range(_MAX_ITERATIONS):
        noise_gain = point.update_noise()
        trace.append(point.free_energy)
        gradient = point.gradient
        promised = gradient @ point.covariance @ gradient / 2
        if (promised < tolerance or n_stalled >= 3) and noise_gain < tolerance:
            return Ascent(point, trace, converged=True)
        if any(peak.drop_to(point.parameters) < _SAME_PEAK_NATS for peak in peaks):
            break
        step, gain, damping = _step(point, gradient, damping, momentum)
        n_stalled = n_stalled + 1 if gain < tolerance else 0
        if gain > 0:
            moved = Point(point.objective, point.parameters + step, point.log_precision)
            if moved.is_finite:
                point, momentum = moved, step
            else:
                damping *= _DAMPINGS[-1] ** 3
    return Ascent(point, trace, converged=False)


def scout(objective: Objective, starts: Iterable[np.ndarray]) -> list[Ascent]:
    """Climb roughly from each start that can be simulated. The highest free energy comes first."""
    ascents: list[Ascent] = []
    for start in starts:
        silent = Point(objective, start, np.zeros(len(objective.likelihood.data.conditions)))
        if not silent.is_finite:
            continue
        # With no moments yet, the first undamped step is their ridge regression.
        silent.update_noise()
        point = Point(objective, start + silent.covariance @ silent.gradient, silent.log_precision)
        if point.is_finite:
            peaks = [ascent.point for ascent in ascents if ascent.converged]
            ascents.append(climb(point, _SCOUTING_TOLERANCE_NATS, _COLD_DAMPING, peaks))
    return sorted(ascents, key=lambda ascent: -ascent.trace[-1])
