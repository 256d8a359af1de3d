"""Who is who, in every analysis.

Exports respell identifiers: ``007`` becomes ``7``, ``7.0`` or ``sub-007``. So two tables that spell one
differently mean the same person. One table that spells it both ways may mean one person or two, and is
refused.
"""

import re

import pandas as pd

from alzmodels.tables import Table

_WHOLE_NUMBER = r"^(-?\d+)[.,]0+$"
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")


def plain_labels(cells: pd.Series) -> pd.Series:
    """Return text as lower-case levels, so that ``Site A`` is ``site a`` and ``1.0`` is ``1``."""
    return cells.str.casefold().str.replace(_WHOLE_NUMBER, r"\1", regex=True)


def plain_spelling(identifiers: pd.Series) -> pd.Series:
    """Return what is left of identifiers without case, punctuation, leading zeros and BIDS's ``sub-``."""

    def respell(label: str) -> str:
        parts = re.findall(r"\d+|[^\W\d_]+|[+-]$", label.removeprefix("sub-"))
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
