"""Statistics of a cohort, by which ABC compares it with cohorts from the SDE."""

from dataclasses import dataclass

import numpy as np

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.progression.design import Visits
from alzmodels.amyloid_calcium.progression.simulation import simulate_visits
from alzmodels.amyloid_calcium.sde.curve import Curve

STATISTICS = (
    "mean value",
    "log SD of values",
    "skewness of values",
    "log kurtosis of values",
    "trend with age",
    "trend with APOE4",
    "mean change a year",
    "change a year at low values",
    "change a year at middling values",
    "change a year at high values",
    "log size of changes",
    "log size of changes over long gaps",
    "log size of changes at high values",
    "log kurtosis of changes",
)


@dataclass(frozen=True)
class CohortSummaries:
    """The `STATISTICS` of a real cohort, and of cohorts simulated at the same ages."""

    visits: Visits
    curve: Curve
    assay: Assay

    def observed(self) -> np.ndarray:
        return self._summarise(self.visits.signal[None])[0]

    def simulated(self, thetas: np.ndarray, seed: int, deterministic: bool = False) -> np.ndarray:
        """Return one row for each row of parameters."""
        run = simulate_visits(thetas, self.visits, self.curve, self.assay, seed, deterministic=deterministic)
        return self._summarise(np.clip(run.signal, *self.visits.limits))

    def _summarise(self, signal: np.ndarray) -> np.ndarray:
        visits, tiny = self.visits, 1e-9
        person = visits.person
        later = np.flatnonzero(person[1:] == person[:-1]) + 1
        gap = visits.years[later] - visits.years[later - 1]
        mean, sd = signal.mean(axis=1, keepdims=True), signal.std(axis=1, keepdims=True) + tiny
        z = (signal - mean) / sd
        square, change = z * z, signal[:, later] - signal[:, later - 1]
        size, change_square = np.abs(change), change * change
        place = (z[:, later] + z[:, later - 1]) / 2
        low, high = np.clip(-place, 0, 1), np.clip(place, 0, 1)

        def trend(trait: np.ndarray) -> np.ndarray:
            centred = trait[person] - trait[person].mean()
            return signal @ centred / (centred @ centred + tiny)

        def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ij->i", a, b)

        return np.column_stack(
            [
                mean,
                np.log(sd),
                dot(square, z) / person.size,
                np.log(dot(square, square) / person.size + tiny),
                trend(visits.first_age),
                trend(visits.apoe4),
                change.sum(axis=1) / gap.sum(),
                *(dot(share, change) / (share @ gap + 1) for share in (low, 1 - low - high, high)),
                np.log(size.mean(axis=1) + tiny),
                np.log(size @ gap**2 / (gap @ gap) + tiny),
                np.log(dot(high, size) / (high.sum(axis=1) + 1) + tiny),
                np.log(
                    dot(change_square, change_square) * gap.size / (dot(change, change) ** 2 + tiny) + tiny
                ),
            ]
        )
