"""More fits to data as they arrive, written after the method was frozen."""

import functools

import numpy as np
from numpy import cos, exp, linspace, log, pi, sin, sqrt
from scipy import special
from scipy.integrate import odeint, solve_ivp

from benchmarks.fits import lab_problems
from benchmarks.fits.field_problems import nights, with_gaps
from benchmarks.fits.lab_problems import EPOCH, gaussian, lorentzian

FIELD_ASIDE = {}
recipe = functools.partial(lab_problems.recipe, collection=FIELD_ASIDE)


@recipe
def contact_binary(u):
    def model(t, depth, period, epoch, unequal, mean):
        turn = 2 * pi * (t - epoch) / period
        return mean + depth * cos(2 * turn) + unequal * cos(turn)

    return model, nights(u, 58200.3, 4, 30), (u(0.15, 0.3), u(0.25, 0.5), 58700 + u(0, 1), u(0.03, 0.06), 14.6), 0.02


@recipe
def asteroid_spin(u):
    def model(hours, amplitude, per_day, phase, mean, fading):
        return mean + fading * hours + amplitude * sin(4 * pi * per_day * hours / 24 + phase)

    hours = np.sort(24 * np.floor(u(0, 40, (6, 1))) + u(0, 5, (6, 15)), axis=None)
    return model, hours, (u(0.1, 0.3), u(2, 10), u(-3, 3), 18.0, 4e-4), 0.03


@recipe
def eccentric_orbit_as_a_circle(u):
    def model(t, sine, cosine, period, systemic):
        return systemic + sine * sin(2 * pi * (t - 2455000) / period) + cosine * cos(2 * pi * (t - 2455000) / period)

    t, truth = nights(u, 2454000.7, 6, 8), (u(30, 60), u(-40, 40), exp(u(0.5, 4)), 12500.0)
    return model, t, truth, 4.0, model(t, 9, 6, truth[2] / 2, 0)


@recipe
def tide_gauge_with_outages(u):
    def model(t, a1, p1, f1, a2, p2, f2, mean):
        return mean + a1 * cos(2 * pi * (t - EPOCH) / p1 + f1) + a2 * cos(2 * pi * (t - EPOCH) / p2 + f2)

    t = with_gaps(u, EPOCH + 360.0 * np.arange(20_000), 8)
    truth = (u(1, 2), 44714.0, u(-3, 3), u(0.3, 0.6), 43200.0, u(-3, 3), 3.1)
    return model, t, truth, 0.05, 0.15 * sin(2 * pi * t / 86164)


@recipe
def bearing_tone_in_a_million(u):
    def model(t, amplitude, omega, phase):
        return amplitude * cos(omega * t + phase)

    return model, np.arange(1e6) / 48e3, (u(0.015, 0.03), u(500, 1e5), u(-3, 3)), 1.0


@recipe
def axion_line(u):
    def model(f, excess, centre, width, gain, tilt):
        return gain * (1 + tilt * (f - 6.5e8)) * (1 + excess * lorentzian(f, centre, width))

    truth = (u(0.02, 0.04), u(6.46e8, 6.54e8), u(1500, 4000), 3e-21, 4e-9)
    return model, linspace(6.45e8, 6.55e8, 80_000), truth, 3e-23


@recipe
def small_step_in_a_long_log(u):
    def model(t, jump, moment, duration, before):
        return before + 0.5 * jump * (1 + np.tanh((t - moment) / duration))

    t = with_gaps(u, EPOCH + 10.0 * np.arange(60_000), 3)
    return model, t, (u(0.02, 0.04), EPOCH + u(1.5e5, 4.5e5), u(1e4, 3e4), 293.15), 0.1


@recipe
def ultrasound_echo(u):
    def model(t, height, arrival, width, frequency, phase):
        return height * gaussian(t, arrival, width) * cos(2 * pi * frequency * (t - arrival) + phase)

    return model, np.arange(20_000) / 1e8, (u(2.5, 4), u(3e-5, 1.8e-4), u(3e-7, 6e-7), u(4e6, 6e6), u(-3, 3)), 1.0


@recipe
def single_transit(u):
    def model(t, depth, middle, half, level):
        return level - depth / (1 + ((t - middle) / half) ** 8)

    t = with_gaps(u, 2458325 + np.arange(19_000) / 720, 2)
    return model, t, (u(6e-4, 1e-3), t[int(u(0.2, 0.8) * len(t))], u(0.05, 0.1), 1.0), 6e-4


@recipe
def diphoton_bump(u):
    def model(mass, scale, slope, events, centre, width):
        return scale * exp(-mass / slope) + events * gaussian(mass, centre, width)

    return model, np.arange(100.5, 180), (1.2e5, u(28, 36), u(250, 400), u(118, 150), u(1.5, 2.2)), 40.0


@recipe
def clock_drift(u):
    def model(mjd, offset, rate, ageing, jerk):
        return offset + rate * mjd + ageing * mjd**2 + jerk * mjd**3

    truth = np.polynomial.Polynomial(1e-7 * u(1, 5, 4), (59000, 59200)).convert().coef
    return model, np.sort(u(59000, 59200, 90)), truth, 3e-9


@recipe
def line_on_a_curved_continuum(u):
    def model(hertz, a, b, c, height, centre, width):
        return a + b * hertz + c * hertz**2 + height * gaussian(hertz, centre, width)

    continuum = np.polynomial.Polynomial([40, u(-2, 2), u(1, 3)], (1.4195e9, 1.4215e9)).convert().coef
    return model, linspace(1.4195e9, 1.4215e9, 1024), (*continuum, u(0.4, 0.8), u(1.42e9, 1.421e9), u(1e4, 3e4)), 0.2


@recipe
def moores_law(u):
    def model(year, start, doubling):
        return start * 2 ** (year / doubling)

    year, doubling = np.sort(np.floor(u(1995, 2015, 12))), u(3, 5)
    return model, year, (1e3 * 2 ** (-1995 / doubling), doubling), 600.0


@recipe
def postseismic_creep(u):
    def model(year, position, velocity, creep, days, annual, phase):
        seasonal = annual * sin(2 * pi * year + phase)
        return position + velocity * year + creep * log(1 + 365.25 * (year - 2011.19) / days) + seasonal

    year = with_gaps(u, 2011.2 + np.arange(2500) / 365.25, 10)
    truth = (-3.9e6, u(0.01, 0.03), u(0.05, 0.2), u(5, 40), 0.004, u(-3, 3))
    return model, year, truth, 0.002, 0.0015 * sin(4 * pi * year)


@recipe
def tailing_peaks_as_gaussians(u):
    def model(minutes, a1, c1, w1, a2, c2, w2, base):
        return a1 * gaussian(minutes, c1, w1) + a2 * gaussian(minutes, c2, w2) + base

    minutes, truth = linspace(0, 30, 18_000), (8e5, u(6, 12), 0.06, u(2e4, 6e4), u(15, 25), 0.09, 1200.0)
    return model, minutes, truth, 300.0, 1e5 * gaussian(minutes, truth[1] + 0.12, 0.1) + 20 * minutes


@recipe
def ten_standards(u):
    def model(picograms, bottom, top, middle, slope, asymmetry):
        return top + (bottom - top) / (1 + (picograms / middle) ** slope) ** asymmetry

    return model, 2.0 ** np.arange(2, 12), (0.05, u(2.5, 3.2), u(80, 200), u(1.1, 1.6), u(0.7, 1.3)), 0.01


@recipe
def impedance_arc(u):
    def model(hertz, series, transfer, capacity, exponent):
        z = series + transfer / (1 + transfer * capacity * (2j * pi * hertz) ** exponent)
        return np.concatenate([z.real, z.imag], axis=-1)

    truth = (u(10, 30), u(2e3, 9e3), u(1e-6, 2e-5), u(0.75, 0.95))
    return model, np.geomspace(0.1, 1e5, 43), truth, 15.0


@recipe
def edge_with_ripples(u):
    def model(electronvolts, jump, edge, width, level, slope):
        return level + slope * electronvolts + 0.5 * jump * special.erfc((edge - electronvolts) / width)

    x, edge = np.r_[np.arange(8800, 8950, 5.0), np.arange(8950, 9020, 0.5), np.arange(9020, 9400, 4.0)], u(8975, 8990)
    ripples = 0.08 * sin(2.6 * sqrt(np.maximum(x - edge, 0))) * exp(-np.abs(x - edge) / 150)
    return model, x, (u(0.8, 1.4), edge, u(3, 6), 3.0, -3e-4), 0.003, ripples


@recipe
def spot_among_scattered_probes(u):
    def model(place, height, east, north, reach, background):
        return background + height * exp(-((place[0] - east) ** 2 + (place[1] - north) ** 2) / (2 * reach**2))

    place = u([[4.3e5], [5.41e6]], [[4.4e5], [5.42e6]], (2, 1500))
    return model, place, (u(15, 30), u(4.32e5, 4.38e5), u(5.412e6, 5.418e6), u(250, 400), 48000.0), 3.0


@recipe
def two_compartments(u):
    def model(minutes, cleared, outward, inward, volume):
        def change(y, _):
            return inward * y[1] - (cleared + outward) * y[0], outward * y[0] - inward * y[1]

        return odeint(change, [500, 0], np.r_[0, minutes])[1:, 0] / volume

    return model, np.geomspace(5, 1440, 12), (u(0.004, 0.008), u(0.02, 0.04), u(0.008, 0.015), u(8, 15)), 0.3


@recipe
def radiative_cooling(u):
    def model(t, convection, radiation):
        def change(_, kelvin):
            return -convection * (kelvin - 295) - radiation * (kelvin**4 - 295**4)

        return solve_ivp(change, (0, t[-1]), [1100.0], t_eval=t, rtol=1e-5).y[0]

    return model, linspace(0, 1800, 31), (u(5e-4, 1.5e-3), u(1e-12, 4e-12)), 2.0


@recipe
def fermenter(u):
    def model(hours, fastest, half, gain):
        def change(y, _):
            growth = fastest * y[0] * y[1] / (half + y[1])
            return growth, -growth / gain

        return odeint(change, [0.1, 20], hours)

    return model, np.r_[0, np.sort(u(1, 24, 11))], (u(0.3, 0.5), u(2, 5), u(0.4, 0.55)), 0.15
