"""Constraints that break other solvers, each with an answer known by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, linprog, milp

from gradswarm import minimize

inf, BOX, CORNER = np.inf, [(-2, 2)] * 2, -np.sqrt(0.5)  # CORNER minimises the sum on the unit circle
pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")


def q(x):
    return np.sum((x - 0.7) ** 2)


def square(x):
    return x @ x


@pytest.mark.parametrize("unit", [1e-15, 1e-6, 1e9, 1e15])
@pytest.mark.parametrize("lower", [0, 1], ids=["inequality", "equality"])
def test_the_answer_does_not_depend_on_the_units_of_a_constraint(unit, lower):
    constraint = NonlinearConstraint(lambda x: unit * (x @ x), lower * unit, unit)
    result = minimize(np.sum, bounds=BOX, constraints=constraint, rng=0)
    assert result.success and result.fun == pytest.approx(2 * CORNER, rel=1e-6)
    assert lower or result.maxcv <= 1e-7


CIRCLES = {
    "repeated": NonlinearConstraint(lambda x: [x @ x - 1, 3 * (x @ x - 1), np.expm1(x @ x - 1)], 0, 0),
    "two inequalities": [NonlinearConstraint(square, 1, inf), NonlinearConstraint(square, -inf, 1)],
    "flat where it holds": NonlinearConstraint(lambda x: max(x @ x - 1, 0), -inf, 0),
    "single precision": NonlinearConstraint(lambda x: np.float32(77.7) * np.sum(np.float32(x) ** 2), 77.7, 77.7),
    "NaN on one side": NonlinearConstraint(lambda x: x @ x if x[0] < 0 else np.nan, 1, 1),
    "infinite on one side": NonlinearConstraint(lambda x: x @ x if x[0] < 0 else inf, -inf, 1),
}


@pytest.mark.parametrize("name", CIRCLES)
def test_any_way_of_writing_a_circle_gives_the_same_answer(name):
    result = minimize(np.sum, bounds=BOX, constraints=CIRCLES[name], rng=0)
    assert result.success and result.fun == pytest.approx(2 * CORNER, rel=1e-5)


@pytest.mark.parametrize(
    "place",
    [{"x0": [0, 0]}, {"x0": [1e4, 3e3]}, {"bounds": [(-1e9, 1e9)] * 2}, {"bounds": [(-1e4, 1e4), (-2, 2)]}],
    ids=str,
)
def test_a_poor_start_or_a_wide_box_does_not_matter(place):
    result = minimize(np.sum, constraints=NonlinearConstraint(square, -inf, 1), rng=0, **place)
    assert result.success and result.fun == pytest.approx(2 * CORNER, rel=1e-6)


def test_a_feasible_region_far_from_the_start_is_reached():
    assert_allclose(minimize(square, [1, 1], constraints=LinearConstraint([1, 1], 2e6), rng=0).x, 1e6, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_variable_that_must_go_a_million_times_further_than_its_neighbour(seed):
    balance = NonlinearConstraint(lambda x: 1e6 * np.sin(x[1]) + x[0], 3e6, 3e6)
    result = minimize(lambda x: x[0], [1, 1], constraints=balance, rng=seed)
    assert result.success and result.fun == pytest.approx(2e6, rel=1e-7)


def test_an_equality_that_rounding_never_lets_hold_is_met_as_nearly_as_it_can_be():
    never = NonlinearConstraint(lambda x: 1e13 * (x @ x) - 1e13 + 1e-4, 0, 0)
    result = minimize(np.sum, bounds=BOX, constraints=never, rng=0)
    assert result.success and result.fun == np.sum(result.x) == pytest.approx(2 * CORNER, rel=1e-9)
    assert 1e-4 <= result.maxcv < 1e-2


def test_an_objective_that_is_defined_only_in_a_tiny_feasible_region():
    disc = NonlinearConstraint(square, -inf, 1)
    result = minimize(lambda x: -x.sum() - np.sqrt(1 - x @ x), bounds=[(-500, 500)] * 2, constraints=disc, rng=0)
    assert_allclose(result.x, np.sqrt(1 / 3), atol=1e-5)


def test_an_objective_that_is_nan_on_its_bounds():
    result = minimize(
        lambda x: x @ np.log(x), bounds=[(0, 1)] * 8, constraints=LinearConstraint(np.ones(8), 1, 1), rng=0
    )
    assert_allclose(result.x, 1 / 8, atol=1e-4)


def test_a_pass_or_fail_constraint():
    result = minimize(q, bounds=BOX, constraints=NonlinearConstraint(lambda x: x.sum() > 1, -inf, 0), rng=0)
    assert result.maxcv == 0 and result.fun == pytest.approx(0.08, rel=1e-3)


def test_a_constant_objective_asks_only_for_a_feasible_point():
    result = minimize(
        lambda x: 0, bounds=BOX, constraints=NonlinearConstraint(lambda x: [x @ x, x[0] / x[1]], 1, 1), rng=0
    )
    assert_allclose(np.abs(result.x), -CORNER, atol=1e-6)


def test_an_equality_between_pinned_variables_may_be_off_by_rounding():
    constraint = {"type": "eq", "fun": lambda x: x[0] + x[1] - 0.3}
    result = minimize(q, bounds=[(0.1, 0.1), (0.2, 0.2), (-1, 1)], constraints=constraint, rng=0)
    assert result.success and result.x[2] == pytest.approx(0.7, abs=1e-5)


@pytest.mark.parametrize("limit", [1, -1])
def test_with_every_variable_pinned_success_says_whether_the_point_is_feasible(limit):
    result = minimize(q, bounds=[(0, 0)] * 2, constraints=LinearConstraint([1, 1], ub=limit))
    assert result.success == (limit > 0) and result.nfev == 1


def test_an_objective_unbounded_along_an_equality_is_reported():
    result = minimize(lambda x: x[0], [0, 0], constraints=LinearConstraint([1, -1], 0, 0), rng=0)
    assert not result.success and "unbounded" in result.message


@pytest.mark.parametrize("max_evals", [None, 30])
def test_with_no_feasible_point_the_message_names_the_worst_constraint(max_evals):
    constraints = [LinearConstraint([1, 1], ub=3), NonlinearConstraint(lambda x: [x[0], x @ x], -inf, [5, -1])]
    result = minimize(q, bounds=BOX, constraints=constraints, max_evals=max_evals, rng=0)
    assert not result.success and "entry 1 of constraints[1], which must be at most -1" in result.message
    assert result.maxcv == result.constr_violation == pytest.approx(1 + square(result.x)) and result.fun == q(result.x)
    assert not result.minima and not len(result.history) and "e+" not in repr(result)


def test_constraints_that_contradict_each_other_in_different_units_end_the_run_by_itself():
    volume = NonlinearConstraint(lambda x: np.pi * x[0] ** 2 * x[1], 1e6, inf)
    result = minimize(np.sum, bounds=[(10, 200)] * 3, constraints=[volume, LinearConstraint([1, 0, 0], ub=20)], rng=0)
    assert result.message.startswith("Found no point") and result.nfev < 100_000


def test_hundreds_of_variables_and_constraints():
    rng = np.random.default_rng(0)
    matrix, costs = rng.normal(size=(300, 200)), rng.normal(size=200)
    best = linprog(costs, matrix, np.ones(300), bounds=(-1, 1)).fun
    limits, target = LinearConstraint(matrix, ub=1), best + 1e-7 * abs(best)
    result = minimize(costs.dot, jac=lambda x: costs, bounds=[(-1, 1)] * 200, constraints=limits, target=target, rng=0)
    assert result.fun == pytest.approx(best, rel=1e-6) and result.nfev < 200


@pytest.mark.parametrize("continuous", [0, 3])
@pytest.mark.parametrize("given_gradient", [False, True])
def test_integer_programmes_match_branch_and_bound(continuous, given_gradient):
    rng, whole, seen = np.random.default_rng(continuous), np.arange(7) >= continuous, []
    profits, limits = rng.uniform(1, 5, 7), LinearConstraint(rng.uniform(1, 9, (2, 7)), ub=60)
    best = milp(-profits, integrality=whole, bounds=Bounds(0, 6), constraints=limits, options={"mip_rel_gap": 0}).fun
    settings = {"jac": (lambda x: -profits) if given_gradient else None, "target": best + 1e-5, "max_evals": 100_000}
    result = minimize(
        lambda x: seen.append(x) or -profits @ x,
        bounds=[(0, 6)] * 7,
        constraints=limits,
        integrality=whole,
        **settings,
        rng=0,
    )
    assert result.fun == pytest.approx(best, abs=1e-5) and not (np.array(seen)[:, whole] % 1).any()


def test_an_equality_among_integers_with_inexact_coefficients():
    change = LinearConstraint([0.1, 0.7, 1.3], 4.7, 4.7)
    assert minimize(np.sum, bounds=[(0, 20)] * 3, constraints=change, integrality=True, rng=0).fun == 5


def test_integers_need_no_bounds():
    result = minimize(square, [1, 1, 1], constraints=LinearConstraint([1, 1, 1], 3001.5), integrality=[1, 1, 0], rng=0)
    assert result.fun == pytest.approx(1000**2 + 1001**2 + 1000.5**2, rel=1e-9)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    whole=st.lists(st.booleans(), min_size=1, max_size=5),
    max_evals=st.integers(1, 600),
    lanes=st.integers(1, 4),
    gradient=st.booleans(),
)
def test_every_run_keeps_its_promises(seed, whole, max_evals, lanes, gradient):
    centre, valued, checked = np.random.default_rng(seed).uniform(-2, 2, len(whole)), [], []

    def wavy(x):
        return np.sum(np.sin(3 * x) + 0.1 * x)

    def run():
        ball = NonlinearConstraint(lambda x: checked.append(x) or square(x - centre), 0.5, 4)
        settings = {"integrality": whole, "max_evals": max_evals, "lanes": lanes, "rng": seed}
        jac = (lambda x: 3 * np.cos(3 * x) + 0.1) if gradient else None
        return minimize(
            lambda x: valued.append(x) or wavy(x), jac=jac, bounds=[(-3, 3)] * len(whole), constraints=ball, **settings
        )

    result, points = run(), np.array(checked)
    assert max(len(valued), len(checked)) <= result.nfev <= max_evals
    assert (np.abs(points) <= 3).all() and not (points[:, whole] % 1).any()
    if feasible := [wavy(x) for x in valued if 0.5 <= square(x - centre) <= 4]:
        assert result.fun <= min(feasible) and result.maxcv <= 1e-7 and result.history.fun[-1] == result.fun
    assert (np.abs([*result.history.fun, *(minimum.fun for minimum in result.minima)]) < 10).all()
    assert np.array_equal(run().x, result.x)


def rosen_suzuki_pieces(x):
    objective = x[0] ** 2 + x[1] ** 2 + 2 * x[2] ** 2 + x[3] ** 2 + x @ [-5, -5, -21, 7]
    limits = np.array([[1, 1, 1, 1], [1, 2, 1, 2], [2, 1, 1, 0]]) @ x**2 - [8, 10, 5]
    limits += np.array([[1, -1, 1, -1], [-1, 0, 0, -1], [2, -1, 0, -1]]) @ x
    return objective + 10 * np.append(limits, 0)


def charalambous_bandler_pieces(x):
    with np.errstate(over="ignore"):
        return np.array([x[0] ** 4 + x[1] ** 2, (2 - x[0]) ** 2 + (2 - x[1]) ** 2, 2 * np.exp(x[1] - x[0])])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("pieces", "start", "optimum"), [(rosen_suzuki_pieces, [0] * 5, -44), (charalambous_bandler_pieces, [2, 2, 1], 2)]
)
def test_a_minimax_problem_written_with_a_ceiling_is_not_taken_for_unbounded(pieces, start, optimum, seed):
    ceiling = NonlinearConstraint(lambda x: pieces(x[:-1]) - x[-1], -np.inf, 0)
    result = minimize(lambda x: x[-1], start, constraints=ceiling, rng=seed)
    assert result.success
    assert_allclose(result.fun, optimum, rtol=1e-6)


def test_steps_that_the_radius_holds_are_still_bent_along_a_curved_constraint():
    circle = NonlinearConstraint(lambda x: x @ x, 1, 1, jac=lambda x: 2 * x)
    result = minimize(
        lambda x: 100 * (x @ x - 1) - x[0],
        [0.08, 0.06],
        jac=lambda x: 200 * x - [1, 0],
        constraints=circle,
        target=-1 + 1e-4,
        max_evals=200,
        rng=0,
    )
    assert result.success


def test_constraints_that_meet_in_a_cusp_do_not_keep_a_run_going():
    cusp = NonlinearConstraint(lambda x: (1 - x[0]) ** 3 - x[1], 0, np.inf)
    result = minimize(lambda x: (x[0] - 2) ** 2 + x[1] ** 2, [0, 0], bounds=[(0, None)] * 2, constraints=cusp, rng=0)
    assert result.nfev < 15_000
    assert_allclose(result.x, [1, 0], atol=0.005)  # the cube root of the tolerance


def test_a_polish_that_only_mends_a_value_of_zero_is_not_repeated():
    sides = np.vstack([np.eye(6), -np.eye(6)])
    ceiling = LinearConstraint(np.column_stack([sides, -np.ones(12)]), ub=0)
    result = minimize(
        lambda x: x[-1], [1, 2, 3, -4, -5, -6, 0], jac=lambda x: np.eye(7)[-1], constraints=ceiling, rng=0
    )
    assert result.success and result.nfev < 3000
    assert abs(result.fun) < 1e-7
