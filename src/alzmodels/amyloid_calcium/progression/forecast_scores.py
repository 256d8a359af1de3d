"""Hold out last visits, and score the model's forecasts against two simpler ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.modes import climb
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.progression.mixed_model import mixed_model_forecast
from alzmodels.amyloid_calcium.progression.model import Problem
from alzmodels.amyloid_calcium.progression.person_draws import PersonDraws
from alzmodels.parallel import task_seed

FORECASTERS = ("model", "last_value", "mixed_model")
LEAST_HELD_OUT = 20

_PARAMETER_DRAWS = 40
_Z = np.array([0, -1.96, 1.96])[:, None]


def _by_model(training: Problem, years_ahead: np.ndarray, tracer: np.ndarray, seed: int) -> np.ndarray:
    """Refit, taking the population parameters as Gaussian: they add little to a forecast's width."""
    likelihood, rng = training.likelihood, np.random.default_rng(task_seed(seed, "forecast"))
    mode, forecasts = climb(likelihood, training.priors, training.model.mode), []
    for theta in training.priors.values(
        mode.scores + rng.standard_normal((_PARAMETER_DRAWS, len(mode.root))) @ mode.root.T
    ):
        draws = PersonDraws(likelihood, likelihood.named(theta), rng)
        forecasts += draws.later_signals(draws.states(), [(years_ahead, tracer)])
    return interval(np.concatenate(forecasts))


def score_forecasts(cohort: Cohort, fit: CohortFit, *, seed: int = 0) -> pd.DataFrame:
    """Hold out the last visit of everyone with three or more, and forecast it from a fit to the rest.

    Returns
    -------
    DataFrame
        One row per ``forecaster``; empty if too few visits can be held out. Errors are in the assay's unit,
        with forecasts cut to the assay's limits. ``excess`` is the mean absolute error less the model's, with
        ``excess_se`` over people. ``coverage`` and ``width`` are those of the 95% intervals.
    """
    problem = fit.problem(cohort)
    visits, assay = problem.visits, problem.design.assay
    held = visits.number[visits.last] >= 2
    if held.sum() < LEAST_HELD_OUT:
        return pd.DataFrame()
    training = visits.where(~np.isin(np.arange(visits.years.size), visits.last[held]))
    years_ahead = visits.years[visits.last] - training.years[training.last]
    steps, (mean, sd) = (
        np.diff(training.signal)[training.number[1:] > 0],
        mixed_model_forecast(training, years_ahead),
    )
    forecasts = (
        _by_model(replace(problem, visits=training), years_ahead, visits.tracer[visits.last], seed),
        training.signal[training.last] + _Z * np.sqrt(np.mean(steps**2)),
        mean + _Z * sd,
    )
    truth, rows, errors = assay.from_signal(visits.signal[visits.last[held]]), [], {}
    for name, signals in zip(FORECASTERS, forecasts, strict=True):
        centre, lower, upper = assay.from_signal(np.clip(signals[:, held], *visits.limits))
        errors[name] = np.abs(centre - truth)
        excess = errors[name] - errors["model"]
        rows.append(
            {
                "forecaster": name,
                "held_out": truth.size,
                "mae": errors[name].mean(),
                "rmse": np.sqrt(np.mean(errors[name] ** 2)),
                "excess": excess.mean(),
                "excess_se": excess.std() / np.sqrt(truth.size),
                "coverage": np.mean((lower <= truth) & (truth <= upper)),
                "width": np.mean(upper - lower),
            }
        )
    return pd.DataFrame(rows)
