"""An interval for one person's outcome, from the errors made on held-out people (conformal prediction)."""

from dataclasses import dataclass

import numpy as np

COVERAGE = 0.95

_MIN_SCANS_FOR_SPREAD = 100
_LEAST_SPREAD = 0.25  # of the average error
_PILED_SHARE = 0.03


@dataclass(frozen=True)
class ErrorBands:
    """Quantiles of held-out errors, each divided by the size of error that is usual at its prediction.

    Attributes
    ----------
    intercept, slope, least
        The usual absolute error is a line in the prediction, with a floor.
    lowest, highest
        The ends of the outcome's scale, infinite where none is known.
    """

    below: float
    above: float
    intercept: float
    slope: float
    least: float
    lowest: float
    highest: float

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        usual = np.maximum(self.intercept + self.slope * predicted, self.least)
        lower, upper = predicted + self.below * usual, predicted + self.above * usual
        return lower.clip(self.lowest, self.highest), upper.clip(self.lowest, self.highest)


def fit_bands(
    predicted: np.ndarray, target: np.ndarray, scale: tuple[float, float] | None = None
) -> ErrorBands:
    """Learn 95% bands from held-out predictions. With no known ``scale``, a piled-up extreme is its end."""
    errors = target - predicted
    typical = float(np.abs(errors).mean()) or 1.0
    slope, intercept = 0.0, typical
    if len(errors) >= _MIN_SCANS_FOR_SPREAD and np.ptp(predicted) > 0:
        slope, intercept = map(float, np.polyfit(predicted, np.abs(errors), 1))
    least = _LEAST_SPREAD * typical
    scaled = errors / np.maximum(intercept + slope * predicted, least)
    # Weibull's positions are those at which a further error falls outside with just this chance.
    below, above = np.quantile(scaled, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
    ends = scale or [
        end if np.sum(target == end) > max(_PILED_SHARE * len(target), 2) else unbounded
        for end, unbounded in ((target.min(), -np.inf), (target.max(), np.inf))
    ]
    return ErrorBands(*map(float, (below, above, intercept, slope, least, *ends)))


def held_out_bands(
    predicted: np.ndarray, target: np.ndarray, folds: np.ndarray, scale: tuple[float, float] | None = None
) -> np.ndarray:
    """Return each scan's bounds (2, scans), from the errors of the other ``folds`` (folds, scans)."""
    bounds = np.empty((2, len(target)))
    for test in folds:
        bounds[:, test] = fit_bands(predicted[~test], target[~test], scale).around(predicted[test])
    return bounds
