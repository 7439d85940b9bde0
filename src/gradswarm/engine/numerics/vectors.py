"""Vector arithmetic that allocates nothing. Plain loops compile far faster than NumPy expressions do."""

import math

from gradswarm.engine.numerics.compiled import Floats, compiled, vectorised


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


@compiled
def median(values: Floats) -> float:
    """Sorts a few values in place. Of two middle ones it returns the higher, and 0 if there is none."""
    for i in range(1, len(values)):
        j = i
        while j > 0 and values[j - 1] > values[j]:
            values[j - 1], values[j] = values[j], values[j - 1]
            j -= 1
    return values[len(values) // 2] if len(values) else 0.0
