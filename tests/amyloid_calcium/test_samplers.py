import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from alzmodels.amyloid_calcium.assays import ELECSYS
from alzmodels.amyloid_calcium.cohort import select_as_paper
from alzmodels.amyloid_calcium.inference.abc_smc import run_abc
from alzmodels.amyloid_calcium.inference.chains import Chain, run_chain
from alzmodels.amyloid_calcium.inference.modes import find_mode
from alzmodels.amyloid_calcium.inference.posterior import diagnose
from alzmodels.amyloid_calcium.inference.priors import PAPER_RATES, Prior, Priors, paper_priors
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.inference.sampling import sample
from alzmodels.amyloid_calcium.paper.fit import PaperLikelihood
from alzmodels.amyloid_calcium.paper.kernel import solve_visits
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.amyloid_calcium.rates import Rates
from alzmodels.amyloid_calcium.sde.equations import solve_ode
from alzmodels.synthetic.amyloid import simulate_cohort
from benchmarks import adni_abc

RIDGE = Priors({"a": Prior("normal", 0, 1), "b": Prior("normal", 0, 1), "sd": Prior("halfnormal", 0, 2)})


def ridge(theta):
    """One precise measurement of a + b."""
    error = (1 - theta[0] - theta[1]) / 0.01
    return -(error**2) / 2, np.array([error, error, 0]) / 0.01


@pytest.mark.parametrize("nuts", [False, True])
def test_the_sampler_finds_a_known_ridge_and_repeats_itself(nuts):
    mode = find_mode(ridge, RIDGE, np.zeros(3))
    posterior, again = (sample(ridge, RIDGE, mode, SamplerOptions(nuts=nuts), seed=0) for _ in range(2))
    a, b, sd = posterior.pooled.T
    assert posterior.converged
    assert_allclose([a.mean(), a.std(), 100 * (a + b).std()], [0.5, 0.5**0.5, 1], atol=0.07)
    assert_allclose(
        np.quantile(sd, [0.25, 0.5, 0.75]), stats.halfnorm(scale=2).ppf([0.25, 0.5, 0.75]), rtol=0.15
    )
    assert_array_equal(posterior.draws, again.draws)


def test_the_sampler_finds_a_known_skewed_posterior():
    priors = Priors({"rate": Prior("lognormal", 0, 2)})

    def two_counts(theta):
        return 2 * np.log(theta[0]) - theta[0], 2 / theta - 1

    mode = find_mode(two_counts, priors, np.zeros(1))
    draws = np.log(sample(two_counts, priors, mode, SamplerOptions(draws=2000), seed=0).pooled)
    grid = np.linspace(-8, 4, 2000)
    density = np.exp(2 * grid - np.exp(grid) - grid**2 / 8)
    exact = np.interp([0.025, 0.5, 0.975], density.cumsum() / density.sum(), grid)
    assert_allclose(np.quantile(draws, [0.025, 0.5, 0.975]), exact, atol=0.12)
    assert draws.mean() == pytest.approx(np.average(grid, weights=density), abs=0.04)


@pytest.mark.parametrize("measured", [0.7, 1.5, 4.0])
def test_the_sampler_finds_the_law_of_a_folded_parameter(measured):
    """Twin modes that overlap, touch, or lie far apart."""
    priors = Priors({"sd": Prior("halfnormal", 0, 2)})

    def variance_measured(theta):
        error = measured - theta[0] ** 2
        return -(error**2) / 2, 2 * theta * error

    mode = find_mode(variance_measured, priors, np.ones(1))
    draws = sample(variance_measured, priors, mode, SamplerOptions(draws=1500), seed=0).pooled
    grid = np.linspace(0, 4, 2000)
    density = np.exp(-((measured - grid**2) ** 2) / 2 - grid**2 / 8)
    shares = np.interp(np.quantile(draws, [0.05, 0.5, 0.95]), grid, density.cumsum() / density.sum())
    assert_allclose(shares, [0.05, 0.5, 0.95], atol=0.025)


def test_delayed_rejection_keeps_the_posterior_where_most_steps_are_too_long():
    def quartic(x):
        return -3 * np.sum(x**4), -12 * x**3

    run = run_chain(quartic, Chain(np.zeros(1), 0, 8000, steps=2, seed=0))
    assert run.acceptance < 0.6
    # For any density proportional to exp(-a x^4), the mean of x^4 is 1 / (4 a).
    assert np.mean(run.points**4) == pytest.approx(1 / 12, rel=0.08)


class ShiftedGuide:
    """A normal density round ``centre``, offered as a guide to the standard normal."""

    def __init__(self, centre):
        self.centre, self.calls = centre, 0

    def __call__(self, scores):
        self.calls += 1
        return -np.sum((scores - self.centre) ** 2) / 2, self.centre - scores

    def shortfall(self, scores):
        return np.sum((scores - self.centre) ** 2 - scores**2) / 2


@pytest.mark.parametrize(("centre", "is_used"), [(0.4, True), (2.0, False)])
def test_a_wrong_guide_does_not_move_the_posterior_and_a_useless_one_is_dropped(centre, is_used):
    def flat(theta):
        return 0.0, np.zeros(1)

    priors, guide = Priors({"x": Prior("normal", 0, 1)}), ShiftedGuide(centre)
    mode = find_mode(flat, priors, np.ones(1))
    draws = sample(flat, priors, mode, SamplerOptions(draws=1000), 0, make_guide=lambda *_: guide).pooled
    assert (guide.calls > 0) == is_used
    assert_allclose([draws.mean(), draws.std()], [0, 1], atol=0.07)


def test_each_diagnostic_can_fail():
    draws = np.random.default_rng(0).standard_normal((4, 500, 1))
    assert diagnose(["x"], draws, 0, 1).converged
    assert not diagnose(["x"], draws, 1, 1).converged
    assert not diagnose(["x"], draws[:, :50], 0, 1).converged
    assert diagnose(["x"], draws + 0.3 * np.arange(4)[:, None, None], 0, 1).r_hat > 1.01


def test_both_maps_from_scores_give_the_same_prior():
    priors, scores = sde_priors(ELECSYS), np.random.default_rng(0).standard_normal((5000, 9))
    for values in (priors.values(scores), priors.values_by_rank(scores)):
        assert stats.kstest(values[:, 0], stats.lognorm(0.5, scale=14).cdf).pvalue > 0.001
        assert stats.kstest(values[:, 8], stats.halfnorm(scale=0.03).cdf).pvalue > 0.001


@pytest.mark.parametrize("number", range(3))
def test_abc_matches_a_known_posterior_with_and_without_screening(number):
    row = adni_abc.replicate(number)
    assert max(row["plain_mean_error"], row["screened_mean_error"]) < 0.25
    assert max(row["plain_sd_error"], row["screened_sd_error"]) < 0.3
    assert row["screened_simulations"] < row["plain_simulations"]


def test_a_useless_screen_does_not_move_the_posterior():
    observed = adni_abc.observe(0)

    def noise(scores, seed):
        return np.random.default_rng(seed).standard_normal((len(scores), 1))

    posterior = run_abc(
        adni_abc.sde_summaries, observed, 2, proposals=2000, batch_size=500, seed=0, screen=noise
    )
    mean, sd = adni_abc.exact_moments(observed)
    assert (np.abs(posterior.weights @ posterior.scores - mean) < 0.25 * sd).all()


def test_abc_says_when_it_cannot_reach_the_data():
    def bounded(scores, seed):
        return np.tanh(scores) + 0.01 * np.random.default_rng(seed).standard_normal(scores.shape)

    assert not run_abc(bounded, np.array([5.0]), 1, proposals=500, batch_size=500, seed=0).reached


@pytest.mark.parametrize("start", [2.0, 400.0])
def test_the_papers_solver_against_scipy(start):
    rates, years = Rates(n=1.98, m=3.9), np.array([0.0, 1.1, 2.0, 30.0])
    theta = np.array([getattr(rates, name) for name in PAPER_RATES])
    solved = solve_visits(theta, np.array([start]), np.array([0, 4]), years)
    assert_allclose(solved[:, [0, 10]].T, solve_ode(rates, (start, 0), years), rtol=1e-5)


@pytest.mark.parametrize("scale", [1, 0.003])
def test_the_papers_gradient_against_differences(scale):
    """At the CSF scale only three rates matter, so the values are also shrunk into the model's range."""
    plain = PaperLikelihood.of(select_as_paper(simulate_cohort(people=60)[0]))
    likelihood = PaperLikelihood(
        scale * plain.start_amyloid, plain.starts, 10 * plain.years, scale * plain.values
    )
    theta = paper_priors().values(np.full(10, 0.1)) * np.r_[np.ones(9), scale]
    numeric = [(likelihood(theta + h)[0] - likelihood(theta - h)[0]) / 2e-5 for h in np.diag(1e-5 * theta)]
    assert_allclose(likelihood(theta)[1] * theta, numeric, rtol=1e-5, atol=1e-6)
