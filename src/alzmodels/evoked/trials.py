"""Trials are windows on the continuous data: they are tested and averaged without a copy of them all."""

from collections.abc import Collection, Mapping, Sequence

import mne
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from alzmodels.evoked.average import FEWEST_SENSORS
from alzmodels.evoked.continuous import Continuous
from alzmodels.evoked.filtering import Filter, filter_rows
from alzmodels.evoked.options import RawOptions, SensorKind
from alzmodels.evoked.outliers import find_outliers, level_groups, measure_segments, spread
from alzmodels.evoked.robust import robust_mean
from alzmodels.evoked.triggers import Tones
from alzmodels.options import Method

_BLOCK_VALUES = 2**19


def locate_trials(
    recording: Continuous, tones: Tones, runs: Sequence[mne.io.BaseRaw], options: RawOptions, method: Method
) -> pd.DataFrame:
    """Return the ``label``, ``time_s``, first sample (``start``) and ``outcome`` of each tone that is used.

    Time zero is when the sound arrives.
    """
    sfreq_hz = recording.info["sfreq"]
    before, length = _window(recording, options)
    marked_so_far = np.concatenate([[0], np.cumsum(recording.marked)])
    frames, elapsed_s = [], 0.0
    for index, (events, run) in enumerate(zip(tones.runs, runs, strict=True)):
        sounds_s = events.samples / run.info["sfreq"] + options.delay_ms(method) / 1e3
        pieces = recording.pieces[recording.pieces["run"] == index]
        own = (pieces["onset_s"].searchsorted(sounds_s, "right") - 1).clip(0)
        onsets_s, firsts, ends = (pieces[name].to_numpy()[own] for name in ("onset_s", "start", "stop"))
        starts = firsts + np.rint((sounds_s - onsets_s) * sfreq_hz).astype(int) - before
        early, late = starts < firsts, starts + length > ends
        incomplete = (early & (own == 0)) | (late & (own == len(pieces) - 1))
        marked = marked_so_far.take(starts + length, mode="clip") > marked_so_far.take(starts, mode="clip")
        faults = {"incomplete": incomplete, "across a break": early | late, "marked bad": marked}
        columns = {
            "label": events.labels,
            "time_s": elapsed_s + sounds_s,
            "start": starts,
            "outcome": np.select(list(faults.values()), list(faults), "kept"),
        }
        frames.append(pd.DataFrame(columns)[np.isin(events.labels, tones.used)])
        elapsed_s += run.duration
    return pd.concat(frames, ignore_index=True)


def reject_outliers(
    recording: Continuous,
    trials: pd.DataFrame,
    bad: Collection[str],
    analysed: SensorKind,
    options: RawOptions,
    method: Method,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the trials with outliers marked and their ``spread`` added, and the outlying channels."""
    before, length = _window(recording, options)
    tested = trials.index[trials["outcome"] == "kept"]
    starts = trials.loc[tested, "start"]
    moments = measure_segments(
        _baselined(recording.data[:, start : start + length], before) for start in starts
    )
    judged = (
        moments if method == "paper" else level_groups(moments, trials.loc[tested, "label"].to_numpy(str))
    )
    trials, channels = trials.copy(), []
    for kind in recording.rows:
        rows = recording.good_rows(kind, bad)
        if len(rows) >= FEWEST_SENSORS or kind == analysed:
            bad_trials, bad_rows = find_outliers(judged[:, rows], method)
            trials.loc[tested[bad_trials], "outcome"] = "outlier"
            channels += recording.names(rows[bad_rows])
            if kind == analysed:
                trials.loc[tested, "spread"] = spread(moments[:, rows[~bad_rows]], axis=1)
    return trials, channels


def average_trials(
    recording: Continuous, starts: np.ndarray, stretches: Mapping[SensorKind, np.ndarray], options: RawOptions
) -> mne.Evoked:
    """Average trials robustly, leaving out their samples in bad stretches, and smooth the result."""
    before, length = _window(recording, options)
    windows = sliding_window_view(recording.data, length, axis=1)
    average = np.zeros((len(recording.data), length))
    for row in np.setdiff1d(
        range(len(average)), np.concatenate([recording.rows[kind] for kind in stretches])
    ):
        average[row] = _baselined(windows[row, starts], before).mean(axis=0)  # EOG, ECG, reference sensors
    for kind, bad in stretches.items():
        missing = sliding_window_view(bad, length)[starts]
        missing &= ~missing.all(axis=0)
        rows = recording.rows[kind]
        for block in np.array_split(rows, min(len(rows), 1 + len(rows) * missing.size // _BLOCK_VALUES)):
            trials = _baselined(windows[np.ix_(block, starts)], before)
            trials[:, missing] = np.nan
            average[block] = robust_mean(trials.swapaxes(0, 1))
    sfreq_hz = recording.info["sfreq"]
    filter_rows(average, sfreq_hz, [smoothing(options)], average)
    return mne.EvokedArray(average, recording.info, -before / sfreq_hz, nave=len(starts))


def smoothing(options: RawOptions) -> Filter:
    return Filter("lowpass", (options.smoothing_hz,))


def _window(recording: Continuous, options: RawOptions) -> tuple[int, int]:
    """Return a trial's samples before time zero, and in all."""
    first, last = (round(ms / 1e3 * recording.info["sfreq"]) for ms in options.epoch_ms)
    return -first, last - first + 1


def _baselined(trials: np.ndarray, before: int) -> np.ndarray:
    return trials - trials[..., : before + 1].mean(axis=-1, keepdims=True)
