"""Each person's fit around the study's circuit, and each recording's around the person's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from alzmodels.dcm.circuit import LATENCY_UNIT_MS
from alzmodels.dcm.climb import Ascent, climb, glide
from alzmodels.dcm.data import ModeData
from alzmodels.dcm.fit import Fit, fit_of
from alzmodels.dcm.joint.circuit import coarse_objective, first_level_prior
from alzmodels.dcm.joint.modes import weighted_mean
from alzmodels.dcm.laplace import Objective, Point
from alzmodels.dcm.noise import Noise, estimate_noise
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.search import with_moments
from alzmodels.dcm.simulate import FitError

_SHIFTS_MS = 11.0 * np.arange(-7, 9)
_RIVAL_NATS = 0.1  # for each value fitted: a start this close to the best may lead to a higher peak
_MOST_STARTS = 3
_DAMPING = 10.0
_LEAST_DAMPING = 8.0  # lighter steps overshoot on real recordings, and then magnify the least change in them
_TOLERANCE_NATS, _ITERATIONS = 0.1, 30
_ROUGH_STEPS = 3


@dataclass(frozen=True)
class PersonFit:
    """``parameters`` are of the mean of the sessions under each circuit, as [circuit, parameter]."""

    parameters: np.ndarray
    sessions: tuple[Fit, ...]


@np.errstate(all="ignore")
def fit_person(sessions: Sequence[ModeData], circuits: np.ndarray, options: DcmOptions) -> PersonFit:
    """Fit a person's mean with the prior centred on each circuit in turn, and then each session."""
    mean = weighted_mean(sessions)
    main, *others = circuits
    own = _climb_from_latencies(centred_objective(mean, main, options), main).point
    parameters = [own.parameters]
    for circuit in others:
        # Each starts afresh. Begun at the person's own fit, all would share its accidents and agree too well.
        objective = centred_objective(mean, circuit, options)
        start = _ranked(objective, _at_latencies(objective, circuit))[0]
        parameters.append(glide(start, _DAMPING, _ROUGH_STEPS).parameters)
    fits = [_fit_session(one, own, main, options) for one in sessions]
    doubt = np.mean((parameters[1:] - own.parameters) ** 2, axis=0)[: len(fits[0].prior.names)]
    return PersonFit(np.array(parameters), tuple(replace(fit, circuit_doubt=doubt) for fit in fits))


def centred_objective(
    data: ModeData, circuit: np.ndarray, options: DcmOptions, noise: Noise | None = None
) -> Objective:
    prior = first_level_prior(data, options)
    return coarse_objective(data, options, replace(prior, mean=circuit[: len(prior.names)]), noise)


def _at_latencies(objective: Objective, circuit: np.ndarray) -> np.ndarray:
    names = objective.likelihood.neural.prior.names
    is_latency = np.pad([name == "input_latency" for name in names], (0, len(circuit) - len(names)))
    return circuit + np.outer(_SHIFTS_MS / LATENCY_UNIT_MS, is_latency)


def _ranked(objective: Objective, guesses: np.ndarray, count: int = 1) -> list[Point]:
    starts = list(islice((one for one in with_moments(objective, guesses, True) if one.is_finite), count))
    if not starts:
        raise FitError("The simulation diverged from every start.")
    return starts


def _climb_from_latencies(objective: Objective, circuit: np.ndarray) -> Ascent:
    """Start from the circuit, at each latency that fits nearly best and better than its neighbours."""
    guesses = _at_latencies(objective, circuit)
    sets, errors = objective.likelihood.regress_moments(guesses)
    scores = np.nan_to_num(objective.profile(sets, errors), nan=-np.inf)
    padded = np.pad(scores, 1, constant_values=-np.inf)
    is_peak = (scores > padded[:-2]) & (scores >= padded[2:])
    is_rival = scores >= scores.max() - _RIVAL_NATS * objective.likelihood.n_values
    starts = _ranked(objective, guesses[is_peak & is_rival | (scores == scores.max())], _MOST_STARTS)
    ascents: list[Ascent] = []
    for start in starts:
        ascents.append(climb(start, _TOLERANCE_NATS, _DAMPING, _ITERATIONS, ascents, _LEAST_DAMPING))
    return max(ascents, key=lambda ascent: ascent.trace[-1])


def _fit_session(data: ModeData, person: Point, circuit: np.ndarray, options: DcmOptions) -> Fit:
    """Climb roughly from the person's fit, measure the noise there, and finish under it."""
    start = _ranked(centred_objective(data, circuit, options), person.parameters[None])[0]
    rough = glide(start, _DAMPING / 5, _ROUGH_STEPS)
    noise = estimate_noise(
        data.values - rough.objective.likelihood.predict(rough.parameters)[0], data.sampling
    )
    start = Point(centred_objective(data, circuit, options, noise), rough.parameters, rough.log_precision)
    prior = first_level_prior(data, options)
    return fit_of(
        climb(start, _TOLERANCE_NATS, least_damping=_LEAST_DAMPING),
        options,
        replace(prior, mean=circuit[: len(prior.names)]),
    )
