"""Test functions with a minimum of known value, in four suites. Each seed shifts the box or the start."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import cocoex
import numpy as np


class Problem(NamedTuple):
    """`height` is the value above the minimum, as a share of that at the start, or at a typical point of the box."""

    height: Callable[[np.ndarray], float]
    x0: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def _decay(x, t=np.linspace(0, 5, 25)):  # noqa: B008
    return np.sum((x[0] * np.exp(-x[1] * t) + x[2] * np.exp(-x[3] * t) - 2 * np.exp(-0.4 * t) - np.exp(-3 * t)) ** 2)


def _peak(x, t=np.linspace(400, 600, 30)):  # noqa: B008
    shape = x[0] * np.exp(-0.5 * ((t - x[1]) / x[2]) ** 2) + x[3]
    return np.sum((shape - 0.02 * np.exp(-0.5 * ((t - 510) / 20) ** 2) - 0.003) ** 2)


def _logistic(x, t=np.arange(12.0)):  # noqa: B008
    return np.sum((x[0] / (1 + np.exp(np.minimum(-x[1] * (t - x[2]), 300))) - 900 / (1 + np.exp(-0.7 * (t - 6)))) ** 2)


def _wood(x):
    valleys = 100 * (x[1] - x[0] ** 2) ** 2 + 90 * (x[3] - x[2] ** 2) ** 2 + (1 - x[0]) ** 2 + (1 - x[2]) ** 2
    return valleys + 10 * (x[1] + x[3] - 2) ** 2 + 0.1 * (x[1] - x[3]) ** 2


def _turned(function, n):
    turn = np.linalg.qr(np.random.default_rng(n).normal(size=(n, n)))[0]
    return lambda x: function(turn @ (x - 0.5))


def _rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def _zakharov(x):
    moment = 0.5 * np.arange(1, len(x) + 1) @ (x - 0.5)
    return np.sum((x - 0.5) ** 2) + moment**2 + moment**4


# The function, whose minimum is 0; a start; and bounds, if any.
ONE_MINIMUM = {
    "Rosenbrock 2": (_rosenbrock, [-1.2, 1], None),
    "Rosenbrock 6": (_rosenbrock, [0.3] * 6, None),
    "Beale 2": (lambda x: np.sum(([1.5, 2.25, 2.625] - x[0] * (1 - x[1] ** np.arange(1, 4))) ** 2), [1, 1], None),
    "Wood 4": (_wood, [2, 0.5, 2, 0.5], None),
    "Zakharov 5": (_zakharov, [1] * 5, None),
    "Trid 8": (lambda x: np.sum((x - 1) ** 2) - x[1:] @ x[:-1] + 112, [5] * 8, (-64, 64)),
    "two decays 4": (_decay, [1, 1, 2, 2], (0, 10)),
    "peak 4": (_peak, [0.01, 490, 30, 0.001], None),
    "logistic 3": (_logistic, [500, 1, 4], None),
    "ellipsoid 10": (_turned(lambda z: np.logspace(0, 4, 10) @ z**2, 10), [2] * 10, None),
    "powers 6": (_turned(lambda z: np.sum(abs(z) ** np.linspace(2, 6, 6)), 6), [1.5] * 6, None),
    "cosh 12": (_turned(lambda z: np.logspace(0, 1.5, 12) @ (np.cosh(z) - 1), 12), [1.5] * 12, (-2, 3)),
    "soft cone 7": (_turned(lambda z: np.sum(np.sqrt(1 + 9 * z**2) - 1), 7), [3] * 7, None),
    "exponentials 9": (_turned(lambda z: np.arange(1, 10) @ (np.exp(z) - z - 1), 9), [1.3] * 9, None),
    "on bounds 8": (lambda x: np.sum((x[:4] - x[4:] - 0.5) ** 2) + np.sum(x[4:] * (1 + x[:4])), [1.5] * 8, (0, 3)),
}

_HARTMANN = (
    np.array([1.0, 1.2, 3.0, 3.2]),
    np.array([[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14],
              [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]),
    1e-4 * np.array([[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991],
                     [2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]]),
)  # fmt: skip


def _hartmann(x):
    depths, widths, centres = _HARTMANN
    return 3.32237 - depths @ np.exp(-np.sum(widths * (x - centres) ** 2, axis=1))


def _shekel(x):
    centres = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])
    return 10.1532 - np.sum(1 / (np.sum((x - centres) ** 2, axis=1) + np.array([0.1, 0.2, 0.2, 0.4, 0.4])))


def _rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def _ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def _griewank(x):
    return 1 + x @ x / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def _levy(x):
    w = x / 4
    inner = np.sum(w[:-1] ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + inner + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def _tang(x):
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2 + 39.166166 * len(x)


def _schwefel(x):
    return 418.9829 * len(x) - x @ np.sin(np.sqrt(abs(x)))


def _michalewicz(x):
    return 4.687658 - np.sum(np.sin(x) * np.sin(np.arange(1, 6) * x**2 / np.pi) ** 20)


def _wells(n):
    """Twelve Gaussian wells of unlike widths and depths, of which the deepest counts."""
    rng = np.random.default_rng(n)
    centres = rng.uniform(0.1, 0.9, (12, n))
    widths = np.sqrt(n) * rng.uniform(0.06, 0.14, 12)
    depths = np.r_[1.0, rng.uniform(0.3, 0.85, 11)]
    return lambda x: 1 - np.max(depths * np.exp(-0.5 * np.sum((x - centres) ** 2, axis=1) / widths**2))


# The function, whose minimum is 0; its variables; its box; and the share of the box by which a seed may shift it.
MANY_MINIMA = {
    "Rastrigin 2": (_rastrigin, 2, (-5, 5), 0.3),
    "Rastrigin 5, turned": (_turned(_rastrigin, 5), 5, (-5, 5), 0.3),
    "Ackley 3": (_ackley, 3, (-20, 20), 0.3),
    "Ackley 8": (_ackley, 8, (-20, 20), 0.3),
    "Griewank 4": (_griewank, 4, (-50, 50), 0.3),
    "Levy 4": (_levy, 4, (-10, 10), 0.3),
    "Levy 10": (_levy, 10, (-10, 10), 0.3),
    "Styblinski-Tang 3": (_tang, 3, (-5, 5), 0.05),
    "Styblinski-Tang 7": (_tang, 7, (-5, 5), 0.05),
    "Schwefel 2": (_schwefel, 2, (-480, 480), 0.02),
    "Michalewicz 5": (_michalewicz, 5, (0, np.pi), 0.02),
    "Hartmann 6": (_hartmann, 6, (0, 1), 0.1),
    "Shekel 4": (_shekel, 4, (0, 10), 0.1),
    "wells 2": (_wells(2), 2, (0, 1), 0.05),
    "wells 5": (_wells(5), 5, (0, 1), 0.05),
}


def _camel(x):
    return 1.0316285 + (4 - 2.1 * x[0] ** 2 + x[0] ** 4 / 3) * x[0] ** 2 + x[0] * x[1] + 4 * (x[1] ** 4 - x[1] ** 2)


def _shubert(x, k=np.arange(1, 6)):  # noqa: B008
    return 186.7309 + np.prod(np.cos(np.outer(x, k + 1) + k) @ k)


def _schaffer(x):
    radii = np.hypot(x[:-1], x[1:])
    return np.mean(np.sqrt(radii) * (1 + np.sin(50 * radii**0.2) ** 2)) ** 2


def _tone(x, t=np.linspace(0, 4, 40)):  # noqa: B008
    return np.sum((x[0] * np.sin(x[1] * t + x[2]) - 3 * np.sin(6 * t + 4)) ** 2)


def _lunacek(x):
    return min(x @ x, len(x) + 0.7 * np.sum((x + 4) ** 2)) + 2 * np.sum(1 - np.cos(np.pi * x))


def _fletcher_powell(n):
    sines, cosines, (best, *_) = np.random.default_rng(n).uniform(-2, 2, (3, n, n))
    return lambda x: np.sum((sines @ (np.sin(x) - np.sin(best)) + cosines @ (np.cos(x) - np.cos(best))) ** 2)


def _cosine_mixture(x):
    return np.sum(x**2 + 0.1 - 0.1 * np.cos(5 * np.pi * x))


# More of the same.
MANY_MORE = {
    "camel 2": (_camel, 2, (-2, 2), 0.2),
    "Shubert 2": (_shubert, 2, (-3, 3), 0.1),
    "drop wave 2": (lambda x: 1 - (1 + np.cos(12 * np.sqrt(x @ x))) / (2 + x @ x / 2), 2, (-3, 3), 0.3),
    "Schaffer 3": (_schaffer, 3, (-10, 10), 0.3),
    "tone 3": (_tone, 3, (0.5, 10), 0.04),
    "Alpine 4": (lambda x: 2.8081312**4 - np.prod(np.sqrt(x) * np.sin(x)), 4, (0.5, 10), 0.04),
    "Lunacek 4": (_lunacek, 4, (-7, 3), 0.1),
    "Salomon 5": (lambda x: 1 - np.cos(2 * np.pi * np.sqrt(x @ x)) + 0.1 * np.sqrt(x @ x), 5, (-20, 20), 0.3),
    "Fletcher-Powell 6": (_fletcher_powell(6), 6, (-np.pi, np.pi), 0.1),
    "cosine mixture 7, turned": (_turned(_cosine_mixture, 7), 7, (-0.5, 1.5), 0.3),
    "wells 8": (_wells(8), 8, (0, 1), 0.05),
    "cosine mixture 10": (_cosine_mixture, 10, (-1, 1), 0.3),
}


# All of BBOB's functions with many minima, by number and variables. Nothing was tuned on them.
BBOB = {f"f{number} in {n}": (number, n) for number, n in zip((3, 4, *range(15, 25)), itertools.cycle((2, 3, 5, 10)))}


def _boxed(name: str, seed: int) -> tuple:
    if name not in BBOB:
        return (MANY_MINIMA | MANY_MORE)[name]
    bare = cocoex.BareProblem("bbob", *BBOB[name], 1 + seed)
    return lambda x: bare(x) - bare.best_value(), BBOB[name][1], (-5, 5), 0.0


def make(name: str, seed: int) -> Problem:
    rng = np.random.default_rng([seed, 1])
    if name in ONE_MINIMUM:
        function, start, bounds = ONE_MINIMUM[name]
        x0 = np.array(start, float) * rng.uniform(0.95, 1.05, len(start))
        lower, upper = np.multiply.outer(bounds or (-np.inf, np.inf), np.ones(len(x0)))
        unit = function(x0)
    else:
        function, n, (low, high), share = _boxed(name, seed)
        lower, upper = np.add.outer([low, high], share * (high - low) * rng.uniform(-1, 1, n))
        x0 = rng.uniform(lower, upper)
        unit = np.median([function(x) for x in rng.uniform(lower, upper, (200, n))])
    return Problem(lambda x: min(float(function(x)) / unit, 1e50), x0, lower, upper)
