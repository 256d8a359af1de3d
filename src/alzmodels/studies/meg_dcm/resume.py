"""Results kept recording by recording, so that an interrupted or changed study redoes only what it must."""

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, get_type_hints

import mne
import numpy as np
from pydantic import BaseModel

from alzmodels import __version__, compiled, storage
from alzmodels.errors import InputError
from alzmodels.folders import fingerprint
from alzmodels.parallel import Mapper

Job = TypeVar("Job")
Result = TypeVar("Result")

_LIBRARIES = ("numpy", "scipy", "numba", "mne", "mne-bids", "pymatreader", "scikit-learn")


def resumable_map(
    task: Callable[[Job], Result],
    jobs: Sequence[Job],
    science: Sequence[ModuleType],
    folder: Path,
    mapper: Mapper = map,
) -> list[Result]:
    """Return ``task`` of each job, running only the jobs whose results are not whole in ``folder``.

    A result is filed under everything that it depends on: the job's arrays and settings, the content
    (not the name) of each file in it, the source of ``task`` and of the ``science`` packages, and the
    libraries' versions. So a job must hold all that the task reads.
    """
    sources = [Path(inspect.getfile(task))]
    for package in (compiled, *science):
        sources += sorted(Path(inspect.getfile(package)).parent.rglob("*.py"))
    code = _digest([__version__, [version(library) for library in _LIBRARIES], sources])
    places = [folder / _digest([code, job])[:32] for job in jobs]
    result_type = get_type_hints(task)["return"]
    results = {}
    for place in filter(Path.exists, places):
        with suppress(InputError):  # damaged, and it can be made again
            results[place] = storage.load(place, result_type)
    due = {place: job for place, job in zip(places, jobs, strict=True) if place not in results}
    for place, result in zip(due, mapper(task, list(due.values())), strict=True):
        storage.save(result, place)
        results[place] = result
    return [results[place] for place in places]


def _digest(value: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(b"%d:%b" % (len(part), part))
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    match value:
        case np.ndarray():
            yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
        case Path():
            yield fingerprint([value]).encode()
        case BaseModel():
            yield from _parts(dict(value))
        case mne.Info():  # its geometry: the rest is history, which no result depends on
            yield from _parts([value[key] for key in ("chs", "dev_head_t", "dig", "projs", "comps")])
        case Mapping():
            yield from _parts(list(value.items()))
        case list() | tuple():
            yield b"["
            for item in value:
                yield from _parts(item)
            yield b"]"
        case None | str() | int() | float() | np.generic():
            yield repr(value).encode()
        case _:
            yield from _parts([getattr(value, field.name) for field in dataclasses.fields(value)])
