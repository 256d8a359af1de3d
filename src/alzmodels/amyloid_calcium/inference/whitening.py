"""Coordinates in which a posterior is close to a standard normal, so that a sampler can take long steps."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from alzmodels.amyloid_calcium.inference.modes import Density, Mode, measure

_SKEW_PROBE_SDS = 1.7
_STEEPEST_GATE = 3.0
_DRAWS_PER_SCORE, _MOST_BY_DRAWS = 15, 0.4
_PRIOR_DRAWS = 25
"""The weight of the coordinates so far, when draws refine them."""


@dataclass(frozen=True)
class Straightened:
    """A density whose other scores are measured from the ridge along which they follow the folded ones.

    A likelihood sees a folded score's square, so that ridge is a parabola, which no matrix could whiten.

    A folded score also has a twin mode at minus itself. The density is multiplied by the logistic function
    of ``gates`` times the score, which leaves one mode. That function sums to one over each point and its
    twin, so the law of the parameter does not change.
    """

    density: Density
    bends: np.ndarray
    squares: np.ndarray
    gates: np.ndarray

    @classmethod
    def at(cls, mode: Mode, density: Density, folded: np.ndarray) -> "Straightened":
        precision, bends = np.linalg.inv(mode.root @ mode.root.T), np.zeros(mode.root.shape)
        for score in np.flatnonzero(folded):
            size, reach = abs(mode.scores[score]), precision[score, score] ** -0.5
            ends, axis = np.array([max(size - reach, 0), size + reach]), np.eye(folded.size)[score]
            near, far = (density(mode.scores * (1 - axis) + end * axis)[1][~folded] for end in ends)
            pull = (far - near) / np.diff(ends**2)
            bends[~folded, score] = np.linalg.solve(precision[~folded][:, ~folded], pull)
        sd = np.linalg.norm(mode.root, axis=1)
        # This slope turns twin Gaussians into exactly one of them.
        gates = folded * np.clip(2 * mode.scores / sd, -_STEEPEST_GATE, _STEEPEST_GATE) / sd
        return cls(density, bends, mode.scores**2, gates)

    def scores(self, straight: np.ndarray) -> np.ndarray:
        return straight + (straight**2 - self.squares) @ self.bends.T

    def __call__(self, straight: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.density(self.scores(straight))
        gated = self.gates * straight
        slopes = gradient + 2 * straight * (gradient @ self.bends) + self.gates * expit(-gated)
        return value + log_expit(gated).sum(), slopes


@dataclass(frozen=True)
class Whitened:
    """A density at ``x``, where ``centre + root @ x`` are the scores with their skew (``lean``) taken out."""

    density: Straightened
    mode: np.ndarray
    sd: np.ndarray
    lean: np.ndarray
    centre: np.ndarray
    root: np.ndarray

    @classmethod
    def at(cls, mode: Mode, plain: Density, folded: np.ndarray) -> "Whitened":
        """Measure each skew from the slopes on both sides of the mode, along that score's ridge."""
        density = Straightened.at(mode, plain, folded)
        root = mode.root - 2 * density.bends * mode.scores @ mode.root
        mode = measure(density, replace(mode, root=root), folded)
        sd = np.linalg.norm(mode.root, axis=1)
        ridges = _SKEW_PROBE_SDS * mode.root @ mode.root.T / sd[:, None]
        cubic = [(density(mode.scores + d)[1] + density(mode.scores - d)[1]) @ d for d in ridges]
        lean = np.clip(np.nan_to_num(cubic) * 2 / 3 / _SKEW_PROBE_SDS**3, -0.3, 0.3)
        return cls(density, mode.scores, sd, lean, np.zeros(sd.size), mode.root / sd[:, None])

    def of(self, plain: Density) -> "Whitened":
        """Return another density of the scores in these coordinates."""
        return replace(self, density=replace(self.density, density=plain))

    def scores(self, x: np.ndarray) -> np.ndarray:
        point = self.centre + x @ self.root.T
        return self.density.scores(self.mode + self.sd * (point + self.lean * (np.hypot(point, 2) - 2)))

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        point = self.centre + self.root @ x
        reach = np.hypot(point, 2)
        value, gradient = self.density(self.mode + self.sd * (point + self.lean * (reach - 2)))
        stretch = 1 + self.lean * point / reach
        jacobian_slope = 4 * self.lean / reach**3 / stretch
        return value + np.log(stretch).sum(), (gradient * self.sd * stretch + jacobian_slope) @ self.root

    def refined(self, draws: np.ndarray, gradients: np.ndarray) -> "Whitened":
        """Whiten by draws and the gradients at them, which together fix a Gaussian exactly."""
        trust, identity = len(draws) / (len(draws) + _PRIOR_DRAWS), np.eye(self.sd.size)
        spread, pull = (trust * np.cov(x.T) + (1 - trust) * identity for x in (draws, gradients))
        half, inverse_half = _power(pull, 0.5), _power(pull, -0.5)
        covariance = inverse_half @ _power(half @ spread @ half, 0.5) @ inverse_half
        # Where the posterior is not Gaussian, the draws alone say how far a trajectory must reach.
        by_draws = min(len(draws) / (len(draws) + _DRAWS_PER_SCORE * self.sd.size), _MOST_BY_DRAWS)
        covariance += (spread - covariance) * by_draws
        mean = draws.mean(axis=0) + covariance @ gradients.mean(axis=0)
        return replace(self, centre=self.centre + self.root @ mean, root=self.root @ _power(covariance, 0.5))

    def slopes_carried_over(self, gradients: np.ndarray, old: "Whitened") -> np.ndarray:
        """Return gradients in the coordinates of an earlier refinement in these."""
        return gradients @ np.linalg.solve(old.root, self.root)

    def carried_over(self, x: np.ndarray, old: "Whitened") -> np.ndarray:
        """Return points of an earlier refinement in these coordinates."""
        return (old.centre + x @ old.root.T - self.centre) @ np.linalg.inv(self.root).T


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return (axes * np.maximum(values, 1e-12) ** exponent) @ axes.T
