"""From a session's raw runs to its averages."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked.artefacts import RemovedComponent, remove_artefacts
from alzmodels.evoked.average import check_units, choose_sensors, require_sensors
from alzmodels.evoked.conditions import DEVIANT, STANDARD, find_conditions
from alzmodels.evoked.continuous import artefact_channels, load_runs
from alzmodels.evoked.maxwell import needs_maxwell
from alzmodels.evoked.options import SENSOR_KINDS, Conditions, RecordingOptions, SensorKind
from alzmodels.evoked.quiet import quiet
from alzmodels.evoked.trials import average_trials, locate_trials, reject_outliers
from alzmodels.evoked.triggers import find_tones
from alzmodels.options import Method

FEWEST_TRIALS = 3
_LOWEST_RATE_HZ = 100.0
_MOST_VALUES = 4e9  # 16 GB: over three hours of 306 channels at 1 kHz


@dataclass(frozen=True)
class Quality:
    """What was removed from a raw recording, and why.

    Attributes
    ----------
    trials
        One row per trial: ``label``, ``time_s``, ``spread`` (its standard deviation on the analysed
        sensors) and ``outcome``: kept, outlier, marked bad or incomplete.
    labels
        The label of each condition's trials.
    channels
        Why each bad channel is bad.
    head_shift_mm
        The largest distance between the head's places in the first run and in another, where no Maxwell
        filter has undone it.
    """

    kind: SensorKind
    runs: int
    duration_s: float
    maxwell_filtered: bool
    head_shift_mm: float
    bad_stretches_s: float
    artefact_channels: list[str]
    components: list[RemovedComponent]
    channels: dict[str, str]
    labels: dict[str, str]
    trials: pd.DataFrame


@quiet()
def check_runs(runs: Sequence[mne.io.BaseRaw], options: RecordingOptions) -> None:
    """Refuse, from their headers and a second of data, runs that cannot be cleaned as one recording."""
    first = runs[0].info
    for run in runs:
        if options.sensors != "eeg":
            needs_maxwell(run.info, options.raw.maxwell)
        for kind in [kind for kind in _kinds(run) if options.sensors in ("auto", kind)][:1]:
            middle = run.n_times // 2
            second = run.get_data(
                mne.channel_indices_by_type(run.info)[kind], middle, middle + int(first["sfreq"])
            )
            check_units(second, kind, raw=True)
        if run.ch_names != first.ch_names or abs(run.info["sfreq"] - first["sfreq"]) > 1e-3:
            raise InputError("The runs of one session differ in their channels or sampling rate.")
    artefact_channels(first, options.raw)
    if first["sfreq"] < _LOWEST_RATE_HZ:
        raise InputError(f"The recording is sampled below {_LOWEST_RATE_HZ:.0f} Hz.")
    if sum(int(run.n_times) for run in runs) * len(first.ch_names) > _MOST_VALUES:
        raise InputError(f"The session holds over {_MOST_VALUES:.0e} samples. Downsample or crop it.")


def label_conditions(
    tones: Sequence[tuple[np.ndarray, np.ndarray]], conditions: Conditions
) -> dict[str, str]:
    """Return the label of each condition among the runs' tones."""
    known = sorted({str(label) for _, labels in tones for label in labels} - {""})
    return {name: own[0] for name, own in find_conditions(known, conditions).items()}


@quiet()
def average_raw(
    runs: Sequence[mne.io.BaseRaw], options: RecordingOptions, method: Method = "default", seed: int = 0
) -> tuple[list[mne.Evoked], Quality]:
    """Filter, clean, epoch and robustly average the runs of one session, which are left unchanged.

    Returns the deviant, the standard and any repetitions of a roving paradigm, under those names.
    ``default`` cleans the sensors that will be analysed. ``paper`` cleans every kind of a MEG recording, and
    drops a trial that is an outlier on any.
    """
    check_runs(runs, options)
    kind = choose_sensors(runs[0].info, options.sensors)
    tones = [find_tones(run, options.raw) for run in runs]
    labels = label_conditions(tones, options.conditions)

    if kind == "eeg":
        runs = [
            run.copy().drop_channels(
                [run.ch_names[i] for i in mne.pick_types(run.info, meg=True, exclude=())]
            )
            for run in runs
        ]
    recording = load_runs(
        runs, _kinds(runs[0]) if method == "paper" else [kind], options.raw, antialias=method != "paper"
    )
    require_sensors(len(recording.good_rows(kind)), kind, recording.dead)
    recording.apply_projectors()
    artefacts = remove_artefacts(recording, options.raw, method, seed)
    trials = locate_trials(recording, tones, runs[0].info["sfreq"], set(labels.values()), options.raw, method)
    channels = recording.dead | dict.fromkeys(artefacts.channels, "outlying spread in the continuous data")
    _require_trials(trials, labels)
    trials, outlying = reject_outliers(recording, trials, channels, kind, options.raw, method)
    channels |= dict.fromkeys(outlying, "outlying spread in the trials")
    _require_trials(trials, labels)

    recording.info["bads"] = list(channels)
    kept = trials[trials["outcome"] == "kept"]
    by_label = {
        label: average_trials(recording, own["start"].to_numpy(), artefacts.stretches, options.raw)
        for label, own in kept.groupby("label")
    }
    evokeds = [_named(by_label[label], name) for name, label in labels.items() if label in by_label]
    filtered = all(needs_maxwell(run.info, options.raw.maxwell) for run in runs)
    quality = Quality(
        kind=kind,
        runs=len(runs),
        duration_s=recording.data.shape[1] / recording.info["sfreq"],
        maxwell_filtered=filtered,
        head_shift_mm=0.0 if filtered or kind == "eeg" else _head_shift_mm(runs),
        bad_stretches_s=float(artefacts.stretches[kind].sum() / recording.info["sfreq"]),
        artefact_channels=recording.names(recording.artefact_rows),
        components=artefacts.components,
        channels=dict.fromkeys(recording.rebuilt, "rebuilt by Maxwell filtering") | channels,
        labels=labels,
        trials=trials.drop(columns="start"),
    )
    return evokeds, quality


def _kinds(run: mne.io.BaseRaw) -> list[SensorKind]:
    return [kind for kind in SENSOR_KINDS if kind in run]


def _require_trials(trials: pd.DataFrame, labels: dict[str, str]) -> None:
    for name in (DEVIANT, STANDARD):
        count = np.sum((trials["label"] == labels[name]) & (trials["outcome"] == "kept"))
        if count < FEWEST_TRIALS:
            raise InputError(
                f"The recording has {count} good trials of the {name}, and needs {FEWEST_TRIALS}."
            )


def _named(evoked: mne.Evoked, name: str) -> mne.Evoked:
    evoked = evoked.copy()
    evoked.comment = name
    return evoked


def _head_shift_mm(runs: Sequence[mne.io.BaseRaw]) -> float:
    places = [np.linalg.inv(run.info["dev_head_t"]["trans"])[:3, 3] for run in runs if run.info["dev_head_t"]]
    return 1e3 * max((float(np.linalg.norm(place - places[0])) for place in places), default=0.0)
