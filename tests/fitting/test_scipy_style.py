"""A call written for SciPy runs as it is, and agrees with SciPy started at the answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from gradswarm import curve_fit, least_squares

T = np.linspace(0, 8, 60)
TRUTH = (4.0, 0.7, 1.5)


def decay(t, a, k, c):
    return a * np.exp(-k * t) + c


def decay_jacobian(t, a, k, c):
    return np.column_stack([np.exp(-k * t), -a * t * np.exp(-k * t), np.ones_like(t)])


Y = decay(T, *TRUTH) + np.random.default_rng(1).normal(0, 0.05, len(T))
OUTLIERS = Y + np.where(np.arange(len(T)) % 9 == 4, 6.0, 0.0)
COVARIANCE = 0.01 * np.exp(-np.abs(T[:, None] - T))
TIGHT = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14}


def residuals(p, y=Y):
    return decay(T, *p) - y


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": np.linspace(0.02, 0.2, len(T))},
        {"sigma": 0.3, "absolute_sigma": True},
        {"sigma": COVARIANCE, "absolute_sigma": True},
        {"sigma": COVARIANCE, "jac": decay_jacobian},
        {"jac": decay_jacobian, "method": "lm", "maxfev": 5},
        {"jac": lambda *given: decay_jacobian(*given).T, "col_deriv": True},
        {"bounds": (0, [4.0, 0.7, 9]), "method": "trf", "max_nfev": 10_000},
        {"bounds": optimize.Bounds([0] * 3, np.inf), "jac": "3-point", "x_scale": "jac"},
    ],
    ids=lambda options: "+".join(options),
)
def test_curve_fit_matches_scipy(options):
    expected = optimize.curve_fit(
        decay, T, Y, TRUTH, **{key: options[key] for key in options.keys() - {"maxfev"}}, **TIGHT
    )
    popt, pcov = curve_fit(decay, T, Y, rng=0, **options)
    assert_allclose(popt, expected[0], rtol=1e-6)
    assert_allclose(pcov, expected[1], rtol=1e-4)


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan", lambda z: np.array([z, z**0, 0 * z])])
def test_robust_losses_match_scipy(loss):
    options = {"loss": loss, "f_scale": 0.1, **TIGHT}
    expected = optimize.least_squares(residuals, TRUTH, args=(OUTLIERS,), **options)
    result = least_squares(residuals, [1, 1, 1], args=(OUTLIERS,), rng=0, **options)
    assert_allclose(result.x, expected.x, rtol=1e-5)
    assert_allclose(result.cost, expected.cost, rtol=1e-9)
    assert_allclose(result.fun, expected.fun, atol=1e-4)
    assert_allclose(result.jac, expected.jac, atol=1e-2)
    popt, pcov = curve_fit(decay, T, OUTLIERS, rng=0, **options)
    assert_allclose(popt, expected.x, rtol=1e-5)
    assert_allclose(pcov, optimize.curve_fit(decay, T, OUTLIERS, TRUTH, method="trf", **options)[1], rtol=1e-2)


def test_least_squares_returns_every_field_of_scipy():
    bounds = ([0, 0, 1.6], np.inf)
    expected = optimize.least_squares(residuals, (4, 0.7, 2), bounds=bounds, **TIGHT)
    result = least_squares(residuals, [1, 1, 2], bounds=bounds, kwargs={"y": Y}, rng=0)
    assert set(expected) <= set(result) and result.success and result.status > 0
    for name in ("x", "cost", "fun", "jac", "grad", "optimality", "active_mask"):
        assert_allclose(result[name], expected[name], atol=1e-5, err_msg=name)


def test_least_squares_needs_no_start_within_bounds_and_lists_every_root():
    result = least_squares(lambda p: [p[0] ** 2 + p[1] - 11, p[0] + p[1] ** 2 - 7], bounds=([-5, -5], [5, 5]), rng=0)
    roots = np.array([(3, 2), (-2.805118, 3.131313), (-3.779310, -3.283186), (3.584428, -1.848127)])
    found = [np.abs(roots - each.x).max(axis=1).argmin() for each in result.minima if each.cost < 1e-10]
    assert result.cost < 1e-25 and len(found) == len(set(found)) >= 2


def test_fewer_residuals_than_variables_and_a_scalar_start():
    assert least_squares(lambda p: p[0] * p[1] - 6, [1, 1], rng=0).cost < 1e-25
    assert_allclose(least_squares(lambda x: x**3 - 8, 5, rng=0).x, [2])


def test_full_output_and_omitted_samples():
    t, y = T.copy(), Y.copy()
    t[3], y[10] = np.nan, np.nan
    kept, sigma = np.isfinite(t + y), np.linspace(0.1, 0.2, len(T))
    expected = optimize.curve_fit(decay, t[kept], y[kept], TRUTH, sigma[kept], **TIGHT)[0]
    popt, _, details, message, flag = curve_fit(decay, t, y, None, sigma, nan_policy="omit", full_output=True, rng=0)
    assert_allclose(popt, expected, rtol=1e-6)
    assert_allclose(details["fvec"], (decay(t, *popt) - y)[kept] / sigma[kept], atol=1e-12)
    assert flag == 1 and "independent starts" in message and details["nfev"] > 0


@pytest.mark.parametrize(
    "form", [tuple, np.array, lambda x: dict(enumerate(x)), lambda x: pd.DataFrame(dict(enumerate(x)))]
)
def test_several_predictors(form):
    def model(x, a, centre, k):
        return a * np.exp(-((x[0] - centre) ** 2) - k * x[1])

    x = np.random.default_rng(0).uniform([[500], [0]], [[510], [1e-3]], (2, 80))
    assert_allclose(curve_fit(model, form(x), model(x, 3, 504, 900), rng=0)[0], [3, 504, 900])


def test_lists_series_integers_and_images():
    assert_allclose(curve_fit(lambda x, a, b: a * x + b, [1, 2, 3], pd.Series([3, 5, 7]))[0], [2, 1])
    assert_allclose(curve_fit(lambda x, a: a, range(4), [1, 2, 3, 6])[0], [3])

    def spot(xy, a, x0, y0):
        return a * np.exp(-((xy[0] - x0) ** 2 + (xy[1] - y0) ** 2) / 4)

    mesh = np.meshgrid(np.arange(20), np.arange(15))
    assert_allclose(curve_fit(spot, mesh, spot(mesh, 5, 13.2, 4.1), rng=0)[0], [5, 13.2, 4.1])


def test_p0_sets_the_number_of_parameters_and_the_order_of_like_terms():
    def peaks(x, *p):
        return sum(a * np.exp(-(((x - c) / w) ** 2)) for a, c, w in zip(p[::3], p[1::3], p[2::3], strict=True))

    truth = np.array([1, 6, 0.3, 2, 2, 0.5])
    assert_allclose(curve_fit(peaks, T, peaks(T, *truth), [1, 7.5, 0.1, 1, 0.5, 0.1], rng=0)[0], truth)


def test_a_wrong_jacobian_is_named_and_not_trusted():
    with pytest.warns(optimize.OptimizeWarning, match="jac disagrees"):
        popt, _ = curve_fit(decay, T, Y, jac=lambda *given: -decay_jacobian(*given), broadcast=False, rng=0)
    assert_allclose(popt, optimize.curve_fit(decay, T, Y, TRUTH)[0], rtol=1e-5)


@pytest.mark.filterwarnings("ignore:A constant fits")
def test_an_undetermined_covariance_warns_as_in_scipy():
    with pytest.warns(optimize.OptimizeWarning, match="could not be estimated.*unused"):
        _, pcov = curve_fit(lambda t, a, unused: a * t, T, Y, rng=0)
    assert np.isfinite(pcov[0, 0]) and pcov[1, 1] == np.inf
    with pytest.warns(optimize.OptimizeWarning, match="could not be estimated"):
        assert np.isinf(curve_fit(lambda x, a, b: a * x + b, [1, 2], [1, 3], rng=0)[1]).all()


def test_inputs_are_left_alone():
    t, y, p0 = T.copy(), Y.copy(), np.ones(3)
    curve_fit(decay, t, y, p0, rng=0)
    assert_array_equal(np.concatenate([t, y, p0]), np.concatenate([T, Y, np.ones(3)]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p0": [1, np.nan, 1]}, r"p0\[1\] is nan"),
        ({"p0": [1, 1, 1], "bounds": (2, 3)}, r"p0\[0\] is 1.0, outside"),
        ({"bounds": (3, 2)}, r"bounds\[0\].*lower bound must come first"),
        ({"bounds": [(0, 1)] * 3}, r"bounds is.*\(lower, upper\)"),
        ({"bounds": ([0, 0], [1, 1])}, "bounds has 2 entries"),
        ({"sigma": np.ones(5)}, "sigma has shape"),
        ({"sigma": T}, r"sigma\[0\] is 0.0"),
        ({"sigma": -COVARIANCE}, "positive definite"),
        ({"method": "newton"}, "method is"),
        ({"loss": "l1"}, "loss is"),
        ({"nan_policy": "propagate"}, "nan_policy is"),
        ({"max_evals": 0}, "max_evals is"),
        ({"ydata": Y[:-1]}, "must return 59 values"),
        ({"ydata": []}, "ydata is empty"),
        ({"f": lambda t, *p: t}, "number of parameters is not known"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        curve_fit(**{"f": decay, "xdata": T, "ydata": Y, **options})


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="maxfevs"):
        curve_fit(decay, T, Y, maxfevs=100)


LONG_T = np.linspace(0, 8, 40_000)
LONG_Y = 3 * np.sin(2.3 * LONG_T) + np.random.default_rng(0).normal(0, 0.1, len(LONG_T))


def long_residuals(p, t=LONG_T, y=LONG_Y):
    return p[0] * np.sin(p[1] * t) - y


def test_long_data_in_the_arguments_are_searched_on_a_sample_and_reported_whole():
    sizes = []
    result = least_squares(
        lambda p, t, y: sizes.append(len(t)) or long_residuals(p, t, y), [1, 1], args=(LONG_T,), kwargs={"y": LONG_Y}
    )
    assert_allclose(np.abs(result.x), [3, 2.3], rtol=1e-3)
    assert np.median(sizes) < 4000
    for minimum in result.minima:
        assert_allclose(minimum.cost, 0.5 * np.sum(long_residuals(minimum.x) ** 2))


def test_a_target_is_a_cost_on_all_the_data():
    popt, _ = curve_fit(lambda t, a, w: a * np.sin(w * t), LONG_T, LONG_Y, target=20_000, rng=0)
    assert 0.5 * np.sum(long_residuals(popt) ** 2) <= 20_000


@pytest.mark.parametrize("first", [20, 100, 300])
def test_a_fit_that_ran_out_can_be_given_more(first, tmp_path):
    """A small budget leaves no room to find the linear parameters, so the saved search differs from the new one."""

    def decay(t, a, b, c):
        return a * np.exp(-b * t) + c

    with warnings.catch_warnings(action="ignore"):
        curve_fit(decay, T, decay(T, *TRUTH), rng=0, max_evals=first, checkpoint=tmp_path / "run")
    assert_allclose(curve_fit(decay, T, decay(T, *TRUTH), rng=0, checkpoint=tmp_path / "run")[0], TRUTH)
