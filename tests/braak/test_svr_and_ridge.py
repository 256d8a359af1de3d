import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from alzmodels.braak.learning import ridge
from alzmodels.braak.learning.svr import FULL_GRID, PRUNED_GRID, Grid, fit_svr, search_grid
from alzmodels.braak.preparation.sample import split_people
from alzmodels.synthetic.braak_samples import draw_sample
from benchmarks.braak_plain import search_svr


def grid_errors(*arguments):
    return search_grid(*arguments)[0]


def problem(seed, regions=22, people=30):
    sample = draw_sample(people, seed, regions=regions, planted=[0, 1])
    return sample.features, sample.target, split_people(sample.person, 5, np.random.default_rng(seed))


@pytest.mark.parametrize(("seed", "regions"), [(0, 22), (1, 3)])
def test_the_search_picks_what_grid_search_picks(seed, regions):
    grid = Grid(FULL_GRID.costs[:16:2], FULL_GRID.gammas[::6], FULL_GRID.epsilons[1::6], patience=20)
    features, target, held_out = problem(seed, regions)
    plain = search_svr(features, target, held_out, grid)

    errors = grid_errors(features, target, held_out, grid)
    model, inner = fit_svr(features, target, held_out, grid)

    np.testing.assert_allclose(errors.ravel(), -plain.cv_results_["mean_test_score"], atol=0.01)
    assert {"C": model.cost, "epsilon": model.epsilon, "gamma": model.gamma} == plain.best_params_
    fresh = problem(9, regions)[0]
    np.testing.assert_allclose(model.predict(fresh), plain.predict(fresh), atol=1e-9)
    without_first = SVR(**plain.best_params_).fit(features[~held_out[0]], target[~held_out[0]])
    np.testing.assert_allclose(
        inner[0] + without_first.intercept_, without_first.predict(features), atol=0.02
    )


def test_the_full_grid_is_the_papers():
    errors = grid_errors(*problem(0), FULL_GRID)

    assert errors.shape == (20, 8, 15)
    assert np.isfinite(errors).all()


def test_a_pruned_path_ends_three_steps_after_its_best():
    errors = grid_errors(*problem(0), PRUNED_GRID)

    np.testing.assert_array_equal(np.isfinite(errors).sum(axis=0), np.minimum(errors.argmin(axis=0) + 4, 20))


def test_repeated_rows_and_a_target_inside_the_tube_are_solved():
    features, target, held_out = problem(3)
    features[15:] = features[:15]
    grid = Grid(np.array([4.0]), np.array([0.1]), np.array([0.5, 100]), patience=20)

    expected = -search_svr(features, target, held_out, grid).cv_results_["mean_test_score"]
    np.testing.assert_allclose(grid_errors(features, target, held_out, grid).ravel(), expected, atol=0.01)
    flat, _ = fit_svr(features, target, held_out, Grid(grid.costs, grid.gammas, grid.epsilons[1:], 20))
    np.testing.assert_allclose(
        flat.predict(features), SVR(epsilon=100).fit(features, target).predict(features)
    )


@pytest.mark.parametrize("regions", [4, 60])
def test_without_single_effects_ridge_is_scikit_learns_averaged_by_the_evidence(regions):
    features, target, _ = problem(4, regions)
    target = target - target.mean()
    slopes, evidence = [], []
    for ratio in ridge._DENSE_SHARES / regions:
        shape = np.eye(30) + ratio * features @ features.T
        noise = target @ np.linalg.solve(shape, target) / 30
        evidence.append(stats.multivariate_normal(cov=noise * shape).logpdf(target))
        slopes.append(Ridge(1 / (ratio or 1e-30), fit_intercept=False).fit(features, target).coef_)

    found = ridge.fit_ridge(features, target, 30, effects=0)

    np.testing.assert_allclose(
        found.slopes, softmax(evidence + np.log(ridge._DENSE_PRIOR)) @ slopes, atol=1e-8
    )


def test_a_few_large_effects_are_not_shrunk_with_the_many_that_are_nothing():
    rng = np.random.default_rng(0)
    features, truth = rng.standard_normal((200, 300)), np.r_[1.0, -0.7, np.zeros(298)]

    found = ridge.fit_ridge(features, features @ truth + rng.standard_normal(200), 200)

    np.testing.assert_allclose(found.slopes, truth, atol=0.15)
