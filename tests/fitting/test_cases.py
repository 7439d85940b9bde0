"""Fits that defeat a local descent, each with no starting guess."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradswarm import curve_fit, fit, least_squares


def sine(t, w):
    return np.sin(w * t)


def rise(t, a, b, c):
    return a - b * np.exp(-c * t)


@pytest.mark.parametrize("seed", range(5))
def test_the_smoothest_alias_is_returned_and_others_are_rivals(seed):
    t = np.linspace(0, 100, 300)
    result = fit(sine, t, sine(t, 1.759), rng=seed)
    assert_allclose(result.popt, [1.759], rtol=1e-10)
    assert result.rivals
    for rival in result.rivals:
        assert rival.alias and abs(rival.params["w"]) > np.pi / t[1]
        assert_allclose(sine(t, rival.params["w"]), result(t), atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_fast_rise_on_a_large_offset_is_found(seed):
    t = np.linspace(0, 4, 50)
    assert_allclose(curve_fit(rise, t, rise(t, 823.5, 5.3, 8.2), rng=seed)[0], [823.5, 5.3, 8.2], rtol=1e-9)


def test_a_reused_buffer_gives_the_same_as_fresh_arrays():
    t, buffer = np.linspace(0, 4, 50), np.empty(50)
    y = rise(t, 823.5, 5.3, 8.2) + np.random.default_rng(0).normal(0, 0.1, 50)

    def reusing(p):
        return np.subtract(rise(t, *p), y, out=buffer)

    fresh = least_squares(lambda p: rise(t, *p) - y, [1, 1, 1], rng=0)
    reused = least_squares(reusing, [1, 1, 1], rng=0)
    assert_allclose(reused.x, fresh.x, rtol=1e-7)
    assert_allclose(reused.fun, rise(t, *reused.x) - y, atol=1e-12)


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_product_of_two_parameters_is_reported_as_undetermined(noise):
    x = np.linspace(0, 5, 30)
    y = 2.5 * x + 1 + np.random.default_rng(0).normal(0, noise, 30)
    result = fit(lambda x, a, b, c: a * b * x + c, x, y, rng=0)
    assert_allclose(result(x), np.polyval(np.polyfit(x, y, 1), x), atol=1e-8)
    assert result.undetermined == ("a", "b") and result.errors["a"] == np.inf and result.errors["c"] < 0.1
    assert "do not determine a, b separately" in str(result) and not result.rivals


def test_fewer_points_than_parameters_is_refused():
    with pytest.raises(ValueError, match=r"fewer points \(2\) than parameters"):
        curve_fit(rise, [0, 1], [1, 2])


def test_nan_in_the_data_is_refused_by_place():
    with pytest.raises(ValueError, match=r"ydata\[2\] is nan.*nan_policy"):
        curve_fit(rise, [0, 1, 2, 3], [1, 2, np.nan, 4])
    with pytest.raises(ValueError, match=r"x\[1\] is inf"):
        fit(rise, [0, np.inf, 2, 3], [1, 2, 3, 4])
