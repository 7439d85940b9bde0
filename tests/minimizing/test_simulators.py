"""Functions that return their constraints with their value, and that raise, crash or hang."""

import multiprocessing.pool
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, NonlinearConstraint

from gradswarm import minimize, scipy_method
from tests.minimizing.functions import summary

inf = np.inf
BOX = {"bounds": [(-3, 4)] * 2, "rng": 0}
UNTIL = {"target": 2 + 1e-5, **BOX}  # the bowl at (2, 2), held to x + y <= 2 and x <= 3, has its minimum at (1, 1)
HELD = NonlinearConstraint(None, -inf, 0)


def bowl(x):
    return ((x - 2) ** 2).sum(0)


def margins(x):
    return [x[0] + x[1] - 2, x[0] - 3]


def simulate(x):
    return bowl(x), margins(x)


def fragile(x):
    if (x[0] < 0).any():
        raise ZeroDivisionError("no mesh")
    return bowl(x)


def slopes(x):
    return np.multiply.outer([[1, 1], [1, 0]], np.ones(x.shape[1:]))


def check(result, atol=1e-2):
    assert result.success and result.maxcv <= 1e-6
    assert_allclose(result.x, 1, atol=atol)


def workers_left():
    return [child for child in psutil.Process().children() if "popen_loky" in " ".join(child.cmdline())]


@pytest.mark.parametrize("limits", [(-inf, 0), ([-inf, -inf], 0), (-9, [0, 0])])
def test_one_call_gives_the_value_and_the_constraints(limits):
    calls = []
    result = minimize(lambda x: calls.append(1) or simulate(x), constraints=NonlinearConstraint(None, *limits), **BOX)
    check(result, 1e-4)
    assert len(calls) == result.nfev
    assert summary(result) == summary(minimize(bowl, constraints=NonlinearConstraint(margins, *limits), **BOX))


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("constraint_jac", ["2-point", slopes])
@pytest.mark.parametrize(
    "given", [(simulate, None), (simulate, lambda x: 2 * (x - 2)), (lambda x: (simulate(x), 2 * (x - 2)), True)]
)
def test_returned_constraints_go_with_any_gradient_and_with_other_constraints(given, constraint_jac, vectorized):
    constraints = [LinearConstraint([1, -1], -5, 5), NonlinearConstraint(None, -inf, 0, constraint_jac)]
    check(minimize(given[0], jac=given[1], constraints=constraints, vectorized=vectorized, **BOX))


def test_several_returned_constraints_take_their_values_in_order_and_keep_their_names():
    constraints = [LinearConstraint([1, 0], -9), NonlinearConstraint(None, 0, 0), NonlinearConstraint(None, -inf, -7)]
    result = minimize(simulate, constraints=constraints, **BOX)
    assert not result.success and "constraints[" in result.message and "constraints[0]" not in result.message
    constraints[2] = HELD
    check(minimize(simulate, constraints=constraints, **UNTIL))


@pytest.mark.parametrize("branching", [False, True])
@pytest.mark.parametrize("name", ["jax.numpy", "torch"])
def test_jax_and_torch_differentiate_returned_constraints(name, branching):
    start = pytest.importorskip(name).asarray([-1.0, 3.0])
    result = minimize(lambda x: np.nan if branching and x[0] < 0 else simulate(x), start, constraints=HELD, **UNTIL)
    check(result)
    assert result.njev


def test_returned_constraints_give_the_same_run_on_workers_and_through_scipy(tmp_path):
    here = os.getpid()
    settings = {"x0": [0, 0], "constraints": HELD, "lanes": 2, **UNTIL}
    alone = minimize(simulate, **settings)
    assert summary(minimize(lambda x: os.getpid() != here and simulate(x), workers=2, **settings)) == summary(alone)
    minimize(simulate, max_evals=4, checkpoint=tmp_path / "run", **settings)
    assert summary(minimize(simulate, checkpoint=tmp_path / "run", **settings)) == summary(alone)
    options = {"catch": ZeroDivisionError, "eval_timeout": 30, "rng": 0, "target": UNTIL["target"]}
    check(
        scipy.optimize.minimize(
            lambda x: (fragile(x), margins(x)), [-1, 0], (), scipy_method, constraints=HELD, options=options
        )
    )


@pytest.mark.parametrize("start", [[3, 3], [-1, 0]])
@pytest.mark.parametrize("failure", [np.nan, inf, (np.nan, np.nan), (0.0, np.nan), (np.nan, None), KeyError])
def test_a_failed_simulation_costs_one_point_even_at_the_start(failure, start):
    calls = []

    def fun(x):
        calls.append(1)
        return simulate(x) if x[0] > 0 else {}[0] if failure is KeyError else failure

    result = minimize(fun, start, constraints=HELD, catch=KeyError, **BOX)
    check(result, 1e-4)
    assert len(calls) == result.nfev


@pytest.mark.parametrize("start", [[3.0, 3.0], [-1.0, 0.0]])
@pytest.mark.parametrize("name", ["numpy", "torch"])
@pytest.mark.parametrize("upper", [0, [0, 0]])
def test_one_nan_from_a_vector_constraint_costs_one_point(upper, name, start):
    held = NonlinearConstraint(lambda x: margins(x) if x[0] > 0 else np.nan, -inf, upper)
    check(minimize(bowl, pytest.importorskip(name).asarray(start), constraints=held, **UNTIL))


@pytest.mark.parametrize(
    ("fun", "words"),
    [(bowl, r"\(value, constraint values\)"), (lambda x: (1.0, [1, 2, 3]), r"shape \(3,\), not shape \(4,\)")],
)
def test_a_wrong_return_is_named_and_never_caught(fun, words):
    with pytest.raises((TypeError, ValueError), match=words):
        minimize(fun, constraints=NonlinearConstraint(None, -inf, [0, 0]), catch=Exception, **BOX)


@pytest.mark.parametrize("way", ["plain", "vectorized", "map", "threads", "processes"])
def test_a_caught_exception_gives_the_run_that_nan_would_and_is_counted(way):
    failed = []
    settings = {"x0": [-1, 0], "lanes": 3, "max_evals": 300, **BOX}
    expected = minimize(lambda x: failed.append(1) or np.nan if x[0] < 0 else bowl(x), **settings)
    with ThreadPoolExecutor(2) as threads:
        workers = {"map": map, "threads": threads, "processes": 2}.get(way, 1)
        result = minimize(fragile, catch=ArithmeticError, vectorized=way == "vectorized", workers=workers, **settings)
    assert np.array_equal(result.history, expected.history) and result.failures == len(failed) > 0
    assert f"{len(failed)} of the calls failed; the first raised ZeroDivisionError('no mesh')" in result.message


@pytest.mark.parametrize("name", ["jax.numpy", "torch"])
def test_jax_and_torch_lose_only_the_point_that_raised(name):
    start = pytest.importorskip(name).asarray([-1.0, 0.0])
    result = minimize(fragile, start, catch=ZeroDivisionError, target=1e-8, **BOX)
    assert result.success and 0 < result.failures < result.nfev


def test_a_constraint_or_a_gradient_that_raises_is_caught_too():
    held = NonlinearConstraint(lambda x: [0 * fragile(x) + margins(x)[0], x[0] - 3], -inf, 0)
    check(minimize(bowl, [-1, 0], constraints=held, catch=ZeroDivisionError, **UNTIL))
    result = minimize(bowl, [-1, 0], jac=lambda x: 0 * fragile(x) + 2 * (x - 2), catch=ZeroDivisionError, **BOX)
    assert result.failures and result.fun < 1e-12


@pytest.mark.parametrize("constraints", [(), HELD])
@pytest.mark.parametrize("limit", [5, None])
def test_a_function_that_always_raises_is_no_success_and_the_cause_is_told(limit, constraints):
    calls = []
    result = minimize(
        lambda x: calls.append(1) or {}["mesh"], constraints=constraints, catch=Exception, max_evals=limit, **BOX
    )
    assert not result.success and "KeyError('mesh')" in result.message
    assert result.failures == result.nfev == len(calls) <= (limit or 10_000)


def test_other_exceptions_pass_through():
    with pytest.raises(ZeroDivisionError):
        minimize(fragile, [-1, 0], catch=(KeyError, OSError))


def test_a_crash_costs_one_point_if_runtime_errors_are_caught():
    result = minimize(lambda x: os._exit(1) if x[0] == -1 else bowl(x), [-1], workers=2, catch=Exception, max_evals=3)
    assert result.failures and result.fun < inf and "killed its worker" in result.message


@pytest.mark.parametrize("workers", [1, 2, "threads"])
def test_a_hung_evaluation_costs_one_point_and_no_process_is_left(workers):
    def fun(x):
        time.sleep(30 * (x == -1).all())
        return bowl(x)

    with ThreadPoolExecutor(1) as threads:
        workers = threads if workers == "threads" else workers
        result = minimize(fun, [-1, -1], workers=workers, eval_timeout=1, target=1e-8, **BOX)
    assert result.success and result.failures and "longer than eval_timeout=1" in result.message
    assert not workers_left()


def test_max_time_ends_a_process_that_is_stuck():
    result = minimize(lambda x: time.sleep(600), workers=2, max_time=1.5, **BOX)
    assert "max_time" in result.message and not workers_left()


def test_points_that_finish_behind_a_stuck_one_are_not_lost():
    released = threading.Event()

    def fun(x):
        if x[0] != 0:  # the first probe of the first gradient
            released.wait(60)
        return bowl(x)

    with ThreadPoolExecutor(2) as threads:
        result = minimize(fun, [0, 0, 0], lanes=1, workers=threads, max_time=0.5, rng=0)
        released.set()
    assert result.nfev == 3 and result.fun == bowl(result.x) < 12


@pytest.mark.parametrize("way", ["threads", "pool", "counting"])
def test_max_time_holds_while_other_workers_are_stuck(way):
    released = threading.Event()
    with ThreadPoolExecutor(2) as threads, multiprocessing.pool.ThreadPool(2) as pool:
        settings = {"workers": pool if way == "pool" else threads, "constraints": HELD if way == "counting" else ()}
        try:
            result = minimize(lambda x: released.wait(60) or pytest.fail(), max_time=0.3, **settings, **BOX)
        finally:
            released.set()
    assert not result.success and not np.isfinite(result.fun)


@pytest.mark.parametrize(
    "settings",
    [
        {"catch": "ValueError"},
        {"catch": KeyboardInterrupt},
        {"catch": ValueError()},
        {"eval_timeout": 0},
        {"eval_timeout": "1"},
        {"eval_timeout": 1, "vectorized": True},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        minimize(bowl, **settings, **BOX)
