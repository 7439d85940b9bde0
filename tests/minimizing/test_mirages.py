"""Functions whose arithmetic breaks down far from their minimum, and gives values that are lower."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import gammaln

from gradswarm import Swarm, minimize
from tests.minimizing.functions import Recorded, raising, summary

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def negative_binomial(seed):
    """In the logarithms of its size and mean. Also gives the minimum, from SciPy's distribution."""
    counts = np.random.default_rng(seed).negative_binomial(3, 0.3, 80)

    def fun(t):
        r, mean = np.exp(t)
        ways = gammaln(counts + r) - gammaln(r) - gammaln(counts + 1)
        return -np.sum(ways + r * np.log(r / (r + mean)) + counts * np.log(mean / (r + mean)))

    def profile(r):
        return -stats.nbinom.logpmf(counts, r, r / (r + counts.mean())).sum()

    return fun, optimize.minimize_scalar(profile, bounds=(0.1, 100)).fun


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("lanes", [1, 4])
def test_cancellation_far_away_is_not_the_minimum(seed, lanes):
    fun, lowest = negative_binomial(seed)
    result = minimize(fun, np.zeros(2), lanes=lanes, rng=seed)
    assert result.success and result.noise == 0
    assert result.fun == fun(result.x) == pytest.approx(lowest)
    assert result.history.fun.min() == result.fun == result.minima[0].fun


def test_the_message_says_that_ground_was_left_out():
    fun, lowest = negative_binomial(0)
    result = minimize(recorded := Recorded(fun), np.zeros(2), rng=0)
    assert np.nanmin([fun(x) for x in recorded.points]) < lowest - 100
    assert "rounding" in result.message


def test_a_swarm_sees_through_it_too():
    fun, lowest = negative_binomial(0)
    swarm = Swarm(np.zeros(2), rng=0)
    while not swarm.done:
        swarm.tell([fun(x) for x in swarm.ask()])
    assert swarm.result().fun == pytest.approx(lowest)


def test_a_run_resumes_exactly_wherever_it_is_broken_off(tmp_path):
    fun, _ = negative_binomial(0)
    whole = minimize(fun, np.zeros(2), rng=0)
    settings = {"x0": np.zeros(2), "rng": 0, "checkpoint": tmp_path / "run.npz"}
    while not (resumed := minimize(Recorded(fun, at=60, action=raising(KeyboardInterrupt)), **settings)).success:
        assert resumed.nfev < whole.nfev
    assert summary(resumed) == summary(whole)


@pytest.mark.parametrize("seed", range(4))
def test_a_box_cox_transform_has_scipys_exponent(seed):
    y = np.exp(np.random.default_rng(seed).normal(2, 0.5, 60))
    result = minimize(lambda t: 30 * np.log(np.var((y**t - 1) / t)) - (t[0] - 1) * np.log(y).sum(), [1.0], rng=seed)
    assert result.success
    assert_allclose(result.x, stats.boxcox(y)[1], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fun, lowest",
    [
        (lambda x: np.sum((x - 300) ** 2 / 100 + 1 - np.cos(2 * np.pi * (x - 300))), 0.0),
        (lambda x: np.sum(np.floor(x - 40) ** 2), 0.0),
        (lambda x: 0.01 * x @ x - 3 * (x[0] >= 8) - 9 * (x[0] >= 12), -10.56),
        (lambda x: (x - 6) @ (x - 6) + 1e-3 * (x[0] > 4) * np.sin(1e9 * x[0]), 0.0),
    ],
)
def test_far_ground_that_is_rough_and_truly_lower_is_kept(fun, lowest, seed):
    result = minimize(fun, np.ones(2), max_evals=20_000, rng=seed)
    assert result.fun == pytest.approx(lowest, abs=0.05)
    assert "rounding" not in result.message


@pytest.mark.parametrize("workers", [1, map])
def test_an_overflow_in_math_costs_only_its_point(workers):
    def fun(x):
        return math.log(1 + math.exp(100 * x[0])) + math.log(1 + math.exp(-100 * (x[0] - 0.02)))

    result = minimize(fun, [1.0], workers=workers, rng=0)
    assert result.success and result.failures > 0 and "OverflowError" in result.message
    assert_allclose(result.x, 0.01, rtol=1e-4)


def test_a_fall_that_overflows_in_math_is_no_success():
    assert not minimize(lambda x: x @ x - math.exp(x[0] - 40), [1.0, 1.0], rng=0).success
