"""The quadratic programme, against its optimality conditions and SciPy's linear programming."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from gradswarm.engine.numerics.compiled import entry
from gradswarm.engine.numerics.quadratic import Programme, new_programmes, solve, start


@entry
def run(programme, slope, equalities, cap):
    return start(programme, slope) and solve(programme, equalities, cap, 1e-10)


def random_programme(seed, variables, rows):
    """Some rows repeat or oppose others, and some variables are fixed."""
    rng = np.random.default_rng(seed)
    programme = Programme(*(array[0] for array in new_programmes(1, 1 + rows, variables)))
    normals, constants = rng.normal(size=(rows, variables)), rng.normal(size=rows) * 0.3 - 0.1
    for row in np.flatnonzero(rng.random(rows) < 0.3):
        twin, sign = rng.integers(rows), rng.choice([-1, 1])
        normals[row], constants[row] = sign * normals[twin], sign * constants[twin]
    programme.normals[1:] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    programme.constants[1:], programme.rounding[:] = constants, 1e-12
    programme.upper[:] = rng.random(variables) * (rng.random(variables) < 0.9)
    programme.lower[:] = -programme.upper * rng.random(variables)
    root = rng.normal(size=(variables, variables))
    programme.triangle[:] = hessian = root @ root.T + 0.01 * np.eye(variables)
    return programme, hessian, rng.normal(size=variables), int(rng.integers(min(rows, 3) + 1))


@pytest.mark.parametrize("cap", [np.inf, 1.0])
@settings(max_examples=300, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32), variables=st.integers(1, 12), rows=st.integers(1, 15))
def test_a_solution_is_optimal_and_a_refusal_means_that_there_is_none(cap, seed, variables, rows):
    programme, hessian, slope, equalities = random_programme(seed, variables, rows)
    normals, constants, step = programme.normals[1:], programme.constants[1:], programme.step
    if not run(programme, slope, equalities, cap):
        sides = normals[equalities:], -constants[equalities:], normals[:equalities], -constants[:equalities]
        assert cap == np.inf
        assert linprog(slope, *sides, bounds=np.c_[programme.lower, programme.upper]).status == 2
        return
    multipliers, pressures = np.split(programme.multipliers[1:], [rows])
    residuals, least = normals @ step + constants, np.where(np.arange(rows) < equalities, -cap, 0.0)
    np.testing.assert_allclose(slope + hessian @ step + multipliers @ normals + pressures, 0, atol=1e-7)
    assert (least - 1e-9 <= multipliers).all() and (multipliers <= cap + 1e-9).all()
    assert (multipliers == cap)[residuals > 1e-8].all() and (multipliers == least)[residuals < -1e-8].all()
    assert (programme.lower - 1e-8 <= step).all() and (step <= programme.upper + 1e-8).all()
    np.testing.assert_allclose(step[pressures > 0], programme.upper[pressures > 0], atol=1e-8)
    np.testing.assert_allclose(step[pressures < 0], programme.lower[pressures < 0], atol=1e-8)
