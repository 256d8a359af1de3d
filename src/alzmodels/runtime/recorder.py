"""Gets records to MLflow. Importing it and opening its database take over a second, so a helper does that."""

import logging
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from alzmodels.runtime.process import collect_garbage_seldom
from alzmodels.runtime.records import Record

logger = logging.getLogger(__name__)


@contextmanager
def recorder(project: Path, server: str | None, *, in_background: bool) -> Iterator[Callable[[Record], None]]:
    """Yield a function that takes a record whenever it has changed. All are written when the block ends."""
    if not in_background:
        from alzmodels.runtime.tracking import Tracker

        yield Tracker(project, server, logger.warning).write
        return
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, project],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # it must outlast a Ctrl-C, to record it
    )

    def send(message: Record | str | None) -> None:
        assert helper.stdin
        with suppress(OSError):  # the helper has died, which is reported below
            helper.stdin.write(pickle.dumps(message))
            helper.stdin.flush()

    try:
        send(server)  # its address may hold a password, and arguments show in the list of processes
        yield send
    finally:
        for warning in helper.communicate()[0].decode(errors="replace").splitlines():
            logger.warning(warning)
        if helper.returncode:
            logger.warning("MLflow may not have recorded this run, whose results are unaffected.")


def _serve(project: Path) -> None:
    """Write records until the run closes the pipe, or dies."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    collect_garbage_seldom()
    from alzmodels.runtime.tracking import Tracker

    pipe, records = sys.stdin.buffer, {}
    tracker = Tracker(project, pickle.load(pipe), print)
    with suppress(EOFError, pickle.UnpicklingError):
        while record := pickle.load(pipe):
            records[record.key] = record
            tracker.write(record)
    for record in records.values():
        if record.status == "RUNNING":
            record.end("KILLED")
            tracker.write(record)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
