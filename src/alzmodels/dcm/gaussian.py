"""A multivariate normal distribution over named parameters."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from alzmodels.errors import InputError, suggest


@dataclass(frozen=True)
class Gaussian:
    names: tuple[str, ...]
    mean: np.ndarray
    covariance: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    def index(self, names: Iterable[str]) -> np.ndarray:
        """Return the position of each name."""
        positions = []
        for name in names:
            if name not in self.names:
                raise InputError(f"The model has no free parameter '{name}'. {suggest(name, self.names)}")
            positions.append(self.names.index(name))
        return np.array(positions, int)

    def marginal(self, names: Iterable[str]) -> "Gaussian":
        """Return the distribution of the named parameters alone."""
        names = tuple(names)
        index = self.index(names)
        return Gaussian(names, self.mean[index], self.covariance[np.ix_(index, index)])
