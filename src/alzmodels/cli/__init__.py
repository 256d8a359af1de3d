"""The command line: `main` is the `alzmodels` command, and Kedro looks here for `cli`."""

import click

from alzmodels import __version__
from alzmodels.cli.init import init
from alzmodels.cli.kept import kept
from alzmodels.cli.runs import runs
from alzmodels.cli.settings import settings


@click.group(commands=[init, kept, runs, settings])
@click.version_option(__version__)
def main() -> None:
    """Set up a study folder and browse its runs. The analyses themselves start with `kedro run`."""


def __getattr__(name: str) -> click.Group:
    """Build `cli` on demand: outside a project, importing Kedro's commands prints a notice."""
    if name != "cli":
        raise AttributeError(name)
    from alzmodels.cli.run import run

    return click.Group("alzmodels", commands=[run])
