"""Variational Laplace: the Gaussian posterior and the free energy at one parameter vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from alzmodels.dcm.likelihood import Likelihood


class NoisePrior(NamedTuple):
    """The Gaussian prior on the noise's log precision, which conditions share or not."""

    mean: float
    precision: float
    shared: bool


@dataclass(frozen=True)
class Objective:
    """A likelihood and its priors. ``covariance_floor`` is added to each posterior variance."""

    likelihood: Likelihood
    prior_mean: np.ndarray
    prior_precision: np.ndarray
    noise_prior: NoisePrior
    covariance_floor: float

    def log_joint(self, sets: np.ndarray, errors: np.ndarray, log_precision: np.ndarray) -> np.ndarray:
        """Return the part of each set's log joint density that depends on the parameters."""
        departures = sets - self.prior_mean
        return -0.5 * (
            np.vecdot(errors, errors) @ np.exp(log_precision)
            + np.vecdot(departures @ self.prior_precision, departures)
        )


def _log_determinant(matrix: np.ndarray) -> float:
    factor, failed = lapack.dpotrf(matrix, clean=False)
    return np.nan if failed else 2 * np.log(factor.diagonal()).sum()


class Point:
    """The objective's quadratic approximation at one parameter vector and noise level."""

    def __init__(self, objective: Objective, parameters: np.ndarray, log_precision: np.ndarray) -> None:
        self.objective, self.parameters = objective, parameters
        self.errors, self.derivatives = objective.likelihood.linearise(parameters)
        self._grams = self.derivatives @ self.derivatives.mT
        self._set_noise(log_precision)

    def _set_noise(self, log_precision: np.ndarray) -> None:
        self.log_precision = log_precision
        weighted = np.exp(log_precision) @ self._grams.reshape(len(self._grams), -1)
        self.curvature = self.objective.prior_precision + weighted.reshape(self._grams.shape[1:])
        self.__dict__.pop("covariance", None)

    @cached_property
    def covariance(self) -> np.ndarray:
        factor, failed = lapack.dpotrf(self.curvature)
        if failed:
            return np.full_like(self.curvature, np.nan)
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
        return root @ root.T

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.covariance[0, 0] + self.errors.sum()))

    @property
    def log_joint(self) -> float:
        return float(self.objective.log_joint(self.parameters, self.errors, self.log_precision))

    @property
    def gradient(self) -> np.ndarray:
        pulls = np.exp(self.log_precision) @ (self.derivatives @ self.errors[..., None])[..., 0]
        return pulls - self.objective.prior_precision @ (self.parameters - self.objective.prior_mean)

    def drop_to(self, parameters: np.ndarray) -> float:
        """Return how far the log joint falls from this peak to other parameters, if it is quadratic."""
        offset = parameters - self.parameters
        return float(offset @ self.curvature @ offset / 2)

    def update_noise(self) -> float:
        """Move the log precisions to their best values given the present covariance; return the gain."""
        mean, prior_precision, shared = self.objective.noise_prior
        squares = (
            np.vecdot(self.errors, self.errors)
            + self._grams.reshape(len(self._grams), -1) @ self.covariance.ravel()
        )
        half_count = self.errors.shape[1] / 2
        if shared:
            squares, prior_precision = np.full_like(squares, squares.mean()), prior_precision / len(squares)
        log_precision = np.log(2 * half_count / squares)
        for _ in range(4):
            misfit = np.exp(log_precision) * squares / 2
            log_precision += (half_count - misfit - prior_precision * (log_precision - mean)) / (
                misfit + prior_precision
            )
        gain = half_count / 2 * ((log_precision - self.log_precision) ** 2).sum()
        self._set_noise(log_precision)
        return gain

    @property
    def free_energy(self) -> float:
        """Accuracy less complexity, with every normalising constant, so that models can be compared."""
        objective, (mean, precision, shared) = self.objective, self.objective.noise_prior
        levels = self.log_precision[:1] if shared else self.log_precision
        count = self.errors.size / len(levels)
        noise = (
            count * (levels - np.log(2 * np.pi))
            - precision * (levels - mean) ** 2
            - np.log1p(count / 2 / precision)
        )
        volume = _log_determinant(objective.prior_precision) - _log_determinant(self.curvature)
        if objective.covariance_floor:
            volume += _log_determinant(
                np.eye(len(self.parameters)) + objective.covariance_floor * self.curvature
            )
        return float(self.log_joint + objective.likelihood.log_determinant + (noise.sum() + volume) / 2)
