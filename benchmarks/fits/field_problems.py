"""Fits to data as they arrive: uneven and gappy samples, large offsets, faint features, and shapes that are not quite
the model's. The method was developed on these. Recipes are those of `lab_problems`; a fifth item is a signal in the
data that the model lacks.
"""

import functools

import numpy as np
from numpy import cos, exp, linspace, pi, sin
from scipy.integrate import odeint, solve_ivp

from benchmarks.fits import lab_problems
from benchmarks.fits.lab_problems import EPOCH, gaussian, lorentzian

FIELD = {}
recipe = functools.partial(lab_problems.recipe, collection=FIELD)


def nights(u, first, seasons, each, exposures=1):
    """A star is seen for half of each year, at about the same hour."""
    days = np.floor(u(0, 170, (seasons, each))) + 365 * np.arange(seasons)[:, None]
    return np.sort((first + days + u(-0.1, 0.1, days.shape)).reshape(-1, 1) + 0.014 * np.arange(exposures), axis=None)


def with_gaps(u, x, gaps):
    edges = np.sort(u(x[0], x[-1], 2 * gaps))
    return x[np.searchsorted(edges, x) % 4 != 1]


@recipe
def pulsating_star(u):
    def model(t, amplitude, period, phase, mean):
        return amplitude * sin(2 * pi * t / period + phase) + mean

    return model, nights(u, 52650.35, 5, 14, 4), (0.18, exp(u(-2.8, -1)), u(-3, 3), 15.9), 0.04


@recipe
def sawtooth_star(u):
    def model(t, amplitude, frequency, epoch, mean):
        return amplitude * sin(2 * pi * frequency * (t - epoch)) + mean

    t, truth = nights(u, 2451075.3, 8, 9), (0.35, u(1.3, 3), 2452500 + u(0, 1), 17.2)
    return model, t, truth, 0.03, model(t, 0.15, 2 * truth[1], truth[2], 0) + model(t, 0.08, 3 * truth[1], truth[2], 0)


@recipe
def harmonic_star(u):
    def model(t, omega, a1, b1, a2, b2, mean):
        return a1 * sin(omega * t) + b1 * cos(omega * t) + a2 * sin(2 * omega * t) + b2 * cos(2 * omega * t) + mean

    return model, nights(u, 55000.2, 6, 20), (u(15, 45), 0.05, u(-0.05, 0.05), u(0.1, 0.3), 0.2, 13.0), 0.03


@recipe
def two_planets(u):
    def model(t, k1, p1, t1, k2, p2, t2, drift):
        return k1 * sin(2 * pi * (t - t1) / p1) + k2 * sin(2 * pi * (t - t2) / p2) + drift

    truth = (u(8, 12), u(2, 6), 2456700 + u(0, 5), u(4, 6), u(20, 90), 2456700 + u(0, 50), -31000.0)
    return model, nights(u, 2456000.6, 4, 35), truth, 1.5


@recipe
def faint_line(u):
    def model(x, height, centre, width, base):
        return height * gaussian(x, centre, width) + base

    return model, np.arange(1e5), (u(0.6, 1), u(1e4, 9e4), u(100, 300), 20.0), 1.0


@recipe
def faint_dip_on_a_slope(u):
    def model(f, depth, centre, width, level, slope):
        return level + slope * (f - 4e9) - depth * lorentzian(f, centre, width)

    return model, linspace(4e9, 5e9, 300_000), (u(0.015, 0.03), u(4.1e9, 4.9e9), u(1e5, 3e5), 1.0, 2e-10), 0.01


@recipe
def broad_bump_in_a_million(u):
    def model(t, height, centre, width, base):
        return height * gaussian(t, centre, width) + base

    return model, EPOCH + np.arange(1e6), (u(0.1, 0.15), EPOCH + u(1e5, 9e5), u(5e3, 2e4), 3.0), 1.0


@recipe
def faint_hum(u):
    def model(t, amplitude, frequency, phase, offset):
        return amplitude * sin(2 * pi * frequency * t + phase) + offset

    return model, np.arange(200_000) / 1e4, (u(0.04, 0.06), u(40, 4000), u(-3, 3), 0.3), 1.0


@recipe
def second_faint_line(u):
    def model(x, a1, c1, w1, a2, c2, w2):
        return a1 * gaussian(x, c1, w1) + a2 * gaussian(x, c2, w2)

    truth = (30.0, u(420, 480), u(2, 5), u(1.2, 2), u(520, 680), u(0.1, 0.3))
    return model, linspace(400, 700, 60_000), truth, 1.0


@recipe
def faint_star_in_an_image(u):
    def model(xy, height, x0, y0, width, sky):
        return height * gaussian(xy[0], x0, width) * gaussian(xy[1], y0, width) + sky

    mesh = np.array(np.meshgrid(np.arange(300.0), np.arange(300.0))).reshape(2, -1)
    return model, mesh, (u(2.5, 3.5), u(20, 280), u(20, 280), u(2.5, 4), 100.0), 1.0


@recipe
def drift_in_unix_time(u):
    def model(t, a, b, c):
        return a + b * t + c * t**2

    t, bend = EPOCH + np.sort(u(0, 3000, 40)), u(1e-6, 3e-6)
    return model, t, (20 + bend * t[20] ** 2, -2 * bend * t[20], bend), 0.2


@recipe
def trend_in_years(u):
    def model(year, a, b, c, d, e):
        return a + b * year + c * year**2 + d * year**3 + e * year**4

    return model, np.arange(1995.0, 2025), np.polynomial.Polynomial(u(2, 6, 5), (1995, 2025)).convert().coef, 0.1


@recipe
def seasons_on_a_cubic(u):
    def model(year, a, b, c, d, amplitude, period, phase):
        return a + b * year + c * year**2 + d * year**3 + amplitude * sin(2 * pi * year / period + phase)

    t, trend = with_gaps(u, np.arange(2000, 2020, 1 / 12), 4), np.polynomial.Polynomial([390, 21, 2, 1], (2000, 2020))
    return model, t, (*trend.convert().coef, 3.0, 1.0, u(-3, 3)), 0.3, 0.8 * sin(4 * pi * t)


@recipe
def notch_with_a_delay(u):
    def model(f, a, turn, delay, loaded, coupled, tilt, centre):
        dip = loaded / coupled * exp(1j * tilt) / (1 + 2j * loaded * (f / centre - 1))
        z = a * exp(1j * turn - 2j * pi * (f - 7.1e9) * delay) * (1 - dip)
        return np.concatenate([z.real, z.imag], axis=-1)

    truth = (u(0.01, 0.1), u(-3, 3), u(3e-8, 8e-8), u(5e4, 2e5), u(3e5, 6e5), u(-0.3, 0.3), 7.1e9 + u(-4e5, 4e5))
    return model, linspace(7.099e9, 7.101e9, 401), truth, 0.005 * truth[0]


@recipe
def gaussian_on_a_lorentzian_line(u):
    def model(x, height, centre, width, base):
        return height * gaussian(x, centre, width) + base

    x, truth = np.sort(u(6540, 6590, 150)), (u(200, 900), u(6555, 6575), u(0.7, 2), 1e4)
    return model, x, truth, 5.0, truth[0] * (lorentzian(x, *truth[1:3]) - gaussian(x, *truth[1:3])) + 0.5 * (x - 6565)


@recipe
def one_decay_for_two(u):
    def model(t, a, tau, floor):
        return a * exp(-t / tau) + floor

    t = with_gaps(u, linspace(0, 5e-8, 4096), 6)
    return model, t, (3e4, u(3e-9, 6e-9), 40.0), 50.0, 1e4 * exp(-t / 6e-10)


@recipe
def ten_doses(u):
    def model(molar, bottom, top, ic50, hill):
        return bottom + (top - bottom) / (1 + (molar / ic50) ** hill)

    return model, 1e-5 / 3.0 ** np.arange(10), (u(2e3, 5e3), u(8e4, 1e5), exp(u(-18, -15)), u(0.8, 1.5)), 3e3


@recipe
def outbreak_on_time_stamps(u):
    def model(t, total, rate, middle):
        return total / (1 + exp(-rate * (t - middle)))

    t = with_gaps(u, EPOCH + 86400.0 * np.arange(150), 5)
    return model, t, (u(1e5, 1e6), u(1e-6, 2e-6), EPOCH + u(4e6, 9e6)), 4e3, 5e3 * sin(2 * pi * t / 604800)


@recipe
def flare_between_gaps(u):
    def model(t, height, start, rise, fall, quiet):
        return height * exp(-(t - start) / fall) / (1 + exp(-(t - start).clip(-200 * abs(rise)) / rise)) + quiet

    t = with_gaps(u, 58000 + np.arange(3000) / 720, 5)
    return model, t, (u(60, 120), t[int(u(0.1, 0.7) * len(t))], u(0.002, 0.004), u(0.02, 0.04), 4.2e4), 6.0


@recipe
def chain_of_reactions(u):
    def model(t, first, second, start):
        def change(_, y):
            return -first * y[0], first * y[0] - second * y[1]

        return solve_ivp(change, (0, t[-1]), [start, 0], t_eval=t, rtol=1e-6).y[1]

    return model, np.geomspace(60, 4e4, 14), (u(5e-4, 2e-3), u(5e-5, 2e-4), u(20, 80)), 0.5


@recipe
def epidemic(u):
    def model(days, contact, recovery):
        def change(y, _):
            return -contact * y[0] * y[1] / 763, contact * y[0] * y[1] / 763 - recovery * y[1]

        return odeint(change, [762, 1], days)[:, 1]

    return model, np.arange(15.0), (u(1.4, 2), u(0.35, 0.55)), 12.0


@recipe
def enzyme_progress(u):
    def model(t, most, half):
        return solve_ivp(lambda _, s: -most * s / (half + s), (0, t[-1]), [2e-4], t_eval=t, atol=1e-10).y[0]

    return model, linspace(0, 3600, 25), (u(1e-7, 2e-7), u(4e-5, 1e-4)), 2e-6
