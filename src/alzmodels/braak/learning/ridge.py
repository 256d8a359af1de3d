"""Ridge regression with room for a few large effects: the linear model that the others have to beat.

    y = X (b + e_1 + ... + e_L) + noise,   b ~ N(0, ratio * noise variance * I)

Each ``e`` is nothing, or an effect of one feature (Wang, Sarkar, Carbonetto and Stephens, JRSS B 2020).
They are fitted in turn for every ratio at once, and the fits are averaged by their evidence.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf, softmax

SINGLE_EFFECTS = 8
EFFECT_SD = 0.2
"""The least prior SD of a single effect, in SDs of the noise for each SD of the feature."""
SAME_DIRECTION = 0.9
"""The prior chance that a single region acts in the direction in which its global level does."""

# The variance that all the small effects together explain, over the noise's. No effect gets half the prior.
_DENSE_SHARES = np.append(0, np.logspace(-2, 2, 13))
_DENSE_PRIOR = np.append(0.5, np.full(13, 0.5 / 13))
_EFFECT_CHANCE = 0.15
_SWEEPS = 4


@dataclass(frozen=True)
class Line:
    penalty: float
    slopes: np.ndarray
    intercept: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        return features @ self.slopes + self.intercept


def fit_ridge(
    features: np.ndarray,
    target: np.ndarray,
    freedom: int,
    leaning: np.ndarray | float = 0.0,
    least_noise: float = 0.0,
    effects: int = SINGLE_EFFECTS,
) -> Line:
    """Return the posterior mean slopes, and the likeliest penalty, which may be infinite.

    Parameters
    ----------
    features : (rows, features)
        Of unit variance. Whatever is not penalised has been regressed out of them and of ``target``.
    freedom
        The rows, less the number of terms regressed out.
    leaning : (features,)
        The sign that each feature's single effect is expected to have, or zero.
    least_noise
        A floor on the noise variance. A yes or no has a known one, which a near-perfect fit understates.
    """
    width = features.shape[1]
    squares, axes = _spectrum(features)
    if not len(squares) or not target.any():
        return Line(np.inf, np.zeros(width), 0.0)
    seen = (target @ features) @ axes / squares  # the least-squares slopes, along the principal axes
    unreachable = max(target @ target - squares @ seen**2, 0)
    ratios = _DENSE_SHARES[:, None] / width
    precision = squares / (1 + ratios * squares)  # with the small effects integrated out
    information = precision @ (axes**2).T + 1e-300
    misfit = unreachable + precision @ seen**2
    noise = np.maximum(misfit[:, None] / freedom, least_noise)

    singles = np.zeros((effects, len(ratios), len(squares)))
    sizes = np.full((effects, len(ratios), 1), EFFECT_SD**2)
    spreads, divergences = np.zeros((2, effects, len(ratios)))
    means = np.zeros((effects, len(ratios), width))
    for _ in range(_SWEEPS):
        for effect in range(effects):
            left = seen - singles.sum(axis=0) + singles[effect]
            pull = (precision * left) @ axes.T
            chance, mean, square, evidence = _single_effect(pull, information, noise, sizes[effect], leaning)
            means[effect] = chance * mean
            singles[effect] = means[effect] @ axes
            expected = np.sum(chance * square * information, axis=1)
            spreads[effect] = expected - np.sum(precision * singles[effect] ** 2, axis=1)
            fit = (np.sum(means[effect] * pull, axis=1) - expected / 2) / noise[:, 0]
            divergences[effect] = fit - evidence
            size = np.sum(chance * square, axis=1, keepdims=True) / noise
            sizes[effect] = np.maximum(size, EFFECT_SD**2)
        left = seen - singles.sum(axis=0)
        misfit = unreachable + np.sum(precision * left**2, axis=1) + spreads.sum(axis=0)
        misfit = np.maximum(misfit, 1e-10 * target @ target)
        noise = np.maximum(misfit[:, None] / freedom, least_noise)

    deviance = freedom * np.log(noise[:, 0]) + misfit / noise[:, 0] + np.log1p(ratios * squares).sum(axis=1)
    weights = softmax(np.log(_DENSE_PRIOR) - deviance / 2 - divergences.sum(axis=0))
    slopes = means.sum(axis=0) + (ratios * precision * left) @ axes.T
    likeliest = float(ratios[weights.argmax(), 0])
    return Line(1 / likeliest if likeliest else np.inf, weights @ slopes, 0.0)


def direction_odds(z: np.ndarray, leaning: np.ndarray | float) -> np.ndarray:
    """Return the factor by which a prior that leans one way changes the evidence for an effect."""
    return 1 + (2 * SAME_DIRECTION - 1) * leaning * erf(z / np.sqrt(2))


def _spectrum(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values that are not zero, and their axes (features, values)."""
    wide = features.shape[1] > len(features)
    squares, vectors = np.linalg.eigh(features @ features.T if wide else features.T @ features)
    kept = squares > 1e-9 * squares.max(initial=0)
    squares, vectors = squares[kept], vectors[:, kept]
    return squares, features.T @ vectors / np.sqrt(squares) if wide else vectors


def _single_effect(
    pull: np.ndarray,
    information: np.ndarray,
    noise: np.ndarray,
    size: np.ndarray,
    leaning: np.ndarray | float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each feature's chance of being the effect, its mean and mean square if so, and the evidence."""
    variance = 1 / (information + 1 / size)
    mean = variance * pull
    log_odds = (np.log(variance / size) + mean * pull / noise) / 2
    log_odds += np.log(
        _EFFECT_CHANCE / pull.shape[1] * direction_odds(mean / np.sqrt(variance * noise), leaning)
    )
    largest = np.maximum(log_odds.max(axis=1, keepdims=True), 0)
    odds = np.exp(log_odds - largest)
    total = odds.sum(axis=1, keepdims=True) + (1 - _EFFECT_CHANCE) * np.exp(-largest)
    return odds / total, mean, mean**2 + variance * noise, (np.log(total) + largest)[:, 0]
