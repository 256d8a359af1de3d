"""A cohort's tables together: finds a value for each measurement in whichever table holds it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alzmodels.cohorts.layouts import HEADER_NAMES
from alzmodels.cohorts.records import Records
from alzmodels.errors import InputError, suggest
from alzmodels.tables import Table, TableOptions, read_table


@dataclass(frozen=True)
class Source:
    """Where a value was found."""

    records: Records
    column: str


class Tables:
    """The main table of measurements, which is the first of ``paths``, and further ones, searched in order.

    ``named`` and ``setting`` are as for `Records`, and ``known`` names more columns that mark a header.
    """

    def __init__(
        self,
        paths: Mapping[str, Path | str | Table | None],
        named: Mapping[str, str | None],
        setting: str,
        known: Iterable[str],
        options: TableOptions | None = None,
        window_days: int = 365,
    ) -> None:
        names = [*HEADER_NAMES, *known, *filter(None, named.values())]
        (_, main), *further = (
            (role, path if isinstance(path, Table) else read_table(path, names, options))
            for role, path in paths.items()
            if path
        )
        if name := named.get("id"):
            main.require(name, fix=f"Correct `{setting}.id`.")
        self.window_days, self.main = window_days, Records(main, named, setting)
        self.further = {role: Records(table, named, setting, self.main) for role, table in further}
        self.all = [self.main, *self.further.values()]
        for role, name in named.items():
            if name:
                self.require(name, fix=f"Correct `{setting}.{role}`.")
        for records in self.further.values():
            self.check_linked(records)

    def check_linked(self, records: Records) -> None:
        """Refuse a further table that shares nobody with the main one."""
        main, fix = self.main, f"Name the column with `{self.main.setting}.id`."
        for unnamed in (one for one in (main, records) if one.id_column is None):
            raise unnamed.table.error(f"no column names the person. {fix}")
        if records.key.isna().all():
            there = f"{main.table.describe(str(main.id_column))} of {main.table.path}"
            raise records.table.error(f"no identifier matches one in {there}. {fix}", records.id_column)

    def find(self, *aliases: str) -> Source | None:
        """Return the first table's column of that name, passing over one that is empty."""
        found = [Source(records, column) for records in self.all if (column := records.table.find(*aliases))]
        return min(found, key=lambda one: not one.records.table.filled(one.column).any(), default=None)

    def require(self, *aliases: str, fix: str) -> Source:
        if source := self.find(*aliases):
            return source
        paths = " or ".join(str(records.table.path) for records in self.all)
        known = [
            column for records in self.all if records.table.is_header for column in records.table.columns
        ]
        hint = suggest(aliases[0], known) or self.main.table.suggest(aliases[0])
        raise InputError(f"{paths}: no column is named '{aliases[0]}'. {hint} {fix}")

    def first_of_person(self, read: Callable[[Records], pd.Series]) -> pd.Series:
        """Return, for the main table's rows, the first value that ``read`` finds for the person anywhere."""
        firsts = pd.concat(read(records).groupby(records.key).first() for records in self.all)
        return self.main.key.map(firsts.groupby(level=0).first())

    def for_rows(self, source: Source, values: pd.Series, *, lasting: bool = False) -> pd.Series:
        """Return ``values``, which follow the source's rows, for the main table's rows.

        Each scan takes the nearest visit within the window at which the value was recorded, and the
        earlier of two as near. A ``lasting`` value, such as sex, is taken from outside the window too.
        """
        if source.records is self.main:  # a lasting value is often typed on a person's first row alone
            return values.fillna(values.groupby(self.main.key).transform("first")) if lasting else values
        if not lasting:
            return self._match(source, values, self.shared_time(source.records), self.window_days)
        by_person = values.groupby(source.records.key)
        changes = by_person.nunique().reindex(self.main.key).gt(1).any()
        time = self.shared_time(source.records) if changes else None
        first_recorded = self._match(source, by_person.transform("first"), None, None)
        return self._match(source, values, time, None).fillna(first_recorded)

    def _match(self, source: Source, values: pd.Series, time: str | None, window: int | None) -> pd.Series:
        ours, theirs = (self.main, source.records)
        scans, visits = (
            pd.DataFrame({"person": one.key, "time": _time_of(one, time)}) for one in (ours, theirs)
        )
        visits = visits.assign(value=values).dropna().drop_duplicates()
        if (clash := visits.duplicated(["person", "time"])).any() and (window is not None or not time):
            problem = (
                "a duplicate visit with another value. Delete or correct one of the two rows."
                if time
                else "a person has several values, and the tables share no time to choose by. Keep one, or "
                "give both tables a 'date', days from entry ('days_to_visit') or a 'visit' column."
            )
            raise source.records.table.error(problem, source.column, clash.idxmax())
        visits, scans = visits[~clash], scans.dropna().reset_index()
        if time == "day":
            ordered = (frame.sort_values("time") for frame in (scans, visits))
            matched = pd.merge_asof(*ordered, on="time", by="person", direction="nearest", tolerance=window)
        else:
            matched = scans.merge(visits)
        return matched.set_index("row")["value"].reindex(self.main.table.rows)

    def matching(self, source: Source) -> str | None:
        """Say how scans find their value in a further table."""
        if source.records is self.main:
            return None
        if (time := self.shared_time(source.records)) == "day":
            return f"at the nearest visit within {self.window_days} days"
        return "at the visit of the same name" if time else "from the person's one record, whatever its date"

    def shared_time(self, visits: Records) -> str | None:
        """Return ``day``, or else a heading for visits, where both tables have it."""
        if self.main.day is None or visits.day is None:
            ours, theirs = self.main.visit, visits.visit
            # Under different headings, visits are the same only if both tables count them alike.
            alike = ours is not None and theirs is not None and ours.dropna().isin(theirs).all()
            return next(
                (name for name in self.main.visits if name in visits.visits), "visit" if alike else None
            )
        if self.main.dated != visits.dated:
            raise visits.table.error(
                f"one of this table and {self.main.table.path} has dates, and the other days from entry. "
                "Give both the same kind of time."
            )
        return "day"


def _time_of(records: Records, time: str | None) -> pd.Series | int | None:
    if time is None:
        return 0
    return records.day if time == "day" else records.visits.get(time, records.visit)
