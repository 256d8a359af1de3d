"""A saved model's predictions for new people."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin_min

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import (
    accuracy,
    both_classes_can_hide,
    calibration,
    interval_columns,
    ladder_gains,
)
from alzmodels.braak.final_model import FinalModel
from alzmodels.braak.learning.models import BASELINE, MODELS, REGIONS
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.cohort import MIN_PEOPLE
from alzmodels.braak.preparation.decline import with_decline
from alzmodels.braak.preparation.harmonise import LARGEST_Z, MIN_CALIBRATION_PEOPLE, SITE
from alzmodels.braak.reading.scans import Scans, exclude
from alzmodels.tables import name_key

_SAME_SCAN_DISTANCE = 1e-3
_WILDEST_RATIO = 5  # disease does not multiply a region's usual value by this much; a wrong unit does


@dataclass(frozen=True)
class Application:
    """A saved model's predictions for new scans.

    Attributes
    ----------
    predictions
        By the table's row: the ``observed`` outcome, the headline model's ``predicted`` one with its 95%
        ``lower`` and ``upper`` bounds, and each model's; or in ``withheld`` the reason that there is none.
        ``extrapolated`` marks a scan with a value far beyond any that trained the model.
    scores
        Per ``model``, where enough people of the model's group have the outcome; else empty.
    overlaps_training
        Some scans trained the model. It knows only its support vectors again, so none at all is scored.
    calibrated_sites
        The new sites, with the number of people from whom each was calibrated.
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    overlaps_training: bool
    calibrated_sites: dict[str, int] = field(default_factory=dict)


def apply_model(model: FinalModel, scans: Scans) -> Application:
    """Predict each scan that the model can speak for, first calibrating any new site from its own scans."""
    table, covariates, records = scans.features.values, scans.covariates, with_decline(scans).records
    by_key = {name_key(name): name for name in table}
    values = table[[name if name in table else by_key[name_key(name)] for name in model.names]].to_numpy(
        copy=True
    )
    alike = records["group"].eq(model.group) | (model.group == ALL) | (scans.grouped_by is None)
    withheld = exclude(records["excluded"], _reasons_to_withhold(model, values, covariates))

    calibrated, at_new_site = {}, pd.Series(False, records.index)
    if SITE in model.levels:
        at_new_site = ~covariates[SITE].isin(model.levels[SITE])
        for site in covariates[SITE][at_new_site].dropna().unique():
            rows = covariates[SITE].eq(site) & withheld.eq("")
            if (people := records["person"][rows & alike].nunique()) >= MIN_CALIBRATION_PEOPLE:
                values[rows] = model.harmoniser.calibrate(
                    values[rows], covariates[rows], alike[rows].to_numpy()
                )
                calibrated[site] = people
        reason = "a site that the model has not seen, with too few people to calibrate it"
        withheld = exclude(withheld, {reason: at_new_site & ~covariates[SITE].isin(list(calibrated))})

    features = model.harmoniser.standardise(values, covariates)
    whole, from_scan = (
        pd.DataFrame(part, records.index).where(withheld.eq(""), axis=0)
        for part in model.models.predict_both_ways(features, covariates)
    )
    predictions = pd.concat(
        [_headline(model, whole[REGIONS], at_new_site), whole[list(MODELS)]], axis=1
    ).assign(
        observed=records["target"],
        withheld=withheld,
        in_modelled_group=alike,
        extrapolated=withheld.eq("") & (np.abs(features) >= LARGEST_Z).any(axis=1),
    )
    vectors = model.models.svr.vectors if model.models.svr else ()
    if len(vectors) and pairwise_distances_argmin_min(features, vectors)[1].min() < _SAME_SCAN_DISTANCE:
        return Application(predictions, pd.DataFrame(), True, calibrated)
    testable = withheld.eq("") & records["target"].notna() & alike & ~records["other_cause"]
    scores = _external_scores(model, whole[testable], from_scan[testable], records[testable])
    return Application(predictions, scores, False, calibrated)


def _reasons_to_withhold(
    model: FinalModel, values: np.ndarray, covariates: pd.DataFrame
) -> dict[str, pd.Series]:
    reasons = {"more than half of the features missing": np.isnan(values).mean(axis=1) > 0.5}
    for name, levels in model.levels.items():
        if name == SITE:
            reasons["no site recorded"] = covariates[name].isna()
        else:
            reasons[f"a {name} that the model has not seen"] = (
                ~covariates[name].isin(levels) & covariates[name].notna()
            )
    for name, (mean, sd) in model.harmoniser.coding.mean_and_sd.items():
        reasons[f"{name} far outside the training range"] = (covariates[name] - mean).abs() > LARGEST_Z * sd
    reasons["features far outside the training range: check their unit"] = _in_another_unit(model, values)
    return {reason: pd.Series(rows, covariates.index) for reason, rows in reasons.items()}


def _in_another_unit(model: FinalModel, values: np.ndarray) -> np.ndarray:
    """Tell a slip from severe disease, which in tau PET lies many SDs beyond a mildly ill cohort."""
    mean, sd = model.harmoniser.mean, model.harmoniser.sd
    lowest, highest = (mean - 2 * sd, mean + 2 * sd) if model.extremes is None else model.extremes
    ratio = values / np.where(mean == 0, np.nan, mean)
    rescaled = ~((ratio > 1 / _WILDEST_RATIO) & (ratio < _WILDEST_RATIO))
    far = (np.abs(values - mean) >= LARGEST_Z * sd) & ((values > 2 * highest - lowest) | (values < lowest))
    # A whole scan divided by ten is within a few SDs of a widely spread feature's mean.
    shrunk = np.mean(rescaled & (values < lowest), axis=1) > 0.5
    return (rescaled & far).any(axis=1) | (shrunk & (lowest > 0).all())


def _headline(model: FinalModel, predicted: pd.Series, at_new_site: pd.Series) -> pd.DataFrame:
    bounds = np.full((2, len(predicted)), np.nan)
    if model.bands:
        new_site_bands = model.new_site_bands or model.bands
        bounds = np.where(
            at_new_site, new_site_bands.around(predicted.to_numpy()), model.bands.around(predicted.to_numpy())
        )
    lower, upper = bounds
    return predicted.to_frame("predicted").assign(lower=lower, upper=upper)


def _external_scores(
    model: FinalModel, whole: pd.DataFrame, from_scan: pd.DataFrame, records: pd.DataFrame
) -> pd.DataFrame:
    if records["person"].nunique() < MIN_PEOPLE or records["target"].nunique() < 2:
        return pd.DataFrame()
    if model.classes and not both_classes_can_hide(
        records["target"].to_numpy(), records["person"].to_numpy()
    ):
        return pd.DataFrame()
    # The model is fixed, so unlike cross-validation's these predictions are independent.
    bootstrap = Bootstrap(pd.factorize(records["person"])[0], seed=0, widening=1)
    target, two_valued = records["target"].to_numpy(), model.classes is not None
    predicted = {str(name): values.to_numpy() for name, values in whole.items()}
    scores, draws = accuracy(predicted, target, bootstrap, two_valued=two_valued)
    gains = ladder_gains(draws, bootstrap) if model.models.rungs else {}
    for name, row in scores.items():
        row |= gains.get(name, {})
        if name != BASELINE:
            row |= calibration(predicted[name], target, bootstrap, two_valued=two_valued)
            if name in from_scan:
                row |= interval_columns("rho", bootstrap.spearman(from_scan[name].to_numpy(), target))
    return pd.DataFrame({"model": name, "people": bootstrap.people} | row for name, row in scores.items())
