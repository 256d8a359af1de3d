"""Figures of first-level fits: all together, a page of recordings, and one in detail."""

from collections.abc import Sequence
from math import ceil
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from scipy.interpolate import make_interp_spline

from alzmodels.dcm.parameters import POPULATIONS
from alzmodels.dcm.result import Fit
from alzmodels.options import StudyOptions
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREY, PALETTE, VERMILION, finish, house_style
from alzmodels.report.meg_dcm.model_words import source_words

_COLOURS = (VERMILION, BLUE, *PALETTE[2:])
_PAGE_COLUMNS = 6
_LABEL_CHARACTERS = 30


def _colour(condition: int) -> str:
    return _COLOURS[condition % len(_COLOURS)]


def _panels(figure: SubFigure, count: int, n_columns: int) -> list[Axes]:
    n_columns = min(count, n_columns)
    panels = figure.subplots(ceil(count / n_columns), n_columns, squeeze=False).ravel().tolist()
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _draw_sources(figure: SubFigure, fits: Sequence[Fit]) -> None:
    """Draw each source's superficial pyramidal voltage: the median over fits, and the quartiles."""
    first = fits[0]
    n_samples = min((fit.voltage_times_ms <= fit.data.times_ms[-1]).sum() for fit in fits)
    voltages = [fit.voltages[:, :n_samples, :, POPULATIONS.index("superficial")] for fit in fits]
    lower, median, upper = np.percentile(voltages, [25, 50, 75], axis=0)
    times_ms, names = first.voltage_times_ms[:n_samples], first.options.graph.names
    panels = _panels(figure, len(names), 3)
    for source, axes in enumerate(panels):
        for condition, label in enumerate(first.data.conditions):
            band = lower[condition, :, source], upper[condition, :, source]
            axes.fill_between(times_ms, *band, color=_colour(condition), alpha=0.2, linewidth=0)
            axes.plot(times_ms, median[condition, :, source], color=_colour(condition), label=label)
        axes.set_title(source_words(names[source]))
    panels[0].legend(fontsize=6, ncols=1 + len(first.data.conditions) // 4)
    figure.supxlabel("Time (ms)", size="medium")
    figure.supylabel("Voltage change (mV)", size="medium")


@house_style()
def draw_fit_overview(fits: Sequence[Fit], settings: StudyOptions) -> Picture:
    """Draw the group's observed and predicted responses, and its sources."""
    source_rows = ceil(len(fits[0].options.graph.sources) / 3)
    figure = Figure(figsize=(7.2, 2.5 + 1.5 * source_rows))
    top, bottom = figure.subfigures(2, 1, height_ratios=(2.5, 1.5 * source_rows), squeeze=False).flat
    times_ms = min((fit.data.times_ms for fit in fits), key=np.ptp)
    series = np.array(
        [
            make_interp_spline(fit.data.times_ms, _strongest_component(fit), 1, axis=2)(times_ms)
            for fit in fits
        ]
    )
    signs = np.sign(np.linalg.svd(series[:, 0].reshape(len(fits), -1), full_matrices=False).U[:, 0])
    mean = np.tensordot(signs * np.sign(signs.sum() + 0.5), series, 1) / len(fits)
    axes = top.subplots()
    observed, predicted = ([np.column_stack([times_ms, one]) for one in side] for side in mean)
    _draw_series(axes, observed, predicted, len(observed))
    axes.autoscale()
    axes.set(xlabel="Time (ms)", ylabel="Response / its peak")
    axes.legend(handles=_condition_keys(fits[0]), loc="center left", bbox_to_anchor=(1, 0.5))
    _draw_sources(bottom, fits)
    caption = (
        "Top: the mean of the observed and of the predicted responses, each on its recording's strongest "
        "spatial pattern. Bottom: the fitted voltage of the superficial pyramidal cells, as the median and "
        "quartiles over recordings."
    )
    return finish(figure, "dcm_fits", caption, settings)


def _strongest_component(fit: Fit) -> np.ndarray:
    """Return the observed and predicted [condition, time] on the strongest pattern, with a peak of 1."""
    observed = fit.data.values
    pattern = np.linalg.svd(np.concatenate(observed), full_matrices=False).Vh[0]
    series = np.array([observed, fit.predicted]) @ pattern
    return series / series[0].flat[abs(series[0]).argmax()]


def _condition_keys(fit: Fit) -> list[Line2D]:
    conditions = [
        Line2D([], [], color=_colour(at), label=name) for at, name in enumerate(fit.data.conditions)
    ]
    kinds = [("observed", 2.4, 0.35), ("predicted", 1.0, 1.0)]
    return conditions + [
        Line2D([], [], color=GREY, label=name, linewidth=width, alpha=alpha) for name, width, alpha in kinds
    ]


def _draw_series(
    axes: Axes, observed: Sequence[np.ndarray], predicted: Sequence[np.ndarray], n_conditions: int
) -> None:
    """Draw lines given as [point, 2] arrays, whose conditions take turns."""
    colours = [_colour(condition) for condition in range(n_conditions)]
    axes.add_collection(LineCollection(observed, colors=colours, linewidths=2.4, alpha=0.35))
    axes.add_collection(LineCollection(predicted, colors=colours, linewidths=1.0))


@house_style()
def draw_fit_page(fits: Sequence[Fit], labels: Sequence[str], name: str, settings: StudyOptions) -> Picture:
    """Draw many recordings as cells of one set of axes, which is ten times faster than axes for each."""
    n_columns, n_rows = min(len(fits), _PAGE_COLUMNS), ceil(len(fits) / _PAGE_COLUMNS)
    start_ms = min(fit.data.times_ms[0] for fit in fits)
    end_ms = max(fit.data.times_ms[-1] for fit in fits)
    cell_width, cell_height = 1.15 * (end_ms - start_ms), 2.7
    figure = Figure(figsize=(max(5, 1.7 * n_columns + 0.6), 1.15 * n_rows + 1))
    axes = figure.subplots()
    lines: tuple[list[np.ndarray], list[np.ndarray]] = ([], [])
    for cell, (fit, label) in enumerate(zip(fits, labels, strict=True)):
        left, level = cell % n_columns * cell_width, -(cell // n_columns) * cell_height
        for collected, conditions in zip(lines, _strongest_component(fit), strict=True):
            collected += [
                np.column_stack([left + fit.data.times_ms, level + series]) for series in conditions
            ]
        title = fill(f"{label}: {fit.variance_explained:.0%}", _LABEL_CHARACTERS)
        axes.text(
            left + start_ms,
            level + 1.5,
            title,
            size=6.5,
            va="top",
            color=VERMILION if fit.concerns else "black",
        )
    _draw_series(axes, *lines, len(fits[0].data.conditions))
    ticks_ms = [0, 100 * (end_ms // 150)]
    axes.set_xticks(
        [column * cell_width + tick for column in range(n_columns) for tick in ticks_ms],
        [f"{tick:g}" for tick in ticks_ms] * n_columns,
    )
    axes.set_yticks(
        [tick - row * cell_height for row in range(n_rows) for tick in (0, 1)], ["0", "1"] * n_rows
    )
    axes.set(xlim=(start_ms - 10, start_ms + n_columns * cell_width), ylim=(1.5 - n_rows * cell_height, 1.6))
    axes.set(xlabel="Time (ms)", ylabel="Response / its peak")
    figure.legend(handles=_condition_keys(fits[0]), loc="outside lower center", ncols=6)
    caption = (
        "Observed and predicted responses on each recording's strongest spatial pattern, with the variance "
        "explained in all modes. A coloured title marks a flagged fit."
    )
    return finish(figure, name, caption, settings, draft=True)


@house_style()
def draw_fit(
    fit: Fit, settings: StudyOptions, name: str = "dcm_fit", label: str = "This recording"
) -> Picture:
    """Draw one fit in every mode, with its free energy and its sources.

    ``settings`` label the figure: it is marked as synthetic when they name no ``data``.
    """
    n_conditions, _, n_modes = fit.data.values.shape
    mode_rows, source_rows = ceil((n_modes + 1) / 5), ceil(len(fit.options.graph.sources) / 3)
    figure = Figure(figsize=(10, 2 * (mode_rows + source_rows)))
    top, bottom = figure.subfigures(2, 1, height_ratios=(mode_rows, source_rows), squeeze=False).flat
    *panels, trace = _panels(top, n_modes + 1, 5)
    reach = 1.1 * abs(fit.data.values).max()
    for mode, axes in enumerate(panels):
        observed, predicted = (
            [np.column_stack([fit.data.times_ms, series]) for series in values[..., mode]]
            for values in (fit.data.values, fit.predicted)
        )
        _draw_series(axes, observed, predicted, n_conditions)
        axes.set(
            title=f"Mode {mode + 1}",
            xlabel="Time (ms)",
            xlim=fit.data.times_ms[[0, -1]],
            ylim=(-reach, reach),
        )
    panels[0].set_ylabel("Response (SDs of the data)")
    trace.plot(np.arange(1, len(fit.trace) + 1), fit.trace, color=GREY)
    trace.set(xlabel="Iteration", ylabel="Free energy (nats)")
    trace.locator_params(axis="x", integer=True)
    _draw_sources(bottom, [fit])
    caption = (
        f"{label}: observed (pale) and predicted (thin) responses in each spatial mode, "
        f"{fit.variance_explained:.0%} of the variance explained; the free energy from the best start; and "
        "each source's superficial pyramidal voltage."
    )
    return finish(figure, name, caption, settings, draft=True)
