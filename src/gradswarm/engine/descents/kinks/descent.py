"""Shor's r-algorithm (1971), which converges linearly on kinks.

It steps along a line until the slope gives out, and shrinks its basis along the jump in the gradient. It never steps
back, so it keeps about as far from every kink as from the minimum, and differences seldom straddle one.
"""

import math

from gradswarm.engine.descents.kinks.basis import dilate, fit_differences
from gradswarm.engine.descents.kinks.cuts import recall, remember
from gradswarm.engine.descents.kinks.merit import gather_slopes, penalised, reweigh
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.kinks.verdicts import ASTRAY, note_line, verdict
from gradswarm.engine.descents.lanes import DIVERGED, FAR, GOING, SETTLED, STALLED, Lanes
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.vectors import copy, distance, dot, fill
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests, ask_differences
from gradswarm.engine.protocol.space import Space

ONWARD = 0.65  # a line goes on while its steps fall by this share of what its first slope promises
HASTE = 0.1  # the stride grows by this share more at each step of a line
MOST_FAILURES = 30
MOST_RETURNS = 10


@compiled
def _step(kinks: Kinks, space: Space, requests: Requests, index: int, stride: float) -> None:
    kink = kinks.records[index]
    point = kinks.point[index]
    kink["travel"] += stride
    kink["differencing"] = False
    for i in range(len(point)):
        point[i] += stride * kinks.direction[index, i]
        requests.points[index, 0, i] = min(max(point[i], space.lower[i]), space.upper[i])
    requests.gradient_below[index] = NEVER if kink["differences"] else ALWAYS


@compiled
def _set_out(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    """From the lane's position, with a round basis."""
    kink = kinks.records[index]
    x = lanes.position[index]
    radius = kink["radius"]
    kink["lines"] = kink["cuts"] = kink["failures"] = kink["steps"] = 0
    kink["spread"] = kink["fall"] = kink["wall"] * math.sqrt(len(x)) * radius
    kink["span"] = radius
    kink["steepness"] = kink["stride"] = 1.0
    kink["excess"] = kink["travel"] = 0.0
    kink["merit"] = -math.inf
    for i in range(len(x)):
        moves = not space.integer[i]
        fill(kinks.basis[index, i], 0.0)
        kinks.basis[index, i, i] = radius * moves
        kinks.sizes[index, i] = kink["wall"] * moves
        kinks.direction[index, i] = kinks.image[index, i] = 0.0
    copy(kinks.point[index], x)
    requests.central[index] = False
    _step(kinks, space, requests, index, 0.0)
    fit_differences(kinks, requests, index, requests.precision[0] * abs(lanes.records[index]["value"]))


@compiled
def begin(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int, steepness: float) -> None:
    """Takes over at the lane's position. The caller has set the weights of any constraints."""
    kink = kinks.records[index]
    x = lanes.position[index]
    # A basis grows much faster than it shrinks, so it had better start too small.
    kink["radius"] = 0.005 * distance(x, lanes.origin[index]) + 0.05 * min(kink["radius"], 0.01)
    kink["active"] = True
    kink["wall"] = steepness / math.sqrt(len(x))
    kink["best"] = math.inf
    kink["returns"] = 0
    _set_out(kinks, lanes, space, requests, index)


@compiled
def _come_back(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int) -> int:
    """Begins again at the best point with shorter steps."""
    kink = kinks.records[index]
    x = lanes.position[index]
    kink["radius"] *= 0.01
    kink["returns"] += 1
    if kink["returns"] > MOST_RETURNS or kink["radius"] < 1e-16 * math.sqrt(dot(x, x)):
        return STALLED
    _set_out(kinks, lanes, space, requests, index)
    return GOING


@compiled
def _rounding(kinks: Kinks, requests: Requests, index: int) -> float:
    """Of the merit: its own, and what that of the variables adds."""
    size = abs(kinks.records[index]["merit"])
    for i in range(kinks.point.shape[1]):
        size += kinks.sizes[index, i] * abs(kinks.point[index, i]) / math.sqrt(kinks.point.shape[1])
    return requests.precision[0] * size


@compiled
def _take_value(kinks: Kinks, lanes: Lanes, requests: Requests, index: int) -> float:
    """Returns the merit of the point just answered, and moves the lane there if it is the best."""
    kink = kinks.records[index]
    lane = lanes.records[index]
    trial = requests.points[index, 0]
    outputs = requests.outputs[index]
    lane["cost"] += 1.0 if kink["differences"] else 2.0
    if reweigh(kinks, index, outputs):
        kink["best"] = penalised(kinks, index, kinks.outputs[index])
        kink["cuts"] = 0
    merit = penalised(kinks, index, outputs)
    if merit < kink["best"] or kink["best"] == math.inf:
        lane["drop"] += max(lane["value"] - merit, 0.0)
        kink["best"] = lane["value"] = merit
        copy(lanes.position[index], trial)
        copy(kinks.outputs[index], outputs)
    for i in range(len(trial)):
        merit += kink["wall"] * abs(kinks.point[index, i] - trial[i])
    return merit


@compiled
def _next_stride(kinks: Kinks, index: int, merit: float) -> float:
    """After a step to a point of this merit: how far to go on, or back if it had no answer. 0 ends the line."""
    kink = kinks.records[index]
    if merit == math.inf:
        kink["failures"] += 1
        retreat = 0.7 * kink["stride"]
        kink["stride"] -= retreat
        return -retreat
    falling = merit < kink["merit"] - ONWARD * kink["fall"] * kink["stride"]
    kink["merit"] = merit
    kink["steps"] += 1
    if not falling:
        return 0.0
    kink["stride"] *= min(1.0 + HASTE * (kink["steps"] - 1), 3.0)
    return kink["stride"]


@compiled
def advance(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int) -> int:
    """Reads the lane's answer, and asks again unless it returns an outcome. The lane then has its slack and reach."""
    kink = kinks.records[index]
    lane = lanes.records[index]
    if not kink["differencing"]:
        stride = _next_stride(kinks, index, _take_value(kinks, lanes, requests, index))
        if dot(lanes.position[index], lanes.position[index]) > FAR * FAR:
            return DIVERGED
        if kink["failures"] == MOST_FAILURES:
            return STALLED
        if stride:
            _step(kinks, space, requests, index, stride)
            return GOING
    rounding = _rounding(kinks, requests, index)
    if kink["differencing"] or not kink["differences"]:
        gather_slopes(kinks, index, requests.points[index, 0], requests.outputs[index], requests.jacobians[index])
        if kink["differences"]:
            remember(kinks, index)
    elif not recall(kinks, index):
        lane["cost"] += fit_differences(kinks, requests, index, rounding)
        kink["differencing"] = True
        ask_differences(requests, index)
        return GOING
    if kink["lines"]:
        note_line(kinks, index)
    outcome = verdict(kinks, lanes, index, rounding)
    if outcome == ASTRAY:
        return _come_back(kinks, lanes, space, requests, index)
    if outcome != GOING:
        return outcome
    dilate(kinks, index)
    if not 0.0 < kink["fall"] < math.inf:  # level ground
        lane["slack"] = rounding
        return SETTLED if kink["fall"] == 0.0 and kink["merit"] == kink["best"] else STALLED
    kink["lines"] += 1
    kink["steps"] = 0
    kink["travel"] = 0.0
    kink["stride"] = 1.0
    _step(kinks, space, requests, index, 1.0)
    if kinks.weights.shape[1] > 1 and not kink["differences"]:  # some constraints may need them all the same
        fit_differences(kinks, requests, index, rounding)
    return GOING
