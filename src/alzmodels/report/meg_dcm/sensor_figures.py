"""The responses at the sensors: waveforms, scalp maps and amplitudes."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Circle, Polygon
from scipy.spatial import ConvexHull

from alzmodels.evoked.mismatch import UNITS, mismatch_of
from alzmodels.evoked.scalp import interpolate
from alzmodels.plurals import counted
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREY, PALETTE, finish, house_style
from alzmodels.report.meg_dcm.sensor_words import sign_words, subtraction, window_words
from alzmodels.report.meg_dcm.withholding import shareable_sensors
from alzmodels.report.numbers import listed, number
from alzmodels.studies.meg_dcm.sensor_amplitudes import GrandAverage
from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults
from alzmodels.studies.meg_dcm.sensor_tests import SensorTest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_COLUMNS = 3
_MOST_STUDIES = 6
_COVARIATES = {"severity": "MMSE (points)", "ageing": "Age (years)"}
_SHOWN_MS = (-100, 400)
_MAP_PIXELS = 96
_MARGIN = 1.08
_HEAD_SPACING = 2.2
_STYLES = ("-", "--", "-.", ":")


def draw_mismatch(results: SensorResults, settings: MegDcmSettings) -> list[Picture]:
    """Draw the studies and their tests from group means alone, so that the figures can be shared."""
    results = shareable_sensors(results)
    pictures = [draw_responses(results.averages, settings)] if results.averages else []
    if tests := _drawable(results.tests):
        pictures.append(_draw_tests(tests, subtraction([one.kind for one in results.averages]), settings))
    return pictures


@house_style()
def draw_responses(
    studies: Sequence[GrandAverage], settings: MegDcmSettings, *, draft: bool = False
) -> Picture:
    """Draw each study's conditions over time, and over the scalp."""
    shown = studies[:_MOST_STUDIES]
    figure = Figure(figsize=(7.2, sum(2.2 + 0.04 * len(one.conditions) for one in shown)))
    for (curves, maps), study in zip(
        figure.subplots(len(shown), 2, width_ratios=(2.2, 3), squeeze=False), shown, strict=True
    ):
        _conditions(curves, study, settings)
        _scalp_maps(maps, study)
    kinds = [one.kind for one in shown]
    measures = {"eeg": f"voltage at {listed(settings.mismatch.channels)}"}
    measure = listed(
        list(dict.fromkeys(measures.get(kind, "field strength over all sensors") for kind in kinds)), "or"
    )
    caption = (
        f"The mean response to each kind of tone, as {measure}. The mismatch is {subtraction(kinds)}. "
        f"The maps show the mean over the grey band, {window_words(settings)}, from above with the nose up."
    )
    if len(studies) > len(shown):
        caption += f" These are the first {len(shown)} of {len(studies)} studies."
    return finish(figure, "responses", caption, settings, draft=draft)


@house_style()
def _draw_tests(tests: Sequence[SensorTest], way_round: str, settings: MegDcmSettings) -> Picture:
    figure, panels = _panels(tests)
    for axes, test in zip(panels, tests, strict=True):
        if test.design.arms:
            _arms(axes, test, settings)
        else:
            _line(axes, test)
    caption = f"The mismatch response, {way_round}."
    if any(test.design.arms for test in tests):
        caption += (
            f" Waveforms are means with their standard errors, and the grey band is {window_words(settings)}."
        )
    if not all(test.design.arms for test in tests):
        caption += " Straight lines are slopes of the amplitude, with their 95% intervals."
    return finish(figure, "mismatch", f"{caption} {sign_words(tests)}", settings)


@house_style()
def draw_amplitudes(results: SensorResults, settings: MegDcmSettings) -> list[Picture]:
    """Draw each person's amplitude in each test, for the participants' page."""
    if not (tests := _drawable(results.tests)):
        return []
    figure, panels = _panels(tests)
    for axes, test in zip(panels, tests, strict=True):
        if test.paired:
            by_arm = test.points.pivot(index="x", columns="participant", values="amplitude")
            axes.plot(by_arm.index, by_arm.to_numpy(), color=GREY, linewidth=0.5)
        if arms := test.design.arms:
            axes.set_xticks(range(len(arms)), arms)
            axes.set(xlim=(-0.4, len(arms) - 0.6), ylabel=f"Mismatch amplitude ({test.unit})")
        else:
            _line(axes, test)
        axes.plot(test.points["x"], test.points["amplitude"], "o", color=BLUE, markersize=3)
    caption = "Each person's mismatch amplitude, without the outliers."
    return [finish(figure, "amplitudes", caption, settings, draft=True)]


def _drawable(tests: Sequence[SensorTest]) -> list[SensorTest]:
    """Arms and single slopes have a picture; an interaction or a plain mean has only its row in the table."""
    return [
        test
        for test in tests
        if test.design.arms
        or (not test.paired and len(test.design.question.tested) == 1 and test.points["x"].nunique() > 1)
    ]


def _panels(tests: Sequence[SensorTest]) -> tuple[Figure, list[Axes]]:
    columns, rows = min(len(tests), _COLUMNS), -(-len(tests) // _COLUMNS)
    figure = Figure(figsize=(min(7.2, 1.6 + 2.4 * columns), 2.7 * rows))
    return figure, [
        figure.add_subplot(rows, columns, index, title=test.design.title)
        for index, test in enumerate(tests, 1)
    ]


def _shown(times_ms: np.ndarray, settings: MegDcmSettings) -> np.ndarray:
    return (times_ms >= _SHOWN_MS[0]) & (times_ms <= max(_SHOWN_MS[1], settings.mismatch.window_ms[1]))


def _time_axes(axes: Axes, label: str, settings: MegDcmSettings) -> None:
    axes.axvspan(*settings.mismatch.window_ms, color=GREY, alpha=0.15, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.locator_params(nbins=5)
    axes.set(xlabel="Time (ms)", ylabel=label)


def _conditions(axes: Axes, study: GrandAverage, settings: MegDcmSettings) -> None:
    shown = _shown(study.times_ms, settings)
    times_ms, waveforms = study.times_ms[shown], study.waveforms[:, shown]
    axes.plot(times_ms, waveforms[-1], label=study.conditions[-1])
    for name, waveform, style in zip(study.conditions[:-1], waveforms, cycle(_STYLES[1:]), strict=False):
        axes.plot(times_ms, waveform, style, label=name)
    mismatch = mismatch_of(waveforms[0], waveforms[-1:], study.kind)
    axes.plot(times_ms, mismatch, color="black", linewidth=0.8, label="mismatch")
    measure = "Voltage" if study.kind == "eeg" else "Field strength"
    _time_axes(axes, f"{measure} ({UNITS[study.kind][0]})", settings)
    people = counted(study.people, "person", "people")
    axes.set_title(f"Study '{study.study}': {people}" if study.study else people)
    _legend_below(axes, 4)


def _scalp_maps(axes: Axes, study: GrandAverage) -> None:
    """Draw the standard and the deviant on one colour scale, and the mismatch on its own.

    The heads and their scales share one set of bare axes, as ticks and colour bars are slow to draw.
    """
    axes.set_axis_off()
    if len(study.layout) < 3 or np.linalg.matrix_rank(np.diff(study.layout, axis=0), tol=0.01) < 2:
        return  # the sensors that enough people share span no surface
    deviant, standard = study.scalp[0], study.scalp[-1]
    values = np.array([standard, deviant, mismatch_of(deviant, standard[None], study.kind)])
    layout = study.layout / max(1.0, _MARGIN * np.hypot(*study.layout.T).max())
    line = np.linspace(-1, 1, _MAP_PIXELS)
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    surfaces = interpolate(layout, values.T, grid).T.reshape(-1, _MAP_PIXELS, _MAP_PIXELS)
    covered = _MARGIN * layout[ConvexHull(layout).vertices]  # beyond, a map would be a guess
    limits = [np.abs(values[:2]).max()] * 2 + [np.abs(values[2]).max()]
    for place, title in enumerate(("Standard", "Deviant", "Mismatch")):
        x = place * _HEAD_SPACING
        image = _paint(axes, surfaces[place] / (limits[place] or 1), (x - 1, x + 1, -1, 1))
        image.set_clip_path(Polygon(np.add(covered, (x, 0)), transform=axes.transData))
        axes.add_artist(Circle((x, 0), 1, fill=False, linewidth=0.8))
        axes.plot(np.add(x, (-0.12, 0, 0.12)), (1, 1.13, 1), color="black", linewidth=0.8)
        axes.plot(x + layout[:, 0], layout[:, 1], ".", color="black", markersize=1)
        axes.text(x, 1.25, title, ha="center", size=9)
    for x, limit in ((_HEAD_SPACING / 2, limits[0]), (2 * _HEAD_SPACING, limits[2])):
        _paint(axes, line[None], (x - 0.75, x + 0.75, -1.3, -1.18))
        for offset, label in (
            (-0.75, number(-limit, "+.3g")),
            (0, UNITS[study.kind][0]),
            (0.75, number(limit, "+.3g")),
        ):
            axes.text(x + offset, -1.38, label, ha="center", va="top", size=7)
    axes.set(xlim=(-1.05, 2 * _HEAD_SPACING + 1.05), ylim=(-1.6, 1.5))


def _paint(axes: Axes, values: np.ndarray, extent: tuple[float, float, float, float]) -> AxesImage:
    return axes.imshow(values, "RdBu_r", vmin=-1, vmax=1, origin="lower", extent=extent, interpolation="none")


def _arms(axes: Axes, test: SensorTest, settings: MegDcmSettings) -> None:
    shown = _shown(test.times_ms, settings)
    times_ms = test.times_ms[shown]
    for x, own in pd.DataFrame(test.waveforms[:, shown]).groupby(test.points["x"].to_numpy(int)):
        colour, style = PALETTE[x % len(PALETTE)], _STYLES[x % len(_STYLES)]
        mean, error = own.mean(skipna=False), own.sem(skipna=False)
        axes.fill_between(times_ms, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)
        axes.plot(times_ms, mean, style, color=colour, label=f"{test.design.arms[x]} (n = {len(own)})")
    _time_axes(axes, f"Mismatch ({test.unit})", settings)
    _legend_below(axes, 2)


def _legend_below(axes: Axes, columns: int) -> None:
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,
        ncols=columns,
        columnspacing=0.8,
        handlelength=1.4,
        fontsize=7,
    )


def _line(axes: Axes, test: SensorTest) -> None:
    """Draw the slope over 1.5 SDs either side of the mean: the range's ends would be two people's values."""
    x, slope = test.points["x"], test.comparison
    offsets, level = 1.5 * x.std() * np.array([-1, 0, 1]), test.points["amplitude"].mean()
    ends = [level + bound * offsets for bound in (slope.lower, slope.upper)]
    axes.fill_between(x.mean() + offsets, *ends, color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(x.mean() + offsets, level + slope.estimate * offsets, color=BLUE)
    if test.design.kind == "ageing":
        axes.xaxis.set_major_formatter(lambda decades, _: f"{10 * decades:g}")
    covariate = _COVARIATES.get(test.design.kind, test.design.question.tested[0])
    axes.locator_params(nbins=5)
    axes.set(xlabel=covariate, ylabel=f"Mismatch amplitude ({test.unit})")
