"""How science spreads its work without knowing who runs it."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Anything that acts like the built-in ``map`` on one iterable, such as ``Executor.map``."""


def task_seed(seed: int, *identity: str | int) -> int:
    """Return a 32-bit seed that depends on which task this is, never on where or when it runs."""
    name = "\0".join(map(str, (seed, *identity)))
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4], "little")
