"""Where the template's brain lies in a person's head."""

import shutil
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans, fit_matched_points
from scipy.spatial import KDTree

from alzmodels.errors import InputError
from alzmodels.evoked.quiet import quiet

_FSAVERAGE = Path(str(files("mne"))) / "data" / "fsaverage"
_FEWEST_SCALP_POINTS = 15
_STRAY_POINT_M = 0.015
_PLAUSIBLE_SCALE = (0.6, 1.4)


@dataclass(frozen=True)
class Template:
    """MNE's bundled fsaverage head, in MNI metres. Fiducials are in the order left, nasion, right."""

    scalp: np.ndarray
    inner_skull: np.ndarray
    fiducials: np.ndarray
    to_head: np.ndarray


@dataclass(frozen=True)
class Alignment:
    """The template placed in a recording's head coordinates.

    Attributes
    ----------
    mni_to_head
        4 x 4, in metres: a rotation, a shift and one scale.
    basis
        What the template was aligned to.
    points_m
        ``[point, 3]``: the points that it was aligned to, in head coordinates.
    error_mm
        Their median distance from the template's surface.
    """

    mni_to_head: np.ndarray
    basis: Literal["nothing", "fiducials", "scalp points", "inner skull", "fsaverage forward model"]
    points_m: np.ndarray
    error_mm: float | None = None

    @property
    def scale(self) -> float:
        return float(np.cbrt(np.linalg.det(self.mni_to_head)))


@cache
@quiet()
def template() -> Template:
    fiducials, _ = mne.io.read_fiducials(_FSAVERAGE / "fsaverage-fiducials.fif")
    return Template(
        scalp=mne.read_bem_surfaces(_FSAVERAGE / "fsaverage-head.fif")[0]["rr"],
        inner_skull=mne.read_bem_surfaces(_FSAVERAGE / "fsaverage-inner_skull-bem.fif")[0]["rr"],
        fiducials=np.array([point["r"] for point in fiducials], dtype=float),
        to_head=np.linalg.inv(mne.read_trans(_FSAVERAGE / "fsaverage-trans.fif")["trans"]),
    )


@quiet()
def align_template(info: mne.Info) -> Alignment:
    """Fit the template to a recording's digitised points, or to its fiducials if it has too few."""
    fiducials, scalp = _digitised_points(info)
    if len(scalp) >= _FEWEST_SCALP_POINTS:
        alignment = _align_to_scalp(fiducials, scalp)
    elif len(fiducials) == 3:
        alignment = Alignment(
            fit_matched_points(template().fiducials, fiducials, scale=True), "fiducials", fiducials
        )
    else:
        return Alignment(template().to_head, "nothing", np.empty((0, 3)))
    if not _PLAUSIBLE_SCALE[0] < alignment.scale < _PLAUSIBLE_SCALE[1]:
        raise InputError(
            f"The digitised points make a head {alignment.scale:.2g} times the usual size. "
            "Check that they are in metres."
        )
    return alignment


def align_to_inner_skull(start: Alignment, inner_skull_m: np.ndarray) -> Alignment:
    """Refine an alignment on a person's own inner skull (head coordinates), by iterated closest points."""
    surface = KDTree(template().inner_skull)
    to_mni = np.linalg.inv(start.mni_to_head)
    for _ in range(30):
        distances, nearest = surface.query(apply_trans(to_mni, inner_skull_m))
        to_mni = fit_matched_points(inner_skull_m, surface.data[nearest], scale=True)
    return Alignment(np.linalg.inv(to_mni), "inner skull", inner_skull_m, 1e3 * float(np.median(distances)))


def fit_sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and radius of the least-squares sphere through ``[point, 3]``."""
    design = np.column_stack([2 * points, np.ones(len(points))])
    solution = np.linalg.lstsq(design, np.sum(points**2, axis=1))[0]
    return solution[:3], float(np.sqrt(solution[3] + solution[:3] @ solution[:3]))


def _digitised_points(info: mne.Info) -> tuple[np.ndarray, np.ndarray]:
    points = [point for point in info["dig"] or () if np.isfinite(point["r"]).all() and point["r"].any()]
    cardinal = {point["ident"]: point["r"] for point in points if point["kind"] == FIFF.FIFFV_POINT_CARDINAL}
    fiducials = [cardinal[ident] for ident in (1, 2, 3) if ident in cardinal]
    others = [point["r"] for point in points if point["kind"] != FIFF.FIFFV_POINT_CARDINAL]
    scalp = np.array(others, dtype=float).reshape(-1, 3)
    on_face = (scalp[:, 1] > 0) & (scalp[:, 2] < 0)  # the template's nose is nobody's nose
    return np.array(fiducials, dtype=float).reshape(-1, 3), scalp[~on_face]


def _align_to_scalp(fiducials: np.ndarray, scalp: np.ndarray) -> Alignment:
    measured = len(fiducials) == 3
    left, nasion, right = fiducials if measured else apply_trans(template().to_head, template().fiducials)
    info = mne.create_info(1, 1000.0, "misc")
    info.set_montage(
        mne.channels.make_dig_montage(nasion=nasion, lpa=left, rpa=right, hsp=scalp, coord_frame="head")
    )
    with TemporaryDirectory() as subjects:  # MNE reads the scalp from a FreeSurfer tree only
        shutil.copytree(_FSAVERAGE, Path(subjects, "fsaverage", "bem"))
        fit = mne.coreg.Coregistration(info, "fsaverage", subjects)
    fit.set_scale_mode("uniform").fit_fiducials(nasion_weight=1.0)
    weights = dict.fromkeys(("lpa_weight", "nasion_weight", "rpa_weight"), float(measured))
    fit.set_fid_match("matched").fit_icp(**weights)
    error_mm = 1e3 * float(np.median(fit.compute_dig_mri_distances()))
    fit.omit_head_shape_points(max(_STRAY_POINT_M, 3e-3 * error_mm)).fit_icp(**weights)
    mni_to_head = np.linalg.inv(fit.trans["trans"]) @ np.diag([*fit.scale, 1.0])
    return Alignment(
        mni_to_head, "scalp points", scalp, 1e3 * float(np.median(fit.compute_dig_mri_distances()))
    )
