"""ComBat with parametric empirical Bayes (Johnson, Li and Rabinovic, Biostatistics 2007)."""

from dataclasses import dataclass

import numpy as np

MIN_FEATURES = 3
"""The priors are learnt across features, so fewer than this cannot be harmonised by ComBat."""

_TOLERANCE, _MAX_ROUNDS = 1e-4, 1000
_SMALLEST_VARIANCE = 1e-12


@dataclass(frozen=True)
class ComBat:
    """Each site's shift and spread (sites, features), in units of the pooled residual SD."""

    mean: np.ndarray
    slopes: np.ndarray
    sd: np.ndarray
    shift: np.ndarray
    spread: np.ndarray

    def apply(self, values: np.ndarray, sites: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Remove the sites' effects and keep the covariates'. A row of no site is left as it is."""
        expected = self.mean + covariates @ self.slopes
        spread = 1 + sites @ (self.spread - 1)
        return expected + (values - expected - sites @ self.shift * self.sd) / spread


def fit_combat(values: np.ndarray, sites: np.ndarray, covariates: np.ndarray) -> ComBat:
    """Learn site effects on the mean and spread of each feature, shrunk towards those of all features.

    Parameters
    ----------
    values : (rows, features)
    sites : (rows, sites)
        Indicators, one in each row; each site has at least two rows.
    covariates : (rows, covariates)
    """
    design = np.hstack([sites, covariates])
    coefficients = np.linalg.lstsq(design, values)[0]
    mean, slopes = sites.mean(axis=0) @ coefficients[: sites.shape[1]], coefficients[sites.shape[1] :]
    sd = (values - design @ coefficients).std(axis=0)
    varies = sd**2 > _SMALLEST_VARIANCE * np.mean(values**2, axis=0)
    shift, variance = np.zeros((sites.shape[1], len(sd))), np.ones((sites.shape[1], len(sd)))
    if varies.sum() >= MIN_FEATURES:
        standard = (values - mean - covariates @ slopes)[:, varies] / sd[varies]
        for site, rows in enumerate(sites.T.astype(bool)):
            shift[site, varies], variance[site, varies] = _shrink(standard[rows])
    return ComBat(mean, slopes, sd, shift, np.sqrt(variance))


def _shrink(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one site's posterior shift and variance, under a normal and an inverse-gamma prior."""
    rows = len(standard)
    seen_shift, seen_variance = standard.mean(axis=0), standard.var(axis=0, ddof=1) + _SMALLEST_VARIANCE
    prior_mean, prior_variance = seen_shift.mean(), seen_shift.var(ddof=1)
    shape = 2 + seen_variance.mean() ** 2 / max(seen_variance.var(ddof=1), _SMALLEST_VARIANCE)
    scale = seen_variance.mean() * (shape - 1)
    shift, variance = seen_shift, seen_variance
    for _ in range(_MAX_ROUNDS):
        before = (shift, variance)
        shift = (rows * prior_variance * seen_shift + variance * prior_mean) / (
            rows * prior_variance + variance
        )
        variance = (np.sum((standard - shift) ** 2, axis=0) / 2 + scale) / (rows / 2 + shape - 1)
        if np.allclose((shift, variance), before, rtol=_TOLERANCE, atol=0):
            break
    return shift, variance
