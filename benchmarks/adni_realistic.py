"""Ages, forecasts and effects on simulated cohorts that this project's equations did not make, beside SILA's.

python -m benchmarks.adni_realistic [--rscript PATH] [--seeds 5] [scenario ...]

PATH is the Rscript of an R that has silaR installed. Without it, SILA's columns are empty.
"""

import argparse
import time
from functools import partial
from subprocess import CalledProcessError
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_checks import check_changes
from alzmodels.amyloid_calcium.cohort_fit import fit_cohort
from alzmodels.amyloid_calcium.people import describe_people
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.progression.mixed_model import mixed_model_forecast
from alzmodels.amyloid_calcium.progression.timeline import describe_course
from alzmodels.synthetic.amyloid_realistic import (
    APOE4_SHIFT,
    FEMALE_SHIFT,
    SCENARIOS,
    realistic_cohort,
    typical_course,
)
from benchmarks import adni_ideal
from benchmarks.adni_sila import run_sila
from benchmarks.resume import resumable

FIRST_SEED = 300
"""The model was developed on seeds below this."""
_LEVEL = 80
"""Centiloids, to which the years from positivity are scored."""


def _every_visit(cohort: Cohort) -> pd.DataFrame:
    return pd.concat([cohort.visits, cohort.treated]).sort_values(["person", "age"], ignore_index=True)


def _errors(truth: pd.DataFrame, cohort: Cohort, ages: np.ndarray, forecasts: np.ndarray) -> dict[str, float]:
    """Ages are scored in those who were truly positive by their last visit, and forecasts in everyone."""
    limits = (200, 1700) if cohort.biomarker == "csf" else (-np.inf, np.inf)
    errors = np.abs(np.clip(forecasts, *limits) - truth["future_5y"].clip(*limits))
    return {
        "age_error": np.abs(ages - truth["positivity_age"])[truth["positive"]].mean(),
        "forecast_error": errors.mean(),
        "untreated_forecast_error": errors[~truth["treated"]].mean(),
    }


def _slopes(truth: pd.DataFrame, ages: pd.Series) -> dict[str, float]:
    """Regress true on estimated years positive.

    A calibrated estimate has a slope of one among those who accumulate, and in any group of them that is
    chosen by the estimate. Choosing those who are truly positive flattens it, the more as ages are vague.
    """
    estimated, true = (truth["last_age"] - age for age in (ages, truth["positivity_age"]))
    groups = {
        "accumulating": np.isfinite(true),
        "called_positive": np.isfinite(true) & (estimated >= 0),
        "truly_positive": truth["positive"],
    }
    return {f"slope_{name}": np.polyfit(estimated[rows], true[rows], 1)[0] for name, rows in groups.items()}


def ours(scenario: str, seed: int) -> dict[str, Any]:
    cohort, truth = realistic_cohort(scenario, seed)
    start = time.process_time()
    fit = fit_cohort(cohort, seed=seed)
    seconds, people = time.process_time() - start, describe_people(cohort, fit, seed=seed).set_index("person")
    ages, positive, summary = people["positivity_age"], truth["positive"], fit.posterior.summary()
    everything = Cohort(cohort.assay, _every_visit(cohort), covariates=cohort.covariates)
    mixed = cohort.assay.from_signal(
        mixed_model_forecast(design_of(everything).lay_out(everything), np.full(len(truth), 5))[0]
    )
    row = _errors(truth, cohort, ages, people["forecast_5y"]) | {
        "mixed_forecast_error": _errors(truth, cohort, ages, mixed)["forecast_error"],
        "ages_held": truth["positivity_age"]
        .between(people["positivity_age_lower"], people["positivity_age_upper"])[positive]
        .mean(),
        "width": (people["positivity_age_upper"] - people["positivity_age_lower"])[positive].median(),
        "forecasts_held": truth["future_5y"]
        .between(people["forecast_5y_lower"], people["forecast_5y_upper"])
        .mean(),
        **_slopes(truth, ages),
        "feedback_chosen": fit.model.shape == "feedback",
        "converged": fit.posterior.converged,
        "misfit": bool(check_changes(cohort, fit, seed)["misfit"].any()),
        "cpu_seconds": seconds,
    }
    if scenario in adni_ideal.SCENARIOS:
        ideal = adni_ideal.ideal_ages(scenario, cohort, truth)
        row |= {f"ideal_{name}": slope for name, slope in _slopes(truth, ideal).items()}
        row["ideal_age_error"] = np.abs(ideal - truth["positivity_age"])[positive].mean()
    if cohort.biomarker == "centiloid":
        years, lower, upper = describe_course(cohort, fit).levels.set_index("level").loc[_LEVEL].iloc[:3]
        true = np.interp(_LEVEL, *typical_course(SCENARIOS[scenario].curve)[::-1])
        row |= {"years_to_level_error": years / true - 1, "held years_to_level": bool(lower <= true <= upper)}
    planted = {
        "apoe4_shift": APOE4_SHIFT,
        "onset:FEMALE": FEMALE_SHIFT,
        "speed:FEMALE": SCENARIOS[scenario].female_speed,
    }
    for term, value in planted.items():
        estimate, lower, upper = summary.loc[term, ["estimate", "lower", "upper"]]
        row |= {term: estimate, f"held {term}": bool(lower <= value <= upper)}
    return row


def sila(rscript: str, scenario: str, seed: int) -> dict[str, Any]:
    cohort, truth = realistic_cohort(scenario, seed)
    try:
        found = run_sila(rscript, _every_visit(cohort), cohort.assay.threshold)
    except CalledProcessError as error:
        if b"silaR::sila" not in error.stderr or b"no package" in error.stderr:
            raise
        return {"age_error": None}  # SILA found no curve, and its means are of the other cohorts
    errors = _errors(truth, cohort, np.array(found["positivity_age"]), np.array(found["forecast_5y"]))
    return errors | {"cpu_seconds": found["cpu_seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--rscript")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    seeds, tables = range(FIRST_SEED, FIRST_SEED + arguments.seeds), {}
    for name in arguments.scenarios:
        tables[name] = resumable(f"adni_realistic/{name}", partial(ours, name), seeds)
        if arguments.rscript:
            peer = resumable(f"adni_sila/{name}", partial(sila, arguments.rscript, name), seeds)
            tables[name] = tables[name].join(peer.add_prefix("sila_"))
    rows = pd.concat(tables).astype(float)
    print(
        f"\nMeans of {len(seeds)} cohorts\n{rows.groupby(level=0, sort=False).mean().T.round(3).to_string()}"
    )
    if arguments.rscript:
        print(f"SILA stopped with an error on {rows['sila_age_error'].isna().sum()} cohorts.")
    effects = rows[["apoe4_shift", "onset:FEMALE"]].agg(["mean", "sem"]).round(2)
    print(
        f"\nAll {len(rows)} "
        f"cohorts\n{rows.filter(regex='^held |feedback|converged|misfit').sum().to_string()}"
    )
    print(f"{effects}\nPlanted: {APOE4_SHIFT} and {FEMALE_SHIFT}")


if __name__ == "__main__":
    main()
