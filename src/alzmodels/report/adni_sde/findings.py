"""What the default method found, in the reader's words."""

import numpy as np
import pandas as pd

from alzmodels.report.adni_sde.estimates import LIMITS
from alzmodels.report.adni_sde.verdicts import fitted_priors, people_move, uninformed
from alzmodels.report.adni_sde.wording import (
    CURVES,
    amount,
    covariate_words,
    ends,
    genotype,
    limits,
    marker,
)
from alzmodels.report.numbers import with_interval
from alzmodels.studies.adni_sde.study import CohortResults, Study

FEEDBACK = {
    "better": (
        "predicts held-out visits better than a free curve. That supports its shape, but does not show "
        "that calcium is the cause"
    ),
    "no better": "predicts held-out visits no better than a free curve, so these data are no evidence of it",
    "worse": (
        "predicts held-out visits worse than a free curve, so its calcium and treatments do not describe "
        "this cohort"
    ),
}


def _shift(estimate: float, lower: float, upper: float) -> str:
    """Return ``7.5 years (5.1 to 9.8) earlier``."""
    if lower < 0 < upper:
        return f"between {-lower:.1f} years earlier and {upper:.1f} later"
    if estimate < 0:
        return f"{with_interval(-estimate, -upper, -lower, '.1f', 'years')} earlier"
    return f"{with_interval(estimate, lower, upper, '.1f', 'years')} later"


def _answer(study: Study, results: CohortResults, vague: list[str]) -> str:
    cohort, timeline = study.inputs.cohort, results.timeline
    people, assay = f"In {len(results.people):,} people", cohort.assay
    if not people_move(results):
        return (
            f"{people}, {marker(assay)} shows no clear change along a curve, so these data cannot date "
            "positivity."
        )
    if not timeline.datable:
        return (
            f"{people}, {marker(assay)} does not pass {amount(timeline.threshold, assay)} on its course, so "
            "positivity cannot be dated."
        )
    reached = timeline.levels[np.isfinite(timeline.levels["years_upper"])]
    level, start = reached.iloc[(2 * len(reached)) // 3], f"positivity ({amount(timeline.threshold, assay)})"
    answer = (
        f"{people}, {marker(assay)} takes "
        f"{with_interval(*limits(level, 'years'), style='.1f', unit='years')} to go from {start} to "
        f"{amount(level['level'], assay)}."
    )
    if level["level"] == timeline.threshold:
        answer = (
            f"{people}, {marker(assay)} changes by {with_interval(*limits(level, 'rate'))} a year at {start}."
        )
    if cohort.apoe4_varies and "apoe4_shift" not in vague:
        answer += (
            " Each APOE4 allele makes positivity "
            f"{_shift(*results.fit.summary().loc['apoe4_shift', LIMITS])}."
        )
    return f"{answer} Ranges are 95% intervals."


def _never(summary: pd.DataFrame) -> str:
    if "never_share" not in summary.index:
        return "The data show no sign of people who never accumulate."
    never = summary.loc["never_share"]
    # The prior keeps this share off zero, so a lower limit near zero says nothing.
    if never["lower"] < 0.05:
        return f"At most {never['upper']:.0%} never accumulate."
    return f"An estimated {with_interval(*ends(never), style='.0%')} never accumulate."


def findings(study: Study, results: CohortResults) -> list[str]:
    fit, design = results.fit, results.fit.model.design_for(study.inputs.cohort)
    summary, vague = fit.summary()[LIMITS], uninformed(fit.posterior, fitted_priors(fit, design))
    found = [_answer(study, results, vague)]
    if people_move(results) and results.timeline.datable:
        first = results.timeline.onsets.iloc[0]
        who = "" if np.isnan(first["alleles"]) else f" and have {genotype(first['alleles'])}"
        found.append(
            f"Those who accumulate{who} turn positive at a median age of "
            f"{with_interval(*limits(first, 'age'), style='.0f')}. {_never(summary)}"
            + " These describe the cohort as recruited."
            * (not design.by_diagnosis and not design.screen)
        )
        for term, words in covariate_words(design).items():
            effects = []
            if f"onset:{term}" in summary.index.difference(vague):
                effects.append(f"onset is {_shift(*summary.loc[f'onset:{term}'])}")
            if f"speed:{term}" not in vague:
                change = ends(np.expm1(summary.loc[f"speed:{term}"]))
                effects.append(f"speed changes by {with_interval(*change, style='+.1%')}")
            found += [f"{words[0].upper()}{words[1:]}, {', and '.join(effects)}."] * bool(effects)
    found.append(
        "Ages and forecasts come from "
        f"{CURVES[fit.model.shape]}{', as the settings ask' * (study.settings.curve != 'auto')}. The "
        f"amyloid-calcium feedback {FEEDBACK[fit.feedback_standing]}. Calcium was not measured."
    )
    if truth := study.inputs.truth:
        held = planted_held(fit.sde.posterior.summary(), truth.parameters)
        found.append(
            f"Feedback made these data, and its fit's intervals hold {held.eq('yes').sum()} of the "
            f"{held.count()} planted values."
        )
    return found


def planted_held(summary: pd.DataFrame, planted: dict[str, float]) -> pd.Series:
    values = pd.Series(planted).reindex(summary.index)
    return (
        values.between(summary["lower"], summary["upper"])
        .map({True: "yes", False: "no"})
        .where(values.notna())
    )
