"""Spreads tasks over Dask workers, which start when they are first asked for."""

import gc
import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from alzmodels.errors import UserError
from alzmodels.parallel import Mapper
from alzmodels.runtime.settings import RuntimeSettings

if TYPE_CHECKING:
    from distributed import Client, Future

    from alzmodels.runtime.local_workers import LocalWorkers

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 0.25
_PROGRESS_SECONDS = 5
_TASKS_AHEAD = 512  # bounds the results that wait in memory behind a slow task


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


@contextmanager
def _noticing_a_lost_scheduler() -> Iterator[None]:
    from distributed.client import ClosedClientError

    try:
        yield
    except (CancelledError, ClosedClientError, OSError) as error:
        raise UserError("The Dask scheduler stopped answering. Restart it and run again.") from error


class Cluster:
    """The workers of one run."""

    def __init__(self, settings: RuntimeSettings, resources: ExitStack) -> None:
        self.settings, self._resources = settings, resources
        self._local: LocalWorkers | None = None

    def map(self, function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
        """Yield the results in the order of ``items``."""
        if not items or (self.settings.scheduler is None and (self.settings.workers == 0 or len(items) == 1)):
            for item in items:
                yield from _or_raise(_perform(_Batch(function, [item]))).results
        else:
            yield from self._on_workers(function, deque(items))

    def _on_workers(self, function: Callable[[Any], Any], waiting: deque[Any]) -> Iterator[Any]:
        """Send items singly at first, and in batches once they prove quicker than their journey."""
        client = self.client
        with _noticing_a_lost_scheduler():
            workers = max(1, len(client.nthreads()))
        pending: deque[Future] = deque()
        size: int | None = None  # unknown until the first result

        def top_up() -> None:
            while waiting and len(pending) < _TASKS_AHEAD:
                if size is None and sum(not future.done() for future in pending) >= 2 * workers:
                    return
                # Batches shrink towards the end, so that the workers finish together.
                count = max(1, min(size or 1, len(waiting) // (2 * workers)))
                items = [waiting.popleft() for _ in range(count)]
                pending.append(self._submit(_Batch(function, items), priority=len(waiting)))

        while waiting or pending:
            top_up()
            done = _or_raise(self._result(pending[0], meanwhile=top_up))
            pending.popleft()
            size = int(_BATCH_SECONDS * len(done.results) / max(done.seconds, 1e-6))
            yield from done.results

    @property
    def client(self) -> "Client":
        return self._external if self.settings.scheduler else self._local_workers().client

    @cached_property
    def _external(self) -> "Client":
        from alzmodels.runtime.external_cluster import connected

        return self._resources.enter_context(connected(self.settings))

    def _local_workers(self) -> "LocalWorkers":
        from alzmodels.runtime.local_workers import LocalWorkers

        self._local = self._local or LocalWorkers(self.settings.workers, self._resources)
        return self._local

    def import_ahead(self, modules: Sequence[str]) -> None:
        """Start the local workers, if the run has any, and have them import ``modules``. Do not wait."""
        if self.settings.scheduler is None and self.settings.workers != 0:
            self._local_workers().import_ahead(modules)

    def stop_workers(self) -> None:
        """Begin to stop the local workers. Do not wait."""
        if self._local:
            self._local.stop()
            self._local = None

    def _submit(self, batch: _Batch, priority: int) -> "Future":
        with _noticing_a_lost_scheduler(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # tasks carry their arrays on purpose
            return self.client.submit(_perform, batch, pure=False, priority=priority)

    def _result(self, future: "Future", meanwhile: Callable[[], None]) -> _Done | UserError:
        from distributed import KilledWorker

        with _noticing_a_lost_scheduler():
            self._wait_for(future, meanwhile)
            if future.status != "error":
                return future.result()
            task_error = future.exception()
        if isinstance(task_error, KilledWorker):
            raise UserError(
                "A Dask worker died each time that it tried one task, most likely for lack of memory. "
                "Lower `runtime.workers` and run again."
            )
        raise task_error.with_traceback(future.traceback())

    def _wait_for(self, future: "Future", meanwhile: Callable[[], None]) -> None:
        last_seen = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=_BATCH_SECONDS)
                return
            meanwhile()
            if self.client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > self.settings.worker_wait_seconds:
                raise UserError("Every Dask worker has gone. Start workers and run again.")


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
