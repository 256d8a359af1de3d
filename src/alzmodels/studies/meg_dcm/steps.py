"""The steps of ``meg_dcm``, and their order. Where the manifest names SPM's fits, there are no recordings."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alzmodels.parallel import Mapper
from alzmodels.steps import Step
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

if TYPE_CHECKING:
    from alzmodels.dcm.fit import Outcome
    from alzmodels.dcm.joint.study import Circuits
    from alzmodels.studies.meg_dcm.analyses import AnalysisPlan
    from alzmodels.studies.meg_dcm.averages import Reading, Record
    from alzmodels.studies.meg_dcm.first_level import Modes
    from alzmodels.studies.meg_dcm.group import GroupResults
    from alzmodels.studies.meg_dcm.lead_fields import Field, NetworkChoice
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
    from alzmodels.dcm.parameters import contenders_of, neural_prior
    from alzmodels.evoked.conditions import fitted_conditions
    from alzmodels.studies.meg_dcm.analyses import plan_analyses
    from alzmodels.studies.meg_dcm.planner import check_planner

    if settings.planner:
        check_planner(settings.planner, settings)
    n_effects = settings.effects(len(fitted_conditions(settings.conditions))).shape[1]
    priors = (
        [spm_fits.prior]
        if spm_fits
        else [neural_prior(one, n_effects) for one in contenders_of(settings).values()]
    )
    parameters = list(dict.fromkeys(name for prior in priors for name in prior.names))
    return plan_analyses(manifest.recordings, settings, settings.method, parameters, str(manifest.path))


def read_recordings(
    settings: MegDcmSettings, manifest: Manifest, spm_fits: SavedFits | None, mapper: Mapper
) -> list[Reading]:
    """Open each recording, and find its conditions and sensors."""
    from alzmodels.studies.meg_dcm import averages

    return [] if spm_fits else averages.read_recordings(manifest, settings, mapper)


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
) -> list[Field]:
    """Solve each head model for the sources of every network that may be fitted."""
    from alzmodels.studies.meg_dcm.lead_fields import compute_fields

    return compute_fields(manifest, averages, settings, work_folder, mapper)


def choose_network(
    settings: MegDcmSettings,
    manifest: Manifest,
    designs: AnalysisPlan,
    lead_fields: list[Field],
    mapper: Mapper,
) -> tuple[NetworkChoice, list[Modes]]:
    """Compare the networks, and reduce the sensors to the patterns that the chosen one can make."""
    from alzmodels.studies.meg_dcm import first_level
    from alzmodels.studies.meg_dcm.lead_fields import choose_network

    network = choose_network(manifest, lead_fields, designs, settings, settings.seed, mapper)
    return network, first_level.compute_modes(manifest, lead_fields, settings, network.options)


def fit_each_recording(
    settings: MegDcmSettings,
    manifest: Manifest,
    network: NetworkChoice,
    spatial_modes: list[Modes],
    work_folder: Path,
    mapper: Mapper,
) -> tuple[list[Outcome], list[Circuits]]:
    """Find the study's circuit, blind to the covariates, and fit each person and recording around it."""
    from alzmodels.studies.meg_dcm.first_level import fit_recordings

    return fit_recordings(manifest, spatial_modes, network.options, settings.seed, work_folder, mapper)


def save_predictions(
    manifest: Manifest, averages: list[Reading], fits: list[Outcome], work_folder: Path
) -> int:
    """Write what each fit predicts at the sensors, as FIF, and count the files."""
    from alzmodels.studies.meg_dcm import first_level

    first_level.save_predictions(manifest, averages, fits, work_folder)
    return sum(one.fit is not None for one in fits)


def infer_group_effects(
    settings: MegDcmSettings,
    designs: AnalysisPlan,
    spm_fits: SavedFits | None,
    fits: list[Outcome],
    circuits: list[Circuits],
    mapper: Mapper,
) -> GroupResults:
    """Ask whether anything changed, where and by how much, and check what the study could have found."""
    from alzmodels.studies.meg_dcm.group import infer_groups, infer_saved_groups

    if spm_fits:
        return infer_saved_groups(designs, spm_fits, settings.method, settings.seed)
    return infer_groups(designs, fits, circuits, settings.method, settings.seed, mapper)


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
    network: NetworkChoice,
    circuits: list[Circuits],
) -> Study:
    """Put every result in one object."""
    from alzmodels.studies.meg_dcm.study import Study

    return Study(
        settings,
        manifest,
        spm_fits,
        records,
        mismatch,
        spatial_modes,
        fits,
        group_results,
        power,
        network,
        circuits,
    )


def _lists_matlab_files(given: Mapping[str, Any]) -> bool:
    return any(entry.runs[0].suffix.lower() == ".mat" for entry in given["manifest"].entries)


_LISTED = ["settings", "manifest"]
_RESULTS = [
    "spm_fits",
    "records",
    "mismatch",
    "spatial_modes",
    "fits",
    "group_results",
    "power",
    "network",
    "circuits",
]
STEPS = [
    Step(read_manifest, inputs=["settings", "data", "synthetic_folder"], outputs="manifest", tags="check"),
    Step(read_spm_fits, inputs=["manifest"], outputs="spm_fits", when=_lists_matlab_files, tags="check"),
    Step(design_analyses, inputs=[*_LISTED, "spm_fits"], outputs="designs", tags="check"),
    Step(read_recordings, inputs=[*_LISTED, "spm_fits"], outputs="recordings", tags="check"),
    Step(clean_and_average, inputs=[*_LISTED, "recordings", "work_folder"], outputs=["averages", "records"]),
    Step(compare_mismatch_amplitudes, inputs=[*_LISTED, "records"], outputs="mismatch"),
    Step(compute_lead_fields, inputs=[*_LISTED, "averages", "work_folder"], outputs="lead_fields"),
    Step(choose_network, inputs=[*_LISTED, "designs", "lead_fields"], outputs=["network", "spatial_modes"]),
    Step(
        fit_each_recording,
        inputs=[*_LISTED, "network", "spatial_modes", "work_folder"],
        outputs=["fits", "circuits"],
    ),
    Step(save_predictions, inputs=["manifest", "averages", "fits", "work_folder"], outputs="predictions"),
    Step(
        infer_group_effects,
        inputs=["settings", "designs", "spm_fits", "fits", "circuits"],
        outputs="group_results",
    ),
    Step(plan_trial, inputs=["settings"], outputs="power", when=lambda given: given["settings"].planner),
    Step(gather_results, inputs=[*_LISTED, *_RESULTS], outputs="study"),
]
