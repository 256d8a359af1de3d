"""One table's rows as records of people: whose each is, when it was made, and its coded values."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from alzmodels.cohorts import identifiers, layouts
from alzmodels.cohorts.labels import plain_labels
from alzmodels.cohorts.visit_names import plain_visits, split_visits
from alzmodels.errors import InputError
from alzmodels.tables import Table, name_key

DAYS_PER_YEAR = 365.25

_LONGEST_USUAL_GAP_YEARS = 6
_Names = tuple[str, ...]


class Records:
    """A table, with the person and the time of each row. Every Series is by row, and NaN where unknown.

    Parameters
    ----------
    named
        The column that the user named for a role, such as ``id``, ``age``, ``date`` or ``years``.
    setting
        Where the user names them, for messages.
    main
        For a further table, the table of measurements that it adds to.

    Attributes
    ----------
    identifier, person
        The identifier as written, and without any visit in it. With no identifier, each row is a person.
    key
        The person, spelt the same in all of a cohort's tables. NaN for those not in the main one.
    coded
        The columns in which a code for "missing" was found, with how many cells.
    """

    def __init__(
        self, table: Table, named: Mapping[str, str | None], setting: str, main: "Records | None" = None
    ) -> None:
        self.table, self.named, self.setting, self.is_main = table, named, setting, main is None
        self.coded: dict[str, int] = {}
        shared = [name for name in layouts.PERSON_IDS if main and main.table.find(name) == main.id_column]
        known = self.column("id", *shared, *layouts.PERSON_IDS)
        self.id_column: str | None = known or identifiers.guess_identifier(table)
        numbers = table.rows.to_series().astype("str")
        self.identifier = table.text(self.id_column) if self.id_column else numbers
        # Padded row numbers sort in the file's order, so a title above the header cannot change the folds.
        labels = self.identifier if self.id_column else numbers.str.zfill(9)
        self.is_oasis = bool(labels.str.match(f".*{layouts.OASIS_ID}").any())
        self.person, self._session = split_visits(labels)
        # A label that recurs on other days names a person, however much its ending looks like a visit.
        self._whole: bool = main._whole if main else self._session.notna().any() and self._recurs(labels)
        if self._whole:
            self.person, self._session = split_visits(labels, worded=False)
        identifiers.refuse_lookalikes(table, self.person)
        identifiers.check_pasted_tables(table)
        in_adni = self.person.str.fullmatch(layouts.ADNI_ID)
        self.is_adni = bool(in_adni.any()) or name_key(self.id_column or "") == "rid"
        # ADNI's PTID ends in its RID.
        self.key = identifiers.plain_spelling(self.person.mask(in_adni, self.person.str[len("002_S_") :]))
        if main:  # the slips of people who have no measurement should not stop a run
            self.key = self.key.where(self.key.isin(main.key))

    def _recurs(self, labels: pd.Series) -> bool:
        times = [
            self.day,
            *map(self.table.text, filter(None, [self.years_column, self.column("age", "age")])),
        ]
        return any(time.groupby(labels).nunique().gt(1).mean() > 0.1 for time in times if time is not None)

    def column(self, role: str, *aliases: str) -> str | None:
        """Return the column that the user named for a role, or else the first of ``aliases``."""
        return self.table.find(*filter(None, [self.named.get(role)]), *aliases)

    def unknown(self) -> pd.Series:
        return pd.Series(float("nan"), self.table.rows)

    def numbers(self, column: str) -> pd.Series:
        """Return a column as floats, with the codes for "missing" made NaN."""
        values = self.table.numbers(column)
        is_code = np.isin(values.to_numpy(), layouts.MISSING_CODES)
        if not is_code.any():
            return values
        low, high = values[~is_code].min(), values[~is_code].max()
        # A 999 is a code only where it stands far from everything else in its column.
        coded = ~values.between(low - (high - low), high + (high - low)) & is_code & (high > low)
        if self.is_adni and is_code[values < 0].all():
            coded |= values < 0
        return self.without_codes(values, coded)

    def without_codes(self, values: pd.Series, coded: pd.Series) -> pd.Series:
        if coded.any():
            self.coded[str(values.name)] = int(coded.sum())
        return values.mask(coded)

    def numbers_unless_text(self, column: str) -> pd.Series | None:
        """Return `numbers`, or None for a column of words. A stray word among numbers is an error."""
        try:
            return self.numbers(column)
        except InputError:
            if self.table.looks_numeric(column):
                raise
            return None

    def labels(self, column: str) -> pd.Series:
        """Return a column as lower-case levels, with ADNI's codes for "missing" made NaN."""
        labels = plain_labels(self.table.text(column))
        return labels.mask(self.is_adni & labels.isin([str(code) for code in layouts.ADNI_MISSING]))

    def check_constant(self, values: pd.Series, column: str, fault: str, tolerance: float = 0) -> None:
        """Refuse rows that disagree on what cannot change, where any choice among them would be a guess."""
        apart = values - self._least(values) > tolerance
        if apart.any():
            row = apart.idxmax()
            other = values[self.key == self.key[row]].idxmin()
            raise self.table.error(
                f"this row and row {other} are of one participant, but {fault}", column, row
            )

    def _least(self, values: pd.Series) -> pd.Series:
        return values.groupby(self.key).transform("min")

    def calendar_days(self, column: str | None) -> pd.Series:
        """Return a column of dates as days since 1970."""
        if column is None:
            return self.unknown()
        dates = self.table.dates(column, missing=map(str, layouts.ADNI_MISSING))
        return (dates - pd.Timestamp(0)).dt.days.astype(float)

    @cached_property
    def _times(self) -> list[pd.Series]:
        """The scan's time and the visit's, where known: days before dates, and the table's own kind first."""
        if column := self.column("date"):
            return [self.calendar_days(column)]
        labelled = self.table.find(*layouts.SESSION_LABELS) or not self.id_column
        labels = layouts.VISIT_LABELS if labelled else (str(self.id_column),)
        scan = self._time(layouts.SCAN_DAYS, layouts.SCAN_LABELS, layouts.SCAN_DATES)
        visit = self._time(layouts.VISIT_DAYS, labels, layouts.VISIT_DATES)
        times = (scan, visit) if self.is_main else (visit, scan)
        return sorted((time for time in times if time is not None), key=self._is_date)

    def _time(self, days: _Names, labels: _Names, dates: _Names) -> pd.Series | None:
        if column := self.table.find(*days):
            counted = self.table.numbers(column)
            return counted.mask(self.is_oasis & (counted < 0))  # known slips: nothing precedes entry
        if self.is_oasis and (column := self.table.find(*labels)):
            counted = self.table.text(column).str.extract(r"_[dD](\d+)$", expand=False).astype(float)
            if counted.notna().any():
                return counted
        if not (column := self.table.find(*dates)):
            return None
        dated = self.calendar_days(column)
        if name_key(column) == "examdate":  # which some of ADNI's phases leave empty
            return dated.fillna(self.calendar_days(self.table.find("VISDATE")))
        return dated

    def _is_date(self, time: pd.Series) -> bool:
        return time.name in (self.column("date"), *map(self.table.find, layouts.DATES))

    @property
    def day(self) -> pd.Series | None:
        """Days from entry, or where `dated`, from 1970."""
        return next(iter(self._times), None)

    @property
    def dated(self) -> bool:
        return self.day is not None and self._is_date(self.day)

    @property
    def days_to_own_visit(self) -> pd.Series | None:
        """In a merged table that times both, the days from each row's scan to its visit."""
        if len(self._times) < 2 or len(set(map(self._is_date, self._times))) > 1:
            return None
        return self._times[1] - self._times[0]

    @cached_property
    def visits(self) -> dict[str, pd.Series]:
        """Each row's visit by name, under every heading that the table has for it, best first."""
        visits = {name: self.labels(column) for name in layouts.VISITS if (column := self.table.find(name))}
        visits |= {"identifier": self._session} if self._session.notna().any() else {}
        return {name: plain_visits(labels) for name, labels in visits.items()}

    @property
    def visit(self) -> pd.Series | None:
        return next(iter(self.visits.values()), None)

    @cached_property
    def months(self) -> pd.Series:
        """The visit's place in the schedule, from a code such as ``m24``."""
        if self.visit is None:
            return self.unknown()
        codes = self.visit.replace({"bl": "m0", "sc": "m0", "scmri": "m0"})
        return codes.str.extract(r"^m(\d+)$", expand=False).astype(float)

    @property
    def years_column(self) -> str | None:
        return self.column("years", *(() if self.column("date") else layouts.YEARS))

    @cached_property
    def years_since_baseline(self) -> tuple[pd.Series, str]:
        """The most exact measure that the table has, and what it is."""
        if (years := self.years_column) and (elapsed := self._stated_years(years)).notna().any():
            return elapsed, f"'{years}'"
        if self.day is None or self.day.isna().all():
            return self.months / 12, "the months in the visit code"
        # A person's first row need not be the baseline visit; the schedule then says how far back that lies.
        is_first = self.day == self._least(self.day.where(self.months.notna()))
        implied = self._least((self.day - self.months / 12 * DAYS_PER_YEAR).where(is_first))
        baseline = self.calendar_days(self.table.find("EXAMDATE_bl") if self.dated else None).fillna(implied)
        origin = "the baseline date" if baseline.notna().any() else "each person's first date in the table"
        return (self.day - baseline.fillna(self._least(self.day))) / DAYS_PER_YEAR, f"the time since {origin}"

    def _stated_years(self, column: str) -> pd.Series:
        elapsed = self.table.numbers(column)
        if column == self.table.find("Years_bl"):
            elapsed = elapsed.mask(elapsed.isin(layouts.ADNI_MISSING))
        gaps = elapsed.sort_values().groupby(self.key).diff()
        if gaps[gaps > 0].median() >= _LONGEST_USUAL_GAP_YEARS:
            problem = (
                f"most visits are {_LONGEST_USUAL_GAP_YEARS} or more apart, so these look like months or "
                f"days. Convert them to years, or name the dates with `{self.setting}.date`."
            )
            raise self.table.error(problem, column, int(gaps.idxmax()))
        return elapsed
