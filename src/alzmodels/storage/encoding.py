"""A result as a JSON tree whose arrays and frames stand in files beside it, and back."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from pydantic import BaseModel

ARRAYS = "arrays.nc"

_LONGEST_NAME = 120
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."  # NetCDF-4's own marker


@dataclasses.dataclass
class _Variable:
    """The like arrays at one place in the tree: one, or one for each item of a list."""

    name: str
    arrays: list[np.ndarray]


class Encoder:
    """Arrays and frames are named after their place in the tree, such as ``fit.posterior.mean``."""

    def __init__(self) -> None:
        self._variables: dict[tuple[str, tuple[int, ...], np.dtype], _Variable] = {}
        self._tables: dict[str, bytes] = {}
        self._uses: Counter[str] = Counter()

    def encode(self, value: Any, place: str = "") -> Any:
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
                return {"$bytes": self._encode_array(np.frombuffer(value, np.uint8), place)}
            case np.ndarray():
                return self._encode_array(value, place)
            case pd.DataFrame():
                name = f"{self._new_name(place or 'table')}.parquet"
                self._tables[name] = value.to_parquet(index=True)
                return {"$table": name}
            case BaseModel():
                return self.encode(value.model_dump(mode="json", by_alias=True))
            case tuple() | list():
                return [self.encode(item, place) for item in value]
            case Mapping() if all(isinstance(key, str) for key in value):
                # Keys may be users' labels, so a doubled "$" keeps them apart from the markers above.
                return {
                    "$" * key.startswith("$") + key: self.encode(item, f"{place}.{key}")
                    for key, item in value.items()
                }
            case _ if dataclasses.is_dataclass(value):
                names = [field.name for field in dataclasses.fields(value) if field.init]
                return {name: self.encode(getattr(value, name), f"{place}.{name}") for name in names}
        raise TypeError(f"A {type(value).__name__} cannot be stored.")

    def _encode_array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        described = {"shape": array.shape, "dtype": array.dtype.str}
        if array.dtype.kind in "UO" or not array.size:
            return {"$items": self.encode(array.ravel().tolist(), place), **described}
        if array.dtype.kind not in "fiu":  # NetCDF has no booleans, dates or complex numbers
            as_numbers: Any = {"b": np.uint8, "c": array.real.dtype}.get(array.dtype.kind, np.int64)
            array = np.ascontiguousarray(array).view(as_numbers)
        key = (place, array.shape, array.dtype)
        if key not in self._variables:
            self._variables[key] = _Variable(self._new_name(place or "values"), [])
        variable = self._variables[key]
        variable.arrays.append(array)
        return {"$variable": variable.name, "item": len(variable.arrays) - 1, **described}

    def _new_name(self, place: str) -> str:
        name = re.sub(r"[^\w.]", "_", place, flags=re.ASCII).strip(".")[:_LONGEST_NAME] or "_"
        self._uses[name.lower()] += 1
        uses = self._uses[name.lower()]
        return name if uses == 1 else f"{name}-{uses}"

    def files(self) -> dict[str, Any]:
        """Return the content of each file that the tree refers to."""
        # In memory, because HDF5 can crash the process when the disk fills under it. h5py writes these
        # variables ten times faster than h5netcdf does.
        with h5py.File(netcdf := BytesIO(), "w", track_order=True) as file:
            for variable in self._variables.values():
                values = np.stack(variable.arrays) if len(variable.arrays) > 1 else variable.arrays[0]
                dataset = file.create_dataset(variable.name, data=values)
                for axis, size in enumerate(values.shape):
                    if (dimension := f"axis {axis} of {size}") not in file:
                        file.create_dataset(dimension, (size,), "f4").make_scale(
                            f"{_BARE_DIMENSION}{size:10}"
                        )
                    h5py.h5ds.attach_scale(dataset.id, file[dimension].id, axis)
        return {ARRAYS: netcdf.getbuffer(), **self._tables}


class Decoder:
    """Gives nested dictionaries, lists, arrays and frames. ``read`` returns a file's content by its name."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read

    @cached_property
    def _variables(self) -> dict[str, np.ndarray]:
        with h5py.File(BytesIO(self._read(ARRAYS))) as file:
            return {name: np.ravel(dataset[()]) for name, dataset in file.items() if not dataset.is_scale}

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"$float": text}:
                return float(text)
            case {"$bytes": array}:
                return self.decode(array).tobytes()
            case {"$table": name}:
                file = f"table_{name}.parquet" if isinstance(name, int) else name  # format 1 numbered them
                return pd.read_parquet(BytesIO(self._read(file)))
            case {"$items": items, "shape": shape, "dtype": dtype}:
                return np.array(self.decode(items), dtype=dtype).reshape(shape)
            case {"$variable": name, "item": item, "shape": shape, "dtype": dtype}:
                return self._variables[name].view(dtype).reshape(-1, *shape)[item, ...].copy()
            case {
                "$array": [name, start, stop],
                "shape": shape,
                "dtype": dtype,
            }:  # format 1 joined them by type
                return self._variables[name][start:stop].copy().view(dtype).reshape(shape)
            case dict():
                return {key.removeprefix("$"): self.decode(item) for key, item in node.items()}
        return node
