"""Problems in integers, against `milp` and enumeration."""

import numpy as np
import pytest

from benchmarks.kinks import whole
from gradswarm import minimize


def reaches_optimum(problem, budget):
    limits = {"bounds": problem.bounds, "constraints": problem.constraints, "integrality": problem.integrality}
    return minimize(problem.fun, target=problem.optimum + 1e-6, max_evals=budget, rng=0, **limits).success


@pytest.mark.parametrize("family", [whole.knapsack, whole.assignment_with_capacities, whole.set_cover])
def test_a_linear_problem_is_solved_on_its_model(family):
    assert all(reaches_optimum(family(np.random.default_rng(seed), 18), 2000) for seed in range(6))


@pytest.mark.parametrize("family", [whole.best_subset, whole.sensor_placement, whole.qubo])
def test_swaps_find_the_best_choice(family):
    assert all(reaches_optimum(family(np.random.default_rng(seed), 18), 6000) for seed in range(4))
