"""What each part of the default method is there for, on problems with known minima."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from gradswarm import minimize
from gradswarm.engine.descents import threads

SEEDS = range(5)


def turn(size):
    return np.linalg.qr(np.random.default_rng(size).normal(size=(size, size))).Q


def ripples(z):
    return np.sum(z * z + 10 - 10 * np.cos(2 * np.pi * z))


def solved(fun, x0=None, target=1e-6, **settings):
    return sum(minimize(fun, x0, target=target, rng=seed, **settings).success for seed in SEEDS)


def test_an_ill_conditioned_bowl_takes_a_few_steps_for_each_variable():
    hessian = turn(12) * np.logspace(0, 6, 12) @ turn(12).T
    assert solved(lambda x: (x @ hessian @ x / 2, hessian @ x), np.ones(12), jac=True, max_evals=60) == 5


def test_differences_reach_the_bottom_of_an_ill_conditioned_bowl_with_an_offset():
    shape = np.logspace(0, 3, 6)[:, None] * turn(6)
    assert (
        solved(lambda x: 80 + np.sum((shape @ (x - 1)) ** 2), None, 80 + 1e-7, bounds=[(-5, 5)] * 6, max_evals=3000)
        == 5
    )


def test_limited_memory_agrees_with_scipy_on_a_long_valley():
    x0 = np.full(300, 0.5)
    peer = optimize.minimize(optimize.rosen, x0, jac=optimize.rosen_der, method="L-BFGS-B")
    ours = minimize(optimize.rosen, x0, jac=optimize.rosen_der, target=peer.fun, rng=0)
    assert ours.success and ours.nfev < 2 * peer.nfev


def test_the_trend_under_rotated_ripples_is_followed():
    axes = turn(8)

    def both(x):
        z = axes @ (x - 1.3)
        return ripples(z), axes.T @ (2 * z + 20 * np.pi * np.sin(2 * np.pi * z))

    assert solved(both, bounds=[(-5, 5)] * 8, jac=True, max_evals=3000) == 5


def test_separable_terms_with_no_trend_are_swept():
    def schwefel(x):
        return np.sum(418.9828872724338 - x * np.sin(np.sqrt(np.abs(x))))

    assert solved(schwefel, bounds=[(-500, 500)] * 8, max_evals=10_000) == 5


def test_plateaus_and_kinks_are_left_to_the_evolution_strategy():
    axes = turn(5)
    assert solved(lambda x: np.sum(np.round(3 * axes @ (x - 1)) ** 2), bounds=[(-5, 5)] * 5, max_evals=20_000) == 5
    assert solved(lambda x: np.max(np.abs(axes @ (x - 1))), bounds=[(-5, 5)] * 5, max_evals=50_000) == 5


@pytest.mark.parametrize("half", [np.pi, 4.0])
def test_an_angle_passes_through_its_bound(half):
    angles = np.linspace(-3, -2.5, 10)

    def both(x):
        return np.sum(1 - np.cos(x - angles)), np.sin(x - angles)

    assert solved(both, np.full(10, 2.0), bounds=(-half, half), jac=True, max_evals=60) == 5


def test_a_bound_that_only_looks_like_an_angle_is_kept():
    result = minimize(lambda x: -np.sum(x**2), bounds=[(-1, 1)] * 3, rng=0)
    assert result.success and result.fun == -3
    assert all(np.all(np.abs(minimum.x) == 1) and minimum.fun == -3 for minimum in result.minima)


def test_a_variable_as_wide_as_an_angle_is_not_taken_for_one():
    def fun(x):
        return np.sum(1 - np.cos(x[:3] - 3.0)) + (x[3] - 4.0) ** 2 + np.exp(x[4])

    for seed in SEEDS:
        result = minimize(fun, [-3.0, -3.0, -3.0, 0.0, 0.0], bounds=[(-np.pi, np.pi)] * 5, rng=seed)
        assert result.success
        assert_allclose(result.x[:3], 3.0, atol=1e-5)
        assert list(result.x[3:]) == [np.pi, -np.pi]


@pytest.mark.parametrize("seed", SEEDS)
def test_coupled_variables_on_faces_settle_where_scipy_puts_them(seed):
    rng = np.random.default_rng(seed)
    matrix = np.geomspace(1, 300, 10)[:, None] * turn(10)
    data = matrix @ rng.uniform(-1.5, 1.5, 10)
    exact = optimize.lsq_linear(matrix, data, (-1, 1), method="bvls", tol=1e-14)

    def misfit(x):
        return np.sum((matrix @ x - data) ** 2) / 2, matrix.T @ (matrix @ x - data)

    assert minimize(misfit, jac=True, bounds=[(-1, 1)] * 10, rng=seed, target=exact.cost * (1 + 1e-8)).nfev < 80
    result = minimize(misfit, jac=True, bounds=[(-1, 1)] * 10, rng=seed)
    assert result.success
    assert len(result.minima) == 1
    assert_allclose(result.x, exact.x, atol=1e-6)
    assert np.array_equal(np.abs(result.x) == 1, exact.active_mask != 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_slow_decay_is_found_in_a_range_of_rates_that_begins_at_zero(sign):
    time = np.geomspace(0.002, 30, 25)[:, None]
    data = np.exp(-time * [60, 4, 0.2]) @ [7, -5, 2]

    def misfit(x):
        curves = np.exp(-sign * time * x[3:])
        residuals = curves @ x[:3] - data
        return residuals @ residuals, 2 * np.r_[residuals @ curves, -sign * x[:3] * (residuals @ (time * curves))]

    bounds = [(-10, 10)] * 3 + [sorted((0, sign * 100))] * 3
    right = [minimize(misfit, jac=True, bounds=bounds, rng=seed).fun < 1e-9 for seed in range(20)]
    assert sum(right) >= 17  # about 93% are, and 70% with even draws


def test_a_start_on_a_cliff_is_not_reported_as_a_minimum():
    def both(x):
        return np.sum(x**-12 - x**-6), 6 * x**-7 - 12 * x**-13

    result = minimize(both, [1e-3, 2.0], bounds=(1e-3, 3), jac=True, rng=0)
    assert_allclose([minimum.fun for minimum in result.minima], -0.5)


@pytest.mark.parametrize("x0", [0.0, 1e4])
def test_ripples_far_from_an_unbounded_start_are_searched(x0):
    results = [minimize(lambda x: ripples(x - [40.3, -17.6]), np.full(2, x0), rng=seed) for seed in SEEDS]
    assert all(result.fun < 1e-9 for result in results)


def test_a_flat_start_is_not_taken_for_the_minimum():
    results = [minimize(lambda x: 1 - np.exp(-np.sum((x - 50) ** 2) / 50), np.zeros(2), rng=seed) for seed in SEEDS]
    assert all(result.fun < 1e-9 for result in results)


def test_unbounded_draws_stop_short_of_overflow():
    for seed in SEEDS:
        assert_allclose(minimize(lambda x: math.cosh(x[0] - 1) + x[1] ** 2, [2.0, 2.0], rng=seed).fun, 1)


def test_a_bowl_reports_its_fresh_descents_as_starts():
    result = minimize(lambda x: np.sum(np.arange(1, 11) * (x - 0.7) ** 2), bounds=[(-5, 5)] * 10, rng=0)
    assert result.starts == result.agreed == result.minima[0].hits >= 6 and len(result.minima) == 1


def test_a_pulled_descent_reports_only_the_functions_own_minima():
    result = minimize(lambda x: ripples(x - 3.3), bounds=[(-5, 5)] * 2, rng=0)
    assert len(result.minima) > 4
    for minimum in result.minima:
        assert_allclose(minimum.fun, ripples(minimum.x - 3.3), atol=1e-9)


@pytest.mark.parametrize("factor, success", [(1, True), (3, False)])
def test_a_bowl_has_its_gradient_checked_before_it_stops(factor, success):
    for seed in SEEDS:
        result = minimize(lambda x: (np.sum((x - 0.7) ** 2), factor * 2 * (x - 0.7)), np.zeros(3), jac=True, rng=seed)
        assert result.success == success and ("gradient" in result.message) != success and result.nfev < 1500


def test_threads_do_not_change_the_run(monkeypatch):
    def run():
        result = minimize(optimize.rosen, bounds=[(-2, 2)] * 6, vectorized=True, lanes=8, max_evals=4000, rng=0)
        return result.x.tolist(), result.history.tolist()

    alone = run()
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(threads, "CORES", 3)
    assert run() == alone
