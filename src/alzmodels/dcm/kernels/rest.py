"""The resting state: the fixed point of the equations without input."""

import numpy as np

from alzmodels.dcm.kernels.compilation import compiled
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
from alzmodels.dcm.kernels.lanes import any_above, nan_above, zero_lanes, zeros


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
def find_rest(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> None:
    """Write the fixed point without input, found by Newton steps of limited length."""
    n = wiring.n_populations
    rates, slopes, steps, matrix = zeros(n), zeros(n), zeros(n), zeros(n * n)
    drives, forces, nudge_mv, zero = zeros(3 * n), zeros(3 * n), 1e-5, zero_lanes()
    for population in range(n):
        state[4 * population] = zero - 41.0
    for iteration in range(200):
        for population in range(n):
            rates[population] = firing(state[4 * population], coefficients[SHARPNESS])
            nudged = firing(state[4 * population] + nudge_mv, coefficients[SHARPNESS])
            slopes[population] = (nudged - rates[population]) * (1 / nudge_mv)
        write_drives(wiring, wiring.origin, coefficients, rates, zero, drives)
        for population in range(n):
            at, first = 4 * population, 3 * population
            voltage, blockade = state[at], coefficients[population_row(population, BLOCKADE)]
            ampa, gaba, nmda = drives[first], drives[first + 1], drives[first + 2]
            state[at + 1], state[at + 2], state[at + 3] = ampa, gaba, nmda
            gate, nudged_gate = (
                magnesium_switch(voltage, blockade),
                magnesium_switch(voltage + nudge_mv, blockade),
            )
            current = steps[population] = membrane_current(voltage, ampa, gaba, nmda * gate)
            for origin in range(n):
                matrix[population * n + origin] = zero
            nudged = membrane_current(voltage + nudge_mv, ampa, gaba, nmda * nudged_gate)
            matrix[population * n + population] = (current - nudged) * (1 / nudge_mv)
            forces[first] = membrane_current(voltage, ampa + 1.0, gaba, nmda * gate) - current
            forces[first + 1] = membrane_current(voltage, ampa, gaba + 1.0, nmda * gate) - current
            forces[first + 2] = membrane_current(voltage, ampa, gaba, (nmda + 1.0) * gate) - current
        for synapse in range(len(wiring.origin)):
            target, origin = wiring.target[synapse], np.int64(wiring.origin[synapse])
            matrix[target // 3 * n + origin] -= (
                coefficients[weight_row(wiring, synapse)] * slopes[origin] * forces[target]
            )
        if iteration >= 10:
            # Newton's method can cycle. A leak turns its steps into those of a relaxation.
            for population in range(n):
                matrix[population * n + population] += abs(steps[population])
        _solve(matrix, steps)
        longest = zero
        for population in range(n):
            longest = max(longest, abs(steps[population]))
        if not any_above(longest, 1e-11):
            return
        shortening = 4.0 / max(longest, 4.0)
        for population in range(n):
            state[4 * population] += steps[population] * shortening
    state[0] += nan_above(longest, 1e-6)  # a lane without a fixed point is not a number
