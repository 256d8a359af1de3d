"""Opens recordings and head models of any format, and refuses damaged ones without naming them."""

import gzip
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import mne
import numpy as np
from mne.io.constants import FIFF

from alzmodels.errors import InputError
from alzmodels.evoked.average import FEWEST_SENSORS, projector_matrix
from alzmodels.evoked.head import Conductor
from alzmodels.evoked.options import SENSOR_KINDS
from alzmodels.evoked.robust import robust_mean
from alzmodels.evoked.spm import read_spm

Recording: TypeAlias = mne.io.BaseRaw | list[mne.Evoked]

# MNE reads what it can of a truncated file, and only warns.
_TRUNCATED = (
    "Invalid tag|FIF tag directory missing|Number of records from the header|Split raw file detected"
    r"|Omitted \d\d+ annotation"
)


def read_recording(path: Path) -> Recording:
    """Read averages, or open a raw recording without loading it. Epochs are averaged robustly."""
    with _reading("a MEG or EEG recording"):
        if path.suffix.lower() == ".mat":
            recording = read_spm(path)
        elif path.name.lower().endswith((".fif", ".fif.gz")):
            recording = _read_fif(path)
        elif path.suffix.lower() == ".raw":  # the one suffix that read_raw leaves to its own reader
            recording = mne.io.read_raw_egi(path)
        else:
            recording = mne.io.read_raw(path)
        if isinstance(recording, mne.BaseEpochs):
            return _average_epochs(recording)
        if isinstance(recording, mne.io.BaseRaw):
            recording.get_data(start=recording.n_times - 1)
        return recording


def files_of(path: Path, recording: Recording) -> list[Path]:
    """Return every file that a recording is read from: split parts, markers, SPM's ``.dat``."""
    companions = [path.with_suffix(suffix) for suffix in (".dat", ".vmrk", ".fdt", ".eeg")]
    parts = recording.filenames if isinstance(recording, mne.io.BaseRaw) else ()
    return list(
        dict.fromkeys(Path(file) for file in (path, *companions, *parts) if file and Path(file).exists())
    )


def read_forward(path: Path) -> mne.Forward:
    with _reading("a forward model (-fwd.fif)"):
        return mne.read_forward_solution(path)


def read_conductor(bem: Path, trans: Path) -> Conductor:
    """Read BEM surfaces, and a transform between head and MRI: FIF, or a head-to-MRI matrix as text."""
    with _reading("BEM surfaces (-bem.fif)"):
        surfaces = mne.read_bem_surfaces(bem)
    if FIFF.FIFFV_BEM_SURF_ID_BRAIN not in [surface["id"] for surface in surfaces]:
        raise InputError("The BEM has no inner skull.")
    with _reading("a transform (-trans.fif, or a 4 x 4 matrix in metres)"):
        transform = (
            mne.Transform("head", "mri", np.loadtxt(trans))
            if trans.suffix == ".txt"
            else mne.read_trans(trans)
        )
    if {transform["from"], transform["to"]} != {FIFF.FIFFV_COORD_HEAD, FIFF.FIFFV_COORD_MRI}:
        raise InputError("The transform is not between head and MRI coordinates.")
    if np.abs(transform["trans"][:3, 3]).max() > 0.5:
        raise InputError("The transform moves the head by over half a metre. Give it in metres.")
    from_head = transform["from"] == FIFF.FIFFV_COORD_HEAD
    return Conductor(surfaces, transform["trans"] if from_head else np.linalg.inv(transform["trans"]))


@contextmanager
def _reading(expected: str) -> Iterator[None]:
    """MNE warns only at its warning level, where it may also log; so its log is shut meanwhile."""
    log = logging.getLogger("mne")
    log.addFilter(shut := logging.Filter("nothing"))
    try:
        with mne.use_log_level("warning"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", _TRUNCATED)
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # readers fail in every way on damaged files, and their messages name the file
        if needed := re.search(r"pip install \S+", str(error)):
            raise InputError(f"MNE needs another package to read this format: {needed[0]}") from None
        raise InputError(
            f"The file is truncated, lacks a companion file, or is not {expected}. Copy it again."
        ) from None
    finally:
        log.removeFilter(shut)


def _read_fif(path: Path) -> Recording | mne.BaseEpochs:
    """Go by what the file holds, as names do not always follow MNE's conventions."""
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            file.seek(0, io.SEEK_END)  # the checksum is at the end
    with suppress(ValueError):
        if evokeds := mne.read_evokeds(path, proj=False, allow_maxshield="yes"):
            return [evoked for evoked in evokeds if evoked.kind == "average"]
    with suppress(ValueError):
        return mne.io.read_raw_fif(path, allow_maxshield="yes")
    return mne.read_epochs(path, proj=False)


def _average_epochs(epochs: mne.BaseEpochs) -> list[mne.Evoked]:
    if epochs.tmin < 0:  # or a trial would be an outlier for its offset
        epochs.apply_baseline((None, 0))
    trials = epochs.get_data(copy=False)
    if epochs.info["projs"]:  # first, as a robust average is not linear
        live = np.isfinite(trials).all(axis=(0, 2)) & np.ptp(trials, axis=2).any(axis=0)
        live &= ~np.isin(epochs.ch_names, epochs.info["bads"])
        for kind in SENSOR_KINDS:
            if (
                len(rows := np.flatnonzero(live & np.equal(epochs.get_channel_types(), kind)))
                >= FEWEST_SENSORS
            ):
                trials[:, rows] = projector_matrix(epochs.info, rows) @ trials[:, rows]
    by_label = {label: trials[epochs.events[:, 2] == code] for label, code in epochs.event_id.items()}
    return [
        mne.EvokedArray(robust_mean(own), epochs.info, epochs.tmin, comment=label, nave=len(own))
        for label, own in by_label.items()
        if len(own)
    ]
