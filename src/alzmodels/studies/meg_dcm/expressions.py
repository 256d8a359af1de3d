"""The language of row filters and of a formula's factors. It selects and computes, and can do nothing else.

The text is parsed by Python's parser and never run: `_Evaluator` knows each allowed form, and refuses others.
"""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alzmodels.errors import InputError, suggest
from alzmodels.studies.meg_dcm.covariates import as_levels, column_name

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_ORDERINGS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_NUMERIC_FUNCTIONS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "center": lambda values: values - values.mean(),
    "standardize": lambda values: (values - values.mean()) / values.std(ddof=0),
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_FUNCTIONS = ("C", "I", "Q", *_NUMERIC_FUNCTIONS)
# As in pandas' queries, these bind as loosely as the words, so `a == 1 & b == 2` needs no brackets.
_WORDS = {"&": " and ", "|": " or ", "~": " not "}
_QUOTED_OR_SYMBOL = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[&|~]""")

Value: TypeAlias = pd.Series | str


@dataclass(frozen=True)
class Expression:
    """A parsed expression over a table's columns, whose names it spells in any letter case."""

    tree: ast.expr

    @classmethod
    def parse(cls, text: str) -> "Expression":
        try:
            return cls(
                ast.parse(_QUOTED_OR_SYMBOL.sub(_spell_out, " ".join(text.split())).strip(), mode="eval").body
            )
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            raise InputError(
                "It cannot be read: check its quotes and brackets, and compare with ==."
            ) from None

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        nodes = list(ast.walk(self.tree))
        functions = [node.func for node in nodes if isinstance(node, ast.Call)]
        return [name for node in nodes if node not in functions and (name := _column_of(node)) is not None]

    def evaluate(self, table: pd.DataFrame, whole: pd.DataFrame | None = None) -> pd.Series:
        """Return its value in each row. Text that it compares with must be somewhere in ``whole``."""
        evaluator = _Evaluator(table, table if whole is None else whole)
        try:
            with np.errstate(all="ignore"):
                return evaluator.series(self.tree)
        except RecursionError:
            raise InputError("It is too long. Work it out in a column of the manifest.") from None


def _spell_out(match: re.Match[str]) -> str:
    token = match[0]
    return f"Q({token[1:-1]!r})" if token.startswith("`") else _WORDS.get(token, token)


def _column_of(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return column_name(name)
    return None


def is_text(values: Value) -> bool:
    return isinstance(values, str) or not pd.api.types.is_numeric_dtype(values)


@dataclass(frozen=True)
class _Evaluator:
    table: pd.DataFrame
    whole: pd.DataFrame

    def value(self, node: ast.expr) -> Value:
        if (name := _column_of(node)) is not None:
            if name not in self.table:
                raise InputError(
                    f"The manifest has no column '{name}'. {suggest(name, self.table)} Text goes in quotes."
                )
            return self.table[name]
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Constant(bool(truth)):
                return pd.Series(truth, self.table.index)
            case ast.Constant(int(number) | float(number)):
                return pd.Series(float(str(number)), self.table.index)  # through text, too large is infinite
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](self.numbers(left), self.numbers(right))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.condition(operand)
            case ast.UnaryOp(sign, operand) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](self.numbers(operand))
            case ast.BoolOp(word, operands):
                join = operator.and_ if isinstance(word, ast.And) else operator.or_
                return reduce(join, map(self.condition, operands))
            case ast.Compare(first, signs, others):
                return reduce(operator.and_, map(self.compare, [first, *others], signs, others))
            case ast.Call(ast.Name(function), [argument], []) if function in _NUMERIC_FUNCTIONS:
                return _NUMERIC_FUNCTIONS[function](self.numbers(argument))
            case ast.Call(ast.Name("I"), [argument], []):
                return self.series(argument)
            case ast.Call(ast.Name("C"), [argument], []):
                return self.series(argument).astype("category")
            case ast.Call(ast.Name("C"), [argument], [ast.keyword("levels", ast.List(levels))]):
                return self.categories(argument, levels)
            case ast.Call(ast.Attribute(owner, "isna" | "isnull"), [], []):
                return self.series(owner).isna()
            case ast.Call(ast.Attribute(owner, "notna" | "notnull"), [], []):
                return self.series(owner).notna()
            case ast.Call(ast.Attribute(owner, "isin"), [options], []):
                return self.compare(owner, ast.In(), options)
            case ast.Call(ast.Attribute(owner, "between"), [least, most], []):
                return self.compare(least, ast.LtE(), owner) & self.compare(owner, ast.LtE(), most)
            case ast.Call(ast.Name(function)) if function in _FUNCTIONS:
                raise InputError(
                    f"{function} takes one argument. Levels are set by meg_dcm.reference_levels."
                )
            case ast.Call(called):
                function = ast.unparse(called)
                raise InputError(f"There is no function '{function}'. {suggest(function, _FUNCTIONS)}")
        raise InputError(
            f"'{ast.unparse(node)}' is not allowed. Use columns, numbers, text, arithmetic and comparisons."
        )

    def series(self, node: ast.expr) -> pd.Series:
        values = self.value(node)
        if isinstance(values, str):
            raise InputError(f"Write the column '{values}' without quotes.")
        return values

    def numbers(self, node: ast.expr) -> pd.Series:
        values = self.value(node)
        numbers = self.as_numbers(values)
        if (numbers.isna() & pd.notna(values)).any():
            raise InputError(f"{ast.unparse(node)} holds text, where numbers are needed.")
        return numbers

    def as_numbers(self, values: Value) -> pd.Series:
        return pd.to_numeric(pd.Series(values, self.table.index, object), errors="coerce").astype(float)

    def categories(self, node: ast.expr, levels: list[ast.expr]) -> pd.Series:
        """Return a column as categories in the order given."""
        names = dict.fromkeys(
            as_levels([level.value])[0] for level in levels if isinstance(level, ast.Constant)
        )
        values = self.levels(self.series(node))
        if not values.dropna().isin(names).all():
            raise InputError(f"The levels of {ast.unparse(node)} must list every value that it has.")
        return values.astype(pd.CategoricalDtype(list(names)))

    def condition(self, node: ast.expr) -> pd.Series:
        values = self.series(node)
        if not pd.api.types.is_bool_dtype(values):
            raise InputError(f"Compare {ast.unparse(node)} with something, as in '== 1'.")
        return values

    def compare(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> pd.Series:
        if type(sign) in _ORDERINGS:
            order, both = _ORDERINGS[type(sign)], (self.value(left), self.value(right))
            if all(map(is_text, both)) and all(self.as_numbers(one).isna().all() for one in both):
                return order(*map(self.levels, both))  # dates, written with the year first
            return order(self.numbers(left), self.numbers(right))
        if isinstance(sign, ast.Is | ast.IsNot):
            raise InputError("Compare with == or !=. An empty cell is found by, say, age.isna().")
        options = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
        nothing = pd.Series(False, self.table.index)
        equal = reduce(operator.or_, [self.equal(left, option) for option in options], nothing)
        return ~equal if isinstance(sign, ast.NotEq | ast.NotIn) else equal

    def equal(self, left: ast.expr, right: ast.expr) -> pd.Series:
        """Refuse text that no row has: with ``!=``, a slip of the pen would keep every row."""
        equal = self.same(left, right)
        of_text = is_text(self.value(left)) or is_text(self.value(right))
        if of_text and not _Evaluator(self.whole, self.whole).same(left, right).any():
            raise InputError(f"No row has {ast.unparse(left)} == {ast.unparse(right)}. Check the spelling.")
        return equal

    def same(self, left: ast.expr, right: ast.expr) -> pd.Series:
        first, second = self.value(left), self.value(right)
        alike = self.levels(first) == self.levels(second)
        if is_text(first) and is_text(second):
            return alike
        return alike | (self.as_numbers(first) == self.as_numbers(second))

    def levels(self, values: Value) -> pd.Series:
        return as_levels(pd.Series(values, self.table.index, object))
