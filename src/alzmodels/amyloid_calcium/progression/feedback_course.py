"""The SDE as a mixture of Gaussian processes: the form in which the cohort likelihood uses it.

A *node* is a time from the midpoint. From it, the signal follows the mean of the aligned paths with
Gauss-Markov noise of their variance and memory. Early nodes come in five *tracks*, from short to
long waits, because a path that waits long has left health earlier. All of this is tabulated at
several levels of the amyloid noise s1, and blended smoothly between them.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline, PchipInterpolator

from alzmodels.amyloid_calcium.progression.course import MOST_ROWS, NEVER_YEARS, ROW_YEARS, Pullback, Values
from alzmodels.amyloid_calcium.rates import Link
from alzmodels.amyloid_calcium.sde.aligned_paths import STEP_YEARS, YEARS, align_paths
from alzmodels.amyloid_calcium.sde.curve import feedback_curve

USUAL_CLOCK = 15.0
"""Model years in one year of the course."""

_S1_STEP = 0.005
_S1_LEVELS = (np.arange(12) + 0.5) * _S1_STEP
LARGEST_S1 = float(_S1_LEVELS[-2])
"""Above this, the tables no longer tell one noise level from another."""
_NOMINAL_EDGES = np.r_[-1e9, np.linspace(-1500, 1900, 39), 1e9]
"""Cells of the time from the midpoint that a person would have had without noise."""

_PATHS = 9000
_TRACK_QUANTILES = np.array([0.25, 0.5, 0.75, 0.92])
_TRACKS = _TRACK_QUANTILES.size + 1
_EARLY_NODES = 6
_POSITIVE_TO_MIDPOINT_YEARS = 9.0
_KNOT_YEARS = 2 * STEP_YEARS
_KNOTS = np.arange(YEARS[0], 4000, _KNOT_YEARS)
_TRACKS_MERGE_YEARS = -330.0
_LONGEST_LOG_TIME = 40.0


@dataclass(frozen=True)
class FeedbackCourse:
    """A `Course` whose time runs from the midpoint.

    Attributes
    ----------
    by_noise
        Each node's mean, log load and log time, shape (noise levels, rows, 3, nodes).
    chances
        Shape (noise levels, cells, nodes).
    path
        The mean burden of all aligned paths, shape (noise levels, times).
    waits
        Quantiles of the years by which noise delays the midpoint, shape (noise levels, quantiles).
    """

    years: np.ndarray
    cells: np.ndarray
    by_noise: np.ndarray
    chances: np.ndarray
    path: np.ndarray
    waits: np.ndarray

    clock: ClassVar = "clock"
    onset: ClassVar = "midpoint_age"
    onset_sd: ClassVar = "midpoint_sd"
    usual_clock: ClassVar = USUAL_CLOCK
    edges: ClassVar = _NOMINAL_EDGES[1:-1] / USUAL_CLOCK

    @property
    def stages(self) -> np.ndarray:
        return self.years + _POSITIVE_TO_MIDPOINT_YEARS

    def tabulate(self, values: Values, rows: int) -> tuple[np.ndarray, np.ndarray, Pullback]:
        weights, levels = blend(values["s1"]), len(self.by_noise)
        tables, slopes = (weights @ self.by_noise[:, :rows].reshape(levels, -1)).reshape(2, rows, 3, -1)
        tables[:, 1:] = np.exp(tables[:, 1:])
        slopes[:, 1:] *= tables[:, 1:]
        chances, chance_slopes = (weights @ self.chances.reshape(levels, -1)).reshape(
            2, *self.chances.shape[1:]
        )

        def pull_back(d_tables: np.ndarray, d_chances: np.ndarray) -> Values:
            return {"s1": np.vdot(d_tables, slopes) + np.vdot(d_chances, chance_slopes)}

        return tables, chances, pull_back

    def typical_path(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        return YEARS[::2] / USUAL_CLOCK, np.maximum.accumulate(blend(values["s1"])[0] @ self.path)

    def delays(self, values: Values) -> np.ndarray:
        return blend(values["s1"])[0] @ self.waits


def blend(s1: float) -> np.ndarray:
    """Return quadratic B-spline weights of the noise levels and their slopes, smooth through zero."""
    nearest, x = divmod(min(abs(s1) / _S1_STEP, _S1_LEVELS.size + 1), 1)
    weights, per_s1 = np.zeros((2, _S1_LEVELS.size)), np.sign(s1) / _S1_STEP
    pieces = ((1 - x) ** 2 / 2, x - 1), (0.5 + x * (1 - x), 1 - 2 * x), (x * x / 2, x)
    for level, (weight, slope) in enumerate(pieces, int(nearest) - 1):
        weights[:, min(max(level, 0), _S1_LEVELS.size - 1)] += weight, slope * per_s1
    return weights


def _gauss_markov_splines(signal: np.ndarray) -> np.ndarray:
    """Match the mean and variance of aligned signals, and their covariance from one knot to the next."""
    years, mean = YEARS[::2], signal.mean(axis=0)
    remainder = signal - mean
    variance = np.mean(remainder**2, axis=0)
    covariance = np.mean(remainder[:, 1:] * remainder[:, :-1], axis=0)
    correlation = np.clip(covariance / np.sqrt(variance[1:] * variance[:-1]), 0.05, 0.995)
    # On the plateau, nothing changes any more: the last knots stand for all later ones.
    mean, variance, correlation = (
        np.r_[values, np.full(_KNOTS.size - years.size, values[-4:].mean())]
        for values in (mean, variance, correlation)
    )
    log_time = np.r_[0, -2 * np.cumsum(np.log(correlation))]
    knots = np.arange(_KNOTS.size)
    time, spread = PchipInterpolator(knots, log_time).c, CubicSpline(knots, np.log(variance)).c
    return np.stack([CubicSpline(knots, mean).c.T, (spread - time).T / 2, time.T], axis=1)


@cache
def _simulate_tables(influx: float, link: Link) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    """Return the splines, and the sorted delays that noise adds, by noise level and track."""
    curve, splines, delays = feedback_curve(influx), [], []
    for s1 in _S1_LEVELS:
        paths = align_paths(curve, s1, _PATHS)
        order = np.argsort(paths.wait_years)
        tracks = [*np.split(order, (_TRACK_QUANTILES * order.size).astype(int)), order]
        delays.append([paths.wait_years[track] + curve.trigger_years for track in tracks])
        burden = curve.burden(paths.amyloid[:, ::2], link)
        splines.append([_gauss_markov_splines(burden[track]) for track in tracks])
    return np.array(splines), delays


def _read_splines(splines: np.ndarray, track: np.ndarray, years: np.ndarray) -> np.ndarray:
    """Return the mean, log load and log time at each row after each node. Every node's time starts at one."""
    later = years + USUAL_CLOCK * ROW_YEARS * np.arange(MOST_ROWS)[:, None]
    piece, x = np.divmod(np.minimum((later - _KNOTS[0]) / _KNOT_YEARS, splines.shape[2] - 1e-9), 1)
    cubics = np.moveaxis(splines[:, track, piece.astype(int)], (-1, -2), (0, 1))
    mean, log_load, log_time = cubics[3] + x * (cubics[2] + x * (cubics[1] + x * cubics[0]))
    elapsed = np.minimum(log_time - log_time[:, :1], _LONGEST_LOG_TIME)
    return np.stack([mean, log_load + (log_time - elapsed) / 2, elapsed], axis=2)


def _cell_edges(first: float, last: float, count: int) -> np.ndarray:
    """Divide a span of model years, most finely where a person may rise during follow-up."""
    years = np.linspace(first, last, 500)
    crowding = cumulative_trapezoid(
        np.interp(years, (-900, -450, -150, 100, 350), (0.2, 0.6, 1, 1, 0.3)), initial=0
    )
    return np.interp(np.linspace(0, crowding[-1], count + 1), crowding, years)


def _chances(delays: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the share of paths between ``edges``, for each cell of nominal time."""
    cells = np.clip(_NOMINAL_EDGES, -2500, 2900)
    nominal = np.linspace(cells[:-1], cells[1:], 33)[1::2]
    before = 1 - np.searchsorted(delays, nominal[..., None] - edges) / delays.size
    return np.diff(before.mean(axis=0))


@cache
def feedback_course(influx: float, link: Link, nodes: int) -> FeedbackCourse:
    """Return the course for a step in V2 to ``influx``. More nodes refine only the late part."""
    splines, delays = _simulate_tables(influx, link)
    early = _cell_edges(-1450, _TRACKS_MERGE_YEARS, _EARLY_NODES)
    edges = [*[early] * _TRACKS, _cell_edges(_TRACKS_MERGE_YEARS, 600, nodes - 1 - _TRACKS * _EARLY_NODES)]
    unbounded = [*[np.r_[-np.inf, early[1:]]] * _TRACKS, np.r_[edges[-1][:-1], np.inf]]
    chances = [
        np.hstack(
            [_chances(d, e) * d.size / by_track[-1].size for d, e in zip(by_track, unbounded, strict=True)]
        )
        for by_track in delays
    ]
    # Someone who never accumulates fluctuates as the earliest of the quickest track do, round a mean of zero.
    track = np.concatenate([[0], *(np.full(len(e) - 1, track) for track, e in enumerate(edges))])
    years = np.concatenate([_KNOTS[:1], *((e[1:] + e[:-1]) / 2 for e in edges)])
    by_noise = _read_splines(splines, track, years)
    by_noise[:, :, 0, 0] = 0
    cells = np.hstack([np.full((2, 1), -np.inf), *([e[:-1], e[1:]] for e in unbounded)])
    waits = [np.quantile(by_track[-1], np.linspace(0, 1, 401)[1::2]) for by_track in delays]
    return FeedbackCourse(
        years=np.r_[NEVER_YEARS, years[1:] / USUAL_CLOCK],
        cells=cells / USUAL_CLOCK,
        by_noise=np.ascontiguousarray(by_noise),
        chances=np.pad(chances, ((0, 0), (0, 0), (1, 0))),
        path=splines[:, -1, : YEARS[::2].size, 0, 3],
        waits=np.array(waits) / USUAL_CLOCK,
    )
