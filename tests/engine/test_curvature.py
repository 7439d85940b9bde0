"""The quasi-Newton model, against the secant equation and SciPy's L-BFGS product."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import LbfgsInvHessProduct

from gradswarm.engine.descents.quasi_newton import curvature, faces
from gradswarm.engine.numerics.compiled import entry

learn, apply = entry(curvature.learn), entry(curvature.apply)


def times(model, vector):
    product = vector.copy()
    apply(model, 0, product)
    return product


def lessons(seed, variables, count):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(variables, variables))
    steps = rng.normal(size=(count, variables))
    return steps, steps @ (root @ root.T + np.eye(variables))


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), variables=st.integers(1, 12), parabolic=st.booleans())
def test_each_update_meets_the_secant_equation_and_stays_positive_definite(seed, variables, parabolic):
    model = curvature.new_curvature(1, variables)
    for step, change in zip(*lessons(seed, variables, 15), strict=True):
        learn(model, 0, step, change, parabolic)
        assert_allclose(times(model, change), step, atol=1e-8)
        assert np.linalg.eigvalsh(model.rows[0]).min() > 0


def test_a_timid_model_learns_a_parabola_in_one_step_for_each_variable():
    hessian = np.diag([100.0, 9, 5, 2, 1])
    model = curvature.new_curvature(1, 5)
    for step in np.tril(np.ones((5, 5))) + 4 * np.eye(5):  # not conjugate, so BFGS would need more
        learn(model, 0, step, hessian @ step, True)
    assert_allclose(model.rows[0], np.linalg.inv(hessian), atol=1e-10)


def test_limited_memory_is_scipys_product_of_the_last_steps():
    model = curvature.new_curvature(1, 200)
    steps, changes = lessons(0, 200, 27)
    for step, change in zip(steps, changes, strict=True):
        learn(model, 0, step, change, True)
    size = model.records["size"][0]  # SciPy starts from the identity
    theirs = LbfgsInvHessProduct(steps[-20:], size * changes[-20:])
    assert_allclose(times(model, np.ones(200)), size * theirs.matvec(np.ones(200)), rtol=1e-8)


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32), variables=st.integers(2, 12))
def test_holding_a_variable_leaves_the_inverse_of_the_others_hessian(seed, variables):
    root = np.random.default_rng(seed).normal(size=(variables, variables))
    hessian = root @ root.T + np.eye(variables)
    model = np.linalg.inv(hessian)
    faces.uncouple(model, 0)
    assert_allclose(model[1:, 1:], np.linalg.inv(hessian[1:, 1:]), atol=1e-4)
    assert not model[0, 1:].any()
    assert np.linalg.eigvalsh(model).min() > 0
