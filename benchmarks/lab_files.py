"""Writes a synthetic EEG oddball in each format that laboratories bring, without the product's help."""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import mne
import numpy as np
import pandas as pd
from scipy.io import savemat

NAMES = ["Fp1", "Fp2", "F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4", "Oz"]
PATTERN = np.array([0.3, 0.4, 0.8, 1.0, 0.9, 0.4, 0.6, 0.5, -0.3, -0.2, -0.1, -0.7])
PEAKS_UV = {"deviant": -3.0, "standard": 2.0}
INTERVAL_S = 0.6


@dataclass
class Run:
    """``cuts`` are the first samples after each break. ``markers`` are samples with labels."""

    microvolts: np.ndarray
    rate_hz: int
    onsets: np.ndarray
    is_deviant: np.ndarray
    names: list[str] = field(default_factory=NAMES.copy)
    lines: dict[str, np.ndarray] = field(default_factory=dict)
    markers: list[tuple[int, str]] = field(default_factory=list)
    cuts: list[int] = field(default_factory=list)

    def pulses(self, codes: np.ndarray, seconds: float = 0.02) -> np.ndarray:
        line = np.zeros(self.microvolts.shape[1], int)
        for onset, code in zip(self.onsets, codes, strict=True):
            line[onset : onset + round(seconds * self.rate_hz)] = code
        return line

    def marked(self, deviant: str = "deviant", standard: str = "standard") -> "Run":
        self.markers = list(
            zip(self.onsets, np.where(self.is_deviant, deviant, standard).tolist(), strict=True)
        )
        return self

    def trials(self) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return ``[trial, channel, time]`` from -100 to 400 ms, the times, and the labels."""
        window = np.arange(-self.rate_hz // 10, 4 * self.rate_hz // 10 + 1)
        labels = np.where(self.is_deviant, "deviant", "standard").tolist()
        return self.microvolts[:, self.onsets[:, None] + window].swapaxes(0, 1), window / self.rate_hz, labels


def response_uv(condition: str, times_s: np.ndarray) -> np.ndarray:
    return PEAKS_UV[condition] * np.outer(PATTERN, np.exp(-0.5 * ((times_s - 0.15) / 0.024) ** 2))


def oddball(rng: np.random.Generator, rate_hz: int = 500, tones: int = 30, noise_uv: float = 0.05) -> Run:
    """Every fifth tone is a deviant."""
    onsets = np.rint(rate_hz * (1 + INTERVAL_S * np.arange(tones))).astype(int)
    is_deviant = np.arange(tones) % 5 == 4
    data = rng.normal(0, noise_uv, (len(NAMES), rate_hz * int(3 + INTERVAL_S * tones)))
    times_s = np.arange(int(0.3 * rate_hz)) / rate_hz
    for onset, odd in zip(onsets, is_deviant, strict=True):
        data[:, onset : onset + len(times_s)] += response_uv("deviant" if odd else "standard", times_s)
    return Run(data, rate_hz, onsets, is_deviant)


def as_raw(run: Run) -> mne.io.RawArray:
    types = ["eeg"] * len(run.names) + ["stim"] * len(run.lines)
    info = mne.create_info([*run.names, *run.lines], run.rate_hz, types)
    raw = mne.io.RawArray(np.vstack([1e-6 * run.microvolts, *run.lines.values()]), info, first_samp=1234)
    notes = [*run.markers, *((cut, label) for cut in run.cuts for label in ("BAD boundary", "EDGE boundary"))]
    return raw.set_annotations(
        mne.Annotations([at / run.rate_hz for at, _ in notes], 0, [label for _, label in notes])
    )


def write_fif(run: Run, stem: Path) -> Path:
    as_raw(run).save(path := stem.with_name(f"{stem.name}_raw.fif"))
    return path


def write_brainvision(run: Run, stem: Path) -> Path:
    np.vstack([run.microvolts, *run.lines.values()]).T.astype("<f4").tofile(stem.with_suffix(".eeg"))
    common = f"[Common Infos]\nCodepage=UTF-8\nDataFile={stem.name}.eeg\n"
    channels = [f"Ch{number}={name},,1,µV" for number, name in enumerate([*run.names, *run.lines], 1)]
    stem.with_suffix(".vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile={stem.name}.vmrk\n"
        f"DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels={len(channels)}\n"
        f"SamplingInterval={1e6 / run.rate_hz}\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        "[Channel Infos]\n" + "\n".join(channels),
        "utf-8",
    )
    marks = [(at, "New Segment,") for at in (0, *run.cuts)]
    marks += [
        (at, f"Stimulus,S{label:>3}" if label.isdigit() else f"Comment,{label}") for at, label in run.markers
    ]
    rows = [f"Mk{number}={mark},{at + 1},1,0" for number, (at, mark) in enumerate(sorted(marks), 1)]
    stem.with_suffix(".vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n" + "\n".join(rows)
    )
    return stem.with_suffix(".vhdr")


def write_edf(run: Run, stem: Path, suffix: str = ".edf", records: int | None = None) -> Path:
    """Records last 0.2 s. In EDF a cut is a gap in the clock, and in BDF a bit of the Status channel."""
    is_bdf, size, notes_bytes = suffix == ".bdf", run.rate_hz // 5, 120
    width, count = 2 + is_bdf, run.microvolts.shape[1] // size
    lines = dict(run.lines)
    if is_bdf:
        lines["Status"] = np.rint(lines.get("Status", np.zeros(count * size))).astype(int) | 2**20
        for cut in (0, *run.cuts):
            lines["Status"][cut : cut + size] |= 2**16
    top = 2 ** (8 * width - 1)
    per_uv = top // (8192 if is_bdf else 512)
    values = np.vstack([run.microvolts * per_uv, *lines.values()])
    packed = np.rint(values).astype("<i4").reshape(len(values), count, size).swapaxes(0, 1).copy()
    packed = packed.view("u1").reshape(count, -1, 4)[..., :width].reshape(count, -1)
    gaps = [] if is_bdf else run.cuts

    def clock(sample: int) -> str:
        return f"+{sample / run.rate_hz + 7 * sum(cut <= sample for cut in gaps):.4f}"

    body = b""
    for record, samples in enumerate(packed):
        notes = f"{clock(record * size)}\x14\x14\0"
        notes += "".join(f"{clock(at)}\x14{label}\x14\0" for at, label in run.markers if at // size == record)
        body += samples.tobytes() + notes.encode().ljust(notes_bytes, b"\0")
    kind, eeg, others = suffix[1:].upper(), len(run.names), len(lines) + 1
    ranges = [top // per_uv] * eeg + [top] * others
    fields = [
        (16, [*run.names, *lines, f"{kind} Annotations"]),
        (80, [""] * (eeg + others)),
        (8, ["uV"] * eeg + [""] * others),
        (8, [1 - one if one == top else -one for one in ranges]),
        (8, [one - 1 if one == top else one for one in ranges]),
        (8, [1 - top] * (eeg + others)),
        (8, [top - 1] * (eeg + others)),
        (80, [""] * (eeg + others)),
        (8, [size] * len(values) + [notes_bytes // width]),
        (32, [""] * (eeg + others)),
    ]
    header = f"{'':160}01.01.2000.00.00{256 * (eeg + others + 1):<8}{kind + ('+D' if gaps else '+C'):44}"
    header += f"{count if records is None else records:<8}{0.2:<8}{eeg + others:<4}"
    header += "".join(f"{cell:<{length}}" for length, cells in fields for cell in cells)
    stem.with_suffix(suffix).write_bytes((b"\xffBIOSEMI" if is_bdf else b"0       ") + header.encode() + body)
    return stem.with_suffix(suffix)


def write_egi(run: Run, stem: Path) -> Path:
    """Its electrodes are numbered, and its events have names of four letters."""
    labels = sorted({label for _, label in run.markers})
    events = np.zeros((len(labels), run.microvolts.shape[1]))
    for at, label in run.markers:
        events[labels.index(label), at] = 1
    sizes = (run.rate_hz, len(run.microvolts), 1, 0, 0, events.shape[1], len(labels))
    header = struct.pack(">i6hi5hih", 4, 2020, 1, 1, 12, 0, 0, 0, *sizes) + "".join(labels).encode()
    stem.with_suffix(".raw").write_bytes(
        header + np.vstack([run.microvolts, events]).T.astype(">f4").tobytes()
    )
    return stem.with_suffix(".raw")


def write_bids(run: Run, stem: Path, bad: tuple[str, ...] = ()) -> Path:
    """The markers go to events.tsv alone, at the top of the folder, for the recording to inherit."""
    (folder := stem / "sub-01/eeg").mkdir(parents=True)
    (stem / "dataset_description.json").write_text(json.dumps({"Name": "synthetic", "BIDSVersion": "1.9.0"}))
    (stem / "task-mmn_eeg.json").write_text(json.dumps({"PowerLineFrequency": 60}))
    if run.markers:
        events = pd.DataFrame(run.markers, columns=["sample", "label"])
        coded = pd.to_numeric(events["label"], errors="coerce").notna()
        columns = {"trial_type": events["label"].mask(coded), "value": events["label"].where(coded)}
        events = pd.DataFrame({"onset": events["sample"] / run.rate_hz, "duration": np.nan} | columns)
        events.to_csv(stem / "task-mmn_events.tsv", sep="\t", index=False, na_rep="n/a")
    channels = pd.DataFrame({"name": [*run.names, *run.lines], "units": "µV"})
    channels["type"] = np.where(channels["name"].isin(run.lines), "MISC", "EEG")
    channels["status"] = np.where(channels["name"].isin(bad), "bad", "good")
    channels.to_csv(folder / "sub-01_task-mmn_channels.tsv", sep="\t", index=False)
    return write_brainvision(Run(**vars(run) | {"markers": []}), folder / "sub-01_task-mmn_eeg")


def structs(rows: list[dict[str, Any]]) -> np.ndarray:
    """Return MATLAB's struct array."""
    return (
        np.array([tuple(row.values()) for row in rows], [(name, "O") for name in rows[0]])
        if rows
        else np.empty(0)
    )


def cell(values: Any) -> np.ndarray:
    array = np.empty(len(values), object)
    for index, value in enumerate(values):
        array[index] = value
    return array


def save_matlab(path: Path, variables: dict[str, Any], *, v73: bool = False) -> Path:
    if not v73:
        savemat(path, variables, appendmat=False)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("#refs#")
        for name, value in variables.items():
            _store(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def _store(group: h5py.Group, name: str, value: Any) -> h5py.HLObject:
    def references(key: str, within: h5py.Group, values: np.ndarray) -> h5py.Dataset:
        pool = group.file["#refs#"]
        stored = [[_store(pool, str(len(pool)), one).ref] for one in values]
        return within.create_dataset(key, data=stored, dtype=h5py.ref_dtype)

    if isinstance(value, dict):
        stored, kind = group.create_group(name), "struct"
        for key, inner in value.items():
            _store(stored, key, inner)
    elif not np.size(value) or (isinstance(value, str) and not value):
        stored, kind = group.create_dataset(name, data=np.zeros(2, "u8")), "double"
        stored.attrs["MATLAB_empty"] = 1
    elif isinstance(value, str):
        stored, kind = group.create_dataset(name, data=np.array([[ord(one)] for one in value], "u2")), "char"
    elif np.asarray(value).dtype.names:
        if len(value) == 1:
            return _store(group, name, {key: value[key][0] for key in value.dtype.names})
        stored, kind = group.create_group(name), "struct"
        for key in value.dtype.names:
            references(key, stored, value[key])
    elif np.asarray(value).dtype == object:
        stored, kind = references(name, group, value), "cell"
    else:
        stored, kind = group.create_dataset(name, data=np.atleast_2d(value).T.astype(float)), "double"
    stored.attrs["MATLAB_class"] = np.bytes_(kind)
    return stored


def _eeglab(names: list[str], data: np.ndarray, rate_hz: int, start_s: float, events: list[dict]) -> dict:
    """``data`` is ``[channel, time]`` or ``[channel, time, trial]``."""
    return {
        "data": data,
        "nbchan": len(data),
        "pnts": data.shape[1],
        "trials": data[0, 0].size,
        "srate": float(rate_hz),
        "xmin": start_s,
        "xmax": start_s + (data.shape[1] - 1) / rate_hz,
        "chanlocs": structs([{"labels": name} for name in names]),
        "event": structs(sorted(events, key=lambda event: event["latency"])),
    }


def write_eeglab(run: Run, stem: Path, *, v73: bool = False, **fields: Any) -> Path:
    events = [{"type": label, "latency": at + 1.0, "duration": 0.0} for at, label in run.markers]
    events += [{"type": "boundary", "latency": cut + 0.5, "duration": 900.0} for cut in run.cuts]
    data = np.vstack([run.microvolts, *run.lines.values()])
    dataset = _eeglab([*run.names, *run.lines], data, run.rate_hz, 0.0, events)
    return save_matlab(stem.with_suffix(".set"), {"EEG": dataset | fields}, v73=v73)


def write_eeglab_epochs(run: Run, stem: Path, *, v73: bool = False, **fields: Any) -> Path:
    """Each trial also holds a button press, named as the other condition."""
    trials, times_s, labels = run.trials()
    events = [
        {
            "type": name,
            "latency": 1.0 + trial * len(times_s) + np.searchsorted(times_s, at_s),
            "epoch": trial + 1,
        }
        for trial, label in enumerate(labels)
        for name, at_s in ((label, 0.0), ("standard" if label == "deviant" else "deviant", 0.3))
    ]
    dataset = _eeglab(run.names, trials.transpose(1, 2, 0), run.rate_hz, times_s[0], events)
    return save_matlab(stem.with_suffix(".set"), {"EEG": dataset | fields}, v73=v73)


def _means(run: Run) -> tuple[dict[str, np.ndarray], np.ndarray]:
    trials, times_s, labels = run.trials()
    return {name: trials[np.equal(labels, name)].mean(axis=0) for name in PEAKS_UV}, times_s


def write_erplab(run: Run, stem: Path, *, v73: bool = False) -> Path:
    means, times_s = _means(run)
    erp = {
        "bindata": np.dstack(list(means.values())),
        "bindescr": cell(list(means)),
        "times": 1e3 * times_s,
        "srate": float(run.rate_hz),
        "ntrials": {"accepted": [run.is_deviant.sum(), np.sum(~run.is_deviant)]},
        "chanlocs": structs([{"labels": name} for name in run.names]),
    }
    return save_matlab(stem.with_suffix(".erp"), {"ERP": erp}, v73=v73)


def write_fieldtrip(
    run: Run, stem: Path, form: str = "continuous", *, v73: bool = False, **fields: Any
) -> Path:
    if form == "averages":
        means, times_s = _means(run)
        shared = {"time": times_s, "label": cell(run.names), "dimord": "chan_time"} | fields
        return save_matlab(
            stem.with_suffix(".mat"), {name: {"avg": mean} | shared for name, mean in means.items()}, v73=v73
        )
    if form == "epochs":
        trials, times_s, _ = run.trials()
        table = np.column_stack([1 + np.arange(len(trials)), np.where(run.is_deviant, 100, 105)])
        data = {"trial": cell(trials), "time": cell([times_s] * len(trials)), "trialinfo": table}
        return save_matlab(
            stem.with_suffix(".mat"), {"mine": data | {"label": cell(run.names)} | fields}, v73=v73
        )
    events = [{"type": "trigger", "value": label, "sample": at + 501.0} for at, label in run.markers]
    events += [{"type": "boundary", "value": "", "sample": cut + 501.0} for cut in run.cuts]
    samples = np.vstack([run.microvolts, *run.lines.values()])
    data = {
        "trial": cell([samples]),
        "time": cell([np.arange(samples.shape[1]) / run.rate_hz]),
        "label": cell([*run.names, *run.lines]),
        "sampleinfo": [501, 500 + samples.shape[1]],
    }
    return save_matlab(stem.with_suffix(".mat"), {"data": data | fields, "event": structs(events)}, v73=v73)


def save_spm(
    path: Path,
    kind: str,
    data: np.ndarray,
    trials: list[dict],
    channels: list[dict],
    *,
    v73: bool = False,
    **fields: Any,
) -> Path:
    """Write ``[trial, channel, time]`` as SPM does."""
    data.swapaxes(1, 2).astype("<f4").tofile(path.with_suffix(".dat"))
    header = {
        "type": kind,
        "Nsamples": data.shape[2],
        "Fsample": 500,
        "timeOnset": -0.1,
        "data": {"fname": r"D:\elsewhere\x.dat", "dtype": 16, "be": 0, "offset": 0, "scl_slope": []},
        "trials": structs(trials),
        "channels": structs(channels),
        "sensors": [],
        "fiducials": [],
    }
    return save_matlab(path, {"D": header | fields}, v73=v73)


def write_spm(
    run: Run, stem: Path, form: str = "continuous", events: tuple[dict, ...] = (), **fields: Any
) -> Path:
    channels = [{"label": name, "type": "EEG", "units": "uV", "bad": 0} for name in run.names]
    fields |= {"Fsample": run.rate_hz}
    if form == "averages":
        means, _ = _means(run)
        trials = [{"label": name, "bad": 0, "repl": 6} for name in means]
        return save_spm(
            stem.with_suffix(".mat"), "evoked", np.array(list(means.values())), trials, channels, **fields
        )
    if form == "epochs":
        data, _, labels = run.trials()
        return save_spm(
            stem.with_suffix(".mat"),
            "single",
            data,
            [{"label": label, "bad": 0} for label in labels],
            channels,
            **fields,
        )
    marks = [
        *(("trigger", *marker) for marker in run.markers),
        *(("New Segment", cut, "") for cut in run.cuts),
    ]
    listed = [
        {"type": kind, "value": label, "time": (at + 1) / run.rate_hz, "duration": []}
        for kind, at, label in marks
    ]
    trials = [{"label": "Undefined", "bad": 0, "events": structs([*listed, *events])}]
    channels += [{"label": name, "type": "Other", "units": "unknown", "bad": 0} for name in run.lines]
    data = np.vstack([run.microvolts, *run.lines.values()])[None]
    return save_spm(stem.with_suffix(".mat"), "continuous", data, trials, channels, timeOnset=0, **fields)


def write_fif_trials(run: Run, stem: Path, form: str) -> Path:
    trials, times_s, _ = run.trials()
    events = np.column_stack([run.onsets, np.zeros_like(run.onsets), 1 + run.is_deviant])
    info = mne.create_info(run.names, run.rate_hz, "eeg")
    epochs = mne.EpochsArray(1e-6 * trials, info, events, times_s[0], {"standard": 1, "deviant": 2})
    if form == "epochs":
        epochs.save(path := stem.with_name(f"{stem.name}-epo.fif"))
    else:
        mne.write_evokeds(path := stem.with_name(f"{stem.name}-ave.fif"), epochs.average(by_event_type=True))
    return path
