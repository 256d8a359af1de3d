from dataclasses import replace

import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS

from alzmodels.braak.explanation.hubs import find_hubs
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.synthetic.braak_samples import draw_sample

OPTIONS = LearningOptions()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_planted_region_is_named_with_its_direction(realistic, sign):
    sample, planted = realistic("one", 1000, strength=0.6)

    named = find_hubs(replace(sample, target=sign * sample.target), OPTIONS).named

    assert named["feature"].tolist() == planted.regions
    assert named["probability"].item() > 0.95
    assert (sign * named[["effect_lower", "effect_upper"]] < 0).all(axis=None)


@pytest.mark.parametrize("signal", ["none", "global", "latent"])
def test_no_region_or_stage_is_named_where_none_is_special(realistic, signal):
    found = [find_hubs(realistic(signal, 300, seed)[0], OPTIONS) for seed in range(6)]

    assert sum(len(hubs.named) > 0 or hubs.stages["matters"].any() for hubs in found) <= 1
    assert 0.2 < np.mean([hubs.p_value for hubs in found]) < 0.8


def test_an_error_in_the_reference_region_makes_no_hub_even_in_a_very_large_study(realistic):
    sample, _ = realistic("latent", 6000, strength=0.8)

    assert find_hubs(sample, OPTIONS).named.empty


def test_two_regions_that_cannot_be_told_apart_are_one_set():
    sample = draw_sample(200, 0, planted=[4])
    sample.features[:, 5] = sample.features[:, 4] + 0.02 * np.random.default_rng(99).standard_normal(200)

    named = find_hubs(sample, OPTIONS).named

    assert (sorted(named["feature"]), named["set"].tolist()) == (["region_4", "region_5"], [1, 1])
    assert named["probability"].sum() == pytest.approx(1, abs=0.05)


def test_the_effect_is_the_regressions_and_repeating_the_scans_adds_no_certainty():
    sample = draw_sample(300, 0, planted=[4])
    region, level = sample.features[:, 4], sample.features.mean(axis=1)
    plain = OLS(sample.target, np.column_stack([region / region.std(), level, np.ones(300)])).fit(
        cov_type="HC2"
    )

    once, thrice = (find_hubs(rows, OPTIONS).named for rows in (sample, sample[np.tile(np.arange(300), 3)]))

    bounds = once[["effect_lower", "effect_upper"]].to_numpy()[0]
    np.testing.assert_allclose(bounds, plain.conf_int()[0], atol=0.05)
    np.testing.assert_allclose(thrice[["effect_lower", "effect_upper"]].to_numpy()[0], bounds)


def test_a_stage_is_named_when_its_regions_share_a_small_effect(realistic):
    sample, planted = realistic("none", 800)
    early = planted.suvrs[:, sample.sets["I-II"]].mean(axis=1)

    stages = find_hubs(replace(sample, target=planted.cognition - 6 * early), OPTIONS).stages.set_index("set")

    assert stages["matters"].tolist() == [True, False, False]
    assert stages.at["I-II", "effect_upper"] < 0


def test_an_effect_of_the_stated_size_is_found_in_most_studies():
    noise = [draw_sample(150, seed, r_squared=0) for seed in range(25)]
    size = find_hubs(noise[0], OPTIONS).detectable_effect

    found = [find_hubs(replace(s, target=s.target - size * s.features[:, 0]), OPTIONS).named for s in noise]

    assert 0.65 <= np.mean([named["feature"].eq("region_0").any() for named in found]) < 1


def test_a_single_feature_has_nothing_beyond_its_level():
    sample = draw_sample(50, 0, regions=1, planted=[0])

    hubs = find_hubs(replace(sample, sets={"same": np.arange(1), ALL: np.arange(1)}), OPTIONS)

    assert hubs.named.empty
    assert hubs.stages.empty
    assert np.isnan(hubs.detectable_effect)


def test_a_diagnosis_that_raises_every_region_alike_makes_no_hub(realistic):
    sample, _ = realistic("none", 600)
    ill = 1.0 * (np.arange(600) % 2)

    hubs = find_hubs(replace(sample, features=sample.features + 0.15 * ill[:, None], target=ill), OPTIONS)

    assert hubs.named.empty
