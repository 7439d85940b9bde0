"""Published optima, by the default call with no gradients."""

import numpy as np
import pytest

from benchmarks.constrained.design import EQUALITIES, OTHERS, STANDARD
from benchmarks.constrained.solvers import measure
from gradswarm import minimize

# Each of these has few minima, or has its best in a wide basin, so that no seed is lucky.
RELIABLE = [problem for problem in STANDARD + EQUALITIES + OTHERS if problem.name not in ("g13", "knapsack")]


@pytest.mark.parametrize("problem", RELIABLE, ids=lambda problem: problem.name)
def test_the_default_call_ends_at_the_published_optimum(problem):
    result = minimize(
        problem.fun, bounds=problem.bounds, constraints=problem.constraints, integrality=problem.integrality, rng=0
    )
    assert result.success and result.maxcv <= 1e-6 and problem.is_solved(result.x)
    assert result.fun == pytest.approx(problem.optimum, rel=1e-5)


@pytest.mark.parametrize("problem", STANDARD, ids=lambda problem: problem.name)
def test_the_optimum_costs_under_half_of_what_differential_evolution_spends(problem):
    ours = [measure(problem, "gradswarm", seed, until_solved=True) for seed in range(5)]
    budget = 2 * int(np.mean([run.cost for run in ours]))
    assert all(run.solved for run in ours)
    assert not measure(problem, "DE", 0, until_solved=True, budget=budget).solved


def test_a_convex_problem_stops_soon():
    ball = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    for seed in range(5):
        result = minimize(sum, [0, 0, 0], bounds=(-2, 2), constraints=ball, rng=seed)
        assert result.success and result.nfev < 2000 and abs(result.fun + 3**0.5) < 1e-6
