"""From a formula and a row filter to a design matrix."""

import tokenize
from dataclasses import dataclass

import numpy as np
import pandas as pd
import patsy
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula

from alzmodels.errors import InputError, suggest
from alzmodels.studies.meg_dcm.covariates import as_levels
from alzmodels.studies.meg_dcm.expressions import Expression, is_text

MAX_COLUMNS = 16


@dataclass(frozen=True)
class Matrix:
    """A design matrix.

    ``terms`` lists each term's columns, with those of the terms inside it. ``levels`` are the tested term's,
    the reference first, where it is one factor of categories.
    """

    values: pd.DataFrame
    tested: tuple[str, ...]
    terms: tuple[tuple[str, ...], ...]
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. patsy expands its terms and codes its categories, but evaluates nothing."""

    terms: list[patsy.Term]
    factors: dict[str, Expression]
    tested: patsy.Term
    whole: pd.DataFrame

    @classmethod
    def parse(cls, text: str, effect: str | None, covariates: pd.DataFrame) -> "Formula":
        """Check a formula against the covariates; ``effect`` names the tested term, by default the first."""
        try:
            description = patsy.ModelDesc.from_formula(text)
        # patsy asserts that the text has no comment.
        except (
            patsy.PatsyError,
            SyntaxError,
            ValueError,
            AssertionError,
            RecursionError,
            tokenize.TokenError,
        ):
            raise InputError(
                f"'{text}' is not a formula. Write the covariates, as in 'drug + age'."
            ) from None
        if description.lhs_termlist or patsy.INTERCEPT not in description.rhs_termlist:
            raise InputError("Write only the covariates, as in 'drug + age': no '~', and no '0 +' or '- 1'.")
        _refuse_idle_powers(parse_formula(text))
        codes = [[factor.code for factor in term.factors] for term in description.rhs_termlist]
        factors = {code: _factor(code, covariates) for term in codes for code in term}
        terms = [patsy.Term([patsy.LookupFactor(code) for code in term]) for term in codes]
        names = {_term_key(term.name()): term for term in terms}
        wanted = _term_key(effect) if effect else [*names][min(1, len(names) - 1)]
        if wanted not in names:
            raise InputError(f"The effect '{effect}' is not a term of the formula. {suggest(wanted, names)}")
        return cls(terms, factors, names[wanted], covariates)

    @property
    def others(self) -> list[str]:
        """The terms that are adjusted for."""
        return [term.name() for term in self.terms if term.factors and term != self.tested]

    @property
    def columns(self) -> list[str]:
        """The manifest's columns that it reads."""
        return list(dict.fromkeys(name for factor in self.factors.values() for name in factor.columns))

    def design(self, covariates: pd.DataFrame) -> Matrix:
        """Return the design matrix of rows with no missing value."""
        data = pd.DataFrame(
            {code: factor.evaluate(covariates, self.whole) for code, factor in self.factors.items()},
            covariates.index,
        )
        for code, values in data.items():
            if not is_text(values) and not np.isfinite(values).all():
                raise InputError(f"Expected a finite design, but '{code}' is not a number in every row.")
            if is_text(values) and values.nunique() > MAX_COLUMNS:
                raise InputError(f"'{code}' has over {MAX_COLUMNS} levels, which is the limit.")
        for code in data.select_dtypes("category"):
            if patsy.LookupFactor(code) in self.tested.factors and not (data[code].cat.codes == 0).any():
                raise InputError(f"None of its rows has the reference level of '{code}'.")
            data[code] = data[code].cat.remove_unused_categories()
        try:
            design = patsy.dmatrix(
                patsy.ModelDesc([], self.terms), data, NA_action="raise", return_type="dataframe"
            )
        except patsy.PatsyError:
            raise InputError("The formula cannot be worked out for every row.") from None
        info = design.design_info
        columns = {term: tuple(design.columns[span]) for term, span in info.term_slices.items()}
        if design.shape[1] > MAX_COLUMNS or not np.isfinite(design.to_numpy()).all():
            raise InputError(
                f"Expected a finite design of at most {MAX_COLUMNS} columns (it has {design.shape[1]})."
            )
        if not columns[self.tested]:
            raise InputError(f"'{self.tested.name()}' has one value in all of its recordings.")
        categories = {factor.name(): about.categories for factor, about in info.factor_infos.items()}
        levels = tuple(as_levels(categories.get(self.tested.name()) or ()))
        terms = tuple(
            tuple(name for inner in columns if _is_inside(inner, term) for name in columns[inner])
            for term in columns
            if term.factors
        )
        values = pd.DataFrame(design.to_numpy(), design.index, design.columns)
        return Matrix(values, columns[self.tested], terms, levels)


def filter_rows(text: str, manifest: pd.DataFrame) -> pd.Series:
    """Return which rows satisfy a condition such as ``patient == 1 and years == 0``."""
    usage = "rows must be a condition on the manifest's columns, such as \"patient == 1 and site == 'york'\"."
    try:
        chosen = Expression.parse(text).evaluate(manifest)
    except InputError as error:
        raise InputError(f"{usage} {error}") from None
    if not pd.api.types.is_bool_dtype(chosen):
        raise InputError(usage)
    return chosen


def _refuse_idle_powers(node: ParseNode) -> None:
    """In a formula ``**`` crosses terms, so ``age ** 2`` would be plain ``age`` without a word."""
    if node.type == "**" and node.args[0].type == "PYTHON_EXPR":
        raise InputError("Write a power inside I(), as in 'age + I(age ** 2)'.")
    for inner in node.args:
        _refuse_idle_powers(inner)


def _is_inside(inner: patsy.Term, term: patsy.Term) -> bool:
    return bool(inner.factors) and set(inner.factors) <= set(term.factors)


def _term_key(name: str) -> str:
    """Spell alike ``drug:age`` and ``Age : drug``."""
    return ":".join(sorted("".join(name.lower().split()).split(":")))


def _factor(code: str, covariates: pd.DataFrame) -> Expression:
    try:
        factor = Expression.parse(code)
    except InputError:
        raise InputError(
            f"'{code}' is not a formula's term. Write the covariates, as in 'drug + age'."
        ) from None
    if "participant" in factor.columns:
        raise InputError("Leave 'participant' out of the formula: repeated sessions are allowed for already.")
    values = factor.evaluate(covariates)
    if is_text(values):
        for column in factor.columns:
            if pd.api.types.is_string_dtype(covariates[column].dtype) and set(factor.columns) == {column}:
                raise InputError(
                    f"Column '{column}' holds text. Name the level that the others are compared with in "
                    f"meg_dcm.reference_levels.{column}; if it should hold numbers, mend its cells."
                )
    return factor
