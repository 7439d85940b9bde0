"""Tells a value of -inf that is the function's own from one that only an underflow made, as in log(sum(exp(x))).

An underflow begins abruptly. The last numbers before it are few and far apart, so their logarithms make stairs.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger, best_point
from gradswarm.engine.protocol.space import Space, to_scaled
from gradswarm.engine.searches.check.afar import OPEN
from gradswarm.engine.searches.prober import Prober, Script

RUNGS = 2.0 ** np.arange(-19, -2)  # shares of the way back from the edge
SHARPNESS = RUNGS[0] / 8.0  # to which the edge is found
MOST_HALVINGS = 60
DETREND = np.array([-8.0, 14.0, -7.0, 1.0])  # on such rungs it is blind to a parabola
NEAREST = 4  # of its results. At a pole they all bend down, and do not fade towards the edge
ROUNDINGS = 100.0  # that a result may be off by


class Brink(NamedTuple):
    """The last ground that has values, on the way to the first point that gave -inf."""

    point: Floats
    lowest: float  # of those values
    highest: float
    step: float  # the height of their stairs
    underflow: bool


def is_harmless(prober: Prober, space: Space, ledger: Ledger) -> Script[bool]:
    """Whether that point lies beyond an underflow, with no ground before it as low as the best point."""
    x = prober.keep(best_point(ledger, space))
    (value,) = prober.keep(ledger.account["best"])
    if value == math.inf:
        return False
    brink = yield from find_brink(prober, space, ledger, x)
    (best,) = prober.keep(ledger.account["best"])
    return bool(brink.underflow and brink.lowest > value == best)


def find_brink(prober: Prober, space: Space, ledger: Ledger, x: Floats) -> Script[Brink]:
    (precision,) = prober.keep(prober.requests.precision)
    abyss = to_scaled(space, ledger.abyss_x[space.free])
    start = np.where(space.integer, abyss, x)  # integers would make stairs of their own
    way = yield from _way_to_edge(prober, start, abyss - start)
    heights = np.empty(len(RUNGS))
    for k, rung in enumerate(RUNGS):  # singly, since not every search keeps the objective of many points
        *_, heights[k] = yield from prober.probe(start + (1.0 - rung) * way)
    finite = heights[np.isfinite(heights)]
    rounding = ROUNDINGS * precision * abs(finite).max(initial=0.0)
    bends = np.correlate(heights, DETREND)
    pole = (bends[:NEAREST] > rounding).all() and bends[0] > 0.5 * bends[NEAREST - 1]
    roughness = abs(bends)
    step = roughness[:-1][roughness[:-1] > roughness[1:]].max(initial=0.0)  # if smooth, it grows from rung to rung
    ragged = step > rounding or len(finite) < len(heights)
    # JAX flushes those last numbers to 0, which leaves no stairs. Far away, it is enough that there is no pole.
    underflow = len(finite) and not pole and (ragged or abs(way).max() > OPEN)
    return Brink(start + way, finite.min(initial=math.inf), finite.max(initial=-math.inf), step, bool(underflow))


def _way_to_edge(prober: Prober, start: Floats, way: Floats) -> Script[Floats]:
    """The part of it that has finite values."""
    inside = 0.0
    outside = 1.0
    for _ in range(MOST_HALVINGS):
        if outside - inside <= SHARPNESS * inside:
            break
        middle = 0.5 * (inside + outside)
        *_, objective = yield from prober.probe(start + middle * way)
        if math.isfinite(objective):
            inside = middle
        else:
            outside = middle
    return inside * way
