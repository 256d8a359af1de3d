"""The group-level report."""

import pandas as pd

from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, TABLE_1
from alzmodels.report.adni_sde import cohort_sections, paper_sections
from alzmodels.report.adni_sde.estimates import metrics
from alzmodels.report.adni_sde.verdicts import verdicts
from alzmodels.report.adni_sde.wording import TITLE
from alzmodels.report.document import Block, Listing, Picture, Report, Section
from alzmodels.report.numbers import number, with_interval
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.study import Study


def build_report(study: Study, estimates: pd.DataFrame, pictures: list[Picture]) -> Report:
    by_name, inputs = {picture.name: picture for picture in pictures}, study.inputs
    draws = pd.DataFrame(study.posterior.pooled, columns=list(study.posterior.names))
    tables = {"posterior": draws, "noise_sweep": study.dynamics.sweep}
    if results := study.default:
        findings, sections = (
            cohort_sections.findings(study, results),
            cohort_sections.sections(study, results, by_name),
        )
        draws["level"] = inputs.cohort.assay.from_signal(draws["level"].to_numpy())
        tables["treatments"] = results.what_if.prevention
    elif study.paper:
        findings, sections = (
            paper_sections.findings(study, study.paper),
            paper_sections.sections(study.paper, by_name),
        )
    flow = inputs.cohort.flow.set_axis(["Step", "People left", "Rows left"], axis=1)
    return Report(
        title=TITLE,
        settings=study.settings,
        findings=findings,
        verdicts=verdicts(study),
        sections=[
            *sections,
            Section("The equations alone", _dynamics(study.dynamics, by_name)),
            Section(
                "Who was included",
                [
                    " ".join([*inputs.cohort.notes, _completeness(study)]),
                    Listing("Flow of participants", flow),
                ],
            ),
            Section("Methods", _methods(study)),
        ],
        estimates=estimates,
        inputs={"data": [inputs.data]}
        | ({"demographics": [inputs.demographics]} if inputs.demographics else {}),
        metrics=metrics(study),
        tables=tables,
    )


def _completeness(study: Study) -> str:
    cohort = study.inputs.cohort
    censored, untyped = (cohort.visits["censored"] != 0).sum(), cohort.first_visits["apoe4"].isna().sum()
    return f"{censored:,} values are censored, and {untyped:,} people have no APOE genotype."


def _dynamics(dynamics: Dynamics, pictures: dict[str, Picture]) -> list[Block]:
    rates, points = dynamics.rates, dynamics.fixed_points
    stable = points.groupby("V2")["stable"].sum()
    source = "the paper's Table 1" if rates == TABLE_1 else "the rates in the settings"
    switch = (
        "never switches"
        if pd.isna(dynamics.switch_years)
        else f"switches after {number(dynamics.switch_years)} model years"
    )
    blocks: list[Block] = [
        f"With {source}, the number of stable states is {stable[HEALTHY_INFLUX]} at V2 = {HEALTHY_INFLUX:g} "
        f"and {stable[rates.V2]} at V2 = {rates.V2:g}. After the step between them, the ODE {switch}. "
        "Divide model years by the clock for a person's years. Amyloid cannot rise above "
        f"{number((rates.V1 + rates.Va) / rates.k1)} nM except by noise. The long-run skewness is "
        f"{dynamics.law.moments(0)[2]:.2f} for amyloid and {dynamics.law.moments(1)[2]:.2f} for calcium; a "
        "normal law has none.",
        pictures["switch"],
        Listing(
            "Fixed points",
            points.assign(stable=points["stable"].map({True: "stable", False: "saddle"})).set_axis(
                ["V2", "Amyloid (nM)", "Calcium (nM)", "Fast eigenvalue", "Slow eigenvalue", "Kind"], axis=1
            ),
        ),
        Listing(
            "Folds. One at a negative value cannot be reached",
            dynamics.folds.set_axis(["Parameter", "Value", "Amyloid (nM)"], axis=1),
        ),
        pictures["noise"],
    ]
    passages = [
        {
            "V2": row.V2,
            "Mean (95%)": with_interval(row.mean, row.mean - 1.96 * row.se, row.mean + 1.96 * row.se),
            "By theory": number(row.theory),
            "Median": number(row.median),
            "Switched in the time simulated": f"{row.switched:.1%}",
            "Within 100 years": f"{row.within_100_years:.1%}",
        }
        for row in dynamics.passages.itertuples()
    ]
    if passages:
        caption = "Model years from health to the first passage of 3.5 nM"
        blocks.append(Listing(caption, pd.DataFrame(passages)))
    return blocks


def _methods(study: Study) -> list[Block]:
    chains, draws = study.posterior.draws.shape[:2]
    equations = (
        "Amyloid A and calcium C followed dA = (V1 + Va C^n / (K^n + C^n) - k1 A) dt + s1 A dB1 and "
        "dC = (V2 + kb A^m - k2 C) dt + sigma2 C dB2 (Ito), integrated by Euler-Maruyama. "
    )
    sampler = f" The posterior was sampled by NUTS (PyMC and nutpie), with {chains} chains of {draws} draws."
    if study.paper:
        recipe = (
            "As published, CSF values were read as A in nM, with Gaussian error round the ODE. Each "
            "patient started at the mean of their values, with no calcium, and censored values stood at "
            "their limit. The paper's Normal(0, 10) priors allow negative rates, so log-normal priors "
            "centred on its Table 1 were used."
        )
        return [equations + recipe + sampler]
    csf = study.inputs.cohort.biomarker == "csf"
    link = "Log CSF amyloid fell linearly with log A" if csf else "Centiloids rose linearly with A"
    genotype = " that depended on the APOE4 count (the cohort's mean where unknown)"
    return [
        f"{equations}Each person began in the healthy state, and V2 stepped from 4 to "
        f"{study.settings.triggered_influx:g} at a normally distributed age"
        f"{genotype * study.inputs.cohort.apoe4_varies}. One clock multiplied all rates. {link}, with an "
        "offset for each person and measurement error.",
        "Onset, offset and process noise were integrated out, through a mixture of Gaussian processes "
        "matched to simulated paths; censored values entered as bounds. The likelihood was tempered by a "
        f"sandwich estimate.{sampler} The fit was compared with a logistic curve and with no change, "
        "checked against cohorts simulated from it, and scored on held-out last visits.",
    ]
