"""Reads a column's name as a region, a side and a measure: ``PET_fSUVR_rsf_L_CTX_INFRTMP``."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from alzmodels.braak.reading.atlas import MUSE_ABBREVIATIONS, MUSE_COMPOSITES, MUSE_REGIONS, SPELLINGS

BOTH = "both"
_SIDES = {"l": "left", "lh": "left", "left": "left", "r": "right", "rh": "right", "right": "right"}
_FILLERS = {
    "tot",
    "total",
    "bilateral",
    "ctx",
    "cortex",
    "gyrus",
    "gm",
    "area",
    "lobule",
    "pet",
    "dl",
    "muse",
}
_MEASURE_WORDS = {"dvr", "suvr", "bp", "pvc", "volume"}
_MUSE_LANDMARKS = {47, 116}  # hippocampus and entorhinal cortex


@dataclass(frozen=True)
class RegionColumn:
    """``measure`` holds the words left over once the region and side are taken out."""

    column: str
    region: str
    side: str
    measure: tuple[str, ...]
    muse: bool = False


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.casefold())


def measure_of(name: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(name) if word not in _FILLERS)


def muse_region(right_label: int) -> str:
    return MUSE_REGIONS.get(right_label, f"muse{right_label}")


def parse_regions(header: Mapping[str, str]) -> list[RegionColumn]:
    """Return the columns that name a region, from the file's name for each column."""
    named = (_by_name(column, name) for column, name in header.items())
    return [*filter(None, named), *_by_muse_label(header)]


def _by_name(column: str, name: str) -> RegionColumn | None:
    words = measure_of(name)
    side = next((_SIDES[word] for word in words if word in _SIDES), BOTH)
    words = tuple(word for word in words if word not in _SIDES)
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
