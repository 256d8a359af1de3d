"""The best that any method could date people in the simulated fluid cohorts, knowing how they were made.

This is Bayes' rule on a grid, with the true curve, spreads, errors and chances of each diagnosis.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_ndtr, ndtr

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.synthetic.amyloid_realistic import APOE4_SHIFT, FEMALE_SHIFT, typical_course

SCENARIOS = ("csf", "plasma")

_ONSETS = np.arange(25, 125, 0.5)
_SPEED_SCORES, _OFFSET_SCORES = np.linspace(-3, 3, 9), np.linspace(-3.5, 3.5, 21)
_SPEEDS = np.exp(0.3 * _SPEED_SCORES)


def _log_chances(scenario: str, visits: pd.DataFrame, centiloids: np.ndarray) -> np.ndarray:
    """Return the log chance of a person's values, up to a constant: (onsets, speeds, offsets)."""
    logs, level, offset = np.log(visits["value"].to_numpy()), centiloids[:, :, None], _OFFSET_SCORES[:, None]
    if scenario == "plasma":
        error = (logs - np.log(0.2 * (1 + level / 30) / 1.8) - 0.25 * offset) / 0.15
        return -2.5 * np.log1p(error**2 / 2).sum(axis=-1)
    error = (logs - np.log(1450) + 0.92 * (1 - np.exp(-level / 43.3)) - 0.22 * offset) / 0.09
    chances, side = -(error**2) / 2, visits["censored"].to_numpy()
    chances[..., side != 0] = log_ndtr(-side[side != 0] * error[..., side != 0])
    return chances.sum(axis=-1)


def ideal_ages(scenario: str, cohort: Cohort, truth: pd.DataFrame) -> pd.Series:
    """Return each person's median age at positivity, supposing that they accumulate."""
    course, ages = typical_course("inverted_u"), {}
    for person, visits in cohort.visits.groupby("person", sort=False):
        known = truth.loc[person, ["apoe4", "female", "diagnosis"]]
        stages = (visits["age"].to_numpy() - _ONSETS[:, None, None]) * _SPEEDS[:, None]
        values = np.exp(_log_chances(scenario, visits, np.interp(stages, *course)))
        demented = 0.007 + 0.993 * ndtr((stages[..., 0] - 20) / 6)
        impaired = 0.06 + 0.94 * ndtr((stages[..., 0] - 12) / 6)
        diagnosis = {"CN": 1 - impaired, "MCI": impaired - demented, "AD": demented}[known["diagnosis"]]
        chances = (diagnosis * (values @ stats.norm.pdf(_OFFSET_SCORES))) @ stats.norm.pdf(_SPEED_SCORES)
        mean_onset = 76 + APOE4_SHIFT * known["apoe4"] + FEMALE_SHIFT * known["female"]
        chances *= stats.norm.pdf(_ONSETS, mean_onset, 10)
        ages[person] = np.interp(0.5, (chances.cumsum() - chances / 2) / chances.sum(), _ONSETS)
    return pd.Series(ages)
