"""How well the default method explains real recordings, and how well it predicts tones that it was not given.

The ketamine study is fitted on its 36th standard and the deviant after it. The predicted files are then
compared with the 6th standard and its deviant: average reference, 40 Hz low-pass, channel means removed.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

from alzmodels.studies.meg_dcm import MegDcmSettings, analyse_study
from alzmodels.studies.meg_dcm.study import Study
from benchmarks.real_studies import STUDY_NAMES, folder_of


def _waveforms(path: Path, conditions: list[str]) -> np.ndarray:
    values = np.array([one.data for one in mne.read_evokeds(path, conditions, verbose="error")])
    values = mne.filter.filter_data(values, 500, None, 40, method="iir", verbose="error")
    values -= values.mean(axis=1, keepdims=True)
    return values - values.mean(axis=2, keepdims=True)


def held_out_r2(study: Study, folder: Path) -> dict[str, float]:
    """Return the median over recordings, for the model and for the plain mean of the fitted recordings."""
    fitted, entries = ["deviant", "standard"], study.manifest.entries
    files = [entry.runs[0] for entry in entries]
    unseen = np.array(
        [_waveforms(file.parent / "all_conditions" / file.name, ["D6", "S6"]) for file in files]
    )
    predictions = {
        "model": [_waveforms(folder / "predicted" / f"row_{entry.row}-ave.fif", fitted) for entry in entries],
        "study mean": np.mean([_waveforms(file, fitted) for file in files], axis=0),
    }
    total = (unseen**2).sum(axis=(1, 2, 3))
    return {
        name: float(np.median(1 - ((unseen - np.array(one)) ** 2).sum(axis=(1, 2, 3)) / total))
        for name, one in predictions.items()
    }


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.dcm_real_fit", description=__doc__).parse_args()
    for name in STUDY_NAMES:
        with TemporaryDirectory() as folder:
            study = analyse_study(MegDcmSettings(data=folder_of(name) / "manifest.csv"), folder)
            fits = [outcome.fit for outcome in study.fits if outcome.fit]
            print(name, study.network.comparison, sep="\n")
            print(f"median variance explained {np.median([fit.variance_explained for fit in fits]):.1%}")
            print(f"flagged {sum(bool(fit.concerns) for fit in fits)} of {len(fits)}")
            if name == "ketamine":
                print("held-out R2", held_out_r2(study, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
