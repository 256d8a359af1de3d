"""Tables of how amyloid moves on from each node, measured on simulated paths of the SDE.

On the rise, a node is a cell of time from the midpoint. Before it and on the plateau, amyloid is skewed and
its noise grows with it, which no one Gaussian process can follow. So there each cell has six nodes: *bands*,
by the amyloid at the first visit. The nodes run: never, waiting for the trigger, early, rise, plateau.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alzmodels.amyloid_calcium.progression.course import MOST_ROWS, ROW_YEARS
from alzmodels.amyloid_calcium.rates import Link
from alzmodels.amyloid_calcium.sde.aligned_paths import STEP_YEARS, YEARS, align_paths, waiting_paths
from alzmodels.amyloid_calcium.sde.curve import Curve

USUAL_CLOCK = 15.0
"""Model years in one year of the course."""

NOMINAL_EDGES = np.r_[-1e9, np.linspace(-1500, 1900, 39), 1e9]
"""Cells of the time from the midpoint that a person would have had without noise."""

_PATHS, _FEWEST_STARTS, _THINNING = 6400, 2000, 5
_BAND_QUANTILES = np.array([0.12, 0.38, 0.66, 0.86, 0.96])
_BAND_SHARES = np.diff(_BAND_QUANTILES, prepend=0, append=1)
BANDS = _BAND_SHARES.size
_EDGES = STEP_YEARS * (np.array([-66, -37, -28, -21, -17, -14, -11, -9, -7, -5, -3, -1, 1, 3, 6, 20]) - 0.5)
"""Divide the model years from the midpoint into cells, which are narrowest where the rise is steepest."""
_EARLY_EDGES, _RISE_EDGES, _PLATEAU_EDGES = _EDGES[:4], _EDGES[3:-1], np.r_[_EDGES[-2:], np.inf]
_EARLY_YEARS = YEARS[_EARLY_EDGES[-1] > YEARS]
_WAITING_CELL = -np.inf, -650.0
_SETTLED_YEARS = 500
"""Most people in the last cell have long been there, so its bands are of paths from this time on."""
_ONWARD_STEPS = 40
"""How far a band is followed, by when it has all but forgotten its start."""
_QUANTILES = np.linspace(0, 1, 401)[1::2]
_ROWS = USUAL_CLOCK * ROW_YEARS * np.arange(MOST_ROWS)
_LONGEST_LOG_TIME = 40.0


class _Process(NamedTuple):
    """The moments of paths at steps of `STEP_YEARS`. ``covariance`` is between each step and the next."""

    mean: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, burden: np.ndarray) -> "_Process":
        mean = burden.mean(axis=0)
        now, later = (burden - mean)[:, :-1], (burden - mean)[:, 1:]
        moments = (np.einsum("ij,ij->j", now, other) / len(burden) for other in (now, later))
        return cls(mean[:-1].astype(float), *moments)

    def starting_between(self, first: float, last: float) -> "_Process":
        """Return the process of aligned paths that start at any time in a cell."""
        steps = np.flatnonzero((first < YEARS) & (last > YEARS))
        mean, variance, covariance = (sliding_window_view(x, x.size - steps[-1])[steps] for x in self)
        between = _Process.of(mean)
        return between._replace(
            variance=between.variance + variance.mean(axis=0)[:-1],
            covariance=between.covariance + covariance.mean(axis=0)[:-1],
        )

    def rows(self) -> np.ndarray:
        """Return the mean, log load and log time at each row, of a Markov process with these moments."""
        steps = STEP_YEARS * np.arange(self.mean.size)
        # The last step stands for all later ones.
        mean, variance = (np.interp(_ROWS, steps, values) for values in (self.mean, self.variance))
        later = np.r_[self.variance[1:], self.variance[-1]]
        correlation = np.clip(self.covariance / np.sqrt(self.variance * later), 0.05, 0.995)
        kept = np.log(correlation) + np.log(later / self.variance) / 2
        by_row = kept[np.searchsorted(steps, _ROWS[:-1], "right") - 1] * _ROWS[1] / STEP_YEARS
        log_time = np.log(variance / variance[0]) - 2 * np.r_[0, np.cumsum(by_row)]
        log_time = np.minimum(np.maximum.accumulate(log_time), _LONGEST_LOG_TIME)
        return np.stack([mean, (np.log(variance) - log_time) / 2, log_time], axis=1)


def _bands(burden: np.ndarray) -> tuple[np.ndarray, list[_Process]]:
    """Divide paths by their first burden. Return the limits between the bands, and each band's process."""
    limits = np.quantile(burden[:, 0], _BAND_QUANTILES)
    bands = np.digitize(burden[:, 0], limits)
    return limits, [_Process.of(burden[bands == band]) for band in range(BANDS)]


def _onward(burden: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Return stretches of paths, which start evenly over a mask of (paths, their first steps)."""
    path, step = np.nonzero(within)
    chosen = np.linspace(0, path.size - 1, _PATHS).astype(int)
    return sliding_window_view(burden, _ONWARD_STEPS, axis=1)[path[chosen], step[chosen]]


def _early_nodes(
    burden: np.ndarray, nominal: np.ndarray, triggered: np.ndarray
) -> tuple[list[_Process], np.ndarray, np.ndarray]:
    """Return the processes between trigger and rise, their shares in each nominal cell, and their times."""
    cells, processes, counts, times = np.digitize(_EARLY_YEARS, _EARLY_EDGES[1:]), [], [], []
    for cell in np.unique(cells):
        within = triggered & (cells == cell)
        if within.sum() < _FEWEST_STARTS:  # after a large step in V2 hardly anyone waits this long
            within = np.broadcast_to(cells == cell, within.shape)
        limits, bands = _bands(_onward(burden, within))
        band = np.digitize(burden[:, : cells.size][within], limits)
        pairs = (np.digitize(nominal[within], NOMINAL_EDGES) - 1) * BANDS + band
        tally = np.bincount(pairs, triggered[within], (NOMINAL_EDGES.size - 1) * BANDS)
        years = np.broadcast_to(_EARLY_YEARS, within.shape)[within][::_THINNING]
        counts.append(tally.reshape(-1, BANDS))
        processes += bands
        times += [np.quantile(years[band[::_THINNING] == each], _QUANTILES) for each in range(BANDS)]
    shares = np.hstack(counts) + 1e-9
    return processes, shares / shares.sum(axis=1, keepdims=True), np.array(times)


def _chances(delays: np.ndarray, trigger_years: float, early_shares: np.ndarray) -> np.ndarray:
    """Return the share of paths at each node, for each cell of nominal time."""
    cells, edges = np.clip(NOMINAL_EDGES, -2500, 2900), np.r_[_RISE_EDGES, _PLATEAU_EDGES[1:]]
    nominal = np.linspace(cells[:-1], cells[1:], 33)[1::2, :, None]
    triggered = nominal >= trigger_years
    before = np.mean(triggered * (1 - np.searchsorted(np.sort(delays), nominal - edges) / delays.size), 0)
    waiting, early = (1 - triggered.mean(axis=0)) * _BAND_SHARES, before[:, :1] * early_shares
    rising, plateau = np.split(np.diff(before), [_RISE_EDGES.size - 1], axis=1)
    return np.c_[np.zeros(len(before)), waiting, early, rising, np.kron(plateau, _BAND_SHARES)]


def tabulate_level(curve: Curve, link: Link, s1: float) -> list[np.ndarray]:
    """Return the tables of `FeedbackCourse` at one level of noise."""
    paths = align_paths(curve, s1, _PATHS)
    burden, waiting = (
        curve.burden(amyloid.astype(np.float32), link).astype(np.float32)
        for amyloid in (paths.amyloid, waiting_paths(curve, s1, _PATHS, _ONWARD_STEPS))
    )
    # Those who never accumulate fluctuate as anyone does before the trigger, round a mean of zero.
    never = _Process.of(waiting[:, :2])._replace(mean=np.zeros(1))
    delays = paths.wait_years + curve.trigger_years
    nominal = _EARLY_YEARS + delays[:, None]
    early, early_shares, early_years = _early_nodes(burden, nominal, nominal >= curve.trigger_years)
    aligned, starts = _Process.of(burden), np.tile(YEARS[:-_ONWARD_STEPS], (len(burden), 1))
    processes = [never, *_bands(waiting)[1], *early]
    processes += [aligned.starting_between(*cell) for cell in pairwise(_RISE_EDGES)]
    for first, last in (_PLATEAU_EDGES[:2], (_SETTLED_YEARS, np.inf)):
        processes += _bands(_onward(burden, (first < starts) & (starts < last)))[1]
    return [
        np.stack([process.rows() for process in processes], axis=-1),
        _chances(delays, curve.trigger_years, early_shares),
        aligned.mean,
        np.quantile(delays, _QUANTILES) / USUAL_CLOCK,
        early_years / USUAL_CLOCK,
    ]


def node_cells() -> np.ndarray:
    """Return the model years that each node but the first stands for, shape (nodes, 2)."""
    early, plateau = [_WAITING_CELL, *pairwise(_EARLY_EDGES)], list(pairwise(_PLATEAU_EDGES))
    return np.vstack([np.repeat(early, BANDS, 0), *pairwise(_RISE_EDGES), np.repeat(plateau, BANDS, 0)])
