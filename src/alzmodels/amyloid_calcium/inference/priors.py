"""Priors, each written as a function of one standard normal score.

Samplers and optimisers work on the scores, where the prior is N(0, I) and there is no boundary.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from alzmodels.amyloid_calcium.rates import TABLE_1


class Prior(NamedTuple):
    """``centre`` and ``scale`` belong to the underlying normal.

    A ``share`` is a proportion that may well be zero: the root of its odds is half-normal.
    """

    family: Literal["normal", "lognormal", "halfnormal", "logitnormal", "share"]
    centre: float
    scale: float


@dataclass(frozen=True)
class Priors:
    """Independent priors, in the order of a parameter vector."""

    by_name: dict[str, Prior]

    @property
    def names(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def _of_family(self) -> dict[str, np.ndarray]:
        families = np.array([prior.family for prior in self.by_name.values()])
        return {family: families == family for family in get_args(Prior.__annotations__["family"])}

    @cached_property
    def _curved(self) -> list[np.ndarray]:
        return [np.flatnonzero(self._of_family[name]) for name in ("lognormal", "logitnormal", "share")]

    @cached_property
    def centres(self) -> np.ndarray:
        return np.array([prior.centre for prior in self.by_name.values()], float)

    @cached_property
    def scales(self) -> np.ndarray:
        return np.array([prior.scale for prior in self.by_name.values()], float)

    @cached_property
    def folded(self) -> np.ndarray:
        """Whether each parameter is the same at minus its score."""
        return self._of_family["halfnormal"] | self._of_family["share"]

    def signed(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return parameters, with half-normal ones unfolded, and their derivatives in their scores.

        Those are SDs, which a likelihood only squares. Left unfolded, they meet no wall at zero.
        """
        values, slopes = self.centres + self.scales * scores, np.ones(np.shape(scores))
        # Samplers call this at every step, and indexing a first axis by numbers is the quickest kind.
        value, slope, (logs, logits, shares) = values.T, slopes.T, self._curved
        value[logs] = slope[logs] = np.exp(value[logs])
        value[logits] = chance = expit(value[logits])
        slope[logits] = chance * (1 - chance)
        root = value[shares]
        rest = 1 / (1 + root * root)
        value[shares], slope[shares] = 1 - rest, 2 * root * rest * rest
        return values, self.scales * slopes

    def values(self, scores: np.ndarray) -> np.ndarray:
        """Return the parameters of scores that lie along the last axis."""
        signed = self.signed(scores)[0]
        return np.where(self._of_family["halfnormal"], np.abs(signed), signed)

    def values_by_rank(self, scores: np.ndarray) -> np.ndarray:
        """Like `values`, but every parameter rises with its score, as a regression on the scores needs."""
        return self.values(np.where(self.folded, -ndtri(ndtr(-scores) / 2), scores))

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Invert `values`."""
        linear = np.array(values, float)
        inverses = {"lognormal": np.log, "logitnormal": logit, "share": lambda x: np.sqrt(x / (1 - x))}
        for family, invert in inverses.items():
            linear[..., self._of_family[family]] = invert(linear[..., self._of_family[family]])
        return (linear - self.centres) / self.scales


PAPER_RATES = ("V1", "Va", "K", "n", "k1", "V2", "kb", "m", "k2")


def paper_priors() -> Priors:
    """Return positive priors centred on Table 1, and one for the measurement SD in the data's unit."""
    rates = {
        name: Prior("lognormal", log(getattr(TABLE_1, name)), 0.25 if name in ("n", "m") else 1.0)
        for name in PAPER_RATES
    }
    return Priors(rates | {"noise_sd": Prior("lognormal", log(50), 1.0)})
