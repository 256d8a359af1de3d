"""Counts in words, for pages and messages alike."""


def counted(count: int, one: str, several: str = "") -> str:
    """Return ``1 scan`` or ``2,400 scans``. Give ``several`` where it is more than an added s.

    The words may go on to their verb, as in ``counted(n, "scan has", "scans have")``.
    """
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"
