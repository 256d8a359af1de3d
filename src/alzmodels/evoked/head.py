"""Lead fields: what each sensor sees of a dipole at each source."""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, TypeAlias

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans

from alzmodels.errors import InputError
from alzmodels.evoked.alignment import Alignment, align_template, align_to_inner_skull, fit_sphere, template
from alzmodels.evoked.projection import as_modelled, sensor_names
from alzmodels.evoked.quiet import quiet

_STEP_MM = 0.5
_PROBES_MM = _STEP_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_NEIGHBOURHOOD_M = 0.015
_MOST_SHIFT_MM = 10.0
_ELEKTA_COILS = range(FIFF.FIFFV_COIL_VV_PLANAR_W, FIFF.FIFFV_COIL_VV_MAG_T4 + 1)


@dataclass(frozen=True)
class Conductor:
    """A person's own boundary-element surfaces (MRI coordinates), and MNE's head-to-MRI transform."""

    surfaces: list[dict[str, Any]]
    head_to_mri: np.ndarray


Head: TypeAlias = Conductor | mne.Forward | None
"""A person's own head model. None means the template."""


@dataclass(frozen=True)
class LeadField:
    """The field of dipoles of 1 A m along the MNI axes, after whatever was applied to the data.

    Attributes
    ----------
    gain
        ``[channel, source, moment]``.
    gradient
        ``[channel, source, moment, position]``, per millimetre, if it was asked for.
    """

    gain: np.ndarray
    gradient: np.ndarray | None
    alignment: Alignment


def lead_field(info: mne.Info, positions_mni_mm: np.ndarray, head: Head = None) -> np.ndarray:
    """Return ``gain[channel, source, moment]``; see `compute_lead_field`."""
    return compute_lead_field(info, positions_mni_mm, head, gradient=False).gain


@quiet()
def compute_lead_field(
    info: mne.Info, positions_mni_mm: np.ndarray, head: Head = None, *, gradient: bool = True
) -> LeadField:
    """Compute the lead field of sources at ``[source, 3]`` MNI positions, for MEG or for EEG sensors.

    With no head model the conductor is a sphere fitted to the aligned template: to its inner skull for
    MEG, and to its scalp, with four layers, for EEG.
    """
    check_head(info, head)
    offsets_mm = _PROBES_MM if gradient else _PROBES_MM[:1]
    probes_mm = np.asarray(positions_mni_mm, dtype=float)[:, None] + offsets_mm
    if head is None:
        fields, alignment = _template_fields(_Problem(_geometry(info, probes_mm), info, probes_mm))
    else:
        fields, alignment = _fields(info, probes_mm, head)
    fields = as_modelled(info, fields.reshape(len(fields), -1)).reshape(fields.shape)
    slopes = (fields[:, :, 1:4] - fields[:, :, 4:]).swapaxes(2, 3) / (2 * _STEP_MM) if gradient else None
    return LeadField(fields[:, :, 0].copy(), slopes, alignment)


@dataclass(frozen=True)
class _Problem:
    """Equal to another with the same geometry, as are all of a study's EEG recordings on the template."""

    geometry: bytes
    info: mne.Info = field(compare=False)
    probes_mm: np.ndarray = field(compare=False)


def _geometry(info: mne.Info, probes_mm: np.ndarray) -> bytes:
    arrays = [
        probes_mm.shape,
        probes_mm,
        [[*channel["loc"], channel["coil_type"]] for channel in info["chs"]],
        [[*point["r"], point["kind"], point["ident"]] for point in info["dig"] or ()],
        info["dev_head_t"]["trans"] if info["dev_head_t"] else [],
        *(compensation["data"]["data"] for compensation in info["comps"]),
    ]
    return b"|".join(np.asarray(array, dtype=float).tobytes() for array in arrays)


@lru_cache(maxsize=32)
def _template_fields(problem: _Problem) -> tuple[np.ndarray, Alignment]:
    return _fields(problem.info, problem.probes_mm, None)


def _fields(info: mne.Info, probes_mm: np.ndarray, head: Head) -> tuple[np.ndarray, Alignment]:
    """Return ``[channel, source, probe, moment]``, before any projection."""
    alignment = _align(info, head)
    probes_m = apply_trans(alignment.mni_to_head, probes_mm / 1e3)
    if isinstance(head, mne.Forward):
        fields = _interpolate(head, sensor_names(info), probes_m)
    else:
        fields = _solve(info, probes_m.reshape(-1, 3), head, alignment)
    to_mni_axes = alignment.mni_to_head[:3, :3] / alignment.scale
    return fields.reshape(-1, *probes_m.shape) @ to_mni_axes, alignment


def check_head(info: mne.Info, head: Head) -> None:
    """Refuse a head model that cannot serve these sensors."""
    if isinstance(head, mne.Forward):
        if head["source_ori"] != FIFF.FIFFV_MNE_FREE_ORI:
            raise InputError("The forward model has fixed orientations. Save one with free orientations.")
        if missing := set(sensor_names(info)) - set(head.ch_names):
            raise InputError(f"The forward model lacks {len(missing)} of the good channels.")
        if not _is_eeg(info) and (shift_mm := _shift_mm(info, head["info"])) > _MOST_SHIFT_MM:
            raise InputError(
                f"The head lay {shift_mm:.0f} mm from where the forward model has it. "
                "Give each session its own, or give 'bem' and 'trans'."
            )
    elif not _is_eeg(info) and not _knows_head_position(info):
        raise InputError(
            "The recording has no device-to-head transform to say where the head was. "
            "For KIT, put its marker, point and head-shape files beside it."
        )
    elif head is not None and _is_eeg(info) and len(head.surfaces) < 3:
        raise InputError("EEG needs a BEM of three layers. Give one, or leave 'bem' and 'trans' empty.")


def _is_eeg(info: mne.Info) -> bool:
    return bool(info["chs"][0]["kind"] == FIFF.FIFFV_EEG_CH)


def _knows_head_position(info: mne.Info) -> bool:
    """An identity stands where nothing was measured, except for sensors that were placed on the head."""
    if (transform := info["dev_head_t"]) is None:
        return False
    in_helmet = info["chs"][0]["coil_type"] in _ELEKTA_COILS
    return not np.allclose(transform["trans"], np.eye(4)) or (bool(info["dig"]) and not in_helmet)


def _shift_mm(one: mne.Info, other: mne.Info) -> float:
    """Return how far the typical sensor lies, relative to the head, from its place in another recording."""
    if not (_knows_head_position(one) and other["dev_head_t"]):
        return 0.0
    sensors = np.array([channel["loc"][:3] for channel in one["chs"]])
    moves = apply_trans(one["dev_head_t"], sensors) - apply_trans(other["dev_head_t"], sensors)
    return 1e3 * float(np.median(np.linalg.norm(moves, axis=1)))


def _align(info: mne.Info, head: Head) -> Alignment:
    if isinstance(head, mne.Forward) and head["src"][0].get("subject_his_id") == "fsaverage":
        return Alignment(head["mri_head_t"]["trans"], "fsaverage forward model", np.empty((0, 3)))
    alignment = align_template(info)
    if isinstance(head, Conductor):
        inner_skull = apply_trans(np.linalg.inv(head.head_to_mri), _inner_skull(head)["rr"])
        return align_to_inner_skull(alignment, inner_skull)
    return alignment


def _inner_skull(head: Conductor) -> dict[str, Any]:
    return next(surface for surface in head.surfaces if surface["id"] == FIFF.FIFFV_BEM_SURF_ID_BRAIN)


def _solve(info: mne.Info, points_m: np.ndarray, head: Conductor | None, alignment: Alignment) -> np.ndarray:
    is_eeg = _is_eeg(info)
    if head is None:
        head_to_mri = np.eye(4)
        centre, radius = _template_sphere(is_eeg)
        centre, radius = apply_trans(alignment.mni_to_head, centre), radius * alignment.scale
        conductor = _sphere_model(tuple(centre), radius if is_eeg else None)
        if is_eeg:
            info = _onto_sphere(info, centre, radius)
    else:
        head_to_mri = head.head_to_mri
        conductor = mne.make_bem_solution(head.surfaces if is_eeg else [_inner_skull(head)])
    normals = np.tile([0.0, 0.0, 1.0], (len(points_m), 1))
    space = mne.setup_volume_source_space(pos={"rr": apply_trans(head_to_mri, points_m), "nn": normals})
    outside = "A source lies outside the brain of the head model. Check the network's MNI positions"
    try:
        forward = mne.make_forward_solution(info, mne.Transform("head", "mri", head_to_mri), space, conductor)
    except RuntimeError as error:  # no source is inside, or sensors are
        raise InputError(f"{outside} and the head's transforms ({error}).") from None
    if forward["nsource"] < len(points_m):
        raise InputError(f"{outside}.")
    return forward["sol"]["data"][mne.pick_channels(forward.ch_names, sensor_names(info))]


@lru_cache(maxsize=8)
def _sphere_model(centre: tuple[float, ...], radius: float | None) -> mne.bem.ConductorModel:
    """Fitting the four layers' equivalent dipoles takes longer than solving with them."""
    return mne.make_sphere_model(centre, radius)


@cache
def _template_sphere(of_scalp: bool) -> tuple[np.ndarray, float]:
    """Return the least-squares sphere, in MNI metres, of the inner skull or of the scalp above the ears."""
    head = template()
    points = head.scalp[apply_trans(head.to_head, head.scalp)[:, 2] > 0] if of_scalp else head.inner_skull
    return fit_sphere(points)


def _onto_sphere(info: mne.Info, centre: np.ndarray, radius: float) -> mne.Info:
    """MNE evaluates a sphere's potential where the electrode is, even if that is off the surface."""
    info = info.copy()
    for channel in info["chs"]:
        offset = channel["loc"][:3] - centre
        channel["loc"][:3] = centre + radius * offset / np.linalg.norm(offset)
        channel["loc"][3:] = 0.0  # no reference electrode: the average is taken afterwards
    return info


def _interpolate(forward: mne.Forward, channels: list[str], probes_m: np.ndarray) -> np.ndarray:
    """Extend the field of the nearest grid point along the gradient that its neighbours show."""
    forward = mne.convert_forward_solution(forward, surf_ori=False)
    table = forward["sol"]["data"][mne.pick_channels(forward.ch_names, channels)].reshape(
        len(channels), -1, 3
    )
    grid = forward["source_rr"]
    fields = []
    for probes in probes_m:
        distance = np.linalg.norm(grid - probes[0], axis=1)
        nearest, near = distance.argmin(), distance < _NEIGHBOURHOOD_M
        if not near.any():
            raise InputError(
                f"The forward model has no point within {1e3 * _NEIGHBOURHOOD_M:.0f} mm of a source."
            )
        weights = (probes - grid[nearest]) @ np.linalg.pinv(grid[near] - grid[nearest], rcond=0.1)
        fields.append(table[:, [nearest]] + weights @ (table[:, near] - table[:, [nearest]]))
    return np.stack(fields, axis=1)
