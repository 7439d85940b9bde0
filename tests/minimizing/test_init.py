"""Starts that the user gives, with or without their values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen, rosen_der

from gradswarm import minimize
from tests.minimizing.functions import Recorded, bowl, summary

BOX = [(-3, 4)] * 3
KNOWN = np.random.default_rng(0).uniform(-3, 4, (20, 3))
VALUES = [bowl(x) for x in KNOWN]


def test_known_points_are_not_evaluated_again_and_cost_nothing():
    result = minimize(fun := Recorded(bowl), bounds=BOX, init=KNOWN, init_values=VALUES, max_evals=15, rng=0)
    assert result.fun < 1e-3 and result.nfev == len(fun.points) == 15
    assert not any((x == KNOWN).all(axis=1).any() for x in fun.points)


def test_the_best_known_point_stands_until_it_is_beaten():
    result = minimize(lambda x: 99.0, bounds=BOX, init=KNOWN, init_values=VALUES, max_evals=3, rng=0)
    assert result.fun == min(VALUES) and (result.x == KNOWN[np.argmin(VALUES)]).all()


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("returned", [False, True], ids=["called", "returned"])
def test_the_best_known_point_that_meets_the_constraints_stands(returned, vectorized):
    def squares(x):
        return x[:2] ** 2

    def fun(x):
        return (99.0 + 0 * x[0], squares(x)) if returned else 99.0 + 0 * x[0]

    constraints = [LinearConstraint([0, 0, 1], ub=0), NonlinearConstraint(None if returned else squares, 1, 9)]
    values = np.c_[VALUES, squares(KNOWN.T).T] if returned else VALUES
    allowed = (KNOWN[:, 2] <= 0) & (abs(abs(KNOWN[:, :2]) - 2) <= 1).all(axis=1)
    settings = {"constraints": constraints, "vectorized": vectorized, "max_evals": 3, "rng": 0}
    result = minimize(fun, bounds=BOX, init=KNOWN, init_values=values, **settings)
    assert result.fun == min(np.compress(allowed, VALUES)) > min(VALUES) and result.maxcv == 0


def test_a_constrained_study_goes_on_from_its_log_and_skips_what_failed():
    def radius(x):
        return x @ x if x[0] > -2 else 1 // 0

    ball = NonlinearConstraint(radius, 0.75, 0.75)
    settings = {"constraints": ball, "catch": ZeroDivisionError, "max_evals": 60, "rng": 0}
    result = minimize(fun := Recorded(bowl), bounds=BOX, init=KNOWN, init_values=VALUES, **settings)
    assert_allclose(result.x, 0.5, atol=1e-4)
    assert sum((x == KNOWN).all(axis=1).any() for x in fun.points) <= 2


def test_points_without_values_are_evaluated_first_with_the_start():
    minimize(fun := Recorded(bowl), [1, 2, 3], bounds=BOX, init=KNOWN, max_evals=30, rng=0)
    assert_allclose(fun.points[:21], [[1, 2, 3], *KNOWN])


@pytest.mark.parametrize("seed", range(3))
def test_a_start_in_a_narrow_well_finds_it_though_others_begin_lower(seed):
    def fun(x):
        return bowl(x) - 100 * np.exp(-np.sum((x + 2) ** 2) / 1e-3)

    assert minimize(fun, bounds=BOX, init=[[0.7] * 3, [1, 1, 1], [-2.04] * 3], rng=seed).fun < -70


def test_starts_in_one_basin_are_no_evidence_that_it_is_the_lowest():
    huddle = np.random.default_rng(0).normal(1, 0.01, (16, 1))
    for seed in range(5):
        assert minimize(lambda x: (x[0] ** 2 - 1) ** 2 + 0.1 * x[0], bounds=[(-2, 2)], init=huddle, rng=seed).x < 0


@pytest.mark.parametrize("more", [{"jac": rosen_der}, {"constraints": LinearConstraint([1, 1, 1], ub=9)}, {"lanes": 4}])
def test_init_needs_neither_a_start_nor_bounds(more):
    assert_allclose(minimize(rosen, init=KNOWN, rng=0, **more).x, 1, atol=1e-3)


@pytest.mark.parametrize("first", [5, 40])
def test_a_run_with_init_resumes_exactly(first, tmp_path):
    settings = {"bounds": BOX, "init": KNOWN, "rng": 0}
    minimize(bowl, max_evals=first, checkpoint=tmp_path / "run", **settings)
    assert summary(minimize(bowl, checkpoint=tmp_path / "run", **settings)) == summary(minimize(bowl, **settings))


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({"init_values": VALUES}, "give init too"),
        ({"init": "sobol"}, "each row"),
        ({"init": KNOWN[0]}, "each row"),
        ({"init": KNOWN[:, :2]}, "3 variables"),
        ({"init": KNOWN, "init_values": VALUES[1:]}, "20 rows"),
        ({"init": 9 * KNOWN, "init_values": VALUES}, r"init\[0\] breaks the bounds"),
        ({"init": KNOWN, "init_values": KNOWN}, "needs 1"),
        ({"init": KNOWN, "init_values": VALUES, "constraints": NonlinearConstraint(None, [0, 0], 1)}, "needs 3"),
        ({"init": KNOWN, "method": "deng-fan"}, "one start"),
    ],
)
def test_bad_starts_are_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        minimize(bowl, bounds=BOX, **arguments)


def test_constraints_from_a_generator_apply_to_known_points_too():
    limits = (LinearConstraint([1, 1], ub=1) for _ in range(1))
    known = {"init": [[2, 2], [0.4, 0.4]], "init_values": [-4, -0.8], "max_evals": 1}
    assert minimize(lambda x: -x.sum(), [0, 0], bounds=(0, 3), constraints=limits, **known).fun <= -0.8
