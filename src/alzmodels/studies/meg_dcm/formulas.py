"""From a formula and a row filter to a design matrix."""

import ast
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import patsy

from alzmodels.errors import InputError, suggest

MAX_COLUMNS = 16
_FUNCTIONS = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt}
_PATSY_FUNCTIONS = ("C", "I", "Q", "center", "standardize")


@dataclass(frozen=True)
class Formula:
    """A parsed formula. ``variables`` maps each name as it was typed to its column."""

    description: patsy.ModelDesc
    variables: dict[str, str]
    tested: patsy.Term

    @classmethod
    def parse(cls, text: str, effect: str | None, covariates: pd.DataFrame) -> "Formula":
        """Check a formula against the covariates; ``effect`` names the tested term, by default the first."""
        try:
            description = patsy.ModelDesc.from_formula(text)
            factors = [factor for term in description.rhs_termlist for factor in term.factors]
            names = [name for factor in factors for name in _variables(factor.code)]
        except (patsy.PatsyError, SyntaxError):
            raise InputError(
                f"'{text}' is not a formula. Write the covariates, as in 'drug + age'."
            ) from None
        if description.lhs_termlist or patsy.INTERCEPT not in description.rhs_termlist:
            raise InputError("Write only the covariates, as in 'drug + age': no '~', and no '0 +' or '- 1'.")
        for name in names:
            _check_variable(name, covariates)
        terms = {term.name().lower(): term for term in description.rhs_termlist}
        wanted = effect.strip().lower() if effect else [*terms][min(1, len(terms) - 1)]
        if wanted not in terms:
            raise InputError(f"The effect '{effect}' is not a term of the formula. {suggest(wanted, terms)}")
        return cls(description, {name: name.lower() for name in names}, terms[wanted])

    def design(self, covariates: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """Return the design matrix of rows with no missing value, and its tested columns."""
        data = pd.DataFrame(
            {name: covariates[column] for name, column in self.variables.items()}, covariates.index
        )
        for name in data.select_dtypes("category"):
            if not (data[name].cat.codes == 0).any():
                raise InputError(f"None of its rows has the reference level of '{name}'.")
            data[name] = data[name].cat.remove_unused_categories()
        try:
            with np.errstate(all="ignore"):
                design = patsy.dmatrix(
                    self.description,
                    data,
                    patsy.EvalEnvironment([_FUNCTIONS]),
                    NA_action="raise",
                    return_type="dataframe",
                )
        except patsy.PatsyError:
            raise InputError(
                "The formula cannot be worked out for every row. Is a function given text or 0?"
            ) from None
        tested = tuple(design.columns[design.design_info.term_slices[self.tested]])
        if design.shape[1] > MAX_COLUMNS or not tested or not np.isfinite(design.to_numpy()).all():
            raise InputError(
                f"Expected a finite design of at most {MAX_COLUMNS} columns (it has {design.shape[1]}), "
                f"in which '{self.tested.name()}' varies."
            )
        return pd.DataFrame(design.to_numpy(), design.index, design.columns), tested


def filter_rows(expression: str, manifest: pd.DataFrame) -> pd.Series:
    """Return which rows satisfy an expression such as ``patient == 1 and years == 0``."""
    columns = {
        name: manifest[name.lower()] for name in re.findall(r"\w+", expression) if name.lower() in manifest
    }
    if {"participant", "file"} & {name.lower() for name in columns}:
        raise InputError(
            "rows is shown in the shared report, so it may not name participants or files. "
            "Add a column to the manifest, and write a condition such as 'include == 1'."
        )
    try:
        chosen = manifest.eval(
            expression, engine="python", resolvers=[columns], local_dict={}, global_dict={}
        )
    except (SyntaxError, NameError, TypeError, ValueError, KeyError, AttributeError, NotImplementedError):
        chosen = None
    if not isinstance(chosen, pd.Series) or not pd.api.types.is_bool_dtype(chosen):
        raise InputError(
            "rows must be a condition on the manifest's columns, such as \"patient == 1 and site == 'york'\"."
        )
    return chosen.fillna(False).astype(bool)


def _variables(code: str) -> list[str]:
    """Return the columns that one factor of a formula reads."""
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    known = (*_PATSY_FUNCTIONS, *_FUNCTIONS)
    for call in calls:
        if (function := ast.unparse(call.func)) not in known:
            raise InputError(f"A formula has no function '{function}'. {suggest(function, known)}")
    quoted = [
        str(argument.value)
        for call in calls
        for argument in call.args
        if ast.unparse(call.func) == "Q" and isinstance(argument, ast.Constant)
    ]
    functions = [call.func for call in calls]
    return [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions] + quoted


def _check_variable(name: str, covariates: pd.DataFrame) -> None:
    column = name.lower()
    if column == "participant":
        raise InputError("Leave 'participant' out of the formula: repeated sessions are allowed for already.")
    if column not in covariates:
        raise InputError(f"The manifest has no covariate '{name}'. {suggest(name, covariates)}")
    values = covariates[column]
    if not (pd.api.types.is_numeric_dtype(values) or isinstance(values.dtype, pd.CategoricalDtype)):
        raise InputError(
            f"Column '{column}' holds text. Name the level that the others are compared with in "
            f"meg_dcm.reference_levels.{column}; if it should hold numbers, mend the cells that do not."
        )
