"""Posterior modes, and the Gaussian that fits there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize

from alzmodels.amyloid_calcium.inference.priors import Priors

LogLikelihood: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Signed parameters to the log-likelihood and its gradient."""


@dataclass(frozen=True)
class Mode:
    """A mode in the priors' scores. ``root @ root.T`` is the covariance that its curvature implies."""

    scores: np.ndarray
    root: np.ndarray
    log_density: float


def find_mode(
    likelihood: LogLikelihood, priors: Priors, start: np.ndarray, root: np.ndarray | None = None
) -> Mode:
    """Climb from ``start``. Given the ``root`` of a like problem, use it instead of measuring one."""

    def cost(scores: np.ndarray) -> tuple[float, np.ndarray]:
        theta = priors.signed(np.clip(scores, -50, 50))
        value, gradient = likelihood(theta)
        if not np.isfinite(value + gradient.sum()):
            return 1e12 * (1 + scores @ scores), 2e12 * scores
        return scores @ scores / 2 - value, scores - gradient * priors.slopes(theta)

    basis = 0.02 * np.eye(start.size) if root is None else root

    def whitened(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost(start + basis @ x)
        return value, gradient @ basis

    tolerance = 1e-3 if root is None else 0.05
    found = minimize(whitened, np.zeros(start.size), jac=True, method="BFGS", options={"gtol": tolerance})
    scores = start + basis @ found.x
    if root is None:
        step = 1e-3
        hessian = np.array([cost(scores + e)[1] - cost(scores - e)[1] for e in step * np.eye(start.size)])
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / (4 * step))
        root = axes / np.sqrt(np.maximum(curvature, 1))  # no direction is taken as wider than the prior
    return Mode(scores, root, -float(found.fun))
