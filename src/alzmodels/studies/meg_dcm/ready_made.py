"""The analyses that follow from the covariates that vary in one study."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from alzmodels.options import Method
from alzmodels.studies.meg_dcm.group_options import Analysis

DRUG_TRIALS = ("crossover", "parallel")
COVARIATES = ("drug", "mmse", "years", "patient", "age")


@dataclass(frozen=True)
class Request:
    """An analysis with the covariates of its rows. ``unit`` is that of a ready-made one's effect."""

    name: str
    analysis: Analysis
    covariates: pd.DataFrame
    unit: str = ""


def ready_made(covariates: pd.DataFrame, people: pd.Series, method: Method) -> Iterator[Request]:
    """Yield one request for each of `COVARIATES` that varies."""
    covariates = covariates.reindex(columns=COVARIATES)
    varies, by_person = covariates.nunique() > 1, covariates.groupby(people)
    crossover = (by_person["drug"].nunique() > 1).any()
    baseline = covariates
    if varies["years"]:
        seen_once = by_person["years"].transform("size") == 1
        baseline = baseline[(baseline["years"] == 0) | (baseline["years"].isna() & seen_once)]
    if crossover:
        baseline = baseline[baseline["drug"] != 1]

    if varies["drug"]:
        formula = "drug" if method == "paper" else _adjusted("drug", "years", covariates)
        yield _request("crossover" if crossover else "parallel", formula, covariates, "drug minus placebo")
    if varies["mmse"]:
        patients = baseline[baseline["patient"] == 1] if covariates["patient"].notna().any() else baseline
        if method == "paper":
            patients = patients.assign(mmse=_z_score(patients["mmse"]))
        yield _request(
            "severity", "mmse", patients, "per SD of MMSE" if method == "paper" else "per MMSE point"
        )
    if varies["years"]:
        followed = covariates[by_person["years"].transform("max") > 0]
        if method == "paper":
            yield _published_progression(followed)
        else:
            yield _request("progression", _adjusted("years", "drug", followed), followed, "per year")
    if varies["patient"]:
        yield _request("diagnosis", "patient", baseline, "patient minus control")
    if varies["age"]:
        yield _request("ageing", "decades", baseline.assign(decades=baseline["age"] / 10), "per decade")


def _request(name: str, formula: str, rows: pd.DataFrame, unit: str) -> Request:
    return Request(name, Analysis(formula=formula), rows, unit)


def _adjusted(term: str, confounder: str, rows: pd.DataFrame) -> str:
    """Add the confounder where it varies and is always known: drug and time can pass for each other."""
    values = rows.loc[rows[term].notna(), confounder]
    return f"{term} + {confounder}" if values.notna().all() and values.nunique() > 1 else term


def _published_progression(followed: pd.DataFrame) -> Request:
    """Follow-up against baseline, adjusted for the interval, z-scored among follow-ups and 0 at baseline."""
    years = followed["years"]
    follow_up = (years > 0).where(years.notna()).astype(float)
    interval = _z_score(years[years > 0]).reindex(years.index, fill_value=0.0)
    formula = "follow_up + interval" if interval.any() else "follow_up"
    rows = followed.assign(follow_up=follow_up, interval=interval)
    return _request("progression", formula, rows, "per follow-up")


def _z_score(values: pd.Series) -> pd.Series:
    return (values - values.mean()) / values.std() if values.nunique() > 1 else values * 0.0
