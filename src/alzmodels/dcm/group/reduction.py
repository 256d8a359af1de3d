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
    at_posterior, means, variances = _restrict(posterior, ~off)
    return Reductions(at_posterior - _restrict(prior, ~off)[0], means, variances)


def _restrict(density: Gaussian, on: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log density (less 2 pi terms) of each model's zeros, and the moments given them."""
    precision = np.linalg.inv(density.covariance)
    shift = precision @ density.mean
    # What every model keeps is integrated out once, which keeps the many small problems small.
    always = on.all(axis=0)
    varying = np.flatnonzero(on.any(axis=0) & ~always)
    core = np.linalg.inv(precision[always][:, always])
    core_mean, response = core @ shift[always], core @ precision[always][:, varying]
    remaining = precision[varying][:, varying] - precision[varying][:, always] @ response
    pull = shift[varying] - shift[always] @ response
    volume = np.linalg.slogdet(core)[1] + np.linalg.slogdet(precision)[1]

    log_density = np.full(len(on), 0.5 * (core_mean @ shift[always] - density.mean @ shift + volume))
    means, variances = np.zeros(on.shape), np.zeros(on.shape)
    means[:, always], variances[:, always] = core_mean, np.diag(core)
    counts = on[:, varying].sum(axis=1)
    for count in np.unique(counts[counts > 0]):  # models of one size are solved as one batch
        models = np.flatnonzero(counts == count)[:, None]
        kept = np.nonzero(on[models, varying])[1].reshape(-1, count)
        covariances = np.linalg.inv(remaining[kept[:, :, None], kept[:, None, :]])
        kept_means, responses = np.matvec(covariances, pull[kept]), response.T[kept]
        log_density[models[:, 0]] += 0.5 * (
            np.vecdot(kept_means, pull[kept]) + np.linalg.slogdet(covariances)[1]
        )
        means[models, varying[kept]] = kept_means
        variances[models, varying[kept]] = covariances.diagonal(axis1=1, axis2=2)
        means[models, np.flatnonzero(always)] -= np.vecmat(kept_means, responses)
        variances[models, np.flatnonzero(always)] += np.sum(responses * (covariances @ responses), axis=1)
    return log_density, means, variances
