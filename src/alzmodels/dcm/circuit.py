"""From a network and its parameters to the coefficients of the state equations.

Nearly every coefficient is a physiological constant times the exponential of a sum of
parameters. This module lists those sums; `alzmodels.dcm.kernels` evaluates them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from alzmodels.dcm.kernels.equations import (
    BETWEEN_SOURCES,
    DELAY_BETWEEN,
    SHARPNESS,
    UNDELAYED,
    WITHIN_SOURCE,
    Wiring,
)
from alzmodels.dcm.network import Network
from alzmodels.dcm.parameters import (
    DEEP,
    EXCITATION,
    INHIBITION,
    INTERNEURON,
    POPULATIONS,
    RECEPTORS,
    STELLATE,
    SUPERFICIAL,
    effect_name,
)

CONTRIBUTIONS = tuple(f"contribution:{population}" for population in POPULATIONS)
"""Each population's weight in its source's dipole, less the prior mean: 1 for superficial cells."""

ONSET_MS, LATENCY_UNIT_MS = 60.0, 128.0
_CAPACITANCES = (128.0, 128.0, 256.0, 32.0)  # in units of the leak conductance times 1 ms
_TIME_CONSTANTS_MS = {"ampa": 4.0, "gaba": 16.0, "nmda": 100.0}
_EXCITATORY_GAIN = 2.0
# Each direction's presynaptic population, and its weight on each target population.
_PROJECTIONS = {
    "forward": (SUPERFICIAL, {STELLATE: 1 / 8}),
    "backward": (DEEP, {SUPERFICIAL: 1 / 8, INTERNEURON: 2 / 8}),
}
_RECIPROCAL_DIVISOR = 9.0
# A connection that carries only departures from rest leaves its target's rest alone, so it can be strong.
RELAY_GAINS = {"forward": 8.0, "backward": 4.0}
_ABSENT = 1e-100


class _Coefficient(NamedTuple):
    """A constant, and each parameter's weight in every condition or in each."""

    constant: float
    terms: Mapping[str, float | np.ndarray]


@dataclass(frozen=True)
class Circuit:
    """Sources that are connected to each other and to no others, so they are simulated apart."""

    sources: np.ndarray
    wiring: Wiring

    @property
    def acting(self) -> np.ndarray:
        """The entries of a parameter vector that can change this circuit's response."""
        idle = (self.wiring.term_row == DELAY_BETWEEN) & (len(self.sources) == 1)
        return np.unique(self.wiring.term_parameter[~idle])


def _shared_coefficients() -> list[_Coefficient]:
    return [
        *(_Coefficient(float(name.endswith("superficial")), {name: 1}) for name in CONTRIBUTIONS),
        _Coefficient(ONSET_MS, {"input_latency": LATENCY_UNIT_MS}),
        _Coefficient(2 / (32 * pi), {"threshold_spread": -1}),
        _Coefficient(16.0, {"input_width": 1}),
        _Coefficient(0.8 * _EXCITATORY_GAIN, {"background": 1}),
        _Coefficient(2.0, {"delay_within": 1}),
        _Coefficient(16.0, {"delay_between": 1}),
    ]


def _population_coefficients(source: str, population: int, input_peak: float) -> list[_Coefficient]:
    driven = population == STELLATE and input_peak > 0
    return [
        _Coefficient(1 / _CAPACITANCES[population], {f"capacitance:{POPULATIONS[population]}": -1}),
        _Coefficient(1.0, {f"blockade:{source}": 1}),
        _Coefficient(input_peak, {f"input_gain:{source}": 1}) if driven else _Coefficient(_ABSENT, {}),
        *(_Coefficient(1 / _TIME_CONSTANTS_MS[kind], {f"tau_{kind}:{source}": -1}) for kind in RECEPTORS),
    ]


def _synapses(
    network: Network, design: np.ndarray, source: int, population: int, receptor: str, relayed: bool
) -> Iterator[tuple[int, int, _Coefficient]]:
    """Yield the presynaptic source, its population and the weight of each synapse on one conductance."""

    def effects(on: str, link: str) -> dict[str, np.ndarray]:
        return {effect_name(on, link, effect): values for effect, values in enumerate(design.T)}

    name = network.names[source]
    weights = INHIBITION[population] if receptor == "gaba" else _EXCITATORY_GAIN * EXCITATION[population]
    for origin in np.flatnonzero(weights).tolist():
        terms: dict[str, float | np.ndarray] = {
            f"intrinsic:{name}:{POPULATIONS[origin]}->{POPULATIONS[population]}": 1
        }
        if origin == population == SUPERFICIAL:
            terms |= {f"self_inhibition:{name}": 1, **effects("ampa", f"{name}->{name}")}
        yield source, origin, _Coefficient(weights[origin], terms)
    for direction, (origin, targets) in _PROJECTIONS.items():
        if receptor == "gaba" or population not in targets:
            continue
        mask = network.mask(getattr(network, direction) + network.lateral)
        for sender in np.flatnonzero(mask[source]).tolist():
            link = f"{network.names[sender]}->{name}"
            divisor = _RECIPROCAL_DIVISOR if receptor == "ampa" and mask[sender, source] else 1.0
            terms = {f"{direction}_{receptor}:{link}": 1, **effects(receptor, link)}
            gain = _EXCITATORY_GAIN * (RELAY_GAINS[direction] if relayed and sender != source else 1.0)
            yield sender, origin, _Coefficient(gain * targets[population] / divisor, terms)


def _wire(
    network: Network,
    design: np.ndarray,
    sources: Sequence[int],
    input_peak: float,
    free: Sequence[str],
    fixed: Mapping[str, float],
    relayed: bool,
) -> Wiring:
    coefficients = _shared_coefficients()
    for source, population in product(sources, range(4)):
        name = network.names[source]
        coefficients += _population_coefficients(name, population, input_peak * (name in network.inputs))
    tonic: list[tuple[int, int, int, _Coefficient]] = []
    phasic = tonic.copy()
    for target, (source, population, receptor) in enumerate(product(sources, range(4), RECEPTORS)):
        for sender, origin, weight in _synapses(network, design, source, population, receptor, relayed):
            local = UNDELAYED if origin == population else WITHIN_SOURCE
            delay = local if sender == source else BETWEEN_SOURCES
            synapse = (target, 4 * sources.index(sender) + origin, delay, weight)
            (phasic if relayed and sender != source else tonic).append(synapse)
    targets, origins, delays, strengths = zip(*tonic, *phasic, strict=True)
    coefficients += strengths

    constant = np.zeros((len(design), len(coefficients)))
    rows, columns, weights = [], [], []
    for row, (value, terms) in enumerate(coefficients):
        constant[:, row] = value if row < SHARPNESS else log(value)
        for name, by_condition in terms.items():
            if name in free:
                rows.append(row)
                columns.append(free.index(name))
                weights.append(np.broadcast_to(by_condition, len(design)))
            else:
                constant[:, row] += by_condition * fixed.get(name, 0.0)
    return Wiring(
        n_populations=4 * len(sources),
        n_tonic=len(tonic),
        target=np.array(targets, np.uint32),
        origin=np.array(origins, np.uint32),
        delayed_origin=(origins + 4 * len(sources) * np.array(delays)).astype(np.uint32),
        constant=constant,
        term_row=np.array(rows, np.uint32),
        term_parameter=np.array(columns, np.uint32),
        term_weight=np.array(weights, float).reshape(-1, len(design)).T.copy(),
    )


def build_circuits(
    network: Network,
    design: np.ndarray,
    input_peak: float,
    free: Sequence[str],
    fixed: Mapping[str, float],
    relayed: bool,
) -> tuple[Circuit, ...]:
    """Split a network into its connected parts and wire each.

    Parameters
    ----------
    design : [condition, effect]
    free
        The name of each entry of the parameter vectors that will be simulated.
    fixed
        The values of other parameters; those not named are 0.
    relayed
        Whether connections between sources carry departures from rest, and not whole firing rates.
    """
    n_parts, part_of = connected_components(network.connected, directed=False)
    parts = [np.flatnonzero(part_of == part) for part in range(n_parts)]
    return tuple(
        Circuit(part, _wire(network, design, part.tolist(), input_peak, free, fixed, relayed))
        for part in parts
    )
