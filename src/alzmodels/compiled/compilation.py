"""How the kernels are compiled and cached."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

# For functions that only compiled code calls.
compiled = register_jitable(error_model="numpy")
inlined = register_jitable(error_model="numpy", forceinline=True)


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
    return njit(cache=True, error_model="numpy", nogil=True, **options)(kernel)
