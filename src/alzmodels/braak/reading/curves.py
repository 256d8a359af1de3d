"""Tables with one row per frame of a dynamic scan, reduced to one row of DVRs or SUVRs per scan."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.braak.options import CohortOptions, LoganOptions
from alzmodels.braak.reading.logan import MIN_LATE_FRAMES, logan_dvr
from alzmodels.tables import Table, name_key

_UNITS = ("", "_s", "_sec", "_seconds", "_min", "_minutes")
FRAME_STARTS = tuple(name + unit for name in ("frame_start", "FrameTimesStart") for unit in _UNITS)
_ENDS = tuple(name + unit for name in ("frame_end", "FrameTimesEnd") for unit in _UNITS)
_DURATIONS = tuple("frame_duration" + unit for unit in _UNITS)
_LONGEST_MINUTES = 300  # no scan lasts this many minutes or so few seconds, so the unit is never in doubt
_LATEST_FIRST_FRAME_MINUTES = 2
_ROUNDING_MINUTES = 0.02


@dataclass(frozen=True)
class Frames:
    """The timing of each row, and the columns that are not regions to model."""

    table: Table
    starts_min: pd.Series
    ends_min: pd.Series
    reference_columns: list[str]
    options: LoganOptions
    as_suvr: bool

    @property
    def columns(self) -> list[str]:
        timing = (self.table.find(name) for name in (*FRAME_STARTS, *_ENDS, *_DURATIONS, "frame"))
        return [*filter(None, timing), *self.reference_columns]

    @property
    def method(self) -> str:
        what = "SUVRs are ratios of mean activity" if self.as_suvr else "DVRs are reference Logan slopes"
        reference = ", ".join(self.reference_columns)
        return f"{what} from {self.options.start_minutes:g} minutes on, against {reference}."

    def ratios(self, activity: pd.DataFrame, scan: pd.Series, usable: pd.Series) -> pd.DataFrame:
        """Return one row for each ``scan``, under the number of its first row; empty if it is not usable."""
        references = pd.concat(map(self.table.numbers, self.reference_columns), axis=1)
        reference = references.mean(axis=1, skipna=False)
        ratios = {}
        for unsorted in scan.groupby(scan).groups.values():
            rows = self.starts_min[unsorted].sort_values(kind="stable").index
            if not usable[rows.min()]:
                ratios[rows.min()] = np.full(activity.shape[1], np.nan)
                continue
            starts, ends = self.starts_min[rows].to_numpy(), self.ends_min[rows].to_numpy()
            self._check(rows, starts, ends)
            regional, against = activity.loc[rows].to_numpy(), reference[rows].to_numpy()
            if self.as_suvr:
                late, minutes = starts >= self.options.start_minutes, ends - starts
                ratios[rows.min()] = minutes[late] @ regional[late] / (minutes[late] @ against[late])
            else:
                ratios[rows.min()] = logan_dvr(
                    starts, ends, regional, against, self.options.start_minutes, self.options.k2_per_minute
                )
        return pd.DataFrame.from_dict(ratios, orient="index", columns=activity.columns).sort_index()

    def _check(self, rows: pd.Index, starts: np.ndarray, ends: np.ndarray) -> None:
        column = str(self.starts_min.name)
        overlaps = np.append(False, starts[1:] < ends[:-1] - _ROUNDING_MINUTES)
        if (wrong := overlaps | ~(ends > starts)).any():
            problem = (
                "a frame has no length, or overlaps another. If a person has two scans, add a 'date' column."
            )
            raise self.table.error(problem, column, rows[wrong.argmax()])
        if starts[0] > _LATEST_FIRST_FRAME_MINUTES and not self.as_suvr:
            problem = (
                "Logan's method needs the curve from the injection on. For a late scan, set measure=suvr."
            )
            raise self.table.error(problem, column, rows[0])
        if np.sum(starts >= self.options.start_minutes) < (1 if self.as_suvr else MIN_LATE_FRAMES):
            problem = (
                "this scan has too few late frames. Lower `logan.start_minutes`; if its times count from the "
                "start of a late scan, lower it to 0 and set measure=suvr."
            )
            raise self.table.error(problem, column, rows[-1])


def find_frames(table: Table, cohort: CohortOptions) -> Frames | None:
    """Return the table's frames, or None where it has one row per scan."""
    if not (start := table.find(*FRAME_STARTS)):
        return None
    starts, options = table.numbers(start), cohort.logan
    if duration := table.find(*_DURATIONS):
        ends = starts + table.numbers(duration)
    else:
        ends = table.numbers(table.require(_ENDS[0], *_ENDS[1:], fix="Add it, or 'frame_duration'."))
    per_minute = 60 if ends.max() > _LONGEST_MINUTES else 1
    reference = [column for column in table.columns if re.search(options.reference, column, re.IGNORECASE)]
    if not reference:
        raise table.error("no column holds the reference region. Set `logan.reference` to its name.")
    return Frames(
        table,
        starts / per_minute,
        ends / per_minute,
        reference,
        options,
        name_key(cohort.measure or "") == "suvr",
    )
