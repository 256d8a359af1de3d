"""Raw recording to averages, beside a plain MNE script that takes the same steps."""

import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.outliers import find_outliers, measure_segments
from alzmodels.evoked.raw import average_raw
from alzmodels.evoked.reading import read_recording
from alzmodels.evoked.robust import robust_mean
from benchmarks.evoked_cleaning import plant
from benchmarks.timing import Ratio, cpu_seconds

_DURATION_S, _RATE_HZ = 300.0, 1000.0  # one run of the paper's
_BUTTERWORTH = {"method": "iir", "iir_params": {"order": 5, "ftype": "butter", "output": "sos"}}


def measure() -> list[Ratio]:
    mne.set_log_level("error")
    robust_mean(np.ones((1, 1)))
    with TemporaryDirectory() as folder:
        path = Path(folder, "synthetic_raw.fif")
        plant(0, _DURATION_S, _RATE_HZ, ("grad", "mag")).raw.save(path)
        jobs = partial(ours, path), partial(plain_mne, path)
        size = path.stat().st_size
        peaks = [_peak_bytes(job) / size for job in jobs]
        note = f"peak memory {peaks[0]:.1f} times the {size / 1e6:.0f} MB file; the script's {peaks[1]:.1f}"
        return [Ratio("raw to average", *map(cpu_seconds, jobs), target=2, note=note)]


def ours(path: Path) -> list[mne.Evoked]:
    return average_raw([read_recording(path)], RecordingOptions())[0]


def plain_mne(path: Path) -> list[mne.Evoked]:
    """MNE has no outlier test or robust average, so the script is lent this package's, and its ICA limits."""
    raw = mne.io.read_raw(path)
    events = mne.find_events(raw)
    raw, events = raw.pick(["grad", "eog", "ecg"]).load_data().resample(500, events=events)
    for low_hz, high_hz in [(None, 125), (0.1, None), (55, 45), (105, 95)]:
        raw.filter(low_hz, high_hz, picks="all", **_BUTTERWORTH)
    seconds = mne.make_fixed_length_epochs(raw, 1.0).get_data("grad")
    bad_seconds, bad_channels = find_outliers(measure_segments(seconds), "default")
    del seconds
    raw.info["bads"] = [raw.ch_names[index] for index in np.flatnonzero(bad_channels)]
    raw.set_annotations(mne.Annotations(np.flatnonzero(bad_seconds), 1.0, "BAD_outlier"))

    ica = mne.preprocessing.ICA(60, method="fastica", max_iter=50, rng=0)
    with warnings.catch_warnings(action="ignore"):
        ica.fit(raw, decim=5)
    sources = ica.get_sources(raw).get_data()
    correlations = np.corrcoef(sources, raw.get_data(["eog", "ecg"]))[:60, 60:]
    ica.apply(raw, exclude=np.flatnonzero(np.abs(correlations).max(axis=1) > 0.3))

    epochs = mne.Epochs(
        raw, events, tmin=-0.1, tmax=0.4, picks="grad", reject_by_annotation=False, preload=True
    )
    epochs.drop(find_outliers(measure_segments(epochs.get_data(copy=False)), "default")[0])
    evokeds = epochs.average(method=robust_mean, by_event_type=True)
    return [evoked.filter(None, 45, **_BUTTERWORTH) for evoked in evokeds]


def _peak_bytes(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
