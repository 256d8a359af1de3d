"""The assays that can be fitted. Their scales differ, so one fit never holds two of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from alzmodels.amyloid_calcium.rates import Biomarker


@dataclass(frozen=True)
class Assay:
    """An assay's scale, in its ``unit``.

    Attributes
    ----------
    healthy
        The centre of the prior on the level without amyloid.
    threshold
        The usual cut-off for amyloid positivity.
    possible, typical
        Bounds on any one value, and on a cohort's median.
    """

    name: str
    biomarker: Biomarker
    unit: str
    healthy: float
    threshold: float
    possible: tuple[float, float]
    typical: tuple[float, float]

    def to_signal(self, values: ArrayLike) -> np.ndarray:
        """Return values on the scale that is modelled: centiloids, or the log of CSF over ``healthy``."""
        values = np.asarray(values, float)
        return np.log(values / self.healthy) if self.biomarker == "csf" else values

    def from_signal(self, signal: np.ndarray) -> np.ndarray:
        return self.healthy * np.exp(signal) if self.biomarker == "csf" else signal


ELECSYS = Assay("CSF A\N{GREEK SMALL LETTER BETA}42", "csf", "pg/mL", 1400, 980, (20, 20_000), (300, 3000))
"""Roche's Elecsys, and other assays on a like scale."""
ALZBIO3 = Assay(
    "CSF A\N{GREEK SMALL LETTER BETA}42 by AlzBio3", "csf", "pg/mL", 240, 192, (10, 1000), (70, 400)
)
CENTILOID = Assay("Amyloid PET", "centiloid", "centiloids", 0, 24, (-100, 400), (-30, 250))
