"""The cohort that a run is about."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from alzmodels.amyloid_calcium.cohort import Cohort, select_as_paper
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.tables.reading import read_cohort, read_new_people
from alzmodels.errors import InputError
from alzmodels.studies.adni_sde.settings import AdniSdeSettings
from alzmodels.synthetic.amyloid import PlantedTruth, simulate_cohort, write_adni_tables

_LEAST_REPEATED = {"default": 20, "paper": 5}
_SHORTEST_FOLLOW_UP_YEARS = 0.2


@dataclass(frozen=True)
class Inputs:
    """``truth`` exists only for the synthetic study."""

    cohort: Cohort
    data: Path
    demographics: Path | None
    truth: PlantedTruth | None


def read_inputs(settings: AdniSdeSettings, synthetic_folder: Path, fit: CohortFit | None = None) -> Inputs:
    """Read the user's tables; with none named, write the synthetic study's and read those."""
    data, demographics, truth = settings.data, settings.demographics, None
    if data is None:
        simulated, truth = simulate_cohort(settings.biomarker or "csf", settings.seed)
        data, demographics = write_adni_tables(simulated, synthetic_folder)
    falls = settings.set_aside_falls and settings.method == "default"
    options = settings.model_copy(update={"demographics": demographics, "set_aside_falls": falls})
    cohort = (
        read_new_people(data, fit, options, settings.tables)
        if fit
        else read_cohort(data, options, settings.tables)
    )
    return Inputs(cohort, data, demographics, truth)


def select_people(settings: AdniSdeSettings, inputs: Inputs) -> Inputs:
    """Apply the selection, and refuse a cohort that the method cannot fit."""
    cohort = inputs.cohort
    if settings.model:
        return inputs
    if settings.method == "paper" and cohort.biomarker != "csf":
        raise InputError(
            f"{inputs.data} holds {cohort.assay.unit} of {cohort.assay.name}, but the paper's recipe reads "
            "CSF values as concentrations. Use `adni_sde.method=default`."
        )
    if (settings.selection or settings.method) == "paper":
        if len(cohort.visits) and cohort.visits["diagnosis"].isna().all():
            raise InputError(
                f"{inputs.data} has no diagnoses such as CN, MCI and AD, which the paper's selection needs. "
                "Name their column with `adni_sde.columns.diagnosis`, give `adni_sde.demographics`, or set "
                "`adni_sde.selection=all`."
            )
        cohort = select_as_paper(cohort)
    ages = cohort.visits.groupby("person")["age"]
    repeated = int(np.sum(ages.max() - ages.min() >= _SHORTEST_FOLLOW_UP_YEARS))
    if repeated < (needed := _LEAST_REPEATED[settings.method]):
        flow = "; ".join(
            f"{step}: {people} people, {rows} rows" for step, people, rows in cohort.flow.to_numpy()
        )
        raise InputError(
            f"{inputs.data} has too few people: {repeated} have usable visits months apart, and the fit "
            f"needs {needed}. Add people, or check the identifier and age columns. "
            f"Still in after each step: {flow}."
        )
    design_of(cohort)  # refuses covariates that cannot be fitted, before any long work
    return replace(inputs, cohort=cohort)
