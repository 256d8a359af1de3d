"""The model's parameters. With A for amyloid and C for calcium, in nM, and time in model years:

    dA = (V1 + Va C^n / (K^n + C^n) - k1 A) dt + s1 A dB1
    dC = (V2 + kb A^m - k2 C) dt + sigma2 C dB2                (Ito)

A cohort's *clock* is the number of model years that pass in one year of a person's life.
"""

from typing import Literal, TypeAlias

from pydantic import Field

from alzmodels.options import Options

Biomarker: TypeAlias = Literal["csf", "centiloid", "suvr", "dvr", "ratio", "ptau", "rising", "falling"]
CurveChoice: TypeAlias = Literal["auto", "free", "feedback"]
Link: TypeAlias = Literal["linear", "log"]

HEALTHY_INFLUX = 4.0
"""V2 before the step that starts the disease, in nM per year."""
SWITCH_NM = 3.5
"""The amyloid level that counts as switched: midway between the healthy and the high state."""


class Rates(Options):
    """The parameters of the equations. The defaults are the paper's Table 1."""

    V1: float = Field(0.0065, ge=0)
    """Basal amyloid production, nM per year."""
    Va: float = Field(0.05, ge=0)
    """Greatest calcium-driven amyloid production, nM per year."""
    K: float = Field(120.0, gt=0)
    """Calcium level that gives half of `Va`, nM."""
    n: float = Field(2.0, gt=0, le=12)
    """Hill exponent of calcium; any real number."""
    k1: float = Field(0.01, gt=0)
    """Amyloid clearance, per year."""
    V2: float = Field(5.0, ge=0)
    """Calcium entry, nM per year."""
    kb: float = Field(0.2, ge=0)
    """Amyloid-driven calcium entry, nM^(1-m) per year."""
    m: float = Field(4.0, gt=0, le=12)
    """Cooperativity of amyloid; any real number."""
    k2: float = Field(0.1, gt=0)
    """Calcium clearance, per year."""
    s1: float = Field(0.02, ge=0)
    """Amyloid noise, per root year: the paper's sigma1 times the root of its epsilon."""
    sigma2: float = Field(0.1, ge=0)
    """Calcium noise, per root year."""

    def changed(self, **values: float) -> "Rates":
        """Return these rates with some replaced."""
        return Rates(**(self.model_dump() | values))


TABLE_1 = Rates()
