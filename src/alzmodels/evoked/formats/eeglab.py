"""EEGLAB's datasets, continuous or epoched, and ERPLAB's averages."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np
from pymatreader import read_mat

from alzmodels.errors import InputError
from alzmodels.evoked.breaks import is_cut
from alzmodels.evoked.filtering import PASS_BANDS, Filter
from alzmodels.evoked.formats.epochs import average_epochs, evoked_at
from alzmodels.evoked.formats.faults import cut_short
from alzmodels.evoked.formats.matlab import listed, number, records, subfields, text
from alzmodels.evoked.formats.sensor_arrays import fiducial_named
from alzmodels.evoked.history import note_filters
from alzmodels.evoked.positions import metres_per_unit
from alzmodels.evoked.projection import note_mixing

_HEADER_FIELDS = "EEG ERP nbchan trials pnts srate xmin chanlocs chaninfo event reject history condition"
_ICA_FIELDS = ("icaweights", "icasphere", "icawinv", "icachansind")
_REJECTIONS = ("rejmanual", "rejthresh", "rejconst", "rejjp", "rejkurt", "rejfreq", "rejglobal")
_QUARTER_TURNS = {"+X": 1, "+Y": 0, "-X": 3, "-Y": 2}  # that bring the nose to MNE's +y
_LONGEST_EPOCH_S = 10.0
_BINNED = re.compile(r"B(\d+(?:,\d+)*)\((.*)\)")
_NUMBER = r"\d*\.?\d+"


def read_eeglab(path: Path) -> mne.io.BaseRaw | list[mne.Evoked]:
    header = read_mat(path, variable_names=[*_HEADER_FIELDS.split(), *_ICA_FIELDS])
    if "ERP" in header:
        return read_erplab(header["ERP"])
    header = header.get("EEG", header)
    header.pop("data", None)
    trials, start_s = int(number(header.get("trials"), 1)), number(header.get("xmin"), 0)
    if trials == 1:
        raw = mne.io.read_raw_eeglab(path)
        _describe(raw.info, header, raw.get_data(stop=min(raw.n_times, 2000)))
        if start_s >= 0 or raw.duration > _LONGEST_EPOCH_S:
            return raw
        return [evoked_at(raw.get_data(), raw.info, start_s, _trial_labels(header, 1)[0], 1)]
    samples = path.with_suffix(".fdt")
    if samples.exists() and samples.stat().st_size < 4 * trials * header["pnts"] * header["nbchan"]:
        raise cut_short("an EEGLAB dataset with a .fdt file")
    events = np.column_stack([np.arange(trials), np.zeros(trials, int), np.ones(trials, int)])
    epochs = mne.read_epochs_eeglab(path, events, {"any": 1})
    data, labels = epochs.get_data(copy=False), np.array(_trial_labels(header, trials))
    _describe(epochs.info, header, data[0])
    good = ~_rejected(header, trials)
    return average_epochs(data[good], epochs.info, start_s, labels[good].tolist())


def read_erplab(erp: dict[str, Any]) -> list[mne.Evoked]:
    """Return each bin under its description."""
    if text(erp.get("datatype")).upper() not in ("", "ERP"):
        raise InputError("The file holds ERPLAB's spectra or current densities. Give the ERPs.")
    channels, times_s = records(erp["chanlocs"], "labels"), np.ravel(erp["times"]) / 1e3
    info = mne.create_info([text(one["labels"]) for one in channels], float(erp["srate"]), "eeg")
    _place(info, erp)
    note_filters(info, list(_filters(erp)))
    bins = 1e-6 * np.reshape(erp["bindata"], (len(channels), len(times_s), -1)).transpose(2, 0, 1)
    accepted = subfields(erp, "ntrials").get("accepted", np.ones(len(bins)))
    return [
        evoked_at(data, info, times_s[0], text(label), int(count))
        for data, label, count in zip(bins, listed(erp["bindescr"]), listed(accepted), strict=True)
    ]


def _describe(info: mne.Info, header: dict[str, Any], excerpt: np.ndarray) -> None:
    _place(info, header)
    note_filters(info, list(_filters(header)))
    weights, sphere, patterns, used = (np.asarray(header.get(name, []), dtype=float) for name in _ICA_FIELDS)
    rows = used.astype(int) - 1 if used.size else np.arange(len(excerpt))
    if patterns.ndim == 2 and patterns.shape[1] < len(patterns) == len(rows) == len(sphere):
        kept, data = patterns @ weights @ sphere, excerpt[rows] - excerpt[rows].mean(axis=1, keepdims=True)
        if np.linalg.norm(kept @ data - data) < 0.01 * np.linalg.norm(data):  # so the rest were subtracted
            note_mixing(info, [info.ch_names[row] for row in rows], kept, "EEGLAB's ICA")


def _place(info: mne.Info, header: dict[str, Any]) -> None:
    """MNE turns and rescales the electrodes, but not the fiducials, and takes the nose to be along +X."""
    about = subfields(header, "chaninfo")
    turn = 1j ** _QUARTER_TURNS.get(text(about.get("nosedir")).upper(), 1)

    def position(point: dict[str, Any]) -> np.ndarray:
        across = turn * complex(number(point.get("X")), number(point.get("Y")))
        return np.array([across.real, across.imag, number(point.get("Z"))])

    positions = dict(zip(info.ch_names, map(position, records(header["chanlocs"], "labels")), strict=False))
    positions = {name: own for name, own in positions.items() if np.linalg.norm(own) > 0}
    if not positions:
        return
    metres = metres_per_unit(np.median(np.linalg.norm(list(positions.values()), axis=1)))
    fiducials = {
        name: metres * position(point)
        for point in records(about.get("nodatchans"), "labels")
        if (name := fiducial_named(f"{text(point['labels'])} {text(point.get('description'))}"))
        and np.isfinite(position(point)).all()
    }
    electrodes = {name: metres * own for name, own in positions.items()}
    frame = {"coord_frame": "unknown", **fiducials} if len(fiducials) == 3 else {"coord_frame": "head"}
    info.set_montage(None).set_montage(
        mne.channels.make_dig_montage(electrodes, **frame), on_missing="ignore"
    )


def _trial_labels(header: dict[str, Any], trials: int) -> list[str]:
    """Name each trial after its events at time zero; MNE would join all of its events, responses too."""
    zero = -number(header["xmin"]) * header["srate"]
    tags: list[list[str]] = [[] for _ in range(trials)]
    for event in records(header.get("event"), "latency"):
        trial, sample = divmod(number(event["latency"]) - 0.5, header["pnts"])
        if abs(sample - 0.5 - zero) < 1 and 0 <= trial < trials:
            tags[int(trial)] += _event_tags(text(event["type"]))
    unnamed = text(header.get("condition")) or "unnamed"
    return ["/".join(dict.fromkeys(own)) or unnamed for own in tags]


def _event_tags(label: str) -> list[str]:
    """ERPLAB renames an event with its bins, as ``B1,3(S 2)``."""
    binned = _BINNED.fullmatch(label)
    return [*(f"B{number}" for number in binned[1].split(",")), binned[2]] if binned else [label]


def _rejected(header: dict[str, Any], trials: int) -> np.ndarray:
    """Return the trials that are marked for rejection but were not deleted, or that hold a cut."""
    rejected = np.zeros(trials, bool)
    for marks in (subfields(header, "reject").get(name, []) for name in _REJECTIONS):
        if np.size(marks) == trials:
            rejected |= np.ravel(marks) > 0
    for event in records(header.get("event"), "latency"):
        if (
            is_cut(text(event["type"]))
            and 0 < (trial := (number(event["latency"]) - 0.5) / header["pnts"]) < trials
        ):
            rejected[int(trial)] |= trial % 1 > 0
    return rejected


def _filters(header: dict[str, Any]) -> Iterator[Filter]:
    """Read the calls to EEGLAB's and ERPLAB's filters in a dataset's history."""
    history = " ".join(map(text, listed(header.get("history", ""))))
    for call in re.findall(r"pop_eegfiltnew\((.*?)\)", history):
        if re.search(r"'revfilt',\s*1", call):
            continue
        named = [re.search(rf"'{edge}cutoff',\s*({_NUMBER})", call) for edge in ("lo", "hi")]
        in_order = re.match(rf"\s*\w+,\s*(\[\]|{_NUMBER}),\s*(\[\]|{_NUMBER})(?:,[^,]*,\s*(1)\b)?", call)
        if in_order and in_order[3]:
            continue
        edges = in_order.groups()[:2] if in_order else [found and found[1] for found in named]
        causal = bool(re.search(r"'minphase',\s*(1|true)", call))
        yield from _edges(edges, 2 if causal else None, causal)
    for call in re.findall(r"pop_(?:basicfilter|filterp)\((.*?)\)", history):
        kind = re.search(r"'Filter',\s*'(highpass|lowpass|bandpass)'", call)
        cutoff, order = re.search(r"'Cutoff',\s*\[?([\d.\s]+)", call), re.search(r"'Order',\s*(\d+)", call)
        if kind and cutoff:
            cutoffs = [None, *cutoff[1].split()] if kind[1] == "lowpass" else cutoff[1].split()
            # ERPLAB counts both passes in a Butterworth filter's order.
            yield from _edges(
                cutoffs, max(1, int(order[1]) // 2) if order and "butter" in call else None, False
            )


def _edges(edges_hz: Any, order: int | None, causal: bool) -> Iterator[Filter]:
    for band, edge_hz in zip(PASS_BANDS, edges_hz, strict=False):
        if edge_hz not in (None, "[]") and float(edge_hz):
            yield Filter(band, (float(edge_hz),), order, causal)
