"""Figures of the group analyses (the paper's Figs. 2d, 2e and 3) and of the trial planner."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from alzmodels.dcm.group.questions import DECISIVE_PROBABILITY, family_of
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, VERMILION, finish, house_style
from alzmodels.report.meg_dcm.group_estimates import (
    MEASURE_LABELS,
    headline_effects,
    headline_kind,
    tested_effects,
)
from alzmodels.report.meg_dcm.group_words import checked_model, per_unit, planned_effect
from alzmodels.report.meg_dcm.model_figure import draw_effects_on_network
from alzmodels.report.meg_dcm.model_words import (
    capitalised,
    kind_words,
    parameter_words,
    percent_words,
    probability_words,
)
from alzmodels.report.meg_dcm.withholding import shareable_groups
from alzmodels.studies.meg_dcm.group import AnalysisResult
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.study import Study

_MAX_EFFECTS_DRAWN = 24
_MAX_MODELS_DRAWN = 6
_MAX_PANELS = 6
_CONVENTIONAL_POWER = 0.8


def draw_group(study: Study) -> list[Picture]:
    """Return one figure for each analysis, in order, and then the planner's."""
    analyses = shareable_groups(study.groups).analyses
    pictures = [_draw_analysis(result, number, study) for number, result in enumerate(analyses, 1)]
    return pictures if study.power is None else [*pictures, _draw_power(study.power, study.settings)]


@house_style()
def _draw_analysis(result: AnalysisResult, number: int, study: Study) -> Picture:
    design, answer, settings = result.design, result.answer, study.settings
    effects, kind = _drawn_effects(result, settings), headline_kind(result)
    places = headline_effects(result, settings)
    places = places[places["covariate"] == places["covariate"].iloc[0]]
    has = {
        "models": not answer.models.empty,
        "effects": True,
        "network": not study.saved and (places["parameter"] != kind).all(),
        "check": answer.self_check is not None,
    }
    names = [name for name, present in has.items() if present]
    n_rows = (len(names) + 1) // 2
    heights = [max(2.0, 0.9 + 0.16 * len(effects)), 2.5][:n_rows]
    figure, captions = Figure((7.2, sum(heights))), []
    for row, panel in enumerate(figure.subfigures(n_rows, 1, height_ratios=heights, squeeze=False).flat):
        own = names[2 * row : 2 * row + 2]
        for at, (name, axes) in enumerate(
            zip(own, panel.subplots(1, len(own), squeeze=False)[0], strict=True)
        ):
            letter = "abcd"[2 * row + at]
            if name == "models":
                title, caption = "Where it acts", _draw_models(axes, answer.models)
            elif name == "effects":
                title, caption = (
                    "By how much",
                    _draw_effects(axes, effects, design.unit, study.saved.labels if study.saved else {}),
                )
            elif name == "network":
                draw_effects_on_network(axes, study.network.options.graph, places)
                title = capitalised(kind_words(kind, short=True))
                caption = f"The change in each place, {places['unit'].iloc[0]}, from above, left on the left."
            else:
                title, caption = "What this study could find", _draw_check(axes, result)
            axes.set_title(f"{letter}  {title}", loc="left")
            captions.append(f"({letter}) {caption}")
    return finish(figure, f"group_{number}_{design.kind}", f"{design.title}. {' '.join(captions)}", settings)


def _drawn_effects(result: AnalysisResult, settings: MegDcmSettings) -> pd.DataFrame:
    """Return the candidates' common effects, then the quoted kind's places; under `paper`, every effect."""
    common, kind = tested_effects(result, settings, common=True), headline_kind(result)
    effects = tested_effects(result, settings)
    if len(common):
        common = common[common["parameter"].isin([kind, *map(family_of, result.design.question.candidates)])]
        effects = pd.concat([common, headline_effects(result, settings)]).drop_duplicates("term")
    effects = effects.assign(is_quoted=effects["parameter"].map(family_of) == kind).reset_index(drop=True)
    kept = effects.sort_values(["is_quoted", "probability"], ascending=False).head(_MAX_EFFECTS_DRAWN)
    return kept.sort_index().sort_values("is_quoted", ascending=False, kind="stable")


def _draw_effects(axes: Axes, effects: pd.DataFrame, unit: str, labels: Mapping[str, str]) -> str:
    places, colours = np.arange(len(effects)), np.where(effects["is_quoted"], BLUE, GREY).tolist()
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.hlines(places, effects["lower"], effects["upper"], colours)
    axes.scatter(effects["estimate"], places, 14, colours, zorder=3)
    is_planted = bool(effects["planted"].notna().any())
    if is_planted:
        axes.scatter(effects["planted"], places, 22, VERMILION, marker="x", linewidths=1, zorder=4)
    has_arms, names_places = effects["unit"].nunique() > 1, effects["parameter"].str.contains(":")
    is_mixed = bool(names_places.any() and not names_places.all())
    ticks = [
        parameter_words(row.parameter, labels, short=True).partition(", " + row.parameter)[0]
        + f" ({row.unit})" * has_arms
        for row in effects.itertuples()
    ]
    axes.locator_params(axis="x", nbins=4)
    axes.set_yticks(places, ticks, size=7)
    axes.set(ylim=(len(effects) - 0.4, -0.6), xlabel="Effect (log scaling)")
    return (
        f"Effects, {unit}, with 95% intervals; +0.1 is about +10%, and +0.7 a doubling."
        + " A row that names no place is the mean over all places." * is_mixed
        + " Crosses are the planted values." * is_planted
    )


def _draw_models(axes: Axes, models: pd.DataFrame) -> str:
    best = models.nlargest(_MAX_MODELS_DRAWN, "probability")
    bars = axes.barh(np.arange(len(best)), best["probability"], color=BLUE)
    axes.set_yticks(np.arange(len(best)), [kind_words(name, short=True) for name in best["model"]], size=7)
    words = [
        probability_words(value).replace("above ", ">").replace("below ", "<")
        for value in best["probability"]
    ]
    axes.bar_label(bars, words, padding=2, size=7)
    axes.axvline(DECISIVE_PROBABILITY, color=GREY, linewidth=0.6, linestyle="--")
    axes.invert_yaxis()
    axes.set(xlim=(0, 1.35), xticks=(0, 0.5, 1), xlabel="Probability")
    shown = "Each model" if len(best) == len(models) else f"The {len(best)} likeliest of {len(models)} models"
    return f"{shown}; a target is named beyond the dashed line."


def _draw_check(axes: Axes, result: AnalysisResult) -> str:
    rows = checked_model(result)
    lines = {
        "found": ("change found", BLUE, "o-"),
        "named": ("target named", GREEN, "s-"),
        "misnamed": ("wrong target", VERMILION, "x:"),  # open, as it often lies on the line before
    }
    for column, (label, colour, style) in lines.items():
        axes.plot(rows[column].to_numpy(), style, markersize=4, color=colour, label=label)
    axes.set_xticks(range(len(rows)), [percent_words(size) for size in rows["size"]])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        ylim=(-0.03, 1.25),
        yticks=(0, 0.5, 1),
        ylabel="Shuffled trials",
        xlabel=f"Planted change in {kind_words(rows['model'].iloc[0])}{per_unit(result.design)}",
    )
    axes.legend(
        loc="upper center", ncols=3, fontsize=7, columnspacing=0.8, handlelength=1.2, handletextpad=0.4
    )
    return "Effects planted in these recordings, with the design shuffled."


@house_style()
def _draw_power(power: PowerCurve, settings: MegDcmSettings) -> Picture:
    figure = Figure((5.5, 2.8))
    axes = figure.subplots()
    sizes = power.power["participants"].unique()
    nudges = np.array([-1, 0, 1]) * 0.012 * max(np.ptp(sizes), 1)  # equal curves would hide each other
    for marker, nudge, (measure, label) in zip("osd", nudges, MEASURE_LABELS.items(), strict=True):
        curve = power.power[power.power["measure"] == measure]
        (line,) = axes.plot(sizes + nudge, curve["power"], marker=marker, markersize=4, label=label)
        axes.vlines(sizes + nudge, curve["lower"], curve["upper"], line.get_color(), linewidth=0.7)
    axes.axhline(_CONVENTIONAL_POWER, color=GREY, linewidth=0.6, linestyle="--")
    axes.set_xticks(sizes)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    planner = power.planner
    title = f"Simulated {planner.design} trials, with\n{planned_effect(power)}"
    axes.set(ylim=(-0.03, 1.03), xlabel="Participants", ylabel="Power (share of trials)", title=title)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    caption = (
        f"Power from {planner.trials} simulated trials of each size, with 95% intervals. The dashed line is "
        f"the usual aim of {_CONVENTIONAL_POWER:.0%}."
    )
    return finish(
        figure, "trial_power", caption, settings.model_copy(update={"data": None})
    )  # always synthetic


@house_style()
def draw_people(result: AnalysisResult, settings: MegDcmSettings, labels: Mapping[str, str] = {}) -> Picture:
    """Draw every recording's estimates against the tested covariate. For the participants' page only."""
    design, estimates = result.design, result.answer.recordings
    question, kinds = design.question, estimates.columns.map(family_of)
    parameters = estimates.columns[kinds == ("blockade" if "blockade" in kinds else kinds[0])][:_MAX_PANELS]
    tested = question.design[list(question.tested)].to_numpy()
    covariate = tested @ np.arange(1, tested.shape[1] + 1) if design.arms else tested[:, 0]
    # The parameters stand side by side on one pair of axes, which is far quicker to draw than one for each.
    across = 0.7 * (covariate - covariate.min()) / max(np.ptp(covariate), 1e-9)
    order = np.argsort(covariate, kind="stable")
    people = [order[question.people[order] == person] for person in np.unique(question.people)]
    figure = Figure((min(9.0, 1.5 + 2.6 * len(parameters)), 2.6))
    axes = figure.subplots()
    own = pd.DataFrame(result.own, columns=estimates.columns)
    for values, colour, label in ((own, GREY, "own fit"), (estimates, BLUE, "with the group")):
        points = np.array(
            [np.column_stack([at + across, values[name]]) for at, name in enumerate(parameters)]
        )
        lines = [panel[rows] for panel in points for rows in people]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.5, alpha=0.6))
        axes.scatter(points[..., 0], points[..., 1], 6, colour, label=label)
    names = [parameter_words(name, labels, short=True).replace(", ", "\n") for name in parameters]
    axes.set_xticks(np.arange(len(parameters)) + 0.35, names, size=7)
    axes.set(ylabel="Estimate (log scaling)")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0)
    sides = (
        f": {', '.join(design.arms)}"
        if design.arms
        else f", the tested covariate rises from {covariate.min():.3g} to {covariate.max():.3g} "
        f"(its effect is {design.unit})"
    )
    joined = "Lines join one person's sessions. " * (question.n_people < design.rows.size)
    caption = (
        f"{design.title}. From left to right in each block{sides}. {joined}"
        "Estimates made with the group lean towards the effect being tested, so they must not be tested "
        "again."
    )
    return finish(figure, "people", caption, settings, draft=True)
