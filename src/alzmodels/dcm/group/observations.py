"""What the group model reads: each person's recordings, as linear observations of the parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alzmodels.dcm.gaussian import Gaussian

GAIN = "gain"
"""The strength of all dipoles together. It competes with the neural parameters, as atrophy would."""
_LEAST_INFORMATION = 1e-3  # a direction that narrows the prior by less than this is dropped


class Size(NamedTuple):
    """The log size of a person's fitted response, and its [circuit, parameter] slopes."""

    value: float
    signatures: np.ndarray


@dataclass(frozen=True)
class Person:
    """One person's sessions, each ``values = signatures @ theta + dipoles' variation + N(0, I)``.

    ``theta`` is the session's departure from the study's centre, in first-level prior SDs.

    Attributes
    ----------
    rows : [session]
        The recordings' positions in the manifest.
    values : [session, direction]
    signatures : [circuit, direction, parameter]
        What each parameter does to the response, under each circuit that could have made it.
    by_session, by_person : [direction, cause]
        What one SD of each change in the dipoles does, between sessions and between people.
    size
        What ``by_person`` leaves open. Finished fits do not tell it.
    """

    rows: np.ndarray
    values: np.ndarray
    signatures: np.ndarray
    by_session: np.ndarray
    by_person: np.ndarray
    size: Size | None = None


@dataclass(frozen=True)
class Observations:
    """One study. It holds nothing of the covariates, so it serves every analysis and every shuffle.

    ``relative_sensitivity`` says how much steeper the signatures would be, along a shift of the parameters,
    had the prior's mean been moved by that shift. Finished fits cannot say.
    """

    prior: Gaussian
    centre: np.ndarray
    people: tuple[Person, ...]
    relative_sensitivity: Callable[[np.ndarray], float] | None = None

    @classmethod
    def from_posteriors(
        cls, prior: Gaussian, posteriors: Sequence[Gaussian], people: np.ndarray, rows: np.ndarray
    ) -> "Observations":
        """Divide finished fits by their prior. A person's sessions are given their mean noise."""
        centre = np.mean([posterior.mean for posterior in posteriors], axis=0)
        scale, ridge = np.outer(prior.sd, prior.sd), _LEAST_INFORMATION / 10
        before = np.linalg.inv(prior.covariance / scale)
        estimates, covariances = [], []
        for posterior in posteriors:
            after = np.linalg.inv(posterior.covariance / scale)
            information, axes = np.linalg.eigh((after + after.T) / 2 - before)
            covariances.append(axes / (information.clip(0) + ridge) @ axes.T)
            pull = after @ ((posterior.mean - centre) / prior.sd) - before @ (
                (prior.mean - centre) / prior.sd
            )
            estimates.append(covariances[-1] @ pull)
        made = []
        for own in (np.flatnonzero(people == person) for person in np.unique(people)):
            variances, axes = np.linalg.eigh(np.mean([covariances[at] for at in own], axis=0))
            informed = variances <= max(1 / _LEAST_INFORMATION, variances[0])
            signatures = (axes[:, informed] / np.sqrt(variances[informed])).T
            values = np.array([signatures @ estimates[at] for at in own])
            no_dipoles = np.empty((len(signatures), 0))
            made.append(Person(rows[own], values, signatures[None], no_dipoles, no_dipoles))
        return cls(prior, centre, tuple(made))
