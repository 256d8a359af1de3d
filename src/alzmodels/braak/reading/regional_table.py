"""The regional table, with a column for each region, from whatever a tool wrote."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.long_tables import REGION_COLUMNS, widen
from alzmodels.braak.reading.outcome import target_names
from alzmodels.braak.reading.region_names import BOTH, parse_any_region
from alzmodels.braak.reading.tool_folders import read_folder
from alzmodels.cohorts.identifiers import names_an_identifier
from alzmodels.cohorts.layouts import HEADER_NAMES
from alzmodels.cohorts.records import Records
from alzmodels.tables import Table, read_table

_TOOLS_NAMES = ("eTIV", "BrainSegVolNotVent", "GTM", "Left-Hippocampus", "Right-Hippocampus", "frame_start")
_OTHER_SIDE = {"lh": "rh", "left": "right", "Left": "Right", "LH": "RH", "hemi-L": "hemi-R"}
_OTHER_SIDE |= {right: left for left, right in _OTHER_SIDE.items()}
_SIDE_IN_NAME = re.compile(rf"(?<![A-Za-z])({'|'.join(_OTHER_SIDE)})(?![A-Za-z])")


@dataclass(frozen=True)
class RegionalTable:
    """``files`` are those that were read. ``regions`` are columns that a long table declared to be such."""

    table: Table
    files: list[Path]
    notes: list[str] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)
    is_paired: bool = False


def read_regional_table(path: Path, options: CohortOptions) -> RegionalTable:
    if path.is_dir():
        table, files, note = read_folder(path, options)
        return RegionalTable(table, files, [note])
    table = _read(path, options)
    if widened := widen(table, options):
        table, regions = widened
        return RegionalTable(table, [path], ["The table has a row for each region of each scan."], regions)
    twin = path.with_name(_SIDE_IN_NAME.sub(lambda side: _OTHER_SIDE[side[0]], path.name))
    if options.both_hemispheres is not False and twin != path and len(_sides(table)) == 1 and twin.is_file():
        note = f"The other hemisphere was read from {twin.name}."
        return RegionalTable(
            _pair(table, _read(twin, options), options), [path, twin], [note], is_paired=True
        )
    if options.both_hemispheres and len(_sides(table)) == 1:
        raise table.error(
            "it holds one hemisphere. Put the other's table beside it, with rh for lh in its name."
        )
    return RegionalTable(table, [path])


def _read(path: Path, options: CohortOptions) -> Table:
    named = filter(None, options.columns.model_dump().values())
    known = [*HEADER_NAMES, *_TOOLS_NAMES, *REGION_COLUMNS, *target_names(options), *named]
    return read_table(path, known, options.tables)


def _sides(table: Table) -> set[str]:
    return {parse_any_region(column, name).side for column, name in table.header.items()} - {BOTH}


def _pair(table: Table, twin: Table, options: CohortOptions) -> Table:
    """Join the two hemispheres' tables by scan, in whatever order each lists them."""
    ours, theirs = (_scans(Records(one, options.columns.roles, "columns")) for one in (table, twin))
    for one, scans, other, others in ((table, ours, twin, theirs), (twin, theirs, table, ours)):
        if (alone := ~scans.isin(others)).any():
            problem = f"this scan is not in {other.path.name}. Give both hemispheres the same scans."
            raise one.error(problem, row=alone.idxmax())
    order = pd.Series(theirs.index, theirs)[ours]
    added = [column for column, name in twin.header.items() if name not in table.header.values()]
    added = [column for column in added if twin.looks_numeric(column) and not names_an_identifier(column)]
    for column in added:
        twin.numbers(column)  # so that a bad cell is reported in its own file
    columns = [(name, table.text(column)) for column, name in table.header.items()]
    return table.rebuilt(
        [*columns, *((twin.header[one], twin.text(one)[order]) for one in added)], table.rows
    )


def _scans(records: Records) -> pd.Series:
    """Name each row by its person and time, and its place among the rows that share them."""
    if records.id_column is None:
        raise records.table.error("no column names the person. Name it with `columns.id`.")
    parts = pd.DataFrame({"key": records.key, "day": records.day, **records.visits}).astype("str").fillna("")
    names = parts.agg("|".join, axis=1)
    return names + "|" + names.groupby(names).cumcount().astype("str")
