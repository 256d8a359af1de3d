"""Age at each visit, from whatever the tables give: ages, births, years since baseline or visit codes."""

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.cohorts.linking import Tables
from alzmodels.cohorts.records import DAYS_PER_YEAR, Records

_ROUNDING_YEARS = 1.5
_ANY_YEARS, _ADULT_YEARS = (0, 120), (18, 115)

Ages = tuple[pd.Series, str]
"""The age of each row, and a sentence on how it was found."""


def read_ages(tables: Tables, *, exact: bool = False) -> Ages | None:
    """Return the age at each row of the main table; None where no table gives it.

    ``exact`` is for a model of adults' change over time: rounded ages are refined by the dates, and a
    baseline age is refused where nothing dates the visits.
    """
    main = tables.main
    # A birth date, or an age at entry, holds for every visit.
    others = sorted(tables.further.values(), key=lambda other: _births(other, main).isna().all())
    joined = (_joined_ages(main, other, exact) for other in others)
    return _own_ages(main, exact) or next(filter(None, joined), None)


def check_ages(ages: pd.Series, records: Records, column: str | None, *, adults: bool) -> None:
    youngest, oldest = _ADULT_YEARS if adults else _ANY_YEARS
    if (wrong := (ages < youngest) | (ages > oldest)).any():
        problem = f"expected an age in years, from {youngest} to {oldest}. Check it, its unit and the dates."
        raise records.table.error(problem, column, wrong.idxmax())


def _clock(records: Records) -> pd.Series:
    """Return each row's time in years: the calendar's, or else since entry."""
    return records.unknown() if records.day is None else records.day / DAYS_PER_YEAR + 1970 * records.dated


def _stated(records: Records, column: str, *, adults: bool = False) -> pd.Series:
    ages = records.numbers(column)
    ages = records.without_codes(ages, ages.isin(layouts.ADNI_MISSING) | (records.is_oasis & (ages < 0)))
    check_ages(ages, records, column, adults=adults)
    return ages


def _births(records: Records, timed: Records) -> pd.Series:
    """Return when each row's person was born, on the clock of the table ``timed``."""
    table = records.table
    if not timed.dated:
        entry = table.find("AgeatEntry")
        return -_stated(records, entry) if entry and timed.day is not None else records.unknown()
    born = 1970 + records.calendar_days(column := table.find(*layouts.BIRTH_DATES)) / DAYS_PER_YEAR
    if years := table.find(*layouts.BIRTH_YEARS):
        # A birth year is written either as a number or as the first day of that year.
        year = table.text(years).str.extract(r"((?:19|20)\d\d)", expand=False).astype(float)
        month = table.numbers(months) if (months := table.find("PTDOBMM")) else records.unknown()
        if (wrong := month > 12).any():
            raise table.error("expected a month of 1 to 12. Correct it.", months, wrong.idxmax())
        born = born.fillna(year + (month.where(month > 0, 6.5) - 0.5) / 12)
    if column := column or years:
        records.check_constant(born, column, "the birth dates differ. Correct one, or empty it.", 0.9)
    return born.groupby(records.key).transform("median")


def _own_ages(records: Records, exact: bool) -> Ages | None:
    column = records.column("age", *layouts.AGES)
    counts_from_entry = column == records.table.find("AgeatEntry") and records.day is not None
    if column and (records.dated or not counts_from_entry):
        age = _stated(records, column, adults=exact)
        if age.notna().any():
            return _ages_at_visits(records, age, column, exact)
    age = _clock(records) - _births(records, records)
    return (age, "Age is the visit's date less the birth date.") if age.notna().any() else None


def _ages_at_visits(records: Records, age: pd.Series, column: str, exact: bool) -> Ages:
    """Tell a baseline age from an exact or a rounded age at each visit, by how often it changes."""
    as_given = age, f"'{column}' is the age at each visit."
    by_person = age.groupby(records.key)
    changes = by_person.nunique() > 1
    mostly_changes = changes[by_person.count() > 1].mean() > 0.5
    if mostly_changes and (age.dropna() % 1).any():
        return as_given
    elapsed, source = records.years_since_baseline
    if elapsed.isna().all():
        if exact and not mostly_changes and records.key.dropna().duplicated().any():
            fix = f"Set `{records.setting}.date` or `{records.setting}.years`."
            raise records.table.error(f"this is a baseline age, and nothing dates the visits. {fix}", column)
        return as_given
    followed = elapsed.where(age.notna()).groupby(records.key).nunique() > 1
    at_baseline = changes[followed].mean() <= 0.1 if followed.any() else _is_named_baseline(records, column)
    if at_baseline and column != records.table.find(*layouts.VISIT_AGES):
        baseline, centre = age, "median"
        fault = "the ages differ, where other people have one baseline age. Correct one."
        note = f"'{column}' is the age at baseline, and {source} is added."
    elif exact:
        baseline, centre = age - elapsed, "mean"
        fault = f"the ages do not move in step with {source}. Give everyone's age at each visit."
        note = f"'{column}' is a rounded age at each visit, refined by {source}."
    else:
        return as_given
    records.check_constant(baseline, column, fault, _ROUNDING_YEARS)
    return baseline.groupby(records.key).transform(centre) + elapsed, note


def _is_named_baseline(records: Records, column: str) -> bool:
    """With one age for each person, only the layout says that it is from baseline, as ADNIMERGE's is."""
    merged = records.years_column or records.table.find(*layouts.ADNIMERGE_MARKS)
    is_adnis = records.is_adni and column == "AGE"
    return bool(merged) or is_adnis or column == records.table.find(*layouts.BASELINE_AGES)


def _visit(records: Records) -> pd.Series:
    months = records.months.astype("str")
    return months if records.visit is None else months.fillna(records.visit)


def _joined_ages(main: Records, other: Records, exact: bool) -> Ages | None:
    """Return the age at each row of the main table, from the ages or births in another."""

    def of_person(values: pd.Series) -> pd.Series:
        return main.key.map(values.groupby(other.key).median()).astype(float)

    known, _ = _own_ages(other, exact) or (other.unknown(), "")
    births = _births(other, main)
    if other.dated == main.dated:
        births = births.fillna(_clock(other) - known)
    by_visit = known.groupby([other.key, _visit(other)]).median()
    matched = by_visit.reindex(pd.MultiIndex.from_arrays([main.key, _visit(main)])).set_axis(main.table.rows)
    (elapsed, source), (since_baseline, _) = main.years_since_baseline, other.years_since_baseline
    timeless = known.where(since_baseline.isna() & (_visit(other).isna() | matched.isna().all()))
    other.check_constant(timeless, str(known.name), "the ages differ, and nothing dates them. Keep one.")
    if not exact:  # an undated scan takes the person's one age, as does any scan for which it is given
        elapsed = elapsed.fillna(0) * (known.name != other.table.find(*layouts.VISIT_AGES))
    at_baseline = of_person(known - since_baseline).fillna(of_person(known))
    age = (_clock(main) - of_person(births)).fillna(matched).fillna(at_baseline + elapsed)
    note = (
        "Age is the visit's date less the birth date that the second table gives or implies; without those, "
        f"it is that of the same visit in the second table, or else its baseline age plus {source}."
    )
    return (age, note) if age.notna().any() else None
