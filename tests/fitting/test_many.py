"""`fit_many` gives each data set the fit that it would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from gradswarm import fit_many

T = np.linspace(0.05, 5, 50)


def ringing(t, a, omega, phase, tau):
    return a * np.exp(-t / tau) * np.cos(omega * t + phase)


def simulate(count):
    rng = np.random.default_rng(0)
    truths = rng.uniform([1, 2, -3, 2], [100, 28, 3, 6], (count, 4))
    return truths, ringing(T, *truths.T[:, :, None]) + 0.03 * truths[:, :1] * rng.normal(size=(count, len(T)))


@pytest.mark.parametrize("broadcast", [True, False])
def test_each_fit_matches_scipy_started_at_the_truth(broadcast):
    truths, ys = simulate(120)
    sigma = np.linspace(1, 2, len(T))
    results = fit_many(ringing, T, ys.reshape(10, 12, -1), sigma, broadcast=broadcast, rng=0)
    assert results.success.shape == results.params["tau"].shape == (10, 12) and results.success.all()
    expected = [optimize.curve_fit(ringing, T, y, truth, sigma) for truth, y in zip(truths, ys, strict=True)]
    assert_allclose(results.popt.reshape(-1, 4), [popt for popt, _ in expected], rtol=1e-4, atol=1e-4)
    assert_allclose(results.errors["omega"].ravel(), [pcov[1, 1] ** 0.5 for _, pcov in expected], rtol=1e-3)


def test_a_bad_data_set_fails_alone():
    truths, ys = simulate(30)
    sigma = np.ones_like(ys)
    ys[0, 5], ys[1], ys[2], ys[3], sigma[4, 0] = np.nan, np.inf, 1e200, 0.0, 0.0
    results = fit_many(ringing, T, ys, sigma, rng=0)
    assert np.flatnonzero(~results.success).tolist() == [0, 1, 2, 3, 4] and np.isnan(results.popt[[0, 1, 2, 4]]).all()
    assert "NaN" in results.messages[0] and "sigma" in results.messages[4] and "25 of 30" in repr(results)
    assert results.errors["omega"][3] == np.inf and "no signal" in results.messages[3]
    assert_allclose(results.params["omega"][5:], truths[5:, 1], atol=0.1)
    assert not fit_many(ringing, T, ys[:2]).success.any()


def test_omitted_samples_and_fixed_parameters():
    truths, ys = simulate(8)
    ys[0, ::3], ys[1, 2:], ys[2] = np.nan, np.nan, np.nan
    results = fit_many(ringing, T, ys, nan_policy="omit", fixed={"tau": 4}, bounds={"a": (0, None)}, rng=0)
    kept = np.isfinite(ys[0])
    popt, pcov = optimize.curve_fit(lambda t, *p: ringing(t, *p, 4), T[kept], ys[0, kept], truths[0, :3])
    assert_allclose(results.popt[0], [*popt, 4], rtol=1e-4)
    assert_allclose(results.pcov[0, :3, :3], pcov, rtol=1e-2)
    assert results.dof[0] == kept.sum() - 3 and "fewer points" in results.messages[1] and not results.success[2]


def test_an_alias_is_folded_though_the_amplitude_may_not_change_its_sign():
    truths, ys = simulate(200)
    results = fit_many(ringing, T, ys, bounds={"a": (0, None)}, rng=0)
    assert_allclose(results.params["omega"], truths[:, 1], atol=0.1)


def test_a_time_limit_keeps_what_is_finished():
    truths, ys = simulate(20_000)
    results = fit_many(ringing, T, ys, max_time=0.3, rng=0)
    assert "ended before" in repr(results)
    assert (np.abs(results.params["omega"] - truths[:, 1])[results.success] > 0.2).sum() <= 0.01 * results.success.sum()


def test_one_data_set_is_pointed_to_fit():
    with pytest.raises(ValueError, match="use fit"):
        fit_many(ringing, T, T)
    with pytest.raises(ValueError, match="transpose"):
        fit_many(ringing, T, simulate(5)[1].T)


def test_each_set_may_have_its_own_x_and_length():
    truths, _ = simulate(40)
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 5, (40, 50)))
    ys = ringing(x, *truths.T[:, :, None])
    assert_allclose(fit_many(ringing, x, ys, rng=0).popt, truths, rtol=1e-6)
    x[0, 3] = np.nan
    assert np.flatnonzero(~fit_many(ringing, x, ys, rng=0).success).tolist() == [0]
    assert_allclose(fit_many(ringing, x, ys, nan_policy="omit", rng=0).popt, truths, rtol=1e-6)
    x, ys = ([row[: 48 + i % 3] for i, row in enumerate(each[1:])] for each in (x, ys))
    assert_allclose(fit_many(ringing, x, ys, rng=0).popt, truths[1:], rtol=1e-6)


def test_rows_of_x_are_predictors_only_if_the_model_takes_them_so():
    x = np.array([T, T**2])
    assert_allclose(fit_many(lambda x, a: a * x[0] + x[1], x, [T + T**2, 2 * T + T**2]).params["a"], [1, 2])
    assert_allclose(fit_many(lambda x, a: a * (x - x[0]), x, [T - T[0], 2 * (T**2 - T[0] ** 2)]).params["a"], [1, 2])


def test_a_robust_loss_gives_each_set_scipys_fit():
    truths, ys = simulate(20)
    ys = ys / truths[:, :1]
    truths[:, 0] = 1
    ys[np.arange(20), np.arange(20) * 2] += 3
    results = fit_many(ringing, T, ys, loss="cauchy", f_scale=0.1, rng=0)
    options = {"method": "trf", "loss": "cauchy", "f_scale": 0.1, "xtol": 1e-12, "ftol": 1e-12}
    expected = [optimize.curve_fit(ringing, T, y, truth, **options) for truth, y in zip(truths, ys, strict=True)]
    assert results.success.all()
    assert_allclose(results.popt, [popt for popt, _ in expected], rtol=1e-4, atol=1e-4)
    assert_allclose(results.errors["omega"], [pcov[1, 1] ** 0.5 for _, pcov in expected], rtol=1e-3)


def test_worker_processes_give_the_same_fits():
    _, ys = simulate(12)
    results = fit_many(lambda t, a, omega, phase, tau: ringing(t, a, omega, phase, tau), T, ys, workers=2, rng=0)
    serial = fit_many(ringing, T, ys, rng=0)
    assert results.success.all()
    assert_allclose(results.popt, serial.popt, rtol=1e-5)
    assert_allclose(results.intervals()["tau"], serial.intervals()["tau"], rtol=1e-4)


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_an_empty_pixel_is_no_success(likelihood):
    heights = np.repeat([0, 0, 15], 30)[:, None]
    counts = np.random.default_rng(0).poisson(heights * np.exp(-T) + np.repeat([0, 2, 2], 30)[:, None])
    results = fit_many(lambda t, a, tau, c: a * np.exp(-t / tau) + c, T, counts, likelihood=likelihood, rng=0)
    assert results.success[:60].sum() <= 1 and results.success[60:].all() and "no signal" in repr(results)
    assert fit_many(lambda t, a, b: a * t + b, T, counts[30:60], likelihood=likelihood, rng=0).success.all()


def test_merged_doublets_end_as_low_as_scipy_from_the_truth():
    def doublet(x, a, left, width, b, right, breadth):
        return a * np.exp(-0.5 * ((x - left) / width) ** 2) + b * np.exp(-0.5 * ((x - right) / breadth) ** 2)

    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, 60)
    truths = rng.uniform([1, 3.8, 0.3, 1, 5, 0.3], [3, 4.8, 0.8, 3, 6, 0.8], (300, 6))
    ys = doublet(x, *truths.T[:, :, None]) + rng.normal(0, 0.1, (300, 60))
    theirs = [
        np.sum(optimize.leastsq(lambda p, y: doublet(x, *p) - y, truth, (y,), full_output=True)[2]["fvec"] ** 2)
        for truth, y in zip(truths, ys, strict=True)
    ]
    assert (fit_many(doublet, x, ys, rng=0).chi_square < np.add(theirs, 0.1**2)).all()  # to within one variance


def test_starts_that_agree_on_a_step_flattened_into_a_slope_are_not_believed():
    def dose(c, bottom, top, ec50, hill):
        return bottom + (top - bottom) / (1 + (ec50 / c) ** hill)

    c, truth = np.geomspace(1e-9, 1e-5, 9), (5, 100, 1e-7, 1.2)
    ys = dose(c, *truth) + np.random.default_rng(0).normal(0, 5, (200, 9))
    results = fit_many(dose, c, ys, rng=0)
    assert (results.chi_square <= np.sum((ys - dose(c, *truth)) ** 2, axis=1)).all()
    lows, highs = results.intervals()["ec50"]
    assert 0.9 < np.mean((lows < 1e-7) & (highs > 1e-7)) < 0.99


def test_a_checkpoint_keeps_the_finished_sets(tmp_path):
    truths, ys = simulate(40)
    first = fit_many(ringing, T, ys, checkpoint=tmp_path / "run", rng=0)
    again = fit_many(ringing, T, ys, checkpoint=tmp_path / "run")
    assert again.success.all() and again.nfev < first.nfev / 5
    assert np.array_equal(again.popt, first.popt) and np.array_equal(again.pcov, first.pcov)
    assert_allclose(again.intervals()["omega"], first.intervals()["omega"], rtol=1e-6)
    assert_allclose(again.params["omega"], truths[:, 1], atol=0.1)
