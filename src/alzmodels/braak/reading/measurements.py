"""What one regional table measured in each scan, and which of its scans cannot be used."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from alzmodels.braak.options import CohortOptions, Names
from alzmodels.braak.reading.curves import find_frames
from alzmodels.braak.reading.features import Features, read_features
from alzmodels.braak.reading.regional_table import RegionalTable
from alzmodels.braak.reading.tracers import AMYLOID, TAU, TRACER_COLUMNS, family_of, read_tracers, tracer_name
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import failed_scans
from alzmodels.privacy import SMALLEST_GROUP

MAX_SCANS = 10_000


@dataclass(frozen=True)
class Measurements:
    """Series by the table's row. With time-activity curves, ``features`` has only each scan's first row.

    Attributes
    ----------
    scan
        The same number for rows of one person, time and tracer.
    unusable
        For each reason, in the order of precedence, the rows that it excludes.
    are_dvrs
        Whether the features were computed by Logan's method.
    """

    features: Features
    tracers: pd.Series | None
    scan: pd.Series
    unusable: dict[str, pd.Series]
    are_dvrs: bool

    @property
    def usable(self) -> pd.Series:
        return ~pd.DataFrame(self.unusable).any(axis=1)

    @property
    def tracer_names(self) -> Names:
        return () if self.tracers is None else tuple(self.tracers.dropna().unique())


def read_measurements(
    scans: Records,
    regional: RegionalTable,
    taken: set[str],
    options: CohortOptions,
    learnt: Collection[str] = (),
) -> Measurements:
    """Read the features. ``taken`` and ``learnt`` are as for `read_features`."""
    tracers = read_tracers(scans)
    unusable = {"no identifier": scans.person.isna(), "failed quality control": failed_scans(scans)}
    if tracers is not None:
        unusable["another tracer, or none recorded"] = _other_tracers(scans, tracers, options.tracer)
    keys = {"person": scans.person, "day": scans.day, "visit": scans.visit, "tracer": tracers}
    scan = pd.DataFrame(keys).groupby(list(keys), dropna=False).ngroup()
    usable = ~pd.DataFrame(unusable).any(axis=1)
    frames = find_frames(scans.table, options)
    if frames:
        taken = taken | set(frames.columns)
        options = options.model_copy(update={"measure": None}) if frames.as_suvr else options
    if (scan.nunique() if frames else len(scan)) > MAX_SCANS:
        raise scans.table.error(f"more than {MAX_SCANS:,} scans, the limit. Analyse a part of them.")
    features = read_features(scans, taken, usable, options, learnt, regional.regions)
    features = replace(features, notes=[*regional.notes, *features.notes])
    if frames:
        features = replace(
            features,
            values=frames.ratios(features.values, scan, usable),
            measure="suvr" if frames.as_suvr else features.measure,
            notes=[frames.method, *features.notes],
        )
    return Measurements(features, tracers, scan, unusable, frames is not None and not frames.as_suvr)


def _other_tracers(scans: Records, tracers: pd.Series, chosen: Names | None) -> pd.Series:
    present = sorted(tracers.dropna().unique())
    wanted = [tracer_name(name) for name in chosen or ()]
    if {AMYLOID, TAU} <= set(map(family_of, wanted)):
        problem = "amyloid and tau cannot be pooled. To set them side by side, name this table as `tau` too."
        raise scans.table.error(problem, scans.table.find(*TRACER_COLUMNS))
    if (len(present) > 1 and not wanted) or not set(wanted) <= set(present):
        # Any other cell may be a note about one person.
        people = scans.person.groupby(tracers).nunique()
        named = [name for name in present if family_of(name) or people[name] >= SMALLEST_GROUP]
        strange = tracers[tracers.notna() & ~tracers.isin(named)]
        listed = named if strange.empty else [*named, f"others, first in row {strange.index[0]}"]
        example = f", as in tracer={named[0]}" if named else ""
        raise scans.table.error(
            f"the scans' tracers are {', '.join(listed)}, and values of different tracers are not "
            f"comparable. Set `tracer` to one of them{example}.",
            scans.table.find(*TRACER_COLUMNS),
        )
    return ~tracers.isin(wanted or present)
