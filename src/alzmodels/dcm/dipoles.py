"""How sources reach the sensors: priors on dipole moments and positions."""

from typing import NamedTuple

import numpy as np

from alzmodels.dcm.data import POSITION_SD_MM, ModeData
from alzmodels.dcm.options import DcmOptions

_PUBLISHED_MOMENT_SD = 8.0
_PREDICTED_OVER_OBSERVED = 3.0  # a tighter prior shrinks the response, and the blockade makes up for it
_MIRROR_REACH_MM = 16.0


class Coordinates(NamedTuple):
    """Free coordinates with independent priors, and the [source, axis, coordinate] map from them."""

    basis: np.ndarray
    variance: np.ndarray


def _mirror_correlation(positions_mm: np.ndarray, published: bool) -> np.ndarray:
    """Return the moments' prior correlation when each source is tied to its nearest mirror image."""
    flip = np.array([-1.0, 1.0, 1.0])
    offsets = positions_mm[:, None] - positions_mm * flip
    # SPM12 measures the distance as the size of a sum, in which offsets can cancel.
    distances = abs(offsets.sum(axis=2)) if published else np.linalg.norm(offsets, axis=2)
    distances[np.outer(positions_mm[:, 0], positions_mm[:, 0]) >= 0] = np.inf
    distances = (distances + distances.T) / 2
    nearest = (distances == distances.min(axis=1, keepdims=True)) & (distances < _MIRROR_REACH_MM)
    return np.eye(3 * len(positions_mm)) + np.kron(nearest & nearest.T, np.diag(flip))


def moment_coordinates(data: ModeData, options: DcmOptions, response_mv: np.ndarray) -> Coordinates:
    """Return the moments' prior.

    The default divides each source's moment by ``response_mv``, the size of its response at the
    prior mean, so that sources far from the input can be seen at all.
    """
    n_sources, published = len(response_mv), options.method == "paper"
    variance, directions = np.ones(3 * n_sources), np.eye(3 * n_sources)
    if options.mirrors_dipoles:
        variance, directions = np.linalg.eigh(_mirror_correlation(options.graph.positions_mm, published))
        variance, directions = variance[variance > 1e-9], directions[:, variance > 1e-9]
    basis = directions.reshape(n_sources, 3, -1)
    if published:
        return Coordinates(basis, _PUBLISHED_MOMENT_SD**2 * variance)
    sd = _PREDICTED_OVER_OBSERVED * np.sqrt(len(data.gain) / (data.gain**2).sum())
    return Coordinates(basis / response_mv[:, None, None], sd**2 * variance)


def position_coordinates(options: DcmOptions) -> Coordinates:
    """Return the prior on each dipole's displacement, in mm. It has no coordinates if dipoles stay put."""
    n_sources = len(options.graph.sources)
    n_free = 3 * n_sources * options.moves_dipoles
    return Coordinates(
        np.eye(3 * n_sources, n_free).reshape(n_sources, 3, n_free), np.full(n_free, POSITION_SD_MM**2)
    )
