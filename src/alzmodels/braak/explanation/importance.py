"""Which features the network leans on, and how steadily."""

from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

import numpy as np
import pandas as pd

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import false_discovery_rates, interval_columns
from alzmodels.braak.evaluation.validation import Fold, Validation, rank_correlation
from alzmodels.braak.explanation.hubs import Hubs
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
"""A rank is steady if the feature is among the `TOP` in at least this share of the fitted networks."""

_SWAP_ROWS_PER_FOLD, _MAX_SWAPS = 20_000, 16
_FEWEST_EXPLAINED, _MOST_EXPLAINED, _WEIGHTS_PER_FOLD = 2, 12, 2400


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
    """The default ranking, the paper's where it was run, and the names of the hubs.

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


def explained_per_fold(features: int) -> int:
    """A weight depends on the person only through four quartiles, so more people add little."""
    return min(max(_WEIGHTS_PER_FOLD // features, _FEWEST_EXPLAINED), _MOST_EXPLAINED)


def explain(
    sample: Sample,
    options: LearningOptions,
    hubs: Hubs,
    validation: Validation | None = None,
    mapper: Mapper = map,
) -> Importance:
    """Explain the network on all features, over repeated cross-validation.

    The folds share most of their people, so a steady rank proves little, and ``hubs`` owe nothing to it.

    Parameters
    ----------
    validation
        Of all features. Its networks are the first repeat's, so the very ones that were scored are explained.
        If it has a ``paper_rate``, the published network and LIME are run too.
    """
    folds = [
        Fold(ALL, number, repeat) for repeat in range(options.lime_repeats) for number in range(options.folds)
    ]
    trained, paper_rate = (validation.ensembles, validation.paper_rate) if validation else ([], None)
    fits = list(
        mapper(partial(_explain_fold, sample, options, paper_rate), list(zip_longest(folds, trained)))
    )
    error_rise = np.zeros(sample.features.shape)
    for fit in fits:
        error_rise[fit.test] += fit.error_rise / options.lime_repeats
    ranking = _rank([fit.weights for fit in fits], sample.names, _other_evidence(sample, error_rise, options))
    published = [fit.paper_weights for fit in fits if fit.paper_weights is not None]
    paper_ranking = _rank(published, sample.names, pd.DataFrame()) if published else None
    return Importance(ranking, paper_ranking, tuple(hubs.named["feature"]))


def _explain_fold(
    sample: Sample, options: LearningOptions, paper_rate: float | None, task: tuple[Fold, Ensemble | None]
) -> _Explained:
    fold, model = task
    rows, features, test = fold.prepare(sample, options)
    model = model or fit_ensemble(rows, options, np.random.default_rng(fold.seed(options, "networks")))
    rng, lime_seed = np.random.default_rng(fold.seed(options, "explained")), fold.seed(options, "lime")
    explained = rng.permutation(features[test])[: explained_per_fold(features.shape[1])]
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
    own = np.tile(features, (swaps, 1))
    others = np.take_along_axis(training, rng.integers(len(training), size=own.shape), axis=0)
    predicted = model.mean + model.sd * model.networks.predict_swapped(own, others)
    errors = np.abs(predicted.reshape(swaps, *features.shape) - target[:, None]).mean(axis=0)
    return errors - np.abs(model.predict(features) - target)[:, None]


def _other_evidence(sample: Sample, error_rise: np.ndarray, options: LearningOptions) -> pd.DataFrame:
    bootstrap = Bootstrap(sample.person, task_seed(options.seed, "bootstrap"))
    rises = [bootstrap.summarise(draws) for draws in bootstrap.means(error_rise).T]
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
