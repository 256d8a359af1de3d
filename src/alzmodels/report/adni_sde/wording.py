"""Names and phrases that the pages share."""

from typing import Any

import pandas as pd

from alzmodels.amyloid_calcium.assays import Assay

TITLE = "Amyloid and calcium"
PARAMETERS = {
    "clock": "Clock (model years a year)",
    "midpoint_age": "Noise-free midpoint age (years)",
    "apoe4_shift": "Shift per APOE4 allele (years)",
    "midpoint_sd": "SD of the midpoint age (years)",
    "level": "Healthy level ({unit})",
    "span": "Change to the plateau ({scale})",
    "offset_sd": "SD of people's offsets ({scale})",
    "noise_sd": "Measurement SD ({scale})",
    "s1": "Amyloid noise s1",
}
TREATMENTS = {
    "none": "No treatment",
    "lower_calcium_entry": "Lower calcium entry",
    "raise_amyloid_clearance": "Raise amyloid clearance",
    "raise_calcium_noise": "Raise calcium noise",
    "remove_amyloid": "Remove amyloid once",
    "remove_calcium": "Remove calcium once",
}
FORECASTERS = {
    "model": "This model",
    "last_value": "Last value carried forward",
    "mixed_model": "Linear mixed model",
}


def parameter_label(name: str, assay: Assay) -> str:
    return PARAMETERS[name].format(
        unit=assay.unit, scale="log units" if assay.biomarker == "csf" else assay.unit
    )


def in_assay_unit(table: pd.DataFrame, assay: Assay, columns: list[str]) -> pd.DataFrame:
    """Return a table indexed by parameter, with the healthy level as a value and not a signal."""
    table = table.copy()
    table.loc["level", columns] = assay.from_signal(table.loc["level", columns].to_numpy(float))
    return table


def limits(row: pd.Series | pd.DataFrame, name: str) -> list[Any]:
    """Return a quantity and its ``_lower`` and ``_upper`` columns."""
    return [row[name], row[f"{name}_lower"], row[f"{name}_upper"]]
