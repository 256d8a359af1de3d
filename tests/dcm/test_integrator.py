import math

import numba
import numpy as np
import pytest
from scipy.optimize import fsolve

from alzmodels.dcm.network import AUDITORY
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import EXCITATION, INHIBITION, neural_prior
from alzmodels.dcm.simulate import FIT_STEP_MS, Simulator, has_stable_rest, open_share, simulate_voltages
from alzmodels.errors import InputError

TIMES_MS = np.arange(0.0, 301.0, 2.0)


def prior_draws(options, count):
    prior = neural_prior(options)
    values = np.random.default_rng(2).normal(prior.mean, prior.sd, (count, len(prior.names)))
    return [dict(zip(prior.names, row, strict=True)) for row in values]


def relative_error(solution, converged):
    return np.linalg.norm(solution - converged) / np.linalg.norm(converged)


def plain_auditory_solution(within_ms, between_ms, blockade, tonic, step_ms=0.05):
    """The delay equations by Heun's method in plain NumPy, sharing no code with the kernels."""
    own, capacitance = np.eye(6), np.array([128, 128, 256, 32])
    forward, backward = AUDITORY.mask(AUDITORY.forward), AUDITORY.mask(AUDITORY.backward)
    driven, tau_ms = np.outer(np.arange(6) < 2, [1, 0, 0, 0]), np.array([4, 16, 100])[:, None, None]

    def firing(voltage):
        z = (voltage + 40) / np.sqrt(32)
        return 0.5 + 0.5 * np.sign(z) * np.sqrt(1 - np.exp(-2 * z**2 / np.pi))

    def drives(now, near, far, stimulus, resting_rate):
        far = far if tonic else (far - resting_rate) * [0, 8, 0, 4]

        def excitation(self_weight):
            ascending = self_weight * own @ near[:, 1] + forward @ far[:, 1]
            descending = self_weight * own @ near[:, 3] + backward @ far[:, 3]
            extrinsic = np.outer(ascending, [1, 0, 0, 0]) / 8 + np.outer(descending, [0, 1, 2, 0]) / 8
            return (2 * (near @ EXCITATION.T + 0.8 + extrinsic) + driven * stimulus).clip(0)

        inhibition = near @ INHIBITION.T + (now - near) * INHIBITION.diagonal()
        return np.array([excitation(1 / 9), inhibition, excitation(1)])

    def current(voltage, conductances):
        gate = 1.50265 / (1 + 0.33 * np.exp(-0.06 * np.exp(blockade) * voltage))
        ampa, gaba, nmda = conductances
        return -70 - voltage + ampa * (60 - voltage) + gaba * (-90 - voltage) + nmda * gate * (10 - voltage)

    def resting(voltage):
        return drives(*[firing(voltage)] * 3, 0, firing(voltage))

    rest = fsolve(
        lambda v: current(v.reshape(6, 4), resting(v.reshape(6, 4))).ravel(), np.full(24, -40.0), xtol=1e-12
    )
    states = [np.array([rest.reshape(6, 4), *resting(rest.reshape(6, 4))])]

    def flow(state, step):
        near, far = (
            firing(states[max(step - round(lag / step_ms), 0)][0]) for lag in (within_ms, between_ms)
        )
        stimulus = 8 * np.exp(-((step * step_ms - 60) ** 2) / (2 * 16**2))
        relaxing = (drives(firing(state[0]), near, far, stimulus, firing(states[0][0])) - state[1:]) / tau_ms
        return np.array([current(state[0], state[1:]) / capacitance, *relaxing])

    for step in range(round(TIMES_MS[-1] / step_ms)):
        slope = flow(states[-1], step)
        states.append(states[-1] + step_ms / 2 * (slope + flow(states[-1] + step_ms * slope, step + 1)))
    return np.array(states)[:: round(2 / step_ms), 0] - states[0][0]


@pytest.mark.parametrize(
    ("within_ms", "between_ms", "blockade", "tonic"), [(2.0, 16.0, 0.0, False), (0.5, 21.3, 0.4, True)]
)
def test_the_integrator_agrees_with_a_plain_solver(within_ms, between_ms, blockade, tonic):
    parameters = {f"blockade:{source}": blockade for source in AUDITORY.names}
    parameters |= {"delay_within": np.log(within_ms / 2), "delay_between": np.log(between_ms / 16)}

    ours = simulate_voltages(
        DcmOptions(network="auditory", tonic_connections=tonic), parameters, TIMES_MS, FIT_STEP_MS
    )[1]

    plain = plain_auditory_solution(within_ms, between_ms, blockade, tonic, step_ms=0.1)
    for source in range(6):  # a tonic frontal response is 200 times weaker, and must be right too
        assert relative_error(ours[:, source], plain[:, source]) < 0.005


@pytest.mark.parametrize(("network", "count"), [("parietal", 100), ("auditory", 25)])
def test_the_error_is_under_half_a_percent_and_of_second_order(network, count):
    options = DcmOptions(network=network)
    for parameters in prior_draws(options, count):
        *solutions, converged = (
            simulate_voltages(options, parameters, TIMES_MS, FIT_STEP_MS / k) for k in (1, 2, 4, 32)
        )
        errors = [relative_error(solution, converged) for solution in solutions]

        assert errors[0] < 0.005
        assert np.log2(errors[1] / errors[2]) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("network", ["parietal", "auditory"])
def test_a_thousand_prior_draws_stay_between_the_reversal_potentials(network):
    options = DcmOptions(network=network)
    for parameters in prior_draws(options, 1000):
        assert abs(simulate_voltages(options, parameters, TIMES_MS[::10], FIT_STEP_MS)).max() < 150


def test_with_no_input_nothing_moves():
    options = DcmOptions(network="auditory")
    simulator = Simulator(options, options.effects(2), neural_prior(options).names, FIT_STEP_MS, input_peak=0)

    for parameters in prior_draws(options, 30):
        assert abs(simulator.states(np.array(list(parameters.values())), 151, n_kept=4)).max() < 1e-9


def test_a_circuit_that_oscillates_unprovoked_has_no_stable_rest():
    assert has_stable_rest(DcmOptions(), {})
    assert not has_stable_rest(
        DcmOptions(),
        {
            "delay_within": 2.5,
            "threshold_spread": -2,
            "tau_gaba:left_ipc": -1.5,
            "intrinsic:left_ipc:interneuron->deep": 2,
            "intrinsic:left_ipc:deep->interneuron": 3,
        },
    )


def test_an_effect_changes_only_its_condition_and_its_source():
    change = simulate_voltages(DcmOptions(), {"effect_ampa:left_ipc->left_ipc": 0.3}, TIMES_MS)
    change -= simulate_voltages(DcmOptions(), {}, TIMES_MS)

    assert (abs(change).max(axis=(1, 3)) > 0).tolist() == [[True, False], [False, False]]


def test_a_misspelt_parameter_is_refused():
    with pytest.raises(InputError, match="Did you mean 'blockade:left_ipc'"):
        simulate_voltages(DcmOptions(), {"blockade:left_ipx": 0.1}, TIMES_MS)


def test_more_blockade_closes_the_channel_at_negative_voltages_only():
    assert open_share(0, 3) == pytest.approx(1.50265 / 1.33)
    assert np.sign(open_share([-40, 20], 0.5) - open_share([-40, 20], 0)).tolist() == [-1, 1]


def test_the_vector_type_leaves_other_compiled_code_alone():
    @numba.njit
    def plain(x):
        return max(x, 1.0, 2.0) + min([x, 3.0]) + abs(-x) * math.exp(0.0)

    assert plain(5.0) == 13
