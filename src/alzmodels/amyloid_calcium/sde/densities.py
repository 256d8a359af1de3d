"""What theory says about the SDE: the Fokker-Planck equation, solved on a grid of log concentrations."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.interpolate import RegularGridInterpolator
from scipy.signal import find_peaks
from scipy.sparse.linalg import splu
from scipy.special import exprel

from alzmodels.amyloid_calcium.bifurcation import fixed_points, resting_calcium
from alzmodels.amyloid_calcium.rates import SWITCH_NM, Rates
from alzmodels.amyloid_calcium.sde.equations import drift

_FAINTEST_MODE = 1e-10


@dataclass(frozen=True)
class StationaryLaw:
    """The ``chance`` of each cell of a grid whose centres, in nM, are evenly spaced in logs."""

    amyloid: np.ndarray
    calcium: np.ndarray
    chance: np.ndarray

    def marginal(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the levels of amyloid (0) or calcium (1), and the density per nM at each."""
        levels = (self.amyloid, self.calcium)[axis]
        return levels, self.chance.sum(axis=1 - axis) / (levels * np.log(levels[1] / levels[0]))

    def moments(self, axis: int) -> tuple[float, float, float]:
        """Return the mean, the SD and the skewness."""
        levels, chance = (self.amyloid, self.calcium)[axis], self.chance.sum(axis=1 - axis)
        mean = chance @ levels
        sd = np.sqrt(chance @ (levels - mean) ** 2)
        return mean, sd, chance @ ((levels - mean) / sd) ** 3

    def modes(self) -> np.ndarray:
        """Return the amyloid levels at which the density peaks."""
        levels, density = self.marginal(0)
        return levels[find_peaks(density, height=_FAINTEST_MODE * density.max())[0]]

    def chance_below(self, amyloid_nm: float = SWITCH_NM) -> float:
        upper_edges = self.amyloid * np.sqrt(self.amyloid[1] / self.amyloid[0])
        return float(np.interp(amyloid_nm, upper_edges, self.chance.sum(axis=1).cumsum()))


def log_range(rates: Rates) -> np.ndarray:
    """Return the limits of log amyloid and log calcium, shape (2, 2), that hold the stationary mass."""
    most = (rates.V1 + rates.Va) / rates.k1
    least = max(rates.V1 / rates.k1, most / 100)
    spread = rates.s1 / np.sqrt(2 * rates.k1), rates.sigma2 / np.sqrt(2 * rates.k2)
    amyloid = np.log([least, most]) + np.array([-0.2 - 3 * spread[0], 0.2 + 6 * spread[0]])
    resting = np.maximum(resting_calcium(np.exp(amyloid), rates), 1e-3 * rates.K)
    below, above = 0.2 + 2 * np.log1p(2.5 * spread[1]), 0.2 + 2 * np.log1p(2 * spread[1])
    return np.array([amyloid, np.log(resting) + np.array([-below, above])])


def _generator(rates: Rates, axes: list[np.ndarray]) -> sparse.csr_array:
    """Return the jump rates between neighbouring cells, by Scharfetter and Gummel's scheme."""
    grid = np.array(np.meshgrid(*axes, indexing="ij"))
    cell = np.arange(grid[0].size).reshape(grid[0].shape)
    jumps = sparse.csr_array((cell.size, cell.size))
    for axis, noise in enumerate((rates.s1, rates.sigma2)):
        lower, upper = ((slice(None),) * axis + (side,) for side in (np.s_[:-1], np.s_[1:]))
        face = np.exp((grid[:, *lower] + grid[:, *upper]) / 2)
        diffusion, step = max(noise**2 / 2, 1e-10), axes[axis][1] - axes[axis][0]
        peclet = (drift(face, rates)[axis] / face[axis] - diffusion) * step / diffusion
        for sign, source, target in ((-1, lower, upper), (1, upper, lower)):
            rate = diffusion / step**2 / exprel(np.minimum(sign * peclet, 300))
            jumps += sparse.coo_array(
                (rate.ravel(), (cell[source].ravel(), cell[target].ravel())), jumps.shape
            )
    return jumps - sparse.diags_array(jumps.sum(axis=1))


def _solve(matrix: sparse.sparray, right: np.ndarray) -> np.ndarray:
    """A grid's factors have narrow blocks, which SuperLU's default panels are too wide for."""
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", relax=4, panel_size=4).solve(right)


@lru_cache
def stationary_law(rates: Rates, cells: int = 140) -> StationaryLaw:
    """Solve for the long-run distribution, on ``cells`` by ``cells``."""
    axes = [np.linspace(low, high, cells) for low, high in log_range(rates)]
    generator = _generator(rates, axes)
    # Paths that are restarted at the top fixed point at a vanishing rate have the stationary law.
    top = np.log(fixed_points(rates)[-1].state)
    source = np.zeros((cells, cells))
    source[tuple(np.abs(axis - level).argmin() for axis, level in zip(axes, top, strict=True))] = 1
    restart = 1e-10 * rates.k1 * sparse.eye_array(source.size)
    chance = np.abs(_solve(restart - generator.T, source.ravel())).reshape(source.shape)
    return StationaryLaw(np.exp(axes[0]), np.exp(axes[1]), chance / chance.sum())


@lru_cache
def mean_passage_years(rates: Rates, start: tuple[float, float], cells: int = 140) -> float:
    """Return the mean model time for amyloid to first rise from ``start`` to 3.5 nM, by theory.

    The backward equation's scheme is of second order, so two grids are extrapolated to an exact one.
    """

    def solve(cells: int) -> float:
        limits = log_range(rates)
        limits[:, 0] = np.minimum(limits[:, 0], np.log(start) - 0.1)
        limits[0, 1] = np.log(SWITCH_NM)
        limits[1, 1] = (
            np.log(np.maximum(resting_calcium(np.asarray(SWITCH_NM), rates), start[1]))
            + 0.2
            + 10 * rates.sigma2
        )
        axes = [np.linspace(low, high, cells + 1) for low, high in limits]
        inside = cells * (cells + 1)
        years = _solve(-_generator(rates, axes)[:inside, :inside], np.ones(inside))
        with_boundary = np.pad(years.reshape(cells, -1), ((0, 1), (0, 0)))
        return RegularGridInterpolator(axes, with_boundary)(np.log(start)).item()

    return (4 * solve(cells) - solve(cells // 2)) / 3
