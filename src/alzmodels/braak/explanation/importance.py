"""Which features the network leans on, how steadily, and whether any can be called a hub."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import ALPHA, false_discovery_rates, interval_columns
from alzmodels.braak.evaluation.validation import Fold, rank_correlation
from alzmodels.braak.explanation.local_surrogates import lime_weights, published_surrogate
from alzmodels.braak.learning.models import Ensemble, fit_ensemble
from alzmodels.braak.learning.training import train_as_published
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.braak.preparation.sample import Sample
from alzmodels.parallel import Mapper, task_seed

TOP = 3
STEADY_SHARE = 0.8
"""A hub is among the `TOP` features in at least this share of the fitted networks."""
EXPLAINED_PER_FOLD = 12
"""A weight depends on the person only through four quartiles, so more people add little."""

_SWAP_ROWS_PER_FOLD, _MAX_SWAPS = 20_000, 16


@dataclass(frozen=True)
class Ranking:
    """LIME's view of the features.

    Attributes
    ----------
    table
        One row per ``feature``, most important first. ``importance`` is the mean absolute weight in
        the target's units; ``lower`` and ``upper`` span 95% of the fitted networks, as ``best_rank``
        and ``worst_rank`` do. ``top_share`` is how often the feature is in the `TOP`.
    agreement
        The mean Spearman correlation between two networks' rankings.
    zero_share
        The share of explanations in which every weight is zero.
    """

    table: pd.DataFrame
    agreement: float
    zero_share: float
    explanations: int


@dataclass(frozen=True)
class Importance:
    """The default ranking, the paper's where it was run, and the features that pass every check.

    The default's table also has ``permutation`` (the rise in held-out MAE when the feature is
    swapped for other people's) and ``correlation`` (Spearman's, with the outcome).
    """

    ranking: Ranking
    paper_ranking: Ranking | None
    hubs: tuple[str, ...]


@dataclass(frozen=True)
class _Explained:
    test: np.ndarray
    weights: np.ndarray
    paper_weights: np.ndarray | None
    error_rise: np.ndarray


def explain(
    sample: Sample,
    options: LearningOptions,
    predicts: bool,
    paper_rate: float | None = None,
    mapper: Mapper = map,
) -> Importance:
    """Explain the network on all features, over repeated cross-validation.

    The folds share most of their people, so a steady rank alone proves little. A hub also needs a
    network that ``predicts``, and a held-out permutation importance that survives FDR correction.

    Parameters
    ----------
    paper_rate
        Given, the published network is trained at this rate and explained by the published LIME too.
    """
    folds = [
        Fold(ALL, number, repeat) for repeat in range(options.lime_repeats) for number in range(options.folds)
    ]
    fits = list(mapper(partial(_explain_fold, sample, options, paper_rate), folds))
    error_rise = np.zeros(sample.features.shape)
    for fit in fits:
        error_rise[fit.test] += fit.error_rise / options.lime_repeats
    ranking = _rank([fit.weights for fit in fits], sample.names, _other_evidence(sample, error_rise, options))
    table = ranking.table
    hubs = table["feature"][(table["top_share"] >= STEADY_SHARE) & (table["permutation_fdr_p"] < ALPHA)]
    published = [fit.paper_weights for fit in fits if fit.paper_weights is not None]
    paper_ranking = _rank(published, sample.names, pd.DataFrame()) if published else None
    return Importance(ranking, paper_ranking, tuple(hubs) if predicts else ())


def _explain_fold(
    sample: Sample, options: LearningOptions, paper_rate: float | None, fold: Fold
) -> _Explained:
    rows, features, test = fold.prepare(sample, options)
    # The first repeat has cross-validation's seeds, so it explains the very networks that were scored.
    rng, lime_seed = np.random.default_rng(fold.seed(options, "networks")), fold.seed(options, "lime")
    model = fit_ensemble(rows, options, rng)
    explained = rng.permutation(features[test])[:EXPLAINED_PER_FOLD]
    # Judged on the part of the outcome that the network is asked to learn; the rest is only noise here.
    target = sample.target - (explained_by(sample.covariates, sample.target) - sample.target.mean())
    error_rise = _error_rise(model, rows.features, features[test], target[test], rng)
    paper_weights = None
    if paper_rate is not None:
        network = train_as_published(rows.features, rows.target, np.array([paper_rate]), rows.inputs, rng)
        published = Ensemble(network, paper_rate)
        paper_weights = lime_weights(
            published, rows.features, explained, lime_seed, published_surrogate(rows)
        )
    return _Explained(
        test, lime_weights(model, rows.features, explained, lime_seed), paper_weights, error_rise
    )


def _error_rise(
    model: Ensemble, training: np.ndarray, features: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return how much each held-out row's error grows when one feature is someone else's (rows, features)."""
    swaps = int(np.clip(_SWAP_ROWS_PER_FOLD // features.size, 1, _MAX_SWAPS))
    swapped, errors = np.tile(features, (swaps, 1)), np.empty(features.shape)
    for column, own in enumerate(swapped.T.copy()):
        swapped[:, column] = rng.choice(training[:, column], len(swapped))
        errors[:, column] = np.abs(model.predict(swapped).reshape(swaps, -1) - target).mean(axis=0)
        swapped[:, column] = own
    return errors - np.abs(model.predict(features) - target)[:, None]


def _other_evidence(sample: Sample, error_rise: np.ndarray, options: LearningOptions) -> pd.DataFrame:
    bootstrap = Bootstrap(sample.person, task_seed(options.seed, "bootstrap"))
    rises = [bootstrap.mean(column) for column in error_rise.T]
    harmoniser = fit_harmoniser(sample.features, sample.covariates, options.harmonisation)
    return pd.DataFrame(interval_columns("permutation", rise) for rise in rises).assign(
        permutation_fdr_p=false_discovery_rates(np.array([rise.p_value for rise in rises])),
        correlation=rank_correlation(
            harmoniser.standardise(sample.features, sample.covariates).T, sample.target
        ),
    )


def _rank(weights: list[np.ndarray], names: tuple[str, ...], beside: pd.DataFrame) -> Ranking:
    by_fit = np.array([np.abs(fit).mean(axis=0) for fit in weights])
    ranks = pd.DataFrame(by_fit).rank(axis=1, method="max", ascending=False).to_numpy()
    lower, upper = np.quantile(by_fit, [0.025, 0.975], axis=0)
    best, worst = np.quantile(ranks, [0.025, 0.975], axis=0, method="nearest").astype(int)
    table = pd.DataFrame(
        {"feature": names, "importance": by_fit.mean(axis=0), "lower": lower, "upper": upper}
    )
    top_share = np.mean((ranks <= TOP) & (by_fit > 0), axis=0)
    table = table.assign(best_rank=best, worst_rank=worst, top_share=top_share).join(beside)
    pairs = rank_correlation(by_fit[:, None], by_fit[None])[np.triu_indices(len(by_fit), k=1)]
    every = np.vstack(weights)
    return Ranking(
        table.sort_values("importance", ascending=False, kind="stable", ignore_index=True),
        float(pairs.mean()),
        float(np.mean(~every.any(axis=1))),
        len(every),
    )
