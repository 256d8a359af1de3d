"""The group analyses' part of the report and of the participants' page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from alzmodels.dcm.group.questions import family_of
from alzmodels.report.document import Block, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm import group_words as words
from alzmodels.report.meg_dcm.group_estimates import (
    MEASURE_LABELS,
    headline_effects,
    headline_kind,
    tested_effects,
)
from alzmodels.report.meg_dcm.group_figures import draw_people
from alzmodels.report.meg_dcm.model_methods import group_methods
from alzmodels.report.meg_dcm.model_words import (
    capitalised,
    change_words,
    kind_words,
    parameter_words,
    percent_words,
    probability_words,
)
from alzmodels.report.meg_dcm.withholding import shareable_groups, withheld_effects, withholding_notes
from alzmodels.report.numbers import listed, with_interval
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.study import Study

_TABLES = ("effects", "common", "models", "spreads", "self_check")


@dataclass(frozen=True)
class GroupPart:
    """What the group analyses add to each part of a `Report`."""

    findings: list[str]
    skipped: list[str]
    caveat: str
    verdicts: list[Verdict]
    sections: list[Section]
    exclusions: list[Block]
    methods: list[str]
    headline: dict[str, float]
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]


def group_part(study: Study, pictures: Sequence[Picture]) -> GroupPart:
    """Put the results into words and tables. ``pictures`` are those of `draw_group`."""
    results, settings, power = shareable_groups(study.groups), study.settings, study.power
    analyses, labels = results.analyses, study.saved.labels if study.saved else {}
    findings = [words.finding(result, settings, labels) for result in analyses]
    sections = [
        _section(result, picture, settings, labels)
        for result, picture in zip(analyses, pictures, strict=False)
    ]
    tables = {
        f"group_{name}": pd.concat(
            [getattr(one.answer, name).assign(analysis=one.design.name) for one in analyses]
        )
        for name in _TABLES
        if analyses and getattr(analyses[0].answer, name) is not None
    }
    if power is not None:
        findings.append(words.power_finding(power))
        sections.append(
            Section("Trial planner", [words.power_assumptions(power, settings), pictures[-1], _power(power)])
        )
        tables["planner_trials"] = power.trials
    is_checked = bool(analyses) and analyses[0].answer.self_check is not None
    return GroupPart(
        findings=findings,
        skipped=[f"No {name} result from the model. {reason}" for name, reason in results.skipped.items()],
        caveat=words.trust_line(analyses[0]) if is_checked else "",
        verdicts=list(words.group_verdicts(results, settings)),
        sections=sections,
        exclusions=[Listing("Recordings in each group analysis", _counts(analyses))] if analyses else [],
        methods=[group_methods(study)] if analyses else [],
        headline=_headline(analyses[0], settings) if analyses else {},
        metrics={f"{one.design.name}/settled": float(one.answer.settled) for one in analyses},
        tables=tables,
    )


def _headline(result: AnalysisResult, settings: MegDcmSettings) -> dict[str, float]:
    answer, effects = result.answer, tested_effects(result, settings, common=result.answer.common is not None)
    blockades = effects.loc[effects["parameter"].map(family_of) == "blockade", "estimate"]
    numbers = {
        "p_any_change": answer.p_any_change,
        "blockade_effect": blockades.mean(),
        "blockade_probability": answer.models.set_index("model")["probability"].get("blockade"),
    }
    return {name: float(value) for name, value in numbers.items() if not pd.isna(value)}


def group_people(
    results: GroupResults, manifest: pd.DataFrame, settings: MegDcmSettings, labels: Mapping[str, str] = {}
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
    blocks: list[Block] = [draw_people(result, settings, labels) for result in results.analyses]
    if len(
        excluded := table.loc[table["status"] != "used", ["analysis", "participant", "session", "status"]]
    ):
        blocks.append(Listing("Left out of a group analysis", excluded.rename(columns=capitalised)))
    blocks += [
        f"Withheld from the report. {words.finding(one, settings, labels)}"
        for one in results.analyses
        if not one.design.shareable
    ]
    blocks += withheld_effects(results, labels)
    return [Section("People in the group analyses", blocks)], {"group_recordings": table}


def _section(
    result: AnalysisResult, picture: Picture, settings: MegDcmSettings, labels: Mapping[str, str]
) -> Section:
    design, answer = result.design, result.answer
    adjusted = f" It is adjusted for {listed(design.adjusted)}." * bool(design.adjusted)
    blocks: list[Block] = [
        " ".join(
            [
                f"{design.question.n_people} people gave {design.rows.size} recordings.{adjusted}",
                *withholding_notes(design),
            ]
        ),
        picture,
    ]
    common = tested_effects(result, settings, common=True)
    if common.empty:
        caption = "Each effect, and the probability that it is there at all, over the published search"
        blocks.append(_effects(caption, tested_effects(result, settings), labels))
    else:
        kinds = {headline_kind(result), *map(family_of, design.question.candidates)}
        caption = (
            "Each row is the mean change over all sources, supposing that this kind of parameter changes. "
            "Its interval is extended to zero unless a change has a probability of 0.95 or more. The other "
            "kinds are in estimates.csv"
        )
        blocks.append(_effects(caption, common[common["parameter"].isin(kinds)], labels))
        blocks.append(_effects("The same, place by place", headline_effects(result, settings), labels))
    if answer.self_check is not None:
        blocks += [_self_check(result), *words.blind_spots(answer.self_check)]
    return Section(design.title + ", by the published recipe" * (settings.method == "paper"), blocks)


def _effects(caption: str, effects: pd.DataFrame, labels: Mapping[str, str]) -> Listing:
    rows = [
        {
            "What": capitalised(parameter_words(row.parameter, labels)),
            "Comparison": row.unit,
            "Change (95% interval)": change_words(row.estimate, row.lower, row.upper, row.parameter),
            "As a logarithm": with_interval(row.estimate, row.lower, row.upper, "+z.3f"),
            "Probability that it changes": probability_words(row.presence),
        }
        | ({} if pd.isna(row.planted) else {"Planted logarithm": f"{row.planted:+z.3f}"})
        for row in effects.itertuples()
    ]
    if effects["unit"].nunique() > 1:
        return Listing(caption, pd.DataFrame(rows))
    return Listing(
        f"{capitalised(effects['unit'].iloc[0])}. {caption}", pd.DataFrame(rows).drop(columns="Comparison")
    )


def _self_check(result: AnalysisResult) -> Listing:
    """List every size for the blockade, and one for each other model that was sought."""
    check, first = result.answer.self_check, words.checked_model(result)
    assert check is not None
    others = (
        check.drop(first.index)
        .dropna(subset="recovered")
        .groupby("model", sort=False)
        .nth(words.REFERENCE_SIZE)
    )
    rows = [
        {
            "Planted in": capitalised(kind_words(row.model)),
            f"Size{words.per_unit(result.design)}": percent_words(row.size),
            "A change is found": f"{row.found:.0%}",
            "It is named": f"{row.named:.0%}",
            "Another is named": f"{row.misnamed:.0%}",
            "Looks most like": capitalised(kind_words(row.rival)) if row.found >= 0.5 else "",
            "Share of its size recovered": f"{row.recovered:z.0%}",
        }
        for row in pd.concat([first, others]).itertuples()
    ]
    caption = "What this study could find: effects planted in its recordings, with the design shuffled"
    return Listing(caption, pd.DataFrame(rows))


def _power(power: PowerCurve) -> Listing:
    rows = [
        (row.participants, MEASURE_LABELS[row.measure], with_interval(row.power, row.lower, row.upper, ".0%"))
        for row in power.power.itertuples()
    ]
    return Listing(
        "Power", pd.DataFrame(rows, columns=["People", "Success", "Share of trials (95% interval)"])
    )


def _counts(analyses: Sequence[AnalysisResult]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Analysis": result.design.title,
            "People": result.design.question.n_people,
            "Recordings used": result.design.rows.size,
            "Left out: no fit": result.unfitted.size,
            "Left out: missing covariate": result.design.incomplete.size,
        }
        for result in analyses
    )
