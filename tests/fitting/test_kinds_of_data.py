"""Counts, complex values, replicates and errors in x, against likelihoods that are written out here."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from gradswarm import curve_fit, fit, fit_many

T = np.linspace(0.1, 12, 40)
F = np.geomspace(0.1, 1e5, 40)


def decay(t, a, tau, background):
    return a * np.exp(-t / tau) + background


def impedance(f, series, transfer, capacitance):
    return series + transfer / (1 + 2j * np.pi * f * transfer * capacitance)


def precession(t, a, frequency, phase, tau):
    return a * np.exp(1j * (2 * np.pi * frequency * t + phase) - t / tau)


def complex_noise(seed, shape):
    return np.random.default_rng(seed).normal(size=(*np.atleast_1d(shape), 2)) @ [1, 1j]


def least_squares(residuals, start):
    found = optimize.least_squares(residuals, start, x_scale="jac", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    return found.x, np.sqrt(np.linalg.inv(found.jac.T @ found.jac).diagonal()), 2 * found.cost


def test_a_constant_rate_is_the_mean_count():
    counts = np.random.default_rng(0).poisson(0.4, 40)
    result = fit(lambda t, rate: rate + 0 * t, T, counts, likelihood="poisson", rng=0)
    assert_allclose(
        [result.params["rate"], result.errors["rate"]], [counts.mean(), np.sqrt(counts.mean() / 40)], rtol=1e-6
    )
    for limit in result.intervals()["rate"]:
        ratio = 2 * np.sum(stats.poisson.logpmf(counts, counts.mean()) - stats.poisson.logpmf(counts, limit))
        assert_allclose(ratio, stats.chi2.ppf(0.95, 1), rtol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_counts_get_the_greatest_likelihood_in_fit_and_fit_many(seed):
    counts = np.random.default_rng(seed).poisson(decay(T, 20, 2, 1), (3, 40))
    result = fit(decay, T, counts[0], likelihood="poisson", rng=seed)
    expected = optimize.minimize(
        lambda p: -stats.poisson.logpmf(counts[0], decay(T, *p)).sum(), [20, 2, 1], method="Nelder-Mead", tol=1e-9
    )
    assert result.success and "deviance" in str(result)
    assert_allclose(result.popt, expected.x, rtol=1e-5)
    assert_allclose(result.chi_square, 2 * (expected.fun + stats.poisson.logpmf(counts[0], counts[0]).sum()), rtol=1e-5)
    many = fit_many(decay, T, counts, likelihood="poisson", rng=seed)
    assert_allclose(
        [many.popt[0], np.sqrt(many.pcov[0].diagonal())], [result.popt, list(result.errors.values())], rtol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_mean_is_negative_where_the_counts_die_out(seed):
    counts = np.random.default_rng(seed).poisson(decay(T, 30, 1, 0))
    result = fit(decay, T, counts, likelihood="poisson", rng=seed)
    assert result.success and result(T).min() > -1e-4 and abs(result.params["tau"] - 1) < 4 * result.errors["tau"] < 1


def test_counts_go_with_a_robust_loss_and_with_missing_values():
    counts = np.random.default_rng(0).poisson(decay(T, 200, 2, 5)).astype(float)
    clean = fit(decay, np.delete(T, [7, 20]), np.delete(counts, [7, 20]), likelihood="poisson", rng=0)
    counts[[7, 20]] = 5000, np.nan
    robust = fit(decay, T, counts, likelihood="poisson", loss="cauchy", f_scale=4, nan_policy="omit", rng=0)
    assert_allclose(robust.popt, clean.popt, rtol=0.03)
    counts[7] = np.nan
    assert_allclose(
        fit_many(decay, T, [counts] * 2, likelihood="poisson", nan_policy="omit").popt[1], clean.popt, rtol=1e-5
    )


def test_complex_data_are_fitted_in_both_parts():
    sigma = 0.01 * np.abs(impedance(F, 20, 250, 4e-6)) * (1 + 2j)
    noise = complex_noise(0, 40)
    z = impedance(F, 20, 250, 4e-6) + sigma.real * noise.real + 1j * sigma.imag * noise.imag
    popt, errors, chi_square = least_squares(
        lambda p: (impedance(F, *p * [1, 1, 1e-6]) - z).view(float) / sigma.view(float), [20, 250, 4]
    )
    result = fit(impedance, pd.Series(F), z, sigma, absolute_sigma=True, rng=0)
    assert_allclose([result.popt, list(result.errors.values())], np.multiply([popt, errors], [1, 1, 1e-6]), rtol=1e-5)
    assert_allclose(
        [result.chi_square, np.sum(np.abs(result.residuals) ** 2), result.dof], [chi_square, chi_square, 77]
    )
    assert_allclose(result.residuals.imag, (result(F) - z).imag / sigma.imag)
    low, high = result.band(F)
    assert (low.imag < result(F).imag).all() and (high.real > result(F).real).all()
    assert_allclose(fit_many(impedance, F, [z, z], sigma, rng=0).popt[1], result.popt, rtol=1e-6)
    assert_allclose(curve_fit(impedance, F, z, sigma=sigma, rng=0)[0], result.popt, rtol=1e-6)


@pytest.mark.parametrize("frequency", [-1.3, 0.7])
@pytest.mark.parametrize("samples", [100, 8000])
def test_complex_data_tell_the_sign_of_a_frequency(frequency, samples):
    t = np.linspace(0, 30, samples)
    z = precession(t, 2, frequency, 1, 9) + 0.2 * complex_noise(1, samples)
    z[3] = np.nan
    result = fit(precession, t, z, nan_policy="omit", rng=0)
    assert result.success
    assert_allclose(result.popt, [2, frequency, 1, 9], rtol=0.15)


@pytest.mark.parametrize("across", [False, True])
def test_replicates_in_rows_or_columns_are_as_in_a_long_table(across):
    ys = decay(T, 5, 2, 1) + np.random.default_rng(0).normal(0, 0.1, (3, 40))
    ys[1, 4] = np.nan
    expected = fit(decay, np.tile(T, 3), ys.ravel(), np.tile(1 + T, 3), nan_policy="omit", rng=0)
    result = fit(decay, T, ys.T if across else ys, 1 + T, nan_policy="omit", rng=0)
    assert_allclose(
        [*result.popt, *result.pcov.ravel(), result.dof], [*expected.popt, *expected.pcov.ravel(), 116], rtol=1e-5
    )
    assert np.isnan(result.residuals).sum() == 1 and result(T).shape == T.shape


def test_pearsons_line_with_yorks_weights():
    x = np.array([0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4])
    y = np.array([5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5])
    x_sigma = np.array([1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1]) ** -0.5
    sigma = np.array([1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]) ** -0.5
    result = fit(lambda x, a, b: a + b * x, x, y, sigma, x_sigma=x_sigma, rng=0)
    assert_allclose([*result.popt, result.reduced_chi_square], [5.47991, -0.480533, 1.48329], rtol=1e-5)
    assert_allclose(list(result.errors.values()), [0.35925, 0.07062], rtol=1e-3)


def surface(x, a, b, c):
    return a * np.sin(b * x[0]) + c * x[1] ** 2


@pytest.mark.parametrize(
    ("model", "truth", "x", "replicates"),
    [
        (decay, [5, 2, 1], T, 1),
        (decay, [5, 2, 1], T, 2),
        (precession, [2, 0.2, 1, 9], T, 1),
        (surface, [2, 0.8, 0.5], np.array([T, np.cos(7 * T)]), 1),
    ],
)
def test_errors_in_x_give_the_fit_in_which_each_true_x_is_a_parameter(model, truth, x, replicates):
    rng = np.random.default_rng(0)
    y = model(x + rng.normal(0, 0.1, x.shape), *truth)
    noise = complex_noise(1, (replicates, 40))
    y = np.squeeze(y + 0.05 * (noise if np.iscomplexobj(y) else noise.real))
    n = len(truth)

    def residuals(p):
        return np.append((model(x + 0.1 * p[n:].reshape(x.shape), *p[:n]) - y).view(float) / 0.05, p[n:])

    popt, errors, chi_square = least_squares(residuals, np.append(truth, np.zeros(x.size)))
    result = fit(model, x, y, 0.05, x_sigma=0.1, absolute_sigma=True, rng=0)
    assert result.success
    assert_allclose([*result.popt, result.chi_square], [*popt[:n], chi_square], rtol=1e-5)
    assert_allclose(list(result.errors.values()), errors[:n], rtol=0.01)
    assert_allclose(np.ptp(list(result.intervals(0.6827).values()), axis=1), 2 * errors[:n], rtol=0.1)
    if replicates == 1:
        assert_allclose(fit_many(model, x, [2 * y, y], 0.05, x_sigma=0.1, rng=0).popt[1], result.popt, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "counts"}, "give 'gaussian' or 'poisson'"),
        ({"likelihood": "poisson", "sigma": 1}, "leave out sigma"),
        ({"likelihood": "poisson", "y": 1 - T}, r"y\[3\] is -0.01.*cannot be negative"),
        ({"likelihood": "poisson", "y": 1j * T}, "y is complex"),
        ({"x_sigma": 1}, "needs sigma too"),
        ({"x_sigma": [1, 2], "sigma": 1}, r"x_sigma has shape \(2,\)"),
        ({"x_sigma": np.nan, "sigma": 1}, r"x_sigma\[0\] is nan"),
        ({"x_sigma": 1, "sigma": np.eye(40)}, "not a covariance matrix"),
        ({"x_sigma": 1, "sigma": 1, "model": lambda t, a: a * (t - t[0])}, "x alone"),
        ({"y": np.ones((40, 40))}, "y is square"),
        ({"model": impedance}, "since y is real"),
    ],
)
def test_bad_data_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(**{"model": decay, "x": T, "y": T} | options)
