"""From held-out predictions to scores, and to the one rule by which a model is said to predict."""

import warnings
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import false_discovery_control, spearmanr

from alzmodels.braak.evaluation.resampling import Bootstrap, Estimate
from alzmodels.braak.evaluation.validation import (
    PAPER_MODELS,
    Validation,
    cross_validate_targets,
    rank_correlation,
)
from alzmodels.braak.learning.models import BASELINE, COVARIATES, GLOBAL, LADDER, MODELS, REGIONS
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.sample import Sample
from alzmodels.parallel import Mapper, task_seed
from alzmodels.privacy import SMALLEST_GROUP

ALPHA = 0.05

Draws: TypeAlias = dict[str, dict[str, np.ndarray]]
"""By model and measure, the value in the sample and then in each resample."""

_SUREST = 1e-6


def false_discovery_rates(p_values: pd.Series | np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg adjusted p-values."""
    return false_discovery_control(np.nan_to_num(np.asarray(p_values, float), nan=1))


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
    One row per ``set`` and ``model``; each score has a ``_lower`` and an ``_upper``.

    - Of the whole prediction: ``r2``, ``rmse``, ``mae``, ``auc`` for a yes or no, and for all features
      ``calibration_slope`` and ``calibration_offset``.
    - Of the scan's part in it: ``rho`` and ``partial_rho``.
    - ``r2_gain`` and ``auc_gain`` are over the best rung below; ``adds`` says that the first is shown.
    - ``gain_over_mean`` is the fall in RMSE from the best prediction that uses no scan, and
      ``gain_over_ridge`` that from the best linear one.

    The paper's models have their two-sided p-value in ``published_p``, and are never said to predict.
    """
    bootstrap = Bootstrap(sample.person, task_seed(options.seed, "bootstrap"))
    scores = pd.DataFrame(
        row
        for name, validation in validations.items()
        for row in _score_set(sample, name, validation, bootstrap)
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


def both_classes_can_hide(target: np.ndarray, person: np.ndarray) -> bool:
    """Say whether a yes or no has enough people on each side for its scores to be shared."""
    return all(len(np.unique(person[target == value])) >= SMALLEST_GROUP for value in (0, 1))


def accuracy(
    predicted: dict[str, np.ndarray], target: np.ndarray, bootstrap: Bootstrap, *, two_valued: bool
) -> tuple[dict[str, dict[str, float]], Draws]:
    """Return each model's R2, RMSE, MAE and any AUC with their intervals, and the resamples behind them."""
    centred = target - target.mean()
    variance = bootstrap.means(centred**2) - bootstrap.means(centred) ** 2
    variance[variance <= 1e-12 * centred.var()] = np.nan
    scores: dict[str, dict[str, float]] = {}
    draws: Draws = {}
    for model, values in predicted.items():
        squares, absolute = bootstrap.means(np.column_stack([(values - target) ** 2, abs(values - target)])).T
        draws[model] = {"r2": 1 - squares / variance, "rmse": np.sqrt(squares), "mae": absolute}
        least, most = bootstrap.error_bounds(squares / variance)
        bounds = {"r2": (1 - most, 1 - least)}
        bounds |= {name: bootstrap.error_bounds(draws[model][name]) for name in ("rmse", "mae")}
        if two_valued:
            # The training mean differs between folds, but ranks nobody.
            draws[model]["auc"] = bootstrap.areas(values * (model != BASELINE), target)
            bounds["auc"] = bootstrap.area_bounds(draws[model]["auc"], target)
        scores[model] = {}
        for name, (lower, upper) in bounds.items():
            scores[model] |= {name: draws[model][name][0], f"{name}_lower": lower, f"{name}_upper": upper}
    return scores, draws


def ladder_gains(draws: Draws, bootstrap: Bootstrap) -> dict[str, dict[str, float]]:
    """Return each model's paired gain over the best rung below. SVR and the network stand beside ridge."""
    gains: dict[str, dict[str, float]] = {model: {} for model in draws}
    for model in draws.keys() & {*LADDER[1:], *MODELS}:
        below = LADDER[: LADDER.index(REGIONS if model in MODELS else model)]
        for name in [name for name in ("r2", "auc") if name in draws[model]]:
            # Beating a rung that has only fitted noise is no gain.
            best = max((draws[rung][name] for rung in below), key=lambda drawn: drawn[0])
            gain = bootstrap.summarise(draws[model][name] - best)
            gains[model] |= interval_columns(f"{name}_gain", gain)
        gains[model]["adds"] = all(
            _fall_in_error(draws, model, (rung,), bootstrap).lower > 0 for rung in below
        )
    return gains


def _fall_in_error(draws: Draws, model: str, rivals: tuple[str, ...], bootstrap: Bootstrap) -> Estimate:
    best = min((draws[rival]["rmse"] for rival in rivals), key=lambda rmse: rmse[0])
    return bootstrap.summarise(best - draws[model]["rmse"])


def calibration(
    predicted: np.ndarray, target: np.ndarray, bootstrap: Bootstrap, *, two_valued: bool
) -> dict[str, float]:
    """Return the outcome's slope on the prediction (on its logit, for a yes or no), and their mean gap."""
    offset = interval_columns("calibration_offset", bootstrap.mean(target - predicted))
    if np.ptp(predicted) == 0 or np.ptp(target) == 0:
        return offset
    along = logit(predicted.clip(_SUREST, 1 - _SUREST)) if two_valued else predicted
    design = np.column_stack([np.ones(len(along)), along - along.mean()])
    if two_valued:
        if along[target == 1].min() >= along[target == 0].max():  # separated: the slope has no bound
            return offset
        from statsmodels.genmod.api import GLM, families

        with warnings.catch_warnings(action="ignore"):
            fit = GLM(target, design, families.Binomial()).fit()
        slope, fitted, weights = fit.params[1], fit.mu, fit.mu * (1 - fit.mu)
    else:
        coefficients = np.linalg.lstsq(design, target)[0]
        slope, fitted, weights = coefficients[1], design @ coefficients, np.ones(len(target))
    # One Newton step from the sample's fit stands for each resample's.
    influence = (np.linalg.pinv(design.T * weights @ design) @ design.T)[1] * (target - fitted) * len(target)
    return offset | interval_columns(
        "calibration_slope", bootstrap.summarise(slope + bootstrap.means(influence))
    )


def _score_set(
    sample: Sample, name: str, validation: Validation, bootstrap: Bootstrap
) -> Iterator[dict[str, object]]:
    target, two_valued, confounders = sample.target, sample.two_valued, sample.confounders
    scores, draws = accuracy(validation.predicted, target, bootstrap, two_valued=two_valued)
    gains = ladder_gains(draws, bootstrap)
    for model, row in scores.items():
        row |= gains[model] | {"training_mae": validation.training_mae[model]}
        if name == ALL and model != BASELINE:
            row |= calibration(validation.predicted[model], target, bootstrap, two_valued=two_valued)
        if (from_scan := validation.from_scan.get(model)) is not None:
            rho = bootstrap.spearman(from_scan, target)
            partial = bootstrap.partial_spearman(from_scan, target, confounders)
            row |= interval_columns("rho", rho) | interval_columns("partial_rho", partial)
            row |= interval_columns(
                "gain_over_mean", _fall_in_error(draws, model, (BASELINE, COVARIATES), bootstrap)
            )
            if model not in (GLOBAL, REGIONS):
                row |= interval_columns("gain_over_ridge", _fall_in_error(draws, model, LADDER, bootstrap))
            if model in PAPER_MODELS:
                row["published_p"] = spearmanr(from_scan, target).pvalue if np.ptp(from_scan) else 1.0
            elif model in MODELS:
                row["p_value"] = max(rho.p_value, partial.p_value)
        yield {"set": name, "model": model, **row, "adds": bool(row.get("adds"))}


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
        shuffled = expected + (sample.target - expected)[source]
        yield np.sort(sample.target)[shuffled.argsort().argsort()] if sample.two_valued else shuffled


def _permutation_test(
    sample: Sample, scores: pd.DataFrame, options: LearningOptions, mapper: Mapper
) -> pd.Series:
    targets = list(shuffled_targets(sample, options.permutations, options.seed))
    reruns = cross_validate_targets(sample, targets, options, mapper)
    tested = scores[scores["rho"].notna()]
    keys = list(zip(tested["set"], tested["model"], strict=True))
    null = np.array(
        [
            [rank_correlation(rerun[name].from_scan[model], target) for name, model in keys]
            for rerun, target in zip(reruns, targets, strict=True)
        ]
    )
    reached = np.sum(null >= tested["rho"].to_numpy(), axis=0)
    return pd.Series((1 + reached) / (1 + len(null)), tested.index)
