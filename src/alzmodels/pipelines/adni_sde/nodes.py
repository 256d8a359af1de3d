"""The nodes of ``adni_sde``. Each imports its science when it runs, so that the graph loads quickly."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from alzmodels.runtime.cluster import parallel_map

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.amyloid_calcium.cohort_checks import CohortChecks
    from alzmodels.amyloid_calcium.paper.fit import PaperFit
    from alzmodels.amyloid_calcium.progression.abc_fit import CohortAbc
    from alzmodels.amyloid_calcium.treatment import WhatIf
    from alzmodels.report.document import ParticipantPages, Picture, Report
    from alzmodels.studies.adni_sde.dynamics import Dynamics
    from alzmodels.studies.adni_sde.inputs import Inputs
    from alzmodels.studies.adni_sde.settings import AdniSdeSettings
    from alzmodels.studies.adni_sde.study import Fits, Study


def read_visits(
    settings: AdniSdeSettings, data: Path | None, demographics: Path | None, folder: Path
) -> Inputs:
    from alzmodels.studies.adni_sde.inputs import read_inputs

    return read_inputs(settings.model_copy(update={"data": data, "demographics": demographics}), folder)


def select_people(settings: AdniSdeSettings, visits: Inputs) -> Inputs:
    from alzmodels.studies.adni_sde import inputs

    return inputs.select_people(settings, visits)


def explore_dynamics(settings: AdniSdeSettings) -> Dynamics:
    from alzmodels.studies.adni_sde.study import dynamics_step

    return dynamics_step(settings, parallel_map("Simulating the equations"))


def fit_cohort_by_nuts(settings: AdniSdeSettings, cohort: Inputs) -> Fits:
    from alzmodels.studies.adni_sde.study import fit_step

    return fit_step(settings, cohort, parallel_map("Sampling chains"))


def fit_sde_by_abc(settings: AdniSdeSettings, cohort: Inputs) -> tuple[CohortAbc, ...]:
    from alzmodels.studies.adni_sde.study import abc_step

    return abc_step(settings, cohort, parallel_map("Simulating cohorts for ABC"))


def fit_as_published(settings: AdniSdeSettings, cohort: Inputs) -> tuple[PaperFit, ...]:
    from alzmodels.studies.adni_sde.study import paper_step

    return paper_step(settings, cohort, parallel_map("Sampling chains"))


def check_fit_and_rivals(settings: AdniSdeSettings, cohort: Inputs, fits: Fits) -> tuple[CohortChecks, ...]:
    from alzmodels.studies.adni_sde.study import check_step

    return check_step(settings, cohort, fits, parallel_map("Checking the fit"))


def place_people_on_curve(settings: AdniSdeSettings, cohort: Inputs, fits: Fits) -> tuple[DataFrame, ...]:
    from alzmodels.studies.adni_sde.study import people_step

    return people_step(settings, cohort, fits, parallel_map("Placing people"))


def score_held_out_forecasts(settings: AdniSdeSettings, cohort: Inputs, fits: Fits) -> tuple[DataFrame, ...]:
    from alzmodels.studies.adni_sde.study import forecast_step

    return forecast_step(settings, cohort, fits, parallel_map("Scoring forecasts"))


def simulate_treatments(settings: AdniSdeSettings, cohort: Inputs, fits: Fits) -> tuple[WhatIf, ...]:
    from alzmodels.studies.adni_sde.study import treatment_step

    return treatment_step(settings, cohort, fits, parallel_map("Simulating treatments"))


def gather_results(settings: AdniSdeSettings, cohort: Inputs, *results: Any) -> Study:
    from alzmodels.studies.adni_sde.study import gather

    return gather(settings, cohort, *results)


def draw_dynamics(settings: AdniSdeSettings, dynamics: Dynamics) -> list[Picture]:
    from alzmodels.report.adni_sde.dynamics_figures import dynamics_figures

    return dynamics_figures(dynamics, settings)


def draw_fit(study: Study) -> list[Picture]:
    from alzmodels.report.adni_sde.fit_figures import fit_figures

    return fit_figures(study)


def write_participant_pages(study: Study) -> ParticipantPages:
    from alzmodels.report.adni_sde.participants import participant_pages

    return participant_pages(study)


def write_report(study: Study, dynamics: list[Picture], fit: list[Picture]) -> Report:
    from alzmodels.report.adni_sde.assembly import build_report

    return build_report(study, [*dynamics, *fit])
