"""Bayesian model reduction: the evidence and posterior under another prior, without refitting.

Friston et al. (2016), NeuroImage 128, 413-431.
"""

from dataclasses import dataclass

import numpy as np

from alzmodels.dcm.gaussian import Gaussian


@dataclass(frozen=True)
class Reductions:
    """Reduced models side by side.

    Attributes
    ----------
    log_evidence : [model]
        In nats, relative to the full model.
    mean, variance : [model, parameter]
        Posterior moments; zero for what is switched off.
    """

    log_evidence: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def reduce(prior: Gaussian, posterior: Gaussian, new_prior: Gaussian) -> tuple[float, Gaussian]:
    """Return the change in log evidence, and the posterior, had the prior been ``new_prior``.

    The new posterior is ``posterior * new_prior / prior``, and the change is the log of that
    product's integral. All three covariances must be positive definite; to fix parameters at zero
    use `switch_off`.
    """
    factors = (posterior, new_prior, prior)
    signs = np.array([1.0, 1.0, -1.0])
    means = np.stack([factor.mean for factor in factors])
    precisions = np.linalg.inv(np.stack([factor.covariance for factor in factors]))
    shifts = np.matvec(precisions, means)
    covariance = np.linalg.inv(np.tensordot(signs, precisions, 1))
    shift = signs @ shifts
    mean = covariance @ shift
    volume = signs @ np.linalg.slogdet(precisions)[1] + np.linalg.slogdet(covariance)[1]
    change = 0.5 * (volume - signs @ np.vecdot(means, shifts) + shift @ mean)
    return float(change), Gaussian(posterior.names, mean, covariance)


def switch_off(prior: Gaussian, posterior: Gaussian, off: np.ndarray) -> Reductions:
    """Reduce a model to each of several in which some parameters are exactly zero.

    The evidence is the Savage-Dickey ratio of posterior to prior density at zero, and the reduced
    posterior is the full one conditioned on those zeros.

    Parameters
    ----------
    off : bool [model, parameter]
    """
    # What every model drops is conditioned on once, which keeps the many small problems small.
    always = off.all(axis=0)
    varying = np.flatnonzero(off.any(axis=0) & ~always)
    at_posterior, means, variances = _condition(posterior, always, varying, off[:, varying])
    at_prior, _, _ = _condition(prior, always, varying, off[:, varying])
    return Reductions(at_posterior - at_prior, np.where(off, 0.0, means), np.where(off, 0.0, variances))


def _condition(
    density: Gaussian, always: np.ndarray, varying: np.ndarray, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pattern's log density at zero (less the 2 pi terms) and conditional moments."""
    mean, covariance, log_density = density.mean, density.covariance, 0.0
    if always.any():
        block = covariance[np.ix_(always, always)]
        weights = np.linalg.solve(block, np.column_stack([mean[always], covariance[always]]))
        log_density = -0.5 * (mean[always] @ weights[:, 0] + np.linalg.slogdet(block)[1])
        mean = mean - covariance[:, always] @ weights[:, 0]
        covariance = covariance - covariance[:, always] @ weights[:, 1:]
    # Identity rows stand in for what a pattern keeps, so that all patterns are solved as one batch.
    both = patterns[:, :, None] & patterns[:, None, :]
    blocks = np.where(both, covariance[np.ix_(varying, varying)], np.eye(varying.size))
    precisions = np.linalg.inv(blocks) * both
    pull = precisions @ mean[varying]
    cross = covariance[varying]
    return (
        log_density - 0.5 * (pull @ mean[varying] + np.linalg.slogdet(blocks)[1]),
        mean - pull @ cross,
        np.diag(covariance) - np.einsum("mkp,kp->mp", precisions @ cross, cross),
    )
