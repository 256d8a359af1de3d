from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from alzmodels import storage
from alzmodels.amyloid_calcium.cohort_checks import check_fit
from alzmodels.amyloid_calcium.cohort_fit import CohortFit, fit_cohort
from alzmodels.amyloid_calcium.inference.modes import log_density
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.paper.fit import fit_as_paper
from alzmodels.amyloid_calcium.people import describe_people
from alzmodels.amyloid_calcium.progression.forecast_scores import score_forecasts
from alzmodels.amyloid_calcium.progression.timeline import describe_course
from alzmodels.amyloid_calcium.rates import Rates
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.amyloid_calcium.sde.paths import simulate
from alzmodels.amyloid_calcium.tables.reading import read_cohort
from alzmodels.errors import InputError
from alzmodels.report.adni_sde.assembly import build_report
from alzmodels.report.adni_sde.estimates import estimates
from alzmodels.report.adni_sde.participants import participant_pages
from alzmodels.report.adni_sde.verdicts import verdicts
from alzmodels.report.document import Listing, Picture
from alzmodels.report.whole import report_parts
from alzmodels.studies.adni_sde.dynamics import explore_dynamics
from alzmodels.studies.adni_sde.inputs import read_inputs, select_people
from alzmodels.studies.adni_sde.settings import AdniSdeSettings
from alzmodels.studies.adni_sde.study import Study, run_study
from alzmodels.synthetic.amyloid import simulate_cohort, write_adni_tables


def settings_for(cohort, folder, **changes):
    data, demographics = write_adni_tables(cohort, folder)
    return AdniSdeSettings(data=data, demographics=demographics, paths=128, **changes)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adni")
    cohort, truth = simulate_cohort("centiloid", people=300)
    quick = {"sampler": {"abc_simulations": 500}, "treatment": {"age": 70, "years": 8}}
    study = run_study(settings_for(cohort, folder, curve="feedback", **quick), folder)
    return replace(study, inputs=replace(study.inputs, truth=truth))


@pytest.fixture(scope="module")
def report(study):
    return report_parts(study)["report"]


def statuses(study):
    return {verdict.check: verdict.status for verdict in verdicts(study)}


def test_the_likelihood_and_abc_recover_the_planted_clock(report):
    estimates = report.estimates.set_index(["analysis", "term"])
    assert estimates.index.is_unique
    for analysis in ("cohort", "abc"):
        assert (
            8
            < estimates.at[(analysis, "clock"), "lower"]
            < 15
            < estimates.at[(analysis, "clock"), "upper"]
            < 26
        )
    assert estimates.at[("dynamics", "fold:V2"), "estimate"] == pytest.approx(4.519332647)
    assert estimates.at[("dynamics", "switch_years"), "estimate"] == pytest.approx(726.11, abs=0.01)
    assert "fail" not in {verdict.status for verdict in report.verdicts}


def test_peoples_intervals_hold_their_truth(study):
    """The study's own 300 are too few to tell 95% from 89%, so they are joined by 600 new people."""
    people, (others, truth) = study.default.people, simulate_cohort("centiloid", seed=1, people=600)
    own, new = (
        study.inputs.truth.share_held(people),
        truth.share_held(describe_people(others, study.default.fit)),
    )
    assert all(0.89 < (own[name] + 2 * new[name]) / 3 < 0.99 for name in own)
    assert people.query("last_value < 5")["implied_calcium_fold"].median() < 1.5
    assert people.query("last_value > 95")["implied_calcium_fold"].median() > 25


def test_ages_at_positivity_against_densely_watched_paths(study):
    curve, rng, count, clock = feedback_curve(), np.random.default_rng(0), 600, 15
    trigger_age = rng.normal(84, 18, count) + curve.trigger_years / clock
    ages = np.arange(-60.0, 400)
    years = np.maximum(clock * (ages - np.minimum(trigger_age, 70)[:, None]) + 200, 0)
    trigger = 200 + clock * np.maximum(trigger_age - 70, 0)
    run = simulate(Rates(), curve.healthy, years, paths=count, seed=1, dt_years=1, trigger=(trigger, 4))
    centiloids = 100 * curve.burden(run.amyloid, "linear")
    negative = (centiloids < 24) & (np.maximum.accumulate(centiloids, axis=1) < 80)
    planted = np.maximum(ages[-1] + 0.5 - negative[:, ::-1].argmax(axis=1), 0)
    seen = np.isin(ages, [70, 72, 74, 78])
    values = centiloids[:, seen] + rng.normal(0, 5, (count, 1)) + rng.normal(0, 4, (count, 4))
    visits = {
        "person": np.repeat(np.arange(count), 4),
        "age": np.tile(ages[seen], count),
        "value": values.ravel(),
    }
    cohort = replace(
        study.inputs.cohort, visits=pd.DataFrame(visits).assign(apoe4=0, censored=0, diagnosis=None)
    )
    _, lower, upper = describe_people(cohort, study.default.fit).filter(like="positivity_age").to_numpy().T
    assert 0.9 < np.mean((lower <= planted) & (planted <= upper)) < 0.99
    assert np.median((upper - lower)[np.abs(planted - 71) < 3]) < 15


def test_no_age_is_given_for_a_threshold_off_the_curve(study):
    people = describe_people(study.inputs.cohort.subsample(5, 0), study.default.fit, threshold=150)
    assert people["positivity_age"].isna().all()
    assert people["burden"].notna().all()


def test_forecasts_are_calibrated_and_beat_the_last_value(study):
    scores = study.default.forecast_scores.set_index("forecaster")
    assert 0.9 <= scores.at["model", "coverage"] <= 0.98
    assert scores.at["model", "mae"] < scores.at["last_value", "mae"]


def test_held_out_values_do_not_reach_their_forecasts(study):
    cohort = study.inputs.cohort.subsample(40, 0)
    held = ~cohort.visits["person"].duplicated(keep="last") & (cohort.visit_counts >= 3)
    moved = replace(cohort, visits=cohort.visits.assign(value=cohort.visits["value"] + 100 * held))
    before, after = (score_forecasts(each, study.default.fit) for each in (cohort, moved))
    assert list(after["width"]) == list(before["width"])
    assert (after["mae"] > 80).all()


def test_more_treatment_prevents_more(study):
    table = study.default.what_if.prevention
    for treatment in ("lower_calcium_entry", "raise_amyloid_clearance", "remove_amyloid"):
        arms = table[table["treatment"].isin(["none", treatment])]
        assert (np.diff(arms["chance"]) < 0).all()
        assert (np.diff(arms["delay_years"]) > 0).all()


def test_the_checks_fail_on_data_that_run_backwards(study):
    cohort = study.inputs.cohort
    values = cohort.visits.groupby("person")["value"].transform(lambda x: x.to_numpy()[::-1])
    checks = check_fit(replace(cohort, visits=cohort.visits.assign(value=values)), study.default.fit)
    found = statuses(replace(study, default=replace(study.default, checks=checks)))
    assert (found["People change as the fit says"], found["People move along a curve"]) == ("fail", "fail")


def test_a_divergence_fails_the_report(study):
    fit = replace(study.default.fit, posterior=replace(study.posterior, divergences=1))
    failed = replace(study, default=replace(study.default, fit=fit))
    assert statuses(failed)["The sampler converged"] == "fail"
    assert "failed the check 'The sampler converged'" in participant_pages(failed).sections[0].blocks[0]


def test_only_the_participant_pages_name_anyone(study, report):
    names = list(study.inputs.cohort.first_visits["person"])
    frames = [
        block.frame for section in report.sections for block in section.blocks if hasattr(block, "frame")
    ]
    words = {str(cell) for frame in [*frames, *report.tables.values()] for cell in frame.to_numpy().ravel()}
    words |= set(" ".join([*report.findings, *(verdict.detail for verdict in report.verdicts)]).split())
    assert not words & set(names)
    assert list(participant_pages(study).tables["people"]["participant"]) == names


@pytest.mark.parametrize("others", [0, 4])
def test_no_apoe4_effect_is_shared_where_hardly_anyone_differs(study, report, others):
    cohort = study.inputs.cohort
    cohort = replace(cohort, visits=cohort.visits.assign(apoe4=1.0 + (cohort.person_number < others)))
    results = replace(study.default, timeline=describe_course(cohort, study.default.fit))
    alike = replace(study, inputs=replace(study.inputs, cohort=cohort), default=results)
    drawn = [block for section in report.sections for block in section.blocks if isinstance(block, Picture)]
    for pages, mentioned in ((report, True), (build_report(alike, estimates(alike, []), drawn), False)):
        listings = [
            block.frame.to_string() for block in pages.sections[0].blocks if isinstance(block, Listing)
        ]
        assert ("APOE4 allele" in "".join(listings)) == mentioned
        assert pages.estimates["term"].str.contains("apoe4").any() == mentioned
        assert ("apoe4_shift" in pages.tables["posterior"]) == mentioned
        assert ("APOE4" in " ".join(pages.findings)) == mentioned


def test_years_positive_and_their_draws_agree_with_the_ages(study):
    placement = study.default.placement
    ages = placement.people.set_index("person")
    visits = placement.visits.join(ages, on="person")
    assert np.allclose(visits["years_positive_lower"], visits["age"] - visits["positivity_age_upper"])
    passed = placement.draws.set_index("person").le(ages["last_age"], axis=0).mean(axis=1)
    assert np.abs(passed - ages["chance_positive"]).mean() < 0.02


def test_every_person_is_listed_with_their_values_and_no_impossible_age(study):
    listing = participant_pages(study).sections[0].blocks[-1].frame
    assert list(listing["Participant"]) == list(study.default.people["person"])
    assert listing.iloc[:, 1].str.contains(r"\d\sat\s\d").all()
    assert listing["Age at positivity"].str.extractall(r"(\d+)")[0].astype(int).max() <= 110


def test_a_page_says_no_more_of_an_age_than_the_data_do(study):
    cases = {
        "before 53; too long ago to date": (1.0, 30, 0, 53),
        "too uncertain to date": (0.67, 58, 12, 104),
        "probably not yet": (0.3, 80, 65, 95),
        "not yet, and perhaps never": (0.01, 95, 80, 120),
        "68 (60\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}76)": (0.9, 68, 60, 76),
    }
    people = study.default.people.head(len(cases)).assign(last_age=72.0, chance_accumulating=0.8)
    people[["chance_positive", *people.filter(like="positivity_age")]] = list(cases.values())
    results = replace(study.default, placement=replace(study.default.placement, people=people))
    listing = participant_pages(replace(study, default=results)).sections[0].blocks[-1].frame
    assert list(listing["Age at positivity"]) == list(cases)


def test_changes_are_shown_in_the_markers_unit(study, report):
    checks = next(section for section in report.sections if section.title == "Checks of the fit")
    observed = checks.blocks[1].frame.set_index("Statistic")["Observed"].astype(float)
    visits = study.inputs.cohort.visits.groupby("person")["value"]
    changes = visits.diff()[visits.transform("first") < 24]
    assert observed["Spread of changes at negative values"] == pytest.approx(changes.std(), rel=0.05)


@pytest.fixture(scope="module")
def saved(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "fit"
    study.default.fit.save(folder)
    return folder


def test_one_new_person_with_one_scan_is_placed_on_a_saved_fit(saved, tmp_path):
    (tmp_path / "new.csv").write_text("id,age,centiloids\nAnn,74,61\n")
    placed = run_study(AdniSdeSettings(data=tmp_path / "new.csv", model=saved))
    (person,) = placed.placement.people.itertuples()
    assert 55 < person.positivity_age < 71
    assert 65 < person.forecast_5y < 95
    report = report_parts(placed)["report"]
    assert "withholds" in " ".join(report.findings)
    assert "%" not in " ".join(report.findings)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,age,abeta\nAnn,74,610\n", "The fit is of Amyloid PET"),
        ("id,age,value\nAnn,74,900\n", "expected -100 to 400"),
    ],
)
def test_people_on_another_scale_are_not_placed(saved, tmp_path, table, message):
    (tmp_path / "new.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        run_study(AdniSdeSettings(data=tmp_path / "new.csv", model=saved))


def test_a_fit_that_the_first_release_stored_still_places_people():
    fit = CohortFit.load(Path(__file__).parents[2] / "stored" / "format_1" / "adni_sde.cohort_fit")
    cohort, truth = simulate_cohort(people=200)
    assert all(0.89 < share < 0.99 for share in truth.share_held(describe_people(cohort, fit)).values())
    with pytest.raises(InputError, match="The fit is of csf"):
        describe_people(simulate_cohort("centiloid", people=5)[0], fit)


def test_the_pymc_model_is_the_posterior_that_was_sampled(study):
    import pymc as pm

    from alzmodels.amyloid_calcium.inference.pymc_models import INTERPRETED, CompiledModel
    from alzmodels.amyloid_calcium.progression.pymc_model import add_cohort_model

    cohort, fit = study.inputs.cohort.subsample(30, 0), study.default.fit
    priors, likelihood = fit.problem(cohort).priors, replace(fit.likelihood(cohort), pooled=False)
    with pm.Model() as model:
        add_cohort_model(cohort, fit)
    logp = pm.math.stack(model.logp(sum=False)).sum()
    function = pm.compile(
        model.value_vars, [logp, pm.pytensorf.gradient(logp, model.value_vars)], mode=INTERPRETED
    )
    gaps, for_nuts = [], CompiledModel.of(likelihood, priors)
    for scores in priors.scores(fit.posterior.thinned(3)):
        point = priors.centres + priors.scales * scores
        value, gradient = function(*np.where(priors.folded, np.log(np.abs(point)), point))
        ours, slopes = log_density(likelihood, priors, scores)
        gaps.append(value - np.log(point[priors.folded]).sum() - ours)
        assert np.allclose((gradient * priors.scales)[~priors.folded], slopes[~priors.folded], atol=1e-3)
        assert np.allclose(for_nuts(scores)[1], slopes, atol=1e-3)
    assert np.ptp(gaps) < 1e-3


def test_a_study_survives_storage(study, tmp_path):
    storage.save(study, tmp_path / "study")
    assert verdicts(storage.load(tmp_path / "study", Study)) == verdicts(study)


def test_the_papers_recipe_informs_little_and_implies_impossible_calcium(study, tmp_path):
    settings = settings_for(simulate_cohort(people=150)[0], tmp_path, method="paper")
    inputs = select_people(settings, read_inputs(settings, tmp_path))
    fit = fit_as_paper(inputs.cohort)
    paper = Study(settings, inputs, study.dynamics, None, fit)
    assert set(inputs.cohort.visits["diagnosis"]) == {"AD"}
    assert fit.posterior.converged
    assert (np.diff(fit.figure_5[0, 0, 1]) < 0).all()
    assert fit.figure_5[0, 1, 1].max() > 1e9
    report = report_parts(paper)["report"]
    assert set(report.estimates["analysis"]) == {"paper", "dynamics"}
    assert (
        "'Basal amyloid production', 'Calcium-driven production', 'Half-saturating calcium', 'Hill"
        in next(v.detail for v in report.verdicts if v.check == "The data inform the estimates")
    )
    pages = participant_pages(paper)
    assert len(pages.tables["trajectories"]) == len(inputs.cohort.visits)
    left_out = pages.sections[1].blocks[0].frame
    assert not left_out.duplicated(["Participant", "Reason"]).any()
    rows = left_out["Rows in the file"].str.split(", ").explode().astype(int)
    assert sorted(rows) == sorted(inputs.cohort.excluded["row"])


def test_dynamics_that_never_switch():
    dynamics = explore_dynamics(Rates(k1=0.02, n=1.98, m=3.98, kb=0.0021), paths=128)
    assert np.isnan(dynamics.switch_years)
    assert dynamics.passages["mean"].isna().all()
    assert dynamics.stationary.mean[0].mean() == pytest.approx(dynamics.law.moments(0)[0], rel=0.01)


@pytest.mark.parametrize(
    ("people", "changes", "message"),
    [
        (12, {}, "too few people"),
        (40, {"method": "paper"}, "holds centiloids"),
        (40, {"threshold": 980}, "centiloids"),
    ],
)
def test_what_cannot_be_fitted_is_refused(tmp_path, people, changes, message):
    settings = settings_for(simulate_cohort("centiloid", people=people)[0], tmp_path, **changes)
    with pytest.raises(InputError, match=message):
        select_people(settings, read_inputs(settings, tmp_path))


def test_column_names_without_a_table_do_not_run_the_synthetic_study():
    with pytest.raises(ValidationError, match="set `data` too"):
        AdniSdeSettings(columns={"id": "subject"})


def test_silas_own_simulation_gives_back_its_rate_and_noise(shared_data):
    """Seventy of its 200 people rise by 5 a year with no plateau, the rest stay at 0, and the noise is 7."""
    cohort = read_cohort(shared_data / "longitudinal" / "sila_simulated_centiloid.csv")
    fit = fit_cohort(cohort, SamplerOptions(draws=100, rounds=1))
    rates = describe_course(cohort, fit, threshold=21).levels["rate"]
    assert fit.model.shape == "free"
    assert rates.between(4, 6.2).all()
    in_health = fit.posterior["noise_sd"] * (1 - fit.posterior["noise_growth"] / 2)
    assert np.median(in_health) == pytest.approx(7, abs=0.8)
