"""A BIDS folder as a manifest: one row for each session, with the covariates of its tables."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from mne_bids import get_entities_from_fname

from alzmodels.cohorts.identifiers import plain_spelling
from alzmodels.errors import InputError, suggest
from alzmodels.options import TableOptions
from alzmodels.studies.meg_dcm.bids_options import BidsOptions
from alzmodels.tables import Table, name_key, read_table
from alzmodels.tables.table import as_cells

# The file that stands for a recording: not BrainVision's .eeg, nor EEGLAB's .fdt. BTi's is a bare folder.
_RECORDING = re.compile(
    r"sub-.*_(?:eeg|meg)(?:\.(fif|fif\.gz|ds|con|sqd|pdf|vhdr|edf|bdf|set|mff|cnt|raw))?", re.IGNORECASE
)
_NONE = "none"
_ONE_IN_A_STUDY = ("datatype", "task")
_ONE_IN_A_SESSION = ("acquisition", "processing", "recording", "description", "extension")
_ENTITIES = ["subject", "session", *_ONE_IN_A_STUDY, *_ONE_IN_A_SESSION, "run", "split"]
_PERSON, _SESSION = ("participant_id", "participant", "subject"), ("session_id", "session")
_NOT_COVARIATES = {name_key(name) for name in (*_PERSON, *_SESSION, "file")}
_AGE_RANGE = re.compile(r"(\d+) ?- ?(\d+)")


class BidsTable(Table):
    """The sessions of a BIDS folder. ``places`` say where each row is without naming anyone."""

    places: dict[int, str]
    sources: tuple[Path, ...]

    def error(self, problem: str, column: str | None = None, row: int | None = None) -> InputError:
        return InputError(f"{place_in(self.path, column, self.places.get(row or 0))}: {problem}")


def place_in(root: Path, column: str | None, session: str | None) -> str:
    parts = [str(root), session, column not in (None, "file") and f"column '{column}'"]
    return ", ".join(part for part in parts if isinstance(part, str))


def is_bids(folder: Path) -> bool:
    return (folder / "dataset_description.json").is_file() or any(
        one.is_dir() for one in folder.glob("sub-*")
    )


def read_bids(root: Path, choice: BidsOptions, options: TableOptions) -> BidsTable:
    """List the chosen recordings by participant and session. Their own sidecars are read with them."""
    files = _choose(root, _list_files(root), choice)
    # MNE finds a split recording's later parts from its first.
    files = files.sort_values(_ENTITIES, key=_natural_order).drop_duplicates(_ENTITIES[:-1])
    sessions = files.groupby(["subject", "session"], sort=False, as_index=False)["file"].agg(";".join)
    places = _places(root, sessions)
    for place, (_, own) in zip(places, files.groupby(["subject", "session"], sort=False), strict=True):
        if (pd.to_numeric(own["split"], errors="coerce") > 1).any():
            raise InputError(f"{root}, {place}: the first part of a split recording is missing.")
        if not all((root / name).exists() for name in own["file"]):
            raise InputError(
                f"{root}, {place}: a recording is a link to nothing. Fetch the data, as by 'datalad get'."
            )
    covariates, sources = _covariates(root, sessions, options)
    cells = pd.DataFrame(
        {
            "participant": "sub-" + sessions["subject"],
            "session": sessions["session"].replace(_NONE, "1"),
            "file": sessions["file"],
        }
    ).join(covariates)
    columns = [as_cells(column.fillna("")) for _, column in cells.items()]
    table = BidsTable(
        root, list(cells), range(1, len(cells) + 1), columns.__getitem__, options, is_header=True
    )
    table.places, table.sources = dict(enumerate(places, 1)), sources
    return table


def _list_files(root: Path) -> pd.DataFrame:
    """Return each recording's entities. mne-bids' own search passes over a link that was never fetched."""
    found = []
    for pattern in ("sub-*/[em]eg/*", "sub-*/ses-*/[em]eg/*"):
        for path in root.glob(pattern):
            if not (match := _RECORDING.fullmatch(path.name)):
                continue
            relative = path.relative_to(root)
            folders = dict(part.split("-", 1) for part in relative.parts[:-2])
            entities = get_entities_from_fname(path.name, on_error="ignore")
            entities |= {
                "subject": folders["sub"],
                "session": folders.get("ses"),
                "datatype": path.parent.name,
            }
            entities |= {"extension": (match[1] or _NONE).lower(), "file": relative.as_posix()}
            found.append(entities)
    files = pd.DataFrame(found, columns=[*_ENTITIES, "file"], dtype="str").fillna(_NONE)
    # Empty rooms, and a scanner's calibration and cross-talk files, have no participant.
    files = files[
        (files["subject"].str.lower() != "emptyroom")
        & ~files["task"].str.lower().isin(["noise", "emptyroom"])
        & ~files["acquisition"].isin(["calibration", "crosstalk"])
    ]
    if files.empty:
        raise InputError(
            f"{root} holds no EEG or MEG recordings, such as sub-01/eeg/sub-01_task-mmn_eeg.vhdr. "
            "For files laid out otherwise, write a manifest."
        )
    return files


def _choose(root: Path, files: pd.DataFrame, choice: BidsOptions) -> pd.DataFrame:
    settings = choice.model_dump(exclude_none=True)
    for name, labels in settings.items():
        keys, wanted = _label_keys(files[name]), _label_keys(pd.Series(labels))
        for label, key in zip(labels, wanted, strict=True):
            if not (keys == key).any():
                known = sorted(set(files[name]))
                hint = suggest(label, known, list_all=name != "session")  # a session's label may be its date
                raise InputError(f"meg_dcm.bids.{name}: {root} has no such recordings as '{label}'. {hint}")
        files = files[keys.isin(wanted)]
    for name in (*_ONE_IN_A_STUDY, *_ONE_IN_A_SESSION):
        within = [] if name in _ONE_IN_A_STUDY else ["subject", "session"]
        several = files.groupby(within)[name].nunique().max() if within else files[name].nunique()
        if several > 1 and name not in settings:
            raise InputError(
                f"{root} holds recordings of more than one {name}: {', '.join(sorted(set(files[name])))}. "
                f"Choose with meg_dcm.bids.{name}."
            )
    return files


def _label_keys(labels: pd.Series) -> pd.Series:
    """Spell alike ``ses-01``, ``01`` and ``1``."""
    return plain_spelling(labels.str.replace(r"^(ses|task|run|acq|proc|desc)-", "", regex=True))


def _natural_order(labels: pd.Series) -> pd.Series:
    return labels.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)


def _places(root: Path, sessions: pd.DataFrame) -> list[str]:
    folders = pd.Series([one.name.removeprefix("sub-") for one in root.glob("sub-*") if one.is_dir()])
    numbers = {name: number for number, name in enumerate(folders.sort_values(key=_natural_order), 1)}
    counts = sessions.groupby("subject").cumcount() + 1
    return [
        f"participant folder {numbers[subject]} of {len(numbers)}"
        + f", its session {count}" * (label != _NONE)
        for subject, label, count in zip(sessions["subject"], sessions["session"], counts, strict=True)
    ]


def _covariates(
    root: Path, sessions: pd.DataFrame, options: TableOptions
) -> tuple[pd.DataFrame, tuple[Path, ...]]:
    """Return each session's cells as text, and the tables read. A session's own value beats its person's."""
    keys = pd.DataFrame(
        {"participant": plain_spelling(sessions["subject"]), "session": _label_keys(sessions["session"])}
    )
    columns: dict[str, pd.Series] = {}
    headers: dict[str, str] = {}
    sources = []
    for path, subject, shown in _tables(root, sessions):
        try:
            cells = _keyed_cells(read_table(path, [*_PERSON, *_SESSION], options), subject)
        except InputError as error:
            raise InputError(str(error).replace(str(path), shown)) from None
        if subject is None and not cells.index.get_level_values(0).isin(keys["participant"]).any():
            raise InputError(f"{shown}: no participant_id in it is that of a folder with recordings.")
        for header, values in (
            cells.reindex(keys.set_index(cells.index.names).index).set_axis(keys.index).items()
        ):
            name = headers.setdefault(name_key(header), header)
            columns[name] = values.fillna(columns[name]) if name in columns else values
        sources.append(path)
    if age := headers.get("age"):
        columns[age] = columns[age].map(_age, na_action="ignore")
    return pd.DataFrame(columns, sessions.index, dtype="str"), tuple(sources)


def _tables(root: Path, sessions: pd.DataFrame) -> Iterator[tuple[Path, str | None, str]]:
    """Yield each table, the one person that it is about if so, and what to call it in an error."""
    for name in ("participants.tsv", "sessions.tsv"):
        if (root / name).is_file():
            yield root / name, None, str(root / name)
    people = sessions.drop_duplicates("subject").assign(session=_NONE)
    for subject, place in zip(people["subject"], _places(root, people), strict=True):
        if (path := root / f"sub-{subject}" / f"sub-{subject}_sessions.tsv").is_file():
            yield path, subject, f"{root}, {place}, its sessions.tsv"


def _keyed_cells(table: Table, subject: str | None) -> pd.DataFrame:
    """Return a table's covariates by person, or by person and session."""
    people = table.text(table.require(*_PERSON)) if subject is None else pd.Series(subject, table.rows)
    keys = {"participant": plain_spelling(people)}
    if session := table.find(*_SESSION) if subject is None else table.require(*_SESSION):
        keys["session"] = _label_keys(table.text(session))
    headers = [header for header in table.header.values() if name_key(header) not in _NOT_COVARIATES]
    cells = pd.DataFrame({header: table.text(table.require(header)) for header in headers}, table.rows)
    cells = pd.DataFrame(keys).join(cells).dropna(subset="participant").drop_duplicates()
    if (repeated := cells.duplicated(list(keys))).any():
        raise table.error("an earlier row is about the same person, and differs.", row=int(repeated.idxmax()))
    return cells.set_index(list(keys))


def _age(cell: str) -> str:
    """Read the ages that are blurred to hide people: 89+ as 89, and 70-75 as its middle."""
    if match := _AGE_RANGE.fullmatch(cell):
        return str((int(match[1]) + int(match[2])) / 2)
    return cell.removesuffix("+").lstrip(">=")
