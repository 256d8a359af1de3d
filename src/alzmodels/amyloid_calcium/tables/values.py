"""The amyloid column: which it is, what assay made it, and which of its values can be used."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.amyloid_calcium.assays import ALZBIO3, CENTILOID, ELECSYS, Assay
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.cohorts.layouts import ADNI_MISSING
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import failed_scans
from alzmodels.errors import suggest
from alzmodels.tables import Table, name_key

_NAMES: dict[Biomarker, tuple[str, ...]] = {
    "csf": ("ABETA42", "ABETA", "ABETA_UPENNBIOMK9_04_19_17"),
    "centiloid": ("CENTILOIDS", "CENTILOID"),
}
_UNNAMED = ("AVAL", "val", "value")
VALUE_NAMES = (*_NAMES["csf"], *_NAMES["centiloid"], *_UNNAMED)

_CDISC_CENTILOID = "CENTLD"
_LARGEST_SUVR = 4
_ELECSYS_LIMITS = {-1: 200, 1: 1700}
_NEVER_MEASURED = (-99, 9999)
_CODES_OR_VALUES = (-9, -4, -1, 99, 999)
_LEAST_PILE = 5


@dataclass(frozen=True)
class Values:
    """Series by row. ``unusable`` maps each reason for leaving rows out to its mask."""

    column: str
    assay: Assay
    value: pd.Series
    censored: pd.Series
    unusable: dict[str, pd.Series]
    notes: tuple[str, ...]


def read_values(records: Records, options: CohortTableOptions) -> Values:
    table = records.table
    column = _find_column(table, options)
    value, censored = table.bounded_numbers(column)
    biomarker = _biomarker(table, column, value, options)
    unusable = {}
    if name_key(column) == "aval" and (parameter := table.find("PARAMCD")):
        codes = table.text(parameter).str.upper()
        if biomarker == "centiloid" and (codes == _CDISC_CENTILOID).any():
            unusable["another parameter"] = codes != _CDISC_CENTILOID
        elif codes.nunique() > 1:
            raise table.error("the table holds several parameters. Keep the rows of one.", parameter)
    assay = CENTILOID
    if biomarker == "csf":
        value = value.mask(value.isin(ADNI_MISSING))
        comments = table.text(name).str.lower() if (name := table.find("COMMENT")) else _blank(table)
        side, limit = (part for _, part in comments.str.extract(r"abeta(?:42)?\s*([<>])\s*(\d+)").items())
        value = limit.astype(float).fillna(value)
        censored = side.map({">": 1, "<": -1}).fillna(censored).astype(int)
        assay, others = _csf_assay(table, options.assay, value.notna())
        unusable["another assay, or a rerun of a sample"] = others & value.notna()
        unusable["haemolysed sample"] = comments.str.contains("ha?emoly")
    else:
        unusable["failed quality control"] = failed_scans(records)
    unusable["no amyloid value"] = value.isna()
    usable = value[~pd.DataFrame(unusable).any(axis=1)]
    _check_unit(table, column, usable, assay)
    notes = [f"'{column}' is read as {assay.name}, in {assay.unit}."]
    for side, rows in _piled_at_limits(usable[censored == 0], assay).items():
        value[rows], censored[rows] = _ELECSYS_LIMITS[side], side
        notes.append(
            f"{len(rows):,} values at the assay's limit of {_ELECSYS_LIMITS[side]} are read as censored."
        )
    _check_measured(table, column, usable[censored == 0])
    return Values(column, assay, value, censored, unusable, tuple(notes))


def _blank(table: Table) -> pd.Series:
    return pd.Series("", table.rows, "str")


def _piled_at_limits(values: pd.Series, assay: Assay) -> dict[int, pd.Index]:
    """Return the rows of each side whose ``>`` or ``<`` was stripped, leaving 1700 or 1701, 200 or 199."""
    if assay is not ELECSYS:
        return {}
    piles = {}
    for side, limit in _ELECSYS_LIMITS.items():
        beyond = values[side * (values - limit) >= 0]
        if len(beyond) >= _LEAST_PILE and beyond.isin([limit, limit + side]).all():
            piles[side] = beyond.index
    return piles


def _find_column(table: Table, options: CohortTableOptions) -> str:
    names = (*_NAMES[options.biomarker], *_UNNAMED) if options.biomarker else VALUE_NAMES
    if named := options.columns.value:
        return table.require(named, fix="Correct `adni_sde.columns.value`.")
    if column := table.find(*names):
        return column
    fix = "Name it with `adni_sde.columns.value`, and check `adni_sde.biomarker`."
    if options.biomarker != "csf" and (ratio := table.find("AV45", "FBB", "PIB", "SUMMARY_SUVR")):
        fix = f"'{ratio}' holds SUVRs, which are not centiloids: convert them, or use the Berkeley table."
    raise table.error(f"no amyloid column was found (looked for {', '.join(names)}). {fix}")


def _biomarker(table: Table, column: str, value: pd.Series, options: CohortTableOptions) -> Biomarker:
    if options.biomarker:
        return options.biomarker
    if "abeta" in name_key(column) and "centiloid" not in name_key(column):
        return "csf"
    parameter = table.find("PARAMCD")
    is_cdisc_pet = parameter and (table.text(parameter).str.upper() == _CDISC_CENTILOID).any()
    # Concentrations are never negative, and centiloids often are.
    if (
        "centiloid" in name_key(column)
        or is_cdisc_pet
        or (value[~value.isin(ADNI_MISSING)].between(-100, -1e-9)).any()
    ):
        return "centiloid"
    raise table.error(
        "the name does not say what was measured. Set `adni_sde.biomarker` to csf or centiloid.", column
    )


def _csf_assay(table: Table, wanted: str | None, measured: pd.Series) -> tuple[Assay, pd.Series]:
    """Return the one assay to fit, and the rows that do not belong to it."""
    column = table.find("assay", "platform")
    batch = table.text(name).str.upper() if (name := table.find("BATCH")) else _blank(table)
    if column:
        labels = table.text(column).map(name_key, "ignore").fillna("unlabelled")
    else:
        # ADNI's first eight batches ran on AlzBio3, under the same column name as the later Elecsys ones.
        is_old = batch.str.fullmatch("MEDIAN|UPENNBIOMK[1-8]?") | bool(table.find("ABETA_RAW"))
        unlabelled = "alzbio3" if name_key(wanted or "") == "alzbio3" and not is_old.any() else "elecsys"
        labels = is_old.map({True: "alzbio3", False: unlabelled})
    present = sorted(set(labels[measured] if measured.any() else labels))
    if wanted is None and len(present) > 1:
        problem = f"the table holds {len(present)} assays ({', '.join(present[:6])}), whose scales differ."
        raise table.error(f"{problem} Choose one with `adni_sde.assay`.", column or name)
    chosen = name_key(wanted) if wanted else present[0]
    if chosen not in present:
        raise table.error(f"no row is of the assay '{wanted}'. {suggest(chosen, present)}", column or name)
    if "alzbio" not in chosen:
        return ELECSYS, labels != chosen
    return ALZBIO3, batch != "MEDIAN" if (batch == "MEDIAN").any() else labels != chosen


def _check_unit(table: Table, column: str, values: pd.Series, assay: Assay) -> None:
    if values.empty:
        raise table.error("there are no usable amyloid values. Check the column.", column)
    low, high = assay.typical
    is_suvr = assay.biomarker == "centiloid" and values.between(0, _LARGEST_SUVR).all()
    if is_suvr or not low <= values.median() <= high:
        found = (
            "they look like SUVRs or scores" if is_suvr else f"their median is outside {low:g} to {high:g}"
        )
        fix = "Convert them, or check `adni_sde.biomarker`"
        if assay is ELECSYS:
            fix += "; for the AlzBio3 assay, set `adni_sde.assay` to alzbio3"
        raise table.error(f"the values are not {assay.name} in {assay.unit}: {found}. {fix}.", column)
    low, high = assay.possible
    if (wrong := ~values.between(low, high)).any():
        problem = (
            f"expected {low:g} to {high:g} {assay.unit}. Correct the unit, or empty the cell if it is "
            "missing."
        )
        raise table.error(problem, column, wrong.idxmax())


def _check_measured(table: Table, column: str, uncensored: pd.Series) -> None:
    """Refuse numbers that are in range but are no measurements: a constant, or a code for "missing"."""
    if uncensored.nunique() < 2:
        raise table.error("the values are censored or all the same. Check the column.", column)
    counts = uncensored.value_counts()
    is_code = counts.index.isin(_CODES_OR_VALUES)
    piled = is_code & (counts >= _LEAST_PILE) & (counts > 3 * counts[~is_code].max())
    if (coded := uncensored.isin([*_NEVER_MEASURED, *counts.index[piled]])).any():
        problem = "this number looks like a code for a missing value. Empty every cell that holds it."
        raise table.error(problem, column, int(coded.idxmax()))
