"""Finite differences that stay within the bounds and suit the objective's precision."""

import math

from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.protocol.requests import DOUBLE

FEWEST_ULPS = 16.0  # a shorter step would be mostly rounding


@compiled
def step_length(x: float, length: float, precision: float, central: bool) -> float:
    """Balances truncation, which grows with step / `length`, against the rounding of x and of the outputs."""
    noise = precision * max(abs(x) / length, 1.0)
    step = length * (math.exp(math.log(noise) / 3.0) if central else math.sqrt(noise))
    return max(step, FEWEST_ULPS * max(precision, DOUBLE) * abs(x))


@compiled
def offsets(x: float, step: float, lower: float, upper: float, central: bool) -> tuple[float, float]:
    """Where to probe. The second offset serves only central differences, which turn one-sided near a bound."""
    ahead, behind = upper - x, x - lower
    if central and min(ahead, behind) >= step:
        return step, -step
    reach = 2.0 if central else 1.0
    if ahead < reach * step:
        step = min(step, ahead / reach) if ahead >= behind else -min(step, behind / reach)
    return step, 2.0 * step


@compiled
def weight(offset: float, other: float, central: bool) -> float:
    """What the change in an output at `offset` adds to its derivative: exact for a line, or for a parabola."""
    return other / (offset * (other - offset)) if central else 1.0 / offset
