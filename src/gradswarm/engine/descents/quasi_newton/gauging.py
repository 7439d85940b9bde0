"""Measures the curvature along each variable early in a descent by differences, and starts its model again from that.

It costs as much as one gradient. The model would take many steps to learn that variables are on unlike scales.
"""

import math

from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.descents.quasi_newton.curvature import is_full, restart
from gradswarm.engine.descents.quasi_newton.walks import Walks
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.differences import offsets
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space, is_boxed

AGE = 2  # gradients taken; the first steps leave the walls, whose curvature says little of what follows
ROUNDING = 10.0  # of a second difference, over that of one value
STRAIGHT = 1e-4  # the least sag of a chord, as a share of its rise; it keeps the step along a straight slope finite


@compiled
def _offset(space: Space, requests: Requests, index: int, i: int) -> float:
    x = requests.points[index, 0, i]
    step = requests.precision[0] ** 0.2 * (1.0 if is_boxed(space, i) else max(abs(x), 1.0))
    return offsets(x, step, space.lower[i], space.upper[i], False)[0]


@compiled
def begin_gauging(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    """Turns a request for differences into one for chords, which are far longer. A hop is too short to repay that."""
    lane = lanes.records[index]
    lengths = requests.lengths[index]
    plain = lane["pull"] == lane["give"] == 0.0 and not (lane["inherited"] or requests.central[index])
    if lane["age"] == AGE and plain and is_full(walks.curvature):
        walks.lines[index]["gauging"] = True
        copy(walks.chords[index], lengths)
        for i in range(len(lengths)):
            lengths[i] = 0.0 if lengths[i] == 0.0 or space.integer[i] else -abs(_offset(space, requests, index, i))


@compiled
def keep_chords(walks: Walks, requests: Requests, index: int) -> None:
    """Takes their slopes, and puts back the lengths of the usual differences."""
    copy(requests.lengths[index], walks.chords[index])
    copy(walks.chords[index], requests.jacobians[index, 0])
    walks.lines[index]["gauging"] = False
    walks.lines[index]["gauged"] = True


@compiled
def gauge(walks: Walks, space: Space, requests: Requests, index: int) -> None:
    """Once the gradient has come too. A variable that has no effect is given the curvature of the last step."""
    chords = walks.chords[index]
    rounding = ROUNDING * requests.precision[0] * abs(requests.values[index, 0])
    for i in range(len(chords)):
        offset = _offset(space, requests, index, i)
        sag = abs((chords[i] - requests.jacobians[index, 0, i]) * offset)
        sag += rounding + STRAIGHT * abs(chords[i] * offset)
        felt = chords[i] != 0.0 and 1e-300 < sag < math.inf
        chords[i] = 0.5 * offset * offset / sag if felt else walks.records[index]["plain_size"]
    restart(walks.curvature, index, chords)
