"""The linear algebra and the transform inside a fit, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from gradswarm.engine.descents.gauss_newton import steps
from gradswarm.engine.descents.gauss_newton.state import new_descents
from gradswarm.engine.numerics.fft import new_turns, transform
from gradswarm.engine.numerics.qr import triangularise


@pytest.mark.parametrize("size", [2, 16, 1024])
def test_the_transform_is_numpys(size):
    values = np.random.default_rng(size).normal(size=size)
    real, imaginary = values.copy(), np.zeros(size)
    transform(real, imaginary, new_turns(1024))
    assert_allclose(real - 1j * imaginary, np.fft.fft(values), atol=1e-11)


@pytest.mark.parametrize("matrix", [np.random.default_rng(0).normal(size=(30, 6)), np.vander(np.linspace(1, 2, 30), 6)])
def test_the_triangle_is_numpys_and_leaves_out_unused_columns(matrix):
    used, factor = np.array([1, 1, 0, 1, 1, 1], bool), np.full((6, 6), np.nan)
    triangularise(matrix.T.copy(), used, factor)
    expected = np.linalg.qr(matrix[:, used], mode="r")
    assert_allclose(factor[used][:, used].T, expected * np.sign(expected.diagonal())[:, None], rtol=1e-9)
    assert not factor[2].any()


@pytest.mark.parametrize("seed", range(10))
def test_a_damped_step_within_bounds_is_scipys(seed):
    rng = np.random.default_rng(seed)
    matrix, damping, low, high = rng.normal(size=(12, 6)) + 1, rng.random(5), -rng.random(5) / 3, rng.random(5) / 3
    _, scratch = new_descents(1, 12, low, high, np.zeros(5, bool))
    triangularise(matrix.T.copy(), np.ones(6, bool), scratch.factor)
    scratch.vectors[[steps.DAMPING, steps.LOW, steps.HIGH], :5] = damping, low, high
    scratch.flags[steps.FREE] = True
    cost = steps.solve(scratch.factor, scratch)
    stacked = np.vstack([matrix[:, :5], np.diag(damping)])
    step = optimize.lsq_linear(stacked, np.r_[-matrix[:, 5], np.zeros(5)], (low, high), method="bvls", tol=1e-14).x
    assert_allclose(scratch.vectors[steps.STEP, :5], step, atol=1e-10)
    assert_allclose(cost, 0.5 * np.sum((matrix @ np.r_[step, 1]) ** 2))
