"""The runs of one session, which need not agree in their channels' order or their rate."""

from collections.abc import Sequence
from copy import deepcopy

import mne
import numpy as np
from scipy.spatial.transform import Rotation

from alzmodels.errors import InputError

_READ_SAMPLES = 2**21


def distinct_runs(runs: Sequence[mne.io.BaseRaw]) -> list[mne.io.BaseRaw]:
    """Leave out a later part of a split FIF file, which the first part has already brought in."""
    later_parts = {path.resolve() for run in runs for path in run.filenames[1:] if path}
    return [
        run
        for run in runs
        if not (path := run.filenames[0]) or path in run.filenames[1:] or path.resolve() not in later_parts
    ]


def session_info(infos: Sequence[mne.Info]) -> mne.Info:
    """Return the slowest run's header, on the channels that all have, at the mean head position.

    It has every run's bad channels and projectors.
    """
    shared = set.intersection(*(set(info.ch_names) for info in infos))
    slowest = min(infos, key=lambda info: info["sfreq"])
    if not shared or len({info.compensation_grade or 0 for info in infos}) > 1:
        raise InputError("The runs of one session differ in their channels' names or their compensation.")
    session = mne.pick_info(slowest, [index for index, name in enumerate(slowest.ch_names) if name in shared])
    session["bads"] = [name for name in session.ch_names if any(name in info["bads"] for info in infos)]
    for projector in (projector for info in infos for projector in info["projs"]):
        if not any(_same_projector(projector, known) for known in session["projs"]):
            session["projs"].append(deepcopy(projector))
    if known := [info["dev_head_t"]["trans"] for info in infos if info["dev_head_t"]]:
        mean = np.mean(known, axis=0)
        mean[:3, :3] = Rotation.from_matrix(mean[:3, :3]).as_matrix()  # the nearest true rotation
        session["dev_head_t"] = mne.Transform("meg", "head", mean)
    return session


def _same_projector(one: mne.Projection, other: mne.Projection) -> bool:
    return all(np.array_equal(one["data"][part], other["data"][part]) for part in ("col_names", "data"))


def head_shift_mm(runs: Sequence[mne.io.BaseRaw]) -> float:
    places = [np.linalg.inv(run.info["dev_head_t"]["trans"])[:3, 3] for run in runs if run.info["dev_head_t"]]
    return 1e3 * max((float(np.linalg.norm(place - places[0])) for place in places), default=0.0)


def read_channels(run: mne.io.BaseRaw, names: Sequence[str], out: np.ndarray | None = None) -> np.ndarray:
    """Read ``[channel, time]`` a few seconds at a time, so that ``out`` may be in single precision."""
    out = np.empty((len(names), run.n_times)) if out is None else out
    picks = [run.ch_names.index(name) for name in names]
    size = _READ_SAMPLES // len(run.ch_names)
    for start in range(0, run.n_times if picks else 0, size):
        out[:, start : start + size] = run.get_data(picks, start, min(start + size, run.n_times))
    return out
