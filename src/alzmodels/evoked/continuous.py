"""A session's unbroken stretches, each filtered alone, laid end to end in single precision."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

import mne
import numpy as np
import pandas as pd

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.average import FEWEST_SENSORS
from alzmodels.evoked.breaks import marked_bad, pause_channels, unbroken_spans
from alzmodels.evoked.electrodes import is_named_artefact
from alzmodels.evoked.filtering import Filter, filter_rows
from alzmodels.evoked.maxwell import find_bad_sensors, maxwell_chunks, needs_maxwell
from alzmodels.evoked.options import RawOptions, SensorKind
from alzmodels.evoked.projection import projector_matrix
from alzmodels.evoked.runs import read_channels, session_info
from alzmodels.evoked.trigger_lines import is_named_trigger

_RATE_HZ = 500.0
_CHUNK_SAMPLES = 10_000
_SHORTEST_SPAN_S = 0.1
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
    pieces
        One row for each unbroken stretch: its ``run``, its first time there (``onset_s``), and its ``start``
        and ``stop`` in ``data``.
    marked
        ``[time]``: inside one of the files' own ``BAD`` annotations.
    dead
        Why each channel that carries nothing does not. ``rebuilt`` were mended by Maxwell filtering.
    """

    info: mne.Info
    data: np.ndarray
    rows: dict[SensorKind, np.ndarray]
    artefact_rows: np.ndarray
    pieces: pd.DataFrame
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
        for projector in self.info["projs"]:
            projector["active"] = True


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
    session = session_info([run.info for run in runs])
    sfreq_hz, filters = session["sfreq"], cleaning_filters(session, options)
    step = max(1, int(sfreq_hz / _RATE_HZ + 1e-3))
    artefacts = artefact_channels(session, options)
    types = dict(zip(session.ch_names, session.get_channel_types(), strict=True))
    types |= {name: "artefact" for name in artefacts if is_named_artefact(name)}
    types |= {name: "stim" for name in types if is_named_trigger(name) or name == options.trigger_channel}
    wanted = {*kinds, "ref_meg"} if session.compensation_grade else kinds
    names = [name for name in session.ch_names if types[name] in wanted or name in artefacts]

    # Each stretch may round up by a sample.
    most = int(sum(run.duration for run in runs) * (sfreq_hz / step + 2 / _SHORTEST_SPAN_S))
    data = np.empty((len(names), most), np.float32)
    marked, pieces, infos, stop = np.zeros(data.shape[1], bool), [], [], 0
    dead: dict[str, str] = {}
    rebuilt: set[str] = set()
    for index, run in enumerate(runs):
        if needs_maxwell(run.info, options.maxwell):
            run = run.copy()
            run.info["bads"] = sorted({*run.info["bads"], *find_bad_sensors(run, options.maxwell)})
            rebuilt |= {name for name in run.info["bads"] if types.get(name) in ("grad", "mag")}
        samples, spans, info = _read(run, names, options, session["dev_head_t"])
        infos.append(info)
        dead |= _silence_dead(samples, spans, names)
        dead |= {name: "marked bad" for name in info["bads"] if name in names}
        bad = marked_bad(run, {name for name in names if name not in dead and types[name] in kinds})
        for first, end in spans:
            piece = _at_rate(samples[:, first:end], info["sfreq"], sfreq_hz)
            start, stop = stop, stop + len(piece[0, ::step])
            if antialias:
                filter_rows(piece, sfreq_hz, filters, data[:, start:stop], step)
            else:
                filter_rows(piece[:, ::step], sfreq_hz / step, filters, data[:, start:stop])
            marked[start + np.flatnonzero(bad[first:end]) * (stop - start) // (end - first)] = True
            pieces.append((index, first / info["sfreq"], start, stop))
        del samples, piece

    described = session_info(infos)
    described = mne.pick_info(described, mne.pick_channels(described.ch_names, names))
    return Continuous(
        info=mne.EvokedArray(np.zeros((len(names), 2 * step)), described).decimate(step).info,
        data=data[:, :stop],
        rows={kind: np.flatnonzero([types[name] == kind for name in names]) for kind in kinds},
        artefact_rows=np.flatnonzero([name in artefacts and name not in dead for name in names]),
        pieces=pd.DataFrame(pieces, columns=["run", "onset_s", "start", "stop"]),
        marked=marked[:stop],
        dead=dead,
        rebuilt=sorted(rebuilt),
    )


def _read(
    run: mne.io.BaseRaw, names: list[str], options: RawOptions, destination: mne.Transform | None
) -> tuple[np.ndarray, np.ndarray, mne.Info]:
    """Return a run's ``[channel, time]``, its unbroken spans, and its header after any Maxwell filter."""
    extras = pause_channels(run)
    everything, filled = np.empty((len(names) + len(extras), run.n_times), np.float32), 0
    to_filter = needs_maxwell(run.info, options.maxwell)
    for part in maxwell_chunks(run, options.maxwell, destination) if to_filter else [run]:
        read_channels(part, [*names, *extras], everything[:, filled : filled + part.n_times])
        filled += part.n_times
    samples, pauses = everything[: len(names)], dict(zip(extras, everything[len(names) :], strict=True))
    gaps = np.zeros(run.n_times, int)
    for row in np.flatnonzero(np.isnan(samples.max(axis=1))):
        gaps += np.isnan(samples[row])
    spans = unbroken_spans(run, gaps > len(names) / 2, pauses)
    spans = spans[np.diff(spans)[:, 0] > _SHORTEST_SPAN_S * run.info["sfreq"]]
    if not len(spans):
        raise InputError("A run has no unbroken stretch of data. Leave it out.")
    return samples, spans, part.info


def _at_rate(samples: np.ndarray, from_hz: float, to_hz: float) -> np.ndarray:
    ratio = Fraction(to_hz / from_hz).limit_denominator(20_000)
    if ratio == 1:
        return samples
    from scipy.signal import resample_poly  # slow to import, and seldom needed

    return resample_poly(samples, ratio.numerator, ratio.denominator, axis=1, padtype="mean")


def _silence_dead(samples: np.ndarray, spans: np.ndarray, names: list[str]) -> dict[str, str]:
    ranges = np.max([np.ptp(samples[:, first:end], axis=1) for first, end in spans], axis=0)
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
