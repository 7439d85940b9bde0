"""A fit succeeds only at a real minimum that its starts agree on, and every entry point says the same."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.sparse.linalg import aslinearoperator

from gradswarm import curve_fit, fit, fit_many, least_squares
from gradswarm.fitting import pipeline
from gradswarm.fitting.refine.turns import Turns

T = np.linspace(0, 10, 40)


def decay(t, a, tau):
    return a * np.exp(-t / tau)


Y = decay(T, 5, 2) + np.random.default_rng(0).normal(0, 0.05, 40)
BEST, COVARIANCE = optimize.curve_fit(decay, T, Y, [5, 2])


@pytest.mark.parametrize("failure", [lambda: [][0], lambda: np.nan])
def test_a_fit_pressed_against_calls_that_fail_is_no_success(failure):
    def within(limit):
        return lambda t, a, tau: decay(t, a, tau) if tau <= limit else failure()

    pressed, free = fit(within(1.5), T, Y, rng=0), fit(within(2.5), T, Y, rng=0)
    assert not pressed.success and "pressed against" in pressed.message and np.isclose(pressed.params["tau"], 1.5)
    assert free.success and np.allclose(free.popt, BEST)
    assert fit(within(1.5), T, Y, bounds={"tau": (0, 1.5)}, rng=0).success
    assert fit_many(within(1.5), T, [Y, decay(T, 5, 1)], rng=0).success.tolist() == [False, True]


def test_calls_that_raised_are_counted():
    raised = []

    def model(t, a, tau):
        if np.ndim(tau) == 0 and tau > 3:
            raised.append(tau)
            raise ValueError("too slow a decay")
        return decay(t, a, tau)

    message = fit(model, T, Y, broadcast=False, rng=0).message
    assert f"{len(raised)} calls of the model raised" in message and "too slow a decay" in message


def test_a_fit_worse_than_a_constant_is_no_success():
    result = fit(lambda t, a, w: a * np.sin(w * t), T, 100 + Y, bounds={"w": (2, 5)}, rng=0)
    assert not result.success and "constant" in result.message


@pytest.mark.parametrize("seed", range(6))
def test_a_redundant_parameter_at_a_bound_does_not_hold_the_others_back(seed):
    t = np.arange(150) * 0.1
    y = np.random.default_rng(0).poisson(0.03 * np.exp(0.58 * t))
    bounds = ((0.01, 0, 0), (np.inf, 10, 20))
    result = least_squares(lambda p: p[0] * np.exp(p[1] * (t - p[2])) - y, [0.01, 1, 5], bounds=bounds, rng=seed)
    plain = least_squares(lambda p: p[0] * np.exp(p[1] * t) - y, [0.01, 1], rng=seed)
    assert result.success
    assert_allclose(result.x[1], plain.x[1], rtol=1e-6)


@pytest.mark.parametrize("limit", [1, 2, 30, None])
def test_residuals_are_the_functions_own_where_the_loss_has_levelled_off(limit):
    t = np.arange(20.0)
    y = np.where(t == 5, 1e9, 2 * t)
    result = least_squares(lambda p: p[0] * t - y, [1.0], loss="arctan", max_evals=limit, rng=0)
    assert np.array_equal(result.fun, result.x * t - y) and result.nfev <= (limit or np.inf)


def test_a_multiple_root_is_a_success():
    result = least_squares(lambda x: (x - 1e-12) ** 2, 1.1e-12, bounds=(0, np.inf), rng=0)
    assert result.success and result.nfev < 20_000 and np.isclose(result.x[0], 1e-12, rtol=1e-6, atol=0)


def interrupting(at, by_signal=False):
    calls = iter(range(1, 10**9))

    def model(t, a, tau):
        if next(calls) == at:
            signal.raise_signal(signal.SIGINT) if by_signal else signal.default_int_handler(signal.SIGINT, None)
        return decay(t, a, tau)

    return model, calls


@pytest.mark.parametrize("loss", ["linear", "soft_l1"])
def test_ctrl_c_at_any_stage_ends_the_whole_fit(loss):
    options = {"loss": loss, "f_scale": 0.1, "broadcast": False, "rng": 0}
    total = fit(decay, T, Y, **options).nfev
    for at in np.linspace(1, total, 25).astype(int):
        result = fit(interrupting(at)[0], T, Y, **options)
        assert not result.success and "Interrupted" in result.message and result.nfev < at + 500


@pytest.mark.parametrize("by_signal", [False, True])
def test_ctrl_c_at_any_stage_keeps_the_finished_sets(by_signal):
    ys = Y * np.linspace(1, 2, 300)[:, None]
    model, calls = interrupting(0)
    fit_many(model, T, ys, rng=0)
    kept = []
    for at in np.linspace(1, next(calls) - 1, 15).astype(int):
        results = fit_many(interrupting(at, by_signal)[0], T, ys, rng=0)
        assert_allclose(results.params["tau"][results.success], BEST[1], rtol=1e-5)
        kept.append(results.success.sum())
    assert kept == sorted(kept) and kept[0] == 0 and kept[-1] == 300


def test_fit_many_gives_what_fit_gives():
    def wrong(t, a, tau):
        return np.c_[np.exp(-t / tau), a * t / tau * np.exp(-t / tau)]

    one, many = fit(decay, T, Y, rng=3), fit_many(decay, T, [Y], rng=3)
    assert_array_equal(many.pcov[0], one.pcov)
    with pytest.warns(optimize.OptimizeWarning, match="jac disagrees"):
        assert_allclose(fit_many(decay, T, [Y, Y], jac=wrong, rng=0).pcov, [COVARIANCE] * 2, rtol=1e-4)


@pytest.mark.parametrize("options", [{"epsfcn": 1e-2}, {"diff_step": 1e-2}, {}])
@pytest.mark.parametrize("decimals", [16, 5])
def test_the_models_own_rounding_sets_the_steps(options, decimals):
    popt, pcov = curve_fit(lambda t, a, tau: decay(t, a, tau).round(decimals), T, Y, [1, 1], rng=0, **options)
    assert_allclose(popt, BEST, rtol=1e-3)
    assert_allclose(pcov, COVARIANCE, rtol=0.02)


def test_more_calls_that_scipy_takes():
    assert_allclose(curve_fit(lambda t, a, tau: decay(t, a, tau) - Y, T, 0, rng=0)[0], BEST, rtol=1e-5)
    assert_allclose(curve_fit(decay, T, Y, sigma=-np.ones(40), rng=0)[0], BEST, rtol=1e-5)
    details = curve_fit(decay, T, Y, full_output=True, rng=0)[2]
    triangle = np.triu(details["fjac"].T[:2])
    assert_allclose(np.linalg.inv(triangle.T @ triangle) * np.sum(details["fvec"] ** 2) / 38, COVARIANCE, rtol=1e-4)
    matrix = np.c_[T, T**0]
    result = least_squares(lambda p: matrix @ p - Y, [0, 0], lambda p: aslinearoperator(matrix), max_nfev=np.inf)
    assert_allclose(result.x, np.polyfit(T, Y, 1))
    stopped = least_squares(
        lambda p: decay(T, *p) - Y, [1, 1], callback=lambda intermediate_result: intermediate_result.nit > 1
    )
    assert stopped.status == -2


@pytest.mark.parametrize(
    ("function", "wrong", "right"),
    [(fit, "p0", "guess"), (fit, "seed", "rng"), (fit_many, "disp", "progress"), (curve_fit, "guess", "p0")],
)
def test_another_librarys_keyword_is_answered_with_ours(function, wrong, right):
    with pytest.raises(TypeError, match=f"{wrong}.*use '{right}'"):
        function(decay, T, Y, **{wrong: 1})


def test_a_turn_that_was_found_by_chance_never_spoils_the_fit(monkeypatch):
    def by_chance(problem, seed, eligible):
        return Turns(np.array([0.0, 0.37]), np.arange(2), np.zeros(2), np.full(2, np.nan))

    monkeypatch.setattr(pipeline, "find_turns", by_chance)
    t = np.sort(np.random.default_rng(0).uniform(0, 30, 60))
    result = fit(lambda t, a, w: a * np.sin(w * t), t, 2 * np.sin(5 * t) + 0.01 * np.cos(t**2), rng=0)
    assert np.allclose(np.abs(result.popt), [2, 5], rtol=0.01)


@pytest.mark.parametrize(
    ("model", "x", "truth", "noise"),
    [
        (lambda x, v, k: v * x / (k + x), np.linspace(1, 10, 10), (-80, -170), 0.02),
        (lambda x, v, k, i: v * x / (k + x + x * x / i), np.geomspace(0.05, 12, 16), (2, 3.6, -200), 0.01),
    ],
)
def test_a_parameter_that_runs_off_to_infinity_comes_back_on_the_other_side(model, x, truth, noise):
    for seed in range(15):
        y = model(x, *truth) + np.random.default_rng(seed).normal(0, noise, len(x))
        theirs = np.sum((model(x, *optimize.curve_fit(model, x, y, truth)[0]) - y) ** 2)
        assert fit(model, x, y, rng=seed).chi_square <= 1.001 * theirs


def test_a_season_is_found_though_a_slow_wave_would_follow_the_trend():
    def model(t, a, omega, phase, level, slope):
        return a * np.sin(omega * t + phase) + level + slope * t

    t = np.arange(360.0)
    y = model(t, 3, np.pi / 6, -0.6, 347, 0.16) + 1e-4 * (t - 180) ** 2 + np.random.default_rng(0).normal(0, 0.6, 360)
    assert_allclose([fit(model, t, y, rng=seed).params["omega"] for seed in range(3)], np.pi / 6, rtol=1e-3)


def test_no_rival_fits_better_than_the_fit():
    def hormesis(x, b, c, d, e, f):
        return c + (d - c + f * x) / (1 + (x / e) ** b)

    x = np.array([0, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3])
    for seed in range(20):
        y = hormesis(x, 3, 0.4, 5.7, 0.1, -20) + np.random.default_rng(seed).normal(0, 0.25, 7)
        result = fit(hormesis, x, y, rng=seed)
        assert all(rival.chi_square > 0.999 * result.chi_square for rival in result.rivals)


def test_linear_parameters_are_found_in_a_model_with_a_narrow_domain():
    def crash(t, level, size, end, power, ripple, omega, phase):
        return level + size * (end - t) ** power * (1 + ripple * np.cos(omega * np.log(end - t) + phase))

    t = np.linspace(0, 500, 50)
    result = fit(crash, t, crash(t, 7, -0.03, 520, 0.5, 0.2, 6, 1), max_evals=8000, rng=0)
    assert result._estimates.problem.linear.tolist() == [True, True, *[False] * 5]


def test_a_parameter_that_acts_linearly_only_when_it_is_large_is_searched_for():
    def beam(z, waist, focus, quality):
        return waist * np.sqrt(1 + ((z - focus) * quality * 1.064e-6 / (np.pi * waist**2)) ** 2)

    z = np.linspace(0.1, 0.5, 15)
    assert_allclose(fit(beam, z, beam(z, 2e-4, 0.27, 1.2), rng=0).popt, [2e-4, 0.27, 1.2], rtol=1e-6)
