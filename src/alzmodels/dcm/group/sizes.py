"""By how much: the default method's effects, common to a kind and place by place."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import search_models
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import SIGNIFICANCE, Question, family_of
from alzmodels.dcm.group.scores import summed
from alzmodels.dcm.group.strata import Piece
from alzmodels.dcm.group.summaries import intervals
from alzmodels.dcm.group.targets import EFFECT_SDS, Comparison


class Sizes:
    """The tested covariates' effects on each kind of parameter, supposing that it changes.

    Attributes
    ----------
    mean : [column, parameter]
        In prior SDs, over each covariate's span.
    """

    def __init__(
        self,
        question: Question,
        prior: Gaussian,
        comparison: Comparison,
        score: np.ndarray,
        spans: np.ndarray,
        p_any_change: float,
    ) -> None:
        self._question, self._prior, self._p_any_change = question, prior, p_any_change
        self._families = np.array([family_of(name) for name in prior.names])
        n_columns, n = len(spans), len(prior.names)
        self.mean, self._covariance = np.zeros((n_columns, n)), np.zeros((n_columns * n,) * 2)
        for family in np.unique(self._families):
            chosen = self._families == family
            (mean,), (covariance,) = comparison.effects(score[None], chosen)
            self.mean[:, chosen] = mean.reshape(n_columns, -1)
            self._covariance[np.ix_(*[np.tile(chosen, n_columns)] * 2)] = covariance
        compared = {name: {name: 1.0} for name in question.tested} | question.contrasts
        self._labels = list(compared)
        self._columns = (
            np.array([[weights.get(name, 0.0) for name in question.tested] for weights in compared.values()])
            / spans
        )

    def by_kind(self) -> pd.DataFrame:
        """Tabulate each kind's mean effect over its places."""
        kinds = list(dict.fromkeys(self._families.tolist()))
        members = np.array(kinds)[:, None] == self._families
        return self._table(kinds, members / members.sum(axis=1, keepdims=True))

    def by_parameter(self, shown: np.ndarray, of_its_model: np.ndarray) -> pd.DataFrame:
        """Tabulate single parameters. ``of_its_model`` is the probability of the models that hold each.

        An effect is present if one of those is true and, from even odds, this place has a share in it.
        """
        table = self._table(np.array(self._prior.names)[shown].tolist(), np.eye(len(shown))[shown])
        estimate, sd, prior_sd = (table[name].to_numpy() for name in ("estimate", "sd", "prior_sd"))
        in_model = np.tile(of_its_model[shown], len(self._labels))
        if self._question.search:
            names = tuple(map(str, table.index))
            prior = Gaussian(names, np.zeros(len(names)), np.diag(prior_sd**2))
            share = search_models(prior, Gaussian(names, estimate, np.diag(sd**2))).probability
        else:
            share = expit((estimate / sd) ** 2 / 2 + np.log(sd / prior_sd))
        presence = in_model * share
        variance = presence * (sd**2 + (1 - presence) * estimate**2)
        return table.assign(averaged=presence * estimate, averaged_sd=np.sqrt(variance), presence=presence)

    def _table(self, names: Sequence[str], parameters: np.ndarray) -> pd.DataFrame:
        readout = np.kron(self._columns, parameters * self._prior.sd)
        table = intervals(
            self._labels,
            names,
            readout @ self.mean.ravel(),
            np.sqrt(np.vecdot(readout @ self._covariance, readout)),
            EFFECT_SDS[-1] * np.kron(np.linalg.norm(self._columns, axis=1), parameters @ self._prior.sd),
            self._question.degrees_of_freedom,
        )
        if self._p_any_change < SIGNIFICANCE:
            return table
        # The questions are asked in order: until a change is found, no interval may rule out that there is none.
        return table.assign(
            lower=table["lower"].clip(upper=0),
            upper=table["upper"].clip(lower=0),
            probability=table["probability"].clip(upper=1 - self._p_any_change / 2),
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
    """Tabulate the mean and the untested covariates' effects on the candidates, with every column in the model.

    Also return what the design predicts for each recording, [recording, parameter], in prior SDs.
    """
    columns = np.array([piece.weights for piece in pieces]) @ design.to_numpy()
    is_candidate, is_tested = np.isin(prior.names, question.candidates), design.columns.isin(question.tested)
    prior_sd = np.where(np.outer(np.arange(len(spans)) > 0, is_candidate), EFFECT_SDS[-1], 1.0)
    information = summed(
        columns, columns, np.array([piece.signature.T @ piece.signature for piece in pieces])
    )
    covariance = np.linalg.inv(information + np.diag(prior_sd.ravel() ** -2))
    pulls = columns.T @ np.array([piece.values @ piece.signature for piece in pieces])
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
