"""How a run's own process and its local workers are set up."""

import atexit
import gc
import importlib
import os
import signal
import threading
from collections.abc import Sequence

_importing_ahead = threading.Event()


def collect_garbage_seldom() -> None:
    """Spare the collector the libraries' million lasting objects: it scans them on import and at exit."""
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)


def dask_setup(worker: object) -> None:
    """Dask calls this in each local worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the run closes its workers itself
    collect_garbage_seldom()


def import_ahead(modules: Sequence[str]) -> None:
    _importing_ahead.set()
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        _importing_ahead.clear()


def dask_teardown(worker: object) -> None:
    """Dask calls this as a local worker closes. A message about bad input should not wait for an import."""
    if _importing_ahead.is_set():
        os._exit(0)
