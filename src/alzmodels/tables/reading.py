"""From a file to a `Table`: find the header, and refuse rows that do not fit it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from alzmodels.errors import InputError, suggest
from alzmodels.options import TableOptions
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.suffixes import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, table_suffix
from alzmodels.tables import files
from alzmodels.tables.summaries import refuse_summaries
from alzmodels.tables.table import NUMBER_LIKE, Table, bare_key, clean, name_key

_HEADER_SEARCH_ROWS = 100
_SEPARATORS = (",", ";", "\t", "|", " ")
_BATCH_CELLS = 200_000


class _Header(NamedTuple):
    """A candidate for the header. Candidates sort from worst to best."""

    known_names: int
    width: int
    height: int  # minus the row's position, so that the first of equals wins


def read_table(path: Path | str, header_names: Iterable[str], options: TableOptions | None = None) -> Table:
    """Read a delimited text file, a workbook or a Parquet file, gzipped or not, with every cell as text.

    Parameters
    ----------
    header_names
        Column names that the caller knows. The header is the row, near the top, that names most
        of them; that also settles the separator, or the sheet.
    """
    path, options = Path(path), options or TableOptions()
    known = {bare_key(name) for name in header_names}
    content, suffix = files.read_bytes(path), table_suffix(path)
    if suffix in PARQUET_SUFFIXES:
        table = _parquet_table(path, content, known, options)
    elif suffix in WORKBOOK_SUFFIXES:
        table = _tabulate(path, iter(_workbook_rows(path, content, known, options.sheet)), known, options)
    else:
        table = _tabulate(path, _text_rows(path, files.as_utf8(path, content), known), known, options)
    if not len(table):
        raise InputError(f"{path} has column names but no rows below them. Export it again.")
    refuse_summaries(table)
    return table


def _parquet_table(path: Path, content: bytes, known: set[str], options: TableOptions) -> Table:
    names, columns = files.parquet_columns(path, content)
    rows = range(2, 2 + max(map(len, columns), default=0))
    options = options.model_copy(update={"decimal": "point"})
    return Table(path, names, rows, columns.__getitem__, options, len(known & {*map(name_key, names)}) > 1)


def _text_rows(path: Path, text: bytes, known: set[str]) -> Iterator[list[str]]:
    top = [line[:100_000] for line in islice(files.lines_of(text), _HEADER_SEARCH_ROWS)]
    # Line by line, so that a stray quote in a title cannot swallow the header.
    headers = {
        separator: _find_header((next(files.split_lines([line], separator), []) for line in top), known)
        or _Header(0, 0, 0)
        for separator in _SEPARATORS
    }
    spaced = headers.pop(" ")
    separator = max(headers, key=lambda separator: headers[separator][:2])
    # Spaces split titles and names too, so they count only where no other separator finds a name.
    if not headers[separator].known_names and (spaced.known_names > 1 or headers[separator].width < 2):
        return files.text_rows(path, text, " ", spaced.width)
    return files.text_rows(path, text, separator, headers[separator].width)


def _workbook_rows(path: Path, content: bytes, known: set[str], chosen: str | None) -> files.Rows:
    sheets = files.workbook_sheets(path, content, chosen)
    few = len(sheets) < SMALLEST_GROUP  # many sheets may be one for each person, and bear their names
    # One setting serves all of an analysis's files, so a workbook of one sheet ignores it.
    if chosen is not None and len(sheets) > 1:
        raise InputError(f"{path} has no sheet '{chosen}'. {suggest(chosen, sheets) if few else ''}".strip())
    scores = {name: head.known_names for name, rows in sheets.items() if (head := _find_header(rows, known))}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        which = f"the sheets {', '.join(best)}" if few else f"{len(best)} sheets"
        raise InputError(f"{path}: {which} could each be the table. Name one with `tables.sheet`.")
    return sheets[best[0]] if best else []


def _find_header(rows: Iterable[list[str]], known: set[str]) -> _Header | None:
    candidates = []
    for position, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS)):
        numbers = sum(1 for cell in row if re.fullmatch(NUMBER_LIKE, cell.strip()))
        names = [
            key for cell in row if not re.fullmatch(NUMBER_LIKE, cell.strip()) and (key := bare_key(cell))
        ]
        matches = len(known.intersection(names))
        # A row of words stands in when no name is known, so that errors can suggest a column.
        if matches or (names and not numbers):
            candidates.append(_Header(matches, len(names) + numbers, -position))
    return max(candidates, default=None)


def _tabulate(path: Path, rows: Iterator[list[str]], known: set[str], options: TableOptions) -> Table:
    top = list(islice(rows, _HEADER_SEARCH_ROWS))
    header = _find_header(top, known)
    if header is None:
        raise InputError(
            f"{path} has no row of column names in its first {_HEADER_SEARCH_ROWS} rows. "
            "Check that the file is not empty, and add a header."
        )
    if header.known_names < 2 and len(known & {name_key(row[0]) for row in top if row}) > 1:
        raise InputError(
            f"{path} has its names down the first column. Transpose it, so that they head columns."
        )
    position = -header.height
    names = [clean(cell) for cell in top[position]]
    while not names[-1]:
        names.pop()
    below = enumerate(chain(top[position + 1 :], rows), start=position + 2)
    numbers, cells = _fit_rows(path, below, top[position], len(names))
    # pandas and R write the names of rows under an empty heading.
    if not names[0] and numbers and re.search(r"[^\d\s]", cells[0].as_py()):
        names[0] = "row_name"
    starts = np.arange(len(numbers)) * len(names)
    return Table(path, names, numbers, lambda at: cells.take(starts + at), options, header.known_names > 1)


def _fit_rows(
    path: Path, rows: Iterable[tuple[int, list[str]]], header: list[str], width: int
) -> tuple[list[int], pa.Array]:
    """Return the rows' numbers, and their cells end to end."""

    def misfit(number: int, cells: int) -> InputError:
        return InputError(
            f"{path}, row {number}: {cells} cells under {counted(width, 'column name')}. "
            "Check whether the file is truncated, a cell holds an unquoted separator, or the row is a note "
            "to delete."
        )

    lengths: dict[int, int] = {}
    batches, batch = [], []
    for number, row in rows:
        # Files that were joined end to end repeat their header.
        if row == header or not any(cell.strip() for cell in row):
            continue
        if len(row) < width or any(cell.strip() for cell in row[width:]):
            raise misfit(number, len(row))
        lengths[number] = len(row)
        batch += row[:width]
        if len(batch) > _BATCH_CELLS:
            files.check_size(path, len(lengths), len(lengths) * width)
            batches.append(pa.array(batch, pa.large_string()))
            batch = []
    # A longer row is harmless only as padding: an unquoted comma also lengthens a row.
    widest = max([len(header), *(length for length, _ in Counter(lengths.values()).most_common(1))])
    for number, length in lengths.items():
        if length > widest:
            raise misfit(number, length)
    return list(lengths), pa.concat_arrays([*batches, pa.array(batch, pa.large_string())])
