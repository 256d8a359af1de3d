"""Planted truth in cohorts that the model's own equations did not make. The full study is a benchmark."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from alzmodels.amyloid_calcium.assays import CENTILOID
from alzmodels.amyloid_calcium.cohort_checks import check_changes
from alzmodels.amyloid_calcium.cohort_fit import CohortFit, gain_with_error, standing
from alzmodels.amyloid_calcium.inference.modes import log_density
from alzmodels.amyloid_calcium.inference.posterior import Posterior
from alzmodels.amyloid_calcium.people import describe_people
from alzmodels.amyloid_calcium.progression.coreset import coreset
from alzmodels.amyloid_calcium.progression.course import ROW_YEARS
from alzmodels.amyloid_calcium.progression.design import design_of, plain_visits
from alzmodels.amyloid_calcium.progression.feedback_course import feedback_course
from alzmodels.amyloid_calcium.progression.feedback_tables import tabulate_level
from alzmodels.amyloid_calcium.progression.mixed_model import mixed_model_forecast
from alzmodels.amyloid_calcium.progression.model import prepare
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.amyloid_calcium.progression.simulation import simulate_visits
from alzmodels.amyloid_calcium.progression.timeline import describe_course
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.synthetic.amyloid import simulate_cohort
from alzmodels.synthetic.amyloid_realistic import APOE4_SHIFT, realistic_cohort, typical_course


def at_mode(cohort, shape="free"):
    design = design_of(cohort)
    return prepare(design, design.lay_out(cohort), shape, 5.0)


def quick_fit(cohort):
    """The Gaussian at the mode, in place of sampling."""
    problem = at_mode(cohort)
    mode, size = problem.model.mode, len(problem.priors.names)
    scores = mode.scores + np.random.default_rng(0).standard_normal((1, 400, size)) @ mode.root.T
    return CohortFit(
        problem.model,
        Posterior(
            tuple(problem.priors.names), problem.priors.values(scores), np.ones(size), np.ones(size), 0, 0
        ),
    )


@cache
def fitted(scenario, **changed):
    cohort, truth = realistic_cohort(scenario, **changed)
    return cohort, truth, quick_fit(cohort)


# The limits on the error are four fifths of SILA's on cohorts of the same kind.
@pytest.mark.parametrize(
    ("scenario", "most"),
    [("clinic", 3.2), ("treated", 4.4), ("a4", 2.6), ("csf_outliers", 7.2), ("early_peak", 3.0)],
)
def test_people_are_dated_with_honest_intervals(scenario, most):
    cohort, truth, fit = fitted(scenario)
    people = describe_people(cohort, fit).set_index("person")
    errors = (people["positivity_age"] - truth["positivity_age"])[truth["positive"]]
    held = truth["positivity_age"].between(people["positivity_age_lower"], people["positivity_age_upper"])
    assert errors.abs().mean() < most
    assert 0.9 < held[truth["positive"]].mean() < 0.985
    assert (
        0.92
        < truth["future_5y"].between(people["forecast_5y_lower"], people["forecast_5y_upper"]).mean()
        < 0.98
    )
    assert people["chance_positive"].mean() == pytest.approx(truth["positive"].mean(), abs=0.04)
    assert not check_changes(cohort, fit)["misfit"].any()
    true, estimated = (truth["last_age"] - each["positivity_age"] for each in (truth, people))
    accumulating = np.isfinite(true)
    assert 0.9 < np.polyfit(estimated[accumulating], true[accumulating], 1)[0] < 1.1


def test_a_large_clinic_cohort_gives_back_what_was_planted():
    cohort, _, fit = fitted("clinic", people=5000, female_speed=0.2)
    found = fit.posterior.summary()["estimate"]
    assert_allclose(found[["apoe4_shift", "onset:FEMALE", "onset_sd"]], [APOE4_SHIFT, -2.4, 10], atol=1.1)
    assert_allclose(
        found[["speed:FEMALE", "speed_sd", "never_share", "tracer_gain:fbb"]],
        [0.2, 0.3, 0.3, 1.05],
        atol=0.04,
    )
    assert_allclose(found[["offset_sd", "tracer_shift:fbb", "noise_sd"]], [5, 3, 4], atol=0.7)
    timeline = describe_course(cohort, fit)
    years, level = typical_course("inverted_u")
    assert_allclose(timeline.levels["years"], np.interp(timeline.levels["level"], level, years), rtol=0.07)
    assert_allclose(timeline.onsets["age"], 76 - 1.2 + APOE4_SHIFT * np.arange(3), atol=1.6)


def test_an_age_does_not_hang_on_the_markers_unit():
    cohort, _, fit = fitted("early_peak")
    visits = cohort.visits.assign(value=500 - 200 * cohort.visits["value"])
    flipped = replace(cohort.assay, biomarker="falling", threshold=500 - 200 * cohort.assay.threshold)
    other = replace(
        cohort, visits=visits, assay=flipped.scaled_to(visits.query("tracer == 'fbp'")["value"].to_numpy())
    )
    assert_allclose(
        describe_course(other, quick_fit(other)).onsets["age"],
        describe_course(cohort, fit).onsets["age"],
        atol=0.4,
    )


def test_a_drifting_scanner_fails_the_check_of_ages():
    cohort, _, fit = fitted("clinic", drift=-1.5)
    assert "ages" in set(check_changes(cohort, fit).query("misfit")["bears_on"])


@pytest.mark.parametrize(("kind", "expected"), [("sde", "better"), ("realistic", "worse")])
def test_feedback_is_preferred_only_where_it_made_the_data(kind, expected):
    cohort = simulate_cohort("centiloid", people=1000)[0] if kind == "sde" else fitted("clinic")[0]
    assert (
        standing(
            *gain_with_error(*(at_mode(cohort, shape).held_out_scores(0) for shape in ("feedback", "free")))
        )
        == expected
    )


@pytest.mark.parametrize(
    ("biomarker", "clock", "error"), [("csf", 8, 0.25), ("centiloid", 8, 0.1), ("centiloid", 28, 0.1)]
)
def test_a_large_cohort_from_the_sde_gives_back_its_clock(biomarker, clock, error):
    problem = at_mode(simulate_cohort(biomarker, people=5000, clock=clock)[0], "feedback")
    assert problem.priors.values(problem.model.mode.scores)[0] == pytest.approx(clock, rel=error)


@pytest.mark.parametrize(("clock", "midpoint_age"), [(15, 170), (15, 125), (15, 75), (15, 0), (30, 84)])
def test_the_feedback_course_has_the_moments_of_the_equations(clock, midpoint_age):
    """Before the trigger, just after it, on the rise and on the plateau."""
    count, years, course = 6000, np.array([0, 1, 4.0]), feedback_course(5.0, "linear")
    person = np.repeat(np.arange(count), years.size)
    visits = plain_visits(person, 73 + np.tile(years, count), 0.0 * person)
    theta = np.array([[clock, midpoint_age, 0, 8, 0, 100, 0, 0, 0.02]])
    true = simulate_visits(theta, visits, feedback_curve(), CENTILOID, 1).signal.reshape(count, -1)
    tables, chances, _ = course.tabulate({"s1": 0.02}, 20)
    pace = clock / course.usual_clock
    below = stats.norm.cdf(course.edges, pace * (73 - midpoint_age), pace * 8)
    share = np.diff(below, prepend=0, append=1) @ chances
    mean, load, time = tables[(pace * years / ROW_YEARS).astype(int)].transpose(1, 0, 2) * [
        [[100]],
        [[100]],
        [[1]],
    ]
    change = (mean - mean[0]) ** 2 + load**2 * time + load[0] * time[0] * (load[0] - 2 * load)
    assert_allclose(mean @ share, true.mean(axis=0), atol=0.3, rtol=0.025)
    assert_allclose((mean**2 + load**2 * time) @ share - (mean @ share) ** 2, true.var(axis=0), rtol=0.15)
    assert_allclose(change[1:] @ share, np.mean((true - true[:, :1]) ** 2, axis=0)[1:], rtol=0.1)


@pytest.mark.parametrize(("influx", "s1"), [(4.7, 0.0025), (4.7, 0.0575), (8, 0.0025), (8, 0.0575)])
def test_the_feedback_tables_are_whole_at_the_ends_of_their_range(influx, s1):
    rows, chances, *_ = tabulate_level(feedback_curve(influx), "log", s1)
    assert np.isfinite(rows).all()
    assert_allclose(chances.sum(axis=1), 1)


def test_additions_to_the_feedback_equations_stay_only_where_they_are_needed():
    tidy = at_mode(simulate_cohort("centiloid", people=500)[0], "feedback").without_diagnoses().simplified()
    assert tidy.priors.names == sde_priors(CENTILOID).names
    untidy = at_mode(fitted("clinic")[0], "feedback").without_diagnoses().simplified()
    assert {"outlier_share", "noise_growth"} <= set(untidy.priors.names)


def test_a_fluctuation_that_fades_is_not_read_as_measurement_error():
    found = quick_fit(simulate_cohort("csf", people=3000, clock=30)[0]).posterior.summary()["estimate"]
    assert_allclose(found[["noise_sd", "offset_sd"]], [0.07, 0.2], rtol=0.05)


def test_shared_parameters_allow_for_a_course_that_is_not_ruled_out():
    fit = fitted("csf_outliers")[2]
    higher = replace(fit, posterior=replace(fit.posterior, draws=fit.posterior.draws + 1))
    own, other = (each.posterior.summary().loc["level"] for each in (fit, higher))
    open_, closed = (replace(fit, feedback=higher, feedback_gain=(gain, 1)).summary() for gain in (0, -9))
    assert list(open_.loc["level"][:3]) == [own["estimate"], own["lower"], other["upper"]]
    assert closed.equals(fit.posterior.summary())


def test_calling_a_quarter_of_the_values_outliers_is_no_rival_account():
    """This cohort's likelihood peaks there too, and chains that must cross between two peaks do not mix."""
    problem = at_mode(realistic_cohort("a4", seed=338)[0])
    share = np.array(problem.priors.names) == "outlier_share"
    others, found = np.abs(problem.model.mode.scores[~share]), []
    start = np.where(
        problem.priors.folded[~share], np.maximum(others, 0.7), problem.model.mode.scores[~share]
    )
    for value in (0.01, 0.25):
        held = problem.changed(fixed=problem.model.fixed | {"outlier_share": value}).climbed_from(start)
        score = problem.priors.scores(np.where(share, value, 0.5))[share].item()
        found.append(held.model.mode.log_density - score**2 / 2)
    assert found[0] > found[1] + 5


def test_a_coreset_follows_the_cohort_and_knows_what_it_lacks():
    problem, rng = at_mode(fitted("csf_outliers")[0]), np.random.default_rng(0)
    mode = problem.model.mode
    scores = mode.scores + rng.standard_normal((530, mode.scores.size)) @ mode.root.T
    guide, unseen = coreset(problem.likelihood, problem.priors, scores[:500], seed=0), scores[500:]
    exact = np.array([log_density(problem.likelihood, problem.priors, each)[0] for each in unseen])
    guided = np.array([guide(each)[0] for each in unseen])
    assert np.count_nonzero(guide.few.weights) < len(guide.few.weights) / 2
    assert np.std(exact - guided) < 0.1 * np.std(exact)
    assert_allclose([guide.shortfall(each) for each in unseen], exact - guided, atol=0.01)


def test_censoring_by_matched_moments_does_not_move_the_estimates():
    cohort = fitted("csf_outliers")[0]
    value = cohort.visits["value"]
    cut = cohort.visits.assign(value=value.clip(upper=1350), censored=value > 1350)
    full, censored = (at_mode(each) for each in (cohort, replace(cohort, visits=cut)))
    before, after = (
        each.priors.scores(each.priors.values(each.model.mode.scores)) for each in (full, censored)
    )
    assert cut["censored"].mean() > 0.15
    assert np.median(np.abs(after - before) / np.linalg.norm(censored.model.mode.root, axis=1)) < 0.5
    assert (np.abs(after - before) < 2 * np.linalg.norm(censored.model.mode.root, axis=1)).all()


def test_the_mixed_model_is_statsmodels():
    from statsmodels.formula.api import mixedlm

    cohort = replace(realistic_cohort(people=80)[0], covariates=pd.DataFrame())
    visits = design_of(cohort).lay_out(cohort)
    table = cohort.visits.assign(decades=visits.years / 10, first_age=visits.first_age[visits.person])
    theirs = mixedlm(
        "value ~ decades + first_age + apoe4", table, groups="person", re_formula="~decades"
    ).fit()
    assert_allclose(
        mixed_model_forecast(visits, np.zeros(80))[0], theirs.fittedvalues.to_numpy()[visits.last], atol=0.05
    )
