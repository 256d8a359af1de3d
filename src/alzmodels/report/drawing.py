"""One look for every figure, and the labels that no figure may lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from matplotlib.transforms import Bbox

from alzmodels.options import StudyOptions
from alzmodels.report.document import Picture
from alzmodels.report.fonts import font_families

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#666666",
)

_STYLE = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "image.cmap": "cividis",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # journals ask for embedded TrueType
    "text.parse_math": False,  # a "$" in a user's label stays a "$"
}
_LABEL_INCHES = 0.18


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the project's style. Decorate each drawing function with ``@house_style()``."""
    with matplotlib.style.context(_STYLE | {"font.family": font_families()}):
        yield


def finish(
    figure: Figure, name: str, caption: str, settings: StudyOptions, *, draft: bool = False
) -> Picture:
    """Label a figure as synthetic or as the published recipe where it is, and render it.

    A ``draft`` is a screen-sized PNG with no PDF, for the many figures of single people.
    """
    labels = ["SYNTHETIC DATA"] * (settings.data is None) + ["PUBLISHED RECIPE (method=paper)"] * (
        settings.method == "paper"
    )
    width, height = figure.get_size_inches()
    if labels:  # in a strip that is added above the figure, so that no layout can run into it
        stamp = figure.text(
            0.995, 1, ", ".join(labels), ha="right", va="bottom", color=VERMILION, weight="bold"
        )
        stamp.set_in_layout(False)
    page = Bbox.from_bounds(0, 0, width, height + _LABEL_INCHES * bool(labels))
    _write_log_ticks_plainly(figure)
    figure.set_dpi(110 if draft else 220)  # text measured at another resolution can overrun the edge
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    png, pdf = BytesIO(), BytesIO()
    # With no engine, the layout is not solved again for each format. None means "as the style says".
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=figure.dpi, bbox_inches=page, pil_kwargs={"compress_level": 3})
        if not draft:
            figure.savefig(pdf, format="pdf", dpi=300, bbox_inches=page, metadata={"CreationDate": None})
    return Picture(name, caption, png.getvalue(), pdf.getvalue())


def _write_log_ticks_plainly(figure: Figure) -> None:
    """matplotlib writes them as mathematics, which the house style would show as its source."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter("{x:g}")
        if isinstance(axis.get_minor_formatter(), LogFormatter):
            axis.set_minor_formatter(LogFormatter())
