import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import average_models, search_models
from alzmodels.dcm.group.reduction import reduce, switch_off


def regression(seed, truth, n_rows=30):
    """A linear model with unit noise, for which refitting under any prior has a closed form."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, len(truth)))
    values = rows @ truth + rng.normal(size=n_rows)

    def fit(mean, covariance):
        spread = rows @ covariance @ rows.T + np.eye(n_rows)
        gain = np.linalg.solve(spread, rows @ covariance).T
        posterior = named(mean + gain @ (values - rows @ mean), covariance - gain @ rows @ covariance)
        return multivariate_normal(rows @ mean, spread).logpdf(values), posterior

    return fit


def named(mean, covariance):
    return Gaussian(tuple(f"p{index}" for index in range(len(mean))), mean, covariance)


@given(st.integers(0, 1000))
def test_reduction_equals_refitting_under_the_new_prior(seed):
    rng = np.random.default_rng(seed)
    fit, root = regression(seed, rng.normal(size=4)), rng.normal(size=(4, 6))
    prior, new_prior = named(rng.normal(size=4), 2 * np.eye(4)), named(rng.normal(size=4), root @ root.T)
    evidence, posterior = fit(prior.mean, prior.covariance)
    new_evidence, expected = fit(new_prior.mean, new_prior.covariance)

    change, reduced = reduce(prior, posterior, new_prior)

    assert change == pytest.approx(new_evidence - evidence, abs=1e-7)
    np.testing.assert_allclose(reduced.mean, expected.mean, atol=1e-9)
    np.testing.assert_allclose(reduced.covariance, expected.covariance, atol=1e-9)


@given(st.lists(st.lists(st.booleans(), min_size=5, max_size=5), min_size=1, max_size=4))
def test_switching_off_equals_refitting_without_those_parameters(patterns):
    off, fit = np.array(patterns), regression(1, np.array([1.0, 0, 0.3, 0, -1]))
    prior = named(np.linspace(-0.2, 0.4, 5), np.diag(np.linspace(0.5, 2, 5)))
    evidence, posterior = fit(prior.mean, prior.covariance)

    reduced = switch_off(prior, posterior, off)

    for model, on in enumerate(~off):
        new_evidence, expected = fit(prior.mean * on, prior.covariance * on)
        assert reduced.log_evidence[model] == pytest.approx(new_evidence - evidence, abs=1e-8)
        np.testing.assert_allclose(reduced.mean[model], expected.mean, atol=1e-9)
        np.testing.assert_allclose(reduced.variance[model], np.diag(expected.covariance), atol=1e-9)


def test_the_average_of_two_models_has_the_moments_of_their_mixture():
    prior, posterior = named(np.zeros(1), np.eye(1)), named(np.array([0.4]), np.array([[0.04]]))
    odds = 0.2 * np.exp(2.0)  # Savage-Dickey: the prior's density at zero over the posterior's
    present = odds / (1 + odds)

    average = average_models(prior, posterior, np.array([[True], [False]]))

    assert average.probability == pytest.approx([present])
    assert average.mean == pytest.approx([0.4 * present])
    assert average.variance == pytest.approx([present * (0.04 + 0.16) - (0.4 * present) ** 2])


def test_search_keeps_the_few_true_parameters_among_sixty():
    truth = np.zeros(60)
    truth[[3, 17, 44]] = 1.0, -1.0, 0.8
    prior = named(np.zeros(60), np.eye(60))
    _, posterior = regression(2, truth, n_rows=400)(prior.mean, prior.covariance)

    average = search_models(prior, posterior)

    assert np.flatnonzero(average.probability > 0.95).tolist() == [3, 17, 44]
    np.testing.assert_allclose(average.mean, truth, atol=0.15)
