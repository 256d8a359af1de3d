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
from alzmodels.dcm.neural import FITTED_CONTRIBUTIONS, neural_model
from alzmodels.dcm.noise import Noise, time_whitener
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.simulate import FIT_STEP_MS
from alzmodels.dcm.timing import Sampling, time_operators

_CONTRIBUTION_VARIANCE = 1 / 32
_CONSTANT_VARIANCE = np.exp(16)
_GUESSED_NOISE_SHARE = 0.25
_MAX_CONDITION_NUMBER = 1e12


@lru_cache(maxsize=128)
def _whitened_operator(sampling: Sampling, correlation_ms: float) -> tuple[np.ndarray, SparseRows]:
    """Return the map from simulated samples to whitened ones, dense and as the kernel takes it."""
    operators = time_operators(sampling)
    dense = time_whitener(sampling, correlation_ms)[0] @ operators.from_simulated
    sparse = csr_array(dense.T)
    return dense, SparseRows(sparse.indptr.astype(np.uint32), sparse.indices.astype(np.uint32), sparse.data)


class Likelihood:
    """A recording, whitened over time and modes, and the model's prediction of it.

    Errors are [condition, mode * row], where a row is a whitened sample. Within a condition they
    are independent and have one variance.

    Attributes
    ----------
    contributions, moments, positions, constants
        Each block's slice of the parameter vector.
    observation_variance
        The prior variances of those four blocks, whose prior means are 0.
    """

    def __init__(
        self, data: ModeData, noise: Noise, options: DcmOptions, step_ms: float = FIT_STEP_MS
    ) -> None:
        n_conditions, n_times, n_modes = data.values.shape
        self.data, self.noise, self.neural = data, noise, neural_model(options, n_conditions, step_ms)
        self.step_ms = step_ms
        self._operator, self._by_sample = _whitened_operator(data.sampling, noise.correlation_ms)
        whitener, log_determinant = time_whitener(data.sampling, noise.correlation_ms)
        self.log_determinant = log_determinant * n_conditions * n_modes
        self._observed = noise.mode_whitener @ (whitener @ data.values).mT
        # [constant, row]. The default's whitener is blind to constants, so it fits none.
        self._constant = np.ones((int(options.method == "paper"), n_times)) @ whitener.T / np.sqrt(n_times)

        moments = moment_coordinates(data, options, self.neural.response_mv)
        positions = position_coordinates(options)
        self.moment_basis, self.position_basis = moments.basis, positions.basis
        gain = np.einsum("wm,msa->swa", noise.mode_whitener, data.gain)
        gradient = np.einsum("wm,msad->swda", noise.mode_whitener, data.gain_gradient)
        # Each source's pattern, as [source, mode, moment] and [source, mode, position, moment].
        self._by_moment = gain @ moments.basis
        self._by_both = positions.basis.mT[:, None] @ gradient @ moments.basis[:, None]

        self._moment_variance = moments.variance
        variances = [
            np.full(len(FITTED_CONTRIBUTIONS), _CONTRIBUTION_VARIANCE),
            moments.variance,
            positions.variance,
            np.full(n_conditions * n_modes * len(self._constant), _CONSTANT_VARIANCE),
        ]
        self.observation_variance = np.concatenate(variances)
        self.n_neural = len(self.neural.prior.names)
        ends = np.cumsum([self.n_neural, *map(len, variances)]).tolist()
        self.contributions, self.moments, self.positions, self.constants = map(slice, ends, ends[1:])
        self.size, self.n_values = ends[-1], self._observed.size

    def errors(self, sets: np.ndarray) -> np.ndarray:
        """Return the errors of each parameter vector, [set, condition, mode * row]."""
        return self._errors(sets, self.neural.signals(sets, self._by_sample, len(self._operator)))

    def linearise(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the errors, and the prediction's derivatives as [condition, parameter, mode * row]."""
        n_conditions, n_modes, n_rows = self._observed.shape
        derivatives = np.zeros((n_conditions, self.size, n_modes, n_rows))
        signals = np.empty((n_conditions, len(self._by_moment), n_rows))
        patterns = self._patterns(parameters[None])[0]
        for circuit, acting, nudged, voltages in self.neural.nudge(parameters, self._by_sample, n_rows):
            signals[:, circuit.sources] = nudged[:, 0]
            own = np.ascontiguousarray(patterns[:, circuit.sources])
            add_differences(nudged, own / self.neural.difference, acting, derivatives)
            by_population = (
                (self._operator @ voltages).reshape(n_conditions, n_rows, -1, 4).transpose(0, 3, 2, 1)
            )
            derivatives[:, self.contributions] += own @ by_population[:, -len(FITTED_CONTRIBUTIONS) :]
        by_moment = self._by_moment + parameters[self.positions] @ self._by_both
        derivatives[:, self.moments] = by_moment.T @ signals[:, None]
        derivatives[:, self.positions] = (self._by_both @ parameters[self.moments]).T @ signals[:, None]
        for series, at in enumerate(range(self.constants.start, self.size)):
            derivatives[series // n_modes, at, series % n_modes] = self._constant[0]
        errors = self._errors(parameters[None], signals[None])[0]
        return errors, derivatives.reshape(n_conditions, self.size, -1)

    def regress_moments(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Complete guesses at the neural parameters by ridge regression; return them and their errors.

        The dipoles stay at their nominal positions. A guess that diverges has errors of NaN.
        """
        signals, sets = self.neural.signals(sets, self._by_sample, len(self._operator)), sets.copy()
        to_constant = self._constant.T / (self._constant**2).sum(axis=1)
        centred = signals - signals @ to_constant @ self._constant
        overlaps = np.einsum("smi,tmj->stij", self._by_moment, self._by_moment)
        grams = np.tensordot((centred @ centred.mT).sum(axis=1), overlaps, 2)
        pulls = np.tensordot((centred @ self._observed.mT).sum(axis=1), self._by_moment, 2)
        ridge = np.diag(_GUESSED_NOISE_SHARE * self._observed.var(axis=2).mean() / self._moment_variance)
        solvable = abs(grams).max(axis=(1, 2)) < _MAX_CONDITION_NUMBER * ridge.max()
        sets[:, self.moments], sets[:, self.positions] = np.nan, 0
        sets[solvable, self.moments] = np.linalg.solve(grams[solvable] + ridge, pulls[solvable, :, None])[
            ..., 0
        ]
        unexplained = self._observed - self._patterns(sets)[:, None] @ signals
        sets[:, self.constants] = (unexplained @ to_constant).reshape(len(sets), -1)
        return sets, self._errors(sets, signals)

    def predict(
        self, parameters: np.ndarray, operator: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the prediction, unwhitened and without constants, and the voltages behind it.

        They are [condition, time, mode] and [condition, sample, source, population]. ``operator`` gives
        other times than the fitted ones from the simulated samples.
        """
        operator = time_operators(self.data.sampling).from_simulated if operator is None else operator
        voltages = self.neural.simulator.states(parameters, operator.shape[1])[..., 0]
        signals = voltages @ np.array([0, 1, *parameters[self.contributions]])
        patterns = np.linalg.solve(self.noise.mode_whitener, self._patterns(parameters[None])[0])
        return operator @ signals @ patterns.T, voltages

    def _patterns(self, sets: np.ndarray) -> np.ndarray:
        """Return each source's whitened pattern, [set, mode, source]."""
        patterns = self._by_moment @ sets[:, self.moments].T
        if self._by_both.size:
            patterns += (self._by_both @ sets[:, self.moments].T * sets[:, self.positions].T).sum(axis=2)
        return patterns.T

    def _errors(self, sets: np.ndarray, signals: np.ndarray) -> np.ndarray:
        errors = self._observed - self._patterns(sets)[:, None] @ signals
        if self._constant.size:
            errors -= sets[:, self.constants].reshape(*errors.shape[:3], 1) * self._constant
        return errors.reshape(*errors.shape[:2], -1)
