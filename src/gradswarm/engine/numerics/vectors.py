"""Vector arithmetic that allocates nothing. Plain loops compile far faster than NumPy expressions do."""

import math

from gradswarm.engine.numerics.compiled import Floats, vectorised


@vectorised
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vectorised
def distance(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += (left[i] - right[i]) * (left[i] - right[i])
    return math.sqrt(total)


@vectorised
def copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@vectorised
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@vectorised
def multiply(target: Floats, factor: float) -> None:
    for i in range(len(target)):
        target[i] *= factor


@vectorised
def add(target: Floats, factor: float, source: Floats) -> None:
    """target += factor * source"""
    for i in range(len(target)):
        target[i] += factor * source[i]
