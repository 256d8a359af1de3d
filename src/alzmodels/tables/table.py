"""A table of text cells, whose columns are converted when asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from alzmodels.errors import InputError, suggest
from alzmodels.options import TableOptions
from alzmodels.tables.cells import CellError, decimal_marks, parse_dates, parse_numbers

_MISSING = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_INVISIBLE = "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}", "----")
# Letters and digits, any plus, a minus that ends a word or starts a number, and a number's own point.
_MEANING = re.compile(r"[^\W_]+|\+|(?<=[^\W_])-(?![^\W_])|-(?=\W*$)|^-(?=\d)|(?<=^\d)\.(?=\d)")
_NUMBER_LIKE = r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?"
_BOUNDS = {"<": -1, "\N{LESS-THAN OR EQUAL TO}": -1, ">": 1, "\N{GREATER-THAN OR EQUAL TO}": 1}


def clean(cell: str) -> str:
    """Strip a cell and give equal-looking text one spelling."""
    return unicodedata.normalize("NFC", cell).strip().strip(_INVISIBLE)


@lru_cache(maxsize=100_000)
def name_key(name: str) -> str:
    """Reduce a name to what it means: `DX.bl` and `dx_bl` are one, but `MCI+` and `MCI-` are two."""
    return "".join(_MEANING.findall(clean(name).casefold().translate(_DASHES)))


class Table:
    """The rows below a header. Every Series that it returns is indexed by the file's row numbers.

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
        self, path: Path, names: Sequence[str], body: Mapping[int, Sequence[str]], options: TableOptions
    ) -> None:
        self.path, self.options = path, options
        self.rows = pd.Index(list(body), name="row")
        self._body = list(body.values())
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
        self.header = {label: names[position] for label, position in self._positions.items()}

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *aliases: str) -> str | None:
        """Return the column of the first alias present, blind to case, spaces and punctuation."""
        for alias in aliases:
            if labels := self._by_key.get(name_key(alias)):
                first, *others = [label for label in labels if self.header[label] == alias] or labels
                if any(self._cells(other) != self._cells(first) for other in others):
                    raise self.error(f"'{others[0]}' has the same name and other values. Rename one.", first)
                return first
        return None

    def require(self, *aliases: str, fix: str = "") -> str:
        """Like `find`, but a missing column is an error that ends with ``fix``."""
        if column := self.find(*aliases):
            return column
        wanted = " or ".join(f"'{alias}'" for alias in aliases)
        raise self.error(f"no column is named {wanted}. {suggest(aliases[0], self.columns)} {fix}".strip())

    def text(self, column: str) -> pd.Series:
        """Return a column as stripped text, leading zeros kept; NaN where it is empty or says NA."""
        cells = [None if cell.casefold() in _MISSING else cell for cell in self._cells(column)]
        return pd.Series(cells, index=self.rows, name=column, dtype="str")

    def numbers(self, column: str) -> pd.Series:
        """Return a column as floats, NaN where missing. Any other text is an error."""
        return self._numbers(self.text(column))

    def looks_numeric(self, column: str) -> bool:
        """Say whether most of a column's filled cells are numbers."""
        return self.text(column).dropna().str.fullmatch(_NUMBER_LIKE).mean() > 0.5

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
        place = [str(self.path), column and f"column '{column}'", row and f"row {row}"]
        return InputError(f"{', '.join(part for part in place if isinstance(part, str))}: {problem}")

    def _cells(self, column: str) -> list[str]:
        position = self._positions[column]
        return [clean(row[position]) for row in self._body]

    def _numbers(self, cells: pd.Series) -> pd.Series:
        try:
            return parse_numbers(cells, self.options.decimal, lambda: self._decimal_marks)
        except CellError as error:
            raise self.error(error.problem, str(cells.name), error.row) from None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(map(clean, islice(chain.from_iterable(self._body), 200_000)))
