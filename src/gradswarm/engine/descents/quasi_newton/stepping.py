"""One step of a projected quasi-Newton descent: aim it, try it, and learn from it."""

import math

from gradswarm.engine.descents.kinks.evidence import note_step
from gradswarm.engine.descents.lanes import Lanes, is_not_convex, note_gain
from gradswarm.engine.descents.quasi_newton.curvature import apply, embolden, is_full, learn
from gradswarm.engine.descents.quasi_newton.faces import fit_to_box, uncouple
from gradswarm.engine.descents.quasi_newton.gauging import gauge
from gradswarm.engine.descents.quasi_newton.probing import note_stiffness
from gradswarm.engine.descents.quasi_newton.walks import Walks
from gradswarm.engine.descents.quasi_newton.wrapping import fold, pressed
from gradswarm.engine.numerics.compiled import Record, compiled
from gradswarm.engine.numerics.vectors import distance, dot, multiply
from gradswarm.engine.protocol.requests import NEVER, Requests
from gradswarm.engine.protocol.space import Space

GROWTH = 3.0  # of the trust radius over the last step
PARABOLIC = 0.01  # a cubic term below this share of the quadratic one counts as none
SHORTEST = 1e-10  # step, as a share of the way come; the descent that finishes a round starts its way anew
MOST_REFUSALS = 30
SHORT = 0.03  # step, in natural sizes
SHARPER = 2.0


@compiled
def _apply_model(walks: Walks, index: int) -> None:
    """Sets the direction to the model's, over the variables that `work` marks as free."""
    direction = walks.direction[index]
    free = walks.work[index]
    for i in range(len(free)):
        direction[i] = -walks.gradient[index, i] * free[i]
        if free[i] == 0.0 and is_full(walks.curvature):
            uncouple(walks.curvature.rows[index], i)
    apply(walks.curvature, index, direction)
    for i in range(len(free)):
        direction[i] *= free[i]


@compiled
def aim(walks: Walks, lanes: Lanes, space: Space, index: int) -> None:
    """Sets the direction, holding still the integers and each variable that is pressed against a bound."""
    walk = walks.records[index]
    radius = lanes.records[index]["radius"]
    x = lanes.position[index]
    gradient = walks.gradient[index]
    direction = walks.direction[index]
    free = walks.work[index]
    largest = 0.0
    for i in range(len(x)):
        free[i] = 0.0 if pressed(space, i, x[i], gradient[i]) or space.integer[i] or lanes.held[i] else 1.0
        direction[i] = -gradient[i] * free[i]
    walk["steepness"] = math.sqrt(dot(direction, direction))
    if walks.curvature.records[index]["steps"]:
        _apply_model(walks, index)
    else:
        for i in range(len(x)):
            largest = max(largest, abs(direction[i]))
    if largest > 0.0:  # in two stages, lest the square of a huge gradient overflow
        multiply(direction, 1.0 / largest)
        multiply(direction, radius / math.sqrt(dot(direction, direction)))
    walk["predicted"] = -0.5 * dot(direction, gradient)
    if walks.curvature.records[index]["steps"] and is_full(walks.curvature) and 0.0 < walk["predicted"] < math.inf:
        fit_to_box(walks, space, index, x, min(radius / math.sqrt(dot(direction, direction)), 1.0))
        if not dot(direction, gradient) < 0.0:
            _apply_model(walks, index)
    walk["length"] = math.sqrt(dot(direction, direction))
    walk["shortest"] = SHORTEST * distance(x, lanes.origin[index])
    walk["refusals"] = 0
    walk["rebuff"] = 0.0
    walks.lines[index]["wall"] = math.inf
    # After a cliff the model may be far too timid, so a step is always long enough to show whether it is.
    walk["fraction"] = max(min(walk["length"], radius), 1.5 * walk["shortest"]) / walk["length"]


@compiled
def place_trial(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int, fraction: float) -> float:
    """Writes the point that this fraction of the step leads to. Returns the gradient times the move."""
    x = lanes.position[index]
    trial = requests.points[index, 0]
    gradient = walks.gradient[index]
    direction = walks.direction[index]
    slope = 0.0
    for i in range(len(x)):
        goal = x[i] + fraction * direction[i]
        period = walks.wrapping.periods[index, i] if walks.records[index]["refusals"] == 0 else 0.0
        trial[i] = fold(space, i, goal, period)
        slope += gradient[i] * ((goal if period else trial[i]) - x[i])
    return slope


@compiled
def try_step(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int, tolerance: float) -> bool:
    """Asks for the next trial point, and for a given gradient if it is accepted. False if no step could matter."""
    walk = walks.records[index]
    line = walks.lines[index]
    while walk["shortest"] < walk["fraction"] * walk["length"] < math.inf and walk["refusals"] < MOST_REFUSALS:
        slope = place_trial(walks, lanes, space, requests, index, walk["fraction"])
        if slope < 0.0:
            walk["slope"] = slope
            line["trials"] = 0
            line["gauged"] = False
            line["tried"] = walk["fraction"]
            line["gain"] = -1e-4 * slope  # Armijo's rule
            enough = lanes.records[index]["value"] - line["gain"]
            requests.gradient_below[index] = NEVER if walk["differences"] else enough
            return walk["refusals"] == 0 or -slope > tolerance
        walk["fraction"] *= 0.3  # a bound has bent the step uphill
        walk["refusals"] += 1
    return False


@compiled
def restart_if_timid(walks: Walks, lanes: Lanes, space: Space, index: int, tolerance: float) -> bool:
    """Drops a model that has nothing left to give though a plain gradient step has, as happens below a cliff."""
    walk = walks.records[index]
    step = walk["plain_size"] * walk["steepness"]
    if walk["restarts"] >= 2 or not step * walk["steepness"] > 1e3 * max(tolerance, walk["predicted"]):
        return False
    walk["restarts"] += 1
    walks.curvature.records[index]["steps"] = 0
    walks.curvature.records[index]["size"] = 0.0
    lanes.records[index]["radius"] = step
    aim(walks, lanes, space, index)
    return True


@compiled
def back_off(walks: Walks, lane: Record, index: int, rise: float, rounding: float) -> None:
    """Shortens a refused step to the bottom of the parabola through what is known.

    Over short steps a smooth function's parabolas agree. If they grow sharper, it may have jumps.
    """
    walk = walks.records[index]
    before = walk["rebuff"]
    shrink = -0.5 * walk["slope"] / (rise - walk["slope"]) if rise < math.inf else 0.3
    walk["rebuff"] = 2.0 * (rise - walk["slope"]) / (walk["fraction"] * walk["fraction"]) if rise < math.inf else 0.0
    short = walk["fraction"] * walk["length"] < SHORT and rise > 1e4 * rounding + 1e-9 * lane["drop"]
    lane["jammed"] |= walk["differences"] and short and walk["rebuff"] > SHARPER * before > 0.0
    walks.lines[index]["wall"] = walk["fraction"]
    walk["fraction"] *= min(max(shrink, 0.07), 0.5)
    walk["refusals"] += 1


@compiled
def learn_from_step(walks: Walks, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    walk = walks.records[index]
    lane = lanes.records[index]
    x = lanes.position[index]
    trial = requests.points[index, 0]
    step = walks.direction[index]
    change = walks.work[index]
    gain = lane["value"] - requests.values[index, 0]
    before, after = walks.gradient[index], requests.jacobians[index, 0]
    for i in range(len(step)):
        around = walks.wrapping.periods[index, i] > 0.0 and walk["refusals"] == 0
        step[i] = walk["fraction"] * step[i] if around else trial[i] - x[i]
        change[i] = after[i] - before[i] if step[i] != 0.0 else 0.0
    bend = dot(step, change)
    length = math.sqrt(dot(step, step))
    # The two values fix a cubic along the step, which gives the curvature at its end and not the mean.
    above_rounding = bend > 1e3 * requests.precision[0] * abs(lane["value"])
    cubic = (gain + walk["slope"] + 0.5 * bend) / bend if above_rounding else 0.0
    foreseen = walk["rebuff"] * walk["fraction"] * walk["fraction"]
    note_step(walks.kinks.records[index], space, trial, step, change, cubic, foreseen)
    lane["bent"] |= is_not_convex(lane, gain + walk["slope"], gain)
    if 0.0 < bend < math.inf:
        walk["plain_size"] = bend / dot(change, change)
        if walk["differences"]:
            note_stiffness(walks, index, change, bend)
        if walks.lines[index]["gauged"]:
            gauge(walks, space, requests, index)
        multiply(change, min(max(1.0 + 6.0 * cubic, 0.3), 3.0))
        learn(walks.curvature, index, step, change, abs(cubic) < PARABOLIC)
    else:
        embolden(walks.curvature, index)
    note_gain(lane, gain)
    walk["gain"] = max(gain, 0.3 * walk["gain"])
    lane["radius"] = max(0.0 if walk["refusals"] else lane["radius"], GROWTH * length)
