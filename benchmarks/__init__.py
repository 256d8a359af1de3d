"""Timings beside peers, and the long calibration studies."""

import os
from pathlib import Path

# Every figure is for one thread, and the libraries read these when first imported.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ[_variable] = "1"


def shared_data(name: str) -> Path:
    """Return the path of other people's data, which cannot be part of the project."""
    folder = Path(os.environ.get("ALZMODELS_SHARED_DATA", Path(__file__).parents[2] / "shared/data"))
    if not (folder / name).exists():
        raise SystemExit(f"{name} was not found. Name the folder that holds it in ALZMODELS_SHARED_DATA.")
    return folder / name
