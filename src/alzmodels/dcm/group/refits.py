"""Refitting a study's recordings under the group's priors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.dcm.fit import Fit, FitError, build_objective, refit
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.laplace import Point
from alzmodels.parallel import Mapper

_RESTARTING_ROUNDS = 4
_BETTER_PEAK_NATS = 1.0


class Refits:
    """Holds each recording's latest fit, so that every round of refits starts warm.

    A person's sessions can lie on different peaks, which would pass for a change between them. So in
    the first rounds a session is also started from its new prior, which leans on the person's other
    sessions. They take turns, or two of them could swap peaks for ever.
    """

    def __init__(self, fits: Sequence[Fit], people: np.ndarray, mapper: Mapper = map) -> None:
        self._fits, self._mapper, self._round = list(fits), mapper, 0
        by_person = pd.Series(people).groupby(people)
        self._turn = (by_person.cumcount() % 2).where(by_person.transform("size") > 1).to_numpy()

    def __call__(self, priors: Sequence[Gaussian]) -> list[tuple[Gaussian, Gaussian]]:
        restarts = (self._turn == self._round % 2) & (self._round < _RESTARTING_ROUNDS)
        results = list(self._mapper(_refit, list(zip(self._fits, priors, restarts, strict=True))))
        self._fits, self._round = [fit for fit, _ in results], self._round + 1
        return [(fit.prior, posterior) for fit, posterior in results]


def _refit(task: tuple[Fit, Gaussian, bool]) -> tuple[Fit, Gaussian]:
    previous, prior, restart = task
    try:
        best = refit(previous, prior)
        fresh = refit(previous, prior, prior.mean) if restart else best
        if fresh.free_energy > best.free_energy + _BETTER_PEAK_NATS and fresh.rests:
            best = fresh
    except FitError:
        best = previous  # its likelihood is still valid, though linearised further away
    return best, _linearised_posterior(best)


def _linearised_posterior(fit: Fit) -> Gaussian:
    """Add the last Newton step, which the optimiser found too small to take.

    Without it, dividing by a tight prior would credit the data with the pull that remains of that
    prior, and the rounds would cycle.
    """
    point = Point(build_objective(fit.data, fit.noise, fit.options, fit.prior), fit.mode, fit.log_precision)
    step = (point.covariance @ point.gradient)[: len(fit.prior.names)]
    return replace(fit.posterior, mean=fit.posterior.mean + step)
