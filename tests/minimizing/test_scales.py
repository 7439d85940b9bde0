"""Bounds that stand for infinity and starts that stand for 0, beside those that only come in odd units."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen

from gradswarm import Swarm, minimize
from tests.minimizing.functions import Recorded, bowl, rastrigin, summary

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:(scipy|numpy|tests)")


@pytest.mark.parametrize("far", [1e6, 1e10, 1e20, 1e100, sys.float_info.max])
@pytest.mark.parametrize("x0, side", [(None, -1), ([0, 0, 0], -1), ([2, 2, 2], 0)])
@pytest.mark.parametrize("fun", [rosen, rastrigin])
def test_a_bound_that_stands_for_infinity_hides_no_minimum(fun, x0, side, far):
    result = minimize(recorded := Recorded(fun), x0, bounds=[(side * far, far)] * 3, rng=0)
    assert result.success and result.fun < 1e-9
    assert side * far <= np.min(recorded.points) and np.max(recorded.points) <= far


def test_such_bounds_work_with_constraints_and_integers():
    ball = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    assert_allclose(minimize(sum, bounds=[(-1e20, 1e20)] * 3, constraints=ball, rng=0).fun, -(3**0.5), rtol=1e-6)
    result = minimize(lambda x: bowl(x - 1234), bounds=[(-1e9, 1e9)] * 2, integrality=[1, 0], rng=0)
    assert_allclose(result.x, [1235, 1234.7])


@pytest.mark.parametrize("x0, bounds", [([6e-17, 1], None), ([1e-30, -1e-300], None), (None, [(2e-16, None)] * 2)])
def test_a_start_that_stands_for_zero_does_not_freeze_its_variable(x0, bounds):
    assert_allclose(minimize(bowl, x0, bounds=bounds, rng=0).x, 0.7, atol=1e-6)


@pytest.mark.parametrize("unit", [1e9, 1e32])
@pytest.mark.parametrize("x0", [None, [0, 0]])
def test_a_box_that_is_wide_only_in_its_units_is_searched_whole(unit, x0):
    def schwefel(x):  # 0 at the origin, and least near a corner
        return -np.sum(x / unit * np.sin(np.sqrt(np.abs(x / unit))))

    assert_allclose(minimize(schwefel, x0, bounds=[(-500 * unit, 500 * unit)] * 2, rng=0).x / unit, 420.9687, rtol=1e-5)


def test_a_start_that_is_small_only_in_its_units_keeps_its_scale():
    result = minimize(recorded := Recorded(lambda x: rastrigin(x / 1e-15)), [3e-15] * 2, rng=0)
    assert result.fun < 1e-9 and np.max(np.abs(recorded.points)) < 1e-6


def test_a_far_bound_that_holds_the_minimum_is_reached():
    assert minimize(lambda x: -x.sum(), bounds=[(0, 1e20)] * 2, rng=0).x.tolist() == [1e20, 1e20]


@pytest.mark.parametrize("first", [1, 7, 60])
def test_a_run_resumes_exactly_during_the_check_and_after_it(first, tmp_path):
    settings = {"bounds": [(-1e10, 1e10)] * 2, "rng": 0}
    minimize(rosen, max_evals=first, checkpoint=tmp_path / "run", **settings)
    assert summary(minimize(rosen, checkpoint=tmp_path / "run", **settings)) == summary(minimize(rosen, **settings))


def test_a_swarm_that_is_saved_at_each_step_runs_alike(tmp_path):
    settings = {"bounds": [(-1e10, 1e10)] * 2, "rng": 0, "max_evals": 60}
    swarm = Swarm(**settings)
    while not swarm.done:
        values = [rosen(x) for x in swarm.ask()]
        swarm.save(tmp_path / "swarm")
        swarm = Swarm.load(tmp_path / "swarm")
        swarm.tell(values)
    assert summary(swarm.result()) == summary(minimize(rosen, **settings))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("with_gradient", [False, True])
def test_a_variable_that_acts_through_its_decade_is_searched_in_its_logarithm(seed, with_gradient):
    best = 10 ** np.random.default_rng(seed).uniform(-10, 4, 4)
    jac = (lambda x: 2 * np.log(x / best) / x) if with_gradient else None
    fun = Recorded(lambda x: np.sum(np.log(x / best) ** 2))
    result = minimize(fun, jac=jac, bounds=[(1e-12, 1e6)] * 4, target=1e-10, max_evals=150, rng=seed)
    assert result.success and np.min(fun.points) >= 1e-12 and np.max(fun.points) <= 1e6


@pytest.mark.parametrize("lower", [1e-3, 1e-9])
def test_a_lower_bound_that_only_means_positive_leaves_the_search_linear(lower):
    result = minimize(fun := Recorded(lambda x: rastrigin(x - 6)), bounds=[(lower, 10)] * 3, rng=0)
    points = np.array(fun.points)  # the bound itself, and differences taken there, count for neither scale
    assert result.fun < 1e-9 and np.mean((points > lower + 2e-4) & (points < 5e-3)) < 0.025


def test_what_the_function_does_at_infeasible_points_does_not_call_for_a_logarithm():
    fun = Recorded(lambda x: np.sum(1 / x + np.sin(5 * x)))
    minimize(fun, bounds=[(1e-6, 10)] * 2, constraints={"type": "ineq", "fun": lambda x: x - 1}, rng=0)
    assert np.mean(np.array(fun.points) < 0.1) < 0.2  # in the logarithm, 71% of the box lies there


def test_a_logarithmic_variable_reaches_its_bound_and_has_its_gradient():
    result = minimize(lambda x: np.log(x[0]) + np.log(x[1] / 3) ** 2, bounds=[(1e-5, 1e5)] * 2, rng=0)
    assert result.success and result.x[0] == 1e-5
    assert_allclose(result.jac, [1e5, 0], rtol=1e-4, atol=1e-5)


def test_starts_that_span_decades_with_no_gap_each_keep_their_size():
    sizes = np.geomspace(1e-7, 1, 8)
    result = minimize(lambda x: np.sum(np.cosh(x / sizes - 1.5) - 1), sizes, rng=0, target=1e-8, max_evals=200)
    assert result.success
    assert_allclose(result.x, 1.5 * sizes, rtol=1e-3)
