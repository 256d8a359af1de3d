"""From a session's raw runs to its averages."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import mne
import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked.artefacts import RemovedComponent, remove_artefacts
from alzmodels.evoked.average import check_units, choose_sensors, place_sensors, require_sensors
from alzmodels.evoked.conditions import fitted_conditions
from alzmodels.evoked.continuous import Continuous, artefact_channels, cleaning_filters, load_runs
from alzmodels.evoked.electrodes import is_named_artefact, is_named_reference, read_montage
from alzmodels.evoked.history import corrected, filters_of, note_filters
from alzmodels.evoked.maxwell import needs_maxwell
from alzmodels.evoked.options import SENSOR_KINDS, RecordingOptions, SensorKind
from alzmodels.evoked.quiet import quiet
from alzmodels.evoked.runs import distinct_runs, head_shift_mm, session_info
from alzmodels.evoked.trials import average_trials, locate_trials, reject_outliers, smoothing
from alzmodels.evoked.triggers import FEWEST_TRIALS, find_tones
from alzmodels.options import Method
from alzmodels.plurals import counted

_LOWEST_RATE_HZ = 100.0
_MOST_VALUES = 4e9  # 16 GB: over three hours of 306 channels at 1 kHz


@dataclass(frozen=True)
class Quality:
    """What was removed from a raw recording, and why.

    Attributes
    ----------
    trials
        One row per trial: ``label``, ``time_s``, ``spread`` (its standard deviation on the analysed
        sensors) and ``outcome``: kept, outlier, marked bad, across a break or incomplete.
    labels
        The labels of each condition's trials.
    channels
        Why each bad channel is bad.
    head_shift_mm
        The largest distance between the head's places in the first run and in another, where no Maxwell
        filter has undone it.
    trigger_source, unused_events
        Where the tones were read, and how often each other event came there.
    breaks
        How often the recording stopped and started again within its runs.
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
    labels: dict[str, list[str]]
    trials: pd.DataFrame
    trigger_source: str = ""
    unused_events: dict[str, int] = field(default_factory=dict)
    breaks: int = 0
    sound_delay_ms: float = 0.0


@quiet()
def check_runs(runs: Sequence[mne.io.BaseRaw], options: RecordingOptions) -> None:
    """Refuse, from their headers and a second of data, runs that cannot be cleaned as one recording."""
    session = session_info([run.info for run in runs])
    for run in runs:
        if options.sensors != "eeg":
            needs_maxwell(run.info, options.raw.maxwell)
        for kind in [kind for kind in _kinds(run.info) if options.sensors in ("auto", kind)][:1]:
            middle = run.n_times // 2
            second = run.get_data(
                mne.channel_indices_by_type(run.info)[kind], middle, middle + int(run.info["sfreq"])
            )
            check_units(second, kind, raw=True)
    artefact_channels(session, options.raw)
    if session["sfreq"] < _LOWEST_RATE_HZ:
        raise InputError(f"The recording is sampled below {_LOWEST_RATE_HZ:.0f} Hz.")
    if sum(int(run.n_times) for run in runs) * len(session.ch_names) > _MOST_VALUES:
        raise InputError(f"The session holds over {_MOST_VALUES:.0e} samples. Downsample or crop it.")


@quiet()
def average_raw(
    runs: Sequence[mne.io.BaseRaw], options: RecordingOptions, method: Method = "default", seed: int = 0
) -> tuple[list[mne.Evoked], Quality]:
    """Filter, clean, epoch and robustly average the runs of one session, which are left unchanged.

    Returns the deviant, the standard, any other conditions and any repetitions of a roving paradigm, under
    those names. ``default`` cleans the sensors that will be analysed. ``paper`` cleans every kind of a MEG
    recording, and drops a trial that is an outlier on any.

    Examples
    --------
    Twenty seconds of synthetic noise on eight electrodes, with a marker for each tone:

    >>> import mne, numpy as np
    >>> from alzmodels.studies.meg_dcm import RecordingOptions
    >>> info = mne.create_info(["F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "P4"], 250, "eeg")
    >>> raw = mne.io.RawArray(np.random.default_rng(0).normal(0, 1e-6, (8, 5000)), info, verbose="error")
    >>> tones = mne.Annotations(np.arange(1, 19, 0.5), 0, ["standard", "standard", "deviant"] * 12)
    >>> evokeds, quality = average_raw([raw.set_annotations(tones)], RecordingOptions())
    >>> [(one.comment, one.nave) for one in evokeds], quality.trigger_source
    ([('deviant', 12), ('standard', 24)], 'markers')
    """
    runs = distinct_runs(runs)
    check_runs(runs, options)
    kind = choose_sensors(runs[0].info, options.sensors)
    tones = find_tones(runs, options)
    if kind == "eeg":
        runs = [_without_meg(run) for run in runs]
    session = session_info([run.info for run in runs])
    kinds = _kinds(session) if method == "paper" else [kind]
    recording = load_runs(runs, kinds, options.raw, antialias=method != "paper")
    electrodes = _place_electrodes(recording, options) if kind == "eeg" else {}
    require_sensors(len(recording.good_rows(kind)), kind, recording.dead)
    recording.apply_projectors()
    artefacts = remove_artefacts(recording, electrodes, options.raw, method, seed)
    trials = locate_trials(recording, tones, runs, options.raw, method)
    channels = recording.dead | dict.fromkeys(artefacts.channels, "outlying spread in the continuous data")
    fitted = {name: tones.conditions[name] for name in fitted_conditions(options.conditions)}
    _require_trials(trials, fitted)
    trials, outlying = reject_outliers(recording, trials, channels, kind, options.raw, method)
    channels |= dict.fromkeys(outlying, "outlying spread in the trials")
    _require_trials(trials, fitted)

    if kind == "eeg" and not session["projs"]:
        channels = _without_reference(channels, session)
    recording.info["bads"] = list(channels)
    earlier = corrected(filters_of(session), options.file_filters)
    note_filters(recording.info, [*earlier, *cleaning_filters(session, options.raw), smoothing(options.raw)])
    starts = {name: _kept(trials, labels)["start"] for name, labels in tones.conditions.items()}
    averages = {
        own: average_trials(recording, np.array(own), artefacts.stretches, options.raw)
        for own in {tuple(own) for own in starts.values() if len(own)}
    }
    evokeds = [_named(averages[tuple(own)], name) for name, own in starts.items() if len(own)]
    filtered = all(needs_maxwell(run.info, options.raw.maxwell) for run in runs)
    quality = Quality(
        kind=kind,
        runs=len(runs),
        duration_s=recording.data.shape[1] / recording.info["sfreq"],
        maxwell_filtered=filtered,
        head_shift_mm=0.0 if filtered or kind == "eeg" else head_shift_mm(runs),
        bad_stretches_s=float(artefacts.stretches[kind].sum() / recording.info["sfreq"]),
        artefact_channels=recording.names(recording.artefact_rows),
        components=artefacts.components,
        channels=dict.fromkeys(recording.rebuilt, "rebuilt by Maxwell filtering")
        | _unshared(runs, session, kind)
        | channels,
        labels=tones.conditions,
        trials=trials.drop(columns="start"),
        trigger_source=tones.source,
        unused_events=tones.unused(),
        breaks=len(recording.pieces) - len(runs),
        sound_delay_ms=options.raw.delay_ms(method),
    )
    return evokeds, quality


def _kinds(info: mne.Info) -> list[SensorKind]:
    return [kind for kind in SENSOR_KINDS if kind in info.get_channel_types()]


def _without_meg(run: mne.io.BaseRaw) -> mne.io.BaseRaw:
    meg = [run.ch_names[index] for index in mne.pick_types(run.info, meg=True, exclude=())]
    return run.copy().drop_channels(meg) if meg else run


def _place_electrodes(recording: Continuous, options: RecordingOptions) -> dict[str, np.ndarray]:
    """Return the known positions, and keep channels that the model cannot use, such as EMG, out of ICA."""
    montage = read_montage(options.montage) if options.montage else None
    with suppress(InputError):  # averages can be made without positions
        _, placed, dropped = place_sensors([recording.info], "eeg", montage)
        recording.dead.update(dropped | recording.dead)
        return {channel["ch_name"]: channel["loc"][:3] for channel in placed["chs"]}
    return {}


def _without_reference(bad: dict[str, str], session: mne.Info) -> dict[str, str]:
    """A lone flat electrode may be the reference, which is judged on the averages."""
    flat = [name for name, why in bad.items() if why == "flat" and not is_named_artefact(name)]
    if len(flat) == 1 and (session["custom_ref_applied"] or is_named_reference(flat[0])):
        return {name: why for name, why in bad.items() if name not in flat}
    return bad


def _unshared(runs: Sequence[mne.io.BaseRaw], session: mne.Info, kind: SensorKind) -> dict[str, str]:
    return {
        name: "missing from a run"
        for run in runs
        for name, own_kind in zip(run.ch_names, run.get_channel_types(), strict=True)
        if own_kind == kind and name not in session.ch_names
    }


def _kept(trials: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    return trials[trials["label"].isin(labels) & (trials["outcome"] == "kept")]


def _require_trials(trials: pd.DataFrame, conditions: dict[str, list[str]]) -> None:
    for name, labels in conditions.items():
        if (count := len(_kept(trials, labels))) < FEWEST_TRIALS:
            raise InputError(
                f"The recording has {counted(count, 'good trial')} of the {name}, and needs {FEWEST_TRIALS}."
            )


def _named(evoked: mne.Evoked, name: str) -> mne.Evoked:
    evoked = evoked.copy()
    evoked.comment = name
    return evoked
