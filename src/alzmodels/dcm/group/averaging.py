"""Bayesian model comparison and averaging, over a given model space or by search.

Averages are the exact moments of the mixture of reduced posteriors; nothing is sampled.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.reduction import switch_off

OCCAM_WINDOW_NATS = 8.0
_EXHAUSTIVE_PARAMETERS = 8


@dataclass(frozen=True)
class ModelAverage:
    """A comparison of models, and the average over them.

    Attributes
    ----------
    log_evidence, model_probability : [model]
        The evidence is in nats, relative to the full model.
    mean, variance : [parameter]
        Moments of the mixture over the models within `OCCAM_WINDOW_NATS` of the best.
    probability : [parameter]
        That the parameter is present, from even odds.
    """

    names: tuple[str, ...]
    log_evidence: np.ndarray
    model_probability: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    probability: np.ndarray


def average_models(
    prior: Gaussian, posterior: Gaussian, on: np.ndarray, log_odds: np.ndarray | float = 0.0
) -> ModelAverage:
    """Compare and average the reduced models whose parameters are ``on`` (bool [model, parameter]).

    Models are equally likely beforehand, unless ``log_odds`` gives each a prior; it joins the evidence.
    """
    reduced = switch_off(prior, posterior, ~on)
    evidence = reduced.log_evidence + log_odds
    weights = softmax(np.where(_in_window(evidence), evidence, -np.inf))
    mean = weights @ reduced.mean
    variance = weights @ (reduced.variance + (reduced.mean - mean) ** 2)
    return ModelAverage(posterior.names, evidence, softmax(evidence), mean, variance, _presence(evidence, on))


def crossed_models(patterns: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Return SPM12's model space: each pattern on the group mean with each on the tested covariates.

    ``patterns`` is bool [pattern, parameter] and ``tested`` is bool [covariate]; other covariates stay
    on. The result is [pattern x pattern, covariate x parameter], the mean's pattern changing slowest.
    Where the mean itself is tested, there is nothing to cross it with.
    """
    of_mean = patterns[:1] if tested[0] else patterns
    on = np.ones((len(of_mean), len(patterns), tested.size, patterns.shape[1]), dtype=bool)
    on[:, :, 0] = of_mean[:, None]
    on[:, :, tested] = patterns[:, None]
    return on.reshape(-1, on[0, 0].size)


def search_models(prior: Gaussian, posterior: Gaussian) -> ModelAverage:
    """Prune parameters greedily, as SPM12's automatic search does, and average the last round.

    Each round tries every pattern of the eight parameters that matter least. What the best model
    drops is dropped from the whole average, so it averages to zero whatever its probability.
    """
    kept = np.ones(len(posterior.names), dtype=bool)
    while True:
        n_kept = int(kept.sum())
        n_candidates = max(n_kept // 4, _EXHAUSTIVE_PARAMETERS)
        on = _next_models(prior, posterior, kept, n_candidates)
        evidence = switch_off(prior, posterior, ~on).log_evidence
        kept = on[evidence.argmax()]
        if n_kept <= n_candidates or kept.sum() == n_kept:
            break
    average = average_models(prior, posterior, on[_in_window(evidence)] & kept)
    return ModelAverage(
        posterior.names, evidence, softmax(evidence), average.mean, average.variance, _presence(evidence, on)
    )


def _next_models(prior: Gaussian, posterior: Gaussian, kept: np.ndarray, n_candidates: int) -> np.ndarray:
    """Return the models of one round of the search, as bool [model, parameter]."""
    candidates = np.flatnonzero(kept)
    if candidates.size > n_candidates:
        gains = _log_density_at_zero(posterior, kept) - _log_density_at_zero(prior, kept)
        candidates = candidates[np.argsort(-gains, kind="stable")[:n_candidates]]
        none_or_all = np.stack([kept, kept])
        none_or_all[1, candidates] = False
        with_all, without_any = switch_off(prior, posterior, ~none_or_all).log_evidence
        if without_any - with_all > n_candidates:
            return none_or_all
    candidates = candidates[:_EXHAUSTIVE_PARAMETERS]
    on = np.tile(kept, (2**candidates.size, 1))
    on[:, candidates] = (np.arange(len(on))[:, None] >> np.arange(candidates.size)) & 1 == 0
    return on


def _log_density_at_zero(density: Gaussian, kept: np.ndarray) -> np.ndarray:
    """Return that of each kept parameter alone, given that the others have been dropped."""
    reduced = switch_off(density, density, ~kept[None])
    mean, variance = reduced.mean[0, kept], reduced.variance[0, kept]
    return -0.5 * (mean**2 / variance + np.log(variance))


def _in_window(log_evidence: np.ndarray) -> np.ndarray:
    return log_evidence > log_evidence.max() - OCCAM_WINDOW_NATS


def _presence(log_evidence: np.ndarray, on: np.ndarray) -> np.ndarray:
    """Weigh the mean evidence of the models with each parameter against that of those without."""
    probability = softmax(log_evidence)
    present, absent = (probability @ side / np.maximum(side.sum(axis=0), 1) for side in (on, ~on))
    return present / (present + absent)
