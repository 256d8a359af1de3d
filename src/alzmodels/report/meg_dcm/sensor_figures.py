"""Mismatch waveforms and amplitudes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREY, VERMILION, finish, house_style
from alzmodels.report.meg_dcm.withholding import shareable_sensors
from alzmodels.studies.meg_dcm.sensor_statistics import CONTRASTS, SensorResults, SensorTest
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_COLUMNS = 3
_X_LABELS = {"mmse": "MMSE (points)", "decades": "Age (decades)"}
_SHOWN_MS = (-100, 400)


@house_style()
def draw_mismatch(results: SensorResults, settings: MegDcmSettings) -> list[Picture]:
    """Draw each test from group means alone, so that the figure can be shared."""
    results = shareable_sensors(results)
    if not results.tests:
        return []
    figure, panels = _panels(results.tests)
    for axes, test in zip(panels, results.tests, strict=True):
        if CONTRASTS[test.kind].arms:
            _waveforms(axes, test, settings)
        else:
            _line(axes, test)
    caption = (
        "Mismatch waveforms (mean and standard error; the grey band is the amplitude's window), "
        "and least-squares lines with their 95% bands. Single people's amplitudes are in participants.html."
    )
    return [finish(figure, "mismatch", caption, settings)]


@house_style()
def draw_amplitudes(results: SensorResults, settings: MegDcmSettings) -> Picture:
    """Draw each person's amplitude in each test, for the participants' page."""
    figure, panels = _panels(results.tests)
    for axes, test in zip(panels, results.tests, strict=True):
        contrast = CONTRASTS[test.kind]
        if contrast.paired:
            by_arm = test.points.pivot(index="x", columns="participant", values="amplitude")
            axes.plot(by_arm.index, by_arm.to_numpy(), color=GREY, linewidth=0.5)
        if contrast.arms:
            axes.set(
                xticks=(0, 1), xticklabels=contrast.arms, xlim=(-0.4, 1.4), ylabel=f"Amplitude ({test.unit})"
            )
        else:
            _line(axes, test)
        axes.plot(test.points["x"], test.points["amplitude"], "o", color=BLUE, markersize=3)
    return finish(
        figure, "amplitudes", "Each person's mismatch amplitude, without the outliers.", settings, draft=True
    )


def _panels(tests: Sequence[SensorTest]) -> tuple[Figure, list[Axes]]:
    columns, rows = min(len(tests), _COLUMNS), -(-len(tests) // _COLUMNS)
    figure = Figure(figsize=(1.2 + 2.2 * columns, 2.6 * rows))
    return figure, [
        figure.add_subplot(rows, columns, index, title=test.name) for index, test in enumerate(tests, 1)
    ]


def _waveforms(axes: Axes, test: SensorTest, settings: MegDcmSettings) -> None:
    shown = (test.times_ms >= _SHOWN_MS[0]) & (
        test.times_ms <= max(_SHOWN_MS[1], settings.mismatch.window_ms[1])
    )
    times_ms = test.times_ms[shown]
    for x, (arm, colour, style) in enumerate(
        zip(CONTRASTS[test.kind].arms, (BLUE, VERMILION), ("-", "--"), strict=True)
    ):
        own = pd.DataFrame(test.waveforms[test.points["x"] == x][:, shown])
        mean, error = own.mean(skipna=False), own.sem(skipna=False)
        axes.fill_between(times_ms, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)
        axes.plot(times_ms, mean, style, color=colour, label=f"{arm} (n = {len(own)})")
    axes.axvspan(*settings.mismatch.window_ms, color=GREY, alpha=0.15, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.set(xlabel="Time (ms)", ylabel=f"Mismatch ({test.unit})")
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.22),
        ncols=2,
        columnspacing=0.8,
        handlelength=1.4,
        fontsize=7,
    )


def _line(axes: Axes, test: SensorTest) -> None:
    x, slope = test.points["x"], test.comparison
    offsets = np.linspace(x.min(), x.max(), 50) - x.mean()
    line = test.points["amplitude"].mean() + slope.estimate * offsets
    margin = (slope.upper - slope.estimate) * np.sqrt(x.var(ddof=0) + offsets**2)
    axes.fill_between(x.mean() + offsets, line - margin, line + margin, color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(x.mean() + offsets, line, color=BLUE)
    axes.set(xlabel=_X_LABELS[CONTRASTS[test.kind].covariate], ylabel=f"Amplitude ({test.unit})")
