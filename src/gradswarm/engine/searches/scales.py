"""Checks a variable's scale against the function, where the bounds or the start make it doubtful.

People write 1e10 for "no bound" and 6e-17 for 0, but they also work in hertz and farads. Only the function can tell
which is meant, so a search with such numbers begins with a few evaluations along each doubtful variable.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.engine.protocol.ledger import depth
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.prober import Prober, Script

FAR = 1e4  # a bound this many times a variable's size away may stand for none
ABSURD = 1e30  # and at this many, a value that is not finite is put down to overflow
TINY = 1e-9  # an unbounded start below this may stand for 0
MOST_VARIABLES = 1000  # doubtful ones that are checked
MOST_PROBES = 12  # for each

Along = Callable[[float], Script[float]]  # the depth at a distance from the anchor, in one variable


def doubtful_anchor(space: Space, drawn: bool) -> Floats | None:
    """The point to probe from, in the user's units, if a scale is doubtful. `drawn` says that there was no start."""
    anchor = space.x0[space.free]
    if space.scale.min() >= TINY and space.scale.max() / FAR < (1.0 if drawn else _sizes(anchor).min()):
        return None
    if drawn:
        unit = np.clip(1.0, space.user_lower, space.user_upper)
        anchor = np.where(_vast(space, unit), unit, anchor)
    return anchor if _vast(space, anchor).any() or _tiny(space).any() else None


def _sizes(anchor: Floats) -> Floats:
    return np.where(anchor == 0, 1.0, np.abs(anchor))


def _vast(space: Space, anchor: Floats) -> Flags:
    """A box such as (1, 1e9) is taken to be meant: the search draws from all its decades."""
    with np.errstate(over="ignore"):
        ratio = space.scale / _sizes(anchor)
    return (ratio >= FAR) & ((space.user_lower <= 0) | (ratio >= FAR**4))


def _tiny(space: Space) -> Flags:
    return (space.scale < TINY) & (np.isinf(space.user_lower) | np.isinf(space.user_upper))


def _stands_for_none(along: Along, base: float, reach: float, size: float) -> Script[bool]:
    """Whether the function changes close to the anchor, and does nothing new on the way out to a bound."""
    near = yield from along(math.copysign(min(1e-4 * abs(reach), 1e9 * size), reach))
    if not abs(near - base) > 0.1 * abs(base):
        return False
    rises = np.zeros(4)
    for k in range(len(rises)):
        rises[k] = (yield from along(0.9 * reach / 5.0**k)) - base
    growth = np.log(rises[:-1] / rises[1:])
    one_power = np.ptp(growth) < 0.3
    level = np.abs(growth).max() < 0.15
    overflow = np.isinf(rises).all() or (rises[0] == math.inf and abs(reach) >= ABSURD * size)
    return bool(overflow or level or (one_power and rises[0] > 0))


def _felt_distance(along: Along, base: float, step: float) -> Script[float]:
    """`step` if the function feels it at all, or never does. Otherwise the distance at which it plainly changes."""
    if not abs((yield from along(step)) - base) <= 1e-13 * abs(base):
        return abs(step)
    for distance in np.geomspace(max(1e3 * abs(step), 1e-30), 1.0, 6):
        if abs((yield from along(math.copysign(distance, step))) - base) > 1e-4 * abs(base):
            return distance
    return abs(step)


def rescale(prober: Prober, space: Space, anchor: Floats) -> Script[None]:
    """Changes the scales in `space` to what the function shows."""

    def moved(i: int, distance: float) -> Script[float]:
        point = anchor.copy()
        point[i] += distance
        violation, value, _ = yield from prober.probe(point / space.scale)
        return depth((violation, value))

    scale = space.scale.copy()
    sides = np.array([space.user_lower, space.user_upper])
    sizes = _sizes(anchor)
    vast = _vast(space, anchor)
    base = yield from moved(0, 0.0)
    for i in np.flatnonzero(vast | _tiny(space))[:MOST_VARIABLES].tolist():
        along = functools.partial(moved, i)
        if not vast[i]:
            scale[i] = yield from _felt_distance(along, base, scale[i] * (1 if np.isinf(sides[1, i]) else -1))
            continue
        for reach in (sides[:, i] - anchor[i]).tolist():
            far = 0.1 * FAR * sizes[i] <= abs(reach) < math.inf
            if far and (yield from _stands_for_none(along, base, reach, float(sizes[i]))):
                scale[i] = max(sizes[i], 4.0 * space.integer[i])
                break
    if not np.array_equal(scale, space.scale):
        start = space.x0[space.free]
        space.x0[space.free] = np.where(np.abs(start) > FAR * scale, anchor, start)
        space.scale[:] = scale
        space.start[:] = space.x0[space.free] / scale
        space.lower[:], space.upper[:] = sides / scale
