"""`alzmodels runs`: MLflow's UI on this project's runs."""

import os
import sys
from pathlib import Path

import click
from kedro.utils import find_kedro_project


@click.command()
@click.option("--port", default=5000, show_default=True, type=click.IntRange(1, 65535))
def runs(port: int) -> None:
    """Compare this folder's runs in MLflow's UI, on this machine only and without telemetry."""
    project = find_kedro_project(Path.cwd())
    if project is None or not (project / "mlflow.db").exists():
        raise click.ClickException("There are no runs here. Go to a study folder and start with: kedro run")
    from alzmodels.runtime.tracking import open_local_store

    store = open_local_store(project)
    click.echo(f"Open http://127.0.0.1:{port} and choose an experiment. Ctrl-C stops the server.")
    # MLflow would otherwise start 16 processes, for jobs that a viewer never runs.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = ["--backend-store-uri", store, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options], environment)
