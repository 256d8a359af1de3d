"""First-level fits that SPM saved, as DCM or GCM .mat files, so that a lab can start with the fits it has."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.errors import InputError, suggest
from alzmodels.plurals import counted
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.matlab import Struct, open_variables
from alzmodels.studies.meg_dcm.spm_parameters import FittedModel, unpack

_USUAL_NAMES = ("GCM", "DCM")
_GROUP_RESULTS = ("PEB", "BMA", "BMR", "BMS")
_RECORDING_NAMES = ("D", "EEG", "ALLEEG", "ERP")
_ONE_KIND = "List either recordings or SPM's saved fits, not both."

Blame = Callable[[int, str], InputError]
"""Makes the error for a problem with the recording at a position."""


@dataclass(frozen=True)
class SavedFit:
    """The posterior over the free parameters, which is None where SPM's fit failed."""

    posterior: Gaussian | None
    free_energy: float


@dataclass(frozen=True)
class SavedFits:
    """Fits of one model. Parameters keep SPM's names, such as ``B{1}(2,1)``.

    In the paper's model, ``Mg`` and ``T`` take this package's names, such as ``blockade:left_ipc``.
    ``labels`` put the others in words, with the sources' names. ``files`` are those that a GCM only names.
    """

    prior: Gaussian
    fits: tuple[SavedFit, ...]
    labels: dict[str, str] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def recordings(self) -> pd.DataFrame:
        """Return one row for each fit: whether it is usable, its free energy, and any blockades."""
        rows = []
        for fit in self.fits:
            row = {"converged": fit.posterior is not None, "free_energy": fit.free_energy}
            if (posterior := fit.posterior) is not None:
                for name, mean, sd in zip(posterior.names, posterior.mean, posterior.sd, strict=True):
                    if name.startswith("blockade:"):
                        row |= {name: mean, name.replace(":", "_sd:", 1): sd}
            rows.append(row)
        return pd.DataFrame(rows)


def read_saved_fits(manifest: Manifest) -> SavedFits | None:
    """Return the fits that SPM saved, if the manifest names these and not recordings."""
    files = [entry.runs[0] for entry in manifest.entries]
    first = next((path for path in files if path.suffix.lower() == ".mat"), None)
    if first is None or not holds_spm_fits(first):
        return None
    for entry in manifest.entries:
        if entry.runs[0].suffix.lower() != ".mat":
            raise manifest.error(entry, _ONE_KIND)
        if len(entry.runs) > 1:
            raise manifest.error(entry, "A later row is a duplicate of this participant and session.")
    cells = manifest.recordings.reindex(columns=["gcm_row", "gcm_column", "gcm_variable"])
    return read_spm_fits(
        files,
        cells["gcm_row"].tolist(),
        cells["gcm_column"].tolist(),
        cells["gcm_variable"].tolist(),
        blame=lambda position, problem: manifest.error(manifest.entries[position], problem),
    )


def holds_spm_fits(path: Path) -> bool:
    """Tell a .mat file of SPM's models, or of its group results, from any other file."""
    if path.suffix.lower() != ".mat":
        return False
    try:
        with open_variables(path) as variables:
            if any(name in variables for name in (*_USUAL_NAMES, *_GROUP_RESULTS)):
                return True
            if any(name in variables for name in _RECORDING_NAMES):
                return False
            return _is_model(variables) or any(map(_holds_models, variables.values()))
    except InputError:
        return False  # the reader of recordings says what is wrong with it


def read_spm_fits(
    files: Sequence[Path],
    gcm_rows: Sequence[float] | None = None,
    gcm_columns: Sequence[float] | None = None,
    variables: Sequence[object] | None = None,
    blame: Blame = lambda position, problem: InputError(f"Recording {position + 1}: {problem}"),
) -> SavedFits:
    """Read one fit for each entry of ``files``.

    A GCM file is named once for each of its rows, whose first column is the full model. Its rows are taken in
    order, unless ``gcm_rows`` gives each entry's row, counting from 1. A GCM of one row may list people too.
    """
    wanted = pd.DataFrame({"file": files, "row": gcm_rows, "column": gcm_columns, "variable": variables})
    wanted = wanted.astype({"row": float, "column": float})
    models: dict[int, FittedModel | None] = {}
    named: dict[Path, int] = {}
    for (path, variable), own in wanted.groupby(["file", "variable"], sort=False, dropna=False):
        with _blamed(blame, own.index[0]), open_variables(path) as saved:
            cells = _cells(saved, variable if isinstance(variable, str) else None)
            for position, cell in _chosen(cells, own, len(files), blame).items():
                with _blamed(blame, position):
                    if isinstance(cell, str) and cell:
                        file = _locate(cell, path)
                        if named.setdefault(file, position) != position:
                            raise InputError(
                                "is a list of file names, and two of them lead to the same file."
                            )
                        models[position] = _named_model(file)
                    else:
                        models[position] = _model(cell)
    return _gather([models[position] for position in range(len(files))], tuple(named), blame)


class _Blamed(InputError):
    """An error that already says which recording it is about."""


@contextmanager
def _blamed(blame: Blame, position: int) -> Iterator[None]:
    try:
        yield
    except _Blamed:
        raise
    except InputError as error:
        raise _Blamed(str(blame(position, f"The file {error}"))) from None


def _is_model(value: Any) -> bool:
    return isinstance(value, Mapping) and ("Ep" in value or "Sname" in value)


def _holds_models(value: Any) -> bool:
    """Whether a variable is a model, an array of them, or a list of their files."""
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(map(_holds_models, value.flat))
    return _is_model(value) or (isinstance(value, str) and value.lower().endswith(".mat"))


def _cells(variables: Struct, name: str | None) -> np.ndarray:
    """Return the file's fits, or the names of their files, as ``[person, model]``."""
    if name is not None and name not in variables:
        raise InputError(f"has no such variable as gcm_variable names. {suggest(name, variables)}")
    names = [name] if name else [one for one in _USUAL_NAMES if one in variables][:1]
    if not names and _is_model(variables):  # saved field by field
        return _as_cells(variables)
    names = names or [one for one in variables if one not in _GROUP_RESULTS and _holds_models(variables[one])]
    if len(names) > 1:
        raise InputError(f"holds fits in {', '.join(names)}. Name one in a manifest column gcm_variable.")
    if names:
        return _as_cells(variables[names[0]])
    if any(one in variables for one in _GROUP_RESULTS):
        raise _group_result()
    raise InputError(f"holds no DCM or GCM. {_ONE_KIND}")


def _as_cells(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        return value.reshape(len(value), -1, order="F")
    cells = np.empty((1, 1), object)
    cells[0, 0] = value
    return cells


def _group_result() -> InputError:
    return InputError(
        "holds a group result (PEB or BMA). Name the GCM or the DCM files that it was made from."
    )


def _chosen(cells: np.ndarray, wanted: pd.DataFrame, n_recordings: int, blame: Blame) -> dict[int, Any]:
    """Return the cell for each of the recordings that name one GCM."""
    # One row is one person's models where each person has a file, and otherwise everyone's one model.
    one_persons = len(wanted) == 1 < n_recordings and not (wanted["row"] > 1).any()
    if len(cells) == 1 and not one_persons and wanted["column"].isna().all():
        cells = cells.T
    columns = wanted["column"].fillna(1)
    if (
        len(cells) > 1
        and (wanted["row"].isna() & (columns.groupby(columns).transform("size") != len(cells))).any()
    ):
        raise InputError(
            f"holds {counted(len(cells), 'fit')}, but the manifest names it {counted(len(wanted), 'time')}. "
            "Name it once for each fit, in order, or add a column gcm_row (and gcm_column) that counts "
            "from 1."
        )
    rows = wanted["row"].fillna(columns.groupby(columns).cumcount() + 1)
    chosen, taken = {}, set()
    for position, row, column in zip(wanted.index, rows, columns, strict=True):
        if (
            row not in range(1, len(cells) + 1)
            or column not in range(1, cells.shape[1] + 1)
            or (row, column) in taken
        ):
            problem = (
                f"Expected a fit that no other recording has: gcm_row from 1 to {len(cells)}, "
                f"and gcm_column from 1 to {cells.shape[1]}."
            )
            raise _Blamed(str(blame(position, problem)))
        taken.add((row, column))
        chosen[position] = cells[int(row) - 1, int(column) - 1]
    return chosen


def _locate(name: str, gcm: Path) -> Path:
    """Find a file that a GCM names, though the study has moved: by the longest end of its path that fits."""
    written = PurePosixPath(name.strip().replace("\\", "/"))
    parts = (
        *written.parent.parts,
        written.name if written.suffix.lower() == ".mat" else f"{written.name}.mat",
    )
    folder = gcm.absolute().parent
    for start in range(len(parts)):
        for base in (folder, folder.parent):
            if os.path.isfile(path := base.joinpath(*parts[start:])):  # noqa: PTH113 (Path's raises on long names)
                return path.resolve()
    raise InputError(
        "is a list of file names, and this recording's is neither where it says nor beside the list. "
        "Copy the DCM files there, or save spm_dcm_load(GCM)."
    )


def _named_model(path: Path) -> FittedModel | None:
    try:
        with open_variables(path) as variables:
            cells = _cells(variables, None)
            if cells.size > 1:
                raise InputError("holds several fits, where one is needed.")
            return _model(cells.item())
    except InputError as error:
        raise InputError(f"is a list of file names, and this recording's {error}") from None


def _model(cell: Any) -> FittedModel | None:
    """Return None for an empty cell, which is how a failed fit is often left."""
    if isinstance(cell, np.ndarray) and cell.size == 1 and cell.dtype == object:
        return _model(cell.item())
    if isinstance(cell, Mapping):
        if "Pnames" in cell and "Pind" in cell:
            raise _group_result()
        return unpack(cell)
    if cell is not None and not len(cell):
        return None
    raise InputError(
        "holds something other than fits or their file names. Save names with cellstr, not as strings."
    )


def _gather(models: Sequence[FittedModel | None], files: tuple[Path, ...], blame: Blame) -> SavedFits:
    fitted = {position: model for position, model in enumerate(models) if model}
    if not fitted:
        raise blame(0, "The file holds empty cells, not fits.")
    first = next(iter(fitted.values()))
    for position, model in fitted.items():
        if not _same(model.prior, first.prior):
            raise blame(
                position,
                "The file holds another model, or other priors, than the first recording's. "
                "A group analysis needs the same full model for everyone, as fitted before any PEB.",
            )
        if model.sources != first.sources and sorted(model.sources) == sorted(first.sources):
            raise blame(position, "Its model lists the sources in another order than the first recording's.")
    fits = [SavedFit(one.posterior, one.free_energy) if one else SavedFit(None, np.nan) for one in models]
    return SavedFits(first.prior, tuple(fits), first.labels, files)


def _same(one: Gaussian, other: Gaussian) -> bool:
    return (
        one.names == other.names
        and np.allclose(one.mean, other.mean)
        and np.allclose(one.covariance, other.covariance)
    )
