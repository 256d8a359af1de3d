"""The marker's values: what assay made them, on what scale, and which of them can be used."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import ALZBIO3, CENTILOID, ELECSYS, KINDS, Assay
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.tables import markers
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.cohorts.layouts import ADNI_MISSING
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import failed_scans
from alzmodels.errors import InputError, suggest
from alzmodels.tables import Table, name_key

_PET = ("centiloid", "suvr", "dvr")
_OTHER_CSF_ASSAYS = "lumipulse|fujirebio|innotest|euroimmun|simoa|msd|plasma|serum"
_LARGEST_SUVR = 4
_ELECSYS_LIMITS = {-1: 200, 1: 1700}
_NEVER_MEASURED = (-99, 9999)
_CODES_OR_VALUES = (-9, -4, -1, 99, 999)
_LEAST_PILE = 5
_FAR = 20


@dataclass(frozen=True)
class Values:
    """Series by row. ``unusable`` maps each reason for leaving rows out to its mask.

    ``tracer`` labels the rows where several tracers or assays are fitted together.
    """

    column: str
    assay: Assay
    value: pd.Series
    censored: pd.Series
    unusable: dict[str, pd.Series]
    notes: tuple[str, ...]
    tracer: pd.Series | None
    reference: str | None


def read_values(
    records: Records, people: pd.DataFrame, options: CohortTableOptions, fitted: Assay | None
) -> Values:
    """Read the marker. ``people`` has each row's person and age, and ``fitted`` is a saved fit's assay."""
    table = records.table
    column = markers.find_column(table, options, fitted and fitted.biomarker)
    value, censored = table.bounded_numbers(column)
    visits = people[["person", "age"]].assign(value=value)
    biomarker = _biomarker(table, column, visits, options, fitted)
    unusable, source = _other_parameters(table, column, biomarker), f"'{column}'"
    if biomarker in _PET:
        unusable["failed quality control"] = failed_scans(records)
    if biomarker != "centiloid" and not (
        biomarker in ("rising", "falling") and markers.looks_like_centiloids(value)
    ):
        value = value.mask(value.isin(ADNI_MISSING))
    is_divided = biomarker == "ratio" and markers.kind_by_name(column) == "csf"
    if biomarker == "csf" or is_divided:
        comments = table.text(name).str.lower() if (name := table.find("COMMENT")) else _blank(table)
        side, limit = (part for _, part in comments.str.extract(r"abeta(?:42)?\s*([<>])\s*(\d+)").items())
        value = limit.astype(float).fillna(value)
        censored = side.map({">": 1, "<": -1}).fillna(censored).astype(int)
        unusable["haemolysed sample"] = comments.str.contains("ha?emoly")
    if is_divided:
        divisor = table.require("ABETA40", fix="Name the ratio's column with `adni_sde.columns.value`.")
        value, source = value / records.numbers(divisor), f"'{column}' over '{divisor}'"

    labels, label_column = _assay_labels(records, column, biomarker, options, fitted)
    together = biomarker in _PET or bool(options.columns.tracer)
    chosen = _reference(
        table, labels[value.notna()], label_column, biomarker, options, fitted if together else None
    )
    if not together:
        unusable["another assay, or a rerun of a sample"] = _other_rows(table, labels, chosen) & value.notna()
    unusable["no amyloid value"] = value.isna()
    usable = ~pd.DataFrame(unusable).any(axis=1)
    if not usable.any():
        raise table.error("there are no usable amyloid values. Check the column.", column)
    own = usable & (labels == chosen) if chosen and biomarker != "centiloid" else usable
    assay = _assay(table, column, biomarker, chosen, visits.assign(value=value)[own], options, fitted)
    _check_possible(table, column, value[usable], assay, pooled=not own.equals(usable))
    moves = "rises" if assay.direction > 0 else "falls"
    notes = [
        f"{source} is read as {assay.name} ({assay.unit}), which {moves} with disease, with positivity at "
        f"{assay.threshold:g}."
    ]
    if others := [f"'{name}'" for name in markers.marker_columns(table) if f"'{name}'" not in source]:
        notes.append(f"Not used: {', '.join(others[:8])}. To fit one, set `adni_sde.columns.value`.")
    for side, rows in _piled_at_limits(value[own & (censored == 0)], assay).items():
        value[rows], censored[rows] = _ELECSYS_LIMITS[side], side
        notes.append(
            f"{len(rows):,} values at the assay's limit of {_ELECSYS_LIMITS[side]} are read as censored."
        )
    _check_measured(table, column, value[usable & (censored == 0)], are_many=not fitted and usable.sum() > 1)
    tracer = labels if together and label_column else None
    return Values(column, assay, value, censored, unusable, tuple(notes), tracer, chosen)


def _biomarker(
    table: Table, column: str, visits: pd.DataFrame, options: CohortTableOptions, fitted: Assay | None
) -> Biomarker:
    kind = options.biomarker or markers.stated_kind(table, column, visits["value"])
    if fitted and (kind is None or ((kind, fitted.biomarker) == ("csf", "ratio") and table.find("ABETA40"))):
        return fitted.biomarker
    if kind is None and markers.looks_like_centiloids(visits["value"]):
        return "centiloid"
    if kind := kind or (markers.kind_by_trend(visits) if options.threshold is not None else None):
        return kind
    raise table.error(
        "the name does not say what was measured. Set `adni_sde.biomarker` to csf, centiloid, rising or "
        "falling, and for the last two `adni_sde.threshold` as well.",
        column,
    )


def _other_parameters(table: Table, column: str, biomarker: Biomarker) -> dict[str, pd.Series]:
    """In CDISC's layout, one column holds every parameter."""
    if name_key(column) == "aval" and (parameter := table.find("PARAMCD")):
        codes = table.text(parameter).str.upper()
        if biomarker == "centiloid" and (codes == markers.CDISC_CENTILOID).any():
            return {"another parameter": codes != markers.CDISC_CENTILOID}
        if codes.nunique() > 1:
            raise table.error("the table holds several parameters. Keep the rows of one.", parameter)
    return {}


def _blank(table: Table) -> pd.Series:
    return pd.Series("", table.rows, "str")


def _piled_at_limits(values: pd.Series, assay: Assay) -> dict[int, pd.Index]:
    """Return the rows of each side whose ``>`` or ``<`` was stripped, leaving 1700 or 1701, 200 or 199."""
    if assay.name != ELECSYS.name:
        return {}
    piles = {}
    for side, limit in _ELECSYS_LIMITS.items():
        beyond = values[side * (values - limit) >= 0]
        if len(beyond) >= _LEAST_PILE and beyond.isin([limit, limit + side]).all():
            piles[side] = beyond.index
    return piles


def _assay_labels(
    records: Records, marker: str, biomarker: Biomarker, options: CohortTableOptions, fitted: Assay | None
) -> tuple[pd.Series, str | None]:
    """Return each row's tracer or assay, and the column that says so."""
    table, usual = records.table, ("TRACER", "radiotracer") if biomarker in _PET else ("assay", "platform")
    if column := records.column("tracer", *usual):
        return table.text(column).map(name_key, "ignore").fillna("unlabelled"), column
    stated = name_key(options.assay or "")
    if biomarker != "csf":
        return _blank(table) + stated, None
    # ADNI's first eight batches ran on AlzBio3, under the same column name as the later Elecsys ones.
    is_old = _batches(table).str.fullmatch("MEDIAN|UPENNBIOMK[1-8]?") | bool(table.find("ABETA_RAW"))
    in_name = re.search(f"{_OTHER_CSF_ASSAYS}|alzbio|elecsys", name_key(marker))
    unlabelled = (
        stated or (in_name and in_name[0]) or (fitted and fitted.name.partition(" by ")[2].casefold())
    )
    return is_old.map(
        {True: "alzbio3", False: "elecsys" if is_old.any() else unlabelled or "elecsys"}
    ), table.find("BATCH")


def _batches(table: Table) -> pd.Series:
    return table.text(name).str.upper() if (name := table.find("BATCH")) else _blank(table)


def _reference(
    table: Table,
    labels: pd.Series,
    column: str | None,
    biomarker: Biomarker,
    options: CohortTableOptions,
    fitted: Assay | None,
) -> str | None:
    """Return the assay or tracer to which the threshold belongs; None where that does not matter."""
    present = sorted(set(labels))
    if fitted or not present:
        return None
    if options.assay:
        if (chosen := name_key(options.assay)) not in present:
            raise table.error(f"no row is of the assay '{options.assay}'. {suggest(chosen, present)}", column)
        return chosen
    if biomarker == "centiloid":
        return None
    if len(present) > 1:
        problem = f"the table holds {len(present)} assays ({', '.join(present[:6])}), whose scales differ."
        fix = "Name the one that the threshold belongs to with `adni_sde.assay`."
        if biomarker not in _PET and not options.columns.tracer:
            fix += " The others are then left out, unless `adni_sde.columns.tracer` names this column."
        raise table.error(f"{problem} {fix}", column)
    return present[0]


def _other_rows(table: Table, labels: pd.Series, chosen: str | None) -> pd.Series:
    is_median = _batches(table) == "MEDIAN"
    return ~is_median if "alzbio" in (chosen or "") and is_median.any() else labels != chosen


def _assay(
    table: Table,
    column: str,
    biomarker: Biomarker,
    label: str | None,
    visits: pd.DataFrame,
    options: CohortTableOptions,
    fitted: Assay | None,
) -> Assay:
    """Return the scale of the values. A cut-off is never lent to an assay that it was not made for."""
    kind, values, threshold = KINDS[biomarker], visits["value"], options.threshold
    known = CENTILOID if biomarker == "centiloid" else None
    if biomarker == "csf" and label:
        known = ALZBIO3 if "alzbio" in label else ELECSYS if re.search("elecsys|roche|cobas", label) else None
    name = (
        known.name if known else f"{kind.name} by {label}" if label and biomarker not in _PET else kind.name
    )
    if fitted and fitted.biomarker == biomarker and (not label or name == fitted.name):
        known = fitted
    if known:
        _check_unit(table, column, values, known, is_fitted=known is fitted)
        if threshold is not None and not known.typical[0] <= threshold <= known.typical[1]:
            raise InputError(
                f"`adni_sde.threshold` must be in {known.unit}, like the usual {known.threshold:g}."
            )
        return known if threshold is None else replace(known, threshold=threshold)
    if threshold is None:
        raise table.error(
            f"{name} ({kind.unit}) has no cut-off that holds everywhere. Give yours as `adni_sde.threshold`.",
            column,
        )
    in_logs = kind.in_logs or (biomarker in ("rising", "falling") and markers.errs_in_proportion(visits))
    low, high = values.quantile([0.01, 0.99])
    typical = (low / 2, high * 2) if in_logs else (low - (high - low) / 2, high + (high - low) / 2)
    if high > low > (0 if in_logs else -np.inf) and not typical[0] <= threshold <= typical[1]:
        raise table.error("`adni_sde.threshold` lies far outside the values. Give it in their unit.", column)
    _check_measured(table, column, values, are_many=True)
    _check_possible(
        table,
        column,
        values,
        Assay(name, biomarker, kind.unit, 1, 1, (-np.inf, np.inf), typical, proportional=in_logs),
        pooled=True,
    )
    far = (
        (low / _FAR, high * _FAR)
        if in_logs
        else (low - _FAR / 4 * (high - low), high + _FAR / 4 * (high - low))
    )
    assay = Assay(name, biomarker, kind.unit, threshold, threshold, far, typical, proportional=in_logs)
    return assay.scaled_to(values.to_numpy())


def _check_unit(table: Table, column: str, values: pd.Series, assay: Assay, is_fitted: bool) -> None:
    low, high = assay.typical
    is_few = is_fitted and len(values) < _LEAST_PILE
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


def _check_possible(table: Table, column: str, values: pd.Series, assay: Assay, pooled: bool) -> None:
    """Where assays are ``pooled``, the reference's range says nothing of the others'."""
    low, high = (-np.inf, np.inf) if pooled else assay.possible
    for wrong, expected in (
        (assay.in_logs & (values <= 0), "a value above zero"),
        (~values.between(low, high), f"{low:.3g} to {high:.5g} {assay.unit}"),
    ):
        if wrong.any():
            problem = f"expected {expected}. Correct the unit, or empty the cell if it is missing."
            raise table.error(problem, column, wrong.idxmax())


def _check_measured(table: Table, column: str, uncensored: pd.Series, are_many: bool) -> None:
    """Refuse numbers that are in range but are no measurements: a constant, or a code for "missing"."""
    if are_many and uncensored.nunique() < 2:
        raise table.error("the values are censored or all the same. Check the column.", column)
    counts = uncensored.value_counts()
    is_code = counts.index.isin(_CODES_OR_VALUES)
    piled = is_code & (counts >= _LEAST_PILE) & (counts > 3 * counts[~is_code].max())
    if (coded := uncensored.isin([*_NEVER_MEASURED, *counts.index[piled]])).any():
        problem = "this number looks like a code for a missing value. Empty every cell that holds it."
        raise table.error(problem, column, int(coded.idxmax()))
