"""Bounds, budgets, repeatability, and runs that are stopped."""

import concurrent.futures
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from gradswarm import curve_fit, fit, least_squares

X = np.linspace(0, 10, 60)
examples = settings(max_examples=30, deadline=None, derandomize=True)


def peak(x, a, centre, width, base):
    return a * np.exp(-(((x - centre) / width) ** 2)) + base


Y = peak(X, 3, 6, 0.5, 1) + np.random.default_rng(0).normal(0, 0.05, len(X))
BEST = optimize.curve_fit(peak, X, Y, [3, 6, 0.5, 1], xtol=1e-14, ftol=1e-14)[0]


class Recorder:
    def __init__(self, fail_at=None, error=None):
        self.points, self.fail_at, self.error = [], fail_at, error

    def __call__(self, p):
        self.points += list(np.reshape(p, (4, -1)).T)
        if self.fail_at is not None and len(self.points) >= self.fail_at:
            self.fail_at = None
            raise self.error
        return peak(X, *p) - Y


side = st.floats(0.01, 20) | st.just(np.inf)


@examples
@given(st.lists(st.tuples(side, side), min_size=4, max_size=4), st.integers(1, 3000), st.booleans(), st.integers(0, 99))
def test_within_bounds_and_budget_and_no_worse_than_the_start(sides, max_evals, broadcast, seed):
    x0, function = np.array([1.0, 4, 1, 0]), Recorder()
    lower, upper = x0 + [[-1], [1]] * np.transpose(sides)
    result = least_squares(function, x0, bounds=(lower, upper), max_evals=max_evals, broadcast=broadcast, rng=seed)
    assert ((lower <= function.points) & (function.points <= upper)).all()
    assert len(function.points) == result.nfev <= max_evals
    assert_allclose(result.fun, peak(X, *result.x) - Y, atol=1e-9)
    assert result.cost <= 0.5 * np.sum((peak(X, *x0) - Y) ** 2) * (1 + 1e-12)


@examples
@given(st.lists(st.tuples(side, side), min_size=4, max_size=4), st.integers(0, 99))
def test_choosing_signs_aliases_and_rivals_stays_within_bounds(sides, seed):
    lower, upper = np.array([1.0, 4, 1, 0]) + [[-1], [1]] * np.transpose(sides)

    def wave(x, *p):
        points = np.reshape(p, (4, -1)).T
        outside.extend(points[((points < lower) | (points > upper)).any(axis=1)])
        return p[0] * np.sin(p[1] * x + p[2]) + p[3]

    outside, bounds = [], dict(zip("abcd", zip(lower, upper, strict=True), strict=True))
    fit(wave, X, np.sin(4 * X + 1) + Y, names=list("abcd"), bounds=bounds, rng=seed).band(X)
    assert not outside


@examples
@given(st.integers(-15, 15), st.integers(-15, 15), st.sampled_from([0, 1e3, -1e6]), st.sampled_from([0, 1e4, 1e8]))
def test_units_and_offsets_do_not_change_the_fit(x_power, y_power, y_offset, x_offset):
    x_unit, y_unit = 10.0**x_power, 10.0**y_power
    popt, _ = curve_fit(peak, (X + x_offset) * x_unit, (Y + y_offset) * y_unit, rng=0)
    assert_allclose(popt / [y_unit, x_unit, x_unit, y_unit] - [0, x_offset, 0, y_offset], BEST, atol=1e-4)


@examples
@given(st.integers(0, 10_000))
def test_a_bounded_linear_fit_is_exact(seed):
    rng = np.random.default_rng(seed)
    matrix, y, bounds = rng.normal(size=(12, 5)) + 1, rng.normal(size=12), (-rng.random(5) / 4, rng.random(5) / 4)
    expected = optimize.lsq_linear(matrix, y, bounds, method="bvls", tol=1e-14).x
    assert_allclose(least_squares(lambda p: matrix @ p - y, bounds=bounds, rng=0).x, expected, atol=1e-7)


def test_the_same_rng_gives_the_same_run_with_any_workers():
    one = least_squares(Recorder(), [1, 1, 1, 1], broadcast=False, rng=5)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        two = least_squares(Recorder(), [1, 1, 1, 1], workers=pool, rng=5)
    assert_array_equal(one.x, two.x)
    assert one.nfev == two.nfev


def test_fits_in_threads_agree_and_leave_the_warning_filters_alone():
    before = list(warnings.filters)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: curve_fit(peak, X, Y, rng=0)[0], range(12)))
    assert warnings.filters == before and (np.array(fits) == fits[0]).all()


def test_a_target_ends_the_run_and_an_unreachable_one_does_not():
    assert least_squares(Recorder(), [1, 1, 1, 1], target=1.0, rng=0).message.startswith("Reached the target")
    result = least_squares(Recorder(), [1, 1, 1, 1], target=0.0, max_evals=30_000, rng=0)
    assert not result.success and result.nfev > 29_000
    assert not least_squares(Recorder(), [1, 1, 1, 1], target=0.0, max_time=0.05, rng=0).success


def test_a_stopped_run_returns_its_best_with_errors():
    def stop(intermediate_result):
        if intermediate_result.cost < 1.0:
            raise StopIteration

    result = fit(peak, X, Y, callback=stop, rng=0)
    assert not result.success and "callback" in result.message and result.chi_square < 2
    with pytest.warns(optimize.OptimizeWarning, match="max_evals"):
        curve_fit(peak, X, Y, max_evals=200, rng=0)


def test_ctrl_c_returns_the_best_so_far():
    function = Recorder(400, KeyboardInterrupt())
    result = least_squares(function, [1, 1, 1, 1], rng=0)
    assert not result.success and "Interrupted" in result.message and np.isfinite(result.cost)


def test_a_crash_keeps_its_result_and_a_checkpoint_resumes(tmp_path):
    options = {"checkpoint": tmp_path / "run", "broadcast": False, "rng": 0}
    with pytest.raises(OSError, match="instrument") as caught:
        least_squares(Recorder(900, OSError("instrument")), [1, 1, 1, 1], **options)
    assert np.isfinite(caught.value.partial_result.cost)
    function = Recorder()
    resumed, unbroken = (
        least_squares(function, [1, 1, 1, 1], **options),
        least_squares(Recorder(), [1, 1, 1, 1], broadcast=False, rng=0),
    )
    assert_array_equal(resumed.x, unbroken.x)
    assert len(function.points) < unbroken.nfev - 500


def test_a_million_points_with_a_peak_a_few_samples_wide():
    x = np.linspace(0, 10, 1_000_000)
    y = peak(x, 3, 6, 1e-4, 1) + np.random.default_rng(0).normal(0, 0.3, len(x))
    tracemalloc.start()
    result = fit(peak, x, y, rng=0)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (np.abs(result.popt - [3, 6, 1e-4, 1]) < 4 * np.sqrt(result.pcov.diagonal())).all() and result.errors[
        "a"
    ] < 0.2
    assert most < 1e9
