"""Numbers and intervals in words, the same way on every page."""

import math
import re
from collections.abc import Sequence


def number(value: float, style: str | None = None) -> str:
    """Return three significant digits, or all the digits before the point, unless ``style`` says how."""
    if not math.isfinite(value):
        return "unknown"
    text = format(value, style or (",.0f" if 100 <= abs(value) < 1e7 else "#.3g")).rstrip(".")
    return text.removeprefix("-") if re.fullmatch(r"-[0.]+%?", text) and "+" not in (style or "") else text


def with_interval(
    estimate: float, lower: float, upper: float, style: str | None = None, unit: str = ""
) -> str:
    """Return ``0.52 (0.10 to 0.78)``. ``style`` is a format such as ``.0%`` or ``+.2f``."""
    return (
        f"{number(estimate, style)} {unit}".rstrip() + f" ({number(lower, style)} to {number(upper, style)})"
    )


def decimals_for(size: float) -> str:
    """Return the format that gives ``size`` two significant digits, for values that are read beside it."""
    return f",.{max(1 - math.floor(math.log10(size)), 0)}f" if 0 < size < math.inf else ".2f"


def p_value(value: float) -> str:
    """Return ``0.034`` or ``< 0.001``, for a table's cell. It is empty where there was no test."""
    return "" if math.isnan(value) else "< 0.001" if value < 0.001 else f"{value:#.2g}"


def p_words(value: float) -> str:
    """Return ``p = 0.034`` or ``p < 0.001``."""
    return f"p {p_value(value)}" if value < 0.001 else f"p = {p_value(value) or 'unknown'}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Return ``a, b and c``."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
