"""The report's figures, after the paper's Figs. 3 to 8. No point in them is one person's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alzmodels.braak.evaluation.validation import PAPER_MODELS
from alzmodels.braak.explanation.importance import Ranking
from alzmodels.braak.learning.models import BASELINE, COVARIATES, GLOBAL, REGIONS
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.demographics import EVERYONE
from alzmodels.braak.preparation.sample import mean_by_person
from alzmodels.cohorts.diagnoses import CONTROL
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.braak_ml.brain_map import brain_map
from alzmodels.report.braak_ml.stamps import finish_default
from alzmodels.report.braak_ml.wording import MODEL_NAMES, Words, capital, group_label
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION, finish, house_style
from alzmodels.studies.braak_ml.study import Study

STYLES: dict[str, dict[str, Any]] = {
    COVARIATES: {"color": GREY, "marker": "X"},
    GLOBAL: {"color": SKY, "marker": "P"},
    REGIONS: {"color": GREEN, "marker": "^"},
    "svr": {"color": BLUE, "marker": "o"},
    "ann": {"color": VERMILION, "marker": "s"},
    "svr_paper": {"color": PURPLE, "marker": "v"},
    "ann_paper": {"color": ORANGE, "marker": "D"},
}
_FEATURES_SHOWN = 25
_MOST_BINS = 10
_LOWEST_R2 = -1  # one wild model would otherwise squeeze the rest into a line
_LONGEST_LABEL = 45


def cohort_figures(study: Study) -> list[Picture]:
    return [*([_groups(study)] if study.description.cases else []), _correlations(study)]


def prediction_figures(study: Study) -> list[Picture]:
    pictures = [_scores(study), _calibration(study, (REGIONS, "svr", "ann"), "predictions")]
    if study.settings.method == "paper":
        pictures.append(_calibration(study, list(PAPER_MODELS), "predictions_paper"))
    return pictures


def importance_figures(study: Study) -> list[Picture]:
    published = study.importance.paper_ranking
    pictures = [
        _importance(study),
        brain_map(study),
        _published_importance(study, published) if published else None,
    ]
    return [picture for picture in pictures if picture]


def _mean_label(study: Study) -> str:
    unit = Words(study.cohort.scans).measure or (
        "z score" if study.cohort.sample.weights is None else "value"
    )
    return f"Mean {unit}, adjusted" if study.cohort.sample.covariates.shape[1] else f"Mean {unit}"


def binned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group people by ``x``. Return each group's mean ``x``, mean ``y``, and the latter's 95% margin."""
    bins = np.array_split(
        np.argsort(x, kind="stable"), np.clip(len(x) // (2 * SMALLEST_GROUP), 1, _MOST_BINS)
    )
    means = [(x[rows].mean(), y[rows].mean(), 2 * y[rows].std(ddof=1) / np.sqrt(len(rows))) for rows in bins]
    across, up, margin = np.transpose(means)
    return across, up, margin


@house_style()
def _groups(study: Study) -> Picture:
    described, words = study.description, Words(study.cohort.scans)
    figure = Figure((max(4.5, 1.1 * described.group_means.shape[1]), 2.8))
    panel, at = figure.subplots(), np.arange(described.group_means.shape[1])
    for group, offset, colour in ((CONTROL, -0.12, BLUE), (str(described.cases), 0.12, VERMILION)):
        values = described.group_means[described.people["group"] == group]
        mean, sd, margin = values.mean(), values.std(), 2 * values.sem()
        panel.vlines(at + offset, mean - sd, mean + sd, color=colour, linewidth=0.8)
        label = capital(group_label(group))
        panel.vlines(at + offset, mean - margin, mean + margin, color=colour, linewidth=6, label=label)
        panel.plot(at + offset, mean, "_", color="black", markersize=9)
    panel.set_xticks(at, list(map(words.features, described.group_means)))
    panel.set_ylabel(_mean_label(study))
    figure.legend(loc="outside lower center", ncols=2)
    caption = (
        "Each group's mean, with its 95% interval (thick) and one standard deviation either way (thin), "
        "after the paper's Fig. 3."
    )
    return finish_default(figure, "groups", caption, study.settings)


@house_style()
def _correlations(study: Study) -> Picture:
    described, words = study.description, Words(study.cohort.scans)
    group, target = described.people["group"].to_numpy(), described.people["target"].to_numpy()
    populations = described.correlations["among"].unique()
    figure = Figure((1.6 + 2.8 * len(populations), 2.8))
    (panels,) = figure.subplots(1, len(populations), sharey=True, squeeze=False)
    for panel, among in zip(panels, populations, strict=True):
        shown = (group == among) | (among == EVERYONE)
        for name, means in described.means.items():
            across, up, _ = binned(means.to_numpy()[shown], target[shown])
            style = {"color": "black"} if name == ALL else {"linewidth": 0.9}
            panel.plot(across, up, "o-", markersize=3, label=words.features(str(name)), **style)
        panel.set(title=capital(group_label(among)), xlabel=_mean_label(study))
    panels[0].set_ylabel(capital(words.unit))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    caption = (
        f"{capital(words.outcome)} against each set's mean, after the paper's Figs. 4 and 5. Each point is "
        "the average of people with neighbouring values."
    )
    return finish_default(figure, "correlations", caption, study.settings)


@house_style()
def _calibration(study: Study, models: Sequence[str], name: str) -> Picture:
    sample, words = study.cohort.sample, Words(study.cohort.scans)
    figure = Figure((5.6, 3.2))
    panel, observed = figure.subplots(), mean_by_person(sample.target, sample.person)
    for model in models:
        across, up, margin = binned(
            mean_by_person(study.validations[ALL].predicted[model], sample.person), observed
        )
        panel.errorbar(
            across, up, margin, markersize=4, linewidth=0.8, label=MODEL_NAMES[model], **STYLES[model]
        )
    panel.axline((up.mean(), up.mean()), slope=1, color=GREY, linestyle=":", label="Perfect calibration")
    panel.locator_params(nbins=5)
    panel.set(xlabel=f"Predicted {words.unit}", ylabel=f"Observed {words.unit}")
    figure.legend(loc="outside right center")
    caption = (
        f"Calibration of the {'default' if REGIONS in models else 'published'} models' held-out predictions "
        "from all features, after the paper's Figs. 6 and 7. Each point is the average of people with "
        "neighbouring predictions, with its 95% interval. The participant pages show each person."
    )
    return (finish_default if REGIONS in models else finish)(figure, name, caption, study.settings)


def _whiskers(panel: Axes, rows: pd.DataFrame, name: str, at: np.ndarray, **style: Any) -> None:
    panel.hlines(at, rows[f"{name}_lower"], rows[f"{name}_upper"], color=style["color"], linewidth=1)
    panel.plot(rows[name], at, linestyle="none", markersize=4, **style)


@house_style()
def _scores(study: Study) -> Picture:
    words = Words(study.cohort.scans)
    column, name = words.accuracy
    rows = study.scores[study.scores["set"].eq(ALL) & study.scores["model"].ne(BASELINE)]
    figure = Figure((7.2, 0.8 + 0.28 * len(rows)))
    level, gain = figure.subplots(1, 2, sharey=True)
    for place, model in enumerate(rows["model"]):
        for panel, shown in ((level, column), (gain, f"{column}_gain")):
            _whiskers(panel, rows[place : place + 1], shown, np.array([place]), **STYLES[model])
    level.axvline(0.5 if column == "auc" else 0, color=GREY, linewidth=0.6)
    gain.axvline(0, color=GREY, linewidth=0.6)
    level.set_yticks(range(len(rows)), list(rows["model"].map(MODEL_NAMES)))
    level.set(xlabel=f"Held-out {name}", ylim=(len(rows) - 0.5, -0.5))
    gain.set_xlabel(f"Gain in {name} over the best step before")
    caption = (
        "What each step adds, on the same folds, with 95% intervals. Each of the three regional models is "
        "compared with the steps up to the global level."
    )
    if rows[f"{column}_lower"].min() < _LOWEST_R2:
        level.set_xlim(_LOWEST_R2, 1)
        for place in np.flatnonzero(rows[column] < _LOWEST_R2).tolist():
            off_scale = f" \N{LEFTWARDS ARROW} {rows[column].iloc[place]:.2f}"
            level.text(_LOWEST_R2, place, off_scale, va="bottom", size=7)
        caption += f" The axis stops at {_LOWEST_R2}; the table has the whole of each interval."
    return finish(figure, "scores", caption, study.settings)


def _shortened(label: str) -> str:
    """Cut a long name in the middle, as its ends hold the side and the tracer."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[-half:]}"


def _ranking_panels(study: Study, ranking: Ranking, count: int) -> tuple[Figure, np.ndarray, pd.DataFrame]:
    words, hubs = Words(study.cohort.scans), study.importance.hubs * (ranking is study.importance.ranking)
    table = ranking.table.rename(columns={"lower": "importance_lower", "upper": "importance_upper"})
    table = table[(table.index < _FEATURES_SHOWN) | table["feature"].isin(hubs)]
    figure = Figure((7.2, 1.1 + 0.16 * len(table)))
    panels, at = figure.subplots(1, count, sharey=True, squeeze=False)[0], np.arange(len(table))
    planted = study.truth.regions if study.truth else ()
    named = study.hubs.named
    in_doubt = set(named["feature"][named["set"].duplicated(keep=False)])  # named as "one of these"
    colours = np.where(table["feature"].isin(hubs), VERMILION, BLUE)
    panels[0].hlines(at, 0, table["importance"], color=colours, alpha=0.6, linewidth=7)
    _whiskers(panels[0], table, "importance", at, color="black")
    # As plain text, since three panels' worth of ticks would cost more than the rest of the figure.
    panels[0].set(yticks=[], xlabel="Importance\nby LIME", ylim=(len(table) - 0.4, -0.6))
    figure.supxlabel(f"Unit: {words.unit}", x=0.99, ha="right", size="medium")
    for place, name in enumerate(table["feature"]):
        hub = f" ({'possible hub' if name in in_doubt else 'hub'})" * (name in hubs)
        label = _shortened(words.feature(name)) + " (planted)" * (name in planted) + hub
        panels[0].text(
            -0.03, place, label, ha="right", va="center", transform=panels[0].get_yaxis_transform()
        )
    return figure, panels, table


@house_style()
def _importance(study: Study) -> Picture:
    figure, (_, swapped, beyond), table = _ranking_panels(study, study.importance.ranking, 3)
    at = np.arange(len(table))
    _whiskers(swapped, table, "permutation", at, color=GREEN, marker="o")
    swapped.set_xlabel("Rise in held-out error\nwhen shuffled")
    _whiskers(
        beyond,
        study.hubs.regions.set_index("feature").loc[table["feature"]],
        "effect",
        at,
        color="black",
        marker="o",
    )
    beyond.set_xlabel("Effect per SD, beyond\nthe global level")
    for panel in (swapped, beyond):
        panel.axvline(0, color=GREY, linewidth=0.6)
    caption = (
        f"The {counted(len(table), 'feature')} that the network leans on most, after the paper's Fig. 8. "
        "LIME's lines span 95% of the fitted networks; the others are 95% intervals, not corrected for the "
        "number of features. A region can rank high merely by following the global level."
    )
    return finish_default(
        figure, "importance", caption + " No hub can be named." * (not study.importance.hubs), study.settings
    )


@house_style()
def _published_importance(study: Study, ranking: Ranking) -> Picture:
    figure, (panel,), _ = _ranking_panels(study, ranking, 1)
    panel.set_xlim(left=0)
    panel.set_title(f"LIME as published: {ranking.zero_share:.0%} of explanations are all zero")
    caption = (
        "The paper's Lasso surrogate on the paper's network. It is shown for reproduction, and names no hub."
    )
    return finish(figure, "importance_paper", caption, study.settings)
