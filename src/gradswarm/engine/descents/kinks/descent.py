"""Shor's r-algorithm (1971), which converges linearly on kinks.

It steps along a line until the slope gives out, and shrinks its basis along the jump in the gradient. It never steps
back, so it keeps about as far from every kink as from the minimum, and differences seldom straddle one.
"""

import math

from gradswarm.engine.descents.kinks.basis import dilate
from gradswarm.engine.descents.kinks.cuts import recall, remember
from gradswarm.engine.descents.kinks.merit import penalised, reweigh, trespass
from gradswarm.engine.descents.kinks.slopes import ask_probes, open_probes, read_gradient, read_probes
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.kinks.verdicts import ASTRAY, note_line, verdict
from gradswarm.engine.descents.lanes import DIVERGED, FAR, GOING, SETTLED, STALLED, Lanes, reset_lengths
from gradswarm.engine.numerics.compiled import compiled, rare
from gradswarm.engine.numerics.vectors import add, copy, distance, dot, fill
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests
from gradswarm.engine.protocol.space import Space

ONWARD = 0.75  # a line goes on while its steps fall by this share of what its first slope promises
HASTE = 0.1  # the stride grows by this share more at each step of a line
MOST_FAILURES = 30
MOST_RETURNS = 10


@compiled
def _step(kinks: Kinks, space: Space, requests: Requests, index: int, stride: float) -> None:
    kink = kinks.records[index]
    add(kinks.point[index], stride, kinks.direction[index])
    kink["travel"] += stride
    kink["probed"] = -1
    kink["fine"] = kink["wall"] * trespass(space, kinks.point[index], requests.points[index, 0])
    requests.wanted[index] = 1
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
    kink["excess"] = kink["pace"] = kink["gain"] = kink["travel"] = 0.0
    kink["gentlest"] = math.inf
    kink["merit"] = -math.inf
    for i in range(len(x)):
        moves = not space.integer[i] and not lanes.held[i]
        fill(kinks.basis[index, i], 0.0)
        kinks.basis[index, i, i] = radius * moves
        kinks.direction[index, i] = 0.0
        kinks.gauge[index, i] = math.cos((i + 0.5) * (i + 0.5)) / (kink["wall"] * math.sqrt(len(x)) * radius)
    copy(kinks.point[index], x)
    requests.central[index] = False
    reset_lengths(lanes, requests.lengths[index])  # for constraints with no gradient, beside an objective with one
    _step(kinks, space, requests, index, 0.0)


@rare
def begin(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int, steepness: float) -> None:
    """Takes over at the lane's position. The caller has set the weights of any constraints."""
    kink = kinks.records[index]
    x = lanes.position[index]
    # A basis grows much faster than it shrinks, so it had better start too small.
    kink["radius"] = 0.005 * distance(x, lanes.origin[index]) + 0.05 * min(kink["radius"], 0.01)
    kink["active"] = lanes.records[index]["jammed"] = True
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
    kink = kinks.records[index]
    size = abs(kink["merit"]) + kink["wall"] * math.sqrt(dot(kinks.point[index], kinks.point[index]))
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
        kink["gain"] += max(lane["value"] - merit, 0.0)
        lane["drop"] += max(lane["value"] - merit, 0.0)
        kink["best"] = lane["value"] = merit
        copy(lanes.position[index], trial)
        copy(kinks.outputs[index], outputs)
    return merit + kink["fine"]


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
def _turn(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int, rounding: float) -> int:
    """Ends a line, whose last slopes are known, and begins the next unless it returns an outcome."""
    kink = kinks.records[index]
    lane = lanes.records[index]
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
    return GOING


@rare
def advance(kinks: Kinks, lanes: Lanes, space: Space, requests: Requests, index: int) -> int:
    """Reads the lane's answer, and asks again unless it returns an outcome. The lane then has its slack and reach."""
    kink = kinks.records[index]
    lane = lanes.records[index]
    if kink["probed"] < 0:
        stride = _next_stride(kinks, index, _take_value(kinks, lanes, requests, index))
        if dot(lanes.position[index], lanes.position[index]) > FAR * FAR:
            return DIVERGED
        if kink["failures"] == MOST_FAILURES:
            return STALLED
        if stride:
            _step(kinks, space, requests, index, stride)
            return GOING
    rounding = _rounding(kinks, requests, index)
    if not kink["differences"]:
        read_gradient(kinks, requests, index)
    elif kink["probed"] >= 0:
        read_probes(kinks, requests, index)
    elif not recall(kinks, index):
        open_probes(kinks, index, rounding)
    if kink["probed"] >= 0:
        lane["cost"] += ask_probes(kinks, space, requests, index)
        if requests.wanted[index]:
            return GOING
        requests.wanted[index] = 1
        remember(kinks, index)
    return _turn(kinks, lanes, space, requests, index, rounding)
