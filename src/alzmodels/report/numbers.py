"""Numbers and intervals in words, the same way on every page."""

import math
from collections.abc import Sequence


def number(value: float, style: str | None = None) -> str:
    """Return three significant digits, or all the digits before the point, unless ``style`` says how."""
    if not math.isfinite(value):
        return "unknown"
    return format(value, style or (",.0f" if 100 <= abs(value) < 1e7 else "#.3g")).rstrip(".")


def with_interval(
    estimate: float, lower: float, upper: float, style: str | None = None, unit: str = ""
) -> str:
    """Return ``0.52 (0.10 to 0.78)``. ``style`` is a format such as ``.0%`` or ``+.2f``."""
    return (
        f"{number(estimate, style)} {unit}".rstrip() + f" ({number(lower, style)} to {number(upper, style)})"
    )


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Return ``a, b and c``."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
