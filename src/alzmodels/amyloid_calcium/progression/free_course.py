"""A free curve of rate against level, which assumes only that the marker rises smoothly.

The burden's relative growth, d log(burden) / dt, is that of a logistic curve times the exponential of a
piecewise linear function of time, whose changes of slope are the ``bend`` parameters. Every rising curve
has such a form, whether it levels off or not, and so has one rate at each level.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit, logit

from alzmodels.amyloid_calcium.progression.course import MOST_ROWS, NEVER_YEARS, ROW_YEARS, Pullback, Values

BENDS = {
    "bend:-7": (-7, -16),
    "bend:-0": (0, -16),
    "bend:0": (0, 36),
    "bend:7": (7, 36),
    "bend:14": (14, 36),
    "bend:22": (22, 36),
}
"""Each bend changes the slope from one time outward to another."""

_LOGISTIC_RATE, _LOGISTIC_PLATEAU = 0.177, 1.25
"""With these, PET takes about 14 years from 25 to 91 centiloids."""
_FIRST_YEARS, _LAST_YEARS = -40, 64
_TIMES = np.arange(_FIRST_YEARS, _LAST_YEARS + (MOST_ROWS + 1) * ROW_YEARS, ROW_YEARS)
_ZERO = round(-_FIRST_YEARS / ROW_YEARS)
_HIGHEST_BURDEN = 8.0
_MOST_FADING = 20.0
"""Keeps the wander's time within single precision."""


@dataclass(frozen=True)
class FreeCourse:
    """A `Course` whose burden is ``anchor`` at time zero. Unless ``drifting``, nobody moves along it."""

    anchor: float
    drifting: bool
    years: np.ndarray
    cells: np.ndarray
    chances: np.ndarray
    lookup: np.ndarray
    log_growth: np.ndarray
    hinges: np.ndarray

    clock: ClassVar = "pace"
    onset: ClassVar = "onset_age"
    onset_sd: ClassVar = "onset_sd"
    usual_clock: ClassVar = 1.0

    @property
    def stages(self) -> np.ndarray:
        return self.years

    @property
    def widths(self) -> np.ndarray:
        """The unbounded cells lie where the course is flat."""
        return np.r_[0, 0, np.diff(self.edges), 0]

    @property
    def edges(self) -> np.ndarray:
        return self.cells[0, 2:]

    def _path(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the burden at `_TIMES`, and the growth in its log over each step."""
        bends = np.array([values.get(name, 0.0) for name in BENDS])
        growth = ROW_YEARS * np.exp(np.minimum(self.log_growth + self.hinges @ bends, 3))
        logs = np.zeros(_TIMES.size)
        np.cumsum(growth, out=logs[1:])
        return self.anchor * np.exp(
            np.minimum(logs - logs[_ZERO], np.log(_HIGHEST_BURDEN / self.anchor))
        ), growth

    def tabulate(self, values: Values, rows: int) -> tuple[np.ndarray, np.ndarray, Pullback]:
        (path, growth), lookup = self._path(values), self.lookup[:rows]
        tables = np.zeros((rows, 3, self.years.size))
        memory = values["wander_years"]
        fading = np.minimum(ROW_YEARS * np.arange(rows) / memory, _MOST_FADING)
        unit_load, time = np.sqrt(memory / 2) * np.exp(-fading), np.exp(2 * fading)
        tables[:, 0, 1:] = path[lookup]
        tables[:, 1], tables[:, 2] = values["wander"] * unit_load[:, None], time[:, None]

        def pull_back(d_tables: np.ndarray, d_chances: np.ndarray) -> Values:
            d_logs = np.bincount(lookup.ravel(), d_tables[:, 0, 1:].ravel(), path.size) * path
            d_logs[path > 0.999999 * _HIGHEST_BURDEN] = 0
            d_logs[_ZERO] -= d_logs.sum()
            d_bends = -(np.cumsum(d_logs[:-1]) * growth) @ self.hinges
            d_load, d_log_time = d_tables[:, 1].sum(axis=1) * unit_load, d_tables[:, 2].sum(axis=1) * time
            d_fading = (2 * d_log_time - values["wander"] * d_load) * (fading < _MOST_FADING)
            d_memory = (values["wander"] * d_load.sum() / 2 - d_fading @ fading) / memory
            return dict(zip(BENDS, d_bends.tolist(), strict=True), wander=d_load.sum(), wander_years=d_memory)

        return tables, self.chances, pull_back

    def typical_path(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        return _TIMES[_TIMES <= _LAST_YEARS], self._path(values)[0][_TIMES <= _LAST_YEARS]

    def delays(self, values: Values) -> np.ndarray:
        return np.zeros(1)

    def early_places(
        self, values: Values, node: np.ndarray, centre: np.ndarray, spread: float, rng: np.random.Generator
    ) -> np.ndarray:
        return np.full(node.shape, np.nan)


@cache
def free_course(anchor: float, nodes: int, drifting: bool = True) -> FreeCourse:
    """Return the course, with nodes that are closest where the burden rises fastest."""
    times = _TIMES[_TIMES <= _LAST_YEARS]
    crowding = cumulative_trapezoid(
        np.interp(times, (-40, -16, -4, 24, 40, 64), (0.08, 0.3, 1, 1, 0.35, 0.15)), initial=0
    )
    steps = np.searchsorted(crowding, np.linspace(0, crowding[-1], 2 * nodes - 1)[1::2])
    years, middles = times[steps], _TIMES[:-1] + ROW_YEARS / 2
    edges = np.r_[-np.inf, -np.inf, (years[1:] + years[:-1]) / 2, np.inf]
    room = expit(-_LOGISTIC_RATE * middles - logit(anchor / _LOGISTIC_PLATEAU))
    hinges = [np.abs(np.clip(middles, min(reach), max(reach)) - reach[0]) for reach in BENDS.values()]
    return FreeCourse(
        anchor,
        drifting,
        years=np.r_[NEVER_YEARS, years],
        cells=np.array([edges[:-1], edges[1:]]),
        chances=np.eye(nodes)[1:],
        lookup=steps + drifting * np.arange(MOST_ROWS)[:, None],
        log_growth=np.log(_LOGISTIC_RATE * room),
        hinges=np.transpose(hinges),
    )
