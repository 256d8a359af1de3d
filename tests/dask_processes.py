"""A real `dask scheduler` and `dask worker` processes, on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
_SETTINGS = {
    "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0",
    # These feed only the dashboard.
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "60s",
}


class ExternalCluster:
    def __init__(self, folder, processes, options):
        self._folder, self._processes, self._options = folder, processes, options
        announcement = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", announcement)
        while not (announcement.exists() and announcement.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(announcement.read_text())["address"]

    def add_worker(self):
        return self._start("worker", self.address, "--nthreads", "1", "--no-nanny")

    def _start(self, role, *arguments):
        # What `dask <role>` runs, without loading every other command.
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{role}",
            *arguments,
            *LOOPBACK,
            *self._options,
        ]
        process = self._processes.enter_context(
            subprocess.Popen(command, cwd=self._folder, env=os.environ | _SETTINGS, stderr=subprocess.DEVNULL)
        )
        self._processes.callback(process.kill)
        return process


@contextmanager
def external_cluster(folder, *options):
    with ExitStack() as processes:
        yield ExternalCluster(folder, processes, options)
