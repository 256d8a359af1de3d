"""Keeps one analysis's output folder honest: one writer at a time, and no stale report in view."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from alzmodels.errors import InputError, UserError
from alzmodels.folders import SCRATCH_PREFIX, move_own, own_files

PAGE_KINDS = ("participants", "report")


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
        for layer in ("01_raw/synthetic", "0[2-8]_*", "kept"):
            for leftover in list(output_dir.glob(f"{layer}/{analysis}/**/{SCRATCH_PREFIX}{'?' * 8}")):
                shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        lock.release()


def refuse_inputs_within(folders: Sequence[Path], inputs: Sequence[Path]) -> None:
    for path in inputs:
        if any(path.resolve().is_relative_to(folder.resolve()) for folder in folders):
            raise InputError(f"{path} lies in a folder that this run writes to. Move it elsewhere.")


def supersede(report_folder: Path, archive: Path) -> None:
    """Move the last report to ``archive``, so that it cannot pass for the coming one."""
    is_whole = bool(own_files(report_folder, "report"))  # an unfinished run must not displace a whole report
    for kind in PAGE_KINDS:
        move_own(report_folder, kind, archive if is_whole else None)
