"""Classical tests of mismatch amplitudes. Intervals are 95% and two-sided."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

_OUTLYING_DEVIATIONS = 3.0


@dataclass(frozen=True)
class Comparison:
    """``p`` is two-tailed. ``effect_size`` is Cohen's d (of the differences, when paired) or Pearson's r."""

    estimate: float
    lower: float
    upper: float
    t: float
    dof: float
    p: float
    effect_size: float
    n: int


def is_outlying(values: np.ndarray) -> np.ndarray:
    """Mark values more than three scaled median absolute deviations from the median."""
    limit = _OUTLYING_DEVIATIONS * stats.median_abs_deviation(values, scale="normal")
    return (np.abs(values - np.median(values)) > limit) & (limit > 0)


def paired_test(a: np.ndarray, b: np.ndarray) -> Comparison:
    """Test ``a - b`` within people."""
    differences = a - b
    return _comparison(stats.ttest_rel(a, b), differences.mean(), differences.std(ddof=1), len(a))


def independent_test(a: np.ndarray, b: np.ndarray, *, equal_variance: bool = False) -> Comparison:
    """Test ``mean(a) - mean(b)`` between people: Welch's test, or Student's."""
    n = len(a) + len(b)
    pooled_sd = np.sqrt((len(a) * a.var() + len(b) * b.var()) / (n - 2))
    return _comparison(stats.ttest_ind(a, b, equal_var=equal_variance), a.mean() - b.mean(), pooled_sd, n)


def regression(x: np.ndarray, y: np.ndarray) -> Comparison:
    """Test the least-squares slope of ``y`` on ``x``."""
    line, dof = stats.linregress(x, y), len(x) - 2
    margin = stats.t.ppf(0.975, dof) * line.stderr
    t = line.slope / line.stderr
    return Comparison(
        line.slope, line.slope - margin, line.slope + margin, t, dof, line.pvalue, line.rvalue, len(x)
    )


def _comparison(test: Any, estimate: float, sd: float, n: int) -> Comparison:
    lower, upper = test.confidence_interval()
    return Comparison(estimate, lower, upper, test.statistic, test.df, test.pvalue, estimate / sd, n)
