from types import SimpleNamespace

import numpy as np
import pytest
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Lasso

from alzmodels.braak.explanation.importance import explain
from alzmodels.braak.explanation.local_surrogates import lime_weights
from alzmodels.braak.options import LearningOptions
from alzmodels.synthetic.braak_samples import PLANTED, draw_sample

QUICK = LearningOptions(folds=5, lime_repeats=1)
CURVED = SimpleNamespace(predict=lambda x: 2 * x[:, 0] - np.abs(x[:, 1]) + x[:, 2] * x[:, 3])


@pytest.mark.parametrize("lasso", [None, Lasso(alpha=0.05)])
def test_one_draw_for_all_rows_gives_limes_own_explanations(lasso):
    training, rows = np.split(np.random.default_rng(0).standard_normal((63, 6)), [60])
    selection = "lasso_path" if lasso else "none"
    explainer = LimeTabularExplainer(training, "regression", feature_selection=selection, random_state=1)

    for row, weights in zip(rows, lime_weights(CURVED, training, rows, 0, lasso), strict=True):
        plain = explainer.explain_instance(row, CURVED.predict, num_samples=20_000, model_regressor=lasso)
        expected = dict(plain.local_exp[1])
        np.testing.assert_allclose(weights, [expected.get(column, 0) for column in range(6)], atol=0.2)
        assert np.abs(weights).max() > 0.5


def test_planted_regions_lead_the_ranking_and_only_they_are_hubs():
    sample = draw_sample(500, 0)

    found = explain(sample, QUICK, predicts=True)

    planted = {sample.names[column] for column in PLANTED}
    assert set(found.ranking.table["feature"][:3]) == planted
    assert found.hubs
    assert set(found.hubs) <= planted
    assert found.ranking.zero_share == 0


def test_no_hub_is_named_in_noise_or_by_a_model_that_does_not_predict():
    assert explain(draw_sample(60, 0, r_squared=0), QUICK, predicts=True).hubs == ()
    strong = draw_sample(150, 0, planted=[4], r_squared=0.9)
    assert explain(strong, QUICK, predicts=True).hubs == ("region_4",)
    assert explain(strong, QUICK, predicts=False).hubs == ()
