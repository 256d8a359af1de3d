"""Who is who, in every analysis.

Exports respell identifiers: ``007`` becomes ``7``, ``7.0`` or ``sub-007``. So two tables that spell one
differently mean the same person. One table that spells it both ways may mean one person or two, and is
refused.
"""

import re

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.cohorts.labels import convert_each, plain_label
from alzmodels.cohorts.visit_names import split_visits
from alzmodels.tables import Table, name_key

_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_PERSON_WORD = re.compile(
    r"(sub|subj|subject|participant|patient|person|case|donor|pt)(id|no|nr|num|number|code)?$"
)
_ID_WORD = re.compile(r"(?i:(^|[\W_])(u?id|mrn|accession))$|[a-z]I[dD]$")
_NOT_A_PERSON = re.compile(
    "date|time|stamp|birth|dob|site|scanner|centre|center|viscode|region|roi|struct", re.IGNORECASE
)
_FREESURFER_ID = re.compile(r"(?i)[lr]h\.(aparc|ba)\S*|measure[:.]\w+")


def plain_spelling(identifiers: pd.Series) -> pd.Series:
    """Return what is left of identifiers without case, punctuation, leading zeros and BIDS's ``sub-``."""

    def respell(identifier: str) -> str:
        parts = re.findall(r"\d+|[^\W\d_]+|\+|-$", plain_label(identifier).removeprefix("sub-"))
        return _LEADING_ZEROS.sub("", " ".join(parts)) or identifier

    return convert_each(identifiers, respell)


def refuse_lookalikes(table: Table, names: pd.Series) -> None:
    """Refuse a column in which only their spelling tells two names apart, or nothing does any more."""
    if (rounded := names.str.fullmatch(r"\d[.,]\d+[eE]\+\d+")).any():
        problem = "a spreadsheet has rounded this long number, so it may name several. Export it as text."
        raise table.error(problem, str(names.name), rounded.idxmax())
    keys = plain_spelling(names)
    if keys.nunique() < names.nunique():
        row = (names.notna() & (names != names.groupby(keys).transform("first"))).idxmax()
        problem = (
            f"it differs from row {(keys == keys[row]).idxmax()} only in its spelling, such as letter case "
            "or leading zeros. Spell them alike, or tell them apart."
        )
        raise table.error(problem, str(names.name), row)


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
