"""One of SPM's fitted models: its free parameters in SPM's order, and what each is called."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.parameters import RECEPTORS
from alzmodels.errors import InputError

MAX_FREE_PARAMETERS = 1000
# Entry (i, j) of these is the connection from source j to source i.
_BETWEEN_SOURCES = {
    "A": "connection",
    "AN": "NMDA connection",
    "B": "condition effect",
    "BN": "NMDA condition effect",
    "D": "delay",
    "M": "modulation",
    "N": "condition effect on modulation",
}
_ROW_FOR_EACH_SOURCE = {
    "C": "input",
    "G": "intrinsic connection",
    "H": "synaptic gain",
    "T": "time constant",
    "transit": "transit time",
}


@dataclass(frozen=True)
class FittedModel:
    """``posterior`` is None where the fit failed. ``labels`` say in words where a parameter acts."""

    prior: Gaussian
    posterior: Gaussian | None
    free_energy: float
    sources: tuple[str, ...]
    labels: dict[str, str]


@dataclass(frozen=True)
class _Entry:
    """One number of a struct, such as ``B{1}(2,1)``: entry ``index`` of an array called ``path``."""

    path: str
    shape: tuple[int, ...]
    index: tuple[int, ...]

    @property
    def name(self) -> str:
        is_vector = len(self.shape) == 2 and 1 in self.shape
        subscripts = [max(self.index)] if is_vector else self.index
        return f"{self.path}({','.join(str(axis + 1) for axis in subscripts)})"


def unpack(dcm: Mapping[str, Any]) -> FittedModel:
    """Read a DCM struct. An error completes the sentence "The file ..."."""
    model = dcm.get("M")
    lacking = [f"M.{name}" for name in ("pE", "pC") if not isinstance(model, Mapping) or name not in model]
    if lacking := lacking + [name for name in ("Ep", "Cp", "F") if name not in dcm]:
        raise InputError(f"holds a model that has not been fitted: it has no {', '.join(lacking)}.")
    entries, prior_mean = _vectorise(dcm["M"]["pE"])
    prior_covariance = _covariance(dcm["M"]["pC"], len(entries), "M.pC")
    covariance = _covariance(dcm["Cp"], len(entries), "Cp")
    mean, free_energy = _vectorise(dcm["Ep"])[1], _vectorise(dcm["F"])[1]
    if mean.size != len(entries) or not free_energy.size:
        raise InputError("holds a fit whose Ep or F does not suit its prior, M.pE.")
    is_free = np.diag(prior_covariance) > 0
    if np.nansum(np.diag(covariance)[~is_free]) > np.nansum(np.diag(covariance)[is_free]):
        raise InputError("holds a fit whose Cp is not in the order of its prior, M.pC.")
    free = np.flatnonzero(is_free)
    mean, covariance = mean[free], covariance[np.ix_(free, free)]

    sources = _sources(dcm)
    own_names = _own_names(dcm["Ep"], sources)
    names = tuple(own_names.get(entries[index].name, entries[index].name) for index in free)
    prior = Gaussian(names, prior_mean[free], prior_covariance[np.ix_(free, free)])
    if not 0 < free.size <= MAX_FREE_PARAMETERS or not _is_covariance(prior.covariance):
        raise InputError(
            f"should have 1 to {MAX_FREE_PARAMETERS} free parameters, none locked to another "
            f"(found {free.size}). Fit the model again without the lock option."
        )
    usable = np.isfinite(free_energy[-1]) and np.isfinite(mean).all() and _is_covariance(covariance)
    labels = {one.name: label for one in entries if one.name in names and (label := _label(one, sources))}
    posterior = Gaussian(names, mean, covariance) if usable else None
    return FittedModel(prior, posterior, float(free_energy[-1]), sources, labels)


def _is_covariance(matrix: np.ndarray) -> bool:
    if not np.isfinite(matrix).all():
        return False
    spectrum = np.linalg.eigvalsh(matrix)
    return bool(spectrum[0] > 1e-14 * spectrum[-1])


def _covariance(saved: Any, size: int, field: str) -> np.ndarray:
    """Return a covariance that was saved as a matrix, or as variances shaped like the parameters."""
    if isinstance(saved, np.ndarray) and saved.shape == (size, size) and saved.dtype.kind in "fiu":
        return saved.astype(float)
    variances = _vectorise(saved)[1]
    if variances.size != size:
        raise InputError(f"holds a fit whose {field} does not suit its prior, M.pE.")
    return np.diag(variances)


def _vectorise(saved: Any) -> tuple[list[_Entry], np.ndarray]:
    """Flatten nested structs and cells in MATLAB's order."""
    entries, values = [], [np.empty(0)]
    for path, array in _leaves(saved, ""):
        entries += [_Entry(path, array.shape, index[::-1]) for index in np.ndindex(array.shape[::-1])]
        values.append(array.real.ravel(order="F"))
    return entries, np.concatenate(values).astype(float)


def _leaves(saved: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    """Like SPM, pass over text and function handles."""
    if isinstance(saved, Mapping):
        for field, value in saved.items():
            yield from _leaves(value, f"{path}.{field}" if path else field)
    elif isinstance(saved, np.ndarray) and saved.dtype == object:
        for number, cell in enumerate(saved.ravel(order="F"), 1):
            yield from _leaves(cell, f"{path}{{{number}}}")
    elif isinstance(saved, np.ndarray) and saved.dtype.kind in "biufc":
        yield path, saved


def _sources(dcm: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the sources' names, which a model of fMRI keeps with its data."""
    data = dcm.get("Y") if "Sname" not in dcm else None
    names = data.get("name") if isinstance(data, Mapping) else dcm.get("Sname")
    return tuple(name.strip() for name in np.array(names, object).flat if isinstance(name, str))


def _label(entry: _Entry, sources: Sequence[str]) -> str:
    field, count = entry.path.partition("{")[0], len(sources)
    if field in _BETWEEN_SOURCES and entry.shape[:2] == (count, count):
        target, origin = (sources[index] for index in entry.index[:2])
        place = f"within {target}" if entry.index[0] == entry.index[1] else f"from {origin} to {target}"
        return f"{_BETWEEN_SOURCES[field]} {place}, {entry.name}"
    if field == "H" and entry.shape[2:] == (count,):
        return f"intrinsic connection in {sources[entry.index[2]]}, {entry.name}"
    if field in _ROW_FOR_EACH_SOURCE and len(entry.shape) == 2 and entry.shape[0] == count:
        return f"{_ROW_FOR_EACH_SOURCE[field]} in {sources[entry.index[0]]}, {entry.name}"
    if field == "T" and entry.shape[0] == 1:
        return f"time constant of all sources, {entry.name}"
    return ""


def _own_names(parameters: Any, labels: Sequence[str]) -> dict[str, str]:
    """Give the blockade model's candidate parameters the names that the ready-made analyses know."""
    if not isinstance(parameters, Mapping) or "Mg" not in parameters:
        return {}
    count = np.size(parameters["Mg"])
    sources = [re.sub(r"\W+", "_", label.lower()).strip("_") for label in labels]
    if len(set(filter(None, sources))) != count:
        sources = [f"source_{number + 1}" for number in range(count)]
    known = {}
    for number, source in enumerate(sources, 1):
        known[f"Mg({number})"] = f"blockade:{source}"
        for column, receptor in enumerate(RECEPTORS, 1):
            known[f"T({number},{column})" if count > 1 else f"T({column})"] = f"tau_{receptor}:{source}"
    return known
