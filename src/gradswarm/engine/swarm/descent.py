"""A projected quasi-Newton descent within a trust radius. A gradient is paid for only once its step is accepted."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.compiled import Floats, Records, compiled, entry, record_type
from gradswarm.engine.requests import ALWAYS, Requests
from gradswarm.engine.space import Space
from gradswarm.engine.swarm.curvature import Curvature, apply, diagonal, embolden, learn, new_curvature
from gradswarm.engine.swarm.lanes import (
    CULLED,
    DESCENDING,
    DIVERGED,
    FAILED,
    RETURNED,
    SETTLED,
    STALLED,
    TIRED,
    Lanes,
    cannot_win,
    land,
)
from gradswarm.engine.swarm.wrapping import Wrapping, judge, new_wrapping, pressed, wrap
from gradswarm.engine.vectors import copy, distance, dot, fill, multiply

FAR = 1e40  # in natural sizes; a descent that gets this far has no minimum to find

WALK = record_type(
    gradient_cost=np.float64,  # in evaluations
    differences=np.bool_,
    first_value=np.float64,
    gain=np.float64,  # of the last steps
    marks=(np.float64, 2),  # type: ignore[arg-type]  # values at two earlier ages
    next_mark=np.float64,
    expected=np.float64,  # the gain still to come
    length=np.float64,  # of the model's step
    fraction=np.float64,  # of that step, being tried; 0 while the gradient is taken again in place
    slope=np.float64,  # gradient · trial step
    refusals=np.int64,  # since the last accepted step
    rescues=np.int64,
    shortest=np.float64,
    wrapped=np.int64,  # the variable that the trial point has wrapped, or -1
    bent=np.bool_,
)


class Descents(NamedTuple):
    records: Records  # (lanes,)
    gradient: Floats  # (lanes, d)
    direction: Floats
    shape: Floats  # the diagonal that the curvature model starts from
    stiffness: Floats
    work: Floats
    curvature: Curvature
    wrapping: Wrapping


def new_descents(lanes: int, variables: int, gradient_cost: float, differences: bool) -> Descents:
    records = np.zeros(lanes, WALK)
    records["gradient_cost"], records["differences"] = gradient_cost, differences
    gradient, direction, shape, stiffness, work = (np.zeros((lanes, variables)) for _ in range(5))
    return Descents(
        records,
        gradient,
        direction,
        shape,
        stiffness,
        work,
        new_curvature(lanes, variables),
        new_wrapping(lanes, variables),
    )


@compiled
def _begin(descents: Descents, lanes: Lanes, index: int, value: float) -> None:
    walk, lane = descents.records[index], lanes.records[index]
    walk["first_value"], walk["gain"], walk["expected"], walk["rescues"] = value, 0.0, 0.0, 0
    descents.curvature.records[index]["steps"] = 0
    walk["next_mark"], walk["marks"][1] = 0.0, value
    fill(descents.shape[index], 1.0)
    fill(descents.stiffness[index], 0.0)
    if lane["inherited"] and 0.0 > 0:
        for i in range(descents.shape.shape[1]):
            descents.shape[index, i] = lanes.softness[index, i] ** 0.0


@compiled
def _learn_from_step(descents: Descents, lanes: Lanes, requests: Requests, index: int) -> None:
    walk, lane = descents.records[index], lanes.records[index]
    step, change, gain = descents.direction[index], descents.work[index], lane["value"] - requests.values[index, 0]
    for i in range(len(step)):
        step[i] = requests.points[index, 0, i] - lanes.position[index, i]
        change[i] = requests.jacobians[index, 0, i] - descents.gradient[index, i] if step[i] != 0.0 else 0.0
    bend, length = dot(step, change), math.sqrt(dot(step, step))
    if 0.0 < bend < math.inf:
        # The values show how far the function is from a parabola, and so the curvature at the step's end.
        cubic = (gain + walk["slope"] + 0.5 * bend) / bend
        if bend < 1e3 * requests.precision[0] * abs(lane["value"]):
            cubic = 0.0
        if walk["differences"]:  # change² / bend is at most the Hessian's diagonal
            for i in range(len(step)):
                descents.stiffness[index, i] = max(change[i] * change[i] / bend, 0.8 * descents.stiffness[index, i])
        walk["bent"] = cubic < -0.03
        multiply(change, min(max(1.0 + 6.0 * cubic, 0.3), 3.0))
        learn(descents.curvature, index, descents.shape[index], step, change, abs(cubic) < 0.01)
    else:
        embolden(descents.curvature, index)
    walk["gain"] = max(gain, 0.3 * walk["gain"])
    lane["radius"] = max(0.0 if walk["refusals"] else lane["radius"], 3.0 * length)


@compiled
def _aim(descents: Descents, lanes: Lanes, space: Space, index: int) -> None:
    """Sets the direction, holding still each variable that the gradient presses against a bound."""
    walk, model, radius = descents.records[index], descents.curvature, lanes.records[index]["radius"]
    x, gradient, direction, free = (
        lanes.position[index],
        descents.gradient[index],
        descents.direction[index],
        descents.work[index],
    )
    for i in range(len(x)):
        free[i] = 0.0 if pressed(space, i, x[i], gradient[i]) or space.integer[i] else 1.0
        direction[i] = -gradient[i] * free[i]
    apply(model, index, descents.shape[index], direction)
    if model.records[index]["steps"] == 0 and 0.0 > 0:
        for i in range(len(x)):
            direction[i] = math.copysign(abs(direction[i]) ** (1.0 - 0.0), direction[i])
    largest = 0.0
    for i in range(len(x)):
        direction[i] *= free[i]
        largest = max(largest, abs(direction[i]))
    if model.records[index]["steps"] == 0 and largest > 0.0:  # in two stages, lest a huge gradient's square overflow
        multiply(direction, 1.0 / largest)
        multiply(direction, radius / math.sqrt(dot(direction, direction)))
    walk["length"], walk["refusals"] = math.sqrt(dot(direction, direction)), 0
    walk["fraction"] = min(1.0, radius / walk["length"])
    # After a cliff the model may be far too timid, so a step is always long enough to show whether it is.
    walk["shortest"] = 1e-11 * distance(x, lanes.origin[index])
    walk["fraction"] = max(walk["fraction"], 1.5 * walk["shortest"] / walk["length"])
    walk["expected"] = max(-0.5 * dot(direction, gradient), walk["gain"])


@compiled
def _tolerance(descents: Descents, lanes: Lanes, index: int, precision: float) -> float:
    """The gain that is not worth another step."""
    lane = lanes.records[index]
    size, drop = abs(lane["value"]), descents.records[index]["first_value"] - lane["value"]
    return max(precision * size, 0.0 if lane["thorough"] else 1e-8 * min(size, drop))


@compiled
def _verdict(descents: Descents, lanes: Lanes, index: int, tolerance: float) -> int:
    """Why the descent should end here, or -1."""
    walk, lane, x = descents.records[index], lanes.records[index], lanes.position[index]
    if dot(x, x) > FAR * FAR:
        return DIVERGED
    if lane["age"] > 2 and descents.curvature.records[index]["steps"]:
        if walk["expected"] <= tolerance:
            return SETTLED
        if cannot_win(lane, walk["expected"] + 1.0 * (walk["marks"][0] - lane["value"])):
            return CULLED
    height, predicted = lane["value"] - lane["cutoff"], -0.5 * dot(descents.direction[index], descents.gradient[index])
    if abs(height - predicted) < 0.5 * height and distance(x, lanes.leader) < lane["home"]:
        return RETURNED
    return TIRED if lane["age"] > (200 + 50 * len(x)) * (10 if lane["thorough"] else 1) else -1


@compiled
def _try_step(descents: Descents, lanes: Lanes, space: Space, requests: Requests, index: int, tolerance: float) -> bool:
    """Asks for the next trial point. False if no step along the direction could matter."""
    walk, x, trial = descents.records[index], lanes.position[index], requests.points[index, 0]
    while walk["shortest"] < walk["fraction"] * walk["length"] < math.inf and walk["refusals"] < 30:
        slope = 0.0
        for i in range(len(x)):
            trial[i] = min(max(x[i] + walk["fraction"] * descents.direction[index, i], space.lower[i]), space.upper[i])
            slope += descents.gradient[index, i] * (trial[i] - x[i])
        if slope < 0.0:
            walk["slope"] = slope
            requests.gradient_below[index] = lanes.records[index]["value"] + 1e-4 * slope
            return walk["refusals"] == 0 or -slope > tolerance
        walk["fraction"] *= 0.3  # a bound has bent the step uphill
        walk["refusals"] += 1
    return False


@compiled
def _rescue(descents: Descents, lanes: Lanes, requests: Requests, index: int) -> bool:
    """A stalled descent that is in the lead takes better differences where it stands. False if none are left to try."""
    walk, lane = descents.records[index], lanes.records[index]
    flat = walk["length"] == 0.0 and dot(descents.gradient[index], descents.gradient[index]) == 0.0
    if not walk["differences"] or lane["value"] > lane["cutoff"] or walk["rescues"] >= (3 if lane["thorough"] else 1):
        return False
    if walk["rescues"] or flat:  # the objective may be coarser than it looks
        multiply(requests.lengths[index], 100.0)
    walk["rescues"] += 1
    walk["fraction"], lane["radius"] = 0.0, max(lane["radius"], walk["length"])
    requests.central[index], requests.gradient_below[index] = True, ALWAYS
    copy(requests.points[index, 0], lanes.position[index])
    return True


@compiled
def _fit_differences(descents: Descents, lanes: Lanes, requests: Requests, index: int) -> None:
    """Shortens the difference step of each variable to what its curvature allows (after Stewart, 1967)."""
    walk, value, lengths = descents.records[index], lanes.records[index]["value"], requests.lengths[index]
    if walk["differences"] and walk["rescues"] == 0 and descents.curvature.records[index]["steps"]:
        diagonal(descents.curvature, index, descents.shape[index], lengths)
        size, bias = abs(value) + 1e-2 * min(walk["first_value"] - value, 1e10 * walk["expected"]), 0.0
        for i in range(len(lengths)):
            stiffness = max(descents.stiffness[index, i], 1.0 / abs(lengths[i]))
            bias += requests.precision[0] * size * stiffness * abs(lengths[i])
            lengths[i] = min(math.sqrt(size / stiffness) + 1e-30, 1.0 + abs(lanes.position[index, i]))
        requests.central[index] |= walk["expected"] < 1.0 * bias


@compiled
def _advance(descents: Descents, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    walk, lane = descents.records[index], lanes.records[index]
    value, gradient, outcome = requests.values[index, 0], requests.jacobians[index, 0], -1
    lane["cost"] += 1.0
    accepted, wrapped = value < requests.gradient_below[index], walk["wrapped"] if lane["age"] else -1
    walk["wrapped"] = -1
    if wrapped >= 0:
        onward = accepted and not pressed(space, wrapped, requests.points[index, 0, wrapped], gradient[wrapped])
        judge(descents.wrapping, index, wrapped, onward)
    if accepted:
        lane["cost"] += walk["gradient_cost"] * (2.0 if requests.central[index] else 1.0)
        for i in range(len(gradient)):
            gradient[i] = gradient[i] if abs(gradient[i]) < math.inf else 0.0
        if lane["age"] == 0:
            _begin(descents, lanes, index, value)
        elif walk["fraction"] > 0.0 and wrapped < 0:
            _learn_from_step(descents, lanes, requests, index)
        lane["value"], lane["age"] = value, lane["age"] + 1
        if lane["age"] >= walk["next_mark"]:
            walk["marks"][0], walk["marks"][1], walk["next_mark"] = walk["marks"][1], value, 1.15 * lane["age"]
        copy(lanes.position[index], requests.points[index, 0])
        copy(descents.gradient[index], gradient)
        _aim(descents, lanes, space, index)
        _fit_differences(descents, lanes, requests, index)
    elif lane["age"] == 0:
        lane["value"] = math.inf
        land(lane, FAILED, 0.0, 0.0)
        return
    elif wrapped < 0:  # back off to the bottom of the parabola through what is known
        shrink = -0.5 * walk["slope"] / (value - lane["value"] - walk["slope"]) if value < math.inf else 0.3
        walk["fraction"] *= min(max(shrink, 0.05), 0.5)
        walk["refusals"] += 1
    tolerance = _tolerance(descents, lanes, index, requests.precision[0])
    if accepted or wrapped >= 0:
        x, trial = lanes.position[index], requests.points[index, 0]
        copy(trial, x)
        if lane["age"] > 3.0 and (accepted or walk["refusals"] == 0):
            walk["wrapped"] = wrap(descents.wrapping, space, index, x, descents.gradient[index], trial)
        if walk["wrapped"] >= 0 and lane["age"] < 200 + 50 * len(x):
            requests.gradient_below[index] = (
                lane["value"] + 1e3 * requests.precision[0] * abs(lane["value"]) + 1e-3 * walk["gain"]
            )
            return
        walk["wrapped"] = -1
        outcome = _verdict(descents, lanes, index, tolerance)
    if outcome < 0:
        if _try_step(descents, lanes, space, requests, index, tolerance):
            return
        promised = -dot(descents.direction[index], descents.gradient[index])
        settled = walk["length"] > 0.0 and (promised <= 4.0 * tolerance or walk["length"] < 4.0 * walk["shortest"])
        if not settled and _rescue(descents, lanes, requests, index):
            return
        outcome = SETTLED if settled or walk["length"] == 0.0 else STALLED
        walk["expected"] = min(abs(promised), walk["gain"])
    lane["drop"] = walk["first_value"] - lane["value"]
    diagonal(descents.curvature, index, descents.shape[index], lanes.softness[index])
    land(lane, outcome, 2.0 * walk["expected"] + 8.0 * tolerance, 3.0 * min(walk["length"], lane["radius"]))


@entry
def descend(descents: Descents, lanes: Lanes, space: Space, requests: Requests, first: int, last: int) -> bool:
    """Advances each descent in a range of lanes. Returns whether any of those lanes needs steering."""
    steer = False
    for index in range(first, last):
        if lanes.records[index]["phase"] == DESCENDING:
            _advance(descents, lanes, space, requests, index)
        steer |= lanes.records[index]["phase"] != DESCENDING
    return steer
