"""Classical tests of mismatch amplitudes, as contrasts of a linear model. Intervals are 95% and two-sided."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from alzmodels.errors import InputError

_OUTLYING_DEVIATIONS = 3.0
_NEGLIGIBLE = 1e-8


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
    return between_people(np.ones((len(a), 1)), a - b, np.ones(1), np.zeros(len(a), int))


def independent_test(a: np.ndarray, b: np.ndarray) -> Comparison:
    """Test ``mean(a) - mean(b)`` between people, by Welch's test."""
    arms = np.repeat([0, 1], [len(a), len(b)])
    return between_people(np.eye(2)[arms], np.append(a, b), np.array([1.0, -1.0]), arms)


def between_people(
    design: np.ndarray, values: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> Comparison:
    """Test a contrast of the least-squares fit to one value for each person.

    Each of ``groups`` has its own variance, and the degrees of freedom are Satterthwaite's. With two arms
    and nothing else in the design this is Welch's test; with one group, Student's or the test of a slope.
    The effect size is in residual SDs.
    """
    basis, influence, residuals = _fit(design, values, weights)
    freedom = np.bincount(groups, 1 - (basis**2).sum(axis=1))
    reach, squares = np.bincount(groups, influence**2), np.bincount(groups, residuals**2)
    counted = reach > _NEGLIGIBLE * reach.sum()
    if (freedom[counted] < 1 - _NEGLIGIBLE).any():
        raise InputError("It has too few people for its covariates.")
    parts = reach[counted] * squares[counted] / freedom[counted]
    dof = parts.sum() ** 2 / (parts**2 / freedom[counted]).sum()
    spread = np.sqrt(squares.sum() / freedom.sum())
    return _comparison(influence @ values, parts.sum(), dof, spread, len(values))


def within_people(
    design: np.ndarray, values: np.ndarray, weights: np.ndarray, people: np.ndarray
) -> Comparison:
    """Test a contrast of the least-squares fit in which each person has their own level.

    The variance is the bias-reduced sandwich over people, with its degrees of freedom (Bell and McCaffrey,
    2002). Where everyone has every arm and nothing else is in the design, this is the paired t-test.
    """
    members = [np.flatnonzero(people == person) for person in np.unique(people)]
    centred = np.column_stack([values, design]).astype(float)
    for rows in members:
        centred[rows] -= centred[rows[0]]  # first, so that what a person never changes is exactly zero
        centred[rows] -= centred[rows].mean(axis=0)
    basis, influence, residuals = _fit(centred[:, 1:], centred[:, 0], weights)
    scores, sizes, shared = [], [], []
    for rows in members:
        inflated = _inverse_root(np.eye(len(rows)) - basis[rows] @ basis[rows].T) @ influence[rows]
        scores.append(inflated @ residuals[rows])
        sizes.append(inflated @ inflated)
        shared.append(inflated @ basis[rows])
    covariance = np.diag(sizes) - np.inner(shared, shared)  # of the scores, were errors alike and independent
    variance, n = float(np.sum(np.square(scores))), int((np.array(sizes) > _NEGLIGIBLE * sum(sizes)).sum())
    if not variance:
        raise InputError("It has too few people for its covariates.")
    dof = np.trace(covariance) ** 2 / (covariance**2).sum()
    return _comparison(influence @ values, variance, dof, np.sqrt(n * variance), n)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Correct p-values for their number, by Holm's step-down method."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)[np.argsort(order)]


def _fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a basis of the design's columns, each value's weight in the contrast, and the residuals."""
    scale = np.linalg.norm(design, axis=0)
    scale[scale == 0] = 1.0
    basis, strengths, axes = np.linalg.svd(design / scale, full_matrices=False)
    rank = int((strengths > _NEGLIGIBLE).sum())
    basis, strengths, axes, weights = basis[:, :rank], strengths[:rank], axes[:rank], weights / scale
    if np.linalg.norm(axes.T @ axes @ weights - weights) > 1e-6 * np.linalg.norm(weights):
        raise InputError("Its effect cannot be told from those of the other covariates.")
    residuals = values - basis @ (basis.T @ values)
    if np.linalg.norm(residuals) <= _NEGLIGIBLE * np.linalg.norm(values):
        raise InputError("The amplitudes do not vary.")
    return basis, basis @ (axes @ weights / strengths), residuals


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    strengths, axes = np.linalg.eigh(matrix)
    kept = strengths > _NEGLIGIBLE
    return axes[:, kept] / np.sqrt(strengths[kept]) @ axes[:, kept].T


def _comparison(estimate: float, variance: float, dof: float, spread: float, n: int) -> Comparison:
    error = np.sqrt(variance)
    t, margin = estimate / error, stats.t.ppf(0.975, dof) * error
    p = 2 * stats.t.sf(abs(t), dof)
    return Comparison(estimate, estimate - margin, estimate + margin, t, dof, p, estimate / spread, n)
