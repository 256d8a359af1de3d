"""A fitted study as the group model reads it: residuals, and what each parameter would do to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from alzmodels.dcm.data import ModeData
from alzmodels.dcm.fit import Fit
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.observations import GAIN, Observations, Person, Size
from alzmodels.dcm.joint.circuit import first_level_prior
from alzmodels.dcm.joint.modes import rows_by_person, weighted_mean
from alzmodels.dcm.joint.people import centred_objective
from alzmodels.dcm.joint.study import Circuits
from alzmodels.dcm.laplace import Point
from alzmodels.dcm.likelihood import Likelihood
from alzmodels.dcm.noise import Noise, estimate_noise, time_whitener
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.simulate import COARSE_STEP_MS
from alzmodels.parallel import Mapper

GAIN_PRIOR_SD = 8**-0.5  # as for the strength of the stimulus
SESSION_MOMENT_SD = 0.14
"""How much the dipoles' moments differ from one session to the next, as a share of the response."""
_USUAL_SESSION_GAIN_SD = 0.1  # counts as one more person in its estimate
_WILD_GAIN_SD = 0.7  # one person counts for no more than this
_ANY_SIZE = 10.0  # each person is fitted on a scale of their own, so their mean tells only of its shape
_LEAST_INFORMATION = 1e-3
_GAUSS_POINT = 3**-0.5  # two slopes taken here give a path's mean slope to fourth order


@dataclass(frozen=True)
class _Shared:
    """What is estimated from all of the study's people."""

    circuit: np.ndarray
    noise: Noise
    condition_whitener: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    session_gain_sd: float


def linearise_study(circuits: Circuits, fits: Sequence[Fit], mapper: Mapper = map) -> Observations:
    """Linearise every person's response under every circuit. ``fits`` follow ``circuits.rows``."""
    groups = rows_by_person(circuits.people)
    sessions = [[fits[row] for row in rows] for rows in groups]
    own = circuits.personal[:, 0]
    shared = _Shared(
        circuits.study[0],
        *_noise_shape(sessions),
        own.mean(axis=0),
        own.std(axis=0, ddof=1),
        _session_gain_sd(sessions),
    )
    jobs = list(zip((circuits.rows[rows] for rows in groups), sessions, circuits.personal, strict=True))
    prior = first_level_prior(fits[0].data, fits[0].options)
    return Observations(
        Gaussian(
            (*prior.names, GAIN), np.append(prior.mean, 0), np.diag(np.append(prior.sd, GAIN_PRIOR_SD) ** 2)
        ),
        np.append(circuits.study[0, : len(prior.names)], 0),
        tuple(mapper(partial(_linearise_person, shared=shared), jobs)),
        partial(
            _relative_sensitivity,
            [weighted_mean([fit.data for fit in one]) for one in sessions],
            circuits,
            fits[0].options,
        ),
    )


def _session_gain_sd(people: Sequence[Sequence[Fit]]) -> float:
    """Estimate how much the log size of a person's fitted response differs between their sessions."""
    sizes = [[np.log(fit.predicted.var(axis=1).mean()) / 2 for fit in own] for own in people if len(own) > 1]
    variances = [_USUAL_SESSION_GAIN_SD**2, *(np.var(own, ddof=1) for own in sizes)]
    return float(np.sqrt(np.mean(np.minimum(variances, _WILD_GAIN_SD**2))))


def _noise_shape(people: Sequence[Sequence[Fit]]) -> tuple[Noise, np.ndarray]:
    """Estimate the noise's correlation over time and modes, and its covariance over conditions.

    With several sessions it is that of their differences, which are rid of what the model misses.
    """
    residuals = [np.array([fit.data.values - fit.predicted for fit in sessions]) for sessions in people]
    residuals = [
        own - own.mean(axis=0) for own in residuals if len(own) > 1 and np.ptp(own, axis=0).any()
    ] or residuals
    scaled = np.concatenate([own / np.sqrt(np.mean(own**2)) for own in residuals])
    sampling = weighted_mean([sessions[0].data for sessions in people]).sampling
    noise = estimate_noise(np.concatenate(scaled), sampling)
    whitened = time_whitener(sampling, noise.correlation_ms)[0] @ scaled @ noise.mode_whitener.T
    covariance = np.einsum("rctm,rdtm->cd", whitened, whitened)
    covariance += 0.01 * np.diag(covariance.diagonal())  # two conditions may hold the same trials
    return noise, np.linalg.inv(np.linalg.cholesky(covariance))


@np.errstate(all="ignore")
def _linearise_person(job: tuple[np.ndarray, Sequence[Fit], np.ndarray], shared: _Shared) -> Person:
    rows, sessions, parameters = job
    options, own = sessions[0].options, parameters[0]
    likelihood = Likelihood(
        weighted_mean([fit.data for fit in sessions]), shared.noise, options, COARSE_STEP_MS
    )

    def errors(fit: Fit, at: np.ndarray) -> np.ndarray:
        by_condition = Likelihood(fit.data, shared.noise, options, COARSE_STEP_MS).errors(at[None])[0]
        return (shared.condition_whitener @ by_condition).ravel()

    noise_sd = np.sqrt(np.mean([errors(fit, fit.mode) ** 2 for fit in sessions]))
    # A contrast runs from one session's own fit to another's, so its slope is the mean along that path.
    ends = np.array([fit.mode for fit in sessions])
    departures = ends.mean(axis=0) + _GAUSS_POINT * (ends - ends.mean(axis=0)) - own
    departures[:, likelihood.n_neural :] = 0
    slopes = np.array([[likelihood.linearise(at + one)[1] for one in departures] for at in parameters])
    derivatives = np.nan_to_num(slopes).mean(axis=1)
    derivatives = np.einsum("dc,kcpv->kdvp", shared.condition_whitener / noise_sd, derivatives, optimize=True)
    derivatives = derivatives.reshape(len(parameters), -1, likelihood.size)
    neural, moments, dipoles = (
        slice(likelihood.n_neural),
        likelihood.moments,
        slice(likelihood.n_neural, None),
    )
    responses = np.matvec(derivatives[..., moments], parameters[:, moments])
    main, response = derivatives[0], responses[0]
    of_neural = derivatives[..., neural] * likelihood.neural.prior.sd
    effects = np.dstack([of_neural, np.broadcast_to(GAIN_PRIOR_SD * response, responses.shape)])

    turning = main[:, moments] * np.linalg.norm(response) / np.linalg.norm(main[:, moments])
    by_session = np.column_stack([shared.session_gain_sd * response, SESSION_MOMENT_SD * turning])
    by_person = np.column_stack([_ANY_SIZE * response, main[:, dipoles] * shared.spread[dipoles]])
    offset = main @ np.append((own - shared.circuit)[neural], (own - shared.mean)[dipoles])
    growth = np.nan_to_num(np.vecmat(responses, of_neural) / np.vecdot(responses, responses)[:, None])
    size = Size(
        np.log(np.linalg.norm(response) * noise_sd * sessions[0].data.moment_unit),
        np.column_stack([growth, np.full(len(growth), GAIN_PRIOR_SD)]),
    )

    # Nothing is lost by keeping only the directions in which something can move the response.
    movers = np.hstack([effects.mean(axis=0), by_session])
    information, axes = np.linalg.eigh(movers.T @ movers)
    informed = information > min(_LEAST_INFORMATION, information[-1] / 2)
    basis = (movers @ axes[:, informed] / np.sqrt(information[informed])).T
    residuals = np.array([errors(fit, own) for fit in sessions]) / noise_sd
    return Person(
        rows, (residuals + offset) @ basis.T, basis @ effects, basis @ by_session, basis @ by_person, size
    )


@np.errstate(all="ignore")
def _relative_sensitivity(
    people: Sequence[ModeData], circuits: Circuits, options: DcmOptions, shift: np.ndarray
) -> float:
    """Return the response's slope along ``shift`` had the prior's mean been moved by it, over that slope now.

    Each person's fit follows the prior as far as their data allow. Moving both ways cancels the curvature.
    """
    shift, powers = np.pad(shift[:-1], (0, circuits.study.shape[1] - len(shift[:-1]))), []
    for data, (own, *_) in zip(people, circuits.personal, strict=True):
        objective = centred_objective(data, circuits.study[0], options)
        errors = objective.likelihood.errors(own[None])
        point = Point(objective, own, np.full(errors.shape[1], -np.log(np.mean(errors**2))))
        moved = own + np.outer([1, -1], point.covariance @ objective.prior_precision @ shift)
        before, after = np.split(objective.likelihood.errors(np.vstack([moved, moved + 1e-3 * shift])), 2)
        powers.append(np.log(((after - before) ** 2).sum(axis=(1, 2))))
    log_ratios = np.array(powers) @ [1, -1] / 4
    usable = log_ratios[np.isfinite(log_ratios)]
    return float(np.exp(usable.clip(-1, 1).mean())) if usable.size else 1.0
