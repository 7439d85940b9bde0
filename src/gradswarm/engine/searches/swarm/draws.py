"""Random coordinates within the bounds, whether or not there are any."""

import math

from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.random import Stream, log_uniform, uniform
from gradswarm.engine.protocol.space import Space, is_boxed

# A bound of 0 often says only which sign a rate or a width has, and nothing of its size.
NEAR_ZERO = 0.2  # the share of such a variable's draws that are small, and even in their logarithm
LARGEST_SMALL = 0.1  # of the other bound
SMALL_RANGE = 0.005  # the least of them over the largest


@compiled
def inside(space: Space, i: int, value: float) -> float:
    """Reflects a coordinate off its bounds, so that none pile up on them, and rounds an integer."""
    lower, upper = space.lower[i], space.upper[i]
    if space.integer[i]:
        value = math.floor(min(max(value * space.scale[i], -1e18), 1e18) + 0.5) / space.scale[i]
    if lower <= value <= upper:
        return value
    if is_boxed(space, i):
        value = upper - abs((value - lower) % (2.0 * (upper - lower)) - (upper - lower))
    else:
        value = 2.0 * (lower if value < lower else upper) - value
    return min(max(value, lower), upper) if value == value else space.start[i]


@compiled
def confine(space: Space, point: Floats) -> None:
    for i in range(len(point)):
        point[i] = inside(space, i, point[i])


@compiled
def draw_spread(stream: Stream, course: Record, part: Record) -> float:
    """In natural sizes: mostly about one, and at times out towards the horizon."""
    near = max(1.0, 3.0 * part["range"])  # where basins are wider than a natural size, nearer draws would share one
    if uniform(stream) < 0.4:
        return near * log_uniform(stream, 0.3, 3.0)
    return log_uniform(stream, min(0.1 * course["horizon"], 3.0 * near), course["horizon"])


@compiled
def draw(space: Space, i: int, quantile: float, centre: float, spread: float) -> float:
    """Uniform in a box, or logarithmic if it spans decades and `spread` is small. Otherwise logistic about `centre`."""
    lower, upper = space.lower[i], space.upper[i]
    if not is_boxed(space, i):
        return inside(space, i, centre + 0.6 * spread * math.log((quantile + 0.01) / (1.01 - quantile)))
    if spread < 1.0 and upper > 300.0 * lower > 0.0:
        return inside(space, i, lower * math.exp(quantile * math.log(upper / lower)))
    if lower * upper == 0.0 and not space.integer[i]:
        if quantile < NEAR_ZERO:
            return (lower + upper) * LARGEST_SMALL * SMALL_RANGE ** (1.0 - quantile / NEAR_ZERO)
        quantile = (quantile - NEAR_ZERO) / (1.0 - NEAR_ZERO)
    margin = 0.499 / space.scale[i] if space.integer[i] else 0.0
    return inside(space, i, lower - margin + quantile * (upper - lower + 2.0 * margin))
