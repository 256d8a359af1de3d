"""A session's runs, filtered and laid end to end in single precision."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import mne
import numpy as np
from scipy.spatial.transform import Rotation

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.average import FEWEST_SENSORS, projector_matrix
from alzmodels.evoked.electrodes import is_named_artefact
from alzmodels.evoked.filtering import Filter, filter_rows
from alzmodels.evoked.maxwell import find_bad_sensors, maxwell_chunks, needs_maxwell
from alzmodels.evoked.options import RawOptions, SensorKind

_RATE_HZ = 500.0
_READ_SAMPLES = 2**21
_CHUNK_SAMPLES = 10_000
_MAINS_HALF_WIDTH_HZ = 5.0


@dataclass(frozen=True)
class Continuous:
    """Filtered data. ``data`` is changed in place by the steps that follow.

    Attributes
    ----------
    info
        For the rows of ``data``, at its decimated rate and the runs' mean head position.
    rows
        Where each kind of sensor lies in ``data``. ``artefact_rows`` holds the EOG and ECG.
    run_edges
        The first sample of each run, then the end.
    marked
        ``[time]``: inside one of the files' own ``BAD`` annotations.
    dead
        Why each channel that carries nothing does not. ``rebuilt`` were mended by Maxwell filtering.
    """

    info: mne.Info
    data: np.ndarray
    rows: dict[SensorKind, np.ndarray]
    artefact_rows: np.ndarray
    run_edges: np.ndarray
    marked: np.ndarray
    dead: dict[str, str]
    rebuilt: list[str]

    def names(self, rows: np.ndarray) -> list[str]:
        return [self.info.ch_names[row] for row in rows]

    def good_rows(self, kind: SensorKind, bad: Collection[str] = ()) -> np.ndarray:
        """Return the rows of one kind of sensor, but for those that are dead or named in ``bad``."""
        return self.rows[kind][~np.isin(self.names(self.rows[kind]), [*self.dead, *bad])]

    def transform(self, rows: np.ndarray, matrix: np.ndarray) -> None:
        """Multiply some rows by a ``[row, row]`` matrix, in place."""
        single = matrix.astype(np.float32)
        for start in range(0, self.data.shape[1], _CHUNK_SAMPLES):
            chunk = slice(start, start + _CHUNK_SAMPLES)
            self.data[rows, chunk] = single @ self.data[rows, chunk]

    def apply_projectors(self) -> None:
        """Apply the file's projectors. A robust average is not linear, so afterwards would be too late."""
        for kind in self.rows:
            if self.info["projs"] and len(rows := self.good_rows(kind)) >= FEWEST_SENSORS:
                self.transform(rows, projector_matrix(self.info, rows))


def artefact_channels(info: mne.Info, options: RawOptions) -> list[str]:
    """Return the EOG and ECG channels: by type, by name, or by the settings."""
    for name in options.artefact_channels:
        if name not in info.ch_names:
            hint = suggest(name, info.ch_names)
            raise InputError(f"The recording has no channel '{name}' (meg_dcm.raw.artefact_channels). {hint}")
    return [
        name
        for name, kind in zip(info.ch_names, info.get_channel_types(), strict=True)
        if kind in ("eog", "ecg") or is_named_artefact(name) or name in options.artefact_channels
    ]


def load_runs(
    runs: Sequence[mne.io.BaseRaw], kinds: Sequence[SensorKind], options: RawOptions, *, antialias: bool
) -> Continuous:
    """Read each run in turn, Maxwell-filter it if asked, filter it and decimate it to about 500 Hz."""
    first = runs[0].info
    step = max(1, int(first["sfreq"] / _RATE_HZ + 1e-3))
    artefacts = artefact_channels(first, options)
    types = dict(zip(first.ch_names, first.get_channel_types(), strict=True))
    wanted = {*kinds, "ref_meg"} if first.compensation_grade else kinds
    names = [name for name in first.ch_names if types[name] in wanted or name in artefacts]
    types |= {name: "artefact" for name in names if is_named_artefact(name)}

    head_position = mean_head_position(runs)
    edges = np.cumsum([0, *(-(-run.n_times // step) for run in runs)])
    data, marked = np.empty((len(names), edges[-1]), np.float32), np.zeros(edges[-1], bool)
    dead: dict[str, str] = {}
    rebuilt: list[str] = []
    for run, start, stop in zip(runs, edges[:-1], edges[1:], strict=True):
        if needs_maxwell(run.info, options.maxwell):
            run = run.copy()
            run.info["bads"] = sorted({*run.info["bads"], *find_bad_sensors(run, options.maxwell)})
            rebuilt += [name for name in run.info["bads"] if types.get(name) in ("grad", "mag")]
        samples, info = _read(run, names, options, head_position)
        dead |= _silence_dead(samples, names) | {name: "marked bad" for name in info["bads"] if name in names}
        bands = cleaning_filters(first, options)
        if antialias:
            filter_rows(samples, first["sfreq"], bands, data[:, start:stop], step)
        else:
            filter_rows(samples[:, ::step], first["sfreq"] / step, bands, data[:, start:stop])
        del samples
        _mark_annotated(run, marked[start:stop], first["sfreq"] / step)
        if start == 0:
            described = mne.pick_info(info, mne.pick_channels(info.ch_names, names))

    described["dev_head_t"] = head_position
    decimated = mne.EvokedArray(np.zeros((len(names), 2 * step)), described).decimate(step).info
    rows = {kind: np.flatnonzero([types[name] == kind for name in names]) for kind in kinds}
    artefact_rows = np.array([names.index(name) for name in artefacts if name not in dead], dtype=int)
    return Continuous(decimated, data, rows, artefact_rows, edges, marked, dead, sorted(set(rebuilt)))


def mean_head_position(runs: Sequence[mne.io.BaseRaw]) -> mne.Transform | None:
    known = [run.info["dev_head_t"]["trans"] for run in runs if run.info["dev_head_t"]]
    if not known:
        return None
    mean = np.mean(known, axis=0)
    mean[:3, :3] = Rotation.from_matrix(mean[:3, :3]).as_matrix()  # the nearest true rotation
    return mne.Transform("meg", "head", mean)


def _read(
    run: mne.io.BaseRaw, names: list[str], options: RawOptions, destination: mne.Transform | None
) -> tuple[np.ndarray, mne.Info]:
    samples, filled = np.empty((len(names), run.n_times), np.float32), 0
    for part, start, stop in _parts(run, options, destination):
        samples[:, filled : filled + stop - start] = part.get_data(names, start, stop)
        filled += stop - start
    return samples, part.info


def _parts(
    run: mne.io.BaseRaw, options: RawOptions, destination: mne.Transform | None
) -> Iterator[tuple[mne.io.BaseRaw, int, int]]:
    size = _READ_SAMPLES // len(run.ch_names)
    to_filter = needs_maxwell(run.info, options.maxwell)
    for part in maxwell_chunks(run, options.maxwell, destination) if to_filter else [run]:
        for start in range(0, part.n_times, size):
            yield part, start, min(start + size, part.n_times)


def _silence_dead(samples: np.ndarray, names: list[str]) -> dict[str, str]:
    ranges = np.ptp(samples, axis=1)
    samples[~np.isfinite(ranges)] = 0.0
    return {
        name: "flat" if span == 0 else "has missing values"
        for name, span in zip(names, ranges, strict=True)
        if not 0 < span < np.inf
    }


def cleaning_filters(info: mne.Info, options: RawOptions) -> list[Filter]:
    mains_hz = options.mains_hz or info["line_freq"]
    lines_hz = [harmonic * hz for hz in ([mains_hz] if mains_hz else [50.0, 60.0]) for harmonic in (1, 2)]
    low_hz, high_hz = options.band_hz
    return [
        *([Filter("highpass", (low_hz,))] if low_hz else []),
        Filter("lowpass", (high_hz,)),
        *(Filter("bandstop", (hz - _MAINS_HALF_WIDTH_HZ, hz + _MAINS_HALF_WIDTH_HZ)) for hz in lines_hz),
    ]


def _mark_annotated(run: mne.io.BaseRaw, marked: np.ndarray, sfreq_hz: float) -> None:
    for note in run.annotations:
        if note["description"].lower().startswith("bad"):
            start = max(0, int((note["onset"] - run.first_time) * sfreq_hz))
            marked[start : start + int(note["duration"] * sfreq_hz) + 1] = True
