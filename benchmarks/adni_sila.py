"""Run SILA, as the R package silaR, on a table. It is a peer, installed apart from this project."""

import resource
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

_CALL = """
arguments <- commandArgs(TRUE)
visits <- tibble::as_tibble(read.csv(file.path(arguments[1], "visits.csv")))
curve <- silaR::sila(visits, dt = 0.25, val0 = as.numeric(arguments[2]), maxi = 200)$tsila
write.csv(curve[c("adtime", "val")], file.path(arguments[1], "curve.csv"))
write.csv(silaR::sila_estimate(curve, visits), file.path(arguments[1], "estimates.csv"))
"""
_END_YEARS = 3


def run_sila(rscript: str, visits: pd.DataFrame, threshold: float) -> dict[str, list[float] | float]:
    """Return each person's age at positivity and five-year forecast, with SILA's default settings."""
    table = {"subid": pd.factorize(visits["person"])[0], "age": visits["age"], "val": visits["value"]}
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    with TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(table).to_csv(folder / "visits.csv", index=False)
        (folder / "call.R").write_text(_CALL)
        subprocess.run([rscript, folder / "call.R", folder, str(threshold)], check=True, capture_output=True)
        curve, last = (
            pd.read_csv(folder / "curve.csv"),
            pd.read_csv(folder / "estimates.csv").groupby("subid").last(),
        )
    # Beyond its ends, SILA continues the curve by a line through its last three years.
    years, forecast = (
        last["estdtt0"].to_numpy() + 5,
        np.interp(last["estdtt0"] + 5, curve["adtime"], curve["val"]),
    )
    late = curve[curve["adtime"] > curve["adtime"].max() - _END_YEARS]
    beyond = years > curve["adtime"].max()
    forecast[beyond] = np.polyval(np.polyfit(late["adtime"], late["val"], 1), years[beyond])
    # People below the curve's start have no place on it, and are best forecast to stay as they are.
    forecast = np.where(last["truncated"] == 1, last["val"], forecast)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    return {
        "positivity_age": last["estaget0"].tolist(),
        "forecast_5y": forecast.tolist(),
        "cpu_seconds": seconds,
    }
