"""The command line: Kedro looks here for `cli`, and `main` is the `alzmodels` command."""

import click

from alzmodels import __version__
from alzmodels.cli.init import init
from alzmodels.cli.run import run
from alzmodels.cli.runs import runs
from alzmodels.cli.settings import settings

cli = click.Group("alzmodels", commands=[run])


@click.group(commands=[init, runs, settings])
@click.version_option(__version__)
def main() -> None:
    """Set up a study folder and browse its runs. The analyses themselves start with `kedro run`."""
