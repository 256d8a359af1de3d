"""Draws from a posterior, with the diagnostics that say whether to believe them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from xarray import DataTree

LARGEST_R_HAT = 1.01
LEAST_EFFECTIVE_DRAWS = 400


@dataclass(frozen=True)
class Posterior:
    """``draws`` has shape (chains, draws, parameters). The diagnostics have one value per parameter.

    ``attempts`` counts rounds of sampling. With none, the draws are from an approximation, undiagnosed.
    """

    names: tuple[str, ...]
    draws: np.ndarray
    r_hat: np.ndarray
    effective_draws: np.ndarray
    divergences: int
    attempts: int

    @property
    def converged(self) -> bool:
        mixed = self.r_hat.max() <= LARGEST_R_HAT and self.effective_draws.min() >= LEAST_EFFECTIVE_DRAWS
        return bool(mixed and self.divergences == 0)

    @property
    def pooled(self) -> np.ndarray:
        return self.draws.reshape(-1, len(self.names))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.pooled[:, self.names.index(name)]

    def to_datatree(self) -> "DataTree":
        """Return the draws by name, as ArviZ lays them out."""
        return draws_as_datatree(self.names, self.draws)

    def thinned(self, count: int) -> np.ndarray:
        """Return ``count`` draws, spread evenly over the chains."""
        return self.pooled[np.linspace(0, len(self.pooled) - 1, count).astype(int)]

    def summary(self) -> pd.DataFrame:
        return summarise(self.pooled, self.names).assign(
            r_hat=self.r_hat, effective_draws=self.effective_draws
        )


def draws_as_datatree(names: tuple[str, ...], draws: np.ndarray) -> "DataTree":
    from xarray import Dataset, DataTree

    # NetCDF reads a slash as a group, and a covariate's name may hold one.
    variables = {name.replace("/", "|"): (("chain", "draw"), draws[..., n]) for n, name in enumerate(names)}
    coordinates = {"chain": range(draws.shape[0]), "draw": range(draws.shape[1])}
    return DataTree.from_dict({"posterior": Dataset(variables, coordinates)})


def interval(draws: np.ndarray) -> np.ndarray:
    """Return the median and the 95% limits over the first axis."""
    return np.quantile(draws, [0.5, 0.025, 0.975], axis=0, method="inverted_cdf")


def summarise(draws: np.ndarray, names: tuple[str, ...] | list[str]) -> pd.DataFrame:
    """Return the `interval` of each column as ``estimate``, ``lower`` and ``upper``, indexed by ``term``."""
    return pd.DataFrame(interval(draws).T, pd.Index(names, name="term"), ["estimate", "lower", "upper"])


def diagnose(names: list[str], draws: np.ndarray, divergences: int, attempts: int) -> Posterior:
    """Add rank-normalised split R-hat, and the lesser of the bulk and the tail effective sample size."""
    import arviz  # slow to import, and a stored posterior does not need it

    by_parameter = np.moveaxis(draws, -1, 0)
    r_hat = [arviz.rhat(x) for x in by_parameter]
    effective = [min(arviz.ess(x, method="bulk"), arviz.ess(x, method="tail")) for x in by_parameter]
    return Posterior(tuple(names), draws, np.array(r_hat), np.array(effective), divergences, attempts)


def predictive_check(names: tuple[str, ...], observed: np.ndarray, replicated: np.ndarray) -> pd.DataFrame:
    """Set each ``statistic`` beside its replicates. ``z`` is its distance from their mean, in their SDs."""
    varies = replicated.std(axis=0) > 1e-9
    z = (observed - replicated.mean(axis=0)) / np.where(varies, replicated.std(axis=0), 1)
    expected, lower, upper = interval(replicated)
    table = {
        "statistic": names,
        "observed": observed,
        "expected": expected,
        "lower": lower,
        "upper": upper,
        "z": z,
    }
    return pd.DataFrame(table)[varies].reset_index(drop=True)
