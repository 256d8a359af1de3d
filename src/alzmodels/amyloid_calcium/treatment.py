"""What the fitted equations predict under treatment. None of it is evidence about any drug."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from alzmodels.amyloid_calcium.bifurcation import fixed_points, folds, separatrix
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.progression.course import Values
from alzmodels.amyloid_calcium.progression.parameters import ABSENT
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, SWITCH_NM, TABLE_1, Rates
from alzmodels.amyloid_calcium.sde.aligned_paths import SETTLING_YEARS
from alzmodels.amyloid_calcium.sde.curve import Curve, feedback_curve
from alzmodels.amyloid_calcium.sde.densities import stationary_law
from alzmodels.amyloid_calcium.sde.equations import solve_ode
from alzmodels.amyloid_calcium.sde.paths import simulate
from alzmodels.amyloid_calcium.treatment_options import Doses, TreatmentOptions
from alzmodels.parallel import Mapper, task_seed

TREATMENTS = tuple(Doses.model_fields)

_PARAMETER_DRAWS, _DRAWS_PER_TASK, _PEOPLE = 120, 10, 2048
_NEVER_AGE = 10_000
_DOSE_MULTIPLES = (0.5, 1, 2)
_LOUDEST_CALCIUM_NOISE = 3.0


@dataclass(frozen=True)
class WhatIf:
    """Predictions, as medians with 95% limits (``_lower``, ``_upper``) over the posterior.

    Attributes
    ----------
    prevention
        By ``treatment`` and ``dose``, "none" first: the ``chance`` of switching during follow-up, and the
        mean ``delay_years`` within it. ``chosen`` marks the doses that were asked for.
    reversal
        By ``treatment``: the ``least_dose`` that brings the plateau back to health, alone and
        ``with_entry_restored`` to its healthy rate. NaN means that no dose does.
    reversal_years
        How long twice the least rise in clearance takes to bring the plateau below 3.5 nM.
    """

    prevention: pd.DataFrame
    reversal: pd.DataFrame
    reversal_years: np.ndarray


def _follow_arms(
    curve: Curve,
    alleles: np.ndarray,
    options: TreatmentOptions,
    arms: list[tuple[str, float]],
    values: Values,
    seed: int,
) -> np.ndarray:
    """Return the chance of switching and the mean years unswitched in each arm. Arms share their noise."""
    rng, rates = np.random.default_rng(seed), TABLE_1.changed(V2=curve.influx, s1=values["s1"])
    expected = values["midpoint_age"] + values["apoe4_shift"] * rng.choice(alleles, _PEOPLE)
    midpoint = rng.normal(expected, values["midpoint_sd"])
    midpoint[rng.random(_PEOPLE) < values["never_share"]] = _NEVER_AGE
    clock = values["clock"] * np.exp(
        values["speed_sd"] * (rng.standard_normal(_PEOPLE) - values["speed_sd"] / 2)
    )
    history = clock * (options.age - midpoint) - curve.trigger_years
    past = SETTLING_YEARS + np.maximum(history, 0)
    before = simulate(
        rates,
        curve.healthy,
        past[:, None],
        paths=_PEOPLE,
        seed=seed,
        dt_years=1.0,
        trigger=(past - history, HEALTHY_INFLUX),
    )
    at_risk = np.isinf(before.passage_years)
    outcomes = np.full((2, len(arms)), np.nan)
    for number, (treatment, dose) in enumerate(arms if at_risk.any() else []):
        given = dict.fromkeys(TREATMENTS, 0.0) | {treatment: dose}
        entry = 1 - given["lower_calcium_entry"]
        treated = rates.changed(
            V2=rates.V2 * entry,
            k1=rates.k1 * (1 + given["raise_amyloid_clearance"]),
            sigma2=rates.sigma2 * (1 + given["raise_calcium_noise"]),
        )
        amyloid, calcium = before.amyloid[at_risk, 0], before.calcium[at_risk, 0]
        passage_years = simulate(
            treated,
            (amyloid * (1 - given["remove_amyloid"]), calcium * (1 - given["remove_calcium"])),
            clock[at_risk, None] * options.years,
            paths=amyloid.size,
            seed=seed + 1,
            dt_years=1.0,
            trigger=(-history[at_risk], HEALTHY_INFLUX * entry),
        ).passage_years
        outcomes[:, number] = (
            np.isfinite(passage_years).mean(),
            np.minimum(passage_years / clock[at_risk], options.years).mean(),
        )
    return outcomes


def _follow_draws(follow: partial[np.ndarray], seed: int, draws: list[Values]) -> list[np.ndarray]:
    # Every draw follows the same random people, so that only the parameters spread the results.
    return [follow(values, seed) for values in draws]


def least_doses(rates: Rates) -> dict[str, float]:
    """Return the least dose of each treatment that brings the high state down for good; NaN where none does.

    A lasting treatment must pass the fold at which the high state vanishes. A single removal must cross
    into the basin of a healthy state. Calcium noise must make the long-run odds of being below 3.5 nM even.
    """
    high, border = fixed_points(rates)[-1], separatrix(rates)
    doses = {
        "lower_calcium_entry": 1 - folds(rates, "V2")[-1].value / rates.V2,
        "remove_amyloid": np.nan,
        "remove_calcium": np.nan,
    }
    if border.size:
        amyloid, calcium = border
        doses["remove_amyloid"] = 1 - np.interp(high.calcium, calcium, amyloid, right=np.nan) / high.amyloid
        doses["remove_calcium"] = 1 - np.interp(-high.amyloid, -amyloid, calcium, left=np.nan) / high.calcium
    doses = {name: dose if dose <= 1 else np.nan for name, dose in doses.items()}
    doses["raise_amyloid_clearance"] = folds(rates, "k1")[-1].value / rates.k1 - 1

    def surplus(sigma2: float) -> float:
        return stationary_law(rates.changed(sigma2=sigma2), cells=80).chance_below() - 0.5

    noise = rates.sigma2
    if surplus(noise) < 0:
        reachable = surplus(_LOUDEST_CALCIUM_NOISE) > 0
        noise = brentq(surplus, noise, _LOUDEST_CALCIUM_NOISE, xtol=0.01) if reachable else np.nan
    return doses | {"raise_calcium_noise": noise / rates.sigma2 - 1}


def what_if(
    fit: CohortFit,
    alleles: np.ndarray,
    options: TreatmentOptions | None = None,
    *,
    seed: int = 0,
    mapper: Mapper = map,
) -> WhatIf:
    """Simulate each treatment in people from the fitted population, with APOE4 counts like ``alleles``."""
    fit, alleles = fit.sde, np.nan_to_num(alleles, nan=np.nan_to_num(pd.Series(alleles).mean()))
    options, curve = options or TreatmentOptions(), feedback_curve(fit.model.influx)
    chosen = {"none": 0.0} | options.doses.model_dump()
    arms = [("none", 0.0)]
    for name in TREATMENTS:
        most = np.inf if name.startswith("raise") else 1.0
        arms += [
            (name, dose) for dose in sorted({min(chosen[name] * times, most) for times in _DOSE_MULTIPLES})
        ]
    follow = partial(
        _follow_draws, partial(_follow_arms, curve, alleles, options, arms), task_seed(seed, "what if")
    )
    names = fit.posterior.names
    draws = [
        ABSENT | dict(zip(names, theta, strict=True)) for theta in fit.posterior.thinned(_PARAMETER_DRAWS)
    ]
    batches = [draws[first : first + _DRAWS_PER_TASK] for first in range(0, len(draws), _DRAWS_PER_TASK)]
    outcomes = np.concatenate(list(mapper(follow, batches)))
    if (someone_at_risk := np.isfinite(outcomes[:, 0, 0])).any():
        outcomes = outcomes[someone_at_risk]
    chance, unswitched = outcomes[:, 0], outcomes[:, 1]
    prevention = pd.DataFrame(arms, columns=["treatment", "dose"])
    prevention["chosen"] = prevention["dose"] == prevention["treatment"].map(chosen)
    for name, outcome in (("chance", chance), ("delay_years", unswitched - unswitched[:, :1])):
        prevention[[name, f"{name}_lower", f"{name}_upper"]] = interval(outcome).T

    rates = TABLE_1.changed(V2=curve.influx, s1=float(np.median(fit.posterior["s1"])))
    alone, restored = mapper(least_doses, [rates, rates.changed(V2=HEALTHY_INFLUX)])
    reversal = pd.DataFrame({"least_dose": alone, "with_entry_restored": restored}).reindex(TREATMENTS)
    years = np.arange(0.0, 2000)
    cleared = rates.changed(k1=rates.k1 * (1 + 2 * alone["raise_amyloid_clearance"]))
    model_years = years[np.argmax(solve_ode(cleared, fixed_points(rates)[-1].state, years)[0] < SWITCH_NM)]
    return WhatIf(
        prevention,
        reversal.reset_index(names="treatment"),
        interval(model_years / fit.posterior["clock"]),
    )
