"""The model itself: the network, one source's microcircuit, and the NMDA channel's switch."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Ellipse, FancyArrowPatch

from alzmodels.dcm.network import Network
from alzmodels.dcm.parameters import EXCITATION, INHIBITION, POPULATIONS
from alzmodels.dcm.simulate import open_share
from alzmodels.options import StudyOptions
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, ORANGE, VERMILION, finish, house_style
from alzmodels.report.meg_dcm.model_words import percent_words, source_words

_CONNECTION_COLOURS = {"forward": BLUE, "backward": VERMILION, "lateral": GREEN}
_CROWDED_MM = 30.0
_POPULATION_PLACES = np.array([(-1.0, 0.0), (0.0, 1.0), (1.0, 0.0), (0.0, -1.0)])


@house_style()
def draw_network(network: Network, settings: StudyOptions) -> Picture:
    figure = Figure(figsize=(7.2, 5.8))
    (brain, column), (by_voltage, by_blockade) = figure.subplots(2, 2, height_ratios=(1.35, 1))
    _draw_sources(brain, network)
    _draw_microcircuit(column)
    _draw_switch(by_voltage, by_blockade)
    caption = (
        "The model. (a) The sources seen from above; filled ones receive the stimulus, and a ring is a "
        "self-connection. (b) The four populations of each source. (c, d) The switch m(V), which scales "
        "the NMDA conductance. The blockade is a log scaling with prior mean 0 (dashed); more of it closes "
        "the channel at negative voltages."
    )
    return finish(figure, "dcm_model", caption, settings)


def _connect(axes: Axes, origin: np.ndarray, target: np.ndarray, colour: str, ring: float) -> None:
    """Draw an arrow, or a ring beside a node that is connected to itself."""
    if np.array_equal(origin, target):
        axes.add_patch(Circle((origin[0], origin[1] + ring), ring, fill=False, color=colour))
        return
    shape = {"connectionstyle": "arc3,rad=0.2", "mutation_scale": 9, "shrinkA": 4, "shrinkB": 6}
    axes.add_patch(FancyArrowPatch(origin, target, arrowstyle="-|>", color=colour, **shape))  # type: ignore[arg-type]


def _label(axes: Axes, name: str, place: np.ndarray, *, inward: bool = False, bold: bool = False) -> None:
    side = 1 if (place[0] >= 0) != inward else -1
    align = "left" if side > 0 else "right"
    axes.annotate(
        name,
        tuple(place),
        (9 * side, 0),
        textcoords="offset points",
        ha=align,
        va="center",
        size=7,
        weight="bold" if bold else "normal",
    )


def _draw_sources(axes: Axes, network: Network) -> None:
    places, keys = network.positions_mm[:, :2], []
    for kind, colour in _CONNECTION_COLOURS.items():
        for target, origin in np.argwhere(network.mask(getattr(network, kind))):
            _connect(axes, places[origin], places[target], colour, ring=5)
        if getattr(network, kind):
            keys.append(Line2D([], [], color=colour, label=kind))
    fills = [ORANGE if name in network.inputs else "white" for name in network.names]
    _draw_brain(axes, network, fills, [""] * len(places))
    axes.set(ylim=(-125, 75), xlabel="MNI x (mm)", ylabel="MNI y (mm)")
    axes.set_title("a  Network", loc="left")
    axes.legend(handles=keys, loc="lower center", ncols=3, columnspacing=1, handlelength=1.2)


def _draw_brain(
    axes: Axes, network: Network, fills: Sequence[str], notes: Sequence[str], bold: Collection[str] = ()
) -> None:
    places = network.positions_mm[:, :2]
    axes.add_patch(Ellipse((0, -17), 144, 178, color="0.94", zorder=0))
    axes.scatter(places[:, 0], places[:, 1], s=35, c=list(fills), edgecolors="black", zorder=3)
    for name, place, note in zip(network.names, places, notes, strict=True):
        neighbours = places[np.linalg.norm(places - place, axis=1) < _CROWDED_MM]
        text = source_words(name, short=True)
        text = f"{text.removeprefix('left ').removeprefix('right ')}\n{note}" if note else text
        _label(axes, text, place, inward=abs(neighbours[:, 0]).max() > abs(place[0]), bold=name in bold)
    axes.set(xlim=(-125, 125), ylim=(-110, 75), aspect="equal")


def draw_effects_on_network(axes: Axes, network: Network, effects: pd.DataFrame) -> None:
    """Mark each source or connection with its effect: warm for a rise, and cool for a fall."""
    places = dict(zip(network.names, network.positions_mm[:, :2], strict=True))
    fills, notes, bold = dict.fromkeys(places, "white"), dict.fromkeys(places, ""), set()
    marked = {tuple(row.parameter.split(":")[1].split("->")): row for row in effects.itertuples()}
    for target, origin in np.argwhere(network.connected & ~np.eye(len(places), dtype=bool)):
        if (link := (network.names[origin], network.names[target])) not in marked:
            _connect(axes, places[link[0]], places[link[1]], "0.7", ring=5)
    for (origin, *target), row in marked.items():
        is_clear, note = (
            row.lower * row.upper > 0,
            percent_words(row.estimate),
        )
        colour = to_hex(
            to_rgba(VERMILION if row.estimate > 0 else BLUE, 1 if is_clear else 0.25), keep_alpha=True
        )
        if target in ([], [origin]):
            fills[origin], notes[origin] = colour, note
            bold |= {origin} if is_clear else set()
        else:
            _connect(axes, places[origin], places[target[0]], colour, ring=5)
            if is_clear:
                x, y = (places[origin] + places[target[0]]) / 2
                axes.text(x, y, note, size=7, weight="bold", color=colour)
    _draw_brain(axes, network, list(fills.values()), list(notes.values()), bold)
    axes.set_axis_off()


def _draw_microcircuit(axes: Axes) -> None:
    kinds = {"AMPA and NMDA": (EXCITATION, BLUE), "GABA": (INHIBITION, VERMILION)}
    for weights, colour in kinds.values():
        for target, origin in np.argwhere(weights):
            _connect(axes, _POPULATION_PLACES[origin], _POPULATION_PLACES[target], colour, ring=0.13)
    axes.scatter(
        _POPULATION_PLACES[:, 0],
        _POPULATION_PLACES[:, 1],
        s=80,
        c=[ORANGE, "white", "white", "white"],
        edgecolors="black",
        zorder=3,
    )
    for name, place in zip(POPULATIONS, _POPULATION_PLACES, strict=True):
        _label(axes, name if place[0] else f"{name} pyramidal", place)
    axes.set(xlim=(-1.9, 2.1), ylim=(-1.6, 1.4), aspect="equal")
    axes.set_axis_off()
    axes.set_title("b  Each source", loc="left")
    keys = [Line2D([], [], color=colour, label=name) for name, (_, colour) in kinds.items()]
    axes.legend(handles=keys, loc="lower center", ncols=2)


def _draw_switch(by_voltage: Axes, by_blockade: Axes) -> None:
    voltages_mv, blockades = np.linspace(-90, 40, 131), np.linspace(-2, 2, 81)
    for colour, blockade in zip(
        colormaps["cividis"](np.linspace(0, 0.85, 5)), (-1, -0.5, 0, 0.5, 1), strict=True
    ):
        line = "-" if blockade else "--"
        by_voltage.plot(
            voltages_mv, open_share(voltages_mv, blockade), line, color=colour, label=f"{blockade:g}"
        )
    for colour, voltage_mv in zip(
        colormaps["cividis"](np.linspace(0, 0.85, 4)), (-70, -50, -30, -10), strict=True
    ):
        by_blockade.plot(blockades, open_share(voltage_mv, blockades), color=colour, label=f"{voltage_mv} mV")
    by_blockade.axvline(0, ymax=0.75, color=GREY, linestyle="--", linewidth=0.8)
    by_voltage.set(xlabel="Membrane voltage (mV)", ylabel="m(V) (relative conductance)")
    by_blockade.set(xlabel="Blockade (log scaling)", ylabel="m(V) (relative conductance)", ylim=(-0.05, 1.6))
    by_voltage.set_title("c  Switch against voltage", loc="left")
    by_blockade.set_title("d  Switch against blockade", loc="left")
    by_voltage.legend(title="Blockade", loc="lower right")
    by_blockade.legend(ncols=2, loc="upper right")
