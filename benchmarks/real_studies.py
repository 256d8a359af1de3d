"""Two real EEG crossovers, as the studies of the default DCM use them.

``ALZMODELS_SHARED_DATA`` names the folder of third-party data. ``ketamine`` is nine people of Rosch et al.
(2019). ``vowels`` is twenty people with two sessions of a vowel oddball, from the R package permutes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.fit import Fit
from alzmodels.dcm.group.inference import answer
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import Answer
from alzmodels.dcm.joint.linearised import linearise_study
from alzmodels.dcm.joint.modes import share_modes
from alzmodels.dcm.joint.study import Circuits, fit_study
from alzmodels.dcm.options import DcmOptions
from alzmodels.parallel import task_seed
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.averages import read_recordings
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.studies.meg_dcm.sensor_data import sensor_data
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from benchmarks import shared_data

AUDITORY = DcmOptions(network="auditory")
"""What `auto` chooses for both studies, as `benchmarks.dcm_real_fit` shows."""
_FOLDERS = {"ketamine": "ketamine_roving_eeg", "vowels": "mmn_eeg_permutes/averages"}
STUDY_NAMES = tuple(_FOLDERS)


def folder_of(study: str) -> Path:
    return shared_data(f"meeg/{_FOLDERS[study]}")


@dataclass(frozen=True)
class Crossover:
    """Each recording with the `auditory` lead field, whose it is, and whether it counts as treated."""

    recordings: Sequence[SensorData]
    people: list[str]
    drug: np.ndarray

    def shuffled(self, number: int) -> "Crossover":
        rng = np.random.default_rng(task_seed(0, "shuffle", number))
        drug = (
            pd.Series(self.drug).groupby(self.people).transform(lambda own: rng.permutation(own.to_numpy()))
        )
        return replace(self, drug=drug.to_numpy())

    def plus(self, changes: Sequence[np.ndarray]) -> "Crossover":
        added = zip(self.recordings, changes, strict=True)
        return replace(self, recordings=[replace(one, values=one.values + change) for one, change in added])

    def fit(self, options: DcmOptions = AUDITORY, seed: int = 0) -> tuple[Circuits, list[Fit]]:
        return fit_study(share_modes(self.recordings, self.people, options), self.people, options, seed)

    def answer(self, observations: Observations | None = None) -> Answer:
        """Analyse the study as the pipeline does. Observations are blind, so shuffles may share them."""
        observations = observations or linearise_study(*self.fit())
        manifest = pd.DataFrame({"participant": self.people, "drug": self.drug})
        (design,) = plan_analyses(manifest, MegDcmSettings(), "default", observations.prior.names).designs
        return answer(design.question, observations, design.rows)


@cache
def crossover(study: str) -> Crossover:
    """Read a study. The second session of `vowels` stands for the treated one."""
    manifest = read_manifest(folder_of(study) / "manifest.csv")
    averages = [reading.average for reading in read_recordings(manifest, MegDcmSettings())]
    table = manifest.recordings
    drug = table["drug"] if "drug" in table else table.groupby("participant").cumcount()
    recordings = [sensor_data(average, AUDITORY)[0] for average in averages if average]
    return Crossover(recordings, table["participant"].tolist(), drug.to_numpy(float))
