"""`alzmodels kept`: the finished runs that an output folder keeps."""

from pathlib import Path

import click
from kedro.utils import find_kedro_project

from alzmodels.errors import UserError


@click.command()
@click.option("--delete", "names", multiple=True, metavar="RUN", help="Delete this run. May be repeated.")
@click.option("--output-dir", type=click.Path(path_type=Path), help="Where runs had another `output_dir`.")
def kept(names: tuple[str, ...], output_dir: Path | None) -> None:
    """List the finished runs on your own data, or delete some."""
    from alzmodels.runtime.kept import delete, find

    try:
        output_dir = output_dir or _usual_output_dir()
        chosen = [find(output_dir, name) for name in names]
        for run in chosen:
            left = "" if delete(run) else f" Files that you added or changed are still in {run.folder}."
            click.echo(f"Deleted {run.name}.{left}")
        if not names:
            _list_runs(output_dir)
    except (UserError, OSError) as error:
        raise click.ClickException(str(error)) from None


def _list_runs(output_dir: Path) -> None:
    from alzmodels.runtime.kept import kept_runs

    runs = kept_runs(output_dir)
    click.echo(f"Runs kept in {output_dir / 'kept'}: {len(runs)}")
    for run in runs:
        shown = [name for name in ("method", "data", "model") if run.settings.get(name, "unset") != "unset"]
        settings = "  ".join(f"{name}={run.settings[name]}" for name in shown)
        click.echo(f"  {run.name:28} {run.megabytes:7.1f} MB  {settings}")


def _usual_output_dir() -> Path:
    from alzmodels.configuration.loader import SettingsLoader

    project = find_kedro_project(Path.cwd())
    if project is None:
        raise UserError("This is not a study folder. Go to one, or give --output-dir.")
    return project / SettingsLoader(str(project / "conf")).settings.output_dir
