"""Reads a cohort's tables into one row per scan, with the reason for any scan's exclusion."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from alzmodels.braak.options import ALL, CohortOptions
from alzmodels.braak.reading import clinical
from alzmodels.braak.reading.features import Features, check_one_unit, with_own_sets
from alzmodels.braak.reading.measurements import read_measurements
from alzmodels.braak.reading.outcome import Outcome, is_diagnosis, read_outcome, target_names
from alzmodels.braak.reading.regional_table import read_regional_table
from alzmodels.braak.reading.tau import add_tau, options_by_family
from alzmodels.cohorts import layouts
from alzmodels.cohorts.diagnoses import read_groups, read_other_causes
from alzmodels.cohorts.linking import Source, Tables
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import is_mmse
from alzmodels.errors import InputError

_FURTHER_TABLES = ("clinical", "diagnoses", "demographics")
TABLE_ROLES = ("data", "tau", *_FURTHER_TABLES)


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
    files
        The files behind a regional table, by role.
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
    files: dict[str, list[Path]] = field(default_factory=dict)

    @property
    def inputs(self) -> dict[str, list[Path]]:
        return {role: [path] for role in TABLE_ROLES if (path := getattr(self.options, role))} | self.files


def exclude(excluded: pd.Series, reasons: dict[str, pd.Series]) -> pd.Series:
    """Give each row that has no reason for exclusion yet the first of ``reasons`` that applies."""
    for reason, rows in reasons.items():
        excluded = excluded.mask(excluded.eq("") & rows.reindex(excluded.index, fill_value=False), reason)
    return excluded


def read_scans(options: CohortOptions, *, need_target: bool = True, learnt: Collection[str] = ()) -> Scans:
    """Read the regional table, and match each scan to its outcome, group and covariates.

    ``learnt`` names the features of a saved model that the scans are for.
    """
    if (data := options.data) is None:
        raise InputError("`data` must name a regional table.")
    if learnt and options.both_hemispheres is None:  # a model that never chose had one table
        options = options.model_copy(update={"both_hemispheres": False})
    own_options, tau_options = options_by_family(options)
    regional, names = read_regional_table(data, options), target_names(options)
    paths = {"data": regional.table} | {role: getattr(options, role) for role in _FURTHER_TABLES}
    tables = Tables(paths, options.columns.roles, "columns", names, options.tables, options.window_days)
    scans, files = tables.main, {"data": regional.files}
    fix = "Name the outcome with `target`, or its table with `clinical`."
    target = tables.require(*names, fix=fix) if need_target else tables.find(*names)
    outcome = read_outcome(tables, target, options, training=need_target)
    details = clinical.read_person_details(tables, options)
    measured = read_measurements(scans, regional, _taken(scans, target, options), own_options, learnt)
    known = details if measured.tracers is None else details.assign(tracer=measured.tracers)
    covariates = clinical.choose_covariates(tables, known, own_options)
    features, unusable = measured.features, measured.unusable
    tracers = own_options.tracer or measured.tracer_names
    if options.tau:
        second = read_regional_table(options.tau, options)
        tau_scans = Records(second.table, options.columns.roles, "columns", scans)
        tables.check_linked(tau_scans)
        tau = read_measurements(tau_scans, second, _taken(tau_scans, target, options), tau_options)
        features = add_tau(tables, features, tau_scans, tau.features, tau.usable)
        tracers, files["tau"] = (*tracers, *(tau_options.tracer or tau.tracer_names)), second.files
    for family, members in features.families.items():
        unusable[f"no {family} scan"] = features.values[members].isna().all(axis=1)
    features, rows = with_own_sets(features, scans.table, options), features.values.index

    # A diagnosis can be predicted only across the groups. They are then described, and select nobody.
    across = target and outcome.classes and is_diagnosis(target.column) and options.group is None
    studied = ALL if across or not (need_target or options.group) else options.group
    grouping = read_groups(tables, studied, None if across else target, options.method == "paper")
    groups, grouped_by = grouping or (None, None)
    other_causes = read_other_causes(tables)
    records = _records(scans, outcome, groups, other_causes, unusable).loc[rows]
    if target and target.records is scans:
        far = _far_visits(scans, records, measured.scan, options.window_days)
        records["excluded"] = exclude(records["excluded"], far)
    records = _mark_duplicates(scans, records, measured.scan, features.values)
    if need_target:  # a saved model knows its own scale, and withholds such scans one by one
        check_one_unit(scans.table, features, records["excluded"].eq(""))
    found = {
        "adjust_for": tuple(covariates),
        "tracer": tracers or None,
        "measure": features.measure or None,
        "classes": outcome.classes,
        "group": ALL if across else options.group,
        "both_hemispheres": regional.is_paired or options.both_hemispheres,
    }
    names_tracer = measured.tracers is not None or bool(features.families)
    return Scans(
        records,
        features,
        details.loc[rows],
        covariates.loc[rows],
        "MMSE" if is_mmse(names[0]) else target.column if target else names[0],
        scans.id_column,
        grouped_by,
        outcome.matched,
        measured.are_dvrs,
        _notes(tables, options, knows_tracer=names_tracer, knows_cause=other_causes is not None),
        options.model_copy(update=found),
        outcome.classes,
        _follow_up(scans, outcome),
        files,
    )


def _people(scans: Records) -> pd.Series:
    return scans.key if scans.is_adni else scans.person.str.casefold()


def _records(
    scans: Records,
    outcome: Outcome,
    groups: pd.Series | None,
    other_causes: pd.Series | None,
    unusable: dict[str, pd.Series],
) -> pd.DataFrame:
    if outcome.in_neither is not None:
        unusable = unusable | {"in neither of the two classes": outcome.in_neither}
    records = pd.DataFrame(
        {
            "participant": scans.identifier,
            "person": _people(scans),
            "day": float("nan") if scans.day is None else scans.day,
            "group": "" if groups is None else groups.fillna(""),
            "other_cause": False if other_causes is None else other_causes,
            "target": outcome.values,
            "excluded": exclude(pd.Series("", scans.table.rows), unusable),
        }
    )
    return records if outcome.years is None else records.assign(years=outcome.years)


def _follow_up(scans: Records, outcome: Outcome) -> pd.DataFrame | None:
    if (visits := outcome.follow_up) is None:
        return None
    person = visits["key"].map(_people(scans).groupby(scans.key).first())
    return visits.assign(person=person)[["person", "years", "target"]].reset_index(drop=True)


def _taken(scans: Records, target: Source | None, options: CohortOptions) -> set[str]:
    """Return a regional table's columns that have a role, and so cannot be features."""
    names = [*options.columns.roles.values(), target and target.column]
    usual = (*layouts.SITES, *layouts.AGES, *layouts.SEXES)
    names += usual if options.adjust_for is None else options.adjust_for
    found = {scans.table.header[column] for name in names if name and (column := scans.table.find(name))}
    taken = {column for column, name in scans.table.header.items() if name in found}  # a repeated name too
    return {*taken, *filter(None, [scans.id_column])}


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


def _notes(tables: Tables, options: CohortOptions, *, knows_tracer: bool, knows_cause: bool) -> list[str]:
    notes = []
    if coded := [f"{column} ({count})" for table in tables.all for column, count in table.coded.items()]:
        notes.append(f"Codes and impossible values read as missing: {', '.join(coded)}.")
    if options.tracer and not knows_tracer:
        notes.append("No column says which tracer each scan used, so `tracer` excluded no scan.")
    if not knows_cause:
        notes.append("The tables record no cause of impairment, so nobody was excluded for having another.")
    return notes
