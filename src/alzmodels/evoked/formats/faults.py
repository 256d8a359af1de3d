"""Says what is wrong with a file that cannot be read, without its name, which may be a person's."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import mne

from alzmodels.errors import InputError

# MNE reads what it can of a short FIF file, and only warns.
_CUT_SHORT_WARNING = "Invalid tag|FIF tag directory missing"
_MISSING_PART_WARNING = "Split raw file detected"
_CUT_SHORT = re.compile(
    f"{_CUT_SHORT_WARNING}|Incorrect number of samples|could not read bytes|truncated|ended before the end"
)
_PLACEHOLDERS = (b"version https://git-lfs", b"/annex/objects", b"../", b"<!doctype html", b"<html")
_PRIVATE = re.compile(r"""'[^']*'|"[^"]*"|\S*[/\\]\S*""")
_LONGEST_REASON = 160


def cut_short(what: str) -> InputError:
    return InputError(f"The file is {what}, but is truncated: it is shorter than it says. Copy it again.")


def lacks_companion(what: str, companion: str) -> InputError:
    return InputError(f"The file is {what}, but {companion} is not beside it. Keep the two together.")


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn a reader's failure into a message. ``what`` is the kind of file that ``path`` is taken for.

    MNE warns only at its warning level, where it may also log; so its log is shut meanwhile. Some of the
    libraries behind it print.
    """
    log = logging.getLogger("mne")
    log.addFilter(shut := logging.Filter("nothing"))
    try:
        _refuse_placeholder(path)
        with mne.use_log_level("warning"), warnings.catch_warnings(), redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", f"{_CUT_SHORT_WARNING}|{_MISSING_PART_WARNING}")
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # readers fail in every way on the wrong file
        raise _explain(error, path, what) from None
    finally:
        log.removeFilter(shut)


def _refuse_placeholder(path: Path) -> None:
    if not path.exists():
        raise InputError("The file does not exist, or is a link to content that has not been downloaded.")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(32).lower()
        if not start:
            raise InputError("The file is empty, so its copy was truncated. Copy it again.")
        if start.startswith(_PLACEHOLDERS):
            raise InputError("The file is a web page or a Git placeholder. Download the recording itself.")


def _explain(error: Exception, path: Path, what: str) -> InputError:
    message = str(error)
    if needed := re.search(r"pip install \S+", message):
        return InputError(f"The file is {what}, and MNE needs another package to read it: {needed[0]}")
    if isinstance(error, PermissionError):
        return InputError("The file, or one that it needs, cannot be opened. Check its permissions.")
    if _MISSING_PART_WARNING in message:
        return lacks_companion("part of a split FIF recording", "the next part")
    if isinstance(error, FileNotFoundError) or "could not find the following file" in message:
        suffix = re.search(r"\.(eeg|dat|vmrk|fdt|meg4|res4)\b", message)
        return lacks_companion(what, f"its {suffix[0]} file" if suffix else "a file that it needs")
    if isinstance(error, EOFError) or _CUT_SHORT.search(message):
        return cut_short(what)
    if isinstance(error, KeyError | AttributeError) and (field := re.search(r"'(\w+)'$", message)):
        return InputError(f"The file was taken for {what}, but lacks the field '{field[1]}'.")
    reason = _PRIVATE.sub("...", " ".join(message.split())).replace(path.name.partition(".")[0], "...")
    return InputError(
        f"The file could not be read as {what}. Its reader says: "
        f"{reason[:_LONGEST_REASON].rstrip('.') or type(error).__name__}."
    )
