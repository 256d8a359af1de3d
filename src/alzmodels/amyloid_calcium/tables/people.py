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


def check_constant(
    values: pd.Series, person: pd.Series, table: Table, column: str, fault: str, tolerance: float = 0
) -> None:
    """Refuse rows that disagree on what cannot change, where any choice among them would be a guess."""
    apart = values - values.groupby(person).transform("min") > tolerance
    if apart.any():
        row = apart.idxmax()
        other = values[person == person[row]].idxmin()
        raise table.error(f"this row and row {other} are of one participant, but {fault}", column, row)


def apoe4_counts(table: Table, person: pd.Series, columns: Columns) -> pd.Series:
    """Return each person's number of APOE4 alleles; NaN where it is unknown."""
    column = choose_column(table, columns, "apoe4", _APOE_NAMES)
    if column is None:
        return pd.Series(dtype=float)
    text = table.text(column).str.replace(r"[.,]0+$", "", regex=True)
    text = text.mask(text.isin(MISSING_CODES))
    is_genotype = text.str.fullmatch(r"\D?[234]\D{0,3}[234]") & ~text.str.startswith("-")
    counts = text.map({"0": 0.0, "1": 1.0, "2": 2.0}).mask(is_genotype, text.str.count("4")).astype(float)
    if (unread := text.notna() & counts.isna()).any():
        problem = (
            "expected 0, 1 or 2 APOE4 alleles, or a genotype such as 3/4. Correct the cell, or empty it."
        )
        raise table.error(problem, column, unread.idxmax())
    check_constant(counts, person, table, column, "the genotypes differ. Correct one, or empty both.")
    return counts.groupby(person).first()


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


def plain_spelling(identifiers: pd.Series) -> pd.Series:
    """Undo what exports do to identifiers: the same RID is written as 0002, as 2 and as 2.0."""
    return identifiers.str.casefold().str.replace(r"^0*(\d+)(?:\.0+)?$", r"\1", regex=True)


def lookalikes(identifiers: pd.Series) -> pd.Series:
    """Return the identifiers that only their spelling tells from another, as with 007 and 7."""
    distinct = identifiers.dropna().drop_duplicates()
    return distinct[plain_spelling(distinct).duplicated(keep=False)]


def matching_people(identifiers: pd.Series, people: pd.Series) -> pd.Series:
    """Return a second table's identifiers as ``people`` spells them; NaN where there is no such person.

    Spelling is overlooked, unless either table uses it to tell people apart.
    """
    known = people.dropna().drop_duplicates()
    clear = known[~known.isin(lookalikes(known))]
    respelt = plain_spelling(identifiers).map(clear.set_axis(plain_spelling(clear)))
    return identifiers.where(identifiers.isin(known), respelt.mask(identifiers.isin(lookalikes(identifiers))))
