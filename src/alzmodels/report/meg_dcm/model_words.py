"""The model's sources, parameters and effects in the reader's words. Code names are for the CSV files."""

from collections.abc import Mapping

import numpy as np

from alzmodels.dcm.circuit import LATENCY_UNIT_MS
from alzmodels.dcm.group.observations import GAIN
from alzmodels.dcm.group.questions import ALL, NOWHERE, family_of
from alzmodels.dcm.network import Network
from alzmodels.report.numbers import listed, with_interval

_AREAS = {
    "ipc": "parietal cortex",
    "a1": "auditory cortex",
    "stg": "superior temporal gyrus",
    "ifg": "inferior frontal gyrus",
}
_SHORT_AREAS = {"ipc": "parietal", "a1": "A1", "stg": "STG", "ifg": "IFG"}
_POPULATIONS = {
    "stellate": "stellate cells",
    "superficial": "superficial pyramidal cells",
    "interneuron": "interneurons",
    "deep": "deep pyramidal cells",
}
_KINDS = {
    "blockade": "NMDA blockade",
    "tau_ampa": "AMPA time constant",
    "tau_gaba": "GABA time constant",
    "tau_nmda": "NMDA time constant",
    "self_inhibition": "self-inhibition",
    "forward_ampa": "forward AMPA connection",
    "forward_nmda": "forward NMDA connection",
    "backward_ampa": "backward AMPA connection",
    "backward_nmda": "backward NMDA connection",
    "effect_ampa": "condition effect on AMPA",
    "effect_nmda": "condition effect on NMDA",
    "input_gain": "stimulus strength",
    "input_latency": "stimulus latency",
    "input_width": "stimulus duration",
    "threshold_spread": "spread of firing thresholds",
    "background": "background drive",
    "delay_within": "delay within sources",
    "delay_between": "delay between sources",
    "intrinsic": "connections within a source",
    "capacitance": "capacitance",
    GAIN: "size of the whole response",
    ALL: "all candidates together",
    NOWHERE: "no change",
    # SPM's own fields.
    "T": "time constants (T)",
    "A": "connections between sources (A)",
    "B": "condition effects (B)",
    "C": "stimulus strength (C)",
}


def source_words(name: str, *, short: bool = False) -> str:
    side, _, area = name.partition("_")
    if side in ("left", "right") and area in _AREAS:
        return f"{side} {(_SHORT_AREAS if short else _AREAS)[area]}"
    return name.replace("_", " ")


def source_with_abbreviation(name: str) -> str:
    """Word a source, and define the abbreviation that lists of connections use for it."""
    abbreviation = _SHORT_AREAS.get(name.partition("_")[2], "")
    return source_words(name) + f" ({abbreviation})" * abbreviation.isupper()


def kind_words(name: str, *, short: bool = False) -> str:
    """Word a kind of parameter, or a model. A name of the user's own stays as it is."""
    if name.startswith("other "):
        return f"other {kind_words(name.removeprefix('other '), short=short)}"
    kind, _, detail = name.partition(":")
    cells = [one if short else _POPULATIONS[one] for one in detail.split("->") if one in _POPULATIONS]
    if kind == "intrinsic" and len(cells) > len(set(cells)):  # every population inhibits itself
        return f"{cells[0]} self-inhibition" if short else f"self-inhibition of {cells[0]}"
    if kind == "intrinsic" and cells:
        return " to ".join(cells) if short else f"connection from {' to '.join(cells)}"
    if kind == "capacitance" and cells:
        return f"{cells[0]} capacitance" if short else f"capacitance of {cells[0]}"
    return f"{_KINDS[kind]} {detail}".rstrip() if kind in _KINDS else name


def place_words(parameter: str, *, short: bool = False) -> str:
    """Word the source or connection that a parameter belongs to. One that is shared by all has none."""
    if parameter == family_of(parameter) or ":" not in parameter:
        return ""
    origin, *target = (source_words(one, short=short) for one in parameter.split(":")[1].split("->"))
    return origin if target in ([], [origin]) else f"{origin} to {target[0]}"


def parameter_words(parameter: str, labels: Mapping[str, str] = {}, *, short: bool = False) -> str:
    """Word a parameter, or a kind. ``labels`` has the words for SPM's parameters."""
    if parameter in labels or "(" in parameter:
        return labels.get(parameter, parameter)
    return ", ".join(
        filter(None, [kind_words(family_of(parameter), short=short), place_words(parameter, short=short)])
    )


def connection_words(network: Network) -> str:
    """List a network's inputs and connections, as sentences."""
    names = [source_words(name, short=True) for name in network.names]

    def links(connections: tuple[str, ...]) -> str:
        mask = network.mask(connections)
        between = [
            f"{names[origin]} to {names[target]}" for target, origin in np.argwhere(mask) if origin != target
        ]
        own = [name for name, has in zip(names, mask.diagonal(), strict=True) if has]
        return listed(
            between
            + (["each source to itself"] if len(own) == len(names) else [f"{name} to itself" for name in own])
        )

    inputs = listed([f"the {source_words(name)}" for name in network.inputs])
    sentences = [f"The stimulus entered {inputs}."]
    sentences += [
        f"{kind.capitalize()} connections ran from {links(connections)}."
        for kind in ("forward", "backward", "lateral")
        if (connections := getattr(network, kind))
    ]
    if network.modulated:
        is_all = (network.mask(network.modulated) == network.connected).all()
        changed = "every connection" if is_all else f"the connections from {links(network.modulated)}"
        sentences.append(f"The condition could change {changed}.")
    return " ".join(sentences)


def change_words(
    estimate: float, lower: float, upper: float, parameter: str = "", *, signed: bool = True
) -> str:
    """Word a log scaling as a percentage, such as ``+47% (+32% to +64%)``; and a latency in milliseconds."""
    values = np.array([estimate, lower, upper])
    is_latency = parameter == "input_latency"
    values = LATENCY_UNIT_MS * values if is_latency else np.expm1(values.clip(max=50))
    if not signed and estimate < 0:
        values = -values[[0, 2, 1]]
    decimals = int(abs(values).max() < (10 if is_latency else 0.1))
    if not is_latency and 0 < min(abs(values[1:])) < 0.005:  # a bound of "0%" would hide which side it is on
        decimals = 1
    style = f"{'+' * signed}z.{decimals}{'f' if is_latency else '%'}"
    estimate, lower, upper = values
    return with_interval(estimate, lower, upper, style, "ms" * is_latency)


def percent_words(effect: float, *, signed: bool = True) -> str:
    """Word one log scaling as a percentage, such as ``+47%`` or ``+6.2%``."""
    return f"{np.expm1(effect):{'+' * signed}z.{int(abs(effect) < 0.1)}%}"


def probability_words(value: float) -> str:
    """Rounding never lifts a probability to the 0.95 that names a target."""
    return (
        "above 0.99"
        if value > 0.99
        else "below 0.01"
        if value < 0.01
        else f"{np.floor(100 * value + 1e-9) / 100:.2f}"
    )


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
