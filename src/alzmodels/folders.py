"""Writing into folders that may also hold the user's files.

Each set of files that we write is listed, with its checksums, in a ledger called ``<kind>.sha256``. Only
listed and unchanged files are ever removed. Anything else that is in the way is moved aside.
"""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

logger = logging.getLogger(__name__)

SCRATCH_PREFIX = ".partial-"
OWNER_ONLY = 0o600
RESULT = "result"
"""The kind of a stored result's files."""
_LARGE_BYTES = 10**7
# It tells our ledger from a list of checksums that the user made. sha256sum skips it as a comment.
_LEDGER_HEADING = "# Written by alzmodels\n"
_LEDGER_LINE = re.compile(r"^([0-9a-f]{64})  (.+)$", re.MULTILINE)  # as sha256sum writes and checks it


@contextmanager
def own_folder(folder: Path, kind: str, *, private: bool = True) -> Iterator[Path]:
    """Yield an empty folder to write to. On success its files replace our earlier ``kind`` in ``folder``.

    Private files can be read by their owner alone.
    """
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=folder) as scratch_name:
            yield (scratch := Path(scratch_name))
            names = [file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file()]
            names.sort(key=lambda name: name.endswith(".html"))  # a page appears after what it describes
            names.append(write_ledger(scratch, kind, names).name)
            if private:
                for name in names:
                    (scratch / name).chmod(OWNER_ONLY)
            move_aside(folder, remove_own(folder, kind) + _in_the_way(scratch, folder, names))
            _move(scratch, folder, names)
    finally:
        if is_new:
            _remove_if_empty(folder)


def ledger_path(folder: Path, kind: str) -> Path:
    return folder / f"{kind}.sha256"


def write_ledger(folder: Path, kind: str, names: Iterable[str]) -> Path:
    lines = "".join(f"{digest(folder / name)}  {name}\n" for name in sorted(names))
    ledger_path(folder, kind).write_bytes((_LEDGER_HEADING + lines).encode())
    return ledger_path(folder, kind)


def read_ledger(folder: Path, kind: str) -> dict[str, str]:
    """Return the checksum of each file that we wrote, by its name."""
    lines = _LEDGER_LINE.findall(_ledger_text(folder, kind))
    return {
        name: checksum for checksum, name in lines if not Path(name).anchor and ".." not in Path(name).parts
    }


def _ledger_text(folder: Path, kind: str) -> str:
    """Empty unless the ledger is ours."""
    ledger = ledger_path(folder, kind)
    text = ledger.read_text("utf-8", errors="replace") if ledger.is_file() else ""
    return text if text.startswith(_LEDGER_HEADING) else ""


def own_files(folder: Path, kind: str) -> list[str]:
    """Return the files that we wrote and that are unchanged, their ledger last."""
    listed = read_ledger(folder, kind)
    unchanged = [
        name for name in listed if _is_plain_file(folder / name) and digest(folder / name) == listed[name]
    ]
    return [*unchanged, ledger_path(folder, kind).name] if _ledger_text(folder, kind) else []


def remove_own(folder: Path, kind: str) -> list[str]:
    """Remove our unchanged files. Return the names of those that were changed, and so are still there."""
    listed = read_ledger(folder, kind)
    _remove(folder, own_files(folder, kind))
    return [name for name in listed if (folder / name).exists()]


def _remove(folder: Path, ours: list[str]) -> None:
    for name in ours:
        (folder / name).unlink()
    for inner in sorted({parent for name in ours for parent in Path(name).parents[:-1]}, reverse=True):
        _remove_if_empty(folder / inner)


def move_own(folder: Path, kind: str, destination: Path | None) -> None:
    """Take our files out of ``folder``, to ``destination`` or else for good. Changed ones are moved aside."""
    ours = own_files(folder, kind)
    changed = [name for name in read_ledger(folder, kind) if name not in ours and (folder / name).exists()]
    if destination is None:
        _remove(folder, ours)
    else:
        move_aside(destination, remove_own(destination, kind) + _in_the_way(folder, destination, ours))
        _move(folder, destination, ours)
    move_aside(folder, changed)


def _in_the_way(source: Path, destination: Path, names: list[str]) -> list[str]:
    """A file with the very content that is about to be written loses nothing by it."""
    taken = [name for name in names if (destination / name).exists() or (destination / name).is_symlink()]
    return [
        name
        for name in taken
        if not (_is_plain_file(destination / name) and digest(destination / name) == digest(source / name))
    ]


def move_aside(folder: Path, names: list[str]) -> None:
    if names:
        aside = Path(mkdtemp(prefix=f"set_aside_{datetime.now():%Y-%m-%d}_", dir=folder))
        _move(folder, aside, list(dict.fromkeys(names)))
        logger.warning(
            "Files that were in the way, and were changed or not written by alzmodels, are in %s", aside
        )


def _move(source: Path, destination: Path, names: list[str]) -> None:
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, destination / name)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def fingerprint(paths: Iterable[Path]) -> str:
    """Return the SHA-256 of one file's content, or of the sorted digests of several files or folders."""
    files = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]
    digests = sorted(digest(file) for file in files if not file.is_dir())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def digest(path: Path) -> str:
    """Return a file's SHA-256. A large file is read only once while it stays the same."""
    status = path.stat()
    read = _read_digest if status.st_size > _LARGE_BYTES else _read_digest.__wrapped__
    return read(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=10_000)
def _read_digest(path: Path, *identity: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
