"""Samples with planted truth, as arrays: what the demo, the tests and the calibration studies draw."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.sample import Sample

MMSE_MEAN, MMSE_SD = 25.5, 3.0
CORRELATION = 0.5
PLANTED = (2, 9, 16)
STAGE_COLUMNS = {"I-II": slice(0, 2), "III-IV": slice(2, 12), "V-VI": slice(12, 22)}


def draw_regions(people: int, regions: int, rng: np.random.Generator) -> np.ndarray:
    """Return standard normal regions, every two of which correlate at `CORRELATION`."""
    shared, own = rng.standard_normal((people, 1)), rng.standard_normal((people, regions))
    return np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own


def burden(regions: np.ndarray, planted: Sequence[int]) -> np.ndarray:
    """Return the sum of the planted regions, scaled to unit variance."""
    count = len(planted)
    return regions[:, planted].sum(axis=1) / np.sqrt(count + count * (count - 1) * CORRELATION)


def draw_mmse(harm: np.ndarray, r_squared: float, rng: np.random.Generator) -> np.ndarray:
    """Return whole scores up to 30. Before rounding, a unit-variance ``harm`` explains ``r_squared``."""
    standard = np.sqrt(1 - r_squared) * rng.standard_normal(len(harm)) - np.sqrt(r_squared) * harm
    return np.round(MMSE_MEAN + MMSE_SD * standard).clip(0, 30)


def draw_sample(
    people: int,
    seed: int,
    *,
    regions: int = 22,
    planted: Sequence[int] = PLANTED,
    r_squared: float = 0.6,
    confounded: bool = False,
    sets: Mapping[str, slice] | None = None,
) -> Sample:
    """Draw one scan for each person.

    Parameters
    ----------
    r_squared
        How much of the outcome the planted regions explain. Zero is pure noise.
    confounded
        Site and age shift every region, site also widens them, and the two explain the outcome in
        place of the planted regions. The sample then has site, age and sex as covariates.
    sets
        Sets of regions besides the one that holds them all.
    """
    rng = np.random.default_rng(seed)
    features = draw_regions(people, regions, rng)
    harm, covariates = burden(features, planted), pd.DataFrame(index=range(people))
    if confounded:
        site, age = rng.permutation(people) % 2, rng.standard_normal(people)
        features = features * (1 + 0.5 * site[:, None]) + (site + 0.6 * age)[:, None]
        harm = (2 * site - 1 + age) / np.sqrt(2)
        covariates = covariates.assign(
            site=np.array(["A", "B"])[site], age=73 + 7 * age, sex=rng.choice(["female", "male"], people)
        )
    columns = {name: np.arange(regions)[part] for name, part in {**(sets or {}), ALL: slice(None)}.items()}
    names = tuple(f"region_{number}" for number in range(regions))
    return Sample(features, draw_mmse(harm, r_squared, rng), np.arange(people), covariates, names, columns)
