"""Reads a cohort's tables into one row per scan, with the reason for any scan's exclusion."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from alzmodels.braak.options import ALL, CohortOptions
from alzmodels.braak.reading import clinical
from alzmodels.braak.reading.curves import Frames, find_frames
from alzmodels.braak.reading.features import Features, check_one_unit, read_features
from alzmodels.braak.reading.outcome import is_diagnosis, read_outcome, target_names
from alzmodels.braak.reading.quality import read_tracers, unusable_scans
from alzmodels.cohorts import layouts
from alzmodels.cohorts.diagnoses import read_groups, read_other_causes
from alzmodels.cohorts.linking import Source, Tables
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import is_mmse
from alzmodels.errors import InputError

MAX_SCANS = 10_000
TABLE_ROLES = ("data", "clinical", "diagnoses", "demographics")


@dataclass(frozen=True)
class Scans:
    """Every scan in the regional table. All the frames are indexed by its row numbers.

    Attributes
    ----------
    records
        ``participant`` as written, the ``person`` that it means, ``day``, ``group``, ``other_cause``,
        ``target``, and ``excluded``: the reason, or an empty string. For decline, ``years`` too.
    details
        Those of site, age, sex and education that are recorded, adjusted for or not.
    grouped_by
        How the groups were formed. None where there are none.
    matched
        How each scan found its outcome. None where that is in its own row.
    options
        The settings, with what was found filled in, so that they read another table the same way.
    classes
        The labels that a ``target`` of 0 and of 1 stand for. None for a score.
    follow_up
        For decline, the ``person``, ``years`` and ``target`` of every visit, on the scans' clock.
    """

    records: pd.DataFrame
    features: Features
    details: pd.DataFrame
    covariates: pd.DataFrame
    target: str
    id_column: str | None
    grouped_by: str | None
    matched: str | None
    from_curves: bool
    notes: list[str]
    options: CohortOptions
    classes: tuple[str, str] | None = None
    follow_up: pd.DataFrame | None = None

    @property
    def inputs(self) -> dict[str, list[Path]]:
        return {role: [path] for role in TABLE_ROLES if (path := getattr(self.options, role))}


def exclude(excluded: pd.Series, reasons: dict[str, pd.Series]) -> pd.Series:
    """Give each row that has no reason for exclusion yet the first of ``reasons`` that applies."""
    for reason, rows in reasons.items():
        excluded = excluded.mask(excluded.eq("") & rows.reindex(excluded.index, fill_value=False), reason)
    return excluded


def read_scans(options: CohortOptions, *, need_target: bool = True) -> Scans:
    """Read the regional table, and match each scan to its outcome, group and covariates."""
    if options.data is None:
        raise InputError("`data` must name a regional table.")
    paths, names = {role: getattr(options, role) for role in TABLE_ROLES}, target_names(options)
    tables = Tables(
        paths, options.columns.model_dump(), "columns", names, options.tables, options.window_days
    )
    scans = tables.main
    fix = "Name the outcome with `target`, or its table with `clinical`."
    target = tables.require(*names, fix=fix) if need_target else tables.find(*names)
    tracers = read_tracers(scans)
    details = clinical.read_person_details(tables, options)
    known = details if tracers is None else details.assign(tracer=tracers)
    covariates = clinical.choose_covariates(tables, known, options)
    outcome = read_outcome(tables, target, options, training=need_target)
    found = {"adjust_for": tuple(covariates), "tracer": options.tracer or _present(tracers)}
    # A diagnosis can be predicted only across the groups. They are then described, and select nobody.
    across = target is not None and outcome.classes and is_diagnosis(target.column) and options.group is None
    studied = ALL if across or not (need_target or options.group) else options.group
    grouping = read_groups(tables, studied, None if across else target, options.method == "paper")
    groups, grouped_by = grouping or (None, None)
    other_causes = read_other_causes(tables)
    unusable = unusable_scans(scans, tracers, options)
    if outcome.classes:
        unusable["in neither of the two classes"] = outcome.in_neither
        found |= {"classes": outcome.classes, "group": ALL if across else options.group}
    person = scans.key if scans.is_adni else scans.person.str.casefold()
    records = pd.DataFrame(
        {
            "participant": scans.identifier,
            "person": person,
            "day": float("nan") if scans.day is None else scans.day,
            "group": "" if groups is None else groups.fillna(""),
            "other_cause": False if other_causes is None else other_causes,
            "target": outcome.values,
            "excluded": exclude(pd.Series("", scans.table.rows), unusable),
        }
    )
    follow_up = outcome.follow_up
    if follow_up is not None:
        records["years"] = outcome.years
        people = follow_up["key"].map(person.groupby(scans.key).first())
        follow_up = follow_up.assign(person=people)[["person", "years", "target"]].reset_index(drop=True)
    frames = find_frames(scans.table, options.logan)
    features = read_features(scans, _taken(scans, target, frames, options), names[0], options)
    scan = _number_scans(scans, tracers)
    if frames:
        features = replace(features, values=frames.dvrs(features.values, scan))
    rows = features.values.index
    if len(rows) > MAX_SCANS:
        raise scans.table.error(f"more than {MAX_SCANS:,} scans, the limit. Analyse a part of them.")
    records = records.loc[rows]
    if target and target.records is scans:
        far = _far_visits(scans, records, scan, options.window_days)
        records["excluded"] = exclude(records["excluded"], far)
    records = _mark_duplicates(scans, records, scan, features.values)
    if need_target:  # a saved model knows its own scale, and withholds such scans one by one
        check_one_unit(scans.table, features, records["excluded"].eq(""))
    return Scans(
        records,
        features,
        details.loc[rows],
        covariates.loc[rows],
        "MMSE" if is_mmse(names[0]) else target.column if target else names[0],
        scans.id_column,
        grouped_by,
        outcome.matched,
        frames is not None,
        _notes(
            tables, options, frames, knows_tracer=tracers is not None, knows_cause=other_causes is not None
        ),
        options.model_copy(update=found | {"measure": features.measure or None}),
        outcome.classes,
        follow_up,
    )


def _present(tracers: pd.Series | None) -> tuple[str, ...] | None:
    return None if tracers is None else tuple(tracers.dropna().unique())


def _taken(scans: Records, target: Source | None, frames: Frames | None, options: CohortOptions) -> set[str]:
    """Return the regional table's columns that have a role, and so cannot be features."""
    names = [*options.columns.model_dump().values(), target and target.column]
    usual = (*layouts.SITES, *layouts.AGES, *layouts.SEXES)
    names += usual if options.adjust_for is None else options.adjust_for
    found = {scans.table.header[column] for name in names if name and (column := scans.table.find(name))}
    taken = {column for column, name in scans.table.header.items() if name in found}  # a repeated name too
    return {*taken, *filter(None, [scans.id_column]), *(frames.columns if frames else ())}


def _number_scans(scans: Records, tracers: pd.Series | None) -> pd.Series:
    """Give rows of the same person, time and tracer the same number."""
    keys = {"person": scans.person, "day": scans.day, "visit": scans.visit, "tracer": tracers}
    return pd.DataFrame(keys).groupby(list(keys), dropna=False).ngroup()


def _far_visits(
    scans: Records, records: pd.DataFrame, scan: pd.Series, window_days: int
) -> dict[str, pd.Series]:
    """Match scans to visits in a merged table, where a scan may stand beside each of a person's visits."""
    if (offset := scans.days_to_own_visit) is None:
        return {}
    offset = offset[records.index[records["target"].notna() & records["excluded"].eq("")]]
    distance = (offset + 0.25).abs()  # of two as near, the earlier
    beaten = distance > distance.groupby(scan).transform("min")
    unscored = records["target"].isna() & scan[records.index].duplicated(keep=False)
    reasons = {f"a visit more than {window_days} days from the scan": offset.abs() > window_days}
    return reasons | {
        "the scan has a nearer visit in another row": beaten,
        "no outcome at this visit": unscored,
    }


def _mark_duplicates(
    scans: Records, records: pd.DataFrame, scan: pd.Series, values: pd.DataFrame
) -> pd.DataFrame:
    """Refuse two scans at one time. In a table without times, only an exact copy is a duplicate."""
    usable = records[records["excluded"].eq("")]
    timed = usable["day"].notna()
    if scans.visit is not None:
        timed |= scans.visit[usable.index].notna()
    if scans.id_column and (twice := timed & scan[usable.index].duplicated()).any():
        first = scan[usable.index].eq(scan[twice.idxmax()]).idxmax()
        problem = f"a duplicate scan: row {first} has the same person and time. Delete one of the two."
        raise scans.table.error(problem, scans.id_column, twice.idxmax())
    whole = pd.concat([scan, records["target"], values], axis=1, ignore_index=True).loc[usable.index]
    return records.assign(
        excluded=exclude(records["excluded"], {"a copy of an earlier row": whole.duplicated()})
    )


def _notes(
    tables: Tables, options: CohortOptions, frames: Frames | None, *, knows_tracer: bool, knows_cause: bool
) -> list[str]:
    notes = []
    if coded := [f"{column} ({count})" for table in tables.all for column, count in table.coded.items()]:
        notes.append(f"Codes and impossible values read as missing: {', '.join(coded)}.")
    if frames:
        notes.append(
            f"DVRs are reference Logan slopes from {options.logan.start_minutes:g} minutes on, against "
            f"{', '.join(frames.reference_columns)}."
        )
    if options.tracer and not knows_tracer:
        notes.append("No column says which tracer each scan used, so `tracer` excluded no scan.")
    if not knows_cause:
        notes.append("The tables record no cause of impairment, so nobody was excluded for having another.")
    return notes
