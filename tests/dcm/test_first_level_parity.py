import numpy as np
import pytest

from alzmodels.dcm.data import prepare
from alzmodels.dcm.fit import build_objective, fit
from alzmodels.dcm.kernels.linearised import START_CONDUCTANCE, START_MV
from alzmodels.dcm.laplace import Point
from alzmodels.dcm.noise import Noise
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.dcm.simulate import INPUT_PEAK, Simulator
from benchmarks.dcm_reference import Reference

pytestmark = pytest.mark.spm_reference


def published_simulator(reference):
    return Simulator(
        reference.options, reference["design"][:, None], reference.names, None, INPUT_PEAK["paper"]
    )


def worst_relative_error(ours, theirs):
    """Each of the four kinds of state is measured against its own size."""
    ours, theirs = np.reshape(ours, (-1, 4)), np.reshape(theirs, (-1, 4))
    return (abs(ours - theirs).max(axis=0) / abs(theirs).max(axis=0)).max()


@pytest.mark.parametrize("n_sources", [2, 6])
def test_the_built_in_priors_equal_spm(spm_reference, n_sources):
    reference = Reference(spm_reference / f"flow_{n_sources}src.npz")
    free = reference["theta_prior_var"] > 0

    prior = neural_prior(DcmOptions(network=reference.options.network))

    assert prior.names == tuple(np.array(reference.names)[free])
    np.testing.assert_allclose(prior.sd**2, reference["theta_prior_var"][free])
    np.testing.assert_array_equal(prior.mean, reference["theta_prior_mean"][free])


@pytest.mark.parametrize("n_sources", [2, 6])
def test_the_flow_equals_spm(spm_reference, n_sources, record_property):
    reference = Reference(spm_reference / f"flow_{n_sources}src.npz")
    simulator, errors = published_simulator(reference), []

    for draw, condition, point in np.ndindex(reference["flow"].shape[:3]):
        state, stimulus = reference["state"][draw, point].reshape(-1, 4, 4), reference["input"][draw, point]
        per_ms = simulator.flow(reference["theta"][draw], condition, state, stimulus / INPUT_PEAK["paper"])
        errors.append(worst_relative_error(1000 * per_ms, reference["flow"][draw, condition, point]))

    record_property("error", float(np.max(errors)))
    assert np.max(errors) < 1e-6


@pytest.mark.parametrize("n_sources", [2, 6])
def test_time_courses_equal_spm(spm_reference, n_sources, record_property):
    reference = Reference(spm_reference / f"timecourse_{n_sources}src.npz")
    simulator, start = published_simulator(reference), [START_MV, *[START_CONDUCTANCE] * 3]

    errors = [
        worst_relative_error(simulator.states(theta, states.shape[1], n_kept=4) + start, states)
        for theta, states in zip(reference["theta"], reference["states"], strict=True)
    ]

    record_property("error", float(np.max(errors)))
    assert np.max(errors) < 1e-5


@pytest.mark.parametrize("n_sources", [2, 6])
def test_the_published_integrator_diverges_where_spm_does(spm_reference, n_sources):
    reference = Reference(spm_reference / f"timecourse_{n_sources}src.npz")

    for theta in reference["theta_divergent"]:
        assert not abs(published_simulator(reference).states(theta, 151)).max() < 1e6


@pytest.mark.parametrize("subject", ["0", "1", "2"])
def test_the_free_energy_equals_spm_at_its_evaluation_point(spm_reference, subject, record_property):
    reference = Reference(spm_reference / f"inversion_{subject}.npz")
    data = prepare(reference.sensor_data, reference.options)
    objective = build_objective(data, Noise.typical(len(data.gain)), reference.options)
    likelihood, signs = objective.likelihood, np.sign((data.values * reference["mode_data"]).sum(axis=(0, 1)))
    n = 3 * len(reference["net_input"])
    positions, moments, contributions = np.split(
        reference["eval_phi"] - reference["phi_prior_mean"], [n, 2 * n]
    )
    parameters = np.concatenate(
        [
            reference["theta_post_mean"][reference["theta_prior_var"] > 0],
            contributions[2:],
            moments @ np.vstack(likelihood.moment_basis),
            positions @ np.vstack(likelihood.position_basis),
            (signs * reference["eval_drift"]).ravel(),
        ]
    )

    point = Point(objective, parameters, np.full(len(data.conditions), reference["eval_log_precision"]))

    record_property("error", float(abs(point.free_energy - reference["free_energy"])))
    np.testing.assert_allclose(signs * data.values, reference["mode_data"], atol=1e-9)
    assert point.free_energy == pytest.approx(reference["free_energy"], abs=1e-3)


@pytest.mark.parametrize("subject", ["0", "1", "2", "failed"])
def test_a_paper_fit_is_finite_and_reaches_spm(spm_reference, subject, record_property):
    """SPM's path is chaotic on subject 0, and ends at a diverging simulation on the last."""
    reference = Reference(spm_reference / f"inversion_{subject}.npz")

    result = fit(prepare(reference.sensor_data, reference.options), reference.options)

    record_property("free_energy", float(result.free_energy))
    record_property("spm_free_energy", float(reference["free_energy"]))
    assert result.converged
    assert all(
        np.isfinite(part).all() for part in (result.trace, result.predicted, result.posterior.covariance)
    )
    if subject in ("1", "2"):
        assert result.free_energy >= reference["free_energy"] - 1
