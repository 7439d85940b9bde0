"""A third set of fits to data as they arrive, from fields that the other sets do not touch."""

import functools

import numpy as np
from numpy import cos, exp, geomspace, linspace, log, log10, pi, sin, sqrt
from scipy import special
from scipy.integrate import odeint, solve_ivp

from benchmarks.fits import lab_problems
from benchmarks.fits.field_problems import with_gaps
from benchmarks.fits.lab_problems import EPOCH, gaussian, lorentzian

FIELD_LATER = {}
recipe = functools.partial(lab_problems.recipe, collection=FIELD_LATER)


@recipe
def soil_retention(u):
    def model(pascals, dry, wet, alpha, n):
        return dry + (wet - dry) / (1 + (alpha * pascals) ** n) ** (1 - 1 / n)

    return model, geomspace(100, 1.5e6, 11), (u(0.03, 0.1), u(0.35, 0.5), 10 ** u(-4.3, -3.2), u(1.3, 2.6)), 0.006


@recipe
def pumping_test(u):
    def model(seconds, transmissivity, storage):
        return 0.009 / (4 * pi * transmissivity) * special.exp1(30**2 * storage / (4 * transmissivity * seconds))

    return model, np.sort(10 ** u(1, 4.7, 30)), (10 ** u(-3, -2), 10 ** u(-4.5, -3)), 0.01


@recipe
def breakthrough_curve(u):
    def model(t, mass, speed, dispersion, background):
        return background + mass / sqrt(4 * pi * dispersion * t) * exp(-((850 - speed * t) ** 2) / (4 * dispersion * t))

    t = with_gaps(u, linspace(60, 14400, 240), 3)
    return model, t, (u(2e3, 6e3), u(0.12, 0.4), u(0.5, 3), 412.0), 0.4


@recipe
def aftershocks(u):
    def model(t, productivity, delay, power):
        return productivity / (t - EPOCH + delay) ** power

    truth = (u(2e3, 9e3), u(200, 3000), u(0.9, 1.3))
    return model, EPOCH + geomspace(60, 3e6, 35), truth, 0.01 * model(EPOCH + 60, *truth)


@recipe
def yield_curve(u):
    def model(years, level, slope, hump, tau):
        loading = -np.expm1(-years / tau) * tau / years
        return level + slope * loading + hump * (loading - exp(-years / tau))

    years = np.array([1 / 12, 0.25, 0.5, 1, 2, 3, 5, 7, 10, 20, 30])
    return model, years, (u(0.03, 0.05), u(-0.03, 0.01), u(-0.04, 0.04), u(0.7, 4)), 4e-4


@recipe
def volatility_smile(u):
    def model(strike, floor, wings, skew, middle, rounding):
        away = log(strike / 4500) - middle
        return floor + wings * (skew * away + sqrt(away**2 + rounding**2))

    return model, np.arange(3000, 6001, 100.0), (0.02, u(0.1, 0.3), u(-0.8, -0.3), u(-0.05, 0.08), u(0.05, 0.2)), 5e-4


@recipe
def product_adoption(u):
    def model(year, market, innovation, imitation):
        fading = exp(-(innovation + imitation) * (year - 1994))
        return market * (1 - fading) / (1 + imitation / innovation * fading)

    return model, np.arange(1995.0, 2016), (u(4e7, 9e7), u(0.003, 0.03), u(0.25, 0.6)), 6e5


@recipe
def scaling_law(u):
    def model(sizes, floor, a, alpha, b, beta):
        return floor + a / sizes[0] ** alpha + b / sizes[1] ** beta

    sizes = np.array([10 ** u(7.5, 10.2, 60), 10 ** u(9, 11.5, 60)])
    return model, sizes, (1.7, u(300, 500), u(0.3, 0.36), u(300, 500), u(0.26, 0.3)), 0.01


@recipe
def mortality_by_age(u):
    def model(age, infant, decline, accident, senescent, rate):
        return log(infant * exp(-decline * age) + accident + senescent * exp(rate * age))

    return model, np.arange(0.0, 96), (u(3e-3, 9e-3), u(0.6, 1.5), u(2e-4, 6e-4), u(1e-5, 5e-5), u(0.085, 0.11)), 0.08


@recipe
def thermal_performance(u):
    def model(kelvin, rate, activation, inactivation, half):
        rising = rate * exp(activation / 8.617e-5 * (1 / 288 - 1 / kelvin))
        return rising / (1 + exp(inactivation / 8.617e-5 * (1 / half - 1 / kelvin)))

    return model, np.repeat(linspace(278, 320, 12), 2), (u(0.2, 0.5), u(0.5, 0.8), u(2.5, 5), u(303, 311)), 0.04


@recipe
def tight_binding(u):
    def model(molar, free, bound, kd, protein):
        total = protein + molar + kd
        return free + (bound - free) * (total - sqrt(total**2 - 4 * protein * molar)) / (2 * protein)

    return model, 2e-6 / 1.6 ** np.arange(16), (842.0, u(870, 900), 10 ** u(-8.7, -7.5), u(3e-8, 1e-7)), 0.6


@recipe
def biphasic_response(u):
    def model(log_dose, base, up, first, down, second):
        return base + up / (1 + 10 ** (first - log_dose)) - down / (1 + 10 ** (second - log_dose))

    return model, linspace(-10, -3.5, 14), (100.0, u(30, 80), u(-9, -7.5), u(100, 160), u(-6, -4.5)), 4.0


@recipe
def amplification_curve(u):
    def model(cycle, base, drift, height, middle, width, asymmetry):
        return base + drift * cycle + height / (1 + exp((middle - cycle) / width)) ** asymmetry

    return model, np.arange(1.0, 46), (4.1e5, u(-300, 300), u(1e6, 3e6), u(18, 32), u(1.3, 2.2), u(0.6, 1.6)), 6e3


@recipe
def synaptic_current(u):
    def model(t, size, onset, rise, fall, holding):
        since = np.maximum(t - onset, 0)
        return holding + size * (exp(-since / fall) - exp(-since / rise))

    t = 312.4 + np.arange(2000) / 2e4
    return model, t, (-u(2e-11, 6e-11), 312.4 + u(0.01, 0.06), u(3e-4, 1e-3), u(4e-3, 1e-2), -1.2e-10), 4e-12


@recipe
def tuning_curve(u):
    def model(degrees, base, preferred, opposite, angle, sharpness):
        along = cos(np.radians(degrees - angle))
        return base + preferred * exp(sharpness * (along - 1)) + opposite * exp(-sharpness * (along + 1))

    return model, np.repeat(np.arange(0, 360, 22.5), 3), (3.0, u(15, 40), u(3, 12), u(0, 360), u(3, 12)), 2.0


@recipe
def water_and_fat(u):
    def model(echo, water, fat, rate):
        return np.abs(water + fat * exp(-2j * pi * 434 * echo)) * exp(-rate * echo)

    return model, 1.1e-3 + 0.9e-3 * np.arange(10), (u(600, 900), u(60, 300), u(30, 200)), 6.0


@recipe
def muon_precession(u):
    def model(t, counts, asymmetry, tesla, phase, relaxation, background):
        wave = asymmetry * gaussian(t, 0, 1 / relaxation) * cos(8.516e8 * tesla * t + phase)
        return counts * exp(-t / 2.197e-6) * (1 + wave) + background

    return model, linspace(1e-7, 1e-5, 1200), (2500.0, u(0.1, 0.25), u(0.005, 0.1), u(-1, 1), u(1e5, 6e5), 30.0), 25.0


@recipe
def film_thickness(u):
    def model(nanometres, level, contrast, thickness, slope):
        index = 1.45 + 3600 / nanometres**2
        return level + slope * nanometres + contrast * cos(4 * pi * index * thickness / nanometres)

    return model, linspace(420, 950, 500), (0.3, u(0.04, 0.1), u(400, 6000), -5e-5), 0.005


@recipe
def sphere_scattering(u):
    def model(q, scale, radius, background):
        z = q * radius
        return log10(scale * (3 * (sin(z) - z * cos(z)) / z**3) ** 2 + background)

    return model, geomspace(5e7, 2.5e9, 150), (u(50, 500), u(4e-9, 15e-9), 0.02), 0.03


@recipe
def equation_of_state(u):
    def model(volume, energy, rest, modulus, derivative):
        strain = (rest / volume) ** (2 / 3) - 1
        return energy + 9 * rest * modulus / 16 * (strain**3 * derivative + strain**2 * (2 - 4 * strain))

    return model, linspace(36, 46, 11), (-15783.42, u(39, 43), u(0.4, 0.9), u(3.5, 5)), 5e-4


@recipe
def glass_viscosity(u):
    def model(kelvin, limit, fragility, divergence):
        return limit + fragility / (kelvin - divergence)

    kelvin = np.concatenate([linspace(800, 900, 6), linspace(1350, 1750, 6)])
    return model, kelvin, (u(-3.5, -2), u(3500, 5500), u(420, 560)), 0.03


@recipe
def tyre_force(u):
    def model(slip, stiffness, shape, peak, curvature):
        scaled = stiffness * slip
        return peak * sin(shape * np.arctan(scaled - curvature * (scaled - np.arctan(scaled))))

    return model, u(-0.3, 0.3, 150), (u(8, 14), u(1.3, 1.9), u(3e3, 6e3), u(-1, 0.8)), 60.0


@recipe
def battery_rest(u):
    def model(t, rest, fast, quick, slow, lasting):
        return rest - fast * exp(-(t - 86400) / quick) - slow * exp(-(t - 86400) / lasting)

    t = 86400 + np.concatenate([np.arange(60.0), np.arange(60.0, 7200, 30)])
    return model, t, (3.71, u(0.01, 0.03), u(5, 40), u(0.005, 0.02), u(400, 2000)), 2e-4, 2e-3 / sqrt(t - 86399)


@recipe
def building_energy(u):
    def model(celsius, base, heating, cold, cooling, warm):
        return base + heating * np.maximum(cold - celsius, 0) + cooling * np.maximum(celsius - warm, 0)

    return model, u(-8, 34, 365), (1800.0, u(40, 120), u(8, 15), u(60, 200), u(19, 25)), 120.0


@recipe
def passing_siren(u):
    def model(t, pitch, speed, closest, distance):
        along = speed * (t - closest)
        return pitch / (1 + speed * along / sqrt(along**2 + distance**2) / 343)

    return model, 43200 + linspace(0, 20, 90), (u(600, 1000), u(12, 35), 43200 + u(6, 14), u(8, 40)), 2.0


@recipe
def buried_dipole(u):
    def model(place, moment, east, north, depth, field):
        squared = (place[0] - east) ** 2 + (place[1] - north) ** 2
        return field + moment * (2 * depth**2 - squared) / (squared + depth**2) ** 2.5

    place = np.array([512_300 + np.repeat(np.arange(0, 40, 2.0), 40), 5_403_100 + u(0, 40, 800)])
    return model, place, (u(300, 900), 512_300 + u(8, 32), 5_403_100 + u(8, 32), u(1.5, 4), 48_650.0), 1.5


@recipe
def sun_photometer_glitch(u):
    def model(t, level, drift, dip, when, width):
        return level + drift * (t - EPOCH) - dip * lorentzian(t, when, width)

    t = with_gaps(u, EPOCH + 0.5 * np.arange(50_000), 4)
    return model, t, (1361.0, 2e-5, u(0.5, 0.8), t[int(u(0.1, 0.9) * len(t))], u(15, 60)), 1.0


@recipe
def mains_frequency(u):
    def model(t, volts, hertz, phase, third, shift):
        return volts * sin(2 * pi * hertz * t + phase) + third * sin(6 * pi * hertz * t + shift)

    t = with_gaps(u, np.arange(30_000) / 3200, 5)
    return model, t, (325.0, u(49.8, 50.2), u(-3, 3), u(3, 12), u(-3, 3)), 2.0, 4 * sin(2 * pi * 250 * t)


@recipe
def hares_and_lynxes(u):
    def model(years, birth, predation, death, conversion):
        def slope(n, _):
            return [n[0] * (birth - predation * n[1]), n[1] * (conversion * n[0] - death)]

        return odeint(slope, [30.0, 4.0], years)

    return model, np.arange(0.0, 16), (u(0.45, 0.65), u(0.022, 0.032), u(0.7, 0.9), u(0.02, 0.028)), 3.0


@recipe
def draining_tank(u):
    def model(t, outflow, inflow):
        return solve_ivp(lambda _, h: inflow - outflow * sqrt(np.abs(h)), (0, t[-1]), [2.0], t_eval=t, rtol=1e-6).y[0]

    return model, linspace(0, 5400, 19), (u(8e-4, 2e-3), u(2e-4, 6e-4)), 0.01
