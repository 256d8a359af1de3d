"""Figures of the group analyses (the paper's Figs. 2d, 2e and 3) and of the trial planner."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from alzmodels.dcm.group.questions import DECISIVE_PROBABILITY, kind_of
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREY, VERMILION, finish, house_style
from alzmodels.report.meg_dcm.group_estimates import (
    KIND_LABELS,
    MEASURE_LABELS,
    headline_effects,
    tested_effects,
)
from alzmodels.report.meg_dcm.withholding import shareable_groups
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_MAX_EFFECTS_DRAWN = 48
_MAX_PANELS = 6
_CONVENTIONAL_POWER = 0.8


def draw_group(results: GroupResults, power: PowerCurve | None, settings: MegDcmSettings) -> list[Picture]:
    """Return one figure for each analysis, in order, and then the planner's."""
    analyses = shareable_groups(results).analyses
    pictures = [_draw_analysis(result, number, settings) for number, result in enumerate(analyses, 1)]
    return pictures if power is None else [*pictures, _draw_power(power, settings)]


@house_style()
def _draw_analysis(result: AnalysisResult, number: int, settings: MegDcmSettings) -> Picture:
    design, models = result.design, result.answer.models
    effects = tested_effects(result, settings)
    caption = f"{design.name}: effects with 95% intervals"
    if len(effects) > _MAX_EFFECTS_DRAWN:
        effects = effects.nlargest(_MAX_EFFECTS_DRAWN, "probability").sort_index()
        caption += f" (the {_MAX_EFFECTS_DRAWN} most probable)"
    figure = Figure((7.2, 1.2 + 0.17 * max(len(effects), len(models), 4)))
    if models.empty:
        _draw_effects(figure.subplots(), effects, design.name, design.unit)
    else:
        forest, comparison = figure.subplots(1, 2, width_ratios=(3, 2))
        _draw_effects(forest, effects, design.name, design.unit)
        _draw_models(comparison, models)
        caption += ", and each model's probability; beside each bar is its log evidence relative to the best"
    return finish(figure, f"group_{number}_{design.kind}", caption + ".", settings)


def _draw_effects(axes: Axes, effects: pd.DataFrame, title: str, unit: str) -> None:
    places = np.arange(len(effects))
    colours = [BLUE if kind_of(name) == "blockade" else GREY for name in effects["parameter"]]
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.hlines(places, effects["lower"], effects["upper"], colours)
    axes.scatter(effects["estimate"], places, 14, colours, zorder=3)
    if effects["planted"].notna().any():
        axes.scatter(
            effects["planted"], places, 22, VERMILION, marker="x", linewidths=1, label="planted", zorder=4
        )
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, borderpad=0, handletextpad=0)
    axes.locator_params(axis="x", nbins=5)
    axes.set_yticks(places, effects["term"])
    axes.set(ylim=(len(effects) - 0.4, -0.6), xlabel=f"Effect, {unit} (log scaling)", title=title)


def _draw_models(axes: Axes, models: pd.DataFrame) -> None:
    labels = [KIND_LABELS.get(name, name) for name in models["model"]]
    bars = axes.barh(np.arange(len(models)), models["probability"], color=BLUE, tick_label=labels)
    axes.bar_label(bars, [f"{nats:z.1f} nats" for nats in models["log_evidence"]], padding=2)
    axes.axvline(DECISIVE_PROBABILITY, color=GREY, linewidth=0.6, linestyle="--")
    axes.invert_yaxis()
    axes.set(xlim=(0, 1.3), xticks=(0, 0.5, 1), xlabel="Posterior probability", title="Where the effect acts")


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
    planner = power.planner
    title = f"Simulated {planner.design} trials: {planner.effect:+g} on {power.parameter}"
    axes.set(ylim=(-0.03, 1.03), xlabel="Participants", ylabel="Power (share of trials)", title=title)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    caption = f"Power from {planner.trials} simulated trials of each size, with 95% intervals."
    return finish(
        figure, "trial_power", caption, settings.model_copy(update={"data": None})
    )  # always synthetic


@house_style()
def draw_people(result: AnalysisResult, settings: MegDcmSettings) -> Picture:
    """Draw every recording's estimates against the tested covariate. For the participants' page only."""
    question, estimates = result.design.question, result.answer.recordings
    parameters = headline_effects(result, settings)["parameter"].unique()[:_MAX_PANELS]
    covariate = question.design[question.tested[0]].to_numpy()
    centred = bool(np.isclose(covariate.mean(), 0))
    order = np.argsort(covariate, kind="stable")
    people = [order[question.people[order] == person] for person in np.unique(question.people)]
    figure = Figure((min(7.2, 3.0 * len(parameters)), 2.4))
    panels = figure.subplots(1, len(parameters), sharey=True, squeeze=False)[0]
    for axes, parameter in zip(panels, parameters, strict=True):
        own = result.own[:, estimates.columns.get_loc(parameter)]
        for values, colour, label in (
            (own, GREY, "own fit"),
            (estimates[parameter].to_numpy(), BLUE, "with the group"),
        ):
            points = np.column_stack([covariate, values])
            axes.add_collection(
                LineCollection([points[rows] for rows in people], colors=colour, linewidths=0.5, alpha=0.6)
            )
            axes.scatter(covariate, values, 6, colour, label=label)
        axes.set(xlabel=question.tested[0] + " (centred)" * centred)
        if np.unique(covariate).size == 2:
            axes.set_xticks(np.unique(covariate))
        axes.set_title(parameter, fontsize=7)
    panels[0].set(ylabel="Estimate (log scaling)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    caption = (
        f"{result.design.name}: lines join one person's sessions. Estimates made with the group "
        "lean towards the effect being tested, so they must not be tested again."
    )
    return finish(figure, "people", caption, settings, draft=True)
