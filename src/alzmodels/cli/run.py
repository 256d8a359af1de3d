"""`kedro run`, with errors that a user can act on and a clean end after Ctrl-C."""

import errno
import os
import signal
from collections.abc import Iterator
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run
from kedro.framework.startup import ProjectMetadata

from alzmodels.cli.selection import check_selection
from alzmodels.configuration import read_params
from alzmodels.errors import UserError

_RUNNER = "alzmodels.runtime.runner.ChecksFirstRunner"
# Dask, not the runner, does the parallel work; a result that merely exists may be stale; and no
# dataset has versions, nor any node a namespace.
_WITHDRAWN = {
    "runner": _RUNNER,
    "is_async": False,
    "runner_params": {},
    "only_missing_outputs": False,
    "load_versions": {},
    "namespaces": [],
}
_REMEDIES = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space, or set `output_dir` to another disk."
    ),
    **dict.fromkeys(
        (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG),
        "Check that the inputs can be read, and that `output_dir` is a folder that can be written.",
    ),
    errno.ENOENT: "Check that no file was moved during the run, and that every worker can reach the inputs.",
    errno.EMFILE: "Lower `runtime.workers`, or raise the limit on open files.",
}

_PARAMS = click.Option(
    ["--params"],
    multiple=True,  # Kedro's option keeps only the last
    help="Settings that override conf/. For example: meg_dcm.seed=1,output_dir=runs/a",
)


@click.command(
    params=[*(p for p in kedro_run.params if p.name not in {*_WITHDRAWN, "params", "config"}), _PARAMS]
)
@click.pass_obj
def run(project: ProjectMetadata, /, params: tuple[str, ...], **options: Any) -> None:
    """Run all three analyses, or those named by --pipelines."""
    from alzmodels.runtime.hooks import RUN_HOOKS
    from alzmodels.runtime.process import collect_garbage_seldom

    collect_garbage_seldom()
    # TensorFlow then looks for a Keras that is not installed, and imports a quarter faster. A run needs none.
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how a job scheduler asks a run to stop
    os.chdir(project.project_path)  # where every relative path starts
    try:
        check_selection(options)
        click.get_current_context().invoke(kedro_run, params=read_params(params), **options, **_WITHDRAWN)
    except BaseException as error:
        # A library may turn Ctrl-C into an error of its own, as it does in the middle of an import.
        if any(isinstance(cause, KeyboardInterrupt) for cause in _causes(error)):
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C would leave the record open
            RUN_HOOKS.close("KILLED")
            click.echo("Stopped. Run the same command to start again.", err=True)
            raise SystemExit(130) from None
        if message := explain(error):
            click.echo(f"Error: {message}", err=True)
            raise SystemExit(1) from None
        raise


def explain(error: BaseException) -> str | None:
    """Return what the user can mend, if anything. Kedro wraps errors from datasets in its own."""
    for cause in _causes(error):
        if isinstance(cause, UserError):
            return str(cause)
        if isinstance(cause, OSError) and cause.errno:
            # Without the file's name, which may be a participant's.
            return f"{os.strerror(cause.errno)}. {_REMEDIES.get(cause.errno, '')}".rstrip()
        if isinstance(cause, MemoryError):
            return "The machine ran out of memory. Lower `runtime.workers`, or use a larger machine."
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
