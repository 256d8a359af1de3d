"""MNE's messages name files, and file names identify people."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import mne


@contextmanager
def quiet() -> Iterator[None]:
    """Silence MNE's log and warnings, and its readers' prints. Decorate a function with ``@quiet()``."""
    with mne.use_log_level("error"), redirect_stdout(io.StringIO()):
        yield
