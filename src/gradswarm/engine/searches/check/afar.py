"""Looks out from an answer, where no bound is near, for ground that goes on falling."""

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.space import Space, within
from gradswarm.engine.searches.prober import Prober, Script

OPEN = 10.0  # in natural sizes; a bound this far away leaves room to look
GROWTH = 100.0  # of the distance, from one probe to the next
LEVEL = 1e-9  # a variable that changes the value by less than this share may be on quite another scale
ONWARD = np.geomspace(0.3, 9.0, 12)  # multiples of the way that the descents came, at which to look for deeper dips
MOST_PROBES = 200  # along single variables


def _open_way(space: Space, x: Floats) -> Floats:
    """From the start to `x`, in the variables that have room to go on."""
    way = x - space.start
    return way * (np.where(way > 0.0, space.upper - x, x - space.lower) > OPEN)


def look_onward(prober: Prober, space: Space, x: Floats) -> Script[None]:
    """A minimum far from the start may be one of ever deeper dips. The ledger keeps a lower point."""
    way = _open_way(space, x)
    farthest = abs(way).max()
    if farthest > 1.0:
        way *= abs(way) > 0.5 * farthest  # the others have merely gone home
        yield from prober.values(within(space, x + np.outer(ONWARD, way)))


def look_afar(
    prober: Prober, space: Space, x: Floats, value: float, rounding: float, reach: float, allowance: float
) -> Script[bool]:
    """Whether the function still falls `reach` natural sizes away. Variables are tried for `allowance` probes."""
    spent = 0

    def follow(step: Floats) -> Script[tuple[bool, float]]:
        """Goes on while the ground is level or falls. Returns whether it never stopped falling, and the first rise."""
        nonlocal spent
        heights = [value]
        while len(heights) < 3 or abs(step).max() <= reach:
            spent += 1
            heights.append((yield from prober.probe(within(space, x + step)))[1])
            if not heights[-1] <= min(heights[:-1]) + rounding:
                break
            step = GROWTH * step
        return heights[-1] < heights[-2] - rounding, heights[1] - value

    open_above = space.upper - x > OPEN
    open_below = x - space.lower > OPEN
    way = _open_way(space, x)
    if way.any() and (yield from follow(0.25 * way))[0]:  # the way that the descents came
        return True
    for i in np.flatnonzero(open_above | open_below):
        if spent > min(allowance, MOST_PROBES):
            break
        step = np.zeros(len(x))
        step[i] = max(0.25 * abs(x[i]), 1.0) * (1.0 if open_above[i] else -1.0)
        endless, rise = yield from follow(step)
        if not endless and abs(rise) <= LEVEL * abs(value) and open_above[i] and open_below[i]:
            endless, _ = yield from follow(-step)
        if endless:
            return True
    return False
