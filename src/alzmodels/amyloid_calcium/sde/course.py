"""The SDE as a mixture of Gaussian processes: the form in which the cohort likelihood uses it.

A *node* is a time from the midpoint. From it, the signal follows the mean of the aligned paths with
Gauss-Markov noise of their variance and memory. Early nodes come in five *tracks*, from short to
long waits, because a path that waits long has left health earlier. All of this is tabulated at
several levels of the amyloid noise s1, and blended smoothly between them.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import expit

from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.sde.aligned_paths import STEP_YEARS, YEARS, align_paths
from alzmodels.amyloid_calcium.sde.course_kernel import read_splines
from alzmodels.amyloid_calcium.sde.curve import direction, feedback_curve

Shape: TypeAlias = Literal["feedback", "logistic", "no_change"]
SHAPES: tuple[Shape, ...] = ("feedback", "logistic", "no_change")

_S1_STEP = 0.005
_S1_LEVELS = (np.arange(12) + 0.5) * _S1_STEP
LARGEST_S1 = float(_S1_LEVELS[-2])
"""Above this, the tables no longer tell one noise level from another."""
NOMINAL_EDGES = np.r_[-1e9, np.linspace(-1500, 1900, 39), 1e9]
"""Cells of the time from the midpoint that a person would have had without noise."""

_PATHS = 9000
_TRACK_QUANTILES = np.array([0.25, 0.5, 0.75, 0.92])
_TRACKS = _TRACK_QUANTILES.size + 1
_EARLY_NODES, _LATE_NODES = 6, 18
_KNOT_YEARS = 2 * STEP_YEARS
_KNOTS = np.arange(YEARS[0], 4000, _KNOT_YEARS)
_TRACKS_MERGE_YEARS = -330.0


@dataclass(frozen=True)
class Course:
    """Tables for one assay.

    Attributes
    ----------
    splines
        See `read_splines`. The last track pools all the paths.
    track, years, cells
        Each node's track, its model years from the midpoint, and the (2, nodes) limits that it stands for.
    chances
        Shape (noise levels, cells, nodes): the chance of each node, given a cell of `NOMINAL_EDGES`.
    drifting
        False holds each person's mean where it was at the first visit.
    """

    splines: np.ndarray
    track: np.ndarray
    years: np.ndarray
    cells: np.ndarray
    chances: np.ndarray
    drifting: bool = True

    def tables(self, s1: float, model_years: np.ndarray) -> np.ndarray:
        """Return `read_splines` at times from zero after each node. Slopes are per model year."""
        start, moves = (self.years - _KNOTS[0]) / _KNOT_YEARS, model_years / _KNOT_YEARS
        tables = read_splines(self.splines, blend(s1), self.track, start, moves)
        tables[1] /= _KNOT_YEARS
        if not self.drifting:
            tables[:, 0], tables[1, 0] = tables[:, 0, :1], 0
        return tables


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
def _simulate_tables(influx: float) -> tuple[dict[str, np.ndarray], list[list[np.ndarray]]]:
    """Return each assay's splines, and the sorted delays that noise adds, by noise level and track."""
    curve, delays = feedback_curve(influx), []
    splines: dict[Biomarker, list[list[np.ndarray]]] = {"csf": [], "centiloid": []}
    for s1 in _S1_LEVELS:
        paths = align_paths(curve, s1, _PATHS)
        order = np.argsort(paths.wait_years)
        tracks = [*np.split(order, (_TRACK_QUANTILES * order.size).astype(int)), order]
        delays.append([paths.wait_years[track] + curve.trigger_years for track in tracks])
        for biomarker, by_level in splines.items():
            signal = direction(biomarker) * curve.burden(paths.amyloid[:, ::2], biomarker)
            by_level.append([_gauss_markov_splines(signal[track]) for track in tracks])
    return {biomarker: np.array(by_level) for biomarker, by_level in splines.items()}, delays


def _cell_edges(first: float, last: float, count: int) -> np.ndarray:
    """Divide a span of model years, most finely where a person may rise during follow-up."""
    years = np.linspace(first, last, 500)
    crowding = cumulative_trapezoid(
        np.interp(years, (-900, -450, -150, 100, 350), (0.2, 0.6, 1, 1, 0.3)), initial=0
    )
    return np.interp(np.linspace(0, crowding[-1], count + 1), crowding, years)


def _chances(delays: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the share of paths between ``edges``, for each cell of nominal time."""
    cells = np.clip(NOMINAL_EDGES, -2500, 2900)
    nominal = np.linspace(cells[:-1], cells[1:], 33)[1::2]
    before = 1 - np.searchsorted(delays, nominal[..., None] - edges) / delays.size
    return np.diff(before.mean(axis=0))


def make_course(biomarker: Biomarker, influx: float, fineness: int = 1, shape: Shape = "feedback") -> Course:
    """Return a course with ``48 x fineness`` nodes, or one of its two rivals.

    The logistic rival keeps the noise, the two plateaus and the steepest rise, so its clock means the same.
    """
    splines, delays = _simulate_tables(influx)
    early = _cell_edges(-1450, _TRACKS_MERGE_YEARS, _EARLY_NODES * fineness)
    edges = [*[early] * _TRACKS, _cell_edges(_TRACKS_MERGE_YEARS, 600, _LATE_NODES * fineness)]
    unbounded = [*[np.r_[-np.inf, early[1:]]] * _TRACKS, np.r_[edges[-1][:-1], np.inf]]
    chances = [
        np.hstack(
            [_chances(d, e) * d.size / by_track[-1].size for d, e in zip(by_track, unbounded, strict=True)]
        )
        for by_track in delays
    ]
    course = Course(
        splines=splines[biomarker],
        track=np.concatenate([np.full(len(e) - 1, track) for track, e in enumerate(edges)]),
        years=np.concatenate([(e[1:] + e[:-1]) / 2 for e in edges]),
        cells=np.hstack([[e[:-1], e[1:]] for e in unbounded]),
        chances=np.array(chances),
        drifting=shape != "no_change",
    )
    if shape != "logistic":
        return course
    logistic = course.splines.copy()
    for level in logistic:
        means = level[-1, :, 0, 3]
        rate = 4 * np.abs(level[-1, :, 0, 2]).max() / abs(means[-1] - means[0]) / _KNOT_YEARS
        halfway = _KNOTS[np.abs(means - (means[0] + means[-1]) / 2).argmin()]
        rise = means[0] + (means[-1] - means[0]) * expit(rate * (_KNOTS - halfway))
        level[:, :, 0] = CubicSpline(np.arange(_KNOTS.size), rise).c.T
    return replace(course, splines=logistic)
