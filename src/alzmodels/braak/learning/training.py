"""Two ways to train the paper's network: the default recipe, and early stopping as published."""

from dataclasses import dataclass

import numpy as np

from alzmodels.braak.learning.network import HIDDEN_UNITS, Networks

PAPER_RATES = np.arange(1, 51) / 1000
RECIPE_RATE = 0.01
ENSEMBLE_SIZE = 5
"""One network for each inner fold, which it does not see."""
RECIPE_BATCH, RECIPE_EPOCHS, RECIPE_MIN_STEPS, RECIPE_MAX_STEPS = 32, 10, 250, 1000
PAPER_BATCH, PAPER_VALIDATION_SHARE = 6, 0.05
PAPER_MAX_EPOCHS, PAPER_PATIENCE = 200, 20  # the paper states neither

_PAPER_STACK = 10
_STEPS_AT_ONCE = 64  # bounds the memory of a wide table's batches


@dataclass(frozen=True)
class Batches:
    """What each network sees, step by step.

    Attributes
    ----------
    rows : (steps, networks, batch)
        Rows of the training data. A batch holds at most 32.
    sizes : (steps,)
        How many rows of each batch count; the rest are padding.
    dropout_bits : (steps, networks, hidden units) of int32
        Bit r keeps a unit for row r, which makes the dropout rate one half.
    """

    rows: np.ndarray
    sizes: np.ndarray
    dropout_bits: np.ndarray

    @classmethod
    def draw(cls, rows: int, seen: int, batch: int, networks: int, rng: np.random.Generator) -> "Batches":
        """Show each network ``seen`` rows, in freshly shuffled passes through the data."""
        steps = -(-seen // batch)
        passes = rng.permuted(np.tile(np.arange(rows), (networks, -(-steps * batch // rows), 1)), axis=2)
        order = passes.reshape(networks, -1)[:, : steps * batch].reshape(networks, steps, batch)
        bits = rng.integers(-(2**31), 2**31, (steps, networks, sum(HIDDEN_UNITS)), dtype=np.int32)
        return cls(order.swapaxes(0, 1), np.minimum(batch, seen - batch * np.arange(steps)), bits)

    def __getitem__(self, steps: slice) -> "Batches":
        return Batches(self.rows[steps], self.sizes[steps], self.dropout_bits[steps])


class Trainer:
    """Networks, the data that they learn from, and Adam's memory. They train ``stack`` at a time."""

    def __init__(
        self, networks: Networks, rates: np.ndarray, features: np.ndarray, target: np.ndarray, stack: int
    ) -> None:
        self.networks, self.stack, self.steps_taken = networks, stack, 0
        self._state = (
            networks.weights,
            networks.moments,
            *np.zeros((2, *networks.weights.shape), np.float32),
        )
        self._rates = rates.astype(np.float32)[:, None]
        self._features = np.pad(features, ((0, 0), (0, networks.inputs - features.shape[1]))).astype(
            np.float32
        )
        self._target = target.astype(np.float32)[:, None]

    def advance(self, which: np.ndarray, batches: Batches, room: int | None = None) -> None:
        """Train the networks numbered ``which``, in place. Those left out must never resume.

        ``room`` is the number of steps that the program is compiled for.
        """
        from alzmodels.braak.learning.network_program import run_steps

        steps, _, batch = batches.rows.shape
        # Stacks and steps are padded with repeats, so that one compiled program serves every fold.
        padded = np.arange(room or 1 << (steps - 1).bit_length()) % steps
        sizes = batches.sizes[padded, None, None]
        share = ((np.arange(batch)[:, None] < sizes) / sizes).astype(np.float32)
        all_rows, all_bits = batches.rows[padded], batches.dropout_bits[padded, :, None]
        for start in range(0, len(which), self.stack):
            slots = np.arange(start, start + self.stack).clip(max=len(which) - 1)
            chosen, rows = which[slots], all_rows[:, slots]
            seen = [self._features[rows], self._target[rows], share, all_bits[:, slots]]
            state = [array[chosen] for array in self._state]
            state = run_steps(state, self._rates[chosen], self.steps_taken, steps, seen)
            for array, updated in zip(self._state, state, strict=True):
                array[chosen] = updated
        self.steps_taken += steps


def train_by_recipe(
    features: np.ndarray,
    target: np.ndarray,
    rates: np.ndarray,
    held_out: np.ndarray,
    inputs: int,
    rng: np.random.Generator,
) -> Networks:
    """Train one network per rate for a fixed number of steps, on a standardised target.

    Parameters
    ----------
    held_out : (networks, rows) of bool
        The rows that each network does not see.
    inputs
        The width to pad the features to; sets of features that share it share a program.
    """
    count = len(rates)
    steps = min(max(RECIPE_EPOCHS * len(target) // RECIPE_BATCH, RECIPE_MIN_STEPS), RECIPE_MAX_STEPS)
    trainer = Trainer(Networks.start(count, inputs, rng), rates, features, target, ENSEMBLE_SIZE)
    own_rows = [np.flatnonzero(~unseen) for unseen in held_out]
    drawn = [Batches.draw(len(rows), steps * RECIPE_BATCH, RECIPE_BATCH, 1, rng) for rows in own_rows]
    batches = Batches(
        np.hstack([rows[own.rows] for rows, own in zip(own_rows, drawn, strict=True)]),
        drawn[0].sizes,
        np.hstack([own.dropout_bits for own in drawn]),
    )
    for start in range(0, steps, _STEPS_AT_ONCE):
        trainer.advance(np.arange(count), batches[start : start + _STEPS_AT_ONCE], _STEPS_AT_ONCE)
    return trainer.networks


def search_rate(
    features: np.ndarray, target: np.ndarray, held_out: np.ndarray, inputs: int, rng: np.random.Generator
) -> float:
    """Return the one of the paper's 50 rates with the least error over the inner folds ``held_out``."""
    errors = np.zeros(len(PAPER_RATES))
    for test in held_out:
        unseen = np.tile(test, (len(PAPER_RATES), 1))
        networks = train_by_recipe(features, target, PAPER_RATES, unseen, inputs, rng)
        errors += np.abs(networks.predict(features[test]) - target[test]).mean(axis=1)
    return float(PAPER_RATES[errors.argmin()])


def train_as_published(
    features: np.ndarray, target: np.ndarray, rates: np.ndarray, inputs: int, rng: np.random.Generator
) -> Networks:
    """Train one network per rate, stopping each on the last rows' error and restoring its best weights.

    This is Keras's ``fit`` with ``validation_split`` and ``EarlyStopping(restore_best_weights=True)``.
    """
    rows, count = int(len(target) * (1 - PAPER_VALIDATION_SHARE)), len(rates)
    trainer = Trainer(Networks.start(count, inputs, rng), rates, features[:rows], target[:rows], _PAPER_STACK)
    running = np.arange(count)
    best = trainer.networks[running]
    best_error, best_epoch = np.full(count, np.inf), np.zeros(count, int)
    for epoch in range(PAPER_MAX_EPOCHS):
        trainer.advance(running, Batches.draw(rows, rows, PAPER_BATCH, len(running), rng))
        error = np.abs(trainer.networks[running].predict(features[rows:]) - target[rows:]).mean(axis=1)
        better = error < best_error[running]
        improved = running[better]
        best_error[improved], best_epoch[improved] = error[better], epoch
        best.weights[improved] = trainer.networks.weights[improved]
        best.moments[improved] = trainer.networks.moments[improved]
        running = running[epoch - best_epoch[running] < PAPER_PATIENCE]
        if not len(running):
            break
    return best
