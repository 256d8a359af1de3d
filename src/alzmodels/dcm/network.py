"""The sources of a model and the connections between them."""

import re
from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from alzmodels.errors import suggest
from alzmodels.options import Options

MAX_SOURCES = 24
_BRAIN_RADIUS_MM = 115.0
_MIN_SEPARATION_MM = 1.0
_CONNECTION = re.compile(r"\s*(\w+)\s*(<?)->\s*(\w+)\s*")

SourceName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_]{1,40}$")]


class Network(Options):
    """Cortical sources and their connections, each written ``a -> b`` or ``a <-> b``."""

    sources: dict[SourceName, tuple[float, float, float]] = Field(min_length=1, max_length=MAX_SOURCES)
    """Each source's name and MNI position in millimetres."""
    forward: tuple[str, ...] = ()
    """Connections from superficial pyramidal cells to stellate cells."""
    backward: tuple[str, ...] = ()
    """Connections from deep pyramidal cells to superficial pyramidal cells and interneurons."""
    lateral: tuple[str, ...] = ()
    """Connections that are both forward and backward. `a -> a` is a source's self-connection."""
    modulated: tuple[str, ...] = ()
    """Connections whose strength may differ between conditions."""
    inputs: tuple[str, ...] = Field(min_length=1)
    """The sources that the stimulus drives."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.sources)

    @property
    def positions_mm(self) -> np.ndarray:
        return np.array(list(self.sources.values()))

    @property
    def connected(self) -> np.ndarray:
        """Whether any connection joins each [target, origin]."""
        return self.mask(self.forward + self.backward + self.lateral)

    def mask(self, connections: Iterable[str]) -> np.ndarray:
        """Return the connections as a Boolean matrix, indexed [target, origin]."""
        mask = np.zeros((len(self.sources),) * 2, bool)
        for connection in connections:
            if not (parts := _CONNECTION.fullmatch(connection)):
                raise ValueError(f"Write the connection '{connection}' as 'a -> b' or 'a <-> b'.")
            origin, target = self._index(parts[1]), self._index(parts[3])
            mask[target, origin] = True
            mask[origin, target] |= bool(parts[2])
        return mask

    def _index(self, name: str) -> int:
        if name not in self.sources:
            raise ValueError(f"The network has no source '{name}'. {suggest(name, self.sources)}")
        return self.names.index(name)

    @model_validator(mode="after")
    def _check_positions(self) -> Self:
        positions = self.positions_mm
        distances = np.linalg.norm(positions, axis=1)
        if distances.max() > _BRAIN_RADIUS_MM or distances.max() < 1:
            raise ValueError("Give each source's position in MNI millimetres, inside the brain.")
        apart = np.linalg.norm(positions[:, None] - positions, axis=2)
        if (apart[np.triu_indices(len(positions), 1)] < _MIN_SEPARATION_MM).any():
            raise ValueError("Two sources share a position, so no recording can tell them apart.")
        return self

    @model_validator(mode="after")
    def _check_connections(self) -> Self:
        connected = self.connected | np.eye(len(self.sources), dtype=bool)
        if (self.mask(self.modulated) & ~connected).any():
            raise ValueError("Each modulated connection must also be listed as forward, backward or lateral.")
        reachable = np.linalg.matrix_power(connected, len(self.sources))
        driven = reachable[:, [self._index(name) for name in self.inputs]].any(axis=1)
        if not driven.all():
            raise ValueError(
                f"No path leads from an input to '{self.names[driven.argmin()]}'. Connect it, or make it one."
            )
        return self

    def __hash__(self) -> int:
        return hash((self.names, self.forward, self.backward, self.lateral, self.modulated, self.inputs))


def _self_connections(sources: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{source} -> {source}" for source in sources)


_PARIETAL = {"left_ipc": (-58.0, -27.0, 30.0), "right_ipc": (59.0, -41.0, 30.0)}
PARIETAL = Network(
    sources=_PARIETAL,
    lateral=_self_connections(_PARIETAL),
    modulated=_self_connections(_PARIETAL),
    inputs=tuple(_PARIETAL),
)
"""The paper's network: left and right inferior parietal cortex, not connected to each other."""

_AUDITORY = {
    "left_a1": (-42.0, -22.0, 7.0),
    "right_a1": (46.0, -14.0, 8.0),
    "left_stg": (-61.0, -32.0, 8.0),
    "right_stg": (59.0, -25.0, 8.0),
    "left_ifg": (-46.0, 20.0, 8.0),
    "right_ifg": (46.0, 20.0, 8.0),
}
_ASCENDING = [
    (f"{side}_{lower}", f"{side}_{higher}")
    for side in ("left", "right")
    for lower, higher in (("a1", "stg"), ("stg", "ifg"))
]
AUDITORY = Network(
    sources=_AUDITORY,
    forward=tuple(f"{lower} -> {higher}" for lower, higher in _ASCENDING),
    backward=tuple(f"{higher} -> {lower}" for lower, higher in _ASCENDING),
    lateral=_self_connections(_AUDITORY),
    modulated=_self_connections(_AUDITORY) + tuple(f"{lower} <-> {higher}" for lower, higher in _ASCENDING),
    inputs=("left_a1", "right_a1"),
)
"""The usual mismatch network: auditory cortex, superior temporal and inferior frontal gyri."""

NETWORKS = {"parietal": PARIETAL, "auditory": AUDITORY}
