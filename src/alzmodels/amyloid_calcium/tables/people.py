"""Identifiers, genotypes and diagnoses."""

import pandas as pd

from alzmodels.amyloid_calcium.tables.options import Columns
from alzmodels.tables import Table, name_key

ID_NAMES = ("RID", "USUBJID", "PTID", "subid", "participant_id", "participant", "subject_id", "subject", "id")
MISSING_CODES = ("-4", "-1")

_APOE_NAMES = ("APOE4", "APOE4_count", "GENOTYPE", "APOE")
_DIAGNOSIS_NAMES = ("DX_bl", "DX", "DXCHANGE", "diagnosis")
_SPELLINGS = {
    "CN": "cn nl smc normal control cu",
    "MCI": "mci emci lmci",
    "AD": "ad dementia alzheimers alzheimer alzheimersdisease",
}
_DIAGNOSES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_NUMBERED_DIAGNOSES = {
    "dxchange": dict(zip("179248356", ["CN"] * 3 + ["MCI"] * 3 + ["AD"] * 3, strict=True)),
    "diagnosis": {"1": "CN", "2": "MCI", "3": "AD"},
}


def choose_column(table: Table, columns: Columns, role: str, aliases: tuple[str, ...]) -> str | None:
    """Return the column that the user named for a role, which must exist, or else the first known one."""
    if named := getattr(columns, role):
        return table.require(named, fix=f"Correct `adni_sde.columns.{role}`.")
    return table.find(*aliases)


def apoe4_counts(table: Table, columns: Columns) -> pd.Series:
    """Return each row's number of APOE4 alleles; NaN where it is unknown."""
    column = choose_column(table, columns, "apoe4", _APOE_NAMES)
    if column is None:
        return pd.Series(float("nan"), table.rows)
    text = table.text(column).str.replace(r"[.,]0+$", "", regex=True)
    text = text.mask(text.isin(MISSING_CODES))
    is_genotype = text.str.fullmatch(r"\D?[234]\D{0,3}[234]") & ~text.str.startswith("-")
    counts = text.map({"0": 0.0, "1": 1.0, "2": 2.0}).mask(is_genotype, text.str.count("4"))
    if (unread := text.notna() & counts.isna()).any():
        problem = (
            "expected 0, 1 or 2 APOE4 alleles, or a genotype such as 3/4. Correct the cell, or empty it."
        )
        raise table.error(problem, column, unread.idxmax())
    return counts.astype(float)


def diagnoses(table: Table, columns: Columns) -> pd.Series:
    """Return CN, MCI, AD or NaN for each row. Of "MCI to Dementia", the last word counts."""
    column = choose_column(table, columns, "diagnosis", _DIAGNOSIS_NAMES)
    if column is None:
        return pd.Series(None, table.rows, dtype="str")
    text = table.text(column).str.lower().str.replace(r"^.* to |[.,]0+$", "", regex=True)
    known = _DIAGNOSES | _NUMBERED_DIAGNOSES.get(name_key(column), {})
    return (
        text.mask(text.isin(MISSING_CODES))
        .map(lambda cell: known.get(name_key(cell)), "ignore")
        .astype("str")
    )


def join_key(identifiers: pd.Series) -> pd.Series:
    """Return identifiers as two tables share them: the same RID is written as 0002, as 2 and as 2.0."""
    return identifiers.str.replace(r"^0*(\d+)(?:\.0+)?$", r"\1", regex=True)
