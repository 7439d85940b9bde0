"""Keeps a descent's finite differences as accurate as it needs them."""

import math

from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.descents.quasi_newton.curvature import softness
from gradswarm.engine.descents.quasi_newton.walks import Walks
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.vectors import copy, multiply
from gradswarm.engine.protocol.requests import ALWAYS, Requests


@compiled
def note_stiffness(walks: Walks, index: int, change: Floats, bend: float) -> None:
    stiffness = walks.stiffness[index]
    for i in range(len(change)):
        stiffness[i] = max(change[i] * change[i] / bend, 0.8 * stiffness[i])


@compiled
def fit_steps(walks: Walks, lanes: Lanes, requests: Requests, index: int) -> None:
    """Sets each variable's step by its curvature, and turns to central differences once their bias would matter."""
    walk = walks.records[index]
    lane = lanes.records[index]
    lengths = requests.lengths[index]
    if not walk["differences"] or walk["rescues"] or walks.curvature.records[index]["steps"] == 0:
        return
    # A value near 0 may be what is left of large terms, and carry their rounding. The drop hints at their size.
    expected = max(walk["predicted"], walk["gain"])
    size = abs(lane["value"]) + min(1e-2 * lane["drop"], 1e8 * expected)
    bias = 0.0
    for i in range(len(lengths)):
        if lanes.held[i]:
            continue
        give = softness(walks.curvature, index, i)
        stiffness = max(walks.stiffness[index, i], 1.0 / give)
        bias += requests.precision[0] * size * stiffness * give
        lengths[i] = min(1.0 + abs(lanes.position[index, i]), math.sqrt(size / stiffness) + 1e-30)
    requests.central[index] |= expected < bias


@compiled
def retake(walks: Walks, lanes: Lanes, requests: Requests, index: int) -> bool:
    """A stalled descent that is in the lead asks for better differences where it stands. False if it has tried."""
    walk = walks.records[index]
    lane = lanes.records[index]
    if not walk["differences"] or lane["value"] > lane["cutoff"] or walk["rescues"] >= (3 if lane["thorough"] else 1):
        return False
    if walk["rescues"] or walk["length"] == 0.0:  # the objective may be coarser than it looks
        multiply(requests.lengths[index], 100.0)
    walk["rescues"] += 1
    walk["fraction"] = 0.0
    lane["radius"] = max(lane["radius"], walk["length"])
    requests.central[index] = True
    requests.gradient_below[index] = ALWAYS
    copy(requests.points[index, 0], lanes.position[index])
    return True
