from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from alzmodels import storage
from alzmodels.dcm.climb import climb
from alzmodels.dcm.data import SensorData, prepare
from alzmodels.dcm.fit import Outcome, build_objective, fit, try_fit
from alzmodels.dcm.laplace import Point
from alzmodels.dcm.likelihood import Likelihood
from alzmodels.dcm.network import Network
from alzmodels.dcm.noise import Noise
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.simulate import simulate_voltages
from alzmodels.errors import InputError
from alzmodels.synthetic.meg_averages import (
    TIMES_MS,
    clean_averages,
    draw_moments,
    draw_noise,
    draw_parameters,
    simulate_averages,
)

DEFAULT = DcmOptions()
BLOCKADES = ("blockade:left_ipc", "blockade:right_ipc")


def whole_fit(data, options=DEFAULT):
    return fit(prepare(data, options), options)


def simulate(field, seed, **settings):
    rng = np.random.default_rng(seed)
    truth = draw_parameters(DEFAULT, rng)
    return truth, simulate_averages(DEFAULT, truth, field.gain, rng, gain_gradient=field.gradient, **settings)


def z_scores(result, truth):
    return (result.posterior.mean - [truth[name] for name in result.posterior.names]) / result.posterior.sd


@pytest.fixture(scope="module")
def recording(parietal_field):
    return simulate(parietal_field, 0)[1]


@pytest.fixture(scope="module")
def fitted(recording):
    return whole_fit(recording)


def test_the_blockade_is_calibrated_on_prior_draws(parietal_field):
    truths, recordings = zip(*(simulate(parietal_field, seed) for seed in range(200)), strict=True)
    fits = list(map(whole_fit, recordings))

    true = np.array([[truth[name] for name in BLOCKADES] for truth in truths]).ravel()
    mean, sd = (
        np.ravel([getattr(one.posterior.marginal(BLOCKADES), what) for one in fits])
        for what in ("mean", "sd")
    )
    assert all(one.converged and one.rests for one in fits)
    assert abs(np.mean(mean - true)) < 0.03
    assert np.corrcoef(mean, true)[0, 1] > 0.35
    assert np.linalg.norm(mean - true) < np.linalg.norm(true)
    assert 0.88 < np.mean(abs(mean - true) < 1.96 * sd) < 0.99


def test_the_search_finds_the_peak_that_a_start_at_the_truth_finds(parietal_field):
    shortfalls = []
    for truth, data in (simulate(parietal_field, seed) for seed in range(40)):
        result = whole_fit(data)
        start = np.append(list(truth.values()), result.observation_mean)
        with np.errstate(all="ignore"):
            from_truth = climb(
                Point(build_objective(result.data, result.noise, DEFAULT), start, result.log_precision)
            )
        shortfalls.append(from_truth.trace[-1] - result.free_energy)

    assert np.sum(np.array(shortfalls) > 1) <= 2


def lowpassed_at_20_hz(data):
    return replace(
        data, values=signal.sosfiltfilt(signal.butter(8, 20, fs=500, output="sos"), data.values, axis=1)
    )


def without_baseline(data):
    return replace(data, values=data.values[:, data.times_ms > 0], times_ms=data.times_ms[data.times_ms > 0])


def at_125_hz(data):
    return replace(data, values=data.values[:, ::4], times_ms=data.times_ms[::4])


@pytest.mark.parametrize("alter", [lowpassed_at_20_hz, without_baseline, at_125_hz])
def test_intervals_hold_on_recordings_as_labs_save_them(parietal_field, alter):
    scores = [
        z_scores(whole_fit(alter(data)), truth)
        for truth, data in (simulate(parietal_field, seed) for seed in range(25))
    ]

    assert 0.9 < np.mean(np.abs(scores) < 1.96) < 0.99


def test_each_condition_has_its_own_noise_level(parietal_field, rng):
    clean = clean_averages(DEFAULT, {}, parietal_field.gain, draw_moments(parietal_field.gain, rng))
    noise = clean.std() * draw_noise(parietal_field.gain, rng) * np.array([0.9, 0.3])[:, None, None]

    result = whole_fit(SensorData(clean + noise, TIMES_MS, ("few", "many"), parietal_field.gain))

    assert np.exp(np.diff(result.log_precision)[0] / 2) == pytest.approx(3, rel=0.3)


def test_units_offsets_and_channel_order_change_nothing(recording, fitted, rng):
    order = rng.permutation(len(recording.gain))
    offsets = recording.values.std() * rng.normal(size=(2, 1, len(order)))
    changed = SensorData(
        1e13 * (recording.values + offsets)[..., order],
        recording.times_ms,
        recording.conditions,
        37 * recording.gain[order],
    )

    result = whole_fit(changed)

    np.testing.assert_allclose(result.posterior.mean, fitted.posterior.mean, atol=1e-3)
    assert result.free_energy == pytest.approx(fitted.free_energy, abs=0.01)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_derivatives_equal_differences_of_the_prediction(recording, method, rng):
    options = DcmOptions(method=method, dipole_location=True)
    data = prepare(recording, options)
    likelihood = Likelihood(data, Noise(10.0, np.tril(np.ones((len(data.gain),) * 2))), options)
    parameters = np.concatenate(
        [np.zeros(likelihood.n_neural), rng.normal(0, 0.2, likelihood.size - likelihood.n_neural)]
    )

    _, derivatives = likelihood.linearise(parameters)

    step = likelihood.neural.difference  # under `paper`, SPM12's one-sided step is part of the objective
    nudged = likelihood.errors(parameters + step * np.eye(likelihood.size))
    expected = (likelihood.errors(parameters[None]) - nudged) / step
    misses, sizes = (
        np.linalg.norm(part, axis=(1, 2)) for part in (derivatives.swapaxes(0, 1) - expected, expected)
    )
    assert (misses <= 1e-3 * sizes + 1e-6).all()


def test_dipole_moments_are_recovered_in_physical_units(parietal_field, rng):
    moments = draw_moments(parietal_field.gain, rng)
    data = simulate_averages(DEFAULT, {}, parietal_field.gain, rng, moments=moments, signal_to_noise=20)

    dipoles = whole_fit(data).dipoles.marginal(
        f"moment:{source}:{axis}" for source in DEFAULT.graph.names for axis in "xyz"
    )

    assert np.linalg.norm(dipoles.mean - moments.ravel()) < 0.3 * np.linalg.norm(moments)


def test_symmetry_mirrors_the_moments(recording):
    dipoles = whole_fit(recording, DcmOptions(dipole_symmetry=True)).dipoles
    left, right = (
        dipoles.marginal(f"moment:{source}:{axis}" for axis in "xyz").mean for source in DEFAULT.graph.names
    )

    np.testing.assert_allclose(right, left * [-1, 1, 1])


def test_a_moving_dipole_moves_towards_the_truth(parietal_field, rng):
    displaced = parietal_field.gain + parietal_field.gradient @ [0, 3, 0]
    data = simulate_averages(DEFAULT, {}, displaced, rng, signal_to_noise=20)
    data = replace(data, gain=parietal_field.gain, gain_gradient=parietal_field.gradient)

    moved = whole_fit(data, DcmOptions(dipole_location=True))

    found = moved.dipoles.marginal(f"displacement:{source}:y" for source in DEFAULT.graph.names)
    assert (found.mean > 0).all()
    assert (abs(found.mean - 3) < 3 * found.sd).all()


def test_a_custom_network_with_three_conditions_recovers_each_effect(parietal_field, rng):
    network = Network(
        sources={"b": (-58, -27, 30), "a": (59, -41, 30)},
        forward=["b -> a"],
        backward=["a -> b"],
        modulated=["b -> b"],
        inputs=["b"],
    )
    options, truth = DcmOptions(network=network), {"effect_ampa:b->b": 0.4, "effect_ampa:b->b:2": -0.4}
    sources = simulate_voltages(options, truth, TIMES_MS, n_conditions=3)[..., 1]
    clean = sources / sources.std(axis=(0, 1)) @ parietal_field.gain[..., 1].T
    noisy = clean + clean.std() * rng.normal(size=clean.shape)

    result = whole_fit(SensorData(noisy, TIMES_MS, ("one", "two", "three"), parietal_field.gain), options)

    np.testing.assert_allclose(result.posterior.marginal(truth).mean, list(truth.values()), atol=0.1)
    assert not result.concerns


def test_a_fixed_parameter_leaves_the_posterior_but_acts(parietal_field, rng):
    data = simulate_averages(DEFAULT, {"input_latency": 0.5}, parietal_field.gain, rng)

    right, wrong = (
        whole_fit(data, DcmOptions(priors={"input_latency": {"mean": mean, "sd": 0}})) for mean in (0.5, 0)
    )

    assert "input_latency" not in right.posterior.names
    assert right.free_energy > wrong.free_energy + 50


def test_a_stored_fit_predicts_the_same_answer(fitted, tmp_path):
    storage.save(Outcome(fitted), tmp_path / "fit")

    loaded = storage.load(tmp_path / "fit", Outcome).fit

    assert loaded.variance_explained == fitted.variance_explained
    np.testing.assert_array_equal(loaded.at_sensors(TIMES_MS), fitted.at_sensors(TIMES_MS))


def test_pure_noise_is_flagged(parietal_field, rng):
    noise = SensorData(draw_noise(parietal_field.gain, rng), TIMES_MS, ("a", "b"), parietal_field.gain)

    assert "shows little response above its noise" in whole_fit(noise).concerns


def test_data_without_noise_are_fitted(parietal_field):
    _, data = simulate(parietal_field, 1, signal_to_noise=np.inf)

    result = whole_fit(data)
    assert result.variance_explained > 0.999
    assert np.isfinite(result.free_energy)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: replace(data, values=0 * data.values + 1e-12), "flat"),
        (lambda data: replace(data, values=np.where(np.arange(204) == 7, np.nan, data.values)), "not finite"),
        (lambda data: replace(data, times_ms=data.times_ms / 1000), "must start by the stimulus"),
        (lambda data: replace(data, times_ms=data.times_ms + 150), "must start by the stimulus"),
        (
            lambda data: replace(data, values=data.values[:, ::8], times_ms=data.times_ms[::8]),
            "lowpass_hz of 28",
        ),
        (lambda data: replace(data, values=data.values.mT), r"[condition, time, channel]"),
        (lambda data: replace(data, gain=0 * data.gain), "lead field is zero"),
    ],
)
def test_a_recording_that_cannot_be_fitted_gives_its_reason(recording, spoil, reason):
    outcome = try_fit(spoil(recording), DEFAULT)

    assert outcome.fit is None
    assert reason in outcome.failure


def test_data_prepared_for_one_method_are_refused_by_the_other(recording):
    with pytest.raises(InputError, match="another method"):
        fit(prepare(recording, DEFAULT), DcmOptions(method="paper"))


@pytest.mark.parametrize("seed", range(3))
def test_a_condition_that_is_hard_to_fit_is_not_written_off_as_noise(parietal_field, seed):
    rng = np.random.default_rng(seed)
    wave = np.exp(-(((TIMES_MS - 130) / 30) ** 2) / 2)
    pattern = np.einsum("csa,sa->c", parietal_field.gain, draw_moments(parietal_field.gain, rng))
    clean = np.array([1.5, 1.0])[:, None, None] * np.outer(wave, pattern)
    values = clean + rng.normal(0, clean.std() / 2, clean.shape)

    result = whole_fit(SensorData(values, TIMES_MS, ("deviant", "standard"), parietal_field.gain))

    assert result.variance_explained > 0.9
