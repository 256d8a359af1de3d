"""The ``elec`` and ``grad`` structures with which FieldTrip and SPM describe their sensors."""

import re
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans, fit_matched_points, get_ras_to_neuromag_trans, rotation3d_align_z_axis
from scipy.linalg import orth
from scipy.sparse import issparse
from scipy.spatial import KDTree

from alzmodels.errors import InputError
from alzmodels.evoked.alignment import fit_sphere
from alzmodels.evoked.formats.matlab import listed, subfields
from alzmodels.evoked.projection import note_mixing, note_unknown

_METRES = {"m": 1.0, "dm": 0.1, "cm": 1e-2, "mm": 1e-3}
_FIDUCIALS = {"nasion": ("nas", "nz"), "lpa": ("lpa", "left", "t9"), "rpa": ("rpa", "right", "t10")}
_NOSE_ALONG_X = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
_CTF_BASELINE_M = 0.05
_HALF_BASELINE_M = 0.0084  # from a planar gradiometer's centre to its positive coil


def is_ctf(grad: dict[str, Any]) -> bool:
    return bool(re.fullmatch(r"ctf\d*", str(grad.get("type")))) and "coilpos" in grad


def fiducial_named(label: str) -> str | None:
    """Return MNE's name for a landmark such as ``FidT9`` or ``Left periauricular point``."""
    return next((name for name, parts in _FIDUCIALS.items() if any(p in label.lower() for p in parts)), None)


def describe_sensors(
    info: mne.Info, elec: dict[str, Any], grad: dict[str, Any], shape: dict[str, Any]
) -> None:
    """Give ``info`` its positions, and note what ``tra`` says was done to the data."""
    types = set(info.get_channel_types())
    to_head, landmarks = _landmarks(shape)
    if not landmarks and str((grad or elec).get("coordsys")).lower() in ("ctf", "4d", "bti", "eeglab", "als"):
        to_head = _NOSE_ALONG_X
    electrodes = _positions(elec, to_head) if "eeg" in types else {}
    if electrodes or landmarks:
        montage = mne.channels.make_dig_montage(electrodes, coord_frame="head", **landmarks)
        info.set_montage(montage, on_missing="ignore")
    if electrodes and "elecpos" in elec:
        _note_tra(info, "eeg", elec, _metres(elec, "elecpos", to_head), electrodes)
    if is_ctf(grad) and "mag" in types:
        _place_axial_gradiometers(info, grad, to_head)
    elif {"grad", "mag"} & types:
        coils = _place_helmet(info, _positions(grad, to_head))
        for kind in {"grad", "mag"} & types if "coilpos" in grad else ():
            _note_tra(info, kind, grad, _metres(grad, "coilpos", to_head), coils)


def other_scanner() -> InputError:
    return InputError(
        "The file is SPM's or FieldTrip's, with MEG that is combined, has no positions, or is from a scanner "
        "other than Elekta/MEGIN or CTF. Give the scanner's own file, or averages in FIF."
    )


def _landmarks(shape: dict[str, Any]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the transform from the file's coordinates to the head's, and the digitised points in these."""
    fiducials, metres = subfields(shape, "fid"), _METRES.get(str(shape.get("unit", "mm")), 1e-3)
    places = np.reshape(fiducials.get("pnt", fiducials.get("pos", [])), (-1, 3))
    named = zip(map(fiducial_named, listed(fiducials.get("label", []))), places, strict=False)
    points = {name: metres * point.astype(float) for name, point in named if name}
    if len(points) < 3:
        return np.eye(4), {}
    to_head = get_ras_to_neuromag_trans(**points)
    points["hsp"] = metres * np.reshape(shape.get("pnt", []), (-1, 3))
    return to_head, {name: apply_trans(to_head, value) for name, value in points.items()}


def _metres(sensors: dict[str, Any], field: str, to_head: np.ndarray) -> np.ndarray:
    scale = _METRES.get(str(sensors.get("unit")), 1.0)
    return apply_trans(to_head, scale * np.reshape(sensors[field], (-1, 3)))


def _positions(sensors: dict[str, Any], to_head: np.ndarray) -> dict[str, np.ndarray]:
    """FieldTrip blanks ``chanpos`` once it has mixed the channels, and keeps the first as ``chanposold``."""
    for field in ("chanpos", "chanposold", "chanposorg", "elecpos", "pnt"):
        labels = listed(sensors.get(field.replace("chanpos", "label") if "poso" in field else "label", []))
        if np.size(sensors.get(field, [])) == 3 * len(labels) > 0 and np.isfinite(sensors[field]).any():
            return dict(zip(labels, _metres(sensors, field, to_head), strict=True))
    return {}


def _place_helmet(info: mne.Info, positions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Seat MNE's description of the helmet where the file's sensors are, and return each positive coil."""
    helmet = {
        c["ch_name"].replace(" ", ""): c for c in mne.channels.read_meg_canonical_info("neuromag")["chs"]
    }
    channels = [info["chs"][index] for index in mne.pick_types(info, meg=True, exclude=())]
    for channel in channels:
        coil = helmet.get(channel["ch_name"].replace(" ", ""))
        if coil is None or channel["ch_name"] not in positions:
            raise other_scanner()
        channel.update(loc=coil["loc"], coil_type=coil["coil_type"])
    names, frames = [channel["ch_name"] for channel in channels], np.array([c["loc"] for c in channels])
    to_head = fit_matched_points(frames[:, :3], np.array([positions[name] for name in names]))
    info["dev_head_t"] = mne.Transform("meg", "head", to_head)
    planar = np.equal(info.get_channel_types(names), "grad")[:, None]
    coils = apply_trans(to_head, frames[:, :3] + _HALF_BASELINE_M * planar * frames[:, 3:6])
    return dict(zip(names, coils, strict=True))


def _place_axial_gradiometers(info: mne.Info, grad: dict[str, Any], to_head: np.ndarray) -> None:
    """CTF's balancing adds its reference coils to each channel, along patterns that are then left out."""
    labels, positions = listed(grad["label"]), _positions(grad, np.eye(4))
    coils_m, normals = _metres(grad, "coilpos", np.eye(4)), np.asarray(grad["coilori"], dtype=float)
    names = [info.ch_names[index] for index in mne.pick_types(info, meg=True, exclude=())]
    if not set(names) <= set(positions):
        raise other_scanner()
    lower = KDTree(coils_m).query([positions[name] for name in names])[1]
    tra = _dense(grad["tra"])[[labels.index(name) for name in names]]
    # The lower coil faces outwards, whichever way the file's does.
    outwards = np.sign(np.vecdot(normals[lower], coils_m[lower] - fit_sphere(coils_m[lower])[0]))[:, None]
    for name, coil, normal in zip(names, lower, outwards * normals[lower], strict=True):
        frame = rotation3d_align_z_axis(normal / np.linalg.norm(normal)).T
        channel = info["chs"][info.ch_names.index(name)]
        channel.update(loc=np.r_[coils_m[coil], frame.ravel()], coil_type=FIFF.FIFFV_COIL_CTF_GRAD)
    info["dev_head_t"] = mne.Transform("meg", "head", to_head)
    note_mixing(info, names, tra[:, lower] * outwards.T, "a montage")
    upper = KDTree(coils_m).query(coils_m[lower] + _CTF_BASELINE_M * outwards * normals[lower])[1]
    references = np.delete(tra, [*lower, *upper], axis=1)
    if references.any():
        note_unknown(info, names, orth(references, rcond=1e-3).T, "reference coils")


def _dense(tra: Any) -> np.ndarray:
    return tra.toarray() if issparse(tra) else np.asarray(tra, dtype=float)


def _note_tra(
    info: mne.Info, kind: str, sensors: dict[str, Any], pickups_m: np.ndarray, own_m: dict[str, np.ndarray]
) -> None:
    """``tra`` weights coils or electrodes into channels. The columns of their own show any mixing."""
    labels, tra = listed(sensors["label"]), _dense(sensors.get("tra", []))
    names = [info.ch_names[index] for index in mne.channel_indices_by_type(info)[kind]]
    names = [name for name in names if name in labels and np.isfinite(own_m.get(name, np.nan)).all()]
    if tra.shape == (len(labels), len(pickups_m)) and names:
        columns = KDTree(np.nan_to_num(pickups_m)).query([own_m[name] for name in names])[1]
        note_mixing(info, names, tra[np.ix_([labels.index(name) for name in names], columns)], "a montage")
