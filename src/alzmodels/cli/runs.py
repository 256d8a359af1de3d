"""`alzmodels runs`: MLflow's UI on this project's runs."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path

import click
from kedro.utils import find_kedro_project


@click.command()
@click.option(
    "--port", default=5000, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free port."
)
def runs(port: int) -> None:
    """Compare this folder's runs in MLflow's UI, on this machine only and without telemetry."""
    project = find_kedro_project(Path.cwd())
    if project is None or not (project / "mlflow.db").exists():
        raise click.ClickException("There are no runs here. Go to a study folder and start with: kedro run")
    try:
        # Before any link is shown, or its token would go to whoever holds the port.
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise click.ClickException(f"Port {port} is not free. Choose another with --port.") from None
    with listener, suppress(KeyboardInterrupt):
        _serve(project, listener)


def _serve(project: Path, listener: socket.socket) -> None:
    from alzmodels.runtime import tracking, viewer

    try:
        store = tracking.open_local_store(project)
        experiments = tracking.save_headline_views(store)
    except Exception as error:  # stores fail in the ways of SQL and files alike
        raise click.ClickException(f"{project / 'mlflow.db'} cannot be opened: {error}") from None
    token = secrets.token_urlsafe()
    front_door = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
    click.echo("Open a link, tick two runs and press Compare. Ctrl-C stops the server.")
    click.echo("Keep the links to yourself: they let anyone on this machine change and delete runs.")
    for name, number in experiments.items():
        page = f"runs?viewStateShareKey={tracking.HEADLINE_VIEW}"
        click.echo(f"  {name}: {front_door}#/experiments/{number}/{page}")
    viewer.serve(store, listener, token)
