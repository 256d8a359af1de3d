"""Blinks and heartbeats: independent components that follow the EOG or the ECG."""

import warnings
from dataclasses import dataclass

import mne
import numpy as np
from sklearn.exceptions import ConvergenceWarning

_RANK_TOLERANCE = 1e-8  # of the largest variance; Maxwell filtering leaves some 70 dimensions


@dataclass(frozen=True)
class Decomposition:
    """``mixing[channel, component]``, its inverse, and each ``[component, artefact channel]`` correlation."""

    mixing: np.ndarray
    unmixing: np.ndarray
    correlations: np.ndarray

    def cleaner(self, removed: np.ndarray, *, keep_residual: bool) -> np.ndarray:
        """Return the ``[channel, channel]`` matrix that takes out the components in the mask ``removed``.

        Without ``keep_residual`` it also takes out whatever lay beyond the principal components.
        """
        if keep_residual:
            return np.eye(len(self.mixing)) - self.mixing[:, removed] @ self.unmixing[removed]
        return self.mixing[:, ~removed] @ self.unmixing[~removed]


def decompose(
    sensors: np.ndarray,
    artefacts: np.ndarray,
    most_components: int,
    *,
    iterations: int,
    tolerance: float,
    seed: int,
) -> Decomposition:
    """Run symmetric FastICA on the leading principal components of ``sensors[channel, sample]``."""
    centred = sensors - sensors.mean(axis=1, keepdims=True, dtype=float)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    count = min(most_components, int(np.sum(variances > _RANK_TOLERANCE * variances[-1])))
    axes = axes[:, -count:]
    scores = axes.T @ centred
    del centred

    ica = mne.preprocessing.ICA(
        count, method="fastica", max_iter=iterations, fit_params={"tol": tolerance}, rng=seed
    )
    with warnings.catch_warnings():
        # Artefacts settle in a few iterations. The near-Gaussian rest never does, and none of it is removed.
        warnings.simplefilter("ignore", ConvergenceWarning)
        ica.fit(mne.io.RawArray(scores, mne.create_info(count, 1.0, "eeg")))
    mixing = ica.get_components()
    unmixing = np.linalg.inv(mixing)
    correlations = np.corrcoef(unmixing @ scores, artefacts)[:count, count:]
    return Decomposition(axes @ mixing, unmixing @ axes.T, correlations)
