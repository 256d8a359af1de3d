"""Spreads tasks over Dask workers, which start when the first long step asks for them."""

import gc
import logging
import pkgutil
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from alzmodels import __version__
from alzmodels.errors import UserError
from alzmodels.parallel import Mapper
from alzmodels.runtime import process
from alzmodels.runtime.settings import RuntimeSettings

if TYPE_CHECKING:
    from distributed import Client, Future

logger = logging.getLogger(__name__)

_BYTES_PER_WORKER = 2 * 10**9
_BATCH_SECONDS = 0.25
_CONNECT_SECONDS = 10
_PROGRESS_SECONDS = 5
_TASKS_AHEAD = 512  # bounds the results that wait in memory behind a slow task
_LOCAL_CONFIG = {
    # A compiled kernel may hold the interpreter, and so the heartbeat, for minutes.
    "distributed.scheduler.worker-ttl": None,
    # Dask's threshold hands every large temporary array back to the system, to be paged in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


class _Batch:
    """Calls that Dask can neither inspect nor print: it logs a failed task's arguments."""

    def __init__(self, function: Callable[[Any], Any], items: list[Any]) -> None:
        self.function, self.items = function, items


class _Done(NamedTuple):
    results: list[Any]
    seconds: float


def _perform(batch: _Batch) -> _Done | UserError:
    start = time.perf_counter()
    try:
        return _Done([batch.function(item) for item in batch.items], time.perf_counter() - start)
    except UserError as error:  # returned, so that the worker logs no traceback for it
        return error
    finally:
        gc.collect(1)  # a recording caught in a reference cycle must not outlive its task


def _or_raise(outcome: _Done | UserError) -> _Done:
    if isinstance(outcome, UserError):
        raise outcome
    return outcome


class Cluster:
    """The workers of one run."""

    def __init__(self, settings: RuntimeSettings, resources: ExitStack) -> None:
        self.settings, self._resources = settings, resources

    def map(self, function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
        """Yield the results in the order of ``items``."""
        if not items or (self.settings.scheduler is None and (self.settings.workers == 0 or len(items) == 1)):
            for item in items:
                yield from _or_raise(_perform(_Batch(function, [item]))).results
        else:
            yield from self._on_workers(function, deque(items))

    def _on_workers(self, function: Callable[[Any], Any], waiting: deque[Any]) -> Iterator[Any]:
        """Send items singly at first, and in batches once they prove quicker than their journey."""
        workers = max(1, len(self.client.nthreads()))
        pending: deque[Future] = deque()
        ahead, size = 2 * workers, 1
        while waiting or pending:
            while waiting and len(pending) < ahead:
                # Batches shrink towards the end, so that the workers finish together.
                count = max(1, min(size, len(waiting) // (2 * workers)))
                items = [waiting.popleft() for _ in range(count)]
                pending.append(self._submit(_Batch(function, items), priority=len(waiting)))
            done = _or_raise(self._result(pending.popleft()))
            ahead, size = _TASKS_AHEAD, int(_BATCH_SECONDS * len(done.results) / max(done.seconds, 1e-6))
            yield from done.results

    @cached_property
    def client(self) -> "Client":
        return self._connect(self.settings.scheduler) if self.settings.scheduler else self._start_locally()

    def _submit(self, batch: _Batch, priority: int) -> "Future":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # tasks carry their arrays on purpose
            return self.client.submit(_perform, batch, pure=False, priority=priority)

    def _result(self, future: "Future") -> _Done | UserError:
        from distributed import KilledWorker

        last_seen = time.monotonic()
        try:
            while not self._finishes_soon(future):
                if self.client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > self.settings.worker_wait_seconds:
                    raise UserError("Every Dask worker has gone. Start workers and run again.")
            return future.result()
        except KilledWorker:
            raise UserError(
                "A Dask worker died each time that it tried one task, most likely for lack of memory. "
                "Lower `runtime.workers` and run again."
            ) from None
        except (CancelledError, OSError) as error:
            raise UserError("The Dask scheduler stopped answering. Restart it and run again.") from error

    @staticmethod
    def _finishes_soon(future: "Future") -> bool:
        from distributed import wait

        try:
            return future.done() or bool(wait(future, timeout=1))
        except TimeoutError:
            return False

    def _start_locally(self) -> "Client":
        import dask
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster
        from distributed.system import MEMORY_LIMIT

        workers = self.settings.workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_WORKER))
        logger.info("Starting %d local Dask workers", workers)
        self._resources.enter_context(dask.config.set(_LOCAL_CONFIG))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            preload=[process.__name__],
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,  # else Dask spills participants' data to the system's temporary folder
        )
        self._resources.enter_context(cluster)
        return self._resources.enter_context(Client(cluster))

    def _connect(self, address: str) -> "Client":
        from distributed import Client

        try:
            client = Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at {address}. Start it, or correct or unset `runtime.scheduler`."
            ) from error
        self._resources.enter_context(client)
        try:
            client.wait_for_workers(1, timeout=self.settings.worker_wait_seconds)
        except TimeoutError as error:
            raise UserError(
                f"The Dask scheduler at {address} has no worker. "
                "Start some, or raise `runtime.worker_wait_seconds`."
            ) from error
        _check_versions(client)
        return client


def _check_versions(client: "Client") -> None:
    # Only the standard library is sent, because a process without the package dies on unpickling it.
    ask = partial(pkgutil.resolve_name, "alzmodels:__version__")
    found = {f"worker at {place}": answer for place, answer in client.run(ask, on_error="return").items()}
    try:
        found["scheduler"] = client.run_on_scheduler(ask)
    except (ImportError, AttributeError) as error:
        found["scheduler"] = error
    for place, version in found.items():
        if version != __version__:
            has = f"has alzmodels {version}" if isinstance(version, str) else "does not have alzmodels"
            raise UserError(f"The Dask {place} {has}. Install alzmodels {__version__} there and restart it.")


_active: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def use_cluster(settings: RuntimeSettings) -> Iterator[Cluster]:
    """Send every `parallel_map` in the block to the workers that ``settings`` describe."""
    with ExitStack() as resources:
        cluster = Cluster(settings, resources)
        resources.callback(_active.reset, _active.set(cluster))
        if settings.scheduler:
            _ = cluster.client  # a wrong address should stop the run before it has done any work
        yield cluster


def parallel_map(label: str) -> Mapper:
    """Return a ``map`` on the run's workers that logs progress under ``label``; serial outside a run."""
    cluster = _active.get()
    last_line = time.monotonic()

    def mapper(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        nonlocal last_line
        items = list(items)
        results = map(function, items) if cluster is None else cluster.map(function, items)
        for done, result in enumerate(results, start=1):
            if time.monotonic() - last_line > _PROGRESS_SECONDS:
                logger.info("  %s: %d of %d", label, done, len(items))
                last_line = time.monotonic()
            yield result

    return mapper
