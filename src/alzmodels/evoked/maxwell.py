"""Maxwell filtering, half a minute at a time, so that a whole run is never held in double precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.options import MaxwellOptions
from alzmodels.evoked.separation import Separation

_CHUNK_S = 30.0
_SURVEY_S, _SURVEY_STRIKES = 30.0, 2  # of six parts: rebuilding a good sensor costs little
_ORIGINS_M = {"head": (0.0, 0.0, 0.04), "meg": (0.0, 0.013, -0.006)}  # MaxFilter's defaults
_FEWEST_SENSORS = 100  # the expansion has 95 terms


def needs_maxwell(info: mne.Info, options: MaxwellOptions) -> bool:
    """Say whether a run is to be filtered, and refuse one that must be and will not be."""
    done = any(step.get("max_info", {}).get("sss_info", {}).get("in_order") for step in info["proc_history"])
    sensors = len(mne.pick_types(info, meg=True, ref_meg=False))
    if done or not sensors:
        return False
    if info.get("maxshield") and not options.apply:
        raise InputError(
            "The recording was made with active shielding, which distorts it until it is Maxwell-filtered. "
            "Set meg_dcm.raw.maxwell.apply=true."
        )
    if options.apply and sensors < _FEWEST_SENSORS:
        raise InputError(f"Maxwell filtering needs {_FEWEST_SENSORS} MEG channels, and there are {sensors}.")
    return options.apply


def find_bad_sensors(raw: mne.io.BaseRaw, options: MaxwellOptions) -> list[str]:
    """Return the noisy and flat sensors in the middle of a run. Unmarked, they would spread to all."""
    start_s = max(0.0, (raw.times[-1] - _SURVEY_S) / 2)
    middle = raw.copy().crop(start_s, min(start_s + _SURVEY_S, raw.times[-1])).pick(["meg", "ref_meg"])
    with _explained():
        noisy, flat = mne.preprocessing.find_bad_channels_maxwell(
            middle, min_count=_SURVEY_STRIKES, **_geometry(raw.info, options)
        )
    return [*noisy, *flat]


def maxwell_chunks(
    raw: mne.io.BaseRaw, options: MaxwellOptions, destination: mne.Transform | None
) -> Iterator[mne.io.BaseRaw]:
    """Yield a run's successive parts, filtered, with bad sensors rebuilt and the head at ``destination``."""
    sfreq_hz = raw.info["sfreq"]
    buffer = min(raw.n_times, round((options.buffer_s or _CHUNK_S) * sfreq_hz))
    size = buffer * max(1, round(_CHUNK_S * sfreq_hz / buffer))
    starts = np.arange(0, raw.n_times - buffer + 1, size)  # a remainder joins the last buffer
    geometry = _geometry(raw.info, options)
    with _explained():
        separation = Separation.of(raw.info, destination, geometry) if options.buffer_s else None
    for start, stop in zip(starts, [*starts[1:], raw.n_times], strict=True):
        part = raw.copy().crop(start / sfreq_hz, (stop - 1) / sfreq_hz)
        if separation and not _has_break(part) and separation.apply(data := part.get_data(), buffer):
            yield mne.io.RawArray(data, separation.info, part.first_samp)
            continue
        with _explained():
            part = mne.preprocessing.maxwell_filter(
                part,
                st_duration=buffer / sfreq_hz if options.buffer_s else None,
                st_overlap=False,  # as MaxFilter, and then the parts are independent
                destination=destination,
                **geometry,
            )
        yield part


def _has_break(part: mne.io.BaseRaw) -> bool:
    """MNE starts its buffers afresh after these."""
    return any(label.lower().startswith(("edge", "bad_acq_skip")) for label in part.annotations.description)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"Maxwell filtering failed. Check the head position and the scanner's files: {error}"
        ) from None


def _geometry(info: mne.Info, options: MaxwellOptions) -> dict[str, Any]:
    frame = "meg" if info["dev_head_t"] is None else "head"
    return {
        "coord_frame": frame,
        "origin": _ORIGINS_M[frame],
        "calibration": options.calibration,
        "cross_talk": options.cross_talk,
    }
