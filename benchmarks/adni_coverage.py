"""Do the 95% intervals hold the truth? Cohorts come from the full SDE, and clocks from the prior.

python -m benchmarks.adni_coverage [cohorts per biomarker]
"""

import sys
import time
from functools import partial
from typing import Any

import numpy as np

from alzmodels.amyloid_calcium.assays import USUAL
from alzmodels.amyloid_calcium.cohort_fit import fit_cohort
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.people import describe_people
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.parallel import task_seed
from alzmodels.report.adni_sde.estimates import parameters
from alzmodels.synthetic.amyloid import simulate_cohort
from benchmarks.resume import resumable

BIOMARKERS: tuple[Biomarker, ...] = ("csf", "centiloid")
FIRST_COHORT = 200
"""The model was developed on cohorts below this."""
_SHORT_RUN = SamplerOptions(draws=200, rounds=1)
"""Enough draws to place a 95% interval, though too few to pass the diagnostics."""


def replicate(biomarker: Biomarker, number: int) -> dict[str, Any]:
    seed, prior = task_seed(number, "coverage", biomarker), sde_priors(USUAL[biomarker]).by_name["clock"]
    clock = np.random.default_rng(seed).lognormal(prior.centre, prior.scale)
    cohort, truth = simulate_cohort(biomarker, seed, clock=clock)
    start = time.process_time()
    fit = fit_cohort(cohort, _SHORT_RUN, seed=seed)
    summary = parameters(fit)  # as estimates.csv gives them
    held = {
        f"{prefix}_{name}": table.at[name, "lower"] <= x <= table.at[name, "upper"]
        for prefix, table in (("holds", summary), ("feedback_holds", fit.sde.posterior.summary()))
        for name, x in truth.parameters.items()
    }
    people = truth.share_held(describe_people(cohort, fit, seed=seed))
    estimate, lower, upper = summary.loc["clock", ["estimate", "lower", "upper"]]
    return {
        "truth": clock,
        "estimate": estimate,
        "width_over_prior": np.log(upper / lower) / (2 * 1.96 * prior.scale),
        "feedback_chosen": fit.model.shape == "feedback",
        "estimates": summary["estimate"][list(truth.parameters)].round(4).to_dict(),
        "cpu_seconds": time.process_time() - start,
        **{f"people_{name}": share for name, share in people.items()},
    } | held


def main(cohorts: int = 40) -> None:
    for biomarker in BIOMARKERS:
        numbers = range(FIRST_COHORT, FIRST_COHORT + cohorts)
        rows = resumable(f"adni_coverage_{biomarker}", partial(replicate, biomarker), numbers)
        print(f"\n{biomarker}: of {cohorts} cohorts")
        print(rows.filter(regex="^holds_|feedback").sum().to_string())
        print(rows.filter(like="people_").agg(["mean", "min"]).round(3))
        print(rows[["width_over_prior", "cpu_seconds"]].agg(["median", "max"]).round(2))
        print(f"mean error of the clock: {np.log(rows['estimate'] / rows['truth']).mean():+.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
