"""The analyses that follow from the covariates that vary in one study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from alzmodels.options import Method
from alzmodels.studies.meg_dcm.group_options import Analysis

DRUG_TRIALS = ("crossover", "parallel")
COVARIATES = ("drug", "mmse", "years", "patient", "age")
CONFOUNDERS = {
    # Drug and time can pass for each other, and so can drug and disease where controls go untreated.
    "crossover": ("years", "patient"),
    "parallel": ("years", "patient"),
    "progression": ("drug",),
    "severity": ("age", "sex", "drug"),
    "diagnosis": ("age", "sex", "drug"),
    "ageing": ("patient", "sex", "drug"),
}
_LEAST_KNOWN = 0.5  # of each arm; adjusting leaves the rest out


@dataclass(frozen=True)
class Request:
    """An analysis with the covariates of its rows.

    ``unit`` is that of a ready-made one's effect, and ``unknown`` the confounders too seldom known to use.
    """

    name: str
    analysis: Analysis
    covariates: pd.DataFrame
    unit: str = ""
    unknown: tuple[str, ...] = ()


def ready_made(
    covariates: pd.DataFrame, people: pd.Series, method: Method, adjust: bool
) -> Iterator[Request]:
    """Yield one request for each of `COVARIATES` that varies, with its `CONFOUNDERS` if ``adjust``."""
    covariates = covariates.reindex(columns=[*COVARIATES, "sex"])
    varies, by_person = covariates.nunique() > 1, covariates.groupby(people)
    crossover = (by_person["drug"].nunique() > 1).any()
    baseline = covariates
    if varies["years"]:
        seen_once = by_person["years"].transform("size") == 1
        baseline = baseline[(baseline["years"] == 0) | (baseline["years"].isna() & seen_once)]
    if crossover:
        baseline = baseline[~beyond_reference(baseline["drug"])]

    def request(name: str, term: str, rows: pd.DataFrame, unit: str) -> Request:
        return _adjusted(name, term, rows, unit, CONFOUNDERS[name] if adjust else ())

    if varies["drug"]:
        yield request("crossover" if crossover else "parallel", "drug", covariates, "drug minus placebo")
    if varies["mmse"]:
        diagnosed = covariates["patient"].notna().any()
        patients = baseline[beyond_reference(baseline["patient"])] if diagnosed else baseline
        if method == "paper":
            patients = patients.assign(mmse=_z_score(patients["mmse"]))
        yield request(
            "severity", "mmse", patients, "per SD of MMSE" if method == "paper" else "per MMSE point"
        )
    if varies["years"]:
        followed = covariates[by_person["years"].transform("max") > 0]
        if method == "paper":
            yield _published_progression(followed)
        else:
            yield request("progression", "years", followed, "per year")
    if varies["patient"]:
        yield request("diagnosis", "patient", baseline, "patient minus control")
    if varies["age"]:
        yield request("ageing", "decades", baseline.assign(decades=baseline["age"] / 10), "per decade")


def beyond_reference(values: pd.Series) -> pd.Series:
    """Mark the treated, or the patients, whether they are coded 1 or by several named levels."""
    return (values.cat.codes if isinstance(values.dtype, pd.CategoricalDtype) else values) > 0


def _adjusted(name: str, term: str, rows: pd.DataFrame, unit: str, confounders: Sequence[str]) -> Request:
    """Add each confounder that varies, unless it is unknown for most of an arm."""
    tested = rows[rows[term].notna()]
    arms = tested[term] if term in ("drug", "patient") else pd.Series(0, tested.index)
    terms, unknown = [term], []
    for confounder in confounders:
        values = tested[confounder]
        if values.notna().groupby(arms).mean().min() < _LEAST_KNOWN:
            if values.nunique() > 1 or (name, confounder) == ("diagnosis", "age"):
                unknown.append(confounder)
        elif values.nunique() > 1:
            coded_by_number = confounder == "sex" and pd.api.types.is_numeric_dtype(values)
            terms.append("C(sex)" if coded_by_number and values.nunique() > 2 else confounder)
    return Request(name, Analysis(formula=" + ".join(terms)), rows, unit, tuple(unknown))


def _published_progression(followed: pd.DataFrame) -> Request:
    """Follow-up against baseline, adjusted for the interval, z-scored among follow-ups and 0 at baseline."""
    years = followed["years"]
    follow_up = (years > 0).where(years.notna()).astype(float)
    interval = _z_score(years[years > 0]).reindex(years.index, fill_value=0.0)
    formula = "follow_up + interval" if interval.any() else "follow_up"
    rows = followed.assign(follow_up=follow_up, interval=interval)
    return Request("progression", Analysis(formula=formula), rows, "per follow-up")


def _z_score(values: pd.Series) -> pd.Series:
    return (values - values.mean()) / values.std() if values.nunique() > 1 else values * 0.0
