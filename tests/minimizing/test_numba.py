"""Objectives that Numba has compiled run with no Python between their calls, and give the same runs."""

import os
import signal
import sys
import threading
import time
from collections import namedtuple

import numba
import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys  # noqa: TID251

from gradswarm import minimize

BOX = [(-5, 5)] * 4
Data = namedtuple("Data", ["centre", "height"])


@numba.njit
def rastrigin(x, centre=1.0):
    total = 0.0
    for each in x:
        total += (each - centre) ** 2 + 10 - 10 * np.cos(2 * np.pi * (each - centre))
    return total


@numba.njit
def slope(x, centre=1.0):
    return 2 * (x - centre) + 20 * np.pi * np.sin(2 * np.pi * (x - centre))


@numba.njit
def both(x):
    return rastrigin(x), slope(x[::-1])[::-1]


@numba.njit
def scribbling(x, data, scratch, nothing, flag):
    """It writes to both x and an argument."""
    scratch[:] = x
    x[:] = 0.0
    return np.float32(rastrigin(scratch, data.centre[0, 1]) * data.height * flag)


@numba.njit("float64(float64[:], float64)")
def declared(x, centre):
    return rastrigin(x, centre)


@numba.njit
def counted(x, calls, fatal):
    calls[0] += 1
    if calls[0] == fatal:
        raise ValueError("at call", calls[0])
    return rastrigin(x)


@numba.njit
def patchy(x):
    if x[0] < -2.0:
        raise ZeroDivisionError("left")
    return rastrigin(x)


@numba.njit
def slow(x, turns):
    total = 0.0
    for turn in range(turns):
        total += np.sin(turn + total)
    return rastrigin(x) + 1e-300 * total


def plain(function):
    return (lambda *arguments: function(*arguments)) if callable(function) else function


def assert_same(one, other):
    assert (one.fun, one.nfev, one.njev, one.message) == (other.fun, other.nfev, other.njev, other.message)
    assert np.array_equal(one.x, other.x) and np.array_equal(one.history, other.history)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    "fun, options",
    [
        (rastrigin, {}),
        (rastrigin, {"jac": slope, "args": 0.5}),
        (both, {"jac": True, "hess_inv": True}),
        (scribbling, {"args": (Data(np.ones((3, 2)).T, 2), np.zeros(4), None, True), "max_evals": 20_000}),
        (declared, {"args": 2, "integrality": [1, 0, 0, 0]}),
        (patchy, {"catch": ArithmeticError}),
        (rastrigin, {"target": 1e-6}),
        (rastrigin, {"max_evals": 777}),
        (rastrigin, {"method": "deng-fan", "max_evals": 2000}),
    ],
)
def test_a_seed_gives_the_same_run_as_through_python(fun, options, workers):
    options = {"bounds": BOX, "rng": 3, "lanes": 3} | options
    result = minimize(fun, workers=workers, **options)
    expected = minimize(plain(fun), **options | {"jac": plain(options.get("jac"))})
    assert_same(result, expected)
    assert result.get("failures") == expected.get("failures")


@pytest.mark.parametrize("fun, jac", [(rastrigin, None), (rastrigin, slope), (both, True)])
@pytest.mark.parametrize("workers", [1, 2])
def test_python_seldom_runs_and_no_process_starts(fun, jac, workers):
    def run():
        return minimize(fun, jac=jac, bounds=BOX * 5, rng=0, target=-1.0, max_evals=50_000, workers=workers)

    run()
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_filename))
    try:
        assert run().nfev == 50_000
    finally:
        sys.setprofile(None)
    assert len(called) < 15_000 and not any("processes" in name for name in called)


@pytest.mark.parametrize("fun, jac", [(rastrigin, slope), (both, True)])
def test_gradients_are_freed(fun, jac):
    minimize(fun, jac=jac, bounds=BOX, rng=0, max_evals=10)
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        minimize(fun, jac=jac, bounds=BOX, rng=0)
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.mi_alloc - before.mi_alloc == after.mi_free - before.mi_free > 50


@pytest.mark.parametrize("fatal", [1, 2, 7, 1000])
def test_an_exception_passes_through_with_the_run_so_far(fatal):
    calls = np.zeros(1, int)
    with pytest.raises(ValueError, match="at call") as raised:
        minimize(counted, args=(calls, fatal), bounds=BOX, rng=0, target=-1.0)
    assert raised.value.args[1] == calls[0] == fatal == raised.value.partial_result.nfev + 1


def test_on_threads_the_first_exception_is_that_of_one_thread():
    results = []
    for workers in (1, 2):
        with pytest.raises(ZeroDivisionError, match="left") as raised:
            minimize(patchy, np.ones(4), bounds=BOX, rng=0, lanes=3, workers=workers)
        results.append(raised.value.partial_result)
    assert_same(*results)
    assert not any(thread.name == "gradswarm" for thread in threading.enumerate())


def test_a_gradient_of_the_wrong_length_is_named():
    with pytest.raises(ValueError, match=r"jac must return shape \(4,\), not shape \(2,\)"):
        minimize(rastrigin, jac=numba.njit(lambda x: x[:2]), bounds=BOX)


def test_what_machine_code_cannot_take_goes_through_python():
    named = numba.njit(lambda x, name: x[:1] ** 2 + len(name))
    assert minimize(named, args="abc", bounds=[(-1, 2)], rng=0).fun == pytest.approx(3.0)
    with pytest.raises(numba.TypingError):
        minimize(numba.njit(lambda x: x.nothing), bounds=BOX)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("turns", [1, 1_000_000])
@pytest.mark.parametrize("interrupted", [False, True])
def test_the_clock_and_ctrl_c_stop_an_endless_run(interrupted, turns, workers):
    options = {"args": turns, "bounds": BOX * 100, "target": -1.0, "workers": workers}
    minimize(slow, max_evals=2, **options)
    if interrupted:
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.monotonic()
    result = minimize(slow, max_evals=10**12, max_time=60 if interrupted else 0.3, **options)
    assert result.status == (5 if interrupted else 3) and time.monotonic() - began < 3.0
    assert result.fun == slow(result.x, turns)


def test_every_call_is_counted_when_the_clock_stops_the_run():
    calls = np.zeros(1, int)
    result = minimize(counted, args=(calls, -1), bounds=BOX * 10, target=-1.0, max_evals=10**12, max_time=0.05)
    assert result.nfev == calls[0]


def test_a_callback_sees_what_it_would_through_python():
    seen = {rastrigin: [], plain(rastrigin): []}
    for fun, points in seen.items():
        minimize(fun, bounds=BOX, rng=0, callback=lambda x, points=points: points.append(x) or len(points) == 30)
    assert np.array_equal(*seen.values())


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_that_is_resumed_again_and_again_equals_an_unbroken_one(workers, tmp_path):
    options = {"bounds": BOX * 3, "rng": 0, "lanes": 3, "target": -1.0, "max_evals": 600_000, "workers": workers}
    while (result := minimize(rastrigin, checkpoint=tmp_path / "run", max_time=0.13, **options)).status == 3:
        pass
    assert_same(result, minimize(rastrigin, **options))
    with pytest.raises(ValueError, match="another problem"):
        minimize(rastrigin, args=2.0, checkpoint=tmp_path / "run", **options)
