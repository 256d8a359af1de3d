"""The marker's values, and which of them can be used."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.amyloid_calcium.assays import ELECSYS, PET, Assay
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.tables import markers
from alzmodels.amyloid_calcium.tables.assay_labels import (
    assay_labels,
    other_rows,
    reference_label,
    text_or_blank,
)
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.amyloid_calcium.tables.scales import LEAST_PILE, check_measured, check_possible, scale_of
from alzmodels.cohorts.layouts import ADNI_MISSING
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import failed_scans
from alzmodels.tables import Table, name_key

_ELECSYS_LIMITS = {-1: 200, 1: 1700}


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
    column = markers.find_column(table, options, fitted.biomarker if fitted else None)
    value, censored = table.bounded_numbers(column)
    visits = people[["person", "age"]].assign(value=value)
    biomarker = _biomarker(table, column, visits, options, fitted)
    unusable, source = _other_parameters(table, column, biomarker), f"'{column}'"
    if biomarker in PET:
        unusable["failed quality control"] = failed_scans(records)
    is_unnamed, has_negatives = (
        biomarker in ("rising", "falling"),
        (value[~value.isin(ADNI_MISSING)] < 0).any(),
    )
    if biomarker != "centiloid" and not (is_unnamed and has_negatives):
        value = value.mask(value.isin(ADNI_MISSING))
    is_divided = biomarker == "ratio" and markers.kind_by_name(column) == "csf"
    if biomarker == "csf" or is_divided:
        comments = text_or_blank(table, "COMMENT").str.lower()
        side, limit = (part for _, part in comments.str.extract(r"abeta(?:42)?\s*([<>])\s*(\d+)").items())
        value = limit.astype(float).fillna(value)
        censored = side.map({">": 1, "<": -1}).fillna(censored).astype(int)
        unusable["haemolysed sample"] = comments.str.contains("ha?emoly")
    if is_divided:
        divisor = table.require("ABETA40", fix="Name the ratio's column with `adni_sde.columns.value`.")
        value, source = value / records.numbers(divisor), f"'{column}' over '{divisor}'"

    labels, label_column = assay_labels(records, column, biomarker, options, fitted)
    together = biomarker in PET or bool(options.columns.tracer)
    chosen = reference_label(
        table, labels[value.notna()], label_column, biomarker, options, fitted if together else None
    )
    if not together:
        unusable["another assay, or a rerun of a sample"] = other_rows(table, labels, chosen) & value.notna()
    unusable["no amyloid value"] = value.isna()
    usable = ~pd.DataFrame(unusable).any(axis=1)
    if not usable.any():
        raise table.error("there are no usable amyloid values. Check the column.", column)
    own = usable & (labels == chosen) if chosen and biomarker != "centiloid" else usable
    assay = scale_of(table, column, biomarker, chosen, visits.assign(value=value)[own], options, fitted)
    check_possible(table, column, value[usable], assay, pooled=not own.equals(usable))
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
    check_measured(table, column, value[usable & (censored == 0)], are_many=not fitted and usable.sum() > 1)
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
    problem = (
        "neither the name nor the changes say" if options.threshold is not None else "the name does not say"
    )
    raise table.error(
        f"{problem} what was measured. Set `adni_sde.biomarker` to csf, centiloid, rising or falling, and "
        "for the last two `adni_sde.threshold` as well.",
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


def _piled_at_limits(values: pd.Series, assay: Assay) -> dict[int, pd.Index]:
    """Return the rows of each side whose ``>`` or ``<`` was stripped, leaving 1700 or 1701, 200 or 199."""
    if assay.name != ELECSYS.name:
        return {}
    piles = {}
    for side, limit in _ELECSYS_LIMITS.items():
        beyond = values[side * (values - limit) >= 0]
        if len(beyond) >= LEAST_PILE and beyond.isin([limit, limit + side]).all():
            piles[side] = beyond.index
    return piles
