"""MATLAB's values as pymatreader gives them, from files of any version."""

from typing import Any

import numpy as np

_MICROVOLTS_FROM = 0.01  # no EEG in volts varies by this much, and all EEG in microvolts does


def listed(value: Any) -> list[Any]:
    """A cell or vector of one element is read as the element."""
    return list(value) if isinstance(value, list) or np.ndim(value) else [value]


def records(struct: Any, field: str) -> list[dict[str, Any]]:
    """Return the elements of a struct array, or of a cell of structs. In each, ``field`` is one value."""
    if isinstance(struct, list):
        return [one for one in struct if isinstance(one, dict) and field in one]
    if not isinstance(struct, dict) or field not in struct:
        return []
    if not isinstance(struct[field], list):
        return [struct]
    return [dict(zip(struct, values, strict=True)) for values in zip(*struct.values(), strict=True)]


def subfields(struct: dict[str, Any], name: str) -> dict[str, Any]:
    """Return a nested struct, which may be absent or empty."""
    return struct[name] if isinstance(struct.get(name), dict) else {}


def text(value: Any) -> str:
    """Return a label that may be a string, a number or empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None or np.size(value) != 1:
        return ""
    return str(np.ravel(value)[0]).removesuffix(".0")


def number(value: Any, missing: float = np.nan) -> float:
    return float(np.ravel(value)[0]) if value is not None and np.size(value) and text(value) else missing


def volts_per_unit(eeg: np.ndarray) -> float:
    """Tell microvolts from volts, where a file does not say which its ``[..., time]`` EEG is in."""
    return 1e-6 if eeg.size and np.nanmedian(np.nanstd(eeg, axis=-1)) > _MICROVOLTS_FROM else 1.0
