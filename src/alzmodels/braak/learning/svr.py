"""Support vector regression with a radial kernel, tuned over the paper's grid."""

from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVR

from alzmodels.braak.learning.svr_path import path_errors

_SMALLEST_EXPONENT = -60.0  # below this a kernel entry is nothing, and slow to compute with
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Grid:
    """Values of C, gamma and epsilon. A path along C ends ``patience`` values after its best.

    The search sees at most ``most_rows``, and the chosen model three times as many, because time and
    memory grow with their square.
    """

    costs: np.ndarray
    gammas: np.ndarray
    epsilons: np.ndarray
    patience: int
    most_rows: int = 2**16 - 1


FULL_GRID = Grid(2.0 ** np.arange(-5, 15), 2.0 ** np.arange(-12, 3), 2.0 ** np.arange(-7, 1), patience=20)
PRUNED_GRID = Grid(
    FULL_GRID.costs, FULL_GRID.gammas[::2], 2.0 ** np.array([-5, -2, -1]), patience=3, most_rows=1500
)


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
        return _kernel_sums(features, self.vectors, self.coefficients, self.gamma) + self.intercept


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = first @ (-2 * second.T)
    squares += np.sum(first**2, axis=1)[:, None]
    squares += np.sum(second**2, axis=1)
    return np.maximum(squares, 0, out=squares)


def _kernel_sums(features: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: float) -> np.ndarray:
    """Return the radial kernel times ``weights``, without ever holding the whole kernel."""
    parts = np.split(features, range(_ROWS_AT_ONCE, len(features), _ROWS_AT_ONCE))
    return np.concatenate([np.exp(-gamma * _squared_distances(part, vectors)) @ weights for part in parts])


def search_grid(
    features: np.ndarray, target: np.ndarray, held_out: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cross-validated mean absolute error of each cell, as `GridSearchCV` would.

    Parameters
    ----------
    held_out : (folds, rows) of bool

    Returns
    -------
    errors : (costs, epsilons, gammas)
        Infinite where a path ended early.
    duals : (epsilons, gammas, folds, rows)
        The coefficients of each fold's model, at the best cost of each path.
    """
    distances = _squared_distances(features, features)
    np.fill_diagonal(distances, 0)
    errors = np.full((len(grid.costs), len(grid.epsilons), len(grid.gammas)), np.inf)
    duals = np.empty((*errors.shape[1:], *held_out.shape))
    kernel = np.empty_like(distances, np.float32)  # libsvm's precision
    target, held_out = np.array(target, float), np.ascontiguousarray(held_out)
    for g, gamma in enumerate(grid.gammas):
        for start in range(0, len(kernel), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            np.exp(np.maximum(-gamma * distances[rows], _SMALLEST_EXPONENT), out=kernel[rows])
        for e, epsilon in enumerate(grid.epsilons):
            path, _, duals[e, g] = path_errors(kernel, target, held_out, grid.costs, epsilon, grid.patience)
            errors[: len(path), e, g] = path
    return errors, duals


def fit_svr(
    features: np.ndarray, target: np.ndarray, held_out: np.ndarray, grid: Grid
) -> tuple[SupportVectors, np.ndarray]:
    """Choose the cell with the least inner error, and fit scikit-learn's model there.

    Also returns what each inner fold's model says of every row (folds, rows), short of its intercept.
    """
    searched = _spread_rows(len(target), grid.most_rows)
    errors, duals = search_grid(features[searched], target[searched], held_out[:, searched], grid)
    c, e, g = np.unravel_index(errors.argmin(), errors.shape)
    cost, epsilon, gamma = float(grid.costs[c]), float(grid.epsilons[e]), float(grid.gammas[g])
    learnt = _spread_rows(len(target), 3 * grid.most_rows)
    model = SVR(C=cost, gamma=gamma, epsilon=epsilon).fit(features[learnt], target[learnt])
    fitted = SupportVectors(
        cost, gamma, epsilon, model.support_vectors_, model.dual_coef_[0], float(model.intercept_[0])
    )
    return fitted, _kernel_sums(features, features[searched], duals[e, g].T, gamma).T


def _spread_rows(rows: int, most: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(int)


def compile_search() -> None:
    """Fill numba's cache, so that workers load the solver instead of each compiling it."""
    search_grid(np.eye(3), np.arange(3.0), np.eye(3, dtype=bool), PRUNED_GRID)
