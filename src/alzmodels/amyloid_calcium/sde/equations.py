"""The deterministic equations. A state is (amyloid, calcium) in nM, along the first axis."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from alzmodels.amyloid_calcium.rates import Rates


def hill(calcium: ArrayLike, rates: Rates) -> np.ndarray:
    """Return the share of calcium-driven amyloid production that is switched on."""
    power = (np.maximum(calcium, 0) / rates.K) ** rates.n
    return power / (1 + power)


def drift(state: ArrayLike, rates: Rates) -> np.ndarray:
    """Return (dA/dt, dC/dt) in nM per model year."""
    amyloid, calcium = np.asarray(state)
    return np.array(
        [
            rates.V1 + rates.Va * hill(calcium, rates) - rates.k1 * amyloid,
            rates.V2 + rates.kb * np.maximum(amyloid, 0) ** rates.m - rates.k2 * calcium,
        ]
    )


def eigenvalues(state: ArrayLike, rates: Rates) -> np.ndarray:
    """Return the Jacobian's (fast, slow) eigenvalues at a positive state, per model year.

    Both couplings are positive, so the eigenvalues are real and nothing oscillates.
    """
    amyloid, calcium = np.asarray(state)
    share = hill(calcium, rates)
    loop_gain = (
        rates.Va * rates.n * share * (1 - share) / calcium * rates.kb * rates.m * amyloid ** (rates.m - 1)
    )
    half_gap = np.sqrt((rates.k1 - rates.k2) ** 2 / 4 + loop_gain)
    return np.array([-half_gap, half_gap]) - (rates.k1 + rates.k2) / 2


def solve_ode(rates: Rates, start: ArrayLike, years: ArrayLike) -> np.ndarray:
    """Solve the ODE from ``start`` at time zero.

    Parameters
    ----------
    start
        (amyloid, calcium) in nM.
    years
        Increasing model times.

    Returns
    -------
    ndarray, shape (2, times)
    """
    times = np.asarray(years, float)
    solution = solve_ivp(
        lambda _, state: drift(state, rates), (0, times[-1]), start, "LSODA", times, rtol=1e-11, atol=1e-13
    )
    if not (solution.success and np.isfinite(solution.y).all()):
        raise FloatingPointError(f"The ODE has no finite solution with these rates: {solution.message}")
    return solution.y
