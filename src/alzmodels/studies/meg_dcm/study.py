"""A whole study, from its manifest to its group results, without Kedro."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from alzmodels.dcm.fit import Outcome
from alzmodels.dcm.parameters import neural_prior
from alzmodels.errors import InputError
from alzmodels.parallel import Mapper
from alzmodels.studies.meg_dcm.analyses import AnalysisPlan, plan_analyses
from alzmodels.studies.meg_dcm.averages import Record, read_recordings
from alzmodels.studies.meg_dcm.cleaning import average_raw_recordings
from alzmodels.studies.meg_dcm.first_level import Modes, compute_modes, fit_recordings
from alzmodels.studies.meg_dcm.group import GroupResults, infer_groups, infer_saved_groups
from alzmodels.studies.meg_dcm.manifest import Manifest, read_manifest
from alzmodels.studies.meg_dcm.planner import check_planner
from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults, compare_mismatch
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.spm_fits import SavedFits, holds_spm_fits, read_spm_fits
from alzmodels.synthetic.meg_study import write_study


@dataclass(frozen=True)
class Study:
    """Every result. The lists follow the manifest's recordings, and are empty when it names SPM's fits."""

    manifest: Manifest
    saved: Sequence[SavedFits]
    records: Sequence[Record]
    sensors: SensorResults
    modes: Sequence[Modes]
    fits: Sequence[Outcome]
    groups: GroupResults


def analyse_study(settings: MegDcmSettings, folder: Path | str, mapper: Mapper = map) -> Study:
    """Run the steps of the ``meg_dcm`` pipeline. ``folder`` keeps finished recordings, to resume from."""
    folder = Path(folder)
    manifest = open_study(settings.data, folder / "synthetic", settings)
    saved = read_saved_fits(manifest)
    plan = plan_study(manifest, saved, settings)
    readings = [] if saved else read_recordings(manifest, settings)
    readings = average_raw_recordings(manifest, readings, settings, folder, mapper)
    records = [reading.record for reading in readings]
    modes = compute_modes(manifest, readings, settings, folder, mapper)
    fits = fit_recordings(modes, settings, folder, mapper)
    groups = infer_study(plan, saved, fits, settings, mapper)
    return Study(manifest, saved, records, compare_mismatch(manifest, records, settings), modes, fits, groups)


def open_study(data: Path | None, synthetic_folder: Path, settings: MegDcmSettings) -> Manifest:
    """Read the user's manifest; with none, write the synthetic study and read its manifest."""
    if data is None:
        return read_manifest(write_study(synthetic_folder, settings, settings.seed))
    return read_manifest(data, settings.tables)


def read_saved_fits(manifest: Manifest) -> list[SavedFits]:
    """Return the fits that SPM saved, as a list of one, if the manifest names these and not recordings."""
    holds: dict[Path, bool] = {}
    for entry in manifest.entries:
        try:
            holds |= {path: holds_spm_fits(path) for path in entry.runs if path not in holds}
        except InputError as error:
            raise manifest.error(entry, error) from None
        if len(set(holds.values())) > 1:
            raise manifest.error(entry, "List either recordings or SPM's saved fits, not both.")
        if any(holds.values()) and len(entry.runs) > 1:
            raise manifest.error(entry, "A later row is a duplicate of this participant and session.")
    if not any(holds.values()):
        return []
    gcm_rows = manifest.recordings["gcm_row"].tolist() if "gcm_row" in manifest.recordings else None
    return [read_spm_fits([entry.runs[0] for entry in manifest.entries], gcm_rows)]


def plan_study(manifest: Manifest, saved: Sequence[SavedFits], settings: MegDcmSettings) -> AnalysisPlan:
    if settings.planner:
        check_planner(settings.planner, settings)
    prior = saved[0].prior if saved else neural_prior(settings.for_fit(), settings.effects(2).shape[1])
    return plan_analyses(manifest.recordings, settings, settings.method, prior.names, str(manifest.path))


def infer_study(
    plan: AnalysisPlan,
    saved: Sequence[SavedFits],
    fits: Sequence[Outcome],
    settings: MegDcmSettings,
    mapper: Mapper = map,
) -> GroupResults:
    if saved:
        return infer_saved_groups(plan, saved[0], settings.method)
    return infer_groups(plan, fits, settings.method, mapper)
