"""Cells that name a level of something, such as a site or a visit, in one spelling."""

import re
from collections.abc import Callable

import pandas as pd

_WHOLE_NUMBER = re.compile(r"^(-?\d+)[.,]0+$")


def convert_each(cells: pd.Series, convert: Callable[[str], str | None]) -> pd.Series:
    """Convert each distinct text once."""
    codes, distinct = pd.factorize(cells)
    converted = pd.array([convert(cell) for cell in distinct.tolist()], dtype="str")
    return pd.Series(converted.take(codes, allow_fill=True), cells.index, name=cells.name)


def plain_label(cell: str) -> str:
    return _WHOLE_NUMBER.sub(r"\1", " ".join(cell.casefold().split()).removesuffix("."))


def plain_labels(cells: pd.Series) -> pd.Series:
    """Return text as lower-case levels, so that ``Site A`` is ``site a`` and ``1.0`` is ``1``."""
    return convert_each(cells, plain_label)
