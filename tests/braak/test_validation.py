from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics
from statsmodels.discrete.discrete_model import Logit

from alzmodels.braak.evaluation import resampling
from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import accuracy, calibration, score_models, shuffled_targets
from alzmodels.braak.evaluation.validation import cross_validate, outer_folds
from alzmodels.braak.learning import training
from alzmodels.braak.learning.models import MODELS
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.sample import split_people
from alzmodels.synthetic.braak_samples import draw_sample

QUICK = LearningOptions(folds=3)


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(resampling, "RESAMPLES", 400)


def scores_of(sample, options=QUICK):
    return score_models(sample, cross_validate(sample, options), options).set_index("model").loc[list(MODELS)]


@settings(max_examples=25)
@given(person=st.lists(st.integers(0, 30), min_size=5), seed=st.integers(0, 99))
def test_nobody_is_on_both_sides_of_a_fold(person, seed):
    person = np.array(person)

    held_out = split_people(person, 5, np.random.default_rng(seed))

    assert (held_out.sum(axis=0) == 1).all()
    assert all(set(person[test]).isdisjoint(person[~test]) for test in held_out)


def test_a_prediction_owes_nothing_to_the_other_rows_of_its_fold_or_to_its_own_outcome():
    sample, options = draw_sample(40, 0, confounded=True), LearningOptions(folds=3, harmonisation="combat")
    watched, *others = np.flatnonzero(outer_folds(sample, options)[0])
    features, target = sample.features.copy(), sample.target.copy()
    features[others] += 5
    target[[watched, *others]] = 0

    before = cross_validate(sample, options)[ALL].predicted
    after = cross_validate(replace(sample, features=features, target=target), options)[ALL].predicted

    for model in before:
        assert after[model][watched] == pytest.approx(before[model][watched], abs=1e-9)


def test_every_model_finds_a_planted_signal_whatever_the_outcomes_unit():
    sample = draw_sample(100, 0)

    scores, scaled = scores_of(sample), scores_of(replace(sample, target=sample.target * 2.0**-30))

    assert scores["predicts"].all()
    assert (scores["rho"] > 0.5).all()
    np.testing.assert_allclose(scaled[["rho", "mae"]], scores[["rho", "mae"]] * [1, 2.0**-30])


def test_an_outcome_of_site_and_age_alone_is_not_predicted():
    sample = draw_sample(300, 0, confounded=True)

    scores = scores_of(sample)

    assert (scores[["rho_lower", "gain_over_mean_lower", "r2_gain_lower"]] < 1e-9).all(axis=None)
    assert (scores["r2"] > 0.5).all()  # the covariates are in the whole prediction
    assert scores_of(replace(sample, covariates=sample.covariates[[]]))["predicts"].all()


def test_repeated_scans_of_noise_are_not_predicted():
    twice = draw_sample(50, 0, r_squared=0)[np.repeat(np.arange(50), 3)]

    assert not scores_of(twice)["predicts"].any()
    assert scores_of(replace(twice, person=np.arange(150))).at["svr", "predicts"]


def test_diagnosis_does_not_pass_for_prediction_where_groups_are_pooled():
    noise, ill = draw_sample(120, 0, r_squared=0), np.arange(120) % 2
    pooled = replace(
        noise,
        features=noise.features + 2 * ill[:, None],
        target=noise.target - 8 * ill,
        group=ill.astype(str),
    )

    scores = scores_of(pooled)

    assert (scores["rho_lower"] > 0).all()
    assert not scores["predicts"].any()


def test_the_permutation_test_reruns_the_whole_procedure(monkeypatch):
    monkeypatch.setattr(training, "RECIPE_MIN_STEPS", 20)
    scores = scores_of(draw_sample(40, 1, r_squared=0.8), LearningOptions(folds=3, permutations=19))

    assert scores["permutation_p"].tolist() == [0.05] * 3


def test_shuffling_keeps_each_persons_scans_together_and_the_tie_to_site():
    sample = draw_sample(200, 0, confounded=True)
    (shuffled,) = shuffled_targets(sample, 1, seed=0)
    assert stats.spearmanr(shuffled, sample.covariates["age"]).statistic < -0.3

    repeated = draw_sample(30, 0)[np.r_[0:30, 0:15]]
    (shuffled,) = shuffled_targets(repeated, 1, seed=0)
    np.testing.assert_allclose(shuffled[:15], shuffled[30:])
    assert not np.allclose(shuffled, repeated.target)


def test_the_bootstrap_agrees_with_scipy_and_counts_people_not_scans():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(80)
    y = np.round(x + rng.standard_t(2, 80))

    once = Bootstrap(np.arange(80), 0, widening=1).spearman(x, y)
    thrice = Bootstrap(np.tile(np.arange(80), 3), 0, widening=1).spearman(np.tile(x, 3), np.tile(y, 3))

    plain = stats.bootstrap(
        (x, y),
        lambda a, b, axis: stats.spearmanrho(a, b, axis=axis).statistic,
        paired=True,
        n_resamples=999,
        rng=0,
    )
    assert once.value == pytest.approx(stats.spearmanr(x, y).statistic)
    assert (once.lower, once.upper) == pytest.approx(tuple(plain.confidence_interval), abs=0.04)
    assert (thrice.lower, thrice.upper) == pytest.approx((once.lower, once.upper))


def test_a_constant_prediction_has_no_correlation():
    bootstrap, flat, target = Bootstrap(np.arange(30), 0), np.ones(30), np.arange(30.0)

    assert bootstrap.spearman(flat, target).value == 0
    assert bootstrap.partial_spearman(flat, target, pd.DataFrame(index=range(30))).p_value == 0.5


def test_a_skewed_outcome_of_noise_gives_no_gain_to_models_that_fit_the_median():
    sample = replace(draw_sample(300, 0), target=np.random.default_rng(99).lognormal(size=300))
    validations = cross_validate(sample, QUICK)

    scores = score_models(sample, validations, QUICK)

    assert not (scores[["gain_over_mean_lower", "gain_over_ridge_lower"]] > 0).any(axis=None)
    for model in MODELS:
        assert validations[ALL].predicted[model].mean() == pytest.approx(sample.target.mean(), rel=0.05)


def test_complexity_earns_something_where_regions_interact():
    sample = draw_sample(150, 0)
    first, second = sample.features[:, :2].T
    curved = replace(sample, target=(first - second) ** 2, sets={ALL: np.arange(3)})

    scores = scores_of(curved)

    assert (scores.loc[["svr", "ann"], "gain_over_ridge_lower"] > 0).all()


def test_a_diagnosis_is_predicted_though_it_is_also_the_group():
    noise, ill = draw_sample(90, 0), np.arange(90) % 2
    sample = replace(
        noise, features=noise.features + 2 * ill[:, None], target=1.0 * ill, group=ill.astype(str)
    )

    scores = scores_of(sample)

    assert scores["predicts"].all()
    assert (scores["auc_lower"] > 0.85).all()
    assert (outer_folds(sample, QUICK) @ ill).tolist() == [15, 15, 15]


def test_accuracy_and_calibration_have_their_textbook_values():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1, 1.5, 1000).round(1)
    target, bootstrap = 1.0 * (rng.random(1000) < special.expit(log_odds)), Bootstrap(np.arange(1000), 0, 1)
    too_sure = special.expit(2 * log_odds)

    scores = accuracy({"model": too_sure}, target, bootstrap, two_valued=True)[0]["model"]
    slopes = calibration(too_sure, target, bootstrap, two_valued=True)
    straight = calibration(log_odds, 3 * log_odds + 1, bootstrap, two_valued=False)

    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(target, too_sure))
    assert scores["r2"] == pytest.approx(metrics.r2_score(target, too_sure))
    assert scores["rmse"] ** 2 == pytest.approx(metrics.brier_score_loss(target, too_sure))
    plain = Logit(target, np.c_[np.ones(1000), 2 * log_odds]).fit(disp=False)
    bounds = [slopes[f"calibration_slope_{end}"] for end in ("lower", "upper")]
    np.testing.assert_allclose(bounds, plain.conf_int()[1], atol=0.01)
    assert straight["calibration_slope"] == pytest.approx(3)


def test_intervals_of_scores_lean_away_from_perfection_and_never_have_no_width():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(30), 0)
    signal, ill = rng.standard_normal(30), 1.0 * (np.arange(30) < 10)

    fair = accuracy({"a": signal}, signal + rng.standard_t(3, 30), bootstrap, two_valued=False)[0]["a"]
    perfect = accuracy({"a": 0.1 + 0.8 * ill}, ill, bootstrap, two_valued=True)[0]["a"]

    assert (1 - fair["r2_lower"]) * (1 - fair["r2_upper"]) == pytest.approx((1 - fair["r2"]) ** 2)
    assert fair["r2_lower"] < fair["r2"] < fair["r2_upper"] < 1
    assert perfect["auc"] == pytest.approx(1) and perfect["auc_lower"] ** 10 == pytest.approx(0.025)
