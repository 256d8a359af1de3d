"""One look for every figure, and the labels that no figure may lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from alzmodels.options import StudyOptions
from alzmodels.report.document import Picture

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
    with matplotlib.style.context(_STYLE):
        yield


def finish(
    figure: Figure, name: str, caption: str, settings: StudyOptions, *, draft: bool = False
) -> Picture:
    """Label a figure as synthetic or as the published recipe where it is, and render it.

    A ``draft`` is a screen-sized PNG with no PDF, for the many figures of single people.
    """
    labels = ["SYNTHETIC DATA"] * (settings.data is None) + ["method=paper"] * (settings.method == "paper")
    if labels:
        figure.text(0.995, 0.995, ", ".join(labels), ha="right", va="top", color=VERMILION, weight="bold")
    _lay_out_once(figure, top_margin_inches=_LABEL_INCHES * bool(labels))
    png, pdf = BytesIO(), BytesIO()
    figure.savefig(png, format="png", dpi=110 if draft else 220, pil_kwargs={"compress_level": 3})
    if not draft:
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return Picture(name, caption, png.getvalue(), pdf.getvalue())


def _lay_out_once(figure: Figure, top_margin_inches: float) -> None:
    """Solve the layout and drop its engine, which would solve it and draw a second time for each format."""
    if isinstance(layout := figure.get_layout_engine(), ConstrainedLayoutEngine):
        layout.set(rect=(0, 0, 1, 1 - top_margin_inches / figure.get_figheight()))
        layout.execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):  # None means "as the style says"
        figure.set_layout_engine(None)
