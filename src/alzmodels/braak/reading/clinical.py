"""The outcome and the covariates of each scan."""

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.preparation.harmonise import SITE
from alzmodels.braak.reading.visits import Source, Tables
from alzmodels.errors import InputError
from alzmodels.tables import name_key

MMSE = ("MMSE", "MMSCORE", "mmse_score", "mmse_total")
SITES = (SITE, "SITEID", "site_name", "centre", "center", "scanner")
AGES = ("age", "age_at_scan", "age_years", "age_yrs", "age at visit")
SEXES = ("sex", "gender", "PTGENDER", "M/F", "male", "female")
EDUCATION = ("education", "EDUC", "PTEDUCAT", "education_years")

_ROLES = {SITE: SITES, "age": AGES, "sex": SEXES, "education": EDUCATION}
_USUAL_COVARIATES = (SITE, "age", "sex")
_MMSE_CODES = (-9, -4, -1, 88, 95, 96, 97, 98, 99)
_SEX_WORDS = {"m": "male", "man": "male", "f": "female", "woman": "female"}
_UNKNOWN_SEX = r"-\d+|9+|u|unknown|\?"
_DAYS_PER_YEAR, _OLDEST_YEARS = 365.25, 120


def target_names(options: CohortOptions) -> tuple[str, ...]:
    if options.target is None:
        return MMSE
    return (options.target, *MMSE) if is_mmse(options.target) else (options.target,)


def is_mmse(name: str) -> bool:
    return name_key(name) in map(name_key, MMSE)


def read_target(tables: Tables, source: Source) -> pd.Series:
    values = source.records.numbers(source.column)
    if is_mmse(source.column):
        values = source.records.without_codes(values, values.isin(_MMSE_CODES))
        shares = values.between(0, 1, "neither") & (values.max() <= 1)
        if (wrong := (values < 0) | (values > 30) | shares).any():
            raise source.records.table.error(
                "expected an MMSE score from 0 to 30. Correct the cell; if the column is on another "
                "scale, give it another name and set `target` to that.",
                source.column,
                wrong.idxmax(),
            )
    return tables.for_scans(source, values)


def read_person_details(tables: Tables, options: CohortOptions) -> pd.DataFrame:
    """Return those of site, age, sex and education that the tables have, and that are not the outcome."""
    site = tables.find(*SITES)
    if options.columns.site:
        site = tables.require(options.columns.site, fix="Correct `columns.site`.")
    outcome = _role(target_names(options)[0], options)
    details = {
        SITE: _read(tables, site, site.records.labels(site.column)) if site else None,
        "age": None if outcome == "age" else _read_age(tables),
        "sex": _read_sex(tables),
        "education": _read_any(tables, school) if (school := tables.find(*EDUCATION)) else None,
    }
    found = {name: values for name, values in details.items() if values is not None and values.notna().any()}
    found.pop(outcome, None)
    return pd.DataFrame(found, index=tables.scans.table.rows)


def choose_covariates(tables: Tables, details: pd.DataFrame, options: CohortOptions) -> pd.DataFrame:
    """Return the columns that ``adjust_for`` names, under their standard names, and any pooled tracer."""
    outcome = _role(target_names(options)[0], options)
    names = options.adjust_for
    if names is None:
        names = tuple(name for name in _USUAL_COVARIATES if name in details)
    if len(options.tracer or ()) > 1 and "tracer" in details:
        names = (*names, "tracer")
    covariates = {}
    for name in names:
        role = _role(name, options)
        if name_key(role) == name_key(outcome):
            raise InputError(
                f"`adjust_for` holds the target, '{name}'. Remove it: that would leak the outcome."
            )
        if role in details:
            covariates[role] = details[role]
        else:
            covariates[role] = _read_any(tables, tables.require(name, fix="Add it, or correct `adjust_for`."))
    return pd.DataFrame(covariates, index=details.index)


def _role(name: str, options: CohortOptions) -> str:
    roles = {
        name_key(alias): role for role, aliases in (_ROLES | {"MMSE": MMSE}).items() for alias in aliases
    }
    if options.columns.site:  # the other names for a site are then columns in their own right
        roles = {key: role for key, role in roles.items() if role != SITE} | {
            name_key(options.columns.site): SITE
        }
    return roles.get(name_key(name), name)


def _read(tables: Tables, source: Source, values: pd.Series) -> pd.Series:
    return tables.for_scans(source, values, lasting=source.records is tables.further.get("demographics"))


def _read_any(tables: Tables, source: Source) -> pd.Series:
    numbers = source.records.numbers_unless_text(source.column)
    return _read(tables, source, source.records.labels(source.column) if numbers is None else numbers)


def _read_age(tables: Tables) -> pd.Series | None:
    """Return the age at the scan: as recorded beside it, else from entry or birth, else at the visit."""
    scans, recorded = tables.scans, tables.find(*AGES)
    entry, birth = tables.find("AgeatEntry"), tables.find("PTDOBYY", "birth_year")
    if (recorded is None or recorded.records is not scans) and scans.day is not None:
        if entry and not scans.dated:
            at_entry = tables.for_scans(entry, _ages(entry), lasting=True)
            return at_entry + scans.day / _DAYS_PER_YEAR
        if birth and scans.dated:
            born = birth.records.table.text(birth.column)
            years = born.str.extract(r"((?:19|20)\d\d)", expand=False).astype(float)
            return 1970 + scans.day / _DAYS_PER_YEAR - (tables.for_scans(birth, years, lasting=True) + 0.5)
    if not (source := recorded or entry):
        return None
    in_bands = source.records.numbers_unless_text(source.column) is None
    return _read(tables, source, source.records.labels(source.column) if in_bands else _ages(source))


def _ages(source: Source) -> pd.Series:
    ages = source.records.numbers(source.column)
    ages = source.records.without_codes(ages, source.records.is_oasis & (ages < 0))
    centred = ages.median() < ages.std()
    if (wrong := (ages > _OLDEST_YEARS) | ((ages < 0) & (not centred))).any():
        problem = f"expected an age in years, from 0 to {_OLDEST_YEARS}. Correct the cell, or empty it."
        raise source.records.table.error(problem, source.column, wrong.idxmax())
    return ages


def _read_sex(tables: Tables) -> pd.Series | None:
    if not (source := tables.find(*SEXES)):
        return None
    codes = {"male": {"1": "male", "0": "female"}, "female": {"1": "female", "0": "male"}}
    meanings = _SEX_WORDS | codes.get(name_key(source.column), {})
    if source.records.is_adni or source.records.is_oasis:
        labels = set(source.records.labels(source.column).dropna())
        meanings |= {} if "0" in labels else {"1": "male", "2": "female"}
    sexes = source.records.labels(source.column).replace(meanings)
    sexes = source.records.without_codes(sexes, sexes.str.fullmatch(_UNKNOWN_SEX))
    if (coded := sexes.str.fullmatch(r"\d")).any() and sexes.isin(["male", "female"]).any():
        problem = "sex is a word in some rows and a number in others. Write 'M' or 'F' throughout."
        raise source.records.table.error(problem, source.column, coded.idxmax())
    return tables.for_scans(source, sexes, lasting=True)
