"""Parametric empirical Bayes as SPM12 computes it: one pass, and every recording its own person.

The parameters of recording ``s`` are ``N(X[s] b, C0 / (16 exp(eta)))``, where ``C0`` is their
first-level prior variance. Zeidman et al. (2019), NeuroImage 200, 12-25.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from alzmodels.dcm.gaussian import Gaussian

_PRECISION_RATIO = 16.0  # between-recording precision over first-level prior precision, beforehand
_HYPERPRIOR_PRECISION = 16.0
_PRECISION_FLOOR = np.exp(-8.0)
_RIDGE = 1e-8  # SPM12 adds this to every covariance in a reduction, and its free energy shows it
_MAX_ITERATIONS = 64
_LARGEST_JOINT_STEP = 8.0


@dataclass(frozen=True)
class Peb:
    """A fitted group model.

    Attributes
    ----------
    prior, posterior
        Over the effects, stacked covariate by covariate and named by `effect_names`.
    log_precision
        ``eta``, one for each parameter.
    between_variance : [parameter]
        The variance of recordings around the design's prediction.
    recordings : [recording, parameter]
        Each recording's parameters re-estimated under the group's prediction for it. They have been
        pulled towards the effects, so they are for display and never for a further test.
    """

    prior: Gaussian
    posterior: Gaussian
    log_precision: Gaussian
    between_variance: np.ndarray
    free_energy: float
    recordings: np.ndarray
    iterations: int
    converged: bool


def effect_names(covariates: Sequence[str], parameters: Sequence[str]) -> tuple[str, ...]:
    """Name each covariate's effect on each parameter, in the order in which effects are stacked."""
    return tuple(f"{parameter}|{covariate}" for covariate in covariates for parameter in parameters)


def fit_peb(
    prior: Gaussian,
    posteriors: Sequence[Gaussian],
    design: np.ndarray,
    covariates: Sequence[str],
    first_level_free_energy: float = 0.0,
) -> Peb:
    """Fit SPM12's group model, following its path step by step so that the numbers are the same.

    Parameters
    ----------
    prior
        The first-level prior of the parameters to be modelled.
    posteriors
        One for each recording, over at least those parameters.
    design : [recording, covariate]
        Used as given. The first column is ones.
    covariates
        The names of its columns.
    first_level_free_energy
        Summed over recordings; it only offsets the result's free energy.
    """
    model = _GroupModel(prior, posteriors, design, covariates)
    n_effects = model.prior.mean.size
    point = np.concatenate([model.prior.mean, np.zeros(prior.mean.size)])
    best, log_rate, gain = None, -4.0, np.inf
    for iteration in range(1, _MAX_ITERATIONS + 1):
        state = model.evaluate(point)
        if best is None or state.free_energy >= best.free_energy:
            gain = state.free_energy - best.free_energy if best else np.inf
            best, log_rate = state, min(log_rate + 0.25, 2.0)
        else:
            log_rate = max(log_rate - 1.0, -4.0)
        step = _flow(state.curvature, state.gradient, log_rate)
        blocks = best.curvature[:n_effects, :n_effects], best.curvature[n_effects:, n_effects:]
        if np.abs(step).sum() >= _LARGEST_JOINT_STEP:
            step = _flow(block_diag(*blocks), state.gradient, log_rate)
        step[n_effects:] = np.tanh(step[n_effects:])
        point = best.point + step
        if converged := iteration > 4 and (log_rate <= -4.0 or gain < 1e-4):
            break
    curvature = state.curvature
    return Peb(
        model.prior,
        Gaussian(model.prior.names, point[:n_effects], np.linalg.inv(curvature[:n_effects, :n_effects])),
        Gaussian(prior.names, point[n_effects:], np.linalg.inv(curvature[n_effects:, n_effects:])),
        state.between_variance,
        state.free_energy + first_level_free_energy,
        state.recordings,
        iteration,
        bool(converged),
    )


def _flow(curvature: np.ndarray, gradient: np.ndarray, log_rate: float) -> np.ndarray:
    """Follow the gradient flow of the local quadratic for a time set by ``log_rate``."""
    rates, axes = np.linalg.eigh(curvature)
    time = np.exp(log_rate - np.log(np.abs(rates)).sum() / rates.size)
    return axes @ (-np.expm1(-time * rates) / rates * (gradient @ axes))


@dataclass(frozen=True)
class _State:
    point: np.ndarray
    free_energy: float
    gradient: np.ndarray
    curvature: np.ndarray
    between_variance: np.ndarray
    recordings: np.ndarray


class _GroupModel:
    """The free energy and its derivatives in the effects and log precisions, over all recordings at once."""

    def __init__(
        self, prior: Gaussian, posteriors: Sequence[Gaussian], design: np.ndarray, covariates: Sequence[str]
    ) -> None:
        marginals = [posterior.marginal(prior.names) for posterior in posteriors]
        means = np.stack([marginal.mean for marginal in marginals])
        self.identity = np.eye(prior.mean.size)
        prior_precision = np.linalg.inv(prior.covariance + _RIDGE * self.identity)
        # SPM12 sharpens each posterior a little. Covariances are not inverted before their ridge is
        # added, because a fit at the edge of divergence has one that is singular.
        covariances = np.stack([marginal.covariance for marginal in marginals])
        covariances -= covariances @ np.linalg.solve(
            covariances + _PRECISION_RATIO * prior.covariance, covariances
        )
        precisions = np.linalg.inv(covariances + _RIDGE * self.identity)
        shifts, prior_shift = np.matvec(precisions, means), prior_precision @ prior.mean

        # Each recording's likelihood is its posterior over its prior.
        self.information = precisions - prior_precision
        self.shifts = shifts - prior_shift
        self.constant = 0.5 * (
            np.linalg.slogdet(precisions)[1].sum()
            - np.vdot(means, shifts)
            + len(means) * (prior.mean @ prior_shift - np.linalg.slogdet(prior_precision)[1])
        )
        self.design = design
        self.design_products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1).T
        self.unit_precision = _PRECISION_RATIO / np.diag(prior.covariance)
        self.prior = Gaussian(
            effect_names(covariates, prior.names),
            np.kron(np.eye(len(covariates))[0], prior.mean),
            np.kron(np.diag(1 / np.mean(design**2, axis=0)), prior.covariance),
        )
        self.point_mean = np.concatenate([self.prior.mean, np.zeros(prior.mean.size)])
        self.point_precision = block_diag(
            np.linalg.inv(self.prior.covariance), _HYPERPRIOR_PRECISION * self.identity
        )
        self.point_log_det = np.linalg.slogdet(self.point_precision)[1]

    def evaluate(self, point: np.ndarray) -> _State:
        (n_recordings, n_covariates), size = self.design.shape, self.unit_precision.size
        n_effects = n_covariates * size
        scaled = self.unit_precision * np.exp(point[n_effects:])
        precision = scaled + self.unit_precision * _PRECISION_FLOOR
        variance = 1 / precision
        predicted = self.design @ point[:n_effects].reshape(n_covariates, size)

        # Reduce every recording to the prior N(predicted, variance).
        ridged = 1 / (variance + _RIDGE)
        reduced_precisions = self.information + self.identity * ridged
        covariances = np.linalg.inv(reduced_precisions)
        shifts = self.shifts + ridged * predicted
        recordings = np.matvec(covariances, shifts)
        errors = recordings - predicted
        reduced_evidence = self.constant + 0.5 * (
            n_recordings * np.log(ridged).sum()
            - np.linalg.slogdet(reduced_precisions)[1].sum()
            + np.vdot(shifts, recordings)
            - np.vdot(predicted, ridged * predicted)
        )

        spread = covariances.diagonal(axis1=1, axis2=2) + errors * errors
        surplus = 0.5 * scaled * (n_recordings * variance - spread.sum(axis=0))
        gradient = np.concatenate([(self.design.T @ errors * precision).ravel(), surplus])
        gradient -= self.point_precision @ (point - self.point_mean)

        curvature = self.point_precision.copy()
        informed = self.identity - precision[:, None] * covariances
        flat = (n_recordings, size * size)
        curvature[:n_effects, :n_effects] += (
            (self.design_products @ (informed * precision).reshape(flat))
            .reshape(n_covariates, n_covariates, size, size)
            .swapaxes(1, 2)
            .reshape(n_effects, n_effects)
        )
        mixed = self.design.T @ (informed * (scaled * errors)[:, None, :]).reshape(flat)
        curvature[:n_effects, n_effects:] = -mixed.reshape(n_effects, size)
        curvature[n_effects:, :n_effects] = curvature[:n_effects, n_effects:].T
        moments = (covariances * (0.5 * covariances + errors[:, :, None] * errors[:, None, :])).sum(axis=0)
        curvature[n_effects:, n_effects:] += (
            self.identity * (0.5 * n_recordings * (scaled * variance) ** 2 - surplus)
            - scaled[:, None] * scaled * moments
        )

        # SPM12 penalises the effects' distance from zero, not from their prior mean.
        complexity = (
            point @ self.point_precision @ point + np.linalg.slogdet(curvature)[1] - self.point_log_det
        )
        return _State(
            point, float(reduced_evidence - 0.5 * complexity), gradient, curvature, variance, recordings
        )
