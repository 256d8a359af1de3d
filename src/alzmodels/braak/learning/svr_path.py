"""Cross-validated errors of support vector regression along a path of C, compiled by numba.

The solver is sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin,
JMLR 2005) and libsvm's stopping rule, on the dual

    minimise  b'Kb / 2 - y'b + epsilon |b|   subject to  sum(b) = 0,  -C <= b <= C.

Each C starts from the solution at the one before. Held-out rows stay in the problem with b fixed
at zero, so that the gradient Kb - y holds their errors and no kernel is ever copied.
"""

import numpy as np
from numba import njit

from alzmodels.compiled.compilation import entry_point

_TOLERANCE = 1e-3  # scikit-learn's default
_BLOCKING_SLOPE = 1e100
_MAX_STEPS = 10_000_000
_ROW_MASK = 0xFFFF
_FAST_MATH_FLAGS = {"contract", "nnan", "ninf", "nsz", "arcp"}


@njit(inline="always")
def _key(value: float, row: int) -> np.int64:
    """Pack a value and its row into an integer that sorts as the value does.

    The compiler vectorises an integer maximum, but not a search for the largest float's position.
    """
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_ROW_MASK) | row


@njit(inline="always")
def _slopes(coefficient: float, cost: float, epsilon: float) -> tuple[float, float]:
    """Return the slope of the penalty just above and just below a coefficient."""
    above = _BLOCKING_SLOPE if coefficient >= cost else epsilon if coefficient >= 0 else -epsilon
    below = -_BLOCKING_SLOPE if coefficient <= -cost else epsilon if coefficient > 0 else -epsilon
    return above, below


@entry_point(fastmath=_FAST_MATH_FLAGS)
def _solve(
    kernel: np.ndarray,
    held_out: np.ndarray,
    cost: float,
    epsilon: float,
    dual: np.ndarray,
    gradient: np.ndarray,
) -> tuple[float, int]:
    """Move ``dual`` and ``gradient`` to the optimum. Return the intercept and the steps taken."""
    rows = len(dual)
    above, below = np.empty(rows), np.empty(rows)
    for k in range(rows):
        above[k], below[k] = (
            (_BLOCKING_SLOPE, -_BLOCKING_SLOPE) if held_out[k] else _slopes(dual[k], cost, epsilon)
        )
    i = j = np.int64(0)
    step, steps = 0.0, 0
    while True:
        best_rise = best_fall = _key(-_BLOCKING_SLOPE, 0)
        for k in range(rows):
            gradient[k] += step * (np.float64(kernel[i, k]) - np.float64(kernel[j, k]))
            best_rise = max(best_rise, _key(-gradient[k] - above[k], k))
            best_fall = max(best_fall, _key(gradient[k] + below[k], k))
        i, j = best_rise & _ROW_MASK, best_fall & _ROW_MASK
        lowest, highest = gradient[i] + above[i], gradient[j] + below[j]
        if highest - lowest < _TOLERANCE or steps == _MAX_STEPS:
            return -(lowest + highest) / 2, steps
        best_gain = np.int64(0)
        for k in range(rows):
            gap = max(gradient[k] + below[k] - lowest, 0.0)
            best_gain = max(best_gain, _key(gap * gap / max(1.0 - kernel[i, k], 1e-12), k))
        j = best_gain & _ROW_MASK
        # A coefficient stops at zero, where the penalty's slope changes, or at its bound.
        ceiling, floor = (0.0 if dual[i] < 0 else cost), (0.0 if dual[j] > 0 else -cost)
        step = (gradient[j] + below[j] - lowest) / (2 * max(1.0 - kernel[i, j], 1e-12))
        step = min(step, ceiling - dual[i], dual[j] - floor)
        dual[i] = ceiling if step == ceiling - dual[i] else dual[i] + step
        dual[j] = floor if step == dual[j] - floor else dual[j] - step
        above[i], below[i] = _slopes(dual[i], cost, epsilon)
        above[j], below[j] = _slopes(dual[j], cost, epsilon)
        steps += 1


@entry_point(fastmath=_FAST_MATH_FLAGS)
def _grow(dual: np.ndarray, gradient: np.ndarray, target: np.ndarray, old_cost: float, cost: float) -> None:
    """Scale a solution with C, so that coefficients at their bound start there again."""
    largest = 0.0
    for k in range(len(dual)):
        largest = max(largest, abs(dual[k]))
    if largest >= old_cost:
        for k in range(len(dual)):
            dual[k] *= cost / old_cost
            gradient[k] = (gradient[k] + target[k]) * (cost / old_cost) - target[k]


@entry_point(fastmath=_FAST_MATH_FLAGS)
def path_errors(
    kernel: np.ndarray,
    target: np.ndarray,
    held_out: np.ndarray,
    costs: np.ndarray,
    epsilon: float,
    patience: int,
) -> tuple[np.ndarray, int, np.ndarray]:
    """Return the held-out mean absolute error at each C, the steps taken, and each fold's dual at the best.

    Parameters
    ----------
    kernel : (rows, rows)
        With a diagonal of ones, and fewer than 65,536 rows.
    held_out : (folds, rows) of bool
    costs
        Rising values of C.
    patience
        The path ends this many values after its best. The errors returned end there too.
    """
    folds, rows = held_out.shape
    dual, gradient = np.zeros((folds, rows)), np.empty((folds, rows))
    for fold in range(folds):
        for k in range(rows):
            gradient[fold, k] = -target[k]
    errors = np.zeros(len(costs))
    best_dual = np.zeros((folds, rows))
    best = all_steps = 0
    for index, cost in enumerate(costs):
        for fold in range(folds):
            _grow(dual[fold], gradient[fold], target, costs[max(index - 1, 0)], cost)
            intercept, steps = _solve(kernel, held_out[fold], cost, epsilon, dual[fold], gradient[fold])
            all_steps += steps
            total, count = 0.0, 0
            for k in range(rows):
                if held_out[fold, k]:
                    total += abs(gradient[fold, k] + intercept)
                    count += 1
            errors[index] += total / count / folds
        if index == 0 or errors[index] < errors[best]:
            best = index
            for fold in range(folds):
                for k in range(rows):
                    best_dual[fold, k] = dual[fold, k]
        if index - best >= patience:
            break
    return errors[: index + 1], all_steps, best_dual
