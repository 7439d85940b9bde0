"""Lets an angle pass through its bounds, where a descent would otherwise stop at a minimum that the box has made.

When the gradient presses a variable against a bound, the descent tries the same angle on the other side. One
evaluation shows whether the variable wraps, and one that does not is never tried again. If the value is the same
there, that variable and all with a box as wide are taken for periodic, and steps pass through their bounds. A step that
is refused stops at the bounds again, so a variable that was wrongly taken for periodic comes to be tried itself.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, compiled
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.space import Space, is_boxed

TURN = 2.0 * math.pi
TRIES = 8  # failures allowed in a run, so that a problem with many active bounds and no angle loses little
SEAM = 0.01  # of what a variable's slope would give over its box; a user's 2π may be rounded


class Wrapping(NamedTuple):
    evidence: Integers  # (lanes, d) 1 where a variable has wrapped, and -1 where it has failed to
    failures: Integers  # (lanes,) less a few for each variable that wraps
    periods: Floats  # (lanes, d) 0 for a variable that is not taken for periodic


def new_wrapping(lanes: int, variables: int) -> Wrapping:
    return Wrapping(np.zeros((lanes, variables), np.int64), np.zeros(lanes, np.int64), np.zeros((lanes, variables)))


@compiled
def pressed(space: Space, i: int, x: float, slope: float) -> bool:
    return (x <= space.lower[i] and slope > 0.0) or (x >= space.upper[i] and slope < 0.0)


@compiled
def fold(space: Space, i: int, x: float, period: float) -> float:
    """The same angle within the bounds or, if there is no period, the nearest value."""
    if period > 0.0 and x < space.lower[i]:
        x = space.lower[i] + (x - space.lower[i]) % period
    elif period > 0.0 and x > space.upper[i]:
        x = space.upper[i] - (space.upper[i] - x) % period
    return min(max(x, space.lower[i]), space.upper[i])


@compiled
def _period(space: Space, i: int) -> float:
    """That a variable has, if it has any."""
    width = space.upper[i] - space.lower[i]
    turn = TURN / space.scale[i]
    if space.integer[i] or space.logarithmic[i] or not is_boxed(space, i):
        return 0.0
    return turn if turn < width < 2.5 * turn else width


@compiled
def wrap(wrapping: Wrapping, space: Space, lane: int, x: Floats, gradient: Floats, trial: Floats) -> int:
    """Writes `x` into `trial` with one pressed variable wrapped. Returns which, or -1 if there is none to try."""
    least = 0 if wrapping.failures[lane] < TRIES else 1
    for i in range(len(x)):
        due = wrapping.evidence[lane, i] >= least or wrapping.periods[lane, i] > 0.0
        if pressed(space, i, x[i], gradient[i]) and due and _period(space, i) > 0.0:
            copy(trial, x)
            trial[i] = fold(space, i, x[i] + math.copysign(_period(space, i), gradient[i]), 0.0)
            return i
    return -1


@compiled
def judge(wrapping: Wrapping, space: Space, lane: int, i: int, wrapped: bool, seam: float) -> None:
    """`seam` is the change in value across the wrap, over the variable's slope."""
    periodic = wrapped and abs(seam) < SEAM * _period(space, i)
    if wrapping.evidence[lane, i] == 0:
        wrapping.failures[lane] += -3 if wrapped else 1
    wrapping.evidence[lane, i] = 1 if wrapped else -1
    wrapping.periods[lane, i] = _period(space, i) if periodic else 0.0
    for other in range(len(space.scale)):
        if periodic and wrapping.evidence[lane, other] == 0 and space.scale[other] == space.scale[i]:
            wrapping.periods[lane, other] = _period(space, other)
