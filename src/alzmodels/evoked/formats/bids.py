"""The sidecars of a file in a BIDS folder: its events, channels, line frequency and electrodes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import mne
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked.breaks import event_label
from alzmodels.evoked.events import TABLE
from alzmodels.evoked.formats.faults import reading

if TYPE_CHECKING:
    from mne_bids import BIDSPath

_DATA_TYPES = ("eeg", "meg")
_SIDECARS = {"events": ".tsv", "channels": ".tsv", "electrodes": ".tsv", "coordsystem": ".json"}
_SEGMENTED = (".set", ".vhdr", ".edf", ".bdf")
_NOT_LABELS = ("onset", "duration", "sample", "description", "ch_names")  # MNE reserves the last two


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
    is_eeg_alone = set(recording.get_channel_types()) & {"eeg", "mag", "grad"} == {"eeg"}
    if with_positions and is_eeg_alone and (montage := described.get_montage()):
        recording.set_montage(None).set_montage(montage, on_missing="ignore")


def _add_events(raw: mne.io.BaseRaw, file: Path) -> None:
    """Label each row ``trial_type/value``. mne-bids would drop a row that has only the second."""
    table = pd.read_csv(
        file, sep="\t", dtype=str, keep_default_na=False, na_values=["n/a", ""], encoding="utf-8-sig"
    )
    table = table.rename(columns=str.strip)
    if "onset" not in table:
        raise InputError("The recording's events.tsv has no column 'onset', or is not separated by tabs.")
    written = table.reindex(columns=["onset", "duration"])
    times_s = written.apply(pd.to_numeric, errors="coerce")
    if (unread := (times_s.isna() & written.notna()).any(axis=1)).any():
        raise InputError(f"The recording's events.tsv, row {unread.argmax() + 2}: a time is not a number.")
    if (times_s["onset"] > raw.duration).mean() > 0.5:
        raise InputError("Most of the events in events.tsv come after the recording's end. Give seconds.")
    heard = times_s["onset"].between(0, raw.duration, inclusive="left")
    rows = table.drop(columns=list(_NOT_LABELS), errors="ignore")[heard].to_dict("index").values()
    cells = [{name: cell.strip() for name, cell in row.items() if isinstance(cell, str)} for row in rows]
    raw.annotations.append(
        raw.first_time + times_s.loc[heard, "onset"].to_numpy(),
        times_s.loc[heard, "duration"].fillna(0).to_numpy(),
        [event_label([own[name] for name in ("trial_type", "value") if name in own]) for own in cells],
        extras=[{TABLE: 1} | own for own in cells],
    )
