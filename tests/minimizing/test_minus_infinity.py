"""A value of -inf, which may be the function's own or only an underflow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from gradswarm import minimize
from tests.minimizing.functions import Recorded, raising

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
UNBOUNDED = 7


def naive(utilities, axis):
    return np.log(np.exp(utilities).sum(axis))


def logit(seed, log_sum_exp, price=1.0, dtype=float):
    """The negative log-likelihood of 30 choices, each among three goods with two attributes."""
    rng = np.random.default_rng(seed)
    attributes = (price * rng.uniform(1, 5, (30, 3, 2))).astype(dtype)
    chosen = attributes[np.arange(30), rng.integers(0, 3, 30)]
    return lambda b: np.sum(log_sum_exp(attributes @ b.astype(dtype), 1) - chosen @ b.astype(dtype))


def lowest(seed):
    return optimize.minimize(logit(seed, special.logsumexp), np.zeros(2)).fun


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "price, dtype, arguments",
    [
        (1.0, float, {"x0": np.zeros(2)}),
        (100.0, float, {"x0": np.zeros(2)}),
        (1.0, float, {"bounds": [(-500, 500)] * 2}),
        (1.0, np.float32, {"x0": np.zeros(2)}),
        (1.0, float, {"x0": np.zeros(2), "lanes": 8}),
        (1.0, float, {"x0": np.zeros(2), "constraints": optimize.LinearConstraint([1, 1], ub=50)}),
    ],
)
def test_a_likelihood_that_underflows_has_the_minimum_of_one_that_does_not(seed, price, dtype, arguments):
    result = minimize(logit(seed, naive, price, dtype), rng=seed, **arguments)
    assert result.success
    assert result.fun == pytest.approx(lowest(seed), rel=1e-5)


def test_an_underflow_ends_no_long_run_and_the_message_tells_of_it():
    result = minimize(logit(0, naive), np.zeros(2), target=-np.inf, max_evals=5000, rng=0)
    assert result.nfev == 5000
    assert result.fun == pytest.approx(lowest(0))
    assert "-inf" in result.message


@pytest.mark.parametrize("seed", range(3))
def test_an_underflow_in_jax_is_left_out(seed):
    jnp = pytest.importorskip("jax.numpy")
    result = minimize(lambda x: jnp.log(jnp.exp(x).sum()) + 0.1 * x @ x, jnp.ones(2), rng=seed)
    assert result.success
    assert_allclose(result.x, -2.5, rtol=1e-2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fun, arguments",
    [
        (lambda x: -np.inf if x[0] > 2 else x @ x, {"bounds": [(-3, 3)] * 2}),
        (lambda x: -np.inf if x[0] > 2 else x @ x, {"x0": [1.0, 1.0]}),
        (lambda x: -np.inf if x[0] > 2 else x @ x, {"x0": [2.5, 1.0], "bounds": [(-3, 3)] * 2, "method": "deng-fan"}),
        (lambda x: -np.inf, {"x0": [1.0, 1.0]}),
        (lambda x: 1e-2 * np.log(x[0]) + (x - 2) @ (x - 2), {"bounds": [(0, 5)] * 2}),
        (lambda x: 1e-2 * np.log(max(x[0], 0.0)) + (x - 2) @ (x - 2), {"bounds": [(-3, 5)] * 2}),
        (lambda x: 1e-2 * np.log(max(x[0] + 30, 0.0)) + x @ x, {"x0": [1.0, 1.0]}),
        (lambda x: x @ x - np.exp(x[0] - 40), {"x0": [1.0, 1.0]}),
        (lambda x: np.log(np.exp(x).sum()), {"x0": [1.0, 1.0]}),
        (lambda x: np.log(x[0]) + (x - 4) @ (x - 4), {"bounds": [(0, 6)] * 2, "integrality": [True, False]}),
    ],
)
def test_a_true_fall_to_minus_infinity_is_reported(fun, arguments, seed):
    result = minimize(fun, rng=seed, **arguments)
    assert result.status == UNBOUNDED
    assert result.fun == fun(result.x)


def test_a_run_resumes_exactly_while_it_looks_into_an_underflow(tmp_path):
    fun = logit(0, naive)
    whole = minimize(fun, np.zeros(2), rng=0)
    settings = {"x0": np.zeros(2), "rng": 0, "checkpoint": tmp_path / "run.npz"}
    for _ in range(whole.nfev // 20 - 1):
        minimize(Recorded(fun, at=21, action=raising(KeyboardInterrupt)), **settings)
    resumed = minimize(fun, **settings)
    assert (resumed.nfev, resumed.fun, resumed.message) == (whole.nfev, whole.fun, whole.message)
    assert "-inf" in whole.message
