"""Checks a variable's scale against the function, where the bounds or the start make it doubtful.

People write 1e10 for "no bound" and 6e-17 for 0, but they also work in hertz and farads. They write (1e-6, 10) for
"positive", and also for a rate whose very decade is unknown. Only the function can tell which is meant, so a search
with such numbers begins with a few evaluations along each doubtful variable.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers
from gradswarm.engine.protocol.ledger import depth
from gradswarm.engine.protocol.space import Space, to_scaled
from gradswarm.engine.searches.prober import Prober, Script

FAR = 1e4  # a bound this many times a variable's size away may stand for none
ABSURD = 1e30  # and at this many, a value that is not finite is put down to overflow
TINY = 1e-9  # an unbounded start below this may stand for 0
MOST_VARIABLES = 1000  # doubtful ones that are checked
MOST_PROBES = 18  # for each
DECADES = 1e3  # positive bounds this many times apart may call for a logarithm
LOW = 30.0  # its sign is a change below the upper bound over this,
STEEPER = 5.0  # this many times as steep as the function is half way up
RUNGS = 4

Along = Callable[[float], Script[float]]  # the depth where one variable of the anchor has this value


def choose_anchor(space: Space, drawn: bool) -> Floats:
    """The point to probe from, in the user's units; empty if no scale is doubtful. `drawn`: the user gave no start."""
    anchor = space.x0[space.free]
    decades = _spans_decades(space)
    modest = space.scale.min() >= TINY and space.scale.max() / FAR < (1.0 if drawn else _sizes(anchor).min())
    if modest and not decades.any():
        return np.zeros(0)
    if drawn:
        unit = np.clip(1.0, space.user_lower, space.user_upper)
        anchor = np.where(_vast(space, unit), unit, anchor)
        decades &= ~_vast(space, anchor)
        anchor[decades] = np.sqrt(space.user_lower[decades]) * np.sqrt(space.user_upper[decades])
    return anchor if len(_doubtful(space, anchor)) else np.zeros(0)


def _doubtful(space: Space, anchor: Floats) -> Integers:
    return np.flatnonzero(_vast(space, anchor) | _tiny(space) | _spans_decades(space))[:MOST_VARIABLES]


def _spans_decades(space: Space) -> Flags:
    lower, upper = space.user_lower, space.user_upper
    return (lower > 0.0) & (upper / DECADES >= lower) & (upper / ABSURD**2 < lower) & ~space.integer


def _sizes(anchor: Floats) -> Floats:
    return np.where(anchor == 0, 1.0, np.abs(anchor))


def _vast(space: Space, anchor: Floats) -> Flags:
    """A box such as (1, 1e9) is taken to be meant."""
    with np.errstate(over="ignore"):
        ratio = space.scale / _sizes(anchor)
    return (ratio >= FAR) & ((space.user_lower <= 0) | (ratio >= FAR**4))


def _tiny(space: Space) -> Flags:
    return (space.scale < TINY) & (np.isinf(space.user_lower) | np.isinf(space.user_upper))


def _stands_for_none(along: Along, anchor: float, base: float, reach: float, size: float) -> Script[bool]:
    """Whether the function changes close to the anchor, and does nothing new on the way out to a bound."""
    near = yield from along(anchor + math.copysign(min(1e-4 * abs(reach), 1e9 * size), reach))
    if not abs(near - base) > 0.1 * abs(base):
        return False
    rises = np.zeros(4)
    for k in range(len(rises)):
        rises[k] = (yield from along(anchor + 0.9 * reach / 5.0**k)) - base
    growth = np.log(rises[:-1] / rises[1:])
    one_power = np.ptp(growth) < 0.3
    level = np.abs(growth).max() < 0.15
    overflow = np.isinf(rises).all() or (rises[0] == math.inf and abs(reach) >= ABSURD * size)
    return bool(overflow or level or (one_power and rises[0] > 0))


def _felt_distance(along: Along, anchor: float, base: float, step: float) -> Script[float]:
    """`step` if the function feels it at all, or never does. Otherwise the distance at which it plainly changes."""
    if not abs((yield from along(anchor + step)) - base) <= 1e-13 * abs(base):
        return abs(step)
    for distance in np.geomspace(max(1e3 * abs(step), 1e-30), 1.0, 6):
        if abs((yield from along(anchor + math.copysign(distance, step))) - base) > 1e-4 * abs(base):
            return distance
    return abs(step)


def _suits_logarithm(along: Along, lower: float, upper: float) -> Script[bool]:
    """Whether the function changes far more over some low stretch than over as long a stretch half way up."""
    rungs = np.geomspace(lower, upper / LOW, RUNGS)
    heights = np.zeros(RUNGS)
    for k, rung in enumerate(rungs):
        heights[k] = yield from along(rung)
    changes = np.nan_to_num(abs(np.diff(heights)), posinf=0.0)
    k = int(changes.argmax())
    if changes[k] == 0.0:
        return False
    halfway = yield from along(0.5 * upper)
    beyond = yield from along(0.5 * upper + rungs[k + 1] - rungs[k])
    return not changes[k] < STEEPER * abs(beyond - halfway)


def rescale(prober: Prober, space: Space, anchor: Floats) -> Script[Space]:
    """The space that the function shows."""

    def at(i: int, place: float, feasible: bool = False) -> Script[float]:
        point = anchor.copy()
        point[i] = place
        violation, value, _ = yield from prober.probe(to_scaled(space, point))
        return value if feasible else depth((violation, value))

    scale = space.scale.copy()
    logarithmic = space.logarithmic.copy()
    start = space.x0[space.free]
    sizes = _sizes(anchor)
    vast = _vast(space, anchor)
    tiny = _tiny(space)
    decades = _spans_decades(space)
    base = yield from at(0, anchor[0])
    for i in _doubtful(space, anchor).tolist():
        along = functools.partial(at, i)
        lower, upper = float(space.user_lower[i]), float(space.user_upper[i])
        if decades[i] and (yield from _suits_logarithm(functools.partial(along, feasible=True), lower, upper)):
            logarithmic[i] = True
            scale[i] = math.log(upper / lower)
            start[i] = anchor[i]
        elif tiny[i]:
            scale[i] = yield from _felt_distance(along, anchor[i], base, scale[i] * (1 if upper == math.inf else -1))
        elif vast[i]:
            for reach in (lower - anchor[i], upper - anchor[i]):
                far = 0.1 * FAR * sizes[i] <= abs(reach) < math.inf
                if far and (yield from _stands_for_none(along, anchor[i], base, reach, float(sizes[i]))):
                    scale[i] = max(sizes[i], 4.0 * space.integer[i])
                    start[i] = anchor[i] if abs(start[i]) > FAR * scale[i] else start[i]
                    break
    x0 = space.x0.copy()
    x0[space.free] = start
    return space._replace(x0=x0, scale=scale, logarithmic=logarithmic)
