"""A synthetic oddball in every format that can be written here, each taken from its file to a fit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

from benchmarks import lab_files
from benchmarks.evoked_traits import RAW_WRITERS
from benchmarks.lab_files import NAMES, Run, oddball

_MATLAB_WRITERS: dict[str, Callable[..., Path]] = {
    "EEGLAB epochs": lab_files.write_eeglab_epochs,
    "ERPLAB averages": lab_files.write_erplab,
    "FieldTrip epochs": partial(lab_files.write_fieldtrip, form="epochs"),
    "FieldTrip averages": partial(lab_files.write_fieldtrip, form="averages"),
    "SPM epochs": partial(lab_files.write_spm, form="epochs"),
    "SPM averages": partial(lab_files.write_spm, form="averages"),
}
AVERAGED_WRITERS: dict[str, Callable[[Run, Path], Path]] = {
    "FIF epochs": partial(lab_files.write_fif_trials, form="epochs"),
    "FIF averages": partial(lab_files.write_fif_trials, form="averages"),
    **_MATLAB_WRITERS,
    **{f"{name} v7.3": partial(writer, v73=True) for name, writer in _MATLAB_WRITERS.items()},
}


def fit_file(path: Path, **settings: object) -> str:
    from alzmodels.studies.meg_dcm import MegDcmSettings, analyse_study  # the tests need only the writers

    with TemporaryDirectory() as folder:
        study = analyse_study(MegDcmSettings(data=path, network="parietal", **settings), folder)
    (record,), (outcome,) = study.records, study.fits
    return f"{record.sensors} channels, {outcome.fit.variance_explained:.1%} explained"


def _write_egi(run: Run, stem: Path) -> tuple[Path, dict[str, object]]:
    cap = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    rows = [f"E{number} {' '.join(map(str, cap[name]))}" for number, name in enumerate(NAMES, 1)]
    stem.with_suffix(".sfp").write_text("\n".join(rows))
    conditions = {"deviant": "dev+", "standard": "std+"}
    settings = {"conditions": conditions, "montage": str(stem.with_suffix(".sfp"))}
    return lab_files.write_egi(run.marked(**conditions), stem), settings


def main() -> None:
    mne.set_log_level("error")
    for name, write in (RAW_WRITERS | AVERAGED_WRITERS | {"EGI": _write_egi}).items():
        with TemporaryDirectory() as folder:
            written = write(oddball(np.random.default_rng(0), noise_uv=0.5).marked(), Path(folder, "oddball"))
            path, settings = written if isinstance(written, tuple) else (written, {})
            print(f"{name:26}{fit_file(path, **settings)}", flush=True)


if __name__ == "__main__":
    main()
