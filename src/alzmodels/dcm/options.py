"""Settings of the fit to one recording."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from alzmodels.dcm.network import NETWORKS, Network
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


class DcmOptions(Options):
    """What is fitted to each recording, and how."""

    method: Method = "default"
    """`default`: the paper's model, estimated soundly. `paper`: the recipe as published."""
    network: Annotated[
        Annotated[Literal["parietal", "auditory"], Tag("name")] | Annotated[Network, Tag("definition")],
        Discriminator(_network_form),
    ] = "parietal"
    """`parietal` (the paper's two sources), `auditory` (six sources), or a network of your own."""
    priors: dict[str, Prior] = Field(default_factory=dict)
    """A `mean`, an `sd` or both, by parameter (`blockade:left_ipc`) or by kind (`blockade`)."""
    design: tuple[tuple[float, ...], ...] | None = None
    """One row per condition and one column per effect. Unset: each condition differs freely from the last."""
    dipole_location: bool | None = None
    """Let each dipole move, with a prior SD of 2 mm. Unset: only under `paper`."""
    dipole_symmetry: bool | None = None
    """Give mirror-image sources mirror-image moments. Unset: only under `paper`."""
    tonic_connections: bool = False
    """Let connections between sources carry whole firing rates, at their published strength, as `paper` does."""
    window_ms: float = Field(300, ge=100, le=2000)
    """The fit ends this long after the stimulus, or with the epoch if that is shorter."""
    lowpass_hz: float = Field(40, ge=10, le=100)
    """The low-pass that `default` applies to data and prediction alike."""

    @property
    def graph(self) -> Network:
        return NETWORKS[self.network] if isinstance(self.network, str) else self.network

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

    def __hash__(self) -> int:
        return hash((self.method, self.network, tuple(self.priors.items()), self.design))
