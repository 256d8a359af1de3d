"""Tables with one row per frame of a dynamic scan, reduced to one row of DVRs per scan."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.braak.logan import MIN_LATE_FRAMES, logan_dvr
from alzmodels.braak.options import LoganOptions
from alzmodels.tables import Table

_UNITS = ("", "_s", "_sec", "_seconds", "_min", "_minutes")
_STARTS = tuple(name + unit for name in ("frame_start", "FrameTimesStart") for unit in _UNITS)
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

    @property
    def columns(self) -> list[str]:
        timing = (self.table.find(name) for name in (*_STARTS, *_ENDS, *_DURATIONS, "frame"))
        return [*filter(None, timing), *self.reference_columns]

    def dvrs(self, activity: pd.DataFrame, scan: pd.Series) -> pd.DataFrame:
        """Return one row of DVRs for each ``scan``, under the number of its first row."""
        reference = pd.concat(map(self.table.numbers, self.reference_columns), axis=1).mean(
            axis=1, skipna=False
        )
        dvrs = {}
        for unsorted in scan.groupby(scan).groups.values():
            rows = self.starts_min[unsorted].sort_values(kind="stable").index
            starts, ends = self.starts_min[rows].to_numpy(), self.ends_min[rows].to_numpy()
            self._check(rows, starts, ends)
            curves = activity.loc[rows].to_numpy(), reference[rows].to_numpy()
            dvrs[rows.min()] = logan_dvr(
                starts, ends, *curves, self.options.start_minutes, self.options.k2_per_minute
            )
        return pd.DataFrame.from_dict(dvrs, orient="index", columns=activity.columns).sort_index()

    def _check(self, rows: pd.Index, starts: np.ndarray, ends: np.ndarray) -> None:
        column = str(self.starts_min.name)
        overlaps = np.append(False, starts[1:] < ends[:-1] - _ROUNDING_MINUTES)
        if (wrong := overlaps | ~(ends > starts)).any():
            problem = (
                "a frame has no length, or overlaps another. If a person has two scans, add a 'date' column."
            )
            raise self.table.error(problem, column, rows[wrong.argmax()])
        if starts[0] > _LATEST_FIRST_FRAME_MINUTES:
            problem = "Logan's method needs the curve from the injection on. Add the early frames."
            raise self.table.error(problem, column, rows[0])
        if np.sum(starts >= self.options.start_minutes) < MIN_LATE_FRAMES:
            problem = f"this scan has fewer than {MIN_LATE_FRAMES} late frames. Lower `logan.start_minutes`."
            raise self.table.error(problem, column, rows[-1])


def find_frames(table: Table, options: LoganOptions) -> Frames | None:
    """Return the table's frames, or None where it has one row per scan."""
    if not (start := table.find(*_STARTS)):
        return None
    starts = table.numbers(start)
    if duration := table.find(*_DURATIONS):
        ends = starts + table.numbers(duration)
    else:
        ends = table.numbers(table.require(_ENDS[0], *_ENDS[1:], fix="Add it, or 'frame_duration'."))
    per_minute = 60 if ends.max() > _LONGEST_MINUTES else 1
    reference = [column for column in table.columns if re.search(options.reference, column, re.IGNORECASE)]
    if not reference:
        raise table.error("no column holds the reference region. Set `logan.reference` to its name.")
    return Frames(table, starts / per_minute, ends / per_minute, reference, options)
