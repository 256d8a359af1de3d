"""The default method's priors on effects, and its models of where they act."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import ModelAverage, average_models, search_models
from alzmodels.dcm.group.hierarchy import Hierarchy
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.peb import effect_names
from alzmodels.dcm.group.questions import NOWHERE, Answer, Question, kind_of
from alzmodels.dcm.group.summaries import effect_table, model_table

EFFECT_PRIOR_SDS = 4.0
"""The prior SD of an effect on a candidate, in first-level prior SDs: 0.5 for the blockade."""


class EffectModel:
    """The mixed model of one question, given each recording's linearised likelihood.

    Every covariate may act on every parameter. The models then differ in the candidates on which
    the tested covariates act, and each is averaged over whether they act elsewhere as well, so that
    an effect outside the candidates is not blamed on one of them.

    Attributes
    ----------
    mean, sd : [covariate x parameter]
        The effects when all candidates may change, per unit of each covariate.
    sought : bool [covariate x parameter]
        Those of the tested covariates on the candidates.
    """

    def __init__(
        self,
        question: Question,
        prior: Gaussian,
        likelihoods: Sequence[Observations],
        misfits: np.ndarray,
        start: np.ndarray | None = None,
    ) -> None:
        self._question, self._first_level, self._misfit = question, prior, float(np.median(misfits))
        self._likelihoods = [one.tempered(misfit) for one, misfit in zip(likelihoods, misfits, strict=True)]
        # People who respond unequally show in one candidate's session variance, so each has its own.
        kinds = [name if name in question.candidates else kind_of(name) for name in prior.names]
        self._kinds, kind_index = np.unique(kinds, return_inverse=True)
        is_candidate = np.isin(prior.names, question.candidates)
        is_tested = np.isin(question.design.columns, question.tested)
        self.sought = np.outer(is_tested, is_candidate).ravel()
        patterns, self._log_odds = _ways_elsewhere(kind_index, ~is_candidate)
        self._on = ~np.repeat(is_tested, len(prior.names)) | np.tile(is_candidate | patterns, is_tested.size)

        design, spans = _standardise(question.design.to_numpy(float))
        effect_sd = np.tile(np.where(is_candidate, EFFECT_PRIOR_SDS, 1.0), (len(spans), 1))
        effect_sd[0] = 1.0
        self._hierarchy = Hierarchy(self._likelihoods, question.people, design, effect_sd, kind_index, start)
        self.log_variances = self._hierarchy.log_variances

        names = effect_names(list(question.design.columns), prior.names)
        self._prior_sd = (effect_sd * prior.sd / spans[:, None]).ravel()
        self._prior = Gaussian(names, np.zeros(len(names)), np.diag(self._prior_sd**2))
        self._weigh(dispersion=1.0)
        self._dispersion = self._hierarchy.dispersion(self._likeliest_model, self.sought)
        if self._dispersion > 1:
            self._weigh(self._dispersion)

    def _weigh(self, dispersion: float) -> None:
        """Average the model in which all candidates may change over which of the rest may too."""
        mean, covariance = self._hierarchy.effects(dispersion)
        scale = self._prior_sd
        self._posterior = Gaussian(self._prior.names, mean * scale, covariance * np.outer(scale, scale))
        average = average_models(self._prior, self._posterior, self._on, self._log_odds)
        self._likeliest_model = self._on[average.model_probability.argmax()]
        # An effect that no likely model has is exactly zero; the floor keeps ratios to its SD finite.
        self.mean, self.sd = average.mean, np.maximum(np.sqrt(average.variance), 1e-9 * scale)

    def predictions(self) -> list[Gaussian]:
        """Return what the group, and the person's other sessions, predict for each recording."""
        prior = self._first_level
        scale = np.outer(prior.sd, prior.sd)
        return [
            Gaussian(prior.names, prior.mean + mean * prior.sd, covariance * scale)
            for mean, covariance in self._hierarchy.predict(self.mean / self._prior_sd)
        ]

    def answer(self, blind: Answer | None = None) -> Answer:
        """Compare the models and tabulate the effects.

        ``blind`` is the answer from fits that knew nothing of the design. Refits that do know it can
        shape themselves to a chance difference, so the best model's lead over "nowhere" is capped at
        its lead there.
        """
        question, covariates = self._question, list(self._question.design.columns)
        space = {NOWHERE: ()} | question.model_space()
        acts = np.array([np.isin(self._first_level.names, names) for names in space.values()])
        on = self._on[:, None] & (~self.sought | np.tile(acts, len(covariates)))
        on, log_odds = on.reshape(-1, self.sought.size), np.outer(self._log_odds, np.ones(len(space)))
        average = average_models(self._prior, self._posterior, on, log_odds.ravel())
        if blind is not None:
            evidence = logsumexp(average.log_evidence.reshape(log_odds.shape), axis=0)
            best = 1 + evidence[1:].argmax()
            blind_margin = blind.models["log_evidence"][best] - blind.models["log_evidence"][0]
            log_odds[:, 0] += max(0.0, evidence[best] - evidence[0] - blind_margin)
            average = average_models(self._prior, self._posterior, on, log_odds.ravel())

        shown = self._posterior.index(effect_names(covariates, question.candidates))
        effects = effect_table(
            covariates,
            question.candidates,
            self.mean[shown],
            self.sd[shown],
            self._prior_sd[shown],
            question.degrees_of_freedom,
            self._search() if question.search else average,
        )
        effects.loc[~self.sought[shown], ["averaged", "averaged_sd", "presence"]] = np.nan
        person_sd, session_sd = np.exp(self.log_variances / 2)
        return Answer(
            effects,
            model_table(space, logsumexp(average.log_evidence.reshape(log_odds.shape), axis=0)),
            pd.DataFrame({"kind": self._kinds, "person_sd": person_sd, "session_sd": session_sd}),
            self._recordings(),
            float(average.model_probability[len(space) :].sum()) if len(self._on) > 1 else None,
            self._dispersion,
            self._misfit,
        )

    def _search(self) -> ModelAverage:
        """Search over the sought effects, within the likeliest model of the rest."""
        names, on = np.array(self._posterior.names), self._likeliest_model
        precision = np.linalg.inv(self._posterior.covariance)
        covariance = np.linalg.inv(precision[np.ix_(on, on)])
        posterior = Gaussian(tuple(names[on]), covariance @ precision[on] @ self._posterior.mean, covariance)
        sought = names[self.sought].tolist()
        return search_models(self._prior.marginal(sought), posterior.marginal(sought))

    def _recordings(self) -> pd.DataFrame:
        predictions = self._hierarchy.predict(self.mean / self._prior_sd)
        departures = [
            likelihood.posterior_mean(*prediction)
            for likelihood, prediction in zip(self._likelihoods, predictions, strict=True)
        ]
        prior = self._first_level
        estimates = pd.DataFrame(prior.mean + np.array(departures) * prior.sd, columns=prior.names)
        return estimates[list(self._question.candidates)]


def _ways_elsewhere(kinds: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sets of other parameters that may change, as bool [set, parameter], and their log prior.

    None changes with probability a half. The other half is shared equally by one of them, one kind
    of them, and all of them. The first set is the empty one.
    """
    none = np.zeros((1, others.size), dtype=bool)
    if not others.any():
        return none, np.zeros(1)
    ways = [np.eye(others.size, dtype=bool)[others], np.unique(kinds[others])[:, None] == kinds, others[None]]
    odds = [np.full(len(way), 1 / (len(ways) * len(way))) for way in ways]
    return np.vstack([none, *ways]), np.log(np.concatenate([[1.0], *odds]) / 2)


def _standardise(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre each covariate and divide it by its span, so that priors do not depend on its unit.

    The span of a two-valued covariate is its range, and of any other two SDs.
    """
    covariates = design[:, 1:]
    two_valued = [np.unique(column).size == 2 for column in covariates.T]
    spans = np.where(two_valued, np.ptp(covariates, axis=0), 2 * covariates.std(axis=0))
    standardised = (covariates - covariates.mean(axis=0)) / spans
    return np.column_stack([design[:, 0], standardised]), np.append(1.0, spans)
