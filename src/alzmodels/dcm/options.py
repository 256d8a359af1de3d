"""Settings of the fit to one recording."""

from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from alzmodels.dcm.network import NETWORKS, PARIETAL, Network, SourceName
from alzmodels.errors import InputError
from alzmodels.options import Method, Options


class Prior(Options):
    """A Gaussian prior on a log scaling. What is unset keeps its published value."""

    mean: float | None = Field(None, ge=-5, le=5)
    """The prior mean."""
    sd: float | None = Field(None, ge=0, le=5)
    """The prior standard deviation; 0 fixes the parameter at its mean."""


def _network_form(network: Any) -> str:
    return "name" if isinstance(network, str) else "definition"


def _by_name(networks: Any) -> Any:
    """Accept ``a+b`` and a list. A definition in a list is named by its place."""
    networks = [name.strip() for name in networks.split("+")] if isinstance(networks, str) else networks
    if isinstance(networks, list | tuple):
        return {one if isinstance(one, str) else f"network_{at}": one for at, one in enumerate(networks, 1)}
    return networks


_Defined: TypeAlias = Annotated[Network, Tag("definition")]
_Listed: TypeAlias = Annotated[
    Annotated[Literal["parietal", "auditory"], Tag("name")] | _Defined, Discriminator(_network_form)
]
NetworkSetting: TypeAlias = Annotated[
    Annotated[Literal["auto", "parietal", "auditory"], Tag("name")] | _Defined, Discriminator(_network_form)
]


class DcmOptions(Options):
    """What is fitted to each recording, and how.

    Examples
    --------
    >>> DcmOptions(network="auditory", priors={"blockade": {"sd": 0.25}}).graph.inputs
    ('left_a1', 'right_a1')
    """

    method: Method = "default"
    """`default`: the paper's model, estimated soundly. `paper`: the recipe as published."""
    network: NetworkSetting = "parietal"
    """`parietal` (the paper's two sources), `auditory` (six sources), `auto`, or a network of your own."""
    networks: Annotated[dict[SourceName, _Listed] | None, BeforeValidator(_by_name)] = Field(
        None, min_length=1, max_length=32
    )
    """Networks to compare, as a list or by name, such as `parietal+auditory`. `auto` chooses among them."""
    priors: dict[str, Prior] = Field(default_factory=dict)
    """A `mean`, an `sd` or both, by parameter (`blockade:left_ipc`) or by kind (`blockade`)."""
    design: tuple[tuple[float, ...], ...] | None = None
    """One row per condition and one column per effect. Unset: each condition differs freely from the last."""
    dipole_location: bool | None = None
    """Let each dipole move, with a prior SD of 2 mm. Unset: only under `paper`."""
    dipole_symmetry: bool | None = None
    """Give mirror-image sources mirror-image moments. Unset: only under `paper`."""
    tonic_connections: bool = False
    """Let connections between sources carry whole firing rates at their published strength, like `paper`."""
    window_ms: float = Field(300, ge=100, le=2000)
    """The fit ends this long after the stimulus, or with the epoch if that is shorter."""
    lowpass_hz: float = Field(40, ge=10, le=100)
    """The low-pass that `default` applies to data and prediction alike."""

    @model_validator(mode="after")
    def _compares_by_default_only(self) -> Self:
        if self.networks and self.method == "paper":
            raise ValueError("networks are compared only under method=default. Set network instead")
        return self

    @property
    def graph(self) -> Network:
        """The network. Under `auto` it is the paper's, which is the one that is simulated."""
        return NETWORKS.get(self.network, PARIETAL) if isinstance(self.network, str) else self.network

    @property
    def moves_dipoles(self) -> bool:
        return self.method == "paper" if self.dipole_location is None else self.dipole_location

    @property
    def mirrors_dipoles(self) -> bool:
        return self.method == "paper" if self.dipole_symmetry is None else self.dipole_symmetry

    @property
    def relays_departures(self) -> bool:
        return self.method == "default" and not self.tonic_connections

    def effects(self, n_conditions: int) -> np.ndarray:
        """Return the design, [condition, effect]."""
        if self.design is None:
            return np.eye(n_conditions, n_conditions - 1)
        if len(self.design) != n_conditions or len({len(row) for row in self.design}) != 1:
            raise InputError(
                f"design needs one row for each of the {n_conditions} conditions, all of one length."
            )
        return np.array(self.design)

    def for_fit(self) -> "DcmOptions":
        """Return these fields alone, without those of any settings that they are part of."""
        return DcmOptions.model_construct(**{name: getattr(self, name) for name in DcmOptions.model_fields})

    def of_network(self, network: str | Network) -> "DcmOptions":
        """Return the options of a fit of this one network."""
        return self.for_fit().model_copy(update={"network": network, "networks": None})

    def __hash__(self) -> int:
        return hash((self.method, self.network, tuple(self.priors.items()), self.design))
