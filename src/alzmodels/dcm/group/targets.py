"""The models of where a covariate acts, their evidence, and the effects under them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from alzmodels.dcm.group.questions import ALL, Question, family_of

EFFECT_SDS = np.array([0.5, 1.0, 2.0, 4.0, 8.0])
"""An effect's prior SD is any one of these, in first-level prior SDs. With one alone, a kind would win for
needing an effect of about that size, and not for the shape of what it predicts."""
EFFECT_SD = float(np.sqrt(np.mean(EFFECT_SDS**2)))
"""The SD of that mixture: about 0.5 for the blockade."""
DEPARTURE = 0.3
"""Where an effect is common to the sources, each departs from it by this share of its prior SD."""
SECOND_KIND = 0.02
"""The prior odds that any one other kind changes beside a model's own, and that all candidates do."""
_POOLED_DOUBT = 0.25


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Sum finite values over the first axis. SciPy's more general function takes several times as long."""
    largest = values.max(axis=0)
    return largest + np.log(np.exp(values - largest).sum(axis=0))


@dataclass(frozen=True)
class Targets:
    """The models that compete. The candidates' models share half of the prior, and all other kinds the rest.

    A model has two forms, equally likely: one effect common to a kind's places, or each place its own.

    Attributes
    ----------
    acts : bool [model, parameter]
    is_candidate : bool [model]
    model_of, log_prior, roots : [form]
        A root is [parameter, factor], and times its transpose is the effects' prior covariance at an SD of 1.
    """

    names: tuple[str, ...]
    acts: np.ndarray
    is_candidate: np.ndarray
    model_of: np.ndarray
    log_prior: np.ndarray
    roots: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, question: Question, parameters: Sequence[str]) -> "Targets":
        families, sought = np.array([family_of(name) for name in parameters]), question.model_space()
        free = ~np.isin(parameters, question.candidates)
        space = {name: np.isin(parameters, names) for name, names in sought.items()}
        for family in sorted(set(families[free].tolist())):
            space[f"other {family}" if family in sought else family] = free & (families == family)
        is_candidate = np.arange(len(space)) < len(sought)
        shares = np.array([SECOND_KIND if name == ALL and not question.models else 1.0 for name in space])
        shares /= np.where(is_candidate, shares[is_candidate].sum(), shares[~is_candidate].sum())
        model_of, priors = [], []
        roots: list[np.ndarray] = []
        for model, acts in enumerate(space.values()):
            each = np.eye(len(parameters))[:, acts]
            common = each @ (families[acts, None] == np.unique(families[acts]))
            forms = [each] if common.shape == each.shape else [np.hstack([common, DEPARTURE * each]), each]
            model_of += [model] * len(forms)
            priors += [shares[model] / len(forms)] * len(forms)
            roots += forms
        acting, log_prior = np.array(list(space.values())), np.log(priors) - np.log(sum(priors))
        return cls(tuple(space), acting, is_candidate, np.array(model_of), log_prior, tuple(roots))

    def probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        """Turn [score, form] odds into [score, model] probabilities. The rest is that of no change."""
        by_form = softmax(np.column_stack([np.zeros(len(log_odds)), log_odds]), axis=1)[:, 1:]
        return by_form @ np.eye(len(self.names))[self.model_of]


class Posterior(NamedTuple):
    """Some effects supposing that they change, and the probability that they do. Each is [score, ...]."""

    mean: np.ndarray
    covariance: np.ndarray
    probability: np.ndarray


class Comparison:
    """The distribution of the score under every form of every model: N(0, I + sd^2 (signal + doubt)).

    The signal is that of the circuits' mean signature, and the doubt is their disagreement about its shape.
    A few circuits show only some of the ways in which a signature can err, so a quarter of each form's
    doubt takes the shape of all forms' doubts.

    Parameters
    ----------
    signatures : [circuit, direction, effect]
    """

    def __init__(self, targets: Targets, signatures: np.ndarray) -> None:
        self._targets, self._signatures = targets, signatures
        n_circuits, n_directions, n_effects = signatures.shape
        self._n_columns = n_effects // targets.acts.shape[1]
        by_column = signatures.reshape(n_circuits, n_directions, self._n_columns, -1)
        signals, doubts = np.empty((2, len(targets.roots), n_directions, n_directions))
        for form, (root, model) in enumerate(zip(targets.roots, targets.model_of, strict=True)):
            acts = targets.acts[model]
            factors = (by_column[..., acts] @ root[acts]).reshape(n_circuits, n_directions, -1)
            mean = factors.mean(axis=0)
            sizes = (factors * mean).sum(axis=1, keepdims=True) / (mean**2).sum(axis=0).clip(1e-24)
            departures = np.hstack(factors - sizes * mean)
            signals[form], doubts[form] = mean @ mean.T, departures @ departures.T
        if n_circuits > 1:
            doubts *= (1 + 1 / n_circuits) / (n_circuits - 1)
            traces = np.trace(doubts, axis1=1, axis2=2)[:, None, None]
            doubts = (1 - _POOLED_DOUBT) * doubts + _POOLED_DOUBT * traces * (
                doubts / traces.clip(1e-6)
            ).mean(axis=0)
        variances, self._axes = np.linalg.eigh(signals + doubts)
        self._precisions = 1 / (1 + EFFECT_SDS[:, None] ** 2 * variances.clip(0)[:, None])  # [form, sd, axis]
        log_prior = targets.log_prior[:, None] - np.log(len(EFFECT_SDS))
        self._log_odds_at_zero = log_prior + np.log(self._precisions).sum(axis=2) / 2

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """Return the log Bayes factors against no change, times the priors, as [score, form]."""
        by_form = [
            log_sum_exp(self._log_odds_by_sd(axes.T @ scores.T, form)) for form, axes in enumerate(self._axes)
        ]
        return np.column_stack(by_form)

    def _log_odds_by_sd(self, projected: np.ndarray, forms: int | slice = slice(None)) -> np.ndarray:
        """Turn scores along the forms' axes, [form, axis, score], into odds, [form, sd, score]."""
        return (1 - self._precisions[forms]) @ projected**2 / 2 + self._log_odds_at_zero[forms, :, None]

    def change(self, scores: np.ndarray) -> np.ndarray:
        """Return the log Bayes factor of any change against none: the statistic of the permutation test."""
        return log_sum_exp(self.log_odds(scores).T)

    def effects(self, scores: np.ndarray, chosen: np.ndarray) -> Posterior:
        """Return the posterior of the effects on the ``chosen`` parameters, supposing that they change.

        They may change as a model's own, or beside another model's, and are then allowed only what that
        model leaves unexplained.
        """
        targets, n, columns = self._targets, int(chosen.sum()), np.eye(self._n_columns)
        signature = self._signatures.mean(axis=0)[:, np.tile(chosen, self._n_columns)]
        lacking = np.repeat(~targets.acts[targets.model_of][:, chosen], len(EFFECT_SDS), axis=0)
        wide = EFFECT_SD**2 * (np.eye(n) + np.ones((n, n))) / 2
        own = np.array([root[chosen] @ root[chosen].T for root in targets.roots])[:, None]
        variances = EFFECT_SDS[:, None, None] ** 2
        # A small scale serves the evidence. An estimate that it shrank would have an interval too low.
        widened = np.concatenate((EFFECT_SD**2 - variances).clip(0) * own)
        added = np.kron(columns, widened + wide * lacking[:, None] * lacking[..., None])
        priors = added + np.kron(columns, np.concatenate(variances * own))
        turned = (signature.T @ self._axes)[:, None]
        readings = turned * self._precisions[:, :, None]
        information = np.concatenate(readings @ turned.mT)
        projected = (scores @ self._axes).mT
        pulls = np.concatenate(readings @ projected[:, None])
        widening = np.eye(len(signature.T)) + information @ added
        solved = np.linalg.solve(widening, pulls)
        means = (priors @ solved).transpose(2, 0, 1)
        covariances = priors - priors @ np.linalg.solve(widening, information) @ priors

        odds, is_second = np.concatenate(self._log_odds_by_sd(projected)).T, lacking.all(axis=1)
        evidence = ((pulls * (added @ solved)).sum(axis=1).T - np.linalg.slogdet(widening)[1]) / 2
        changed = odds + is_second * (np.log(SECOND_KIND) + evidence)
        unchanged = log_sum_exp(np.vstack([np.zeros(len(odds)), odds.T[is_second]]))
        weights = softmax(changed, axis=1)
        mean = np.vecmat(weights, means)
        departures = means - mean[:, None]
        covariance = np.tensordot(weights, covariances, 1) + (departures.mT * weights[:, None]) @ departures
        return Posterior(mean, covariance, expit(log_sum_exp(changed.T) - unchanged))

    def size_doubt(self, chosen: np.ndarray) -> float:
        """Return the SD of the log size of the change that these parameters make together.

        The circuits disagree about that size, and about the change's shape. With an error of angle ``a`` in
        a regressor, its slope is known only to a factor of ``cos(a)^2``, which is taken as two SDs.
        """
        changes = self._signatures @ np.tile(chosen, self._n_columns)
        if len(changes) == 1:
            return 0.0
        sizes = np.linalg.norm(changes, axis=1).clip(1e-12)
        cosine = np.linalg.norm((changes / sizes[:, None]).mean(axis=0)).clip(1e-3)
        return float(np.hypot(np.log(sizes).std(ddof=1) * np.sqrt(1 + 1 / len(sizes)), np.log(cosine)))
