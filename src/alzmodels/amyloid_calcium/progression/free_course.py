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
from alzmodels.amyloid_calcium.progression.free_kernel import (
    FIRST_YEARS,
    Curve,
    burden_path,
    free_tables,
    free_tables_gradient,
)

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
_LAST_YEARS = 64
_TIMES = np.arange(FIRST_YEARS, _LAST_YEARS + (MOST_ROWS + 1) * ROW_YEARS, ROW_YEARS)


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

    def _curve(self, values: Values) -> Curve:
        return Curve(self.anchor, self.log_growth, self.hinges, np.array([values.get(b, 0.0) for b in BENDS]))

    def tabulate(self, values: Values, rows: int) -> tuple[np.ndarray, np.ndarray, Pullback]:
        lookup, wander = self.lookup[:rows], (values["wander"], values["wander_years"])
        path, growth = burden_path(self._curve(values), lookup[-1, -1])
        tables = free_tables(path, lookup, *wander)

        def pull_back(d_tables: np.ndarray, d_chances: np.ndarray) -> Values:
            d_log_growth, d_wander, d_memory = free_tables_gradient(path, growth, lookup, *wander, d_tables)
            d_bends = (d_log_growth @ self.hinges[: growth.size]).tolist()
            return dict(zip(BENDS, d_bends, strict=True), wander=d_wander, wander_years=d_memory)

        return tables, self.chances, pull_back

    def typical_path(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        times = _TIMES[_TIMES <= _LAST_YEARS]
        return times, burden_path(self._curve(values), times.size - 1)[0]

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
        hinges=np.column_stack(hinges),
    )
