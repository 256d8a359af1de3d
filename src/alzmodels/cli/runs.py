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
    from alzmodels.runtime.tracking import experiment_ids, open_local_store

    store = open_local_store(project)
    click.echo("Open a link, tick two runs and press Compare. Ctrl-C stops the server.")
    for name, number in experiment_ids(store).items():
        # The UI's own front door leads to its pages for language models, which show no runs.
        click.echo(
            f"  {name}: http://127.0.0.1:{port}/#/experiments/{number}/runs?workflowType=machine_learning"
        )
    # MLflow would otherwise start 16 processes, for services that a viewer never uses.
    unused = ("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "MLFLOW_ENABLE_AI_GATEWAY")
    environment = os.environ | dict.fromkeys(unused, "false")
    options = ["--backend-store-uri", store, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options], environment)
