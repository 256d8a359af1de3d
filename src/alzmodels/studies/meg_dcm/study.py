"""A whole study, from its manifest to its group results, without Kedro."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from alzmodels.dcm.fit import Outcome
from alzmodels.dcm.joint.study import Circuits
from alzmodels.parallel import Mapper
from alzmodels.steps import run_steps
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.first_level import Modes
from alzmodels.studies.meg_dcm.group import GroupResults
from alzmodels.studies.meg_dcm.lead_fields import NetworkChoice
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.sensor_statistics import SensorResults
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.spm_fits import SavedFits
from alzmodels.studies.meg_dcm.steps import STEPS


@dataclass(frozen=True)
class Study:
    """Every result. The lists follow the manifest's recordings, and are empty when it names SPM's fits."""

    settings: MegDcmSettings
    manifest: Manifest
    saved: SavedFits | None
    records: Sequence[Record]
    sensors: SensorResults
    modes: Sequence[Modes]
    fits: Sequence[Outcome]
    groups: GroupResults
    power: PowerCurve | None
    network: NetworkChoice
    circuits: Sequence[Circuits]


def analyse_study(settings: MegDcmSettings, folder: Path | str, mapper: Mapper = map) -> Study:
    """Do everything that the pipeline does, short of the report.

    Parameters
    ----------
    folder
        Keeps the finished recordings, so that a second call resumes.
    mapper
        Runs the recordings: the built-in ``map``, or an executor's. The results do not depend on it.

    Examples
    --------
    ``data`` is usually a manifest. Here it is one synthetic recording.

    >>> import mne
    >>> import numpy as np
    >>> from alzmodels.evoked.head import lead_field
    >>> from alzmodels.synthetic.meg_averages import simulate_averages, to_evoked
    >>> from alzmodels.synthetic.meg_sensors import vectorview_info
    >>> settings, info = MegDcmSettings(data="one-ave.fif"), vectorview_info()
    >>> gain = lead_field(info, settings.graph.positions_mm)
    >>> averages = simulate_averages(settings, {}, gain, np.random.default_rng(0))
    >>> mne.write_evokeds("one-ave.fif", to_evoked(averages, info), verbose="error")
    >>> study = analyse_study(settings, "work")
    >>> study.network.name, study.fits[0].fit.concerns
    ('parietal', ())
    """
    folders = {"work_folder": Path(folder), "synthetic_folder": Path(folder, "synthetic")}
    return run_steps(STEPS, "study", mapper, settings=settings, data=settings.data, **folders)["study"]
