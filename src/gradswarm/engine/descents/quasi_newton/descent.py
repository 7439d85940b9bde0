"""The course of a quasi-Newton descent: what it does with each answer, and when it ends."""

import math

from gradswarm.engine.descents.kinks import descent as kinked
from gradswarm.engine.descents.kinks.evidence import is_kinked, note_way, open_case
from gradswarm.engine.descents.kinks.verdicts import SMOOTH
from gradswarm.engine.descents.lanes import (
    BALK,
    CULLED,
    DESCENDING,
    DIVERGED,
    FAILED,
    FAR,
    GOING,
    RETURNED,
    SETTLED,
    STALLED,
    TIRED,
    Descent,
    Lanes,
    cannot_win,
    is_glanced,
    is_not_convex,
    is_overdrawn,
    land,
    reset_lengths,
)
from gradswarm.engine.descents.quasi_newton.lines import follow_line
from gradswarm.engine.descents.quasi_newton.probing import fit_steps, retake
from gradswarm.engine.descents.quasi_newton.pull import add_pull
from gradswarm.engine.descents.quasi_newton.stepping import aim, back_off, learn_from_step, restart_if_timid, try_step
from gradswarm.engine.descents.quasi_newton.walks import Walks, new_walks
from gradswarm.engine.descents.quasi_newton.wrapping import judge, pressed, wrap
from gradswarm.engine.numerics.compiled import Floats, compiled, entry
from gradswarm.engine.numerics.vectors import copy, distance, dot, fill
from gradswarm.engine.protocol.ledger import NO_ANSWER
from gradswarm.engine.protocol.requests import ALWAYS, Requests
from gradswarm.engine.protocol.space import Space

TOLERANCE = 1e-8  # of the value, or of the drop if that is smaller
LEADING_TOLERANCE = 1e-10  # for a descent that has the best value of its round
PULLED_TOLERANCE = 1e-3  # of the spring's energy at a natural size; the rest is left for after the release
SPENT = 15.0  # tolerances; one refusal may bring a step that promised this much below the tolerance
CANCELLED = 1e-14  # of the drop: a value near 0 may be what is left of large terms, and carry their rounding
WRAP_AGE = 3  # the first steps often touch a bound and leave it again


@compiled
def _hides_leader(lanes: Lanes, index: int, gradient: Floats) -> bool:
    """Whether the tangent passes well above the round's best minimum, which that of a convex function never does."""
    lane = lanes.records[index]
    height = lane["value"] - lane["cutoff"]
    above = height + dot(gradient, lanes.leader) - dot(gradient, lanes.position[index])
    return lane["age"] > 1 and is_not_convex(lane, above, height)


@compiled
def _accept(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int, stepped: bool) -> None:
    """Moves the lane to the point just answered."""
    walk = walks.records[index]
    lane = lanes.records[index]
    value = requests.values[index, 0]
    gradient = requests.jacobians[index, 0]
    moving = 0
    for i in range(len(gradient)):
        moving += not lanes.held[i]
        gradient[i] = gradient[i] if abs(gradient[i]) < math.inf and not lanes.held[i] else 0.0
    sides = 2.0 if requests.central[index] else 1.0
    walk["price"] = sides * min(walk["gradient_cost"], moving) if walk["differences"] else walk["gradient_cost"]
    lane["cost"] += walk["price"]
    if lane["age"] == 0:
        walk["gain"] = 0.0
        walk["rescues"] = 0
        walk["mark"] = value
        walk["next_mark"] = 0.0
        lane["value"] = value
        lane["drop"] = 0.0
        walks.curvature.records[index]["steps"] = 0
        walks.curvature.records[index]["size"] = lane["give"]
        walk["plain_size"] = 0.0
        walk["restarts"] = 0
        open_case(walks.kinks.records[index], lane["radius"], True)
        fill(walks.stiffness[index], 0.0)
    elif stepped:
        learn_from_step(walks, lanes, space, requests, index)
    lane["drop"] += max(lane["value"] - value, 0.0)
    lane["value"] = value
    lane["age"] += 1
    if lane["age"] >= walk["next_mark"]:
        walk["earlier"] = walk["mark"]
        walk["mark"] = value
        walk["next_mark"] = 1.15 * lane["age"]
    copy(lanes.position[index], requests.points[index, 0])
    note_way(walks.kinks.records[index], distance(lanes.position[index], lanes.origin[index]), lane["drop"])
    copy(walks.gradient[index], gradient)
    walk["flat"] = dot(gradient, gradient) == 0.0
    lane["bent"] |= _hides_leader(lanes, index, gradient)
    aim(walks, lanes, space, index)
    fit_steps(walks, lanes, requests, index)


@compiled
def _verdict(walks: Walks, lanes: Lanes, index: int, tolerance: float) -> int:
    walk = walks.records[index]
    lane = lanes.records[index]
    x = lanes.position[index]
    expected = max(walk["predicted"], walk["gain"])
    height = lane["value"] - lane["cutoff"]
    if dot(x, x) > FAR * FAR:
        return DIVERGED
    if lane["age"] > 2 and walks.curvature.records[index]["steps"]:
        if expected <= max(tolerance, PULLED_TOLERANCE * lane["pull"]):
            return SETTLED
        if cannot_win(lane, expected + walk["earlier"] - lane["value"]):
            return CULLED
    if is_glanced(lane):
        return RETURNED
    if abs(height - walk["predicted"]) < 0.5 * height and distance(x, lanes.leader) < lane["home"]:
        return RETURNED
    return TIRED if lane["age"] > (200 + 50 * len(x)) * (10 if lane["thorough"] else 1) else GOING


@compiled
def _turn_to_kink(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int, outcome: int) -> bool:
    """Hands the lane over if there is evidence of a kink. A pulled one lands, to be released first."""
    walk = walks.records[index]
    lane = lanes.records[index]
    if not is_kinked(walks.kinks.records[index], lanes.position[index], outcome, lane["drop"], walk["steepness"]):
        return False
    walk["refusals"] = 0
    lane["stiffness"] = 0.0
    if lane["pull"] > 0.0:
        land(lane, STALLED, 0.0, 0.0)
    else:
        lane["kinked"] = True
        kinked.begin(walks.kinks, lanes, space, requests, index, walk["steepness"])
    return True


@compiled
def _take_back(walks: Walks, lanes: Lanes, requests: Requests, index: int) -> None:
    """Goes on from the lane's position, with a new model."""
    lane = lanes.records[index]
    lane["radius"] = 0.1 * lane["reach"]
    open_case(walks.kinks.records[index], lane["radius"], False)
    walks.records[index]["fraction"] = 0.0
    walks.curvature.records[index]["steps"] = 0
    walks.curvature.records[index]["size"] = 0.0
    copy(requests.points[index, 0], lanes.position[index])
    reset_lengths(lanes, requests.lengths[index])
    requests.central[index] = lane["thorough"]
    requests.gradient_below[index] = ALWAYS


@compiled
def _advance(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    walk = walks.records[index]
    lane = lanes.records[index]
    trial = requests.points[index, 0]
    value = requests.values[index, 0]
    wrapped = walk["wrapped"] if lane["age"] else -1
    accepted = value < requests.gradient_below[index]
    lane["cost"] += 1.0
    walk["wrapped"] = -1
    if wrapped >= 0:
        onward = accepted and not pressed(space, wrapped, trial[wrapped], requests.jacobians[index, 0, wrapped])
        judge(walks.wrapping, space, index, wrapped, onward, (value - lane["value"]) / walks.gradient[index, wrapped])
    if accepted:
        _accept(walks, lanes, space, requests, index, wrapped < 0 and walk["fraction"] > 0.0)
    elif lane["age"] == 0:
        lane["violation"], lane["value"] = NO_ANSWER
        land(lane, FAILED, 0.0, 0.0)
        return
    elif wrapped < 0:
        back_off(walks, lane, index, value - lane["value"], requests.precision[0] * abs(lane["value"]))

    rounding = requests.precision[0] * abs(lane["value"])
    outcome = GOING
    share = 0.0 if lane["thorough"] else LEADING_TOLERANCE if lane["value"] < lane["cutoff"] else TOLERANCE
    tolerance = max(rounding, lane["tolerance"], share * min(abs(lane["value"]), lane["drop"]))
    if accepted or wrapped >= 0:
        outcome = _verdict(walks, lanes, index, tolerance)
        if lane["age"] > WRAP_AGE and outcome not in (TIRED, DIVERGED) and lane["pull"] == 0.0:
            walk["wrapped"] = wrap(walks.wrapping, space, index, lanes.position[index], walks.gradient[index], trial)
        if walk["wrapped"] >= 0:
            requests.gradient_below[index] = lane["value"] + 1e3 * rounding + 1e-3 * walk["gain"]
            return
    slack = 2.0 * max(walk["predicted"], walk["gain"])
    if _turn_to_kink(walks, lanes, space, requests, index, outcome):
        return
    if outcome == GOING and try_step(walks, lanes, space, requests, index, tolerance):
        return
    if outcome in (GOING, SETTLED) and restart_if_timid(walks, lanes, space, index, tolerance):
        outcome = GOING
        if try_step(walks, lanes, space, requests, index, tolerance):
            return
    if outcome == GOING:
        flat = lane["drop"] == 0.0 and walk["flat"]
        spent = walk["predicted"] <= SPENT * tolerance + CANCELLED * lane["drop"]
        settled = not flat and (spent or walk["length"] < 4.0 * walk["shortest"])
        if not settled and retake(walks, lanes, requests, index):
            return
        # At a kink the gradient stays steep. At a smooth minimum that rounding hides, it has all but vanished.
        settled |= walk["steepness"] * distance(lanes.position[index], lanes.origin[index]) < 1e-6 * lane["drop"]
        outcome = SETTLED if settled else STALLED
        if _turn_to_kink(walks, lanes, space, requests, index, outcome):
            return
        slack = 2.0 * min(2.0 * abs(walk["predicted"]), walk["gain"])
    lane["stiffness"] = 1.0 / walk["plain_size"] if walk["plain_size"] > 0.0 else 0.0
    land(lane, outcome, slack + 8.0 * tolerance, 3.0 * min(walk["length"], lane["radius"]) + 10.0 * walk["shortest"])


@entry
def descend(walks: Walks, lanes: Lanes, space: Space, requests: Requests, first: int, last: int) -> bool:
    steer = False
    for index in range(first, last):
        lane = lanes.records[index]
        if lane["phase"] == DESCENDING and lane["age"] and walks.kinks.records[index]["active"]:
            outcome = kinked.advance(walks.kinks, lanes, space, requests, index)
            if outcome == SMOOTH:
                _take_back(walks, lanes, requests, index)
            elif outcome != GOING:
                land(lane, outcome, lane["slack"], lane["reach"])
        elif lane["phase"] == DESCENDING:
            if lanes.records[index]["pull"] > 0.0:
                add_pull(space, requests, index, lanes.records[index]["pull"])
            if follow_line(walks, lanes, space, requests, index):
                continue
            _advance(walks, lanes, space, requests, index)
            walk = walks.records[index]
            lanes.records[index]["balked"] = walk["refusals"] == BALK or (walk["differences"] and walk["flat"])
        if lane["phase"] == DESCENDING and is_overdrawn(lane):
            land(lane, TIRED, 0.0, 0.0)
        steer |= lanes.records[index]["phase"] != DESCENDING or lane["balked"] or lane["jammed"]
    return steer


QUASI_NEWTON = Descent(1, new_walks, descend, threaded=True)
