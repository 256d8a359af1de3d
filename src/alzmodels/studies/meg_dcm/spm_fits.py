"""First-level fits that SPM saved, as DCM or GCM .mat files, so that a lab can start with the fits it has."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError
from scipy.sparse import issparse

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.parameters import RECEPTORS
from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.manifest import Manifest

MAX_FREE_PARAMETERS = 1000
_VARIABLES = ("DCM", "GCM")


@dataclass(frozen=True)
class SavedFit:
    """The posterior over the free parameters, which is None where SPM's fit failed."""

    posterior: Gaussian | None
    free_energy: float


@dataclass(frozen=True)
class SavedFits:
    """Fits of one model. Parameters keep SPM's names, such as ``B{1}(2,1)``.

    In the paper's model, ``Mg`` and ``T`` take this package's names, such as ``blockade:left_ipc``.
    """

    prior: Gaussian
    fits: tuple[SavedFit, ...]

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
    holds: dict[Path, bool] = {}
    for entry in manifest.entries:
        try:
            holds |= {path: holds_spm_fits(path) for path in entry.runs if path not in holds}
        except InputError as error:
            raise manifest.error(entry, error) from None
        if len(set(holds.values())) > 1:
            raise manifest.error(entry, "List either recordings or SPM's saved fits, not both.")
        if any(holds.values()) and len(entry.runs) > 1:
            raise manifest.error(entry, "A later row is a duplicate of this participant and session.")
    if not any(holds.values()):
        return None
    gcm_rows = manifest.recordings["gcm_row"].tolist() if "gcm_row" in manifest.recordings else None
    return read_spm_fits([entry.runs[0] for entry in manifest.entries], gcm_rows)


def holds_spm_fits(path: Path) -> bool:
    """Tell a .mat file of fits from any other file, SPM's M/EEG data included."""
    return path.suffix.lower() == ".mat" and any(
        name in _VARIABLES for name, *_ in _read(whosmat, path, "A .mat file")
    )


def read_spm_fits(files: Sequence[Path], gcm_rows: Sequence[float] | None = None) -> SavedFits:
    """Read one fit for each entry of ``files``.

    A GCM file is named once for each of its rows, whose first column is the full model. Its rows are
    taken in order, unless ``gcm_rows`` gives each entry's row, counting from 1.
    """
    counts, seen = Counter(files), Counter[Path]()
    contents: dict[Path, list[Any]] = {}
    taken: set[tuple[Path, float]] = set()
    priors, fits = [], []
    for position, path in enumerate(files):
        where = f"The file of recording {position + 1}"
        if path not in contents:
            contents[path] = _models(path, where)
        models = contents[path]
        seen[path] += 1
        row = np.nan if gcm_rows is None else gcm_rows[position]
        if pd.isna(row) and counts[path] != len(models):
            raise InputError(
                f"{where} holds {len(models)} fits, but the manifest names it {counts[path]} times. "
                "Name it once for each fit, in order, or add a column gcm_row that counts from 1."
            )
        row = seen[path] if pd.isna(row) else row
        if row not in range(1, len(models) + 1) or (path, row) in taken:
            raise InputError(
                f"Column gcm_row, recording {position + 1}: expected a whole number from 1 to {len(models)} "
                "that no other recording has."
            )
        taken.add((path, row))
        prior, fit = _unpack(models[int(row) - 1], where)
        priors.append(prior)
        fits.append(fit)
        if seen[path] == counts[path]:
            del contents[path]  # a whole DCM is megabytes
        if not _same(prior, priors[0]):
            raise InputError(
                f"{where} holds another model, or other priors, than that of recording 1. "
                "A group analysis needs the same full model for everyone, as fitted before any PEB."
            )
    return SavedFits(priors[0], tuple(fits))


def _same(one: Gaussian, other: Gaussian) -> bool:
    return (
        one.names == other.names
        and np.allclose(one.mean, other.mean)
        and np.allclose(one.covariance, other.covariance)
    )


def _read(reader: Callable[..., Any], path: Path, where: str, **options: Any) -> Any:
    try:
        with path.open("rb") as file:
            return reader(file, **options)
    except NotImplementedError:
        raise InputError(
            f"{where} is in MATLAB's v7.3 format. In MATLAB, load it and save it again with '-v7'."
        ) from None
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error):
        raise InputError(f"{where} cannot be read as a MATLAB file. Is it missing or cut short?") from None


def _models(path: Path, where: str) -> list[Any]:
    """Return the struct of each fit in a file."""
    variables = _read(loadmat, path, where, variable_names=_VARIABLES)
    saved = variables.get("GCM", variables.get("DCM"))
    if saved is None:
        raise InputError(
            f"{where} holds no variable DCM or GCM. List either saved fits or recordings, not both."
        )
    if saved.dtype.names:
        return list(saved.ravel())
    if saved.dtype != object or not all(cell.dtype.names for cell in saved.ravel()):
        raise InputError(
            f"{where} holds file names or empty cells, not fits. Save spm_dcm_load(GCM) instead."
        )
    return [cell.flat[0] for cell in saved[:, 0]]


def _unpack(dcm: Any, where: str) -> tuple[Gaussian, SavedFit]:
    try:
        model = dcm["M"].flat[0]
        labels, prior_mean = _vectorise(model["pE"])
        prior_covariance = _covariance(model["pC"], len(labels))
        mean, covariance = _vectorise(dcm["Ep"])[1], _covariance(dcm["Cp"], len(labels))
        free_energy = float(dcm["F"].flat[0])
        free = np.flatnonzero(np.diag(prior_covariance) > 0)
        mean, covariance = mean[free], covariance[np.ix_(free, free)]
    except (ValueError, IndexError):
        raise InputError(
            f"{where} holds a model that has not been fitted: M.pE, M.pC, Ep, Cp and F are all needed."
        ) from None
    names = _rename([labels[index] for index in free], dcm)
    prior = Gaussian(names, prior_mean[free], prior_covariance[np.ix_(free, free)])
    if not 0 < free.size <= MAX_FREE_PARAMETERS or not _is_covariance(prior.covariance):
        raise InputError(
            f"{where}: expected 1 to {MAX_FREE_PARAMETERS} free parameters, none locked to another "
            f"(found {free.size}). Fit the model again without the lock option."
        )
    usable = np.isfinite(free_energy) and np.isfinite(mean).all() and _is_covariance(covariance)
    return prior, SavedFit(Gaussian(names, mean, covariance) if usable else None, free_energy)


def _is_covariance(matrix: np.ndarray) -> bool:
    if not np.isfinite(matrix).all():
        return False
    spectrum = np.linalg.eigvalsh(matrix)
    return bool(spectrum[0] > 1e-14 * spectrum[-1])


def _covariance(saved: Any, size: int) -> np.ndarray:
    """Return a covariance that was saved as a matrix, or as variances shaped like the parameters."""
    if saved.shape == (size, size) and saved.dtype.kind in "fiu":
        return saved.toarray() if issparse(saved) else saved.astype(float)
    return np.diag(_vectorise(saved)[1].reshape(size))


def _vectorise(saved: Any) -> tuple[list[str], np.ndarray]:
    """Flatten nested structs and cells in MATLAB's order, and name each entry as MATLAB indexes it."""
    names, values = [], []
    for name, array in _leaves(saved, ""):
        indices = [index[::-1] for index in np.ndindex(array.shape[::-1])]
        if array.ndim == 2 and 1 in array.shape:
            indices = [(index,) for index in range(array.size)]
        names += [f"{name}({','.join(str(axis + 1) for axis in index)})" for index in indices]
        values.append(array.ravel(order="F"))
    return names, np.concatenate(values).astype(float)


def _leaves(saved: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if saved.dtype.names:
        for field in saved.dtype.names:
            yield from _leaves(saved.flat[0][field], f"{name}.{field}" if name else field)
    elif saved.dtype == object:
        for index, cell in enumerate(saved.ravel(order="F"), 1):
            yield from _leaves(cell, f"{name}{{{index}}}")
    else:
        yield name, saved.toarray() if issparse(saved) else saved


def _rename(names: list[str], dcm: Any) -> tuple[str, ...]:
    """Give the blockade model's candidate parameters the names that the ready-made analyses know."""
    parameters = dcm["Ep"].flat[0]
    if "Mg" not in (dcm["Ep"].dtype.names or ()):
        return tuple(names)
    n_sources = np.prod(parameters["Mg"].shape)
    labels = dcm["Sname"].ravel() if "Sname" in dcm.dtype.names else []
    sources = [re.sub(r"\W+", "_", "".join(label).lower()).strip("_") for label in labels]
    if len(set(filter(None, sources))) != n_sources:
        sources = [f"source_{number + 1}" for number in range(n_sources)]
    known = {}
    for number, source in enumerate(sources, 1):
        known[f"Mg({number})"] = f"blockade:{source}"
        for column, receptor in enumerate(RECEPTORS, 1):
            known[f"T({number},{column})" if n_sources > 1 else f"T({column})"] = f"tau_{receptor}:{source}"
    return tuple(known.get(name, name) for name in names)
