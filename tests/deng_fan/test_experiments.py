"""The experiments measure what they say they do."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.optimize import approx_fprime

from benchmarks.paper import baselines, curves, runs
from benchmarks.paper.__main__ import main
from benchmarks.paper.functions import ACKLEY, CASES, CUBIC, Case
from gradswarm import minimize


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_function_has_its_gradient_and_a_minimum_of_zero(case):
    x = np.array(case.start) + 0.3
    assert_allclose(case.function(x)[1], approx_fprime(x, lambda x: case.function(x)[0], 1e-7), rtol=1e-4)
    assert case.function(np.full_like(x, 16 if case is CUBIC else 0))[0] == approx(0, abs=1e-14)


def test_the_equations_of_the_derivation():
    assert curves.alternative_rates(1.0) == approx({6: math.e - 1, 7: math.pi / 4, 8: 1})
    assert curves.draft_rate(15.0, 2.0) == approx(2 / 17)
    assert curves.draft_ratio(15.0, 2.0) == approx((2 / 17) / (4 / 15))


def test_a_trace_is_the_run_that_minimize_makes():
    trace, result = (
        runs.deng_fan(ACKLEY, 3),
        minimize(ACKLEY.function, ACKLEY.start, jac=True, method="deng-fan", rng=3),
    )
    assert trace.best[-1] == approx(result.history.fun[result.history.nfev <= trace.evaluations[-1]][-1])
    assert result.success and 0 < result.nfev - trace.evaluations[-1] < 50  # minimize ends by checking its answer


@pytest.mark.parametrize(
    ("method", "expected"), [("GD", [0.8, 0.6]), ("NAG", [0.7, 0.55]), ("RMSProp", [1 - 0.1 / 0.5**0.5, 0.8])]
)
def test_each_row_of_a_grid_takes_its_own_step(method, expected):
    bowl = Case("bowl", lambda x: (x[..., 0] ** 2, 2 * x), (1.0,), 0.1)
    losses = baselines.descend(method, bowl, [0.1, 0.2], [0.5, 0.125 if method == "NAG" else 0.0], None)
    assert_allclose(np.sqrt(losses[1]), expected)


def test_the_command_draws_every_picture(tmp_path, capsys):
    main(["--seeds", "1", "--images", str(tmp_path)])
    assert len(list(tmp_path.glob("paper-*.png"))) == 6
    assert "Fig. 14" in capsys.readouterr().out
