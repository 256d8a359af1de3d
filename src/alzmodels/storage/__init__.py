"""Results on disk: a folder of JSON, NetCDF and Parquet, with a version and checksums, and without pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar, overload

from alzmodels import __version__
from alzmodels.errors import InputError
from alzmodels.folders import RESULT, ledger_path, move_aside, own_folder, read_ledger
from alzmodels.storage.encoding import ARRAYS, Decoder, Encoder
from alzmodels.storage.typed import FORMAT_VERSION, rebuild

_INDEX, _POSTERIOR = "result.json", "posterior.nc"
Stored = TypeVar("Stored")


def save(result: Any, folder: Path | str) -> None:
    """Store a dataclass of scalars, arrays, frames, settings and containers of these.

    Only an earlier result in ``folder`` is replaced, and only its owner can read the new one. A result that
    has a ``to_datatree`` method also gets ``posterior.nc``, for ArviZ.
    """
    folder, encoder = Path(folder).expanduser(), Encoder()
    index = {"format_version": FORMAT_VERSION, "alzmodels": __version__, "result": encoder.encode(result)}
    files = {_INDEX: json.dumps(index, allow_nan=False).encode(), **encoder.files()}
    if hasattr(result, "to_datatree"):
        files[_POSTERIOR] = result.to_datatree().to_netcdf(engine="h5netcdf")
    with own_folder(folder, RESULT) as scratch:
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        move_aside(folder, format_1_files(folder))  # with no checksums, they may have been changed


@overload
def load(folder: Path | str, result_type: type[Stored]) -> Stored: ...
@overload
def load(folder: Path | str, result_type: Any = Any) -> Any: ...
def load(folder: Path | str, result_type: Any = Any) -> Any:
    """Read a stored result as ``result_type``, or as nested dictionaries when no type is given.

    Raises
    ------
    InputError
        If any file is missing or damaged, or was written by a later release.
    """
    folder = Path(folder).expanduser()
    try:
        checked = ledger_path(folder, RESULT).exists()
        if not (checked or (folder / _INDEX).exists() or (folder / ARRAYS).exists()):
            raise InputError(
                f"{folder} is not a stored result. Name the folder that holds {_INDEX}: "
                "in a kept run, that is one of those in results/."
            )
        read = _checked_files(folder).__getitem__ if checked else lambda name: (folder / name).read_bytes()
        index = json.loads(read(_INDEX))
        version = index["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{folder} was written by alzmodels {index['alzmodels']}. Upgrade to read it.")
        if version > 1 and not checked:
            raise FileNotFoundError(ledger_path(folder, RESULT))
        tree = Decoder(read).decode(index["result"])
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{folder} can be read only by its owner. Ask them for a copy.") from error
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{folder} is not a whole stored result: a file is missing or damaged. "
            "Copy the whole folder again, or run the step that writes it."
        ) from error
    return rebuild(tree, result_type, version)


def _checked_files(folder: Path) -> dict[str, bytes]:
    files = {}
    for name, checksum in read_ledger(folder, RESULT).items():
        files[name] = (folder / name).read_bytes()
        if hashlib.sha256(files[name]).hexdigest() != checksum:
            raise InputError(
                f"{folder / name} is damaged: it has changed since it was stored. "
                "Restore the folder from a copy, or run the step that writes it."
            )
    return files


def format_1_files(folder: Path) -> list[str]:
    """Return the files of a result that was stored without checksums, if ``folder`` holds one."""
    if ledger_path(folder, RESULT).exists() or not (
        (folder / _INDEX).exists() and (folder / ARRAYS).exists()
    ):
        return []
    others = [*folder.glob("table_[0-9]*.parquet"), *folder.glob("made_from.txt")]
    return [_INDEX, ARRAYS, *(path.name for path in others)]
