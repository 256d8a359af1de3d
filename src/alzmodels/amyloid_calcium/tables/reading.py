"""From one or two tables to a `Cohort`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import USUAL, Assay
from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.progression.falls import set_aside_falls
from alzmodels.amyloid_calcium.tables.markers import VALUE_NAMES
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.amyloid_calcium.tables.traits import read_covariate, read_treated
from alzmodels.amyloid_calcium.tables.values import read_values
from alzmodels.cohorts import layouts
from alzmodels.cohorts.ages import check_ages, read_ages
from alzmodels.cohorts.diagnoses import CONTROL, DEMENTIA, MCI, read_baseline_stages
from alzmodels.cohorts.linking import Tables
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import read_apoe4
from alzmodels.tables import Table, TableOptions

MAX_PEOPLE = 50_000
MAX_VISITS_PER_PERSON = 60
MAX_FOLLOW_UP_YEARS = 40

_SAME_DAY_YEARS = 0.5 / 365.25
_JUMP_FACTOR, _JUMP_SHARE = 3.0, 0.03


def read_cohort(
    path: Path | str,
    options: CohortTableOptions | None = None,
    table_options: TableOptions | None = None,
    *,
    fitted: Assay | None = None,
) -> Cohort:
    """Read a long table with one row per visit. Every row that is left out is recorded, with its reason.

    Parameters
    ----------
    fitted
        The assay of a fit on which these people are to be placed. `read_new_people` sets it.

    Examples
    --------
    >>> rows = ["id,age,centiloids,sex", "a,70,12,F", "a,72.5,19,F", "b,66,-3,M", "b,69,,M"]
    >>> _ = Path("scans.csv").write_text("\\n".join(rows))
    >>> cohort = read_cohort("scans.csv", CohortTableOptions(covariates="sex"))
    >>> cohort.visits["value"].tolist(), cohort.excluded["reason"].tolist()
    ([12.0, 19.0, -3.0], ['no amyloid value'])
    """
    options = options or CohortTableOptions()
    paths = {"data": path, "demographics": options.demographics}
    tables = Tables(paths, options.columns.model_dump(), "adni_sde.columns", VALUE_NAMES, table_options)
    own, table, id_column = tables.main, tables.main.table, tables.main.id_column
    if id_column is None or own.person.isna().all():
        problem = "the column is empty" if id_column else "no column identifies the participant"
        raise table.error(f"{problem}. Name the identifier with `adni_sde.columns.id`.", id_column)
    people, people_notes = _describe_people(tables)
    values = read_values(own, people, options, fitted)
    if values.tracer is not None:
        people["tracer"] = values.tracer
    visits = people.assign(value=values.value, censored=values.censored).reset_index()
    notes = (*values.notes, *people_notes)
    cohort = Cohort(values.assay, visits, notes=notes, screened=options.screened, reference=values.reference)
    cohort = cohort.counted("In the file")
    unusable = values.unusable | {
        "no identifier": people["person"].isna(),
        "no age or date": people["age"].isna(),
    }
    for reason, rows in unusable.items():
        cohort = cohort.without(rows[cohort.visits["row"]].to_numpy(), reason)
    cohort = replace(cohort, visits=cohort.visits.sort_values(["person", "age"], ignore_index=True))
    cohort = _settle_repeats(cohort, own)
    check_ages(cohort.visits.set_index("row")["age"], own, _time_column(own), adults=True)
    _check_size(cohort, table, id_column)
    _check_one_scale(cohort, table, values.column)
    if treated := read_treated(tables, people["age"]):
        cohort = replace(cohort, notes=(*cohort.notes, treated[1]))
        cohort = cohort.after_treatment(treated[0][cohort.visits["row"]].to_numpy(), "after treatment began")
    if options.set_aside_falls and len(cohort.visits):
        cohort = set_aside_falls(cohort)
    names = [name for name in options.covariates or () if name]
    by_row = pd.DataFrame({name: read_covariate(tables, name) for name in names}, table.rows)
    # A value that changes is taken at the first visit that has one.
    in_order = people.sort_values("age").index
    return replace(
        cohort, covariates=by_row.loc[in_order].groupby(people["person"]).first() if names else pd.DataFrame()
    )


def read_new_people(
    path: Path | str,
    fit: CohortFit,
    options: CohortTableOptions | None = None,
    table_options: TableOptions | None = None,
) -> Cohort:
    """Read people who are to be placed on a fit, with its marker, threshold and covariates.

    Examples
    --------
    >>> from alzmodels.studies.adni_sde import SamplerOptions, describe_people, fit_cohort, realistic_cohort
    >>> fit = fit_cohort(realistic_cohort(people=100)[0], SamplerOptions(draws=50, rounds=1))
    >>> _ = Path("new.csv").write_text("id,age,centiloids,female\\nA1,74,60,1")
    >>> people = describe_people(read_new_people("new.csv", fit), fit)
    >>> bool(58 < people["positivity_age"].item() < 70)
    True
    """
    options, design = options or CohortTableOptions(), fit.model.design
    if design is None:
        cohort = read_cohort(
            path,
            options.model_copy(update={"covariates": None}),
            table_options,
            fitted=USUAL[fit.model.biomarker],
        )
        fit.model.design_for(cohort)
        return cohort
    columns = tuple(dict.fromkeys(covariate.column for covariate in design.covariates))
    plain = options.model_copy(update={"covariates": None, "set_aside_falls": False})
    # Another marker is the likelier mistake, so it is named before any missing covariate.
    cohort = read_cohort(path, plain, table_options, fitted=design.assay)
    replace(fit.model, design=replace(design, covariates=())).design_for(cohort)
    if columns:
        cohort = read_cohort(
            path, plain.model_copy(update={"covariates": columns}), table_options, fitted=design.assay
        )
    cohort = replace(cohort, notes=(*cohort.notes, *design.surprises(cohort)))
    if not options.set_aside_falls:
        return cohort
    return set_aside_falls(cohort, (design, float(np.median(fit.posterior["noise_sd"]))))


def _describe_people(tables: Tables) -> tuple[pd.DataFrame, list[str]]:
    """Return each row's person, age, month, APOE4 count and baseline diagnosis, and notes on the reading."""
    found = read_ages(tables, exact=True)
    if found is None:
        raise tables.main.table.error(
            "no column holds the age, or nothing dates the visits. Name a column with `adni_sde.columns.age` "
            "or `adni_sde.columns.date`, or give a table of ages or birth dates as `adni_sde.demographics`."
        )
    age, *notes = found
    stages = read_baseline_stages(tables).replace({CONTROL: "CN", MCI: "MCI", DEMENTIA: "AD"})
    people = pd.DataFrame({"person": tables.main.person, "age": age, "month": tables.main.months})
    people = people.assign(apoe4=read_apoe4(tables), diagnosis=stages)
    if people["apoe4"].max() == 1:
        notes.append("Nobody has two APOE4 alleles. If the column marks carriers, the shift is per carrier.")
    return people, notes


def _time_column(records: Records) -> str | None:
    """Return the column to look at when a visit's age comes out wrong."""
    dated = records.years_column or (records.day is not None and str(records.day.name))
    return dated or records.column("age", *layouts.AGES, *layouts.VISIT_CODES)


def _settle_repeats(cohort: Cohort, records: Records) -> Cohort:
    """Of one day's values, keep the batch or tracer whose name sorts last. Any other repeat is an error."""
    visits, table = cohort.visits, records.table
    day = (visits.groupby("person")["age"].diff().fillna(1) > _SAME_DAY_YEARS).cumsum()
    run = table.find("BATCH", "TRACER")
    key = pd.DataFrame({"day": day, "run": table.text(run)[visits["row"]].fillna("").array if run else ""})
    if (repeated := key.duplicated(keep=False)).any():
        first, second = sorted(visits.loc[(key == key.loc[repeated.idxmax()]).all(axis=1), "row"])[:2]
        problem = (
            f"a duplicate visit: row {first} has the same participant and the same age or date. Remove one "
            "of them, or date the visits exactly."
        )
        raise table.error(problem, _time_column(records), second)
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
    steps = (
        pd.Series(cohort.signal)
        .groupby([cohort.person_number, cohort.visits.get("tracer", cohort.person_number)])
        .diff()
        .dropna()
    )
    jumps = steps.abs() > np.log(_JUMP_FACTOR)
    if jumps.sum() > max(2, _JUMP_SHARE * jumps.size):
        problem = (
            f"{jumps.sum()} values differ more than {_JUMP_FACTOR:g}-fold from the visit before, as when "
            "assays or units are mixed. Keep one assay, or label the rows in a column named 'assay'."
        )
        raise table.error(problem, column, int(cohort.visits.loc[jumps.idxmax(), "row"]))
