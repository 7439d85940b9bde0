"""`hess_inv`, against Hessians known by hand."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, rosen, rosen_der, rosen_hess

from gradswarm import minimize
from tests.minimizing.functions import Recorded, bowl


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), bounded=st.booleans())
def test_a_regression_has_its_textbook_errors_in_any_units(seed, bounded):
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-7, 7, 3)
    columns = np.c_[np.ones(200), rng.normal(20, 1, 200)]
    y = columns @ [1, 2] + rng.normal(size=200)

    def loss(p):
        *slopes, sigma = p / units
        return 200 * np.log(sigma) + 0.5 * np.sum((y - columns @ slopes) ** 2) / sigma**2

    bounds = [(None, None), (None, None), (1e-4 * units[2], 1e3 * units[2] if bounded else None)]
    result = minimize(loss, units, bounds=bounds, hess_inv=True, rng=0)
    variance = (result.x[2] / units[2]) ** 2
    covariance = result.hess_inv / np.outer(units, units)
    assert_allclose(covariance[:2, :2], variance * np.linalg.inv(columns.T @ columns), rtol=2e-3)
    assert covariance[2, 2] == pytest.approx(variance / 400, rel=2e-3)


@pytest.mark.parametrize("more", [{}, {"jac": rosen_der}, {"vectorized": True}, {"target": 1e-14}])
def test_it_is_measured_however_the_run_went(more):
    result = minimize(rosen, np.zeros(4), hess_inv=True, rng=0, **more)
    assert_allclose(result.hess_inv, np.linalg.inv(rosen_hess(result.x)), rtol=5e-3)


def test_it_is_paid_for_from_within_max_evals():
    result = minimize(fun := Recorded(bowl), bounds=[(-2, 2)] * 3, hess_inv=True, max_evals=150, rng=0)
    assert result.nfev == len(fun.points) <= 150
    assert_allclose(result.hess_inv, np.eye(3) / 2, atol=1e-6)


def test_a_variable_with_no_curvature_to_measure_gets_nan():
    bounds = [(-2, 2), (1, 2), (0, 0), (-2, 2), (-2, 2)]
    result = minimize(lambda x: bowl(x[:4]), bounds=bounds, integrality=[0, 0, 0, 1, 0], hess_inv=True, rng=0)
    assert_allclose(np.diag(result.hess_inv), [0.5, np.nan, np.nan, np.nan, np.nan])


def test_variables_that_are_not_separately_determined_get_no_small_errors():
    result = minimize(lambda x: 5 + (x[0] + 2 * x[1] - 1) ** 2, bounds=[(-2, 2)] * 2, hess_inv=True, rng=0)
    assert not (np.diag(result.hess_inv) < 1e6).any()


def test_constraints_are_refused_before_anything_runs():
    with pytest.raises(ValueError, match="hess_inv"):
        minimize(lambda x: 1 / 0, [0, 0], constraints=LinearConstraint([1, 1], 1), hess_inv=True)


@pytest.mark.parametrize("size", [1e-7, 1e-4, 1e-2, 3.0])
@pytest.mark.parametrize("random", [True, False])
def test_under_noise_it_is_right_or_nan(random, size):
    hessian = np.array([[2.0, 1.9, 0.0], [1.9, 2.0, 0.3], [0.0, 0.3, 30.0]])
    inverse = np.linalg.inv(hessian)
    for seed in range(3):
        rng = np.random.default_rng(seed)

        def fun(x, rng=rng):
            return 0.5 * x @ hessian @ x + size * (rng.normal() if random else zlib.crc32(x.tobytes()) / 2**31 - 1)

        result = minimize(fun, bounds=[(-40, 50)] * 3, rng=seed, max_evals=700, hess_inv=True)
        errors = abs(result.hess_inv - inverse) / np.sqrt(np.outer(np.diag(inverse), np.diag(inverse)))
        assert errors.max() < 0.1 or (size > 1 and np.isnan(result.hess_inv).all())


def test_the_published_method_has_it_too():
    result = minimize(lambda x: x @ (x * [1, 4]), [1.0, 1.0], method="deng-fan", rng=0, max_evals=3000, hess_inv=True)
    assert_allclose(result.hess_inv, np.diag([0.5, 0.125]), atol=1e-6)
