"""What one recording says about its parameters, apart from the prior that it was fitted under."""

from dataclasses import dataclass

import numpy as np

from alzmodels.dcm.gaussian import Gaussian

_LEAST_INFORMATION = 1e-3  # a direction that narrows the prior by less than this is dropped
_MISFITS = np.geomspace(1, 1e4, 161)
_TRUST_OBSERVATIONS = 4  # how many observations' worth of belief that the noise model is right


@dataclass(frozen=True)
class Observations:
    """A fit's linearised likelihood, as observations ``values = rows @ theta + N(0, I)``.

    ``theta`` is the departure from the first-level prior mean, in prior SDs. The rows are orthogonal.
    """

    rows: np.ndarray
    values: np.ndarray

    @classmethod
    def from_fit(cls, prior: Gaussian, posterior: Gaussian, first_level: Gaussian) -> "Observations":
        """Divide a posterior by the prior that it was fitted under."""
        sd = first_level.sd
        after, before = (
            np.linalg.inv(density.covariance / np.outer(sd, sd)) for density in (posterior, prior)
        )
        shift = after @ ((posterior.mean - first_level.mean) / sd)
        shift -= before @ ((prior.mean - first_level.mean) / sd)
        information, axes = np.linalg.eigh(0.5 * (after + after.T) - before)
        informed = information > _LEAST_INFORMATION
        roots, axes = np.sqrt(information[informed]), axes[:, informed].T
        return cls(roots[:, None] * axes, axes @ shift / roots)

    def misfit(self) -> float:
        """Return the factor, at least 1, by which the fit understates its noise variance.

        Along directions that the parameters barely move, the values are noise alone and should have
        unit variance. Where the model does not explain the recording they have far more, and taken
        at face value they would put its parameters hundreds of prior SDs out.
        """
        variances = _MISFITS[:, None] + np.sum(self.rows**2, axis=1)
        deviance = np.sum(np.log(variances) + self.values**2 / variances, axis=1)
        return float(_MISFITS[np.argmin(deviance + _TRUST_OBSERVATIONS * (np.log(_MISFITS) + 1 / _MISFITS))])

    def tempered(self, misfit: float) -> "Observations":
        """Return the likelihood with ``misfit`` times the noise variance."""
        return Observations(self.rows / np.sqrt(misfit), self.values / np.sqrt(misfit))

    def posterior_mean(self, prior_mean: np.ndarray, prior_covariance: np.ndarray) -> np.ndarray:
        cross = prior_covariance @ self.rows.T
        spread = self.rows @ cross + np.eye(self.values.size)
        return prior_mean + cross @ np.linalg.solve(spread, self.values - self.rows @ prior_mean)
