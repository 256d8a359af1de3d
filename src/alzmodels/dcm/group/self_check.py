"""What a study could have found: effects planted in its own recordings, with its design shuffled."""

import numpy as np
import pandas as pd

from alzmodels.dcm.group.questions import DECISIVE_PROBABILITY, SIGNIFICANCE
from alzmodels.dcm.group.scores import Scores
from alzmodels.dcm.group.targets import Comparison, Targets, log_sum_exp

PLANTED_SDS = np.array([1.0, 2.0, 4.0, 8.0])
"""The sizes that are planted, in first-level prior SDs: 0.125 to 1 for the blockade."""
RELIABLE = 0.9
"""The share of namings that must be right for a study to name a target."""
_TRIALS = 72
_SHUFFLES = 60


def check_study(
    scores: Scores, targets: Targets, fitted: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Plant each model's effect at each size, and analyse the result as the study is analysed.

    Each plant is the signature of one circuit, which its analysis then goes without.

    Parameters
    ----------
    fitted : [column, parameter]
        The study's own effects, which are taken out first.

    Returns
    -------
    One row for each ``model`` and ``size`` (prior SDs). ``found``, ``named`` and ``misnamed`` are the shares
    of trials with a change, with this target, with a false one. ``rival`` is the other model that was given
    the most probability. ``recovered`` is the median estimate over the truth, for the candidates' models.
    ``reliability`` is the share of all trials naming this model in which it had been planted.
    """
    n_circuits, n_models = len(scores.signatures), len(targets.names)
    residuals = scores.pulls - scores.pulls_of(fitted)
    plants = np.repeat(targets.acts[:, None], len(fitted), axis=1).astype(float)
    has_enough_shuffles = scores.least_p(scores.shuffles(10 * _SHUFFLES, rng)) < SIGNIFICANCE
    found, beliefs, recovered = [], [], []
    for circuit in range(n_circuits):
        unseen = np.delete(scores.signatures, circuit, axis=0) if n_circuits > 1 else scores.signatures
        comparison = Comparison(targets, unseen)
        noise = scores.under(scores.shuffles(_TRIALS // n_circuits, rng), residuals)
        changes = plants.reshape(n_models, -1) @ scores.signatures[circuit].T
        trials = (
            noise + PLANTED_SDS[:, None, None] * changes[:, None, None]
        )  # [model, size, trial, direction]
        odds = comparison.log_odds(trials.reshape(-1, trials.shape[-1]))
        beliefs.append(targets.probabilities(odds).reshape(*trials.shape[:-1], n_models))

        designs = scores.shuffles(_SHUFFLES, rng)
        shuffled_noise = scores.under(designs, residuals)
        # Shuffling a plant raises the bar a little. To save time, that is done for the candidates alone.
        bars = np.full(trials.shape[:2], _bar(comparison.change(shuffled_noise)))
        shares = np.full(trials.shape[:-1], np.nan)
        for model in np.flatnonzero(targets.is_candidate):
            shuffled_plant = scores.under(designs, scores.pulls_of(plants[model], circuit))
            shuffled = np.concatenate(shuffled_noise + PLANTED_SDS[:, None, None] * shuffled_plant)
            bars[model] = _bar(comparison.change(shuffled).reshape(len(PLANTED_SDS), -1))
            estimates = comparison.effects(np.concatenate(trials[model]), targets.acts[model]).mean
            shares[model] = estimates.mean(axis=1).reshape(len(PLANTED_SDS), -1) / PLANTED_SDS[:, None]
        statistics = log_sum_exp(odds.T).reshape(trials.shape[:-1])
        found.append((statistics > bars[..., None]) & has_enough_shuffles)
        recovered.append(shares)

    is_found, belief = np.concatenate(found, axis=2), np.concatenate(beliefs, axis=2)
    named = ((belief >= DECISIVE_PROBABILITY) & is_found[..., None]).mean(axis=2)  # [planted, size, named]
    prior = np.bincount(targets.model_of, np.exp(targets.log_prior))
    # It is true to name a part of what was planted.
    is_true = np.asarray((targets.acts[:, None] >= targets.acts).all(axis=2))
    overall = named.sum(axis=1)
    reliability = prior @ (overall * is_true) / (prior @ overall).clip(1e-12)
    named *= reliability >= RELIABLE  # the analysis would not have named the others
    right = np.einsum("msm->ms", named)
    index = pd.MultiIndex.from_product([targets.names, PLANTED_SDS], names=["model", "size"])
    is_apart = ~(targets.acts @ targets.acts.T)
    rivals = np.array(targets.names)[(belief.mean(axis=2) * is_apart[:, None]).argmax(axis=2)]
    return index.to_frame(index=False).assign(
        found=is_found.mean(axis=2).ravel(),
        named=right.ravel(),
        misnamed=(named * ~is_true[:, None]).sum(axis=2).ravel(),
        rival=np.where(is_apart.any(axis=1)[:, None], rivals, "").ravel(),
        recovered=np.median(np.concatenate(recovered, axis=2), axis=2).ravel(),
        reliability=np.repeat(reliability, len(PLANTED_SDS)),
    )


def _bar(statistics: np.ndarray) -> np.ndarray:
    """Return the value that a statistic must pass, given [..., shuffle] ones."""
    return np.quantile(statistics, 1 - SIGNIFICANCE, axis=-1, method="higher")
