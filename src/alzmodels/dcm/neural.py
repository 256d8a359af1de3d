"""The neural half of a fit: source signals for many parameter vectors, and their derivatives."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from alzmodels.dcm.circuit import CONTRIBUTIONS, Circuit
from alzmodels.dcm.kernels.equations import SparseRows
from alzmodels.dcm.kernels.linearised import DIFFERENCE
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import INTERNEURON, SUPERFICIAL, neural_prior
from alzmodels.dcm.simulate import FIT_STEP_MS, INPUT_PEAK, Simulator

FITTED_CONTRIBUTIONS = CONTRIBUTIONS[INTERNEURON:]
_FINE_DIFFERENCE = 1e-5
_RESPONSE_SAMPLES = 150


class Nudged(NamedTuple):
    """One circuit's run at a parameter vector, then with each ``acting`` parameter nudged in turn."""

    circuit: Circuit
    acting: np.ndarray
    signals: np.ndarray  # [condition, 1 + acting, source, row]
    voltages: np.ndarray  # [condition, sample, population], without a nudge


class NeuralModel:
    """What all recordings with the same options and number of conditions share.

    Its parameter vectors start with the free neural parameters, then `FITTED_CONTRIBUTIONS`.

    Attributes
    ----------
    response_mv : [source]
        The RMS size of each source's signal at the prior mean.
    """

    def __init__(self, options: DcmOptions, n_conditions: int, step_ms: float = FIT_STEP_MS) -> None:
        design, published = options.effects(n_conditions), options.method == "paper"
        self.prior = neural_prior(options, design.shape[1])
        names = self.prior.names + FITTED_CONTRIBUTIONS
        self.simulator = Simulator(
            options, design, names, None if published else step_ms, INPUT_PEAK[options.method]
        )
        self.difference = DIFFERENCE if published else _FINE_DIFFERENCE
        self._nudges = []
        for circuit in self.simulator.circuits:  # each is rerun only for the parameters that act on it
            acting = circuit.acting[circuit.acting < len(self.prior.names)].astype(np.int64)
            steps = np.vstack([np.zeros(len(names)), self.difference * np.eye(len(names))[acting]])
            self._nudges.append((circuit, acting, steps))
        at_prior = self.simulator.states(np.append(self.prior.mean, [0, 0]), _RESPONSE_SAMPLES)
        superficial = at_prior[:, :, :, SUPERFICIAL, 0]
        self.response_mv = np.sqrt((superficial**2).mean(axis=(0, 1)))

    def signals(self, sets: np.ndarray, by_sample: SparseRows, n_rows: int) -> np.ndarray:
        """Return the source signals after a linear operator on time, [set, condition, source, row]."""
        signals = np.empty((self.simulator.n_conditions, len(sets), len(self.response_mv), n_rows))
        for circuit in self.simulator.circuits:
            signals[:, :, circuit.sources], _ = self.simulator.run(circuit, sets, by_sample, n_rows)
        return signals.swapaxes(0, 1)

    def nudge(self, parameters: np.ndarray, by_sample: SparseRows, n_rows: int) -> Iterator[Nudged]:
        """Yield what each circuit's one-sided differences need."""
        for circuit, acting, steps in self._nudges:
            sets = parameters[: steps.shape[1]] + steps
            signals, states = self.simulator.run(circuit, sets, by_sample, n_rows)
            yield Nudged(circuit, acting, signals, states[..., 0])


neural_model = lru_cache(maxsize=16)(NeuralModel)
