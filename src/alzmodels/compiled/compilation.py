"""How the kernels are compiled and cached."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import njit
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

# For functions that only compiled code calls.
compiled = register_jitable(error_model="numpy")
inlined = register_jitable(error_model="numpy", forceinline=True)

_LONGEST_WAIT_SECONDS = 60


def source_digest(module: str) -> str:
    """Return a short digest of a loaded module, and of the project's modules that it imports from."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = re.findall(r"^from (alzmodels\S*) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(source_digest, imported)]).encode()).hexdigest()[:12]


def entry_point(kernel: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a kernel that Python calls, with numba's ``options``, and cache it on disk.

    numba's cache notices edits to a kernel's own file only. The cache is named after the kernel,
    so a digest in that name makes an edit to anything that it imports compile it afresh.
    """
    if kernel is None:
        return partial(entry_point, **options)
    kernel.__qualname__ += f"_{source_digest(kernel.__module__)}"
    dispatcher = njit(cache=True, error_model="numpy", nogil=True, **options)(kernel)
    if hasattr(dispatcher, "stats"):  # NUMBA_DISABLE_JIT leaves the plain function
        folder = Path(dispatcher.stats.cache_path)
        dispatcher.compile = partial(_compile_once, dispatcher.compile, folder, kernel.__qualname__)
    return dispatcher


def _compile_once(compile_or_load: Callable[[Any], Any], cache: Path, name: str, signature: Any) -> Any:
    """Let one process compile a kernel while the others wait for it: all workers ask at the same moment."""

    def is_cached() -> bool:
        return any(cache.glob(f"*.{name}-*.nbc"))

    with global_compiler_lock, ExitStack() as turn:  # always in this order, so that threads cannot deadlock
        if not is_cached():
            with suppress(OSError, NotImplementedError):  # a long wait, or a disk without locks
                turn.enter_context(FileLock(cache / f"{name}.lock", timeout=_LONGEST_WAIT_SECONDS))
            if is_cached():
                turn.close()
        return compile_or_load(signature)
