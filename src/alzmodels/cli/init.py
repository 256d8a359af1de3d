"""`alzmodels init`: a study folder in which `kedro run` uses the installed package."""

import shutil
from pathlib import Path

import click
import kedro

_FILES = {
    "pyproject.toml": (
        '[tool.kedro]\npackage_name = "alzmodels"\nproject_name = "alzmodels"\n'
        f'kedro_init_version = "{kedro.__version__}"\nsource_dir = "."\n'
    ),
    ".telemetry": "consent: false\n",
    ".gitignore": "/data/\n/runs/\n/conf/local/*.y*ml\n/mlflow.db*\n/mlruns/\n.viz/\n",
    "conf/local/.gitkeep": "",
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Make FOLDER a study folder. No existing file is changed."""
    from alzmodels.configuration import PACKAGED_CONF

    if taken := [name for name in (*_FILES, "conf") if (folder / name).exists()]:
        raise click.ClickException(f"{folder / taken[0]} already exists. Choose another folder.")
    # The catalog stays in the package, so that an upgrade brings its own.
    try:
        shutil.copytree(PACKAGED_CONF, folder / "conf", ignore=shutil.ignore_patterns("local", "catalog*"))
    except OSError as error:
        raise click.ClickException(f"{error}. Choose a folder that can be written.") from None
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    click.echo(f"Made {folder}. Go there and start the synthetic studies with: kedro run")
