"""The rows that the models see, and their division into folds."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

_SAME_DIAGNOSIS = 0.9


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
    site
        Each scan's site, adjusted for or not; an empty string where it is unknown.
    weights : (features,)
        Each feature's weight in a mean. None where their units differ, so that z scores are averaged.
    families
        The columns of each kind of measure, such as amyloid and tau, where there are several.
    """

    features: np.ndarray
    target: np.ndarray
    person: np.ndarray
    covariates: pd.DataFrame
    names: tuple[str, ...]
    sets: dict[str, np.ndarray]
    group: np.ndarray | None = None
    site: np.ndarray | None = None
    weights: np.ndarray | None = None
    families: dict[str, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        return replace(
            self,
            features=self.features[rows],
            target=self.target[rows],
            person=self.person[rows],
            covariates=self.covariates.iloc[rows],
            group=None if self.group is None else self.group[rows],
            site=None if self.site is None else self.site[rows],
        )

    @property
    def people(self) -> int:
        return len(np.unique(self.person))

    @property
    def two_valued(self) -> bool:
        return bool(np.isin(self.target, (0, 1)).all())

    @property
    def confounders(self) -> pd.DataFrame:
        """What must not pass for prediction: the covariates, and a pooled diagnosis unless predicted."""
        if self.group is None or len(set(self.group)) == 1 or restates_groups(self.target, self.group):
            return self.covariates
        return self.covariates.assign(diagnosis=self.group)

    def level_weights(self, features: str, sd: np.ndarray) -> np.ndarray:
        """Return what turns a set's standardised features into its mean in each family (features, families).

        ``sd`` is what every feature was divided by.
        """
        columns = self.sets[features]
        weights = np.ones(len(sd)) if self.weights is None else self.weights * np.nan_to_num(sd, posinf=0)
        members = np.array([np.isin(columns, family) for family in self.families.values() or [columns]])
        return (members[members.any(axis=1)] * weights[columns]).T


def restates_groups(target: np.ndarray, group: np.ndarray) -> bool:
    """Say whether a yes or no is the diagnosis itself, bar the odd disagreement between two records of it."""
    if not len(target) or not np.isin(target, (0, 1)).all():
        return False
    usual = pd.Series(target).groupby(group).transform("mean").round().to_numpy()
    return bool(np.ptp(usual) > 0 and np.mean(usual == target) >= _SAME_DIAGNOSIS)


def mean_by_person(values: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Average the rows of each person, in the order of their numbers."""
    _, first, numbered, scans = np.unique(person, return_index=True, return_inverse=True, return_counts=True)
    if len(first) == len(person):
        return values[first]
    return csr_array((1 / scans[numbered], (numbered, np.arange(len(person))))) @ values


def split_people(
    person: np.ndarray, folds: int, rng: np.random.Generator, classes: np.ndarray | None = None
) -> np.ndarray:
    """Deal people into folds at random, evenly within any ``classes``. Return the held out (folds, rows)."""
    people, numbered = np.unique(person, return_inverse=True)
    places = rng.permutation(len(people))
    if classes is not None:
        places = np.lexsort((places, mean_by_person(classes, person))).argsort()
    return places[numbered] % folds == np.arange(folds)[:, None]
