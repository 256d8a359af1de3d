"""The columns that say more about a visit: covariates, and whether treatment had begun."""

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.cohorts.linking import Tables
from alzmodels.cohorts.traits import read_apoe4, read_sex
from alzmodels.tables import name_key

_TREATED = ("treated", "on_treatment", "post_treatment", "anti_amyloid")
_ANSWERS = dict.fromkeys(("1", "true", "yes", "y"), True) | dict.fromkeys(("0", "false", "no", "n"), False)


def read_covariate(tables: Tables, name: str) -> pd.Series:
    """Return a covariate for the main table's rows, as numbers or as lower-case labels."""
    kinds = (layouts.SEXES, layouts.APOE, layouts.EDUCATION, layouts.SITES)
    aliases = next((names for names in kinds if name_key(name) in map(name_key, names)), ())
    is_apoe = aliases is layouts.APOE or name_key(name) == name_key(tables.main.named.get("apoe4") or "")
    if is_apoe and (alleles := read_apoe4(tables)).notna().any():
        return alleles
    source = tables.require(name, *aliases, fix="Correct `adni_sde.covariates`.")
    numbers = None if aliases is layouts.SITES else source.records.numbers_unless_text(source.column)
    is_named_for_one_sex = numbers is not None and name_key(name) == name_key(source.column) in (
        "male",
        "female",
    )
    if aliases is layouts.SEXES and not is_named_for_one_sex and (sexes := read_sex(tables)) is not None:
        return sexes
    cells = source.records.labels(source.column) if numbers is None else numbers
    return tables.for_rows(source, cells, lasting=True)


def read_treated(tables: Tables, age: pd.Series) -> tuple[pd.Series, str] | None:
    """Return whether each row follows anti-amyloid treatment, and a note; None if no column says."""
    named = tables.main.named.get("treated")
    if not (source := tables.find(named) if named else tables.find(*_TREATED)):
        return None
    records, column, main = source.records, source.column, tables.main
    labels = records.labels(column)
    if (answers := labels.map(_ANSWERS)).count() == labels.count():
        marked = tables.for_rows(source, answers.astype(float), lasting=True) == 1
        if marked.any() and (marked == marked.groupby(main.key).transform("max")).all():
            note = f"'{column}' marks people, not visits, so treatment is taken to follow their first visit."
            return marked & (age > age.groupby(main.key).transform("min")), note
        return age >= age.where(marked).groupby(main.key).transform(
            "min"
        ), f"'{column}' marks visits after treatment."
    if records.table.looks_numeric(column):
        start, now = records.numbers(column), age
        wrong = start.notna() & ~start.between(18, 120)
    else:
        start, now = records.calendar_days(column if labels.str.contains(r"\d").any() else None), main.day
        wrong = labels.notna() & (start.isna() | (not main.dated))
    if wrong.any():
        problem = (
            "expected yes or no for each visit, or the age or date at which treatment began (a date needs "
            "dated visits)."
        )
        raise records.table.error(problem, column, wrong.idxmax())
    first = tables.for_rows(source, start.groupby(records.key).transform("min"), lasting=True)
    return now > first, f"'{column}' says when treatment began."
