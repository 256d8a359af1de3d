"""Uncertainty of held-out statistics, from a bootstrap over people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from alzmodels.braak.preparation.confounding import flexible_design

RESAMPLES = 1000
CROSS_VALIDATION_WIDENING = np.sqrt(2)
"""How much wider a cross-validated statistic varies than a bootstrap of fixed predictions suggests.

Each of two people in different folds helps to predict the other, so their product enters the
statistic twice. For a linear smoother with no signal that doubles the variance. With a strong
signal the factor is nearer one, and the intervals are cautious.
"""

_NEARLY_ONE = 1 - 1e-9
_SMALLEST_ERROR = 1e-100


@dataclass(frozen=True)
class Estimate:
    """A value, its 95% interval, and the one-sided p-value for its being above zero."""

    value: float
    lower: float
    upper: float
    p_value: float


class Bootstrap:
    """Resamples of people, as weights on scans. ``widening`` multiplies every standard error."""

    def __init__(self, person: np.ndarray, seed: int, widening: float = CROSS_VALIDATION_WIDENING) -> None:
        people, numbered = np.unique(person, return_inverse=True)
        self.people, self.widening = len(people), widening
        rng = np.random.default_rng(seed)
        self._weights = np.ones((1 + RESAMPLES, len(person)))  # the first is the sample itself
        for row in self._weights[1:]:
            row[:] = np.bincount(rng.integers(self.people, size=self.people), minlength=self.people)[numbered]
        self._weights /= self._weights.sum(axis=1, keepdims=True)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of (scans, ...) in the sample, and then in each resample."""
        return self._weights @ values

    def areas(self, predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the area under the ROC curve likewise. It is NaN in a resample that has one class."""
        cases = self.means(target)
        rank = (self._weights * self._ranks(predicted)) @ target
        both = cases * (1 - cases)
        return (rank - cases**2 / 2) / np.where(both > 1e-12, both, np.nan)

    def summarise(self, draws: np.ndarray) -> Estimate:
        """Turn a statistic's value in the sample and the resamples into an estimate."""
        resampled = draws[1:][np.isfinite(draws[1:])]
        return self._estimate(draws[0], resampled.std() if len(resampled) else np.nan, self.people - 1)

    def error_bounds(self, draws: np.ndarray) -> tuple[float, float]:
        """Return the interval of a size of error. It is formed on the log scale, as such sizes are skewed."""
        found = self.summarise(np.log(np.maximum(draws, _SMALLEST_ERROR)))
        return np.exp(found.lower), np.exp(found.upper)

    def area_bounds(self, draws: np.ndarray, target: np.ndarray) -> tuple[float, float]:
        """Return the interval of an area under the ROC curve, which is formed on the logit scale."""
        found = self.summarise(draws)
        area = np.clip(found.value, 1 - _NEARLY_ONE, _NEARLY_ONE)
        margin = (found.upper - found.value) / (area * (1 - area))
        lower, upper = special.expit(special.logit(area) + np.array([-margin, margin]))
        # Resamples of classes that lie wholly apart all agree. But n disjoint pairs are all in order with a
        # chance of area**n, so a sample can prove no more than this.
        provable = 0.025 ** (1 / max(self.people * min(target.mean(), 1 - target.mean()), 1))
        return min(lower, provable, found.value), max(upper, 1 - provable, found.value)

    def mean(self, values: np.ndarray) -> Estimate:
        return self.summarise(self.means(values))

    def spearman(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        return self._correlation(self._ranks(first), self._ranks(second), lost=0)

    def partial_spearman(self, first: np.ndarray, second: np.ndarray, covariates: pd.DataFrame) -> Estimate:
        """Correlate what is left of both sides' ranks once the covariates are regressed out."""
        design = flexible_design(covariates)
        ranks = stats.rankdata([first, second], axis=1).T
        coefficients, _, rank, _ = np.linalg.lstsq(design, ranks)
        residuals = (ranks - design @ coefficients) / len(ranks)
        return self._correlation(residuals[:, 0], residuals[:, 1], lost=int(rank) - 1)

    def _ranks(self, values: np.ndarray) -> np.ndarray:
        """Return each scan's mid-rank in every resample, as a share, from one sort."""
        order = np.argsort(values)
        below = np.pad(self._weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        first, last = (np.searchsorted(values[order], values, side) for side in ("left", "right"))
        return (below[:, first] + below[:, last]) / 2

    def _correlation(self, first: np.ndarray, second: np.ndarray, lost: int) -> Estimate:
        a, b = (values - np.sum(self._weights * values, axis=1, keepdims=True) for values in (first, second))
        ab, aa, bb = (np.einsum("ri,ri,ri->r", self._weights, x, y) for x, y in ((a, b), (a, a), (b, b)))
        varies = np.minimum(aa, bb) > 1e-20
        z = np.arctanh((varies * ab / np.sqrt(np.where(varies, aa * bb, 1))).clip(-_NEARLY_ONE, _NEARLY_ONE))
        freedom = max(self.people - 3 - lost, 1)
        # A small sample's bootstrap often understates the error, so Fisher's own is the floor.
        error = max(z[1:].std() * np.sqrt((self.people - 3) / freedom), 1 / np.sqrt(freedom))
        found = self._estimate(z[0], error, freedom)
        return Estimate(np.tanh(found.value), np.tanh(found.lower), np.tanh(found.upper), found.p_value)

    def _estimate(self, value: float, error: float, freedom: int) -> Estimate:
        error *= self.widening
        margin = error * special.stdtrit(freedom, 0.975)
        return Estimate(
            value, value - margin, value + margin, special.stdtr(freedom, -value / error) if error else 1.0
        )
