"""From one or two tables to a `Cohort`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.tables.ages import AGE_NAMES, BIRTH_NAMES, Timing, check_ages, joined_ages
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions, Columns
from alzmodels.amyloid_calcium.tables.people import (
    ID_NAMES,
    apoe4_counts,
    choose_column,
    diagnoses,
    lookalikes,
    matching_people,
)
from alzmodels.amyloid_calcium.tables.values import VALUE_NAMES, read_values
from alzmodels.tables import Table, TableOptions, read_table

MAX_PEOPLE = 50_000
MAX_VISITS_PER_PERSON = 60
MAX_FOLLOW_UP_YEARS = 40

_SAME_DAY_YEARS = 0.5 / 365.25
_JUMP_FACTOR, _JUMP_SHARE = 3.0, 0.03


def read_cohort(
    path: Path | str, options: CohortTableOptions | None = None, table_options: TableOptions | None = None
) -> Cohort:
    """Read a long table with one row per visit. Every row that is left out is recorded, with its reason."""
    options = options or CohortTableOptions()
    named = [name for name in options.columns.model_dump().values() if name]
    header_names = [*named, *ID_NAMES, *AGE_NAMES, *BIRTH_NAMES, *VALUE_NAMES]
    table = read_table(path, header_names, table_options)
    id_column = choose_column(table, options.columns, "id", ID_NAMES)
    if id_column is None:
        raise table.error("no column identifies the participant. Name it with `adni_sde.columns.id`.")
    values = read_values(table, options)
    second = read_table(options.demographics, header_names, table_options) if options.demographics else None
    own, other = _timings(table, id_column, second, options.columns)
    people, people_notes = _describe_people(own, other)
    visits = people.assign(value=values.value, censored=values.censored).reset_index()
    cohort = Cohort(values.assay, visits, notes=(*values.notes, *people_notes)).counted("In the file")
    unusable = values.unusable | {
        "no identifier": people["person"].isna(),
        "no age or date": people["age"].isna(),
    }
    for reason, rows in unusable.items():
        cohort = cohort.without(rows[cohort.visits["row"]].to_numpy(), reason)
    cohort = replace(cohort, visits=cohort.visits.sort_values(["person", "age"], ignore_index=True))
    cohort = _settle_repeats(cohort, own)
    check_ages(cohort.visits.set_index("row")["age"], table, own.time_column())
    _check_size(cohort, table, id_column)
    _check_one_scale(cohort, table, values.column)
    return cohort


def _timings(
    table: Table, id_column: str, second: Table | None, columns: Columns
) -> tuple[Timing, Timing | None]:
    """Return both tables, with the first's identifiers on the rows of each."""
    person = table.text(id_column)
    if person.isna().all():
        raise table.error("the column is empty. Name the identifier with `adni_sde.columns.id`.", id_column)
    if second is None:
        return Timing(table, person, columns), None
    other_id = second.require(id_column, fix="Both tables need the same identifier column.")
    matched = matching_people(second.text(other_id), person)
    if matched.isna().all():
        raise second.error(f"no identifier matches one in {table.path}. Check both columns.", other_id)
    return (
        Timing(table, person, _present(columns, table, second)),
        Timing(second, matched, _present(columns, second, table)),
    )


def _describe_people(own: Timing, other: Timing | None) -> tuple[pd.DataFrame, list[str]]:
    """Return each row's person, age, month, APOE4 count and baseline diagnosis, and notes on the reading."""
    found = own.ages() or (joined_ages(own, other) if other else None)
    if found is None:
        raise own.table.error(
            "no column holds the age, or a birth date beside the visit's date. Name one with "
            "`adni_sde.columns.age` or `adni_sde.columns.date`, or give a table as `adni_sde.demographics`."
        )
    age, age_note = found
    sources = [own, other] if other else [own]
    alleles = pd.concat(apoe4_counts(s.table, s.person, s.columns) for s in sources).groupby(level=0).first()
    diagnosis = pd.concat(map(_first_diagnoses, sources)).groupby(level=0).first()
    people = pd.DataFrame(
        {
            "person": own.person,
            "age": age,
            "month": own.months(),
            "apoe4": own.person.map(alleles).astype(float),
            "diagnosis": own.person.map(diagnosis).astype("str"),
        }
    )
    notes = [age_note]
    if alike := len(lookalikes(own.person)):
        notes.append(
            f"{alike:,} identifiers differ from another only in leading zeros, decimals or letter case, and "
            "are taken for different people."
        )
    if alleles.max() == 1:
        notes.append("Nobody has two APOE4 alleles. If the column marks carriers, the shift is per carrier.")
    return people, notes


def _first_diagnoses(timing: Timing) -> pd.Series:
    """Return each person's earliest known diagnosis."""
    values = diagnoses(timing.table, timing.columns)
    if values.groupby(timing.person).nunique().max() > 1:
        when, _ = timing.ages() or timing.years_since_baseline()
        values = values[when.sort_values(kind="stable").index]
    return values.groupby(timing.person).first()


def _present(columns: Columns, table: Table, other: Table) -> Columns:
    """Forget the names that belong to the other table. One that is in neither stays, to be reported."""
    names = columns.model_dump().items()
    return Columns(
        **{role: name for role, name in names if name and (table.find(name) or not other.find(name))}
    )


def _settle_repeats(cohort: Cohort, timing: Timing) -> Cohort:
    """Of one day's values, keep the batch or tracer whose name sorts last. Any other repeat is an error."""
    visits, table = cohort.visits, timing.table
    day = (visits.groupby("person")["age"].diff().fillna(1) > _SAME_DAY_YEARS).cumsum()
    run = table.find("BATCH", "TRACER")
    key = pd.DataFrame({"day": day, "run": table.text(run)[visits["row"]].fillna("").array if run else ""})
    if (repeated := key.duplicated(keep=False)).any():
        first, second = sorted(visits.loc[(key == key.loc[repeated.idxmax()]).all(axis=1), "row"])[:2]
        problem = (
            f"a duplicate visit: row {first} has the same participant and the same age or date. Remove one "
            "of them, or date the visits exactly."
        )
        raise table.error(problem, timing.time_column(), second)
    # Numbers are padded so that batch 10 follows batch 9.
    order = key["run"].astype("str").str.replace(r"\d+", lambda number: number[0].zfill(9), regex=True)
    superseded = day[order.sort_values().index].duplicated(keep="last").sort_index()
    return cohort.without(superseded, "measured on the same day in another batch, or with another tracer")


def _check_size(cohort: Cohort, table: Table, id_column: str) -> None:
    ages = cohort.visits.set_index("row").groupby("person")["age"]
    sizes = {
        "people": (ages.ngroup() + 1, MAX_PEOPLE),
        "visits of one person": (ages.cumcount() + 1, MAX_VISITS_PER_PERSON),
        "years of follow-up of one person": (ages.cummax() - ages.cummin(), MAX_FOLLOW_UP_YEARS),
    }
    for name, (so_far, limit) in sizes.items():
        if (beyond := so_far > limit).any():
            problem = f"there are more than {limit:,} {name}, the limit. Check the identifiers and the ages."
            raise table.error(problem, id_column, beyond.idxmax())


def _check_one_scale(cohort: Cohort, table: Table, column: str) -> None:
    if cohort.biomarker != "csf":
        return
    steps = pd.Series(cohort.signal).groupby(cohort.person_number).diff().dropna()
    jumps = steps.abs() > np.log(_JUMP_FACTOR)
    if jumps.sum() > max(2, _JUMP_SHARE * jumps.size):
        problem = (
            f"{jumps.sum()} values differ more than {_JUMP_FACTOR:g}-fold from the visit before, as when "
            "assays or units are mixed. Keep one assay, or label the rows in a column named 'assay'."
        )
        raise table.error(problem, column, int(cohort.visits.loc[jumps.idxmax(), "row"]))
