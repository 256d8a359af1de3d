"""What a reader calls each feature, and where on a brain map it lies."""

import re
from collections import Counter
from collections.abc import Mapping

from alzmodels.braak.reading.atlas import NEAREST, READABLE
from alzmodels.braak.reading.region_names import BOTH, SIDES, WHITE_MATTER, parse_regions, words_of


def region_label(region: str, side: str = BOTH) -> str:
    """Return a name such as "Left inferior temporal"."""
    name = READABLE.get(region, region.replace("_", " "))
    label = name if side == BOTH else f"{side} {name}"
    return label[0].upper() + label[1:]


def nearest_region(region: str) -> str | None:
    """Return the FreeSurfer region that stands for ``region`` on a map, if there is one."""
    return NEAREST.get(region, region if region in READABLE else None)


def describe_columns(header: Mapping[str, str]) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    """Return the labels and the places of columns that are taken as they are."""
    parsed = {found.column: found for found in parse_regions(header)}
    measures = Counter(found.measure for found in parsed.values())
    counts = Counter(word for name in header.values() for word in set(words_of(name)))
    # A word in every name, such as "thickness", tells no column from another.
    shared = {word for word, count in counts.items() if count == len(header) > 1 and word not in SIDES}
    labels, places = {}, {}
    for column, name in header.items():
        found = parsed.get(column)
        if found and found.region in READABLE and 2 * measures[found.measure] > len(header):
            labels[column] = region_label(found.region, found.side)
        else:
            words = [word for word in re.split(r"[_\s]+", name) if word.casefold() not in shared]
            label = " ".join({"lh": "left", "rh": "right"}.get(word, word) for word in words).strip() or name
            labels[column] = label[0].upper() + label[1:] if label.startswith(("left", "right")) else label
        if found and WHITE_MATTER.isdisjoint(found.measure) and (region := nearest_region(found.region)):
            places[column] = (region, found.side)
    uses = Counter(labels.values())
    return {column: label if uses[label] == 1 else column for column, label in labels.items()}, places
