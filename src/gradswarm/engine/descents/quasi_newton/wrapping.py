"""Lets an angle pass through its bounds, where a descent would otherwise stop at a minimum that the box has made.

When the gradient presses a variable against a bound, the descent tries the same angle on the other side. One
evaluation shows whether the variable wraps, and one that does not is never tried again.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, compiled
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.space import Space, is_boxed

TURN = 2.0 * math.pi
TRIES = 8  # failures allowed in a run, so that a problem with many active bounds and no angle loses little


class Wrapping(NamedTuple):
    evidence: Integers  # (lanes, d) 1 where a variable has wrapped, and -1 where it has failed to
    failures: Integers  # (lanes,) less a few for each variable that wraps


def new_wrapping(lanes: int, variables: int) -> Wrapping:
    return Wrapping(np.zeros((lanes, variables), np.int64), np.zeros(lanes, np.int64))


@compiled
def pressed(space: Space, i: int, x: float, slope: float) -> bool:
    return (x <= space.lower[i] and slope > 0.0) or (x >= space.upper[i] and slope < 0.0)


@compiled
def wrap(wrapping: Wrapping, space: Space, lane: int, x: Floats, gradient: Floats, trial: Floats) -> int:
    """Writes `x` into `trial` with one pressed variable wrapped. Returns which, or -1 if there is none to try."""
    least = 0 if wrapping.failures[lane] < TRIES else 1
    for i in range(len(x)):
        if pressed(space, i, x[i], gradient[i]) and wrapping.evidence[lane, i] >= least and not space.integer[i]:
            width = space.upper[i] - space.lower[i]
            turn = TURN / space.scale[i]
            if is_boxed(space, i) and not space.logarithmic[i]:
                copy(trial, x)
                shift = math.copysign(turn if turn < width < 2.5 * turn else width, gradient[i])
                trial[i] = min(max(x[i] + shift, space.lower[i]), space.upper[i])
                return i
    return -1


@compiled
def judge(wrapping: Wrapping, lane: int, i: int, wrapped: bool) -> None:
    if wrapping.evidence[lane, i] == 0:
        wrapping.failures[lane] += -3 if wrapped else 1
    wrapping.evidence[lane, i] = 1 if wrapped else -1
