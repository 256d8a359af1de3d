"""FieldTrip's averages, trials and continuous data, under whatever names they were saved.

MNE's readers need the original recording's header, and keep neither the epoch's start nor the unit.
"""

import re
from collections.abc import Iterator
from typing import Any

import mne
import numpy as np

from alzmodels.errors import InputError
from alzmodels.evoked.breaks import event_label
from alzmodels.evoked.filtering import PASS_BANDS, Filter
from alzmodels.evoked.formats.epochs import average_epochs, evoked_at
from alzmodels.evoked.formats.matlab import listed, number, records, subfields, text, volts_per_unit
from alzmodels.evoked.formats.sensor_arrays import describe_sensors, is_ctf, other_scanner
from alzmodels.evoked.history import note_filters

_TYPES = {"megplanar": "grad", "megmag": "mag", "meggrad": "mag", "refmag": "misc", "refgrad": "misc"}
_TYPES |= {"eog": "eog", "ecg": "ecg", "trigger": "stim"}
_NOT_EEG = re.compile(r"(STI|MISC|CHPI|IAS|SYS|SCLK|HLC|HADC|HDAC|HTRG|UADC|UDIO|UPPT) ?\d+.*")
_FILTERS = {"hp": PASS_BANDS[:1], "lp": PASS_BANDS[1:], "bp": PASS_BANDS}
_DEFAULT_ORDERS = {"hp": 6, "lp": 6, "bp": 4}
_LONGEST_EPOCH_S = 10.0


def find_structures(variables: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each data structure by its name; one within a struct or a cell is named as ``outer/inner``."""
    found = {}
    for name, value in variables.items():
        if isinstance(value, dict) and "label" in value and ("time" in value or "freq" in value):
            found[name] = value
        elif isinstance(value, dict | list) and name != "cfg":
            inner = value if isinstance(value, dict) else {str(at): one for at, one in enumerate(value, 1)}
            found |= {f"{name}/{key}": one for key, one in find_structures(inner).items()}
    return found


def read_fieldtrip(structures: dict[str, dict[str, Any]], events: Any) -> mne.io.BaseRaw | list[mne.Evoked]:
    """An average is named after its variable, and a trial after its ``trialinfo``."""
    evokeds = []
    for name, data in structures.items():
        if "avg" not in data and "trial" not in data:
            raise InputError("The file holds FieldTrip's spectra or statistics. Give its trials or averages.")
        trials, times_s = _trials(data)
        info = _info(data, (len(times_s) - 1) / (times_s[-1] - times_s[0]))
        electrical = np.isin(info.get_channel_types(), ("eeg", "eog", "ecg"))
        trials[:, electrical] *= volts_per_unit(trials[:, np.equal(info.get_channel_types(), "eeg")])
        if "trial" not in data:
            count = int(np.max(data["dof"])) if np.size(data.get("dof", [])) else 1
            evokeds.append(evoked_at(trials[0], info, times_s[0], name, count))
        elif len(trials) > 1 or (times_s[0] < 0 and np.ptp(times_s) < _LONGEST_EPOCH_S):
            for labels in _labellings(data, name, len(trials), alone=len(structures) == 1):
                evokeds += average_epochs(trials, info, times_s[0], labels)
        elif len(structures) == 1:
            return _continuous(trials[0], info, data, events)
        else:
            raise InputError("The file holds FieldTrip's continuous data beside other data. Save it alone.")
    return evokeds


def _trials(data: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return ``[trial, channel, time]`` over the times that every trial has."""
    channels = len(listed(data["label"]))
    if not isinstance(data["time"], list):
        times_s = np.ravel(data["time"])
        values = np.array(data.get("trial", data.get("avg")), dtype=float)
        return values.reshape(-1, channels, len(times_s)), times_s
    start_s, end_s = max(own[0] for own in data["time"]), min(own[-1] for own in data["time"])
    firsts = [np.abs(own - start_s).argmin() for own in data["time"]]
    length = min(len(own) - first for own, first in zip(data["time"], firsts, strict=True))
    if end_s <= start_s:
        raise InputError("The file holds FieldTrip's trials, but they share no time around a stimulus.")
    trials = [
        np.reshape(trial, (channels, -1))[:, first : first + length]
        for trial, first in zip(data["trial"], firsts, strict=True)
    ]
    return np.array(trials, dtype=float), data["time"][0][firsts[0] : firsts[0] + length]


def _labellings(data: dict[str, Any], name: str, trials: int, *, alone: bool) -> list[list[str]]:
    """Label the trials by each column of ``trialinfo`` whose values recur, unlike a trial's number or timing.

    Which column holds the tones is not recorded, so where there are several, a label says its column.
    """
    table = np.asarray(data.get("trialinfo", []))
    is_table = table.dtype.kind in "fiu" and table.size and table.size % trials == 0
    columns = dict(enumerate(table.reshape(trials, -1).T, 1)) if is_table else {}
    kinds = {place: len(np.unique(column)) for place, column in columns.items()}
    coded = [place for place in kinds if 1 < kinds[place] <= max(2, trials / 2)]
    coded = coded or [place for place in kinds if kinds[place] == 1]
    labellings = [] if alone and coded else [[name] * trials]
    for place in coded:
        tags = [name] * (not alone) + [f"column{place}"] * (len(coded) > 1)
        labellings.append(["/".join([*tags, text(code)]) for code in columns[place]])
    return labellings


def _continuous(samples: np.ndarray, info: mne.Info, data: dict[str, Any], events: Any) -> mne.io.BaseRaw:
    """Events count the original file's samples, from one, even if the data were since cut or resampled."""
    earliest_first = list(_history(data))[::-1]

    def setting(name: str, default: Any) -> Any:
        return next((cfg[name] for cfg in earliest_first if np.size(cfg.get(name, []))), default)

    rate_hz = number(setting("origfs", info["sfreq"]))
    span = data["sampleinfo"] if "sampleinfo" in data and rate_hz == info["sfreq"] else setting("trl", 1)
    onsets_s, labels = [], []
    for event in records(events, "sample") or records(setting("event", None), "sample"):
        parts = [part for part in (text(event["type"]), text(event["value"])) if part]
        onsets_s.append((number(event["sample"]) - np.ravel(span)[0]) / rate_hz)
        labels.append(event_label(parts))
    return mne.io.RawArray(samples, info).set_annotations(mne.Annotations(onsets_s, 0.0, labels))


def _info(data: dict[str, Any], sfreq_hz: float) -> mne.Info:
    names = [text(label) for label in listed(data["label"])]
    header = subfields(data, "hdr")
    grad, elec = (subfields(data, part) or subfields(header, part) for part in ("grad", "elec"))
    kinds = {
        label: kind
        for described in (header, grad)
        for label, kind in zip(
            listed(described.get("label", [])), listed(described.get("chantype", [])), strict=False
        )
    }
    unknown_meg = [name for name in names if name.startswith("MEG") and kinds.get(name) not in _TYPES]
    if unknown_meg or ("meggrad" in map(kinds.get, names) and not is_ctf(grad)):
        raise other_scanner()
    types = [_TYPES.get(kinds.get(name, ""), "misc" if _NOT_EEG.fullmatch(name) else "eeg") for name in names]
    info = mne.create_info(names, round(sfreq_hz, 6), types)
    describe_sensors(info, elec, grad, elec)
    note_filters(info, list(_filters(data)))
    return info


def _history(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the settings of each step, latest first. Where runs were joined, follow the first."""
    cfg = data.get("cfg")
    while isinstance(cfg, dict):
        yield cfg
        cfg = cfg.get("previous")
        if isinstance(cfg, list):
            cfg = next(iter(cfg), None)


def _filters(data: dict[str, Any]) -> Iterator[Filter]:
    for cfg in (own for step in _history(data) for own in (step, subfields(step, "preproc"))):
        for prefix, bands in _FILTERS.items():
            if text(cfg.get(f"{prefix}filter")) != "yes":
                continue
            causal = text(cfg.get(f"{prefix}filtdir")) in ("onepass", "onepass-minphase")
            order = _DEFAULT_ORDERS[prefix]
            if text(cfg.get(f"{prefix}filttype")) in ("", "but"):
                order = int(number(cfg.get(f"{prefix}filtord"), order))
            for band, edge_hz in zip(bands, np.ravel(cfg[f"{prefix}freq"]), strict=True):
                yield Filter(band, (float(edge_hz),), order, causal)
