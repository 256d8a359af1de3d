"""From held-out predictions to scores, and to the one rule by which a model is said to predict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from statsmodels.stats.multitest import multipletests

from alzmodels.braak.evaluation.resampling import Bootstrap, Estimate
from alzmodels.braak.evaluation.validation import (
    PAPER_MODELS,
    Validation,
    cross_validate_targets,
    rank_correlation,
)
from alzmodels.braak.learning.models import BASELINE, MODELS
from alzmodels.braak.options import LearningOptions
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.sample import Sample
from alzmodels.parallel import Mapper, task_seed

ALPHA = 0.05


def false_discovery_rates(p_values: pd.Series | np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg adjusted p-values."""
    return multipletests(p_values, method="fdr_bh")[1]


def score_models(
    sample: Sample, validations: dict[str, Validation], options: LearningOptions, mapper: Mapper = map
) -> pd.DataFrame:
    """Score every model on every set of features.

    A default model ``predicts`` when the interval of its rho lies above zero, and its one-sided
    p-value survives Benjamini-Hochberg correction over all default models and sets. That p-value is
    the larger of two: for rho, and for rho given the covariates. So a model that has only found
    traces of site or age does not count. The permutation test, when asked for, must agree.

    Returns
    -------
    One row per ``set`` and ``model``. Each of ``rho``, ``partial_rho``, ``mae``, ``gain_over_mean`` and
    ``gain_over_ridge`` (the fall in MAE) has a ``_lower`` and an ``_upper``. The paper's models have
    their two-sided p-value as published in ``published_p``, and are never said to predict.
    """
    bootstrap = Bootstrap(sample.person, task_seed(options.seed, "bootstrap"))
    scores = pd.DataFrame(
        {"set": name, "model": model, **_score(sample, validation, model, bootstrap)}
        for name, validation in validations.items()
        for model in validation.predicted
    )
    tested = scores["model"].isin(MODELS)
    scores.loc[tested, "fdr_p"] = false_discovery_rates(scores.loc[tested, "p_value"])
    scores["predicts"] = (scores["fdr_p"] < ALPHA) & (scores["rho_lower"] > 0)
    if options.permutations:
        scores["permutation_p"] = _permutation_test(sample, scores, options, mapper)
        scores["predicts"] &= scores["permutation_p"] <= ALPHA
    return scores


def interval_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_lower": estimate.lower, f"{name}_upper": estimate.upper}


def _score(sample: Sample, validation: Validation, model: str, bootstrap: Bootstrap) -> dict[str, float]:
    predicted = validation.predicted[model]
    errors = {name: np.abs(values - sample.target) for name, values in validation.predicted.items()}
    row = interval_columns("mae", bootstrap.mean(errors[model]))
    row |= {"mae_lower": max(row["mae_lower"], 0), "training_mae": validation.training_mae[model]}
    if model == BASELINE:  # its pooled rho is negative by construction, and says nothing
        return row
    rho = bootstrap.spearman(predicted, sample.target)
    partial = bootstrap.partial_spearman(predicted, sample.target, sample.confounders)
    row |= interval_columns("rho", rho) | interval_columns("partial_rho", partial)
    for rival in (BASELINE, "ridge"):
        if rival != model:
            row |= interval_columns(f"gain_over_{rival}", bootstrap.mean(errors[rival] - errors[model]))
    if model in PAPER_MODELS:
        return row | {"published_p": spearmanr(predicted, sample.target).pvalue if np.ptp(predicted) else 1.0}
    return row | {"p_value": max(rho.p_value, partial.p_value)}


def shuffled_targets(sample: Sample, count: int, seed: int) -> Iterator[np.ndarray]:
    """Yield outcomes that keep their tie to the covariates and lose any to the features.

    Residuals are swapped (Freedman and Lane, 1983), and only between people with as many scans.
    """
    expected = explained_by(sample.confounders, sample.target)
    by_person = np.argsort(sample.person, kind="stable")
    scans = np.bincount(sample.person)[sample.person[by_person]]
    blocks = [by_person[scans == size].reshape(-1, size) for size in np.unique(scans)]
    for number in range(count):
        rng = np.random.default_rng(task_seed(seed, "permutation", number))
        source = np.empty_like(by_person)
        for block in blocks:
            source[block] = rng.permutation(block)
        yield expected + (sample.target - expected)[source]


def _permutation_test(
    sample: Sample, scores: pd.DataFrame, options: LearningOptions, mapper: Mapper
) -> pd.Series:
    targets = list(shuffled_targets(sample, options.permutations, options.seed))
    reruns = cross_validate_targets(sample, targets, options, mapper)
    keys = list(zip(scores["set"], scores["model"], strict=True))
    null = np.array(
        [
            [rank_correlation(rerun[name].predicted[model], target) for name, model in keys]
            for rerun, target in zip(reruns, targets, strict=True)
        ]
    )
    reached = np.sum(null >= scores["rho"].to_numpy(), axis=0)
    return pd.Series((1 + reached) / (1 + len(null))).where(scores["rho"].notna())
