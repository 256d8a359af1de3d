"""From one or two tables to a `Cohort`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.tables.ages import AGE_NAMES, BIRTH_NAMES, Timing, check_ages, joined_ages
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions, Columns
from alzmodels.amyloid_calcium.tables.people import ID_NAMES, apoe4_counts, choose_column, diagnoses, join_key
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
    people, age_note = _describe_people(table, id_column, second, options.columns)
    visits = people.assign(value=values.value, censored=values.censored).reset_index()
    notes = (f"'{values.column}' is read as {values.assay.name}, in {values.assay.unit}.", age_note)
    cohort = Cohort(values.assay, visits, notes=notes).counted("In the file")
    unusable = values.unusable | {
        "no identifier": people["person"].isna(),
        "no age or date": people["age"].isna(),
    }
    for reason, rows in unusable.items():
        cohort = cohort.without(rows[cohort.visits["row"]].to_numpy(), reason)
    cohort = _settle_repeats(
        replace(cohort, visits=cohort.visits.sort_values(["person", "age"], ignore_index=True)), table
    )
    check_ages(cohort.visits.set_index("row")["age"], table)
    _check_size(cohort, table)
    _check_one_scale(cohort, table, values.column)
    return cohort


def _describe_people(
    table: Table, id_column: str, second: Table | None, columns: Columns
) -> tuple[pd.DataFrame, str]:
    """Return each row's person, age, month, APOE4 count and baseline diagnosis, and how the age was found."""
    person = table.text(id_column)
    if second is None:
        own = Timing(table, person, columns)
        sources = [own]
    else:
        own = Timing(table, join_key(person), _present(columns, table, second))
        other_id = second.require(id_column, fix="Both tables need the same identifier column.")
        sources = [own, Timing(second, join_key(second.text(other_id)), _present(columns, second, table))]
        if not own.person.dropna().isin(sources[1].person).any():
            raise second.error(f"no identifier matches one in {table.path}. Check both columns.", other_id)
    found = own.ages() or (joined_ages(*sources) if second else None)
    if found is None:
        fix = "Name it with `adni_sde.columns.age`, or give a table of ages as `adni_sde.demographics`."
        raise table.error(f"no column holds the age. {fix}")
    people = pd.DataFrame({"person": person, "age": found[0], "month": own.months()})
    for name, read in (("apoe4", apoe4_counts), ("diagnosis", diagnoses)):
        first, *others = [own.person.map(_at_baseline(read(s.table, s.columns), s)) for s in sources]
        people[name] = first.fillna(others[0]) if others else first
    return people.astype({"apoe4": float, "diagnosis": "str"}), found[1]


def _at_baseline(values: pd.Series, timing: Timing) -> pd.Series:
    """Return each person's earliest known value."""
    if values.groupby(timing.person).nunique().max() > 1:
        ages = timing.ages()
        values = values[(ages or timing.years_since_baseline())[0].sort_values(kind="stable").index]
    return values.groupby(timing.person).first()


def _present(columns: Columns, table: Table, other: Table) -> Columns:
    """Forget the names that belong to the other table. One that is in neither stays, to be reported."""
    names = columns.model_dump().items()
    return Columns(
        **{role: name for role, name in names if name and (table.find(name) or not other.find(name))}
    )


def _settle_repeats(cohort: Cohort, table: Table) -> Cohort:
    """Keep the last of one day's values from different batches or tracers. Any other repeat is an error."""
    visits = cohort.visits
    day = (visits.groupby("person")["age"].diff().fillna(1) > _SAME_DAY_YEARS).cumsum()
    run = table.find("BATCH", "TRACER")
    key = pd.DataFrame({"day": day, "run": table.text(run)[visits["row"]].to_numpy() if run else ""})
    if (repeated := key.duplicated(keep=False)).any():
        first, second = sorted(visits.loc[repeated & (day == day[repeated.idxmax()]), "row"])[:2]
        problem = f"a duplicate visit: row {first} has the same participant and the same age or date."
        raise table.error(f"{problem} Remove one of them, or date the visits exactly.", row=second)
    latest = visits["row"].groupby(day).transform("max")
    return cohort.without(visits["row"] != latest, "measured again on the same day, in a later row")


def _check_size(cohort: Cohort, table: Table) -> None:
    ages = cohort.visits.groupby("person")["age"]
    sizes = {
        "people": (ages.ngroups, MAX_PEOPLE),
        "visits of one person": (ages.size().max(), MAX_VISITS_PER_PERSON),
        "years of follow-up of one person": ((ages.max() - ages.min()).max(), MAX_FOLLOW_UP_YEARS),
    }
    for name, (size, limit) in sizes.items():
        if size > limit:
            raise table.error(
                f"there are more than {limit:,} {name}, the limit. Check the identifiers and the ages."
            )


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
