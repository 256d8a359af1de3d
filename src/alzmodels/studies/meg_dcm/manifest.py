"""The table that lists a study's recordings."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from alzmodels.cohorts.identifiers import refuse_lookalikes
from alzmodels.errors import InputError
from alzmodels.evoked.options import RawOptions
from alzmodels.options import TableOptions
from alzmodels.studies.meg_dcm.bids import BidsTable, is_bids, place_in, read_bids
from alzmodels.studies.meg_dcm.bids_options import BidsOptions
from alzmodels.studies.meg_dcm.covariates import PLACE, column_name
from alzmodels.suffixes import MANIFEST_SUFFIXES, table_suffix
from alzmodels.tables import Table, name_key, read_table

MAX_RECORDINGS = 2000

_RECORDING_FOLDERS = {".ds", ".mff", ".pdf"}
_REQUIRED = {
    "participant": ("participant", "participant_id", "subject", "subject_id", "id"),
    "session": ("session", "session_id", "visit"),
    "file": ("file", "filename", "path", "file_path"),
}
_HEAD_COLUMNS = ("forward", "bem", "trans")
_SETTING_COLUMNS = ("deviant", "standard", "trigger_channel", "montage", "sound_delay_ms")
_TEXT_COLUMNS = ("study", *_SETTING_COLUMNS[:-1], *_HEAD_COLUMNS)
_NUMBER_COLUMNS = ("mmse", "years", "age", "gcm_row", "gcm_column", "sound_delay_ms")
_KNOWN = {
    name_key(name): name for name in (*_TEXT_COLUMNS, *_NUMBER_COLUMNS, "gcm_variable", "drug", "patient")
}
_SIGNS = {"+": "_plus", "-": "_minus", "\N{MINUS SIGN}": "_minus"}
_IDENTITY = ["study", "participant", "session"]


@dataclass(frozen=True)
class Entry:
    """One recording's files. The fields from ``deviant`` on, where set, override the settings so named."""

    row: int | None
    runs: tuple[Path, ...]
    forward: Path | None = None
    bem: Path | None = None
    trans: Path | None = None
    deviant: str | None = None
    standard: str | None = None
    trigger_channel: str | None = None
    montage: str | None = None
    sound_delay_ms: float | None = None

    @property
    def head_files(self) -> list[Path]:
        return [path for path in (self.forward, self.bem, self.trans) if path]


@dataclass(frozen=True)
class Manifest:
    """A study's recordings, in the file's order, with the runs of a session joined.

    Attributes
    ----------
    recordings
        ``participant``, ``session``, ``study``, ``row`` (in the file), then covariates in lower case.
    entries
        The files of each row of ``recordings``.
    tables
        For a BIDS folder, the tables that its covariates came from.
    """

    path: Path
    recordings: pd.DataFrame
    entries: tuple[Entry, ...]
    tables: tuple[Path, ...] | None = None

    def error(self, entry: Entry, problem: object, column: str = "file") -> InputError:
        """Return an error that points at the manifest's cell, since the file's name may be a person's."""
        place = "meg_dcm.data" if entry.row is None else f"{self.path}, column '{column}', row {entry.row}"
        if PLACE in self.recordings:
            place = place_in(self.path, column, self.recordings[PLACE][self.entries.index(entry)])
        return InputError(f"{place}: {problem}")

    @property
    def sources(self) -> list[Path]:
        """The files that it was read from."""
        return [self.path] if self.tables is None else list(self.tables)

    @property
    def labels(self) -> list[str]:
        """One name for each recording, for the participants' pages alone."""
        if self.entries[0].row is None:
            return ["The recording"]
        return [
            f"{row.participant}, {'session ' * str(row.session).isdigit()}{row.session}"
            for row in self.recordings.itertuples()
        ]


def read_manifest(
    path: Path | str, options: TableOptions | None = None, bids: BidsOptions | None = None
) -> Manifest:
    """Read and check a manifest or a BIDS folder. A file that is not a table is a study of one recording."""
    path = Path(path)
    if path.name == "dataset_description.json":
        path = path.parent
    if path.is_dir() and path.suffix.lower() not in _RECORDING_FOLDERS:
        if not is_bids(path):
            raise InputError(
                "meg_dcm.data is a folder with no sub-... folders in it. Name the top of a BIDS dataset, or "
                "a manifest: a table of participant, session and file."
            )
        return _from_table(read_bids(path, bids or BidsOptions(), options or TableOptions()))
    if bids and bids != BidsOptions():
        raise InputError(
            "meg_dcm.bids chooses among the files of a BIDS folder, and meg_dcm.data is not one."
        )
    if table_suffix(path) not in MANIFEST_SUFFIXES:
        only = pd.DataFrame({"participant": ["1"], "session": "1", "study": "", "row": 1})
        return Manifest(path, only, (Entry(None, (path.absolute(),)),))

    return _from_table(
        read_table(path, [alias for aliases in _REQUIRED.values() for alias in aliases], options)
    )


def _from_table(table: Table) -> Manifest:
    cells = _cells(table)
    for name in cells.columns.intersection(["study", *_REQUIRED]):
        if cells[name].isna().any():
            raise table.error(
                "the cell is empty. Fill it in, or delete the row.", name, _first(cells[name].isna())
            )
    cells["study"] = cells.get("study", "")
    for name in ("study", "participant"):
        refuse_lookalikes(table, cells[name])
    sessions = cells.groupby([cells[name].str.casefold() for name in _IDENTITY], sort=False)
    if sessions.ngroups > MAX_RECORDINGS:
        raise table.error(f"it lists more than {MAX_RECORDINGS:,} recordings, which is the limit.")
    repeated = sessions.transform("size") > 1
    for _, runs in cells[repeated].groupby(sessions.ngroup()[repeated]):
        _refuse_disagreement(table, runs)

    files = pd.Series([_files(table, cell, "file", row) for row, cell in cells["file"].items()], cells.index)
    firsts = cells[sessions.cumcount() == 0]
    runs_of = files.groupby(sessions.ngroup()).sum()
    entries = [
        _entry(table, row, own, runs) for (row, own), runs in zip(firsts.iterrows(), runs_of, strict=True)
    ]
    covariates = firsts.drop(columns=[*_REQUIRED, *_TEXT_COLUMNS, *_SETTING_COLUMNS], errors="ignore")
    recordings = firsts[["participant", "session", "study"]].assign(row=firsts.index).join(covariates)
    if isinstance(table, BidsTable):
        recordings[PLACE] = recordings["row"].map(table.places)
    tables = table.sources if isinstance(table, BidsTable) else None
    return Manifest(table.path, recordings.reset_index(drop=True), tuple(entries), tables)


def _cells(table: Table) -> pd.DataFrame:
    """Return every column under its plain name, as numbers where it holds nothing else."""
    fix = "A manifest has the columns participant, session and file. For BIDS, name the folder."
    required = dict(_REQUIRED)
    if not table.find(*required["session"]) and _is_one_session_each(table, fix):
        del required["session"]
    columns = {name: table.require(*aliases, fix=fix) for name, aliases in required.items()}
    taken = {name_key(table.header[label]) for label in columns.values()} | {"row", "run"}
    others = [header for header in table.header.values() if name_key(header) not in taken]
    labels = columns | _covariate_labels(table, others)
    cells = pd.DataFrame({name: _column(table, name, label) for name, label in labels.items()})
    return cells.assign(session=cells.get("session", "1"))


def _is_one_session_each(table: Table, fix: str) -> bool:
    return table.text(table.require(*_REQUIRED["participant"], fix=fix)).dropna().is_unique


def _covariate_labels(table: Table, headers: Sequence[str]) -> dict[str, str]:
    """Give each column the name that formulas use. Of ``MCI+`` and ``MCI-``, the sign is spelt out."""
    names = {header: _KNOWN.get(name_key(header), column_name(header)) for header in headers}
    counts = Counter(names.values())
    # Beside a plain MCI, Q('MCI+') would read that column, so the two are refused.
    unsigned = {name for header, name in names.items() if header[-1] not in _SIGNS}
    labels: dict[str, str] = {}
    for header, name in names.items():
        if counts[name] > 1 and name not in unsigned:
            name += _SIGNS[header[-1]]
        label = table.require(header)
        if not table.text(label).equals(table.text(labels.setdefault(name, label))):
            raise table.error(f"it and '{labels[name]}' would both be called '{name}'. Rename one.", label)
    return labels


def _column(table: Table, name: str, label: str) -> pd.Series:
    if name in _REQUIRED or name in _TEXT_COLUMNS:
        return table.text(label)
    try:
        return table.numbers(label)
    except InputError:
        if name in _NUMBER_COLUMNS:
            raise
        return table.text(label)


def _first(wrong: pd.Series) -> int:
    return int(wrong.idxmax())


def _refuse_disagreement(table: Table, runs: pd.DataFrame) -> None:
    for name in runs.columns.drop([*_IDENTITY, "file"]):
        if runs[name].nunique(dropna=False) > 1:
            raise table.error(
                f"a duplicate of row {runs.index[0]}'s participant and session, with another '{name}'. "
                "Name the sessions apart, or if these are runs of one session, make the rows agree.",
                "session",
                runs.index[1],
            )


def _files(table: Table, cell: str, column: str, row: int) -> tuple[Path, ...]:
    folder = table.path.absolute() if isinstance(table, BidsTable) else table.path.absolute().parent
    names = (name.strip().replace("\\", "/") for name in cell.split(";"))
    # Path's own methods raise on an unknown user and on a long name.
    paths = tuple(folder / os.path.expanduser(name) for name in names if name)  # noqa: PTH111
    if not paths or not all(map(os.path.exists, paths)):
        raise table.error(
            "no such file. Paths start at the manifest's folder; check the letter case.", column, row
        )
    return paths


def _entry(table: Table, row: int, cells: pd.Series, runs: tuple[Path, ...]) -> Entry:
    filled = cells.dropna()
    head: dict[str, Any] = {
        name: _files(table, filled[name], name, row)[0] for name in _HEAD_COLUMNS if name in filled
    }
    if "forward" in head:  # it has the other two in it
        head = {"forward": head["forward"]}
    elif len(head) == 1:
        raise table.error(
            "a head model needs both 'bem' and 'trans'. Give both, or neither.", next(iter(head)), row
        )
    own = {name: filled[name] for name in _SETTING_COLUMNS if name in filled}
    try:
        RawOptions(sound_delay_ms=own.get("sound_delay_ms", 0))
    except ValidationError as error:
        raise table.error(f"{error.errors()[0]['msg']}, in milliseconds.", "sound_delay_ms", row) from None
    if "montage" in own and Path(own["montage"]).suffix:  # a file, and not one of MNE's names
        own["montage"] = str(_files(table, own["montage"], "montage", row)[0])
    return Entry(row, runs, **head, **own)
