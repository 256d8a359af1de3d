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
_NOT_A_PERSON = re.compile("date|time|stamp|birth|dob|site|scanner|centre|center|viscode", re.IGNORECASE)
_BIDS_SESSION = r"(?i)[_/](ses-.*)"


def plain_labels(cells: pd.Series) -> pd.Series:
    """Return text as lower-case levels, so that ``Site A`` is ``site a`` and ``1.0`` is ``1``."""
    return cells.str.casefold().str.replace(_WHOLE_NUMBER, r"\1", regex=True)


def plain_spelling(identifiers: pd.Series) -> pd.Series:
    """Return what is left of identifiers without case, punctuation, leading zeros and BIDS's ``sub-``."""

    def respell(label: str) -> str:
        parts = re.findall(r"\d+|[^\W\d_]+|\+|-$", label.removeprefix("sub-"))
        return _LEADING_ZEROS.sub("", " ".join(parts)) or label

    labels = plain_labels(identifiers)
    return labels.map({label: respell(label) for label in labels.dropna().unique()}).astype("str")


def refuse_lookalikes(table: Table, names: pd.Series) -> None:
    """Refuse a column in which only their spelling tells two names apart."""
    keys = plain_spelling(names)
    differs = names.notna() & (names != names.groupby(keys).transform("first"))
    if differs.any():
        row = differs.idxmax()
        problem = (
            f"it differs from row {(keys == keys[row]).idxmax()} only in its spelling, such as letter case "
            "or leading zeros. Spell them alike, or tell them apart."
        )
        raise table.error(problem, str(names.name), row)


def split_visits(identifiers: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the person and the visit in labels such as ``sub-01_ses-2``. Without a visit, that is NaN."""
    person = identifiers.str.replace(_BIDS_SESSION, "", regex=True)
    for pattern in (layouts.ADNI_ID, layouts.OASIS_ID):
        person = identifiers.str.extract(pattern, expand=False).fillna(person)
    return person, identifiers.str.extract(_BIDS_SESSION, expand=False).str.casefold()


def names_an_identifier(name: str) -> bool:
    known = name_key(name) in map(name_key, layouts.ROW_IDS)
    return known or bool(_PERSON_WORD.match(name_key(name)) or _ID_WORD.search(name))


def guess_identifier(table: Table) -> str | None:
    """Look past the usual names, because an unnoticed repeat of a person would count as another person."""
    if labelled := table.find(*layouts.SESSION_LABELS):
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
    varied = [column for column, count in counts.items() if count >= max(len(table) / 8, 15)]
    repeating = [column for column in varied if counts[column] < cells[column].count()]
    unique = table.find(*layouts.ROW_IDS) or next(iter(varied), None)
    return max(named or repeating, key=counts.__getitem__, default=unique)
