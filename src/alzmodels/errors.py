"""Errors that the user can mend. They are shown without a traceback; defects keep theirs."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Something outside the program is wrong, and the message says how to mend it."""


class InputError(UserError, ValueError):
    """A file or a setting is wrong.

    The message names the file, column and row, what was expected, and the fix. It holds no
    participant's identifier or values, because it reaches logs.
    """


def suggest(name: str, known: Iterable[str], *, list_all: bool = True) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    by_lower_case = {option.lower(): option for option in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    options = list(by_lower_case.values())
    if not (list_all and options):
        return ""
    return f"Choose from: {', '.join(options[:20])}{', ...' if len(options) > 20 else '.'}"
