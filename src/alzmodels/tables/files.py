"""From a file to rows of text, within limits that are checked before the memory is spent."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from alzmodels.errors import InputError
from alzmodels.suffixes import table_suffix

MAX_MEGABYTES = 500
MAX_ROWS = 1_000_000
MAX_CELLS = 50_000_000

# Real tables shrink up to about twentyfold, so a small file cannot claim the whole limit.
_MOST_SHRINKAGE, _ALWAYS_ALLOWED_BYTES = 40, 20 * 10**6
_STRAY_CONTROL_CODES = 3

Rows = list[list[str]]


def read_bytes(path: Path) -> bytes:
    if path.name.startswith("~$"):
        raise InputError(
            f"{path} is the lock file of an open workbook. Name the workbook itself, without ~$."
        )
    try:
        size = path.stat().st_size
        zipped = path.suffix.lower() == ".gz"
        limit = _unzipped_limit(size) if zipped else MAX_MEGABYTES * 10**6
        with gzip.open(path) if zipped else path.open("rb") as file:
            content = file.read(limit + 1 if zipped else size) if size <= limit else None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or is not a gzip file. Copy or export it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    if content is None or len(content) > limit:
        raise _too_large(path, limit)
    return content


def _unzipped_limit(size: int) -> int:
    return min(MAX_MEGABYTES * 10**6, max(_ALWAYS_ALLOWED_BYTES, _MOST_SHRINKAGE * size))


def _too_large(path: Path, limit: int) -> InputError:
    if limit == MAX_MEGABYTES * 10**6:
        return InputError(f"{path} holds more than {MAX_MEGABYTES} MB, the limit. Export fewer columns.")
    return InputError(
        f"{path} unzips to more than {limit // 10**6} MB, the limit for a file of its size. If it is a "
        "table, save it as plain CSV."
    )


def check_size(path: Path, rows: int, cells: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
    if cells > MAX_CELLS:
        raise InputError(
            f"{path} spans more than {MAX_CELLS:,} cells, which is the limit. Export fewer columns, or "
            "delete any stray cell far from the table."
        )


def as_utf8(path: Path, content: bytes) -> bytes:
    # Tables of codes and numbers look like noise to the library, so no reading is refused as such.
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    # Bytes are valid UTF-8 by design, never by chance, whichever reading looks more like prose.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    text = b"" if decoded is None else str(decoded).encode()
    if (
        decoded is None
        or len(re.findall(rb"[\x00-\x08]", text[:10_000].rstrip(b"\0"))) > _STRAY_CONTROL_CODES
    ):
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8, or give a workbook "
            "or a Parquet file its own suffix."
        )
    check_size(path, text.count(b"\n") or text.count(b"\r"), max(map(text.count, b",;\t|")))
    return text


def lines_of(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")


def split_lines(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def text_rows(path: Path, text: bytes, separator: str, width: int) -> Iterator[list[str]]:
    """Yield each row's cells. A cell may span lines, but not lines that are rows of ``width`` themselves."""
    spanned: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines_of(text):
            spanned.append(line)
            yield line

    number = 1
    try:
        for row in split_lines(remembered(), separator):
            if len(spanned) > 1:
                next(split_lines(spanned, separator, strict=True))
                whole = all(line.count(separator) >= width - 1 for line in spanned[:-1] if line.strip())
                if whole and spanned[-1].count(separator) >= width - 1 and width + len(spanned) > 4:
                    raise csv.Error
            spanned.clear()
            yield row
            number += 1
    except csv.Error:
        raise InputError(
            f"{path}, row {number}: a quote is opened and not closed in its cell, or the cell is too long. "
            "Close or remove the quote."
        ) from None


def workbook_sheets(path: Path, content: bytes, chosen: str | None) -> dict[str, Rows]:
    """Return the rows of the ``chosen`` sheet, or of every sheet if the workbook has no such one."""
    try:
        if table_suffix(path) != ".xls":
            _check_zipped_workbook(path, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [chosen] if chosen is not None and chosen in workbook.sheet_names else workbook.sheet_names
        merges = table_suffix(path) != ".ods"
        return {
            name: _sheet_rows(workbook.get_sheet_by_name(name, load_merged_cells=merges), merges)
            for name in names
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is truncated, has a password or is not a workbook. Save it again."
        ) from error


def _check_zipped_workbook(path: Path, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > (limit := _unzipped_limit(len(content))):
            raise _too_large(path, limit)
        # A sheet is loaded as a full rectangle, however few of its cells are filled.
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
                rows = int(filled[-1][1]) if filled else 0
                columns = max(map(_column_number, {letters for letters, _ in filled}), default=0)
                check_size(path, rows, rows * columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_rows(sheet: CalamineSheet, merges: bool) -> Rows:
    # A workbook stores every number as a float; the identifier 12 must not become "12.0".
    rows = [
        [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    # A cell merged down a column, such as a person's identifier beside their visits, holds for each row.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        for row in islice(rows, top + 1, bottom + 1) if left == right else ():
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def parquet_columns(path: Path, content: bytes) -> tuple[list[str], list[pa.Array]]:
    """Return the names of a Parquet file's columns, and their cells as text."""
    import pyarrow.parquet as parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        check_size(path, file.metadata.num_rows, file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
        return table.column_names, [column.cast(pa.large_string()).combine_chunks() for column in table]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated or is not a flat Parquet table. Export it again.") from error
