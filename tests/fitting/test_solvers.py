"""Models that integrate a differential equation, with no guess and no bounds."""

import concurrent.futures
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import odeint, solve_ivp

from gradswarm import fit
from gradswarm.problem.models.watchdog import TooSlow, call_within

T = np.linspace(0, 4e5, 12)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return True


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (lambda t, k: solve_ivp(lambda _, y: -k * y, (0, t[-1]), [1], t_eval=t, rtol=1e-5).y[0], 1e-5),
        (lambda t, tau: solve_ivp(lambda _, y: -y / tau, (0, t[-1]), [1], t_eval=t, rtol=1e-5).y[0, :], 1e5),
        (lambda t, k: odeint(lambda y, _: -k * y, 1, t)[:, 0], 1e-5),
    ],
)
def test_a_slow_decay(model, truth):
    result = fit(model, T, np.exp(-T / 1e5) + np.random.default_rng(0).normal(0, 1e-3, 12), rng=0)
    assert result.success
    assert_allclose(result.popt, truth, rtol=0.01)


def test_a_rate_far_below_the_datas_time_scale():
    def model(t, k):
        spin(np.inf if abs(float(k)) > 1e-11 else 2e-4)
        return np.exp(-1e9 * k * t)

    assert_allclose(fit(model, T, model(T, 4e-15), rng=0).popt, 4e-15, rtol=1e-3)


def test_a_first_call_that_is_stiff_but_ends_does_not_set_the_pace():
    stiff = []

    def model(t, k):
        end = time.thread_time() + (0.03 if abs(float(k)) > 0.01 else 2e-4)  # on any machine, short of the first limit
        while time.thread_time() < end:
            sum(range(20_000))
        stiff.append(abs(k) > 0.01)
        return np.exp(-k * t)

    assert_allclose(fit(model, T, np.exp(-T / 1e5), rng=0).popt, 1e-5, rtol=1e-6)
    assert sum(stiff) <= 5  # that ran to their end


def test_what_odeint_returns_when_it_gives_up_is_not_used():
    def model(t, k):
        return odeint(lambda y, _: k * y**2, 1, t)[:, 0]

    with pytest.warns(Warning):
        model(T, 1.0)
    result = fit(model, T, 1 / (1 - 1e-6 * T), rng=0)
    assert_allclose(result.popt, 1e-6, rtol=1e-4)
    assert "ODEintWarning" in result.message


def test_a_solver_that_gives_up_at_once_draws_no_constant():
    result = fit(lambda t, k: np.exp(-k * t / 4e5)[: 12 if 0.9 < k < 1.1 else 1], T, 1 - 1e-8 * T, rng=0)
    assert not result.success and np.isclose(result.popt[0], 0.9)


def test_a_fit_that_needs_slower_calls_gets_them():
    def model(t, rate):
        spin(0.02 if 9.9 < float(rate) < 10.2 else 2e-4)
        return np.exp(-1e-6 * rate * t)

    result = fit(model, T, np.exp(-T / 1e5), rng=0)
    assert result.success and np.isclose(result.popt[0], 10)


def test_max_time_ends_a_first_call_that_never_would():
    result = fit(lambda t, a: spin(np.inf), T, T, max_time=0.3)
    assert not result.success and "max_time" in result.message


def test_the_watchdog_works_in_any_thread_and_counts_only_its_own():
    with concurrent.futures.ThreadPoolExecutor(1) as pool, pytest.raises(TooSlow):
        pool.submit(call_within, 0.01, spin, np.inf).result()

    def waits_for_another(seconds):
        (thread := threading.Thread(target=spin, args=(seconds,))).start()
        while thread.is_alive():
            time.sleep(0.01)
        return True

    assert call_within(0.05, waits_for_another, 0.2)


@pytest.mark.parametrize("kind", ["rounded", "random"])
def test_a_rough_model_gets_differences_that_suit_it_from_the_start(kind):
    rng = np.random.default_rng(0)

    def exact(t, a, tau):
        return a * np.exp(-t / tau)

    def rough(t, a, tau):
        curve = exact(t, a, tau)
        return np.round(curve, 4) if kind == "rounded" else curve * rng.normal(1, 1e-4, curve.shape)

    t = np.linspace(0, 8, 30)
    y = exact(t, 2, 1.7) + rng.normal(0, 0.02, 30)
    result, expected = fit(rough, t, y, rng=0), fit(exact, t, y, rng=0)
    assert result.success and result.nfev < 4 * expected.nfev
    assert_allclose(result.popt, expected.popt, rtol=3e-3)
    assert_allclose(result.pcov, expected.pcov, rtol=0.1)
