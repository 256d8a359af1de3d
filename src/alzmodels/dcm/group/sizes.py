"""By how much: the default method's effects, common to a kind and place by place."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, stdtrit

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import search_models
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import DECISIVE_PROBABILITY, Question, family_of
from alzmodels.dcm.group.scores import summed
from alzmodels.dcm.group.strata import Piece
from alzmodels.dcm.group.summaries import intervals
from alzmodels.dcm.group.targets import EFFECT_SD, Comparison

RESPONSE_SPREAD = 0.5
"""People's own effects are taken to differ by this share of the mean effect."""
_NOISE_QUANTILES, _SIZE_QUANTILES = (np.arange(400) + 0.5) / 400, (np.arange(25) + 0.5) / 25


class Sizes:
    """The tested covariates' effects on each kind of parameter, supposing that it changes.

    An effect is a Gaussian reading times a log-normal factor, which holds the doubt about how much a unit of
    the parameter changes the response, and the chance in which people took part.

    Attributes
    ----------
    mean : [column, parameter]
        In prior SDs, over each covariate's span.
    changes : [parameter]
        The probability that its kind changes, whether alone or beside another.
    """

    def __init__(
        self,
        question: Question,
        prior: Gaussian,
        comparison: Comparison,
        score: np.ndarray,
        spans: np.ndarray,
    ) -> None:
        self._question, self._prior = question, prior
        self._families = np.array([family_of(name) for name in prior.names])
        n_columns, n = len(spans), len(prior.names)
        self.mean, self._covariance = np.zeros((n_columns, n)), np.zeros((n_columns * n,) * 2)
        self.changes, self._log_factor_sd = np.zeros((2, n))
        for family in np.unique(self._families):
            chosen = self._families == family
            (mean,), (covariance,), (self.changes[chosen],) = comparison.effects(score[None], chosen)
            self.mean[:, chosen] = mean.reshape(n_columns, -1)
            self._covariance[np.ix_(*[np.tile(chosen, n_columns)] * 2)] = covariance
            of_sampling = RESPONSE_SPREAD / np.sqrt(question.n_people)
            self._log_factor_sd[chosen] = np.hypot(comparison.size_doubt(chosen), of_sampling)
        compared = {name: {name: 1.0} for name in question.tested} | question.contrasts
        weights = [[one.get(name, 0.0) for name in question.tested] for one in compared.values()]
        self._labels, self._columns = list(compared), np.array(weights) / spans

    def measure_from_reference(self, chosen: np.ndarray, sensitivity: Callable[[np.ndarray], float]) -> None:
        """Rescale one model's effects, given that the priors describe the reference arm, such as placebo.

        The blind fit takes them to describe the average recording, which lies part of the way to the other
        arms. That matters where a parameter loses its grip as it rises, as the blockade does.
        """
        tested = self._question.design[list(self._question.tested)]
        if not tested.isin([0, 1]).all(axis=None) or (tested == 1).all().any():
            return
        factors = np.where(
            chosen, 1 / sensitivity(chosen * self._prior.sd * (tested.mean().to_numpy() @ self.mean)), 1
        )
        self.mean *= factors
        self._covariance *= np.outer(*[np.tile(factors, len(self.mean))] * 2)

    def by_kind(self, ceiling: float) -> pd.DataFrame:
        """Tabulate each kind's mean effect over its places. No ``presence`` is above ``ceiling``."""
        kinds = sorted(set(self._families.tolist()))
        members = np.array(kinds)[:, None] == self._families
        return self._table(kinds, members / members.sum(axis=1, keepdims=True), ceiling)

    def by_parameter(self, shown: np.ndarray, ceiling: float) -> pd.DataFrame:
        """Tabulate single parameters. One is present if its kind is and, from even odds, it has a share."""
        table = self._table(np.array(self._prior.names)[shown].tolist(), np.eye(len(shown))[shown], ceiling)
        estimate, sd, prior_sd = (table[name].to_numpy() for name in ("estimate", "sd", "prior_sd"))
        if self._question.search:
            names = tuple(map(str, table.index))
            prior = Gaussian(names, np.zeros(len(names)), np.diag(prior_sd**2))
            share = search_models(prior, Gaussian(names, estimate, np.diag(sd**2))).probability
        else:
            share = expit((estimate / sd) ** 2 / 2 + np.log(sd / prior_sd))
        is_alone = np.tile(
            [(self._families == one).sum() == 1 for one in self._families[shown]], len(self._labels)
        )
        presence = table["presence"] * np.where(is_alone, 1.0, share)
        variance = presence * (sd**2 + (1 - presence) * estimate**2)
        return table.assign(averaged=presence * estimate, averaged_sd=np.sqrt(variance), presence=presence)

    def _table(self, names: Sequence[str], parameters: np.ndarray, ceiling: float) -> pd.DataFrame:
        """Tabulate weighted means of parameters, each within one kind."""
        readout, freedom = (
            np.kron(self._columns, parameters * self._prior.sd),
            self._question.degrees_of_freedom,
        )
        mean, sd = readout @ self.mean.ravel(), np.sqrt(np.vecdot(readout @ self._covariance, readout))
        prior_sd = EFFECT_SD * np.kron(np.linalg.norm(self._columns, axis=1), parameters @ self._prior.sd)
        log_factor_sd, presence = np.tile(
            [self._log_factor_sd, self.changes] @ parameters.T, len(self._labels)
        )
        readings = mean[:, None] + np.outer(sd, stdtrit(freedom, _NOISE_QUANTILES))
        factors = np.exp(np.outer(log_factor_sd, stdtrit(freedom, _SIZE_QUANTILES)))
        lower, upper = np.quantile(readings[:, None] * factors[..., None], [0.025, 0.975], axis=(1, 2))
        table = intervals(self._labels, names, mean, sd, prior_sd, freedom)
        # While a kind may well not have changed, no interval rules that out.
        presence = presence.clip(max=ceiling)
        is_open = presence < DECISIVE_PROBABILITY
        return table.assign(
            sd=np.hypot(sd, log_factor_sd * mean),
            lower=np.where(is_open, lower.clip(max=0), lower),
            upper=np.where(is_open, upper.clip(min=0), upper),
            probability=table["probability"].clip(upper=(1 + presence) / 2),
            presence=presence,
        )


def adjusted_effects(
    question: Question,
    pieces: Sequence[Piece],
    design: pd.DataFrame,
    spans: pd.Series,
    prior: Gaussian,
    origin: np.ndarray,
    tested_effects: np.ndarray,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Tabulate the mean, and the untested covariates' effects, on the candidates.

    Also return what the design predicts for each recording, [recording, parameter], in prior SDs.
    """
    columns = np.array([piece.weights for piece in pieces]) @ design.to_numpy()
    is_candidate, is_tested = np.isin(prior.names, question.candidates), design.columns.isin(question.tested)
    prior_sd = np.where(np.outer(np.arange(len(spans)) > 0, is_candidate), EFFECT_SD, 1.0)
    prior_sd[0] = abs(origin).clip(1)  # a real circuit lies far from the published one in a few parameters
    information = summed(
        columns, columns, np.array([piece.signature.T @ piece.signature for piece in pieces])
    )
    covariance = np.linalg.inv(information + np.diag(prior_sd.ravel() ** -2))
    pulls = columns.T @ np.array([piece.values @ piece.signature for piece in pieces])
    pulls[0] -= origin / prior_sd[0] ** 2  # the mean's prior is the published one, not the study's circuit
    effects = (covariance @ pulls.ravel()).reshape(prior_sd.shape)
    sd = np.sqrt(covariance.diagonal()).reshape(prior_sd.shape)
    if not is_tested[0]:
        effects[is_tested] = tested_effects
    fitted = design.to_numpy() @ effects
    effects[0] += origin
    shown = np.ix_(~is_tested, prior.index(question.candidates))
    mean, sd, prior_sd = (
        (values * prior.sd / spans.to_numpy()[:, None])[shown].ravel() for values in (effects, sd, prior_sd)
    )
    table = intervals(
        design.columns[~is_tested], question.candidates, mean, sd, prior_sd, question.degrees_of_freedom
    )
    return table, fitted


def recording_estimates(
    question: Question, pieces: Sequence[Piece], fitted: np.ndarray, observations: Observations
) -> pd.DataFrame:
    """Add to the design's prediction for each recording its person's and its session's own departures."""
    estimates, prior = fitted.copy(), observations.prior
    for piece in pieces:
        departure = (
            piece.spread * (piece.values - piece.signature @ (piece.weights @ fitted)) @ piece.signature
        )
        estimates += np.outer(piece.weights / (piece.weights @ piece.weights), departure)
    return pd.DataFrame(observations.centre + estimates * prior.sd, columns=prior.names)[
        list(question.candidates)
    ]
