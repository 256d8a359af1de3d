"""Which columns are the features, and which sets they form."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.quality import TRACER_COLUMNS
from alzmodels.braak.reading.region_names import parse_regions, words_of
from alzmodels.braak.reading.regions import Regions, find_regions, stage_lists
from alzmodels.cohorts import layouts
from alzmodels.cohorts.identifiers import names_an_identifier
from alzmodels.cohorts.records import Records
from alzmodels.errors import suggest
from alzmodels.tables import Table, name_key

MAX_FEATURES = 1000

_NOT_FEATURES = {
    name_key(name)
    for names in (
        *(layouts.PERSON_IDS, layouts.ROW_IDS, layouts.DAYS, layouts.DATES, layouts.VISITS),
        *(layouts.MMSE, layouts.SITES, layouts.AGES, layouts.SEXES, layouts.EDUCATION),
        *(layouts.GROUPS, layouts.CDRS, layouts.MEMORY_BOXES, layouts.QC_COLUMNS),
        ("CDRSUM", "CDRSB", "sumbox", "orient", "judgment", "commun", "homehobb", "perscare", "dx1"),
        ("sitenum", *TRACER_COLUMNS, "index", "row", "Unnamed: 0", "LONIUID"),
    )
    for name in names
}
_COGNITIVE_SCORE = re.compile(r"(mmse|mmscore|moca|adas|adascog|cdr|cdrsb|faq|ravlt|m?pacc)\d*")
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
    """

    values: pd.DataFrame
    sources: dict[str, list[str]]
    sets: dict[str, list[str]]
    notes: list[str]
    measure: str | None = None
    volumes: dict[str, float] = field(default_factory=dict)


def read_features(scans: Records, taken: Collection[str], target: str, options: CohortOptions) -> Features:
    """Read the columns that ``features`` matches, or else the known regions, or else every other number.

    ``taken`` holds the columns that serve another purpose, and are never features.
    """
    table = scans.table
    columns = [column for column in table.columns if column not in taken]
    if options.features is None:
        columns = [column for column in columns if not _is_bookkeeping(table.header[column])]
        regions = find_regions(table, columns, options)
        if regions:
            features = _read_regions(scans, regions)
        else:
            akin = [column for column in columns if _is_akin(table.header[column], target)]
            features = _read_columns(scans, [column for column in columns if column not in akin], options)
            if akin:
                features.notes.append(
                    f"Named like the outcome or a cognitive test, so not features: {', '.join(akin)}."
                )
    else:
        matching = _matching(options.features, {column: table.header[column] for column in columns})
        if not matching:
            raise table.error(f"`features` matches no column. {table.suggest(options.features)}")
        features = _read_columns(scans, matching, options)
    names = {name: name for name in features.values}
    for name, pattern in options.feature_sets.items():
        features.sets[name] = _matching(pattern, names)
        if not features.sets[name]:
            raise table.error(f"`feature_sets.{name}` matches no feature. {suggest(pattern, names)}")
    return features


def _is_bookkeeping(name: str) -> bool:
    return name_key(name) in _NOT_FEATURES or names_an_identifier(name)


def _is_akin(name: str, target: str) -> bool:
    """Say whether a column is named like ``MMSE_z`` or ``ADAS13``, which would predict with no biology."""
    words, outcome = words_of(name), words_of(target)
    return (bool(outcome) and words[: len(outcome)] == outcome) or any(map(_COGNITIVE_SCORE.fullmatch, words))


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


def _read_columns(scans: Records, columns: list[str], options: CohortOptions) -> Features:
    if len(columns) > MAX_FEATURES:
        raise scans.table.error(
            f"more than {MAX_FEATURES:,} features, the limit. Narrow them with `features`."
        )
    numbers = {
        column: values
        for column in sorted(columns, key=name_key)
        if (values := scans.numbers_unless_text(column)) is not None
    }
    if not numbers:
        raise scans.table.error("none of the features' columns holds numbers. Choose them with `features`.")
    text = [column for column in columns if column not in numbers]
    regions = parse_regions({column: scans.table.header[column] for column in numbers})
    sets = {
        stage: [found.column for found in regions if found.region in members]
        for stage, members in stage_lists(options).items()
    }
    mostly_staged = 2 * sum(map(len, sets.values())) > len(numbers)
    return Features(
        pd.DataFrame(numbers),
        {column: [column] for column in numbers},
        sets if mostly_staged else {},
        [f"Columns of text, which are not features: {', '.join(text)}."] if text else [],
    )


def _read_regions(scans: Records, regions: Regions) -> Features:
    values, volumes = {}, {}
    for region, columns in regions.columns.items():
        parts = pd.concat([_read_region(scans, column, regions.pet_measure) for column in columns], axis=1)
        weights = np.ones(parts.shape)
        if region in regions.volumes:
            sizes = pd.concat(map(scans.numbers, regions.volumes[region]), axis=1)
            if (usual := sizes.where(sizes > 0).mean()).notna().all():
                weights, volumes[region] = sizes.where(sizes > 0).fillna(usual).to_numpy(), float(usual.sum())
        values[region] = np.average(parts, axis=1, weights=weights)  # missing where either side is
    measure = "_".join(regions.measure)
    return Features(
        pd.DataFrame(values, index=scans.table.rows),
        regions.columns,
        {stage: [name for name in names if name in values] for stage, names in regions.stages.items()},
        regions.notes,
        measure,
        volumes if len(volumes) == len(values) else {},
    )


def _read_region(scans: Records, column: str, pet_measure: str | None) -> pd.Series:
    values = scans.numbers(column)
    if pet_measure is None:  # a thickness or volume of zero, far from all others, is a failed segmentation
        others = values[values != 0]
        return scans.without_codes(values, values.eq(0) & (others.min() > 2 * others.std()))
    if pet_measure.endswith("bp"):
        values += 1  # a DVR is the binding potential plus one
    if (wrong := values > _LARGEST_RATIO).any():
        problem = "expected a ratio to the reference region, near 1. Check the unit and the decimal mark."
        raise scans.table.error(problem, column, wrong.idxmax())
    # A ratio of activities is positive, unless the whole column has been centred or logged.
    impossible = values <= 0
    return scans.without_codes(values, impossible & (values[~impossible].quantile(0.1) > 0.5))
