"""The rows that the models see, and their division into folds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Sample:
    """Scans as arrays, without identifiers.

    Attributes
    ----------
    features : (scans, features)
        NaN where missing.
    person : (scans,) of int
        Scans with the same number never straddle a fold.
    covariates
        What is removed from the features. Numeric columns are slopes, and the others are levels.
    sets
        The columns of ``features`` that each named set holds.
    group
        Each scan's diagnostic group, where the tables have one.
    """

    features: np.ndarray
    target: np.ndarray
    person: np.ndarray
    covariates: pd.DataFrame
    names: tuple[str, ...]
    sets: dict[str, np.ndarray]
    group: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        return replace(
            self,
            features=self.features[rows],
            target=self.target[rows],
            person=self.person[rows],
            covariates=self.covariates.iloc[rows],
            group=None if self.group is None else self.group[rows],
        )

    @property
    def people(self) -> int:
        return len(np.unique(self.person))

    @property
    def confounders(self) -> pd.DataFrame:
        """What must not pass for prediction: the covariates, and diagnosis where groups are pooled."""
        if self.group is None or len(set(self.group)) == 1:
            return self.covariates
        return self.covariates.assign(diagnosis=self.group)


def split_people(person: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Deal people into folds at random. Return which rows each fold holds out, as (folds, rows)."""
    people, numbered = np.unique(person, return_inverse=True)
    return rng.permutation(len(people))[numbered] % folds == np.arange(folds)[:, None]
