"""A study's recordings side by side: where their sensors sit, and one EEG reference for them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.interpolate import RBFInterpolator

from alzmodels.errors import InputError
from alzmodels.evoked.mismatch import Responses, window_samples

_FEWEST_ELECTRODES = 4
_USUALLY_GOOD = 0.9  # so that an electrode which one arm lacks is left out, and not estimated
_SMOOTHING = 1e-9  # lets two sensors share a place


def site_positions(study: Sequence[Responses]) -> pd.DataFrame:
    """Return each site's mean ``x``, ``y`` and ``z``, and the ``share`` of the recordings that have it."""
    sites = [site for one in study for site in one.sites]
    by_site = pd.DataFrame(np.vstack([one.positions for one in study]), sites, list("xyz")).groupby(level=0)
    return by_site.mean().assign(share=by_site.size() / len(study))


def on_average_reference(study: Sequence[Responses], window_s: Sequence[float]) -> list[Responses]:
    """Put EEG recordings on the mean of the same electrodes, whatever their references and bad channels.

    Those are the electrodes that nine recordings in ten have. Where a recording lacks one, its value is
    interpolated, with weights that sum to one, so that no trace of the file's reference is left.
    """
    sites = site_positions(study)
    usual = sites.index[sites["share"] >= _USUALLY_GOOD]
    if len(usual) < _FEWEST_ELECTRODES:
        raise InputError(
            "The recordings share too few electrodes for an average reference. "
            "Name electrodes that all have in meg_dcm.mismatch.reference."
        )
    positions = sites[list("xyz")]
    referenced = []
    for one in study:
        assert one.electrodes is not None
        weights = np.isin(one.sites, usual).astype(float)
        if len(lacking := usual.difference(one.sites)):
            known, wanted = positions.loc[list(one.sites)].to_numpy(), positions.loc[lacking].to_numpy()
            weights += interpolate(known, np.eye(len(known)), wanted).sum(axis=0)
        common = weights / weights.sum() @ one.electrodes
        in_window = common[:, window_samples(one.times_s, window_s)].mean(axis=1, keepdims=True)
        referenced.append(
            replace(one, waveforms=one.waveforms - common, scalp=one.scalp - in_window, electrodes=None)
        )
    return referenced


def interpolate(positions: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return ``[wanted, column]`` from ``[site, column]``, by the biharmonic spline of their dimension."""
    kernel = "linear" if positions.shape[1] == 3 else "thin_plate_spline"
    return RBFInterpolator(positions, values, kernel=kernel, smoothing=_SMOOTHING)(wanted)


def flatten(positions: np.ndarray) -> np.ndarray:
    """Return ``[site, 2]`` as seen from above, nose up. The radius is 1 at the sphere's equator."""
    squares = (positions**2).sum(axis=1)
    centre = np.linalg.lstsq(np.column_stack([2 * positions, np.ones(len(positions))]), squares)[0][:3]
    right, forward, up = (positions - centre).T
    radius, angle = np.arctan2(np.hypot(right, forward), up) / (np.pi / 2), np.arctan2(forward, right)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
