"""The run's own Dask cluster, which nobody else can reach."""

import logging
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, fire_and_forget
from distributed.system import MEMORY_LIMIT

from alzmodels.runtime import process

logger = logging.getLogger(__name__)

_BYTES_PER_WORKER = 2 * 10**9
_CONFIG: dict[str, object] = {
    # Dask always opens HTTP ports, and TLS does not guard them.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A compiled kernel may hold the interpreter, and so the heartbeat, for minutes.
    "distributed.scheduler.worker-ttl": None,
    # Dask's threshold hands every large temporary array back to the system, to be paged in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # These feed a dashboard that nobody sees, at a few per cent of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.scheduler.active-memory-manager.start": False,
}


class LocalWorkers:
    """Workers that start, import and stop in the background. ``count=None`` means one per core."""

    def __init__(self, count: int | None, resources: ExitStack) -> None:
        count = count or max(1, min(CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_WORKER))
        logger.info("Starting %d local Dask workers", count)
        # Workers import from their scratch folder, and Dask's usual one is shared between accounts.
        scratch = resources.enter_context(TemporaryDirectory(prefix="alzmodels-"))
        resources.enter_context(dask.config.set(_CONFIG | {"temporary-directory": scratch}))
        self._started = resources.enter_context(ExitStack())
        self._background = resources.enter_context(ThreadPoolExecutor(1, initializer=_hide_interrupts))
        self._starting = self._background.submit(_start, count, self._started)

    @property
    def client(self) -> Client:
        return self._starting.result()

    def import_ahead(self, modules: Sequence[str]) -> None:
        self._background.submit(self._import_on_each, modules)

    def _import_on_each(self, modules: Sequence[str]) -> None:
        for worker in self.client.nthreads():
            fire_and_forget(self.client.submit(process.import_ahead, modules, workers=worker, pure=False))

    def stop(self) -> None:
        self._background.submit(self._started.close)


def _hide_interrupts() -> None:
    """Block Ctrl-C in this thread, and so in the workers from their first instruction."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # starting it later would lift the block
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _start(count: int, started: ExitStack) -> Client:
    cluster = LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        security=True,  # a key made for this run, which every connection must prove that it holds
        dashboard_address="127.0.0.1:0",
        preload=[process.__name__],
        scheduler_kwargs={"dashboard": False},
        memory_limit=None,  # else Dask spills participants' data to the scratch folder
    )
    started.enter_context(cluster)
    client = Client(cluster, set_as_default=False, direct_to_workers=True)
    started.callback(client.close)
    return client
