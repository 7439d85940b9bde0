"""Noisy laboratory-style fits in real units. The search's constants were chosen on these and on NIST's.

Each recipe takes `u(low, high)`, a uniform draw, and returns the model, x, the true parameters and the noise. So
every seed is another experiment, and not merely other noise.
"""

import inspect
import math
import warnings

import numpy as np
from numpy import cos, exp, linspace, pi, sin
from scipy import optimize, special

from benchmarks.fits.problem import Problem

DESIGN = {}
EPOCH = 1.7e9  # a Unix time stamp


def recipe(function, collection=DESIGN):
    collection[function.__name__] = function
    return function


def draw(recipe, seed):
    """A fit is right if it is as good as SciPy's descent from the true parameters, or within 0.05 variances of it."""
    rng = np.random.default_rng([seed, *recipe.__name__.encode()])
    model, x, truth, noise, *unmodelled = recipe(rng.uniform)
    y = model(x, *truth) + sum(unmodelled)
    y, truth = y + noise * rng.standard_normal(y.shape), np.array(truth, float)
    units = np.array([_unit_of(i, model, x, truth, noise) for i in range(len(truth))])
    with warnings.catch_warnings(action="ignore"):
        best = optimize.least_squares(
            lambda z: np.ravel(model(x, *(truth + units * (z - 1))) - y) / noise, truth**0, diff_step=0.01
        )
    return Problem(recipe.__name__, model, x, y, truth, (2 * best.cost + 0.05) * noise**2)


def _unit_of(i, model, x, truth, noise):
    """A change of parameter i that moves the curve by a few times the noise, so that SciPy's differences work."""
    for unit in abs(truth[i]) * np.geomspace(1e-13, 0.1, 25):
        if np.linalg.norm(model(x, *(truth + unit * np.eye(len(truth))[i])) - model(x, *truth)) > noise:
            break
    return unit


def gaussian(x, centre, width):
    return exp(-0.5 * ((x - centre) / width) ** 2)


def lorentzian(x, centre, width):
    return 1 / (1 + ((x - centre) / width) ** 2)


@recipe
def rabi(u):
    def model(t, amplitude, frequency, phase, decay, offset):
        return amplitude * exp(-t / decay) * cos(2 * pi * frequency * t + phase) + offset

    return model, linspace(0, 2e-6, 201), (u(0.3, 0.5), u(2e6, 3e7), u(-3, 3), u(5e-7, 3e-6), 0.5), 0.03


@recipe
def lock_in(u):
    def model(t, amplitude, omega, phase, offset):
        return amplitude * sin(omega * t + phase) + offset

    return model, linspace(0.2, 1.2, 1000), (u(2e-9, 5e-9), u(300, 2500), u(-3, 3), 1.3e-3), 3e-9


@recipe
def beat(u):
    def model(t, a1, f1, p1, a2, f2, p2):
        return a1 * sin(2 * pi * f1 * t + p1) + a2 * sin(2 * pi * f2 * t + p2)

    return model, linspace(0, 0.1, 500), (1.0, u(400, 440), u(-3, 3), u(0.2, 0.8), u(450, 520), u(-3, 3)), 0.2


@recipe
def tide(u):
    def model(t, amplitude, period, phase, mean):
        return amplitude * sin(2 * pi * t / period + phase) + mean

    return model, EPOCH + 1800.0 * np.arange(400), (u(1, 2), u(4e4, 5e4), u(-3, 3), 5.0), 0.2


@recipe
def variable_star(u):
    def model(t, amplitude, period, phase, magnitude):
        return amplitude * sin(2 * pi * t / period + phase) + magnitude

    return model, np.sort(u(0, 400, 120)), (u(0.2, 0.4), u(0.6, 9), u(-3, 3), 14.2), 0.05


@recipe
def mixed_units(u):
    def model(nanoseconds, amplitude, megahertz, phase, offset):
        return amplitude * cos(2 * pi * megahertz * nanoseconds * 1e-3 + phase) + offset

    return model, linspace(0, 800, 200), (u(20, 60), u(10, 90), u(-3, 3), 900.0), 8.0


@recipe
def chirp(u):
    def model(t, amplitude, frequency, sweep, phase):
        return amplitude * sin(2 * pi * (frequency + sweep * t) * t + phase)

    return model, linspace(0, 1e-3, 400), (u(1, 3), u(1e4, 3e4), u(2e6, 1e7), u(-3, 3)), 0.3


@recipe
def resonator(u):
    def model(f, depth, centre, width, level):
        return level - depth * lorentzian(f, centre, width)

    return model, linspace(7.1e9, 7.2e9, 1001), (u(2e-7, 5e-7), u(7.11e9, 7.19e9), u(1e5, 5e5), 1e-6), 2e-8


@recipe
def event(u):
    def model(t, height, when, width, base):
        return height * gaussian(t, when, width) + base

    return model, EPOCH + linspace(0, 3600, 600), (u(2, 5), EPOCH + u(300, 3300), u(8, 90), 101325.0), 0.3


@recipe
def three_lines(u):
    def model(x, a1, c1, w1, a2, c2, w2, a3, c3, w3, slope, base):
        peaks = a1 * gaussian(x, c1, w1) + a2 * gaussian(x, c2, w2) + a3 * gaussian(x, c3, w3)
        return peaks + slope * x + base

    peaks = [value for low in (420, 510, 600) for value in (u(200, 2000), u(low, low + 70) * 1e-9, u(2e-9, 9e-9))]
    return model, linspace(400e-9, 700e-9, 500), (*peaks, 3e8, 100.0), 25.0


@recipe
def doublet(u):
    def model(f, contrast, centre, splitting, width, counts):
        return counts * (
            1 - contrast * (lorentzian(f, centre - splitting, width) + lorentzian(f, centre + splitting, width))
        )

    return model, linspace(2.7e9, 3.05e9, 300), (u(0.01, 0.03), 2.87e9, u(1e7, 1e8), u(3e6, 8e6), 2e5), 400.0


@recipe
def voigt(u):
    def model(energy, area, centre, sigma, gamma, base):
        return area * special.voigt_profile(energy - centre, sigma, gamma) + base

    return model, linspace(278, 295, 170), (u(3e3, 9e3), u(283, 289), u(0.3, 0.6), u(0.2, 0.5), 800.0), 30.0


@recipe
def spot(u):
    def model(xy, height, x0, y0, width, base):
        return height * gaussian(xy[0], x0, width) * gaussian(xy[1], y0, width) + base

    xy = np.reshape(np.meshgrid(*[6.5e-6 * np.arange(24)] * 2), (2, -1))
    return model, xy, (u(200, 900), u(2e-5, 13e-5), u(2e-5, 13e-5), u(6e-6, 15e-6), 100.0), 15.0


@recipe
def lifetimes(u):
    def model(t, a1, tau1, a2, tau2, dark):
        return a1 * exp(-t / tau1) + a2 * exp(-t / tau2) + dark

    return model, linspace(0, 5e-8, 256), (u(3e3, 9e3), u(4e-10, 2e-9), u(500, 3e3), u(5e-9, 15e-9), 20.0), 15.0


@recipe
def cooling(u):
    def model(t, drop, tau, room):
        return drop * exp(-(t - EPOCH) / tau) + room

    return model, EPOCH + linspace(0, 7200, 120), (u(0.01, 0.05), u(400, 3000), 293.15), 5e-4


@recipe
def stretched(u):
    def model(t, amplitude, tau, beta):
        return amplitude * exp(-((t / tau) ** beta))

    return model, np.geomspace(1e-7, 1e-1, 60), (u(0.5, 1), 10 ** u(-5, -2), u(0.4, 0.9)), 0.01


@recipe
def dose_response(u):
    def model(dose, bottom, top, ec50, hill):
        return bottom + (top - bottom) / (1 + (ec50 / dose) ** hill)

    return model, np.repeat(np.geomspace(1e-11, 1e-4, 12), 3), (2e3, u(2e4, 6e4), 10 ** u(-9, -6), u(0.7, 2)), 900.0


@recipe
def transition(u):
    def model(temperature, resistance, critical, width):
        return resistance * 0.5 * (1 + np.tanh((temperature - critical) / width))

    return model, linspace(77, 110, 330), (u(1e-3, 5e-3), u(85, 95), u(0.1, 0.6)), 5e-5


@recipe
def diode(u):
    def model(volts, saturation, ideality):
        return saturation * (exp(volts / (ideality * 0.02585)) - 1)

    truth = (10 ** u(-14, -10), u(1.1, 1.9))
    return model, linspace(0.3, 0.7, 40), truth, 0.005 * model(0.7, *truth)


@recipe
def arrhenius(u):
    def model(temperature, prefactor, joules):
        return prefactor * exp(-joules / (1.380649e-23 * temperature))

    truth = (10 ** u(9, 13), u(6e-20, 1.5e-19))
    return model, linspace(290, 350, 13), truth, 0.01 * model(350, *truth)


@recipe
def critical_power(u):
    def model(temperature, amplitude, critical, exponent):
        return amplitude * (critical - temperature) ** exponent

    return model, linspace(560, 625, 50), (u(1e4, 9e4), u(626, 632), u(0.3, 0.5)), 300.0


@recipe
def noise_floor(u):
    def model(f, amplitude, exponent, floor):
        return amplitude * f**-exponent + floor

    return model, np.geomspace(1e3, 1e7, 80), (u(1e-14, 9e-14), u(0.8, 1.2), 3e-18), 3e-19


@recipe
def step_response(u):
    def model(t, gain, delay, omega, damping):
        if not 0 < damping < 1:
            raise ValueError("the system must be underdamped")
        since, root = np.maximum(t - delay, 0), math.sqrt(1 - damping**2)
        return gain * (1 - exp(-damping * omega * since) * sin(omega * root * since + math.acos(damping)) / root)

    return model, linspace(0, 5e-3, 250), (3.3, u(3e-4, 1e-3), u(5e3, 2e4), u(0.05, 0.4)), 0.05


@recipe
def low_pass(u):
    def model(f, gain, resonance, quality):
        return 20 * math.log10(gain) - 10 * np.log10((1 - (f / resonance) ** 2) ** 2 + (f / resonance / quality) ** 2)

    return model, np.geomspace(1e3, 1e8, 100), (u(2, 50), 10 ** u(4.5, 7), u(0.7, 12)), 0.3


@recipe
def planck(u):
    def model(metres, scale, kelvin):
        return scale / metres**5 / np.expm1(1.438777e-2 / (metres * kelvin))

    truth = (10 ** u(-30, -25), u(2500, 7000))
    return model, linspace(3e-7, 2e-6, 120), truth, 0.02 * model(7e-7, *truth)


@recipe
def series_circuit(u):
    def model(f, ohms, henries, farads):
        return 1 / np.sqrt(ohms**2 + (2 * pi * f * henries - 1 / (2 * pi * f * farads)) ** 2)

    return model, linspace(1e6, 2e7, 300), (u(2, 8), u(2e-6, 9e-6), u(5e-11, 3e-10)), 2e-3


@recipe
def fringes(u):
    def model(x, peak, centre, slit, spacing, dark):
        return (
            peak * np.sinc(slit * (x - centre) / 6.33e-7) ** 2 * cos(pi * spacing * (x - centre) / 6.33e-7) ** 2 + dark
        )

    return model, linspace(-0.02, 0.02, 500), (200.0, u(-3e-3, 3e-3), u(4e-5, 8e-5), u(2.5e-4, 6e-4), 12.0), 4.0


@recipe
def wave_packet(u):
    def model(t, amplitude, arrival, width, frequency, phase):
        return amplitude * gaussian(t, arrival, width) * cos(2 * pi * frequency * (t - arrival) + phase)

    return model, linspace(4e-5, 6e-5, 800), (0.02, u(4.4e-5, 5.6e-5), u(3e-7, 1e-6), u(2e6, 6e6), u(-3, 3)), 2e-3


@recipe
def cavity(u):
    def model(f, level, centre, loaded, coupling, tilt):
        return level * np.abs(1 - loaded / coupling * exp(1j * tilt) / (1 + 2j * loaded * (f / centre - 1)))

    loaded = u(3e4, 1e5)
    return (
        model,
        linspace(5.999e9, 6.001e9, 401),
        (0.03, 6e9 + u(-5e5, 5e5), loaded, loaded * u(1.2, 2), u(-0.5, 0.5)),
        3e-4,
    )


@recipe
def transit(u):
    def model(day, flux, depth, middle, half, edge):
        return flux * (1 - depth * special.expit((half - np.abs(day - middle)) / edge))

    return model, 2459000 + linspace(0, 1, 400), (4e4, 0.01, 2459000 + u(0.2, 0.8), u(0.03, 0.08), 0.004), 60.0


@recipe
def two_steps(u):
    def model(kelvin, mass, loss1, onset1, width1, loss2, onset2, width2):
        return (
            mass - loss1 * special.expit((kelvin - onset1) / width1) - loss2 * special.expit((kelvin - onset2) / width2)
        )

    return model, linspace(300, 1100, 200), (2e-5, 1e-6, u(370, 500), u(5, 15), 7e-6, u(600, 950), u(10, 30)), 4e-8


@recipe
def ground_state(u):
    def model(metres, depth, stiffness, bond):
        return depth * ((1 - exp(-stiffness * (metres - bond))) ** 2 - 1)

    return model, linspace(0.9e-10, 4e-10, 40), (u(4e-19, 8e-19), u(1.5e10, 2.5e10), u(1.1e-10, 1.4e-10)), 5e-21


@recipe
def orbit(u):
    def model(day, speed, period, phase, overtone, shift, drift):
        return speed * sin(2 * pi * day / period + phase) + overtone * sin(4 * pi * day / period + shift) + drift

    return model, 55000 + np.sort(u(0, 900, 80)), (50.0, u(3, 40), u(-3, 3), u(8, 20), u(-3, 3), -2.1e4), 4.0


@recipe
def growth(u):
    def model(year, capacity, start, rate):
        return capacity / (1 + (capacity / start - 1) * exp(-rate * (year - 1900)))

    return model, np.arange(1900.0, 2021, 5), (u(2e8, 9e8), u(1e6, 2e7), u(0.04, 0.08)), 3e6


@recipe
def drifting_tone(u):
    def model(t, jump, tau, amplitude, frequency, phase):
        return jump * exp(-t / tau) + amplitude * sin(2 * pi * frequency * t + phase)

    return model, np.arange(600.0), (500.0, u(50, 300), u(0.5, 2), u(0.05, 0.45), u(-3, 3)), 0.5


@recipe
def five_lines(u):
    def model(shift, *p):
        return p[-1] + sum(a * lorentzian(shift, c, w) for a, c, w in zip(p[:-1:3], p[1::3], p[2::3], strict=True))

    model.__signature__ = inspect.signature(lambda x, a1, c1, w1, a2, c2, w2, a3, c3, w3, a4, c4, w4, a5, c5, w5, b: 0)
    peaks = [value for low in range(300, 1700, 280) for value in (u(100, 900), u(low, low + 250), u(4, 20))]
    return model, linspace(200, 1800, 600), (*peaks, 150.0), 12.0
