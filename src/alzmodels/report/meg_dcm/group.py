"""The group analyses' part of the report and of the participants' page."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from alzmodels.report.document import Block, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm import group_words as words
from alzmodels.report.meg_dcm.group_estimates import tested_effects
from alzmodels.report.meg_dcm.group_figures import draw_group, draw_people
from alzmodels.report.meg_dcm.withholding import shareable_groups, withheld_effects, withholding_notes
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

__all__ = ["GroupPart", "draw_group", "group_part", "group_people"]


@dataclass(frozen=True)
class GroupPart:
    """What the group analyses add to each part of a `Report`."""

    findings: list[str]
    verdicts: list[Verdict]
    sections: list[Section]
    exclusions: list[Block]
    methods: list[str]
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]


def group_part(
    results: GroupResults, power: PowerCurve | None, pictures: Sequence[Picture], settings: MegDcmSettings
) -> GroupPart:
    """Put the results into words and tables. ``pictures`` are those of `draw_group`."""
    results = shareable_groups(results)
    analyses = results.analyses
    findings = [words.finding(result, settings) for result in analyses]
    findings += [f"No {name} result. {reason}" for name, reason in results.skipped.items()]
    sections = [
        _section(result, picture, settings) for result, picture in zip(analyses, pictures, strict=False)
    ]
    tables = {
        f"group_{name}": pd.concat(
            [getattr(one.answer, name).assign(analysis=one.design.name) for one in analyses]
        )
        for name in ("effects", "models", "spreads")
        if analyses
    }
    if power is not None:
        findings.append(words.power_finding(power))
        sections.append(
            Section(
                "Trial planner", [words.power_assumptions(power), pictures[-1], Listing("Power", power.power)]
            )
        )
        tables["planner_trials"] = power.trials
    metrics = {
        f"{result.design.name}/{name}": float(value)
        for result in analyses
        for name in ("rounds", "settled", "dispersion", "misfit")
        if (value := getattr(result.answer, name)) is not None
    }
    return GroupPart(
        findings,
        list(words.group_verdicts(results, settings)),
        sections,
        [Listing("Recordings in each group analysis", _counts(analyses))] if analyses else [],
        [words.group_methods(results, settings)] if analyses else [],
        metrics,
        tables,
    )


def group_people(
    results: GroupResults, manifest: pd.DataFrame, settings: MegDcmSettings
) -> tuple[list[Section], dict[str, pd.DataFrame]]:
    """Return each person's place in each analysis, for the participants' page."""
    if not results.analyses:
        return [], {}
    who = manifest[["participant", "session"]].reset_index(drop=True)
    frames = []
    for result in results.analyses:
        design = result.design
        used = result.answer.recordings.set_axis(design.rows).assign(status="used")
        left_out = {"no fit": result.unfitted, "missing covariate": design.incomplete}
        rows = pd.concat(
            [used, *(pd.DataFrame({"status": why}, rows) for why, rows in left_out.items() if rows.size)]
        )
        frames.append(
            who.assign(analysis=design.name).join(rows[["status", *used.columns[:-1]]], how="inner")
        )
    table = pd.concat(frames, ignore_index=True)
    blocks: list[Block] = [draw_people(result, settings) for result in results.analyses]
    if len(
        excluded := table.loc[table["status"] != "used", ["analysis", "participant", "session", "status"]]
    ):
        blocks.append(Listing("Left out of a group analysis", excluded))
    blocks += withheld_effects(results)
    return [Section("People in the group analyses", blocks)], {"group_recordings": table}


def _section(result: AnalysisResult, picture: Picture, settings: MegDcmSettings) -> Section:
    design, answer = result.design, result.answer
    columns = [
        "term",
        "estimate",
        "lower",
        "upper",
        "probability",
        "averaged",
        "averaged_sd",
        "presence",
        "planted",
    ]
    effects = tested_effects(result, settings)[columns].dropna(axis=1, how="all")
    effects = effects.round(dict.fromkeys(("averaged", "averaged_sd", "presence"), 4))  # often all but zero
    caption = (
        f"Effects, {design.unit}, as log scalings (+0.1 is about +10%). 'probability' is that of the sign. "
        "'averaged' is over models, and 'presence' is the probability that the effect is there at all."
    )
    shown = answer.effects["covariate"].unique()
    tested = [name for name in design.question.tested if name in shown]
    text = " ".join([f"Design: {', '.join(shown)}. Tested: {', '.join(tested)}.", *withholding_notes(design)])
    if answer.elsewhere is not None:
        elsewhere = words.probability_text(answer.elsewhere)
        text += f" The probability of an effect on other parameters was 0.5 beforehand, and is {elsewhere}."
    title = f"Group analysis: {design.name}" + " (method=paper)" * (settings.method == "paper")
    return Section(title, [text, picture, Listing(caption, effects)])


def _counts(analyses: Sequence[AnalysisResult]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "analysis": result.design.name,
            "people": result.design.question.n_people,
            "recordings used": result.design.rows.size,
            "left out: no fit": result.unfitted.size,
            "left out: missing covariate": result.design.incomplete.size,
        }
        for result in analyses
    )
