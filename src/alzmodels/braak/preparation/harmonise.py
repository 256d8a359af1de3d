"""Fill gaps, remove site, age and sex, and standardise. Nothing here is ever given the outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.braak.preparation.combat import MIN_FEATURES, ComBat, fit_combat

SITE = "site"
MIN_LEVEL_ROWS = 3
"""A site or other level with fewer training rows gets no effect of its own."""

LARGEST_Z = 8.0  # a wild held-out value must not carry a prediction away with it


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
    """What was learnt from training rows, ready for any others."""

    coding: Coding
    combat: ComBat | None
    slopes: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    def adjust(self, features: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        """Return the features, in their own units, as if everyone had the average covariates."""
        design = self.coding.matrix(covariates, without=SITE if self.combat else None)
        values = features
        if self.combat:
            values = self.combat.apply(values, self.coding.indicators(covariates, SITE), design)
        # Filled after adjusting, or a gap would take on minus its site's effect.
        return np.where(np.isnan(features), self.mean, values - design @ self.slopes)

    def standardise(self, features: np.ndarray, covariates: pd.DataFrame) -> np.ndarray:
        return ((self.adjust(features, covariates) - self.mean) / self.sd).clip(-LARGEST_Z, LARGEST_Z)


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
        values = combat.apply(values, sites, design)
    mean = values.mean(axis=0)
    slopes = np.linalg.lstsq(design, values - mean)[0]
    sd = (values - design @ slopes).std(axis=0)
    # What is left of a feature that the covariates explain wholly is rounding, and must not be magnified.
    sd[sd <= 1e-10 * np.abs(values).max(axis=0)] = np.inf
    return Harmoniser(coding, combat, slopes, mean, sd)


def _fill_gaps(features: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Fill each gap with what the covariates predict, so that it leaves their slopes as they are."""
    filled = features.copy()
    design = np.column_stack([np.ones(len(design)), design])
    for column in np.flatnonzero(np.isnan(features).any(axis=0)):
        gaps = np.isnan(features[:, column])
        filled[gaps, column] = design[gaps] @ np.linalg.lstsq(design[~gaps], features[~gaps, column])[0]
    return filled
