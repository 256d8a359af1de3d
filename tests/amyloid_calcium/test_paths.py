import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from alzmodels.amyloid_calcium.ensembles import run_ensemble
from alzmodels.amyloid_calcium.rates import TABLE_1, Rates
from alzmodels.amyloid_calcium.sde.densities import mean_passage_years, stationary_law
from alzmodels.amyloid_calcium.sde.equations import drift, solve_ode
from alzmodels.amyloid_calcium.sde.paths import simulate
from alzmodels.amyloid_calcium.sde.paths_kernel import LANES, LARGEST_NORMAL, new_block, normal_draws
from alzmodels.errors import InputError

HEALTHY = (1.272179506, 45.23870056)


@pytest.fixture(scope="module")
def draws():
    return normal_draws(new_block(), 0, 8000)


@pytest.mark.parametrize("stream", [0, 1])
def test_the_random_numbers_are_normal_into_the_tails(draws, stream):
    z = draws[stream].ravel()
    assert stats.kstest(z, "norm").pvalue > 0.001
    assert stats.jarque_bera(z).pvalue > 0.001
    for cut in (3, 4):
        assert stats.binomtest(int(np.sum(np.abs(z) > cut)), z.size, 2 * stats.norm.sf(cut)).pvalue > 0.001
    assert np.abs(z).max() < LARGEST_NORMAL


def test_the_random_numbers_are_independent(draws):
    pairs = {
        "species": (draws[0], draws[1]),
        "steps": (draws[:, 1:], draws[:, :-1]),
        "distant steps": (draws[:, 64:], draws[:, :-64]),
        "paths": (draws[..., 1:], draws[..., :-1]),
        "seeds": (draws, normal_draws(new_block(), 1, 8000)),
    }
    edges = stats.norm.ppf(np.arange(1, 8) / 8)
    for name, pair in pairs.items():
        row, column = (np.searchsorted(edges, z.ravel()) for z in pair)
        assert stats.chi2_contingency(np.bincount(8 * row + column).reshape(8, 8)).pvalue > 0.001, name
    between_paths = np.corrcoef(draws[0].T)[np.triu_indices(LANES, 1)] * np.sqrt(draws.shape[1])
    assert stats.kstest(between_paths, "norm").pvalue > 0.001


def test_blocks_of_paths_do_not_repeat():
    ends = simulate(TABLE_1, HEALTHY, [5], paths=20 * LANES, seed=0).amyloid
    assert np.unique(ends).size == ends.size


@pytest.mark.parametrize("rates", [TABLE_1, Rates(n=1.98, m=3.7), Rates(n=3, m=1)])
def test_the_kernel_is_euler_maruyama(draws, rates):
    state, dt = np.outer(HEALTHY, np.ones(LANES)), 0.25
    for step in range(2000):
        noise = np.array([[rates.s1], [rates.sigma2]]) * state * np.sqrt(dt) * draws[:, step]
        state = state + drift(state, rates) * dt + noise
    paths = simulate(rates, HEALTHY, [100, 500], paths=LANES, seed=0, dt_years=dt)
    assert_allclose([paths.amyloid[:, 1], paths.calcium[:, 1]], state, rtol=1e-7)


def order(steps, errors):
    return np.polyfit(np.log(steps), np.log(errors), 1)[0]


def test_the_strong_order_is_one_half(draws):
    rates, steps, errors = Rates(V1=0, Va=0, s1=0.3), 2.0 ** -np.arange(3, 11), []
    for dt in steps:
        motion = np.sqrt(dt) * draws[0, : round(4 / dt)].sum(axis=0)
        exact = np.exp(-(rates.k1 + rates.s1**2 / 2) * 4 + rates.s1 * motion)
        errors.append(
            np.abs(
                simulate(rates, (1, 50), [4], paths=LANES, seed=0, dt_years=dt).amyloid[:, 0] - exact
            ).mean()
        )
    assert order(steps, errors) == pytest.approx(0.5, abs=0.06)


def test_the_drift_converges_at_order_one():
    quiet, steps = TABLE_1.changed(s1=0, sigma2=0), [1, 0.5, 0.25, 0.125]
    ends = np.array(
        [simulate(quiet, HEALTHY, [750], paths=1, seed=0, dt_years=dt).amyloid.item() for dt in steps]
    )
    assert order(steps, np.abs(ends - solve_ode(quiet, HEALTHY, [750])[0])) == pytest.approx(1, abs=0.02)


def test_with_amyloid_frozen_calcium_is_inverse_gamma():
    frozen = Rates(V1=0.01, Va=0, s1=0)
    calcium = simulate(frozen, (1, 52), [120], paths=60_000, seed=0, dt_years=0.04).calcium[:, 0]
    assert stats.kstest(calcium, stats.invgamma(21, scale=1040).cdf).pvalue > 0.001
    assert_allclose(
        np.quantile(calcium, [0.025, 0.5, 0.975]), [33.66962174, 50.3202504, 80.00411723], rtol=0.01
    )
    mean, sd, skewness = stationary_law(frozen.changed(s1=1e-3), cells=201).moments(1)
    assert_allclose([mean, sd**2, skewness], [52, 142.3157895, 0.9686442097], rtol=0.03)


@pytest.mark.parametrize(
    ("influx", "mean", "span", "paths"), [(4, 5010, 70_000, 2048), (5, 766.3, 7000, 8192)]
)
def test_the_mean_first_passage_time(influx, mean, span, paths):
    rates = TABLE_1.changed(V2=influx)
    years = run_ensemble(rates, HEALTHY, [span], paths=paths, seed=0, dt_years=0.2).passage_years
    assert years.mean() == pytest.approx(mean, abs=3.3 * stats.sem(years))
    assert mean_passage_years(rates, HEALTHY) == pytest.approx(mean, rel=1e-3)


def test_the_stationary_law_by_theory_and_by_simulation():
    law, bistable = stationary_law(TABLE_1), stationary_law(TABLE_1.changed(V2=4))
    assert_allclose([*law.moments(0)[:2], law.moments(1)[0]], [5.6145, 0.814, 2309], rtol=0.007)
    assert_allclose([*law.modes(), *bistable.modes()], [5.4, 1.2, 5.4], rtol=0.025)
    ensemble = run_ensemble(TABLE_1, (5.6, 2000), [1000], paths=16_384, seed=0)
    assert_allclose([ensemble.mean[0, 0], ensemble.sd[0, 0]], law.moments(0)[:2], atol=0.025)
    assert law.chance_below(ensemble.quantile(0.1)[0, 0]) == pytest.approx(0.1, abs=0.01)


def test_each_path_has_its_own_rates_times_and_trigger():
    quiet, times = TABLE_1.changed(s1=0, sigma2=0), [[50, 400], [300, 900]]
    paths = simulate(
        quiet, HEALTHY, times, paths=2, seed=0, per_path={"k1": [0.012, 0.01]}, trigger=([0, 300], 4)
    )
    assert_allclose(paths.amyloid[0], solve_ode(quiet.changed(k1=0.012), HEALTHY, times[0])[0], rtol=1e-3)
    assert_allclose(paths.amyloid[1], [HEALTHY[0], solve_ode(quiet, HEALTHY, [600])[0, 0]], rtol=1e-3)


def test_concentrations_stay_positive_under_loud_noise_and_a_long_step():
    paths = simulate(Rates(s1=0.5, sigma2=2), HEALTHY, np.arange(1, 50), paths=256, seed=0, dt_years=1)
    assert min(paths.amyloid.min(), paths.calcium.min()) > 0


def test_overflow_and_nonsense_are_refused():
    with pytest.raises(FloatingPointError):
        simulate(Rates(m=11.5), (1e30, 0), [1], paths=1, seed=0)
    for start, years in (((-1, 0), [1]), (HEALTHY, [2, 1]), ((np.nan, 0), [1])):
        with pytest.raises(InputError):
            simulate(TABLE_1, start, years, paths=1, seed=0)


def test_an_ensemble_is_the_same_on_any_mapper_and_keeps_only_summaries():
    def run(paths, mapper=map):
        return run_ensemble(
            TABLE_1, HEALTHY, np.arange(1, 101), paths=paths, seed=3, dt_years=1, mapper=mapper
        )

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(run(3000, pool.map).mean, run(3000).mean)
    peaks = []
    for paths in (3000, 30_000):
        tracemalloc.start()
        run(paths)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
