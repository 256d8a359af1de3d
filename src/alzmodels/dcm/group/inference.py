"""The `default` method's answer to a question: a mixed model, with recordings refitted until it settles."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.effects import EffectModel
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import Answer, Question

Refitter: TypeAlias = Callable[[Sequence[Gaussian]], Sequence[tuple[Gaussian, Gaussian]]]
"""Given a prior for each recording, returns the prior and the posterior of each one's new fit."""

MAX_ROUNDS = 20
# Real recordings go on creeping along flat valleys. A gap of 0.3 SD adds 4% to an estimate's error.
STRICT_ROUNDS, STRICT_GAP_SDS, LATE_GAP_SDS = 8, 0.1, 0.3
_FULL_STEP_ROUNDS = 2
_STEP_RANGE = (0.1, 0.7)


def answer_with_hierarchy(
    question: Question, prior: Gaussian, posteriors: Sequence[Gaussian], refitter: Refitter | None = None
) -> Answer:
    """Estimate effects with a person term, and compare models of where the tested covariates act.

    A fit made under the first-level prior is linearised around a shrunken estimate, which shrinks
    the effects too. So each recording is refitted under the group's prediction for it, and the group
    model is fitted again, until the effects that come out are close to those that went in.
    With no ``refitter`` there is one pass.

    Parameters
    ----------
    prior, posteriors
        The first-level prior, and each recording's posterior under it, over all free parameters.
    """
    likelihoods = [Observations.from_fit(prior, posterior, prior) for posterior in posteriors]
    misfits = _misfits(likelihoods)
    model = EffectModel(question, prior, likelihoods, misfits)
    blind = model.answer()
    if refitter is None:
        return blind

    effects, means = np.zeros_like(model.mean), np.zeros((len(posteriors), len(prior.names)))
    step, gap = 1.0, model.mean / model.sd
    for rounds in range(1, MAX_ROUNDS + 1):
        predictions = model.predictions()
        effects += step * (model.mean - effects)
        means += step * (np.array([prediction.mean for prediction in predictions]) - means)
        # A prior covariance divided by the misfit gives the mode that a tempered likelihood would.
        priors = [
            Gaussian(prior.names, mean.copy(), prediction.covariance / misfit)
            for mean, prediction, misfit in zip(means, predictions, misfits, strict=True)
        ]
        likelihoods = [Observations.from_fit(*refit, prior) for refit in refitter(priors)]
        misfits = misfits * (_misfits(likelihoods) / misfits) ** step
        model = EffectModel(question, prior, likelihoods, misfits, model.log_variances)
        previous_gap, gap = gap, (model.mean - effects) / model.sd
        if rounds >= _FULL_STEP_ROUNDS:
            tolerance = STRICT_GAP_SDS if rounds <= STRICT_ROUNDS else LATE_GAP_SDS
            if np.abs(gap[model.sought]).max() < tolerance:
                return replace(model.answer(blind), rounds=rounds)
            step = _next_step(step, previous_gap[model.sought], gap[model.sought])
    return replace(model.answer(blind), rounds=MAX_ROUNDS, settled=False)


def _next_step(step: float, previous_gap: np.ndarray, gap: np.ndarray) -> float:
    """Aitken's relaxation. Fixed steps overshoot along curved valleys, and the rounds then cycle."""
    change = gap - previous_gap
    return float(np.clip(-step * (previous_gap @ change) / (change @ change + 1e-12), *_STEP_RANGE))


def _misfits(likelihoods: Sequence[Observations]) -> np.ndarray:
    return np.array([likelihood.misfit() for likelihood in likelihoods])
