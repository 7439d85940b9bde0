"""A fourth set of fits to data as they arrive. No rule of the search was written or tuned for any of them."""

import functools

import numpy as np
from numpy import cos, exp, geomspace, linspace, log, log10, pi, sin, sqrt
from scipy import special
from scipy.integrate import odeint, solve_ivp

from benchmarks.fits import lab_problems
from benchmarks.fits.field_problems import nights, with_gaps
from benchmarks.fits.lab_problems import EPOCH, gaussian, lorentzian

FIELD_BLIND = {}
recipe = functools.partial(lab_problems.recipe, collection=FIELD_BLIND)


@recipe
def river_rating(u):
    def model(metres, coefficient, datum, power):
        return log(coefficient * (metres - datum) ** power)

    return model, 212 + np.sort(u(0.4, 5, 24)), (u(8, 40), 212 + u(-0.3, 0.25), u(1.5, 2.4)), 0.05


@recipe
def leaf_light_response(u):
    def model(photons, efficiency, most, convexity, respiration):
        total = efficiency * photons + most
        return (total - sqrt(total**2 - 4 * convexity * efficiency * photons * most)) / (2 * convexity) - respiration

    photons = np.array([0, 25, 50, 100, 200, 400, 700, 1000, 1500, 2000.0])
    return model, photons, (u(0.04, 0.07), u(12, 30), u(0.5, 0.85), u(0.5, 2)), 0.25


@recipe
def fish_length(u):
    def model(age, longest, rate, hatching, season, winter):
        wobble = season * rate / (2 * pi) * sin(2 * pi * (age - winter))
        return longest * (1 - exp(-rate * (age - hatching) - wobble))

    return model, u(0.3, 6, 140), (u(40, 70), u(0.3, 0.6), u(-0.4, 0), u(0.5, 1), u(0, 1)), 1.2


@recipe
def well_decline(u):
    def model(year, first, decline, bend):
        return first / (1 + bend * decline * (year - 2011)) ** (1 / bend)

    year = with_gaps(u, 2011 + np.arange(110) / 12, 3)
    return model, year, (u(4e5, 9e5), u(1, 3), u(0.5, 1.4)), 8e3


@recipe
def variogram(u):
    def model(metres, nugget, sill, reach):
        share = np.minimum(metres / reach, 1)
        return nugget + sill * (1.5 * share - 0.5 * share**3)

    return model, linspace(150, 6000, 18), (u(0.02, 0.1), u(0.3, 0.6), u(1200, 4000)), 0.02


@recipe
def ocean_swell(u):
    def model(hertz, level, peak, sharpening):
        return level / hertz**5 * exp(-1.25 * (peak / hertz) ** 4) * sharpening ** gaussian(hertz, peak, 0.08 * peak)

    return model, linspace(0.03, 0.4, 75), (5e-4, u(0.07, 0.13), u(1.5, 5)), 0.4


@recipe
def wind_turbine(u):
    def model(speed, rated, middle, steepness, asymmetry):
        return rated * (1 - (1 + (speed / middle) ** steepness) ** -asymmetry)

    speed = 8 * sqrt(-log(u(0.01, 0.99, 3000)))
    return model, speed, (2.3e6, u(8.5, 11), u(4, 6), u(1.5, 3)), 7e4, -4e4 * (speed < 3.5)


@recipe
def galaxy_counts(u):
    def model(magnitude, density, knee, slope):
        brightness = 10 ** (0.4 * (knee - magnitude))
        return log10(density) + (slope + 1) * log10(brightness) - brightness / log(10)

    return model, linspace(-23.2, -16, 16), (10 ** u(-3, -2), u(-21.3, -20.3), u(-1.4, -0.9)), 0.06


@recipe
def supernova(u):
    def model(day, flux, start, rise, fall, sky):
        return sky + flux * exp(-(day - start) / fall) * special.expit((day - start) / rise)

    day = with_gaps(u, np.sort(u(60200, 60400, 70)), 2)
    return model, day, (u(2e-5, 6e-5), u(60240, 60300), u(2, 5), u(15, 40), 1e-6), 1.2e-6


@recipe
def star_with_two_modes(u):
    def model(day, mean, first, slow, lag, second, quick, lead):
        return mean + first * sin(2 * pi * slow * day + lag) + second * sin(2 * pi * quick * day + lead)

    slow = u(1.5, 3)
    return model, nights(u, 58300.3, 3, 45), (17.2, 0.2, slow, u(-3, 3), u(0.06, 0.12), slow / 0.745, u(-3, 3)), 0.03


@recipe
def pulse_dispersion(u):
    def model(place, flux, arrival, measure, width):
        return flux * gaussian(place[0], arrival + 4149 * measure / place[1] ** 2, width)

    place = np.reshape(np.meshgrid(linspace(0, 1, 200), linspace(1200, 1500, 16)), (2, -1))
    return model, place, (u(2.5, 4), u(0.05, 0.2), u(50, 200), u(0.008, 0.02)), 1.0


@recipe
def x_ray_fine_structure(u):
    def model(k, neighbours, distance, disorder, shift):
        return neighbours * k / distance**2 * exp(-2 * disorder * k**2) * sin(2 * k * distance + shift - 0.02 * k**2)

    k = sqrt(0.2625 * linspace(35, 800, 220))
    return model, k, (u(4, 12), u(1.9, 2.9), u(0.003, 0.009), u(-3, 3)), 0.25, 0.3 * sin(8.6 * k)


@recipe
def heat_capacity(u):
    def model(kelvin, electronic, lattice, anomaly, gap):
        ratio = gap / kelvin
        return electronic * kelvin + lattice * kelvin**3 + anomaly * (ratio / 2 / np.cosh(ratio / 2)) ** 2

    return model, geomspace(0.4, 12, 45), (u(5e-3, 3e-2), u(1e-4, 5e-4), u(0.2, 0.8), u(2, 7)), 3e-3


@recipe
def magnetic_beads(u):
    def model(tesla, saturation, moment, diamagnetic):
        energy = moment * tesla / (1.381e-23 * 300)
        return saturation * (1 / np.tanh(energy) - 1 / energy) + diamagnetic * tesla

    return model, linspace(-2, 2, 60) ** 3 / 4, (u(2e-7, 9e-7), 10 ** u(-19.5, -18.5), -3e-8), 6e-9


@recipe
def indentation(u):
    def model(position, stiffness, contact, offset, tilt):
        return offset + tilt * position + stiffness * np.maximum(position - contact, 0) ** 1.5

    position = linspace(11e-6, 14e-6, 900)
    return model, position, (u(1, 4), u(12e-6, 13.3e-6), 2e-9, 1e-5), 3e-11, 2e-11 * sin(position / 1.3e-7)


@recipe
def stretched_dna(u):
    def model(newtons, contour, persistence, modulus):
        return contour * (1 - 0.5 * sqrt(4.11e-21 / (newtons * persistence)) + newtons / modulus)

    return model, np.sort(u(1e-12, 3e-11, 80)), (16.4e-6, u(4e-8, 5.5e-8), u(9e-10, 1.6e-9)), 2e-8


@recipe
def spin_relaxation(u):
    def model(hertz, base, size, exchange):
        ratio = exchange / (4 * hertz)
        return base + size / exchange * (1 - np.tanh(ratio) / ratio)

    return model, geomspace(30, 1000, 12), (u(8, 15), u(8e3, 3e4), u(500, 2500)), 0.3


@recipe
def reaction_times(u):
    def model(seconds, trials, drift, threshold, delay):
        since = np.maximum(seconds - delay, 1e-9)
        return trials * threshold / sqrt(2 * pi * since**3) * exp(-((threshold - drift * since) ** 2) / (2 * since))

    return model, linspace(0.1, 1.5, 57), (50.0, u(2.5, 5), u(0.8, 1.4), u(0.15, 0.3)), 4.0


@recipe
def soil_temperature(u):
    def model(place, mean, swing, damping, warmest):
        return mean + swing * exp(-place[1] / damping) * cos(2 * pi * (place[0] - warmest) / 86400 - place[1] / damping)

    t = with_gaps(u, EPOCH + 1800 * np.arange(300.0), 3)
    place = np.reshape(np.meshgrid(t, [0.02, 0.05, 0.1, 0.2]), (2, -1))
    weather = 0.8 * sin((place[0] - EPOCH) / 1e5)
    return model, place, (288.0, u(5, 10), u(0.07, 0.14), EPOCH + u(0, 86400)), 0.2, weather


@recipe
def room_ventilation(u):
    def model(t, outdoors, excess, emptied, changes):
        return outdoors + excess * exp(-changes * np.maximum(t - emptied, 0) / 3600)

    t = with_gaps(u, EPOCH + 60 * np.arange(480.0), 2)
    return model, t, (420.0, u(600, 1400), EPOCH + u(3e3, 9e3), u(0.5, 2.5)), 15.0


@recipe
def antenna_pattern(u):
    def model(degrees, gain, pointing, aperture, floor):
        angle = aperture * sin(np.radians(degrees - pointing)) + 1e-12
        return 10 * log10(gain * (2 * special.j1(angle) / angle) ** 2 + floor)

    return model, linspace(170, 190, 201), (u(2e3, 8e3), u(178, 182), u(60, 140), 2.0), 0.5


@recipe
def cable_ripple(u):
    def model(hertz, loss, skin, ripple, delay, phase):
        return loss + skin * sqrt(hertz) + ripple * cos(4 * pi * hertz * delay + phase)

    return model, linspace(4e9, 6e9, 801), (-1.0, -4e-5, u(0.03, 0.1), u(3e-9, 4e-8), u(-3, 3)), 0.04


@recipe
def cell_sizes_as_one_lognormal(u):
    def model(microns, cells, median, spread):
        return cells / microns * gaussian(log(microns), log(median), spread)

    microns = linspace(2, 40, 128)
    return model, microns, (u(4e3, 9e3), u(10, 18), u(0.15, 0.3)), 12.0, 150 * exp(-microns / 2.5)


@recipe
def gas_plume(u):
    def model(place, strength, axis, spreading, background):
        width = spreading * place[0]
        return background + strength / width**2 * gaussian(place[1], axis, width)

    place = np.array([u(200, 900, 250), 4_512_000 + u(-300, 300, 250)])
    return model, place, (u(2e5, 6e5), 4_512_000 + u(-120, 120), u(0.08, 0.16), 1900.0), 15.0


@recipe
def strain_in_a_long_fibre(u):
    def model(metres, level, slope, height, where, width):
        return level + slope * metres + height * lorentzian(metres, where, width)

    metres = 0.25 * np.arange(200_000)
    return model, metres, (10.85e9, -20.0, u(0.8e6, 1.3e6), u(2e3, 48e3), u(8, 30)), 2e6


@recipe
def leak_in_a_million(u):
    def model(t, pressure, onset, rate):
        return pressure - rate * np.maximum(t - onset, 0)

    return model, EPOCH + 0.1 * np.arange(1_000_000), (4.1e5, EPOCH + u(3e4, 8e4), u(4e-4, 1e-3)), 150.0


@recipe
def faint_pilot_tone(u):
    def model(t, volts, hertz, phase, offset):
        return offset + volts * sin(2 * pi * hertz * t + phase)

    t = with_gaps(u, np.arange(60_000) / 48e3, 4)
    return model, t, (u(0.8e-4, 1.5e-4), u(2e3, 2e4), u(-3, 3), 1.65), 1e-3


@recipe
def tumour_under_treatment(u):
    def model(days, growth, killing, resistance):
        def slope(size, t):
            return size * (growth * (1 - size / 3000) - killing * exp(-resistance * t))

        return odeint(slope, 200.0, days)[:, 0]

    days = np.append(0, np.sort(u(2, 120, 17)))
    return model, days, (u(0.03, 0.05), u(0.08, 0.14), u(0.03, 0.06)), 8.0


@recipe
def skydiver(u):
    def model(t, height, drag):
        def slope(_, state):
            return [-state[1], 9.81 - drag * exp(-state[0] / 8500) * state[1] ** 2]

        return solve_ivp(slope, (0, t[-1]), [height, 0.0], t_eval=t, rtol=1e-6).y[0]

    return model, linspace(0, 45, 31), (u(3800, 4400), u(3e-3, 5e-3)), 5.0
