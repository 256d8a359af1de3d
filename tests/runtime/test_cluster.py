import os
import socket
import time
from functools import partial

import psutil
import pytest

from alzmodels.errors import InputError, UserError
from alzmodels.runtime import cluster as cluster_module
from alzmodels.runtime.cluster import parallel_map, use_cluster
from alzmodels.runtime.settings import RuntimeSettings
from alzmodels.tables import read_table
from tests.dask_processes import external_cluster


@pytest.fixture
def external(tmp_path):
    with external_cluster(tmp_path) as cluster:
        yield cluster


def test_local_workers_keep_order_listen_on_loopback_and_survive_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_TASKS_AHEAD", 4)
    mapper = partial(parallel_map, "test")
    with use_cluster(RuntimeSettings(workers=2)) as cluster:
        assert list(mapper()(abs, range(-20, 0))) == list(range(20, 0, -1))
        assert len(set(mapper()(os.urandom, [8, 8, 8]))) == 3  # equal tasks are not merged

        workers = [psutil.Process(pid) for pid in cluster.client.run(os.getpid).values()]
        sockets = [found for process in (psutil.Process(), *workers) for found in process.net_connections()]
        assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

        results = mapper()(time.sleep, [0.1] * 8)
        next(results)
        workers[0].kill()
        assert len(list(results)) == 7

        with pytest.raises(InputError, match="cannot be read"):
            list(mapper()(partial(read_table, header_names=[]), [tmp_path / "a", tmp_path / "b"]))


def test_a_task_that_kills_every_worker_is_a_clear_error(external):
    for _ in range(4):
        external.add_worker()
    with use_cluster(RuntimeSettings(scheduler=external.address)), pytest.raises(UserError, match="died"):
        list(parallel_map("test")(os._exit, [1]))


@pytest.mark.parametrize(("victim", "message"), [("worker", "worker has gone"), ("scheduler", "stopped")])
def test_losing_the_cluster_is_a_clear_error(external, victim, message):
    processes = {"worker": external.add_worker(), "scheduler": external.scheduler}
    with use_cluster(RuntimeSettings(scheduler=external.address)) as cluster:
        cluster.settings = RuntimeSettings(scheduler=external.address, worker_wait_seconds=1)
        results = parallel_map("test")(time.sleep, [0, 60])
        next(results)
        processes[victim].kill()
        with pytest.raises(UserError, match=message):
            next(results)


@pytest.mark.parametrize(
    ("package", "message"),
    [("__version__ = '0.0.1'", "has alzmodels 0.0.1"), ("raise ImportError", "does not have alzmodels")],
)
def test_a_worker_without_this_version_is_refused(external, tmp_path, package, message):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "alzmodels.py").write_text(package)
    external.add_worker(PYTHONPATH=str(tmp_path / "other"))
    with pytest.raises(UserError, match=message), use_cluster(RuntimeSettings(scheduler=external.address)):
        pass


def test_a_scheduler_without_workers_is_refused(external):
    settings = RuntimeSettings(scheduler=external.address, worker_wait_seconds=0.2)
    with pytest.raises(UserError, match="has no worker"), use_cluster(settings):
        pass


def test_a_missing_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings = RuntimeSettings(scheduler=f"tcp://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(UserError, match="No Dask scheduler answers"), use_cluster(settings):
            pass
