"""Data as they arrive: far from the origin, long, uneven, masked, dated, or in a frame."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.fits.field_aside import FIELD_ASIDE
from benchmarks.fits.field_later import FIELD_LATER
from benchmarks.fits.field_problems import FIELD, nights
from benchmarks.fits.lab_aside import ASIDE
from benchmarks.fits.lab_problems import draw, gaussian
from gradswarm import curve_fit, fit, fit_many, least_squares

X = np.linspace(0, 1, 50)


def line(x, a, b):
    return a + b * x


def peak(x, height, centre, width, base):
    return height * gaussian(x, centre, width) + base


def wave(t, a, period, phase, mean):
    return a * np.sin(2 * np.pi * t / period + phase) + mean


@pytest.mark.parametrize(("middle", "reach", "degree"), [(1.7e9, 600, 2), (2012, 12, 5), (2.46e6, 50, 3), (1e3, 90, 8)])
@pytest.mark.parametrize("seed", range(3))
def test_a_polynomial_far_from_the_origin_is_as_good_as_its_powers_allow(middle, reach, degree, seed):
    def model(x, *p):
        return sum(c * x**k for k, c in enumerate(p))

    rng, along = np.random.default_rng(seed), np.linspace(-1, 1, 30)
    x, y = middle + reach * along, model(along, *rng.uniform(3, 8, degree + 1)) + rng.normal(0, 0.1, 30)
    centred = np.sum((model(x, *np.polynomial.Polynomial.fit(x, y, degree).convert().coef) - y) ** 2)
    result = fit(model, x, y, names=list("abcdefghi"[: degree + 1]), rng=seed)
    assert result.success and result.chi_square < 2 * centred
    assert_allclose(result.chi_square, np.sum((result(x) - y) ** 2))


@pytest.mark.parametrize("rate", [0.1, -0.1, 0.2])
def test_growth_and_decay_in_calendar_years(rate):
    year = np.arange(2000.0, 2020)
    y = 5 * np.exp(rate * (year - 2010)) * np.random.default_rng(0).normal(1, 0.01, 20)
    centred, result = (fit(lambda t, a, k: a * np.exp(k * t), t, y, rng=0) for t in (year - 2010, year))
    assert result.success or rate == 0.2  # with an amplitude of 1e-174, only the last descent gets there
    assert_allclose([result.chi_square, result.errors["k"]], [centred.chi_square, centred.errors["k"]], rtol=1e-3)


@pytest.mark.parametrize("name", ["sawtooth_star", "two_planets", "faint_line", "faint_hum", "faint_star_in_an_image"])
def test_short_periods_and_faint_features_are_found(name):
    problem = draw(FIELD[name], 100)
    result = fit(problem.model, problem.x, problem.y, rng=0)
    assert result.success and problem.is_solved_by(result.popt)


@pytest.mark.parametrize("seed", [4, 5, 7, 15, 27])
def test_fringes_that_no_spectrum_points_to_are_found_and_confirmed(seed):
    problem = draw(FIELD_LATER["film_thickness"], seed)
    result = fit(problem.model, problem.x, problem.y, rng=seed)
    assert result.success and problem.is_solved_by(result.popt)


@pytest.mark.parametrize("seed", range(6))
def test_a_frequency_in_any_unit_is_found_in_a_few_uneven_samples(seed):
    def survival(distance, depth, splitting):
        return 1 - depth * np.sin(1.267 * splitting * distance) ** 2

    rng = np.random.default_rng(seed)
    x = rng.uniform(1e4, 1.2e5, 25)
    result = fit(survival, x, survival(x, 0.7, 1.4e-4) + rng.normal(0, 0.06, 25), rng=seed)
    assert_allclose(result.params["splitting"], 1.4e-4, rtol=0.03)


@pytest.mark.parametrize("seed", [102, 104, 106, 131])
def test_starts_that_agree_on_a_knee_outside_the_data_are_not_believed(seed):
    problem = draw(ASIDE["broken_power_law"], seed)
    assert problem.is_solved_by(fit(problem.model, problem.x, problem.y, rng=seed).popt)


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_peak_in_data_that_are_searched_whole(seed):
    x, rng = np.arange(3000.0), np.random.default_rng(seed)
    centre = rng.uniform(100, 2900)
    assert abs(fit(peak, x, peak(x, 2, centre, 10, 0) + rng.normal(size=3000), rng=seed).params["centre"] - centre) < 8


def test_short_periods_in_many_light_curves_and_within_bounds():
    rng = np.random.default_rng(0)
    t, periods = nights(rng.uniform, 52650.3, 4, 15), np.array([0.11, 0.37, 0.62, 40])
    ys = wave(t, 0.3, periods[:, None], 1, 16) + rng.normal(0, 0.03, (4, len(t)))
    assert_allclose(fit_many(wave, t, ys, rng=0).params["period"], periods, rtol=1e-3)
    assert_allclose(fit(wave, t, ys[1], bounds={"period": (0.2, 1)}, rng=0).params["period"], 0.37, rtol=1e-5)


@pytest.mark.parametrize("seed", [203, 204])
def test_a_trend_does_not_hide_which_daily_alias_is_right(seed):
    problem = draw(FIELD_ASIDE["asteroid_spin"], seed)
    assert problem.is_solved_by(fit(problem.model, problem.x, problem.y, rng=seed).popt)


def test_whole_days_with_long_gaps_give_the_lowest_alias():
    rng = np.random.default_rng(0)
    t = np.cumsum(rng.integers(3, 20, 60)).astype(float)
    assert_allclose(
        fit(wave, t, wave(t, 1, 3.3, 1, 0) + rng.normal(0, 0.1, 60), rng=0).params["period"], 3.3, rtol=1e-3
    )


@pytest.mark.parametrize("guess", [4, 4 + 2 * np.pi, 4.3, -4])
def test_the_alias_nearest_the_guess_is_returned(guess):
    t, expected = np.arange(50.0), 4 if guess == 4.3 else guess
    y = 2 * np.sin(expected * t)
    assert_allclose(curve_fit(lambda t, a, w: a * np.sin(w * t), t, y, [2, guess], rng=0)[0], [2, expected])
    assert_allclose(least_squares(lambda p: p[0] * np.sin(p[1] * t) - y, [2, guess], rng=0).x, [2, expected])


@pytest.mark.parametrize("seed", range(3))
def test_epochs_and_angles_come_in_their_standard_form(seed):
    t = np.sort(np.random.default_rng(seed).uniform(2453200, 2457200, 100))

    def orbit(t, k, period, epoch, mean):
        return mean - k * np.sin(2 * np.pi * (t - epoch) / period)

    assert_allclose(fit(orbit, t, orbit(t, -7, 1000, 2456000, 1), rng=seed).popt, [7, 1000, 2453500, 1])
    since = fit(lambda t, *p: orbit(t - 2453000, *p), t, orbit(t, 7, 1000, 2456100, 1), names=list("kpem"), rng=seed)
    assert_allclose(since.popt, [7, 1000, 100, 1])

    def polariser(angle, a, axis):
        return a * np.cos(np.radians(angle - axis)) ** 2

    assert_allclose(fit(polariser, 360 * X, polariser(360 * X, 3, 200), rng=seed).popt, [3, 20])
    turned = fit(wave, X, wave(X, -2, 0.3, 1, 1), bounds={"phase": (0, 2 * np.pi)}, rng=seed)
    assert_allclose(turned.popt, [2, 0.3, 1 + np.pi, 1])


def test_swapped_rates_that_draw_the_same_curve_are_a_rival():
    def dose(t, ka, ke, volume):
        return ka / (volume * (ka - ke)) * (np.exp(-ke * t) - np.exp(-ka * t))

    t = np.geomspace(0.25, 24, 12)
    result = fit(dose, t, dose(t, 1.8, 0.06, 30), guess={"ka": 2, "ke": 0.1}, rng=0)
    assert_allclose(result.popt, [1.8, 0.06, 30])
    (rival,) = result.rivals
    assert rival.equivalent and "the same curve" in str(result)
    assert_allclose(list(rival.params.values()), [0.06, 1.8, 1], rtol=1e-6)


def test_masks_are_missing_values():
    x, y, sigma = (np.ma.masked_equal(np.where(np.arange(50) == 3, -999, v), -999) for v in (X, line(X, 3, 2), X + 1))
    for given in (x, line(X, 3, 2)), (X, y), (X, y.data, sigma):
        assert_allclose(fit(line, *given, nan_policy="omit").popt, [3, 2])
        with pytest.raises(ValueError, match=r"\[3\] is nan"):
            fit(line, *given)
    assert_allclose(fit(lambda x, a, b: a * x[1] + b * x[0], (x, X**0), line(X, 3, 2), nan_policy="omit").popt, [3, 2])
    assert_allclose(fit_many(line, X, [y, y], nan_policy="omit").popt, [[3, 2]] * 2)
    assert_allclose(fit_many(line, x, [y.data, y.data], nan_policy="omit").popt, [[3, 2]] * 2)


DAYS = pd.Series(pd.date_range("2024-03-01", periods=40)).where(np.arange(40) != 7)


@pytest.mark.parametrize("t", [DAYS, DAYS.to_numpy("M8[s]"), list(DAYS.to_numpy()), DAYS.dt.tz_localize("UTC")])
def test_times_reach_the_model_as_times_and_nat_is_missing(t):
    def decay(t, a, hours):
        return a * np.exp(-(t - t[0]) / np.timedelta64(1, "h") / hours)

    y = 50 * np.exp(-np.arange(40) / 9)
    assert_allclose(fit(decay, t, y, nan_policy="omit", rng=0).popt, [50, 216])
    with pytest.raises(ValueError, match=r"x\[7\].*NaT"):
        fit(decay, t, y)


def test_times_are_never_taken_for_numbers():
    since = (DAYS - DAYS[0])[:7]
    with pytest.raises(TypeError, match="x holds times"):
        fit(lambda t, a, tau: a * np.exp(-t / tau), since, X[:7])
    with pytest.raises(TypeError, match="x holds times"):
        fit(lambda x, a, b: a * np.exp(-x[0] / b) + x[1], (since.to_numpy("m8[ns]"), X[:7]), X[:7])
    with pytest.raises(ValueError, match="divide times by a unit"):
        fit(line, X[:7], since)


def test_quantities_are_refused_by_name():
    units = pytest.importorskip("astropy.units")
    for name, given in ("x", (X * units.deg, X)), ("y", (X, X * units.m)), ("sigma", (X, X, 1 * units.cm)):
        with pytest.raises(ValueError, match=f"^{name} has units"):
            fit(line, *given)
    masked = pytest.importorskip("astropy.utils.masked").Masked(np.where(X < 1, line(X, 3, 2), -999), X == 1)
    assert_allclose(fit(line, X, masked, nan_policy="omit").popt, [3, 2])
    with pytest.raises(ValueError, match="returns has units"):
        fit(lambda x, a: a * x * units.m, X, X)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_series_and_frames_reach_the_model_as_they_are(library):
    library = pytest.importorskip(library)
    x = library.Series(np.arange(6.0))
    assert_allclose(curve_fit(lambda x, a: a * x / x.std(), x, 2 * np.arange(6) / np.sqrt(3.5))[0], 2)
    assert_allclose(fit(peak, library.Series(X), peak(X, 3, 0.4, 0.1, 1), rng=0)(X), peak(X, 3, 0.4, 0.1, 1))
    assert_allclose(curve_fit(lambda x, a: a * math.exp(x), library.Series(X), 2 * np.exp(X))[0], 2)
    frame = library.DataFrame({"note": np.full(50, np.nan), "t": np.where(X < 1, X, np.nan), "name": ["a"] * 50})
    found = curve_fit(lambda d, a, b: a + b * d["t"], frame, line(X, 3, 2), nan_policy="omit")[0]
    assert_allclose(found, [3, 2])
