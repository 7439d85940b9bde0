"""The paper's test functions, with their gradients. Each has a global minimum of 0.

They take points along the last axis, so that one call serves a whole batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def sinc(x):
    """1 - Sa(x), where Sa(x) = sin(x) / x."""
    sa = np.sinc(x / np.pi)
    return 1 - sa[..., 0], (sa - np.cos(x)) / np.where(x == 0, 1, x)


def cubic(x):
    inner = x**3 - x - 4080
    return inner[..., 0] ** 2, 2 * inner * (3 * x**2 - 1)


def griewank(x):
    roots = np.sqrt(np.arange(1, x.shape[-1] + 1))
    product = np.cos(x / roots).prod(axis=-1, keepdims=True)
    return 1 + (x**2).sum(axis=-1) / 4000 - product[..., 0], x / 2000 + product * np.tan(x / roots) / roots


def ackley(x):
    radius = np.sqrt((x**2).mean(axis=-1, keepdims=True))
    funnel, ripple = 20 * np.exp(-0.2 * radius), np.exp(np.cos(2 * np.pi * x).mean(axis=-1, keepdims=True))
    gradient = 0.2 * funnel * x / np.where(radius == 0, 1, radius) + 2 * np.pi * ripple * np.sin(2 * np.pi * x)
    return (20 + np.e - funnel - ripple)[..., 0], gradient / x.shape[-1]


class Case(NamedTuple):
    name: str
    function: Callable
    start: tuple[float, ...]
    close: float  # a value below this is close to the global minimum


SINC = Case("1 - Sa(x) from 5.5", sinc, (5.5,), 0.5)
CUBIC = Case("Cubic from 3", cubic, (3.0,), 1e5)
GRIEWANK = Case("Griewank from 22", griewank, (22.0,), 0.005)
GRIEWANK_2D = Case("Griewank from (22, 22)", griewank, (22.0, 22.0), 0.005)
ACKLEY = Case("Ackley from (9, 9)", ackley, (9.0, 9.0), 2.0)
CASES = (SINC, CUBIC, GRIEWANK, GRIEWANK_2D, ACKLEY)
