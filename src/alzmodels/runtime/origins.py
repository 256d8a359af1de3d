"""What each stored result was made from, so that a run never starts in mid-pipeline from a stale one."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from alzmodels import __version__
from alzmodels.errors import UserError
from alzmodels.folders import OWNER_ONLY, RESULT, digest, read_ledger
from alzmodels.options import StudyOptions

_READ_BYTES = 10**7  # a larger file is known by its size and time, so that no run waits to read it


class Origin:
    """One run's settings, and every file that its results have named so far."""

    def __init__(self, settings: StudyOptions) -> None:
        self._settings = hashlib.sha256(f"{__version__}{settings.model_dump_json()}".encode()).hexdigest()
        self._files: dict[str, str] = {}
        self._note_files(settings)

    def stamp(self, folder: Path, result: Any, absent: bool) -> None:
        self._note_files(result)
        folder.parent.mkdir(parents=True, exist_ok=True)
        _stamp_of(folder).touch(OWNER_ONLY)  # recordings are often named after the person
        content = read_ledger(folder, RESULT)
        stamp = {"settings": self._settings, "files": self._files, "absent": absent, "content": content}
        _stamp_of(folder).write_text(json.dumps(stamp))

    def continue_from(self, name: str, folder: Path) -> None:
        """Refuse a result of other settings or inputs."""
        if difference := self._difference(name, folder):
            raise UserError(f"{difference}. Run the whole pipeline first.")

    def gave(self, folder: Path) -> bool:
        """Whether ``folder`` holds a result of these settings and inputs."""
        return not (is_absent(folder) or self._difference(folder.name, folder))

    def _difference(self, name: str, folder: Path) -> str | None:
        stamp = _read_stamp(folder)
        if stamp.get("settings") != self._settings:
            return f"'{name}' has not been made from these settings"
        self._note_files([Path(file) for file in stamp["files"]])
        if any(self._files[file] != then for file, then in stamp["files"].items()):
            return f"An input has changed since '{name}' was made"
        if not stamp["absent"] and stamp.get("content") != read_ledger(folder, RESULT):
            return f"'{name}' has been replaced or damaged since it was made"
        return None

    def _note_files(self, value: Any) -> None:
        for path in _paths_in(value):
            if str(path) not in self._files:
                self._files[str(path)] = _signature(path)


def remove_stamp(folder: Path) -> None:
    _stamp_of(folder).unlink(missing_ok=True)


def is_absent(folder: Path) -> bool:
    """Whether the last run had no such result. What the folder holds is then an earlier run's."""
    return bool(_read_stamp(folder).get("absent"))


def _stamp_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.origin")


def _read_stamp(folder: Path) -> dict[str, Any]:
    try:
        return json.loads(_stamp_of(folder).read_bytes())
    except (OSError, ValueError):
        return {}


def _signature(path: Path) -> str:
    if path.is_file() and path.stat().st_size < _READ_BYTES:
        return digest(path)
    files = sorted(file for file in (path, *path.rglob("*")) if file.is_file())
    statuses = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(statuses).encode()).hexdigest()


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths_in(item)
    elif isinstance(value, Mapping | BaseModel):
        yield from _paths_in(list(dict(value).values()))
    elif dataclasses.is_dataclass(value):
        yield from _paths_in([getattr(value, field.name) for field in dataclasses.fields(value)])
