"""The group analyses' part of the report and of the participants' page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from alzmodels.dcm.group.effects import EFFECT_PRIOR_SDS
from alzmodels.dcm.group.questions import ALL, DECISIVE_PROBABILITY, NOWHERE
from alzmodels.report.document import Block, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm.group_estimates import (
    KIND_LABELS,
    MEASURE_LABELS,
    group_estimates,
    headline_effects,
    tested_effects,
)
from alzmodels.report.meg_dcm.group_figures import draw_group, draw_people
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

__all__ = ["GroupPart", "draw_group", "group_part", "group_people"]

_MAX_EFFECTS_QUOTED = 4
_FEW_PEOPLE = 10
_HIGH_DISPERSION = 2.0
_BARELY_NARROWED = 0.7  # posterior over prior SD
_MANY_LEFT_OUT = 0.2
_LIKELY = 0.9


@dataclass(frozen=True)
class GroupPart:
    """What the group analyses add to each part of a `Report`."""

    findings: list[str]
    verdicts: list[Verdict]
    sections: list[Section]
    exclusions: list[Block]
    methods: list[str]
    estimates: pd.DataFrame
    metrics: dict[str, float]
    tables: dict[str, pd.DataFrame]


def group_part(
    results: GroupResults, power: PowerCurve | None, pictures: Sequence[Picture], settings: MegDcmSettings
) -> GroupPart:
    """Put the results into words and tables. ``pictures`` are those of `draw_group`."""
    analyses = results.analyses
    findings = [_finding(result, settings) for result in analyses]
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
    methods = (
        [_published_methods() if settings.method == "paper" else _default_methods(results)]
        if analyses
        else []
    )
    if power is not None:
        findings.append(_power_finding(power))
        sections.append(
            Section("Trial planner", [_power_assumptions(power), pictures[-1], Listing("Power", power.power)])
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
        list(_verdicts(results, settings)),
        sections,
        [Listing("Recordings in each group analysis", _counts(analyses))] if analyses else [],
        methods,
        group_estimates(results, power, settings),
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
    return [Section("People in the group analyses", blocks)], {"group_recordings": table}


def _finding(result: AnalysisResult, settings: MegDcmSettings) -> str:
    design, effects = result.design, headline_effects(result, settings)
    size = f"{design.question.n_people} people, {design.rows.size} recordings"
    label = " [method=paper]" * (settings.method == "paper") + " [not settled: do not rely on it]" * (
        not result.answer.settled
    )
    text = f"{design.name}{label} ({design.unit}; {size}): "
    if len(effects) > _MAX_EFFECTS_QUOTED:
        clear = int((effects["lower"] * effects["upper"] > 0).sum())
        text += f"{clear} of {len(effects)} intervals exclude zero. Furthest from zero: "
        effects = effects.nlargest(min(max(clear, 1), _MAX_EFFECTS_QUOTED), "probability")
    quoted = [
        f"{row.term} {row.estimate:+.3f} (95% interval {row.lower:+.3f} to {row.upper:+.3f}"
        + ("" if pd.isna(row.planted) else f"; planted {row.planted:+.3f}")
        + ")"
        for row in effects.itertuples()
    ]
    return f"{text}{', '.join(quoted)}.{_target_sentence(result)}"


def _target_sentence(result: AnalysisResult) -> str:
    answer = result.answer
    if answer.winner is None:
        return ""
    probability = f"probability {_probability(answer.models['probability'].max())}"
    if answer.target is not None:
        where = (
            "all the candidates together"
            if answer.target == ALL
            else KIND_LABELS.get(answer.target, answer.target)
        )
        return f" The effect acts on: {where} ({probability})."
    best = (
        "no effect on any candidate"
        if answer.winner == NOWHERE
        else KIND_LABELS.get(answer.winner, answer.winner)
    )
    return f" No target is named: the most probable model is '{best}' ({probability})."


def _probability(value: float) -> str:
    return "above 0.99" if value > 0.99 else f"{value:.2f}"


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
    effects = tested_effects(result, settings)[columns].dropna(axis=1, how="all").round(4)
    caption = (
        f"Effects, {design.unit}, as log scalings (+0.1 is about +10%). 'probability' is that of the sign. "
        "'averaged' is over models, and 'presence' is the probability that the effect is there at all."
    )
    text = (
        f"Design: {', '.join(design.question.design.columns)}. Tested: {', '.join(design.question.tested)}."
    )
    if answer.elsewhere is not None:
        text += f" The probability of an effect on parameters outside this table is {_probability(answer.elsewhere)}."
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


def _verdicts(results: GroupResults, settings: MegDcmSettings) -> Iterator[Verdict]:
    if results.analyses and settings.method == "paper":
        detail = (
            "It treats a person's sessions as different people, and its comparison has no model of 'no effect', "
            "so it can name a target where there is none. Use it to reproduce, and method=default to conclude."
        )
        yield Verdict("The published group method", "caution", detail)
    elif results.analyses and results.from_saved_fits:
        detail = "Fits saved by SPM cannot be refitted, so one pass was made, with the person effect. One pass understates effects."
        yield Verdict("Saved fits", "caution", detail)
    for result in results.analyses:
        answer, check = result.answer, f"Group analysis: {result.design.name}"
        concerns = " ".join(_concerns(result, settings))
        if not answer.settled:
            yield Verdict(check, "fail", f"The estimates were still moving at the last round. {concerns}")
        else:
            passes = (
                f"Settled after {answer.rounds} rounds of refits."
                if answer.rounds
                else "The group fit converged."
            )
            yield Verdict(check, "caution" if concerns else "pass", f"{passes} {concerns}".strip())


def _concerns(result: AnalysisResult, settings: MegDcmSettings) -> Iterator[str]:
    design, answer, effects = result.design, result.answer, headline_effects(result, settings)
    if design.question.n_people < _FEW_PEOPLE:
        yield f"With {design.question.n_people} people, finding no effect says little."
    if (lost := result.unfitted.size + design.incomplete.size) > _MANY_LEFT_OUT * (lost + design.rows.size):
        yield f"{lost} of {lost + design.rows.size} recordings were left out, which may bias the result."
    if vague := int((effects["sd"] > _BARELY_NARROWED * effects["prior_sd"]).sum()):
        yield f"For {vague} of {len(effects)} effects the data barely narrow the prior."
    if (answer.elsewhere or 0) > _LIKELY:
        yield "There is probably an effect on other parameters; the estimates allow for it. See group_parameters."
    if (answer.dispersion or 0) > _HIGH_DISPERSION:
        yield f"People disagree {answer.dispersion:.1f} times as much as the model expects; intervals are widened to match."
    if (answer.misfit or 0) > _HIGH_DISPERSION:
        yield f"The typical fit understates its noise variance {answer.misfit:.1f}-fold; its weight is cut to match."


def _default_methods(results: GroupResults) -> str:
    passes = (
        "The first-level fits were those saved by SPM, so one pass was made."
        if results.from_saved_fits
        else "Recordings were refitted under the group's priors until no effect moved by a tenth of its SD."
    )
    return (
        "Group effects were estimated by parametric empirical Bayes (Friston et al., 2016), with random effects of "
        "person and of session on every free parameter and variances estimated for each kind of parameter. Effects "
        f"on the candidate parameters had a prior SD of {EFFECT_PRIOR_SDS:g} first-level prior SDs, and on the rest "
        f"of 1, over a two-valued covariate's range or two SDs of any other. {passes} Reported effects come from the "
        "model in which all candidates may change, averaged over whether the other parameters may too. Intervals use "
        "Student's t on the number of people, were widened where people disagreed more than the model expects, and "
        "are not corrected for multiplicity. Models of where the effect acts, 'nowhere' among them, were compared by "
        f"Bayesian model reduction; a target was named at a posterior probability of {DECISIVE_PROBABILITY} or more."
    )


def _published_methods() -> str:
    return (
        "As in Lanskey et al., group effects were estimated by one pass of SPM12's parametric empirical Bayes "
        "(Friston et al., 2016), with each recording treated as independent. Unless models were given, a group model "
        "was fitted to each set of parameters and their free energies compared, and effects were averaged over an "
        "automatic search. Model averages are the exact moments of the mixture that SPM12 samples."
    )


def _power_finding(power: PowerCurve) -> str:
    largest = power.power[power.power["participants"] == power.power["participants"].max()]
    shares = [
        f"{MEASURE_LABELS[row.measure]}: {row.power:.0%} ({row.lower:.0%} to {row.upper:.0%})"
        for row in largest.itertuples()
    ]
    return (
        f"Planner (simulated): a {power.planner.design} trial of {largest['participants'].iloc[0]} people, with an "
        f"effect of {power.planner.effect:+g} on {power.parameter}. {'. '.join(shares)}."
    )


def _power_assumptions(power: PowerCurve) -> str:
    planner = power.planner
    return (
        f"These trials are synthetic: 204 planar gradiometers on the template head, at an RMS signal-to-noise ratio "
        f"of {planner.signal_to_noise:g}. People differ by {planner.person_spread:g} prior SDs in every neural parameter "
        f"and sessions by {planner.session_spread:g}. The model that is fitted is the one that made the data, "
        "so a real trial is likely to have less power."
    )
