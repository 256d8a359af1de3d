"""The cohort model in PyMC, to read, to check and to extend."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.hmc.quadpotential import QuadPotentialFullAdapt

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.pymc_models import INTERPRETED, LikelihoodOp, named_prior
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.amyloid_calcium.progression.parameters import cohort_priors
from alzmodels.errors import InputError, suggest

_PRIOR_DRAWS = 150
"""The weight of the fit's covariance, against the draws that tune it."""


def add_cohort_model(
    cohort: Cohort,
    fit: CohortFit,
    priors: Mapping[str, Any] | None = None,
    onset: Any = 0,
    log_speed: Any = 0,
) -> None:
    """Add the model behind ``fit`` to the PyMC model that is open.

    `CohortFit.with_draws` takes its draws back, to date people by them. That keeps what ``priors`` changed;
    ``onset`` and ``log_speed`` then count only through their effect on the other parameters.

    Parameters
    ----------
    priors
        PyMC variables or numbers that take the place of the parameters of those names.
    onset, log_speed
        Terms of your own to add to each person's mean age at onset and log speed, such as site effects.
        People are in the order of ``cohort.first_visits``.

    Examples
    --------
    >>> import pymc as pm
    >>> from alzmodels.studies.adni_sde import SamplerOptions, fit_cohort, realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> fit = fit_cohort(cohort, SamplerOptions(draws=50, rounds=1))
    >>> with pm.Model() as model:
    ...     add_cohort_model(cohort, fit, {"apoe4_shift": pm.StudentT("apoe4_shift", nu=4, mu=-7, sigma=3)})
    >>> model["speed_sd"]
    speed_sd
    """
    likelihood, own = replace(fit.likelihood(cohort), pooled=False), dict(priors or {})
    for name in own.keys() - set(likelihood.names):
        raise InputError(f"'{name}' is not a parameter of this fit. {suggest(name, likelihood.names)}")
    usual = cohort_priors(likelihood.design, fit.model.shape).by_name
    named = {name: own[name] if name in own else named_prior(name, usual[name]) for name in likelihood.names}

    visits = likelihood.visits
    onset = onset + named[likelihood.course.onset] + named["apoe4_shift"] * visits.apoe4
    log_speed = log_speed + np.zeros(visits.first_age.size)
    for covariate, trait in zip(likelihood.design.covariates, visits.traits.T, strict=True):
        onset = onset + named.get(f"onset:{covariate.term}", 0) * trait
        log_speed = log_speed + named[f"speed:{covariate.term}"] * trait

    pm.modelcontext(None).add_coord("parameter", likelihood.names)
    parameters = pm.Deterministic("parameters", pt.stack(list(named.values())), dims="parameter")
    compiled = LikelihoodOp(_OfPredictors(likelihood))
    pm.Potential("visits", compiled.make_node(pt.concatenate([parameters, onset, log_speed])).outputs[0])


def sample_cohort_model(fit: CohortFit, **options: Any) -> Any:
    """Run ``pm.sample`` on the model that is open, from the place and the covariance of ``fit``'s posterior.

    The curve's parameters are so correlated that PyMC's usual tuning takes many times as long.

    Parameters
    ----------
    options
        Arguments of ``pm.sample``, such as ``draws``, ``cores`` and ``random_seed``.

    Examples
    --------
    >>> import pymc as pm, pytensor
    >>> from alzmodels.studies.adni_sde import SamplerOptions, add_cohort_model, fit_cohort, realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> fit = fit_cohort(cohort, SamplerOptions(draws=50, rounds=1))
    >>> held = fit.posterior.summary()["estimate"].drop(["onset_age", "apoe4_shift"]).to_dict()
    >>> with pm.Model(), pytensor.config.change_flags(mode="FAST_COMPILE"):  # for so short a run
    ...     add_cohort_model(cohort, fit, held)
    ...     trace = sample_cohort_model(fit, draws=2, tune=0, chains=1, progressbar=False)
    >>> trace.posterior["apoe4_shift"].shape
    (1, 2)
    """
    model = pm.modelcontext(None)
    known, starts, columns = _draws_by_variable(fit), {}, []
    rng, initial = np.random.default_rng(0), model.initial_point(random_seed=0)
    for value in model.continuous_value_vars:
        variable, start = model.values_to_rvs[value], initial[value.name]
        # Any variable of the user's own starts with an SD of one.
        column = start.ravel() + rng.standard_normal((len(fit.posterior.pooled), start.size))
        if variable.name in known and start.ndim == 0:
            draws, transform = known[variable.name], model.rvs_to_transforms[variable]
            unbounded = draws
            if transform:
                unbounded = transform.forward(pt.constant(draws), *variable.owner.inputs).eval(
                    mode=INTERPRETED
                )
            if np.isfinite(unbounded).all():  # the user's prior may rule some draws out
                column, starts[variable.name] = unbounded[:, None], np.median(draws)
        columns.append(column)
    points = np.hstack(columns)
    potential = QuadPotentialFullAdapt(
        points.shape[1], points.mean(axis=0), np.cov(points.T), _PRIOR_DRAWS, adaptation_window=10**6
    )
    step = pm.NUTS(model.continuous_value_vars, potential=potential, target_accept=0.97)
    return pm.sample(**{"step": step, "initvals": starts, "tune": 300, "chains": 4} | options)


def _draws_by_variable(fit: CohortFit) -> dict[str, np.ndarray]:
    """Return the fit's draws under the names that `named_prior` gives to its variables."""
    draws = {name.replace("/", "|"): fit.posterior[name] for name in fit.posterior.names}
    shares = [name for name in draws if name.endswith("_share")]
    return draws | {f"{name}_root_odds": np.sqrt(draws[name] / (1 - draws[name])) for name in shares}


class _OfPredictors:
    """The likelihood of one vector: the parameters, then each person's onset, then each one's log speed."""

    def __init__(self, likelihood: CohortLikelihood) -> None:
        self.likelihood = likelihood

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood, people = self.likelihood, self.likelihood.group.size
        theta, *by_person = np.split(vector, [len(likelihood.names), vector.size - people])
        values = likelihood.named(theta)
        onset, log_speed = likelihood.predictors(values)
        onset[:people], log_speed[:people] = by_person
        found = likelihood.evaluate(values, onset, log_speed)
        d_theta = [found.d_values.get(name, 0.0) for name in likelihood.names]
        return found.total, np.r_[d_theta, found.d_onset[:people], found.d_log_speed[:people]]
