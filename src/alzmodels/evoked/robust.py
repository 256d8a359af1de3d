"""Robust averaging: each sample of each channel gives less weight to its own outlying trials."""

import numpy as np

from alzmodels.compiled.compilation import entry_point

_FULL_WEIGHT_DEVIATIONS = 3.0
_TOLERANCE_DEVIATIONS = 1e-4
_MOST_ITERATIONS = 200


def robust_mean(trials: np.ndarray) -> np.ndarray:
    """Average ``[trial, ...]`` over trials, by iterated bisquare weights from the median.

    A trial within 3 median absolute deviations of the mean has full weight. Past that by ``d`` it has
    weight ``(1 - d**2)**2``, and past 4 none (Litvak et al., 2011). NaN is a missing sample.
    """
    values = np.array(trials.reshape(len(trials), -1).T, dtype=np.float32, order="C")
    values.sort()  # missing samples go last
    counts = len(trials) - np.isnan(values).sum(axis=1)
    centres = _median(values, counts)
    values -= centres[:, None]
    deviations = np.abs(values)
    deviations.sort()
    return (centres + _reweighted_means(values, counts, _median(deviations, counts))).reshape(
        trials.shape[1:]
    )


def _median(ordered: np.ndarray, counts: np.ndarray) -> np.ndarray:
    rows = np.arange(len(ordered))
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2


@entry_point(fastmath={"reassoc", "contract", "nsz"})
def _reweighted_means(residuals: np.ndarray, counts: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    zero, one, full = np.float32(0), np.float32(1), np.float32(_FULL_WEIGHT_DEVIATIONS)
    means = np.empty(len(residuals))
    for row in range(len(residuals)):
        mean = zero  # in deviations from the median
        if spreads[row] > 0:
            per_spread = one / spreads[row]
            for _ in range(_MOST_ITERATIONS):
                pull = total = zero
                for trial in range(counts[row]):
                    residual = residuals[row, trial] * per_spread - mean
                    excess = abs(residual) - full
                    excess = excess if excess > zero else zero
                    root = one - excess * excess if excess < one else zero
                    pull += root * root * residual
                    total += root * root
                mean += pull / total
                if abs(pull) < _TOLERANCE_DEVIATIONS * total:
                    break
        means[row] = mean * spreads[row]
    return means
