"""SPM's M/EEG format: a ``.mat`` header beside a ``.dat`` of samples."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.breaks import BOUNDARY, is_cut
from alzmodels.evoked.filtering import PASS_BANDS, Filter
from alzmodels.evoked.formats.epochs import average_epochs, evoked_at
from alzmodels.evoked.formats.faults import cut_short, lacks_companion
from alzmodels.evoked.formats.matlab import number, records, subfields, text, volts_per_unit
from alzmodels.evoked.formats.sensor_arrays import describe_sensors, is_ctf, other_scanner
from alzmodels.evoked.history import note_filters
from alzmodels.evoked.options import SENSOR_KINDS

_WHAT = "an SPM M/EEG header"
_TYPES = {"MEGPLANAR": "grad", "MEGMAG": "mag", "MEGGRAD": "mag", "EEG": "eeg", "ECG": "ecg"} | dict.fromkeys(
    ("EOG", "VEOG", "HEOG"), "eog"
)
_TO_SI = {"V": 1, "mV": 1e-3, "uV": 1e-6, "T": 1, "fT": 1e-15}
_TO_SI |= {"T/m": 1, "fT/mm": 1e-12, "fT/cm": 1e-13, "fT/m": 1e-15}
_NIFTI_TYPES = {4: "i2", 8: "i4", 16: "f4", 64: "f8"}
_NO_TRIGGER = re.compile(r".*_down|STI ?0(?!14)\d\d.*|artefact.*")  # falling edges, and single bits
_BANDS = {"high": PASS_BANDS[:1], "low": PASS_BANDS[1:], "bandpass": PASS_BANDS}
_MOSTLY_BAD = 0.2  # SPM's own share of the data past which a channel is bad


def read_spm(path: Path, header: dict[str, Any]) -> mne.io.BaseRaw | list[mne.Evoked]:
    """Read continuous, epoched or averaged data, from EEG or an Elekta/MEGIN or CTF scanner."""
    if subfields(header, "transform").get("ID", "time") != "time":
        raise InputError("The file holds SPM's time-frequency data. Give the time series.")
    if number(subfields(header, "montage").get("Mind"), 0):
        raise InputError("The file has an online montage. Write it to the data with spm_eeg_montage.")
    channels, trials = records(header["channels"], "label"), _trials(header["trials"])
    info = _info(header, channels)
    data = _samples(path, header["data"], (len(trials), int(header["Nsamples"]), len(channels)))
    units = [text(channel["units"]).replace("\N{MICRO SIGN}", "u") for channel in channels]
    factors = np.array([_TO_SI.get(unit, np.nan) for unit in units])
    unknown = np.isnan(factors) & np.equal(info.get_channel_types(), "eeg")
    factors[unknown] = volts_per_unit(data[:, unknown])
    data *= np.nan_to_num(factors, nan=1.0)[:, None]
    start_s = float(header["timeOnset"])
    if header["type"] == "continuous":
        return _continuous(data[0], info, records(trials[0].get("events"), "type"), start_s)
    good = [index for index, trial in enumerate(trials) if not number(trial.get("bad"), 0)]
    if header["type"] == "single":
        good = _without_artefacts(trials, good, info)
        return average_epochs(data[good], info, start_s, [text(trials[index]["label"]) for index in good])
    return [
        evoked_at(
            data[index],
            info,
            start_s,
            text(trials[index]["label"]),
            int(number(trials[index].get("repl"), 1)),
        )
        for index in good
    ]


def _trials(trials: Any) -> list[dict[str, Any]]:
    return records(trials, "label") or [trials]


def _continuous(
    data: np.ndarray, info: mne.Info, events: list[dict[str, Any]], start_s: float
) -> mne.io.BaseRaw:
    raw = mne.io.RawArray(data, info)
    # As SPM does when it cuts trials: unless the file starts later, an event at 1 / rate is the first sample.
    zero_s = start_s or 1 / info["sfreq"]
    artefacts = [(event, names) for event in events if (names := _spoiled_channels(event, info))]
    durations_s = [number(event.get("duration"), 0) for event, _ in artefacts]
    raw.info["bads"] += _mostly_bad(
        [names for _, names in artefacts], np.divide(durations_s, raw.duration), info
    )
    notes = [
        (event["time"], duration_s, "BAD_artefact", names)
        for (event, names), duration_s in zip(artefacts, durations_s, strict=True)
    ]
    triggers = [event for event in events if not _NO_TRIGGER.fullmatch(text(event["type"]))]
    several_types = len({text(event["type"]) for event in triggers if text(event["value"])}) > 1
    for event in triggers:
        kind, value = text(event["type"]), text(event["value"])
        label = f"{kind}/{value}" if several_types and value else value or kind
        is_break = is_cut(kind) or is_cut(value) or kind == "Epoch"
        notes.append((event["time"], 0.0, BOUNDARY if is_break else label, ()))
    times_s, lengths_s, labels, names = zip(*notes, strict=True) if notes else ((), (), (), ())
    onsets_s = np.maximum(np.subtract(times_s, zero_s), 0)
    return raw.set_annotations(mne.Annotations(onsets_s, lengths_s, labels, ch_names=names))


def _spoiled_channels(event: dict[str, Any], info: mne.Info) -> tuple[str, ...]:
    """Return the good sensors that an artefact event names. Heartbeats, and blinks on the EOG, are ICA's."""
    kind, value = text(event["type"]), text(event["value"])
    if not kind.startswith("artefact") or "heartbeat" in kind:
        return ()
    groups = {"MEG": ("grad", "mag"), "MEGANY": ("grad", "mag")} | {
        key: (own,) for key, own in _TYPES.items()
    }
    types = dict(zip(info.ch_names, info.get_channel_types(), strict=True))
    if value in types:
        named = [value]
    else:
        named = [name for name in types if types[name] in groups.get(value.upper(), SENSOR_KINDS)]
    return tuple(name for name in named if types[name] in SENSOR_KINDS and name not in info["bads"])


def _mostly_bad(spoiled: list[tuple[str, ...]], shares: np.ndarray, info: mne.Info) -> list[str]:
    """Return the channels whose own artefacts would cost too much of the data."""
    totals = dict.fromkeys(info.ch_names, 0.0)
    for names, share in zip(spoiled, shares, strict=True):
        if len(names) == 1:
            totals[names[0]] += share
    mostly = [name for name, total in totals.items() if total > _MOSTLY_BAD]
    return mostly if len(mostly) <= _MOSTLY_BAD * len(totals) else []


def _without_artefacts(trials: list[dict[str, Any]], good: list[int], info: mne.Info) -> list[int]:
    spoiled = {
        index: {_spoiled_channels(event, info) for event in records(trials[index].get("events"), "type")}
        - {()}
        for index in good
    }
    each = [names for own in spoiled.values() for names in own]
    info["bads"] += _mostly_bad(each, np.full(len(each), 1 / max(1, len(good))), info)
    return [index for index in good if all(set(names) <= set(info["bads"]) for names in spoiled[index])]


def _samples(path: Path, layout: dict[str, Any], shape: tuple[int, int, int]) -> np.ndarray:
    """The header holds the path on the machine that wrote it, so look beside the header."""
    file = path.with_suffix(".dat")
    if not file.exists():
        file = path.with_name(PureWindowsPath(layout["fname"]).name)
    if not file.exists():
        raise lacks_companion(_WHAT, "its .dat file")
    dtype = (">" if layout["be"] else "<") + _NIFTI_TYPES[int(layout["dtype"])]
    values = np.fromfile(file, dtype, count=int(np.prod(shape)), offset=int(layout["offset"]))
    if values.size < np.prod(shape):
        raise cut_short(f"{_WHAT} with a .dat file")
    data = values.reshape(shape).swapaxes(1, 2).astype(float)
    if np.size(layout.get("scl_slope", [])):
        data *= np.reshape(layout["scl_slope"], (-1, 1))
    if np.size(layout.get("scl_inter", [])):
        data += np.reshape(layout["scl_inter"], (-1, 1))
    return data


def _info(header: dict[str, Any], channels: list[dict[str, Any]]) -> mne.Info:
    kinds = [text(channel["type"]).upper() for channel in channels]
    sensors = subfields(header, "sensors")
    if "MEGCOMB" in kinds or ({"MEG", "MEGGRAD"} & set(kinds) and not is_ctf(subfields(sensors, "meg"))):
        raise other_scanner()
    names = [text(channel["label"]) for channel in channels]
    info = mne.create_info(names, float(header["Fsample"]), [_TYPES.get(kind, "misc") for kind in kinds])
    info["bads"] = [name for name, channel in zip(names, channels, strict=True) if number(channel["bad"], 0)]
    describe_sensors(
        info, subfields(sensors, "eeg"), subfields(sensors, "meg"), subfields(header, "fiducials")
    )
    note_filters(info, list(_filters(header)))
    return info


def _filters(header: dict[str, Any]) -> Iterator[Filter]:
    for step in records(header.get("history"), "fun"):
        given = subfields(step, "args")
        given = subfields(given, "filter") or given  # as SPM8 had it
        if step["fun"] != "spm_eeg_filter" or "band" not in given:
            continue
        edges_hz = tuple(np.ravel(given.get("freq", given.get("PHz", []))).astype(float).tolist())
        causal = given.get("dir") == "onepass"
        order = int(number(given.get("order"), 5)) if given.get("type", "butterworth") == "butterworth" else 5
        if given["band"] == "stop":
            yield Filter("bandstop", edges_hz, order, causal)
        for band, edge_hz in zip(_BANDS.get(given["band"], ()), edges_hz, strict=False):
            yield Filter(band, (edge_hz,), order, causal)
