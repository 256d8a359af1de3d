"""Regression through a link, with each block of terms shrunk as far as the data ask (empirical Bayes)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

_ROUNDS = 8
_PRIOR_FREEDOM = 0.5  # how much a block's guessed size counts, in observed coefficients
_SMALLEST_WEIGHT = 1e-3
_SMALLEST_DISPERSION = 1e-12


@dataclass(frozen=True)
class Link:
    """Maps a linear predictor into the training outcome's range: along a line, or a logistic curve."""

    lowest: float
    highest: float
    logistic: bool

    def share(self, target: np.ndarray) -> np.ndarray:
        return (target - self.lowest) / (self.highest - self.lowest or 1.0)

    def outcome(self, linear: np.ndarray) -> np.ndarray:
        share = expit(linear) if self.logistic else linear.clip(0, 1)
        return self.lowest + (self.highest - self.lowest) * share

    def linearise(self, linear: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and residuals of one step of iteratively reweighted least squares."""
        if not self.logistic:
            return np.ones(len(target)), self.share(target) - linear
        expected = expit(linear)
        weights = np.maximum(expected * (1 - expected), _SMALLEST_WEIGHT)
        return weights, (self.share(target) - expected) / weights


@dataclass(frozen=True)
class Blocks:
    """Which block each column is in, and a guess at its coefficient, in SDs of the outcome."""

    numbers: np.ndarray
    guesses: np.ndarray

    def __getitem__(self, columns: np.ndarray) -> "Blocks":
        return Blocks(self.numbers[columns], self.guesses[columns])

    def with_column(self, guess: float) -> "Blocks":
        number = self.numbers.max(initial=-1) + 1
        return Blocks(np.append(self.numbers, number), np.append(self.guesses, guess))


def fit_glm(
    design: np.ndarray, blocks: Blocks, target: np.ndarray, link: Link, offset: np.ndarray | float = 0.0
) -> tuple[float, np.ndarray]:
    """Return the intercept and coefficients (columns,), at their posterior mode.

    The coefficients of a block share a normal prior, whose variance follows MacKay's (1992) update.
    """
    share = link.share(target)
    design = np.column_stack([np.ones(len(design)), design])
    mean = share.mean().clip(_SMALLEST_WEIGHT, 1 - _SMALLEST_WEIGHT)
    slope = mean * (1 - mean) if link.logistic else 1.0
    total = max(share.var(), _SMALLEST_DISPERSION)
    guessed = blocks.guesses**2 * total / slope**2
    variances, dispersion = guessed, total / slope
    two_valued = link.logistic and np.isin(share, (0, 1)).all()
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = logit(mean) if link.logistic else mean
    same_block = blocks.numbers[:, None] == blocks.numbers
    for _ in range(_ROUNDS):
        fitted = design @ coefficients
        weights, residuals = link.linearise(fitted + offset, target)
        weighted = design.T * (weights / dispersion)
        covariance = np.linalg.inv(weighted @ design + np.diag(np.append(0, 1 / variances)))
        coefficients = covariance @ (weighted @ (fitted + residuals))
        learnt = 1 - covariance.diagonal()[1:] / variances
        variances = (same_block @ coefficients[1:] ** 2 + _PRIOR_FREEDOM * guessed) / (
            same_block @ learnt + _PRIOR_FREEDOM
        )
        if not two_valued:  # whose variance follows from its mean
            squares = weights @ (fitted + residuals - design @ coefficients) ** 2
            dispersion = max(squares / max(len(target) - 1 - learnt.sum(), 1), 1e-8 * total)
    return float(coefficients[0]), coefficients[1:]
