"""Random coordinates within the bounds, whether or not there are any."""

import math

from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.random import Stream, log_uniform, uniform
from gradswarm.engine.protocol.space import Space, is_boxed

# Bounds that span decades, or begin at 0, often say only which sign a rate or a width has, and nothing of its size.
WIDE = 300.0  # the one over the other
SMALL = 0.2  # the share of such a variable's draws that are small, and even in their logarithm
LARGEST_SMALL = 0.1  # of the larger bound
LEAST_SMALL = 5e-4  # of it too, where the other is 0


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
    """Even in a box, but for some small draws if it spans decades. Otherwise logistic about `centre`."""
    lower, upper = space.lower[i], space.upper[i]
    if not is_boxed(space, i):
        return inside(space, i, centre + 0.6 * spread * math.log((quantile + 0.01) / (1.01 - quantile)))
    near = max(min(abs(lower), abs(upper)), space.integer[i] / space.scale[i])
    far = max(abs(lower), abs(upper))
    if lower * upper >= 0.0 and far > WIDE * near:
        if quantile < SMALL:
            least = near if near > 0.0 else LEAST_SMALL * far
            size = least * (LARGEST_SMALL * far / least) ** (quantile / SMALL)
            return inside(space, i, math.copysign(size, lower + upper))
        quantile = (quantile - SMALL) / (1.0 - SMALL)
    margin = 0.499 / space.scale[i] if space.integer[i] else 0.0
    return inside(space, i, lower - margin + quantile * (upper - lower + 2.0 * margin))
