"""ABC against a posterior that is known exactly, with and without screening.

Without production, amyloid is a geometric Brownian motion, so its log is normal and the posterior of
the clearance k1 and the noise s1 can be summed on a grid.

    python -m benchmarks.adni_abc [data sets]
"""

import sys
from typing import Any

import numpy as np

from alzmodels.amyloid_calcium.inference.abc_smc import AbcPosterior, run_abc
from alzmodels.amyloid_calcium.rates import Rates
from alzmodels.amyloid_calcium.sde.paths import simulate
from alzmodels.parallel import task_seed
from benchmarks.resume import resumable

PATHS, YEARS = 32, 40.0
_RATES = Rates(V1=0, Va=0)


def _parameters(scores: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.array([0.01, 0.02]) * np.exp(0.5 * scores), -1, 0)


def sde_summaries(scores: np.ndarray, seed: int) -> np.ndarray:
    """Return the mean and the log SD of log amyloid, which are sufficient."""
    k1, s1 = np.repeat(_parameters(scores), PATHS, axis=1)
    run = simulate(
        _RATES, (1, 50), [YEARS], paths=k1.size, seed=seed, dt_years=0.2, per_path={"k1": k1, "s1": s1}
    )
    logs = np.log(run.amyloid).reshape(-1, PATHS)
    return np.c_[logs.mean(axis=1), np.log(logs.std(axis=1))]


def ode_summaries(scores: np.ndarray, seed: int) -> np.ndarray:
    """Return the noise-free level, which is biased and says nothing of s1."""
    return np.exp(-_parameters(scores)[0] * YEARS)[:, None]


def exact_moments(observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior mean and SD of the two scores."""
    grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 801)] * 2), axis=-1).reshape(-1, 2)
    k1, s1 = _parameters(grid)
    squares = (observed[0] + (k1 + s1**2 / 2) * YEARS) ** 2 + np.exp(2 * observed[1])
    log_density = -PATHS * (np.log(s1) + squares / (2 * s1**2 * YEARS)) - np.sum(grid**2, axis=1) / 2
    return _moments(grid, np.exp(log_density - log_density.max()))


def _moments(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(points, 0, weights)
    return mean, np.sqrt(np.average((points - mean) ** 2, 0, weights))


def observe(number: int) -> np.ndarray:
    seed = task_seed(number, "known posterior")
    return sde_summaries(np.random.default_rng(seed).standard_normal((1, 2)), seed)[0]


def fit(observed: np.ndarray, seed: int, screened: bool) -> AbcPosterior:
    screen = ode_summaries if screened else None
    return run_abc(sde_summaries, observed, 2, proposals=1000, batch_size=500, seed=seed, screen=screen)


def replicate(number: int) -> dict[str, Any]:
    observed, row = observe(number), {}
    exact_mean, exact_sd = exact_moments(observed)
    for name, screened in (("plain", False), ("screened", True)):
        posterior = fit(observed, number, screened)
        mean, sd = _moments(posterior.scores, posterior.weights)
        row[f"{name}_mean_error"] = np.max(np.abs(mean - exact_mean) / exact_sd)
        row[f"{name}_sd_error"] = np.max(np.abs(sd / exact_sd - 1))
        row[f"{name}_simulations"] = posterior.generations["simulations"].sum()
        row[f"{name}_effective_draws"] = posterior.effective_draws
    return row


if __name__ == "__main__":
    rows = resumable("adni_abc", replicate, range(int(sys.argv[1]) if sys.argv[1:] else 20))
    print(rows.agg(["median", "max"]).T.round(3))
