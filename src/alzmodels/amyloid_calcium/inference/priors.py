"""Priors, each written as a function of one standard normal score.

Samplers and optimisers work on the scores, where the prior is N(0, I) and there is no boundary.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from alzmodels.amyloid_calcium.rates import TABLE_1, Biomarker


class Prior(NamedTuple):
    """``centre`` and ``scale`` belong to the underlying normal."""

    family: Literal["normal", "lognormal", "halfnormal"]
    centre: float
    scale: float


@dataclass(frozen=True)
class Priors:
    """Independent priors, in the order of a parameter vector."""

    by_name: dict[str, Prior]

    @property
    def names(self) -> list[str]:
        return list(self.by_name)

    def of_family(self, family: str) -> np.ndarray:
        return np.array([prior.family == family for prior in self.by_name.values()], float)

    @property
    def scales(self) -> np.ndarray:
        return np.array([prior.scale for prior in self.by_name.values()], float)

    def signed(self, scores: Any, exp: Callable[[Any], Any] = np.exp) -> Any:
        """Return parameters, with half-normal ones unfolded.

        Those are SDs, which a likelihood only squares. Left unfolded, they meet no wall at zero.
        """
        is_log = self.of_family("lognormal")
        linear = np.array([prior.centre for prior in self.by_name.values()]) + self.scales * scores
        return is_log * exp(is_log * linear) + (1 - is_log) * linear

    def values(self, scores: np.ndarray) -> np.ndarray:
        """Return the parameters of scores that lie along the last axis."""
        signed = self.signed(scores)
        return np.where(self.of_family("halfnormal"), np.abs(signed), signed)

    def values_by_rank(self, scores: np.ndarray) -> np.ndarray:
        """Like `values`, but every parameter rises with its score, as a regression on the scores needs."""
        return self.values(np.where(self.of_family("halfnormal"), -ndtri(ndtr(-scores) / 2), scores))

    def slopes(self, signed: np.ndarray) -> np.ndarray:
        """Return the derivative of each signed parameter in its score."""
        return self.scales * np.where(self.of_family("lognormal"), signed, 1)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Invert `values`."""
        is_log = self.of_family("lognormal") > 0
        linear = np.where(is_log, np.log(np.where(is_log, values, 1)), values)
        return (linear - [prior.centre for prior in self.by_name.values()]) / self.scales


def cohort_priors(biomarker: Biomarker) -> Priors:
    """Return the cohort model's priors. ``level`` to ``noise_sd`` are on `Assay.to_signal`'s scale."""
    csf = biomarker == "csf"
    return Priors(
        {
            "clock": Prior("lognormal", log(14), 0.5),
            "midpoint_age": Prior("normal", 75, 15),
            "apoe4_shift": Prior("normal", 0, 10),
            "midpoint_sd": Prior("lognormal", log(15), 0.4),
            "level": Prior("normal", 0, 0.3 if csf else 10),
            "span": Prior("lognormal", log(0.8), 0.4) if csf else Prior("lognormal", log(100), 0.25),
            "offset_sd": Prior("halfnormal", 0, 0.3 if csf else 5),
            "noise_sd": Prior("halfnormal", 0, 0.15 if csf else 8),
            "s1": Prior("halfnormal", 0, 0.03),
        }
    )


PAPER_RATES = ("V1", "Va", "K", "n", "k1", "V2", "kb", "m", "k2")


def paper_priors() -> Priors:
    """Return positive priors centred on Table 1, and one for the measurement SD in the data's unit."""
    rates = {
        name: Prior("lognormal", log(getattr(TABLE_1, name)), 0.25 if name in ("n", "m") else 1.0)
        for name in PAPER_RATES
    }
    return Priors(rates | {"noise_sd": Prior("lognormal", log(50), 1.0)})
