"""The steps of ``meg_dcm``. Science is imported inside each, so that the graph is quick to build.

Kedro passes no None, so what a run may lack (SPM's fits, a power curve) is a list of one or none.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from alzmodels.runtime.cluster import parallel_map
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

if TYPE_CHECKING:
    from alzmodels.dcm.fit import Outcome
    from alzmodels.report.document import ParticipantPages, Picture, Report
    from alzmodels.studies.meg_dcm.analyses import AnalysisPlan
    from alzmodels.studies.meg_dcm.averages import Reading, Record
    from alzmodels.studies.meg_dcm.first_level import Modes
    from alzmodels.studies.meg_dcm.group import GroupResults
    from alzmodels.studies.meg_dcm.manifest import Manifest
    from alzmodels.studies.meg_dcm.planner import PowerCurve
    from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults
    from alzmodels.studies.meg_dcm.spm_fits import SavedFits
    from alzmodels.studies.meg_dcm.study import Study


def read_manifest(settings: MegDcmSettings, data: Path | None, synthetic_folder: Path) -> Manifest:
    from alzmodels.studies.meg_dcm.study import open_study

    return open_study(data, synthetic_folder, settings)


def read_spm_fits(manifest: Manifest) -> list[SavedFits]:
    from alzmodels.studies.meg_dcm.study import read_saved_fits

    return read_saved_fits(manifest)


def design_analyses(settings: MegDcmSettings, manifest: Manifest, saved: list[SavedFits]) -> AnalysisPlan:
    from alzmodels.studies.meg_dcm.study import plan_study

    return plan_study(manifest, saved, settings)


def read_recordings(settings: MegDcmSettings, manifest: Manifest, saved: list[SavedFits]) -> list[Reading]:
    from alzmodels.studies.meg_dcm import averages

    return [] if saved else averages.read_recordings(manifest, settings)


def clean_and_average(
    settings: MegDcmSettings, manifest: Manifest, readings: list[Reading], folder: Path
) -> tuple[list[Reading], list[Record]]:
    from alzmodels.studies.meg_dcm.cleaning import average_raw_recordings

    averages = average_raw_recordings(
        manifest, readings, settings, folder, parallel_map("Cleaning raw recordings")
    )
    return averages, [reading.record for reading in averages]


def compare_mismatch_amplitudes(
    settings: MegDcmSettings, manifest: Manifest, records: list[Record]
) -> SensorResults:
    from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch

    return compare_mismatch(manifest, records, settings)


def compute_lead_fields(
    settings: MegDcmSettings, manifest: Manifest, averages: list[Reading], folder: Path
) -> list[Modes]:
    from alzmodels.studies.meg_dcm.first_level import compute_modes

    return compute_modes(manifest, averages, settings, folder, parallel_map("Solving head models"))


def fit_each_recording(settings: MegDcmSettings, modes: list[Modes], folder: Path) -> list[Outcome]:
    from alzmodels.studies.meg_dcm.first_level import fit_recordings

    return fit_recordings(modes, settings, folder, parallel_map("Fitting recordings"))


def infer_group_effects(
    settings: MegDcmSettings, plan: AnalysisPlan, saved: list[SavedFits], fits: list[Outcome]
) -> GroupResults:
    from alzmodels.studies.meg_dcm.study import infer_study

    return infer_study(plan, saved, fits, settings, parallel_map("Refits in this round of group inference"))


def plan_trial(settings: MegDcmSettings) -> list[PowerCurve]:
    from alzmodels.studies.meg_dcm import planner

    if settings.planner is None:
        return []
    return [planner.plan_trial(settings.planner, settings, settings.seed, parallel_map("Simulating trials"))]


def draw_mismatch(settings: MegDcmSettings, results: SensorResults) -> list[Picture]:
    from alzmodels.report.meg_dcm import sensor_figures

    return sensor_figures.draw_mismatch(results, settings)


def draw_model(settings: MegDcmSettings, outcomes: list[Outcome]) -> list[Picture]:
    from alzmodels.report.meg_dcm import fits

    return fits.draw_model(outcomes, settings) if outcomes else []


def draw_group_effects(
    settings: MegDcmSettings, results: GroupResults, power: list[PowerCurve]
) -> list[Picture]:
    from alzmodels.report.meg_dcm.group import draw_group

    return draw_group(results, next(iter(power), None), settings)


def gather_results(*results: Any) -> Study:
    from alzmodels.studies.meg_dcm.study import Study

    return Study(*results)


def describe_participants(settings: MegDcmSettings, study: Study) -> ParticipantPages:
    from alzmodels.report.meg_dcm.assembly import build_participant_pages

    return build_participant_pages(study, settings)


def write_report(
    settings: MegDcmSettings, study: Study, power: list[PowerCurve], *pictures: list[Picture]
) -> Report:
    from alzmodels.report.meg_dcm.assembly import build_report

    return build_report(settings, study, next(iter(power), None), *pictures)
