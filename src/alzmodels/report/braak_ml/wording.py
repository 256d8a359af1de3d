"""Names and number formats that the figures and the text share."""

import pandas as pd

from alzmodels.report.numbers import with_interval

MODEL_NAMES = {
    "svr": "SVR",
    "ann": "Network",
    "ridge": "Ridge",
    "mean": "Training mean",
    "svr_paper": "SVR (paper)",
    "ann_paper": "Network (paper, optimistic)",
}


def group_label(group: str) -> str:
    return {"mci": "MCI", "control": "controls", "all": "everyone", "": "no diagnosis"}.get(group, group)


def interval(row: pd.Series, name: str, style: str = ".3g") -> str:
    """Return ``0.52 (0.10 to 0.78)`` from the columns ``name``, ``name_lower`` and ``name_upper``."""
    if pd.isna(row.get(name)):
        return ""
    return with_interval(row[name], row[f"{name}_lower"], row[f"{name}_upper"], style)


def rho(row: pd.Series, name: str = "rho") -> str:
    return interval(row, name, ".2f")
