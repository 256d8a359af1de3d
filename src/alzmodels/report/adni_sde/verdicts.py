"""Whether to trust the result."""

from typing import Literal

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort_fit import GRID_TOLERANCE
from alzmodels.amyloid_calcium.inference.posterior import (
    LARGEST_R_HAT,
    LEAST_EFFECTIVE_DRAWS,
    Posterior,
    interval,
)
from alzmodels.amyloid_calcium.inference.priors import Priors, cohort_priors, paper_priors
from alzmodels.amyloid_calcium.progression.abc_fit import CohortAbc
from alzmodels.amyloid_calcium.sde.course import LARGEST_S1
from alzmodels.report.document import Verdict
from alzmodels.report.numbers import number, with_interval
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.study import CohortResults, Study

_UNINFORMED_WIDTH = 0.7
SURPRISING_Z, _REFUTING_Z = 3.3, 5.0
_LEAST_ABC_DRAWS = 100


def _status(passed: bool, failed: bool = False) -> Literal["pass", "caution", "fail"]:
    return "fail" if failed else "pass" if passed else "caution"


def verdicts(study: Study) -> list[Verdict]:
    found = []
    if results := study.default:
        posterior, priors = results.fit.posterior, cohort_priors(results.fit.model.biomarker)
        found += [
            _sampler(posterior),
            _predictive("Predictive check", results.checks.predictive),
            *_rivals(results),
        ]
        found += [_informed(posterior, priors), _within_range(results, priors), *_people(results)]
        if results.abc:
            found += [
                _abc(results.abc, posterior),
                _predictive("Predictive check of ABC", results.abc.predictive, False),
            ]
    if paper := study.paper:
        detail = (
            "The recipe reads CSF amyloid, which falls with disease, as a concentration about a hundred "
            "times above the model's range. It is here for reproduction; use the default method for "
            "inference."
        )
        found += [_sampler(paper.posterior), _predictive("Predictive check", paper.predictive)]
        found += [
            Verdict("The published recipe", "caution", detail),
            _informed(paper.posterior, paper_priors()),
        ]
    return [*found, *_simulation(study.dynamics)]


def _sampler(posterior: Posterior) -> Verdict:
    detail = (
        f"Largest R-hat {posterior.r_hat.max():.3f} (at most {LARGEST_R_HAT}), least effective draws "
        f"{posterior.effective_draws.min():,.0f} (at least {LEAST_EFFECTIVE_DRAWS}), "
        f"{posterior.divergences} divergences."
    )
    if not posterior.converged:
        detail += (
            " Do not use these estimates. Raise `adni_sde.sampler.draws`; if that fails, the model does "
            "not suit the data."
        )
    elif posterior.attempts > 1:
        detail += f" It took {posterior.attempts} rounds of sampling to get there."
    return Verdict("Sampler", _status(True, not posterior.converged), detail)


def _predictive(check: str, table: pd.DataFrame, decisive: bool = True) -> Verdict:
    size = table["z"].abs()
    if size.max() < SURPRISING_Z:
        return Verdict(
            check,
            "pass",
            f"All {len(table)} statistics lie within {size.max():.1f} SDs of their simulated means.",
        )
    missed = "; ".join(
        f"{row.statistic} ({row.z:+.1f} SDs)" for row in table[size >= SURPRISING_Z].itertuples()
    )
    detail = (
        f"Cohorts simulated from the fit do not look like this one in: {missed}. Read the estimates as "
        "approximate."
    )
    return Verdict(check, _status(False, decisive and size.max() >= _REFUTING_Z), detail)


def standing(results: CohortResults, rival: str) -> Literal["better", "no better", "worse"]:
    """Return how the feedback curve fits. A lead needs two standard errors, and a margin that matters."""
    gain, se = results.checks.rivals.set_index("rival").loc[rival]
    return "no better" if abs(gain) <= max(2 * se, 2) else "better" if gain > 0 else "worse"


def _rivals(results: CohortResults) -> list[Verdict]:
    margin = {
        row.rival: f"{row.gain:+.1f} log-likelihood units (SE {row.se:.1f})"
        for row in results.checks.rivals.itertuples()
    }
    moves, bends = (standing(results, rival) == "better" for rival in ("no_change", "logistic"))
    change = (
        "People do move along a curve."
        if moves
        else (
            "These data do not show that people move along a curve, so the clock, the ages and the "
            "treatments rest on the model's assumptions. Fit all diagnoses, with longer follow-up."
        )
    )
    shape = (
        "Its shape suits the data better, though that does not show that calcium is the cause."
        if bends
        else ("A logistic curve does at least as well, so the fit is no evidence of calcium feedback.")
    )
    return [
        Verdict(
            "Against no change",
            _status(True, not moves),
            f"The feedback curve gains {margin['no_change']}. {change}",
        ),
        Verdict(
            "Against a logistic curve",
            _status(bends),
            f"The feedback curve gains {margin['logistic']}. {shape}",
        ),
    ]


def width_over_prior(posterior: Posterior, priors: Priors) -> pd.Series:
    """Return the width of each 95% interval over that of its prior, in logs where the prior is log-normal."""
    _, lower, upper = interval(priors.scores(posterior.pooled))
    return pd.Series((upper - lower) / np.where(priors.of_family("halfnormal"), 2.21, 3.92), priors.names)


def uninformed(posterior: Posterior, priors: Priors) -> list[str]:
    widths = width_over_prior(posterior, priors)
    return list(
        widths.index[
            (widths > _UNINFORMED_WIDTH) & (np.abs(priors.scores(interval(posterior.pooled)[0])) < 2)
        ]
    )


def _informed(posterior: Posterior, priors: Priors) -> Verdict:
    names = uninformed(posterior, priors)
    detail = (
        f"Left close to the prior: {', '.join(names)}."
        if names
        else "Every fitted parameter is informed by the data."
    )
    return Verdict("What the data inform", _status(not names), detail)


def _within_range(results: CohortResults, priors: Priors) -> Verdict:
    median, model = interval(results.fit.posterior.pooled)[0], results.fit.model
    problems = [
        f"{name} is {abs(z):.1f} SDs from its prior"
        for name, z in zip(priors.names, priors.scores(median), strict=True)
        if abs(z) > 3
    ]
    if median[-1] > 0.9 * LARGEST_S1:
        problems.append("the amyloid noise is at the limit of what the likelihood covers")
    if model.grid_error > GRID_TOLERANCE:
        problems.append(f"the finest grid still moved a parameter by {model.grid_error:.1f} SDs")
    fine = (
        "No estimate conflicts with its prior, and a finer grid moves none by more than "
        f"{model.grid_error:.2f} SDs."
    )
    return Verdict(
        "Priors and grid",
        _status(not problems),
        f"Check the data: {'; '.join(problems)}." if problems else fine,
    )


def _people(results: CohortResults) -> list[Verdict]:
    found = []
    if results.people["positivity_age"].isna().all():
        detail = (
            "The threshold does not lie well between the fitted plateaus, so no ages are given. Set "
            "`adni_sde.threshold`."
        )
        found.append(Verdict("Age at positivity", "caution", detail))
    if results.forecast_scores.empty:
        return [
            *found,
            Verdict(
                "Forecasts", "caution", "Too few people have three visits, so the forecasts are untested."
            ),
        ]
    scores = results.forecast_scores
    coverage, count = scores.loc[0, ["coverage", "held_out"]]
    better = scores[scores["excess"] < -2 * scores["excess_se"]]
    detail = f"The 95% intervals hold {coverage:.1%} of {count:,.0f} held-out last visits."
    detail += " A simpler forecast has a smaller error: see the table." * (not better.empty)
    honest = abs(coverage - 0.95) <= max(0.03, 2.5 * np.sqrt(0.05 * 0.95 / count))
    return [*found, Verdict("Forecasts", _status(honest and better.empty), detail)]


def _abc(abc: CohortAbc, nuts: Posterior) -> Verdict:
    ours, theirs = nuts.summary().loc["clock"], abc.summary.set_index("term").loc["clock"]
    posterior = abc.posterior
    problems = {
        "Its simulations never surrounded the data.": not posterior.reached,
        "It was still narrowing when it stopped.": posterior.reached and not posterior.settled,
        "It has too few effective draws: raise `adni_sde.sampler.abc_simulations`.": posterior.effective_draws
        < _LEAST_ABC_DRAWS,
        "It disagrees with NUTS, as happens when the equations do not describe the data.": not theirs["lower"]
        <= ours["estimate"]
        <= theirs["upper"],
    }
    detail = (
        f"ABC on the SDE gives a clock of {with_interval(*theirs)}, from {posterior.effective_draws:,.0f} "
        "effective draws."
    )
    return Verdict(
        "ABC against NUTS",
        _status(not any(problems.values())),
        " ".join([detail, *filter(problems.get, problems)]),
    )


def _simulation(dynamics: Dynamics) -> list[Verdict]:
    (mean, sd, _), ensemble = dynamics.law.moments(0), dynamics.stationary
    simulated = ensemble.mean[0].mean()
    agrees = abs(simulated - mean) < 0.01 * mean + 4 * sd / np.sqrt(ensemble.passage_years.size)
    detail = (
        f"The long-run mean of amyloid is {number(simulated)} nM by simulation and {number(mean)} nM by "
        "theory."
    )
    slow = " With these rates, the paths do not settle in the time simulated, or the grid is too coarse."
    return [Verdict("Simulation against theory", _status(agrees), detail + slow * (not agrees))]
