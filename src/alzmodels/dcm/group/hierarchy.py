"""The default group model: a linear mixed model over each recording's likelihood.

In units of first-level prior SDs, the parameters of recording ``r`` of person ``i`` are::

    theta[r] = design[r] @ effects + person[i] + session[r]

Every free parameter has a person and a session term. Their variances are estimated, one pair for
each kind of parameter, under a prior that pools the kinds. Given the variances all else is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from alzmodels.dcm.group.observations import Observations

# The prior on log variances, relative to the first-level prior variance: (person, session).
_LOG_VARIANCE_MEANS = np.log([1 / 2, 1 / 4])
_LOG_VARIANCE_SHARED_SDS = (1.0, 1.5)
_LOG_VARIANCE_KIND_SDS = (0.5, 1.5)

_TOLERANCE_NATS = 0.01
_MAX_STEPS = 50


@dataclass(frozen=True)
class _Person:
    """One person's observations, stacked over their recordings."""

    recordings: np.ndarray
    owner: np.ndarray  # [observation] which of `recordings` it came from
    rows: np.ndarray
    values: np.ndarray
    fixed: np.ndarray  # [observation, effect]

    def covariance(self, variances: np.ndarray) -> np.ndarray:
        between, within = (self.rows * variances[:, None, :]) @ self.rows.T
        return np.eye(self.values.size) + between + within * (self.owner[:, None] == self.owner)


@dataclass(frozen=True)
class _Solution:
    """The exact posterior at one setting of the variances. The lists hold whitened arrays by person."""

    log_variances: np.ndarray
    log_posterior: float
    whiteners: list[np.ndarray]
    fixed: list[np.ndarray]
    values: list[np.ndarray]
    information: np.ndarray
    shift: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


class Hierarchy:
    """The mixed model, with its variances estimated by Fisher scoring on construction.

    Effects are stacked covariate by covariate and measured in their own prior SDs, so that their
    prior is ``N(0, I)``.

    Parameters
    ----------
    likelihoods, people : [recording]
        People are any labels.
    design : [recording, covariate]
    effect_sd : [covariate, parameter]
        The prior SD of each effect, in first-level prior SDs.
    kinds : int [parameter]
        Parameters of one kind share their variances.
    start
        `log_variances` of an earlier fit to nearly the same likelihoods.
    """

    def __init__(
        self,
        likelihoods: Sequence[Observations],
        people: np.ndarray,
        design: np.ndarray,
        effect_sd: np.ndarray,
        kinds: np.ndarray,
        start: np.ndarray | None = None,
    ) -> None:
        self._design, self._effect_sd = design, effect_sd
        self._people = [self._stack(likelihoods, np.flatnonzero(people == one)) for one in np.unique(people)]
        n_kinds = kinds.max() + 1
        self._membership = np.eye(n_kinds)[kinds]
        self._hyperprior_mean = np.repeat(_LOG_VARIANCE_MEANS, n_kinds)
        shared = np.kron(np.diag(np.square(_LOG_VARIANCE_SHARED_SDS)), np.ones((n_kinds, n_kinds)))
        own = np.diag(np.repeat(np.square(_LOG_VARIANCE_KIND_SDS), n_kinds))
        self._hyperprior_precision = np.linalg.inv(shared + own)
        self._solution = self._estimate_variances(self._hyperprior_mean if start is None else start.ravel())

    @property
    def log_variances(self) -> np.ndarray:
        """[person or session, kind], relative to the first-level prior variance."""
        return self._solution.log_variances.reshape(2, -1)

    def effects(self, dispersion: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and covariance, with the data's weight divided by ``dispersion``."""
        covariance = _invert(np.eye(self._solution.shift.size) + self._solution.information / dispersion)[0]
        return covariance @ self._solution.shift / dispersion, covariance

    def dispersion(self, on: np.ndarray, tested: np.ndarray) -> float:
        """Return how much people disagree about the ``tested`` effects, over how much the model expects.

        This is the sandwich variance, clustered by person, over its exact expectation, in the model
        whose effects are ``on``. Both arguments are bool [effect]. A sound model gives about 1.
        """
        solution = self._solution
        covariance = _invert(np.eye(on.sum()) + solution.information[np.ix_(on, on)])[0]
        mean = covariance @ solution.shift[on]
        readout = covariance[:, tested[on]]
        readout = solve_triangular(np.linalg.cholesky(readout[tested[on]]), readout.T, lower=True).T
        observed = expected = 1e-12  # data that say nothing give 1
        for all_fixed, values in zip(solution.fixed, solution.values, strict=True):
            fixed = all_fixed[:, on]
            influence = fixed @ readout
            leverage = fixed.T @ influence
            observed += np.sum(((values - fixed @ mean) @ influence) ** 2)
            expected += np.sum(influence**2) - np.sum(leverage * (covariance @ leverage))
        return float(observed / expected)

    def predict(self, effects: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each recording's mean and covariance, given the effects and the person's other sessions."""
        variances = self._variances(self._solution.log_variances)
        expected = self._design @ (effects.reshape(self._effect_sd.shape) * self._effect_sd)
        priors = {}
        for person in self._people:
            covariance, residuals = person.covariance(variances), person.values - person.fixed @ effects
            for position, recording in enumerate(person.recordings):
                others = person.owner != position
                shared = person.rows[others] * variances[0]
                gain = np.linalg.solve(covariance[np.ix_(others, others)], shared).T
                priors[recording] = (
                    expected[recording] + gain @ residuals[others],
                    np.diag(variances.sum(axis=0)) - gain @ shared,
                )
        return [priors[recording] for recording in range(len(priors))]

    def _stack(self, likelihoods: Sequence[Observations], recordings: np.ndarray) -> _Person:
        own = [likelihoods[recording] for recording in recordings]
        owner = np.repeat(np.arange(len(own)), [likelihood.values.size for likelihood in own])
        rows = np.concatenate([likelihood.rows for likelihood in own])
        fixed = self._design[recordings[owner], :, None] * self._effect_sd * rows[:, None, :]
        values = np.concatenate([likelihood.values for likelihood in own])
        return _Person(recordings, owner, rows, values, fixed.reshape(owner.size, self._effect_sd.size))

    def _variances(self, log_variances: np.ndarray) -> np.ndarray:
        return np.exp(log_variances).reshape(2, -1) @ self._membership.T

    def _estimate_variances(self, start: np.ndarray) -> _Solution:
        solution = self._solve(start)
        for _ in range(_MAX_STEPS):
            gradient, curvature = self._score(solution)
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step < 2 * _TOLERANCE_NATS:
                break
            step /= max(1.0, np.abs(step).max() / 2)
            while (
                trial := self._solve(solution.log_variances + step)
            ).log_posterior < solution.log_posterior:
                step /= 2
                if gradient @ step < _TOLERANCE_NATS:
                    return solution
            solution = trial
        return solution

    def _solve(self, log_variances: np.ndarray) -> _Solution:
        variances = self._variances(log_variances)
        roots = [np.linalg.cholesky(person.covariance(variances)) for person in self._people]
        whiteners = [solve_triangular(root, np.eye(len(root)), lower=True) for root in roots]
        fixed = [whitener @ person.fixed for whitener, person in zip(whiteners, self._people, strict=True)]
        values = [whitener @ person.values for whitener, person in zip(whiteners, self._people, strict=True)]
        all_fixed, all_values = np.concatenate(fixed), np.concatenate(values)
        information, shift = all_fixed.T @ all_fixed, all_values @ all_fixed
        covariance, log_det = _invert(np.eye(shift.size) + information)
        mean = covariance @ shift
        log_det += 2 * sum(np.log(np.diag(root)).sum() for root in roots)
        departure = log_variances - self._hyperprior_mean
        misfit = all_values @ all_values - shift @ mean + departure @ self._hyperprior_precision @ departure
        log_posterior = -0.5 * (misfit + log_det)
        return _Solution(
            log_variances, log_posterior, whiteners, fixed, values, information, shift, mean, covariance
        )

    def _score(self, solution: _Solution) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient in the log variances, and their average information."""
        sds = np.sqrt(self._variances(solution.log_variances))
        surplus, working = np.zeros_like(sds), []
        for person, whitener, fixed, values in zip(
            self._people, solution.whiteners, solution.fixed, solution.values, strict=True
        ):
            sessions = np.stack(
                [
                    whitener[:, own] @ person.rows[own]
                    for own in person.owner == np.arange(person.recordings.size)[:, None]
                ]
            )
            # [term, observation, parameter]: the person's term, then each session's.
            loadings = np.concatenate([sessions.sum(axis=0, keepdims=True) * sds[0], sessions * sds[1]])
            terms = (values - fixed @ solution.mean) @ loadings
            projector = np.eye(values.size) - fixed @ solution.covariance @ fixed.T
            excess = terms**2 - np.sum(loadings * (projector @ loadings), axis=1)
            surplus += excess[0], excess[1:].sum(axis=0)
            fitted = (loadings * terms[:, None, :]) @ self._membership
            working.append(np.hstack([fitted[0], fitted[1:].sum(axis=0)]))
        variates = np.concatenate(working)
        explained = variates.T @ np.concatenate(solution.fixed)
        information = variates.T @ variates - explained @ solution.covariance @ explained.T
        pull = self._hyperprior_precision @ (solution.log_variances - self._hyperprior_mean)
        return 0.5 * (
            surplus @ self._membership
        ).ravel() - pull, 0.5 * information + self._hyperprior_precision


def _invert(precision: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a positive definite matrix's inverse and its own log determinant."""
    factor = cho_factor(precision)
    return cho_solve(factor, np.eye(len(precision))), 2 * np.log(np.diag(factor[0])).sum()
