"""Variational Laplace: the Gaussian posterior and the free energy at one parameter vector."""

from dataclasses import dataclass, replace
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


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return the lower factor, or NaN if there is none. At these sizes scipy's wrappers cost the most."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True)
    return np.full_like(matrix, np.nan) if failed else factor


def _half_log_determinant(factor: np.ndarray) -> float:
    return np.log(factor.diagonal()).sum()


@dataclass(frozen=True)
class Objective:
    """A likelihood and its priors.

    ``covariance_floor`` is what SPM12 adds to each posterior variance in its free energy.
    """

    likelihood: Likelihood
    prior_mean: np.ndarray
    prior_precision: np.ndarray
    noise_prior: NoisePrior
    covariance_floor: float

    @cached_property
    def log_normaliser(self) -> float:
        """The terms of the free energy that no parameter changes."""
        likelihood, (_, precision, shared) = self.likelihood, self.noise_prior
        n_levels = 1 if shared else len(likelihood.data.conditions)
        noise = likelihood.n_values * np.log(2 * np.pi) + n_levels * np.log1p(
            likelihood.n_values / n_levels / 2 / precision
        )
        return likelihood.log_determinant + _half_log_determinant(_cholesky(self.prior_precision)) - noise / 2

    def with_shared_noise(self) -> "Objective":
        """Return the objective with one noise level for all conditions."""
        return replace(self, noise_prior=self.noise_prior._replace(shared=True))

    def log_joint(self, sets: np.ndarray, errors: np.ndarray, log_precision: np.ndarray) -> np.ndarray:
        """Return the part of each set's log joint density that depends on the parameters."""
        departures = sets - self.prior_mean
        misfit = np.vecdot(errors, errors) @ np.exp(log_precision)
        return -0.5 * (misfit + np.vecdot(departures @ self.prior_precision, departures))

    def profile(self, sets: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Return each set's log joint density at its own best noise level, up to a constant."""
        departures = sets - self.prior_mean
        misfit = self.likelihood.n_values * np.log((errors**2).sum(axis=(1, 2)))
        return -0.5 * (misfit + np.vecdot(departures @ self.prior_precision, departures))


class Point:
    """The objective's quadratic approximation at one parameter vector and noise level.

    Attributes
    ----------
    log_precision : [condition]
    curvature : [parameter, parameter]
        The posterior precision, by Gauss and Newton's approximation.
    """

    def __init__(self, objective: Objective, parameters: np.ndarray, log_precision: np.ndarray) -> None:
        self.objective, self.parameters = objective, parameters
        self.errors, derivatives = objective.likelihood.linearise(parameters)
        self._pulls = (derivatives @ self.errors[..., None])[..., 0]
        self._grams = (derivatives @ derivatives.mT).reshape(len(derivatives), -1)
        self._set_noise(log_precision)

    def _set_noise(self, log_precision: np.ndarray) -> None:
        objective, precision = self.objective, np.exp(log_precision)
        self.log_precision = log_precision
        self.log_joint = float(objective.log_joint(self.parameters, self.errors, log_precision))
        self.gradient = precision @ self._pulls - objective.prior_precision @ (
            self.parameters - objective.prior_mean
        )
        self.curvature = objective.prior_precision + (precision @ self._grams).reshape(
            len(self.parameters), -1
        )
        self._factor = _cholesky(self.curvature)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self._factor[-1, -1] + self.log_joint))

    @property
    def covariance(self) -> np.ndarray:
        root = lapack.dtrtri(self._factor, lower=True)[0]
        return root.T @ root

    @property
    def promised_gain(self) -> float:
        """What an undamped step would add to the log joint, were it quadratic."""
        return float(self.gradient @ lapack.dpotrs(self._factor, self.gradient, lower=True)[0]) / 2

    def damped_step(self, damping: float) -> np.ndarray:
        """Return Levenberg and Marquardt's step, with lengths measured by the prior."""
        factor = _cholesky(self.curvature + damping * self.objective.prior_precision)
        return lapack.dpotrs(factor, self.gradient, lower=True)[0]

    def drop_to(self, parameters: np.ndarray) -> float:
        """Return how far the log joint falls from this peak to other parameters, were it quadratic."""
        offset = parameters - self.parameters
        return float(offset @ self.curvature @ offset) / 2

    def update_noise(self) -> float:
        """Move the log precisions towards their best values, by MacKay's rule; return the rough gain."""
        mean, prior_precision, shared = self.objective.noise_prior
        n_determined = np.exp(self.log_precision) * (self._grams @ self.covariance.ravel())
        half_counts, half_squares = (
            (self.errors.shape[1] - n_determined) / 2,
            np.vecdot(self.errors, self.errors) / 2,
        )
        if shared:
            half_counts, half_squares = half_counts.sum(keepdims=True), half_squares.sum(keepdims=True)
        levels = np.log(half_counts / half_squares)
        for _ in range(4):
            misfit = np.exp(levels) * half_squares
            levels += (half_counts - misfit - prior_precision * (levels - mean)) / (misfit + prior_precision)
        before = self.log_precision
        change = levels - before
        self._set_noise(before + change)
        if not self.is_finite:  # with almost no noise, rounding leaves the curvature without a factor
            self._set_noise(before)
            return 0.0
        return float(self.errors.shape[1] / 4 * change @ change)

    @property
    def free_energy(self) -> float:
        """Accuracy less complexity, in nats, with every normalising constant."""
        objective, (mean, precision, shared) = self.objective, self.objective.noise_prior
        levels = self.log_precision[: 1 if shared else None]
        noise = self.errors.shape[1] * self.log_precision.sum() - precision * ((levels - mean) ** 2).sum()
        volume = -_half_log_determinant(self._factor)
        if floor := objective.covariance_floor:
            volume += _half_log_determinant(_cholesky(np.eye(len(self.parameters)) + floor * self.curvature))
        return float(self.log_joint + noise / 2 + volume + objective.log_normaliser)
