"""One MLflow run for each analysis that runs. Only group-level results are logged."""

import logging
import math
import os
import re
import socket
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import psutil
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from alzmodels import __version__
from alzmodels.options import StudyOptions
from alzmodels.report.document import Report
from alzmodels.report.provenance import FORMAT_VERSION, shareable_settings

logger = logging.getLogger(__name__)

_MAX_NAME, _MAX_VALUE = 250, 6000  # MLflow's limits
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
    uri = f"sqlite:///{database.as_posix()}"
    with _lock(project):
        MlflowClient(uri).search_experiments(max_results=1)
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            for statement in _FOLLOW_THE_FOLDER:
                connection.execute(statement, {"root": _artifact_root(project)})
    return uri


def experiment_ids(store: str) -> dict[str, str]:
    """Return the experiment of each analysis that has been run."""
    experiments = MlflowClient(store).search_experiments(filter_string="name != 'Default'", order_by=["name"])
    return {experiment.name: experiment.experiment_id for experiment in experiments}


def _lock(project: Path) -> FileLock:
    """Two first runs at once would both create the tables, or the experiment."""
    return FileLock(project / "mlflow.db.lock")


def _artifact_root(project: Path) -> str:
    return (project / "mlruns").as_uri()


class TrackedRun:
    """The record of one analysis. When a store fails, the record moves on, and the analysis is unharmed."""

    def __init__(self, analysis: str, settings: StudyOptions, project: Path, server: str | None) -> None:
        self.analysis, self.settings, self.project = analysis, settings, project
        server = server or os.environ.get("MLFLOW_TRACKING_URI")
        self._stores: list[str | None] = [server, None] if server else [None]
        self._started_ms = int(time.time() * 1000)
        self._run: tuple[MlflowClient, str] | None = None
        self._record(lambda client, run_id: None)

    def log_report(self, report: Report, files: Sequence[Path], folder: Path) -> None:
        """Log a report's numbers and the ``files`` that it wrote below ``folder``."""
        params = {f"input.{role}": digest for role, digest in report.fingerprints.items()}
        metrics = [
            Metric(_name(name), value, self._started_ms, 0) for name, value in _metrics(report).items()
        ]

        def log(client: MlflowClient, run_id: str) -> None:
            client.log_batch(run_id, metrics=metrics, params=_params(params))
            for file in files:
                client.log_artifact(
                    run_id, str(file), "/".join(file.relative_to(folder).parent.parts) or None
                )

        self._record(log)

    def close(self, status: str) -> None:
        self._record(lambda client, run_id: client.set_terminated(run_id, status))

    def _record(self, action: Callable[[MlflowClient, str], object]) -> None:
        while self._stores:
            try:
                self._run = self._run or self._open(self._stores[0])
                action(*self._run)
                return
            except Exception as error:  # stores fail in the ways of HTTP, SQL and files alike
                self._run = None
                if self._stores.pop(0):
                    logger.warning("The MLflow server failed (%s): using mlflow.db.", type(error).__name__)
                else:
                    logger.warning("MLflow cannot record this run, whose results are unaffected: %s", error)

    def _open(self, server: str | None) -> tuple[MlflowClient, str]:
        client = MlflowClient(server or open_local_store(self.project))
        with _lock(self.project):
            location = None if server else f"{_artifact_root(self.project)}/{self.analysis}"
            experiment_id = _open_experiment(client, self.analysis, location)
        _close_abandoned_runs(client, experiment_id)
        data = "synthetic" if self.settings.data is None else "own"
        tags = {
            "data": data,
            "alzmodels.version": __version__,
            "alzmodels.format_version": str(FORMAT_VERSION),
            "alzmodels.host": socket.gethostname(),
            "alzmodels.process": str(os.getpid()),
        }
        name = f"{self.settings.method}, {data} data, seed {self.settings.seed} ({self.analysis})"
        run_id = client.create_run(experiment_id, self._started_ms, tags, name).info.run_id
        client.log_batch(run_id, params=_params(shareable_settings(self.settings)))
        return client, run_id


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


def _metrics(report: Report) -> dict[str, float]:
    values = {"failed_checks": sum(verdict.status == "fail" for verdict in report.verdicts), **report.metrics}
    for row in report.estimates.itertuples():
        name = f"{row.analysis}/{row.term}"
        values |= {name: row.estimate, f"{name}/lower": row.lower, f"{name}/upper": row.upper}
    return {
        name: float(value) for name, value in values.items() if value is not None and math.isfinite(value)
    }


def _params(values: Mapping[str, str]) -> list[Param]:
    return [Param(_name(name), value[:_MAX_VALUE]) for name, value in values.items()]


def _name(text: str) -> str:
    """Spell a name in the characters that MLflow accepts on every system, and that make no odd path."""
    parts = re.sub(r"[^\w./ -]", "_", text.replace(":", ".")).split("/")
    return "/".join(part.strip(".") or "_" for part in parts)[:_MAX_NAME]
