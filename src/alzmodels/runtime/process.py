"""How a run's own process and its local workers are set up."""

import atexit
import gc
import signal


def collect_garbage_seldom() -> None:
    """Spare the collector the libraries' million lasting objects: it scans them on import and at exit."""
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)


def dask_setup(worker: object) -> None:
    """Dask calls this in each local worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the run closes its workers itself
    collect_garbage_seldom()
