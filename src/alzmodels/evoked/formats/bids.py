"""The sidecars of a file in a BIDS folder: its events, channels, line frequency and electrodes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import mne
import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked.breaks import is_cut
from alzmodels.evoked.events import TABLE
from alzmodels.evoked.formats.faults import reading

if TYPE_CHECKING:
    from mne_bids import BIDSPath

_DATA_TYPES = ("eeg", "meg")
_SIDECARS = {"events": ".tsv", "channels": ".tsv", "electrodes": ".tsv", "coordsystem": ".json"}
_SEGMENTED = (".set", ".vhdr", ".edf", ".bdf")
_NOT_LABELS = ("onset", "duration", "sample")


def sidecars(path: Path) -> dict[str, Path]:
    """Return the sidecars that apply to a file, inherited ones too. There are none outside a BIDS folder."""
    if (located := _locate(path)) is None:
        return {}
    wanted = _SIDECARS | {located.datatype: ".json"}
    found = {
        name: located.find_matching_sidecar(name, suffix, on_error="ignore")
        for name, suffix in wanted.items()
    }
    return {name: Path(file) for name, file in found.items() if file}


def apply_sidecars(path: Path, recordings: Sequence[mne.io.BaseRaw | mne.Evoked]) -> None:
    """Add what mne-bids reads to recordings opened here, which know their breaks and their head position."""
    if not (files := sidecars(path)):
        return
    is_raw = isinstance(recordings[0], mne.io.BaseRaw)
    with reading(path, "a BIDS recording with its sidecars"):
        described = _read_info(path, is_epoched=not is_raw or _says_epoched(files.get(path.parent.name)))
        for recording in recordings:
            _adopt(recording, described, with_positions="electrodes" in files)
    if is_raw and "events" in files:
        with reading(files["events"], "a BIDS events.tsv"):
            _add_events(recordings[0], files["events"])


def _locate(path: Path) -> "BIDSPath | None":
    kind = path.parent.name
    if kind not in _DATA_TYPES or not path.name.startswith("sub-") or not path.stem.endswith(f"_{kind}"):
        return None
    from mne_bids import get_bids_path_from_fname  # slow to import

    try:
        return get_bids_path_from_fname(path.absolute(), check=False, verbose="error")
    except (KeyError, ValueError):  # the name only resembles BIDS
        return None


def _says_epoched(sidecar: Path | None) -> bool:
    return sidecar is not None and json.loads(sidecar.read_bytes()).get("RecordingType") == "epoched"


def _read_info(path: Path, *, is_epoched: bool) -> mne.Info:
    import mne_bids

    reader = mne_bids.read_epochs_bids if is_epoched and path.suffix in _SEGMENTED else mne_bids.read_raw_bids
    extras = {
        ".edf": {"encoding": "latin1"},
        ".bdf": {"encoding": "latin1"},
        ".fif": {"allow_maxshield": "yes"},
    }
    arguments = {"bids_path": _locate(path), "extra_params": extras.get(path.suffix.lower())}
    try:
        return reader(**arguments, on_ch_mismatch="reorder").info
    except ValueError:  # channels.tsv has other names, in the file's order
        return reader(**arguments, on_ch_mismatch="rename").info


def _adopt(recording: mne.io.BaseRaw | mne.Evoked, described: mne.Info, *, with_positions: bool) -> None:
    if not set(described.ch_names) <= set(recording.ch_names):
        recording.rename_channels(dict(zip(recording.ch_names, described.ch_names, strict=False)))
    own = dict(zip(recording.ch_names, recording.get_channel_types(), strict=True))
    types = zip(described.ch_names, described.get_channel_types(), strict=True)
    recording.set_channel_types(
        {name: kind for name, kind in types if kind != own[name]}, on_unit_change="ignore"
    )
    recording.info["bads"] = list(described["bads"])
    recording.info["line_freq"] = described["line_freq"]
    if (
        with_positions
        and "eeg" in own.values()
        and not {"mag", "grad"} & set(own.values())
        and (montage := described.get_montage())
    ):
        recording.set_montage(None).set_montage(montage, on_missing="ignore")


def _add_events(raw: mne.io.BaseRaw, file: Path) -> None:
    """Label each row ``trial_type/value``. mne-bids would drop a row that has only the second."""
    table = pd.read_csv(
        file, sep="\t", dtype=str, keep_default_na=False, na_values=["n/a", ""], encoding="utf-8-sig"
    )
    table = table.rename(columns=str.strip)
    if "onset" not in table:
        raise InputError("The recording's events.tsv has no column 'onset', or is not separated by tabs.")
    table = table.dropna(subset="onset")
    labels, extras = [], []
    for row in table.to_dict("records"):
        cells = {
            name: cell for name, cell in row.items() if name not in _NOT_LABELS and isinstance(cell, str)
        }
        parts = list(dict.fromkeys(cells[name] for name in ("trial_type", "value") if name in cells))
        labels.append(next(filter(is_cut, parts), "/".join(parts) or "unnamed"))
        extras.append(
            {TABLE: 1}
            | {name: cell for name, cell in cells.items() if name not in ("description", "ch_names")}
        )
    durations_s = np.nan_to_num(table["duration"].astype(float)) if "duration" in table else 0.0
    onsets_s = table["onset"].astype(float).to_numpy()
    heard = (onsets_s >= 0) & (onsets_s < raw.duration)
    raw.annotations.append(
        raw.first_time + onsets_s[heard],
        np.broadcast_to(durations_s, len(table))[heard],
        np.array(labels, dtype=str)[heard],
        extras=[own for own, within in zip(extras, heard, strict=True) if within],
    )
