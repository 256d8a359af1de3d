"""Run many parameter sets at once: the kernels that Python calls."""

import math

import numpy as np

from alzmodels.compiled.compilation import compiled, entry_point
from alzmodels.compiled.lanes import N_LANES, unsigned, zero_lanes, zeros
from alzmodels.dcm.kernels.delayed import integrate_delayed
from alzmodels.dcm.kernels.equations import (
    READOUT,
    SHARPNESS,
    SparseRows,
    Wiring,
    write_flow,
)
from alzmodels.dcm.kernels.linearised import integrate_linearised


@compiled
def _load_coefficients(
    wiring: Wiring, parameters: np.ndarray, first_run: int, coefficients: np.ndarray
) -> None:
    """Fill the lanes with consecutive runs. Run ``condition * n_sets + set``; spare lanes repeat the last."""
    numbers, n_sets = coefficients.view(np.float64), len(parameters)
    for lane in range(N_LANES):
        run = min(first_run + lane, len(wiring.constant) * n_sets - 1)
        condition, chosen = run // n_sets, run % n_sets
        for row in range(len(coefficients)):
            numbers[row * N_LANES + lane] = wiring.constant[condition, row]
        for term in range(len(wiring.term_row)):
            value = wiring.term_weight[condition, term] * parameters[chosen, wiring.term_parameter[term]]
            numbers[wiring.term_row[term] * N_LANES + lane] += value
    for row in range(SHARPNESS, len(coefficients)):
        coefficients[row] = math.exp(coefficients[row])


@compiled
def _observe(
    coefficients: np.ndarray, samples: np.ndarray, n_kept: int, by_sample: SparseRows, output: np.ndarray
) -> None:
    """Sum each source's populations and apply the time operator, giving [source, row]."""
    n_samples = len(by_sample.first) - 1
    n_sources = len(samples) // (4 * n_kept * n_samples)
    n_rows = len(output) // n_sources
    for at in range(len(output)):
        output[at] = zero_lanes()
    for sample in range(n_samples):
        for source in range(n_sources):
            signal = zero_lanes()
            for population in range(4):
                at = ((sample * n_sources + source) * 4 + population) * n_kept
                signal += coefficients[READOUT + population] * samples[at]
            for entry in range(by_sample.first[sample], by_sample.first[sample + 1]):
                output[unsigned(source * n_rows + by_sample.column[entry])] += by_sample.value[entry] * signal


@entry_point
def run(
    wiring: Wiring,
    parameters: np.ndarray,
    sample_ms: float,
    n_substeps: int,
    by_sample: SparseRows,
    signals: np.ndarray,
    states: np.ndarray,
) -> None:
    """Simulate every parameter set in every condition.

    Parameters
    ----------
    parameters : [set, parameter]
    n_substeps
        Steps of the delay equations in each sample. 0 chooses SPM12's scheme.
    by_sample : [sample, row]
        The linear operator on time that turns samples into the rows of ``signals``.
    signals : [condition, set, source, row]
        Receives each source's signal.
    states : [condition, sample, population, 1 or 4]
        Receives the first set's voltages, or all its states, less their starting values.
    """
    n_conditions, n_sets, n_sources, n_rows = signals.shape
    n_kept, n_recorded = states.shape[3], states.size // n_conditions
    coefficients, samples, output = (
        zeros(wiring.constant.shape[1]),
        zeros(n_recorded),
        zeros(n_sources * n_rows),
    )
    sample_numbers, output_numbers = samples.view(np.float64), output.view(np.float64)
    all_signals, all_states = signals.reshape(signals.size), states.reshape(states.size)
    for first_run in range(0, n_conditions * n_sets, N_LANES):
        _load_coefficients(wiring, parameters, first_run, coefficients)
        if n_substeps:
            integrate_delayed(wiring, coefficients, n_substeps, sample_ms / n_substeps, n_kept, samples)
        else:
            integrate_linearised(wiring, coefficients, sample_ms, n_kept, samples)
        _observe(coefficients, samples, n_kept, by_sample, output)
        for lane in range(min(N_LANES, n_conditions * n_sets - first_run)):
            for at in range(len(output)):
                all_signals[(first_run + lane) * len(output) + at] = output_numbers[at * N_LANES + lane]
            if (first_run + lane) % n_sets == 0:
                for at in range(n_recorded):
                    all_states[(first_run + lane) // n_sets * n_recorded + at] = sample_numbers[
                        at * N_LANES + lane
                    ]


@entry_point
def flow(
    wiring: Wiring, parameters: np.ndarray, condition: int, state: np.ndarray, stimulus: float
) -> np.ndarray:
    """Return dx/dt per ms, without delays, at one state and one fraction of the peak input."""
    n = len(state)
    coefficients, lanes, change = zeros(wiring.constant.shape[1]), zeros(n), zeros(n)
    _load_coefficients(wiring, parameters, condition, coefficients)
    for at in range(n):
        lanes[at] += state[at]
    write_flow(wiring, coefficients, lanes, zero_lanes() + stimulus, zeros(n // 4), zeros(n), change)
    return change.view(np.float64)[::N_LANES]


@entry_point
def add_differences(
    signals: np.ndarray, patterns: np.ndarray, acting: np.ndarray, derivatives: np.ndarray
) -> None:
    """Add each later set's departure from the first, spread over the modes, to one parameter's derivatives.

    Parameters
    ----------
    signals : [condition, set, source, row]
    patterns : [mode, source]
    acting : [set - 1]
        The parameter that each later set has nudged.
    derivatives : [condition, parameter, mode, row]
    """
    n_conditions, _, n_sources, n_rows = signals.shape
    for condition in range(n_conditions):
        for nudge, parameter in enumerate(acting):
            for source in range(n_sources):
                base, nudged = signals[condition, 0, source], signals[condition, nudge + 1, source]
                for mode in range(len(patterns)):
                    weight, series = patterns[mode, source], derivatives[condition, parameter, mode]
                    for row in range(n_rows):
                        series[row] += weight * (nudged[row] - base[row])
