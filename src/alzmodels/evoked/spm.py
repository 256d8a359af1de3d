"""SPM's M/EEG format: a ``.mat`` header beside a ``.dat`` of samples."""

from pathlib import Path, PureWindowsPath
from typing import Any

import mne
import numpy as np
from mne.transforms import apply_trans, fit_matched_points, get_ras_to_neuromag_trans
from scipy.io import loadmat

from alzmodels.errors import InputError

_TYPES = {
    "MEGPLANAR": "grad",
    "MEGMAG": "mag",
    "EEG": "eeg",
    "EOG": "eog",
    "VEOG": "eog",
    "HEOG": "eog",
    "ECG": "ecg",
}
_TO_SI = {
    "V": 1,
    "mV": 1e-3,
    "uV": 1e-6,
    "T": 1,
    "fT": 1e-15,
    "T/m": 1,
    "fT/mm": 1e-12,
    "fT/cm": 1e-13,
    "fT/m": 1e-15,
}
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_NIFTI_TYPES = {4: "i2", 8: "i4", 16: "f4", 64: "f8"}
_FIDUCIALS = {"nasion": ("nas", "nz"), "lpa": ("lpa", "left", "t9"), "rpa": ("rpa", "right", "t10")}


def read_spm(path: Path) -> mne.io.BaseRaw | mne.BaseEpochs | list[mne.Evoked]:
    """Read continuous, epoched or averaged data, from EEG or from an Elekta/MEGIN scanner."""
    try:
        header = loadmat(path, variable_names=["D"], simplify_cells=True)["D"]
    except NotImplementedError:
        raise InputError("The file is in MATLAB's v7.3 format. Save it again with -v7.") from None
    if header.get("transform", {}).get("ID", "time") != "time":
        raise InputError("The file holds time-frequency data. Give the time series.")
    if header.get("montage", {}).get("Mind", 0):
        raise InputError("The file has an online montage. Write it to the data with spm_eeg_montage.")
    channels, trials = _records(header["channels"]), _records(header["trials"])
    info = _info(header, channels)
    data = _samples(path, header["data"], (len(trials), header["Nsamples"], len(channels)))
    data *= np.array(
        [_TO_SI.get(str(channel["units"]).replace("\N{MICRO SIGN}", "u"), 1.0) for channel in channels]
    )[:, None]
    start_s = float(header["timeOnset"])
    if header["type"] == "continuous":
        tones = [event for event in _records(trials[0]["events"]) if _is_trigger(event)]
        onsets_s = [event["time"] - start_s for event in tones]
        labels = [str(event["value"]).removesuffix(".0") for event in tones]
        return mne.io.RawArray(data[0], info).set_annotations(mne.Annotations(onsets_s, 0.0, labels))
    good = [index for index, trial in enumerate(trials) if not trial["bad"]]
    labels = [str(trials[index]["label"]) for index in good]
    if header["type"] == "single":
        codes = {label: code for code, label in enumerate(dict.fromkeys(labels), start=1)}
        events = np.array([[index, 0, codes[label]] for index, label in enumerate(labels)])
        return mne.EpochsArray(data[good], info, events, start_s, codes)
    return [
        mne.EvokedArray(data[index], info, start_s, comment=label, nave=int(trials[index].get("repl", 1)))
        for index, label in zip(good, labels, strict=True)
    ]


def _records(value: Any) -> list[dict[str, Any]]:
    """SciPy reads a struct array of one element as the element."""
    return [value] if isinstance(value, dict) else list(value)


def _is_trigger(event: dict[str, Any]) -> bool:
    """SPM lists the falling edges, each bit of the composite channel and artefacts as events too."""
    kind = str(event["type"])
    other = kind.endswith("_down") or kind.startswith(("STI0", "artefact"))
    return np.size(event["value"]) == 1 and not other


def _samples(path: Path, layout: dict[str, Any], shape: tuple[int, int, int]) -> np.ndarray:
    """The header holds the path on the machine that wrote it, so look beside the header."""
    file = path.with_suffix(".dat")
    if not file.exists():
        file = path.with_name(PureWindowsPath(layout["fname"]).name)
    dtype = (">" if layout["be"] else "<") + _NIFTI_TYPES[int(layout["dtype"])]
    data = np.fromfile(file, dtype, offset=int(layout["offset"])).reshape(shape).swapaxes(1, 2).astype(float)
    if np.size(layout.get("scl_slope", [])):
        data *= np.reshape(layout["scl_slope"], (-1, 1))
    if np.size(layout.get("scl_inter", [])):
        data += np.reshape(layout["scl_inter"], (-1, 1))
    return data


def _info(header: dict[str, Any], channels: list[dict[str, Any]]) -> mne.Info:
    types = [_TYPES.get(channel["type"].upper(), "misc") for channel in channels]
    if any(channel["type"].upper() in ("MEG", "MEGGRAD", "MEGCOMB") for channel in channels):
        raise InputError(
            "Of SPM's MEG files, only uncombined Elekta/MEGIN data are read. Give the scanner's file."
        )
    info = mne.create_info([channel["label"] for channel in channels], float(header["Fsample"]), types)
    info["bads"] = [channel["label"] for channel in channels if channel["bad"]]
    sensors = header["sensors"] if isinstance(header.get("sensors"), dict) else {}
    to_head, landmarks = _landmarks(header.get("fiducials"))
    electrodes = _positions(sensors.get("eeg"), to_head)
    if landmarks:
        montage = mne.channels.make_dig_montage(electrodes, coord_frame="head", **landmarks)
        info.set_montage(montage, on_missing="ignore")
    if {"grad", "mag"} & set(types):
        _place_helmet(info, _positions(sensors.get("meg"), to_head))
    return info


def _landmarks(shape: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the transform from the file's coordinates to the head's, and the digitised points in these."""
    if not isinstance(shape, dict) or not isinstance(shape.get("fid"), dict):
        return np.eye(4), {}
    metres = _METRES[shape.get("unit", "mm")]
    points = {
        name: metres * point.astype(float)
        for label, point in zip(shape["fid"]["label"], shape["fid"]["pnt"], strict=True)
        for name, spellings in _FIDUCIALS.items()
        if any(spelling in label.lower() for spelling in spellings)
    }
    if len(points) < 3:
        return np.eye(4), {}
    to_head = get_ras_to_neuromag_trans(**points)
    points["hsp"] = metres * np.reshape(shape.get("pnt", []), (-1, 3))
    return to_head, {name: apply_trans(to_head, value) for name, value in points.items()}


def _positions(sensors: Any, to_head: np.ndarray) -> dict[str, np.ndarray]:
    if not isinstance(sensors, dict):
        return {}
    positions = apply_trans(to_head, _METRES[sensors["unit"]] * sensors["chanpos"])
    return dict(zip(sensors["label"], positions, strict=True))


def _place_helmet(info: mne.Info, positions: dict[str, np.ndarray]) -> None:
    """Take the coils from MNE's description of the helmet, and seat it where SPM's sensors are."""
    helmet = {
        c["ch_name"].replace(" ", ""): c for c in mne.channels.read_meg_canonical_info("neuromag")["chs"]
    }
    in_device, in_head = [], []
    for index in mne.pick_types(info, meg=True, exclude=()):
        name = info.ch_names[index]
        coil = helmet.get(name.replace(" ", ""))
        if coil is None or name not in positions:
            raise InputError("The file's MEG channels lack positions, or are not an Elekta/MEGIN scanner's.")
        info["chs"][index].update(loc=coil["loc"], coil_type=coil["coil_type"])
        in_device.append(coil["loc"][:3])
        in_head.append(positions[name])
    info["dev_head_t"] = mne.Transform(
        "meg", "head", fit_matched_points(np.array(in_device), np.array(in_head))
    )
