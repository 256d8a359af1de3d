"""Fit the model to one recording alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alzmodels.dcm.climb import Ascent, climb
from alzmodels.dcm.data import ModeData, SensorData, prepare
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.laplace import NoisePrior, Objective, Point
from alzmodels.dcm.likelihood import Likelihood
from alzmodels.dcm.noise import Noise, estimate_noise
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.result import Fit
from alzmodels.dcm.search import Effort, scout
from alzmodels.dcm.simulate import COARSE_STEP_MS, FIT_STEP_MS, FitError
from alzmodels.errors import InputError, UserError

__all__ = ["Fit", "FitError", "Outcome", "compile_kernels", "fit", "try_fit"]


class _Recipe(NamedTuple):
    noise_prior: NoisePrior
    covariance_floor: float
    effort: Effort


_RECIPES = {
    "default": _Recipe(NoisePrior(0.0, 1 / 64, shared=False), 0.0, Effort(30.0, per_climb=40, in_all=500)),
    # The published objective has many more peaks, so many short climbs serve it better than a few long ones.
    "paper": _Recipe(
        NoisePrior(6.0, 128.0, shared=True), np.exp(-16), Effort(10.0, per_climb=20, in_all=160)
    ),
}


@dataclass(frozen=True)
class Outcome:
    """A fit, or the reason why there is none."""

    fit: Fit | None
    failure: str = ""


def build_objective(
    data: ModeData,
    noise: Noise,
    options: DcmOptions,
    prior: Gaussian | None = None,
    step_ms: float = FIT_STEP_MS,
) -> Objective:
    """Join a recording's likelihood to its priors. ``prior`` replaces that of all the neural parameters."""
    likelihood = Likelihood(data, noise, options, step_ms)
    prior = prior or likelihood.neural.prior
    precision = np.diag(np.concatenate([np.zeros(likelihood.n_neural), 1 / likelihood.observation_variance]))
    precision[: likelihood.n_neural, : likelihood.n_neural] = np.linalg.inv(prior.covariance)
    mean = np.concatenate([prior.mean, np.zeros_like(likelihood.observation_variance)])
    recipe = _RECIPES[options.method]
    return Objective(likelihood, mean, precision, recipe.noise_prior, recipe.covariance_floor)


def fit_of(ascent: Ascent, options: DcmOptions, prior: Gaussian) -> Fit:
    point, n = ascent.point, len(prior.names)
    return Fit(
        data=point.objective.likelihood.data,
        noise=point.objective.likelihood.noise,
        options=options,
        prior=prior,
        posterior=Gaussian(prior.names, point.parameters[:n], point.covariance[:n, :n].copy()),
        observation_mean=point.parameters[n:],
        observation_covariance=point.covariance[n:, n:].copy(),
        log_precision=point.log_precision,
        trace=np.array(ascent.trace),
        converged=ascent.converged,
        unrealised_gain=point.promised_gain,
        step_ms=point.objective.likelihood.step_ms,
    )


def _finish(rough: Ascent, options: DcmOptions) -> Fit | None:
    """Measure the noise at a scouted peak, then climb to its top with the accurate integrator."""
    scouted = rough.point.objective.likelihood
    data, noise = scouted.data, scouted.noise
    if options.method == "default":
        noise = estimate_noise(data.values - scouted.predict(rough.point.parameters)[0], data.sampling)
    point = Point(build_objective(data, noise, options), rough.point.parameters, rough.point.log_precision)
    if not point.is_finite:
        return None
    ascent = climb(point)
    if not np.isfinite(ascent.trace[-1]):
        return None
    return fit_of(replace(ascent, trace=rough.trace[:-1] + ascent.trace), options, scouted.neural.prior)


@np.errstate(all="ignore")  # a trial step that diverges is simply not taken
def fit(data: ModeData, options: DcmOptions) -> Fit:
    """Fit the model by variational Laplace from several starts.

    The result is the peak of highest free energy among those whose circuit has a stable rest. The
    same data always give the same fit. Raises `FitError` when no start can be simulated.
    """
    options = options.for_fit()
    if (data.sampling.lowpass_hz is None) != (options.method == "paper") or data.gain.shape[1] != len(
        options.graph.sources
    ):
        raise InputError(
            "The data were prepared for another method or network. Prepare them with these options."
        )
    coarse = build_objective(data, Noise.typical(len(data.gain)), options, step_ms=COARSE_STEP_MS)
    restless = []
    for rough in scout(coarse, _RECIPES[options.method].effort):
        if finished := _finish(rough, options):
            if finished.rests:
                return finished
            restless.append(finished)
    if not restless:
        raise FitError("The simulation diverged from every start.")
    return restless[0]


def try_fit(data: SensorData, options: DcmOptions) -> Outcome:
    """Prepare and fit one recording. One that cannot be fitted gives its reason and stops nothing."""
    try:
        return Outcome(fit(prepare(data, options), options))
    except UserError as error:
        return Outcome(None, str(error))


def compile_kernels(options: DcmOptions) -> None:
    """Compile and cache the kernels, so that workers do not each compile them."""
    times_ms, n_sources = np.arange(0.0, 301.0, 2.0), len(options.graph.sources)
    conditions = ("any",) * (2 if options.design is None else len(options.design))
    ramps = np.tile(times_ms[:, None], (len(conditions), 1, 1))
    data = prepare(
        SensorData(ramps, times_ms, conditions, np.ones((1, n_sources, 3)), np.zeros((1, n_sources, 3, 3))),
        options,
    )
    objective = build_objective(data, Noise.typical(1), options.for_fit())
    objective.likelihood.linearise(objective.prior_mean)
