"""Finds a table's regional columns, and joins each region's hemispheres and spellings."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading import atlas
from alzmodels.braak.reading.atlas import SPELLINGS, Stages
from alzmodels.braak.reading.measures import Offer, choose_measures, measure_name
from alzmodels.braak.reading.region_names import (
    BOTH,
    Measure,
    RegionColumn,
    muse_region,
    parse_any_region,
    parse_regions,
)
from alzmodels.errors import InputError, suggest
from alzmodels.tables import Table, name_key

_LEAST_REGIONS, _WHOLE_ATLAS = 5, 30
_MOST_NAMES_LISTED = 100
_ANATOMY = re.compile("front|temp|pariet|occip|cing|gyrus|sulc|cortex|lobe|insul|opercul|orbit|planum|pole")
# Reference regions, tissue that is not grey matter, and averages over the brain.
_NOT_A_TARGET = re.compile(
    "cerebel|cbl|vermis|brain.?stem|pons|white|ventric|ventral.?dc|csf|vessel|choroid|chiasm|hypointens|unknown"
    "|summary|global|composite|centil|cortmean|meanthick|cortexvol|skull|extracerebral|reference"
    "|(?<![a-z])(wm|cc|ref|vent|air)(?![a-z])"
)

Parts = list[list[RegionColumn]]
"""The parts of a region to average, such as its two sides, each with every column that names it."""


@dataclass(frozen=True)
class Regions:
    """One measure's regions, and the columns of their volumes where the table has them."""

    measure: Measure
    parts: dict[str, Parts]
    volumes: dict[str, list[str]]
    stages: Stages


def stage_lists(options: CohortOptions, built_in: Stages = atlas.NAMED_STAGES) -> Stages:
    """Return the user's stages, with their regions' names made standard, or else ``built_in``."""
    if options.stages is None:
        return built_in
    for stage, names in options.stages.items():
        for name in names:
            if name_key(name) not in SPELLINGS:
                raise InputError(f"`stages.{stage}`: '{name}' is no known region. {suggest(name, SPELLINGS)}")
    return {
        stage: tuple(SPELLINGS[name_key(name)] for name in names) for stage, names in options.stages.items()
    }


def find_regions(
    table: Table, candidates: Collection[str], usable: np.ndarray, options: CohortOptions, known_atlas: bool
) -> tuple[dict[str | None, Regions], list[str]]:
    """Return the regions by family (amyloid and tau, or None for one measure), and notes on what is unused.

    A table whose regions are of no known atlas gives the columns that name a measure, such as SUVR. One
    with neither gives nothing. ``known_atlas`` settles which it is, and the ``usable`` rows decide how
    complete each measure is.
    """
    header = {column: table.header[column] for column in candidates}
    parsed = parse_regions(header)
    muse = any(column.muse for column in parsed)
    aal = not muse and len(atlas.AAL_ONLY & {column.region for column in parsed}) >= _LEAST_REGIONS
    stages = stage_lists(options, atlas.MUSE_STAGES if muse else atlas.NAMED_STAGES)
    staged = list(dict.fromkeys(region for regions in stages.values() for region in regions))
    by_measure = _by_measure(parsed)
    wanted = [*staged, *atlas.DEEP_NUCLEI] if aal and options.stages is None else staged
    offers = {measure: found for measure, columns in by_measure.items() if (found := _join(columns, wanted))}
    widest = max(map(len, offers.values()), default=0)
    known = {
        part.column for measure in offers if 2 * len(offers[measure]) > widest for part in by_measure[measure]
    }
    numeric = [column for column in candidates if column in known or table.looks_numeric(column, rows=200)]
    targets = [column for column in numeric if not _NOT_A_TARGET.search(header[column].casefold())]
    named = [parse_any_region(column, header[column]) for column in targets]
    strangers = {
        part.region
        for part in named
        if part.column not in known and (part.names_a_measure or _ANATOMY.search(part.region))
    }
    # A few familiar names among many strange ones are another atlas, such as Destrieux's.
    if not (known_atlas or muse or options.stages) and widest < _WHOLE_ATLAS and 4 * len(strangers) > widest:
        by_measure = _by_measure(part for part in named if part.region)
        offers = {
            measure: _join(columns, sorted({column.region for column in columns}))
            for measure, columns in by_measure.items()
            if columns[0].names_a_measure
        }
        if 2 * widest <= max(map(len, offers.values()), default=0):
            stages = {}
    elif widest < _LEAST_REGIONS and not (offers and any(part.names_a_measure for part in named)):
        regional = known_atlas or 2 * len(parsed) >= len(targets) or options.measure or options.stages
        offers = offers if regional else {}
    if not offers:
        return {}, []
    rated = [_rate(table, measure, regions, usable) for measure, regions in offers.items()]
    chosen = {
        family: Regions(measure, offers[measure], _volumes(offers[measure], by_measure, measure), stages)
        for family, measure in choose_measures(table, rated, options).items()
    }
    expected = stage_lists(options, atlas.MUSE_STAGES if muse else {} if aal else atlas.BERKELEY_STAGES)
    return chosen, _notes(list(chosen.values()), rated, by_measure, expected if stages else {}, numeric)


def _by_measure(columns: Iterable[RegionColumn]) -> dict[Measure, list[RegionColumn]]:
    by_measure = defaultdict(list)
    for column in columns:
        by_measure[column.measure].append(column)
    return by_measure


def _join(columns: list[RegionColumn], regions: Iterable[str]) -> dict[str, Parts]:
    """Return each region's own bilateral column, or else its two sides, or else its MUSE members."""
    sides: dict[str, dict[str, list[RegionColumn]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        sides[column.region][column.side].append(column)

    def own(region: str) -> Parts:
        return [sides[region][BOTH]] if BOTH in sides[region] else list(sides[region].values())

    members = dict(atlas.MUSE_COMPOSITES.values()) if any(column.muse for column in columns) else {}
    joined = {
        region: own(region) or [part for label in members.get(region, ()) for part in own(muse_region(label))]
        for region in regions
    }
    return {region: parts for region, parts in joined.items() if parts}


def _rate(table: Table, measure: Measure, regions: dict[str, Parts], usable: np.ndarray) -> Offer:
    sampled = list(regions.values())[:: max(1, len(regions) // 20)]
    filled = [np.any([table.filled(found.column) for found in parts[0]], axis=0) for parts in sampled]
    return Offer(measure, len(regions), float(np.mean(filled, axis=0)[usable].sum()))


def _volumes(
    regions: dict[str, Parts], by_measure: dict[Measure, list[RegionColumn]], measure: Measure
) -> dict[str, list[str]]:
    volumes = {(found.region, found.side): found.column for found in by_measure.get(("volume",), ())}
    return {
        region: [volumes[part[0].region, part[0].side] for part in parts]
        for region, parts in regions.items()
        if measure != ("volume",) and all((part[0].region, part[0].side) in volumes for part in parts)
    }


def _notes(
    chosen: list[Regions],
    offers: list[Offer],
    by_measure: dict[Measure, list[RegionColumn]],
    expected: Stages,
    numeric: list[str],
) -> list[str]:
    """Account for every column of numbers that is not a feature."""
    regions = {region: parts for found in chosen for region, parts in found.parts.items()}
    members = {found.region for parts in regions.values() for part in parts for found in part}
    measures = [found.measure for found in chosen]
    fullest = max(offer.scans for offer in offers if offer.measure in measures)
    in_offers = {found.column for offer in offers for found in by_measure[offer.measure]}
    lists = {
        "Regions of the stage lists that the table lacks": [
            region for names in expected.values() for region in names if region not in regions
        ],
        "Regions found in one hemisphere only": [
            region
            for region, parts in regions.items()
            if {part[0].side for part in parts} in ({"left"}, {"right"})
        ],
        "Regions that are in no stage list, and were not used": sorted(
            {found.region for measure in measures for found in by_measure[measure]} - members - {*regions}
        ),
        "Measures in the table that were not used": [
            measure_name(offer.measure) + (" (often missing)" if offer.is_sparser_than(fullest) else "")
            for offer in offers
            if offer.measure not in measures
        ],
        "Other columns of numbers, which are features only if `features` names them": [
            column for column in numeric if column not in in_offers
        ],
    }
    return [f"{heading}: {listed(names)}." for heading, names in lists.items() if names]


def listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES_LISTED
    return ", ".join(names[:_MOST_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
