"""Hold out last visits, and score the model's forecasts against two simpler ones."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import prepare_model
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.inference.priors import cohort_priors
from alzmodels.amyloid_calcium.people import PARAMETER_DRAWS, draw_people
from alzmodels.amyloid_calcium.progression.model import pack_visits, person_of_visit
from alzmodels.amyloid_calcium.progression.simulation import assay_limits
from alzmodels.amyloid_calcium.rates import TABLE_1
from alzmodels.parallel import Mapper, task_seed

FORECASTERS = ("model", "last_value", "mixed_model")
LEAST_HELD_OUT = 20

_MOST_PEOPLE = 2000
_Z = np.array([0, -1.96, 1.96])[:, None]


def _by_model(training: Cohort, years_ahead: np.ndarray, influx: float, seed: int) -> np.ndarray:
    """Refit, taking the population parameters as Gaussian: they add little to a forecast's width."""
    model, rng = prepare_model(training, influx), np.random.default_rng(seed)
    scores = (
        model.mode.scores + rng.standard_normal((PARAMETER_DRAWS, len(model.mode.root))) @ model.mode.root.T
    )
    likelihood, thetas = (
        model.likelihood(pack_visits(training)),
        cohort_priors(training.biomarker).values(scores),
    )
    return interval(
        np.concatenate([draw_people(likelihood, x, [years_ahead], rng).forecasts[0] for x in thetas])
    )


def _by_last_value(training: Cohort) -> np.ndarray:
    by_person = pd.Series(training.signal).groupby(training.person_number)
    return by_person.last().to_numpy() + _Z * np.sqrt((by_person.diff() ** 2).mean())


def _by_mixed_model(training: Cohort, years_ahead: np.ndarray) -> np.ndarray:
    """Fit a random intercept and slope, with fixed effects of time, baseline age and APOE4."""
    from statsmodels.regression.mixed_linear_model import MixedLM  # slow to import

    visits = pack_visits(training)
    person, years = person_of_visit(visits), visits.lags[visits.lag]
    traits = np.c_[visits.first_age, visits.apoe4]
    traits = (traits - traits.mean(axis=0))[:, traits.std(axis=0) > 1e-9]
    # Decades and unit variance keep the optimiser well conditioned.
    random, scale = np.c_[np.ones(person.size), years / 10], visits.signal.std()
    fixed, signal = np.c_[random, traits[person]], visits.signal / scale
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a slope variance of zero is a fair answer
        fit = MixedLM(signal, fixed, person, random).fit()
    gram, pull = np.zeros((len(traits), 2, 2)), np.zeros((len(traits), 2))
    np.add.at(gram, person, random[:, :, None] * random[:, None, :] / fit.scale)
    np.add.at(pull, person, random * (signal - fixed @ fit.fe_params)[:, None] / fit.scale)
    covariance = np.linalg.solve(np.eye(2) + fit.cov_re @ gram, fit.cov_re[None])
    future = np.c_[np.ones(len(traits)), (years[visits.starts[1:] - 1] + years_ahead) / 10]
    mean = np.c_[future, traits] @ fit.fe_params + np.einsum("pi,pij,pj->p", future, covariance, pull)
    return scale * (mean + _Z * np.sqrt(np.einsum("pi,pij,pj->p", future, covariance, future) + fit.scale))


def _forecast(training: Cohort, years_ahead: np.ndarray, influx: float, seed: int, name: str) -> np.ndarray:
    """Return each person's forecast and its 95% limits, shape (3, people)."""
    if name == "model":
        return _by_model(training, years_ahead, influx, seed)
    return _by_last_value(training) if name == "last_value" else _by_mixed_model(training, years_ahead)


def score_forecasts(
    cohort: Cohort, *, seed: int = 0, influx: float = TABLE_1.V2, mapper: Mapper = map
) -> pd.DataFrame:
    """Hold out the last visit of everyone with three or more, and forecast it from a fit to the rest.

    Returns
    -------
    DataFrame
        One row per ``forecaster``; empty if too few visits can be held out. Errors are in the assay's unit,
        with forecasts cut to the assay's limits. ``excess`` is the mean absolute error less the model's, with
        ``excess_se`` over people. ``coverage`` and ``width`` are those of the 95% intervals.
    """
    cohort = cohort.subsample(_MOST_PEOPLE, seed)
    is_last = ~cohort.visits["person"].duplicated(keep="last").to_numpy()
    held = is_last & (cohort.visit_counts >= 3)
    if held.sum() < LEAST_HELD_OUT:
        return pd.DataFrame()
    years_ahead = np.where(held, cohort.visits["age"].diff(), 0)[is_last]
    training = replace(cohort, visits=cohort.visits[~held])
    forecast = partial(_forecast, training, years_ahead, influx, task_seed(seed, "forecast"))
    limits, truth = assay_limits(pack_visits(cohort)), cohort.assay.from_signal(cohort.signal[held])
    rows, errors = [], {}
    for name, signals in zip(FORECASTERS, mapper(forecast, FORECASTERS), strict=True):
        centre, lower, upper = cohort.assay.from_signal(np.clip(signals[:, held[is_last]], *limits))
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
