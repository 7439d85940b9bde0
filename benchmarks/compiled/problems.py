"""One or two problems of each kind that the CEC competitions and ESA's GTOP suite hold, written for Numba.

Those suites are C++ behind a Python call, so they cannot be used themselves. These have the same form and other data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.stats import special_ortho_group

jit = njit(error_model="numpy")
DAY = 2 * np.pi / 365.25  # in units where the Sun's gravity and the Earth's orbit are 1
KILOMETRES = 29.78  # per second, in a unit of speed
# Earth, Venus, Venus, Earth, Jupiter and Saturn, on circles: radius, phase, mass and the nearest allowed pass.
TOUR = np.array(
    [
        [1.0, 1.75, 3.0e-6, 4.5e-5],
        [0.723, 3.18, 2.45e-6, 4.25e-5],
        [0.723, 3.18, 2.45e-6, 4.25e-5],
        [1.0, 1.75, 3.0e-6, 4.5e-5],
        [5.203, 0.6, 9.55e-4, 4.0e-3],
        [9.537, 0.87, 2.86e-4, 7.3e-4],
    ]
)


class Problem(NamedTuple):
    formula: Callable  # of (x, data)
    data: tuple
    bounds: list
    budget: int = 50_000


@jit
def transfer(start, end, time):
    """Lambert's problem in the complex plane, within one turn, by bisection. Returns the velocities at both ends."""
    near, far = abs(start), abs(end)
    angle = np.angle(end / start) % (2 * np.pi)
    reach = np.sin(angle) * np.sqrt(near * far / (1 - np.cos(angle)))
    low, high, y = -20.0, 4 * np.pi**2, 0.0
    low_miss, high_miss = -1.0, 1.0
    for turn in range(12):  # and then by false position
        z = 0.5 * (low + high) if turn < 7 else (low * high_miss - high * low_miss) / (high_miss - low_miss)
        root = np.sqrt(abs(z))
        cosine, sine = (np.cos(root), np.sin(root)) if z > 0 else (np.cosh(root), np.sinh(root))
        c, s = (1 - cosine) / z, (root - sine) / (z * root)
        y = max(near + far + reach * (z * s - 1) / np.sqrt(c), 1e-12)
        miss = (y / c * np.sqrt(y / c) * s + reach * np.sqrt(y)) / time - 1
        if miss < 0:
            low, low_miss = z, miss
        else:
            high, high_miss = z, miss
    lag = reach * np.sqrt(y)
    return (end - (1 - y / near) * start) / lag, ((1 - y / far) * end - start) / lag


@jit
def mission(x, tour):
    """The fuel, in km/s, for a tour of fly-bys. x holds the day of launch and the days of each leg."""
    (planets,) = tour
    day, fuel, arriving = x[0], 0.0, 0j
    start = planets[0, 0] * np.exp(1j * (planets[0, 1] + DAY * day / planets[0, 0] ** 1.5))
    for leg in range(1, len(x)):
        day += x[leg]
        end = planets[leg, 0] * np.exp(1j * (planets[leg, 1] + DAY * day / planets[leg, 0] ** 1.5))
        leaving, reaching = transfer(start, end, DAY * x[leg])
        leaving -= 1j * start / planets[leg - 1, 0] ** 1.5
        fuel += abs(abs(leaving) - abs(arriving))
        if leg > 1:  # a turn that the planet cannot give is paid for
            most = 2 * np.arcsin(1 / (1 + planets[leg - 1, 3] * abs(arriving) ** 2 / planets[leg - 1, 2]))
            fuel += abs(arriving) * max(abs(np.angle(leaving * arriving.conjugate())) - most, 0.0)
        arriving = reaching - 1j * end / planets[leg, 0] ** 1.5
        start = end
    return KILOMETRES * (fuel + 0.1 * abs(arriving)) if fuel == fuel else 1e6


@jit
def wave(x, t):
    return x[0] * np.sin(x[1] * t + x[2] * np.sin(x[3] * t + x[4] * np.sin(x[5] * t)))


@jit
def sound(x, data):
    """Matches a frequency-modulated wave."""
    times, heard = data
    total = 0.0
    for i in range(len(times)):
        total += (wave(x, times[i]) - heard[i]) ** 2
    return total


@jit
def radar(x, _):
    """The highest side lobe of a polyphase code: a maximum of many smooth terms."""
    highest = 0.0
    for lag in range(1, len(x)):
        lobe, phase = 0j, x[:lag].sum()
        for i in range(lag, len(x)):
            lobe += complex(np.cos(phase), np.sin(phase))
            phase += x[i] - x[i - lag]
        highest = max(highest, abs(lobe))
    return highest


@jit
def dispatch(x, data):
    """The cost of power stations with valve points, and a penalty for missing the demand."""
    stations, demand = data
    cost = 0.0
    for i in range(len(x)):
        least, linear, square, valve, pitch = stations[i]
        cost += (linear + square * x[i]) * x[i] + abs(valve * np.sin(pitch * (x[i] - least)))
    return cost + 1e3 * abs(x.sum() - demand)


@jit
def basic(kind, z):
    """Rastrigin's, Rosenbrock's, Schwefel's or a bent cigar, each lowest at 0."""
    total = 0.0
    for i in range(len(z)):
        if kind == 0:
            total += (0.0512 * z[i]) ** 2 + 10 - 10 * np.cos(0.1024 * np.pi * z[i])
        elif kind == 1 and i:
            before, now = 1 + 0.02048 * z[i - 1], 1 + 0.02048 * z[i]
            total += 100 * (before**2 - now) ** 2 + (before - 1) ** 2
        elif kind == 2:
            y = 10 * z[i] + 420.9687462275036
            folded = np.copysign(500 - abs(y) % 500, y) if abs(y) > 500 else y
            total += 418.9828872724338 - folded * np.sin(np.sqrt(abs(folded))) + max(abs(y) - 500, 0) ** 2 / 1e5
        elif kind == 3:
            total += (1e6 if i else 1.0) * z[i] ** 2
    return total


@jit
def turned(x, centre, turn):
    z = np.zeros(len(x))
    for j in range(len(x)):
        for i in range(len(x)):
            z[i] += turn[j, i] * (x[j] - centre[j])
    return z


@jit
def hybrid(x, data):
    """Each share of the rotated variables goes to another function."""
    kinds, centres, turns = data
    z = turned(x, centres[0], turns[0])
    total = 0.0
    for part, kind in enumerate(kinds):
        total += basic(kind, z[len(x) * part // len(kinds) : len(x) * (part + 1) // len(kinds)])
    return total


@jit
def composition(x, data):
    """Each function rules near its own centre, and only the first is lowest."""
    kinds, centres, turns = data
    total = weights = 0.0
    for part, kind in enumerate(kinds):
        z = turned(x, centres[part], turns[part])
        square = (z * z).sum() + 1e-200
        weight = np.exp(-square / (2 * len(x) * (10.0 + 10.0 * part) ** 2)) / np.sqrt(square)
        total += weight * (basic(kind, z) + 100.0 * part)
        weights += weight
    return total / weights


def competition(formula, kinds, variables, seed):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-80, 80, (len(kinds), variables))
    turns = np.array([special_ortho_group.rvs(variables, random_state=rng) for _ in kinds])
    budget = 50_000 if variables <= 10 else 100_000
    return Problem(formula, (np.array(kinds), centres, turns), [(-100.0, 100.0)] * variables, budget)


def power_grid(count, seed):
    least, *rest = np.random.default_rng(seed).uniform([20, 7, 2e-4, 100, 0.03], [80, 9, 3e-3, 300, 0.09], (count, 5)).T
    return Problem(
        dispatch, (np.column_stack([least, *rest]), 3.3 * least.sum()), list(zip(least, 5 * least, strict=True))
    )


TIMES = 2 * np.pi * np.arange(41) / 100
PROBLEMS = {
    "space mission, 6-D": Problem(
        mission, (TOUR,), [(-1000.0, 0.0), (30.0, 400.0), (100.0, 470.0), (30.0, 400.0), (400.0, 2e3), (1e3, 6e3)]
    ),
    "FM sound, 6-D": Problem(sound, (TIMES, wave.py_func([1, 5, -1.5, 4.8, 2, 4.9], TIMES)), [(-6.4, 6.35)] * 6),
    "radar code (minimax), 16-D": Problem(radar, (0,), [(0.0, 2 * np.pi)] * 16),
    "dispatch (kinks, penalty), 13-D": power_grid(13, 1),
    "rotated Rosenbrock, 10-D": competition(hybrid, [1], 10, 2),
    "rotated Rastrigin, 10-D": competition(hybrid, [0], 10, 3),
    "rotated Schwefel, 30-D": competition(hybrid, [2], 30, 4),
    "hybrid, 10-D": competition(hybrid, [3, 0, 2], 10, 5),
    "hybrid, 30-D": competition(hybrid, [3, 1, 0, 2], 30, 6),
    "composition, 10-D": competition(composition, [2, 0, 1], 10, 7),
}
