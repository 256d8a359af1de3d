"""The paper's Figs. 3 to 8, and a comparison of the models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from alzmodels.braak.evaluation.validation import PAPER_MODELS
from alzmodels.braak.explanation.importance import Ranking
from alzmodels.braak.learning.models import BASELINE, MODELS
from alzmodels.braak.preparation.describe import EVERYONE
from alzmodels.cohorts.diagnoses import CONTROL
from alzmodels.report.braak_ml.wording import MODEL_NAMES, group_label, rho
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, finish, house_style
from alzmodels.studies.braak_ml.study import Study

_COLOURS = {
    "svr": BLUE,
    "ann": VERMILION,
    "ridge": GREEN,
    BASELINE: GREY,
    "svr_paper": PURPLE,
    "ann_paper": ORANGE,
}
_MARKERS = {"svr": "o", "ann": "s", "ridge": "^", BASELINE: "x", "svr_paper": "v", "ann_paper": "D"}
_FEATURES_SHOWN = 25
_MARGIN_INCHES = 0.8, 0.1, 0.5, 0.55  # left, right, bottom, top


def cohort_figures(study: Study) -> list[Picture]:
    return [*([_groups(study)] if study.description.cases else []), _correlations(study)]


def prediction_figures(study: Study) -> list[Picture]:
    published = (
        [_predictions(study, list(PAPER_MODELS), "predictions_paper")]
        if study.importance.paper_ranking
        else []
    )
    return [_scores(study), _predictions(study, MODELS, "predictions"), *published]


def importance_figures(study: Study) -> list[Picture]:
    published = study.importance.paper_ranking
    return [_importance(study), *([_published_importance(study, published)] if published else [])]


def _grid(rows: int, columns: int, y_label: str, x_label: str = "") -> tuple[Figure, np.ndarray]:
    """Return (rows, columns) panels on one vertical scale. A single column is laid out as a row.

    The margins are fixed, because solving the layout of so many panels costs more than drawing them.
    """
    down, across = (rows, columns) if columns > 1 else (1, rows)
    left, right, bottom, top = _MARGIN_INCHES
    width, height = max(1.6 * across + left, 3.6), 1.9 * down + 0.7
    figure = Figure((width, height), layout="none")  # type: ignore[arg-type]
    box = {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
    }
    panels = figure.subplots(
        down,
        across,
        sharex="col",
        sharey=True,
        squeeze=False,
        gridspec_kw=box | {"wspace": 0.1 if columns > 1 else 0.4, "hspace": 0.35},
    )
    for panel in panels[-1]:
        panel.locator_params(nbins=5)
        panel.set_xlabel(x_label)
    for panel in panels[:, 0]:
        panel.set_ylabel(y_label)
    return figure, panels.reshape(rows, columns)


def _title(panel: Axes, text: str) -> None:
    panel.set_title(text, fontsize=7.5, y=1)  # a stated height is not searched for at each draw


def _mean_label(study: Study) -> str:
    measure = study.cohort.scans.features.measure
    return (
        "Mean of features (z)" if measure is None else f"Mean {measure.upper().replace('_', ' ') or 'value'}"
    )


def _points(
    panel: Axes, x: np.ndarray, y: np.ndarray, colour: str, marker: str = "o", label: str = ""
) -> None:
    size = 3.2 if len(x) < 200 else 1.6
    panel.plot(
        x, y, marker, color=colour, markersize=size, alpha=0.65, mew=0, label=label, rasterized=len(x) > 2000
    )


def _line_with_band(panel: Axes, x: np.ndarray, y: np.ndarray) -> None:
    if np.ptp(x) == 0:
        return
    along, centred = np.linspace(x.min(), x.max(), 30), x - x.mean()
    slope = centred @ y / (centred @ centred)
    fitted, spread = y.mean() + slope * (along - x.mean()), np.std(y - slope * centred, ddof=2)
    reach = np.sqrt(1 / len(x) + (along - x.mean()) ** 2 / (centred @ centred))
    margin = stats.t.ppf(0.975, len(x) - 2) * spread * reach
    panel.plot(along, fitted, color="black", linewidth=1)
    panel.fill_between(along, fitted - margin, fitted + margin, color=GREY, alpha=0.2, linewidth=0)


@house_style()
def _groups(study: Study) -> Picture:
    described = study.description
    groups = (CONTROL, str(described.cases))
    figure, (panels,) = _grid(1, len(described.differences), _mean_label(study))
    for panel, row in zip(panels, described.differences.itertuples(), strict=True):
        values = [described.means[row.set][described.people["group"] == group].to_numpy() for group in groups]
        panel.boxplot(values, positions=[0, 1], widths=0.6, showfliers=False, medianprops={"color": "black"})
        for position, (points, colour) in enumerate(zip(values, (BLUE, VERMILION), strict=True)):
            _points(
                panel, position + np.random.default_rng(0).uniform(-0.2, 0.2, len(points)), points, colour
            )
        panel.set_xticks([0, 1], list(map(group_label, groups)))
        _title(panel, f"{row.set}\nFDR p = {row.fdr_p:.2g}")
    caption = (
        "Each set's mean by group, after adjustment, with Mann-Whitney's test (as in the paper's Fig. 3)."
    )
    return finish(figure, "groups", caption, study.settings)


@house_style()
def _correlations(study: Study) -> Picture:
    described = study.description
    group, target = described.people["group"].to_numpy(), described.people["target"].to_numpy()
    shape = described.correlations["among"].nunique(), described.means.shape[1]
    figure, panels = _grid(*shape, study.cohort.scans.target, _mean_label(study))
    for panel, (_, row) in zip(panels.flat, described.correlations.iterrows(), strict=True):
        shown, means = (
            (group == row["among"]) | (row["among"] == EVERYONE),
            described.means[row["set"]].to_numpy(),
        )
        control = group == CONTROL
        _points(panel, means[shown & ~control], target[shown & ~control], VERMILION)
        _points(panel, means[shown & control], target[shown & control], BLUE, "^")
        _line_with_band(panel, means[shown], target[shown])
        title = f"{row['set']}, {group_label(row['among'])}\nrho {row['rho']:.2f}, FDR p {row['fdr_p']:.2g}"
        _title(panel, title)
    caption = (
        "The outcome against each set's mean, with a line and its 95% band (as in the paper's Figs. 4 and "
        "5). Any controls are blue triangles."
    )
    return finish(figure, "correlations", caption, study.settings)


@house_style()
def _predictions(study: Study, models: Sequence[str], name: str) -> Picture:
    target, observed = study.cohort.scans.target, study.cohort.sample.target
    figure, panels = _grid(len(models), len(study.validations), "", f"Observed {target}")
    for row, model in zip(panels, models, strict=True):
        for panel, (features, validation) in zip(row, study.validations.items(), strict=True):
            _points(panel, observed, validation.predicted[model], _COLOURS[model])
            _line_with_band(panel, observed, validation.predicted[model])
            _title(panel, f"{features}\nrho {rho(study.score(model, features))}")
        row[0].set_ylabel(f"{MODEL_NAMES[model]}\npredicted {target}")
    caption = (
        "Held-out predictions against the observed outcome, with a line and its 95% band (as in the paper's "
        f"Figs. 6 and 7). Trained {'by the default method' if models == MODELS else 'as published'}."
    )
    return finish(figure, name, caption, study.settings)


def _whiskers(panel: Axes, rows: pd.DataFrame, name: str, at: np.ndarray, **style: object) -> None:
    panel.hlines(at, rows[f"{name}_lower"], rows[f"{name}_upper"], color=str(style["color"]), linewidth=1)
    panel.plot(rows[name], at, linestyle="none", markersize=4, **style)  # type: ignore[arg-type]


@house_style()
def _scores(study: Study) -> Picture:
    sets, models = list(study.validations), list(study.scores["model"].unique())
    figure = Figure((7.2, 1.3 + 0.13 * len(sets) * len(models)))
    panels = figure.subplots(1, 2, sharey=True)
    for offset, model in zip(np.linspace(-0.3, 0.3, len(models)), models, strict=True):
        rows, at = study.scores[study.scores["model"] == model], np.arange(len(sets)) + offset
        _whiskers(panels[0], rows, "rho", at, color=_COLOURS[model], marker=_MARKERS[model])
        _whiskers(
            panels[1],
            rows,
            "mae",
            at,
            color=_COLOURS[model],
            marker=_MARKERS[model],
            label=MODEL_NAMES[model],
        )
    panels[0].axvline(0, color=GREY, linewidth=0.6)
    panels[0].set(xlabel="Held-out Spearman rho", ylabel="Features", ylim=(len(sets) - 0.5, -0.5))
    panels[0].set_yticks(range(len(sets)), sets)
    panels[1].set_xlabel(f"Held-out mean absolute error ({study.cohort.scans.target})")
    figure.legend(loc="outside lower center", ncols=len(models), columnspacing=1, handletextpad=0.1)
    caption = "Every model on the same folds, with 95% intervals. The training mean uses no feature at all."
    return finish(figure, "scores", caption, study.settings)


def _ranking_panels(study: Study, ranking: Ranking, count: int) -> tuple[Figure, np.ndarray, pd.DataFrame]:
    table = ranking.table[:_FEATURES_SHOWN].rename(
        columns={"lower": "importance_lower", "upper": "importance_upper"}
    )
    figure = Figure((7.2, 1.1 + 0.16 * len(table)))
    panels, at = figure.subplots(1, count, sharey=True, squeeze=False)[0], np.arange(len(table))
    hub = table["feature"].isin(study.importance.hubs) & (ranking is study.importance.ranking)
    planted = study.truth.regions if study.truth else ()
    panels[0].barh(at, table["importance"], color=np.where(hub, VERMILION, BLUE), alpha=0.6)
    _whiskers(panels[0], table, "importance", at, color="black")
    labels = [
        name[:45] + " (planted)" * (name in planted) + " (hub)" * is_hub
        for name, is_hub in zip(table["feature"], hub, strict=True)
    ]
    panels[0].set_yticks(at, labels)
    panels[0].set(xlabel=f"Mean |LIME weight|\n({study.cohort.scans.target})", ylim=(len(table) - 0.4, -0.6))
    return figure, panels, table


@house_style()
def _importance(study: Study) -> Picture:
    figure, (_, swapped, plain), table = _ranking_panels(study, study.importance.ranking, 3)
    target, at = study.cohort.scans.target, np.arange(len(table))
    _whiskers(swapped, table, "permutation", at, color=GREEN, marker="o")
    swapped.set_xlabel(f"Rise in held-out error\nwhen permuted ({target})")
    plain.barh(at, table["correlation"], color=GREY, alpha=0.6)
    plain.set_xlabel(f"Spearman rho\nwith {target}")
    for panel in (swapped, plain):
        panel.axvline(0, color=GREY, linewidth=0.6)
    caption = (
        f"The {len(table)} features that the default network leans on most (as in the paper's Fig. 8). "
        "LIME's lines span 95% of the fitted networks; the permutation's are 95% intervals."
    )
    return finish(
        figure, "importance", caption + " No hub can be named." * (not study.importance.hubs), study.settings
    )


@house_style()
def _published_importance(study: Study, ranking: Ranking) -> Picture:
    figure, (panel,), _ = _ranking_panels(study, ranking, 1)
    panel.set_title(f"LIME as published: {ranking.zero_share:.0%} of explanations are all zero")
    caption = (
        "The paper's Lasso surrogate on the paper's network. It is shown for reproduction, and names no hub."
    )
    return finish(figure, "importance_paper", caption, study.settings)
