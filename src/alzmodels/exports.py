"""A package's public names, each imported on first use, so that the graph is quick to build."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def from_stub(init_file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return a package's ``__getattr__``, ``__dir__`` and ``__all__``: what its ``__init__.pyi`` imports.

    lazy_loader does this too, but only for names from within the package.
    """
    stub = ast.parse(Path(init_file).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [line for line in stub.body if isinstance(line, ast.ImportFrom)]
    homes = {alias.name: str(line.module) for line in imports for alias in line.names}

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"There is no '{name}' here. The names are: {', '.join(homes)}.")
        return getattr(import_module(homes[name]), name)

    return get, lambda: list(homes), list(homes)
