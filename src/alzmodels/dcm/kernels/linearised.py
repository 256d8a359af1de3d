"""SPM12's integrator: one linearisation at -50 mV, with delays to first order."""

import math

import numpy as np

from alzmodels.compiled.compilation import compiled, inlined
from alzmodels.compiled.lanes import Lanes, any_above, nan_above, unsigned, zero_lanes, zeros
from alzmodels.dcm.kernels.equations import (
    DELAY_BETWEEN,
    DELAY_WITHIN,
    SparseRows,
    Wiring,
    stimulus_at,
    write_flow,
)

_SERIES_TOLERANCE, _MAX_ORDER = 1e-8, 60
START_MV, START_CONDUCTANCE = -50.0, 1 / 8
DIFFERENCE = math.exp(-8)
"""The step of SPM12's one-sided differences."""


@compiled
def _jacobian(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return the flow's one-sided differences, [row, column], less SPM12's ridge of exp(-16) a second."""
    n = len(state)
    rates, drives, base, nudged, jacobian = zeros(n // 4), zeros(n), zeros(n), zeros(n), zeros(n * n)
    write_flow(wiring, coefficients, state, zero_lanes(), rates, drives, base)
    for column in range(n):
        held = state[column]
        state[column] += DIFFERENCE
        write_flow(wiring, coefficients, state, zero_lanes(), rates, drives, nudged)
        state[column] = held
        for row in range(n):
            jacobian[row * n + column] = (nudged[row] - base[row]) * (1 / DIFFERENCE)
        jacobian[column * n + column] -= 1e-3 * math.exp(-16)
    return jacobian


@compiled
def _linearise(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> tuple[SparseRows, SparseRows]:
    """Return the Jacobian J, and N: each entry of J times the delay between its two states."""
    n, dense = len(state), _jacobian(wiring, coefficients, state)
    size = 2 * n + len(wiring.origin)
    jacobian = SparseRows(np.zeros(n + 1, np.uint32), np.zeros(size, np.uint32), zeros(size))
    lagged = SparseRows(np.zeros(n + 1, np.uint32), np.zeros(size, np.uint32), zeros(size))
    n_entries = n_lagged = 0
    for row in range(n):
        for column in range(n):
            entry = dense[row * n + column]
            if any_above(abs(entry), 0.0):
                jacobian.column[n_entries], jacobian.value[n_entries] = column, entry
                n_entries += 1
                if row // 4 != column // 4:
                    delay = coefficients[DELAY_WITHIN if row // 16 == column // 16 else DELAY_BETWEEN]
                    lagged.column[n_lagged], lagged.value[n_lagged] = column, entry * delay
                    n_lagged += 1
        jacobian.first[row + 1], lagged.first[row + 1] = n_entries, n_lagged
    return jacobian, lagged


@inlined
def _row_times(matrix: SparseRows, row: int, block: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """One row of a sparse matrix times a block of four columns."""
    a = b = c = d = zero_lanes()
    for entry in range(matrix.first[row], matrix.first[row + 1]):
        value, at = matrix.value[entry], 4 * matrix.column[entry]
        a += value * block[at]
        b += value * block[at + 1]
        c += value * block[at + 2]
        d += value * block[at + 3]
    return a, b, c, d


@compiled
def _step_operator(jacobian: SparseRows, lagged: SparseRows, step_ms: float) -> np.ndarray:
    """Return K = (expm(h Q J) - I) inv(J), as the series of h**k (Q J)**(k - 1) Q / k!.

    Only conductances hear other populations, and only through voltages, so N N = 0 and the delay
    operator Q = inv(I + N) is I - N. A lane whose series does not converge is not a number.
    K is laid out [population, column, row of that population], as the steps read it.
    """
    n = len(jacobian.first) - 1
    matrix, term, product = zeros(n * n), zeros(4 * n), zeros(4 * n)
    for first_column in range(0, n, 4):
        for at in range(4 * n):
            product[at] = zero_lanes() + (1.0 if at // 4 == first_column + at % 4 else 0.0)
        for order in range(1, _MAX_ORDER):
            largest = zero_lanes()
            for row in range(n):
                delayed = _row_times(lagged, row, product)
                for k in range(4):
                    entry = term[4 * row + k] = (product[4 * row + k] - delayed[k]) * (step_ms / order)
                    matrix[unsigned(row // 4 * 4 * n + 4 * (first_column + k) + row % 4)] += entry
                    largest = max(largest, abs(entry))
            if not any_above(largest, _SERIES_TOLERANCE):
                break
            for row in range(n):
                at = 4 * row
                product[at], product[at + 1], product[at + 2], product[at + 3] = _row_times(
                    jacobian, row, term
                )
        matrix[0] += nan_above(largest, 100 * _SERIES_TOLERANCE)
    return matrix


@compiled
def integrate_linearised(
    wiring: Wiring, coefficients: np.ndarray, step_ms: float, n_kept: int, samples: np.ndarray
) -> None:
    """Record the departure from the starting state under SPM12's scheme. Sample 0 is one step in."""
    n = 4 * wiring.n_populations
    state, change, drives, rates = zeros(n), zeros(n), zeros(n), zeros(n // 4)
    for at in range(n):
        state[at] += START_CONDUCTANCE if at % 4 else START_MV
    jacobian, lagged = _linearise(wiring, coefficients, state)
    matrix = _step_operator(jacobian, lagged, step_ms)
    for sample in range(len(samples) // (n // 4 * n_kept)):
        write_flow(
            wiring,
            coefficients,
            state,
            stimulus_at(coefficients, (sample + 1) * step_ms),
            rates,
            drives,
            change,
        )
        for population in range(wiring.n_populations):
            row = 4 * population
            a, b, c, d = state[row], state[row + 1], state[row + 2], state[row + 3]
            for column in range(n):
                at = row * n + 4 * column
                a += matrix[unsigned(at)] * change[column]
                b += matrix[unsigned(at + 1)] * change[column]
                c += matrix[unsigned(at + 2)] * change[column]
                d += matrix[unsigned(at + 3)] * change[column]
            state[row], state[row + 1], state[row + 2], state[row + 3] = a, b, c, d
            for kind in range(n_kept):
                start = START_CONDUCTANCE if kind else START_MV
                samples[unsigned((sample * wiring.n_populations + population) * n_kept + kind)] = (
                    state[row + kind] - start
                )
