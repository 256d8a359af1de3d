from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from alzmodels.amyloid_calcium.cohort_fit import prepare_model
from alzmodels.amyloid_calcium.inference.priors import cohort_priors
from alzmodels.amyloid_calcium.people import draw_people
from alzmodels.amyloid_calcium.progression.model import CohortLikelihood, pack_visits
from alzmodels.amyloid_calcium.sde.course import SHAPES, make_course
from alzmodels.synthetic.amyloid import simulate_cohort


def problem(biomarker, shape="feedback", people=60):
    cohort, truth = simulate_cohort(biomarker, people=people)
    if biomarker == "csf":  # a high floor, so that both kinds of censoring occur
        value, censored = cohort.visits["value"], cohort.visits["censored"]
        cohort = replace(
            cohort, visits=cohort.visits.assign(value=value.clip(550), censored=censored - (value < 550))
        )
    theta = np.array([truth.parameters[name] for name in cohort_priors(biomarker).names])
    return CohortLikelihood(make_course(biomarker, 5.0, shape=shape), pack_visits(cohort)), theta


def dense_log_likelihood(likelihood, theta, person):
    """Sum the multivariate normal over nodes: a density at exact values, and a chance beyond limits."""
    (mean, load, time), prior, offset, noise = likelihood.kernel_inputs(theta)
    visits = likelihood.visits
    rows = slice(*visits.starts[person : person + 2])
    lag, y, side = visits.lag[rows], visits.signal[rows], visits.censored[rows]
    exact, terms = side == 0, []
    for node in range(prior.shape[1]):
        error, h, t = y - mean[lag, node], load[lag, node], time[lag, node]
        covariance = offset + np.outer(h, h) * np.minimum.outer(t, t) + noise * np.eye(y.size)
        inner, cross = covariance[np.ix_(exact, exact)], covariance[np.ix_(~exact, exact)]
        term = stats.multivariate_normal.logpdf(error[exact], cov=inner) if exact.any() else 0
        if not exact.all():
            gain, sign = np.linalg.solve(inner, cross.T).T, side[~exact]
            rest = (covariance[np.ix_(~exact, ~exact)] - gain @ cross.T) * np.outer(sign, sign)
            beyond = sign * (gain @ error[exact] - error[~exact])
            term += np.log(stats.multivariate_normal.cdf(beyond, cov=rest, maxpts=500, rng=0) + 1e-300)
        terms.append(term)
    return logsumexp(terms, b=prior[visits.group[person]])


@pytest.mark.parametrize("biomarker", ["csf", "centiloid"])
def test_the_filter_gives_the_dense_likelihood(biomarker):
    likelihood, theta = problem(biomarker)
    dense = np.array([dense_log_likelihood(likelihood, theta, person) for person in range(60)])
    error = likelihood.evaluate(theta)[0] - dense
    censored = np.add.reduceat(np.abs(likelihood.visits.censored), likelihood.visits.starts[:-1]) > 0
    assert_allclose(error[~censored], 0, atol=1e-6)
    if biomarker == "csf":
        assert censored.sum() > 8
        assert np.abs(error[censored]).mean() < 0.15


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("biomarker", ["csf", "centiloid"])
def test_the_gradient_against_differences(biomarker, shape):
    likelihood, theta = problem(biomarker, shape)
    theta = 1.07 * theta + 0.001
    steps = np.diag(1e-6 * np.maximum(np.abs(theta), 0.01))
    numeric = [(likelihood(theta + h)[0] - likelihood(theta - h)[0]) / (2 * h.sum()) for h in steps]
    assert_allclose(likelihood(theta)[1], numeric, rtol=1e-4, atol=1e-4)


def test_the_nodes_hold_everyone_and_signs_of_sds_do_not_matter():
    likelihood, theta = problem("centiloid")
    assert_allclose(likelihood.kernel_inputs(theta)[1].sum(axis=1), 1, atol=1e-9)
    assert likelihood(theta * np.r_[np.ones(6), -1, -1, -1])[0] == pytest.approx(likelihood(theta)[0])


def test_a_forecast_is_the_likelihood_of_one_more_visit():
    likelihood, theta = problem("centiloid", people=1)
    visits, rng = likelihood.visits, np.random.default_rng(0)
    draws = np.concatenate(
        [draw_people(likelihood, theta, [3], rng).forecasts[0] for _ in range(300)]
    ).ravel()
    grid = np.linspace(draws.min() - 20, draws.max() + 20, 200)

    def with_visit(value):
        longer = visits._replace(
            starts=visits.starts + np.array([0, 1]),
            lags=np.r_[visits.lags, visits.lags[-1] + 3],
            lag=np.r_[visits.lag, visits.lags.size],
            signal=np.r_[visits.signal, value],
            censored=np.r_[visits.censored, 0],
        )
        return CohortLikelihood(likelihood.course, longer)(theta)[0]

    density = np.exp([with_visit(value) - likelihood(theta)[0] for value in grid]) * (grid[1] - grid[0])
    assert density.sum() == pytest.approx(1, abs=1e-3)
    assert stats.kstest(draws, lambda x: np.interp(x, grid, density.cumsum() - density / 2)).pvalue > 0.001


@pytest.mark.parametrize(
    ("biomarker", "clock", "error"), [("csf", 8, 0.25), ("centiloid", 8, 0.1), ("centiloid", 28, 0.1)]
)
def test_a_large_cohort_from_the_sde_gives_back_its_clock(biomarker, clock, error):
    model = prepare_model(simulate_cohort(biomarker, people=5000, clock=clock)[0])
    assert cohort_priors(biomarker).values(model.mode.scores)[0] == pytest.approx(clock, rel=error)


def test_censoring_by_matched_moments_does_not_move_the_estimates():
    cohort = simulate_cohort("csf")[0]
    value, priors = cohort.visits["value"], cohort_priors("csf")
    cut = cohort.visits.assign(value=value.clip(upper=1400), censored=value > 1400)
    full, censored = (prepare_model(each).mode for each in (cohort, replace(cohort, visits=cut)))
    moved = priors.scores(priors.values(censored.scores)) - priors.scores(priors.values(full.scores))
    assert cut["censored"].mean() > 0.15
    assert (np.abs(moved) < np.linalg.norm(censored.root, axis=1)).all()
