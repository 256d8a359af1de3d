"""Blinks and heartbeats: independent components that follow the EOG or the ECG."""

import warnings
from dataclasses import dataclass

import mne
import numpy as np

_RANK_TOLERANCE = 1e-8  # of the largest variance; Maxwell filtering leaves some 70 dimensions


@dataclass(frozen=True)
class Decomposition:
    """``mixing[channel, component]`` and its inverse.

    Attributes
    ----------
    correlations
        ``[component, artefact channel]``.
    kurtosis
        Each component's, in excess of a Gaussian's.
    """

    mixing: np.ndarray
    unmixing: np.ndarray
    correlations: np.ndarray
    kurtosis: np.ndarray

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
    reference_free: bool,
) -> Decomposition:
    """Run symmetric FastICA on the leading principal components of ``sensors[channel, sample]``.

    If ``reference_free``, the components are blind to what all channels share, so to an EEG's reference.
    """
    centred = sensors - sensors.mean(axis=1, keepdims=True, dtype=float)
    covariance = centred @ centred.T
    centring = np.eye(len(sensors)) - reference_free / len(sensors)
    variances, axes = np.linalg.eigh(centring @ covariance @ centring)
    count = min(most_components, int(np.sum(variances > _RANK_TOLERANCE * variances[-1])))
    axes = axes[:, -count:]
    scores = axes.T @ centred
    del centred

    ica = mne.preprocessing.ICA(
        count, method="fastica", max_iter=iterations, fit_params={"tol": tolerance}, rng=seed
    )
    with warnings.catch_warnings():
        # Artefacts settle in a few iterations. The near-Gaussian rest never does, and none of it is removed.
        warnings.filterwarnings("ignore", "FastICA did not converge")
        ica.fit(mne.io.RawArray(scores, mne.create_info(count, 1.0, "eeg")))
    mixing = ica.get_components()
    unmixing = np.linalg.inv(mixing)
    sources = unmixing @ scores
    correlations = np.corrcoef(sources, artefacts)[:count, count:]
    sources *= sources
    kurtosis = np.vecdot(sources, sources) / sources.shape[1] / sources.mean(axis=1) ** 2 - 3
    return Decomposition(
        covariance @ axes / variances[-count:] @ mixing, unmixing @ axes.T, correlations, kurtosis
    )
