"""A study as independent pieces: the contrasts among each person's sessions, and each person's mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh, helmert
from scipy.special import logsumexp, softmax

from alzmodels.dcm.group.observations import Observations, Person

# Grids for two variances: a person's noise over its estimate, and the parameters' spread over their prior.
_NOISE = np.geomspace(0.25, 1e4, 62)
_NOISE_PRIOR = -2.0 * (np.log(_NOISE) + 1 / _NOISE)  # worth four observations
_SPREAD = np.geomspace(1e-4, 16, 36)
_USUAL_SPREAD = {True: 1 / 16, False: 1 / 2}  # within people, and between them
_LOG_SPREAD_SD = 2.0
_LEAST_SIZE_SD = 0.1


@dataclass(frozen=True)
class Piece:
    """``values = signatures @ (weights @ each recording's effects) + N(0, I)``, whatever else varies.

    Attributes
    ----------
    weights : [recording]
        A contrast, or a mean, over one person's recordings.
    signatures : [circuit, direction, parameter]
    signature : [direction, parameter]
        Their mean.
    spread
        The variance of the parameters in this piece, over their prior variance.
    """

    person: int
    is_within: bool
    weights: np.ndarray
    values: np.ndarray
    signatures: np.ndarray
    signature: np.ndarray
    spread: float


@dataclass(frozen=True)
class _Part:
    """One person's part of a stratum, on axes along which both the noise and the spread are independent."""

    person: int
    weights: np.ndarray
    values: np.ndarray
    signatures: np.ndarray
    sensitivity: np.ndarray

    def log_likelihood(self) -> np.ndarray:
        """[spread, noise], with the noise's prior."""
        variances = _NOISE[:, None] + _SPREAD[:, None, None] * self.sensitivity
        misfit = (1 / variances) @ (self.values**2).sum(axis=0)
        return _NOISE_PRIOR - (len(self.values) * np.log(variances).sum(axis=2) + misfit) / 2


def split(observations: Observations, rows: np.ndarray) -> list[Piece]:
    """Split the recordings at these manifest positions. The variances are estimated without the design."""
    position = {row: at for at, row in enumerate(rows.tolist())}
    within, between = [], []
    for number, person in enumerate(observations.people):
        used = np.isin(person.rows, rows)
        if not (n := int(used.sum())):
            continue
        chosen = np.zeros((n, len(rows)))
        chosen[np.arange(n), [position[row] for row in person.rows[used]]] = 1
        session = np.eye(person.values.shape[1]) + person.by_session @ person.by_session.T
        if n > 1:
            within.append(_part(number, person, helmert(n), used, chosen, session))
        of_mean = session / n + person.by_person @ person.by_person.T
        between.append(_part(number, person, np.full((1, n), 1 / n), used, chosen, of_mean))
    return [*_whiten(within, is_within=True), *_whiten(between, is_within=False)]


def with_sizes(pieces: Sequence[Piece], observations: Observations) -> list[Piece]:
    """Give each person's mean one more direction: the log size of their response, in SDs between people.

    It tells how people differ, and nothing of their mean, as the strength of a dipole is not known.
    """
    sizes = {one.person: size for one in pieces if (size := observations.people[one.person].size)}
    if len(sizes) < 2:
        return list(pieces)
    values = np.array([size.value for size in sizes.values()])
    centre, sd = values.mean(), max(values.std(ddof=1), _LEAST_SIZE_SD)

    def extended(mean: Piece) -> Piece:
        value, slopes = sizes[mean.person]
        signatures = np.concatenate([mean.signatures, slopes[:, None] / sd], axis=1)
        values = np.append(mean.values, (value - centre) / sd)
        return replace(mean, values=values, signatures=signatures, signature=signatures.mean(axis=0))

    return [piece if piece.is_within else extended(piece) for piece in pieces]


def _part(
    number: int, person: Person, mixing: np.ndarray, used: np.ndarray, chosen: np.ndarray, noise: np.ndarray
) -> _Part:
    sensitivity, axes = eigh((person.signatures @ person.signatures.mT).mean(axis=0), noise)
    return _Part(
        number,
        mixing @ chosen,
        mixing @ person.values[used] @ axes,
        axes.T @ person.signatures,
        sensitivity.clip(0),
    )


def _whiten(parts: Sequence[_Part], is_within: bool) -> list[Piece]:
    """Take the posterior means of the log variances: the stratum's spread, and each person's noise."""
    grids = [part.log_likelihood() for part in parts]
    prior = -0.5 * (np.log(_SPREAD / _USUAL_SPREAD[is_within]) / _LOG_SPREAD_SD) ** 2
    belief = softmax(prior + sum(logsumexp(grid, axis=1) for grid in grids))
    spread = float(np.exp(belief @ np.log(_SPREAD)))
    pieces = []
    for part, grid in zip(parts, grids, strict=True):
        noise = np.exp(belief @ softmax(grid, axis=1) @ np.log(_NOISE))
        sd = np.sqrt(noise + spread * part.sensitivity)
        signatures = part.signatures / sd[:, None]
        pieces += [
            Piece(part.person, is_within, weights, values / sd, signatures, signatures.mean(axis=0), spread)
            for weights, values in zip(part.weights, part.values, strict=True)
        ]
    return pieces
