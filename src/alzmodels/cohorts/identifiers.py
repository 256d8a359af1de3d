"""Who is who, in every analysis.

Exports respell identifiers: ``007`` becomes ``7``, ``7.0`` or ``sub-007``. So two tables that spell one
differently mean the same person. One table that spells it both ways may mean one person or two, and is
refused.
"""

import re

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.tables import Table, name_key

_WHOLE_NUMBER = r"^(-?\d+)[.,]0+$"
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_PERSON_WORD = re.compile(
    r"(sub|subj|subject|participant|patient|person|case|donor|pt)(id|no|nr|num|number|code)?$"
)
_ID_WORD = re.compile(r"(?i:(^|[\W_])(u?id|mrn|accession))$|[a-z]I[dD]$")
_NOT_A_PERSON = re.compile(
    "date|time|stamp|birth|dob|site|scanner|centre|center|viscode|region|roi|struct", re.IGNORECASE
)
_VISITS_OF_ANYONE = 4
_FREESURFER_ID = re.compile(r"(?i)[lr]h\.(aparc|ba)\S*|measure[:.]\w+")

_NUMBERED = "tp|timepoint|time|visit|vis|v|session|sess|ses|wave|followup|fu|scan|run|month|year|yr|mri?|pet"
VISIT_WORD = (
    rf"(?:(?:{_NUMBERED})[-_ ]?\d{{1,3}}|[tmwy]\d{{1,3}}|\d{{1,3}}(?:mo?|yr?)|d\d{{4,5}}"
    r"|bl|baseline|sc|screening|follow[-_ ]?up|fu|pre|post|test|retest|(?:19|20)\d\d-?[01]\d-?[0-3]\d)"
)
_BIDS_VISIT = r"(?i)^(?P<person>.+?)[_/](?:[a-z]+-[a-z0-9]+_)*?(?P<visit>ses-[^_/]+)"
_BIDS_PERSON = r"(?i)(?:^|/)(sub-[a-z0-9]+)(?:_[a-z]+-|/)"
_WORDED_VISITS = (
    rf"(?i)^(?P<person>.+?)[-_. /]+(?P<visit>{VISIT_WORD})$",
    r"(?i)^(?P<visit>(?:tp|visit|ses|wave)-?\d+|baseline|followup|pre|post)[-_. /]+(?P<person>.+)$",
    r"(?i)^(?P<person>.*\d)(?P<visit>(?:tp|v|visit|ses|fu|t)\d{1,2}|bl|fu)$",
)


def plain_labels(cells: pd.Series) -> pd.Series:
    """Return text as lower-case levels, so that ``Site A`` is ``site a`` and ``1.0`` is ``1``."""
    labels = cells.str.casefold().str.replace(r"\s+", " ", regex=True).str.removesuffix(".")
    return labels.str.replace(_WHOLE_NUMBER, r"\1", regex=True)


def plain_spelling(identifiers: pd.Series) -> pd.Series:
    """Return what is left of identifiers without case, punctuation, leading zeros and BIDS's ``sub-``."""

    def respell(label: str) -> str:
        parts = re.findall(r"\d+|[^\W\d_]+|\+|-$", label.removeprefix("sub-"))
        return _LEADING_ZEROS.sub("", " ".join(parts)) or label

    labels = plain_labels(identifiers)
    return labels.map({label: respell(label) for label in labels.dropna().unique()}).astype("str")


def refuse_lookalikes(table: Table, names: pd.Series) -> None:
    """Refuse a column in which only their spelling tells two names apart, or nothing does any more."""
    if (rounded := names.str.fullmatch(r"\d[.,]\d+[eE]\+\d+")).any():
        problem = "a spreadsheet has rounded this long number, so it may name several. Export it as text."
        raise table.error(problem, str(names.name), rounded.idxmax())
    keys = plain_spelling(names)
    differs = names.notna() & (names != names.groupby(keys).transform("first"))
    if differs.any():
        row = differs.idxmax()
        problem = (
            f"it differs from row {(keys == keys[row]).idxmax()} only in its spelling, such as letter case "
            "or leading zeros. Spell them alike, or tell them apart."
        )
        raise table.error(problem, str(names.name), row)


def split_visits(identifiers: pd.Series, worded: bool = True) -> tuple[pd.Series, pd.Series]:
    """Return the person and the visit in labels such as ``sub-01_ses-2``. Without a visit, that is NaN.

    ``worded`` also reads a lab's own labels, such as ``p01_tp2``, ``p01v2`` and ``p01_20190304``.
    """
    codes, distinct = pd.factorize(identifiers)
    labels = pd.Series(distinct, dtype="str").str.replace(r"^/.*/(?!ses-)(?=[^/])|/$", "", regex=True)
    # FreeSurfer's longitudinal stream writes <timepoint>.long.<person>.
    stream = labels.str.extract(r"^(?P<timepoint>.+)\.long\.(?P<base>.+)$")
    labels = stream["timepoint"].fillna(labels)
    found = labels.str.extract(_BIDS_VISIT)
    for pattern in _WORDED_VISITS if worded else ():
        parts = labels[found["person"].isna()].str.extract(pattern)
        # In "site1_M12" and "AD_T07" it is the number that names the person, and few share it.
        few_visits = parts["visit"].nunique() <= max(parts["person"].nunique(), _VISITS_OF_ANYONE)
        if few_visits or parts["visit"].dropna().str.fullmatch(r"(?i)d?[-\d]{4,}").all():
            found = found.fillna(parts)
    person = found["person"].fillna(stream["base"]).fillna(labels)
    person = person.groupby(stream["base"]).transform("first").fillna(person)
    for pattern in (_BIDS_PERSON, layouts.ADNI_ID, layouts.OASIS_ID):
        person = labels.str.extract(pattern, expand=False).fillna(person)
    visit = found["visit"].fillna(stream["timepoint"])
    return tuple(
        part.reindex(codes).set_axis(identifiers.index).rename(identifiers.name) for part in (person, visit)
    )


def plain_visits(labels: pd.Series) -> pd.Series:
    """Return visits' names so that ``ses-02``, ``V2`` and ``2`` are one, as are ``M06`` and ``m6``."""
    names = plain_labels(labels).str.removeprefix("ses-").replace("baseline", "bl")
    names = names.str.replace(r"^(?:tp|timepoint|visit|v|session|ses|wave)[-_ ]?(\d+)$", r"\1", regex=True)
    return names.str.replace(r"^(m?)0+(\d)", r"\1\2", regex=True)


def names_an_identifier(name: str) -> bool:
    known = name_key(name) in map(name_key, layouts.ROW_IDS) or _FREESURFER_ID.fullmatch(name)
    return bool(known or _PERSON_WORD.match(name_key(name)) or _ID_WORD.search(name))


def check_pasted_tables(table: Table) -> None:
    """Refuse FreeSurfer's tables that were set side by side with their people in different orders."""
    pasted = [table.text(column) for column, name in table.header.items() if _FREESURFER_ID.fullmatch(name)]
    for cells in pasted[1:]:
        if (differs := plain_spelling(cells).fillna("") != plain_spelling(pasted[0]).fillna("")).any():
            problem = (
                f"this is not the scan in {table.describe(str(pasted[0].name))}. Sort both tables alike."
            )
            raise table.error(problem, str(cells.name), differs.idxmax())


def guess_identifier(table: Table) -> str | None:
    """Look past the usual names, because an unnoticed repeat of a person would count as another person."""
    if labelled := table.find(*layouts.SESSION_LABELS, *filter(_FREESURFER_ID.fullmatch, table.columns)):
        return labelled
    columns = [column for column in table.columns if not _NOT_A_PERSON.search(column)]
    cells = {
        column: table.text(column)
        for column in columns
        if names_an_identifier(column) or not table.looks_numeric(column, rows=50)
    }
    counts = {
        column: text.nunique()
        for column, text in cells.items()
        if names_an_identifier(column) or text.str.contains("[A-Za-z]").all()
    }
    named = [column for column, count in counts.items() if _PERSON_WORD.match(name_key(column)) and count > 2]
    for column in counts:  # an identifier that holds the visit repeats only once that is taken out
        if counts[column] == cells[column].count():
            counts[column] = split_visits(cells[column])[0].nunique()
    varied = [column for column in counts if cells[column].nunique() >= max(len(table) / 8, 15)]
    repeating = [column for column in varied if counts[column] < cells[column].count()]
    unique = table.find(*layouts.ROW_IDS) or next(iter(varied), None)
    return max(named or repeating, key=counts.__getitem__, default=unique)
