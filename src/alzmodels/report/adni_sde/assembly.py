"""The group-level report."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.progression.design import Design
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, TABLE_1
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.adni_sde import cohort_sections, paper_sections
from alzmodels.report.adni_sde.estimates import headline, metrics
from alzmodels.report.adni_sde.findings import findings as cohort_findings
from alzmodels.report.adni_sde.verdicts import verdicts
from alzmodels.report.adni_sde.wording import CURVES, PAPER, RATES, SDE_TERMS, TITLE, marker
from alzmodels.report.document import Block, Listing, Picture, Report, Section
from alzmodels.report.numbers import listed, number, with_interval
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.study import NewPeople, Study


def build_report(study: Study | NewPeople, estimates: pd.DataFrame, pictures: list[Picture]) -> Report:
    inputs, cohort = study.inputs, study.inputs.cohort
    files = {"data": inputs.data, "demographics": inputs.demographics, "model": study.settings.model}
    flow = cohort.flow.set_axis(["Step", "People left", "Rows left"], axis=1)
    included = Section(
        "Who was included",
        [" ".join([*cohort.notes, _completeness(cohort)]), Listing("Flow of participants", flow)],
    )
    report = Report(
        title=TITLE,
        subtitle=f"The course of {marker(cohort.assay)}, and a test of the amyloid-calcium feedback model "
        f"of {PAPER}",
        settings=study.settings,
        findings=[],
        verdicts=verdicts(study),
        sections=[included],
        estimates=estimates,
        inputs={role: [path] for role, path in files.items() if path},
    )
    if isinstance(study, NewPeople):
        return _of_new_people(report, study)
    by_name = {picture.name: picture for picture in pictures}
    draws = pd.DataFrame(study.posterior.pooled, columns=list(study.posterior.names))
    tables, caveat = {"noise_sweep": study.dynamics.sweep}, ""
    if results := study.default:
        findings, sections = (
            cohort_findings(study, results),
            cohort_sections.sections(study, results, by_name),
        )
        for name in SDE_TERMS:  # from a fit of its own where the free curve is in use
            draws[name] = np.resize(results.fit.sde.posterior[name], len(draws))
        draws["level"] = cohort.assay.from_signal(draws["level"].to_numpy())
        draws = draws.drop(columns=[] if cohort.apoe4_varies else "apoe4_shift")
        tables |= {"treatments": results.what_if.prevention, "course": results.timeline.path}
        if results.fit.feedback_standing == "worse":
            caveat = "The calcium and treatment results rest on a feedback course that these data reject."
    elif study.paper:
        findings, sections = (
            paper_sections.findings(study, study.paper),
            paper_sections.sections(study.paper, by_name),
        )
    equations, methods = (
        Section("The equations alone", _dynamics(study.dynamics, by_name)),
        Section("Methods", _methods(study)),
    )
    return replace(
        report,
        findings=findings,
        sections=[*sections, equations, included, methods],
        metrics=metrics(study),
        tables=tables | {"posterior": draws},
        caveat=caveat,
        headline=headline(estimates),
    )


def _of_new_people(report: Report, study: NewPeople) -> Report:
    people, assay = study.placement.people, study.inputs.cohort.assay
    count = f"{len(people):,} people were" if len(people) > 1 else "One person was"
    findings = [
        f"{count} placed on a saved fit of {marker(assay)}. Each one's age at positivity and forecasts are "
        "in participants.html."
    ]
    if len(people) < SMALLEST_GROUP:
        findings.append(
            f"This page may be shared, so it withholds all results of fewer than {SMALLEST_GROUP} people."
        )
    elif people["chance_positive"].notna().all():
        findings.append(
            f"{people['chance_positive'].mean():.0%} are expected to be positive by their last visit."
        )
    findings.append(f"Nothing was fitted. Ages and forecasts come from {CURVES[study.fit.model.shape]}.")
    caveat = "The results hold only if these people are like those of the fit, and were measured alike."
    subtitle = f"New people's {marker(assay)}, placed on the course of an earlier cohort"
    return replace(
        report, subtitle=subtitle, findings=findings, caveat=caveat, headline={"people": len(people)}
    )


def _completeness(cohort: Cohort) -> str:
    if len(cohort.first_visits) < SMALLEST_GROUP:
        return ""
    censored, untyped = (cohort.visits["censored"] != 0).sum(), cohort.first_visits["apoe4"].isna().sum()
    lacking = cohort.covariates.reindex(cohort.first_visits["person"]).isna().any(axis=1).sum()
    sentences = {
        f"{counted(censored, 'value lies', 'values lie')} beyond the assay's limits.": censored,
        f"{counted(untyped, 'person has', 'people have')} no APOE genotype.": untyped,
        f"The mean stands in where {counted(lacking, 'person lacks', 'people lack')} a covariate.": lacking,
    }
    return " ".join(sentence for sentence, count in sentences.items() if count)


def _allowances(design: Design) -> str:
    columns = list(dict.fromkeys(covariate.column for covariate in design.covariates))
    recruited = ["baseline diagnosis"] * design.by_diagnosis + [
        "an abnormal first value (the cohort was screened)"
    ] * bool(design.screen)
    tracers = [name.upper() for name in design.tracers]
    sentences = [
        f"Onset and log speed depended on {listed(columns)}." * bool(columns),
        f"A label that fewer than {SMALLEST_GROUP} people had was pooled with the commonest."
        * any(c.label for c in design.covariates),
        f"The likelihood was conditional on {listed(recruited)}, to allow for recruitment." * bool(recruited),
        f"{listed(tracers[1:])} had a shift and a gain against {tracers[0]}." if len(tracers) > 1 else "",
    ]
    return " ".join(filter(None, sentences))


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
        f"This section uses no data. V2 is the rate at which calcium enters cells. With {source}, the "
        f"number of stable states is {stable[HEALTHY_INFLUX]} at V2 = {HEALTHY_INFLUX:g} and "
        f"{stable[rates.V2]} at V2 = {rates.V2:g}. After the step between them, the noise-free path "
        f"{switch}. Divide model years by the clock for a person's years. Amyloid cannot rise above "
        f"{number((rates.V1 + rates.Va) / rates.k1)} nM except by noise. The long-run skewness is "
        f"{dynamics.law.moments(0)[2]:.2f} for amyloid and {dynamics.law.moments(1)[2]:.2f} for calcium; a "
        "normal law has none.",
        pictures["switch"],
        Listing(
            "Fixed points",
            points.assign(stable=points["stable"].map({True: "stable", False: "saddle"})).set_axis(
                [
                    "Calcium entry V2",
                    "Amyloid (nM)",
                    "Calcium (nM)",
                    "Fast eigenvalue",
                    "Slow eigenvalue",
                    "Kind",
                ],
                axis=1,
            ),
        ),
        Listing(
            "Tipping points, where a steady state appears or vanishes. One at a negative value cannot be "
            "reached",
            dynamics.folds.replace({"parameter": RATES}).set_axis(
                ["Parameter", "Value", "Amyloid (nM)"], axis=1
            ),
        ),
        pictures["noise"],
    ]
    passages = [
        {
            "Calcium entry V2": row.V2,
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
    by = "NUTS (PyMC and nutpie)" if study.settings.sampler.nuts else "Hamiltonian Monte Carlo"
    sampler = f" The posterior was sampled by {by}, with {chains} chains of {draws} draws."
    if study.paper:
        recipe = (
            "As published, CSF values were read as A in nM, with Gaussian error round the ODE. Each "
            "patient started at the mean of their values, with no calcium, and censored values stood at "
            "their limit. The paper's Normal(0, 10) priors allow negative rates, so log-normal priors "
            "centred on its Table 1 were used."
        )
        return [equations + recipe + sampler]
    assert study.default
    cohort, model = study.inputs.cohort, study.default.fit.model
    genotype = " that depended on the APOE4 count (the cohort's mean where unknown)" * cohort.apoe4_varies
    return [
        f"Values of {marker(cohort.assay)}{', in logs,' * cohort.assay.in_logs} were modelled as one "
        f"course, which each person either never began, or began at a normally distributed age{genotype} "
        "and followed at a log-normal speed of their own. Each had a lasting offset and a random wander. "
        "Measurement errors were a mixture of a usual and a wide Gaussian, whose SD changed with the "
        "level, and censored values entered as bounds. " + _allowances(model.design_for(cohort)),
        "Two courses were fitted. One was a smooth free curve. The other was the feedback model of "
        f"{PAPER}. {equations}V2 stepped from 4 to {study.settings.triggered_influx:g} at onset, and one "
        "clock multiplied all rates. The courses were compared by five-fold cross-validation over people, "
        f"on later visits given the first. Ages and forecasts came from {CURVES[model.shape]}. Everything "
        f"personal was integrated out numerically.{sampler}",
    ]
