"""The resting state: the fixed point of the equations without input."""

import numpy as np

from alzmodels.compiled.compilation import compiled
from alzmodels.compiled.lanes import any_above, nan_above, zero_lanes, zeros
from alzmodels.dcm.kernels.equations import (
    BLOCKADE,
    SHARPNESS,
    Wiring,
    firing,
    magnesium_switch,
    membrane_current,
    population_row,
    weight_row,
    write_drives,
)

_GUESS_MV, _NUDGE_MV, _LONGEST_STEP_MV = -41.0, 1e-5, 4.0
_TOLERANCE_MV, _USABLE_MV = 1e-11, 1e-6
_UNDAMPED_ITERATIONS, _MAX_ITERATIONS = 10, 200


@compiled
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite ``vector`` with the solution, by Gauss-Jordan elimination. Lanes cannot pivot apart."""
    n = len(vector)
    for pivot in range(n):
        inverse = 1.0 / matrix[pivot * n + pivot]
        for row in range(n):
            if row != pivot:
                factor = matrix[row * n + pivot] * inverse
                for column in range(pivot + 1, n):
                    matrix[row * n + column] -= factor * matrix[pivot * n + column]
                vector[row] -= factor * vector[pivot]
    for row in range(n):
        vector[row] = vector[row] / matrix[row * n + row]


@compiled
def _linearise(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Set the conductances to their drives; return minus the currents' Jacobian in V, and the currents."""
    n = wiring.n_populations
    rates, slopes, drives, forces = zeros(n), zeros(n), zeros(3 * n), zeros(3 * n)
    matrix, currents = zeros(n * n), zeros(n)
    for population in range(n):
        rates[population] = firing(state[4 * population], coefficients[SHARPNESS])
        nudged = firing(state[4 * population] + _NUDGE_MV, coefficients[SHARPNESS])
        slopes[population] = (nudged - rates[population]) * (1 / _NUDGE_MV)
    write_drives(wiring, wiring.origin[: wiring.n_tonic], coefficients, rates, zero_lanes(), drives)
    for population in range(n):
        at, first = 4 * population, 3 * population
        voltage, blockade = state[at], coefficients[population_row(population, BLOCKADE)]
        ampa, gaba, nmda = drives[first], drives[first + 1], drives[first + 2]
        state[at + 1], state[at + 2], state[at + 3] = ampa, gaba, nmda
        gate = magnesium_switch(voltage, blockade)
        current = currents[population] = membrane_current(voltage, ampa, gaba, nmda * gate)
        nudged_gate = magnesium_switch(voltage + _NUDGE_MV, blockade)
        nudged = membrane_current(voltage + _NUDGE_MV, ampa, gaba, nmda * nudged_gate)
        matrix[population * n + population] = (current - nudged) * (1 / _NUDGE_MV)
        forces[first] = membrane_current(voltage, ampa + 1.0, gaba, nmda * gate) - current
        forces[first + 1] = membrane_current(voltage, ampa, gaba + 1.0, nmda * gate) - current
        forces[first + 2] = membrane_current(voltage, ampa, gaba, (nmda + 1.0) * gate) - current
    for synapse in range(wiring.n_tonic):
        target, origin = wiring.target[synapse], wiring.origin[synapse]
        gain = coefficients[weight_row(wiring, synapse)] * slopes[origin]
        matrix[target // 3 * n + origin] -= gain * forces[target]
    return matrix, currents


@compiled
def find_rest(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> None:
    """Write the fixed point, found by Newton steps of limited length. A lane without one is not a number."""
    n = wiring.n_populations
    for population in range(n):
        state[4 * population] = zero_lanes() + _GUESS_MV
    for iteration in range(_MAX_ITERATIONS):
        matrix, steps = _linearise(wiring, coefficients, state)
        if iteration >= _UNDAMPED_ITERATIONS:
            # Newton's method can cycle. A leak turns its steps into those of a relaxation.
            for population in range(n):
                matrix[population * n + population] += abs(steps[population])
        _solve(matrix, steps)
        longest = zero_lanes()
        for population in range(n):
            longest = max(longest, abs(steps[population]))
        if not any_above(longest, _TOLERANCE_MV):
            return
        shortening = _LONGEST_STEP_MV / max(longest, _LONGEST_STEP_MV)
        for population in range(n):
            state[4 * population] += steps[population] * shortening
    state[0] += nan_above(longest, _USABLE_MV)
