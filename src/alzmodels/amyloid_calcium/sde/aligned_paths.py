"""Paths of the SDE from health to the plateau, each shifted so that it passes its midpoint at time zero.

Noise mostly changes how long a path lingers before it rises. Once that wait is taken out, the paths
differ by a small, nearly Gaussian remainder, which is what makes a fast likelihood possible.
"""

from dataclasses import dataclass

import numpy as np

from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, TABLE_1
from alzmodels.amyloid_calcium.sde.curve import Curve
from alzmodels.amyloid_calcium.sde.paths import simulate

SETTLING_YEARS = 200.0
"""Model years of healthy fluctuation before the trigger."""
STEP_YEARS = 15.0
YEARS = np.arange(-100, 81) * STEP_YEARS
"""The times kept, in model years from the midpoint."""

_LONGEST_WAIT_YEARS = 3300.0
_RISE_NM, _RISE_STEPS = (2.5, 4.5), 13
_LATEST_TRIGGER_YEARS = 600
_DT_YEARS = 1.5
_SEED = 0  # these paths are a quadrature rule, the same for every cohort


@dataclass(frozen=True)
class AlignedPaths:
    """Concentrations in nM, shape (paths, `YEARS`), and each path's model years from trigger to midpoint."""

    amyloid: np.ndarray
    calcium: np.ndarray
    wait_years: np.ndarray


def align_paths(curve: Curve, s1: float, paths: int) -> AlignedPaths:
    """Simulate and align. The midpoint is the mean time of passing the levels from 2.5 to 4.5 nM."""
    times = np.arange(0, SETTLING_YEARS + _LONGEST_WAIT_YEARS + YEARS[-1], STEP_YEARS)
    rates, trigger = TABLE_1.changed(V2=curve.influx, s1=s1), (SETTLING_YEARS, HEALTHY_INFLUX)
    run = simulate(rates, curve.healthy, times, paths=paths, seed=_SEED, dt_years=_DT_YEARS, trigger=trigger)
    risen = np.flatnonzero(run.passage_years < _LONGEST_WAIT_YEARS)[:, None]
    window = (run.passage_years[risen] // STEP_YEARS).astype(int) + np.arange(-_RISE_STEPS, _RISE_STEPS + 1)
    to_go = np.interp(run.amyloid[risen, np.maximum(window, 0)], _RISE_NM, (1, 0))
    midpoint = window[:, 0] - 0.5 + to_go.sum(axis=1)
    index = np.round(midpoint[:, None] + YEARS / STEP_YEARS).astype(int)
    # The past before the simulation began is filled by running its settled stretch back and forth.
    settled = int(SETTLING_YEARS / STEP_YEARS)
    swing = settled // 2
    index = np.where(
        index < settled, settled - np.abs((index - settled + swing) % (2 * swing) - swing), index
    )
    return AlignedPaths(
        run.amyloid[risen, index], run.calcium[risen, index], midpoint * STEP_YEARS - SETTLING_YEARS
    )


def waiting_paths(curve: Curve, s1: float, paths: int, steps: int) -> np.ndarray:
    """Return the amyloid, at steps of `STEP_YEARS`, of healthy people whose trigger is still to come."""
    times = SETTLING_YEARS + STEP_YEARS * np.arange(steps)
    trigger = SETTLING_YEARS + np.linspace(0, _LATEST_TRIGGER_YEARS, paths), HEALTHY_INFLUX
    rates = TABLE_1.changed(V2=curve.influx, s1=s1)
    return simulate(
        rates, curve.healthy, times, paths=paths, seed=_SEED, dt_years=_DT_YEARS, trigger=trigger
    ).amyloid
