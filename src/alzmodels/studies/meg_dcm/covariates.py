"""The manifest's covariates: their ranges, and the coding of those that are text."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import pandas as pd

from alzmodels.cohorts.labels import plain_labels
from alzmodels.cohorts.layouts import AGES, SEXES
from alzmodels.cohorts.traits import SEX_WORDS
from alzmodels.errors import InputError, suggest
from alzmodels.studies.meg_dcm.group_options import GroupOptions
from alzmodels.tables import name_key

PLACE = "_place"
"""The column that says where a BIDS folder has each recording. No header is given this name."""
NOT_COVARIATES = ("participant", "file", "row", PLACE)
SWITCHES = {"drug": "0 for placebo or 1 for the drug", "patient": "0 for a control or 1 for a patient"}
# With a reference level, these columns do the work of a switch that the manifest lacks.
_STAND_INS = {"treatment": "drug", "arm": "drug", "diagnosis": "patient", "group": "patient"}
_HINT = re.compile(r"_(y|in_years|m_f|f_m|at_(baseline|recording|session|meg|eeg))$")
_RANGES = {
    "mmse": (0, 30, "a score from 0 to 30"),
    "years": (0, 30, "years since baseline, from 0 to 30 (not months, days or dates)"),
    "age": (0, 120, "an age in years"),
}


def column_name(header: str) -> str:
    """Return ``scanner_site`` for ``Scanner site``: a name that a formula can use."""
    return re.sub(r"\W+", "_", header.lower()).strip("_")


def as_levels(values: Iterable[object]) -> pd.Series:
    """Return one spelling for ``York`` and ``york``, or for 2 and 2.0. ``MCI+`` and ``MCI-`` stay apart."""
    return plain_labels(pd.Series(values, dtype=object).astype("str").str.strip())


def coded_covariates(
    manifest: pd.DataFrame, options: GroupOptions, source: str = "the manifest"
) -> pd.DataFrame:
    """Check the covariates that have a set meaning, and return all with their coding.

    Text with a reference level becomes categorical with that level first, whatever its letter case, but
    ``drug`` and ``patient`` become 0 or 1 unless they have more levels. The rest is left as it is.
    """
    covariates = manifest.drop(columns=list(NOT_COVARIATES), errors="ignore").reset_index(drop=True)
    rows = manifest["row"].to_numpy() if "row" in manifest else covariates.index + 2
    places = manifest[PLACE].tolist() if PLACE in manifest else [f"row {row}" for row in rows]

    def refuse(column: str, wrong: pd.Series, expected: str) -> None:
        if wrong.any():
            raise InputError(f"{source}, column '{column}', {places[wrong.argmax()]}: expected {expected}.")

    references = {column_name(key): level for key, level in options.reference_levels.items()}
    for column, reference in references.items():
        if column not in covariates:
            raise InputError(
                f"reference_levels: {source} has no column '{column}'. {suggest(column, covariates)}"
            )
        covariates[column] = _categorical(covariates[column], reference, f"{source}, column '{column}'")

    for column in covariates.columns.intersection(list(SWITCHES)):
        values = covariates[column]
        if isinstance(values.dtype, pd.CategoricalDtype):
            if len(values.cat.categories) <= 2:
                covariates[column] = values.cat.codes.where(values.notna()).astype(float)
            else:
                refuse(column, _misspelt(values), "the name of an arm, spelt as in the other rows")
        else:
            numbers = pd.to_numeric(values, errors="coerce")
            advice = (
                f"{SWITCHES[column]}. For text, other codes or more arms, name the level that the others "
                f"are compared with in meg_dcm.reference_levels.{column}"
            )
            refuse(column, _filled(values) & ~numbers.isin([0, 1]), advice)
            covariates[column] = numbers.astype(float)

    age, sex = _find(covariates, "age", AGES), _find(covariates, "sex", SEXES)
    for column, role in {"mmse": "mmse", "years": "years", age: "age"}.items():
        if column not in covariates:
            continue
        least, most, expected = _RANGES[role]
        numbers = pd.to_numeric(covariates[column], errors="coerce")
        refuse(
            column,
            _filled(covariates[column]) & ~numbers.between(least, most),
            f"{expected}, or an empty cell",
        )
        covariates[role] = numbers.astype(float)

    for column, reference in references.items():
        stands_for = "drug" if as_levels([reference])[0] == "placebo" else _STAND_INS.get(column)
        if stands_for and stands_for not in covariates and column not in SWITCHES:
            covariates[stands_for] = covariates[column]
    if sex in covariates:
        covariates["sex"] = _sexes(covariates[sex])
    return covariates


def spellings(manifest: pd.DataFrame, options: GroupOptions) -> dict[str, str]:
    """Return how the manifest mostly spells each level, such as ``MCI`` for ``mci``."""
    columns = [manifest[column_name(key)] for key in options.reference_levels]
    cells = [cell for column in columns for cell in column.value_counts(ascending=True).index]
    return {
        level: cell.strip()
        for level, cell in zip(as_levels(cells), cells, strict=True)
        if isinstance(cell, str)
    }


def _find(covariates: pd.DataFrame, name: str, aliases: Sequence[str]) -> str:
    """Return the column that holds ``name``, also as ``Age (years)`` or ``gender``; or else ``name``."""
    columns = {name_key(_HINT.sub("", column)): column for column in covariates.columns[::-1]}
    found = [columns[key] for key in map(name_key, (name, *aliases)) if key in columns]
    return name if name in covariates or not found else found[0]


def _sexes(values: pd.Series) -> pd.Series | pd.Categorical:
    """Code text against its commonest level: it is only adjusted for, so nobody need name one."""
    if not pd.api.types.is_string_dtype(values.dtype) or not _filled(values).any():
        return values
    words = as_levels(values.where(_filled(values))).replace(SEX_WORDS)
    return _categorical(words, words.mode()[0], "sex")


def _misspelt(arms: pd.Series) -> pd.Series:
    """Mark a row whose arm no other row has, and that is nearly another's."""
    counts = arms.value_counts()
    usual = counts.index[counts > 1]
    return arms.isin([arm for arm in counts.index[counts == 1] if get_close_matches(arm, usual, cutoff=0.85)])


def _filled(values: pd.Series) -> pd.Series:
    return values.notna() & (values != "")


def _categorical(values: pd.Series, reference: str, where: str) -> pd.Categorical:
    labels, first = as_levels(values[_filled(values)]), as_levels([reference])[0]
    levels = sorted(set(labels))
    if first not in levels:
        raise InputError(
            f"{where}: no row has the reference level '{reference}'. Check meg_dcm.reference_levels."
        )
    levels.sort(key=lambda level: level != first)
    return pd.Categorical(labels.reindex(values.index), levels)
