"""Figures of single recordings: their cleaning and their alignment."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mne.transforms import apply_trans

from alzmodels.evoked.alignment import Alignment, template
from alzmodels.evoked.conditions import DEVIANT, STANDARD
from alzmodels.evoked.mismatch import UNITS
from alzmodels.evoked.raw import Quality
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, VERMILION, finish, house_style
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_HEADS_ACROSS, _HEADS_A_SHEET = 4, 24
_VIEW_MM, _TILE_MM = 215, (460, 290)
_LINE_MM = 24
_MOST_POINTS = 300
_LABEL_WIDTH = 36


@house_style()
def draw_cleaning(record: Record, quality: Quality, settings: MegDcmSettings) -> Picture:
    unit, per_si = UNITS[quality.kind]
    # A study has one of these for each recording, and solving the layout would double their cost.
    figure = Figure(figsize=(7.5, 2.2), layout="none")  # type: ignore[arg-type]
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.2, top=0.86, wspace=0.25)
    trials = figure.add_subplot(1, 2, 1, xlabel="Time in the session (s)", ylabel=f"Trial's SD ({unit})")
    for outcome, colour, marker in (("kept", BLUE, "."), ("outlier", VERMILION, "x")):
        own = quality.trials[quality.trials["outcome"] == outcome]
        trials.plot(own["time_s"], per_si * own["spread"], marker, color=colour, markersize=4, label=outcome)
    trials.set_ylim(0, 1.1 * per_si * quality.trials["spread"].max())
    _key_above(trials)
    caption = "How much the sensors vary within each trial"
    caption += (
        " (left), and the averages as the sensor tests measure them (right)." if record.responses else "."
    )
    if record.responses:
        responses = figure.add_subplot(1, 2, 2, xlabel="Time (ms)", ylabel=f"Response ({unit})")
        for condition, style in ((STANDARD, "-"), (DEVIANT, "--")):
            responses.plot(1e3 * record.times_s, per_si * record.responses[condition], style, label=condition)
        _key_above(responses)
    return finish(figure, "cleaning", caption, settings, draft=True)


def _key_above(axes: Axes) -> None:
    axes.locator_params(nbins=4)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)


@house_style()
def draw_alignments(alignments: Sequence[tuple[str, Alignment]], settings: MegDcmSettings) -> list[Picture]:
    """Draw every head that was aligned to measured points, many to a sheet."""
    measured = [(label, alignment) for label, alignment in alignments if len(alignment.points_m)]
    return [
        _sheet(measured[first : first + _HEADS_A_SHEET], settings)
        for first in range(0, len(measured), _HEADS_A_SHEET)
    ]


def _sheet(alignments: Sequence[tuple[str, Alignment]], settings: MegDcmSettings) -> Picture:
    across, down = min(len(alignments), _HEADS_ACROSS), -(-len(alignments) // _HEADS_ACROSS)
    extra_lines = max(fill(label, _LABEL_WIDTH).count("\n") for label, _ in alignments)
    tile_mm = np.add(_TILE_MM, [0, _LINE_MM * extra_lines])
    figure = Figure(figsize=(0.6 + 2.4 * across, 0.3 + 1.5 * down * tile_mm[1] / _TILE_MM[1]))
    axes = figure.add_subplot(aspect="equal", frame_on=False, xticks=[], yticks=[])
    layers: list[list[np.ndarray]] = [[], [], []]
    for index, (label, alignment) in enumerate(alignments):
        corner = np.multiply([index % across, -(index // across)], tile_mm)
        surface = template().inner_skull[::5] if alignment.basis == "inner skull" else template().scalp
        points = apply_trans(np.linalg.inv(alignment.mni_to_head), alignment.points_m)
        shown = points[:: 1 + len(points) // _MOST_POINTS]
        for layer, positions_mm in zip(
            layers, (1e3 * surface, 1e3 * shown, settings.graph.positions_mm), strict=True
        ):
            above_neck = positions_mm[positions_mm[:, 2] > -110]
            layer += [corner + above_neck[:, [1, 2]], corner + above_neck[:, [0, 2]] + [_VIEW_MM, 0]]
        error = "" if alignment.error_mm is None else f", {alignment.error_mm:.1f} mm off"
        title = f"{fill(label, _LABEL_WIDTH)}\n{alignment.basis}{error}"
        axes.text(corner[0] + _VIEW_MM / 2, corner[1] + 110, title, ha="center", va="bottom", fontsize=7)
    for layer, colour, marker, size in zip(
        layers, ("#CCCCCC", BLUE, VERMILION), ".oD", (2, 1.3, 3.5), strict=True
    ):
        axes.plot(*np.vstack(layer).T, marker, color=colour, markersize=size)
    caption = (
        "The template (grey) against the measured points (blue), with the sources (diamonds), from the right "
        "and from behind. The distance is the median from the template's surface."
    )
    if len(alignments) > 1:  # so that the browser's search finds them
        caption += f" In order: {'; '.join(label for label, _ in alignments)}."
    return finish(figure, "alignment", caption, settings, draft=True)
