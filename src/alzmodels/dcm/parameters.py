"""The neural parameters: their names, their order and their priors.

A name is ``<kind>`` or ``<kind>:<where>``. Each parameter is the logarithm of a factor on a
physiological constant, apart from ``input_latency``, whose unit is 128 ms.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.network import NETWORKS, Network
from alzmodels.dcm.options import DcmOptions
from alzmodels.errors import InputError, suggest

MAX_FREE_PARAMETERS = 1500
POPULATIONS = ("stellate", "superficial", "interneuron", "deep")
STELLATE, SUPERFICIAL, INTERNEURON, DEEP = range(len(POPULATIONS))
RECEPTORS = ("ampa", "gaba", "nmda")

# Synaptic weights within a source, [target, origin].
EXCITATION = np.array([[0, 0, 0, 0], [4, 0, 0, 0], [4, 0, 0, 2], [0, 4, 0, 0]])
INHIBITION = np.array([[8, 0, 2, 0], [0, 8, 2, 0], [0, 0, 32, 0], [0, 0, 8, 128]])


class ParameterTable(NamedTuple):
    """Independent Gaussian priors of every parameter that the network has, free or fixed."""

    names: tuple[str, ...]
    mean: np.ndarray
    variance: np.ndarray


def effect_name(receptor: str, link: str, effect: int) -> str:
    """Name the change in a connection with one column of the design."""
    return f"effect_{receptor}:{link}" + (f":{effect + 1}" if effect else "")


def _published(network: Network, n_effects: int) -> Iterator[tuple[str, float, bool]]:
    """Yield each name, its prior variance and whether the network has it, in SPM12's order."""
    sources = network.names
    links = [f"{origin}->{target}" for target, origin in product(sources, repeat=2)]
    yield from ((f"blockade:{source}", 1 / 64, True) for source in sources)
    yield "threshold_spread", 1 / 64, True
    yield from (
        (f"tau_{receptor}:{source}", 1 / 64, True) for source, receptor in product(sources, RECEPTORS)
    )
    yield from ((f"self_inhibition:{source}", 0.0, True) for source in sources)
    yield from ((f"capacitance:{population}", 1 / 16, True) for population in POPULATIONS)
    yield "background", 1 / 64, True
    for receptor, direction in product(("ampa", "nmda"), ("forward", "backward")):
        mask = network.mask(getattr(network, direction) + network.lateral)
        for link, present in zip(links, mask.flat, strict=True):
            yield f"{direction}_{receptor}:{link}", 1 / 8, present
    for receptor, effect in product(("ampa", "nmda"), range(n_effects)):
        for link, present in zip(links, network.mask(network.modulated).flat, strict=True):
            yield effect_name(receptor, link, effect), 1 / 8, present
    yield from ((f"input_gain:{source}", 1 / 8, source in network.inputs) for source in sources)
    for source, target, origin in product(sources, range(4), range(4)):
        present = (EXCITATION + INHIBITION)[target, origin] > 0
        yield f"intrinsic:{source}:{POPULATIONS[origin]}->{POPULATIONS[target]}", 1 / 32, present
    yield from ((name, 1 / 16, True) for name in ("input_latency", "input_width"))
    yield from ((name, 1 / 64, True) for name in ("delay_within", "delay_between"))


def all_names(network: Network, n_effects: int = 1) -> tuple[str, ...]:
    """Name each entry of SPM12's parameter vector, those of absent connections included."""
    return tuple(name for name, _, _ in _published(network, n_effects))


@lru_cache(maxsize=16)
def parameter_table(options: DcmOptions, n_effects: int = 1) -> ParameterTable:
    """Return the published priors with the user's overrides; a full name outranks its kind."""
    published = {
        name: variance for name, variance, present in _published(options.graph, n_effects) if present
    }
    names = tuple(published)
    mean, variance = np.zeros(len(names)), np.array(list(published.values()))
    for key, prior in sorted(options.priors.items(), key=lambda item: item[0].count(":")):
        chosen = np.array([f"{name}:".startswith(f"{key}:") for name in names])
        if not chosen.any():
            kinds = dict.fromkeys(name.partition(":")[0] for name in names)
            raise InputError(
                f"priors: the network has no parameter '{key}'. {suggest(key, [*kinds, *names])}"
            )
        if prior.mean is not None:
            mean[chosen] = prior.mean
        if prior.sd is not None:
            variance[chosen] = prior.sd**2
    if not variance.any():
        raise InputError("priors: every parameter is fixed. Give at least one an sd above 0.")
    if (n_free := np.count_nonzero(variance)) > MAX_FREE_PARAMETERS:
        raise InputError(
            f"The model has {n_free} free parameters, and the limit is {MAX_FREE_PARAMETERS}. "
            "Use fewer connections or effects, or fix some kinds in priors."
        )
    mean.flags.writeable = variance.flags.writeable = False
    return ParameterTable(names, mean, variance)


def contenders_of(options: DcmOptions) -> dict[str, DcmOptions]:
    """Return the options for each network that is fitted or compared. One that was asked for comes first.

    `auto` passes over a built-in network that lacks a parameter named in ``priors``.
    """
    networks = dict(options.networks or {})
    if options.network != "auto" or options.method == "paper":
        name = next(
            (
                name
                for name, one in (networks | NETWORKS).items()
                if options.of_network(one).graph == options.graph
            ),
            "custom",
        )
        networks = {name: options.graph} | {other: one for other, one in networks.items() if other != name}
    elif not networks:
        networks = {name: one for name, one in NETWORKS.items() if _has_all(one, options.priors)} or {
            **NETWORKS
        }
    return {name: options.of_network(one) for name, one in networks.items()}


def _has_all(network: Network, keys: Iterable[str]) -> bool:
    """Whether the network has the place, such as a source or a connection, that each key names."""
    places = {tuple(name.split(":")[:2]) for name, _, present in _published(network, 1) if present}
    return all(tuple(key.split(":")[:2]) in places for key in keys if ":" in key)


def neural_prior(options: DcmOptions, n_effects: int = 1) -> Gaussian:
    """Return the prior of the free neural parameters."""
    names, mean, variance = parameter_table(options, n_effects)
    free = np.flatnonzero(variance)
    return Gaussian(tuple(names[index] for index in free), mean[free], np.diag(variance[free]))
