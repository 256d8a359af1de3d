import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from alzmodels.amyloid_calcium.bifurcation import fixed_points, folds, separatrix
from alzmodels.amyloid_calcium.paper.fit import PUBLISHED
from alzmodels.amyloid_calcium.rates import TABLE_1, Rates
from alzmodels.amyloid_calcium.sde.equations import drift, solve_ode
from alzmodels.amyloid_calcium.treatment import least_doses

BISTABLE = TABLE_1.changed(V2=4)
HEALTHY = (1.272179506, 45.23870056)


def test_fixed_points_and_their_eigenvalues():
    points = [*fixed_points(BISTABLE), *fixed_points(TABLE_1)]
    expected = [
        (*HEALTHY, -0.1042107386, -0.005789261375),
        (2.034244254, 74.24856566, -0.1169746944, 0.006974694397),
        (5.632986340, 2053.653716, -0.1002615913, -0.009738408682),
        (5.633154180, 2063.893722, -0.1002577683, -0.009742231732),
    ]
    assert_allclose([(*p.state, p.fast_rate, p.slow_rate) for p in points], expected, rtol=1e-9)
    assert [point.stable for point in points] == [True, False, True, True]


@pytest.mark.parametrize(
    ("rates", "control", "values"),
    [
        (TABLE_1, "V2", [4.519332647, -117.9517715]),
        (TABLE_1, "V1", [0.005207758835, -0.009763631798]),
        (BISTABLE, "V1", [0.007876333395]),
        (TABLE_1, "k1", [0.0107659327, 0.01490796835]),
        (TABLE_1, "kb", [0.1488755412, 0.04049078043]),
        (TABLE_1, "Va", [0.04451761461, 0.030899778]),
    ],
)
def test_folds(rates, control, values):
    found = folds(rates, control)
    assert len(found) == 2
    assert_allclose([fold.value for fold in found][: len(values)], values, rtol=1e-8)


@pytest.mark.parametrize(
    ("start", "years", "amyloid", "calcium"),
    [
        (
            (0, 0),
            [10, 100, 500, 1000, 2000],
            [0.07542135404, 0.8389100918, 1.697614378, 4.407332383, 5.633078823],
            [31.60603783, 50.75367414, 66.15924670, 729.5704698, 2063.774329],
        ),
        (
            HEALTHY,
            [10, 100, 500, 1000, 2000],
            [1.280958030, 1.447366469, 1.997549513, 5.462826155, 5.633144133],
            [51.60106251, 58.38800894, 80.62217865, 1807.562457, 2063.877803],
        ),
        ((400, 0), [2, 30], [392.1913468, 297.7916653], [8.912740271e9, 2.171716036e10]),
    ],
)
def test_the_ode_against_reference_values(start, years, amyloid, calcium):
    assert_allclose(solve_ode(TABLE_1, start, years), [amyloid, calcium], rtol=1e-7)


@given(n=st.floats(1, 4), m=st.floats(1, 5), influx=st.floats(0.5, 8))
def test_fixed_points_with_real_exponents_are_at_rest_and_alternate(n, m, influx):
    rates = Rates(n=n, m=m, V2=influx)
    points = fixed_points(rates)
    assert [point.stable for point in points] in ([True], [True, False, True])
    assert_allclose([drift(point.state, rates) for point in points], 0, atol=1e-9)


def test_the_separatrix_divides_the_basins():
    border = separatrix(BISTABLE)
    for calcium in (10, 300, 2000):
        amyloid = np.interp(calcium, border[1], border[0])
        ends = [solve_ode(BISTABLE, (amyloid * side, calcium), [6000])[0, 0] for side in (0.99, 1.01)]
        assert_allclose(ends, [1.2722, 5.6330], atol=1e-3)
    assert separatrix(TABLE_1).size == 0


def test_the_published_estimates_have_no_disease_state():
    (only,) = fixed_points(Rates(**PUBLISHED))
    assert_allclose(only.state, (0.6689105, 50.39822), rtol=1e-6)


def test_the_least_doses_reverse_the_switch_and_smaller_ones_do_not():
    alone, restored = least_doses(TABLE_1), least_doses(BISTABLE)
    assert np.isnan([alone["lower_calcium_entry"], alone["remove_amyloid"], restored["remove_calcium"]]).all()
    amyloid, calcium = fixed_points(BISTABLE)[-1].state
    for factor, recovers in ((0.98, False), (1.02, True)):
        cleared = TABLE_1.changed(k1=0.01 * (1 + factor * alone["raise_amyloid_clearance"]))
        assert (solve_ode(cleared, (amyloid, calcium), [9000])[0, 0] < 2) == recovers
        start = amyloid * (1 - factor * restored["remove_amyloid"]), calcium
        assert (solve_ode(BISTABLE, start, [9000])[0, 0] < 2) == recovers
