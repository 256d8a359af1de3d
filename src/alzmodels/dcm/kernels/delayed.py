"""The default integrator: the delay equations from rest, bounded and of second order."""

from typing import NamedTuple

import numpy as np

from alzmodels.compiled.compilation import compiled, inlined
from alzmodels.compiled.lanes import Lanes, any_above, unsigned, zero_lanes, zeros
from alzmodels.dcm.kernels.equations import (
    BETWEEN_SOURCES,
    BLOCKADE,
    DECAY_RATE,
    DELAY_BETWEEN,
    DELAY_WITHIN,
    ELASTANCE,
    SHARPNESS,
    WITHIN_SOURCE,
    Wiring,
    firing,
    magnesium_switch,
    membrane_current,
    population_row,
    stimulus_at,
    write_drives,
)
from alzmodels.dcm.kernels.rest import find_rest


class _Delay(NamedTuple):
    """The weights that read a delayed value from the steps ``first``, ``first + 1``, ... ago."""

    first: int
    weights: np.ndarray


@compiled
def _delay(lag: Lanes) -> _Delay:
    """Interpolate ``lag`` steps back with a cubic B-spline.

    The result is smooth in the lag, and the spline's slight blur cancels most of the leading
    error of the staggered steps.
    """
    first = 0
    while any_above(lag, first) and not any_above(first + 2.0 - lag, 0.0):
        first += 1
    last = first + 1
    while any_above(lag, last - 1.0):
        last += 1
    weights = zeros(last + 1 - first)
    for tap in range(first - 1, last + 1):
        near, far = max(1.0 - abs(lag - tap), 0.0), max(2.0 - abs(lag - tap), 0.0)
        weight = (far * far * far - 4.0 * near * near * near) * (1 / 6)
        if tap >= first:
            weights[tap - first] += weight
        elif tap < 0:  # the step to come is extrapolated
            weights[0] += 2.0 * weight
            weights[1] -= weight
    return _Delay(first, weights)


@inlined
def _read_history(
    history: np.ndarray, ring_size: int, step: int, delay: _Delay, rates: np.ndarray, offset: int
) -> None:
    """Write each population's delayed rate to ``rates[offset:]``. The history is a ring of 2**k steps."""
    n = len(rates) // 3
    for source in range(n // 4):
        a = b = c = d = zero_lanes()
        for tap in range(len(delay.weights)):
            weight, past = delay.weights[tap], ((step - delay.first - tap) & (ring_size - 1)) * n + 4 * source
            a += weight * history[unsigned(past)]
            b += weight * history[unsigned(past + 1)]
            c += weight * history[unsigned(past + 2)]
            d += weight * history[unsigned(past + 3)]
        for population, rate in enumerate((a, b, c, d)):
            rates[unsigned(offset + 4 * source + population)] = rate


@inlined
def _trapezoid(decay: Lanes) -> Lanes:
    """The trapezoidal rule's factor on an Euler step, held back from overshooting the target."""
    return 1.0 / max(1.0 + 0.5 * decay, decay)


@compiled
def _write_relaxation(coefficients: np.ndarray, step_ms: float, relaxation: np.ndarray) -> None:
    """Write the share of the way to its drive that each conductance moves in one step."""
    for at in range(len(relaxation)):
        decay = coefficients[population_row(at // 3, DECAY_RATE + at % 3)] * step_ms
        relaxation[at] = decay * _trapezoid(decay)


@inlined
def _write_gates(
    coefficients: np.ndarray, state: np.ndarray, earlier_mv: np.ndarray, gates: np.ndarray
) -> None:
    """Write m(V) half a step ahead, extrapolating V from its last three values."""
    for population in range(len(gates)):
        now, before = state[4 * population], earlier_mv[2 * population]
        midway = 1.875 * now - 1.25 * before + 0.375 * earlier_mv[2 * population + 1]
        earlier_mv[2 * population], earlier_mv[2 * population + 1] = now, before
        gates[population] = magnesium_switch(midway, coefficients[population_row(population, BLOCKADE)])


@inlined
def _advance(
    coefficients: np.ndarray,
    step_ms: float,
    drives: np.ndarray,
    relaxation: np.ndarray,
    gates: np.ndarray,
    state: np.ndarray,
) -> None:
    """Step the conductances, then the voltages under the new conductances."""
    for population in range(len(gates)):
        at, first = 4 * population, 3 * population
        voltage, ampa, gaba, nmda = state[at], state[at + 1], state[at + 2], state[at + 3]
        # A fall in a relayed rate can take away a drive, but cannot reverse it.
        ampa += (max(drives[first], 0.0) - ampa) * relaxation[first]
        gaba += (drives[first + 1] - gaba) * relaxation[first + 1]
        nmda += (max(drives[first + 2], 0.0) - nmda) * relaxation[first + 2]
        open_nmda = nmda * gates[population]
        reach = coefficients[population_row(population, ELASTANCE)] * step_ms
        euler_step = reach * membrane_current(voltage, ampa, gaba, open_nmda)
        voltage += euler_step * _trapezoid(reach * (1.0 + ampa + gaba + open_nmda))
        state[at], state[at + 1], state[at + 2], state[at + 3] = voltage, ampa, gaba, nmda


@compiled
def integrate_delayed(
    wiring: Wiring,
    coefficients: np.ndarray,
    n_substeps: int,
    step_ms: float,
    n_kept: int,
    samples: np.ndarray,
) -> None:
    """Record the departure from rest, stepping conductances and voltages in turn, half a step apart.

    Given the other, each obeys a linear equation and moves part of the way to its target, so the
    scheme is bounded at any step. ``samples`` is [sample, population, kept]; sample 0 is the rest.
    """
    n = wiring.n_populations
    n_samples = len(samples) // (n * n_kept)
    longest_lag = float(n_samples * n_substeps)
    within = _delay(min(coefficients[DELAY_WITHIN] * (1 / step_ms), longest_lag))
    between = _delay(min(coefficients[DELAY_BETWEEN] * (1 / step_ms), longest_lag)) if n > 4 else within
    ring_size = 1
    while ring_size < max(within.first + len(within.weights), between.first + len(between.weights)):
        ring_size *= 2

    rest, state, earlier_mv, history = zeros(4 * n), zeros(4 * n), zeros(2 * n), zeros(ring_size * n)
    rates, drives, relaxation, gates = zeros(3 * n), zeros(3 * n), zeros(3 * n), zeros(n)
    unrelayed = zeros(n)
    find_rest(wiring, coefficients, rest)
    for at in range(4 * n):
        state[at] = rest[at]
    for population in range(n):
        earlier_mv[2 * population] = earlier_mv[2 * population + 1] = rest[4 * population]
        resting_rate = firing(rest[4 * population], coefficients[SHARPNESS])
        if wiring.n_tonic < len(wiring.origin):
            unrelayed[population] = resting_rate
        for past in range(ring_size):
            history[past * n + population] = resting_rate

    for sample in range(1, n_samples):
        for step in range((sample - 1) * n_substeps, sample * n_substeps):
            if step < 2:  # the conductances get half a step ahead by starting with a half step
                _write_relaxation(coefficients, (step + 1) * step_ms / 2, relaxation)
            # Each step stands for a triangle in time. The first is half a triangle, centred a third in.
            stimulus = stimulus_at(coefficients, max(step, 1 / 3) * step_ms)
            for population in range(n):
                rate = rates[population] = firing(state[4 * population], coefficients[SHARPNESS])
                history[unsigned((step & (ring_size - 1)) * n + population)] = rate
            _write_gates(coefficients, state, earlier_mv, gates)
            _read_history(history, ring_size, step, within, rates, WITHIN_SOURCE * n)
            if n > 4:
                _read_history(history, ring_size, step, between, rates, BETWEEN_SOURCES * n)
                for population in range(n):
                    rates[BETWEEN_SOURCES * n + population] -= unrelayed[population]
            write_drives(wiring, wiring.delayed_origin, coefficients, rates, stimulus, drives)
            _advance(coefficients, step_ms, drives, relaxation, gates, state)
        for population in range(n):
            for kind in range(n_kept):
                at = unsigned(4 * population + kind)
                samples[unsigned((sample * n + population) * n_kept + kind)] = state[at] - rest[at]
