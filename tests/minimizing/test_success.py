"""`success` is true only at a real minimum on which starts agree, in any units."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, NonlinearConstraint, approx_fprime, linprog, rosen, rosen_der

from benchmarks.success.kinds import Bowl
from gradswarm import Swarm, minimize
from tests.minimizing.functions import Recorded, himmelblau, raising, rastrigin, summary

inf = np.inf
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:(numpy|tests)")


def solve(family, seed, max_evals):
    """In random units, of each variable and of the value. A family gives the function and other arguments."""
    rng = np.random.default_rng(seed)
    bowl = Bowl(rng, most_variables=3)
    fun, more = family(bowl)
    units = 10 ** rng.uniform(-6, 6, bowl.size)
    units[0] = 1 if "integrality" in more else units[0]
    factor = 10 ** rng.uniform(-8, 8)
    arguments = {"integrality": more.get("integrality"), "max_evals": max_evals, "rng": seed}
    if "box" in more:
        arguments["bounds"] = np.outer(units, more["box"])
    else:
        arguments["x0"] = units * rng.uniform(0.6, 1.4, bowl.size)
    if "jac" in more:
        arguments["jac"] = lambda x: factor * more["jac"](x / units) / units
    if "limit" in more:
        arguments["constraints"] = NonlinearConstraint(lambda x: more["limit"](x / units), -inf, 0)
    return minimize(lambda x: factor * fun(x / units), **arguments)


BOX = {"box": (-3, 4)}
ILL_POSED = {
    "a sloping valley": lambda q: (lambda x: q.across(x) + q.z(x)[0], {}),
    "a faint slope": lambda q: (lambda x: q.across(x) + 1e-6 * q.z(x)[0], {}),
    "a kinked valley": lambda q: (lambda x: np.abs(q.z(x)[1:]).sum() + 0.3 * q.z(x)[0], {}),
    "ripples on a slope": lambda q: (lambda x: q.across(x) + np.sin(3 * q.z(x)[0]) + 0.2 * q.z(x)[0], {}),
    "an integer with no end": lambda q: (lambda x: x[1:] @ x[1:] - x[0], {"integrality": np.arange(q.size) == 0}),
    "a slope along a parabola": lambda q: (lambda x: -x[0], {"limit": lambda x: x[0] ** 2 - x[1]}),
    "a pole at a point": lambda q: (lambda x: -(q(x) ** -0.5), BOX),
    "a logarithmic pole": lambda q: (lambda x: np.log(q(x)), {}),
    "a pole on a plane": lambda q: (lambda x: np.tan(x[0]) + q(x), BOX),
    "a weak logarithmic pole": lambda q: (lambda x: q(x) + 1e-3 * np.log(q(x)), BOX),
    "a faint pole on a plane far from a minimum": lambda q: (lambda x: q(x) + 1e-3 / (x[0] - 2.7), BOX),
    "the same under a constraint": lambda q: (
        lambda x: q(x) + 1e-3 / (x[0] - 0.5),
        {"limit": lambda x: x - 3.5, **BOX},
    ),
    "a faint pole on a bound": lambda q: (lambda x: q(x - 2) - 1e-6 / (5 - x[0]), {"box": (0, 5)}),
    "a logarithm's pole on a bound": lambda q: (lambda x: q(x - 2) + 1e-2 * np.log(x[0]), {"box": (0, 5)}),
    "a pole at the origin": lambda q: (lambda x: q(x - 2) - 1e-2 / np.linalg.norm(x), BOX),
    "a logarithm's pole at 0": lambda q: (lambda x: q(x - 2) + 5e-2 * np.log(abs(x[0])), BOX),
    "a faint sixth power behind a fourth": lambda q: (lambda x: q(x) + 1e-2 * q(x) ** 2 - 1e-8 * np.sum(x**6), {}),
    "ever faster waves": lambda q: (lambda x: x[0] * np.sin(x[0] ** 2) + x[1:] @ x[1:], {}),
    "a faint cubic term": lambda q: (lambda x: q(x) + 1e-6 * x[0] ** 3, {}),
    "a faint quartic term": lambda q: (lambda x: q(x) - 1e-12 * q(x) ** 2, {}),
    "ever deeper dips": lambda q: (lambda x: x[0] * np.sin(x[0]) + x[1:] @ x[1:], {}),
    "the edge of a square root": lambda q: (lambda x: np.sqrt(x[0] - q.centre[0]) + x[1:] @ x[1:], BOX),
    "no feasible point": lambda q: (q, {"limit": lambda x: x @ x + 1e-3}),
    "a gradient that lacks a term": lambda q: (lambda x: q(x) + 0.002 * x[0], {"jac": q.gradient}),
    "the same under a large offset": lambda q: (lambda x: 1e6 + q(x) + 0.05 * x[0], {"jac": q.gradient, **BOX}),
    "the same beside stiff variables": lambda q: (
        lambda x: 1e6 * x[1:] @ x[1:] + (x[0] - 1) ** 2 + 0.1 * x[0],
        {"jac": lambda x: np.r_[2 * x[0] - 2, 2e6 * x[1:]]},
    ),
    "the same beside a steep constraint": lambda q: (
        lambda x: 1e4 * x[1:].sum() + (x[0] - 1) ** 2 + 0.1 * x[0],
        {"jac": lambda x: np.r_[2 * x[0] - 2, 1e4 + 0 * x[1:]], "limit": lambda x: -x[1:]},
    ),
    "the same at a corner": lambda q: (lambda x: q(x - 9) + x[0] * x[1], {"jac": lambda x: q.gradient(x - 9), **BOX}),
}
WELL_POSED = {
    "a gradient by differences": lambda q: (q, {"jac": lambda x: approx_fprime(x, q), **BOX}),
    "a gradient a little too large": lambda q: (q, {"jac": lambda x: 1.05 * q.gradient(x)}),
    "a value left by cancellation": lambda q: (lambda x: (1e5 + q(x)) - 1e5, {"jac": q.gradient, **BOX}),
    "a large offset": lambda q: (lambda x: 1e6 + q(x), {"jac": q.gradient, **BOX}),
    "a faint exponential that would overflow": lambda q: (lambda x: q(x) + math.exp(1e-4 * x[0]), {}),
    "kinks": lambda q: (lambda x: np.abs(q.z(x)).sum(), {"jac": lambda x: q.turn.T @ np.sign(q.z(x)), **BOX}),
    "a cusp": lambda q: (lambda x: q(x) ** 0.2, BOX),
    "a narrow well": lambda q: (lambda x: -1 / (1e-12 + q(x)), BOX),
    "a logarithmic well": lambda q: (lambda x: np.log(1e-16 + q(x)), BOX),
    "a flat floor with rounding errors": lambda q: (lambda x: np.sum(np.polyval([1, -4, 6, -4, 1], x)), BOX),
    "steps": lambda q: (lambda x: np.sum(np.round(3 * q.z(x)) ** 2), BOX),
    "a level valley": lambda q: (q.across, {}),
    "a barrier close to the minimum": lambda q: (lambda x: np.sum(x - 1e-6 * np.log(x)), BOX),
    "0 over 0 inside the box": lambda q: (lambda x: q(x - 2) + (np.exp(x[0]) - 1 - x[0]) / x[0] ** 2, BOX),
    "0 over 0 on a bound": lambda q: (lambda x: q(x - 2) + (np.exp(x[0]) - 1 - x[0]) / x[0] ** 2, {"box": (0, 4)}),
    "no value on the bound": lambda q: (lambda x: x @ np.log(x) + 60 * x[0], {"box": (0, 1)}),
    "an edge that a constraint states": lambda q: (
        lambda x: x[0] + (1 - x @ x) ** 1.5 * 1e-3,
        {"limit": lambda x: x @ x - 1, **BOX},
    ),
}


@pytest.mark.parametrize("name", ILL_POSED)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_a_problem_with_no_true_answer_is_no_success(name, seed):
    assert not solve(ILL_POSED[name], seed, 15_000).success


@pytest.mark.parametrize("name", WELL_POSED)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_an_awkward_minimum_passes_its_check(name, seed):
    assert solve(WELL_POSED[name], seed, None).success


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ({"fun": lambda x: 1 / x[0], "bounds": [(-1, 2)]}, (7, 12), "pole|unbounded"),
        ({"fun": lambda x: np.log(abs(x[0] ** 2 - 2)), "bounds": [(0, 3)]}, (12,), "pole"),
        ({"fun": lambda x: (x[0] - 2 * x[1]) ** 2 + x[0], "x0": [1, 2]}, (7,), "unbounded"),
        ({"fun": lambda x: (x[0] - 3) ** 2 if x[0] < 2 else np.nan, "x0": [1]}, (13,), "NaN"),
        ({"fun": lambda x: rosen(x) + 0.01 * x[0], "jac": rosen_der, "x0": [0, 0]}, (8,), "gradient"),
    ],
)
def test_the_message_names_what_failed(arguments, status, words):
    result = minimize(rng=0, **arguments)
    assert result.status in status and any(word in result.message for word in words.split("|"))
    assert bool(result.minima) == (result.status not in (7, 12))


@pytest.mark.parametrize("seed", range(3))
def test_single_precision_tells_a_narrow_well_from_a_pole(seed):
    bowl = Bowl(np.random.default_rng(seed), most_variables=3)
    box = [(-3, 4)] * bowl.size
    assert minimize(lambda x: np.float32(np.log(1e-9 + bowl(x))), bounds=box, rng=seed).success
    assert not minimize(lambda x: np.float32(np.log(bowl(x))), bounds=box, rng=seed).success


@pytest.mark.parametrize("seed", range(4))
def test_a_fall_along_a_narrow_strip_is_no_success(seed):
    strip = NonlinearConstraint(lambda x: x[1], -0.5, 0.5)
    assert not minimize(lambda x: x @ x + 1e-4 * x[0] ** 3, [1.0, 0.2], constraints=strip, rng=seed).success


def test_a_fall_that_a_constraint_forbids_is_no_failure():
    result = minimize(
        lambda x: x @ x + 0.1 * x[0] ** 3, [1.0, 1.0], constraints=NonlinearConstraint(min, -2, inf), rng=0
    )
    assert result.success and result.fun == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_a_guard_against_0_over_0_is_not_taken_for_the_minimum(seed):
    """Three lines in a plane are least alike at 60 degrees."""

    def likeness(x):
        a = x.reshape(3, 2)
        b = np.roll(a, 1, axis=0)
        return np.sum(np.vecdot(a, b) ** 2 / (np.vecdot(a, a) * np.vecdot(b, b) + 1e-24))

    result = minimize(likeness, bounds=[(-1, 1)] * 6, rng=seed)
    assert result.success and result.fun == pytest.approx(0.75)


def test_a_minimum_far_beyond_the_start_is_found():
    assert_allclose(minimize(lambda x: (x[0] - 6.022e23) ** 2, [0.0], rng=0).x, 6.022e23)


def test_rounds_that_never_agree_end_unconfirmed():
    depths = np.random.default_rng(0).random(1_000_001)
    result = minimize(lambda x: depths[int(x[0])], bounds=[(0, 1e6)], integrality=[1], max_evals=1e7, rng=0)
    assert result.status == 11 and not result.success and result.agreed < 3 and "Unconfirmed" in result.message


def test_a_linear_programme_is_solved_at_bounds_that_seemed_to_stand_for_none():
    rng = np.random.default_rng(1)
    costs = -rng.uniform(1, 8, 6)
    matrix = rng.integers(-5, 5, (4, 6))
    limits = rng.integers(-70, 30, 4)
    best = linprog(costs, matrix, limits, bounds=(0, 1e6)).fun
    for seed in range(3):
        result = minimize(costs.dot, bounds=[(0, 1e6)] * 6, constraints=LinearConstraint(matrix, ub=limits), rng=seed)
        assert result.success and result.fun == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_a_convex_function_has_one_minimum(seed):
    rows = np.random.default_rng(seed).normal(size=(30, 4))
    assert len(minimize(lambda x: np.abs(rows[:, 1:] @ x - rows[:, 0]).max(), bounds=[(-2, 2)] * 3, rng=0).minima) == 1
    whole = minimize(lambda x: np.sum((x - 0.3) ** 2), bounds=[(-9, 9)] * 3, integrality=[1, 1, 0], rng=seed)
    assert len(whole.minima) == 1


def test_a_saddle_that_the_start_leads_to_is_not_listed():
    result = minimize(
        lambda x: (x[0] - 1) ** 2 + (x[1] ** 2 - 1) ** 2,
        [0, 0],
        jac=lambda x: [2 * x[0] - 2, 4 * x[1] ** 3 - 4 * x[1]],
        rng=0,
    )
    assert_allclose([minimum.fun for minimum in result.minima], [0, 0], atol=1e-12)


def test_the_result_has_the_gradient_in_the_users_units():
    result = minimize(lambda x: 3e4 * x[0] + (x[1] - 5) ** 2 + x[2], bounds=[(1e-3, 2e-3), (0, 9), (1, 1)], rng=0)
    assert_allclose(result.jac, [3e4, 0, np.nan], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("fun, jac", [(himmelblau, None), (rosen, rosen_der), (rastrigin, None)])
def test_a_run_resumes_exactly_from_within_the_check(fun, jac, tmp_path):
    settings = {"x0": [2.0, 3.0], "jac": jac, "rng": 0}
    unbroken = minimize(fun, **settings)
    for short in (1, 4, 7, 11, 15):
        path = tmp_path / str(short)
        broken = Recorded(fun, at=unbroken.nfev - short + 1, action=raising(KeyboardInterrupt))
        assert not minimize(broken, checkpoint=path, **settings).success
        resumed = minimize(recorded := Recorded(fun), checkpoint=path, **settings)
        assert resumed.success and summary(resumed) == summary(unbroken) and len(recorded.points) < 30


def test_a_swarm_checks_its_answer_too():
    swarm = Swarm([1.0], rng=0)
    while not swarm.done:
        swarm.tell([(x[0] - 3) ** 2 if x[0] < 2 else np.nan for x in swarm.ask()])
    assert swarm.result().status == 13


def test_a_gradient_that_is_wrong_by_a_factor_never_escapes():
    for seed in range(150):
        result = minimize(lambda x: (np.sum((x - 0.7) ** 2), 3.0 * (x - 0.7)), np.zeros(3), jac=True, rng=seed)
        assert not result.success and "gradient" in result.message


@pytest.mark.parametrize("corner, kind", [(1e3, np.float32), (1e7, float), (1.7e9, float)])
def test_a_right_gradient_passes_in_a_narrow_box_far_from_zero(corner, kind):
    centre = np.array([corner + 0.3, 0.2, 0.1])
    settings = {"jac": lambda x: 2 * (x - centre), "bounds": [(corner, corner + 1), (-1, 1), (-1, 1)]}
    for seed in range(3):
        assert minimize(lambda x: kind(1 + np.sum((x - centre) ** 2)), rng=seed, **settings).success


@pytest.mark.parametrize("seed", range(3))
def test_the_answer_does_not_use_up_a_constraints_tolerance(seed):
    result = minimize(lambda x: (x[0] - 1) ** 2, [10.0], constraints={"type": "ineq", "fun": lambda x: -x}, rng=seed)
    assert result.success and abs(result.x[0]) < 1e-10 and result.fun == (result.x[0] - 1) ** 2


@pytest.mark.parametrize("seed", range(4))
def test_a_right_gradient_passes_where_the_function_oscillates_within_a_step(seed):
    def chirp(x):
        pitch = np.exp(x[0])
        fade = np.exp(-0.1 * (x[0] - 40) ** 2)
        slope = fade * (pitch * np.cos(pitch) - 0.2 * (x[0] - 40) * np.sin(pitch))
        return 0.01 * (x[0] - 20) ** 2 + fade * np.sin(pitch), [0.02 * (x[0] - 20) + slope]

    assert minimize(chirp, [40.0], jac=True, bounds=[(1, 45)], max_evals=3000, rng=seed).status != 8


def test_rounding_does_not_make_a_far_copy_of_a_minimum_the_answer():
    def waves(x):
        return np.sum(np.sin(3 * x) + 0.3 * np.cos(x + 1))

    for seed in range(8):
        result = minimize(waves, np.ones(3), rng=seed)
        assert result.success and abs(result.x).max() < 1e4 and result.fun == waves(result.x)


@pytest.mark.parametrize("seed", range(8))
def test_a_well_in_level_ground_with_no_bounds_is_found_and_confirmed(seed):
    result = minimize(lambda x: -(max(0.0, 1 - np.sum((x - 1) ** 2) / 4) ** 3), [1.5, 0.4, 1.2], rng=seed)
    assert result.success and result.nfev < 15_000
    assert_allclose(result.x, 1, atol=1e-5)


@pytest.mark.parametrize("start, max_evals", [(1 + 1e-8, None), (2.0, 20_000)])
def test_a_descent_that_begins_at_a_minimum_does_not_confine_the_search(start, max_evals):
    """With a limit, this function is divided into parts, whose rounds begin at the best point."""

    def fun(x):
        return 0.01 * (x - 1) @ (x - 1) - 100 * np.exp(-(((x[0] - 50) / 40) ** 40))

    found = [minimize(fun, [start] * 2, max_evals=max_evals, rng=seed).fun < -50 for seed in range(10)]
    assert sum(found) >= 8
