"""Chooses among the measures that a table has for its regions: one, or one of amyloid and one of tau."""

from dataclasses import dataclass

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.region_names import CORRECTED, PET_MEASURES, WHITE_MATTER, Measure, measure_of
from alzmodels.braak.reading.tracers import AMYLOID, FAMILIES, TAU, TRACERS, family_of, tracer_name
from alzmodels.tables import Table

_SPREADS_AND_SIZES = {"sd", "std", "stddev", "thicknessstd", "min", "max", "voxels", "nvoxels", "n", "z"}
_NEARLY_AS_COMPLETE = 0.9


@dataclass(frozen=True)
class Offer:
    """A measure, with how many ``regions`` have it, and in how many ``scans`` on average."""

    measure: Measure
    regions: int
    scans: float

    @property
    def tracers(self) -> set[str]:
        return {tracer_name(word) for word in self.measure if word in TRACERS}

    @property
    def family(self) -> str | None:
        return next((FAMILIES[word] for word in self.measure if word in FAMILIES), None)

    def is_sparser_than(self, scans: float) -> bool:
        return self.scans < _NEARLY_AS_COMPLETE * scans


def measure_name(measure: Measure) -> str:
    return "_".join(measure) or "unnamed"


def choose_measures(table: Table, offers: list[Offer], options: CohortOptions) -> dict[str | None, Measure]:
    """Return the measure under None, or where amyloid and tau stand side by side, one under each."""
    wanted = {tracer_name(name) for name in options.tracer or ()}
    families = {None, *map(family_of, wanted)}
    suited = [
        offer for offer in offers if not wanted or (offer.tracers <= wanted and offer.family in families)
    ]
    if options.measure is not None:
        suited = [offer for name in options.measure.split("+") for offer in _named(suited, name)]
    if not suited:
        known = ", ".join(measure_name(offer.measure) for offer in offers)
        raise table.error(f"no regional columns suit `measure` and `tracer`. The measures are: {known}.")
    by_family = {family: [offer for offer in suited if offer.family == family] for family in (AMYLOID, TAU)}
    if all(by_family.values()):
        return {family: _best(table, among) for family, among in by_family.items()}
    return {None: _best(table, suited)}


def _named(offers: list[Offer], name: str) -> list[Offer]:
    words = set() if name == measure_name(()) else set(measure_of(name))
    fitting = [offer for offer in offers if words <= {*offer.measure, offer.family}]
    return [offer for offer in fitting if set(offer.measure) - set(FAMILIES) == words] or fitting


def _best(table: Table, offers: list[Offer]) -> Measure:
    if len(tracers := set().union(*(offer.tracers for offer in offers))) > 1:
        found = ", ".join(sorted(tracers))
        raise table.error(f"the columns hold several tracers ({found}). Set `tracer` to one.")
    widest = max(offer.regions for offer in offers)

    def kind(offer: Offer) -> tuple[bool, ...]:
        words = set(offer.measure)
        is_level = WHITE_MATTER.isdisjoint(words) and _SPREADS_AND_SIZES.isdisjoint(words)
        return is_level, 2 * offer.regions > widest, not words.isdisjoint(PET_MEASURES)

    alike = [offer for offer in offers if kind(offer) == max(map(kind, offers))]
    fullest = max(offer.scans for offer in alike)

    def merit(offer: Offer) -> tuple[bool, int, bool]:
        rank = next((rank for rank, word in enumerate(PET_MEASURES) if word in offer.measure), 0)
        return not offer.is_sparser_than(fullest), -rank, not CORRECTED.isdisjoint(offer.measure)

    best = list(dict.fromkeys(offer.measure for offer in alike if merit(offer) == max(map(merit, alike))))
    if len(best) > 1:
        raise table.error(
            f"the regions come as {', '.join(map(measure_name, best))}. Choose one with `measure`."
        )
    return best[0]
