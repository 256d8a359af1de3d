import asyncio
import os
import signal
import socket
import stat
import subprocess
import sys
import time
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from threading import Timer

import psutil
import pytest
from distributed import LocalCluster, Security
from distributed.comm.registry import get_backend

from alzmodels.errors import InputError, UserError
from alzmodels.runtime import cluster as cluster_module
from alzmodels.runtime import external_cluster as external_module
from alzmodels.runtime.cluster import use_cluster
from alzmodels.runtime.settings import RuntimeSettings, TlsSettings
from tests.dask_processes import external_cluster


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


def credentials(folder):
    made = Security.temporary()
    (cert := folder / "cert.pem").write_text(made.tls_client_cert)
    (key := folder / "key.pem").write_text(made.tls_client_key)
    return TlsSettings(ca_file=cert, cert=cert, key=key)


def assert_refused(message, **settings):
    with pytest.raises(UserError, match=message), use_cluster(RuntimeSettings(**settings)):
        pass


def test_an_external_cluster_from_its_credentials_to_its_loss(
    tmp_path, tmp_path_factory, monkeypatch, caplog
):
    """One story, since each of its processes takes half a second to start."""
    own, other = credentials(tmp_path), credentials(tmp_path_factory.mktemp("other"))
    options = ["--protocol", "tls", "--tls-ca-file", own.cert, "--tls-cert", own.cert, "--tls-key", own.key]
    with external_cluster(tmp_path, *options) as external:
        refused = partial(assert_refused, scheduler=external.address)
        refused("has no worker", tls=own, worker_wait_seconds=0.1)
        refused("needs credentials")
        refused("not two PEM certificates", tls=own.model_copy(update={"key": other.key}))
        refused("No such file", tls=own.model_copy(update={"cert": tmp_path / "gone"}))
        with monkeypatch.context() as patch:
            patch.setattr(external_module, "_CONNECT_SECONDS", 0.3)
            refused("to these credentials", tls=other)

        external.add_worker()
        with use_cluster(RuntimeSettings(scheduler=external.address, tls=own)) as cluster:
            assert list(cluster.map(abs, [-1])) == [1]
            assert "open to anyone" not in caplog.text

            cluster.client.run(exec, "import alzmodels; alzmodels.__version__ = '0.0.1'", {})
            refused("has alzmodels 0.0.1", tls=own)
            cluster.client.run(
                exec, "import sys; sys.found = sys.modules['alzmodels']; sys.modules['alzmodels'] = None", {}
            )
            refused("does not have alzmodels", tls=own)
            cluster.client.run(exec, "import sys; sys.modules['alzmodels'] = sys.found", {})

            with pytest.raises(UserError, match="worker died"):
                list(cluster.map(os._exit, [1]))
            cluster.settings = cluster.settings.model_copy(update={"worker_wait_seconds": 0.1})
            with pytest.raises(UserError, match="worker has gone"):
                list(cluster.map(abs, [1]))

            cluster.settings = cluster.settings.model_copy(update={"worker_wait_seconds": 30})
            cluster.client.rpc.timeout = 0.2  # for connecting again
            Timer(0.3, external.scheduler.kill).start()
            for _ in ("during a step", "before the next"):
                with pytest.raises(UserError, match="stopped answering"):
                    list(cluster.map(abs, [1]))


def test_a_cluster_without_credentials_is_used_with_a_warning(caplog):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as unguarded:
        assert_refused("has no worker", scheduler=unguarded.scheduler_address, worker_wait_seconds=0.1)
    assert "open to anyone" in caplog.text


def test_a_missing_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(external_module, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert_refused(
            "No Dask scheduler answers", scheduler=f"tcp://127.0.0.1:{not_listening.getsockname()[1]}"
        )
