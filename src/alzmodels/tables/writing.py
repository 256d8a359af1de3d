"""CSV files in which text stays text."""

import re
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame, without its index. Text that a spreadsheet would run gets a leading apostrophe."""
    inert = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            inert.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    inert.rename(columns=_as_text).to_csv(path, index=False)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
