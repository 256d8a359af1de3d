"""Large ensembles, simulated in chunks that each return only a summary."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from alzmodels.amyloid_calcium.rates import Rates
from alzmodels.amyloid_calcium.sde.densities import log_range
from alzmodels.amyloid_calcium.sde.paths import simulate
from alzmodels.parallel import Mapper, task_seed

_CHUNK_PATHS = 1024
_BINS = 160


@dataclass(frozen=True)
class Ensemble:
    """Summaries at each kept time. The first axis of each array is (amyloid, calcium), in nM.

    Attributes
    ----------
    mean, sd
        Shape (2, times).
    edges, counts
        Histograms, shapes (2, bins + 1) and (2, times, bins). The end bins hold whatever lies beyond them.
    passage_years
        When each path first reached 3.5 nM; infinite if it never did.
    """

    years: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    edges: np.ndarray
    counts: np.ndarray
    passage_years: np.ndarray

    def quantile(self, chance: float) -> np.ndarray:
        """Return a quantile, shape (2, times), read from the histograms."""
        shares = self.counts.cumsum(axis=-1) / self.passage_years.size
        return np.array(
            [[np.interp(chance, row, e[1:]) for row in s] for s, e in zip(shares, self.edges, strict=True)]
        )


def _summarise_chunk(
    rates: Rates,
    start: tuple[float, float],
    years: np.ndarray,
    dt_years: float,
    edges: np.ndarray,
    chunk: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    paths = simulate(rates, start, years, paths=chunk[0], seed=chunk[1], dt_years=dt_years)
    states = np.array([paths.amyloid, paths.calcium])
    bins = [
        np.searchsorted(e[1:-1], x) + _BINS * np.arange(years.size)
        for x, e in zip(states, edges, strict=True)
    ]
    counts = np.array([np.bincount(b.ravel(), minlength=_BINS * years.size) for b in bins])
    sums = np.array([states.sum(axis=1), (states**2).sum(axis=1)])
    return sums, counts.reshape(2, years.size, _BINS), paths.passage_years


def run_ensemble(
    rates: Rates,
    start: tuple[float, float],
    years: ArrayLike,
    *,
    paths: int,
    seed: int,
    dt_years: float = 0.1,
    mapper: Mapper = map,
) -> Ensemble:
    """Simulate ``paths`` paths from one ``start``, and summarise them at ``years`` (model time)."""
    times, (low, high) = np.asarray(years, float), log_range(rates).T
    edges = np.geomspace(np.exp(low), np.maximum(np.exp(high), 2 * np.array(start)), _BINS + 1, axis=1)
    chunks = [
        (min(_CHUNK_PATHS, paths - first), task_seed(seed, first)) for first in range(0, paths, _CHUNK_PATHS)
    ]
    sums, counts, passages = np.zeros((2, 2, times.size)), np.zeros((2, times.size, _BINS), int), []
    for chunk in mapper(partial(_summarise_chunk, rates, start, times, dt_years, edges), chunks):
        sums += chunk[0]
        counts += chunk[1]
        passages.append(chunk[2])
    mean, square = sums / paths
    return Ensemble(
        times, mean, np.sqrt(np.maximum(square - mean**2, 0)), edges, counts, np.concatenate(passages)
    )
