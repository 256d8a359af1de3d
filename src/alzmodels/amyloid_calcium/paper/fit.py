"""The paper's fit: CSF values read as amyloid in nM, with Gaussian error round the ODE.

Each patient starts at the mean of their own values, with no calcium. Censored values stand at their limit.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.inference.modes import find_mode
from alzmodels.amyloid_calcium.inference.posterior import Posterior, interval, predictive_check
from alzmodels.amyloid_calcium.inference.priors import PAPER_RATES, paper_priors
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.inference.sampling import sample
from alzmodels.amyloid_calcium.paper.kernel import solve_visits
from alzmodels.parallel import Mapper, task_seed

if TYPE_CHECKING:
    from xarray import DataTree

PUBLISHED = dict(zip(PAPER_RATES, (0.0072, 0.0435, 125, 1.98, 0.02, 4.989, 0.0021, 3.98, 0.099), strict=True))
"""The paper prints nine numbers for eight names. The ninth matches k2."""
FIGURE_5_STARTS = np.array([200.0, 400.0, 600.0])
FIGURE_5_YEARS = np.linspace(0, 30, 61)

_NOISE_SD, _AMYLOID_AND_CALCIUM = len(PAPER_RATES), [0, -1]
_STATISTICS = ("mean change a year", "share of people who rise", "SD of changes", "log kurtosis of changes")


@dataclass(frozen=True)
class PaperLikelihood:
    """The likelihood of `paper_priors`' parameters."""

    start_amyloid: np.ndarray
    starts: np.ndarray
    years: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> "PaperLikelihood":
        people, visits = cohort.visits.groupby("person", sort=False), cohort.visits
        return cls(
            people["value"].mean().to_numpy(float, copy=True),
            np.r_[0, people.size().cumsum()],
            (visits["age"] - people["age"].transform("first")).to_numpy(float, copy=True),
            visits["value"].to_numpy(float),
        )

    def solve(self, theta: np.ndarray) -> np.ndarray:
        return solve_visits(np.ascontiguousarray(theta), self.start_amyloid, self.starts, self.years)

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        solved, sd = self.solve(theta), theta[_NOISE_SD]
        z = (self.values - solved[:, 0]) / sd
        value = -(z @ z) / 2 - z.size * np.log(sd * np.sqrt(2 * np.pi))
        return value, np.append(z @ solved[:, 1:-1], z @ z - z.size) / sd


@dataclass(frozen=True)
class PaperFit:
    """The published recipe's result.

    Attributes
    ----------
    figure_5
        Median and 95% limits of (amyloid, calcium) from each start, shape (3, 2, starts, `FIGURE_5_YEARS`).
    trajectories
        Participant-level: each visit's value, with the fitted amyloid and calcium and their limits.
    """

    posterior: Posterior
    predictive: pd.DataFrame
    figure_5: np.ndarray
    trajectories: pd.DataFrame

    def to_datatree(self) -> "DataTree":
        """Return the posterior as ArviZ data."""
        return self.posterior.to_datatree()


def _changes(likelihood: PaperLikelihood, values: np.ndarray) -> np.ndarray:
    first, last = likelihood.starts[:-1], likelihood.starts[1:] - 1
    change = values[..., last] - values[..., first]
    kurtosis = np.mean(change**4, axis=-1) / np.mean(change**2, axis=-1) ** 2
    rate = change.sum(axis=-1) / likelihood.years[last].sum()
    return np.stack([rate, np.mean(change > 0, axis=-1), change.std(axis=-1), np.log(kurtosis)], axis=-1)


def fit_as_paper(
    cohort: Cohort, options: SamplerOptions | None = None, *, seed: int = 0, mapper: Mapper = map
) -> PaperFit:
    """Sample the nine rates and the measurement SD by Hamiltonian Monte Carlo."""
    likelihood, priors = PaperLikelihood.of(cohort), paper_priors()
    mode = find_mode(likelihood, priors, np.zeros(len(priors.names)))
    posterior = sample(likelihood, priors, mode, options or SamplerOptions(), seed, mapper)
    thetas = posterior.thinned(400)
    fitted = np.array([likelihood.solve(theta)[:, _AMYLOID_AND_CALCIUM] for theta in thetas])
    replicates = np.random.default_rng(task_seed(seed, "paper check")).normal(
        fitted[..., 0], thetas[:, [_NOISE_SD]]
    )
    predictive = predictive_check(
        _STATISTICS, _changes(likelihood, likelihood.values), _changes(likelihood, replicates)
    )

    count, times = FIGURE_5_STARTS.size, FIGURE_5_YEARS.size
    grid = np.arange(count + 1) * times, np.tile(FIGURE_5_YEARS, count)
    curves = np.array(
        [solve_visits(theta, FIGURE_5_STARTS, *grid)[:, _AMYLOID_AND_CALCIUM].T for theta in thetas]
    )
    trajectories = cohort.visits[["person", "age", "value"]].copy()
    for suffix, (amyloid, calcium) in zip(
        ("", "_lower", "_upper"), interval(fitted).transpose(0, 2, 1), strict=True
    ):
        trajectories[f"fitted{suffix}"], trajectories[f"implied_calcium_nm{suffix}"] = amyloid, calcium
    return PaperFit(posterior, predictive, interval(curves).reshape(3, 2, count, times), trajectories)
