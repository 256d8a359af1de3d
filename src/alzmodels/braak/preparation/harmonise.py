"""Fill gaps, remove site, age and sex, and standardise. No model's harmoniser is ever given the outcome."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzmodels.braak.preparation.combat import MIN_FEATURES, ComBat, fit_combat

SITE = "site"
MIN_LEVEL_ROWS = 3
"""A site or other level with fewer training rows gets no effect of its own."""

MIN_CALIBRATION_PEOPLE = 10
"""A new site with fewer people than this cannot be calibrated from its own scans."""

LARGEST_Z = 8.0  # a wild held-out value must not carry a prediction away with it

# Regions rise together, so pooling over them does not steady a spread that a few people set.
_MIN_ROWS_FOR_SPREAD = 15
_PROTECTED = "protected group"


@dataclass(frozen=True)
class Coding:
    """Turns covariates into centred columns. A missing value or an unknown level becomes the average."""

    mean_and_sd: dict[str, tuple[float, float]]
    level_shares: dict[str, dict[str, float]]

    @classmethod
    def learn(cls, covariates: pd.DataFrame, min_level_rows: int = MIN_LEVEL_ROWS) -> "Coding":
        mean_and_sd, level_shares = {}, {}
        for name, column in covariates.items():
            values = column.dropna().to_numpy()
            if not pd.api.types.is_numeric_dtype(column):
                levels, counts = np.unique(values.astype(str), return_counts=True)
                levels, counts = levels[counts >= min_level_rows], counts[counts >= min_level_rows]
                level_shares[str(name)] = dict(zip(levels.tolist(), counts / counts.sum(), strict=True))
            elif len(values) and np.ptp(values) > 0:
                mean_and_sd[str(name)] = (values.mean(), values.std())
        return cls(mean_and_sd, level_shares)

    def indicators(self, covariates: pd.DataFrame, name: str) -> np.ndarray:
        levels = np.array(list(self.level_shares[name]), object)
        return (covariates[name].to_numpy(object)[:, None] == levels).astype(float)

    def matrix(self, covariates: pd.DataFrame, without: str | None = None) -> np.ndarray:
        columns = [np.empty((len(covariates), 0))]
        for name, (mean, sd) in self.mean_and_sd.items():
            columns.append(np.nan_to_num((covariates[name].to_numpy(float)[:, None] - mean) / sd))
        for name, shares in self.level_shares.items():
            if name != without:
                known = self.indicators(covariates, name)
                columns.append(known - known.sum(axis=1, keepdims=True) * list(shares.values()))
        return np.hstack(columns)


@dataclass(frozen=True)
class Harmoniser:
    """What was learnt from training rows, ready for any others.

    ``loadings`` fill a gap from the scan's other features. Without them it becomes the mean.
    """

    coding: Coding
    combat: ComBat | None
    slopes: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    loadings: np.ndarray | None = None

    def adjust(self, features: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        """Return the features, in their own units, as if everyone had the average covariates."""
        design = self.coding.matrix(covariates, without=SITE if self.combat else None)
        values = features
        if self.combat:
            values = self.combat.apply(values, self.coding.indicators(covariates, SITE), design)
        values = values - design @ self.slopes
        # Filled after adjusting, or a gap would take on minus its site's effect.
        gaps = np.isnan(features)
        if self.loadings is None or not gaps.any():
            return np.where(gaps, self.mean, values)
        level = _level((values - self.mean) / self.sd)
        return np.where(gaps, self.mean + np.outer(level, self.loadings), values)

    def standardise(self, features: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        return ((self.adjust(features, covariates) - self.mean) / self.sd).clip(-LARGEST_Z, LARGEST_Z)

    def calibrate(
        self, features: np.ndarray, covariates: pd.DataFrame, like_training: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Move one unseen site's features to the average training site's mean, and under ComBat its spread.

        The rows ``like_training`` are taken to be, given their covariates, people such as trained the model.
        """
        adjusted = self.adjust(features, covariates)
        centre, spread = adjusted[like_training].mean(axis=0), 1.0
        if self.combat:
            spread = np.sqrt(np.mean((adjusted[like_training].std(axis=0, ddof=1) / self.sd) ** 2)) or 1.0
        return features - adjusted + self.mean + (adjusted - centre) / spread


def fit_harmoniser(features: np.ndarray, covariates: pd.DataFrame, method: str = "linear") -> Harmoniser:
    """Learn each feature's dependence on the covariates.

    Parameters
    ----------
    features : (rows, features)
        NaN where missing.
    method
        ``linear`` regresses out every covariate. ``combat`` removes the column ``site`` by ComBat,
        where there are two sites and three features to learn from, and regresses out the others.
    """
    coding = Coding.learn(covariates)
    design = coding.matrix(covariates)
    values, combat = _fill_gaps(features, design), None
    if method == "combat" and len(coding.level_shares.get(SITE, ())) > 1 and values.shape[1] >= MIN_FEATURES:
        sites, design = coding.indicators(covariates, SITE), coding.matrix(covariates, without=SITE)
        known = sites.any(axis=1)
        combat = fit_combat(values[known], sites[known], design[known])
        small = sites.sum(axis=0)[:, None] < _MIN_ROWS_FOR_SPREAD
        combat = replace(combat, spread=np.where(small, 1, combat.spread))
        values = combat.apply(values, sites, design)
    mean = values.mean(axis=0)
    slopes = np.linalg.lstsq(design, values - mean)[0]
    sd = (values - design @ slopes).std(axis=0)
    # What is left of a feature that the covariates explain wholly is rounding, and must not be magnified.
    sd[sd <= 1e-10 * np.abs(values).max(axis=0)] = np.inf
    adjusted = np.where(np.isnan(features), np.nan, values - design @ slopes - mean)
    level = _level(adjusted / sd)
    loadings = level @ np.nan_to_num(adjusted) / np.maximum(level**2 @ ~np.isnan(adjusted), 1e-300)
    return Harmoniser(coding, combat, slopes, mean, sd, loadings)


def adjust_keeping_groups(
    features: np.ndarray, covariates: pd.DataFrame, group: np.ndarray, method: str = "linear"
) -> np.ndarray:
    """Remove the covariates' effects as they are within groups, so that the groups' difference stays."""
    both = covariates.assign(**{_PROTECTED: group})
    harmoniser = fit_harmoniser(features, both, method)
    without = both.assign(**{_PROTECTED: None})
    codes = [
        harmoniser.coding.matrix(frame, SITE if harmoniser.combat else None) for frame in (both, without)
    ]
    return harmoniser.adjust(features, both) + (codes[0] - codes[1]) @ harmoniser.slopes


def _level(standard: np.ndarray) -> np.ndarray:
    """Return the mean of each row's recorded features."""
    return np.nansum(standard, axis=1) / np.maximum(np.sum(~np.isnan(standard), axis=1), 1)


def _fill_gaps(features: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Fill each gap with what the covariates predict, so that it leaves their slopes as they are."""
    filled = features.copy()
    design = np.column_stack([np.ones(len(design)), design])
    for column in np.flatnonzero(np.isnan(features).any(axis=0)):
        gaps = np.isnan(features[:, column])
        filled[gaps, column] = design[gaps] @ np.linalg.lstsq(design[~gaps], features[~gaps, column])[0]
    return filled
