"""Cleans continuous data: bad stretches and channels are found, then blinks and heartbeats removed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.average import FEWEST_SENSORS
from alzmodels.evoked.continuous import Continuous
from alzmodels.evoked.electrodes import is_named_heart
from alzmodels.evoked.ica import Decomposition, decompose
from alzmodels.evoked.options import RawOptions, SensorKind
from alzmodels.evoked.outliers import find_outliers, measure_segments
from alzmodels.evoked.projection import note_mixing
from alzmodels.options import Method

_FEWEST_SECONDS = 5
_ICA_RATE_HZ = 100.0
_MOST_ICA_SAMPLES = 30_000
_ICA_STOPPING = {"default": (50, 1e-4), "paper": (800, 1e-5)}
_STRETCH_RATIO = {"default": 2.0, "paper": 1.0}  # a second that holds a large response is no fault
_SAME_SIGNAL = 0.7  # a correlation at which half of a component is the EOG or ECG
_SPIKY = 5.0  # excess kurtosis: blinks and heartbeats have tens
_EYES_M = np.array([[-0.032, 0.085, -0.01], [0.032, 0.085, -0.01]])
_BESIDE_EYES_M = 0.03  # beyond the nearest electrode: as far as F7, and short of F3 and T7


@dataclass(frozen=True)
class RemovedComponent:
    kind: SensorKind
    follows: str
    correlation: float


@dataclass(frozen=True)
class Artefacts:
    """What was found in the continuous data.

    Attributes
    ----------
    stretches
        For each kind of sensor, ``[time]``: inside an outlying second.
    channels
        Outlying channels that ICA left out, and so did not correct.
    """

    stretches: dict[SensorKind, np.ndarray]
    channels: list[str]
    components: list[RemovedComponent]


def remove_artefacts(
    recording: Continuous,
    electrodes: Mapping[str, np.ndarray],
    options: RawOptions,
    method: Method,
    seed: int,
) -> Artefacts:
    """Find bad stretches, and remove from ``recording.data`` the components that follow the EOG or ECG.

    Under ``paper`` ICA sees the data as they are, and the data are rebuilt from its kept components.
    Under ``default`` it sees good channels and stretches without their drift, a component must also look like
    an artefact, and only the removed ones are subtracted. ``electrodes`` holds the known EEG positions.
    """
    published = method == "paper"
    seconds = _seconds(recording)
    if sum(second.stop - second.start for second in seconds) < _FEWEST_SECONDS * round(
        recording.info["sfreq"]
    ):
        raise InputError(
            f"The recording has under {_FEWEST_SECONDS} seconds of data that are not marked bad."
        )
    stretches, left_out, fits = {}, [], {}
    for kind in recording.rows:
        rows = recording.good_rows(kind)
        if len(rows) < FEWEST_SENSORS:  # such as an EEG cap that nobody wore
            continue
        pieces = (recording.data[:, second] for second in seconds)
        scored = (piece[rows] for piece in pieces) if published else _unexplained(pieces, rows, recording)
        bad_seconds, bad_rows = find_outliers(measure_segments(scored), method, _STRETCH_RATIO[method])
        stretches[kind] = np.zeros_like(recording.marked)
        for index in np.flatnonzero(bad_seconds):
            stretches[kind][seconds[index]] = True
        if not options.ica_components or not len(recording.artefact_rows):
            continue
        seen = seconds
        if not published:
            left_out += recording.names(rows[bad_rows])
            rows, seen = rows[~bad_rows], [seconds[index] for index in np.flatnonzero(~bad_seconds)]
        fits[kind] = rows, _fit_ica(recording, rows, seen, options.ica_components, method, seed)

    removed = {
        kind: (np.abs(fit.correlations).max(axis=1) > options.ica_correlation)
        & (published or _like_artefacts(fit, recording, rows, electrodes))
        for kind, (rows, fit) in fits.items()
    }
    if published and "mag" in removed and not removed["mag"].any():
        return Artefacts(stretches, left_out, [])
    components = []
    for kind, (rows, fit) in fits.items():
        cleaner = fit.cleaner(removed[kind], keep_residual=not published)
        recording.transform(rows, cleaner)
        note_mixing(recording.info, recording.names(rows), cleaner, "ICA")
        for strengths in np.abs(fit.correlations[removed[kind]]):
            follows = recording.names(recording.artefact_rows)[strengths.argmax()]
            components.append(RemovedComponent(kind, follows, float(strengths.max())))
    return Artefacts(stretches, left_out, components)


def _like_artefacts(
    fit: Decomposition, recording: Continuous, rows: np.ndarray, electrodes: Mapping[str, np.ndarray]
) -> np.ndarray:
    """An EOG electrode also sees the brain, so a modest correlation with it is not enough.

    The component must then peak beside the eyes; or, for the heart and for MEG, come in spikes.
    """
    strengths, names = np.abs(fit.correlations), recording.names(rows)
    alike = fit.kurtosis > _SPIKY
    if all(name in electrodes for name in names):
        positions = np.array([electrodes[name] for name in names])
        from_eyes = np.linalg.norm(positions[:, None] - _EYES_M, axis=2).min(axis=1)
        peaks = np.abs(fit.mixing - np.median(fit.mixing, axis=0)).argmax(axis=0)
        followed = recording.artefact_rows[strengths.argmax(axis=1)]
        types = np.array(recording.info.get_channel_types())[followed]
        cardiac = (types == "ecg") | [is_named_heart(name) for name in recording.names(followed)]
        alike = np.where(cardiac, alike, from_eyes[peaks] < from_eyes.min() + _BESIDE_EYES_M)
    return alike | (strengths.max(axis=1) > _SAME_SIGNAL)


def _seconds(recording: Continuous) -> list[slice]:
    """Return seconds that no break or mark touches; or whole segments, where a file has short ones."""
    spans = recording.pieces[["start", "stop"]].to_numpy()
    length = min(round(recording.info["sfreq"]), int(np.median(np.diff(spans))))
    starts = (first for start, stop in spans for first in range(start, stop - length + 1, length))
    return [
        slice(first, first + length) for first in starts if not recording.marked[first : first + length].any()
    ]


def _unexplained(
    pieces: Iterable[np.ndarray], rows: np.ndarray, recording: Continuous
) -> Iterator[np.ndarray]:
    """Regress out the EOG and ECG. A blink is ICA's to mend, and must not hide a second from it."""
    for piece in pieces:
        basis, _ = np.linalg.qr(
            np.vstack([np.ones(piece.shape[1], np.float32), piece[recording.artefact_rows]]).T
        )
        values = piece[rows]
        yield values - values @ basis @ basis.T


def _fit_ica(
    recording: Continuous, rows: np.ndarray, seconds: list[slice], components: int, method: Method, seed: int
) -> Decomposition:
    samples = sum(second.stop - second.start for second in seconds)
    stride = max(1, int(recording.info["sfreq"] / _ICA_RATE_HZ), -(-samples // _MOST_ICA_SAMPLES))
    wanted = np.concatenate([rows, recording.artefact_rows])
    pieces = [recording.data[wanted, second.start : second.stop : stride] for second in seconds]
    if method == "default":
        for piece in pieces:
            piece -= piece.mean(axis=1, keepdims=True)  # a high-pass near 1 Hz
    sensors, artefacts = np.split(np.hstack(pieces), [len(rows)])
    del pieces
    reference_free = method == "default" and recording.info.get_channel_types(rows[:1]) == ["eeg"]
    iterations, tolerance = _ICA_STOPPING[method]
    return decompose(
        sensors,
        artefacts,
        components,
        iterations=iterations,
        tolerance=tolerance,
        seed=seed,
        reference_free=reference_free,
    )
