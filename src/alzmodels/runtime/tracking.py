"""MLflow's stores: the project's own database, and a shared server."""

import json
import os
import socket
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import psutil
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from sqlalchemy import URL

from alzmodels.runtime.records import HEADLINE_PREFIX, Record

HEADLINE_VIEW = "headline"
_NAME_COLUMN = "attributes.`Run Name`"

# MLflow stores absolute paths, which point at the old place once the folder is moved or copied.
_FOLLOW_THE_FOLDER = (
    """UPDATE runs SET artifact_uri = :root || '/' || e.name || '/' || run_uuid || '/artifacts'
       FROM experiments AS e WHERE e.experiment_id = runs.experiment_id
       AND e.artifact_location LIKE '%/mlruns/' || e.name""",
    """UPDATE experiments SET artifact_location = :root || '/' || name
       WHERE artifact_location LIKE '%/mlruns/' || name""",
)


def open_local_store(project: Path) -> str:
    """Create the project's MLflow database if need be, and return its URI."""
    database = project / "mlflow.db"
    uri = URL.create("sqlite", database=database.as_posix()).render_as_string()
    with _lock(project):
        _keep_from_other_accounts(database, project / "mlruns")
        MlflowClient(uri).search_experiments(max_results=1)
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            for statement in _FOLLOW_THE_FOLDER:
                connection.execute(statement, {"root": _artifact_root(project)})
    return uri


def _keep_from_other_accounts(database: Path, artifacts: Path) -> None:
    database.touch(0o600)  # SQLite gives its journal the same mode
    artifacts.mkdir(0o700, exist_ok=True)
    for path in (database, artifacts):
        with suppress(PermissionError):  # another account's, or on a disk that has no modes
            path.chmod(path.stat().st_mode & 0o700)


def save_headline_views(store: str) -> dict[str, str]:
    """Save each analysis's list of runs with its headline metrics as columns. Return the experiments' ids."""
    client = MlflowClient(store)
    experiments = client.search_experiments(filter_string="name != 'Default'", order_by=["name"])
    for experiment in experiments:
        runs = client.search_runs([experiment.experiment_id], max_results=20)
        # The latest run's columns come first.
        names = dict.fromkeys(name for run in runs for name in sorted(run.data.metrics))
        headlines = [name for name in names if name.startswith(HEADLINE_PREFIX)]
        view = {
            "selectedColumns": [f"metrics.`{name}`" for name in (*headlines, "failed_checks")],
            "columnOrder": [_NAME_COLUMN],
            "columnWidths": {_NAME_COLUMN: 340},
        }
        tag = f"mlflow.sharedViewState.{HEADLINE_VIEW}"  # where the UI's Share button keeps a view
        client.set_experiment_tag(experiment.experiment_id, tag, json.dumps(view))
    return {experiment.name: experiment.experiment_id for experiment in experiments}


def _lock(project: Path) -> FileLock:
    """Two first runs at once would both create the tables, or the experiment."""
    return FileLock(project / "mlflow.db.lock", mode=0o600)


def _artifact_root(project: Path) -> str:
    return (project / "mlruns").as_uri()


class Tracker:
    """Writes records. When a store fails, the record moves on whole, and the analysis is unharmed."""

    def __init__(self, project: Path, server: str | None, warn: Callable[[str], None]) -> None:
        self._warn = warn
        server = server or os.environ.get("MLFLOW_TRACKING_URI")
        self._stores = [_Store(project, server), _Store(project)] if server else [_Store(project)]

    def write(self, record: Record) -> None:
        for store in list(self._stores):
            try:
                return store.write(record)
            except Exception as error:  # stores fail in the ways of HTTP, SQL and files alike
                if store.server:
                    self._stores.remove(store)
                    self._warn(f"The MLflow server failed ({type(error).__name__}): using mlflow.db.")
                elif record.status != "RUNNING":
                    self._warn(f"MLflow cannot record this run, whose results are unaffected: {error}")


class _Store:
    def __init__(self, project: Path, server: str | None = None) -> None:
        self.project, self.server = project, server
        self._runs: dict[str, tuple[str, dict[str, str]]] = {}

    @cached_property
    def _client(self) -> MlflowClient:
        return MlflowClient(self.server or open_local_store(self.project))

    def write(self, record: Record) -> None:
        if record.key not in self._runs:
            self._runs[record.key] = self._create_run(record)
        run_id, last_params = self._runs[record.key]
        self._client.log_batch(
            run_id,
            metrics=[Metric(name, value, record.started_ms, 0) for name, value in record.metrics.items()],
            params=[Param(name, value) for name, value in record.params.items()],
            tags=[RunTag("mlflow.runName", record.name(last_params))],
        )
        for file, folder in record.artifacts.items():
            self._client.log_artifact(run_id, str(file), folder)
        if record.status != "RUNNING":
            self._client.set_terminated(run_id, record.status, record.ended_ms)

    def _create_run(self, record: Record) -> tuple[str, dict[str, str]]:
        """Return the new run's id, and the parameters of the run before it."""
        client = self._client
        with _lock(self.project):
            location = None if self.server else f"{_artifact_root(self.project)}/{record.analysis}"
            experiment_id = _open_experiment(client, record.analysis, location)
        _close_abandoned_runs(client, experiment_id)
        earlier = client.search_runs([experiment_id], "attributes.status = 'FINISHED'", max_results=1)
        run = client.create_run(experiment_id, record.started_ms, record.tags, record.name({}))
        return run.info.run_id, earlier[0].data.params if earlier else {}


def _open_experiment(client: MlflowClient, name: str, artifact_location: str | None) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return client.create_experiment(name, artifact_location)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _close_abandoned_runs(client: MlflowClient, experiment_id: str) -> None:
    """Mark as killed the runs whose process had no chance to say so."""
    running_here = f"attributes.status = 'RUNNING' AND tags.`alzmodels.host` = '{socket.gethostname()}'"
    for run in client.search_runs([experiment_id], running_here):
        if not psutil.pid_exists(int(run.data.tags["alzmodels.process"])):
            client.set_terminated(run.info.run_id, "KILLED")
