"""Ending a run from outside: callbacks, the clock, Ctrl-C and exceptions. And watching one."""

import signal
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradswarm import minimize
from tests.minimizing.functions import Recorded, bowl, bowl_gradient, raising, rastrigin, summary

ENDLESS = {"bounds": [(-5, 5)] * 6, "rng": 0, "target": -1}


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_a_callback_named_intermediate_result_sees_each_improvement():
    seen = []
    result = minimize(bowl, [3, 3], rng=0, callback=lambda intermediate_result: seen.append(intermediate_result))
    assert all(bowl(entry.x) == entry.fun for entry in seen) and seen[-1].fun == result.fun
    assert summary(result) == summary(minimize(bowl, [3, 3], rng=0))


@pytest.mark.parametrize("stop", [raising(StopIteration), lambda: True])
def test_a_callback_can_end_a_run_that_no_longer_improves(stop):
    result = minimize(bowl, callback=lambda intermediate_result: intermediate_result.nfev > 3000 and stop(), **ENDLESS)
    assert 3000 < result.nfev < 3200 and not result.success and "callback" in result.message


def test_max_time_ends_a_run_in_the_middle_of_a_batch():
    result = minimize(lambda x: time.sleep(0.02) or bowl(x), np.ones(500), max_time=0.1)
    assert 1 <= result.nfev <= 6 and not result.success and "max_time" in result.message


def test_the_shortest_max_time_still_gives_a_point():
    assert minimize(bowl, [1.7], max_time=1e-9).fun == pytest.approx(1)


def test_ctrl_c_returns_the_best_so_far_and_puts_the_handler_back():
    fun, handler = Recorded(rastrigin, at=100, action=ctrl_c), signal.getsignal(signal.SIGINT)
    result = minimize(fun, **ENDLESS)
    assert (result.nfev, result.fun, result.success) == (99, min(fun.values), False) and "Interrupt" in result.message
    assert signal.getsignal(signal.SIGINT) is handler


def test_ctrl_c_in_an_inner_run_ends_the_outer_one():
    inner = Recorded(bowl, at=70, action=ctrl_c)
    result = minimize(lambda x: bowl(x) + minimize(inner, [0], max_evals=20).fun, **ENDLESS)
    assert result.nfev == 3 and "Interrupt" in result.message


@pytest.mark.parametrize("method", ["auto", "deng-fan"])
def test_ctrl_c_at_any_line_leaves_a_checkpoint_that_resumes_exactly(method, tmp_path):
    settings = {**ENDLESS, "max_evals": 150, "method": method}
    unbroken, path = minimize(rastrigin, **settings), tmp_path / "run.npz"
    for moment in range(200, 600, 7):
        fun, lines = Recorded(rastrigin), iter(range(moment, -(10**9), -1))

        def trace(frame, event, argument, fun=fun, lines=lines):
            if fun.points and "gradswarm" in frame.f_code.co_filename and next(lines) == 0:
                ctrl_c()
            return trace

        tracer = sys.gettrace()
        sys.settrace(trace)
        try:
            assert "Interrupt" in minimize(fun, checkpoint=path, **settings).message
        finally:
            sys.settrace(tracer)
        assert summary(minimize(rastrigin, checkpoint=path, **settings)) == summary(unbroken)
        path.unlink()


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), StopIteration(), SystemExit(3)])
def test_an_exception_passes_through_with_the_result_so_far(error):
    fun = Recorded(rastrigin, at=100, action=raising(error))
    with pytest.raises(type(error)) as caught:
        minimize(fun, **ENDLESS)
    assert caught.value is error
    assert (error.partial_result.nfev, error.partial_result.fun) == (99, min(fun.values))


def test_runs_in_threads_do_not_disturb_each_other():
    def run(seed):
        return summary(minimize(rastrigin, bounds=[(-5, 5)] * 3, rng=seed))

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(run, range(4))) == list(map(run, range(4)))


@pytest.mark.parametrize(
    "progress, terminal, quiet, shown",
    [
        (None, False, 0, False),
        (None, True, 99, False),
        (None, True, 1e-9, True),
        (False, True, 0, False),
        (True, False, 99, True),
    ],
)
def test_progress_is_shown_for_long_runs_in_a_terminal_or_on_request(
    progress, terminal, quiet, shown, capsys, monkeypatch
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("gradswarm.driver.progress.QUIET_SECONDS", quiet)
    minimize(bowl, max_evals=1234, progress=progress, **ENDLESS)
    printed = capsys.readouterr()
    assert not printed.out and ("1,234 evaluations" in printed.err if shown else not printed.err)


def test_progress_reaches_a_log_while_the_run_goes_on(capsys, monkeypatch):
    monkeypatch.setattr("gradswarm.driver.progress.LINE_SECONDS", (0.1, 0.1))
    lines = []
    minimize(lambda x: lines.extend(capsys.readouterr().err.splitlines()) or 0, max_time=0.5, progress=True, **ENDLESS)
    assert len(lines) >= 2 and all(line.startswith("gradswarm: ") and "\x1b" not in line for line in lines)


def peak_memory(variables, max_evals):
    tracemalloc.start()
    try:
        result = minimize(bowl, np.zeros(variables), jac=bowl_gradient, rng=0, target=-1, max_evals=max_evals)
        return result, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_evaluations():
    _, short, long = (peak_memory(10, max_evals)[1] for max_evals in (10, 1000, 50_000))
    assert long < short + 100_000


def test_100000_variables_fit_in_half_a_gigabyte():
    result, peak = peak_memory(100_000, 100)
    assert peak < 500e6
    assert_allclose(result.x, 0.7, atol=1e-6)
