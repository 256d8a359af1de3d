"""The models of where a covariate acts, their evidence, and the effects under them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from alzmodels.dcm.group.questions import Question, family_of

EFFECT_SDS = np.array([2.0, 4.0])
"""The prior SD of an effect is one of these, in first-level prior SDs: 0.25 or 0.5 for the blockade."""
DEPARTURE = 0.3
"""Where an effect is common to the sources, each departs from it by this share of its prior SD."""
RESPONSE_SPREAD = 0.5
"""People's own effects differ by this share of the prior SD."""


@dataclass(frozen=True)
class Targets:
    """The models that compete. The candidates' models share half of the prior, and all other kinds the rest.

    Each model has two forms, equally likely: one effect common to the places of a kind, or each place its own.

    Attributes
    ----------
    acts : bool [model, parameter]
    is_candidate : bool [model]
    model_of, log_prior, roots : [form]
        A root is [parameter, factor], and gives the effects' prior covariance at a scale of 1.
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
        for family in dict.fromkeys(families[free].tolist()):
            space[f"other {family}" if family in sought else family] = free & (families == family)
        is_candidate = np.arange(len(space)) < len(sought)
        shares = 1 / np.where(is_candidate, len(sought), len(space) - len(sought))
        model_of, priors, roots = [], [], []
        for model, acts in enumerate(space.values()):
            each = np.eye(len(parameters))[:, acts]
            common = each @ (families[acts, None] == np.unique(families[acts]))
            forms = [each] if common.shape == each.shape else [np.hstack([common, DEPARTURE * each]), each]
            model_of += [model] * len(forms)
            priors += [shares[model] / len(forms)] * len(forms)
            roots += forms
        log_prior = np.log(priors) - np.log(sum(priors))
        return cls(
            tuple(space),
            np.array(list(space.values())),
            is_candidate,
            np.array(model_of),
            log_prior,
            tuple(roots),
        )

    def by_model(self, values: np.ndarray) -> np.ndarray:
        """Sum [..., form, scale] over each model's forms and scales."""
        return values.sum(axis=-1) @ np.eye(len(self.names))[self.model_of]


class Comparison:
    """The distribution of the score under every form of every model, at each scale of `EFFECT_SDS`.

    It is N(0, I + scale**2 (signal + doubt)). The signal is that of the circuits' mean signature. The doubt
    is the circuits' disagreement about it, with the people's unequal responses. A few circuits show only
    some of the ways in which a signature can err, so half of each doubt takes the shape of all forms' doubts.

    Parameters
    ----------
    signatures : [circuit, direction, effect]
    """

    def __init__(self, targets: Targets, signatures: np.ndarray, n_people: int) -> None:
        self._targets, self._signature = targets, signatures.mean(axis=0)
        n_circuits, n_directions, n_effects = signatures.shape
        n_parameters = targets.acts.shape[1]
        self._n_columns = n_effects // n_parameters
        by_column = signatures.reshape(n_circuits, n_directions, self._n_columns, n_parameters)
        signals, doubts = np.empty((2, len(targets.roots), n_directions, n_directions))
        for form, (root, model) in enumerate(zip(targets.roots, targets.model_of, strict=True)):
            acts = targets.acts[model]
            factors = (by_column[..., acts] @ root[acts]).reshape(n_circuits, n_directions, -1)
            mean = factors.mean(axis=0)
            departures = np.hstack(factors - mean)
            signals[form], doubts[form] = mean @ mean.T, departures @ departures.T
        if n_circuits > 1:
            doubts *= (1 + 1 / n_circuits) / (n_circuits - 1)
            sizes = np.trace(doubts, axis1=1, axis2=2)[:, None, None]
            doubts = (doubts + sizes * (doubts / sizes.clip(1e-6)).mean(axis=0)) / 2
        spectra, self._axes = np.linalg.eigh((1 + RESPONSE_SPREAD**2 / n_people) * signals + doubts)
        self._precisions = 1 / (1 + spectra.clip(0)[..., None] * EFFECT_SDS**2)  # [form, direction, scale]

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """Return the log Bayes factors against no change, times the priors, as [score, form, scale]."""
        gains = np.array(
            [
                (scores @ axes) ** 2 @ (1 - precisions)
                for axes, precisions in zip(self._axes, self._precisions, strict=True)
            ]
        )
        evidence = (gains.swapaxes(0, 1) + np.log(self._precisions).sum(axis=1)) / 2
        return evidence + self._targets.log_prior[:, None] - np.log(len(EFFECT_SDS))

    def change(self, scores: np.ndarray) -> np.ndarray:
        """Return the log Bayes factor of any change against none: the statistic of the permutation test."""
        return logsumexp(self.log_odds(scores), axis=(1, 2))

    def weights(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of no change, [score], and of the rest, [score, form, scale], from even odds."""
        odds = self.log_odds(scores)
        weights = softmax(np.column_stack([np.zeros(len(odds)), odds.reshape(len(odds), -1)]), axis=1)
        return weights[:, 0], weights[:, 1:].reshape(odds.shape)

    def effects(self, scores: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior of the effects on one kind's ``chosen`` parameters, supposing that they change.

        It is averaged over the models. In one that lacks these parameters they are added, so that they are
        not credited with what the model explains. The results are [score, effect] and [score, effect, effect].
        """
        targets, n = self._targets, int(chosen.sum())
        columns = np.eye(self._n_columns)
        signature = self._signature[:, np.tile(chosen, self._n_columns)]
        wide = EFFECT_SDS[-1] ** 2 * (np.eye(n) + np.ones((n, n))) / 2
        lacking = ~targets.acts[targets.model_of][:, chosen]
        added = np.kron(columns, wide * lacking[:, None] * lacking[..., None])[:, None]
        own = np.kron(columns, np.array([root[chosen] @ root[chosen].T for root in targets.roots]))
        priors = own[:, None] * EFFECT_SDS[:, None, None] ** 2 + added
        readings = (
            (self._axes.mT @ signature).mT[:, None] * self._precisions.mT[:, :, None]
        ) @ self._axes.mT[:, None]

        # No change is one more model, with nothing but the added effects.
        size, alone = n * self._n_columns, np.kron(columns, wide)[None]
        priors = np.concatenate([alone, priors.reshape(-1, size, size)])
        added = np.concatenate([alone, np.repeat(added[:, 0], len(EFFECT_SDS), axis=0)])
        readings = np.concatenate([signature.T[None], readings.reshape(-1, *signature.T.shape)])
        gains = priors @ np.linalg.solve(np.eye(size) + readings @ signature @ added, readings)
        covariances = priors - gains @ signature @ priors
        nowhere, elsewhere = self.weights(scores)
        weights = np.column_stack([nowhere, elsewhere.reshape(len(scores), -1)])
        means = (gains @ scores.T).transpose(2, 0, 1)
        mean = np.vecmat(weights, means)
        departures = means - mean[:, None]
        return mean, np.tensordot(weights, covariances, 1) + (departures.mT * weights[:, None]) @ departures
