"""Temporal signal-space separation (Taulu and Simola, 2006) with MNE's spatial operator.

MNE rebuilds that operator for every call, and decomposes each buffer's whole time series twice. Here it is
built once, and a buffer's shared components come from the covariance of its sensors.
"""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy import linalg

_SHARED_CORRELATION = 0.98  # MNE's default, and MaxFilter's
_WORST_CONDITION = 1e10  # of a covariance: beyond it, fewer digits are left than single precision holds
_MAG_SCALE = 100.0  # brings magnetometers to the size of gradiometers


@dataclass(frozen=True)
class Separation:
    """The linear maps of one run, which start from its ``good`` sensors.

    Attributes
    ----------
    info
        The header of the filtered run.
    split : [component, good sensor]
        The moments inside the head, and then what neither they nor the outside explain.
    rebuild : [sensor, moment inside]
    """

    info: mne.Info
    sensors: np.ndarray
    good: np.ndarray
    split: np.ndarray
    rebuild: np.ndarray

    @classmethod
    def of(
        cls, info: mne.Info, destination: mne.Transform | None, geometry: dict[str, Any]
    ) -> "Separation | None":
        """Return None for a system whose filter is not of this plain form."""
        if len(mne.pick_types(info, meg=False, ref_meg=True, exclude=())):
            return None
        sensors, good = (mne.pick_types(info, meg=True, exclude=bad) for bad in ((), "bads"))
        unit = mne.io.RawArray(np.eye(info["nchan"]), info)
        filtered = mne.preprocessing.maxwell_filter(unit, destination=destination, **geometry)
        of_basis = {name: value for name, value in geometry.items() if name != "cross_talk"}
        basis, inverse, _, n_inside = mne.preprocessing.compute_maxwell_basis(info, **of_basis)
        scale = np.where(np.array(info.get_channel_types(good)) == "mag", _MAG_SCALE, 1.0)
        unexplained = linalg.null_space(_unit_rows(basis[np.isin(sensors, good)].T * scale)).T * scale
        split = np.vstack([inverse[:n_inside], unexplained]) @ _cross_talk(filtered.info, good)
        split = _unit_rows(split / scale) * scale
        spatial, inside = filtered.get_data(sensors)[:, good] / scale, split[:n_inside] / scale
        rebuild = spatial @ np.linalg.pinv(inside)
        is_same = np.allclose(rebuild @ inside, spatial, rtol=0, atol=1e-9 * abs(spatial).max())
        return cls(filtered.info, sensors, good, split, rebuild) if is_same and len(unexplained) else None

    def apply(self, data: np.ndarray, buffer: int) -> bool:
        """Filter ``[channel, time]`` in place. Return False, leaving it spoilt, if digits would be lost."""
        starts, n_inside = np.arange(0, data.shape[1] - buffer + 1, buffer), self.rebuild.shape[1]
        for part in np.split(data, starts[1:], axis=1):  # a remainder joins the last buffer
            components = self.split @ part[self.good]
            shared = _shared_series(components, n_inside)
            if shared is None:
                return False
            inside = components[:n_inside]
            part[self.sensors] = self.rebuild @ (inside - inside @ shared.T @ shared)
        return True


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _cross_talk(filtered: mne.Info, good: np.ndarray) -> np.ndarray:
    """Return the correction that MNE applied among the good sensors. Headers hold it transposed."""
    if not (record := filtered["proc_history"][0]["max_info"]["sss_ctc"]):
        return np.eye(len(good))
    names = [name.replace(" ", "") for name in record["ch_names"]]
    rows = [names.index(filtered.ch_names[sensor].replace(" ", "")) for sensor in good]
    return record["decoupler"].toarray().T[np.ix_(rows, rows)]


def _shared_series(components: np.ndarray, n_inside: int) -> np.ndarray | None:
    """Return the orthonormal [series, time] of the unexplained components that the inside ones share."""
    covariance = components @ components.T
    if not np.isfinite(covariance).all():
        return None
    inside, rest = slice(n_inside), slice(n_inside, None)
    whiteners = []
    for own in (inside, rest):
        variances, axes = np.linalg.eigh(covariance[own, own])
        if variances[0] * _WORST_CONDITION <= variances[-1]:
            return None
        whiteners.append(axes / np.sqrt(variances))
    between = whiteners[0].T @ covariance[inside, rest] @ whiteners[1]
    _, correlations, directions = np.linalg.svd(between, full_matrices=False)
    return directions[correlations >= _SHARED_CORRELATION] @ whiteners[1].T @ components[rest]
