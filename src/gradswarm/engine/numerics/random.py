"""Random numbers for compiled code, where passing in a NumPy generator would cost more than a whole tick.

The stream is SplitMix64 (Steele, Lea and Flood, 2014). Its whole state is one integer, in an array of length 1.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import compiled

Stream = NDArray[np.uint64]

GOLDEN = 0.6180339887498949  # stepping by this fills an interval evenly, however many steps are taken


def new_stream(rng: np.random.Generator) -> Stream:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@compiled
def uniform(stream: Stream) -> float:
    """On [0, 1)."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@compiled
def below(stream: Stream, count: int) -> int:
    return int(uniform(stream) * count)


@compiled
def normal(stream: Stream) -> float:
    return math.sqrt(-2.0 * math.log(1.0 - uniform(stream))) * math.cos(2.0 * math.pi * uniform(stream))


@compiled
def log_uniform(stream: Stream, low: float, high: float) -> float:
    return low * math.exp(uniform(stream) * math.log(high / low))
