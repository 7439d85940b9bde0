"""The forms that `minimize`'s arguments take."""

import pickle
from decimal import Decimal

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, OptimizeResult, OptimizeWarning, rosen, rosen_der, rosen_hess

from gradswarm import minimize, scipy_method
from tests.minimizing.functions import Recorded, bowl, bowl_gradient, rastrigin, rastrigin_gradient, summary

BOX = [(-5, 5)] * 3


@pytest.mark.parametrize(
    "x0, bounds, expected",
    [
        (None, Bounds([1, -1], [2, 1]), [1, 0.7]),
        ([2, 2], Bounds(1, np.inf), [1, 1]),
        ([2, 0], [(1, None), (None, 0.5)], [1, 0.5]),
        (None, [(1, None), (None, -3), (None, None)], [1, -3, 0.7]),
        ([0, 0, 0], (0, 0.5), [0.5, 0.5, 0.5]),
        ([0, 0], zip([0, 0], [0.5, 1], strict=True), [0.5, 0.7]),
        (None, zip([0, 0], [0.5, 1], strict=True), [0.5, 0.7]),
    ],
)
def test_bounds_may_take_any_of_scipys_forms(x0, bounds, expected):
    assert_allclose(minimize(bowl, x0, bounds=bounds, rng=0).x, expected, atol=1e-6)


@pytest.mark.parametrize("args", [(3.0,), 3.0])
def test_args_reach_the_function_and_its_gradient(args):
    result = minimize(lambda x, a: np.sum((x - a) ** 2), [0, 0], args, jac=lambda x, a: 2 * (x - a), rng=0)
    assert_allclose(result.x, 3)


@pytest.mark.parametrize("convert", [list, np.float32, np.atleast_2d, lambda g: np.repeat(g, 2)[::2]])
def test_a_gradient_may_be_any_sequence_of_the_right_size(convert):
    result = minimize(lambda x: Decimal(bowl(x)), [0, 1], jac=lambda x: convert(bowl_gradient(x)), rng=0)
    assert_allclose(result.x, 0.7, atol=1e-6)


def test_a_separate_gradient_is_computed_only_where_it_is_used():
    jac = Recorded(rastrigin_gradient)
    result = minimize(rastrigin, jac=jac, bounds=BOX, rng=0)
    assert len(jac.points) == result.njev < result.nfev


def test_x_keeps_the_shape_of_x0():
    goal = np.arange(6.0).reshape(2, 3)
    result = minimize(lambda x: np.sum((x - goal) ** 2), np.ones((2, 3)), jac=lambda x: 2 * (x - goal), bounds=(0, 4))
    assert_allclose(result.x, np.minimum(goal, 4), atol=1e-6)


@pytest.mark.parametrize("jac", [None, lambda p: {"rate": 2 * (p["rate"] - 3), "levels": bowl_gradient(p["levels"])}])
@pytest.mark.parametrize("x0", [None, {"rate": 1.0, "levels": np.zeros(2)}])
def test_variables_may_be_named_in_a_dict(x0, jac):
    bounds = {"levels": [(0, 0.5), (0, 1)], "rate": (0, None)}
    result = minimize(lambda p: (p["rate"] - 3) ** 2 + bowl(p["levels"]), x0, jac=jac, bounds=bounds, rng=0)
    assert_allclose([result.x["rate"], *result.x["levels"]], [3, 0.5, 0.7], atol=1e-6)


def test_whole_and_continuous_variables_mix():
    bounds, goal = [(-7.5, 7.5), (-5, 5), (0.5, 9.9)], np.array([2.6, 0.3, 20])
    result = minimize(lambda x: np.sum((x - goal) ** 2), [0.4, 0, 0.5], bounds=bounds, integrality=[1, 0, 1], rng=0)
    assert_allclose(result.x, [3, 0.3, 9], atol=1e-6)


@pytest.mark.parametrize("jac", [None, True, rastrigin_gradient])
def test_a_vectorized_function_gives_the_same_run_as_a_plain_one(jac):
    fun = Recorded((lambda x: (rastrigin(x), rastrigin_gradient(x))) if jac is True else rastrigin)
    batched = minimize(fun, jac=jac, bounds=BOX, rng=0, lanes=3, vectorized=True)
    assert {points.shape[0] for points in fun.points} == {3} and len(fun.points) < batched.nfev / 2
    assert summary(batched) == summary(minimize(fun, jac=jac, bounds=BOX, rng=0, lanes=3))


@pytest.mark.parametrize("lanes", [1, 3, 8])
def test_a_vectorized_function_that_takes_rows_for_points_is_refused(lanes):
    with pytest.raises(ValueError, match="one column for each point"):
        minimize(lambda x: np.sum(x**2, axis=1), bounds=BOX, lanes=lanes, vectorized=True)


def test_a_target_ends_the_run_when_it_is_met_and_not_before():
    met, missed = (minimize(bowl, bounds=BOX, rng=0, target=target, max_evals=5000) for target in (1e-3, -1))
    assert met.success and met.fun <= 1e-3 and "target" in met.message and met.nfev < 200
    assert not missed.success and missed.nfev == 5000


def test_a_bowl_in_ten_variables_needs_under_2000_evaluations():
    assert all(minimize(bowl, bounds=[(-5, 5)] * 10, rng=seed).nfev <= 2000 for seed in range(30))


def test_the_result_reads_well_and_pickles():
    result = minimize(rastrigin, bounds=BOX, rng=0)
    assert isinstance(result, OptimizeResult) and summary(pickle.loads(pickle.dumps(result))) == summary(result)
    assert f"{result.agreed} of {result.starts} independent starts" in repr(result) and repr(result).count("\n") < 14


@pytest.mark.parametrize("fun, jac", [(rosen, None), (rosen, rosen_der), (lambda x: (rosen(x), rosen_der(x)), True)])
def test_a_call_written_for_scipy_runs_as_it_is(fun, jac):
    settings = {"bounds": [(-2, 0.5)] * 2, "jac": jac, "hess": rosen_hess, "tol": 1e-9}
    result = scipy.optimize.minimize(fun, [3, 3], method=scipy_method, options={"maxiter": 9, "rng": 0}, **settings)
    assert result.success
    assert_allclose(result.x, [0.5, 0.25], atol=1e-5)


def test_scipy_options_set_limits_and_unknown_ones_warn():
    with pytest.warns(OptimizeWarning, match="max_eval"):
        result = scipy.optimize.minimize(rosen, [3, 3], method=scipy_method, options={"maxfev": 20, "max_eval": 5})
    assert result.nfev == 20


@pytest.mark.parametrize("bounds", [[(-5, 5), (0, 3), (0, 1)], Bounds([0, 0], [1, 1])])
def test_bounds_in_the_place_of_x0_are_refused(bounds):
    with pytest.raises(ValueError, match="pass it as bounds="):
        minimize(bowl, bounds)


@pytest.mark.parametrize("bounds", [([0, 0], [1, 1]), ([0, 0, 0], [1, 1, 1])])
def test_bounds_written_as_two_sides_are_refused(bounds):
    with pytest.raises(ValueError, match=r"Bounds\(lower, upper\)"):
        minimize(bowl, bounds=bounds)


def test_a_dict_of_settings_may_leave_out_variables_but_not_invent_them():
    def fun(p):
        return bowl(np.array([p["a"], p["b"], p["c"]]))

    x0 = {"a": 0, "b": 0, "c": 0}
    result = minimize(fun, x0, bounds={"a": (0, 0.5)}, integrality={"b": True}, rng=0)
    assert_allclose(list(result.x.values()), [0.5, 1, 0.7], atol=1e-6)
    with pytest.raises(ValueError, match=r"bounds .* the key 'A'"):
        minimize(fun, x0, bounds={"A": (0, 0.5)})


def test_a_callback_may_take_x_and_the_state_as_for_trust_constr():
    seen = []
    result = scipy.optimize.minimize(bowl, [1, 2], method=scipy_method, callback=lambda x, s: seen.append(s.fun))
    assert seen[-1] == result.fun


@pytest.mark.parametrize("callback", [lambda: None, lambda x, convergence: None, lambda x, f, context: None])
def test_a_callback_of_another_form_is_refused_before_any_evaluation(callback):
    with pytest.raises(TypeError, match="intermediate_result"):
        minimize(recorded := Recorded(bowl), [1, 2], callback=callback)
    assert not recorded.points
