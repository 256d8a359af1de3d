"""The paper's Figs. 2 to 4 and 6: what the equations do, before any data."""

from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.bifurcation import CONTROLS, fixed_points, folds
from alzmodels.amyloid_calcium.ensembles import Ensemble, run_ensemble
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, SWITCH_NM, TABLE_1, Rates
from alzmodels.amyloid_calcium.sde.densities import StationaryLaw, mean_passage_years, stationary_law
from alzmodels.amyloid_calcium.sde.equations import solve_ode
from alzmodels.amyloid_calcium.sde.paths import simulate
from alzmodels.parallel import Mapper, task_seed

HIGH_STARTS_NM = (200.0, 400.0, 600.0)
AMYLOID_NOISES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.08)
CALCIUM_NOISES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.6)

_LIFETIME_YEARS = 100
# In units of 1 / k1, the slow time scale.
_SWITCH_SPAN, _LONGEST_WAIT, _STATIONARY_TIMES = 20, 700, np.linspace(50, 100, 26)


@dataclass(frozen=True)
class Dynamics:
    """Times are model years, and concentrations nM.

    Attributes
    ----------
    fixed_points, folds
        The first at V2 = 4 and at the chosen V2; the second in each `Control`.
    years, stepped, from_zero, step_ensemble
        The ODE after V2 steps up from the healthy state, the ODE from nothing, and the SDE after the step.
    noise_years, noise_paths
        A few amyloid paths at V2 = 4, where only noise can switch them.
    passages
        First passage from health to 3.5 nM at each V2, simulated and from the backward equation.
    stationary, law, sweep
        The long-run distribution by simulation and by theory, and its modes over both noise strengths.
    high_years, high_paths
        Shape (2, `HIGH_STARTS_NM`, times): the SDE from the starts that the paper takes from CSF.
    """

    rates: Rates
    fixed_points: pd.DataFrame
    folds: pd.DataFrame
    years: np.ndarray
    stepped: np.ndarray
    from_zero: np.ndarray
    step_ensemble: Ensemble
    noise_years: np.ndarray
    noise_paths: np.ndarray
    passages: pd.DataFrame
    stationary: Ensemble
    law: StationaryLaw
    sweep: pd.DataFrame
    high_years: np.ndarray
    high_paths: np.ndarray

    @property
    def switch_years(self) -> float:
        """When the ODE reaches 3.5 nM after the step; NaN if it does not."""
        return float(np.interp(SWITCH_NM, np.maximum.accumulate(self.stepped[0]), self.years, np.nan, np.nan))


@lru_cache(maxsize=256)  # every study in one process asks for the same sweep
def _describe_law(rates: Rates) -> dict[str, float]:
    law = stationary_law(rates, cells=100)
    mean, sd, _ = law.moments(0)
    cell = {"V2": rates.V2, "s1": rates.s1, "sigma2": rates.sigma2}
    return cell | {"modes": law.modes().size, "chance_low": law.chance_below(), "mean": mean, "sd": sd}


def _time_passage(rates: Rates, healthy: tuple[float, float], run: partial[Ensemble]) -> dict[str, Any]:
    theory = mean_passage_years(rates, healthy)
    span = _LONGEST_WAIT / rates.k1
    reachable = 0 < 14 * theory < 2 * span
    years = run(rates, healthy, [min(14 * theory, span) if reachable else span]).passage_years
    # A mean over only those who switched would be too short, so it needs nearly all of them.
    switched = np.isfinite(years)
    known = years[switched] if switched.mean() > 0.998 else np.full(1, np.nan)
    return {
        "V2": rates.V2,
        "mean": known.mean(),
        "se": known.std() / np.sqrt(known.size),
        "median": np.median(known),
        "theory": theory if reachable else np.nan,
        "switched": switched.mean(),
        "within_100_years": np.mean(years <= _LIFETIME_YEARS),
    }


def explore_dynamics(
    rates: Rates = TABLE_1, *, paths: int = 2048, seed: int = 0, mapper: Mapper = map
) -> Dynamics:
    """Solve, simulate and sweep the equations. The step is from V2 = 4 to ``rates.V2``."""
    both = list(dict.fromkeys([rates.changed(V2=HEALTHY_INFLUX), rates]))
    healthy = fixed_points(both[0])[0].state
    dt_years = 0.02 / max(rates.k1, rates.k2)
    run = partial(
        run_ensemble, paths=paths, seed=task_seed(seed, "ensembles"), dt_years=dt_years, mapper=mapper
    )
    years = np.linspace(0, _SWITCH_SPAN / rates.k1, 2001)
    noise_years, high_years = np.linspace(0, 100 / rates.k1, 1001), np.linspace(0, 30, 301)
    sample = partial(simulate, seed=task_seed(seed, "sample paths"), dt_years=dt_years / 4)
    high = sample(rates, (HIGH_STARTS_NM, 0.0), high_years, paths=len(HIGH_STARTS_NM))
    grid = product(both, AMYLOID_NOISES, CALCIUM_NOISES)
    return Dynamics(
        rates=rates,
        fixed_points=pd.DataFrame(
            [
                {"V2": each.V2, **asdict(point), "stable": point.stable}
                for each in both
                for point in fixed_points(each)
            ]
        ),
        folds=pd.DataFrame(
            [(control, fold.value, fold.amyloid) for control in CONTROLS for fold in folds(rates, control)],
            columns=["parameter", "value", "amyloid"],
        ),
        years=years,
        stepped=solve_ode(rates, healthy, years),
        from_zero=solve_ode(rates, (0, 0), years),
        step_ensemble=run(rates, healthy, years[::25]),
        noise_years=noise_years,
        noise_paths=sample(both[0], healthy, noise_years, paths=4).amyloid,
        passages=pd.DataFrame(
            [_time_passage(each, healthy, run) for each in both if healthy[0] < 0.9 * SWITCH_NM]
        ),
        stationary=run(rates, fixed_points(rates)[-1].state, _STATIONARY_TIMES / rates.k1),
        law=stationary_law(rates),
        sweep=pd.DataFrame(mapper(_describe_law, [each.changed(s1=a, sigma2=c) for each, a, c in grid])),
        high_years=high_years,
        high_paths=np.array([high.amyloid, high.calcium]),
    )
