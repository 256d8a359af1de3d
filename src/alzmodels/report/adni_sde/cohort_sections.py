"""The report's account of the default method."""

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.inference.priors import cohort_priors
from alzmodels.report.adni_sde.estimates import LIMITS, derived_quantities
from alzmodels.report.adni_sde.verdicts import SURPRISING_Z, standing, uninformed, width_over_prior
from alzmodels.report.adni_sde.wording import FORECASTERS, TREATMENTS, in_assay_unit, limits, parameter_label
from alzmodels.report.document import Block, Listing, Picture, Section
from alzmodels.report.numbers import number, with_interval
from alzmodels.studies.adni_sde.study import CohortResults, Study
from alzmodels.synthetic.amyloid import PlantedTruth


def findings(study: Study, results: CohortResults) -> list[str]:
    cohort, posterior = study.inputs.cohort, results.fit.posterior
    summary, derived = posterior.summary()[LIMITS], derived_quantities(study, results)
    vague = uninformed(posterior, cohort_priors(cohort.biomarker))
    if standing(results, "no_change") != "better":
        return [
            f"In {len(results.people):,} people, these data do not show change along a curve, so they "
            "cannot date it.",
            f"The fitted clock, {with_interval(*summary.loc['clock'])} (95% interval), and all that follows "
            "from it rest on the model's assumptions.",
        ]
    found = []
    if results.checks.predictive["z"].abs().max() >= SURPRISING_Z:
        found.append(
            "The model misses features of these data, so its estimates are less sure than their intervals "
            "say."
        )
    if "clock" in vague:
        found.append("These data say little about the clock. What follows rests largely on its prior.")
    found.append(
        f"In {len(results.people):,} people with {len(cohort.visits):,} values, the clock is "
        f"{with_interval(*summary.loc['clock'])}: the course runs that many times faster than the paper's "
        "rates. Ranges are 95% intervals."
    )
    found.append(
        f"Amyloid takes {with_interval(*derived.loc['rise_years'])} years to go from a quarter to nine "
        "tenths of the way to its plateau. Meanwhile the measurement "
        f"{'falls' if cohort.biomarker == 'csf' else 'rises'} by an average of "
        f"{with_interval(*derived.loc['change_per_year'])} {cohort.assay.unit} a year."
    )
    if cohort.apoe4_varies and "apoe4_shift" not in vague:
        found.append(
            f"Each APOE4 allele moves the course by {with_interval(*summary.loc['apoe4_shift'])} years; "
            "negative is earlier."
        )
    found.append(
        f"The feedback curve fits {standing(results, 'logistic')} than a logistic curve. Calcium was not "
        "measured: every calcium figure is implied by the model."
    )
    if truth := study.inputs.truth:
        held = _planted(summary, truth)["Held"].eq("yes").sum()
        found.append(
            f"The planted clock is {truth.parameters['clock']:g}. The intervals hold {held} of the "
            f"{len(summary)} planted values."
        )
    return found


def _planted(summary: pd.DataFrame, truth: PlantedTruth) -> pd.DataFrame:
    planted = pd.Series(truth.parameters)[summary.index]
    return pd.DataFrame(
        {
            "Planted": planted,
            "Held": np.where(planted.between(summary["lower"], summary["upper"]), "yes", "no"),
        }
    )


def _parameters(study: Study, results: CohortResults) -> Listing:
    assay, posterior = study.inputs.cohort.assay, results.fit.posterior
    summary = posterior.summary()

    def described(table: pd.DataFrame) -> list[str]:
        return [with_interval(*row) for row in in_assay_unit(table, assay, LIMITS)[LIMITS].to_numpy()]

    table = pd.DataFrame(
        {"Parameter": [parameter_label(name, assay) for name in summary.index]}, summary.index
    )
    table["Estimate (95%)"] = described(summary)
    if truth := study.inputs.truth:
        table = table.join(in_assay_unit(_planted(summary, truth), assay, ["Planted"]))
    if results.abc:
        table["By ABC"] = described(results.abc.summary.set_index("term"))
    table["Width over prior"] = width_over_prior(posterior, cohort_priors(assay.biomarker)).map(
        "{:.2f}".format
    )
    table["R-hat"] = summary["r_hat"].map("{:.3f}".format)
    table["Effective draws"] = summary["effective_draws"].round().astype(int)
    if not study.inputs.cohort.apoe4_varies:
        table = table.drop("apoe4_shift")
    return Listing("Population parameters" + ", planted against recovered" * bool(truth), table)


def _people(study: Study, results: CohortResults) -> list[Block]:
    people, assay = results.people, study.inputs.cohort.assay
    blocks: list[Block] = [
        "participants.html and people.csv give each person's age at amyloid positivity, place on the "
        "curve, forecasts and model-implied calcium, with intervals. Those who are on a plateau at every "
        "visit have wide intervals, which come mostly from the population and may reach back to birth or "
        "beyond any lifespan."
    ]
    if people["positivity_age"].notna().all():
        width = (people["positivity_age_upper"] - people["positivity_age_lower"]).quantile([0.1, 0.5])
        blocks.append(
            f"With the threshold at {study.settings.threshold or assay.threshold:g} {assay.unit}, "
            f"{people['chance_positive'].mean():.0%} are expected to be positive by their last visit. The "
            f"interval for the age at positivity spans under {width[0.1]:.0f} years in a tenth of people, "
            f"and under {width[0.5]:.0f} in half."
        )
    if truth := study.inputs.truth:
        held = truth.share_held(people)
        blocks.append(
            f"The 95% intervals hold {held['midpoint_age']:.1%} of people's planted midpoint ages, and "
            f"{held['burden']:.1%} of their planted places on the curve."
        )
    if not (scores := results.forecast_scores).empty:
        table = {
            "Forecast": scores["forecaster"].map(FORECASTERS),
            "Mean absolute error": scores["mae"],
            "Over this model's (95%)": [
                "",
                *(
                    with_interval(x, x - 1.96 * se, x + 1.96 * se)
                    for x, se in scores[["excess", "excess_se"]].to_numpy()[1:]
                ),
            ],
            "Root mean square error": scores["rmse"],
            "95% intervals that hold": scores["coverage"].map("{:.1%}".format),
            "Their mean width": scores["width"],
        }
        blocks.append(
            Listing(
                f"Forecasts of {scores['held_out'][0]:,} held-out last visits, in {assay.unit}",
                pd.DataFrame(table),
            )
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
        lambda dose: "no dose" if np.isnan(dose) else f"{dose:.0%}"
    )
    doses.columns = pd.Index(["Alone", "With calcium entry back at its healthy rate"])
    return [
        "These are the predictions of the fitted equations, not evidence about any drug. The intervals "
        "carry the uncertainty of the fitted parameters only; the feedback itself is assumed.",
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
        f"{with_interval(*what_if.reversal_years)} years.",
    ]


def _checks(results: CohortResults) -> list[Block]:
    blocks: list[Block] = [
        predictive_listing(results.checks.predictive),
        f"Intervals are {number(results.fit.model.power**-0.5)} times as wide as the likelihood alone would "
        "make them, to allow for its approximation of the SDE and for people who differ more than it "
        "expects.",
    ]
    if abc := results.abc:
        blocks += [
            f"ABC sees only summary statistics of {abc.people:,} people, so it is a check and not the "
            "result. Its draws are independent: R-hat and divergences, which describe Markov chains, do "
            "not apply.",
            Listing(
                "ABC-SMC. Proposals that fail the screen are mostly not simulated",
                abc.posterior.generations.rename(columns=lambda name: name.replace("_", " ").capitalize()),
            ),
        ]
    return blocks


def predictive_listing(table: pd.DataFrame) -> Listing:
    simulated = [with_interval(*row) for row in table[["expected", "lower", "upper"]].to_numpy()]
    columns = {
        "Statistic": table["statistic"],
        "Observed": table["observed"].map(number),
        "Simulated (95%)": simulated,
    }
    return Listing(
        "Posterior predictive check", pd.DataFrame(columns | {"SDs apart": table["z"].map("{:+.1f}".format)})
    )


def sections(study: Study, results: CohortResults, pictures: dict[str, Picture]) -> list[Section]:
    unknowable = (
        "Amyloid alone cannot give calcium in nM, nor the shape of the feedback: n, m, K, kb, k2, V1/Va "
        "and sigma2 are fixed at the paper's Table 1. The midpoint is 3.5 nM of model amyloid, which comes "
        "after positivity."
    )
    return [
        Section(
            "The cohort's course",
            [pictures["course"], _parameters(study, results), unknowable, pictures["posterior"]],
        ),
        Section("People and forecasts", _people(study, results)),
        Section("What if: the model's predictions", _treatment(study, results, pictures["treatment"])),
        Section("Checks of the fit", _checks(results)),
    ]
