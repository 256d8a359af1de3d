"""Fit the six-source network to the real ketamine EEG recordings.

``ALZMODELS_SHARED_DATA`` names the folder of third-party data.
"""

import argparse
import os
import time
from pathlib import Path

import mne
import numpy as np

from alzmodels.dcm.data import SensorData, prepare
from alzmodels.dcm.fit import fit
from alzmodels.dcm.likelihood import Likelihood
from alzmodels.dcm.options import DcmOptions
from alzmodels.evoked.average import average_from_evoked
from alzmodels.studies.meg_dcm.sensor_data import sensor_data
from benchmarks.resume import resumable

OPTIONS = DcmOptions(network="auditory")


def ketamine_files() -> list[Path]:
    folder = Path(os.environ.get("ALZMODELS_SHARED_DATA", Path(__file__).parents[2] / "shared/data"))
    return sorted((folder / "meeg/ketamine_roving_eeg").glob("*-ave.fif"))


def read_recording(path: Path) -> SensorData:
    evokeds = mne.read_evokeds(path, ["deviant", "standard"], verbose="error")
    return sensor_data(average_from_evoked(evokeds), OPTIONS)[0]


def replicate(number: int) -> dict[str, float]:
    data, start = read_recording(ketamine_files()[number]), time.process_time()
    result = fit(prepare(data, OPTIONS), OPTIONS)
    seconds = time.process_time() - start
    errors = Likelihood(result.data, result.noise, OPTIONS).errors(result.mode[None])
    series = errors.reshape(len(data.conditions) * len(result.data.gain), -1)
    return {
        "converged": result.converged and result.rests,
        "variance_explained": result.variance_explained,
        "noise_correlation_ms": result.noise.correlation_ms,
        "whitened_lag_one_correlation": (series[:, 1:] * series[:, :-1]).sum() / (series**2).sum(),
        "seconds": seconds,
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not ketamine_files():
        raise SystemExit("The recordings were not found. Name their folder in ALZMODELS_SHARED_DATA.")
    rows = resumable("dcm_ketamine", replicate, range(len(ketamine_files())))
    print(f"{np.sum(rows['converged'])} of {len(rows)} fits converged")
    print(rows.drop(columns="converged").agg(["median", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
