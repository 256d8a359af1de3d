"""The circuit that explains a study's pooled response."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from alzmodels.dcm.climb import glide
from alzmodels.dcm.data import ModeData
from alzmodels.dcm.fit import build_objective
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.joint.modes import weighted_mean
from alzmodels.dcm.laplace import Objective, Point
from alzmodels.dcm.neural import neural_model
from alzmodels.dcm.noise import Noise
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.search import with_moments
from alzmodels.dcm.simulate import COARSE_STEP_MS, FitError, has_stable_rest

CAPACITANCE_WIDENING = 3.0
"""Real responses are slower than the published circuit's, so a study's capacitances may move further."""
# Guesses differ in what sets the response's timing, by these many prior SDs. All are common to the sources.
_GUESSED = {
    "capacitance:stellate": 4 / 3,
    "capacitance:superficial": 4 / 3,
    "capacitance:interneuron": 4 / 3,
    "input_latency": 1.6,
    "input_width": 1.0,
}
_DAMPING = 30.0
_LAST_STEPS = 6


class Search(NamedTuple):
    """How many guesses are ranked and how many are raced, for how long, and how far the winner climbs."""

    guesses: int
    starts: int
    heat_steps: int
    final_steps: int


THOROUGH, BRIEF = Search(512, 12, 10, 24), Search(192, 3, 5, 22)


def loadings(people: Sequence[ModeData]) -> np.ndarray:
    """Return each person's weight in the pooled response: their loading on the first principal component.

    In EEG these are all positive. In MEG, dipoles point different ways and a plain mean would cancel.
    """
    responses = np.array([(one.values - one.values.mean(axis=1, keepdims=True)).ravel() for one in people])
    first = np.linalg.svd(responses, full_matrices=False).U[:, 0]
    return first * np.sign(first.sum())


def pool(people: Sequence[ModeData], weights: np.ndarray) -> ModeData:
    pooled = weighted_mean(people, weights)
    return replace(pooled, values=pooled.values / pooled.size)


def coarse_objective(
    data: ModeData, options: DcmOptions, prior: Gaussian, noise: Noise | None = None
) -> Objective:
    return build_objective(data, noise or Noise.typical(len(data.gain)), options, prior, COARSE_STEP_MS)


def first_level_prior(data: ModeData, options: DcmOptions) -> Gaussian:
    return neural_model(options, len(data.conditions), COARSE_STEP_MS).prior


@np.errstate(all="ignore")  # a guess that diverges is simply not taken
def find_circuit(
    pooled: ModeData,
    options: DcmOptions,
    search: Search,
    rng: np.random.Generator,
    shift: np.ndarray | float = 0.0,
) -> Point:
    """Rank random guesses, race the best, and climb to the top from the winner that has a stable rest.

    ``shift`` moves the prior's mean, in its SDs.
    """
    usual = first_level_prior(pooled, options)
    is_widened = [
        name.startswith("capacitance:") and not {name, "capacitance"} & options.priors.keys()
        for name in usual.names
    ]
    prior = replace(
        usual, covariance=np.diag((usual.sd * np.where(is_widened, CAPACITANCE_WIDENING, 1)) ** 2)
    )
    objective = coarse_objective(pooled, options, replace(prior, mean=prior.mean + shift * prior.sd))
    guesses = np.tile(objective.prior_mean, (search.guesses, 1))
    for name, spread in _GUESSED.items():
        if name in prior.names:
            at = prior.names.index(name)
            guesses[1:, at] += rng.normal(0, spread * prior.sd[at], search.guesses - 1)
    # With a noise level of its own, a condition that is hard to fit would be written off as noise.
    even = objective.with_shared_noise()
    starts = islice((start for start in with_moments(even, guesses) if start.is_finite), search.starts)
    heats = [glide(start, _DAMPING, search.heat_steps) for start in starts]
    restless = []
    for heat in sorted(heats, key=lambda point: -point.free_energy):
        peak = glide(heat, _DAMPING, search.final_steps - _LAST_STEPS)
        final = glide(Point(objective, peak.parameters, peak.log_precision), _DAMPING, _LAST_STEPS)
        if has_stable_rest(
            options, dict(zip(prior.names, final.parameters, strict=False)), len(pooled.conditions)
        ):
            return final
        restless.append(final)
    if not restless:
        raise FitError("The simulation diverged from every start.")
    return restless[0]
