"""How every speed figure is measured and stated."""

import math
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """One job, timed here and in a peer. Times are CPU seconds on one thread.

    ``peer`` is None when the peer is not installed. ``limit_seconds`` is a kernel's arithmetic
    over what one core can do (see `benchmarks.peak`).
    """

    name: str
    ours: float
    peer: float | None
    target: float | None
    limit_seconds: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours


def cpu_seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """Return the least CPU time of ``repeats`` calls, child processes included."""
    best = math.inf
    for _ in range(repeats):
        start = _cpu_clock()
        job()
        best = min(best, _cpu_clock() - start)
    return best


def _cpu_clock() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
