"""All that a study says about its tested covariates, as one short vector, for any shuffle of them."""

from collections.abc import Sequence

import numpy as np

from alzmodels.dcm.group.strata import Piece

_LEAST_INFORMATION = 0.01
_MOST_DIRECTIONS = 160


class Scores:
    """The tested covariates' score, freed of the other covariates and whitened.

    With effects ``beta`` (tested column by column, in prior SDs) and circuit ``c``, it is
    ``signatures[c] @ beta + N(0, I)``. The other covariates may act on every parameter, by one prior SD.

    Parameters
    ----------
    tested, others : [recording, column]

    Attributes
    ----------
    observed : [direction]
    signatures : [circuit, direction, effect]
    """

    def __init__(self, pieces: Sequence[Piece], tested: np.ndarray, others: np.ndarray) -> None:
        weights = np.array([piece.weights for piece in pieces])
        self._pieces, self._weights, self._others = pieces, weights, others
        self._is_within = np.array([piece.is_within for piece in pieces])
        # From the pieces back to the recordings: a mean counts once for each of its sessions.
        self._rebuild = weights.T / (weights**2).sum(axis=1)
        self._design = weights @ self._beyond_others(tested)
        self._adjusting = weights @ others
        self._information = np.array([piece.signature.T @ piece.signature for piece in pieces])

        n_adjusting = others.shape[1] * self._information.shape[1]
        self._adjustment = np.linalg.inv(
            np.eye(n_adjusting) + summed(self._adjusting, self._adjusting, self._information)
        )
        absorbed = summed(self._design, self._adjusting, self._information) @ self._adjustment
        by_circuit = np.zeros((len(pieces[0].signatures), len(absorbed), len(absorbed)))
        for piece, design, adjusting in zip(pieces, self._design, self._adjusting, strict=True):
            if abs(design).max() > 1e-9:
                reading = np.kron(design[:, None], piece.signature.T) - absorbed @ np.kron(
                    adjusting[:, None], piece.signature.T
                )
                by_circuit += np.kron(design, reading @ piece.signatures)
        information, axes = np.linalg.eigh(np.mean(by_circuit, axis=0))
        n_kept = np.clip(np.count_nonzero(information > _LEAST_INFORMATION), 1, _MOST_DIRECTIONS)
        self._whitener = axes[:, -n_kept:] / np.sqrt(information[-n_kept:].clip(_LEAST_INFORMATION))
        self.signatures = self._whitener.T @ by_circuit
        self.pulls = self._adjusted(np.array([piece.values @ piece.signature for piece in pieces]))
        self.observed = self.under(self._design[None], self.pulls)[0]

    def under(self, designs: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        """Return the score of each design, [shuffle, piece, column], given [piece, parameter] pulls."""
        return (designs.mT @ pulls).reshape(len(designs), -1) @ self._whitener

    def pulls_of(self, effects: np.ndarray, circuit: int | None = None) -> np.ndarray:
        """Return what [column, parameter] effects add to the pulls, under one circuit or under their mean."""
        changes = [
            (piece.signature if circuit is None else piece.signatures[circuit]) @ shift @ piece.signature
            for piece, shift in zip(self._pieces, self._design @ effects, strict=True)
        ]
        return self._adjusted(np.array(changes))

    def shuffles(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return designs that the study might as well have had, as [shuffle, piece, column].

        Each person's contrasts are reversed or not, which in a crossover swaps their treatments, and people
        exchange their means. Each shuffle is then made as free of the other covariates as the true design is.
        """
        within, people = self._is_within, np.array([piece.person for piece in self._pieces])
        designs = np.empty((count, *self._design.shape))
        signs = rng.choice([-1.0, 1.0], (count, people.max() + 1, 1))
        designs[:, within] = signs[:, people[within]] * self._design[within]
        if self._others.size:
            order = rng.permuted(np.tile(np.flatnonzero(~within), (count, 1)), axis=1)
            designs[:, ~within] = self._design[order]
        else:  # the mean itself is tested, and exchanging people would leave it as it is
            designs[:, ~within] = signs[:, people[~within]] * self._design[~within]
        flat = designs.swapaxes(0, 1).reshape(len(people), -1)
        designs = (
            (self._weights @ self._beyond_others(self._rebuild @ flat))
            .reshape(len(people), count, -1)
            .swapaxes(0, 1)
        )
        for stratum in (within, ~within):
            sizes = np.linalg.norm(designs[:, stratum], axis=1, keepdims=True)
            designs[:, stratum] *= np.linalg.norm(self._design[stratum], axis=0) / sizes.clip(1e-9)
        return designs

    def least_p(self, designs: np.ndarray) -> float:
        """Return the share of shuffles that are the true design or its opposite. No p can be smaller."""
        likeness = np.tensordot(designs, self._design, 2) / (self._design**2).sum()
        return float(np.mean(abs(likeness) > 1 - 1e-6))

    def _beyond_others(self, columns: np.ndarray) -> np.ndarray:
        return columns - self._others @ (np.linalg.pinv(self._others) @ columns)

    def _adjusted(self, pulls: np.ndarray) -> np.ndarray:
        """Take from [piece, parameter] pulls what the other covariates explain."""
        effects = (self._adjustment @ (self._adjusting.T @ pulls).ravel()).reshape(-1, pulls.shape[1])
        return pulls - np.matvec(self._information, self._adjusting @ effects)


def summed(left: np.ndarray, right: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return the information that joins two sets of columns' effects, from [piece, ...] arrays."""
    blocks = np.tensordot(left[:, :, None] * right[:, None], information, (0, 0))
    size = information.shape[1]
    return blocks.transpose(0, 2, 1, 3).reshape(left.shape[1] * size, right.shape[1] * size)
