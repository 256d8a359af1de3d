"""Results on disk: a folder of JSON, NetCDF and Parquet, with a version and without pickle."""

import dataclasses
import hashlib
import io
import json
import math
import shutil
import types
import typing
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
import pandas as pd
from pydantic import BaseModel

from alzmodels import __version__
from alzmodels.errors import InputError

FORMAT_VERSION = 1

_INDEX, _ARRAYS = "result.json", "arrays.nc"
_MADE_FROM: dict[type, tuple[type, ...]] = {dict: (Mapping, BaseModel), list: (list, tuple), str: (str, Path)}
Stored = TypeVar("Stored")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or folder to. It takes the place of ``path`` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    workspace = path.with_name(f".partial-{uuid.uuid4().hex}")
    workspace.mkdir()
    partial = workspace / path.name
    try:
        yield partial
        if partial.is_dir() and path.is_dir():
            path.rename(workspace / f"{path.name}.replaced")
        partial.replace(path)
    finally:
        shutil.rmtree(workspace)


def fingerprint(paths: Iterable[Path]) -> str:
    """Return the SHA-256 of one file's content, or of the sorted digests of several files or folders."""
    files = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]
    digests = sorted(_digest(file) for file in files if not file.is_dir())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save(result: object, folder: Path | str) -> None:
    """Store a dataclass of scalars, arrays, frames, settings and containers of these."""
    from h5netcdf import File

    with atomic_path(Path(folder)) as partial:
        partial.mkdir()
        writer = _Writer(partial)
        index = {"format_version": FORMAT_VERSION, "alzmodels": __version__, "result": writer.encode(result)}
        (partial / _INDEX).write_text(json.dumps(index, allow_nan=False), encoding="utf-8")
        # Built in memory, because HDF5 can crash the process when the disk fills under it.
        with File(netcdf := io.BytesIO(), "w") as file:
            for dtype, arrays in writer.arrays.items():
                values = np.concatenate(arrays)
                file.dimensions[f"{dtype}_index"] = values.size
                file.create_variable(dtype, (f"{dtype}_index",), data=values)
        (partial / _ARRAYS).write_bytes(netcdf.getbuffer())


@overload
def load(folder: Path | str, result_type: type[Stored]) -> Stored: ...
@overload
def load(folder: Path | str, result_type: Any = Any) -> Any: ...
def load(folder: Path | str, result_type: Any = Any) -> Any:
    """Read a stored result as ``result_type``, or as nested dictionaries when no type is given."""
    from h5netcdf import File

    folder = Path(folder)
    try:
        index = json.loads((folder / _INDEX).read_text(encoding="utf-8"))
        if index["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by alzmodels {index['alzmodels']}. Upgrade to read it.")
        with File(folder / _ARRAYS, "r") as file:
            pools = {dtype: variable[:] for dtype, variable in file.variables.items()}
        return _Reader(folder, pools).decode(index["result"], result_type)
    except (OSError, json.JSONDecodeError) as error:
        raise InputError(f"{folder} is not a whole stored result. Run the step that writes it.") from error


class _Writer:
    """Turns a result into JSON. Arrays of one type are laid end to end, as a result may hold thousands."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arrays: dict[str, list[np.ndarray]] = {}
        self.sizes: dict[str, int] = {}
        self.frames = 0

    def encode(self, value: Any) -> Any:
        match value:
            case np.generic():
                return self.encode(value.item())
            case float() if not math.isfinite(value):
                return {"$float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case Path():
                return str(value)
            case bytes():
                return {"$bytes": self._encode_array(np.frombuffer(value, np.uint8))}
            case np.ndarray():
                return self._encode_array(value)
            case pd.DataFrame():
                self.frames += 1
                value.to_parquet(self.folder / f"table_{self.frames}.parquet", index=True)
                return {"$table": self.frames}
            case BaseModel():
                return self.encode(value.model_dump(mode="json", by_alias=True))
            case tuple() | list():
                return [self.encode(item) for item in value]
            case Mapping() if all(isinstance(key, str) for key in value):
                # Keys may be users' labels, so a doubled "$" keeps them apart from the markers above.
                return {"$" * key.startswith("$") + key: self.encode(item) for key, item in value.items()}
            case _ if dataclasses.is_dataclass(value):
                fields = dataclasses.fields(value)
                return {field.name: self.encode(getattr(value, field.name)) for field in fields if field.init}
        raise TypeError(f"A {type(value).__name__} cannot be stored.")

    def _encode_array(self, array: np.ndarray) -> dict[str, Any]:
        described = {"shape": array.shape, "dtype": array.dtype.str}
        if array.dtype.kind in "UO" or not array.size:
            return {"$items": self.encode(array.ravel().tolist()), **described}
        flat = array.ravel()
        if array.dtype.kind not in "fiu":  # NetCDF has no booleans, dates or complex numbers
            flat = flat.view(np.uint8)
        pool = flat.dtype.name
        start = self.sizes.get(pool, 0)
        self.arrays.setdefault(pool, []).append(flat)
        self.sizes[pool] = start + flat.size
        return {"$array": [pool, start, start + flat.size], **described}


@dataclasses.dataclass
class _Reader:
    """Rebuilds a result. The stored tree holds no class names, so type hints say what each part is."""

    folder: Path
    pools: dict[str, np.ndarray]

    def decode(self, node: Any, hint: Any) -> Any:
        match node:
            case None:
                return None
            case {"$float": text}:
                return float(text)
            case {"$bytes": array}:
                return self.decode(array, Any).tobytes()
            case {"$table": number}:
                return pd.read_parquet(self.folder / f"table_{int(number)}.parquet")
            case {"$items": items, "shape": shape, "dtype": dtype}:
                return np.array(self.decode(items, Any), dtype=dtype).reshape(shape)
            case {"$array": [pool, start, stop], "shape": shape, "dtype": dtype}:
                return self.pools[pool][start:stop].copy().view(dtype).reshape(shape)
        hint = _choose(hint, node)
        if isinstance(node, list) and (dataclasses.is_dataclass(hint) or hint is pd.DataFrame):
            return self.decode(next(iter(node), None), hint)  # an optional result was a list of one or none
        if isinstance(node, dict):
            return self._decode_mapping(node, hint)
        if isinstance(node, list):
            return self._decode_sequence(node, hint)
        return Path(node) if hint is Path else node

    def _decode_mapping(self, node: dict[str, Any], hint: Any) -> Any:
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            hints = typing.get_type_hints(hint)
            return hint(**{name: self.decode(item, hints[name]) for name, item in node.items()})
        item_hint = typing.get_args(hint)[-1] if typing.get_args(hint) else Any
        items = {key.removeprefix("$"): self.decode(item, item_hint) for key, item in node.items()}
        return hint.model_validate(items) if isinstance(hint, type) and issubclass(hint, BaseModel) else items

    def _decode_sequence(self, node: list[Any], hint: Any) -> Any:
        if hasattr(hint, "_fields"):
            return hint(*map(self.decode, node, typing.get_type_hints(hint).values()))
        is_tuple, hints = (typing.get_origin(hint) or hint) is tuple, typing.get_args(hint) or (Any, ...)
        if not is_tuple or hints[-1] is Ellipsis:
            hints = hints[:1] * len(node)
        items = [self.decode(item, item_hint) for item, item_hint in zip(node, hints, strict=True)]
        return tuple(items) if is_tuple else items


def _choose(hint: Any, node: Any) -> Any:
    """Return the member of a union that ``node`` was made from."""
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return hint
    members = [member for member in typing.get_args(hint) if member is not type(None)]

    def fits(member: Any) -> bool:
        kind = typing.get_origin(member) or member
        if dataclasses.is_dataclass(kind):
            return isinstance(node, dict) and set(node) <= {field.name for field in dataclasses.fields(kind)}
        made_from = _MADE_FROM.get(type(node), ())
        return kind is Sequence or (isinstance(kind, type) and issubclass(kind, made_from))

    return next(filter(fits, members), members[0])
