"""Tables with a row for each region of each scan, turned into one row for each scan."""

import re

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.curves import FRAME_STARTS
from alzmodels.braak.reading.outcome import target_names
from alzmodels.braak.reading.region_names import parse_regions
from alzmodels.braak.reading.tracers import read_tracers
from alzmodels.cohorts import layouts
from alzmodels.cohorts.labels import plain_labels
from alzmodels.cohorts.records import Records
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.tables import Table, name_key

REGION_COLUMNS = (
    "region",
    "region_name",
    "roi",
    "roi_name",
    "StructName",
    "structure",
    "parcel",
    "label_name",
)

_NUMBERS_A_REGION = re.compile("index|id$|label|number|code")
_OF_PEOPLE = (*layouts.DIAGNOSES, *layouts.CDRS, *layouts.SITES, *layouts.AGES, *layouts.SEXES)
_PLAIN_VALUES = {"value", "val", "mean"}
_MOST_QUALIFIERS, _LEAST_REGIONS, _MOST_COLUMNS = 12, 5, 2000


def widen(table: Table, options: CohortOptions) -> tuple[Table, list[str]] | None:
    """Return the wide table, and its regions' columns where each has only one. None if it is wide already.

    Each scan keeps the number of its first row.
    """
    if not (column := _region_column(table, options)):
        return None
    records, region = Records(table, options.columns.roles, "columns"), table.text(column)
    if records.id_column in (None, column):
        if (
            len(table) < 2 * region.nunique()
            or len(parse_regions({name: name for name in region.dropna()})) < 2
        ):
            return None
        raise table.error("the rows are regions, and no column names the person. Name it with `columns.id`.")
    keys = {"who": records.identifier, "day": records.day, "tracer": read_tracers(records), **records.visits}
    keys["frame"] = table.text(start) if (start := table.find(*FRAME_STARTS)) else None
    scan = pd.DataFrame(keys).groupby(list(keys), dropna=False, sort=False).ngroup()
    if region.groupby(scan).nunique().median() < 2 and not options.columns.region:
        return None
    for name, cells in ((records.id_column, records.identifier), (column, region)):
        if cells.isna().any():
            raise table.error(
                "the cell is empty. Fill it in, or delete the row.", name, cells.isna().idxmax()
            )
    others = {name: table.text(name) for name in table.columns if name != column}
    varying = [
        name for name, cells in others.items() if plain_labels(cells).groupby(scan).nunique().max() > 1
    ]
    numeric = [name for name in varying if table.looks_numeric(name)]
    names = _qualified(region, scan, [others[name] for name in varying if name not in numeric])
    if (twice := pd.concat([scan, names], axis=1).duplicated()).any():
        problem = (
            "this scan has the region in an earlier row too. Delete one, or if they are two scans, add a "
            "'date' or 'visit' column."
        )
        raise table.error(problem, column, twice.idxmax())
    for name in filter(None, map(table.find, (*_OF_PEOPLE, *target_names(options)))):
        if name in varying:
            labels = plain_labels(others[name])
            differs = labels.notna() & (labels != labels.groupby(scan).transform("first"))
            raise table.error(
                "an earlier row of this scan has another value. Correct one.", name, differs.idxmax()
            )
    names = _without_strays(names, records.identifier)
    measures = [name for name in numeric if not _NUMBERS_A_REGION.search(name_key(name))]
    if not measures or len(measures) * names.nunique() > _MOST_COLUMNS * 5:
        raise table.error("expected a few columns of numbers beside the regions' names.", column)
    regional: dict[str, pd.Series] = {}
    for measure in measures:
        table.numbers(measure)  # so that a bad cell is reported in its own row
        suffix = "" if name_key(measure) in _PLAIN_VALUES else f"_{table.header[measure]}"
        wide = others[measure].set_axis(pd.MultiIndex.from_arrays([scan, names])).unstack()
        regional |= {f"{name}{suffix}": cells for name, cells in wide.items()}
    of_scan = [
        (table.header[name], others[name].groupby(scan).first()) for name in others if name not in varying
    ]
    wide_table = table.rebuilt([*of_scan, *regional.items()], scan.drop_duplicates().index)
    return wide_table, list(regional) if len(measures) == 1 else []


def _region_column(table: Table, options: CohortOptions) -> str | None:
    if options.columns.region:
        return table.require(options.columns.region, fix="Correct `columns.region`.")
    if len(parse_regions(table.header)) >= _LEAST_REGIONS:
        return None
    for column in table.columns:
        if not table.looks_numeric(column, rows=50):
            names = table.text(column).dropna().unique()[:_MOST_COLUMNS]
            known = len(parse_regions({name: name for name in names}))
            if known >= _LEAST_REGIONS or (known > 1 and 2 * known >= len(names)):
                return column
    return table.find(*REGION_COLUMNS)


def _qualified(names: pd.Series, scan: pd.Series, words: list[pd.Series]) -> pd.Series:
    """Add to each region's name the words, such as its hemisphere or measure, that tell its rows apart."""

    def distinct(names: pd.Series) -> int:
        return int(names.groupby(scan).nunique().sum())

    for cells in sorted(words, key=pd.Series.nunique):
        longer = (names + "_" + cells).fillna(names)
        if cells.nunique() <= _MOST_QUALIFIERS and distinct(longer) > distinct(names):
            names = longer
    return names


def _without_strays(names: pd.Series, people: pd.Series) -> pd.Series:
    """Name a strange cell that few people have by its row: as a column's name it would be quoted."""
    holders = people.groupby(names).nunique()
    rare = set(holders.index[holders < min(SMALLEST_GROUP, people.nunique() / 2)])
    if not rare:
        return names
    regions = parse_regions({name: name for name in holders.index})
    usual_measures = {region.measure for region in regions if region.column not in rare}
    strays = rare - {region.column for region in regions if region.measure in usual_measures}
    firsts = names[names.isin(strays)].drop_duplicates()
    return names.map({name: f"unknown_in_row_{row}" for row, name in firsts.items()}).fillna(names)
