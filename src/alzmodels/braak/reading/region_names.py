"""Reads a column's name as a region, a side and a measure: ``PET_fSUVR_rsf_L_CTX_INFRTMP``."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from alzmodels.braak.reading.atlas import MUSE_ABBREVIATIONS, MUSE_COMPOSITES, MUSE_REGIONS, SPELLINGS
from alzmodels.braak.reading.tracers import FAMILIES

Measure = tuple[str, ...]

BOTH = "both"
SIDES = {"l": "left", "lh": "left", "left": "left", "r": "right", "rh": "right", "right": "right"}
PET_MEASURES = ("dvr", "fbp", "bpnd", "bp", "fsuvr", "suvr")  # best first; the paper used DVRs
CORRECTED = {"rsf", "pvc"}  # for partial volume
WHITE_MATTER = {"wm", "white"}

_FILLERS = {
    *("tot", "total", "bilateral", "ctx", "cortex", "gyrus", "gm", "area", "lobule", "pet", "dl", "muse")
}
_MEASURE_WORDS = {"dvr", "suvr", "bp", "pvc", "volume"}
# By itself "bp" may be blood pressure, and a volume that of anything.
_REGIONAL_MEASURES = {*PET_MEASURES, "thickness", "thickavg"} - {"bp"}
_QUALIFIERS = {*_REGIONAL_MEASURES, *CORRECTED, *FAMILIES, "volume", "nopvc", "18f", "11c", "sd", "std", "z"}
_MUSE_LANDMARKS = {47, 116}  # hippocampus and entorhinal cortex
_JOINED_SIDE = re.compile(r"^(Left|Right|[lr]h)(?=[A-Z])")
_ENIGMA_REGIONS = {"hippo": "hippocampus", "amyg": "amygdala", "thal": "thalamus", "caud": "caudate"}
_ENIGMA_REGIONS |= {"put": "putamen", "pal": "pallidum", "accumb": "accumbens"}
_ENIGMA = {side + short: f"{side} {region}" for side in "LR" for short, region in _ENIGMA_REGIONS.items()}
_SPLIT_TRACER = re.compile(r"(?<![a-z])(av|mk|pi|ro|nav)[\W_](?=45|1451|6240|2620|948|4694)")
_REPEAT_MARK = re.compile(r"\.\d$")  # which pandas and R add to a name that a table has twice


@dataclass(frozen=True)
class RegionColumn:
    """``measure`` holds the words left over once the region and side are taken out."""

    column: str
    region: str
    side: str
    measure: Measure
    muse: bool = False

    @property
    def names_a_measure(self) -> bool:
        return not _REGIONAL_MEASURES.isdisjoint(self.measure)


def words_of(name: str) -> list[str]:
    name = _JOINED_SIDE.sub(r"\g<0> ", _ENIGMA.get(name, name)).casefold()
    return re.findall(r"[a-z0-9]+", _SPLIT_TRACER.sub(r"\1", name))


def measure_of(name: str) -> Measure:
    words = [word for word in words_of(name) if word not in _FILLERS]
    # FBP is PUP's binding potential, but beside a ratio it is the tracer florbetapir.
    is_ratio = "suvr" in words or "dvr" in words
    return tuple("av45" if word == "fbp" and is_ratio else word for word in words)


def muse_region(right_label: int) -> str:
    return MUSE_REGIONS.get(right_label, f"muse{right_label}")


def parse_regions(header: Mapping[str, str]) -> list[RegionColumn]:
    """Return the columns that name a region, from the file's name for each column."""
    named = (_by_name(column, name) for column, name in header.items())
    return [*filter(None, named), *_by_muse_label(header)]


def parse_any_region(column: str, name: str) -> RegionColumn:
    """Read a name from an unknown atlas: the region is whatever is neither a side nor a measure."""
    side, words = _side_and_words(name)
    place = [word for word in words if word not in _QUALIFIERS and word != "and"]
    region = SPELLINGS.get("".join(place), "_".join(place))
    return RegionColumn(column, region, side, tuple(word for word in words if word in _QUALIFIERS))


def _side_and_words(name: str) -> tuple[str, Measure]:
    words = measure_of(_REPEAT_MARK.sub("", name))
    side = next((SIDES[word] for word in words if word in SIDES), BOTH)
    return side, tuple(word for word in words if word not in SIDES)


def _by_name(column: str, name: str) -> RegionColumn | None:
    side, words = _side_and_words(name)
    place = [word for word in words if word not in _MEASURE_WORDS]
    if side != BOTH and len(place) > 1 and place[0] in MUSE_ABBREVIATIONS:
        measure = tuple(word for word in words if word in _MEASURE_WORDS)
        return RegionColumn(column, muse_region(MUSE_ABBREVIATIONS[place[0]]), side, measure, muse=True)
    # The longest run of words first, so that "rostral anterior cingulate" is not "anterior cingulate".
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            if region := SPELLINGS.get("".join(words[start : start + length])):
                return RegionColumn(column, region, side, words[:start] + words[start + length :])
    return None


def _by_muse_label(header: Mapping[str, str]) -> list[RegionColumn]:
    meanings: dict[int, tuple[str, str]] = {}
    for label, (region, _) in MUSE_COMPOSITES.items():
        meanings |= {label: (region, BOTH), label + 15: (region, "left"), label + 30: (region, "right")}
    for label in (*MUSE_REGIONS, *MUSE_ABBREVIATIONS.values()):
        meanings |= {label: (muse_region(label), "right"), label + 1: (muse_region(label), "left")}
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for column, name in header.items():
        if numbered := re.fullmatch(r"(\D*)(\d{1,3})(\D*)", name.casefold()):
            families[f"{numbered[1]} {numbered[3]}"].setdefault(int(numbered[2]), column)
    return [
        RegionColumn(column, *meanings[label], measure_of(family), muse=True)
        for family, columns in families.items()
        # Columns that are merely counted, such as roi_1 to roi_200, are not MUSE's, which start at 4.
        if "muse" in family or (columns.keys() >= _MUSE_LANDMARKS and min(columns) >= 4)
        for label, column in columns.items()
        if label in meanings
    ]
