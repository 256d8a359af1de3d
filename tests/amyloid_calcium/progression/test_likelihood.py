from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from alzmodels.amyloid_calcium.progression.course import ROW_YEARS
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.progression.likelihood import LEAST_OUTLIER_SHARE, CohortLikelihood
from alzmodels.amyloid_calcium.progression.model import make_course
from alzmodels.amyloid_calcium.progression.parameters import cohort_priors
from alzmodels.amyloid_calcium.progression.person_draws import PersonDraws
from alzmodels.synthetic.amyloid_realistic import realistic_cohort


def problem(scenario, shape="free", people=40, fineness=2, **changed):
    cohort = realistic_cohort(scenario, people=people)[0]
    if scenario == "csf":  # a high floor, so that both kinds of censoring occur
        value, censored = cohort.visits["value"], cohort.visits["censored"]
        cohort = replace(
            cohort, visits=cohort.visits.assign(value=value.clip(550), censored=censored - (value < 550))
        )
    design = design_of(cohort)
    priors = cohort_priors(design, shape)
    likelihood = CohortLikelihood(
        make_course(design, shape, 5.0, fineness),
        design,
        design.lay_out(cohort),
        tuple(priors.names),
        pooled=False,
    )
    values = dict(zip(priors.names, priors.values(np.full(len(priors.names), 0.4)), strict=True)) | changed
    return likelihood, priors, np.array(list(values.values()))


def by_brute_force(likelihood, theta, person):
    """Integrate the methods page's equations over onsets and speeds, with dense covariances."""
    values, visits, assay = likelihood.named(theta), likelihood.visits, likelihood.design.assay
    rows, female = slice(*visits.starts[person : person + 2]), visits.traits[person, 0]
    years, tracer = visits.years[rows], visits.tracer[rows]
    onset_z, speed_z = (z.ravel() for z in np.meshgrid(np.linspace(-5, 5, 201), np.linspace(-4, 4, 17)))
    onset = (
        values["onset_age"] + values["apoe4_shift"] * visits.apoe4[person] + values["onset:FEMALE"] * female
    )
    pace = values["pace"] * np.exp(values["speed:FEMALE"] * female - values["speed_sd"] ** 2 / 2)
    since = visits.first_age[person] + years - (onset + values["onset_sd"] * onset_z)[:, None]
    place = np.vstack(
        [pace * np.exp(values["speed_sd"] * speed_z)[:, None] * since, np.full(years.size, -1e3)]
    )
    chance = np.exp(-(onset_z**2 + speed_z**2) / 2)
    chance = np.r_[(1 - values["never_share"]) * chance / chance.sum(), values["never_share"]]
    impaired, demented = (
        values[f"{name}_early"]
        + (values[f"{name}_late"] - values[f"{name}_early"])
        * stats.logistic.cdf(place[:, 0], values[f"{name}_stage"], values["diagnosis_spread"])
        for name in ("impairment", "dementia")
    )
    chance *= [1 - impaired, impaired * (1 - demented), impaired * demented][visits.diagnosis[person] - 1]
    burden, span = np.interp(place, *likelihood.course.typical_path(values), left=0), assay.span
    level, rise = likelihood.scales(values)[tracer].T
    errors = (visits.signal[rows] - level) / rise - burden
    shared = (values["offset_sd"] ** 2 + values["switch_sd"] ** 2 * np.outer(tracer, tracer)) / span**2
    memory, apart = values["wander_years"], pace * np.abs(np.subtract.outer(years, years))
    shared += values["wander"] ** 2 * memory / 2 * np.exp(-apart / memory)
    usual = (values["noise_sd"] / span * (1 + values["noise_growth"] * (burden - 0.5))) ** 2
    terms = []
    for wide in map(np.array, np.ndindex(*[2] * years.size)):
        covariance = shared + (usual * (1 + wide * values["outlier_size"] ** 2))[:, None] * np.eye(years.size)
        misfit = np.sum(errors * np.linalg.solve(covariance, errors[..., None])[..., 0], axis=1)
        pattern = stats.bernoulli.logpmf(wide, values["outlier_share"] + LEAST_OUTLIER_SHARE).sum()
        terms.append(pattern - (misfit + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2)
    return logsumexp(terms, b=chance / chance.sum()) - np.log(np.abs(rise)).sum()


@pytest.mark.parametrize(("speed_sd", "usual", "most"), [(0.03, 0.01, 0.15), (0.3, 0.03, 0.7)])
def test_the_filter_gives_the_likelihood_of_the_stated_model(speed_sd, usual, most):
    """The filter takes a person's path as linear in their speed, which errs where speeds vary much."""
    likelihood, _, theta = problem("clinic", people=60, fineness=4, outlier_share=0.05, speed_sd=speed_sd)
    exact = [by_brute_force(likelihood, theta, person) for person in range(0, 60, 3)]
    errors = np.abs(likelihood.by_person(theta)[::3] - exact)
    assert likelihood.visits.tracer.any()
    assert np.median(errors) < usual
    assert errors.max() < most


@pytest.mark.parametrize(
    ("scenario", "shape"),
    [
        ("clinic", "free"),
        ("csf", "free"),
        ("csf", "feedback"),
        ("a4", "free"),
        ("clinic", "logistic"),
        ("clinic", "no_change"),
    ],
)
def test_the_gradient_against_differences(scenario, shape):
    likelihood, priors, theta = problem(scenario, shape, people=300 if scenario == "a4" else 40)
    scores, step = priors.scores(theta), 0.004
    ahead, behind = (
        [likelihood(priors.signed(scores + side * h)[0])[0] for h in step * np.eye(theta.size)]
        for side in (1, -1)
    )
    assert bool(likelihood.design.screen) == (scenario == "a4")
    assert_allclose(
        likelihood(theta)[1] * priors.signed(scores)[1],
        np.subtract(ahead, behind) / (2 * step),
        rtol=0.005,
        atol=0.03,
    )


def one_visit_each(likelihood, signals, censored=0):
    """The first person, seen once, with each of these signals."""
    visits, count = likelihood.visits, len(signals)
    by_person = {
        name: np.repeat(getattr(visits, name)[:1], count, axis=0)
        for name in ("first_age", "apoe4", "traits", "diagnosis")
    }
    blank = np.zeros(count)
    by_visit = {
        "years": blank,
        "signal": np.array(signals),
        "censored": blank + censored,
        "tracer": blank.astype(int),
    }
    return replace(likelihood, visits=replace(visits, starts=np.arange(count + 1), **by_person, **by_visit))


def test_a_screened_first_value_has_a_density_that_sums_to_one_above_the_screen():
    likelihood, _, theta = problem("a4", people=300)
    edges = likelihood.design.screen[0] + np.arange(0, 400, 0.5)
    assert np.exp(one_visit_each(likelihood, edges + 0.25).by_person(theta)).sum() * 0.5 == pytest.approx(
        1, abs=2e-3
    )


@pytest.mark.parametrize("side", [1, -1])
def test_a_bound_has_the_chance_of_all_values_beyond_it(side):
    likelihood, _, theta = problem("csf")
    beyond = -0.3 + side * np.arange(0.002, 4, 0.004)
    summed = np.exp(one_visit_each(likelihood, beyond).by_person(theta)).sum() * 0.004
    assert np.exp(one_visit_each(likelihood, [-0.3], side).by_person(theta)) == pytest.approx(
        summed, rel=1e-3
    )


@pytest.mark.parametrize(("scenario", "shape"), [("clinic", "free"), ("csf", "feedback")])
def test_a_forecast_is_the_likelihood_of_one_more_visit(scenario, shape):
    likelihood, _, theta = problem(scenario, shape, speed_sd=0.15)
    visits = likelihood.visits.where(likelihood.visits.person == 20)
    alone = replace(likelihood, visits=visits)
    draws = PersonDraws(alone, alone.named(theta), np.random.default_rng(0))
    ahead = [(np.array([6 * ROW_YEARS]), visits.tracer[-1:])]
    forecasts = np.ravel([draws.later_signals(draws.states(), ahead) for _ in range(200)])
    grid = forecasts.mean() + forecasts.std() * np.linspace(-10, 10, 120)

    def with_visit(signal):
        added = {
            "years": visits.years[-1] + ahead[0][0],
            "signal": signal,
            "censored": 0,
            "tracer": visits.tracer[-1],
        }
        longer = replace(
            visits,
            starts=visits.starts + np.arange(2),
            **{name: np.r_[getattr(visits, name), x] for name, x in added.items()},
        )
        return replace(alone, visits=longer)(theta)[0]

    density = np.exp([with_visit(signal) - alone(theta)[0] for signal in grid]) * (grid[1] - grid[0])
    assert density.sum() == pytest.approx(1, abs=3e-3)
    assert (
        stats.kstest(forecasts, lambda x: np.interp(x, grid, density.cumsum() - density / 2)).pvalue > 0.001
    )
