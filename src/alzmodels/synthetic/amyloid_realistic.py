"""Simulated cohorts built from published rates, which owe nothing to this project's equations.

From the abstracts of:

- Villemagne, J Nucl Med 2017;58(S1):560: 3.8 centiloids a year from 25 to 91, then slower; some never rise.
- Schindler, Neurology 2021 (PMC8610624): a steady rate up to high levels.
- Therneau, NeuroImage 2021, and Burnham 2020 (PMC7609543): onsets, by APOE4 and by sex.
- Villemagne 2011 (PMC3045039): 31% of controls, 69% of MCI and 97% of dementia are positive.

Assumed: the knots of the curves, the spread of speeds, the errors, the second tracer's bias, the fall on
treatment (after van Dyck, NEJM 2023), and the links to CSF, SUVR and plasma.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.amyloid_calcium.tables.reading import read_cohort

APOE4_SHIFT, FEMALE_SHIFT = -7.5, -2.4
"""In years. They shift every quantile of the age at positivity."""

_POSITIVE = 24
_LEVELS = [0, 5, 12, 24, 40, 60, 80, 100, 120, 150, 300]
_RATES = {
    "inverted_u": [0, 0.9, 2.0, 3.3, 4.2, 4.6, 4.0, 2.8, 1.6, 0.7, 0.3],
    "no_plateau": [0, 0.9, 2.0, 3.3, 4.2, 4.6, 4.6, 4.2, 3.6, 2.5, 1.0],
    "early_peak": [0, 1.6, 3.6, 5.4, 5.6, 4.2, 2.9, 2.2, 1.7, 1.0, 0.2],
}
_MOST_SCANS, _FUTURE_YEARS = 4, (2, 5)
_QUOTAS = {"CN": 0.4, "MCI": 0.42, "AD": 0.18}
_MARKERS = {
    "centiloid": ("CENTILOIDS", 24),
    "csf": ("ABETA42", 980),
    "suvr": ("SUVR", 1.13),
    "ptau": ("PTAU217", 0.2),
}


@dataclass(frozen=True)
class Scenario:
    """How a cohort is made.

    Attributes
    ----------
    messy
        Errors are heavy-tailed and grow with the level, and a quarter of people change tracer.
    clinic, screened
        People are recruited by quotas of diagnoses; or kept only if unimpaired with a first scan above 30.
    skewed
        Onsets have a long late tail, and speeds a gamma law.
    female_speed
        The log of how much faster women are.
    drift
        Centiloids a year by which the scanner drifts: a fault that the checks should find.
    """

    people: int = 800
    curve: str = "inverted_u"
    marker: Literal["centiloid", "csf", "suvr", "ptau"] = "centiloid"
    speed_sd: float = 0.3
    never: float = 0.3
    messy: bool = True
    clinic: bool = True
    screened: bool = False
    treated: float = 0.0
    outliers: float = 0.0
    skewed: bool = False
    female_speed: float = 0.0
    drift: float = 0.0

    @property
    def threshold(self) -> float:
        return _MARKERS[self.marker][1]


SCENARIOS = {
    "tidy": Scenario(speed_sd=0, never=0, messy=False, clinic=False),
    "population": Scenario(clinic=False),
    "clinic": Scenario(),
    "no_plateau": Scenario(curve="no_plateau"),
    "treated": Scenario(treated=0.15),
    "a4": Scenario(people=3000, clinic=False, screened=True),
    "csf": Scenario(marker="csf"),
    "csf_outliers": Scenario(marker="csf", outliers=0.02),
    "early_peak": Scenario(curve="early_peak", marker="suvr", skewed=True, female_speed=0.2, never=0.2),
    "plasma": Scenario(marker="ptau"),
}


def typical_course(curve: str) -> tuple[np.ndarray, np.ndarray]:
    """Return years since positivity, and centiloids, for a person of median speed."""
    level = np.linspace(0.05, 300, 6000)
    years = np.cumsum(np.gradient(level) / np.interp(level, _LEVELS, _RATES[curve]))
    return years - np.interp(_POSITIVE, level, years), level


def _recruit(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    size = 20 * scenario.people
    apoe4, female = rng.binomial(2, 0.17, size), rng.binomial(1, 0.5, size)
    onset = 51 + rng.gamma(6.25, 4, size) if scenario.skewed else rng.normal(76, 10, size)
    onset += APOE4_SHIFT * apoe4 + FEMALE_SHIFT * female
    onset[rng.random(size) < scenario.never] = np.inf
    variance = scenario.speed_sd**2
    speed = (
        rng.gamma(1 / variance, variance, size)
        if scenario.skewed
        else rng.lognormal(0, scenario.speed_sd, size)
    )
    speed *= np.exp(scenario.female_speed * (female - 0.5))
    first_age = rng.normal(72, 7, size).clip(55, 90)
    stage, other_cause = (first_age - onset) * speed + rng.normal(0, 6, size), rng.random(size)
    diagnosis = np.select(
        [(stage > 20) | (other_cause < 0.007), (stage > 12) | (other_cause < 0.06)], ["AD", "MCI"], "CN"
    )
    pool = pd.DataFrame({"apoe4": apoe4, "female": female, "positivity_age": onset, "speed": speed})
    pool = pool.assign(first_age=first_age, diagnosis=diagnosis)
    quotas = [pool[diagnosis == name].head(round(share * scenario.people)) for name, share in _QUOTAS.items()]
    return (pd.concat(quotas) if scenario.clinic else pool.head(scenario.people)).reset_index(drop=True)


def _measure(
    scenario: Scenario, level: np.ndarray, scans: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values at each scan and in the future, and whether each is by the second tracer."""
    people, messy = len(level), scenario.messy
    error = rng.standard_t(4, level.shape) / np.sqrt(2) if messy else rng.standard_normal(level.shape)
    switch = np.where(rng.random((people, 1)) < 0.25 * messy, rng.integers(1, _MOST_SCANS, (people, 1)), 9)
    second = np.c_[
        np.arange(_MOST_SCANS) >= switch, np.repeat(switch < scans[:, None], len(_FUTURE_YEARS), 1)
    ]
    offset = rng.standard_normal((people, 1))
    if scenario.marker == "csf":
        fall = 0.92 * (1 - np.exp(-level / 43.3))
        value = 1450 * np.exp(0.22 * offset - fall + 0.09 * rng.standard_normal(level.shape))
        spoilt = rng.random((people, _MOST_SCANS)) < scenario.outliers
        value[:, :_MOST_SCANS] *= np.where(spoilt, rng.choice([0.4, 2.5], spoilt.shape), 1)
    elif scenario.marker == "ptau":
        value = 0.2 * (1 + level / 30) / (1 + _POSITIVE / 30) * np.exp(0.25 * offset + 0.15 * error)
    else:
        value = level + 5 * offset + error * (3 + 0.04 * level if messy else 4)
        value += second * (3 + 0.05 * level + rng.normal(0, 4, (people, 1)))
        if scenario.outliers:
            spoilt = rng.random((people, _MOST_SCANS)) < scenario.outliers
            value[:, :_MOST_SCANS] += spoilt * rng.choice([-50, 50], spoilt.shape)
    return (1.13 + (value - _POSITIVE) / 185 if scenario.marker == "suvr" else value), second


def realistic_table(scenario: Scenario, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a long table of two to four visits a person, and the truth by person.

    ``positivity_age`` is when amyloid passes 24 centiloids, and infinite if it never does. ``future_2y`` and
    ``future_5y`` are fresh measurements that long after the last visit.
    """
    rng = np.random.default_rng(seed)
    truth = _recruit(scenario, rng)
    people = len(truth)
    first_age, onset, speed = (truth[[name]].to_numpy() for name in ("first_age", "positivity_age", "speed"))
    scans = np.where(truth["diagnosis"] == "AD", 2, rng.integers(2, _MOST_SCANS + 1, people))
    age = first_age + np.c_[np.zeros(people), rng.uniform(1.7, 2.8, (people, _MOST_SCANS - 1)).cumsum(axis=1)]
    last_age = age[np.arange(people), scans - 1][:, None]
    age = np.c_[age, last_age + _FUTURE_YEARS]
    level = np.interp((age - onset) * speed, *typical_course(scenario.curve))
    treated = (rng.random(people) < scenario.treated) & (level[:, 0] > 40)
    level = level * np.where(treated[:, None], np.exp(-0.8 * (age - last_age + 1.5).clip(0)), 1)
    value, second = _measure(scenario, level + scenario.drift * (age - first_age), scans, rng)

    truth = truth.assign(last_age=last_age, positive=onset <= last_age, treated=treated)
    truth[[f"future_{years}y" for years in _FUTURE_YEARS]] = value[:, _MOST_SCANS:]
    truth.index = pd.Index([f"P{number:04d}" for number in range(people)], name="person")
    who, visit = np.nonzero(np.arange(_MOST_SCANS) < scans[:, None])
    table = pd.DataFrame({"RID": truth.index[who], "AGE": age[who, visit].round(2)})
    for column, name in {"APOE4": "apoe4", "FEMALE": "female", "DX_bl": "diagnosis"}.items():
        table[column] = truth[name].to_numpy()[who]
    cells = value[who, visit].round(3 if scenario.marker in ("suvr", "ptau") else 1)
    if scenario.marker == "csf":
        cells = np.select([cells > 1700, cells < 200], [">1700", "<200"], cells.astype(str))
    elif scenario.marker != "ptau":
        table["TRACER"] = np.where(second[who, visit], "FBB", "FBP")
    table[_MARKERS[scenario.marker][0]] = cells
    if scenario.screened:
        eligible = (truth["diagnosis"] == "CN") & truth["first_age"].round(2).between(65, 85)
        truth = truth[eligible & (value[:, 0].round(1) > 30)]
    return table[table["RID"].isin(truth.index)], truth


def realistic_cohort(
    scenario: str = "clinic", seed: int = 0, **changed: object
) -> tuple[Cohort, pd.DataFrame]:
    """Return a **synthetic** cohort of one of the `SCENARIOS`, read as a user's table is, and its truth.

    Examples
    --------
    >>> cohort, truth = realistic_cohort("csf", people=50)
    >>> cohort.assay.unit, len(cohort.first_visits), list(cohort.covariates)
    ('pg/mL', 50, ['FEMALE'])
    """
    chosen = replace(SCENARIOS[scenario], **changed)  # type: ignore[arg-type]
    table, truth = realistic_table(chosen, seed)
    options = CohortTableOptions(
        covariates="FEMALE", threshold=chosen.threshold, assay="FBP" if "TRACER" in table else None
    )
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "synthetic_cohort.csv", index=False)
        return read_cohort(path, options), truth
