"""Opens recordings and head models of any format, and says what is wrong with those that it cannot."""

import gzip
import re
import shutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import mne
import numpy as np
from mne.io.constants import FIFF
from pymatreader import read_mat

from alzmodels.errors import InputError
from alzmodels.evoked.formats import bids, kit
from alzmodels.evoked.formats.edf import read_edf
from alzmodels.evoked.formats.eeglab import read_eeglab, read_erplab
from alzmodels.evoked.formats.epochs import average_epochs
from alzmodels.evoked.formats.faults import cut_short, reading
from alzmodels.evoked.formats.fieldtrip import find_structures, read_fieldtrip
from alzmodels.evoked.formats.spm import read_spm
from alzmodels.evoked.head import Conductor
from alzmodels.evoked.history import filters_of, note_filters

Recording: TypeAlias = mne.io.BaseRaw | list[mne.Evoked]

_HEADERS = {".eeg": (".vhdr",), ".vmrk": (".vhdr",), ".fdt": (".set",), ".dat": (".vhdr", ".mat")}
_AMPLIFIER_ORDERS = {"highpass": 1, "lowpass": 2}
_LOWEST_AMPLIFIER_LOWPASS_HZ = 70.0


def read_recording(path: Path | str) -> Recording:
    """Read averages, or open a raw recording without loading it. Epochs are averaged robustly.

    A file in a BIDS folder is read with its sidecars.

    Examples
    --------
    >>> import mne, numpy as np
    >>> info = mne.create_info(["Fz", "Cz"], 500, "eeg")
    >>> mne.EvokedArray(np.zeros((2, 251)), info, -0.1, comment="deviant").save("p01-ave.fif")
    >>> [average.comment for average in read_recording("p01-ave.fif")]
    ['deviant']
    """
    path = _header_of(Path(path))
    what, reader = _format(path)
    with reading(path, what):
        recording = reader(path)
        if isinstance(recording, mne.io.BaseRaw):
            recording.get_data(start=recording.n_times - 1)
        elif not recording:
            raise InputError(f"The file is {what}, but holds no averages or trials that are good.")
    bids.apply_sidecars(path, recording if isinstance(recording, list) else [recording])
    return recording


def files_of(path: Path, recording: Recording) -> list[Path]:
    """Return every file that a recording is read from: split parts, markers, sidecars, SPM's ``.dat``."""
    header = _header_of(path)
    files = [
        path,
        header,
        *(path.with_suffix(suffix) for suffix in _HEADERS),
        *bids.sidecars(header).values(),
    ]
    if path.suffix.lower() in kit.SUFFIXES:
        files += [file for own in kit.head_files(path).values() for file in own]
    if isinstance(recording, mne.io.BaseRaw):
        files += [Path(part) for part in recording.filenames if part]
    return [file for file in dict.fromkeys(files) if file.exists()]


def read_forward(path: Path) -> mne.Forward:
    with reading(path, "a forward model (-fwd.fif)"):
        return mne.read_forward_solution(path)


def read_conductor(bem: Path, trans: Path) -> Conductor:
    """Read BEM surfaces, and a transform between head and MRI: FIF, or a head-to-MRI matrix as text."""
    with reading(bem, "BEM surfaces (-bem.fif)"):
        surfaces = mne.read_bem_surfaces(bem)
    if FIFF.FIFFV_BEM_SURF_ID_BRAIN not in [surface["id"] for surface in surfaces]:
        raise InputError("The BEM has no inner skull.")
    with reading(trans, "a transform (-trans.fif, or a 4 x 4 matrix in metres)"):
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


def _header_of(path: Path) -> Path:
    """A file of samples or markers stands for the header beside it, and one inside CTF's folder for that."""
    if path.suffix.lower() in (".meg4", ".res4"):
        return path.parent
    headers = (path.with_suffix(suffix) for suffix in _HEADERS.get(path.suffix.lower(), ()))
    return next(filter(Path.exists, headers), path)


def _format(path: Path) -> tuple[str, Callable[[Path], Recording]]:
    """Return what a file is, going by its suffix, and its reader."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    formats: dict[str, tuple[str, Callable[[Path], Recording]]] = {
        ".fif": ("a FIF file", _read_zipped_fif if path.suffix.lower() == ".gz" else _read_fif),
        ".mat": (f"a {_matlab_version(path)} file", _read_matlab),
        ".set": (f"an EEGLAB dataset ({_matlab_version(path)})", read_eeglab),
        ".erp": (f"an ERPLAB file ({_matlab_version(path)})", read_eeglab),
        ".edf": ("an EDF recording", _from_amplifier(read_edf)),
        ".bdf": ("a BDF recording", _from_amplifier(read_edf)),
        ".vhdr": ("a BrainVision recording", _from_amplifier(_read_brainvision)),
        ".ds": ("a CTF recording", _from_amplifier(mne.io.read_raw_ctf)),
        ".raw": ("an EGI recording", _read_egi),
        ".mff": ("an EGI recording", _read_mff),
        ".data": ("a Nicolet recording", partial(mne.io.read_raw_nicolet, ch_type="eeg")),
        ".cnt": ("a Neuroscan or ANT recording", _from_amplifier(_read_cnt)),
        **dict.fromkeys(kit.SUFFIXES, ("a KIT recording", _from_amplifier(kit.read_kit))),
    }
    return formats.get(suffix, ("a MEG or EEG recording", _read_other))


def _matlab_version(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        if file.read(10) == b"MATLAB 7.3":
            return "MATLAB v7.3"
    return "MATLAB"


def _from_amplifier(reader: Callable[[Path], mne.io.BaseRaw]) -> Callable[[Path], mne.io.BaseRaw]:
    """The filters in such a file's header ran during the recording, and so forwards only.

    A low-pass that no amplifier would have shows an export of data that were filtered afterwards.
    """

    def read(path: Path) -> mne.io.BaseRaw:
        raw = reader(path)
        if raw.info["lowpass"] >= _LOWEST_AMPLIFIER_LOWPASS_HZ or path.suffix.lower() == ".vhdr":
            filters = filters_of(raw.info)
            note_filters(
                raw.info, [replace(one, order=_AMPLIFIER_ORDERS[one.band], causal=True) for one in filters]
            )
        return raw

    return read


def _read_zipped_fif(path: Path) -> Recording:
    """MNE would unpack the file afresh for each part that it reads."""
    with TemporaryDirectory() as folder:
        with gzip.open(path) as packed, (unpacked := Path(folder, path.stem)).open("wb") as file:
            shutil.copyfileobj(packed, file)
        with suppress(ValueError):
            return _read_fif_averages(unpacked)
    return _read_fif(path, preload=True)


def _read_fif_averages(path: Path) -> list[mne.Evoked]:
    if not (evokeds := mne.read_evokeds(path, proj=False, allow_maxshield="yes")):
        raise ValueError("it holds no averages")
    return [evoked for evoked in evokeds if evoked.kind == "average"]


def _read_fif(path: Path, *, preload: bool = False) -> Recording:
    """Go by what the file holds, as names do not always follow MNE's conventions."""
    with suppress(ValueError):
        return _read_fif_averages(path)
    with suppress(ValueError):
        return mne.io.read_raw_fif(path, allow_maxshield="yes", preload=preload)
    try:
        epochs = mne.read_epochs(path, proj=False)
    except ValueError:
        if (held := mne.what(path)) in ("unknown", "epochs", "raw", "evoked"):
            raise
        raise InputError(f"The file is a FIF file of MNE's kind '{held}', and holds no recording.") from None
    names = {code: label for label, code in epochs.event_id.items()}
    return average_epochs(
        epochs.get_data(copy=False), epochs.info, epochs.tmin, [names[code] for code in epochs.events[:, 2]]
    )


def _read_matlab(path: Path) -> Recording:
    variables = read_mat(path)
    if isinstance(variables.get("D"), dict) and "Fsample" in variables["D"]:
        return read_spm(path, variables["D"])
    if "ERP" in variables:
        return read_erplab(variables["ERP"])
    if "EEG" in variables or "chanlocs" in variables:
        return read_eeglab(path)
    if structures := find_structures(variables):
        return read_fieldtrip(structures, variables.get("event", variables.get("events")))
    raise InputError("The file is MATLAB's, but holds no recording of SPM, FieldTrip, EEGLAB or ERPLAB.")


def _read_brainvision(path: Path) -> mne.io.BaseRaw:
    """The header need not give the length, but markers far past the end show that data are missing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", r"Omitted \d\d+ annotation")
        try:
            return mne.io.read_raw_brainvision(path)
        except RuntimeWarning:
            raise cut_short("a BrainVision recording with its data and markers") from None


def _read_egi(path: Path) -> mne.io.BaseRaw:
    try:
        return mne.io.read_raw_egi(path)
    except ValueError as error:
        raise EOFError if re.search("broadcast|reshape", str(error)) else error from None


def _read_mff(path: Path) -> Recording:
    if (path / "categories.xml").exists():
        with suppress(ValueError):  # it is segmented, and not averaged
            return mne.read_evokeds_mff(path)
    return mne.io.read_raw_egi(path)


def _read_cnt(path: Path) -> mne.io.BaseRaw:
    with path.open("rb") as file:
        if file.read(4) in (b"RIFF", b"RF64"):
            return mne.io.read_raw_ant(path)
    try:
        raw = mne.io.read_raw_cnt(path)
    except RuntimeError:  # the header often fails to give a sample's size; with the wrong one, EEG is jagged
        readings = {}
        for size in ("int16", "int32"):
            with suppress(RuntimeError, ValueError):
                one = mne.io.read_raw_cnt(path, data_format=size)
                readings[_jaggedness(one)] = one
        if not readings:
            raise
        raw = readings[min(readings)]
    return raw.set_montage(None)  # its positions are those of the screen's layout


def _jaggedness(raw: mne.io.BaseRaw) -> float:
    data = raw.get_data(stop=min(raw.n_times, 2000))
    return float(np.nanmedian(np.diff(data).std(axis=1) / data.std(axis=1)))


def _read_other(path: Path) -> mne.io.BaseRaw:
    if (path.parent / "config").is_file() and "," in path.name:  # 4D's c,rfDC
        shape = path.with_name("hs_file")
        return mne.io.read_raw_bti(path, head_shape_fname=shape if shape.exists() else None)
    try:
        return mne.io.read_raw(path)
    except ValueError as error:
        if "Unsupported file type" not in str(error):
            raise
    raise InputError(
        "The file's suffix is not that of a recording. Give FIF, CTF, KIT, BrainVision, EDF, BDF, EGI, "
        "Neuroscan, EEGLAB, ERPLAB, FieldTrip or SPM data, or another raw format that MNE reads."
    )
