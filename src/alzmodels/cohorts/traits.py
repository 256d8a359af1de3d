"""Sex, APOE genotype, the MMSE and a scan's quality, however a cohort codes them."""

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.cohorts.linking import Tables
from alzmodels.cohorts.records import Records
from alzmodels.tables import name_key

_MMSE_CODES = (-9, -4, -1, 88, 95, 96, 97, 98, 99)
SEX_WORDS = {"m": "male", "man": "male", "f": "female", "woman": "female"}
_UNKNOWN_SEX = r"-\d+|9+|u|unknown|\?"
_ADNI_FAILURES = ("0", "-2")  # failed; could not be processed. A partial pass (1) and unassessed (-1) stay.
_FAILURE_WORDS = "fail|quarantin|reject|exclu|unusable|not pass|^bad"


def read_sex(tables: Tables) -> pd.Series | None:
    """Return male or female for each row of the main table; numbers stay where no layout explains them."""
    if not (source := tables.find(*layouts.SEXES)):
        return None
    records, labels = source.records, source.records.labels(source.column)
    codes = {"male": {"1": "male", "0": "female"}, "female": {"1": "female", "0": "male"}}
    meanings = SEX_WORDS | codes.get(name_key(source.column), {})
    if (records.is_adni or records.is_oasis) and not labels.eq("0").any():
        meanings |= {"1": "male", "2": "female"}
    sexes = labels.replace(meanings)
    sexes = records.without_codes(sexes, sexes.str.fullmatch(_UNKNOWN_SEX))
    if (coded := sexes.str.fullmatch(r"\d")).any() and sexes.isin(["male", "female"]).any():
        problem = "sex is a word in some rows and a number in others. Write 'M' or 'F' throughout."
        raise records.table.error(problem, source.column, coded.idxmax())
    return tables.for_rows(source, sexes, lasting=True)


def read_apoe4(tables: Tables) -> pd.Series:
    """Return the number of APOE4 alleles for each row of the main table; NaN where it is unknown."""
    return tables.first_of_person(_apoe4_counts).astype(float)


def _apoe4_counts(records: Records) -> pd.Series:
    if not (column := records.column("apoe4", *layouts.APOE)):
        return records.unknown()
    text = records.labels(column)
    text = text.mask(text.isin([str(code) for code in layouts.ADNI_MISSING]))
    is_genotype = text.str.fullmatch(r"\D?[234]\D{0,3}[234]") & ~text.str.startswith("-")
    counts = text.map({"0": 0.0, "1": 1.0, "2": 2.0}).mask(is_genotype, text.str.count("4")).astype(float)
    if (unread := text.notna() & counts.isna()).any():
        problem = (
            "expected 0, 1 or 2 APOE4 alleles, or a genotype such as 3/4. Correct the cell, or empty it."
        )
        raise records.table.error(problem, column, unread.idxmax())
    records.check_constant(counts, column, "the genotypes differ. Correct one, or empty both.")
    return counts


def is_mmse(name: str) -> bool:
    return name_key(name) in map(name_key, layouts.MMSE)


def mmse_scores(records: Records, column: str) -> pd.Series:
    values = records.numbers(column)
    values = records.without_codes(values, values.isin(_MMSE_CODES))
    shares = values.between(0, 1, "neither") & (values.max() <= 1)
    if (wrong := (values < 0) | (values > 30) | shares).any():
        problem = (
            "expected an MMSE score from 0 to 30. Correct the cell; if the column is on another scale, give "
            "it another name and set `target` to that."
        )
        raise records.table.error(problem, column, wrong.idxmax())
    return values


def failed_scans(scans: Records) -> pd.Series:
    failed = pd.Series(False, scans.table.rows)
    for column in filter(None, map(scans.table.find, layouts.QC_COLUMNS)):
        flags = scans.labels(column)
        as_adni = scans.is_adni or (column == scans.table.find("qc_flag") and flags.eq("2").any())
        coded = flags.str.fullmatch(r"-?\d+|true|false|yes|no")
        # Where most rows hold ADNI's code for a failure, it may well mark the good scans.
        if coded.any() and (flags.eq("0").mean() > 0.5 if as_adni else flags.nunique() > 1):
            problem = "these codes do not say which scans failed. Write 'pass' or 'fail', or rename it."
            raise scans.table.error(problem, column, coded.idxmax())
        failed |= flags.str.contains(_FAILURE_WORDS) | (as_adni & flags.isin(_ADNI_FAILURES))
    return failed
