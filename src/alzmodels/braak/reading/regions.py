"""Chooses one regional measure from a table, and joins each region's hemispheres."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.atlas import (
    BERKELEY_STAGES,
    MUSE_COMPOSITES,
    MUSE_STAGES,
    NAMED_STAGES,
    SPELLINGS,
    Stages,
)
from alzmodels.braak.reading.quality import TRACERS, tracer_name
from alzmodels.braak.reading.region_names import BOTH, RegionColumn, measure_of, muse_region, parse_regions
from alzmodels.errors import InputError, suggest
from alzmodels.tables import Table, name_key

Measure = tuple[str, ...]

# Best first. The paper used DVRs, corrected for partial volume.
_PET_MEASURES = ("dvr", "fbp", "bp", "fsuvr", "suvr")
_CORRECTED = {"rsf", "pvc"}
_WHITE_MATTER = {"wm", "white"}


@dataclass(frozen=True)
class Regions:
    """The columns to average for each region, and those of their volumes where the table has them."""

    measure: Measure
    columns: dict[str, list[str]]
    volumes: dict[str, list[str]]
    stages: Stages
    notes: list[str]

    @property
    def pet_measure(self) -> str | None:
        return next((word for word in _PET_MEASURES if word in self.measure), None)


def stage_lists(options: CohortOptions, built_in: Stages = NAMED_STAGES) -> Stages:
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


def find_regions(table: Table, candidates: Collection[str], options: CohortOptions) -> Regions | None:
    """Return the staged regions among ``candidates``, or None where the table is not a regional one."""
    parsed = parse_regions({column: table.header[column] for column in candidates})
    muse = any(column.muse for column in parsed)
    stages = stage_lists(options, MUSE_STAGES if muse else NAMED_STAGES)
    staged = list(dict.fromkeys(region for regions in stages.values() for region in regions))
    by_measure: dict[Measure, list[RegionColumn]] = defaultdict(list)
    for column in parsed:
        by_measure[column.measure].append(column)
    offers = {measure: found for measure, columns in by_measure.items() if (found := _join(columns, staged))}
    widest = max(map(len, offers.values()), default=0)
    # A few familiar names among many strange ones are another atlas, such as Destrieux's.
    regional = widest >= 5 or (widest and 2 * len(parsed) >= len(candidates))
    if not (regional or options.measure or options.stages):
        return None
    measure = _choose_measure(table, offers, options)
    chosen = offers[measure]
    volumes = {(column.region, column.side): column.column for column in by_measure["volume",]}
    weighted = {
        region: [volumes[part.region, part.side] for part in parts]
        for region, parts in chosen.items()
        if measure != ("volume",) and all((part.region, part.side) in volumes for part in parts)
    }
    expected = stage_lists(options, MUSE_STAGES if muse else BERKELEY_STAGES)
    absent = [region for regions in expected.values() for region in regions if region not in chosen]
    one_sided = [
        region for region, parts in chosen.items() if {p.side for p in parts} in ({"left"}, {"right"})
    ]
    notes = [
        f"{heading}: {', '.join(names)}."
        for heading, names in (
            ("Regions of the stage lists that the table lacks", absent),
            ("Regions found in one hemisphere only", one_sided),
            (
                "Measures in the table that were not used",
                [_name(other) for other in offers if other != measure],
            ),
        )
        if names
    ]
    # Looked up by name, so that two columns of one name and different values are refused.
    columns = {
        region: [table.require(table.header[part.column]) for part in parts]
        for region, parts in chosen.items()
    }
    return Regions(measure, columns, weighted, stages, notes)


def _join(columns: list[RegionColumn], regions: Iterable[str]) -> dict[str, list[RegionColumn]]:
    """Return each region's own bilateral column, or else its two sides, or else its MUSE members."""
    sides: dict[str, dict[str, RegionColumn]] = defaultdict(dict)
    for column in columns:
        sides[column.region].setdefault(column.side, column)

    def own(region: str) -> list[RegionColumn]:
        return [sides[region][BOTH]] if BOTH in sides[region] else list(sides[region].values())

    members = dict(MUSE_COMPOSITES.values()) if any(column.muse for column in columns) else {}
    joined = {
        region: own(region) or [part for label in members.get(region, ()) for part in own(muse_region(label))]
        for region in regions
    }
    return {region: parts for region, parts in joined.items() if parts}


def _choose_measure(
    table: Table, offers: dict[Measure, dict[str, list[RegionColumn]]], options: CohortOptions
) -> Measure:
    if not offers:
        raise table.error("no column names a region of the stage lists. Choose the columns with `features`.")

    def tracers(measure: Measure) -> set[str]:
        return {tracer_name(word) for word in measure if word in TRACERS}

    wanted = {tracer_name(name) for name in options.tracer or ()}
    measures = [measure for measure in offers if not wanted or tracers(measure) <= wanted]
    if options.measure is not None:
        words = set(measure_of(options.measure))
        measures = [measure for measure in measures if words <= set(measure)]
        measures = [measure for measure in measures if set(measure) - set(TRACERS) == words] or measures
    if not measures:
        known = ", ".join(map(_name, offers))
        raise table.error(f"no regional columns suit `measure` and `tracer`. The measures are: {known}.")
    if len(found := set().union(*map(tracers, measures))) > 1:
        raise table.error(
            f"the columns hold several tracers ({', '.join(sorted(found))}). Set `tracer` to one."
        )
    widest = max(len(offers[measure]) for measure in measures)

    def merit(measure: Measure) -> tuple[bool, bool, int, bool]:
        rank = next((rank for rank, word in enumerate(_PET_MEASURES) if word in measure), len(_PET_MEASURES))
        grey = _WHITE_MATTER.isdisjoint(measure)
        return grey, 2 * len(offers[measure]) > widest, -rank, not _CORRECTED.isdisjoint(measure)

    best = [measure for measure in measures if merit(measure) == max(map(merit, measures))]
    if len(best) > 1:
        raise table.error(f"the regions come as {', '.join(map(_name, best))}. Choose one with `measure`.")
    return best[0]


def _name(measure: Measure) -> str:
    return "_".join(measure) or "unnamed"
