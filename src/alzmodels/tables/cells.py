"""Numbers and dates from text. A spelling with two readings is settled by evidence, or refused."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as arrow

_MINUS = "\N{MINUS SIGN}"
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"


class CellError(Exception):
    """A cell that cannot be read. It never quotes the cell, which is a participant's value."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row, self.problem = row, problem


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{thousands}{_GROUPING}][0-9]{{3}})+)"
    return rf"^[-+{_MINUS}]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?$"


_NUMBER = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}


def _readings(cells: pd.Series) -> pd.DataFrame:
    """Return, for each decimal mark, which cells are numbers with it."""
    return pd.DataFrame({mark: cells.str.match(pattern) for mark, pattern in _NUMBER.items()})


def decimal_marks(cells: pa.Array) -> set[str]:
    """Return the decimal marks that some cell proves: 0,125 and 12,5 do, and 1,250 does not."""
    marked = cells.filter(arrow.match_substring_regex(cells, "[.,]"))
    point, comma = (arrow.match_substring_regex(marked, pattern) for pattern in _NUMBER.values())
    proofs = {"point": arrow.and_not(point, comma), "comma": arrow.and_not(comma, point)}
    return {mark for mark, proves in proofs.items() if arrow.any(proves).as_py()}


def parse_numbers(cells: pd.Series, decimal: str | None, marks_in_table: Callable[[], set[str]]) -> pd.Series:
    """Convert a column of text, NaN where missing, to floats."""
    readings = _readings(cells)
    mark = decimal or _infer_decimal_mark(cells, readings, marks_in_table)
    grouping = f"[{',' if mark == 'point' else '.'}{_GROUPING}]"
    plain = cells.where(readings[mark]).str.replace(grouping, "", regex=True)
    plain = plain.str.replace(",", ".").str.replace(_MINUS, "-")
    values = pd.Series(pa.array(plain).cast(pa.float64()), cells.index, float, cells.name)
    if (wrong := cells.notna() & ~np.isfinite(values)).any():
        row = wrong.idxmax()
        other_mark = readings.loc[row].any() and not readings.loc[row, mark]
        expected = f"a number with a decimal {mark}, like the others" if other_mark else "a number"
        raise CellError(row, f"expected {expected}. Correct the cell, or empty it if it is missing.")
    return values


def _infer_decimal_mark(
    cells: pd.Series, readings: pd.DataFrame, marks_in_table: Callable[[], set[str]]
) -> str:
    if (proves := readings["point"] != readings["comma"]).any():
        return "point" if readings["point"][proves.idxmax()] else "comma"
    doubtful = cells[readings["point"] & cells.str.contains("[.,]")]
    if doubtful.empty:
        return "point"
    elsewhere = marks_in_table()
    if doubtful.str.contains(",").any():
        if len(elsewhere) == 1:
            return min(elsewhere)
    elif elsewhere != {"comma"}:
        return "point"
    raise CellError(
        doubtful.index[0],
        "a number written like 1,234 or 1.234 may be near one or above a thousand. "
        "Name the decimal mark: set `tables.decimal` to point or comma.",
    )


_TIME_OF_DAY = re.compile(r"[T ]\d{1,2}:\d\d.*")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|(?<!-)\d\d)")  # 11-03-04 may be year first
_DATE_FORMATS = (
    *("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d"),
    *("%d%b%Y", "%d %b %y", "%d%b%y"),
)
_MONTH_FORMATS = ("%m %Y", "%Y %m", "%b %Y", "%B %Y")
# Serial dates from 1970 on. Smaller numbers could equally be SAS's or Stata's days since 1960.
_SPREADSHEET_DAYS, _SPREADSHEET_EPOCH = range(25_569, 73_051), date(1899, 12, 30)


def parse_dates(cells: pd.Series, order: str | None) -> pd.Series:
    """Convert a column of text to dates. A month without a day is read as its 15th."""
    first_rows = {cell: row for row, cell in cells.drop_duplicates().items()}
    days = {cell: _TIME_OF_DAY.sub("", cell) for cell in first_rows}
    year_last = {cell: match for cell, day in days.items() if (match := _YEAR_LAST.fullmatch(day))}
    order = order or _infer_date_order({first_rows[cell]: match for cell, match in year_last.items()})
    dates = {}
    for cell, day in days.items():
        try:
            dates[cell] = _year_last_date(year_last[cell], order) if cell in year_last else _plain_date(day)
        except ValueError:
            reading = f" (read {order.replace('_', ' ')})" if cell in year_last else ""
            raise CellError(first_rows[cell], f"not a date{reading}. Write it like 2011-03-24.") from None
    return pd.Series([dates[cell] for cell in cells], index=cells.index, dtype="datetime64[s]")


def _infer_date_order(by_row: dict[int, re.Match[str]]) -> str:
    for match in by_row.values():
        if int(match[1]) > 12:
            return "day_first"
        if int(match[3]) > 12:
            return "month_first"
    for row, match in by_row.items():
        if int(match[1]) != int(match[3]):
            raise CellError(
                row,
                "a date written like 03/04/2011 may be 3 April or March 4, and no other row settles it. "
                "Set `tables.date_order` to day_first or month_first.",
            )
    return "day_first"


def _year_last_date(match: re.Match[str], order: str) -> date:
    day, month = (match[1], match[3]) if order == "day_first" else (match[3], match[1])
    year = int(match[4]) if len(match[4]) == 4 else _past_year(int(match[4]))
    return date(year, int(month), int(day))


def _past_year(year: int) -> int:
    """Return the latest year, not after this one, that ends in the same two digits."""
    this_year = date.today().year
    return this_year - (this_year - year) % 100


def _plain_date(text: str) -> date:
    if re.fullmatch(r"\d{5}(\.\d+)?", text) and int(float(text)) in _SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(days=int(float(text)))
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", text):
        return date.fromisoformat(text)
    words = re.sub(r"[-/., ]+", " ", text)
    for layout in (*_DATE_FORMATS, *_MONTH_FORMATS):
        try:
            day = datetime.strptime(words, layout).date()
        except ValueError:
            continue
        if layout in _MONTH_FORMATS:
            return day.replace(day=15)
        return day.replace(year=_past_year(day.year)) if "%y" in layout else day
    raise ValueError(text)
