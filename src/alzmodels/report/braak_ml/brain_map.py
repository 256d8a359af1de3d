"""Importances and hubs on the Desikan-Killiany atlas, from the ggseg package's outlines (MIT licence)."""

import re
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.path import Path

from alzmodels.report.braak_ml.stamps import finish_default
from alzmodels.report.braak_ml.wording import Words, capital
from alzmodels.report.document import Picture
from alzmodels.report.drawing import GREY, house_style
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Study

Place = tuple[str, str]

_SIDES = ("left", "right")
_DEEP = ("hippocampus", "amygdala", "thalamus", "caudate", "putamen", "pallidum", "ventraldc")
_VIEWS = ("Left, outer", "Left, inner", "Right, inner", "Right, outer", "Coronal slice")
_VIEW_WIDTH, _VIEW_HEIGHT = 820, 560
_INNER_VIEW_FROM = 790  # ggseg draws a hemisphere's inner view to the right of this
_LEFT_VIEWS_FROM = 630  # and the left hemisphere below this
_SLICE_MIDLINE, _SLICE_SCALE, _SLICE_INDENT = 666, 0.44, 110
_SMALLEST_Z_RANGE = 4


def _read_paths(text: str) -> list[Path]:
    """Read SVG outlines, each of which is one move and a run of cubic curves."""
    outlines = [np.array(re.findall(r"-?[\d.]+", part), float).reshape(-1, 2) for part in text.split("M")[1:]]
    return [
        Path([*points, points[0]], [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1), Path.CLOSEPOLY])
        for points in outlines
    ]


def _middle(path: Path) -> float:
    return float(np.asarray(path.vertices)[:, 0].mean())


@cache
def _atlas() -> tuple[list[Path], list[tuple[Place, Path]]]:
    """Return the silhouettes of the five views, side by side, and each region's outlines on them."""
    silhouettes, regions = [], []
    for file in sorted((files("ggseg") / "data" / "dk").iterdir(), key=lambda file: file.name):
        region, side = file.name.rsplit("_", 1)
        for path in _read_paths(file.read_text()):
            inner = _middle(path) > _INNER_VIEW_FROM
            view = int(inner) if side == "left" else 3 - inner
            shift = view * _VIEW_WIDTH - inner * _INNER_VIEW_FROM, -_LEFT_VIEWS_FROM * (side == "left")
            placed = Path(np.add(path.vertices, shift), path.codes)
            if region in ("lateral", "medial"):
                silhouettes.append(placed)
            else:
                regions.append(((region, side), placed))
    for file in sorted((files("ggseg") / "data" / "aseg").iterdir(), key=lambda file: file.name):
        region = file.name.lower().partition("-")[2]
        for path in _read_paths(file.read_text()) if region in _DEEP or file.name == "Coronal" else ():
            placed = Path(
                np.multiply(path.vertices, _SLICE_SCALE) + np.array([4 * _VIEW_WIDTH + _SLICE_INDENT, 0]),
                path.codes,
            )
            if region:  # its side is read from its position, as the files of the two caudates are swapped
                regions.append(((region, _SIDES[int(_middle(path) > _SLICE_MIDLINE)]), placed))
            else:
                silhouettes.append(placed)
    return silhouettes, regions


def _by_place(values: pd.Series, places: dict[str, Place]) -> dict[Place, float]:
    """Give each place the value that is largest in size among the features that lie there."""
    found: dict[Place, float] = {}
    for feature in values.abs().sort_values().index:
        if feature in places:
            region, side = places[feature]
            found |= {(region, one): float(values[feature]) for one in ([side] if side in _SIDES else _SIDES)}
    return found


def _paint(
    panel: Axes, values: dict[Place, float], hubs: set[Place], colours: ScalarMappable, label: str
) -> None:
    silhouettes, regions = _atlas()
    fills = [colours.to_rgba(np.array(values[place])) if place in values else "0.85" for place, _ in regions]
    layers = (
        (silhouettes, {"facecolors": "0.85", "edgecolors": GREY, "linewidths": 0.3}),
        ([path for _, path in regions], {"facecolors": fills, "edgecolors": GREY, "linewidths": 0.3}),
        (
            [path for place, path in regions if place in hubs],
            {"facecolors": "none", "edgecolors": "black", "linewidths": 1.5},
        ),
    )
    for paths, style in layers:
        panel.add_collection(PathCollection(paths, **style), autolim=False)  # type: ignore[arg-type]
    panel.set(xlim=(-20, len(_VIEWS) * _VIEW_WIDTH), ylim=(_VIEW_HEIGHT, -20), aspect="equal")
    panel.set_axis_off()
    panel.set_title(label, loc="left", y=1)
    bar = panel.figure.colorbar(colours, cax=panel.inset_axes((1.0, 0.05, 0.012, 0.9)))
    bar.ax.locator_params(nbins=4)


@house_style()
def brain_map(study: Study) -> Picture | None:
    """Return None where most features have no place on the atlas."""
    features, words = study.cohort.scans.features, Words(study.cohort.scans)
    drawn = {region for (region, _), _ in _atlas()[1]}
    names = study.cohort.sample.names
    places = {name: place for name, place in features.places.items() if place[0] in drawn and name in names}
    if 2 * len(places) < len(names):
        return None
    importance = study.importance.ranking.table.set_index("feature")["importance"]
    z, named = study.hubs.regions.set_index("feature")["z"], study.hubs.named.set_index("feature")["z"]
    reach = max(_SMALLEST_Z_RANGE, z.abs().max())
    maps = {
        f"importance to the network (LIME, in {words.unit})": (
            importance,
            "Oranges",
            Normalize(0, importance.max()),
        ),
        f"link with {words.outcome} beyond the global level (z)": (z, "RdBu", Normalize(-reach, reach)),
    }
    families = features.families or {"": list(names)}
    rows = len(maps) * len(families)
    height = 1.25 * rows + 0.2
    figure = Figure((7.2, height), layout="none")  # type: ignore[arg-type]
    box = {"left": 0.01, "right": 0.92, "bottom": 0.2 / height, "top": 1 - 0.25 / height, "hspace": 0.3}
    panels = iter(figure.subplots(rows, gridspec_kw=box))
    for family, members in families.items():
        own = {name: place for name, place in places.items() if name in members}
        for label, (values, palette, scale) in maps.items():
            panel, colours = next(panels), ScalarMappable(scale, colormaps[palette])
            title = capital(f"{family}: {label}" if family else label)
            _paint(panel, _by_place(values, own), set(_by_place(named, own)), colours, title)
    for view, name in enumerate(_VIEWS):
        panel.text((view + 0.5) * _VIEW_WIDTH, _VIEW_HEIGHT + 20, name, ha="center", va="top")
    absent = [words.feature(name) for name in names if name not in places]
    caption = (
        "Every region on the Desikan-Killiany atlas (outlines from ggseg). "
        + ("Hubs have a black outline. " if len(named) else "No region is a hub. ")
        + "In the map of z, red means that a higher value goes with a lower outcome, and blue with a "
        "higher one. Grey was not analysed. A region of another atlas is drawn on the nearest one."
        + (
            f" Not drawn: {listed(absent) if len(absent) < 8 else f'{len(absent)} features'}."
            if absent
            else ""
        )
    )
    return finish_default(figure, "brain_map", caption, study.settings)
