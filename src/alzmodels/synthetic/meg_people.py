"""The people of the synthetic MEG studies: their covariates and their true neural parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.dcm.simulate import has_stable_rest
from alzmodels.errors import InputError
from alzmodels.options import Method
from alzmodels.parallel import task_seed

# The sizes and effects that Lanskey et al. report.
_CROSSOVER_PEOPLE, _PATIENTS, _RETURNING_PATIENTS = 19, 42, 30
_DRUG_EFFECT, _EFFECT_PER_MMSE_SD, _EFFECT_PER_FOLLOW_UP = 0.41, 0.06, -0.125
_FOLLOW_UP_YEARS = 16 / 12
# Typical of mild cognitive impairment and early dementia.
_MMSE_MEAN, _MMSE_SD, _FOLLOW_UP_SD_YEARS = 24.5, 3.5, 0.3
_MAX_DRAWS = 200


@dataclass(frozen=True)
class People:
    """One row of ``covariates`` and one entry of ``parameters`` for each recording."""

    covariates: pd.DataFrame
    parameters: tuple[dict[str, float], ...]


def draw_person(
    options: DcmOptions,
    effects: Sequence[Mapping[str, float]],
    rng: np.random.Generator,
    person_spread: float = 1.0,
    session_spread: float = 0.25,
) -> list[dict[str, float]]:
    """Draw one person's parameters in each session, where ``effects`` are added to them.

    The spreads are in prior SDs. A person with no stable resting state in some session is drawn again.
    """
    options = options.for_fit()
    prior = neural_prior(options)
    shifts = np.zeros((len(effects), len(prior.names)))
    for shift, effect in zip(shifts, effects, strict=True):
        shift[prior.index(effect)] = list(effect.values())
    for _ in range(_MAX_DRAWS):
        departures = person_spread * rng.normal(size=len(prior.names)) + session_spread * rng.normal(
            size=shifts.shape
        )
        sessions = [
            dict(zip(prior.names, row, strict=True))
            for row in (prior.mean + prior.sd * departures + shifts).tolist()
        ]
        if all(has_stable_rest(options, parameters) for parameters in sessions):
            return sessions
    raise InputError(
        "The network has no stable resting state with these priors and effects. Make them smaller."
    )


def draw_people(options: DcmOptions, seed: int) -> People:
    """Draw the paper's two studies: a crossover of 19 people, and 42 patients of whom 30 return.

    The drug raises the blockade of the network's first source. Disease lowers that of its second.
    """
    covariates = _draw_covariates(seed)
    drugged, diseased = _affected(options)
    baseline_mmse = covariates.groupby("participant")["mmse"].transform("first")
    disease = (baseline_mmse - _MMSE_MEAN) * _EFFECT_PER_MMSE_SD / _MMSE_SD
    disease += covariates["years"] * _EFFECT_PER_FOLLOW_UP / _FOLLOW_UP_YEARS
    parameters: list[dict[str, float]] = []
    for participant, own in covariates.groupby("participant", sort=False):
        effects = [
            {drugged: _DRUG_EFFECT * row.drug} if row.study == "memantine" else {diseased: disease[row.Index]}
            for row in own.itertuples()
        ]
        parameters += draw_person(
            options, effects, np.random.default_rng(task_seed(seed, "person", participant))
        )
    return People(covariates, tuple(parameters))


def planted_effects(options: DcmOptions, seed: int) -> dict[str, dict[str, float]]:
    """Return each analysis's true effects, in the units of ``options.method``. The rest are zero."""
    drugged, diseased = _affected(options)
    per_point, per_year = _EFFECT_PER_MMSE_SD / _MMSE_SD, _EFFECT_PER_FOLLOW_UP / _FOLLOW_UP_YEARS
    covariates = _draw_covariates(seed)
    years = covariates["years"]
    units: dict[Method, tuple[float, float]] = {
        "default": (1.0, 1.0),
        "paper": (covariates["mmse"][years == 0].std(), years[years > 0].mean()),
    }
    points, interval = units[options.method]
    return {
        "crossover": {drugged: _DRUG_EFFECT},
        "severity": {diseased: float(per_point * points)},
        "progression": {diseased: float(per_year * interval)},
    }


def _affected(options: DcmOptions) -> tuple[str, str]:
    sources = options.graph.names
    return f"blockade:{sources[0]}", f"blockade:{sources[1 % len(sources)]}"


def _draw_covariates(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(task_seed(seed, "covariates"))
    names = (f"synthetic-{number:02d}" for number in count(1))
    rows = [
        {"participant": name, "session": session, "study": "memantine", "drug": float(drug), "patient": 0.0}
        for _, name in zip(range(_CROSSOVER_PEOPLE), names, strict=False)
        for drug, session in enumerate(("placebo", "memantine"))
    ]
    for number, name in zip(range(_PATIENTS), names, strict=False):
        patient = {"participant": name, "study": "cohort", "patient": 1.0}
        mmse = float(np.clip(rng.normal(_MMSE_MEAN, _MMSE_SD), 12, 30).round())
        rows.append(patient | {"session": "baseline", "mmse": mmse, "years": 0.0})
        if number < _RETURNING_PATIENTS:
            years = round(max(0.5, rng.normal(_FOLLOW_UP_YEARS, _FOLLOW_UP_SD_YEARS)), 2)
            rows.append(
                patient | {"session": "follow_up", "mmse": mmse - rng.poisson(2 * years), "years": years}
            )
    return pd.DataFrame(rows)
