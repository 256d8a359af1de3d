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
    package = Path(__file__).parents[1]
    # A wheel holds conf/ inside the package; an editable install leaves it in the checkout.
    conf = package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"
    if taken := [name for name in (*_FILES, "conf") if (folder / name).exists()]:
        raise click.ClickException(f"{folder / taken[0]} already exists. Choose another folder.")
    shutil.copytree(conf, folder / "conf", ignore=shutil.ignore_patterns("local"))
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    click.echo(f"Made {folder}. Go there and start the synthetic studies with: kedro run")
