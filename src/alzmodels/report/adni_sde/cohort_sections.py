"""The report's sections on the default method."""

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.report.adni_sde.estimates import LIMITS
from alzmodels.report.adni_sde.findings import FEEDBACK, planted_held
from alzmodels.report.adni_sde.wording import (
    CURVES,
    FORECASTERS,
    STYLES,
    TREATMENTS,
    ends,
    genotype,
    in_assay_unit,
    limits,
    parameter_labels,
)
from alzmodels.report.document import Block, Listing, Picture, Section
from alzmodels.report.numbers import decimals_for, number, with_interval
from alzmodels.studies.adni_sde.study import CohortResults, Study

_LEAST_TO_DESCRIBE = 20


def _parameters(study: Study, results: CohortResults, of_sde: bool) -> Listing:
    cohort, fit = study.inputs.cohort, results.fit
    labels, summary = (
        parameter_labels(fit.model.design_for(cohort)),
        (fit.sde if of_sde else fit).summary(),
    )
    shown = [
        name for name in labels if name in summary.index and (name != "apoe4_shift" or cohort.apoe4_varies)
    ]
    if of_sde:
        shown = [name for name in shown if name in sde_priors(cohort.assay).names]
    summary = summary.loc[shown]

    def described(table: pd.DataFrame) -> pd.Series:
        return in_assay_unit(table, cohort.assay, LIMITS)[LIMITS].apply(
            lambda row: with_interval(*ends(row), STYLES.get(row.name)), axis=1
        )

    table = pd.DataFrame({"Parameter": summary.index.map(labels), "Estimate (95%)": described(summary)})
    if of_sde and (truth := study.inputs.truth):
        planted = in_assay_unit(pd.DataFrame({"value": truth.parameters}), cohort.assay, ["value"])["value"]
        table["Planted"], table["Held"] = planted.map("{:g}".format), planted_held(summary, truth.parameters)
    if of_sde and results.abc:
        table["By simulation (ABC)"] = described(results.abc.summary.set_index("term"))
    return Listing("The feedback course's parameters" if of_sde else "The population", table.fillna(""))


def _timeline(study: Study, results: CohortResults) -> list[Block]:
    timeline, assay = results.timeline, study.inputs.cohort.assay
    if not timeline.datable:
        return []
    levels = [
        {
            f"Level ({assay.unit})": f"{row['level']:g}",
            "Years from positivity (95%)": _years_to(row) if row["level"] != timeline.threshold else "0",
            "Change a year (95%)": with_interval(*limits(row, "rate")),
        }
        for _, row in timeline.levels.iterrows()
    ]
    onsets = [
        {
            "People with": genotype(row["alleles"]),
            "Median age (95%)": with_interval(*limits(row, "age"), style=".1f"),
        }
        for _, row in timeline.onsets.iterrows()
    ]
    blocks: list[Block] = [
        Listing("The course of a person of typical speed", pd.DataFrame(levels)),
        Listing("Age at positivity of those who accumulate, if they live that long", pd.DataFrame(onsets)),
    ]
    if study.inputs.cohort.first_visits["apoe4"].nunique() > max(len(onsets), 1):
        blocks.append("A genotype that too few people have is withheld.")
    return blocks


def _years_to(row: pd.Series) -> str:
    if np.isfinite(row["years_upper"]):
        return with_interval(*limits(row, "years"), style=".1f")
    return f"{row['years_lower']:.1f} or more, if ever" if np.isfinite(row["years_lower"]) else "not reached"


def _people(study: Study, results: CohortResults) -> list[Block]:
    people, assay = results.people, study.inputs.cohort.assay
    blocks: list[Block] = [
        "participants.html describes each person, and draws everyone's own path on the scale of years from "
        "positivity. Beside it are each person's estimates (people.csv), the years positive at each visit "
        "(visits.csv), and draws that carry their uncertainty into later analyses (positivity_draws.csv)."
    ]
    positive = people[people["chance_positive"] > 0.5]
    if len(positive) >= _LEAST_TO_DESCRIBE:
        width = (positive["positivity_age_upper"] - positive["positivity_age_lower"]).median()
        blocks.append(
            f"{people['chance_positive'].mean():.0%} of people are expected to be positive by their last "
            f"visit. Among them, the 95% interval for the age at positivity typically spans {width:.0f} "
            "years."
        )
    if truth := study.inputs.truth:
        held = truth.share_held(people)
        blocks.append(
            f"The 95% intervals hold {held['midpoint_age']:.1%} of people's planted midpoint ages, and "
            f"{held['burden']:.1%} of their planted places on the curve."
        )
    if not (scores := results.forecast_scores).empty:
        style = decimals_for(scores["mae"].min() / 3)
        excess = [
            with_interval(x, x - 1.96 * se, x + 1.96 * se, style)
            for x, se in scores[["excess", "excess_se"]].to_numpy()[1:]
        ]
        table = {
            "Forecast": scores["forecaster"].map(FORECASTERS),
            "Mean absolute error": [number(x, style) for x in scores["mae"]],
            "More than this model's (95%)": ["", *excess],
            "Root mean square error": [number(x, style) for x in scores["rmse"]],
            "95% intervals that hold": scores["coverage"].map("{:.1%}".format),
            "Their mean width": [number(x, style) for x in scores["width"]],
        }
        caption = f"Forecasts of {scores['held_out'][0]:,} held-out last visits ({assay.unit})"
        blocks.append(Listing(caption, pd.DataFrame(table)))
    return blocks


def _feedback(study: Study, results: CohortResults) -> list[Block]:
    rivals = [
        {
            "Against": CURVES[row.rival].capitalize(),
            "Gain of the feedback course (95%)": with_interval(
                row.gain, row.gain - 1.96 * row.se, row.gain + 1.96 * row.se, "+.1f"
            ),
        }
        for row in results.checks.rivals.itertuples()
    ]
    blocks: list[Block] = [
        f"The feedback course {FEEDBACK[results.fit.feedback_standing]}. Each curve was given the same "
        "account of people and errors, fitted to four fifths of the people, and scored on the later visits "
        "of the rest.",
        Listing("The log chance of held-out visits; a positive gain favours feedback", pd.DataFrame(rivals)),
        _parameters(study, results, of_sde=True),
        "The clock is how many times faster the course runs than the paper's rates. The midpoint is 3.5 nM "
        "of model amyloid, some years after positivity. Amyloid alone cannot give calcium in nM or the "
        "shape of the feedback, so the other rates stay at the paper's values."
        + " These intervals come from a Gaussian approximation, as this course is not the one in use."
        * bool(results.fit.feedback),
    ]
    if results.abc:
        blocks.append(
            "Approximate Bayesian computation (ABC) fits the equations to summary statistics of "
            f"{results.abc.people:,} people, as if they differed only in onset. "
            "It is a check, and not the result."
            + " The two fits need not agree here, since the equations do not describe this cohort."
            * (results.fit.feedback_standing == "worse")
        )
    return blocks


def _treatment(study: Study, results: CohortResults, picture: Picture) -> list[Block]:
    options, what_if = study.settings.treatment, results.what_if
    prevention = [
        {
            "Treatment": TREATMENTS[arm["treatment"]],
            "Dose": f"{arm['dose']:.0%}",
            "Chance of switching (95%)": with_interval(*limits(arm, "chance"), style=".0%"),
            "Mean delay in years (95%)": with_interval(*limits(arm, "delay_years")) if arm["dose"] else "",
        }
        for _, arm in what_if.prevention.query("chosen").iterrows()
    ]
    doses = what_if.reversal.set_index("treatment").map(
        lambda dose: "no dose works" if np.isnan(dose) else f"{dose:.0%}"
    )
    years, fewest, most = what_if.reversal_years
    doses.columns = pd.Index(["Alone", "With calcium entry back at its healthy rate"])
    return [
        "These are the predictions of the feedback equations, not evidence about any drug. To switch is to "
        "pass the midpoint of the course. The intervals "
        "carry the uncertainty of the fitted parameters only; the feedback itself is assumed."
        + " These data reject that feedback, so the predictions do not describe this cohort."
        * (results.fit.feedback_standing == "worse"),
        Listing(
            f"People who have not switched by age {options.age:g}, treated and followed for "
            f"{options.years:g} years",
            pd.DataFrame(prevention),
        ),
        picture,
        Listing(
            "The least dose that brings someone on the plateau back",
            doses.rename(index=TREATMENTS).reset_index(names="Treatment"),
        ),
        "These doses follow from the equations' fixed shape, so the data hardly bear on them. For calcium "
        "noise, it is the dose that makes the long-run odds of being below the midpoint even. At twice the "
        "least rise in clearance, the plateau falls below the midpoint in "
        f"{with_interval(years, fewest, most, unit='years')}.",
    ]


def predictive_listing(
    table: pd.DataFrame, caption: str = "Changes between visits, observed and simulated from the fit"
) -> Listing:
    simulated = [with_interval(*row) for row in table[["expected", "lower", "upper"]].to_numpy()]
    columns = {
        "Statistic": table["statistic"].map(lambda name: name[0].upper() + name[1:]),
        "Observed": table["observed"].map(number),
        "Simulated (95%)": simulated,
    }
    return Listing(caption, pd.DataFrame(columns | {"SDs apart": table["z"].map("{:+.1f}".format)}))


def _changes(table: pd.DataFrame, assay: Assay) -> list[Block]:
    """Show the check's statistics in the marker's unit. It holds them in spans, and spreads in logs."""
    if table.empty:
        return []
    shown, columns = table.copy(), ["observed", "expected", "lower", "upper"]
    spreads = table["bears_on"] == "intervals"
    shown.loc[spreads, columns] = np.exp(table.loc[spreads, columns])
    shown[columns] *= assay.span * (100 if assay.in_logs else 1)
    note = (
        "Each person's later visits were simulated from their first alone. Changes count as positive when "
        f"they are towards disease, and are in {'per cent' if assay.in_logs else assay.unit}. "
        "A spread is an SD."
    )
    return [note, predictive_listing(shown)]


def sections(study: Study, results: CohortResults, pictures: dict[str, Picture]) -> list[Section]:
    terms = (
        "Onset is when a person reaches a set point on the course: at or near positivity on the free curve, "
        "and the midpoint on the feedback course. An offset is how much higher or lower a person always "
        "reads than a typical person at the same stage."
    )
    course = [
        pictures["course"],
        *_timeline(study, results),
        _parameters(study, results, of_sde=False),
        terms,
    ]
    checks = _changes(results.checks.predictive, study.inputs.cohort.assay)
    return [
        Section("The course", course),
        Section("People and forecasts", _people(study, results)),
        Section("Checks of the fit", [*checks, pictures["posterior"]]),
        Section("Is there calcium feedback?", _feedback(study, results)),
        Section(
            "What if: the feedback model's predictions", _treatment(study, results, pictures["treatment"])
        ),
    ]
