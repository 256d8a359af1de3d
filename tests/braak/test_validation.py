from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import score_models, shuffled_targets
from alzmodels.braak.evaluation.validation import cross_validate, outer_folds
from alzmodels.braak.learning.models import MODELS
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.sample import split_people
from alzmodels.synthetic.braak_samples import draw_sample

QUICK = LearningOptions(folds=4)


def scores_of(sample, options=QUICK):
    return score_models(sample, cross_validate(sample, options), options).set_index("model").loc[list(MODELS)]


@given(person=st.lists(st.integers(0, 30), min_size=5), seed=st.integers(0, 99))
def test_nobody_is_on_both_sides_of_a_fold(person, seed):
    person = np.array(person)

    held_out = split_people(person, 5, np.random.default_rng(seed))

    assert (held_out.sum(axis=0) == 1).all()
    assert all(set(person[test]).isdisjoint(person[~test]) for test in held_out)


def test_a_prediction_owes_nothing_to_the_other_rows_of_its_fold_or_to_its_own_outcome():
    sample, options = draw_sample(40, 0, confounded=True), LearningOptions(folds=4, harmonisation="combat")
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

    assert (scores_of(sample)["rho_lower"] < 0).all()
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


def test_the_permutation_test_reruns_the_whole_procedure():
    scores = scores_of(draw_sample(60, 1, r_squared=0.8), LearningOptions(folds=3, permutations=19))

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
        (x, y), lambda a, b: stats.spearmanr(a, b).statistic, paired=True, n_resamples=999, rng=0
    )
    assert once.value == pytest.approx(stats.spearmanr(x, y).statistic)
    assert (once.lower, once.upper) == pytest.approx(tuple(plain.confidence_interval), abs=0.04)
    assert (thrice.lower, thrice.upper) == pytest.approx((once.lower, once.upper))


def test_a_constant_prediction_has_no_correlation():
    bootstrap, flat, target = Bootstrap(np.arange(30), 0), np.ones(30), np.arange(30.0)

    assert bootstrap.spearman(flat, target).value == 0
    assert bootstrap.partial_spearman(flat, target, pd.DataFrame(index=range(30))).p_value == 0.5
