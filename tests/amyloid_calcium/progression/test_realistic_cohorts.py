"""Planted truth in cohorts that the model's own equations did not make. The full study is a benchmark."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from alzmodels.amyloid_calcium.cohort_checks import check_changes
from alzmodels.amyloid_calcium.cohort_fit import CohortFit, gain_with_error, standing
from alzmodels.amyloid_calcium.inference.posterior import Posterior
from alzmodels.amyloid_calcium.people import describe_people
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.progression.mixed_model import mixed_model_forecast
from alzmodels.amyloid_calcium.progression.model import prepare
from alzmodels.amyloid_calcium.progression.timeline import describe_course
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
