"""Tells a value of -inf that is the function's own from one that only an underflow made, as in log(sum(exp(x))).

An underflow begins abruptly, on ground that is higher than the best point. The last numbers before it are few and far
apart, so their logarithms make stairs.
"""

import math

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import EXCUSED, Ledger, believe_abyss, best_point
from gradswarm.engine.protocol.space import Space, to_scaled
from gradswarm.engine.searches.check.afar import OPEN
from gradswarm.engine.searches.prober import Prober, Script

RUNGS = 2.0 ** np.arange(-19, -2)  # shares of the way back from the edge
SHARPNESS = RUNGS[0] / 8.0  # to which the edge is found
MOST_HALVINGS = 60
DETREND = np.array([-8.0, 14.0, -7.0, 1.0])  # on such rungs it is blind to a parabola
STEP = 4.0  # times the roughness at the edge itself, which is where a pole's is greatest
ROUNDINGS = 100.0  # that a result may be off by


def sound_abyss(prober: Prober, space: Space, ledger: Ledger) -> Script[None]:
    """Settles the ledger's doubt. To believe the value ends the run."""
    x = prober.keep(best_point(ledger, space))
    (value,) = prober.keep(ledger.account["best"])
    abyss = to_scaled(space, ledger.abyss_x[space.free])
    if value < math.inf and (yield from _is_underflow(prober, space, x, abyss, value)):
        ledger.account["abyss"] = EXCUSED
    else:
        believe_abyss(ledger)


def _is_underflow(prober: Prober, space: Space, x: Floats, abyss: Floats, value: float) -> Script[bool]:
    (precision,) = prober.keep(prober.requests.precision)
    start = np.where(space.integer, abyss, x)  # integers would make stairs of their own
    way = yield from _way_to_edge(prober, start, abyss - start)
    heights = yield from prober.objectives(start + np.outer(1.0 - RUNGS, way))
    roughness = abs(np.correlate(heights, DETREND))
    if not (np.isfinite(roughness).all() and heights.min() > value):
        return False
    rounding = ROUNDINGS * precision * abs(heights).max()
    peaks = roughness[:-1][roughness[:-1] > roughness[1:]]  # a smooth function's grows from each rung to the next
    if (peaks > STEP * roughness[0] + rounding).any():
        return True
    # JAX flushes those last numbers to 0, which leaves no stairs. Far away, it is enough that there is no pole.
    return bool(abs(way).max() > OPEN and roughness[0] <= rounding)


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
