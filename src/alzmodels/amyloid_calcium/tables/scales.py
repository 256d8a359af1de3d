"""The scale of a table's marker, and the refusal of values that are not on it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import ALZBIO3, CENTILOID, ELECSYS, KINDS, PET, Assay
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.tables.markers import errs_in_proportion
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.errors import InputError
from alzmodels.tables import Table

LEAST_PILE = 5

_LARGEST_SUVR = 4
_NEVER_MEASURED = (-99, 9999)
_CODES_OR_VALUES = (-9, -4, -1, 99, 999)


def scale_of(
    table: Table,
    column: str,
    biomarker: Biomarker,
    label: str | None,
    visits: pd.DataFrame,
    options: CohortTableOptions,
    fitted: Assay | None,
) -> Assay:
    """Return the scale of one assay's values. A cut-off is never lent to another assay."""
    kind, threshold, known = KINDS[biomarker], options.threshold, _known_assay(biomarker, label)
    name = f"{kind.name} by {label}" if label and biomarker not in PET else kind.name
    if (
        fitted
        and fitted.biomarker == biomarker
        and (not label or fitted.name == (known.name if known else name))
    ):
        known = fitted
    if known:
        _check_unit(table, column, visits["value"], known, is_fitted=known is fitted)
        if threshold is not None and not known.typical[0] <= threshold <= known.typical[1]:
            raise InputError(
                f"`adni_sde.threshold` must be in {known.unit}, like the usual {known.threshold:g}."
            )
        return known if threshold is None else replace(known, threshold=threshold)
    if threshold is None:
        problem = f"{name} ({kind.unit}) has no cut-off that holds everywhere."
        raise table.error(f"{problem} Give yours as `adni_sde.threshold`.", column)
    proportional, anything = (
        biomarker in ("rising", "falling") and errs_in_proportion(visits),
        (-np.inf, np.inf),
    )
    assay = Assay(
        name, biomarker, kind.unit, threshold, threshold, anything, anything, proportional=proportional
    )
    return _scaled_to_values(table, column, assay, visits["value"])


def _known_assay(biomarker: Biomarker, label: str | None) -> Assay | None:
    if biomarker != "csf":
        return CENTILOID if biomarker == "centiloid" else None
    if re.search("elecsys|roche|cobas", label or ""):
        return ELECSYS
    return ALZBIO3 if "alzbio" in (label or "") else None


def _scaled_to_values(table: Table, column: str, assay: Assay, values: pd.Series) -> Assay:
    check_measured(table, column, values, are_many=True)
    check_possible(table, column, values, assay, pooled=False)
    low, high = values.quantile([0.01, 0.99])
    width = high - low
    typical = (low / 2, high * 2) if assay.in_logs else (low - width / 2, high + width / 2)
    possible = (low / 20, high * 20) if assay.in_logs else (low - 5 * width, high + 5 * width)
    if not typical[0] <= assay.threshold <= typical[1]:
        raise table.error("`adni_sde.threshold` lies far outside the values. Give it in their unit.", column)
    return replace(assay, typical=typical, possible=possible).scaled_to(values.to_numpy())


def _check_unit(table: Table, column: str, values: pd.Series, assay: Assay, is_fitted: bool) -> None:
    low, high = assay.typical
    is_few = is_fitted and len(values) < LEAST_PILE
    is_suvr = assay.biomarker == "centiloid" and values.between(0, _LARGEST_SUVR).all()
    if not is_few and (is_suvr or not low <= values.median() <= high):
        found = (
            "they look like SUVRs or scores"
            if is_suvr
            else f"their median is outside {low:.3g} to {high:.4g}"
        )
        fix = "Convert them, or check `adni_sde.biomarker`"
        if assay is ELECSYS:
            fix += "; for another assay than Elecsys, name it with `adni_sde.assay`"
        raise table.error(f"the values are not {assay.name} in {assay.unit}: {found}. {fix}.", column)


def check_possible(table: Table, column: str, values: pd.Series, assay: Assay, pooled: bool) -> None:
    """Where assays are ``pooled``, the reference's range says nothing of the others'."""
    low, high = (-np.inf, np.inf) if pooled else assay.possible
    for wrong, expected in (
        (assay.in_logs & (values <= 0), "a value above zero"),
        (~values.between(low, high), f"{low:.3g} to {high:.5g} {assay.unit}"),
    ):
        if wrong.any():
            problem = f"expected {expected}. Correct the unit, or empty the cell if it is missing."
            raise table.error(problem, column, wrong.idxmax())


def check_measured(table: Table, column: str, uncensored: pd.Series, are_many: bool) -> None:
    """Refuse numbers that are in range but are no measurements: a constant, or a code for "missing"."""
    if are_many and uncensored.nunique() < 2:
        raise table.error("the values are censored or all the same. Check the column.", column)
    counts = uncensored.value_counts()
    is_code = counts.index.isin(_CODES_OR_VALUES)
    piled = is_code & (counts >= LEAST_PILE) & (counts > 3 * counts[~is_code].max())
    if (coded := uncensored.isin([*_NEVER_MEASURED, *counts.index[piled]])).any():
        problem = "this number looks like a code for a missing value. Empty every cell that holds it."
        raise table.error(problem, column, int(coded.idxmax()))
