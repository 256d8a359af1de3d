"""The one optimiser: damped Gauss-Newton steps up to the nearest peak."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alzmodels.dcm.laplace import Point

TOLERANCE_NATS = 0.002
_MAX_ITERATIONS = 500
_SAME_PEAK_NATS = 10.0
_PATIENCE = 4
_HOPELESS = 0.05
_LEAST_DAMPING = 0.5
_SLIGHT_GAIN_NATS = 0.01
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

    def is_near(self, point: Point) -> bool:
        """Whether a point lies on this peak."""
        return self.point.drop_to(point.parameters) < _SAME_PEAK_NATS


def _try_steps(point: Point, damping: float, momentum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the trial steps, and their gains in the log joint."""
    objective, dampings = point.objective, damping * _DAMPINGS
    trials = _TRIALS @ np.array([*map(point.damped_step, dampings), momentum])
    sets = point.parameters + trials
    log_joints = objective.log_joint(sets, objective.likelihood.errors(sets), point.log_precision)
    return trials, np.fmax(log_joints - point.log_joint, 0)  # a trial that diverges gains nothing


def _step(point: Point, damping: float, momentum: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the best trial step, its gain in the log joint, and the damping to try next."""
    trials, gains = _try_steps(point, damping, momentum)
    best, dampings = gains.argmax(), damping * _DAMPINGS
    if not gains[best]:
        return trials[best], 0.0, dampings[-1] * _DAMPINGS[-1] ** 2
    return trials[best], gains[best], dampings[_TRIALS[best, :-1].argmax()]


def glide(point: Point, damping: float, n_steps: int) -> Point:
    """Take a fixed number of steps, each a blend of the trials by their gains.

    A short `climb` ends wherever its choices led, and the least change in the data can alter one. This makes
    no choice, so its end moves smoothly with the data. The damping stays high: where the model misfits,
    lightly damped steps overshoot, and magnify such changes a hundredfold.
    """
    momentum, least_damping = np.zeros_like(point.parameters), damping / 2
    for _ in range(n_steps):
        point.update_noise()
        trials, gains = _try_steps(point, damping, momentum)
        weights = gains**2 / ((gains**2).sum() + _SLIGHT_GAIN_NATS**2)
        # What the trials leave of the weight stays put, and raises the damping.
        log_factor = weights @ np.log(_DAMPINGS)[_TRIALS[:, :-1].argmax(axis=1)] + 3 * (1 - weights.sum())
        damping = max(damping * np.exp(log_factor), least_damping)
        moved = Point(point.objective, point.parameters + weights @ trials, point.log_precision)
        if moved.is_finite:
            point, momentum = moved, weights @ trials
    return point


def climb(
    point: Point,
    tolerance: float = TOLERANCE_NATS,
    damping: float = _LEAST_DAMPING,
    max_iterations: int = _MAX_ITERATIONS,
    rivals: Sequence[Ascent] = (),
    least_damping: float = _LEAST_DAMPING,
) -> Ascent:
    """Climb until no step gains ``tolerance`` nats.

    A step is taken only if it raises the log joint density and the derivatives there are finite.
    The climb is given up once it nears a rival's peak, or gains too slowly to catch the best rival.
    """
    trace, momentum, n_stalled = [], np.zeros_like(point.parameters), 0
    best_rival = max((rival.trace[-1] for rival in rivals), default=-np.inf)
    while True:
        noise_gain = point.update_noise()
        trace.append(point.free_energy)
        if noise_gain < tolerance and (point.promised_gain < tolerance or n_stalled >= _PATIENCE):
            return Ascent(point, trace, converged=True)
        recent_gain = trace[-1] - trace[-1 - _PATIENCE] if len(trace) > _PATIENCE else np.inf
        if len(trace) == max_iterations or abs(recent_gain) < _HOPELESS * (best_rival - trace[-1]):
            break
        if any(rival.is_near(point) for rival in rivals):
            break
        step, gain, damping = _step(point, max(damping, least_damping), momentum)
        n_stalled = n_stalled + 1 if gain < tolerance else 0
        if gain:
            moved = Point(point.objective, point.parameters + step, point.log_precision)
            if moved.is_finite:
                point, momentum = moved, step
            else:
                damping, n_stalled = damping * _DAMPINGS[-1] ** 3, n_stalled + 1
    return Ascent(point, trace, converged=False)
