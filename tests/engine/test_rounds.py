"""Parts, the plan for a limit, and the evidence on which a run stops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from gradswarm import Swarm, minimize, scipy_method
from tests.minimizing.functions import Recorded, raising, summary


def ripples(z):
    return np.sum(z * z + 10 - 10 * np.cos(2 * np.pi * z))


def sum_of_parts(sizes, seed):
    """Turned ripples in each group of scattered variables. The minimum is 0."""
    rng = np.random.default_rng(seed)
    groups = np.split(rng.permutation(sum(sizes)), np.cumsum(sizes)[:-1])
    turns = [np.linalg.qr(rng.normal(size=(size, size))).Q for size in sizes]
    centre = rng.uniform(-4, 4, sum(sizes))
    return groups, lambda x: sum(ripples(turn @ (x - centre)[group]) for group, turn in zip(groups, turns, strict=True))


def parts_found(fun, size, seed, evaluations):
    swarm = Swarm(bounds=[(-5, 5)] * size, rng=seed, target=-np.inf, max_evals=1000 * size)
    while swarm.result().nfev < evaluations:
        for _ in range(50):
            swarm.tell([fun(x) for x in swarm.ask()])
    parts = swarm._engine.state.search.search.steering.parts
    return {frozenset(np.flatnonzero(parts.labels == label)) for label in set(parts.labels)}


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(0, 99))
def test_the_parts_of_a_sum_are_found(sizes, seed):
    groups, fun = sum_of_parts(sizes, seed)
    assert parts_found(fun, sum(sizes), seed, 300 * sum(sizes)) == set(map(frozenset, groups))


@pytest.mark.parametrize(
    "fun",
    [
        optimize.rosen,
        lambda x: np.abs(x - 1).max(),
        lambda x: np.sum(np.sin(x)) + 10 * abs(x.sum() - 3),
        lambda x: -np.exp(-np.sum((x - 1) ** 2)),
    ],
    ids=["a chain", "a maximum", "a penalty", "a well in a plain"],
)
def test_what_is_no_sum_is_not_divided(fun):
    assert all(len(parts_found(fun, 5, seed, 2000)) == 1 for seed in range(3))


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_sum_of_many_parts_is_solved_within_a_limit_too_small_for_the_whole(lanes):
    _, fun = sum_of_parts([3, 2, 3, 2, 3, 3], 0)
    assert minimize(fun, bounds=[(-5, 5)] * 16, rng=0, target=1e-6, max_evals=25_000, lanes=lanes).success


def test_a_run_resumes_exactly_from_each_stage_of_its_plan(tmp_path):
    _, fun = sum_of_parts([3, 2], 1)
    limits = {"bounds": [(-5, 5)] * 5, "rng": 0, "target": -1, "max_evals": 4000}
    unbroken = minimize(fun, **limits)
    for moment in (20, 150, 2500, 3950):
        minimize(Recorded(fun, at=moment, action=raising(KeyboardInterrupt)), checkpoint=tmp_path / "run", **limits)
    assert summary(minimize(fun, checkpoint=tmp_path / "run", **limits)) == summary(unbroken)


def test_a_limit_does_not_cut_short_the_one_descent_that_a_convex_kink_needs():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 10))
    wanted = rows @ rng.uniform(-0.5, 0.5, 10)
    for seed in range(4):
        fun = Recorded(lambda x: np.abs(rows @ x - wanted).max())
        assert minimize(fun, bounds=[(-1, 1)] * 10, rng=seed, target=1e-4, max_evals=3500).success


def test_a_well_beside_a_curved_valley_is_found():
    def fun(x):
        return optimize.rosen(x) - 300 * np.exp(-np.sum((x - [1.0, -0.6]) ** 2) / 0.15)

    assert all(minimize(fun, bounds=[(-2, 2)] * 2, rng=seed).fun < -1 for seed in range(6))


@pytest.mark.parametrize("start", [1e-2, 1e-4])
def test_a_tiny_start_does_not_hide_what_lies_beyond_its_basin(start):
    assert all(minimize(lambda x: ripples(x - 3.2), np.full(2, start), rng=seed).fun < 1e-9 for seed in range(4))


def test_a_bowl_in_ten_variables_stops_within_2000_evaluations():
    for seed in range(5):
        result = minimize(lambda x: np.sum(np.arange(1, 11) * (x - 0.7) ** 2), bounds=[(-5, 5)] * 10, rng=seed)
        assert result.success and result.nfev < 2000


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_ripples_below_tol_are_passed_over(unit):
    def fun(x):
        return unit * np.sum((x - 1) ** 2 + 1e-4 * (1 - np.cos(300 * (x - 1))))

    loose = minimize(fun, bounds=[(-3, 4)] * 4, rng=0, tol=0.01 * unit)
    assert loose.success and loose.fun < 0.01 * unit
    assert loose.nfev < 0.5 * minimize(fun, bounds=[(-3, 4)] * 4, rng=0).nfev


def test_ripples_above_tol_are_not():
    assert all(minimize(lambda x: ripples(x - 1), bounds=[(-5, 5)] * 3, rng=s, tol=0.1).fun < 0.1 for s in range(5))


@pytest.mark.parametrize("tol", [-1, np.nan, np.inf, "small"])
def test_a_bad_tol_is_refused(tol):
    with pytest.raises(ValueError, match="tol is"):
        minimize(optimize.rosen, [0, 0], tol=tol)


def test_a_saved_swarm_keeps_its_tol(tmp_path):
    swarms = [Swarm(bounds=[(-2, 2)] * 2, rng=0, tol=0.1) for _ in range(2)]
    swarms[1].save(tmp_path / "swarm")
    swarms[1] = Swarm.load(tmp_path / "swarm")
    for swarm in swarms:
        while not swarm.done:
            swarm.tell(optimize.rosen(swarm.ask().T))
    assert summary(swarms[0].result()) == summary(swarms[1].result())


def test_scipys_tol_steers_one_descent_there_and_so_has_no_effect_here():
    plain = optimize.minimize(optimize.rosen, [0, 0], method=scipy_method, options={"rng": 0})
    assert optimize.minimize(optimize.rosen, [0, 0], method=scipy_method, tol=1, options={"rng": 0}).nfev == plain.nfev


@pytest.mark.parametrize("seed", range(4))
def test_a_fall_of_twenty_decades_does_not_hide_what_is_left(seed):
    result = minimize(lambda x: optimize.rosen(x[:2]) + x[2:] @ x[2:], [-1.2, 1, 1e10, 1e10], rng=seed)
    assert result.success and result.fun < 1e-8


@pytest.mark.parametrize("seed", range(4))
def test_minima_that_differ_only_by_the_rounding_of_large_terms_are_one(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(3, 5))
    data = matrix @ rng.normal(size=5)
    normal = matrix.T @ matrix
    moments = matrix.T @ data
    result = minimize(
        lambda x: 0.37 * (x @ normal @ x - 2 * moments @ x + data @ data),
        jac=lambda x: 0.74 * (normal @ x - moments),
        bounds=[(-7, 8)] * 5,
        rng=seed,
    )
    assert result.success and result.fun < 1e-12
    assert result.nfev < 6000
