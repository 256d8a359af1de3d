"""matplotlib's own typeface, cut down so that it is quick to embed."""

from functools import cache

from fontTools import subset
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager

from alzmodels.steps import scratch_folder

_WHOLE, _CUT = "DejaVu Sans", "DejaVu Sans, Latin-1 only"
_CHARACTERS = [*range(0x20, 0x100), *map(ord, "\N{MINUS SIGN}\N{HORIZONTAL ELLIPSIS}")]


@cache
def font_families() -> list[str]:
    """Return the cut typeface, and the whole one for any other character.

    Each PDF takes its letters from the font's file. With the whole file that is a third of the drawing time.
    """
    options = subset.Options(hinting=False, legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    folder = scratch_folder()
    for weight in ("normal", "bold"):
        with subset.load_font(findfont(FontProperties(family=[_WHOLE], weight=weight)), options) as font:
            cutter = subset.Subsetter(options)
            cutter.populate(unicodes=_CHARACTERS)
            cutter.subset(font)
            font.save(path := folder / f"{weight}.ttf")
        fontManager.ttflist.append(FontEntry(str(path), name=_CUT, weight=weight, size="scalable"))
    return [_CUT, _WHOLE]
