"""A copy of every finished run on the user's own data, which later runs leave alone."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

from alzmodels import folders
from alzmodels.errors import InputError, suggest
from alzmodels.runtime.outputs import PAGE_KINDS

_KIND = "run"
# Format 1 kept no list of a report's files.
_FORMAT_1_FILES = ("report.html", "participants.html", "run.json")
_FORMAT_1_SHAREABLE = (
    *("estimates", "posterior", "treatments", "noise_sweep", "scores", "lime_importances", "tuning"),
    *("group_effects", "group_models", "group_spreads"),
)
_FORMAT_1_PRIVATE = (
    *("people", "trajectories", "excluded", "dvrs"),
    *("recordings", "group_recordings", "planner_trials"),
)


@dataclass(frozen=True)
class KeptRun:
    """``name`` is the analysis and the time, such as ``braak_ml/2027-01-02_140501``."""

    name: str
    folder: Path
    settings: Mapping[str, str]
    megabytes: float


def keep(output_dir: Path, analysis: str, report_folder: Path | None, results: Sequence[Path]) -> Path:
    """Copy any report, and beside it each stored result as ``results/<name>``. Return the copy's folder."""
    files = {}
    if report_folder:
        names = [name for kind in PAGE_KINDS for name in folders.read_ledger(report_folder, kind)]
        files = {name: report_folder / name for name in names}
    for result in results:
        names = [
            *folders.read_ledger(result, folders.RESULT),
            folders.ledger_path(result, folders.RESULT).name,
        ]
        files |= {f"results/{result.name}/{name}": result / name for name in names}
    return _copy(files, output_dir / "kept" / analysis, private=False)


def keep_format_1(output_dir: Path, analysis: str, report_folder: Path) -> Path | None:
    """Copy what a release without ledgers left here, and then list it as ours, so that it can be replaced."""
    from alzmodels import storage

    layers = list(output_dir.glob(f"0[2-7]_*/{analysis}"))
    results = [result for layer in layers for result in layer.iterdir()]
    stored = {result: names for result in results if (names := storage.format_1_files(result))}
    pages = _format_1_pages(report_folder)
    files = {name: report_folder / name for names in pages.values() for name in names}
    for result, names in stored.items():
        files |= {f"results/{result.name}/{name}": result / name for name in names}
    if not files:
        return None
    copy = _copy(files, output_dir / "kept" / analysis, private=True)
    # That release left everything open to other accounts, its cleaned recordings and last report too.
    for folder in (*layers, *output_dir.glob(f"superseded/{analysis}")):
        folder.chmod(0o700)
    for file in files.values():
        file.chmod(folders.OWNER_ONLY)
    for result, names in stored.items():
        folders.write_ledger(result, folders.RESULT, names).chmod(folders.OWNER_ONLY)
    for kind, names in pages.items():
        folders.write_ledger(report_folder, kind, names)
    return copy


def _format_1_pages(folder: Path) -> dict[str, list[str]]:
    """Return a report folder's files by kind, since whatever is listed as the report counts as shareable."""
    if folders.read_ledger(folder, "report") or not all(
        (folder / name).is_file() for name in _FORMAT_1_FILES
    ):
        return {}

    def tables(names: Sequence[str]) -> list[str]:
        return [f"{name}.csv" for name in names if (folder / f"{name}.csv").is_file()]

    twins = [(png, png.with_suffix(".pdf")) for png in folder.glob("figures/*.png")]
    figures = [f"figures/{file.name}" for pair in twins if pair[1].exists() for file in pair]
    return {
        "participants": ["participants.html", *tables(_FORMAT_1_PRIVATE)],
        "report": ["report.html", "run.json", *tables(_FORMAT_1_SHAREABLE), *figures],
    }


def _copy(files: Mapping[str, Path], parent: Path, private: bool) -> Path:
    now = f"{datetime.now():%Y-%m-%d_%H%M%S}"
    places = (parent / (now + f"_{number}" * (number > 1)) for number in count(1))
    place = next(place for place in places if not place.exists())
    with folders.own_folder(place, _KIND, private=private) as scratch:
        for name, file in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # the user has taken it away
                shutil.copy2(file, scratch / name)
    return place


def kept_runs(output_dir: Path) -> list[KeptRun]:
    runs = []
    for ledger in sorted((output_dir / "kept").glob(f"*/*/{_KIND}.sha256")):
        folder, settings = ledger.parent, {}
        with suppress(OSError, ValueError, KeyError):
            settings = json.loads((folder / "run.json").read_bytes())["settings"]
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        runs.append(KeptRun(f"{folder.parent.name}/{folder.name}", folder, settings, size / 1e6))
    return runs


def find(output_dir: Path, name: str) -> KeptRun:
    """Return the kept run with this name or folder."""
    runs = kept_runs(output_dir)
    for run in runs:
        if name == run.name or Path(name).resolve() == run.folder.resolve():
            return run
    raise InputError(f"{output_dir} keeps no run '{name}'. {suggest(name, [run.name for run in runs])}")


def delete(run: KeptRun) -> bool:
    """Remove a run's unchanged files. Return whether that left nothing."""
    folders.remove_own(run.folder, _KIND)
    with suppress(OSError):
        run.folder.rmdir()
    return not run.folder.exists()
