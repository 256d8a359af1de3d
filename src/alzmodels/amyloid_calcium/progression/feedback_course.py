"""The SDE as a mixture of Gaussian processes: the form in which the cohort likelihood uses it.

From each node, the signal follows the mean of simulated paths, with Gauss-Markov noise of their variance
and memory. All of this is tabulated at several levels of the amyloid noise s1, and blended between them.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from alzmodels.amyloid_calcium.progression.course import NEVER_YEARS, Pullback, Values
from alzmodels.amyloid_calcium.progression.feedback_tables import (
    BANDS,
    NOMINAL_EDGES,
    USUAL_CLOCK,
    node_cells,
    tabulate_level,
)
from alzmodels.amyloid_calcium.rates import Link
from alzmodels.amyloid_calcium.sde.aligned_paths import YEARS
from alzmodels.amyloid_calcium.sde.curve import feedback_curve

_S1_STEP = 0.005
_S1_LEVELS = (np.arange(12) + 0.5) * _S1_STEP
LARGEST_S1 = float(_S1_LEVELS[-2])
"""Above this, the tables no longer tell one noise level from another."""
_POSITIVE_TO_MIDPOINT_YEARS = 9.0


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
    early_years
        Quantiles of the time of the paths at each early node, shape (noise levels, early nodes, quantiles).
    """

    years: np.ndarray
    cells: np.ndarray
    by_noise: np.ndarray
    chances: np.ndarray
    path: np.ndarray
    waits: np.ndarray
    early_years: np.ndarray
    trigger_years: float

    clock: ClassVar = "clock"
    onset: ClassVar = "midpoint_age"
    onset_sd: ClassVar = "midpoint_sd"
    usual_clock: ClassVar = USUAL_CLOCK
    edges: ClassVar = NOMINAL_EDGES[1:-1] / USUAL_CLOCK

    @property
    def widths(self) -> np.ndarray:
        return np.zeros(self.years.size)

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
        return YEARS[:-1] / USUAL_CLOCK, np.maximum.accumulate(blend(values["s1"])[0] @ self.path)

    def delays(self, values: Values) -> np.ndarray:
        return blend(values["s1"])[0] @ self.waits

    def early_places(
        self, values: Values, node: np.ndarray, centre: np.ndarray, spread: float, rng: np.random.Generator
    ) -> np.ndarray:
        places, early = np.full(node.shape, np.nan), np.tensordot(blend(values["s1"])[0], self.early_years, 1)
        waiting, triggered = (node > 0) & (node <= BANDS), (node > BANDS) & (node <= BANDS + len(early))
        # Someone whose trigger is still to come has the whole of their wait ahead of them.
        reach = log_ndtr((self.trigger_years - centre[waiting]) / spread)
        nominal = centre[waiting] + spread * ndtri_exp(reach - rng.exponential(size=reach.size))
        places[waiting] = nominal - rng.choice(self.delays(values), reach.size)
        quantile = rng.integers(early.shape[1], size=triggered.sum())
        places[triggered] = early[node[triggered] - BANDS - 1, quantile]
        return places


def blend(s1: float) -> np.ndarray:
    """Return quadratic B-spline weights of the noise levels and their slopes, smooth through zero."""
    nearest, x = divmod(min(abs(s1) / _S1_STEP, _S1_LEVELS.size + 1), 1)
    weights, per_s1 = np.zeros((2, _S1_LEVELS.size)), np.sign(s1) / _S1_STEP
    pieces = ((1 - x) ** 2 / 2, x - 1), (0.5 + x * (1 - x), 1 - 2 * x), (x * x / 2, x)
    for level, (weight, slope) in enumerate(pieces, int(nearest) - 1):
        weights[:, min(max(level, 0), _S1_LEVELS.size - 1)] += weight, slope * per_s1
    return weights


def _sharpened(by_level: np.ndarray) -> np.ndarray:
    """`blend` smooths, which adds an eighth of the second difference. Take that off beforehand."""
    sharp = by_level.copy()
    sharp[1:-1] -= np.diff(by_level, 2, axis=0) / 8
    sharp[:, :, 2] = np.maximum.accumulate(sharp[:, :, 2], axis=1)  # the wander's time never runs back
    return sharp


@cache
def feedback_course(influx: float, link: Link) -> FeedbackCourse:
    """Return the course for a step in V2 to ``influx``."""
    curve = feedback_curve(influx)
    levels = [tabulate_level(curve, link, s1) for s1 in _S1_LEVELS]
    by_noise, chances, path, waits, early_years = map(np.array, zip(*levels, strict=True))
    cells = node_cells()
    years = np.clip(cells, YEARS[0], YEARS[-1]).mean(axis=1)
    return FeedbackCourse(
        np.r_[NEVER_YEARS, years / USUAL_CLOCK],
        np.c_[[-np.inf, -np.inf], cells.T] / USUAL_CLOCK,
        _sharpened(by_noise),
        chances,
        path,
        waits,
        early_years,
        curve.trigger_years / USUAL_CLOCK,
    )
