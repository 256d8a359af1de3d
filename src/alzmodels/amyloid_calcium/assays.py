"""The markers that can be fitted, and the scale on which each is modelled."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alzmodels.amyloid_calcium.rates import Biomarker, Link

_LEAST_ON_A_SIDE = 10


class Kind(NamedTuple):
    """``direction`` is 1 for a marker that rises with disease, and -1 for one that falls."""

    name: str
    unit: str
    direction: int
    in_logs: bool


_ABETA = "A\N{GREEK SMALL LETTER BETA}"
KINDS: dict[Biomarker, Kind] = {
    "csf": Kind(f"CSF {_ABETA}42", "pg/mL", -1, True),
    "centiloid": Kind("Amyloid PET", "centiloids", 1, False),
    "suvr": Kind("Amyloid PET", "SUVR", 1, False),
    "dvr": Kind("Amyloid PET", "DVR", 1, False),
    "ratio": Kind(f"{_ABETA}42/40", "ratio", -1, True),
    "ptau": Kind("p-tau", "assay units", 1, True),
    "rising": Kind("The marker", "its own units", 1, False),
    "falling": Kind("The marker", "its own units", -1, False),
}
PET = ("centiloid", "suvr", "dvr")


@dataclass(frozen=True)
class Assay:
    """An assay's scale, in its ``unit``.

    Attributes
    ----------
    healthy
        The centre of the prior on the level without amyloid.
    threshold
        The cut-off for amyloid positivity.
    possible, typical
        Bounds on any one value, and on a cohort's median.
    span
        About how far the signal moves from health to established disease. It sets the scale of every prior.
    proportional
        Model in logs even though the kind of marker does not call for it.
    """

    name: str
    biomarker: Biomarker
    unit: str
    healthy: float
    threshold: float
    possible: tuple[float, float]
    typical: tuple[float, float]
    span: float = 0.8
    proportional: bool = False

    @staticmethod
    def migrate(stored: dict, version: int) -> dict:
        """Version 0.1 knew only CSF and centiloids, and stored no span."""
        return {"span": USUAL[stored["biomarker"]].span} | stored

    @property
    def direction(self) -> int:
        return KINDS[self.biomarker].direction

    @property
    def in_logs(self) -> bool:
        return self.proportional or KINDS[self.biomarker].in_logs

    @property
    def link(self) -> Link:
        """How the SDE's amyloid shows in the signal."""
        return "log" if self.in_logs else "linear"

    @property
    def threshold_burden(self) -> float:
        """The threshold's distance from ``healthy``, in spans."""
        return float(self.direction * self.to_signal(self.threshold) / self.span)

    def to_signal(self, values: ArrayLike) -> np.ndarray:
        """Return values as they are modelled: their distance from ``healthy``, in logs for fluids."""
        values = np.asarray(values, float)
        return np.log(values / self.healthy) if self.in_logs else values - self.healthy

    def from_signal(self, signal: ArrayLike) -> np.ndarray:
        return self.healthy * np.exp(signal) if self.in_logs else self.healthy + np.asarray(signal)

    def scaled_to(self, values: np.ndarray) -> "Assay":
        """Take ``healthy`` and ``span`` from the values on the two sides of the threshold."""
        at_threshold = replace(self, healthy=self.threshold)
        beyond = self.direction * at_threshold.to_signal(values)
        negative, positive = beyond[beyond < 0], beyond[beyond >= 0]
        # Where one side is all but empty, the threshold is taken to lie a quarter of the way up.
        rise = np.quantile(positive, 0.8) if positive.size >= _LEAST_ON_A_SIDE else None
        is_screened = negative.size < max(_LEAST_ON_A_SIDE, 0.05 * beyond.size)
        height = (rise or beyond.std()) / 3 if is_screened else -np.median(negative)
        healthy = at_threshold.from_signal(-self.direction * height)
        return replace(self, healthy=float(healthy), span=float(height + (rise or 3 * height)))


ELECSYS = Assay(f"CSF {_ABETA}42", "csf", "pg/mL", 1400, 980, (20, 20_000), (300, 3000))
ALZBIO3 = Assay(f"CSF {_ABETA}42 by AlzBio3", "csf", "pg/mL", 240, 192, (10, 1000), (70, 400))
CENTILOID = Assay("Amyloid PET", "centiloid", "centiloids", 0, 24, (-100, 400), (-30, 250), 100.0)
USUAL: dict[Biomarker, Assay] = {"csf": ELECSYS, "centiloid": CENTILOID}
