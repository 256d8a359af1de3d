"""Finds a value for each scan in whichever table holds it, at the nearest visit."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.records import Records
from alzmodels.errors import InputError, suggest

FURTHER_TABLES = ("clinical", "diagnoses", "demographics")

_Time = tuple[str, pd.Series, pd.Series]


@dataclass(frozen=True)
class Source:
    """Where a value was found."""

    records: Records
    column: str


class Tables:
    """The regional table and any further ones, searched in that order."""

    def __init__(self, options: CohortOptions) -> None:
        if options.data is None:
            raise InputError("`data` must name a regional table.")
        self.window_days = options.window_days
        self.scans = Records(options.data, options)
        self.further = {
            role: Records(path, options) for role in FURTHER_TABLES if (path := getattr(options, role))
        }
        self.all = [self.scans, *self.further.values()]
        for records in self.all if self.further else ():
            if records.id_column is None:
                raise records.table.error("no column names the person. Name it with `columns.id`.")
            self._check_identifiers(records)

    def _check_identifiers(self, records: Records) -> None:
        """Refuse a table that shares nobody with the scans, or that would lose people to a spelling."""
        ours, theirs = self.scans.person.dropna(), records.person.dropna()
        lost = _without_spelling(ours[~ours.isin(theirs)])
        respelt = _without_spelling(theirs[~theirs.isin(ours)]).isin(lost)
        there = f"column '{self.scans.id_column}' of {self.scans.table.path}"
        fix = "Write identifiers the same way in both, leading zeros included"
        if respelt.any():
            problem = f"this identifier is spelt another way in {there}. {fix}."
            raise records.table.error(problem, records.id_column, respelt.idxmax())
        if not theirs.isin(ours).any():
            problem = f"no identifier here is in {there}. {fix}, or name the column with `columns.id`."
            raise records.table.error(problem, records.id_column)

    def find(self, *aliases: str) -> Source | None:
        found = (Source(records, column) for records in self.all if (column := records.table.find(*aliases)))
        return next(found, None)

    def require(self, *aliases: str, fix: str) -> Source:
        if source := self.find(*aliases):
            return source
        paths = " or ".join(str(records.table.path) for records in self.all)
        known = [column for records in self.all for column in records.table.columns]
        raise InputError(f"{paths}: no column is named '{aliases[0]}'. {suggest(aliases[0], known)} {fix}")

    def for_scans(self, source: Source, values: pd.Series, *, lasting: bool = False) -> pd.Series:
        """Return ``values``, which follow the source's rows, for the regional table's rows.

        Each scan takes the nearest visit within the window at which the value was recorded, and the
        earlier of two as near. A ``lasting`` value, such as sex, is taken from outside the window too.
        """
        if source.records is self.scans:
            return values
        if not lasting:
            return self._match(source, values, self._times(source.records), self.window_days)
        by_person = values.groupby(source.records.person)
        changes = by_person.nunique().reindex(self.scans.person).gt(1).any()
        if not (changes and (keys := self._times(source.records))):
            return self._match(source, values, [], None)
        first_recorded = self._match(source, by_person.transform("first"), [], None)
        return self._match(source, values, keys, None).fillna(first_recorded)

    def _match(self, source: Source, values: pd.Series, keys: list[_Time], window: int | None) -> pd.Series:
        scans = pd.DataFrame({"person": self.scans.person} | {name: ours for name, ours, _ in keys})
        visits = pd.DataFrame({"person": source.records.person} | {name: theirs for name, _, theirs in keys})
        on = list(scans)
        visits = visits.assign(value=values).dropna().drop_duplicates()
        visits = visits[visits["person"].isin(scans["person"])]
        if (window is not None or not keys) and (clash := visits.duplicated(on)).any():
            problem = (
                "a duplicate visit with another value. Delete or correct one of the two rows."
                if keys
                else "a person has several values, and the tables share no time to choose by. Keep one, or "
                "give both tables a 'date', days from entry ('days_to_visit') or a 'visit' column."
            )
            raise source.records.table.error(problem, source.column, clash.idxmax())
        visits, scans = visits.drop_duplicates(on), scans.dropna().reset_index()
        if "day" in on:
            ordered = (frame.sort_values("day") for frame in (scans, visits))
            matched = pd.merge_asof(*ordered, on="day", by="person", direction="nearest", tolerance=window)
        else:
            matched = scans.merge(visits, on=on)
        return matched.set_index("row")["value"].reindex(self.scans.table.rows)

    def matching(self, source: Source) -> str | None:
        """Say how scans find their value in a further table."""
        if source.records is self.scans:
            return None
        return {
            ("day",): f"at the nearest visit within {self.window_days} days",
            ("visit",): "at the visit of the same name",
            (): "from the person's one record, whatever its date",
        }[tuple(name for name, _, _ in self._times(source.records))]

    def _times(self, visits: Records) -> list[_Time]:
        """Return the kind of time that both tables have, if any, with its values in each."""
        scans = self.scans
        if scans.day is not None and visits.day is not None:
            if scans.dated != visits.dated:
                raise visits.table.error(
                    f"one of this table and {scans.table.path} has dates, and the other days from entry. "
                    "Give both the same kind of time."
                )
            return [("day", scans.day, visits.day)]
        shared = [name for name in scans.visits if name in visits.visits]
        return [("visit", scans.visits[name], visits.visits[name]) for name in shared[:1]]


def _without_spelling(people: pd.Series) -> pd.Series:
    """Make ``007``, ``7.0`` and ``sub-7`` alike, as spreadsheets and BIDS respell one another's."""
    return people.str.replace(r"^sub\W|[.,]0+$|(?<!\d)0+(?=\d)|[\W_]", "", regex=True)
