"""A table of text cells, whose columns are converted when asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as arrow

from alzmodels.errors import InputError, suggest
from alzmodels.options import TableOptions
from alzmodels.tables.cells import CellError, decimal_marks, parse_dates, parse_numbers

_MISSING = pa.array(["", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"])
_SAMPLE_CELLS = 200_000
_INVISIBLE = "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}  # as East Asian keyboards type
# A unit, range, coding or date format after a name: "Age (years)", "MMSE [0-30]", "Sex (1=M, 2=F)".
_UNIT = re.compile(r"(?i)\s*[(\[](y|yrs?|years?|in years|cl|total|score|0\W+\d+|.*(/|=|yy).*)[)\]]$")
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}", "----")
# Letters and digits, any plus, a minus that ends a word or starts a number, and a number's own point.
_MEANING = re.compile(r"[^\W_]+|\+|(?<=[^\W_])-(?![^\W_])|-(?=\W*$)|^-(?=\d)|(?<=^\d)\.(?=\d)")
NUMBER_LIKE = r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?"
_BOUNDS = {"<": -1, "\N{LESS-THAN OR EQUAL TO}": -1, ">": 1, "\N{GREATER-THAN OR EQUAL TO}": 1}


def clean(cell: str) -> str:
    """Strip a cell and give equal-looking text one spelling."""
    return unicodedata.normalize("NFC", cell).translate(_FULL_WIDTH).strip().strip(_INVISIBLE)


@lru_cache(maxsize=100_000)
def name_key(name: str) -> str:
    """Reduce a name to what it means: `DX.bl` and `dx_bl` are one, but `MCI+` and `MCI-` are two."""
    return "".join(_MEANING.findall(clean(name).casefold().translate(_DASHES)))


def bare_key(name: str) -> str:
    """Return the `name_key` of a column's name without its unit."""
    return name_key(_UNIT.sub("", name.strip()) if name.rstrip().endswith((")", "]")) else name)


class Table:
    """The rows below a header. Every Series that it returns is indexed by the file's row numbers.

    Parameters
    ----------
    cells
        Returns the cells of the column at a position.
    is_header
        Whether ``names`` are surely names. In a table that has no header, or lies on its side, they are
        participants' cells, so messages quote only those that were asked for.

    Attributes
    ----------
    columns
        One label per named column, in the file's order. A repeated name becomes ``name (2)``.
    header
        The name in the file, by label.
    rows
        The row numbers, as a spreadsheet shows them.
    """

    def __init__(
        self,
        path: Path,
        names: Sequence[str],
        rows: Iterable[int],
        cells: Callable[[int], pa.Array],
        options: TableOptions,
        is_header: bool,
    ) -> None:
        self.path, self.options, self.is_header = path, options, is_header
        self.rows = pd.Index(list(rows), dtype=int, name="row")
        self._raw_cells = cells
        self._asked_for: set[str] = set()
        self._positions: dict[str, int] = {}
        self._by_key: dict[str, list[str]] = {}
        seen: Counter[str] = Counter()
        for position, name in enumerate(names):
            if name:
                seen[name] += 1
                label = name if seen[name] == 1 else f"{name} ({seen[name]})"
                self._positions[label] = position
                self._by_key.setdefault(name_key(name), []).append(label)
        self.columns = list(self._positions)
        self._by_bare_key: dict[str, list[str]] = {}
        for label, position in self._positions.items():
            self._by_bare_key.setdefault(bare_key(names[position]), []).append(label)
        self.header = {label: names[position] for label, position in self._positions.items()}

    def rebuilt(self, columns: Iterable[tuple[str, pd.Series]], rows: Iterable[int]) -> "Table":
        """Return a table from the same file with other columns of text, each in the order of ``rows``."""
        names, cells = zip(*columns, strict=True)
        return Table(self.path, names, rows, lambda at: as_cells(cells[at]), self.options, self.is_header)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *aliases: str) -> str | None:
        """Return the column of the first alias present, blind to case, punctuation and a unit in brackets."""
        for alias in aliases:
            if labels := self._by_key.get(name_key(alias)) or self._by_bare_key.get(name_key(alias)):
                first, *others = [label for label in labels if self.header[label] == alias] or labels
                self._asked_for.update(labels)
                if any(self.cells(other) != self.cells(first) for other in others):
                    raise self.error(f"'{others[0]}' has the same name and other values. Rename one.", first)
                return first
        return None

    def require(self, *aliases: str, fix: str = "") -> str:
        """Like `find`, but a missing column is an error that ends with ``fix``."""
        if column := self.find(*aliases):
            return column
        wanted = " or ".join(f"'{alias}'" for alias in aliases)
        raise self.error(f"no column is named {wanted}. {self.suggest(aliases[0])} {fix}".strip())

    def suggest(self, name: str) -> str:
        """Return a sentence that offers columns in place of ``name``, quoting nothing that may be a cell."""
        if self.is_header:
            return suggest(name, self.columns)
        words = {name_key(column): column for column in self.columns if not re.search(r"\d", column)}
        if nearest := get_close_matches(name_key(name), words, n=1, cutoff=0.85):
            return f"Did you mean '{words[nearest[0]]}'?"
        return "Check that the table has a row of column names, with a record in each row below it."

    def text(self, column: str) -> pd.Series:
        """Return a column as stripped text, leading zeros kept; NaN where it is empty or says NA."""
        return pd.Series(self.cells(column), index=self.rows, name=column, dtype="str")

    def numbers(self, column: str) -> pd.Series:
        """Return a column as floats, NaN where missing. Any other text is an error."""
        if self.options.decimal == "point" or (self.options.decimal is None and not self._has_decimal_commas):
            with suppress(pa.ArrowInvalid):  # most columns are plain numbers, which Arrow converts at once
                cells = self.cells(column).cast(pa.float64())
                values = cells.to_numpy(zero_copy_only=False, writable=True)
                if np.isfinite(values).sum() + cells.null_count == len(values):
                    return pd.Series(values, index=self.rows, name=column)
        return self._numbers(self.text(column))

    def looks_numeric(self, column: str, rows: int | None = None) -> bool:
        """Say whether most of a column's filled cells are numbers, or most of those in its first ``rows``."""
        numeric = arrow.match_substring_regex(self.cells(column, rows), f"^{NUMBER_LIKE}$")
        return (arrow.mean(numeric).as_py() or 0) > 0.5

    def filled(self, column: str) -> np.ndarray:
        """Return which of a column's cells are not missing."""
        return self.cells(column).is_valid().to_numpy(zero_copy_only=False)

    def bounded_numbers(self, column: str) -> tuple[pd.Series, pd.Series]:
        """Return a column that may say ``>1700`` or ``<200``: the numbers, and +1, -1 or 0 for each."""
        cells = self.text(column)
        sides = cells.str[0].map(_BOUNDS).fillna(0).astype(int)
        return self._numbers(cells.where(sides == 0, cells.str[1:].str.lstrip("= "))), sides

    def dates(self, column: str, missing: Iterable[str] = ()) -> pd.Series:
        """Return a column as dates; NaT where it is missing or holds one of the codes in ``missing``."""
        cells = self.text(column)
        try:
            dates = parse_dates(cells[cells.notna() & ~cells.isin(list(missing))], self.options.date_order)
        except CellError as error:
            raise self.error(error.problem, column, error.row) from None
        return dates.reindex(self.rows).rename(column)

    def error(self, problem: str, column: str | None = None, row: int | None = None) -> InputError:
        """Return an error that says where in the file ``problem`` is."""
        place = [str(self.path), column and self.describe(column), row and f"row {row}"]
        return InputError(f"{', '.join(part for part in place if isinstance(part, str))}: {problem}")

    def describe(self, column: str) -> str:
        """Name a column for a message: by its position, where its name may be a participant's cell."""
        if self.is_header or column in self._asked_for or column not in self._positions:
            return f"column '{column}'"
        return f"column {self._positions[column] + 1}"

    def cells(self, column: str, rows: int | None = None) -> pa.Array:
        """Return a column's `clean` cells, null where missing."""
        cells = self._raw_cells(self._positions[column])[:rows]
        if arrow.all(arrow.string_is_ascii(cells)).as_py() is False:
            cells = as_cells([clean(cell or "") for cell in cells.to_pylist()])
        cells = arrow.ascii_trim(cells, " \t\r\n\v\f\0")
        return arrow.if_else(arrow.is_in(arrow.ascii_lower(cells), _MISSING), None, cells)

    def _numbers(self, cells: pd.Series) -> pd.Series:
        try:
            return parse_numbers(cells, self.options.decimal, lambda: self._decimal_marks)
        except CellError as error:
            raise self.error(error.problem, str(cells.name), error.row) from None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        rows = max(1, _SAMPLE_CELLS // len(self.columns))
        return decimal_marks(pa.concat_arrays([self.cells(column, rows) for column in self.columns]))

    @property
    def _has_decimal_commas(self) -> bool:
        return self._decimal_marks == {"comma"}


def as_cells(texts: pd.Series | list[str]) -> pa.Array:
    cells = pa.array(texts, pa.large_string(), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
