"""What a result was made with: settings and library versions."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from alzmodels import __version__
from alzmodels.options import Options
from alzmodels.suffixes import TABLE_SUFFIXES, table_suffix

FORMAT_VERSION = 2
"""The version of a report folder's files and of the names in an MLflow run."""

_LIBRARIES = (
    *("numpy", "scipy", "pandas", "numba", "pymc", "nutpie", "scikit-learn", "tensorflow"),
    *("lime", "statsmodels", "mne", "kedro", "dask", "mlflow"),
)


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"alzmodels": __version__, "python": platform.python_version(), **libraries}


def all_settings(settings: Options) -> dict[str, str]:
    """Return every setting as text, by its dotted name."""
    return {name: _as_text(value) for name, value in _flatten(settings.model_dump())}


def shareable_settings(settings: Options) -> dict[str, str]:
    """Like `all_settings`, without the paths of recordings, which are often named after the person."""
    return all_settings(settings) | {
        name: "(a file; see its fingerprint)"
        for name, value in _flatten(settings.model_dump())
        if isinstance(value, Path) and table_suffix(value) not in TABLE_SUFFIXES
    }


def _flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _as_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_as_text, value))}]"
    return "unset" if value is None else str(value)
