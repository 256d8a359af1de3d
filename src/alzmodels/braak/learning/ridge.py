"""Ridge regression with its penalty tuned: the simple model that the others have to beat."""

from dataclasses import dataclass

import numpy as np

PENALTIES = np.logspace(-2, 5, 29)


@dataclass(frozen=True)
class Line:
    penalty: float
    slopes: np.ndarray
    intercept: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        return features @ self.slopes + self.intercept


def _path(features: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return slopes (features, penalties) and intercepts for every penalty, from one decomposition."""
    centre = features.mean(axis=0)
    left, singular, right = np.linalg.svd(features - centre, full_matrices=False)
    shrunk = (singular * (left.T @ (target - target.mean())))[:, None] / (singular[:, None] ** 2 + PENALTIES)
    slopes = right.T @ shrunk
    return slopes, target.mean() - centre @ slopes


def fit_ridge(features: np.ndarray, target: np.ndarray, held_out: np.ndarray) -> Line:
    """Choose the penalty with the least squared error over the folds in ``held_out`` (folds, rows)."""
    errors = np.zeros(len(PENALTIES))
    for test in held_out:
        slopes, intercepts = _path(features[~test], target[~test])
        errors += np.mean((features[test] @ slopes + intercepts - target[test, None]) ** 2, axis=0)
    best = errors.argmin()
    slopes, intercepts = _path(features, target)
    return Line(float(PENALTIES[best]), slopes[:, best], float(intercepts[best]))
