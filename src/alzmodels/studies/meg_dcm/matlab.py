"""MATLAB's variables of any version, with their fields in order and their shapes whole.

SPM lists a model's parameters in the order of a struct's fields. pymatreader keeps neither that order in a
v7.3 file nor any shape, so fits are read through SciPy and h5py.

A struct is a mapping, a cell or struct array is an array of objects, text is a string (a column of them, if
it has several rows), numbers are a dense array, and anything else is None.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque, MatReadError, matfile_version
from scipy.sparse import csc_array, issparse

from alzmodels.errors import InputError

_HEADER_BYTES = 128
_NUMBERS = ("double", "single", "logical", "int", "uint")


class Struct(Mapping[str, Any]):
    """Fields that are read when asked for, as a whole fit holds megabytes that are not needed."""

    def __init__(self, names: Sequence[str], read: Callable[[str], Any]) -> None:
        self._names, self._read = names, cache(read)

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        with _explained():
            return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def open_variables(path: Path) -> Iterator[Struct]:
    """Yield a file's variables. An error completes the sentence "The file ..."."""
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
    except OSError as error:
        raise InputError(f"cannot be opened ({error.strerror}).") from None
    if header.startswith((b"# Created by Octave", b"Octave-1")):
        raise InputError("is in Octave's own format. In Octave, save it with '-v7'.")
    if header.startswith(b"version https://git-lfs"):
        raise InputError("is a Git LFS pointer, and not the file itself. Run 'git lfs pull'.")
    if len(header) < _HEADER_BYTES and header.startswith(b"MATLAB"[: len(header)]):
        raise InputError("is empty or cut short. Copy it again.")
    if header[-2:] not in (b"IM", b"MI"):
        raise InputError("is not a MATLAB file, though its name ends in .mat.")
    with _explained():
        hdf5 = h5py.File(path) if matfile_version(str(path))[0] == 2 else None
        names = [name for name, *_ in whosmat(str(path))] if hdf5 is None else list(hdf5)
    names = [name for name in names if name[0].isalpha()]
    if hdf5 is None:
        yield Struct(names, lambda name: _from_scipy(loadmat(str(path), variable_names=[name])[name]))
        return
    with hdf5:
        yield Struct(names, lambda name: _from_hdf5(hdf5[name]))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (MatReadError, OSError, ValueError, TypeError, LookupError, zlib.error):
        raise InputError("is a MATLAB file that is damaged or cut short. Copy it again.") from None


def _from_scipy(value: Any) -> Any:
    if issparse(value):
        return value.toarray()
    if isinstance(value, MatlabFunction | MatlabObject | MatlabOpaque) or not isinstance(value, np.ndarray):
        return None
    if value.dtype.kind == "U":
        return _text(value.ravel().tolist())
    if names := value.dtype.names:
        structs = _each(value, lambda one: Struct(names, lambda name: _from_scipy(one[name])))
        return structs.item() if structs.size == 1 else structs
    return _each(value, _from_scipy) if value.dtype == object else value


def _from_hdf5(node: h5py.Group | h5py.Dataset) -> Any:
    """HDF5 holds every array transposed."""
    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if "MATLAB_empty" in node.attrs:
        return np.empty((0, 0))
    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][()].astype(int)
        values, rows = (node[name][()] if name in node else np.empty(0, int) for name in ("data", "ir"))
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        return csc_array((values, rows.astype(int), starts), shape).toarray()
    if kind == "struct":
        return _hdf5_struct(node)
    if kind == "cell":
        return _each(node[()].T, lambda reference: _from_hdf5(node.file[reference]))
    if kind == "char":
        codes = np.atleast_2d(node[()].T)
        return _text(["".join(map(chr, row.flat)) for row in codes])
    return np.atleast_2d(node[()].T) if kind.startswith(_NUMBERS) else None


def _hdf5_struct(group: h5py.Group) -> Struct | np.ndarray:
    """MATLAB lists the fields of any struct that has several. In an array, each holds bare references."""
    listed = [name.tobytes().decode() for name in group.attrs.get("MATLAB_fields", ())]
    names = [name for name in dict.fromkeys([*listed, *group]) if name in group]
    if not names or "MATLAB_class" in group[names[0]].attrs:
        return Struct(names, lambda name: _from_hdf5(group[name]))
    shape = group[names[0]].shape
    return _each(
        np.arange(np.prod(shape)).reshape(shape).T,
        lambda index: Struct(names, lambda name: _from_hdf5(group.file[group[name][()].flat[index]])),
    )


def _text(rows: Sequence[str]) -> str | np.ndarray:
    if len(rows) <= 1:
        return "".join(rows)
    return np.array([row.rstrip() for row in rows], object)[:, None]


def _each(array: np.ndarray, convert: Callable[[Any], Any]) -> np.ndarray:
    converted = np.empty(array.shape, object)
    for index in np.ndindex(array.shape):
        converted[index] = convert(array[index])
    return converted
