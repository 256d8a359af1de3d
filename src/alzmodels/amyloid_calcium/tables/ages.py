"""Age at each visit, from whatever a table gives: ages, dates, years since baseline or visit codes."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.amyloid_calcium.tables.options import Columns
from alzmodels.amyloid_calcium.tables.people import MISSING_CODES, choose_column
from alzmodels.tables import Table

AGE_NAMES = ("AGE", "age_at_visit", "age_years", "baseline_age", "age_bl")
BIRTH_NAMES = ("PTDOB", "BRTHDTC", "birth_date", "date_of_birth", "dob")

_DATE_NAMES = ("SCANDATE", "DRAWDTE", "EXAMDATE", "ADT", "VISDATE", "visit_date", "date")
_YEARS_NAMES = ("Years_bl", "years_since_baseline")
_ADULT_YEARS = 18, 115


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

    def dates(self) -> pd.Series:
        return self._calendar_years(choose_column(self.table, self.columns, "date", _DATE_NAMES))

    def births(self) -> pd.Series:
        if column := self.table.find(*BIRTH_NAMES):
            return self._calendar_years(column)
        if not (column := self.table.find("PTDOBYY")):
            return self._unknown()
        # A birth year is written either as a number or as the first day of that year.
        year = self.table.text(column).str.extract(r"(\d{4})")[0].astype(float)
        month = self.table.numbers(months) if (months := self.table.find("PTDOBMM")) else self._unknown()
        return year + (month.where(month > 0, 6.5) - 0.5) / 12

    def months(self) -> pd.Series:
        """The visit's place in the schedule. VISCODE2 comes first, because VISCODE differs by ADNI phase."""
        if not (column := self.table.find("VISCODE2", "VISCODE")):
            return self._unknown()
        codes = self.table.text(column).str.lower().replace({"bl": "m0", "sc": "m0", "scmri": "m0"})
        return codes.str.extract(r"^m(\d+)$")[0].astype(float)

    def years_since_baseline(self) -> tuple[pd.Series, str]:
        """Return the most exact measure that the table has, and what it is."""
        years = choose_column(self.table, self.columns, "years", _YEARS_NAMES)
        if years and (self.columns.years or not self.columns.date):
            elapsed = self.table.numbers(years)
            return elapsed.mask(elapsed.isin([-4, -1]) & (years == self.table.find("Years_bl"))), f"'{years}'"
        dates, months = self.dates(), self.months()
        if dates.isna().all():
            return months / 12, "the months in the visit code"
        # A person's first row need not be the baseline visit; the schedule then says how far back that lies.
        scheduled = (months / 12).where(dates == self._first(dates)).groupby(self.person).transform("min")
        baseline = self._calendar_years(self.table.find("EXAMDATE_bl"))
        return dates - baseline.fillna(
            self._first(dates) - scheduled.fillna(0)
        ), "the time since the baseline date"

    def ages(self) -> tuple[pd.Series, str] | None:
        """Return the age at each visit and how it was found, or None if the table has no ages or births."""
        column = choose_column(self.table, self.columns, "age", AGE_NAMES)
        if column is None:
            born = self.births().groupby(self.person).transform("first")
            return (
                None
                if born.isna().all()
                else (self.dates() - born, "Age is the visit's date less the birth date.")
            )
        age = self.table.numbers(column)
        age = age.mask(age.isin([-4, -1]))
        check_ages(age, self.table, column)
        by_person = age.groupby(self.person)
        changes = (by_person.nunique() > 1)[by_person.size() > 1]
        if changes.mean() > 0.5 and (age.dropna() % 1).any():
            return age, f"'{column}' is the age at each visit."
        elapsed, source = self.years_since_baseline()
        if elapsed.isna().all():
            if changes.empty or changes.mean() > 0.5:
                return age, f"'{column}' is the age at each visit."
            problem = (
                "the age is the same at every visit, so it is the age at baseline, and nothing dates the "
                "visits."
            )
            raise self.table.error(
                f"{problem} Set `adni_sde.columns.date` or `adni_sde.columns.years`.", column
            )
        if changes.mean() > 0.1:
            baseline = (age - elapsed).groupby(self.person).transform("mean")
            return baseline + elapsed, f"'{column}' is a rounded age at each visit, refined by {source}."
        baseline = by_person.transform("first")
        return baseline + elapsed, f"'{column}' is the age at baseline, and {source} is added."


def check_ages(ages: pd.Series, table: Table, column: str | None = None) -> None:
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

    column = choose_column(demographics.table, demographics.columns, "age", AGE_NAMES)
    known_dates, births = demographics.dates(), demographics.births()
    if column is None and births.isna().all():
        raise demographics.table.error("no column holds an age or a birth date. Set `adni_sde.columns.age`.")
    known_ages = found[0] if (found := demographics.ages()) else known_dates - births
    from_dates = visits.dates() - of_person(births.fillna(known_dates - known_ages))
    if from_dates.notna().any():
        return (
            from_dates,
            "Age is the visit's date less the birth date that the second table gives or implies.",
        )
    elapsed, source = visits.years_since_baseline()
    if elapsed.isna().all():
        raise visits.table.error(
            "nothing dates the visits. Set `adni_sde.columns.date` or `adni_sde.columns.years`."
        )
    at_baseline = of_person(known_ages - demographics.years_since_baseline()[0].fillna(0))
    by_visit = known_ages.groupby([demographics.person, demographics.months()]).first()
    matched = by_visit.reindex(pd.MultiIndex.from_arrays([visits.person, visits.months()])).set_axis(
        elapsed.index
    )
    note = f"Age is that of the same visit in the second table, or else its baseline age plus {source}."
    return matched.fillna(at_baseline + elapsed), note
