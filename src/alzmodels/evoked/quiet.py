"""MNE's messages name files, and file names identify people."""

from collections.abc import Iterator
from contextlib import contextmanager

import mne


@contextmanager
def quiet() -> Iterator[None]:
    """Silence MNE's log and warnings. Decorate a function with ``@quiet()``."""
    with mne.use_log_level("error"):
        yield
