"""Posterior modes, and the Gaussian that fits there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize

from alzmodels.amyloid_calcium.inference.priors import Priors

LogLikelihood: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Signed parameters to the log-likelihood and its gradient."""
Density: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Scores to the log posterior and its gradient."""

_WILDEST_SCORE = 30
_FIRST_STEP, _TOLERANCE_SDS = 0.05, 0.05
_MOST_ROUNDS, _SETTLED = 4, 2.0


@dataclass(frozen=True)
class Mode:
    """A mode in the priors' scores. ``root @ root.T`` is the covariance that its curvature implies."""

    scores: np.ndarray
    root: np.ndarray
    log_density: float


def log_density(likelihood: LogLikelihood, priors: Priors, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the log posterior of the scores, up to a constant, and its gradient."""
    if not np.isfinite(scores).all():
        return -np.inf, np.zeros(scores.size)
    with np.errstate(all="ignore"):  # a wild step overflows
        theta, slopes = priors.signed(scores.clip(-_WILDEST_SCORE, _WILDEST_SCORE))
        value, gradient = likelihood(theta)
        if not np.isfinite(value + gradient.sum()):
            return -1e12 * (1 + scores @ scores), -2e12 * scores
    return value - scores @ scores / 2, gradient * slopes - scores


def climb(likelihood: LogLikelihood, priors: Priors, start: Mode) -> Mode:
    """Climb from the mode of a like problem, and keep its ``root``."""

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = log_density(likelihood, priors, start.scores + start.root @ x)
        return -value, -gradient @ start.root

    found = minimize(
        cost, np.zeros(start.scores.size), jac=True, method="BFGS", options={"gtol": _TOLERANCE_SDS}
    )
    return Mode(start.scores + start.root @ found.x, start.root, -float(found.fun))


def _curvature(density: Density, mode: Mode) -> Mode:
    slopes = [density(mode.scores - step)[1] - density(mode.scores + step)[1] for step in mode.root.T]
    within = np.array(slopes) @ mode.root / 2
    inverse = np.linalg.inv(mode.root)
    curvature, axes = np.linalg.eigh(inverse.T @ (within + within.T) @ inverse / 2)
    root = axes / np.sqrt(np.maximum(np.abs(curvature), 1))  # no direction is taken as wider than the prior
    return Mode(mode.scores, root, mode.log_density)


def measure(density: Density, mode: Mode, folded: np.ndarray) -> Mode:
    """Measure the curvature between points on both sides of the mode, along each axis of its ``root``.

    A folded score may fall as its fourth power. Then too short a probe finds too wide a posterior, and too
    long a probe too narrow a one, and the true width is their geometric mean.
    """
    found = _curvature(density, mode)
    ratio = np.where(folded, np.linalg.norm(mode.root, axis=1) / np.linalg.norm(found.root, axis=1), 1)
    if np.abs(np.log(ratio)).max() < np.log(2):
        return found
    return _curvature(density, replace(found, root=np.sqrt(ratio)[:, None] * found.root))


def find_mode(likelihood: LogLikelihood, priors: Priors, start: np.ndarray) -> Mode:
    """Climb from ``start``, in coordinates that are whitened afresh until that gains nothing."""
    mode = Mode(start, _FIRST_STEP * np.eye(start.size), -np.inf)
    for _ in range(_MOST_ROUNDS):
        before = mode
        mode = measure(
            partial(log_density, likelihood, priors), climb(likelihood, priors, mode), priors.folded
        )
        if mode.log_density < before.log_density + _SETTLED:
            break
    return mode
