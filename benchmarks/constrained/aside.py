"""Problems that check the design. Nothing is tuned on them.

Those named g are from the CEC 2006 suite, with equalities held exactly. The others have known or enumerated optima.
"""

import itertools
from math import sqrt

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from .problem import Problem


def g02(x):
    cosines = np.cos(x) ** 2
    return -abs((cosines @ cosines - 2 * cosines.prod()) / sqrt(np.arange(1, len(x) + 1) @ (x * x)))


def g18(x):
    a, b, c, d, e, f, g, h, i = x.tolist()
    return -0.5 * (a * d - b * c + c * i - e * i + e * h - f * g)


def g18_below(x):
    a, b, c, d, e, f, g, h, i = x.tolist()
    sides = [
        (c, d),
        (i, 0),
        (e, f),
        (a, b - i),
        (a - e, b - f),
        (a - g, b - h),
        (c - e, d - f),
        (c - g, d - h),
        (g, h - i),
    ]
    return [*(u * u + v * v - 1 for u, v in sides), b * c - a * d, -c * i, e * i, f * g - e * h]


def pooling_equal(x):
    a, b, c, d, e, f, g, h, i = x.tolist()
    return [a + b - c - d, 0.03 * a + 0.01 * b - i * (c + d), c + f - e, d + g - h]


def g24_below(x):
    a, b = x.tolist()
    return [b - 2 * a**4 + 8 * a**3 - 8 * a * a - 2, b - 4 * a**4 + 32 * a**3 - 88 * a * a + 96 * a - 36]


def truss_below(x):
    a, b = x.tolist()
    area = sqrt(2) * a * a + 2 * a * b
    return [2 * (sqrt(2) * a + b) / area - 2, 2 * b / area - 2, 2 / (a + sqrt(2) * b) - 2]


PAIRS = np.triu_indices(7, 1)


def packing_below(x):
    """Seven points in the unit square, no two nearer than x[0]."""
    points = x[1:].reshape(-1, 2)
    return x[0] ** 2 - ((points[PAIRS[0]] - points[PAIRS[1]]) ** 2).sum(1)


def synthesis(x):
    """Yuan and others' process synthesis (1988): three flows and four choices."""
    return ((x[3:6] - [1, 2, 1]) ** 2).sum() - np.log(x[6] + 1) + ((x[:3] - [1, 2, 3]) ** 2).sum()


def synthesis_below(x):
    a, b, c, p, q, r, s = x.tolist()
    linear = [p + q + r + a + b + c - 5, p + a - 1.2, q + b - 1.8, r + c - 2.5, s + a - 1.2]
    return [
        *linear,
        r * r + a * a + b * b + c * c - 5.5,
        q * q + b * b - 1.64,
        r * r + c * c - 4.25,
        q * q + c * c - 4.64,
    ]


def spares_problem():
    """How many of each of five parts make a system most reliable, within a cost and a weight."""
    failure = np.array([0.2, 0.15, 0.1, 0.35, 0.25])

    def unreliability(x):
        return 1 - (1 - failure**x).prod(-1)

    def below(x):
        return np.stack([(x + np.exp(x / 4)) @ [7, 7, 5, 9, 4] - 220, (x * np.exp(x / 4)) @ [7, 8, 8, 6, 9] - 330], -1)

    every = np.array(list(itertools.product(range(1, 9), repeat=5)))
    best = unreliability(every[below(every).max(1) <= 0]).min()
    return Problem("spares", best, [(1, 8)] * 5, unreliability, below, None, [True] * 5)


def production_problem():
    """A linear programme in ten whole numbers, with four resources."""
    rng = np.random.default_rng(7)
    uses, profits = rng.integers(1, 20, (4, 10)), rng.integers(10, 60, 10)
    best = milp(
        -profits,
        integrality=1,
        bounds=Bounds(0, 10),
        constraints=LinearConstraint(uses, ub=300),
        options={"mip_rel_gap": 0},
    ).fun
    return Problem(
        "production", best, [(0, 10)] * 10, lambda x: -profits @ x, lambda x: uses @ x - 300, None, [True] * 10
    )


ASIDE = [
    Problem("g02", -0.80361910, [(1e-9, 10)] * 20, g02, lambda x: [0.75 - x.prod(), x.sum() - 150]),
    Problem(
        "g15",
        961.7151721,
        [(0, 10)] * 3,
        lambda x: 1000 - x @ (x * [1, 2, 1]) - x[0] * (x[1] + x[2]),
        equal=lambda x: [x @ x - 25, x @ [8, 14, 7] - 56],
    ),
    Problem("g18", -0.8660254038, [(-10, 10)] * 8 + [(0, 20)], g18, g18_below),
    Problem(
        "g23",
        -400.0,
        [(0, 300), (0, 300), (0, 100), (0, 200), (0, 100), (0, 300), (0, 100), (0, 200), (0.01, 0.03)],
        lambda x: x @ [6, 16, 0, 0, -9, 10, 10, -15, 0],
        lambda x: [x[8] * x[2] + 0.02 * x[5] - 0.025 * x[4], x[8] * x[3] + 0.02 * x[6] - 0.015 * x[7]],
        pooling_equal,
    ),
    Problem("g24", -5.5080132716, [(0, 3), (0, 4)], lambda x: -x.sum(), g24_below),
    Problem("three-bar truss", 263.8958434, [(1e-6, 1)] * 2, lambda x: 100 * (sqrt(8) * x[0] + x[1]), truss_below),
    Problem("packing", 2 * sqrt(3) - 4, [(0, 1)] * 15, lambda x: -x[0], packing_below),
    Problem(
        "synthesis", 4.579582, [(0, 3)] * 3 + [(0, 1)] * 4, synthesis, synthesis_below, None, [False] * 3 + [True] * 4
    ),
    spares_problem(),
    production_problem(),
]
