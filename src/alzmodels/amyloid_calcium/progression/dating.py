"""When a course passes a level, and what the feedback course implies beyond the measurements."""

import numpy as np

from alzmodels.amyloid_calcium.progression.course import Values
from alzmodels.amyloid_calcium.progression.feedback_tables import USUAL_CLOCK
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.amyloid_calcium.rates import Link
from alzmodels.amyloid_calcium.sde.aligned_paths import STEP_YEARS, YEARS, align_paths
from alzmodels.amyloid_calcium.sde.curve import feedback_curve

_LEAST_DATABLE_BURDEN, _MOST_DATABLE_SHARE = 0.06, 0.85
_LIBRARY_PATHS = 2000


def burden_of(likelihood: CohortLikelihood, values: Values, levels: np.ndarray | float) -> np.ndarray:
    """Return the burden at which the reference assay reads these levels."""
    level, rise = likelihood.scales(values)[0]
    return (likelihood.design.assay.to_signal(levels) - level) / rise


def datable_burden(likelihood: CohortLikelihood, values: Values, threshold: float) -> tuple[float, bool]:
    """Return the threshold's burden, kept clear of both ends of the course, and whether it was clear of them.

    Nearer an end, a threshold is crossed by noise alone, at no particular age.
    """
    burden, top = (
        float(burden_of(likelihood, values, threshold)),
        likelihood.course.typical_path(values)[1][-1],
    )
    datable = float(np.clip(burden, _LEAST_DATABLE_BURDEN, _MOST_DATABLE_SHARE * top))
    return datable, datable == burden


def years_at(likelihood: CohortLikelihood, values: Values, burden: np.ndarray | float) -> np.ndarray:
    """Return the course's time at each burden; infinite beyond its ends."""
    years, path = likelihood.course.typical_path(values)
    return np.interp(burden, path, years, left=-np.inf, right=np.inf)


class PathLibrary:
    """Simulated paths of the SDE. A person borrows the history and the calcium of the one most like them."""

    def __init__(self, influx: float, link: Link, s1: float) -> None:
        self.curve, self.link = feedback_curve(influx), link
        self.paths = align_paths(self.curve, s1, _LIBRARY_PATHS)
        amyloid = self.paths.amyloid
        self._order, self._top = np.argsort(amyloid.T, axis=1), amyloid.max() + 1
        levels = np.take_along_axis(amyloid.T, self._order, axis=1)
        self._keys = (levels + self._top * np.arange(YEARS.size)[:, None]).ravel()
        # Looking back from where each path is safely up, the lowest level that it has still to leave behind.
        rising = np.maximum.accumulate(amyloid, axis=1) < self.curve.amyloid_at_burden(
            _MOST_DATABLE_SHARE, link
        )
        self._floors = np.minimum.accumulate(np.where(rising, amyloid, np.inf)[:, ::-1], axis=1)

    def _match(self, place: np.ndarray, burden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the path whose amyloid at that time is next above the burden's, and the time's index."""
        step = np.clip(np.round((USUAL_CLOCK * place - YEARS[0]) / STEP_YEARS), 0, YEARS.size - 1).astype(int)
        count = len(self.paths.amyloid)
        rank = np.searchsorted(self._keys, self.curve.amyloid_at_burden(burden, self.link) + self._top * step)
        return self._order[step, np.clip(rank - count * step, 0, count - 1)], step

    def crossing(self, place: np.ndarray, burden: np.ndarray, threshold: float) -> np.ndarray:
        """Return the time of the last rise through the threshold's burden, on the way to the plateau."""
        steps_below = (self._floors < self.curve.amyloid_at_burden(threshold, self.link)).sum(axis=1)
        return (YEARS[0] + (steps_below[self._match(place, burden)[0]] - 0.5) * STEP_YEARS) / USUAL_CLOCK

    def calcium_fold(self, place: np.ndarray, burden: np.ndarray) -> np.ndarray:
        return self.paths.calcium[self._match(place, burden)] / self.curve.healthy[1]
