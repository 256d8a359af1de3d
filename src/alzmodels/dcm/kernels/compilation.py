"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

# For functions that only compiled code calls.
compiled = register_jitable(error_model="numpy")
inlined = register_jitable(error_model="numpy", forceinline=True)


def source_digest(folder: Path) -> str:
    """Return a short digest of the Python files in a folder."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[
        :12
    ]


def entry_point(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel that Python calls, and cache it on disk.

    numba's cache notices edits to a kernel's own file only. The cache is named after the kernel,
    so a digest of this package in that name makes an edit to any file here compile it afresh.
    """
    kernel.__qualname__ += f"_{source_digest(Path(__file__).parent)}"
    return njit(cache=True, error_model="numpy", nogil=True)(kernel)
