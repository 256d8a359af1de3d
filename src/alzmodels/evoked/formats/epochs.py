"""Trials that a file holds ready cut."""

from collections.abc import Sequence

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.average import FEWEST_SENSORS
from alzmodels.evoked.options import SENSOR_KINDS
from alzmodels.evoked.projection import projector_matrix
from alzmodels.evoked.robust import robust_mean


def average_epochs(
    trials: np.ndarray, info: mne.Info, start_s: float, labels: Sequence[str]
) -> list[mne.Evoked]:
    """Return a robust average of ``[trial, channel, time]`` for each label. ``trials`` is changed."""
    if not len(trials):
        raise InputError("The file holds epochs, but every one is marked as rejected.")
    if start_s < 0:  # or a trial would be an outlier for its offset
        trials -= trials[..., : round(-start_s * info["sfreq"]) + 1].mean(axis=2, keepdims=True)
    if info["projs"]:  # first, as a robust average is not linear
        live = np.isfinite(trials).all(axis=(0, 2)) & np.ptp(trials, axis=2).any(axis=0)
        live &= ~np.isin(info.ch_names, info["bads"])
        for kind in SENSOR_KINDS:
            rows = np.flatnonzero(live & np.equal(info.get_channel_types(), kind))
            if len(rows) >= FEWEST_SENSORS:
                trials[:, rows] = projector_matrix(info, rows) @ trials[:, rows]
    by_label = {label: trials[np.equal(labels, label)] for label in dict.fromkeys(labels)}
    return [evoked_at(robust_mean(own), info, start_s, label, len(own)) for label, own in by_label.items()]


def evoked_at(data: np.ndarray, info: mne.Info, start_s: float, label: str, trials: int) -> mne.Evoked:
    """MNE would round the first time to a whole number of samples from zero."""
    evoked = mne.EvokedArray(data, info, start_s, comment=label, nave=max(1, trials))
    is_shifted = abs(evoked.tmin - start_s) > 0.01 / info["sfreq"]
    return evoked.shift_time(start_s, relative=False) if is_shifted else evoked
