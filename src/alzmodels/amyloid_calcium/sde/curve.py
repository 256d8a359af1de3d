"""The noise-free path from health to the plateau, and how each assay sees amyloid."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from alzmodels.amyloid_calcium.bifurcation import fixed_points
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, SWITCH_NM, TABLE_1, Link
from alzmodels.amyloid_calcium.sde.equations import solve_ode

_SPACING, _PLATEAU_YEARS = 4.0, 1600.0


@dataclass(frozen=True)
class Curve:
    """The ODE's path from health after V2 steps up, in model years from its midpoint of 3.5 nM."""

    years: np.ndarray
    amyloid: np.ndarray
    calcium: np.ndarray
    influx: float

    @property
    def trigger_years(self) -> float:
        return self.years[0]

    @property
    def healthy(self) -> tuple[float, float]:
        return self.amyloid[0], self.calcium[0]

    def burden(self, amyloid: np.ndarray, link: Link) -> np.ndarray:
        """Scale amyloid from 0 in health to 1 on the plateau: in logs for fluids, linearly for PET."""
        low, high = self.amyloid[0], self.amyloid[-1]
        return np.log(amyloid / low) / np.log(high / low) if link == "log" else (amyloid - low) / (high - low)

    def amyloid_at_burden(self, burden: np.ndarray | float, link: Link) -> np.ndarray:
        """Invert `burden`."""
        low, high = self.amyloid[0], self.amyloid[-1]
        return low * (high / low) ** burden if link == "log" else low + (high - low) * burden


@cache
def feedback_curve(influx: float = TABLE_1.V2) -> Curve:
    """Solve the paper's Fig. 2 experiment: V2 steps from 4 to ``influx``, with the rest of Table 1."""
    healthy = fixed_points(TABLE_1.changed(V2=HEALTHY_INFLUX))[0].state
    elapsed = np.arange(0, 6000, _SPACING)
    amyloid, calcium = solve_ode(TABLE_1.changed(V2=influx), healthy, elapsed)
    midpoint = float(CubicSpline(elapsed, amyloid).solve(SWITCH_NM, extrapolate=False)[0])
    kept = elapsed < midpoint + _PLATEAU_YEARS
    return Curve(elapsed[kept] - midpoint, amyloid[kept], calcium[kept], influx)
