"""Which files are tables, by their names. It stands apart from the readers, which are slow to import."""

from pathlib import Path

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES}
MANIFEST_SUFFIXES = {"", *TABLE_SUFFIXES}
"""Anything else is one recording. A BIDS folder has no suffix."""


def table_suffix(path: Path) -> str:
    """Return a file's suffix in lower case, looking through ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
