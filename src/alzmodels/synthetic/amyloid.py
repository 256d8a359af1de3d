"""A synthetic cohort of the paper's size, drawn from the full stochastic equations, in ADNI's layouts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import ELECSYS, USUAL
from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.progression.design import plain_visits
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.amyloid_calcium.progression.simulation import simulate_visits
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.folders import own_folder
from alzmodels.parallel import task_seed
from alzmodels.tables import write_csv

_MONTHS = np.array([0, 12, 24, 48, 72, 96])
_CHANCE_OF_VISIT_COUNT = (0.05, 0.12, 0.20, 0.23, 0.22, 0.18)
_CHANCE_OF_ALLELES = (0.53, 0.37, 0.10)
_CSF_LIMITS = 200, 1700
_LOOK_AHEAD_YEARS = 100

_COURSE = {"clock": 15.0, "midpoint_age": 84.0, "apoe4_shift": -14.0, "midpoint_sd": 18.0, "s1": 0.02}
PLANTED: dict[Biomarker, dict[str, float]] = {
    "csf": _COURSE
    | {"level": float(ELECSYS.to_signal(1500)), "span": 0.8, "offset_sd": 0.2, "noise_sd": 0.07},
    "centiloid": _COURSE | {"level": 0.0, "span": 100.0, "offset_sd": 5.0, "noise_sd": 4.0},
}


@dataclass(frozen=True)
class PlantedTruth:
    """The population parameters, and each ``person``'s true ``midpoint_age`` and last ``burden``."""

    parameters: dict[str, float]
    people: pd.DataFrame

    def share_held(self, estimates: pd.DataFrame) -> dict[str, float]:
        """Return how often the intervals of `describe_people` hold each planted quantity."""
        planted = self.people.set_index("person").loc[estimates["person"]].reset_index(drop=True)
        return {
            name: float(planted[name].between(estimates[f"{name}_lower"], estimates[f"{name}_upper"]).mean())
            for name in planted
        }


def simulate_cohort(
    biomarker: Biomarker = "csf",
    seed: int = 0,
    people: int = 1706,
    **changed: float,
) -> tuple[Cohort, PlantedTruth]:
    """Return a cohort with about four values a person over up to eight years, and its truth.

    Parameters
    ----------
    changed
        Parameters to plant in place of those in `PLANTED`.
    """
    assay = USUAL[biomarker]
    planted = PLANTED[biomarker] | changed
    rng = np.random.default_rng(task_seed(seed, "synthetic design"))
    baseline_age = np.clip(rng.normal(73.5, 7.2, people), 55, 91).round(1)
    alleles = rng.choice(3, people, p=_CHANCE_OF_ALLELES).astype(float)
    # Everyone is followed far into the future, so that a true midpoint age exists beyond the last visit.
    years = np.r_[_MONTHS / 12, _LOOK_AHEAD_YEARS] + rng.normal(0, 0.08, (people, _MONTHS.size + 1))
    years[:, 0] = 0
    person = np.repeat(np.arange(people), years.shape[1])
    age = baseline_age[person] + years.ravel().round(3)
    design = plain_visits(person, age, alleles[person])
    theta = np.array([[planted[name] for name in sde_priors(assay).names]])
    run = simulate_visits(theta, design, feedback_curve(), assay, task_seed(seed, "synthetic"), dt_years=0.25)

    value = assay.from_signal(run.signal[0]).round(1)
    reported = np.clip(value, *_CSF_LIMITS) if biomarker == "csf" else value
    amyloid = run.amyloid.reshape(years.shape)
    counts = 1 + rng.choice(_MONTHS.size, people, p=_CHANCE_OF_VISIT_COUNT)
    labels = np.char.mod("%d", 10_001 + np.arange(people))
    visits = pd.DataFrame(
        {
            "person": labels[person],
            "age": age,
            "month": np.tile(np.r_[_MONTHS, np.nan], people),
            "apoe4": alleles[person],
            "diagnosis": _diagnose(amyloid[:, 0], rng)[person],
            "value": reported,
            "censored": np.sign(value - reported).astype(int),
        }
    )[(np.arange(years.shape[1]) < counts[:, None]).ravel()]
    truth = {
        "person": labels,
        "midpoint_age": np.maximum(run.passage_age[0], 0),
        "burden": feedback_curve().burden(amyloid[np.arange(people), counts - 1], assay.link),
    }
    cohort = Cohort(assay, visits.reset_index(drop=True).reset_index(names="row")).counted("Simulated")
    return cohort, PlantedTruth(planted, pd.DataFrame(truth))


def _diagnose(amyloid_nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make dementia likelier with more amyloid, in about ADNI's proportions."""
    liability = amyloid_nm + rng.normal(0, 1.5, amyloid_nm.size)
    return np.array(["CN", "MCI", "AD"])[np.searchsorted(np.quantile(liability, [0.3, 0.8]), liability)]


def write_adni_tables(cohort: Cohort, folder: Path) -> tuple[Path, Path | None]:
    """Write CSF as a QT-PAD table, or PET as a Berkeley and a merged one. Return (data, demographics)."""
    visits = cohort.visits
    baseline_age = visits.groupby("person")["age"].transform("min")
    years = visits["age"] - baseline_age
    days = (cohort.person_number * 37 % 2500 + 365.25 * years).round()
    merged = pd.DataFrame(
        {
            "RID": visits["person"],
            "VISCODE": visits["month"].map(lambda month: f"m{month:02.0f}" if month else "bl"),
            "EXAMDATE": (pd.Timestamp("2005-09-01") + pd.to_timedelta(days, "D")).dt.strftime("%Y-%m-%d"),
            "DX.bl": visits["diagnosis"].replace({"MCI": "LMCI"}),
            "AGE": baseline_age,
            "APOE4": visits["apoe4"].astype(int),
            "Years.bl": years.round(3),
        }
    )
    if cohort.biomarker == "csf":
        bound = visits["censored"].map({1: ">", -1: "<", 0: ""})
        tables = {"adnimerge": merged.assign(ABETA=bound + visits["value"].map("{:g}".format))}
    else:
        scans = merged[["RID", "VISCODE"]].assign(SCANDATE=merged["EXAMDATE"], TRACER="FBP", qc_flag=2)
        tables = {"ucberkeley_amy": scans.assign(CENTILOIDS=visits["value"]), "adnimerge": merged}
    with own_folder(folder, "synthetic_amyloid") as scratch:
        for name, table in tables.items():
            write_csv(table, scratch / f"synthetic_{name}.csv")
    data, *demographics = (folder / f"synthetic_{name}.csv" for name in tables)
    return data, next(iter(demographics), None)
