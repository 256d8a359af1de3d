"""Which columns are the features, and which sets they form."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.atlas import READABLE
from alzmodels.braak.reading.labels import describe_columns, nearest_region, region_label
from alzmodels.braak.reading.region_names import BOTH, PET_MEASURES, Measure, parse_regions, words_of
from alzmodels.braak.reading.regions import Regions, find_regions, listed, stage_lists
from alzmodels.braak.reading.tracers import AMYLOID, FAMILIES, TAU
from alzmodels.cohorts import layouts
from alzmodels.cohorts.identifiers import names_an_identifier
from alzmodels.cohorts.records import Records
from alzmodels.errors import suggest
from alzmodels.tables import Table, name_key

MAX_FEATURES = 1000

_BOOKKEEPING = {
    name_key(name)
    for names in (layouts.HEADER_NAMES, layouts.VISITS, layouts.YEARS, layouts.QC_COLUMNS, layouts.MMSE)
    for name in names
}
_LARGEST_RATIO = 50  # no SUVR or DVR comes near
_UNIT_GAP, _MIN_UNIT_FEATURES, _MIN_UNIT_SCANS = 4, 3, 10


@dataclass(frozen=True)
class Features:
    """The features of every row of the regional table.

    Attributes
    ----------
    sources
        The table's columns behind each feature.
    measure
        What known regions were measured in. None for features taken as they are.
    volumes
        Each region's mean volume, where the table has them all: its weight in a stage's mean.
    labels
        Each feature's name for a reader, such as "Left inferior temporal".
    places
        For features that have one, the nearest FreeSurfer region, and left, right or both.
    families
        The features of amyloid and those of tau, where the tables have both. Each is also a set.
    """

    values: pd.DataFrame
    sources: dict[str, list[str]]
    sets: dict[str, list[str]]
    notes: list[str]
    measure: str | None = None
    volumes: dict[str, float] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    places: dict[str, tuple[str, str]] = field(default_factory=dict)
    families: dict[str, list[str]] = field(default_factory=dict)


def read_features(
    scans: Records,
    taken: Collection[str],
    usable: pd.Series,
    options: CohortOptions,
    learnt: Collection[str] = (),
    declared: Collection[str] = (),
) -> Features:
    """Read the columns that ``features`` matches, or else the regions. Nothing else is ever a feature.

    Parameters
    ----------
    taken
        The columns that serve another purpose.
    usable
        The scans that are not excluded.
    learnt
        A saved model's features. Where it took columns as they were, these are read again.
    declared
        Columns that are known to be regions, whatever their names.
    """
    table = scans.table
    columns = [column for column in table.columns if column not in taken]
    if options.features is not None:
        matching = _matching(options.features, {column: table.header[column] for column in columns})
        if not matching:
            raise table.error(f"`features` matches no column. {table.suggest(options.features)}")
        return _read_columns(scans, matching, options)
    keys = set(map(name_key, learnt))
    as_learnt = [column for column in columns if name_key(column) in keys]
    known_atlas = bool(keys) and set(learnt) <= READABLE.keys()
    if keys and len(as_learnt) >= len(keys) and not known_atlas and options.measure is None:
        return _read_columns(scans, as_learnt, options)
    columns = [column for column in columns if not _is_bookkeeping(table.header[column])]
    regions, notes = find_regions(table, columns, usable.to_numpy(), options, known_atlas)
    if declared and not regions:
        return _read_columns(scans, list(declared), options)
    if not regions:
        raise table.error(
            "the columns do not name the regions of a known atlas, or a measure such as SUVR or thickness. "
            "Choose the features with `features`, a regular expression such as features=^roi_. The table "
            "needs a row for each scan, and a column for each region or one that names it."
        )
    by_family = {family: _read_regions(scans, found) for family, found in regions.items()}
    features = by_family.get(None) or side_by_side(by_family[AMYLOID], by_family[TAU])
    return replace(features, notes=notes)


def side_by_side(amyloid: Features, tau: Features) -> Features:
    """Return both families as one, each feature named after its own: ``precuneus_tau``."""
    both = {AMYLOID: amyloid, TAU: tau}

    def joined(field: str) -> dict[str, Any]:
        return {
            f"{name}_{family}": value
            for family in both
            for name, value in getattr(both[family], field).items()
        }

    families = {family: [f"{name}_{family}" for name in both[family].values] for family in both}
    stages = {
        stage: [f"{name}_{family}" for family in both for name in both[family].sets.get(stage, ())]
        for stage in amyloid.sets | tau.sets
    }
    return Features(
        pd.DataFrame(joined("values")),
        joined("sources"),
        stages | families,
        [*amyloid.notes, *(f"Tau: {note}" for note in tau.notes)],
        None if amyloid.measure is None else f"{amyloid.measure}+{tau.measure}",
        joined("volumes") if amyloid.volumes and tau.volumes else {},
        {name: f"{label} ({name.rpartition('_')[2]})" for name, label in joined("labels").items()},
        joined("places"),
        families,
    )


def with_own_sets(features: Features, table: Table, options: CohortOptions) -> Features:
    """Add the sets that ``feature_sets`` defines."""
    names, sets = {name: name for name in features.values}, dict(features.sets)
    for name, pattern in options.feature_sets.items():
        sets[name] = _matching(pattern, names)
        if not sets[name]:
            raise table.error(f"`feature_sets.{name}` matches no feature. {suggest(pattern, names)}")
    return replace(features, sets=sets)


def _is_bookkeeping(name: str) -> bool:
    return name_key(name) in _BOOKKEEPING or names_an_identifier(name)


def check_one_unit(table: Table, features: Features, usable: pd.Series) -> None:
    """Refuse scans that are several times all the others in most features, with none in between."""
    values = features.values[usable].dropna(how="all")
    logs = np.log(values.loc[:, values.min() > 0])
    if logs.shape[1] < _MIN_UNIT_FEATURES or len(logs) < _MIN_UNIT_SCANS:
        return
    level = (logs - logs.median()).median(axis=1).dropna().sort_values()
    gaps = np.diff(level)
    odd, usual = sorted((level.iloc[: gaps.argmax() + 1], level.iloc[gaps.argmax() + 1 :]), key=len)
    if gaps.max() > max(np.log(_UNIT_GAP), np.ptp(usual)):
        row = odd.index.min()
        raise table.error(
            f"the features of {len(odd)} of {len(level)} scans, from this one on, are on another scale than "
            "the rest. Give every scan the same unit, or delete those rows.",
            features.sources[logs.loc[row].dropna().index[0]][0],
            row,
        )


def _matching(pattern: str, names: dict[str, str]) -> list[str]:
    return [column for column, name in names.items() if re.search(pattern, name, re.IGNORECASE)]


def _check_count(table: Table, features: Collection[str]) -> None:
    if len(features) > MAX_FEATURES:
        raise table.error(f"more than {MAX_FEATURES:,} features, the limit. Narrow them with `features`.")


def _read_columns(scans: Records, columns: list[str], options: CohortOptions) -> Features:
    _check_count(scans.table, columns)
    numbers = {
        column: values
        for column in sorted(columns, key=name_key)
        if (values := scans.numbers_unless_text(column)) is not None
    }
    if not numbers:
        raise scans.table.error("none of the features' columns holds numbers. Choose them with `features`.")
    text = [column for column in columns if column not in numbers]
    header = {column: scans.table.header[column] for column in numbers}
    regions = parse_regions(header)
    sets = {
        stage: [found.column for found in regions if found.region in members]
        for stage, members in stage_lists(options).items()
    }
    mostly_staged = 2 * sum(map(len, sets.values())) > len(numbers)
    families = {
        family: [column for column, name in header.items() if family in map(FAMILIES.get, words_of(name))]
        for family in (AMYLOID, TAU)
    }
    if not all(families.values()) or sum(map(len, families.values())) != len(numbers):
        families = {}
    labels, places = describe_columns(header)
    return Features(
        pd.DataFrame(numbers),
        {column: [column] for column in numbers},
        (sets if mostly_staged else {}) | families,
        [f"Columns of text, which are not features: {listed(text)}."] if text else [],
        labels=labels,
        places=places,
        families=families,
    )


def _read_regions(scans: Records, regions: Regions) -> Features:
    _check_count(scans.table, regions.parts)
    values, volumes, labels, places = {}, {}, {}, {}
    for region, parts in regions.parts.items():
        sides = np.column_stack(
            [_read_part(scans, [one.column for one in part], regions.measure) for part in parts]
        )
        weights = np.ones(sides.shape)
        if region in regions.volumes:
            sizes = pd.concat(map(scans.numbers, regions.volumes[region]), axis=1)
            if (usual := sizes.where(sizes > 0).mean()).notna().all():
                weights, volumes[region] = sizes.where(sizes > 0).fillna(usual).to_numpy(), float(usual.sum())
        values[region] = np.average(sides, axis=1, weights=weights)  # missing where either side is
        side, *others = {part[0].side for part in parts}
        labels[region] = region_label(region, BOTH if others else side)
        if nearest := nearest_region(region):
            places[region] = (nearest, BOTH if others else side)
    return Features(
        pd.DataFrame(values, index=scans.table.rows),
        {region: [one.column for part in parts for one in part] for region, parts in regions.parts.items()},
        {stage: [name for name in names if name in values] for stage, names in regions.stages.items()},
        [],
        "_".join(regions.measure),
        volumes if len(volumes) == len(values) else {},
        labels,
        places,
    )


def _read_part(scans: Records, columns: list[str], measure: Measure) -> pd.Series:
    """Read one side of a region. Versions of a tool name some differently, and each fills its own column."""
    pet_measure = next((word for word in PET_MEASURES if word in measure), None)
    first, *others = (_read_region(scans, column, pet_measure) for column in columns)
    for other in others:
        if (differs := (first * other != 0) & ((first - other).abs() > 0)).any():
            problem = (
                f"{scans.table.describe(columns[0])} names the same region, with other values. Delete one."
            )
            raise scans.table.error(problem, str(other.name), differs.idxmax())
        first = first.mask(first.isna() | (first.eq(0) & other.notna()), other)
    return first


def _read_region(scans: Records, column: str, pet_measure: str | None) -> pd.Series:
    values = scans.numbers(column)
    if pet_measure is None:  # a thickness or volume of zero, far from all others, is a failed segmentation
        if not (zero := values.eq(0)).any():
            return values
        return scans.without_codes(values, zero & (values[~zero].min() > 2 * values[~zero].std()))
    if "bp" in pet_measure:
        values += 1  # a DVR is the binding potential plus one
    if (wrong := values > _LARGEST_RATIO).any():
        problem = "expected a ratio to the reference region, near 1. Check the unit and the decimal mark."
        raise scans.table.error(problem, column, wrong.idxmax())
    # A ratio of activities is positive, unless the whole column has been centred or logged.
    if not (impossible := values <= 0).any():
        return values
    return scans.without_codes(values, impossible & (values[~impossible].quantile(0.1) > 0.5))
