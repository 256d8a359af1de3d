"""The manifest's covariates: their ranges, and the coding of those that are text."""

import re
from collections.abc import Iterable

import pandas as pd

from alzmodels.cohorts.identifiers import plain_labels
from alzmodels.errors import InputError, suggest
from alzmodels.studies.meg_dcm.group_options import GroupOptions

NOT_COVARIATES = ("participant", "file", "row")
SWITCHES = {"drug": "0 for placebo or 1 for the drug", "patient": "0 for a control or 1 for a patient"}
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

    ``drug`` and ``patient`` become 0 or 1. Other text with a reference level becomes categorical with
    that level first, whatever its letter case. The rest is left as it is.
    """
    covariates = manifest.drop(columns=list(NOT_COVARIATES), errors="ignore").reset_index(drop=True)
    rows = manifest["row"].to_numpy() if "row" in manifest else covariates.index + 2

    def refuse(column: str, wrong: pd.Series, expected: str) -> None:
        if wrong.any():
            raise InputError(f"{source}, column '{column}', row {rows[wrong.argmax()]}: expected {expected}.")

    for key, reference in options.reference_levels.items():
        column = column_name(key)
        if column not in covariates:
            raise InputError(f"reference_levels: {source} has no column '{key}'. {suggest(key, covariates)}")
        covariates[column] = _categorical(covariates[column], reference, f"{source}, column '{column}'")

    for column in covariates.columns.intersection(list(SWITCHES)):
        values = covariates[column]
        if isinstance(values.dtype, pd.CategoricalDtype):
            advice = (
                "one of two levels. For more, give the column another name and a formula in meg_dcm.analyses"
            )
            refuse(column, values.cat.codes > 1, advice)
            covariates[column] = values.cat.codes.where(values.notna()).astype(float)
        else:
            numbers = pd.to_numeric(values, errors="coerce")
            advice = (
                f"{SWITCHES[column]}. For text, name the level that is 0 in meg_dcm.reference_levels.{column}"
            )
            refuse(column, _filled(values) & ~numbers.isin([0, 1]), advice)
            covariates[column] = numbers.astype(float)

    for column in covariates.columns.intersection(list(_RANGES)):
        least, most, expected = _RANGES[column]
        numbers = pd.to_numeric(covariates[column], errors="coerce")
        refuse(
            column,
            _filled(covariates[column]) & ~numbers.between(least, most),
            f"{expected}, or an empty cell",
        )
        covariates[column] = numbers.astype(float)
    return covariates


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
