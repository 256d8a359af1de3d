"""How the linear rungs fare at a site that they never saw."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import accuracy, both_classes_can_hide, ladder_gains
from alzmodels.braak.learning.models import LADDER, TrainingRows, fit_linear
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.harmonise import MIN_CALIBRATION_PEOPLE, SITE, fit_harmoniser
from alzmodels.braak.preparation.sample import Sample
from alzmodels.parallel import Mapper, task_seed

MOST_ROUNDS = 20
"""With more sites than this, several are left out at a time."""

_MIN_TRAINING_PEOPLE = 15


@dataclass(frozen=True)
class SiteValidation:
    """Predictions made while a scan's whole site was left out.

    Attributes
    ----------
    predicted
        By rung, for each modelled scan. NaN where its site is unknown or too small to calibrate.
    scores
        Per ``model``, over all those scans.
    sites
        Per ``site`` and ``model``, with the site's number of ``people``.
    """

    predicted: dict[str, np.ndarray]
    scores: pd.DataFrame
    sites: pd.DataFrame


def leave_sites_out(sample: Sample, options: LearningOptions, mapper: Mapper = map) -> SiteValidation | None:
    """Treat each site as a saved model treats a new one: calibrated from its scans, never its outcomes."""
    if sample.site is None:
        return None
    sizes = pd.Series(sample.person).groupby(sample.site).nunique().drop("", errors="ignore")
    names = list(sizes.index[sizes >= MIN_CALIBRATION_PEOPLE])
    rounds = [names[start::MOST_ROUNDS] for start in range(min(len(names), MOST_ROUNDS))]
    rounds = [sites for sites in rounds if _can_train(sample[_elsewhere(sample, sites)])]
    if not rounds:
        return None
    predicted = {name: np.full(len(sample.target), np.nan) for name in LADDER}
    for sites, found in zip(rounds, mapper(partial(_predict_sites, sample, options), rounds), strict=True):
        for name, values in found.items():
            predicted[name][np.isin(sample.site, sites)] = values
    tested = sorted(site for sites in rounds for site in sites)
    score = partial(_score, sample, predicted, task_seed(options.seed, "bootstrap"))
    by_site = [
        score(sample.site == site).assign(site=site)
        for site in tested
        if _can_show(sample, sample.site == site)
    ]
    if not _can_show(sample, np.isin(sample.site, tested)):
        return None
    return SiteValidation(
        predicted,
        score(np.isin(sample.site, tested)),
        pd.concat(by_site, ignore_index=True) if by_site else pd.DataFrame(),
    )


def _elsewhere(sample: Sample, sites: list[str]) -> np.ndarray:
    """Return the rows of people who were never scanned at these sites."""
    return ~np.isin(sample.person, sample.person[np.isin(np.asarray(sample.site), sites)])


def _can_show(sample: Sample, rows: np.ndarray) -> bool:
    return not sample.two_valued or both_classes_can_hide(sample.target[rows], sample.person[rows])


def _can_train(train: Sample) -> bool:
    return train.people >= _MIN_TRAINING_PEOPLE and np.ptp(train.target) > 0


def _predict_sites(sample: Sample, options: LearningOptions, sites: list[str]) -> dict[str, np.ndarray]:
    train, test = sample[_elsewhere(sample, sites)], sample[np.isin(np.asarray(sample.site), sites)]
    harmoniser = fit_harmoniser(train.features, train.covariates, options.harmonisation)
    models = fit_linear(TrainingRows.of(train, harmoniser, ALL, options.seed))
    features = test.features.copy()
    for site in sites if SITE in sample.covariates else ():
        rows = test.site == site
        features[rows] = harmoniser.calibrate(features[rows], test.covariates[rows])
    return models.predict(harmoniser.standardise(features, test.covariates), test.covariates)


def _score(sample: Sample, predicted: dict[str, np.ndarray], seed: int, rows: np.ndarray) -> pd.DataFrame:
    bootstrap, target = Bootstrap(sample.person[rows], seed, widening=1), sample.target[rows]
    chosen = {name: values[rows] for name, values in predicted.items()}
    scores, draws = accuracy(chosen, target, bootstrap, two_valued=sample.two_valued)
    gains = ladder_gains(draws, bootstrap)
    return pd.DataFrame(
        {"model": name, "people": bootstrap.people} | scores[name] | gains[name] for name in chosen
    )
