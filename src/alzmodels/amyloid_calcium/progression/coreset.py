"""A few hundred people, weighted so that their likelihood follows the whole cohort's over its posterior."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from alzmodels.amyloid_calcium.inference.modes import log_density
from alzmodels.amyloid_calcium.inference.priors import Priors
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood

_CANDIDATES, _RIDGE = 350, 0.003
LEAST_COHORT = 900
"""In a smaller cohort, a coreset saves less than it costs."""


@dataclass(frozen=True)
class Coreset:
    """A `Guide`. What is linear in the scores needs no people, and is in ``slopes``."""

    whole: CohortLikelihood
    few: CohortLikelihood
    priors: Priors
    slopes: np.ndarray

    def __call__(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = log_density(self.few, self.priors, scores)
        return value + self.slopes @ scores, gradient + self.slopes

    def shortfall(self, scores: np.ndarray) -> float:
        logs = self.whole.by_person(self.priors.values(scores))
        return logs.sum() - logs @ self.few.weights - self.slopes @ scores


def coreset(likelihood: CohortLikelihood, priors: Priors, scores: np.ndarray, seed: int) -> Coreset:
    """Draw candidates, and regress the cohort's log-likelihood at each row of ``scores`` on theirs."""
    logs = np.array([likelihood.by_person(theta) for theta in priors.values(scores)])
    linear = np.c_[np.ones(len(scores)), scores[:, ~priors.folded]]
    tilts = np.linalg.pinv(linear) @ logs
    curved = logs - linear @ tilts
    shares = np.linalg.norm(curved, axis=0) + 1e-9
    shares /= shares.sum()
    chosen = np.random.default_rng(seed).choice(shares.size, _CANDIDATES, replace=False, p=shares)
    # The weights are drawn towards those that would make the sample unbiased.
    unbiased, pull = np.maximum(1 / (_CANDIDATES * shares[chosen]), 1), np.full(_CANDIDATES, np.sqrt(_RIDGE))
    factors = nnls(np.r_[curved[:, chosen] * unbiased, np.diag(pull)], np.r_[curved.sum(axis=1), pull])[0]
    weights, slopes = np.zeros(shares.size), np.zeros(scores.shape[1])
    weights[chosen] = unbiased * factors
    slopes[~priors.folded] = tilts[1:] @ (1 - weights)
    return Coreset(likelihood, replace(likelihood, weights=weights), priors, slopes)
