"""Kinked functions, against linear programming and planted optima."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.kinks import kinked
from gradswarm import Swarm, minimize

CURVED = (kinked.kinked_rosenbrock, kinked.happy_cat, kinked.robust_phase_retrieval)
CONVEX = [family for family in kinked.DESIGN + kinked.ASIDE if family not in CURVED]
CENTRE = np.array([0.3, -1.1, 1.7, 0.6])
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4))).Q
BOX = [(-5, 5)] * 4


def pyramid(x):
    return abs((x - CENTRE) @ AXES).sum(axis=-1)


def solve(problem, gradient, **more):
    jac = problem.jac if gradient else None
    return minimize(problem.fun, jac=jac, bounds=problem.bounds, constraints=problem.constraints, rng=0, **more)


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("family", CONVEX, ids=lambda family: family.__name__)
def test_a_default_call_ends_at_the_kink_and_says_so(family, gradient):
    problem = family(np.random.default_rng(1), 5)
    result = solve(problem, gradient, max_evals=30_000)
    assert result.success and result.noise == 0
    assert_allclose(result.fun, problem.optimum, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("seed", range(2, 8))
def test_a_constrained_descent_does_not_settle_short_of_a_kink(seed):
    problem = kinked.l1_outside_a_ball(np.random.default_rng(seed), 5)
    result = solve(problem, gradient=True, max_evals=12_000)
    assert result.success
    assert_allclose(result.fun, problem.optimum, rtol=1e-6)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), variables=st.integers(2, 12))
def test_a_minimax_fit_takes_a_few_gradients_for_each_variable_and_digit(seed, variables):
    problem = kinked.chebyshev_fit(np.random.default_rng(seed), variables)
    assert solve(problem, True, target=problem.optimum + 1e-7, max_evals=400 + 60 * variables).success


def test_differences_follow_a_curved_kink_to_its_end():
    problem = kinked.kinked_rosenbrock(np.random.default_rng(0), 4)
    result = solve(problem, False, target=1e-10)  # a limit would be planned for, and go mostly to breeding
    assert result.success and result.nfev < 8000


def test_slopes_a_hundred_thousand_times_apart_are_all_followed():
    result = minimize(lambda x: abs((x - CENTRE) @ AXES) @ np.geomspace(1, 1e5, 4), bounds=BOX, rng=0)
    assert_allclose(result.x, CENTRE, atol=1e-8)


def test_a_kink_in_a_corner_is_approached_from_within_the_bounds():
    def fun(x):
        assert (x <= CENTRE).all()
        return pyramid(x)

    assert minimize(fun, bounds=[(-5, most) for most in CENTRE], rng=0).fun < 1e-10


def test_many_lanes_share_a_kink():
    result = minimize(lambda columns: pyramid(columns.T), bounds=BOX, vectorized=True, rng=0)
    assert result.success and result.fun < 1e-10


def test_a_kinked_valley_with_no_floor_is_unbounded():
    result = minimize(lambda x: abs(x @ AXES[:, :3]).sum() + 0.01 * x @ AXES[:, 3], np.ones(4), rng=0)
    assert not result.success and "unbounded" in result.message


def test_a_run_saved_on_a_kink_goes_on_as_if_unbroken(tmp_path):
    def play(swarm, turns):
        for _ in range(turns):
            swarm.tell(pyramid(swarm.ask()))
        return swarm

    play(Swarm(bounds=BOX, lanes=1, rng=0), 150).save(tmp_path / "run.npz")
    resumed = play(Swarm.load(tmp_path / "run.npz"), 100).result()
    unbroken = play(Swarm(bounds=BOX, lanes=1, rng=0), 250).result()
    assert resumed.fun == unbroken.fun < 1e-4


@pytest.mark.parametrize("size", [2, 4])
def test_a_kink_at_the_origin_is_not_followed_until_it_underflows(size):
    result = minimize(lambda x: abs(x).sum(), bounds=[(-3, 5)] * size, rng=0)
    assert result.success and result.fun < 1e-14 and result.nfev < 10_000
