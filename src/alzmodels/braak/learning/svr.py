"""Support vector regression with a radial kernel, tuned over the paper's grid."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVR

from alzmodels.braak.learning.svr_path import path_errors

_SMALLEST_EXPONENT = -60.0  # below this a kernel entry is nothing, and slow to compute with


@dataclass(frozen=True)
class Grid:
    """Values of C, gamma and epsilon. A path along C ends ``patience`` values after its best."""

    costs: np.ndarray
    gammas: np.ndarray
    epsilons: np.ndarray
    patience: int


FULL_GRID = Grid(2.0 ** np.arange(-5, 15), 2.0 ** np.arange(-12, 3), 2.0 ** np.arange(-7, 1), patience=20)
PRUNED_GRID = Grid(FULL_GRID.costs, FULL_GRID.gammas[::2], 2.0 ** np.array([-5, -2, -1]), patience=3)


@dataclass(frozen=True)
class SupportVectors:
    """A fitted `sklearn.svm.SVR`, as arrays that can be stored."""

    cost: float
    gamma: float
    epsilon: float
    vectors: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        if not len(self.vectors):  # every training row lies inside the tube
            return np.full(len(features), self.intercept)
        return rbf_kernel(features, self.vectors, gamma=self.gamma) @ self.coefficients + self.intercept


def grid_errors(features: np.ndarray, target: np.ndarray, held_out: np.ndarray, grid: Grid) -> np.ndarray:
    """Return the cross-validated mean absolute error of each cell, as `GridSearchCV` would.

    Parameters
    ----------
    held_out : (folds, rows) of bool

    Returns
    -------
    (costs, epsilons, gammas)
        Infinite where a path ended early.
    """
    distances = euclidean_distances(features, squared=True)
    errors = np.full((len(grid.costs), len(grid.epsilons), len(grid.gammas)), np.inf)
    exponent, kernel = np.empty_like(distances), np.empty_like(distances, np.float32)  # libsvm's precision
    for g, gamma in enumerate(grid.gammas):
        np.maximum(np.multiply(distances, -gamma, out=exponent), _SMALLEST_EXPONENT, out=exponent)
        np.exp(exponent, out=kernel)
        for e, epsilon in enumerate(grid.epsilons):
            path, _ = path_errors(
                kernel, np.array(target, float), held_out, grid.costs, epsilon, grid.patience
            )
            errors[: len(path), e, g] = path
    return errors


def fit_svr(features: np.ndarray, target: np.ndarray, held_out: np.ndarray, grid: Grid) -> SupportVectors:
    """Choose the cell with the least inner error, and fit scikit-learn's model there on all the rows."""
    errors = grid_errors(features, target, held_out, grid)
    c, e, g = np.unravel_index(errors.argmin(), errors.shape)
    cost, epsilon, gamma = float(grid.costs[c]), float(grid.epsilons[e]), float(grid.gammas[g])
    model = SVR(C=cost, gamma=gamma, epsilon=epsilon).fit(features, target)
    return SupportVectors(
        cost, gamma, epsilon, model.support_vectors_, model.dual_coef_[0], float(model.intercept_[0])
    )


def compile_search() -> None:
    """Fill numba's cache, so that workers load the solver instead of each compiling it."""
    grid_errors(np.eye(3), np.arange(3.0), np.eye(3, dtype=bool), PRUNED_GRID)
