"""Kinds of error. Each turns a true height into what the solver sees, and says what height counts as solved."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Kind(NamedTuple):
    spoil: Callable[[np.ndarray, float, np.random.Generator], float]
    solved: float


def _fixed_normal(x: np.ndarray) -> float:
    """Nearly normal, and always the same at the same point."""
    return (sum(zlib.crc32(x.tobytes()).to_bytes(4)) - 510) / 148


def _jumps(x: np.ndarray) -> float:
    """Smooth between jumps, as where an adaptive solver changes its number of steps."""
    return float(np.mean(np.log(abs(x) + 1) @ np.geomspace(3e3, 3e4, 3 * len(x)).reshape(-1, 3) % 1.0) - 0.5) * 6


KINDS = {
    "exact": Kind(lambda x, height, rng: height, 1e-6),
    "solver": Kind(lambda x, height, rng: height + 1e-7 * _fixed_normal(x), 1e-6),
    "jumps": Kind(lambda x, height, rng: height + 3e-5 * _jumps(x), 1e-4),
    "printed": Kind(lambda x, height, rng: float(f"{1 + height:.5g}") - 1, 2e-4),
    "random": Kind(lambda x, height, rng: height + 0.01 * rng.normal(), 3e-3),
    "heavy": Kind(lambda x, height, rng: height + 0.05 * (height + 0.1) * rng.standard_t(4), 3e-3),
}
