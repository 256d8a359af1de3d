"""The covariates of each scan."""

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.preparation.harmonise import SITE
from alzmodels.braak.reading.outcome import target_names
from alzmodels.cohorts.ages import read_ages
from alzmodels.cohorts.layouts import AGES, EDUCATION, MMSE, SEXES, SITES
from alzmodels.cohorts.linking import Source, Tables
from alzmodels.cohorts.traits import read_sex
from alzmodels.errors import InputError
from alzmodels.tables import name_key

_ROLES = {SITE: SITES, "age": AGES, "sex": SEXES, "education": EDUCATION}
_USUAL_COVARIATES = (SITE, "age", "sex")


def read_person_details(tables: Tables, options: CohortOptions) -> pd.DataFrame:
    """Return those of site, age, sex and education that the tables have, and that are not the outcome."""
    site = tables.find(*([options.columns.site] if options.columns.site else SITES))
    outcome = _role(target_names(options)[0], options)
    details = {
        SITE: _read(tables, site, site.records.labels(site.column)) if site else None,
        "age": None if outcome == "age" else _read_age(tables),
        "sex": read_sex(tables),
        "education": _read_any(tables, school) if (school := tables.find(*EDUCATION)) else None,
    }
    found = {name: values for name, values in details.items() if values is not None and values.notna().any()}
    found.pop(outcome, None)
    return pd.DataFrame(found, index=tables.main.table.rows)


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
    return tables.for_rows(source, values, lasting=source.records is tables.further.get("demographics"))


def _read_any(tables: Tables, source: Source) -> pd.Series:
    numbers = source.records.numbers_unless_text(source.column)
    return _read(tables, source, source.records.labels(source.column) if numbers is None else numbers)


def _read_age(tables: Tables) -> pd.Series | None:
    """Return the age at the scan. Ages in bands, or centred, are taken as they stand."""
    if source := tables.find(*filter(None, [tables.main.named.get("age")]), *AGES):
        ages = source.records.numbers_unless_text(source.column)
        if ages is None or (ages.median() < ages.std() and ages.min() < 0):
            return _read_any(tables, source)
    found = read_ages(tables)
    return found[0] if found else None
