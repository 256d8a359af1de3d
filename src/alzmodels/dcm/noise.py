"""The noise model: its correlation over time and over modes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solve_triangular

from alzmodels.dcm.timing import Sampling, noise_covariance, time_operators

_CORRELATION_GRID_MS = 2 ** np.arange(0, 8.01, 0.25)
_TYPICAL_CORRELATION_MS = 16.0
_FEWEST_EARLY_SAMPLES = 4


@dataclass(frozen=True)
class Noise:
    """The shape of the noise. Its size is estimated in the fit.

    Attributes
    ----------
    correlation_ms
        The time constant of its autocorrelation before the low-pass. `paper` does not use it.
    mode_whitener : [mode, mode]
        Multiplies the modes from the left, and has determinant 1.
    """

    correlation_ms: float
    mode_whitener: np.ndarray

    @classmethod
    def typical(cls, n_modes: int) -> "Noise":
        """Return the shape assumed until there are residuals to measure it from."""
        return cls(_TYPICAL_CORRELATION_MS, np.eye(n_modes))


@lru_cache(maxsize=512)
def time_whitener(sampling: Sampling, correlation_ms: float) -> tuple[np.ndarray, float]:
    """Return the matrix that whitens the kept samples, and its log-determinant.

    The default whitens their differences, so the fit is blind to any constant, whichever baseline
    was subtracted. The published noise is AR(1) with a coefficient of a half.
    """
    n_samples = len(time_operators(sampling).kept_ms)
    if sampling.lowpass_hz is None:
        precision = 1.25 * np.eye(n_samples) - 0.5 * (np.eye(n_samples, k=1) + np.eye(n_samples, k=-1))
        whitener = np.linalg.cholesky(precision).T
        return whitener, float(np.log(whitener.diagonal()).sum())
    differences = np.diff(np.eye(n_samples), axis=0)
    covariance = noise_covariance(sampling, correlation_ms)
    factor = np.linalg.cholesky(differences @ covariance @ differences.T)
    return solve_triangular(factor, differences, lower=True), -float(np.log(factor.diagonal()).sum())


def estimate_noise(residuals: np.ndarray, sampling: Sampling) -> Noise:
    """Estimate the noise from [condition, time, mode] residuals, so that misfit widens the intervals too.

    The time constant is that of greatest likelihood, each series having its own variance. The
    modes' covariance is averaged with a multiple of the identity, lest it absorb the signal.
    """
    whiteners, log_determinants = zip(
        *(time_whitener(sampling, tau) for tau in _CORRELATION_GRID_MS), strict=True
    )
    whitened = np.array(whiteners)[:, None] @ residuals
    log_variances = np.log((whitened**2).sum(axis=2)).mean(axis=(1, 2))
    best = np.argmax(np.array(log_determinants) - whitened.shape[2] / 2 * log_variances)
    samples = whitened[best] / np.linalg.norm(whitened[best], axis=(1, 2), keepdims=True)
    covariance = np.einsum("cti,ctj->ij", samples, samples)
    factor = np.linalg.cholesky(covariance + np.eye(len(covariance)) * covariance.diagonal().mean())
    return Noise(
        float(_CORRELATION_GRID_MS[best]), np.linalg.inv(factor) * np.exp(np.log(factor.diagonal()).mean())
    )


def baseline_variance(residuals: np.ndarray, sampling: Sampling) -> float:
    """Estimate the variance that noise adds to a whole series, from the samples before the response.

    A short stretch misses the slow part of the noise, so it is whitened, with the typical time constant,
    and scaled up to the whole. Without a baseline, the first few samples stand in.
    """
    kept_ms = time_operators(sampling).kept_ms
    n_early = max(int((kept_ms <= 0).sum()), _FEWEST_EARLY_SAMPLES)
    whitened = time_whitener(sampling, _TYPICAL_CORRELATION_MS)[0][: n_early - 1] @ residuals
    return float((whitened**2).mean() * (1 - noise_covariance(sampling, _TYPICAL_CORRELATION_MS).mean()))
