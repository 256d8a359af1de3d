"""Approximate Bayesian computation by sequential Monte Carlo, on batches of simulations.

Parameters are standard normal scores (see `priors`). Each generation draws from the prior in the
region that the last one left open, learns by regression which mix of the summaries predicts the parameters,
keeps the closest quarter, and regresses out the distance that remains.

A cheap simulator can screen proposals, as in lazy ABC (Prangle, 2016): one that looks hopeless goes on to
the costly simulator only by chance, and is then weighted by the inverse of that chance. The cheap
simulator's errors therefore cost effective draws, and never move the posterior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import chi2

from alzmodels.parallel import Mapper, task_seed

Simulator: TypeAlias = Callable[[np.ndarray, int], np.ndarray]
"""(scores, seed) to summaries, with one row for each row of scores."""

_KEPT_SHARE = 0.25
_REGION_HOLDS = 0.9995
_CANDIDATES = 8
_SECOND_CHANCE = 0.25
_SCREEN_SPARES = 0.95
"""The share of the last generation's accepted proposals that would have passed the screen."""
_MOST_GENERATIONS = 10
_LEAST_SHRINKAGE = 0.08
_FINAL_MULTIPLE = 3


@dataclass(frozen=True)
class AbcPosterior:
    """Weighted scores, shape (particles, parameters).

    ``generations`` has the ``tolerance`` (in SDs of the regression's error), the numbers of ``proposals`` and
    of costly ``simulations``, and the ``effective_draws``. ``reached`` is False if the simulations never came
    to surround the data, and ``settled`` is False if the posterior was still shrinking at the last
    generation.
    """

    scores: np.ndarray
    weights: np.ndarray
    generations: pd.DataFrame
    reached: bool
    settled: bool

    @property
    def effective_draws(self) -> float:
        return float(1 / np.sum(self.weights**2))

    def resampled(self, count: int) -> np.ndarray:
        """Return equally weighted scores, by systematic resampling."""
        return _resample(self.scores, self.weights, count)


def _resample(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    return points[np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)]


def _regress(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the weighted least-squares predictor of ``y`` from ``x``."""
    x_mean, y_mean = np.average(x, 0, weights), np.average(y, 0, weights)
    root, spread = np.sqrt(weights)[:, None], x.std(axis=0) + 1e-9
    slopes = np.linalg.lstsq(root * (x - x_mean) / spread, root * (y - y_mean), rcond=1e-6)[0]
    return lambda new: y_mean + (new - x_mean) / spread @ slopes


def _root(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    covariance = np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))
    return np.linalg.cholesky(covariance + 1e-10 * np.eye(len(covariance)))


def _propose(last: AbcPosterior, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return draws from the prior, within the ellipsoid that holds nearly all of the last generation.

    Candidates are weighted and resampled *before* they are simulated, which is nearly free. Weighting
    afterwards, as is usual, left under a tenth of the particles effective in nine dimensions.
    """
    mean, root = last.weights @ last.scores, _root(last.scores, last.weights)
    reach = chi2.ppf(_REGION_HOLDS, mean.size)
    variance = reach / (mean.size + 2)  # that of the uniform ball
    white = np.sqrt(variance) * rng.standard_normal((_CANDIDATES * count, mean.size))
    scores, squares = mean + white @ root.T, np.sum(white**2, axis=1)
    log_weights = np.where(squares < reach, (squares / variance - np.sum(scores**2, axis=1)) / 2, -np.inf)
    return _resample(scores, softmax(log_weights), count)


def _call(simulator: Simulator, batch: tuple[np.ndarray, int]) -> np.ndarray:
    return simulator(*batch)


def run_abc(
    simulate: Simulator,
    observed: np.ndarray,
    parameters: int,
    *,
    proposals: int,
    batch_size: int,
    seed: int,
    screen: Simulator | None = None,
    mapper: Mapper = map,
) -> AbcPosterior:
    """Run generations until the posterior stops shrinking, and then a larger one.

    Parameters
    ----------
    proposals
        In each generation.
    batch_size
        The simulations in one task.
    screen
        A cheap simulator. Its summaries need only correlate with those of ``simulate``.
    """
    rng = np.random.default_rng(task_seed(seed, "abc"))

    def run(simulator: Simulator, scores: np.ndarray) -> np.ndarray:
        starts = range(0, len(scores), batch_size)
        batches = [(scores[i : i + batch_size], int(rng.integers(2**32))) for i in starts]
        return np.concatenate(list(mapper(partial(_call, simulator), batches)))

    scores = rng.standard_normal((proposals, parameters))
    passes: Callable[[np.ndarray], np.ndarray] | None = None
    log: list[tuple[float, ...]] = []
    log_width, settled = 0.0, False
    while True:
        proposed, stands_for = len(scores), np.ones(len(scores))
        cheap = np.c_[scores, run(screen, scores)] if screen else None
        if passes and cheap is not None:
            chance = np.where(passes(cheap), 1, _SECOND_CHANCE)
            on = rng.random(proposed) < chance
            scores, cheap, stands_for = scores[on], cheap[on], 1 / chance[on]
        misses = _misses(scores, run(simulate, scores), observed, stands_for)
        distance = np.linalg.norm(misses, axis=1)
        tolerance = np.quantile(distance, _KEPT_SHARE, weights=stands_for, method="inverted_cdf")
        kept = distance <= tolerance
        weights = stands_for[kept] / stands_for[kept].sum()
        adjusted, reached = _adjust(scores[kept], misses[kept], weights)
        log.append((len(log) + 1, float(tolerance), proposed, len(scores), 1 / np.sum(weights**2)))
        columns = ["generation", "tolerance", "proposals", "simulations", "effective_draws"]
        posterior = AbcPosterior(adjusted, weights, pd.DataFrame(log, columns=columns), reached, settled)
        if proposed > proposals:
            return posterior
        if cheap is not None:
            passes = _learn_screen(cheap, misses, stands_for, kept)
        last_width, log_width = log_width, np.log(np.diag(_root(adjusted, weights))).mean()
        settled = bool(reached and last_width - log_width < _LEAST_SHRINKAGE)
        is_last = settled or len(log) + 1 == _MOST_GENERATIONS
        scores = _propose(posterior, proposals * (_FINAL_MULTIPLE if is_last else 1), rng)


def _misses(
    scores: np.ndarray, summaries: np.ndarray, observed: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return how far each simulation lies from the data, in the parameters that its summaries suggest."""
    predict = _regress(summaries, scores, weights)
    suggested = predict(summaries)
    return np.linalg.solve(_root(scores - suggested, weights), (suggested - predict(observed)).T).T


def _adjust(scores: np.ndarray, misses: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Move particles to where they would lie at zero distance, unless that means extrapolating."""
    gap = np.linalg.solve(_root(misses, np.ones(len(misses))), misses.mean(axis=0))
    if gap @ gap > chi2.ppf(0.99, gap.size):
        return scores, False
    predict = _regress(misses, scores, weights)
    return scores - predict(misses) + predict(np.zeros(gap.size)), True


def _learn_screen(
    cheap: np.ndarray, misses: np.ndarray, weights: np.ndarray, kept: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a test of whether proposals, judged by their cheap summaries, may land near the data."""
    predict = _regress(cheap, misses, weights)
    distance = np.linalg.norm(predict(cheap), axis=1)
    share = np.average(distance <= np.quantile(distance[kept], _SCREEN_SPARES), weights=weights)

    def passes(new: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(predict(new), axis=1)
        return distance <= np.quantile(distance, share)

    return passes
