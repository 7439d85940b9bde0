"""The problems that the constrained descent was developed on.

Those named g01 to g24 are from the CEC 2006 suite (Liang and others), with equalities held exactly, not to 1e-4. Those
named hs are Hock and Schittkowski's (1981). The rest are standard engineering designs.
"""

from math import exp, pi, sin, sqrt

import numpy as np

from .problem import Problem


def g01_below(x):
    a, b, c, d, e, f, g, h, i, j, k, m, _ = x.tolist()
    pairs = [2 * a + 2 * b + j + k - 10, 2 * a + 2 * c + j + m - 10, 2 * b + 2 * c + k + m - 10]
    return [*pairs, j - 8 * a, k - 8 * b, m - 8 * c, j - 2 * d - e, k - 2 * f - g, m - 2 * h - i]


def g04(x):
    a, _, c, _, e = x.tolist()
    return 5.3578547 * c * c + 0.8356891 * a * e + 37.293239 * a - 40792.141


def g04_below(x):
    a, b, c, d, e = x.tolist()
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c * c
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    return [u - 92, -u, v - 110, 90 - v, w - 25, 20 - w]


def g05_equal(x):
    a, b, c, d = x.tolist()
    return [
        1000 * (sin(-c - 0.25) + sin(-d - 0.25)) + 894.8 - a,
        1000 * (sin(c - 0.25) + sin(c - d - 0.25)) + 894.8 - b,
        1000 * (sin(d - 0.25) + sin(d - c - 0.25)) + 1294.8,
    ]


def g07(x):
    a, b, c, d, e, f, g, h, i, j = x.tolist()
    first = a * a + b * b + a * b - 14 * a - 16 * b + (c - 10) ** 2 + 4 * (d - 5) ** 2 + (e - 3) ** 2
    return first + 2 * (f - 1) ** 2 + 5 * g * g + 7 * (h - 11) ** 2 + 2 * (i - 10) ** 2 + (j - 7) ** 2 + 45


def g07_below(x):
    a, b, c, d, e, f, g, h, i, j = x.tolist()
    return [
        4 * a + 5 * b - 3 * g + 9 * h - 105,
        10 * a - 8 * b - 17 * g + 2 * h,
        -8 * a + 2 * b + 5 * i - 2 * j - 12,
        3 * (a - 2) ** 2 + 4 * (b - 3) ** 2 + 2 * c * c - 7 * d - 120,
        5 * a * a + 8 * b + (c - 6) ** 2 - 2 * d - 40,
        a * a + 2 * (b - 2) ** 2 - 2 * a * b + 14 * e - 6 * f,
        0.5 * (a - 8) ** 2 + 2 * (b - 4) ** 2 + 3 * e * e - f - 30,
        -3 * a + 6 * b + 12 * (i - 8) ** 2 - 7 * j,
    ]


def g09(x):
    a, b, c, d, e, f, g = x.tolist()
    first = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6
    return first + 7 * f * f + g**4 - 4 * f * g - 10 * f - 8 * g


def g09_below(x):
    a, b, c, d, e, f, g = x.tolist()
    return [
        2 * a * a + 3 * b**4 + c + 4 * d * d + 5 * e - 127,
        7 * a + 3 * b + 10 * c * c + d - e - 282,
        23 * a + b * b + 6 * f * f - 8 * g - 196,
        4 * a * a + b * b - 3 * a * b + 2 * c * c + 5 * f - 11 * g,
    ]


def g10_below(x):
    a, b, c, d, e, f, g, h = x.tolist()
    return [
        0.0025 * (d + f) - 1,
        0.0025 * (e + g - d) - 1,
        0.01 * (h - e) - 1,
        833.33252 * d + 100 * a - a * f - 83333.333,
        1250 * (e - d) + b * d - b * g,
        1250000 + c * e - c * h - 2500 * e,
    ]


def g13_equal(x):
    a, b, c, d, e = x.tolist()
    return [a * a + b * b + c * c + d * d + e * e - 10, b * c - 5 * d * e, a**3 + b**3 + 1]


ENERGIES = np.array([-6.089, -17.164, -34.054, -5.914, -24.721, -14.986, -24.1, -10.708, -26.662, -22.179])
ATOMS = np.array([[1, 2, 2, 0, 0, 1, 0, 0, 0, 1], [0, 0, 0, 1, 2, 1, 1, 0, 0, 0], [0, 0, 1, 0, 0, 0, 1, 1, 2, 1]])


def spring_below(x):
    wire, coil, turns = x.tolist()
    shear = (4 * coil * coil - wire * coil) / (12566 * (coil * wire**3 - wire**4) or 1e-300) + 1 / (5108 * wire * wire)
    deflection, surge = coil**3 * turns / (71785 * wire**4), 140.45 * wire / (coil * coil * turns)
    return [1 - deflection, shear - 1, 1 - surge, (wire + coil) / 1.5 - 1]


def vessel(x):
    shell, head, radius, length = (x * [0.0625, 0.0625, 1, 1]).tolist()
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius * radius
    return material + 3.1661 * shell * shell * length + 19.84 * shell * shell * radius


def vessel_below(x):
    shell, head, radius, length = x.tolist()
    volume = pi * radius * radius * length + 4 / 3 * pi * radius**3
    return [0.0193 * radius - 0.0625 * shell, 0.00954 * radius - 0.0625 * head, 1296000 - volume, length - 240]


def welded_beam_below(x):
    weld, length, height, width = x.tolist()
    arm = sqrt(length**2 / 4 + (weld + height) ** 2 / 4)
    inertia = 2 * sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    direct, twist = 6000 / (sqrt(2) * weld * length), 6000 * (14 + length / 2) * arm / inertia
    buckling = 4.013 * 30e6 * height * width**3 / 6 / 196 * (1 - height / 28 * sqrt(30 / 48))
    return [
        sqrt(direct**2 + direct * twist * length / arm + twist**2) - 13600,
        504000 / (width * height**2) - 30000,
        weld - width,
        0.10471 * weld**2 + 0.04811 * height * width * (14 + length) - 5,
        0.125 - weld,
        2.1952 / (height**3 * width) - 0.25,
        6000 - buckling,
    ]


def reducer(x):
    a, b, c, d, e, f, g = x.tolist()
    gears = 0.7854 * a * b * b * (3.3333 * c * c + 14.9334 * c - 43.0934) - 1.508 * a * (f * f + g * g)
    return gears + 7.4777 * (f**3 + g**3) + 0.7854 * (d * f * f + e * g * g)


def reducer_below(x):
    a, b, c, d, e, f, g = x.tolist()
    ratios = [
        27 / (a * b * b * c),
        397.5 / (a * b * b * c * c),
        1.93 * d**3 / (b * c * f**4),
        1.93 * e**3 / (b * c * g**4),
    ]
    ratios += [
        sqrt((745 * d / (b * c)) ** 2 + 16.9e6) / (110 * f**3),
        sqrt((745 * e / (b * c)) ** 2 + 157.5e6) / (85 * g**3),
    ]
    ratios += [b * c / 40, 5 * b / a, a / (12 * b), (1.5 * f + 1.9) / d, (1.1 * g + 1.9) / e]
    return [ratio - 1 for ratio in ratios]


_items = np.random.default_rng(1)
WEIGHTS = _items.integers(10, 60, 20)
WORTH = WEIGHTS + _items.integers(0, 30, 20)


def _best_knapsack(capacity):
    best = np.zeros(capacity + 1)
    for weight, worth in zip(WEIGHTS, WORTH, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + worth)
    return best[-1]


STANDARD = [
    Problem(
        "g01",
        -15.0,
        [(0, 1)] * 9 + [(0, 100)] * 3 + [(0, 1)],
        lambda x: 5 * x[:4] @ (1 - x[:4]) - x[4:].sum(),
        g01_below,
    ),
    Problem("g04", -30665.5387, [(78, 102), (33, 45)] + [(27, 45)] * 3, g04, g04_below),
    Problem(
        "g06",
        -6961.8139,
        [(13, 100), (0, 100)],
        lambda x: (x[0] - 10) ** 3 + (x[1] - 20) ** 3,
        lambda x: [100 - (x[0] - 5) ** 2 - (x[1] - 5) ** 2, (x[0] - 6) ** 2 + (x[1] - 5) ** 2 - 82.81],
    ),
    Problem("g07", 24.3062091, [(-10, 10)] * 10, g07, g07_below),
    Problem(
        "spring", 0.012665233, [(0.05, 2), (0.25, 1.3), (2, 15)], lambda x: (x[2] + 2) * x[1] * x[0] ** 2, spring_below
    ),
    Problem(
        "vessel", 6059.714335, [(1, 99)] * 2 + [(10, 200)] * 2, vessel, vessel_below, None, [True, True, False, False]
    ),
]
EQUALITIES = [
    Problem("g03", -1.0, [(0, 1)] * 10, lambda x: -1e5 * x.prod(), None, lambda x: x @ x - 1),
    Problem(
        "g05",
        5126.4981,
        [(0, 1200)] * 2 + [(-0.55, 0.55)] * 2,
        lambda x: 3 * x[0] + 1e-6 * x[0] ** 3 + 2 * x[1] + 2e-6 / 3 * x[1] ** 3,
        lambda x: [x[2] - x[3] - 0.55, x[3] - x[2] - 0.55],
        g05_equal,
    ),
    Problem("g11", 0.75, [(-1, 1)] * 2, lambda x: x[0] ** 2 + (x[1] - 1) ** 2, None, lambda x: x[1] - x[0] ** 2),
    Problem("g13", 0.0539498478, [(-2.3, 2.3)] * 2 + [(-3.2, 3.2)] * 3, lambda x: exp(x.prod()), None, g13_equal),
    Problem(
        "g14",
        -47.76109086,
        [(1e-6, 10)] * 10,
        lambda x: x @ (ENERGIES + np.log(x / x.sum())),
        None,
        lambda x: ATOMS @ x - [2, 1, 1],
    ),
    Problem(
        "hs71",
        17.0140173,
        [(1, 5)] * 4,
        lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        lambda x: 25 - x.prod(),
        lambda x: x @ x - 40,
    ),
]
OTHERS = [
    Problem(
        "g08",
        -0.0958250414,
        [(1e-3, 10)] * 2,
        lambda x: -(sin(2 * pi * x[0]) ** 3) * sin(2 * pi * x[1]) / (x[0] ** 3 * (x[0] + x[1])),
        lambda x: [x[0] ** 2 - x[1] + 1, 1 - x[0] + (x[1] - 4) ** 2],
    ),
    Problem("g09", 680.6300574, [(-10, 10)] * 7, g09, g09_below),
    Problem("g10", 7049.2480205, [(100, 1e4)] + [(1e3, 1e4)] * 2 + [(10, 1e3)] * 5, lambda x: x[:3].sum(), g10_below),
    Problem(
        "welded beam",
        1.7248523,
        [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)],
        lambda x: 1.10471 * x[0] ** 2 * x[1] + 0.04811 * x[2] * x[3] * (14 + x[1]),
        welded_beam_below,
    ),
    Problem(
        "speed reducer",
        2994.471066,
        [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
        reducer,
        reducer_below,
        integrality=[False, False, True, False, False, False, False],
    ),
    Problem(
        "knapsack",
        -_best_knapsack(300),
        [(0, 1)] * 20,
        lambda x: -WORTH @ x,
        lambda x: WEIGHTS @ x - 300,
        None,
        [True] * 20,
    ),
]
