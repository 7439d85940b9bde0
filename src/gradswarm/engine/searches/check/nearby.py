"""Looks to both sides of an answer, on a ladder of distances, for a pole or for the edge of the function's domain."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.space import Space, within
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.prober import Prober, Script

NOISES = 8.0  # standard deviations that two values of one level may differ by
RUNGS = 8
TOP = 1e-3  # the longest distance, in each variable's size. The shortest is a few roundings
NEGLIGIBLE = 1e-6  # of the change at the longest
EDGE_RUNG = 3  # a descent that is pressed against failures gets nearer to them than this
LEAST_POWER = 1.4  # a rise that grows as a higher power of the distance is that of a smooth minimum
RAYS = 4  # through a noisy answer, which stands further from an edge
STRIDES = 0.004 * 1.6 ** np.arange(11)  # along them, in natural sizes
SMOOTH = 1e-3  # of what is negligible; with no more change than this at the shortest distance, the ladder is skipped
POLE = 0.7  # over two rungs, a cusp's fall slows to less than this share, and a logarithm's not at all
STREAK = 7  # falls in a row, on both sides together, which rounding errors would hardly bring about
SLIGHT = 1e-2  # of the first fall; a funnel that is shallower may be made of rounding errors
BOTTOMLESS = 1.25  # rungs over which a kink's fall would shrink to what a real floor may change by in a few roundings
UNREACHED = 1e-4  # of the fall into a funnel; a point that is this much lower shows that the floor has not been reached


class Nearby(NamedTuple):
    verdict: Status
    negligible: float  # a change in value, here
    funnel: float = math.inf  # the most that may be left to gain, if the ground falls as it would into a pole


def _is_fenced(prober: Prober, ledger: Ledger) -> bool:
    """Whether an inequality forbids the point that was last probed."""
    inequalities = prober.requests.outputs[0, 1 + ledger.account["equalities"][0] :]
    return bool(prober.keep([((inequalities > 0.0) & (inequalities < math.inf)).any()])[0])


def look_nearby(
    prober: Prober, space: Space, ledger: Ledger, x: Floats, value: float, sizes: Floats, precision: float
) -> Script[Nearby]:
    """`sizes` is also the direction."""
    distances = TOP * (32.0 * precision / TOP) ** (np.arange(RUNGS) / (RUNGS - 1))
    lower, upper = 0.5 * (space.lower - x), 0.5 * (space.upper - x)  # a function may well fail on a bound itself
    heights = np.full((RUNGS, 2), value)  # the objective; infinite where it failed
    fenced = np.zeros(2)  # whether an inequality, and not a failure, is what stops the answer on that side

    def measure(rung: int) -> Script[None]:
        for side, sign in enumerate((1.0, -1.0)):
            step = np.minimum(np.maximum(sign * distances[rung] * sizes, lower), upper)
            violation, _, objective = yield from prober.probe(x + step)
            heights[rung, side] = objective if violation < math.inf else math.inf
            if rung == 0 and violation == math.inf:
                fenced[side] = _is_fenced(prober, ledger)

    yield from measure(0)
    yield from measure(RUNGS - 1)
    rises = heights - value
    noise = NOISES * ledger.account["noise"][0]
    rounding = 100.0 * precision * abs(value) + noise
    relief = min((rise for rise in abs(rises[0]) if rounding < rise < math.inf), default=0.0)
    negligible = NEGLIGIBLE * relief + rounding
    suspect = noise and not ledger.account["random"][0]  # the rounding of x beside a pole passes for such noise
    if abs(rises[-1]).max() <= SMOOTH * NEGLIGIBLE * relief + rounding and rises[0].max() < math.inf and not suspect:
        return Nearby(Status.CONVERGED, negligible)
    for rung in range(1, RUNGS - 1):
        yield from measure(rung)
    rises = heights - value
    for side in np.flatnonzero((rises[EDGE_RUNG] == math.inf) & (fenced == 0)):
        ahead, behind = rises[:, side], rises[:, 1 - side]
        turns_up = ((ahead > rounding) & (ahead < math.inf)).any()
        smooth = abs(behind[0]) * (distances[EDGE_RUNG] / TOP) ** LEAST_POWER + rounding
        if not turns_up and (behind[EDGE_RUNG] == math.inf or abs(behind[EDGE_RUNG]) > smooth):
            return Nearby(Status.AT_EDGE, negligible)
    fall = _fall_into_funnel(heights, precision, noise)
    floor = fall * (distances[1] / TOP) ** BOTTOMLESS
    if abs(rises[-1]).min() > floor:  # where one side is level, a bound holds the answer
        return Nearby(Status.NOT_A_MINIMUM, negligible)
    return Nearby(Status.CONVERGED, negligible, UNREACHED * fall + rounding)


def _fall_into_funnel(heights: Floats, precision: float, noise: float) -> float:
    """The last of the deepest three falls in a row that do not slow, or infinity."""
    falls = -np.diff(heights, axis=0)  # not of the rises, which a value deep in a pole would round away
    steady = falls > 100.0 * precision * abs(heights[1:])
    for last in range(RUNGS - 2, 1, -1):
        streaks = steady[last::-1].cumprod(axis=0).sum(axis=0)
        above_noise = (falls[last - 2 : last + 1].sum(axis=0) > noise) | (streaks == RUNGS - 1)
        unslowed = (falls[last] > POLE * falls[last - 2]) & ~(falls[last] < SLIGHT * falls[0])
        sides = (streaks >= 3) & above_noise & unslowed
        if sides.any() and streaks.sum() >= STREAK:
            return float(falls[last, sides].min())
    return math.inf


def is_at_noisy_edge(prober: Prober, space: Space, ledger: Ledger, x: Floats, value: float) -> Script[bool]:
    """Whether the function ends, on some side, before it has been seen to rise. One failure alone may be chance."""
    loose = ~space.integer & (np.minimum(x - space.lower, space.upper - x) > STRIDES[0])
    rays = prober.generator().normal(size=(RAYS, len(x))) * loose / math.sqrt(max(loose.sum(), 1))
    for ray in (*rays, *-rays):
        failures = 0
        for stride in STRIDES:
            violation, _, objective = yield from prober.probe(within(space, x + stride * ray))
            failures = failures + 1 if violation == math.inf and not _is_fenced(prober, ledger) else 0
            if not failures and (violation > 0.0 or objective > value + 3.0 * ledger.account["noise"][0]):
                break
        if failures > 2:
            return True
    return False
