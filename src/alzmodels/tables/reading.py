"""From a file to a `Table`: find the header, and refuse rows that do not fit it."""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from alzmodels.errors import InputError, suggest
from alzmodels.options import TableOptions
from alzmodels.tables.table import Table, clean, name_key

MAX_MEGABYTES = 500
MAX_ROWS = 1_000_000

_HEADER_SEARCH_ROWS = 100
_SEPARATORS = (",", ";", "\t", "|", " ")
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SUMMARY_LABELS = {"total", "totals", "grandtotal", "sum", "mean", "average"}

Rows = list[list[str]]


class _Header(NamedTuple):
    """A candidate for the header. Candidates sort from worst to best."""

    known_names: int
    width: int
    height: int  # minus the row's position, so that the first of equals wins


def read_table(path: Path | str, header_names: Iterable[str], options: TableOptions | None = None) -> Table:
    """Read a delimited text file or a workbook, gzipped or not, with every cell as text.

    Parameters
    ----------
    header_names
        Column names that the caller knows. The header is the row, near the top, that names most
        of them; that also settles the separator, or the sheet.
    """
    path, options = Path(path), options or TableOptions()
    known = {name_key(name) for name in header_names}
    content = _read_bytes(path)
    if Path(path.name.lower().removesuffix(".gz")).suffix in _WORKBOOK_SUFFIXES:
        rows = _workbook_rows(path, content, known, options.sheet)
    else:
        rows = _text_rows(path, content, known)
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
    header = _find_header(rows, known)
    if header is None:
        raise InputError(
            f"{path} has no row of column names in its first {_HEADER_SEARCH_ROWS} rows. "
            "Check that the file is not empty, and add a header."
        )
    return _tabulate(path, rows, -header.height, options)


def _read_bytes(path: Path) -> bytes:
    limit = MAX_MEGABYTES * 10**6
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(limit + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or is not a gzip file. Copy or export it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > limit:
        raise InputError(f"{path} holds more than {MAX_MEGABYTES} MB, the limit. Export fewer columns.")
    return content


def _text_rows(path: Path, content: bytes, known: set[str]) -> Rows:
    # Tables of codes and numbers look like noise to the library, so no reading is refused as such.
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    # Bytes are valid UTF-8 by design, never by chance, whichever reading looks more like prose.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    lines = io.StringIO(str(decoded), newline="").readlines()

    def header_with(separator: str) -> tuple[int, ...]:
        # Line by line, so that a stray quote in a title cannot swallow the header.
        top = (next(_parse([line[:100_000]], separator), []) for line in lines)
        header = _find_header(top, known)
        if header is None or (separator == " " and header.known_names < 2):
            return ()
        # Spaces split titles and names too, so they count only where no other separator finds a name.
        return (separator != " " and header.known_names > 0, header.known_names, header.width)

    separator = max(_SEPARATORS, key=header_with)
    rows: Rows = []
    try:
        rows.extend(islice(_parse(lines, separator), MAX_ROWS + 1))
    except csv.Error as error:
        raise InputError(f"{path}, row {len(rows) + 1}: {error}. Look for an unclosed quote.") from error
    # An unclosed quote makes one cell of the rest of the file, which would lose those rows.
    if rows and rows[-1] and rows[-1][-1].endswith(lines[-1]) and len(rows[-1][-1]) > len(lines[-1]):
        raise InputError(f"{path}, row {len(rows)}: a quote is opened and never closed. Close or remove it.")
    return rows


def _parse(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _workbook_rows(path: Path, content: bytes, known: set[str], chosen: str | None) -> Rows:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        # One setting serves all of an analysis's files, so a workbook of one sheet ignores it.
        if chosen is not None and len(names) > 1:
            if chosen not in names:
                raise InputError(f"{path} has no sheet '{chosen}'. {suggest(chosen, names)}")
            names = [chosen]
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except CalamineError as error:
        raise InputError(f"{path} is truncated or is not a workbook ({error}). Save it again.") from error
    grids = {name: [[_cell_text(cell) for cell in row] for row in rows] for name, rows in sheets.items()}
    scores = {name: head.known_names for name, rows in grids.items() if (head := _find_header(rows, known))}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(best)} could each be the table. Name one with `tables.sheet`."
        )
    return grids[best[0]] if best else []


def _cell_text(cell: object) -> str:
    # A workbook stores every number as a float; the identifier 12 must not become "12.0".
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _find_header(rows: Iterable[list[str]], known: set[str]) -> _Header | None:
    candidates = []
    for position, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS)):
        names = [key for cell in row if (key := name_key(cell))]
        matches = len(known.intersection(names))
        # A row of words stands in when no name is known, so that errors can suggest a column.
        if matches or (names and not any(name.lstrip("-").replace(".", "").isdigit() for name in names)):
            candidates.append(_Header(matches, len(names), -position))
    return max(candidates, default=None)


def _tabulate(path: Path, rows: Rows, header_position: int, options: TableOptions) -> Table:
    names = [clean(cell) for cell in rows[header_position]]
    while not names[-1]:
        names.pop()
    body = {
        number: row
        for number, row in enumerate(rows[header_position + 1 :], start=header_position + 2)
        if any(cell.strip() for cell in row)
    }
    if not body:
        raise InputError(f"{path} has column names but no rows below them. Export it again.")
    usual_width = Counter(map(len, body.values())).most_common(1)[0][0]
    for number, row in body.items():
        # A longer row is harmless only as padding: an unquoted comma also lengthens a row.
        spills = any(cell.strip() for cell in row[len(names) :])
        if len(row) < len(names) or spills or len(row) > max(usual_width, len(rows[header_position])):
            raise InputError(
                f"{path}, row {number}: {len(row)} cells under {len(names)} column names. Check whether "
                "the file is truncated, a cell holds an unquoted separator, or the row is a note to delete."
            )
    last, last_row = next(reversed(body.items()))
    words = [key for cell in last_row if (key := name_key(cell)).isalpha()]
    if len(words) == 1 and words[0] in _SUMMARY_LABELS and _is_only_mention(words[0], body):
        raise InputError(f"{path}, row {last}: a '{words[0]}' row is a summary, not a record. Delete it.")
    return Table(path, names, body, options)


def _is_only_mention(word: str, body: dict[int, list[str]]) -> bool:
    *earlier, last_row = body.values()
    position = [name_key(cell) for cell in last_row].index(word)
    return all(row[position] != last_row[position] for row in earlier)
