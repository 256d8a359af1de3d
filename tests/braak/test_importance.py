from types import SimpleNamespace

import numpy as np
import pytest
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Lasso

from alzmodels.braak.explanation.hubs import find_hubs
from alzmodels.braak.explanation.importance import explain
from alzmodels.braak.explanation.local_surrogates import lime_weights
from alzmodels.braak.learning.network import Networks
from alzmodels.braak.options import LearningOptions
from alzmodels.synthetic.braak_samples import PLANTED, draw_sample

QUICK = LearningOptions(folds=3, lime_repeats=1)
CURVED = SimpleNamespace(predict=lambda x: 2 * x[:, 0] - np.abs(x[:, 1]) + x[:, 2] * x[:, 3])


@pytest.mark.parametrize("lasso", [None, Lasso(alpha=0.05)])
def test_one_draw_for_all_rows_gives_limes_own_explanations(lasso):
    training, rows = np.split(np.random.default_rng(0).standard_normal((62, 6)), [60])
    selection = "lasso_path" if lasso else "none"
    explainer = LimeTabularExplainer(training, "regression", feature_selection=selection, random_state=1)

    for row, weights in zip(rows, lime_weights(CURVED, training, rows, 0, lasso), strict=True):
        plain = explainer.explain_instance(row, CURVED.predict, num_samples=20_000, model_regressor=lasso)
        expected = dict(plain.local_exp[1])
        np.testing.assert_allclose(weights, [expected.get(column, 0) for column in range(6)], atol=0.2)
        assert np.abs(weights).max() > 0.5


def test_planted_regions_lead_the_ranking_and_only_they_are_hubs():
    sample = draw_sample(500, 0)

    found = explain(sample, QUICK, find_hubs(sample, QUICK))

    planted = {sample.names[column] for column in PLANTED}
    assert set(found.ranking.table["feature"][:3]) == planted
    assert set(found.hubs) == planted
    assert found.ranking.zero_share == 0


def test_swapping_a_feature_in_the_first_layer_is_swapping_it_in_the_input():
    rng = np.random.default_rng(0)
    networks, (own, others) = Networks.start(2, 7, rng), rng.standard_normal((2, 9, 5))
    networks.weights[:] *= 3

    swapped = networks.predict_swapped(own, others)

    for column in range(5):
        plain = networks.predict(np.where(np.arange(5) == column, others, own)).mean(axis=0)
        np.testing.assert_allclose(swapped[:, column], plain, rtol=1e-4, atol=1e-6)
    assert swapped.std(axis=1).min() > 1e-3
