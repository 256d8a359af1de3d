"""A folder in which PETPrep or PETSurfer wrote a file for each scan, gathered into one table.

The files' paths name participants, so messages count them instead.
"""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from pyarrow import csv

from alzmodels.braak.options import CohortOptions
from alzmodels.cohorts.visit_names import VISIT_WORD
from alzmodels.errors import InputError
from alzmodels.options import TableOptions
from alzmodels.plurals import counted
from alzmodels.tables import Table
from alzmodels.tables.table import as_cells

_GTM_STATS = "gtm.stats.dat"
_GTM_FIELDS = ("row", "label", "name", "tissue", "voxels", "variance_factor", "uptake", "residual")
_CURVES = re.compile(r"sub-.*(_tacs|_seg-.*_timeseries)\.tsv")
_NOT_REGIONS = re.compile("_(ref|label)-|confounds")
_ENTITY = re.compile(r"(?<![^_/])([a-z]+)-([A-Za-z0-9+]+)")


def read_folder(folder: Path, options: CohortOptions) -> tuple[Table, list[Path], str]:
    """Return the table, the files behind it, and a sentence on what they are."""
    found = sorted(path for pattern in ("*.tsv", _GTM_STATS) for path in folder.rglob(pattern))
    found = [path for path in found if re.search(options.files or "", path.relative_to(folder).as_posix())]
    curves = [path for path in found if _CURVES.fullmatch(path.name) and not _NOT_REGIONS.search(path.name)]
    files = curves or [path for path in found if path.name == _GTM_STATS]
    if not files:
        raise InputError(
            f"{folder} holds no PETPrep curves (*_tacs.tsv) and no PETSurfer {_GTM_STATS}"
            f"{' that `files` matches' if options.files else ''}. Name a table, or such a folder."
        )
    scans = [_scan(path.relative_to(folder)) for path in files]
    kinds = sorted({_kind(path.name) for path in files})
    if len(kinds) > 1 or len({tuple(scan.values()) for scan in scans}) < len(scans):
        which = f"come as {', '.join(kinds)}" if len(kinds) > 1 else "are more than one for some scans"
        raise InputError(f"{folder}: the files {which}. Choose by a part of their paths, with `files`.")
    read = _read_curves if curves else _read_gtm_stats
    frames = [_checked(read, folder, files, number).assign(**scan) for number, scan in enumerate(scans)]
    joined = pd.concat(frames, ignore_index=True).astype("str")
    names, rows = list(joined), range(1, len(joined) + 1)
    table = Table(
        folder, names, rows, lambda at: as_cells(joined[names[at]]), TableOptions(decimal="point"), True
    )
    what = "PETPrep's time-activity curves" if curves else f"PETSurfer's {_GTM_STATS}"
    return table, files, f"The scans are {counted(len(files), 'file')} of {what}."


def _scan(relative: Path) -> dict[str, str]:
    """Return the person, and any visit and tracer, that a file's path gives."""
    entities = dict(_ENTITY.findall(relative.as_posix()))
    if "sub" in entities:
        scan = {"session": entities.get("ses"), "tracer": entities.get("trc")}
        return {"participant_id": f"sub-{entities['sub']}"} | {
            key: cell for key, cell in scan.items() if cell
        }
    person, *below = relative.parts
    visits = [part for part in below if re.fullmatch(VISIT_WORD, part, re.IGNORECASE)]
    return {"participant_id": person} | ({"session": visits[0]} if visits else {})


def _kind(name: str) -> str:
    """Return how a file was processed, such as ``seg-gtm_pvc-GTM``."""
    parts = [f"{key}-{value}" for key, value in _ENTITY.findall(name) if key in ("seg", "pvc", "desc")]
    return "_".join(parts) or "unlabelled"


def _checked(
    read: Callable[[Path], pd.DataFrame], folder: Path, files: list[Path], number: int
) -> pd.DataFrame:
    try:
        return read(files[number])
    except (ValueError, OSError, KeyError):
        raise InputError(
            f"{folder}: file {number + 1} of {len(files)}, in the order of their paths, is truncated or is "
            "not as the tool writes it. Make it again, or remove it."
        ) from None


def _read_curves(path: Path) -> pd.DataFrame:
    frames = csv.read_csv(path, parse_options=csv.ParseOptions(delimiter="\t")).to_pandas().astype(float)
    if frames.empty or frames.columns.has_duplicates:
        raise ValueError
    return frames


def _read_gtm_stats(path: Path) -> pd.DataFrame:
    regions = [
        dict(zip(_GTM_FIELDS, line.split(), strict=True)) for line in path.read_text().splitlines() if line
    ]
    if not regions:
        raise ValueError
    uptakes = {f"{region['name']}_pvc_suvr": float(region["uptake"]) for region in regions}
    volumes = {f"{region['name']}_volume": float(region["voxels"]) for region in regions}
    return pd.DataFrame([[*uptakes.values(), *volumes.values()]], columns=[*uptakes, *volumes])
