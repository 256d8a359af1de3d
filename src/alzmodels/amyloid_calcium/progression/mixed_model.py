"""The usual yardstick for forecasts: a linear mixed model with a random intercept and slope."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.optimize import minimize

from alzmodels.amyloid_calcium.progression.design import Visits

_DECADE = 10


class _Solution(NamedTuple):
    deviance: float
    effects: np.ndarray
    variance: float
    means: np.ndarray
    covariances: np.ndarray


def mixed_model_forecast(visits: Visits, years_ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and SD of each person's signal ``years_ahead`` of their last visit, by REML.

    The fixed effects are time, age at the first visit, APOE4 and the covariates. Each person's part of the
    algebra is two by two, so all are done at once: much faster than statsmodels' ``MixedLM``.
    """
    traits = np.c_[visits.first_age, visits.apoe4, visits.traits]
    traits = orth(traits - traits.mean(axis=0), rcond=1e-9)  # without constants and repeats
    random = np.c_[np.ones(visits.years.size), visits.years / _DECADE]
    columns = np.c_[random, traits[visits.person], visits.signal]
    cross = np.add.reduceat(random[:, :, None] * columns[:, None, :], visits.first)
    freedom, whole = len(columns) - columns.shape[1] + 1, columns.T @ columns

    def solve(entries: np.ndarray) -> _Solution:
        root = np.array([[entries[0], 0], entries[1:]])  # of the random effects' covariance, over the error's
        inner = np.eye(2) + root.T @ cross[:, :, :2] @ root
        covariances = root @ np.linalg.inv(inner) @ root.T
        pulls = covariances @ cross
        products = whole - cross.reshape(-1, len(whole)).T @ pulls.reshape(-1, len(whole))
        effects = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1])[0]
        variance = (products[-1, -1] - effects @ products[:-1, -1]) / freedom
        volumes = np.linalg.slogdet(inner)[1].sum() + np.linalg.slogdet(products[:-1, :-1])[1]
        means = pulls @ np.r_[-effects, 1]
        return _Solution(freedom * np.log(variance) + volumes, effects, variance, means, covariances)

    fit = solve(minimize(lambda x: solve(x).deviance / freedom, [3.0, 0.0, 1.0], method="L-BFGS-B").x)
    future = np.c_[np.ones(len(traits)), (visits.years[visits.last] + years_ahead) / _DECADE]
    mean = np.c_[future, traits] @ fit.effects + np.sum(future * fit.means, axis=1)
    return mean, np.sqrt(fit.variance * (1 + np.einsum("pi,pij,pj->p", future, fit.covariances, future)))
