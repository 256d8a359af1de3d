"""The state equations, which both integrators share."""

import math
from typing import NamedTuple

import numpy as np

from alzmodels.compiled.compilation import inlined
from alzmodels.compiled.lanes import Lanes, unsigned, zero_lanes

# Rows of the coefficients. Those from SHARPNESS on are given as logarithms.
READOUT, LATENCY, SHARPNESS, WIDTH, BACKGROUND = 0, 4, 5, 6, 7
DELAY_WITHIN, DELAY_BETWEEN, POPULATION = 8, 9, 10
# Each population then has these rows, and each synapse has one: its weight.
ELASTANCE, BLOCKADE, INPUT_GAIN, DECAY_RATE, ROWS_PER_POPULATION = 0, 1, 2, 3, 6
# What a synapse hears: its own population, another of its source, or another source.
UNDELAYED, WITHIN_SOURCE, BETWEEN_SOURCES = 0, 1, 2


class Wiring(NamedTuple):
    """One connected set of sources, as the kernels read it.

    Coefficient ``term_row`` is its ``constant`` plus ``term_weight`` times parameter ``term_parameter``.
    """

    n_populations: int
    n_tonic: int  # synapses that carry a whole firing rate. Any after them carry its departure from rest
    target: np.ndarray  # [synapse]: 3 * population + receptor
    origin: np.ndarray  # [synapse]: the presynaptic population
    delayed_origin: np.ndarray  # the same, plus n_populations times UNDELAYED, WITHIN_SOURCE, ...
    constant: np.ndarray  # [condition, coefficient]
    term_row: np.ndarray
    term_parameter: np.ndarray
    term_weight: np.ndarray  # [condition, term]


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row form."""

    first: np.ndarray
    column: np.ndarray
    value: np.ndarray


@inlined
def firing(voltage: Lanes, sharpness: Lanes) -> Lanes:
    """The fraction of cells above threshold, by Polya's approximation to the normal distribution."""
    excess = voltage + 40.0
    return 0.5 + 0.5 * math.copysign(math.sqrt(1.0 - math.exp(-1.0 * sharpness * excess * excess)), excess)


@inlined
def magnesium_switch(voltage: Lanes, blockade: Lanes) -> Lanes:
    """m(V): the open share of the NMDA conductance. ``blockade`` is a factor, 1 at the prior mean."""
    return 1.50265 / (1.0 + 0.33 * math.exp(-0.06 * blockade * voltage))


@inlined
def membrane_current(voltage: Lanes, ampa: Lanes, gaba: Lanes, open_nmda: Lanes) -> Lanes:
    return (
        (-70.0 - voltage) + ampa * (60.0 - voltage) + gaba * (-90.0 - voltage) + open_nmda * (10.0 - voltage)
    )


@inlined
def stimulus_at(coefficients: np.ndarray, time_ms: float) -> Lanes:
    distance = (time_ms - coefficients[LATENCY]) / coefficients[WIDTH]
    return math.exp(-0.5 * distance * distance)


@inlined
def write_drives(
    wiring: Wiring,
    origin: np.ndarray,
    coefficients: np.ndarray,
    rates: np.ndarray,
    stimulus: Lanes,
    drives: np.ndarray,
) -> None:
    """Write what each population's AMPA, GABA and NMDA conductances relax towards."""
    for population in range(wiring.n_populations):
        excitation = (
            coefficients[BACKGROUND] + coefficients[population_row(population, INPUT_GAIN)] * stimulus
        )
        drives[3 * population], drives[3 * population + 1], drives[3 * population + 2] = (
            excitation,
            zero_lanes(),
            excitation,
        )
    for synapse in range(len(origin)):
        drives[wiring.target[synapse]] += coefficients[weight_row(wiring, synapse)] * rates[origin[synapse]]


@inlined
def weight_row(wiring: Wiring, synapse: int) -> int:
    return population_row(wiring.n_populations, synapse)


@inlined
def population_row(population: int, offset: int) -> int:
    return unsigned(POPULATION + ROWS_PER_POPULATION * population + offset)


@inlined
def write_flow(
    wiring: Wiring,
    coefficients: np.ndarray,
    state: np.ndarray,
    stimulus: Lanes,
    rates: np.ndarray,
    drives: np.ndarray,
    change: np.ndarray,
) -> None:
    """Write dx/dt, without delays, to ``change``. ``rates`` and ``drives`` are working space."""
    for population in range(wiring.n_populations):
        rates[population] = firing(state[4 * population], coefficients[SHARPNESS])
    for population in range(wiring.n_populations):
        at = 4 * population
        gate = magnesium_switch(state[at], coefficients[population_row(population, BLOCKADE)])
        current = membrane_current(state[at], state[at + 1], state[at + 2], state[at + 3] * gate)
        change[at] = current * coefficients[population_row(population, ELASTANCE)]
    write_drives(wiring, wiring.origin, coefficients, rates, stimulus, drives)
    for population in range(wiring.n_populations):
        for receptor in range(3):
            at, rate = (
                4 * population + 1 + receptor,
                coefficients[population_row(population, DECAY_RATE + receptor)],
            )
            change[at] = (drives[3 * population + receptor] - state[at]) * rate
