"""Age at each visit, from whatever a table gives: ages, dates, years since baseline or visit codes."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.amyloid_calcium.tables.options import Columns
from alzmodels.amyloid_calcium.tables.people import MISSING_CODES, check_constant, choose_column
from alzmodels.tables import Table

AGE_NAMES = ("age_at_visit", "AGE", "age_years", "baseline_age", "age_bl")
BIRTH_NAMES = ("PTDOB", "BRTHDTC", "birth_date", "date_of_birth", "dob")

_DATE_NAMES = ("SCANDATE", "DRAWDTE", "EXAMDATE", "ADT", "VISDATE", "visit_date", "date")
_VISIT_NAMES = ("VISCODE2", "VISCODE")
_YEARS_NAMES = ("Years_bl", "years_since_baseline")
_ADULT_YEARS = 18, 115
_ROUNDING_YEARS = 1.5
_LONGEST_USUAL_GAP_YEARS = 6
_UNDATED = "nothing dates the visits. Set `adni_sde.columns.date` or `adni_sde.columns.years`."


@dataclass(frozen=True)
class Timing:
    """What one table says about time. Every Series is by row, and NaN where the table is silent."""

    table: Table
    person: pd.Series
    columns: Columns

    def _unknown(self) -> pd.Series:
        return pd.Series(float("nan"), self.table.rows)

    def _calendar_years(self, column: str | None) -> pd.Series:
        if column is None:
            return self._unknown()
        return (self.table.dates(column, MISSING_CODES) - pd.Timestamp("2000")).dt.days / 365.25 + 2000

    def _first(self, values: pd.Series) -> pd.Series:
        return values.groupby(self.person).transform("min")

    def _date_column(self) -> str | None:
        return choose_column(self.table, self.columns, "date", _DATE_NAMES)

    def _years_column(self) -> str | None:
        if self.columns.date and not self.columns.years:
            return None
        return choose_column(self.table, self.columns, "years", _YEARS_NAMES)

    def time_column(self) -> str | None:
        """The column to look at when a visit's age comes out wrong."""
        age = choose_column(self.table, self.columns, "age", AGE_NAMES)
        return self._years_column() or self._date_column() or age or self.table.find(*_VISIT_NAMES)

    def dates(self) -> pd.Series:
        return self._calendar_years(self._date_column())

    def births(self) -> pd.Series:
        born = self._calendar_years(column := self.table.find(*BIRTH_NAMES))
        if years := self.table.find("PTDOBYY"):
            # A birth year is written either as a number or as the first day of that year.
            year = self.table.text(years).str.extract(r"(\d{4})")[0].astype(float)
            month = self.table.numbers(months) if (months := self.table.find("PTDOBMM")) else self._unknown()
            if (wrong := month > 12).any():
                raise self.table.error("expected a month of 1 to 12. Correct it.", months, wrong.idxmax())
            born = born.fillna(year + (month.where(month > 0, 6.5) - 0.5) / 12)
        if column := column or years:
            fault = "the birth dates differ. Correct one, or empty it."
            check_constant(born, self.person, self.table, column, fault, tolerance=0.9)
        return born.groupby(self.person).transform("median")

    def months(self) -> pd.Series:
        """The visit's place in the schedule. VISCODE2 comes first, because VISCODE differs by ADNI phase."""
        if not (column := self.table.find(*_VISIT_NAMES)):
            return self._unknown()
        codes = self.table.text(column).str.lower().replace({"bl": "m0", "sc": "m0", "scmri": "m0"})
        return codes.str.extract(r"^m(\d+)$")[0].astype(float)

    def _stated_years(self, column: str) -> pd.Series:
        elapsed = self.table.numbers(column)
        if column == self.table.find("Years_bl"):
            elapsed = elapsed.mask(elapsed.isin([-4, -1]))
        gaps = elapsed.sort_values().groupby(self.person).diff()
        if gaps[gaps > 0].median() >= _LONGEST_USUAL_GAP_YEARS:
            problem = (
                f"most visits are {_LONGEST_USUAL_GAP_YEARS} or more apart, so these look like months or "
                "days. Convert them to years, or name the dates with `adni_sde.columns.date`."
            )
            raise self.table.error(problem, column, int(gaps.idxmax()))
        return elapsed

    def years_since_baseline(self) -> tuple[pd.Series, str]:
        """Return the most exact measure that the table has, and what it is."""
        if (years := self._years_column()) and (elapsed := self._stated_years(years)).notna().any():
            return elapsed, f"'{years}'"
        dates, months = self.dates(), self.months()
        if dates.isna().all():
            return months / 12, "the months in the visit code"
        # A person's first row need not be the baseline visit; the schedule then says how far back that lies.
        implied = (dates - months / 12).where(dates == self._first(dates.where(months.notna())))
        baseline = self._calendar_years(self.table.find("EXAMDATE_bl")).fillna(self._first(implied))
        origin = "the baseline date" if baseline.notna().any() else "each person's first date in the table"
        return dates - baseline.fillna(self._first(dates)), f"the time since {origin}"

    def ages(self) -> tuple[pd.Series, str] | None:
        """Return the age at each visit and how it was found, or None if the table does not give it."""
        if column := choose_column(self.table, self.columns, "age", AGE_NAMES):
            age = self.table.numbers(column)
            age = age.mask(age.isin([-4, -1]))
            if age.notna().any():
                check_ages(age, self.table, column)
                return self._ages_at_visits(age, column)
        if (born := self.births()).isna().all() or (dates := self.dates()).isna().all():
            return None
        return dates - born, "Age is the visit's date less the birth date."

    def _ages_at_visits(self, age: pd.Series, column: str) -> tuple[pd.Series, str]:
        """Tell a baseline age from an exact or a rounded age at each visit, by how often it changes."""
        by_person = age.groupby(self.person)
        changing = (by_person.nunique() > 1)[by_person.count() > 1].mean()
        as_given = age, f"'{column}' is the age at each visit."
        if changing > 0.5 and (age.dropna() % 1).any():
            return as_given
        elapsed, source = self.years_since_baseline()
        if elapsed.isna().all():
            if changing > 0.5 or not self.person.dropna().duplicated().any():
                return as_given
            raise self.table.error(f"this is the age at baseline, and {_UNDATED}", column)
        if changing > 0.1:
            baseline, centre = age - elapsed, "mean"
            fault = f"the ages do not move in step with {source}. Give everyone's age at each visit."
            note = f"'{column}' is a rounded age at each visit, refined by {source}."
        else:
            baseline, centre = age, "median"
            fault = "the ages differ, where other people have one baseline age. Correct one."
            note = f"'{column}' is the age at baseline, and {source} is added."
        check_constant(baseline, self.person, self.table, column, fault, _ROUNDING_YEARS)
        return baseline.groupby(self.person).transform(centre) + elapsed, note


def check_ages(ages: pd.Series, table: Table, column: str | None) -> None:
    youngest, oldest = _ADULT_YEARS
    if (wrong := (ages < youngest) | (ages > oldest)).any():
        problem = (
            f"expected an age at the visit of {youngest} to {oldest} years. Check the age, its unit and the "
            "dates."
        )
        raise table.error(problem, column, wrong.idxmax())


def joined_ages(visits: Timing, demographics: Timing) -> tuple[pd.Series, str]:
    """Return the age at each visit of one table, from the ages or birth dates in another."""

    def of_person(values: pd.Series) -> pd.Series:
        return visits.person.map(values.groupby(demographics.person).median())

    births, found = demographics.births(), demographics.ages()
    if found is None and births.isna().all():
        raise demographics.table.error("no column holds an age or a birth date. Set `adni_sde.columns.age`.")
    known_ages = found[0] if found else demographics.dates() - births
    elapsed, source = visits.years_since_baseline()
    from_dates = visits.dates() - of_person(births.fillna(demographics.dates() - known_ages))
    at_baseline = of_person(known_ages - demographics.years_since_baseline()[0].fillna(0))
    by_visit = known_ages.groupby([demographics.person, demographics.months()]).median()
    matched = by_visit.reindex(pd.MultiIndex.from_arrays([visits.person, visits.months()]))
    from_schedule = matched.set_axis(elapsed.index).fillna(at_baseline + elapsed)
    if from_dates.isna().all() and from_schedule.isna().all():
        raise visits.table.error(_UNDATED)
    ways = []
    if from_dates.notna().any():
        ways.append("the visit's date less the birth date that the second table gives or implies")
    if (from_dates.isna() & from_schedule.notna()).any():
        ways.append(f"that of the same visit in the second table, or else its baseline age plus {source}")
    return from_dates.fillna(from_schedule), f"Age is {'; without a date, it is '.join(ways)}."
