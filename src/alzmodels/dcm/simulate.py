"""The neural model of one network and design, ready to run."""

from collections.abc import Mapping
from functools import lru_cache
from math import ceil

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from alzmodels.dcm.circuit import Circuit, build_circuits
from alzmodels.dcm.kernels import batch
from alzmodels.dcm.kernels.equations import SparseRows, magnesium_switch
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import parameter_table
from alzmodels.dcm.timing import SAMPLE_MS
from alzmodels.errors import InputError, UserError, suggest

FIT_STEP_MS = 2 / 3
COARSE_STEP_MS = 2.0
INPUT_PEAK = {"default": 8.0, "paper": 32.0}
# The test of stability: a faint, brief pulse at 9 ms, followed for 800 ms.
_PULSE, _PULSE_PEAK, _PULSE_STEP_MS, _PULSE_SAMPLES = (
    {"input_latency": -0.4, "input_width": -2.0},
    1e-3,
    1.0,
    400,
)


class FitError(UserError):
    """The model cannot be simulated or fitted; the message says why."""


class Simulator:
    """Runs parameter vectors whose entries are ``names``; other parameters keep their prior means.

    Parameters
    ----------
    design : [condition, effect]
    step_ms
        The step of the delay equations. None chooses the published integrator.
    """

    def __init__(
        self,
        options: DcmOptions,
        design: np.ndarray,
        names: tuple[str, ...],
        step_ms: float | None,
        input_peak: float,
    ) -> None:
        table = parameter_table(options, design.shape[1])
        fixed = dict(zip(table.names, table.mean, strict=True))
        self.circuits = build_circuits(
            options.graph, design, input_peak, names, fixed, options.relays_departures
        )
        self.n_conditions, self._n_sources = len(design), len(options.graph.sources)
        self._n_substeps = 0 if step_ms is None else ceil(round(SAMPLE_MS / step_ms, 6))

    def run(
        self, circuit: Circuit, sets: np.ndarray, by_sample: SparseRows, n_rows: int, n_kept: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one circuit's ``signals`` and ``states``, as `batch.run` describes them."""
        signals = np.empty((self.n_conditions, len(sets), len(circuit.sources), n_rows))
        states = np.empty((self.n_conditions, len(by_sample.first) - 1, 4 * len(circuit.sources), n_kept))
        batch.run(circuit.wiring, sets, SAMPLE_MS, self._n_substeps, by_sample, signals, states)
        return signals, states

    def states(self, parameters: np.ndarray, n_samples: int, n_kept: int = 1) -> np.ndarray:
        """Return the departures from the starting state, [condition, sample, source, population, kept]."""
        no_rows = SparseRows(np.zeros(n_samples + 1, np.uint32), np.empty(0, np.uint32), np.empty(0))
        states = np.empty((self.n_conditions, n_samples, self._n_sources, 4, n_kept))
        for circuit in self.circuits:
            _, part = self.run(circuit, np.array([parameters], float), no_rows, 0, n_kept)
            states[:, :, circuit.sources] = part.reshape(*part.shape[:2], -1, 4, n_kept)
        return states

    def flow(self, parameters: np.ndarray, condition: int, state: np.ndarray, stimulus: float) -> np.ndarray:
        """Return dx/dt per ms, without delays. ``state`` is [source, population, 4]; stimuli peak at 1."""
        change, sets = np.empty_like(state), np.array([parameters], float)
        for circuit in self.circuits:
            part = batch.flow(circuit.wiring, sets, condition, state[circuit.sources].ravel(), stimulus)
            change[circuit.sources] = part.reshape(-1, 4, 4)
        return change


@lru_cache(maxsize=16)
def _simulator(options: DcmOptions, n_conditions: int, step_ms: float | None, input_peak: float) -> Simulator:
    design = options.effects(n_conditions)
    return Simulator(options, design, parameter_table(options, design.shape[1]).names, step_ms, input_peak)


def _vector(options: DcmOptions, parameters: Mapping[str, float], n_conditions: int) -> np.ndarray:
    names, mean, _ = parameter_table(options, options.effects(n_conditions).shape[1])
    for unknown in parameters.keys() - set(names):
        raise InputError(f"The network has no parameter '{unknown}'. {suggest(unknown, names)}")
    return np.array([parameters.get(name, default) for name, default in zip(names, mean, strict=True)])


def has_stable_rest(options: DcmOptions, parameters: Mapping[str, float], n_conditions: int = 2) -> bool:
    """Whether, in every condition, the response to a faint stimulus dies away."""
    simulator = _simulator(options, n_conditions, _PULSE_STEP_MS, _PULSE_PEAK)
    voltages = simulator.states(_vector(options, {**parameters, **_PULSE}, n_conditions), _PULSE_SAMPLES)
    first, _, third, last = abs(voltages.reshape(n_conditions, 4, -1)).max(axis=2).T  # peaks in each quarter
    return bool((last < np.maximum(np.minimum(first, third), 1e-10)).all())


def simulate_voltages(
    options: DcmOptions,
    parameters: Mapping[str, float],
    times_ms: np.ndarray,
    step_ms: float = 0.25,
    n_conditions: int = 2,
) -> np.ndarray:
    """Solve the delay equations from rest, with the default method's input.

    Parameters
    ----------
    parameters
        By name; the others keep their prior means.

    Returns
    -------
    [condition, time, source, population]
        Each voltage's departure from rest, in mV. It is 0 until the stimulus.
    """
    simulator = _simulator(options, n_conditions, step_ms, INPUT_PEAK["default"])
    n_samples = max(ceil(np.max(times_ms) / SAMPLE_MS), 3) + 1
    voltages = simulator.states(_vector(options, parameters, n_conditions), n_samples)[..., 0]
    if not np.isfinite(voltages).all():
        raise FitError("These parameters have no resting state.")
    return CubicSpline(SAMPLE_MS * np.arange(n_samples), voltages, axis=1)(np.clip(times_ms, 0, None))


def open_share(voltage_mv: ArrayLike, blockade: ArrayLike) -> np.ndarray:
    """Return the NMDA channel's switch, m(V) = 1.50265 / (1 + 0.33 exp(-0.06 exp(blockade) V))."""
    return np.vectorize(magnesium_switch)(voltage_mv, np.exp(blockade))
