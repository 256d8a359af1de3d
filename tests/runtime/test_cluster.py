import asyncio
import os
import signal
import socket
import stat
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from distributed import Security
from distributed.comm.registry import get_backend

from alzmodels.errors import InputError, UserError
from alzmodels.runtime import cluster as cluster_module
from alzmodels.runtime import external_cluster as external_module
from alzmodels.runtime.cluster import parallel_map, use_cluster
from alzmodels.runtime.settings import RuntimeSettings, TlsSettings
from tests.dask_processes import external_cluster


@pytest.fixture
def external(tmp_path):
    with external_cluster(tmp_path) as cluster:
        yield cluster


class TestLocalWorkers:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster():
        with use_cluster(RuntimeSettings(workers=2)) as cluster:
            yield cluster

    def test_results_keep_their_order(self, cluster, monkeypatch):
        monkeypatch.setattr(cluster_module, "_TASKS_AHEAD", 4)
        assert list(cluster.map(abs, list(range(-20, 0)))) == list(range(20, 0, -1))
        assert len(set(cluster.map(os.urandom, [8, 8, 8]))) == 3  # equal tasks are not merged

    def test_a_slow_first_task_does_not_idle_the_other_workers(self, cluster, tmp_path):
        def first_waits_for_last(item):
            (tmp_path / str(item)).touch()
            deadline = time.monotonic() + 30
            while item == 0 and not (tmp_path / "7").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            return (tmp_path / "7").exists()

        first, *_ = cluster.map(first_waits_for_last, list(range(8)))
        assert first

    @pytest.mark.parametrize("error", [InputError("mend it"), OSError(28, "No space"), TimeoutError("slow")])
    def test_a_tasks_own_error_arrives_as_itself(self, cluster, error):
        def fail(item):
            raise error

        with pytest.raises(type(error)) as raised:
            list(cluster.map(fail, [1, 2]))
        assert raised.value.args == error.args

    def test_every_port_is_on_loopback_and_gives_a_stranger_nothing(self, cluster):
        nannies, scheduler = cluster.client.cluster.workers.values(), cluster.client.cluster.scheduler
        guarded = [scheduler.port, *(nanny.port for nanny in nannies)]
        guarded += cluster.client.run(lambda dask_worker: dask_worker.port).values()
        web = [scheduler.http_server.port]
        web += cluster.client.run(lambda dask_worker: dask_worker.http_server.port).values()
        processes = [psutil.Process(pid) for pid in (os.getpid(), *(nanny.pid for nanny in nannies))]
        sockets = [found for process in processes for found in process.net_connections()]
        listening = {tuple(found.laddr) for found in sockets if found.status == psutil.CONN_LISTEN}
        assert listening == {("127.0.0.1", port) for port in guarded + web}

        own = cluster.client.security
        other = Security.temporary()
        other.tls_ca_file = own.tls_ca_file  # it trusts the cluster, so the refusal is the cluster's
        for port in guarded:
            assert is_answered(f"tls://127.0.0.1:{port}", own)
            assert not is_answered(f"tls://127.0.0.1:{port}", other)
            assert not is_answered(f"tcp://127.0.0.1:{port}", Security())
        for port in web:
            for route in ("/json/identity.json", "/info/main/workers.html", "/metrics", "/health"):
                connection = HTTPConnection("127.0.0.1", port)
                connection.request("GET", route)
                assert connection.getresponse().status == 404

    def test_the_scratch_folder_is_private_and_holds_no_key(self, cluster):
        folders = cluster.client.run(lambda dask_worker: dask_worker.local_directory).values()
        [scratch] = {Path(folder).parents[1] for folder in folders}
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
        assert not any(path.stat().st_size for path in scratch.rglob("*") if path.is_file())

    def test_a_killed_workers_task_is_run_again(self, cluster):
        worker = psutil.Process(min(cluster.client.run(os.getpid).values()))
        results = cluster.map(time.sleep, [0.1] * 8)
        next(results)
        worker.kill()
        assert len(list(results)) == 7


def is_answered(address, security):
    async def greet():
        scheme, _, place = address.partition("://")
        connector = get_backend(scheme).get_connector()  # Dask's own `connect` would try again and again
        comm = await connector.connect(place, **security.get_connection_args("client"))
        try:
            await comm.write({})
            await comm.read()
        finally:
            comm.abort()

    try:
        asyncio.run(greet())
    except OSError:
        return False
    return True


def test_ctrl_c_while_workers_start_ends_quietly():
    script = """
import signal
from alzmodels.runtime.cluster import use_cluster
from alzmodels.runtime.settings import RuntimeSettings
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with use_cluster(RuntimeSettings(workers=1)) as cluster:
        list(cluster.map(__import__("time").sleep, [0, 60]))
except KeyboardInterrupt:
    print("stopped")
"""
    command = [sys.executable, "-c", script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(command, start_new_session=True, **streams) as run:
        while not (workers := [child for child in run.children() if "spawn_main" in str(child.cmdline())]):
            assert run.poll() is None
            time.sleep(0.02)
        time.sleep(0.1)  # Python has set its own handler by now, and is importing Dask
        os.killpg(run.pid, signal.SIGINT)
        assert run.stdout.read() == "stopped\n"
    assert not workers[0].is_running()


def test_workers_import_ahead_and_stop_in_the_middle_of_it(tmp_path, monkeypatch):
    (tmp_path / "slow_import.py").write_text(
        f"import time; open({str(tmp_path / 'begun')!r}, 'w'); time.sleep(60)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with use_cluster(RuntimeSettings(workers=1)) as cluster:
        cluster.import_ahead(["slow_import"])
        [nanny] = cluster.client.cluster.workers.values()
        process = nanny.process.process
        deadline = time.monotonic() + 60
        while not (tmp_path / "begun").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
    assert process.exitcode == 0  # it was not killed for taking too long


def test_an_external_cluster_takes_credentials(tmp_path, monkeypatch, caplog):
    def credentials(name):
        made = Security.temporary()
        (cert := tmp_path / f"{name}.pem").write_text(made.tls_client_cert)
        (key := tmp_path / f"{name}.key").write_text(made.tls_client_key)
        return TlsSettings(ca_file=cert, cert=cert, key=key)

    own, other = credentials("own"), credentials("other")
    options = ["--protocol", "tls", "--tls-ca-file", own.cert, "--tls-cert", own.cert, "--tls-key", own.key]
    with external_cluster(tmp_path, *options) as external:
        external.add_worker()
        with use_cluster(RuntimeSettings(scheduler=external.address, tls=own)) as cluster:
            assert list(cluster.map(abs, [-1])) == [1]
        assert "open to anyone" not in caplog.text
        monkeypatch.setattr(external_module, "_CONNECT_SECONDS", 0.5)
        for tls, message in [
            (None, "needs credentials"),
            (other, "to these credentials"),
            (own.model_copy(update={"key": other.key}), "not two PEM certificates"),
            (own.model_copy(update={"cert": tmp_path / "gone"}), "No such file"),
        ]:
            settings = RuntimeSettings(scheduler=external.address, tls=tls)
            with pytest.raises(UserError, match=message), use_cluster(settings):
                pass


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
        cluster.client.rpc.timeout = 0.2  # for connecting again
        processes[victim].kill()
        with pytest.raises(UserError, match=message):
            next(results)
        with pytest.raises(UserError, match=message):
            list(cluster.map(abs, [1]))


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


def test_a_scheduler_without_workers_is_refused(external, caplog):
    settings = RuntimeSettings(scheduler=external.address, worker_wait_seconds=0.2)
    with pytest.raises(UserError, match="has no worker"), use_cluster(settings):
        pass
    assert "open to anyone" in caplog.text


def test_a_missing_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(external_module, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings = RuntimeSettings(scheduler=f"tcp://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(UserError, match="No Dask scheduler answers"), use_cluster(settings):
            pass
