"""Fixed points, their stability, the folds where they meet, and the border between their basins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from alzmodels.amyloid_calcium.rates import Rates
from alzmodels.amyloid_calcium.sde.equations import drift, eigenvalues, hill

Control: TypeAlias = Literal["V1", "Va", "k1", "V2", "kb"]
CONTROLS: tuple[Control, ...] = ("V2", "V1", "Va", "k1", "kb")


@dataclass(frozen=True)
class FixedPoint:
    amyloid: float
    calcium: float
    fast_rate: float
    slow_rate: float

    @property
    def stable(self) -> bool:
        return self.slow_rate < 0

    @property
    def state(self) -> tuple[float, float]:
        return self.amyloid, self.calcium


@dataclass(frozen=True)
class Fold:
    """A saddle-node: at ``value`` of the control, two fixed points meet at ``amyloid`` nM."""

    value: float
    amyloid: float


def resting_calcium(amyloid: np.ndarray, rates: Rates) -> np.ndarray:
    """Return the calcium level, in nM, that a fixed amyloid level sustains."""
    return (rates.V2 + rates.kb * amyloid**rates.m) / rates.k2


def _roots(function: Callable[[np.ndarray], np.ndarray], grid: np.ndarray) -> list[float]:
    values = function(grid)
    brackets = np.flatnonzero(((values[:-1] > 0) != (values[1:] > 0)) & np.isfinite(np.diff(values)))
    return [brentq(lambda x: function(np.asarray(x)), grid[i], grid[i + 1], xtol=1e-14) for i in brackets]


def _amyloid_grid(rates: Rates, reach: float) -> np.ndarray:
    """Return levels from near zero to ``reach`` times the most that production can sustain."""
    return (rates.V1 + rates.Va) / rates.k1 * reach * np.geomspace(1e-7, 1, 40_000)


def fixed_points(rates: Rates) -> list[FixedPoint]:
    """Return the fixed points with positive amyloid, from the lowest to the highest."""
    points = []
    for amyloid in _roots(
        lambda a: drift((a, resting_calcium(a, rates)), rates)[0], _amyloid_grid(rates, 1.01)
    ):
        calcium = float(resting_calcium(np.asarray(amyloid), rates))
        points.append(FixedPoint(amyloid, calcium, *eigenvalues((amyloid, calcium), rates).tolist()))
    return points


def branch(amyloid: np.ndarray, rates: Rates, control: Control) -> tuple[np.ndarray, np.ndarray]:
    """Return the control's value and the calcium level at which each amyloid level is a fixed point.

    This is the bifurcation diagram in closed form. It is NaN where no value would do.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if control in ("V2", "kb"):
            share = (rates.k1 * amyloid - rates.V1) / rates.Va
            calcium = rates.K * np.where((share > 0) & (share < 1), share / (1 - share), np.nan) ** (
                1 / rates.n
            )
            if control == "V2":
                return rates.k2 * calcium - rates.kb * amyloid**rates.m, calcium
            return (rates.k2 * calcium - rates.V2) / amyloid**rates.m, calcium
        calcium = resting_calcium(amyloid, rates)
        share = hill(calcium, rates)
        values = {
            "V1": rates.k1 * amyloid - rates.Va * share,
            "Va": (rates.k1 * amyloid - rates.V1) / share,
            "k1": (rates.V1 + rates.Va * share) / amyloid,
        }
        return values[control], calcium


def folds(rates: Rates, control: Control) -> list[Fold]:
    """Return the saddle-nodes in one parameter, by rising amyloid. Negative values cannot be reached."""

    def slow_rate(amyloid: np.ndarray) -> np.ndarray:
        value, calcium = branch(amyloid, rates, control)
        with np.errstate(invalid="ignore", divide="ignore"):
            # The copy skips validation, since the branch passes through negative values.
            return eigenvalues((amyloid, calcium), rates.model_copy(update={control: value}))[1]

    levels = _roots(slow_rate, _amyloid_grid(rates, 10))
    return [Fold(float(branch(np.asarray(level), rates, control)[0]), level) for level in levels]


def separatrix(rates: Rates) -> np.ndarray:
    """Return the border between the two basins, shape (2, points); empty unless the rates are bistable.

    It is the saddle's stable manifold, traced backwards in time until it meets an axis.
    """
    saddles = [point for point in fixed_points(rates) if not point.stable]
    if not saddles:
        return np.empty((2, 0))
    saddle = saddles[0]
    pull_on_calcium = rates.kb * rates.m * saddle.amyloid ** (rates.m - 1)
    direction = np.array([(saddle.fast_rate + rates.k2) / pull_on_calcium, 1.0]) * 1e-5 * saddle.calcium
    years = np.linspace(0, -30 / saddle.fast_rate, 1500)

    def meets_axis(_: float, state: np.ndarray) -> float:
        return state.min()

    meets_axis.terminal = True  # type: ignore[attr-defined]
    arms = [
        solve_ivp(
            lambda _, state: -drift(state, rates),
            (0, years[-1]),
            saddle.state + sign * direction,
            t_eval=years,
            events=meets_axis,
            rtol=1e-9,
            atol=1e-12,
        ).y
        for sign in (-1, 1)
    ]
    return np.hstack([arms[0][:, ::-1], arms[1]])
