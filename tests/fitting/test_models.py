"""Models as people write them."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.integrate import odeint

from gradswarm import curve_fit, fit

X = np.linspace(0.1, 10, 80)


def assert_recovers(model, truth, x=X, rtol=1e-6, **options):
    y = np.array([model(each, *truth) for each in x]) if options.pop("by_sample", False) else model(x, *truth)
    with warnings.catch_warnings(action="error"):
        assert_allclose(curve_fit(model, x, y, rng=0, **options)[0], truth, rtol=rtol)


def test_math_and_if_on_the_parameters():
    def model(x, a, log_rate):
        if a < 0:
            return np.full_like(x, np.inf)
        return math.sqrt(a) * np.exp(-math.exp(log_rate) * x)

    assert_recovers(model, (9e4, -0.5))


def test_math_and_if_on_x():
    assert_recovers(
        lambda x, a, k, start: a * math.exp(-k * (x - start)) if x > start else a, (3, 0.8, 4.2), by_sample=True
    )


def test_a_model_that_warns_and_raises_at_wild_parameters():
    def model(x, a, width):
        if width > 5:
            warnings.warn("that is wide", stacklevel=1)
        assert width > 0
        if abs(a) > 1e6:
            raise RuntimeError("the solver diverged")
        return a * np.exp(-x / width)

    assert_recovers(model, (40, 0.3))


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a, w: a * np.exp(-x / w) / np.sum(np.exp(-x / w)),
        lambda x, a, w: a * np.exp(-x / w) / np.max(np.exp(-x / w)),
        lambda x, a, w: a * np.cumsum(np.exp(-x / w)).reshape(np.shape(x / w)),
        lambda x, a, w: a * np.convolve(np.exp(-x / w), np.ones(5), "same"),
        lambda x, a, w: a * np.exp(-x / w) + (1e9 if np.any(w < 0) else 0),
    ],
)
def test_models_that_would_broadcast_wrongly(model):
    assert_recovers(model, (7, 2.5))


def test_a_model_that_changes_its_arguments():
    def model(x, a, milliseconds):
        milliseconds /= 1e3
        return a * np.exp(-x / milliseconds)

    assert_recovers(model, (2, 1500))


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (lambda x, a, b: np.minimum(a * x + b, 12), (2, 1)),
        (lambda x, a, b: abs(a) * np.exp(-x) + b, (2, 1)),
        (lambda x, a, b: np.hypot(a, b * x), (2, 1)),
        (lambda x, a, b, k: a * (1 + b * np.exp(-k * x)), (2, 1, 3)),
    ],
)
def test_parameters_that_only_look_linear(model, truth):
    assert_recovers(model, truth)


def test_a_width_that_acts_only_when_it_is_vast_is_not_linear():
    assert_recovers(lambda x, centre, width: 1 / np.cosh((x - centre) / width), (1e6 + 4, 0.5), x=1e6 + X)


def test_a_differential_equation():
    def model(t, rate, capacity):
        return odeint(lambda n, _: rate * n * (1 - n / capacity), 5.0, t, mxstep=100)[:, 0]

    assert_recovers(model, (1.3, 4000), x=X[::4], rtol=1e-5, bounds=(0, np.inf))


def test_a_model_that_never_returns_at_wild_parameters():
    def model(x, a, rate):
        sum(range(100_000))  # as slow as a solver
        while abs(rate) > 1e20:
            pass
        return a * np.exp(-rate * x)[: len(x) if rate > 0 else 3]

    result = fit(model, X, model(X, 3, 0.7), rng=0)
    assert_allclose(result.popt, [3, 0.7])
    assert "abandoned" in result.message


def test_a_tiny_scale_inside_a_logarithm():
    assert_recovers(lambda x, flux, index: np.log(flux) - index * np.log(x), (3e-60, 1.4))


def test_single_precision():
    def model(x, a, centre, width):
        return (a * np.exp(-(((x - centre) / width) ** 2))).astype(np.float32)

    assert_recovers(model, (3, 6.1, 0.4), rtol=1e-5)


def test_a_polynomial_in_time_stamps_has_its_exact_errors():
    t = 1.7e9 + np.linspace(0, 3600, 50)
    y = 1e-3 * (t - t[0]) + np.random.default_rng(0).normal(0, 0.1, 50)
    line, covariance = np.polyfit(t - t[0], y, 1, cov=True)
    result = fit(lambda t, slope, intercept: slope * t + intercept, t, y, rng=0)
    assert_allclose([result.params["slope"], result.errors["slope"]], [line[0], covariance[0, 0] ** 0.5], rtol=1e-6)


def test_a_minute_long_cycle_on_time_stamps_has_its_frequency_and_error():
    def wave(t, a, omega, phase):
        return a * np.sin(omega * t + phase)

    t = np.arange(600.0)
    y = wave(t, 2, 0.1, 1) + np.random.default_rng(0).normal(0, 0.1, len(t))
    popt, pcov = optimize.curve_fit(wave, t, y, [2, 0.1, 1])
    result = fit(wave, 1.7e9 + t, y, rng=0)
    assert_allclose(result.popt[:2], popt[:2], rtol=1e-5)
    assert_allclose(result.errors["omega"], pcov[1, 1] ** 0.5, rtol=0.02)


def test_a_fault_in_the_model_passes_through():
    with pytest.raises(NameError):
        curve_fit(lambda x, a: a * missing, X, X)  # noqa: F821
    with pytest.raises(ValueError, match="could not be broadcast"):
        curve_fit(lambda x, a: a * x + np.ones(3), X, X)


def test_a_model_that_is_never_finite_says_so():
    with pytest.raises(RuntimeError, match="No value was finite"):
        curve_fit(lambda x, a: np.nan * x, X, X, rng=0)
    result = fit(lambda x, a, b: np.log(-x) * a * b, X, X, rng=0)
    assert not result.success and "No value was finite" in str(result) and result.nfev < 100_000


@pytest.mark.parametrize("kind", [np.array, pd.Series])
def test_a_model_may_change_its_x_in_place(kind):
    def peak(x, height, centre):
        x -= centre
        return height * np.exp(-x * x)

    x = np.linspace(0, 10, 40)
    assert_allclose(fit(peak, kind(x), 2 * np.exp(-((x - 4) ** 2)), rng=0).popt, [2, 4])


def test_a_setting_at_the_end_of_the_signature_keeps_its_default():
    def rise(x, height, rate=1.0, mode="rise", clip=False):
        return height * (1 - np.exp(-rate * x) if mode == "rise" and not clip else np.exp(-rate * x))

    x = np.linspace(0, 10, 40)
    assert fit(rise, x, rise(x, 3, 0.4), rng=0).params == pytest.approx({"height": 3, "rate": 0.4})
