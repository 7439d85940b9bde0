"""More laboratory-style fits, written after the search's constants were fixed. Do not tune on them."""

import functools
import math

import numpy as np
from numpy import cos, exp, geomspace, linspace, log, pi, sin, sqrt
from scipy import special

from benchmarks.fits import lab_problems
from benchmarks.fits.lab_problems import EPOCH, gaussian, lorentzian

ASIDE = {}
recipe = functools.partial(lab_problems.recipe, collection=ASIDE)
BOLTZMANN = 1.380649e-23


@recipe
def ramsey_beat(u):
    def model(t, a, detuning, splitting, phase, t2, base):
        return a * exp(-((t / t2) ** 2)) * cos(2 * pi * detuning * t + phase) * cos(pi * splitting * t) + base

    return model, linspace(2e-8, 4e-6, 300), (0.02, u(5e6, 15e6), u(1e6, 3e6), u(-3, 3), u(2e-6, 4e-6), 0.93), 2e-3


@recipe
def ring_down(u):
    def model(t, volts, hertz, quality, phase):
        return volts * exp(-pi * hertz * t / quality) * sin(2 * pi * hertz * t + phase)

    return model, np.arange(2000) / 2.5e5, (u(2e-8, 9e-8), u(2e4, 4e4), u(200, 900), u(-3, 3)), 5e-9


@recipe
def quantum_oscillations(u):
    def model(tesla, amplitude, frequency, dingle, phase, ohms):
        return ohms + amplitude * exp(-dingle / tesla) * cos(2 * pi * frequency / tesla + phase)

    return model, linspace(4, 14, 500), (u(2, 6), u(30, 120), u(8, 20), u(-3, 3), 480.0), 0.04


@recipe
def daily_cycle(u):
    def model(t, swing, period, peak, slope, mean):
        return swing * cos(2 * pi * (t - peak) / period) + slope * (t - EPOCH) + mean

    return model, EPOCH + np.sort(u(0, 2e6, 400)), (u(3, 8), 86400.0, EPOCH + u(0, 8e4), 2e-6, 288.0), 1.0


@recipe
def polariser(u):
    def model(degrees, watts, axis, leak):
        return watts * cos(np.radians(degrees - axis)) ** 2 + leak

    return model, np.arange(0.0, 360, 10), (u(1e-6, 5e-6), u(10, 170), 4e-8), 5e-8


@recipe
def etalon(u):
    def model(hertz, peak, finesse, spacing, shift):
        return peak / (1 + finesse * sin(pi * (hertz - shift) / spacing) ** 2)

    return model, linspace(0, 1e10, 800), (0.8, u(20, 200), u(1e9, 2.5e9), u(1e8, 9e8)), 0.02


@recipe
def squid(u):
    def model(amps, critical, period, offset):
        return critical * np.abs(cos(pi * (amps - offset) / period))

    return model, linspace(-1e-3, 1e-3, 300), (u(1e-8, 9e-8), u(1e-4, 5e-4), u(1e-5, 9e-5)), 2e-9


@recipe
def bessel_sideband(u):
    def model(volts, power, depth, floor):
        return power * special.j1(depth * volts) ** 2 + floor

    return model, linspace(0, 12, 90), (u(1e-4, 5e-4), u(0.5, 2), 2e-6), 2e-6


@recipe
def detuned_rabi(u):
    def model(f, centre, rabi, duration, contrast):
        squared = rabi**2 + (f - centre) ** 2
        return contrast * rabi**2 / squared * sin(pi * duration * sqrt(squared)) ** 2

    x = 12.6428e9 + linspace(-1e5, 1e5, 200)
    return model, x, (12.6428e9 + u(-3e4, 3e4), u(9e3, 11e3), u(4e-5, 6e-5), 0.95), 0.03


@recipe
def fano(u):
    def model(ev, scale, asymmetry, centre, width, base):
        reduced = 2 * (ev - centre) / width
        return scale * (asymmetry + reduced) ** 2 / (1 + reduced**2) + base

    return model, linspace(59.5, 60.8, 260), (u(1e-22, 3e-22), u(-3, -1), u(59.9, 60.4), u(0.02, 0.06), 1e-22), 2e-23


@recipe
def derivative_line(u):
    def model(tesla, a, field, width, base):
        return -a * (tesla - field) / width * lorentzian(tesla, field, width) ** 2 + base

    return model, linspace(0.30, 0.38, 1024), (u(2e-7, 9e-7), u(0.31, 0.37), u(1e-4, 6e-4), 3e-5), 2e-8


@recipe
def tailing_peak(u):
    def model(minutes, area, centre, sigma, tau):
        shift = (minutes - centre) / sigma
        return area / tau * exp(0.5 * (sigma / tau) ** 2 - shift * sigma / tau + special.log_ndtr(shift - sigma / tau))

    return model, linspace(0, 20, 600), (u(1e4, 9e4), u(3, 15), u(0.04, 0.15), u(0.1, 0.4)), 400.0


@recipe
def gamma_line(u):
    def model(kev, counts, centre, width, step, base):
        return counts * gaussian(kev, centre, width) + step * special.erfc((kev - centre) / width / 2**0.5) + base

    return model, linspace(600, 720, 480), (u(300, 3000), u(630, 690), u(0.5, 1.2), 15.0, 80.0), 10.0


@recipe
def diffraction_pair(u):
    def model(angle, height, centre, gap, width, mix, base):
        def line(at):
            return mix * lorentzian(angle, at, width) + (1 - mix) * gaussian(angle, at, width / 1.177)

        return height * (line(centre) + 0.5 * line(centre + gap)) + base

    return model, linspace(68, 71, 300), (u(2e3, 9e3), u(68.6, 70), u(0.15, 0.25), u(0.03, 0.06), 0.5, 150.0), 30.0


@recipe
def overlapping_bands(u):
    def model(wavenumber, a1, c1, w1, a2, c2, w2):
        return a1 * gaussian(wavenumber, c1, w1) + a2 * lorentzian(wavenumber, c2, w2)

    truth = (u(0.2, 0.6), u(1620, 1640), u(10, 18), u(0.2, 0.6), u(1650, 1680), u(8, 16))
    return model, linspace(1750, 1550, 200), truth, 0.005


@recipe
def sextet(u):
    def model(speed, counts, depth, shift, split, width):
        lines = zip((-1, -0.579, -0.158, 0.158, 0.579, 1), (3, 2, 1, 1, 2, 3), strict=True)
        return counts - depth * sum(weight * lorentzian(speed, shift + split * at, width) for at, weight in lines)

    return model, linspace(-0.01, 0.01, 512), (2e6, 4e4, u(1e-4, 5e-4), u(4e-3, 8e-3), u(1.2e-4, 2e-4)), 1500.0


@recipe
def size_distribution(u):
    def model(metres, n1, d1, s1, n2, d2, s2):
        return n1 * gaussian(log(metres), math.log(d1), s1) + n2 * gaussian(log(metres), math.log(d2), s2)

    truth = (u(4e9, 9e9), u(1e-8, 3e-8), 0.4, u(1e9, 4e9), u(1e-7, 3e-7), 0.5)
    return model, geomspace(3e-9, 1e-6, 90), truth, 1e8


@recipe
def elliptic_beam(u):
    def model(xy, peak, x0, y0, wide, narrow, angle):
        across, up = xy[0] - x0, xy[1] - y0
        along, aside = across * cos(angle) + up * sin(angle), up * cos(angle) - across * sin(angle)
        return peak * exp(-2 * (along / wide) ** 2 - 2 * (aside / narrow) ** 2)

    xy = np.reshape(np.meshgrid(*[linspace(0, 4e-3, 25)] * 2), (2, -1))
    return model, xy, (3e3, u(1e-3, 3e-3), u(1e-3, 3e-3), u(7e-4, 1e-3), u(3e-4, 5e-4), u(0.2, 3)), 60.0


@recipe
def oral_dose(u):
    def model(seconds, scale, uptake, clearance, lag):
        since = np.maximum(seconds - lag, 0)
        return scale * (exp(-clearance * since) - exp(-uptake * since))

    truth = (u(1e-6, 5e-6), u(3e-4, 8e-4), u(2e-5, 6e-5), u(600, 1500))
    return model, geomspace(300, 86400, 24), truth, 3e-8


@recipe
def inversion_recovery(u):
    def model(t, magnetisation, efficiency, t1):
        return np.abs(magnetisation * (1 - 2 * efficiency * exp(-t / t1)))

    return model, geomspace(0.01, 8, 20), (u(1e7, 9e7), u(0.85, 1), u(0.3, 2)), 5e5


@recipe
def diffusion(u):
    def model(lag, molecules, dwell, triplet, blink):
        return (1 + triplet * exp(-lag / blink)) / molecules / (1 + lag / dwell) / sqrt(1 + lag / (25 * dwell))

    return model, geomspace(1e-7, 1, 120), (u(2, 8), u(1e-4, 2e-3), u(0.15, 0.4), u(1e-6, 5e-6)), 1e-3


@recipe
def benchmarking(u):
    def model(gates, a, fidelity, b):
        return a * fidelity**gates + b

    return model, np.unique(geomspace(1, 20000, 30).round()), (0.48, 1 - 10 ** u(-3.8, -2.5), 0.5), 0.008


@recipe
def three_nuclides(u):
    def model(seconds, a1, h1, a2, h2, a3, h3):
        return log(a1 * 0.5 ** (seconds / h1) + a2 * 0.5 ** (seconds / h2) + a3 * 0.5 ** (seconds / h3))

    return model, geomspace(5, 2e5, 70), (9e4, u(20, 40), 6e3, u(400, 900), 200.0, u(2e4, 6e4)), 0.02


@recipe
def antibunching(u):
    def model(t, level, dip, zero, fast, bunching, slow):
        return level * (1 - (dip + bunching) * exp(-np.abs(t - zero) / fast) + bunching * exp(-np.abs(t - zero) / slow))

    return model, linspace(0, 6e-7, 600), (900.0, 0.8, u(2e-7, 4e-7), u(5e-9, 12e-9), 0.4, u(5e-8, 1e-7)), 25.0


@recipe
def fermi_edge(u):
    def model(joules, counts, edge, kelvin, dark):
        return counts / (exp((joules - edge) / (BOLTZMANN * kelvin)) + 1) + dark

    return model, linspace(2.66e-18, 2.74e-18, 160), (u(1e3, 9e3), u(2.68e-18, 2.72e-18), u(30, 300), 40.0), 40.0


@recipe
def melting_curve(u):
    def model(kelvin, folded, slope, unfolded, enthalpy, midpoint):
        ratio = exp(enthalpy / 8.314 * (1 / midpoint - 1 / kelvin))
        return (folded + slope * kelvin + unfolded * ratio) / (1 + ratio)

    return model, linspace(283, 368, 86), (-40.0, 0.05, -6.0, u(2e5, 6e5), u(315, 345)), 0.25


@recipe
def knife_edge(u):
    def model(metres, watts, edge, waist, stray):
        return 0.5 * watts * special.erfc(2**0.5 * (metres - edge) / waist) + stray

    return model, linspace(0.0120, 0.0124, 80), (u(1e-3, 9e-3), u(0.0121, 0.0123), u(5e-6, 4e-5), 1e-5), 3e-5


@recipe
def bacterial_growth(u):
    def model(t, plateau, rate, lag, blank):
        return plateau * exp(-exp(rate * math.e / plateau * (lag - t) + 1)) + blank

    return model, EPOCH + linspace(0, 86400, 145), (u(0.8, 1.5), u(4e-5, 1e-4), EPOCH + u(1e4, 3e4), 0.09), 0.01


@recipe
def substrate_inhibition(u):
    def model(molar, fastest, michaelis, inhibition):
        return fastest * molar / (michaelis + molar * (1 + molar / inhibition))

    return model, geomspace(1e-7, 1e-2, 18), (u(2e-9, 9e-9), u(2e-6, 2e-5), u(3e-4, 2e-3)), 6e-11


@recipe
def hysteresis_branch(u):
    def model(field, moment, coercive, width, susceptibility):
        return moment * np.tanh((field - coercive) / width) + susceptibility * field

    return model, linspace(-8e5, 8e5, 200), (u(1e-8, 5e-8), u(2e4, 2e5), u(1e4, 6e4), -4e-14), 4e-10


@recipe
def shear_thinning(u):
    def model(rate, still, fast, time, index):
        return np.log10(fast + (still - fast) * (1 + (time * rate) ** 2) ** ((index - 1) / 2))

    return model, geomspace(1e-3, 1e5, 40), (u(100, 900), 0.05, u(0.5, 20), u(0.1, 0.4)), 0.015


@recipe
def broken_power_law(u):
    def model(hertz, flux, knee, low, high):
        return log(flux) - np.where(hertz < knee, low, high) * log(hertz / knee)

    return model, geomspace(1e8, 1e12, 45), (u(1e-27, 9e-27), 10 ** u(9, 11), u(-0.5, 0.3), u(0.8, 1.6)), 0.05


@recipe
def hopping(u):
    def model(kelvin, ohms, scale, exponent):
        return ohms * exp((scale / kelvin) ** exponent)

    truth = (u(50, 500), u(200, 2000), u(0.25, 0.5))
    return model, linspace(20, 300, 60), truth, 0.003 * model(20, *truth)


@recipe
def afterglow(u):
    def model(t, flux, burst, index):
        return flux * (t - burst) ** -index

    truth = (u(1e-9, 9e-9), EPOCH - u(50, 400), u(0.8, 1.4))
    return model, EPOCH + geomspace(1, 2e4, 60), truth, 0.01 * model(EPOCH, *truth)


@recipe
def dielectric_loss(u):
    def model(hertz, strength, tau, breadth, conductivity):
        relaxation = -np.imag(strength / (1 + (2j * pi * hertz * tau) ** breadth))
        return relaxation + conductivity / (2 * pi * 8.854e-12 * hertz)

    return model, geomspace(1, 1e7, 70), (u(3, 9), 10 ** u(-6, -3.5), u(0.6, 0.95), u(1e-10, 5e-10)), 0.02


@recipe
def microlensing(u):
    def model(day, magnitude, peak, closest, crossing):
        apart = np.hypot(closest, (day - peak) / crossing)
        return magnitude - 2.5 * np.log10((apart**2 + 2) / (apart * sqrt(apart**2 + 4)))

    return model, 2459000 + np.sort(u(0, 300, 150)), (18.4, 2459000 + u(60, 240), u(0.05, 0.4), u(8, 30)), 0.02
