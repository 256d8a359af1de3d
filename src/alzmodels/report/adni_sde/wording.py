"""Names and phrases that the pages share."""

from typing import Any

import pandas as pd

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.progression.design import Design
from alzmodels.report.numbers import number

TITLE = "Amyloid and calcium"
PAPER = (
    "'Data-driven Stochastic Model for Quantifying the Interplay Between Amyloid-beta and Calcium Levels in "
    "Alzheimer's Disease' (2023, arXiv:2306.10373)"
)
CURVES = {
    "feedback": "the amyloid-calcium feedback course",
    "free": "a free curve",
    "logistic": "a logistic curve",
    "no_change": "no change over time",
}
SDE_TERMS = ["clock", "midpoint_age", "midpoint_sd", "span", "s1"]
"""What only the feedback course has."""
PARAMETERS = {
    "clock": "Clock (model years a year)",
    "midpoint_age": "Noise-free midpoint age (years)",
    "midpoint_sd": "SD of the midpoint age (years)",
    "span": "Change to the plateau ({scale})",
    "s1": "Amyloid noise (per root model year)",
    "pace": "Pace of the curve (1 is usual)",
    "onset_age": "Mean age at onset, no APOE4 (years)",
    "onset_sd": "SD of the age at onset (years)",
    "apoe4_shift": "Shift in onset per APOE4 allele (years)",
    "never_share": "Share who never accumulate",
    "speed_sd": "SD of people's log speeds",
    "level": "Healthy level ({unit})",
    "offset_sd": "SD of people's offsets ({scale})",
    "noise_sd": "Usual measurement SD, halfway up ({scale})",
    "noise_growth": "Change in that SD over the course",
    "outlier_share": "Share of outlying values",
}
"""The parameters that the report lists. The rest are in the CSV files."""
STYLES = {"never_share": ".0%", "outlier_share": ".1%", "noise_growth": "+.0%"}
RATES = {
    "V1": "Basal amyloid production",
    "Va": "Calcium-driven production",
    "K": "Half-saturating calcium",
    "n": "Hill exponent of calcium",
    "k1": "Amyloid clearance",
    "V2": "Calcium entry",
    "kb": "Amyloid-driven calcium entry",
    "m": "Cooperativity of amyloid",
    "k2": "Calcium clearance",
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


def parameter_labels(design: Design) -> dict[str, str]:
    """Return the reader's name for each parameter that the report lists."""
    assay = design.assay
    scale = "log units" if assay.in_logs else assay.unit
    labels = {name: label.format(unit=assay.unit, scale=scale) for name, label in PARAMETERS.items()}
    for term, words in covariate_words(design).items():
        labels |= {f"onset:{term}": f"Shift in onset {words} (years)", f"speed:{term}": f"Log speed {words}"}
    for tracer in design.tracers[1:]:
        pair = f"{tracer.upper()} against {design.tracers[0].upper()}"
        labels |= {
            f"tracer_shift:{tracer}": f"Shift of {pair} ({scale})",
            f"tracer_gain:{tracer}": f"Gain of {pair}",
        }
    return labels


def covariate_words(design: Design) -> dict[str, str]:
    words = {}
    for each in design.covariates:
        label, against = ("1", "0") if each.is_flag else (each.label, each.against)
        words[each.term] = (
            f"per unit of {each.column}"
            if label is None
            else f"where {each.column} is {label} and not {against}"
        )
    return words


def genotype(alleles: float) -> str:
    return {0: "no APOE4 allele", 1: "one APOE4 allele", 2: "two APOE4 alleles"}.get(alleles, "any genotype")  # type: ignore[call-overload]


def amount(value: float, assay: Assay) -> str:
    """Return a level of the marker with its unit."""
    shown = f"{value:g}" if len(f"{value:g}") <= 5 else number(value)
    return f"{shown} {assay.unit}" if assay.unit in ("centiloids", "pg/mL", "SUVR", "DVR") else shown


def marker(assay: Assay) -> str:
    """Return the marker's name, for the middle of a sentence."""
    return assay.name.replace("Amyloid", "amyloid").replace("The ", "the ")


def in_assay_unit(table: pd.DataFrame, assay: Assay, columns: list[str]) -> pd.DataFrame:
    """Return a table indexed by parameter, with the healthy level as a value and not a signal."""
    table = table.copy()
    if "level" in table.index:
        table.loc["level", columns] = assay.from_signal(table.loc["level", columns].to_numpy(float))
    return table


def ends(row: pd.Series) -> tuple[float, float, float]:
    """Return a summary's estimate and its limits."""
    return row["estimate"], row["lower"], row["upper"]


def limits(row: pd.Series | pd.DataFrame, name: str) -> tuple[Any, Any, Any]:
    """Return a quantity and its ``_lower`` and ``_upper`` columns."""
    return row[name], row[f"{name}_lower"], row[f"{name}_upper"]
