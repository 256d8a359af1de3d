"""Finds a value for each scan in whichever table holds it, at the nearest visit."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.records import DATES, VISITS, Records
from alzmodels.errors import InputError, suggest

FURTHER_TABLES = ("clinical", "diagnoses", "demographics")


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
            if not records.person.dropna().isin(self.scans.person).any():
                raise records.table.error(
                    f"no identifier here is in column '{self.scans.id_column}' of {options.data}. Write them "
                    "the same way in both, leading zeros included, or name the column with `columns.id`.",
                    records.id_column,
                )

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
        earlier of two as near. A ``lasting`` value, such as sex, is taken from any visit.
        """
        if source.records is self.scans:
            return values
        keys = [] if lasting else self._times(source.records)
        scans = pd.DataFrame({"person": self.scans.person} | {name: ours for name, ours, _ in keys})
        visits = pd.DataFrame({"person": source.records.person} | {name: theirs for name, _, theirs in keys})
        on = list(scans)
        visits = visits.assign(value=values).dropna().drop_duplicates()
        visits = visits[visits["person"].isin(scans["person"])]
        if not lasting and (clash := visits.duplicated(on)).any():
            problem = (
                "a duplicate visit with another value. Delete or correct one of the two rows."
                if keys
                else "a person has several values, and the tables share no time to choose by. Give both "
                f"a date ('{DATES[-1]}'), days from entry ('days_to_visit') or a 'visit' column."
            )
            raise source.records.table.error(problem, source.column, clash.idxmax())
        visits, scans = visits.drop_duplicates(on), scans.dropna().reset_index()
        if "day" in on:
            ordered = (frame.sort_values("day") for frame in (scans, visits))
            matched = pd.merge_asof(
                *ordered, on="day", by="person", direction="nearest", tolerance=self.window_days
            )
        else:
            matched = scans.merge(visits, on=on)
        return matched.set_index("row")["value"].reindex(self.scans.table.rows)

    def _times(self, visits: Records) -> list[tuple[str, pd.Series, pd.Series]]:
        """Return the kind of time that both tables have, if any, with its values in each."""
        scans = self.scans
        if scans.day is not None and visits.day is not None:
            if scans.dated != visits.dated:
                raise visits.table.error(
                    f"one of this table and {scans.table.path} has dates, and the other days from entry. "
                    "Give both the same kind of time."
                )
            return [("day", scans.day, visits.day)]
        for name in VISITS:
            if (ours := scans.table.find(name)) and (theirs := visits.table.find(name)):
                return [("visit", scans.labels(ours), visits.labels(theirs))]
        return []
