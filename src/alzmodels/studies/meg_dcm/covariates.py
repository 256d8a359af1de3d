"""The manifest's covariates: their ranges, and the coding of those that are text."""

import pandas as pd

from alzmodels.errors import InputError, suggest
from alzmodels.studies.meg_dcm.group_options import GroupOptions

NOT_COVARIATES = ("participant", "file", "row")
SWITCHES = {"drug": "0 for placebo or 1 for the drug", "patient": "0 for a control or 1 for a patient"}
_RANGES = {
    "mmse": (0, 30, "a score from 0 to 30"),
    "years": (0, 30, "years since baseline, from 0 to 30 (not months, days or dates)"),
    "age": (0, 120, "an age in years"),
}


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
        column = key.strip().lower()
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
    labels = values[_filled(values)].map(_label)
    levels = sorted(set(labels))
    if _label(reference) not in levels:
        raise InputError(
            f"{where}: no row has the reference level '{reference}'. Check meg_dcm.reference_levels."
        )
    levels.sort(key=lambda level: level != _label(reference))
    return pd.Categorical(labels.reindex(values.index), levels)


def _label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).strip().casefold()
