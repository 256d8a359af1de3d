"""One recording's whitened prediction errors and their derivatives.

The parameter vector stacks the free neural parameters, two population weights, the dipole
moments, the dipole positions, and under `paper` one constant for each series.
"""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from alzmodels.dcm.data import ModeData
from alzmodels.dcm.dipoles import moment_coordinates, position_coordinates
from alzmodels.dcm.kernels.batch import add_differences
from alzmodels.dcm.kernels.equations import SparseRows
from alzmodels.dcm.kernels.linearised import DIFFERENCE
from alzmodels.dcm.noise import Noise, time_whitener
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.dcm.simulate import FIT_STEP_MS, FITTED_CONTRIBUTIONS, INPUT_PEAK, Simulator
from alzmodels.dcm.timing import SAMPLE_MS, Sampling, time_operators

_CONTRIBUTION_VARIANCE = 1 / 32
_CONSTANT_VARIANCE = np.exp(16)
_FINE_DIFFERENCE = 1e-5
_RESPONSE_MS = 300


class _NeuralModel:
    """What all recordings with the same options and number of conditions share."""

    def __init__(self, options: DcmOptions, n_conditions: int, step_ms: float = FIT_STEP_MS) -> None:
        design, published = options.effects(n_conditions), options.method == "paper"
        self.prior = neural_prior(options, design.shape[1])
        names = self.prior.names + FITTED_CONTRIBUTIONS
        self.simulator = Simulator(
            options, design, names, None if published else step_ms, INPUT_PEAK[options.method]
        )
        self.difference = DIFFERENCE if published else _FINE_DIFFERENCE
        # Each circuit is rerun only for the parameters that act on it.
        self.acting = [
            np.intersect1d(circuit.acting, np.arange(len(self.prior.names)))
            for circuit in self.simulator.circuits
        ]
        self.nudges = [
            self.difference * np.vstack([np.zeros(len(names)), np.eye(len(names))[acting]])
            for acting in self.acting
        ]
        at_prior = self.simulator.states(np.append(self.prior.mean, [0, 0]), int(_RESPONSE_MS / SAMPLE_MS))
        self.response_mv = np.sqrt((at_prior[:, :, :, 1, 0] ** 2).mean(axis=(0, 1)))


neural_model = lru_cache(maxsize=16)(_NeuralModel)


@lru_cache(maxsize=128)
def _whitened_operator(sampling: Sampling, correlation_ms: float) -> tuple[np.ndarray, SparseRows]:
    """Return the map from simulated samples to whitened ones, dense and as the kernel takes it."""
    operators = time_operators(sampling)
    dense = time_whitener(sampling, correlation_ms)[0] @ operators.from_simulated
    sparse = csr_array(dense.T)
    return dense, SparseRows(sparse.indptr.astype(np.uint32), sparse.indices.astype(np.uint32), sparse.data)


class Likelihood:
    """Errors are [condition, mode * row], and have one variance in each condition."""

    def __init__(
        self, data: ModeData, noise: Noise, options: DcmOptions, step_ms: float = FIT_STEP_MS
    ) -> None:
        n_conditions, n_times, n_modes = data.values.shape
        self.data, self.noise, self.neural = data, noise, neural_model(options, n_conditions, step_ms)
        self._operator, self._by_sample = _whitened_operator(data.sampling, noise.correlation_ms)
        whitener, log_determinant = time_whitener(data.sampling, noise.correlation_ms)
        self.log_determinant = log_determinant * n_conditions * n_modes
        self._observed = noise.mode_whitener @ (whitener @ data.values).mT
        self._constant = whitener.sum(axis=1) / np.sqrt(n_times)

        moments, positions = (
            moment_coordinates(data, options, self.neural.response_mv),
            position_coordinates(options),
        )
        self.moment_basis, self.position_basis = moments.basis, positions.basis
        gain = np.einsum("wm,msa->swa", noise.mode_whitener, data.gain)
        gradient = np.einsum("wm,msad->swda", noise.mode_whitener, data.gain_gradient)
        self._by_moment = gain @ moments.basis  # [source, mode, moment]
        self._by_both = (
            positions.basis.mT[:, None] @ gradient @ moments.basis[:, None]
        )  # [.., position, moment]

        n_constants = n_conditions * n_modes * (options.method == "paper")
        variances = [
            np.full(2, _CONTRIBUTION_VARIANCE),
            moments.variance,
            positions.variance,
            np.full(n_constants, _CONSTANT_VARIANCE),
        ]
        self.observation_variance = np.concatenate(variances)
        self.n_neural = len(self.neural.prior.names)
        ends = np.cumsum([self.n_neural, *map(len, variances)]).tolist()
        self.contributions, self.moments, self.positions, self.constants = map(slice, ends, ends[1:])
        self.size, self.n_values = ends[-1], self._observed.size
        self._has_constants, self._moment_variance = n_constants > 0, moments.variance

    def _signals(self, sets: np.ndarray) -> np.ndarray:
        """Return the whitened source signals, [set, condition, source, row]."""
        n_conditions, _, n_rows = self._observed.shape
        signals = np.empty((n_conditions, len(sets), len(self._by_moment), n_rows))
        for circuit in self.neural.simulator.circuits:
            signals[:, :, circuit.sources] = self.neural.simulator.run(
                circuit, sets, self._by_sample, n_rows
            )[0]
        return signals.swapaxes(0, 1)

    def errors(self, sets: np.ndarray) -> np.ndarray:
        """Return the errors of each parameter vector, [set, condition, mode * row]."""
        return self._errors(sets, self._signals(sets), self._topographies(sets))

    def regress_moments(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sets with unmoved dipoles whose moments are found by ridge regression, and their errors."""
        signals, sets = self._signals(sets), sets.copy()
        sets[:, self.positions] = 0
        to_constant = (
            self._constant / (self._constant @ self._constant) if self._has_constants else 0 * self._constant
        )
        centred = signals - (signals @ to_constant)[..., None] * self._constant
        overlaps = np.einsum("smi,tmj->stij", self._by_moment, self._by_moment)
        grams = np.tensordot((centred @ centred.mT).sum(axis=1), overlaps, 2)
        pulls = np.tensordot((centred @ self._observed.mT).sum(axis=1), self._by_moment, 2)
        ridge = np.diag(self._observed.var() / 4 / self._moment_variance)
        # Each diverged set has a singular system; its errors are still not finite.
        usable = np.isfinite(grams).all(axis=(1, 2)) & (abs(grams).max(axis=(1, 2)) < 1e12 * ridge.max())
        sets[:, self.moments] = np.nan
        sets[usable, self.moments] = np.linalg.solve(grams[usable] + ridge, pulls[usable, :, None])[..., 0]
        if self._has_constants:
            sets[:, self.constants] = (
                (self._observed - self._topographies(sets)[:, None] @ signals) @ to_constant
            ).reshape(len(sets), -1)
        return sets, self._errors(sets, signals, self._topographies(sets))

    def linearise(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the errors, and the prediction's derivatives as [condition, parameter, mode * row]."""
        n_conditions, n_modes, n_rows = self._observed.shape
        topographies = self._topographies(parameters[None])
        derivatives = np.zeros((n_conditions, self.size, n_modes, n_rows))
        signals = np.empty((n_conditions, len(self._by_moment), n_rows))
        neural = self.neural
        for circuit, acting, nudges in zip(
            neural.simulator.circuits, neural.acting, neural.nudges, strict=True
        ):
            sets = parameters[: self.contributions.stop] + nudges
            nudged, states = neural.simulator.run(circuit, sets, self._by_sample, n_rows)
            signals[:, circuit.sources] = nudged[:, 0]
            patterns = topographies[0][:, circuit.sources]
            add_differences(nudged, np.ascontiguousarray(patterns / neural.difference), acting, derivatives)
            voltages = (self._operator @ states[..., 0]).reshape(n_conditions, n_rows, -1, 4)
            derivatives[:, self.contributions] += patterns @ voltages[..., 2:].transpose(0, 3, 2, 1)
        by_moment = self._by_moment + parameters[self.positions] @ self._by_both
        derivatives[:, self.moments] = by_moment.T @ signals[:, None]
        derivatives[:, self.positions] = (self._by_both @ parameters[self.moments]).T @ signals[:, None]
        for series, at in enumerate(range(self.constants.start, self.size)):
            derivatives[series // n_modes, at, series % n_modes] = self._constant
        errors = self._errors(parameters[None], signals[None], topographies)[0]
        return errors, derivatives.reshape(n_conditions, self.size, -1)

    def _topographies(self, sets: np.ndarray) -> np.ndarray:
        """Return each source's whitened pattern, [set, mode, source]."""
        patterns = self._by_moment @ sets[:, self.moments].T
        if self._by_both.size:
            patterns += (self._by_both @ sets[:, self.moments].T * sets[:, self.positions].T).sum(axis=2)
        return patterns.T

    def _errors(self, sets: np.ndarray, signals: np.ndarray, topographies: np.ndarray) -> np.ndarray:
        errors = self._observed - topographies[:, None] @ signals
        if self._has_constants:
            errors -= sets[:, self.constants].reshape(*errors.shape[:3], 1) * self._constant
        return errors.reshape(*errors.shape[:2], -1)

    def sources(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the prediction, [condition, time, mode], and the voltages, [condition, sample, source, population]."""
        operator = time_operators(self.data.sampling).from_simulated
        voltages = self.neural.simulator.states(parameters, operator.shape[1])[..., 0]
        signals = voltages @ np.array([0, 1, *parameters[self.contributions]])
        gain = self.data.gain + np.einsum(
            "msad,sd->msa", self.data.gain_gradient, self.position_basis @ parameters[self.positions]
        )
        patterns = np.einsum("msa,sa->sm", gain, self.moment_basis @ parameters[self.moments])
        return operator @ signals @ patterns, voltages
