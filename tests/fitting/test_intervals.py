"""Profile intervals, derived values and the figures of merit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from gradswarm import fit, fit_many
from gradswarm.fitting.report.text import rounded

X = np.linspace(0, 10, 50)
NOISE = np.random.default_rng(3).normal(size=len(X))
DAYS = np.array([1, 2, 3, 4, 5, 7.0])
DEMAND = np.array([8.3, 10.3, 19, 16, 15.6, 19.8])  # biochemical oxygen demand (Marske, 1967)


def line(x, slope, intercept):
    return slope * x + intercept


def rise(t, a, k):
    return a * (1 - np.exp(-k * t))


def peak(x, height, centre, width):
    return height * np.exp(-(((x - centre) / width) ** 2))


def test_the_intervals_of_a_line_are_students():
    y = 2 * X + 1 + NOISE
    expected = stats.linregress(X, y)
    half = stats.t.ppf(0.95, 48) * expected.stderr
    assert_allclose(fit(line, X, y, rng=0).intervals(0.9)["slope"], expected.slope + np.array([-half, half]))
    known = fit(line, X, y, 1, absolute_sigma=True, fixed={"intercept": 1}, rng=0).intervals()
    assert_allclose(np.diff(known["slope"]), 2 * 1.959964 / np.linalg.norm(X), rtol=1e-6)
    assert known["intercept"] == (1, 1)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_skewed_profile_has_the_limits_of_a_direct_calculation(unit):
    result = fit(rise, DAYS * unit, DEMAND / unit, rng=0)
    bar = result.chi_square * unit**2 * (1 + stats.f.ppf(0.95, 1, 4) / 4)

    def excess(k):
        shape = rise(DAYS, 1, k)
        return DEMAND @ DEMAND - (shape @ DEMAND) ** 2 / (shape @ shape) - bar

    found = result.intervals()
    assert_allclose(
        np.multiply(found["k"], unit), [optimize.brentq(excess, *ends) for ends in [(0.01, 0.5), (0.5, 9)]], rtol=2e-4
    )
    assert_allclose(np.multiply(found["a"], unit), [14.05, 38.46], rtol=1e-3)


def test_limits_stop_at_bounds_and_are_infinite_where_the_data_set_none():
    found = fit(rise, DAYS, DEMAND, bounds={"k": (0.3, None)}, rng=0).intervals()
    assert found["k"][0] == 0.3 and found["a"][1] < 30
    assert fit(rise, DAYS, DEMAND, rng=0).intervals(0.99, ["k"])["k"][1] == np.inf
    product = fit(lambda x, a, b, c: a * b * x + c, X, 2 * X + NOISE, bounds={"a": (1, None)}, rng=0).intervals()
    assert product["a"] == (1, np.inf) and np.isfinite(product["c"]).all()
    assert fit(line, [0, 1], [1, 3], rng=0).intervals()["slope"] == (-np.inf, np.inf)
    assert_allclose(fit(peak, X, peak(X, 1, 2, 3), rng=0).intervals()["width"], 3)


def test_an_interval_spans_rival_fits_but_no_mirror_images():
    y = peak(X, 1, 2.5, 0.5) + peak(X, 0.99, 7.5, 0.5) + 0.01 * NOISE
    for found in fit(peak, X, y, rng=0).intervals(), fit_many(peak, X, [y] * 3, rng=0).intervals():
        assert_allclose(np.transpose(found["centre"]) - np.array([2.35, 7.65]), 0, atol=0.1)
        assert np.min(found["width"]) > 0.2
    assert np.ptp(fit(peak, X, y - peak(X, 0.3, 7.5, 0.5), rng=0).intervals()["centre"]) < 0.5


def test_many_sets_get_the_intervals_and_derived_values_of_single_fits():
    ys = DEMAND + np.random.default_rng(0).normal(0, 0.5, (2, 3, 6))
    ys[0, 0, 0] = np.nan
    results = fit_many(rise, DAYS, ys, rng=0)
    single = fit(rise, DAYS, ys[1, 2], rng=0)
    assert_allclose(np.array(results.intervals(0.9)["k"])[:, 1, 2], single.intervals(0.9)["k"], rtol=1e-3)
    assert_allclose(np.array(results.derive(lambda a, k: a * k))[:, 1, 2], single.derive(lambda a, k: a * k), rtol=1e-4)
    assert_allclose(results.r_square[1, 2], single.r_square)
    assert np.isnan(np.array([*results.intervals()["a"], *results.derive(lambda a: a)])[:, 0, 0]).all()
    assert_allclose(pickle.loads(pickle.dumps(results)).popt, results.popt)


def test_intervals_refuse_a_model_that_has_changed():
    scale = [1.0]
    result = fit(lambda x, a: scale[0] * a * x, X, X + NOISE, rng=0)
    scale[0] = 2.0
    with pytest.raises(RuntimeError, match="no longer gives"):
        result.intervals()
    with pytest.raises(ValueError, match="confidence is 95"):
        result.intervals(95)


def test_a_derived_value_has_the_error_of_the_delta_method():
    result = fit(rise, DAYS, DEMAND, rng=0)
    (a, k) = result.popt
    expected = [a * k, np.sqrt([k, a] @ result.pcov @ [k, a])]
    for function in lambda k, a: a * k, lambda p: p["a"] * p["k"], lambda **p: p["a"] * p["k"]:
        assert_allclose(result.derive(function), expected, rtol=1e-6)
    assert_allclose(result.derive(lambda k: [k, 2 * k]).error, np.array([1, 2]) * result.errors["k"])
    with pytest.raises(ValueError, match="takes 'b', but the parameters are a, k"):
        result.derive(lambda a, b: a * b)


def test_a_derived_value_may_be_determined_though_its_parameters_are_not():
    y = 2 * X + 1 + NOISE
    result = fit(lambda x, a, b, c: a * b * x + c, X, y, rng=0)
    assert_allclose(
        result.derive(lambda a, b: a * b).error, stats.linregress(X, y).stderr * np.sqrt(48 / 47), rtol=1e-4
    )
    assert result.derive(lambda a, b: a / b).error == np.inf


def test_a_derived_value_is_never_tried_outside_the_bounds():
    result = fit(line, X, NOISE - X, bounds={"slope": (0, None)}, rng=0)
    assert_allclose(result.derive(lambda slope: np.sqrt(slope) ** 2), [0, result.errors["slope"]])


def test_r_square_and_aicc_are_the_textbook_ones():
    y = 0.3 * X + NOISE
    result = fit(line, X, y, rng=0)
    assert_allclose([result.r_square, result.aicc - result.aic], [stats.linregress(X, y).rvalue ** 2, 2 * 3 * 4 / 46])
    weights = 1 / (1 + X) ** 2
    result = fit(line, X, y, 1 + X, absolute_sigma=True, rng=0)
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    assert_allclose([result.r_square, result.aicc - result.aic], [1 - result.chi_square / total, 2 * 2 * 3 / 47])


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.02013, 0.0361, "1.020 ± 0.036"),
        (9.9996, 0.0996, "10.00 ± 0.10"),
        (-0.00001, 0.52, "0.00 ± 0.52"),
        (5196100.0, 12000.0, "(5.196 ± 0.012)e+06"),
        (1.7e9 + 0.25, 0.013, "1700000000.250 ± 0.013"),
        (-2e-12, 3.14e-9, "(0.0 ± 3.1)e-09"),
        (1e-300, 1e-302, "(1.000 ± 0.010)e-300"),
        (2.5, 0.0, "2.5 ± 0"),
        (2.5, np.inf, "2.5 ± inf"),
    ],
)
def test_values_are_rounded_to_their_errors(value, error, text):
    assert rounded(value, error) == text


def test_the_profile_of_a_frequency_on_time_stamps_turns_the_phase_with_it():
    t = 1.7e9 + np.linspace(0, 600, 50)
    result = fit(lambda t, a, w, phase: a * np.sin(w * t + phase), t, np.sin(0.1 * (t - 1.7e9)) + 0.1 * NOISE, rng=0)
    reach = stats.t.ppf(0.975, 47) * result.errors["w"]
    assert_allclose(np.subtract(result.intervals(names=["w"])["w"], result.params["w"]), [-reach, reach], rtol=0.02)


def test_a_valley_with_no_end_gives_no_limit_though_rounding_would_end_it():
    def rise(t, level, drop, rate, power):
        return level - drop * np.exp(-rate * t**power)

    t = X[1:]
    result = fit(rise, t, rise(t, 4, 4, 0.2, 1) + 0.3 * NOISE[1:], rng=0)
    power_law = fit(lambda t, base, size, power: base + size * t**power, t, result.data.y, rng=0)
    assert power_law.chi_square < result.chi_square + stats.f.ppf(0.999, 1, 45) * result.reduced_chi_square
    assert result.intervals(0.999)["level"][1] == np.inf  # as the level rises, the curve tends to that power law
