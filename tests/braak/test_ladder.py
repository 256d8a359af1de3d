from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import ElasticNetCV, LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alzmodels.braak.evaluation.intervals import fit_bands
from alzmodels.braak.evaluation.sites import leave_sites_out
from alzmodels.braak.learning.glm import Blocks, Link, fit_glm
from alzmodels.braak.learning.models import TrainingRows, fit_linear
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.synthetic.braak_samples import draw_sample


def predictor(train, method="linear"):
    harmoniser = fit_harmoniser(train.features, train.covariates, method)
    models = fit_linear(TrainingRows.of(train, harmoniser, ALL, 0))
    return lambda new: models.predict(harmoniser.standardise(new.features, new.covariates), new.covariates)


def test_with_many_people_the_logistic_fit_is_maximum_likelihood():
    rng = np.random.default_rng(0)
    design = rng.standard_normal((5000, 2))
    target = 1.0 * (rng.random(5000) < expit(design @ [1.5, -1] - 1))
    plain = LogisticRegression(C=1e9).fit(design, target)

    intercept, slopes = fit_glm(design, Blocks(np.arange(2), np.full(2, 0.2)), target, Link(0, 1, True))

    np.testing.assert_allclose([intercept, *slopes], [*plain.intercept_, *plain.coef_[0]], atol=0.01)


@pytest.mark.parametrize("signal", ["global", "one"])
def test_the_ladder_beats_an_elastic_net_and_the_global_mean_on_fresh_people(realistic, signal):
    everyone, _ = realistic(signal, 5000)
    train = everyone.person < 1000
    covariates, target = pd.get_dummies(everyone.covariates).to_numpy(float), everyone.target
    peers = (
        (
            make_pipeline(StandardScaler(), ElasticNetCV(alphas=10, tol=1e-2)),
            np.c_[covariates, everyone.features],
        ),
        (LinearRegression(), np.c_[covariates, everyone.features.mean(axis=1)]),
    )

    predicted = predictor(everyone[train])(everyone[~train])

    ours = {name: r2_score(target[~train], values) for name, values in predicted.items()}
    assert ours["ridge"] > max(
        p.fit(x[train], target[train]).score(x[~train], target[~train]) for p, x in peers
    )
    assert ours["global"] > ours["covariates"] > ours["mean"]
    assert (ours["ridge"] > ours["global"] + 0.003) == (signal == "one")
    assert predicted["ridge"].max() <= 30


def test_the_same_scan_scores_lower_in_an_older_person(realistic):
    sample, _ = realistic("global", 600)
    predict = predictor(sample)

    young, old = (
        predict(replace(sample, covariates=sample.covariates.assign(age=age))) for age in (60.0, 85.0)
    )

    assert (old["ridge"] < young["ridge"]).all()


def test_repeating_each_scan_changes_no_prediction(realistic):
    sample, _ = realistic("one", 60)

    once, thrice = (predictor(rows)(sample) for rows in (sample, sample[np.tile(np.arange(60), 3)]))

    np.testing.assert_allclose(thrice["ridge"], once["ridge"], atol=0.05)


def test_intervals_hold_for_the_well_and_the_ill_alike(realistic):
    everyone, _ = realistic("global", 6000)
    predicted, target = predictor(everyone[everyone.person < 1000])(everyone)["ridge"], everyone.target

    lower, upper = fit_bands(predicted[1000:2000], target[1000:2000]).around(predicted[2000:])

    held, ill = (lower <= target[2000:]) & (target[2000:] <= upper), predicted[2000:] < 26
    assert 0.92 < held[ill].mean() < 0.98
    assert 0.92 < held[~ill].mean() < 0.98
    assert upper.max() == 30


def test_a_left_out_site_owes_nothing_to_its_outcomes_or_its_offset(realistic):
    sample, _ = realistic("global", 160)
    own = sample.site == "A"
    changed = replace(sample, features=sample.features + 0.5 * own[:, None], target=sample.target - 5 * own)

    before, after = (leave_sites_out(rows, LearningOptions()) for rows in (sample, changed))

    np.testing.assert_allclose(after.predicted["ridge"][own], before.predicted["ridge"][own])
    assert before.scores.set_index("model").at["global", "r2_gain"] > 0.05
    assert set(before.sites["site"]) == set("ABCD")


def test_a_small_site_has_no_scores_of_its_own(realistic):
    sample, _ = realistic("global", 80)

    found = leave_sites_out(
        replace(sample, site=np.where(sample.person < 3, "Z", sample.site)), LearningOptions()
    )

    assert "Z" not in set(found.sites["site"])
    assert np.isnan(found.predicted["ridge"][:3]).all()


def test_regions_do_not_overfit_a_diagnosis_that_the_global_level_nearly_settles():
    losses = []
    for seed in range(5):
        noise, ill = draw_sample(600, seed), 1.0 * (np.arange(600) % 4 > 0)
        everyone = replace(noise, features=noise.features + 1.6 * ill[:, None], target=ill)
        predicted = predictor(everyone[everyone.person < 90])(everyone[everyone.person >= 90])
        losses.append(r2_score(ill[90:], predicted["global"]) - r2_score(ill[90:], predicted["ridge"]))

    assert np.mean(losses) < 0.02


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_many_small_sites_do_not_take_the_signal_with_them(realistic, method):
    everyone, _ = realistic("global", 3000, site_sd=0)
    scattered = replace(
        everyone, covariates=everyone.covariates.assign(site=(everyone.person % 60).astype(str))
    )
    siteless, train = (
        replace(everyone, covariates=everyone.covariates.drop(columns="site")),
        everyone.person < 240,
    )

    found, best = (
        r2_score(rows.target[~train], predictor(rows[train], method)(rows[~train])["ridge"])
        for rows in (scattered, siteless)
    )

    assert found > best - 0.03


def test_amyloid_and_tau_each_have_a_global_level():
    amyloid, tau = draw_sample(400, 0), draw_sample(400, 1).features[:, :4]
    mixed = replace(amyloid, features=np.hstack([amyloid.features[:, :18], tau]), target=tau.mean(axis=1))
    apart = replace(mixed, families={"amyloid": np.arange(18), "tau": np.arange(18, 22)})

    one_level, two_levels = (
        r2_score(rows.target, predictor(rows)(rows)["global"]) for rows in (mixed, apart)
    )

    assert one_level < 0.2
    assert two_levels > 0.99
