"""`kedro run`, with errors that a user can act on and a clean end after Ctrl-C."""

import errno
import pkgutil
import signal
from collections.abc import Iterator
from typing import Any

import click
from kedro.framework.cli.project import run as kedro_run
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from alzmodels import pipelines
from alzmodels.errors import InputError, UserError, suggest

_RUNNER = "alzmodels.runtime.runner.ChecksFirstRunner"
# Dask, not the runner, does the parallel work; and a result that merely exists may be stale.
_WITHDRAWN = {"runner": _RUNNER, "is_async": False, "runner_params": {}, "only_missing_outputs": False}
_STORAGE_FAULTS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EROFS,
    errno.EACCES,
    errno.ENOTDIR,
    errno.EEXIST,
}


def _merge_params(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    """Merge every --params; Kedro's option keeps only the last."""
    merged = OmegaConf.create()
    for item in (item.strip() for value in values for item in value.split(",") if item.strip()):
        key, equals, text = item.partition("=")
        if not (equals and key and text):
            raise click.BadParameter(
                f"'{item}' is not key=value. A value with a comma belongs in conf/local."
            )
        try:
            merged.merge_with_dotlist([item])
        except (YAMLError, OmegaConfBaseException):
            OmegaConf.update(merged, key, text)  # a pattern such as [lr]h is text, though not valid YAML
    return OmegaConf.to_container(merged)


_PARAMS = click.Option(
    ["--params"],
    multiple=True,
    callback=_merge_params,
    help="Settings that override conf/. For example: meg_dcm.seed=1,output_dir=runs/a",
)


@click.command(
    params=[*(p for p in kedro_run.params if p.name not in {*_WITHDRAWN, "params", "config"}), _PARAMS]
)
def run(**options: Any) -> None:
    """Run all three analyses, or those named by --pipelines."""
    from alzmodels.runtime.hooks import RUN_HOOKS
    from alzmodels.runtime.process import collect_garbage_seldom

    collect_garbage_seldom()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how a job scheduler asks a run to stop
    try:
        _check_pipeline_names([*options["pipelines"], options["pipeline"]])
        click.get_current_context().invoke(kedro_run, **options, **_WITHDRAWN)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C would leave the record open
        RUN_HOOKS.close("KILLED")
        click.echo("Stopped. Run the same command to start again.", err=True)
        raise SystemExit(130) from None
    except Exception as error:
        if message := _explain(error):
            click.echo(f"Error: {message}", err=True)
            raise SystemExit(1) from None
        raise


def _check_pipeline_names(names: list[str | None]) -> None:
    known = [module.name for module in pkgutil.iter_modules(pipelines.__path__) if module.ispkg]
    for name in names:
        if name and name not in (*known, "__default__"):
            raise InputError(f"There is no pipeline '{name}'. {suggest(name, known)}")


def _explain(error: BaseException) -> str | None:
    """Return what the user can mend, if anything. Kedro wraps errors from datasets in its own."""
    for cause in _causes(error):
        if isinstance(cause, UserError):
            return str(cause)
        if isinstance(cause, OSError) and cause.errno in _STORAGE_FAULTS:
            return f"{cause}. Free some space, or set `output_dir` to a folder that can be written."
        if isinstance(cause, MemoryError):
            return "The machine ran out of memory. Lower `runtime.workers`, or use a larger machine."
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
