import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVR

from alzmodels.braak.learning.ridge import PENALTIES, fit_ridge
from alzmodels.braak.learning.svr import FULL_GRID, PRUNED_GRID, Grid, fit_svr, grid_errors
from alzmodels.braak.preparation.sample import split_people
from alzmodels.synthetic.braak_samples import draw_sample
from benchmarks.braak_plain import search_svr


def problem(seed, regions=22, people=30):
    sample = draw_sample(people, seed, regions=regions, planted=[0, 1])
    return sample.features, sample.target, split_people(sample.person, 5, np.random.default_rng(seed))


@pytest.mark.parametrize(("seed", "regions"), [(0, 22), (1, 3)])
def test_the_search_picks_what_grid_search_picks(seed, regions):
    grid = Grid(FULL_GRID.costs[:16], FULL_GRID.gammas[::4], FULL_GRID.epsilons[1::6], patience=20)
    features, target, held_out = problem(seed, regions)
    plain = search_svr(features, target, held_out, grid)

    errors, model = grid_errors(features, target, held_out, grid), fit_svr(features, target, held_out, grid)

    np.testing.assert_allclose(errors.ravel(), -plain.cv_results_["mean_test_score"], atol=0.01)
    assert {"C": model.cost, "epsilon": model.epsilon, "gamma": model.gamma} == plain.best_params_
    fresh = problem(9, regions)[0]
    np.testing.assert_allclose(model.predict(fresh), plain.predict(fresh), atol=1e-9)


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
    flat = fit_svr(features, target, held_out, Grid(grid.costs, grid.gammas, grid.epsilons[1:], 20))
    np.testing.assert_allclose(
        flat.predict(features), SVR(epsilon=100).fit(features, target).predict(features)
    )


@pytest.mark.parametrize("regions", [4, 60])
def test_ridge_matches_scikit_learn(regions):
    features, target, held_out = problem(4, regions)
    folds = PredefinedSplit(held_out.argmax(axis=0))
    plain = GridSearchCV(Ridge(), {"alpha": PENALTIES}, scoring="neg_mean_squared_error", cv=folds)

    expected = plain.fit(features, target).predict(features)
    np.testing.assert_allclose(fit_ridge(features, target, held_out).predict(features), expected)
