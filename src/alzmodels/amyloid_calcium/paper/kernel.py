"""The ODE from many starting levels, with the derivatives of amyloid in all nine rates."""

import math

import numpy as np
from numba import njit
from numba.np.unsafe.ndarray import to_fixed_tuple

from alzmodels.compiled.compilation import entry_point

_LONGEST_STEP_YEARS = 0.25
_FIRST_STEP_YEARS = 1e-4
"""At hundreds of nM of amyloid, calcium saturates the Hill term within this one tiny step."""


@njit(inline="always")
def _slopes(rates: tuple[float, ...], state: np.ndarray, out: np.ndarray) -> None:
    """Write the time derivative of (A, dA/drates, C, dC/drates)."""
    v1, va, half, n, k1, v2, kb, m, k2 = rates
    amyloid, calcium = state[0], max(state[10], 1e-30)
    log_amyloid, log_ratio = math.log(amyloid), math.log(calcium / half)
    off = math.exp(min(-n * log_ratio, 300.0))
    hill, power = 1 / (1 + off), math.exp(m * log_amyloid)
    steepness = va * hill * hill * off
    pull_on_amyloid, pull_on_calcium = steepness * n / calcium, kb * m * power / amyloid
    for i in range(1, 10):
        out[i] = pull_on_amyloid * state[10 + i] - k1 * state[i]
        out[10 + i] = pull_on_calcium * state[i] - k2 * state[10 + i]
    out[0], out[10] = v1 + va * hill - k1 * amyloid, v2 + kb * power - k2 * calcium
    out[1] += 1
    out[2] += hill
    out[3] -= steepness * n / half
    out[4] += steepness * log_ratio
    out[5] -= amyloid
    out[16] += 1
    out[17] += power
    out[18] += kb * power * log_amyloid
    out[19] -= calcium


@entry_point(fastmath={"contract"})
def solve_visits(
    rates: np.ndarray, start_amyloid: np.ndarray, starts: np.ndarray, years: np.ndarray
) -> np.ndarray:
    """Return (A, dA/drates, C) at every visit, shape (visits, 11), by Runge-Kutta of order four.

    Person ``p`` starts with no calcium, and is seen at ``years[starts[p]:starts[p + 1]]``.
    """
    solved = np.empty((years.size, 11))
    nine_rates: tuple[float, ...] = to_fixed_tuple(rates, 9)  # type: ignore[call-arg]
    state, trial, slope, total = np.empty(20), np.empty(20), np.empty(20), np.empty(20)
    for person in range(start_amyloid.size):
        state[:] = 0
        state[0], now = start_amyloid[person], 0.0
        for visit in range(starts[person], starts[person + 1]):
            while years[visit] - now > 1e-12:
                left = years[visit] - now
                h = min(_FIRST_STEP_YEARS, left) if now == 0 else left / math.ceil(left / _LONGEST_STEP_YEARS)
                for i in range(20):
                    trial[i] = total[i] = state[i]
                for stage in range(4):
                    _slopes(nine_rates, trial, slope)
                    weight, reach = h / (3 if 0 < stage < 3 else 6), h / (1 if stage == 2 else 2)
                    for i in range(20):
                        total[i] += weight * slope[i]
                        trial[i] = state[i] + reach * slope[i]
                for i in range(20):
                    state[i] = total[i]
                now += h
            for i in range(11):
                solved[visit, i] = state[i]
    return solved
