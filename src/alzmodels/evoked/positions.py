"""Where EEG electrodes sit on the head, whatever the unit, frame or idealisation of a file's coordinates."""

from functools import cache

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.transforms import apply_trans, fit_matched_points

from alzmodels.evoked.alignment import fit_sphere, template
from alzmodels.evoked.electrodes import electrode_key, standard_positions

_RADIUS_M, _PLAUSIBLE_RADIUS_M = 0.095, (0.06, 0.14)
_FEWEST_PLACED = 8
_SPHERICAL = 0.015  # of the radius; real heads depart from a sphere by 0.04 or more
_OTHER_FRAME_M = 0.022  # heads in one frame differ by about half of this
_NEAR_HEAD_M = (0.04, 0.2)


def place_electrodes(info: mne.Info, montage: mne.channels.DigMontage | None = None) -> list[str]:
    """Give positions to the EEG channels of ``info``, in place, and return those left without one.

    Measured positions stand if there are some for most electrodes. Otherwise all are placed on the
    template, since measured and standard positions do not mix: by their 10-05 names, or else by their
    angles on the sphere of an idealised cap.
    """
    if montage:
        _set_montage(info, montage)
    given = np.array([channel["loc"][:3] for channel in info["chs"]])
    placed = np.linalg.norm(given, axis=1) > 0
    standard = _by_name(info.ch_names)
    named = np.isfinite(standard).all(axis=1)
    is_10_05 = named.mean() >= 0.5  # BioSemi's C3 is one of A1 to D32, and not the 10-05 electrode
    positions = standard if is_10_05 else np.full_like(given, np.nan)
    if placed.sum() >= _FEWEST_PLACED and (placed.mean() > 0.5 or not is_10_05):
        centre, radius = fit_sphere(given[placed])
        offsets = given[placed] - centre
        if np.std(np.linalg.norm(offsets, axis=1)) > _SPHERICAL * radius:
            unit = metres_per_unit(radius)
            if _PLAUSIBLE_RADIUS_M[0] < unit * radius < _PLAUSIBLE_RADIUS_M[1]:
                measured = np.where(placed[:, None], unit * given, np.nan)
                _keep_measured(info, measured, positions, unit)
                return [name for name, known in zip(info.ch_names, placed, strict=True) if not known]
        elif not is_10_05:
            positions[placed] = _from_sphere(offsets)
    info.set_montage(None)
    for channel, position in zip(info["chs"], positions, strict=True):
        channel["loc"][:3] = position
    return [name for name, position in zip(info.ch_names, positions, strict=True) if np.isnan(position[0])]


def metres_per_unit(radius: float) -> float:
    """Return the power of ten that makes a head of this radius the usual size."""
    return 10.0 ** round(np.log10(_RADIUS_M / radius))


def _by_name(names: list[str]) -> np.ndarray:
    return np.array([standard_positions().get(electrode_key(name), np.full(3, np.nan)) for name in names])


def _set_montage(info: mne.Info, montage: mne.channels.DigMontage) -> None:
    points = montage.get_positions()
    by_key = {electrode_key(name): position for name, position in points["ch_pos"].items()}
    own = {name: by_key[electrode_key(name)] for name in info.ch_names if electrode_key(name) in by_key}
    info.set_montage(None)
    if own:
        info.set_montage(mne.channels.make_dig_montage(**points | {"ch_pos": own}), on_missing="ignore")


def _keep_measured(info: mne.Info, measured: np.ndarray, standard: np.ndarray, unit: float) -> None:
    """Leave the header alone if it is in metres and in head coordinates. Otherwise put it so."""
    moved = _in_head_frame(measured, standard)
    fiducials = [point["r"] for point in info["dig"] or () if point["kind"] == FIFF.FIFFV_POINT_CARDINAL]
    distances = unit * np.linalg.norm(np.reshape(fiducials, (-1, 3)), axis=1)
    fiducials_fit = np.all((_NEAR_HEAD_M[0] < distances) & (distances < _NEAR_HEAD_M[1]))
    if moved is None and fiducials_fit and unit == 1:
        return
    positions = measured if moved is None else moved
    known = {name: own for name, own in zip(info.ch_names, positions, strict=True) if np.isfinite(own[0])}
    if moved is None and fiducials_fit and len(fiducials) == 3:
        left, nasion, right = unit * np.array(fiducials)
    else:
        left, nasion, right = _likely_fiducials(np.array(list(known.values())))
    montage = mne.channels.make_dig_montage(known, nasion, left, right, coord_frame="head")
    info.set_montage(None).set_montage(montage, on_missing="ignore")


def _in_head_frame(measured: np.ndarray, standard: np.ndarray) -> np.ndarray | None:
    """Return positions turned and shifted to lie as a head does, or None if they already do."""
    matched = np.isfinite(measured + standard).all(axis=1)
    if matched.sum() >= _FEWEST_PLACED:
        transform = fit_matched_points(measured[matched], standard[matched])
    else:
        transform = np.eye(4)
        transform[:3, 3] = _standard_sphere()[0] - fit_sphere(measured[np.isfinite(measured[:, 0])])[0]
    moved = apply_trans(transform, measured)
    return moved if np.nanmedian(np.linalg.norm(moved - measured, axis=1)) > _OTHER_FRAME_M else None


def _likely_fiducials(electrodes: np.ndarray) -> np.ndarray:
    """Return the template's left, nasion and right at this head's size, from which to start aligning."""
    size = fit_sphere(electrodes)[1] / _standard_sphere()[1]
    return size * apply_trans(template().to_head, template().fiducials)


@cache
def _ideal_cap() -> tuple[np.ndarray, np.ndarray]:
    """Return a cap's directions on the sphere whose equator passes Fpz, T7 and Oz, and its true positions."""
    cap = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    directions = np.array(list(cap.values()))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True), _by_name(list(cap))


def _standard_sphere() -> tuple[np.ndarray, float]:
    return fit_sphere(_ideal_cap()[1])


def _from_sphere(offsets: np.ndarray) -> np.ndarray:
    from scipy.interpolate import RBFInterpolator  # slow to import, and seldom needed

    return RBFInterpolator(*_ideal_cap())(offsets / np.linalg.norm(offsets, axis=1, keepdims=True))
