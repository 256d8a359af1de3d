"""The steps of ``meg_dcm``, and their order. Where the manifest names SPM's fits, there are no recordings."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from alzmodels.parallel import Mapper
from alzmodels.steps import Step
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

if TYPE_CHECKING:
    from alzmodels.dcm.fit import Outcome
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
    """Read the list of recordings. With none named, write the synthetic study and read its list."""
    from alzmodels.studies.meg_dcm import manifest
    from alzmodels.synthetic.meg_study import write_study

    if data is None:
        return manifest.read_manifest(write_study(synthetic_folder, settings, settings.seed))
    return manifest.read_manifest(data, settings.tables, settings.bids)


def read_spm_fits(manifest: Manifest) -> SavedFits | None:
    """Read the fits that SPM saved, if the manifest names these and not recordings."""
    from alzmodels.studies.meg_dcm.spm_fits import read_saved_fits

    return read_saved_fits(manifest)


def design_analyses(settings: MegDcmSettings, manifest: Manifest, spm_fits: SavedFits | None) -> AnalysisPlan:
    """Build each group analysis's design from the manifest's columns."""
    from alzmodels.dcm.parameters import neural_prior
    from alzmodels.studies.meg_dcm.analyses import plan_analyses
    from alzmodels.studies.meg_dcm.planner import check_planner

    if settings.planner:
        check_planner(settings.planner, settings)
    prior = spm_fits.prior if spm_fits else neural_prior(settings.for_fit(), settings.effects(2).shape[1])
    return plan_analyses(manifest.recordings, settings, settings.method, prior.names, str(manifest.path))


def read_recordings(
    settings: MegDcmSettings, manifest: Manifest, spm_fits: SavedFits | None
) -> list[Reading]:
    """Open each recording, and find its conditions and sensors."""
    from alzmodels.studies.meg_dcm import averages

    return [] if spm_fits else averages.read_recordings(manifest, settings)


def clean_and_average(
    settings: MegDcmSettings, manifest: Manifest, recordings: list[Reading], work_folder: Path, mapper: Mapper
) -> tuple[list[Reading], list[Record]]:
    """Filter, clean and average the raw recordings. Averages pass through as they are."""
    from alzmodels.studies.meg_dcm.cleaning import average_raw_recordings

    averages = average_raw_recordings(manifest, recordings, settings, work_folder, mapper)
    return averages, [reading.record for reading in averages]


def compare_mismatch_amplitudes(
    settings: MegDcmSettings, manifest: Manifest, records: list[Record]
) -> SensorResults:
    """Test the mismatch response at the sensors, with no model of the brain."""
    from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch

    return compare_mismatch(manifest, records, settings)


def compute_lead_fields(
    settings: MegDcmSettings, manifest: Manifest, averages: list[Reading], work_folder: Path, mapper: Mapper
) -> list[Modes]:
    """Solve each head model, and reduce the sensors to the patterns that the sources can make."""
    from alzmodels.studies.meg_dcm.first_level import compute_modes

    return compute_modes(manifest, averages, settings, work_folder, mapper)


def fit_each_recording(
    settings: MegDcmSettings, spatial_modes: list[Modes], work_folder: Path, mapper: Mapper
) -> list[Outcome]:
    """Fit the circuit model to each recording."""
    from alzmodels.studies.meg_dcm.first_level import fit_recordings

    return fit_recordings(spatial_modes, settings, work_folder, mapper)


def infer_group_effects(
    settings: MegDcmSettings,
    designs: AnalysisPlan,
    spm_fits: SavedFits | None,
    fits: list[Outcome],
    mapper: Mapper,
) -> GroupResults:
    """Estimate what the drug or the disease changes in the circuit."""
    from alzmodels.studies.meg_dcm.group import infer_groups, infer_saved_groups

    if spm_fits:
        return infer_saved_groups(designs, spm_fits, settings.method)
    return infer_groups(designs, fits, settings.method, mapper)


def plan_trial(settings: MegDcmSettings, mapper: Mapper) -> PowerCurve | None:
    """Simulate trials of several sizes to find their power, if ``meg_dcm.planner`` is set."""
    from alzmodels.studies.meg_dcm import planner

    return planner.plan_trial(settings.planner, settings, settings.seed, mapper) if settings.planner else None


def gather_results(
    settings: MegDcmSettings,
    manifest: Manifest,
    spm_fits: SavedFits | None,
    records: list[Record],
    mismatch: SensorResults,
    spatial_modes: list[Modes],
    fits: list[Outcome],
    group_results: GroupResults,
    power: PowerCurve | None,
) -> Study:
    """Put every result in one object."""
    from alzmodels.studies.meg_dcm.study import Study

    return Study(settings, manifest, spm_fits, records, mismatch, spatial_modes, fits, group_results, power)


_LISTED = ["settings", "manifest"]
_RESULTS = ["spm_fits", "records", "mismatch", "spatial_modes", "fits", "group_results", "power"]
STEPS = [
    Step(read_manifest, inputs=["settings", "data", "synthetic_folder"], outputs="manifest", tags="check"),
    Step(read_spm_fits, inputs=["manifest"], outputs="spm_fits", tags="check"),
    Step(design_analyses, inputs=[*_LISTED, "spm_fits"], outputs="designs", tags="check"),
    Step(read_recordings, inputs=[*_LISTED, "spm_fits"], outputs="recordings", tags="check"),
    Step(clean_and_average, inputs=[*_LISTED, "recordings", "work_folder"], outputs=["averages", "records"]),
    Step(compare_mismatch_amplitudes, inputs=[*_LISTED, "records"], outputs="mismatch"),
    Step(compute_lead_fields, inputs=[*_LISTED, "averages", "work_folder"], outputs="spatial_modes"),
    Step(fit_each_recording, inputs=["settings", "spatial_modes", "work_folder"], outputs="fits"),
    Step(infer_group_effects, inputs=["settings", "designs", "spm_fits", "fits"], outputs="group_results"),
    Step(plan_trial, inputs=["settings"], outputs="power"),
    Step(gather_results, inputs=[*_LISTED, *_RESULTS], outputs="study"),
]
