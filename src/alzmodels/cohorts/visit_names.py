"""Visits' names, and identifiers that hold one beside the person's."""

import re

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.cohorts.labels import convert_each, plain_label

_VISITS_OF_ANYONE = 4
_NUMBERED = "tp|timepoint|time|visit|vis|v|session|sess|ses|wave|followup|fu|scan|run|month|year|yr|mri?|pet"
VISIT_WORD = (
    rf"(?:(?:{_NUMBERED})[-_ ]?\d{{1,3}}|[tmwy]\d{{1,3}}|\d{{1,3}}(?:mo?|yr?)|d\d{{4,5}}"
    r"|bl|baseline|sc|screening|follow[-_ ]?up|fu|pre|post|test|retest|(?:19|20)\d\d-?[01]\d-?[0-3]\d)"
)
_FOLDERS = re.compile(r"^/.*/(?!ses-)(?=[^/])|/$")
_BIDS_VISIT = re.compile(r"(?i)(?P<person>.+?)[_/](?:[a-z]+-[a-z0-9]+_)*?(?P<visit>ses-[^_/]+).*")
_WORDED_VISITS = (
    re.compile(rf"(?i)(?P<person>.+?)[-_. /]+(?P<visit>{VISIT_WORD})"),
    re.compile(r"(?i)(?P<visit>(?:tp|visit|ses|wave)-?\d+|baseline|followup|pre|post)[-_. /]+(?P<person>.+)"),
    re.compile(r"(?i)(?P<person>.*\d)(?P<visit>(?:tp|v|visit|ses|fu|t)\d{1,2}|bl|fu)"),
)
_DAY = re.compile(r"(?i)d?[-\d]{4,}")
_KNOWN_PEOPLE = [
    re.compile(pattern)
    for pattern in (layouts.OASIS_ID, layouts.ADNI_ID, r"(?i)(?:^|/)(sub-[a-z0-9]+)(?:_[a-z]+-|/)")
]
_COUNTED_VISIT = re.compile(r"^(?:tp|timepoint|visit|v|session|ses|wave)[-_ ]?(?=\d+$)")


def split_visits(identifiers: pd.Series, worded: bool = True) -> tuple[pd.Series, pd.Series]:
    """Return the person and the visit in labels such as ``sub-01_ses-2``. Without a visit, that is NaN.

    ``worded`` also reads a lab's own labels, such as ``p01_tp2``, ``p01v2`` and ``p01_20190304``.
    """
    written = identifiers.dropna().unique().tolist()
    # FreeSurfer's longitudinal stream writes <timepoint>.long.<person>.
    streams = {cell: _FOLDERS.sub("", cell).partition(".long.") for cell in written}
    labels = [label for label, _, _ in streams.values()]
    found = _matches(_BIDS_VISIT, labels)
    for pattern in _WORDED_VISITS if worded else ():
        matches = _matches(pattern, [label for label in labels if label not in found])
        people, visits = ({match[part] for match in matches.values()} for part in ("person", "visit"))
        # In "site1_M12" and "AD_T07" it is the number that names the person, and few share it.
        if len(visits) <= max(len(people), _VISITS_OF_ANYONE) or all(map(_DAY.fullmatch, visits)):
            found |= matches
    of_base = {base: found[label]["person"] for label, _, base in streams.values() if base and label in found}

    def person(cell: str) -> str:
        label, _, base = streams[cell]
        known = next(filter(None, (pattern.search(label) for pattern in _KNOWN_PEOPLE)), None)
        if known or base:
            return known[1] if known else of_base.get(base, base)
        return found[label]["person"] if label in found else label

    def visit(cell: str) -> str | None:
        label, _, base = streams[cell]
        return found[label]["visit"] if label in found else label if base else None

    return convert_each(identifiers, person), convert_each(identifiers, visit)


def _matches(pattern: re.Pattern[str], labels: list[str]) -> dict[str, re.Match[str]]:
    return {label: match for label in labels if (match := pattern.fullmatch(label))}


def plain_visits(labels: pd.Series) -> pd.Series:
    """Return visits' names so that ``ses-02``, ``V2`` and ``2`` are one, as are ``M06`` and ``m6``."""

    def plain(label: str) -> str:
        name = _COUNTED_VISIT.sub("", plain_label(label).removeprefix("ses-"))
        return "bl" if name == "baseline" else re.sub(r"^(m?)0+(?=\d)", r"\1", name)

    return convert_each(labels, plain)
