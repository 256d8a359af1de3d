"""Whether to trust the result. A check that does not pass says which results cannot be used."""

from typing import Literal

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import (
    LARGEST_R_HAT,
    LEAST_EFFECTIVE_DRAWS,
    Posterior,
    interval,
)
from alzmodels.amyloid_calcium.inference.priors import PAPER_RATES, Priors, paper_priors
from alzmodels.amyloid_calcium.progression.abc_fit import CohortAbc
from alzmodels.amyloid_calcium.progression.design import Design
from alzmodels.amyloid_calcium.progression.feedback_course import LARGEST_S1
from alzmodels.amyloid_calcium.progression.parameters import cohort_priors
from alzmodels.report.adni_sde.wording import RATES, parameter_labels
from alzmodels.report.document import Verdict
from alzmodels.report.numbers import listed, number, with_interval
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.study import CohortResults, NewPeople, Study

_UNINFORMED_WIDTH = 0.7
_SURPRISING_Z, _REFUTING_Z = 3.3, 5.0
_COARSE_GRID_SDS = 0.6
_LEAST_ABC_DRAWS = 100
_CLEAR_GAIN = 4.0
"""Held-out visits are then over fifty times as likely with the curve as with no change."""


def _status(passed: bool, failed: bool = False) -> Literal["pass", "caution", "fail"]:
    return "fail" if failed else "pass" if passed else "caution"


def verdicts(study: Study | NewPeople) -> list[Verdict]:
    if isinstance(study, NewPeople):
        dated = study.placement.people["positivity_age"].notna().all()
        found = [_sampler(study.fit.posterior, "The saved fit's sampler converged"), _threshold(dated)]
        return found + ([_changes(study.predictive)] if len(study.predictive) else [])
    found = _of_cohort(study, study.default) if study.default else []
    if paper := study.paper:
        detail = (
            "The recipe reads CSF amyloid, which falls with disease, as a concentration about a hundred "
            "times above the model's range. It is here for reproduction; use the default method for "
            "inference."
        )
        vague = [f"'{RATES[x]}'" for x in uninformed(paper.posterior, paper_priors()) if x in PAPER_RATES]
        found += [_sampler(paper.posterior), _paper_predictive(paper.predictive)]
        found += [Verdict("The recipe suits the data", "caution", detail), _informed(vague)]
    return [*found, *_simulation(study.dynamics)]


def _of_cohort(study: Study, results: CohortResults) -> list[Verdict]:
    fit, design = results.fit, results.fit.model.design_for(study.inputs.cohort)
    labels, priors = parameter_labels(design), fitted_priors(fit, design)
    reported = ["clock", "pace", *["apoe4_shift"] * study.inputs.cohort.apoe4_varies]
    vague = [
        name
        for name in uninformed(fit.posterior, priors)
        if name in reported or name.startswith(("onset:", "speed:"))
    ]
    found = [
        _sampler(fit.posterior),
        _moves(results),
        _changes(results.checks.predictive),
        _forecasts(results.forecast_scores),
    ]
    found += [
        _threshold(results.timeline.datable),
        _informed([f"'{labels[name]}'" for name in vague]),
        _within_range(fit, priors, labels),
    ]
    # ABC checks the feedback course's likelihood, which matters only while that course is in the running.
    if results.abc and fit.feedback_standing != "worse":
        found.append(_abc(results.abc, fit.sde.posterior))
    return found


def fitted_priors(fit: CohortFit, design: Design) -> Priors:
    priors = cohort_priors(design, fit.model.shape).by_name
    return Priors({name: priors[name] for name in fit.posterior.names})


def _sampler(posterior: Posterior, check: str = "The sampler converged") -> Verdict:
    detail = (
        f"Largest R-hat {posterior.r_hat.max():.3f} (at most {LARGEST_R_HAT}), least effective draws "
        f"{posterior.effective_draws.min():,.0f} (at least {LEAST_EFFECTIVE_DRAWS}), "
        f"{posterior.divergences} divergences."
    )
    if not posterior.converged:
        detail += (
            " Use none of the fit's estimates. Raise `adni_sde.sampler.rounds`, or set "
            "`adni_sde.sampler.nuts`."
        )
    return Verdict(check, _status(True, not posterior.converged), detail)


def people_move(results: CohortResults) -> bool:
    """A curve also gains by letting people scatter, so they must have moved towards disease as well."""
    rivals, rates = (
        results.checks.rivals.set_index("rival"),
        results.checks.predictive.query("bears_on == 'ages'"),
    )
    gain, se = rivals.loc["no_change", ["chosen_gain", "chosen_se"]]
    return bool(gain > max(se, _CLEAR_GAIN) and (rates.empty or rates["observed"].mean() > 0))


def _moves(results: CohortResults) -> Verdict:
    gain, se = results.checks.rivals.set_index("rival").loc["no_change", ["chosen_gain", "chosen_se"]]
    detail = (
        f"Against no change, the curve gains {gain:+.1f} in the log chance of held-out visits (standard "
        f"error {se:.1f})."
    )
    if not people_move(results):
        detail += (
            " These data show no clear movement towards disease: do not use the ages, the years or the "
            "effects on speed. More people, longer follow-up or a wider range of diagnoses would help."
        )
    return Verdict("People move along a curve", _status(True, not people_move(results)), detail)


def _changes(table: pd.DataFrame) -> Verdict:
    missed, check = table[table["misfit"]], "People change as the fit says"
    if missed.empty:
        return Verdict(
            check,
            "pass",
            f"None of {len(table)} statistics of change is both beyond chance and large enough to matter.",
        )
    names = listed([f"the {row.statistic} ({row.z:+.1f} SDs)" for row in missed.itertuples()])
    if (missed["bears_on"] == "ages").any():
        advice = (
            "Do not use the ages, the years or the forecasts. Look for drift in the scanner or assay, "
            "treated people, or an unlabelled change of tracer."
        )
        return Verdict(check, "fail", f"The fit misses {names}. {advice}")
    return Verdict(
        check,
        "caution",
        f"The fit misses {names}. The estimates can be used, but not each person's intervals.",
    )


def _forecasts(scores: pd.DataFrame) -> Verdict:
    check = "Held-out visits are forecast well"
    if scores.empty:
        return Verdict(check, "caution", "Too few people have three visits, so the forecasts are untested.")
    coverage, count = scores.loc[0, ["coverage", "held_out"]]
    beaten = (scores["excess"] < -2 * scores["excess_se"]).any()
    honest = abs(coverage - 0.95) <= max(0.03, 2.5 * np.sqrt(0.05 * 0.95 / count))
    detail = f"The 95% intervals hold {coverage:.1%} of {count:,.0f} held-out last visits."
    detail += " Do not use the forecasts' intervals." * (not honest)
    detail += " A simpler forecast has a smaller error, so prefer it." * int(beaten)
    return Verdict(check, _status(honest and not beaten), detail)


def _threshold(datable: bool) -> Verdict:
    detail = "It lies clear of both ends of the fitted course."
    if not datable:
        detail = (
            "It lies at an end of the fitted course, so no ages or years are given. Check "
            "`adni_sde.threshold`. The forecasts can be used."
        )
    return Verdict("The threshold lies on the rise", _status(True, not datable), detail)


def _paper_predictive(table: pd.DataFrame) -> Verdict:
    size, check = table["z"].abs(), "People change as the fit says"
    if size.max() < _SURPRISING_Z:
        return Verdict(
            check,
            "pass",
            f"All {len(table)} statistics lie within {size.max():.1f} SDs of their simulated means.",
        )
    missed = listed(
        [f"the {row.statistic} ({row.z:+.1f} SDs)" for row in table[size >= _SURPRISING_Z].itertuples()]
    )
    return Verdict(
        check,
        _status(False, size.max() >= _REFUTING_Z),
        f"The fit misses {missed}. Do not use the rates' intervals.",
    )


def width_over_prior(posterior: Posterior, priors: Priors) -> pd.Series:
    """Return the width of each 95% interval over that of its prior, on the prior's own scale."""
    _, lower, upper = interval(priors.scores(posterior.pooled))
    return pd.Series((upper - lower) / np.where(priors.folded, 2.21, 3.92), priors.names)


def uninformed(posterior: Posterior, priors: Priors) -> list[str]:
    widths, moved = width_over_prior(posterior, priors), np.abs(priors.scores(interval(posterior.pooled)[0]))
    return list(widths.index[(widths > _UNINFORMED_WIDTH) & (moved < 2)])


def _informed(names: list[str]) -> Verdict:
    detail = "Each is much narrower than its prior."
    if names:
        detail = f"These only repeat their priors, so do not report them: {listed(names)}."
    return Verdict("The data inform the estimates", _status(not names), detail)


def _within_range(fit: CohortFit, priors: Priors, labels: dict[str, str]) -> Verdict:
    scores = pd.Series(priors.scores(interval(fit.posterior.pooled)[0]), priors.names).abs()
    # These set the scale of the course, so a wrong unit or assay shows in them.
    far = scores[
        scores.index.isin(["clock", "pace", "level", "span", "onset_age", "midpoint_age"]) & (scores > 3)
    ]
    problems = [f"'{labels[name]}' is {z:.1f} SDs from its prior" for name, z in far.items()]
    if not fit.feedback and np.median(fit.posterior["s1"]) > 0.9 * LARGEST_S1:
        problems.append("the amyloid noise is at the limit of what the likelihood covers")
    if fit.model.grid_error > _COARSE_GRID_SDS:
        problems.append(f"the finest grid still moved a parameter by {fit.model.grid_error:.1f} SDs")
    detail = (
        "The course agrees with its priors, and a finer grid moves no estimate by more than "
        f"{fit.model.grid_error:.2f} SDs."
    )
    if problems:
        detail = f"Read the ages as approximate, and check the unit and the assay: {'; '.join(problems)}."
    return Verdict("The fit is within the model's range", _status(not problems), detail)


def _abc(abc: CohortAbc, sampled: Posterior) -> Verdict:
    ours, theirs = sampled.summary().loc["clock"], abc.summary.set_index("term").loc["clock"]
    posterior, overlap = abc.posterior, theirs["lower"] <= ours["upper"] and ours["lower"] <= theirs["upper"]
    problems = {
        "Its simulations never surrounded the data.": not posterior.reached,
        "It was still narrowing when it stopped.": posterior.reached and not posterior.settled,
        "It has too few effective draws: raise `adni_sde.sampler.abc_simulations`.": posterior.effective_draws
        < _LEAST_ABC_DRAWS,
        "It disagrees with the likelihood, so do not use the clock or the treatments.": not overlap,
    }
    detail = (
        f"Approximate Bayesian computation gives a clock of {with_interval(*theirs)}, from "
        f"{posterior.effective_draws:,.0f} effective draws."
    )
    found = list(filter(problems.get, problems))
    return Verdict(
        "Fitting by simulation gives the same clock", _status(not found), " ".join([detail, *found])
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
    return [Verdict("Simulated paths agree with theory", _status(agrees), detail + slow * (not agrees))]
