"""Finds whether the function is a sum over groups of variables.

Two groups are independent if moving both changes the value by the sum of what moving each does. A group grows by
halving the rest until the variable that it depends on is found, as in recursive differential grouping (Sun, Kirley and
Halgamuge, 2018). Where every variable depends on every other, that takes three evaluations for each.
"""

import math

from gradswarm.engine.descents.lanes import IDLE, Lanes
from gradswarm.engine.numerics.compiled import Floats, compiled, rare
from gradswarm.engine.numerics.random import log_uniform, uniform
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import draw, inside
from gradswarm.engine.searches.swarm.parts import TESTED
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import Steering

MOVE = Move("divide", 0.0)
UNPLACED = 0  # as a label
CLEARANCES = 6  # tests, each with other points, in which a group must be independent of all the rest
ROUNDINGS = 16.0  # of the values, that two changes may differ by and still add up


@compiled
def _redraw(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    """The point that variables are moved from, as the lane's origin, and the one that they are moved to.

    Tests near the parent see slight ties. Every other one spans the box, for a maximum hides its ties in most places.
    """
    stream = steering.stream
    test = steering.test[0]
    centre = lanes.origin[index]
    other = lanes.position[index]
    reach = log_uniform(stream, 0.01, 0.5)
    test["centre"] = math.nan
    for i in range(len(other)):
        centre[i] = lanes.parent[index, i]
        if test["clearances"] % 2:
            other[i] = draw(space, i, uniform(stream), centre[i], 1.0)
            centre[i] = draw(space, i, uniform(stream), centre[i], 1.0)
        else:
            step = max(reach * (0.5 + uniform(stream)), 1.0 / space.scale[i] if space.integer[i] else 0.0)
            other[i] = inside(space, i, centre[i] + math.copysign(step, uniform(stream) - 0.5))


@compiled
def _grow(steering: Steering, position: int) -> None:
    """Adds the variable at this position among the unplaced to the group."""
    test = steering.test[0]
    labels = steering.parts.labels
    for i in range(len(labels)):
        position -= labels[i] == UNPLACED
        if position < 0:
            labels[i] = test["group"]
            break
    test["unplaced"] -= 1
    test["clear"] = test["clearances"] = 0
    test["tied"] = -1
    test["trying"] = 1


@rare
def begin(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    test = steering.test[0]
    labels = steering.parts.labels
    for i in range(len(labels)):
        labels[i] = UNPLACED
    test["group"] = 1
    test["unplaced"] = len(labels)
    test["felt"] = False
    _grow(steering, 0)
    _redraw(steering, lanes, space, index)


@compiled
def ask(steering: Steering, lanes: Lanes, points: Floats, index: int) -> int:
    """The origin, and then the same with the group moved, with the first few unplaced variables moved, and both."""
    test = steering.test[0]
    labels = steering.parts.labels
    left = test["trying"]
    for k in range(3):
        copy(points[k], lanes.origin[index])
    if math.isnan(test["centre"]):
        return 1
    for i in range(len(labels)):
        if labels[i] == test["group"]:
            points[0, i] = points[2, i] = lanes.position[index, i]
        elif labels[i] == UNPLACED and left:
            points[1, i] = points[2, i] = lanes.position[index, i]
            left -= 1
    return 3


@rare
def tell(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    """Leaves the lane idle once every variable is placed."""
    test = steering.test[0]
    values = requests.values[index]
    centre = test["centre"]
    if math.isnan(centre):
        test["centre"] = values[0]
        return
    rounding = ROUNDINGS * requests.precision[0] * (abs(centre) + abs(values[0]) + abs(values[1]) + abs(values[2]))
    test["felt"] |= abs(values[0] - centre) > rounding
    if not abs(values[2] - values[1] - values[0] + centre) <= rounding < math.inf:
        test["tied"] = test["trying"]
    elif test["trying"] < test["unplaced"]:
        test["clear"] = test["trying"]
    else:
        test["clear"] = 0
        test["clearances"] += 1
        _redraw(steering, lanes, space, index)
    test["trying"] = (test["clear"] + test["tied"] + 1) // 2 if test["tied"] > 0 else test["unplaced"]
    if test["tied"] == test["clear"] + 1:
        _grow(steering, test["clear"])
    elif test["clearances"] == CLEARANCES:
        test["group"] += test["felt"]  # a group that has shown no effect may depend on anything
        test["felt"] = False
        _grow(steering, 0)
    if test["unplaced"] == 0:
        steering.parts.division[0]["count"] = test["group"] if test["group"] > 1 else 0
        steering.parts.division[0]["stage"] = TESTED
        lanes.records[index]["phase"] = IDLE
        steering.parts.division[0]["premature"] = steering.course[0]["all_descents"] == 0
        if steering.parts.division[0]["premature"]:
            copy(steering.parts.base, lanes.parent[index])
