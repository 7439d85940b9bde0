"""Inputs that break other optimizers, all under default settings."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der

from gradswarm import minimize
from tests.minimizing.functions import Recorded, bowl, bowl_gradient, himmelblau, rastrigin, summary

BOX = [(-2, 2)] * 2


@pytest.fixture(params=range(3))
def rng(request):
    return request.param


def test_a_minimum_in_a_corner_is_found_with_no_call_outside_the_box(rng):
    fun = Recorded(lambda x: np.sum((x - 3) ** 2))
    assert_array_equal(minimize(fun, bounds=[(0, 1)] * 2, rng=rng).x, 1)
    assert np.min(fun.points) >= 0 and np.max(fun.points) <= 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_on_half_the_box_do_not_hide_the_minimum(bad, rng):
    result = minimize(lambda x: bad if x[0] < 0 else bowl(x), [-1, 0], bounds=BOX, rng=rng)
    assert result.success
    assert_allclose(result.x, 0.7, atol=1e-6)


@pytest.mark.parametrize("target", [None, 0.0])
def test_nan_everywhere_ends_soon_and_says_so(target):
    result = minimize(lambda x: np.nan, bounds=BOX, rng=0, target=target)
    assert not result.success and "NaN" in result.message and result.nfev < 20_000 and not result.minima


def test_equal_bounds_pin_a_variable(rng):
    assert_allclose(minimize(bowl, bounds=[(-2, 2), (0.5, 0.5)], rng=rng).x, [0.7, 0.5], atol=1e-6)


def test_with_every_variable_pinned_there_is_one_evaluation():
    result = minimize(bowl, bounds=[(1.7, 1.7), (0.7, 0.7)])
    assert result.success and result.nfev == 1 and result.fun == pytest.approx(1)


def test_an_objective_may_change_x_in_place():
    def spoiling(function):
        def spoil(x):
            answer = function(x)
            x[:] = 99
            return answer

        return spoil

    spoilt = minimize(spoiling(bowl), jac=spoiling(bowl_gradient), bounds=BOX, rng=0)
    assert summary(spoilt) == summary(minimize(bowl, jac=bowl_gradient, bounds=BOX, rng=0))


@pytest.mark.parametrize("x0, bounds", [([1, 2], BOX), (1, None), (np.int32(1), (0, 2))])
def test_integers_and_scalars_are_treated_as_floats(x0, bounds):
    result = minimize(lambda x: np.array([bowl(x)]), x0, bounds=bounds, rng=0)
    assert type(result.fun) is float and result.x.shape == (np.size(x0),)
    assert_allclose(result.x, 0.7, atol=1e-6)


def test_a_small_budget_is_kept_and_returns_the_best_point_seen(rng):
    fun = Recorded(rosen)
    result = minimize(fun, np.zeros(10), max_evals=50, rng=rng)
    assert len(fun.values) == result.nfev == 50 and result.fun == min(fun.values)
    assert not result.success and "max_evals" in result.message


def test_a_large_offset_does_not_hide_the_minimum(rng):
    assert_allclose(minimize(lambda x: 1e6 + rastrigin(x), bounds=[(-5, 5)] * 4, rng=rng).x, 1, atol=1e-4)


def test_tiny_values_are_minimised_like_any_others(rng):
    assert_allclose(minimize(lambda x: 1e-12 * (x - 3) ** 2, 0, rng=rng).x, 3, atol=1e-6)


def test_variables_may_be_in_very_different_units(rng):
    result = minimize(lambda x: (x[0] / 2e-9 - 1) ** 2 + (x[1] / 5e6 - 1) ** 2, [1e-9, 1e6], rng=rng)
    assert_allclose(result.x, [2e-9, 5e6], rtol=1e-6)


def test_single_precision_reaches_its_own_accuracy(rng):
    assert_allclose(minimize(lambda x: np.sum((np.float32(x) - 3) ** 2), [1, 1], rng=rng).x, 3, atol=1e-5)


def test_local_minima_on_the_way_are_passed_with_no_bounds(rng):
    assert_allclose(minimize(lambda x: (x * (np.sin(x) + 2)) ** 2, -6, rng=rng).x, 0, atol=1e-6)


def test_a_start_at_a_minimum_on_a_bound_is_left(rng):
    def fun(x):
        return x[0] ** 4 - 3.5 * x[0] ** 3 - 2 * x[0] ** 2 + 12 * x[0] + x[1] ** 2 - 2 * x[1]

    assert_allclose(minimize(fun, [1, 0.1], bounds=[(1, 5), (0, 2)], rng=rng).x, [2.557308, 1], atol=1e-5)


def test_an_inner_minimum_beats_one_on_the_bound(rng):
    assert_allclose(minimize(lambda x: x * (x - 1) * (x - 0.5), bounds=[(0, 1)], rng=rng).x, 0.788675, atol=1e-6)


def test_a_function_with_no_minimum_ends_soon_and_says_so(rng):
    result = minimize(lambda x: x, 0, rng=rng)
    assert not result.success and "unbounded below" in result.message and result.nfev < 20_000


def test_all_four_of_himmelblaus_minima_are_listed_once(rng):
    found = sorted(minimum.x.tolist() for minimum in minimize(himmelblau, bounds=[(-5, 5)] * 2, rng=rng).minima)
    assert_allclose(found, [[-3.779310, -3.283186], [-2.805118, 3.131312], [3, 2], [3.584428, -1.848126]], atol=1e-3)


def test_a_seed_repeats_the_run_and_leaves_the_global_generators_alone():
    before = random.getstate(), repr(np.random.get_state())  # noqa: NPY002
    first, second = (minimize(rastrigin, bounds=[(-5, 5)] * 3, rng=0) for _ in range(2))
    assert summary(first) == summary(second)
    assert before == (random.getstate(), repr(np.random.get_state()))  # noqa: NPY002


def test_what_a_callback_keeps_does_not_change():
    kept = []
    minimize(rosen, [-1, 2], rng=0, callback=lambda x: kept.append((x, x.copy())))
    assert len(kept) > 10 and all((given == copy).all() for given, copy in kept)


@pytest.mark.parametrize("fun, jac", [(bowl, bowl_gradient), (rosen, rosen_der)])
def test_a_flipped_gradient_is_named_and_never_a_success(fun, jac, rng):
    result = minimize(fun, [-1, 1.5], jac=lambda x: -jac(x), bounds=BOX, rng=rng)
    assert not result.success and "gradient" in result.message


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("bounds", {"bounds": [(0, 1), (2, -2)]}),
        ("bounds", {"bounds": [(0, np.nan)]}),
        ("bounds", {"bounds": [(np.inf, np.inf)]}),
        ("bounds", {"x0": [0, 0, 0], "bounds": BOX}),
        ("bounds", {"bounds": ([0, 0, 0], [1, 1, 1])}),
        ("bounds", {"x0": {"b": 0.0, "a": 0.0}, "bounds": [(0, 1), (0, 2)]}),
        ("bounds", {"x0": {"b": 0.0, "a": 0.0}, "bounds": {"c": (0, 1)}}),
        ("x0", {}),
        ("x0", {"x0": [0, np.nan]}),
        ("x0", {"x0": [0, 3], "bounds": BOX}),
        ("x0", {"x0": []}),
        ("x0", {"x0": [1j]}),
        ("x0", {"x0": "1.5"}),
        ("x0", {"x0": [0, None]}),
        ("integrality", {"bounds": [(0.2, 0.8)], "integrality": [True]}),
        ("integrality", {"bounds": BOX, "integrality": [True] * 3}),
        ("max_evals", {"x0": 0, "max_evals": 0}),
        ("max_evals", {"x0": 0, "max_evals": 2.5}),
        ("max_time", {"x0": 0, "max_time": -1}),
        ("target", {"x0": 0, "target": np.nan}),
        ("lanes", {"x0": 0, "lanes": 0}),
        ("workers", {"x0": 0, "workers": 0}),
        ("method", {"x0": 0, "method": "deng_fan"}),
        ("options", {"x0": 0, "options": {"maxiter": 5}}),
        ("jac", {"x0": 0, "jac": "autograd"}),
        ("jac", {"x0": [0, 0], "jac": np.zeros(2)}),
    ],
)
def test_a_bad_argument_is_named_before_anything_runs(name, arguments):
    fun = Recorded(bowl)
    with pytest.raises(ValueError, match=name):
        minimize(fun, **arguments)
    assert not fun.points


@pytest.mark.parametrize(
    "fun, jac, error, words",
    [
        (lambda x: None, None, TypeError, "fun must return real numbers"),
        (lambda x: "1", None, TypeError, "fun must return real numbers"),
        (lambda x: np.complex128(1j), None, TypeError, "fun must return real numbers"),
        (lambda x: x, None, ValueError, "fun must return one number"),
        (lambda x: (bowl(x), x), None, TypeError, "jac=True"),
        (bowl, True, TypeError, "value, gradient"),
        (bowl, lambda x: 1.0, ValueError, r"jac must return shape \(2,\)"),
        (bowl, lambda x: np.ones(3), ValueError, r"jac must return shape \(2,\)"),
        (bowl, lambda x: None, TypeError, "jac must return real numbers"),
    ],
)
def test_a_wrong_kind_of_return_value_is_named(fun, jac, error, words):
    with pytest.raises(error, match=words):
        minimize(fun, [1, 2], jac=jac)
