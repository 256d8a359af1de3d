"""The part of the cohort model that can be swapped: the course that everyone follows.

A course's time is in the years of a person whose pace is one, and its height is a *burden*: zero in health,
and about one in established disease. A *node* is a place on it. Node 0 is for those who never accumulate.
"""

from collections.abc import Callable
from typing import Literal, Protocol, TypeAlias

import numpy as np

Shape: TypeAlias = Literal["feedback", "free", "logistic", "no_change"]
Values: TypeAlias = dict[str, float]
"""Parameters by name."""
Pullback: TypeAlias = Callable[[np.ndarray, np.ndarray], Values]
"""From the derivatives in a course's tables and chances to those in its parameters."""

ROW_YEARS = 0.5
MOST_ROWS = 240
NEVER_YEARS = -1000.0


class Course(Protocol):
    """What the likelihood needs of a course."""

    @property
    def clock(self) -> str:
        """The parameter that, over ``usual_clock``, is people's mean pace."""

    @property
    def usual_clock(self) -> float: ...

    @property
    def onset(self) -> str:
        """The parameter for the mean age at time zero, before any of the course's own `delays`."""

    @property
    def onset_sd(self) -> str: ...

    @property
    def stages(self) -> np.ndarray:
        """How far the disease has gone at each node, on the scale of years from positivity."""

    @property
    def years(self) -> np.ndarray:
        """Each node's time."""

    @property
    def cells(self) -> np.ndarray:
        """The limits of the times that each node stands for, shape (2, nodes)."""

    @property
    def widths(self) -> np.ndarray:
        """The span of time in each cell over which its tables leave out the spread of burdens."""

    @property
    def edges(self) -> np.ndarray:
        """What divides time since onset into cells."""

    def tabulate(self, values: Values, rows: int) -> tuple[np.ndarray, np.ndarray, Pullback]:
        """Return tables, chances, and how to differentiate them.

        The tables hold the mean burden, the wander's load and its time at steps of `ROW_YEARS` after each
        node, shape (rows, 3, nodes). The chances are of each node, given a cell between `edges`.
        """

    def typical_path(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return times, and the rising burden at them."""

    def delays(self, values: Values) -> np.ndarray:
        """Return evenly spaced quantiles of the time from onset to time zero."""

    def early_places(
        self, values: Values, node: np.ndarray, centre: np.ndarray, spread: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw times at the nodes that say more than their `cells` do, and return NaN at the others.

        Before any delay, each person's time has a normal prior of this ``centre`` and ``spread``.
        """
