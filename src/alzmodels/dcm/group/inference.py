"""The `default` method's answer to a question: a mixed model, with recordings refitted until it settles."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import ModelAverage, average_models, search_models
from alzmodels.dcm.group.hierarchy import Hierarchy
from alzmodels.dcm.group.likelihood import Likelihood
from alzmodels.dcm.group.peb import effect_names
from alzmodels.dcm.group.questions import NOWHERE, Answer, Question, kind_of
from alzmodels.dcm.group.reduction import switch_off
from alzmodels.dcm.group.summaries import effect_table, model_table

Refitter: TypeAlias = Callable[[Sequence[Gaussian]], Sequence[tuple[Gaussian, Gaussian]]]
"""Given a prior for each recording, returns the prior and the posterior of each one's new fit."""

EFFECT_PRIOR_SDS = 4.0
"""The prior SD of an effect on a candidate, in first-level prior SDs: 0.5 for the blockade."""
MAX_ROUNDS = 16
_SETTLED_SDS = 0.1


def answer_with_hierarchy(
    question: Question, prior: Gaussian, posteriors: Sequence[Gaussian], refitter: Refitter | None = None
) -> Answer:
    """Estimate effects with a person term, and compare models of where the tested covariates act.

    A fit made under the first-level prior is linearised around a shrunken estimate, which shrinks
    the effects too. So each recording is refitted under the group's prediction for it, and the group
    model fitted again, until no tested effect moves by a tenth of its SD. With no ``refitter`` there
    is one pass.
    """
    likelihoods = [Likelihood.from_fit(prior, posterior, prior) for posterior in posteriors]
    misfits = [likelihood.misfit() for likelihood in likelihoods]
    model = _GroupFit(question, prior, likelihoods, misfits)
    rounds, settled = 0, refitter is None
    while refitter is not None and not settled and rounds < MAX_ROUNDS:
        likelihoods = [Likelihood.from_fit(*refit, prior) for refit in refitter(model.refit_priors())]
        previous, model = (
            model,
            _GroupFit(question, prior, likelihoods, misfits, model.hierarchy.log_variances),
        )
        movement = np.abs(model.mean - previous.mean) / model.sd
        rounds, settled = rounds + 1, bool(movement[model.sought].max() < _SETTLED_SDS)
    return model.answer(rounds, settled)


class _GroupFit:
    """The mixed model at one set of linearisations.

    Every covariate may act on every parameter. The models then differ in the candidates on which
    the tested covariates act, and each is averaged over whether they act elsewhere as well, so that
    an effect outside the candidates is not blamed on one of them.
    """

    def __init__(
        self,
        question: Question,
        prior: Gaussian,
        likelihoods: Sequence[Likelihood],
        misfits: Sequence[float],
        start: np.ndarray | None = None,
    ) -> None:
        self.question, self.prior, self.misfits = question, prior, misfits
        self.likelihoods = [one.tempered(misfit) for one, misfit in zip(likelihoods, misfits, strict=True)]
        self.kinds, kind_index = np.unique([kind_of(name) for name in prior.names], return_inverse=True)
        is_candidate = np.isin(prior.names, question.candidates)
        is_tested = np.isin(question.design.columns, question.tested)
        self.sought = np.outer(is_tested, is_candidate).ravel()
        self.beyond = np.outer(is_tested, ~is_candidate).ravel()

        design, spans = _standardise(question.design.to_numpy(float))
        effect_sd = np.where(is_candidate, EFFECT_PRIOR_SDS, 1.0) * np.ones((len(spans), 1))
        effect_sd[0] = 1.0
        self.hierarchy = Hierarchy(self.likelihoods, question.people, design, effect_sd, kind_index, start)

        names = effect_names(list(question.design.columns), prior.names)
        self.unit = (effect_sd * prior.sd / spans[:, None]).ravel()
        self.effect_prior = Gaussian(names, np.zeros(len(names)), np.diag(self.unit**2))
        self._weigh(dispersion=1.0)
        self.dispersion = self.hierarchy.dispersion(~self.likelier_off, self.sought)
        self._weigh(max(1.0, self.dispersion))

    def _weigh(self, dispersion: float) -> None:
        """Average the model in which all candidates may change over whether the rest may too."""
        mean, covariance = self.hierarchy.effects(dispersion)
        self.posterior = Gaussian(
            self.effect_prior.names, mean * self.unit, covariance * np.outer(self.unit, self.unit)
        )
        off = np.stack([self.beyond, np.zeros_like(self.beyond)])
        reduced = switch_off(self.effect_prior, self.posterior, off)
        weights = softmax(reduced.log_evidence)
        self.likelier_off = off[weights.argmax()]
        self.mean = weights @ reduced.mean
        self.sd = np.sqrt(weights @ (reduced.variance + (reduced.mean - self.mean) ** 2))

    def refit_priors(self) -> list[Gaussian]:
        # Dividing the prior covariance by the misfit gives the mode that tempering the likelihood would.
        scale = np.outer(self.prior.sd, self.prior.sd)
        return [
            Gaussian(self.prior.names, self.prior.mean + mean * self.prior.sd, covariance * scale / misfit)
            for (mean, covariance), misfit in zip(self._predictions(), self.misfits, strict=True)
        ]

    def _predictions(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return self.hierarchy.predict(self.mean / self.unit)

    def answer(self, rounds: int, settled: bool) -> Answer:
        question, covariates = self.question, list(self.question.design.columns)
        space = {NOWHERE: ()} | question.model_space()
        with_rest = np.array(
            [
                ~self.sought | np.tile(np.isin(self.prior.names, names), len(covariates))
                for names in space.values()
            ]
        )
        average = average_models(
            self.effect_prior, self.posterior, np.vstack([with_rest & ~self.beyond, with_rest])
        )
        evidence = average.log_evidence.reshape(2, -1)
        elsewhere = float(average.model_probability[len(space) :].sum()) if self.beyond.any() else None

        shown = self.posterior.index(effect_names(covariates, question.candidates))
        offset = np.kron(
            np.eye(len(covariates))[0], self.prior.mean
        )  # the group mean is a departure from this
        effects = effect_table(
            covariates,
            question.candidates,
            (self.mean + offset)[shown],
            self.sd[shown],
            self.unit[shown],
            question.degrees_of_freedom,
            self._search() if question.search else average,
        )
        effects.loc[~effects["covariate"].isin(question.tested), ["averaged", "averaged_sd", "presence"]] = (
            np.nan
        )
        person_sd, session_sd = np.exp(self.hierarchy.log_variances / 2)
        return Answer(
            effects,
            model_table(space, logsumexp(evidence, axis=0)),
            pd.DataFrame({"kind": self.kinds, "person_sd": person_sd, "session_sd": session_sd}),
            self._recordings(),
            elsewhere,
            self.dispersion,
            float(np.median(self.misfits)),
            rounds,
            settled,
        )

    def _search(self) -> ModelAverage:
        """Search over the tested effects on the candidates, in the likelier model of the rest."""
        names = np.array(self.posterior.names)
        on = ~self.likelier_off
        precision = np.linalg.inv(self.posterior.covariance)
        covariance = np.linalg.inv(precision[np.ix_(on, on)])
        posterior = Gaussian(tuple(names[on]), covariance @ precision[on] @ self.posterior.mean, covariance)
        return search_models(
            self.effect_prior.marginal(names[self.sought]), posterior.marginal(names[self.sought])
        )

    def _recordings(self) -> pd.DataFrame:
        estimates = []
        for (mean, covariance), likelihood in zip(self._predictions(), self.likelihoods, strict=True):
            cross = covariance @ likelihood.rows.T
            spread = likelihood.rows @ cross + np.eye(likelihood.values.size)
            estimates.append(
                mean + cross @ np.linalg.solve(spread, likelihood.values - likelihood.rows @ mean)
            )
        frame = pd.DataFrame(self.prior.mean + np.array(estimates) * self.prior.sd, columns=self.prior.names)
        return frame[list(self.question.candidates)]


def _standardise(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre each covariate and divide it by its span, so that priors do not depend on its unit.

    The span of a two-valued covariate is its range, and of any other two SDs (Gelman 2008).
    """
    covariates = design[:, 1:]
    two_valued = [np.unique(column).size == 2 for column in covariates.T]
    spans = np.where(two_valued, np.ptp(covariates, axis=0), 2 * covariates.std(axis=0))
    return np.column_stack([design[:, 0], (covariates - covariates.mean(axis=0)) / spans]), np.append(
        1.0, spans
    )
