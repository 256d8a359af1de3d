"""What was done to a recording across its channels, so that its lead field can have the same.

Projectors are the file's own. A mixing, such as ICA's, is noted among them, where a FIF file keeps it and
MNE does not apply it again.
"""

from collections.abc import Iterable, Sequence

import mne
import numpy as np

_NOTED = "Already applied"
_PATTERNS, _WEIGHTS = f"{_NOTED}: patterns of", f"{_NOTED}: weights of"
_NEGLIGIBLE = 1e-3
_DEPENDENT = 1e-2  # MNE's threshold for dependent projectors
_LEAST_COUPLING = 0.005  # weights that see less of a pattern cannot measure it


def sensor_names(info: mne.Info) -> list[str]:
    """Return the channels that carry data, without a CTF system's reference sensors."""
    return [info.ch_names[i] for i in mne.pick_types(info, meg=True, eeg=True, ref_meg=False, exclude=())]


def project(info: mne.Info, values: np.ndarray) -> np.ndarray:
    """Apply a recording's own projectors to ``[..., channel, column]``."""
    own = (projector for projector in info["projs"] if not projector["desc"].startswith(_NOTED))
    return _without(_basis(_vectors(own, sensor_names(info))), values)


def projector_matrix(info: mne.Info, rows: np.ndarray) -> np.ndarray:
    """Return the ``[channel, channel]`` matrix that applies a recording's own projectors to some sensors."""
    return project(mne.pick_info(info, rows), np.eye(len(rows)))


def as_modelled(info: mne.Info, values: np.ndarray) -> np.ndarray:
    """Return ``[..., channel, column]``, a recording's data or its lead field, as the model compares them.

    Both lose the file's projectors and any EEG reference. Then both lose each noted pattern, by as much as
    its weights measure. That leaves cleaned data as they are, and makes the two agree exactly whichever
    channels have been dropped since.
    """
    names = sensor_names(info)
    patterns, weights = (
        _vectors((one for one in info["projs"] if one["desc"].startswith(start)), names)
        for start in (_PATTERNS, _WEIGHTS)
    )
    plain = _vectors(
        (one for one in info["projs"] if not one["desc"].startswith((_PATTERNS, _WEIGHTS))), names
    )
    if "eeg" in info.get_channel_types():
        plain = np.column_stack([plain, np.full(len(names), len(names) ** -0.5)])
    plain = _basis(plain)
    values, patterns = _without(plain, values), _basis(_without(plain, patterns))
    if not patterns.size:
        return values
    measures = np.column_stack([_basis(_without(plain, weights)), _LEAST_COUPLING * patterns]).T
    return values - patterns @ (np.linalg.pinv(measures @ patterns) @ measures @ values)


def note_mixing(info: mne.Info, names: Sequence[str], matrix: np.ndarray, cause: str) -> None:
    """Record that some channels were multiplied by a ``[channel, channel]`` matrix.

    But for its scale, it subtracts a few patterns, each in an amount that its weights read from the data.
    """
    sizes = np.abs(np.linalg.eigvals(matrix))
    scale = np.median(sizes[sizes > _NEGLIGIBLE * sizes.max()])
    patterns, changes, weights = np.linalg.svd(np.eye(len(matrix)) - matrix / scale)
    _note(info, names, patterns.T[changes > _NEGLIGIBLE], f"{_PATTERNS} {cause}")
    _note(info, names, weights[changes > _NEGLIGIBLE], f"{_WEIGHTS} {cause}")


def note_unknown(info: mne.Info, names: Sequence[str], patterns: np.ndarray, cause: str) -> None:
    """Record ``[pattern, channel]`` along which something unknown was added, as a reference is."""
    _note(info, names, patterns, f"{_NOTED}: {cause}")


def _note(info: mne.Info, names: Sequence[str], vectors: np.ndarray, description: str) -> None:
    if len(vectors):
        layout = {"nrow": len(vectors), "ncol": len(names), "row_names": None, "col_names": list(names)}
        info["projs"].append(mne.Projection(data=layout | {"data": vectors}, desc=description, active=True))


def _vectors(projectors: Iterable[mne.Projection], names: list[str]) -> np.ndarray:
    """Return ``[channel, vector]``, each of unit length on these channels."""
    blocks = [np.empty((len(names), 0))]
    for projector in projectors:
        column_of = {name: column for column, name in enumerate(projector["data"]["col_names"])}
        padded = np.pad(np.array(projector["data"]["data"], dtype=float), ((0, 0), (0, 1)))
        blocks.append(padded[:, [column_of.get(name, -1) for name in names]].T)
    vectors = np.hstack(blocks)
    vectors = vectors[:, vectors.any(axis=0)]
    return vectors / np.linalg.norm(vectors, axis=0)


def _basis(vectors: np.ndarray) -> np.ndarray:
    directions, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
    return directions[:, sizes > _DEPENDENT]


def _without(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values) if basis.size else values
