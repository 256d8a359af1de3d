"""Keeps one analysis's output folder honest: one writer at a time, and nothing stale in view."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from alzmodels import __version__
from alzmodels.errors import InputError, UserError
from alzmodels.options import StudyOptions
from alzmodels.storage import fingerprint

_STAMP = "made_from.txt"


@contextmanager
def claim(output_dir: Path, analysis: str) -> Iterator[None]:
    """Hold an analysis's part of ``output_dir``, cleared of what a killed run left half-written."""
    output_dir.mkdir(parents=True, exist_ok=True)
    lock = FileLock(output_dir / f".{analysis}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another {analysis} run is writing to {output_dir}. Wait for it, or set another `output_dir`."
        ) from None
    try:
        for leftover in list(output_dir.glob(f"0[2-8]_*/{analysis}/**/.partial-*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        lock.release()


def set_aside(report_folder: Path, archive: Path, inputs: Sequence[Path]) -> None:
    """Move the last report to ``archive``, so that it is kept but cannot pass for the coming one."""
    for path in inputs:
        if any(path.resolve().is_relative_to(folder.resolve()) for folder in (report_folder, archive)):
            raise InputError(f"{path} lies in a folder that this run replaces. Move it elsewhere.")
    if (report_folder / "report.html").exists():
        shutil.rmtree(archive, ignore_errors=True)
        archive.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(report_folder, archive)
    elif report_folder.exists():  # an unfinished run's files must not displace the last whole report
        shutil.rmtree(report_folder)


def origin(settings: StudyOptions, inputs: Sequence[Path]) -> str:
    """Return a digest of what an analysis's results depend on."""
    files = fingerprint(path for path in inputs if path.is_file())
    return hashlib.sha256(f"{__version__}{settings.model_dump_json()}{files}".encode()).hexdigest()


def stamp(result_folder: Path, made_from: str) -> None:
    (result_folder / _STAMP).write_text(made_from)


def check_reusable(result_folders: Mapping[str, Path], made_from: str) -> None:
    """Refuse to start in mid-pipeline from results of other settings or inputs."""
    for name, folder in result_folders.items():
        if not (folder / _STAMP).exists() or (folder / _STAMP).read_text() != made_from:
            raise UserError(
                f"'{name}' has not been made from these settings and inputs. Run the whole pipeline first."
            )
