"""Chooses each round's part and strategy, and shares the limit on evaluations among them."""

import math

from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.numerics.compiled import Record, compiled, piece
from gradswarm.engine.searches.swarm.moves import breed, given
from gradswarm.engine.searches.swarm.parts import (
    DIVIDED,
    UNTESTED,
    WHOLE,
    Parts,
    current,
    is_divided,
    searched,
    select,
    undivide,
)
from gradswarm.engine.searches.swarm.state import BREEDING, ONWARD, RESTARTING, ROUGH, SWARMING, Steering

# Shares of the limit.
BRED_IF_HARSH = 0.85
BRED_IF_SMOOTH = 0.5
ONE_DESCENT = 0.05  # for one on a kink of a function that is not convex
KINK_SHARE = 0.15  # the same at most, if it needs more for its `KINK_LINES`
LAST_CALL = 0.03  # kept for going on from the best point

# Evaluations for each variable.
LEAST_BRED = 100
MOST_BRED = 20_000
LEAST_DIVIDED = 300  # of a limit, for the test for parts to be worth making first

KINK_LINES = 15  # for each variable, that a descent on a kink usually takes
BRED_FIRST = 0.9  # of a round of breeding; the rest is for its descents
BRED_IN_DISPUTE = 0.4  # of the evaluations so far, while rounds disagree and the limit is far off
SIZE_POWER = 1.3  # a part's claim on the evaluations grows as this power of its size,
FADING = 0.3  # and falls by this factor with each round that agrees after it is confirmed
WHOLE_CLAIM = 0.001  # once the parts' claims are below this share of the whole's, it is searched again


@compiled
def _begin_parts(parts: Parts) -> None:
    for label in range(1, parts.division[0]["count"] + 1):
        part = parts.records[label]
        part["size"] = 0
        for other in parts.labels:
            part["size"] += other == label
        part["rounds"] = part["agreed"] = part["best_round"] = part["surplus"] = 0
        part["spent"] = part["bred"] = part["swarms"] = part["restarts"] = 0
        part["hops"] = part["descents"] = part["fresh"] = 0
        part["usual_cost"] = part["roughness"] = part["harshness"] = 0.0
        part["varied"] = part["bent"] = False
        part["range"] = parts.records[WHOLE]["range"]
        part["drop"] = math.inf


@compiled
def _claim(part: Record) -> float:
    return part["size"] ** SIZE_POWER * FADING ** min(part["surplus"], 9)


@compiled
def _neediest(parts: Parts, stop: bool) -> tuple[int, float]:
    """The part that has had the least for its claim, and its share of all claims. The whole, if none is left."""
    chosen = WHOLE
    least = math.inf
    total = 0.0
    for label in range(1, parts.division[0]["count"] + 1):
        part = parts.records[label]
        if not (part["surplus"] and stop):
            total += _claim(part)
            need = part["spent"] / _claim(part) if part["descents"] else -1.0
            chosen = label if need < least else chosen
            least = min(least, need)
    if total < WHOLE_CLAIM * _claim(parts.records[WHOLE]) and not stop:  # what the test for parts cannot see
        return WHOLE, 1.0
    return chosen, _claim(parts.records[chosen]) / total if chosen != WHOLE else 1.0


@compiled
def _may_breed(steering: Steering, budget: float) -> bool:
    course = steering.course[0]
    suited = course["planning"] and (course["unaided"] or current(steering.parts)["roughness"] > ROUGH)
    return suited and steering.population.best.shape[1] > 0 and budget > LEAST_BRED * (searched(steering.parts) + 3)


@compiled
def spare(steering: Steering, account: Record) -> float:
    """The evaluations left to the round. It leaves room for breeding, if its part is yet to have that."""
    course = steering.course[0]
    part = current(steering.parts)
    budget = course["share"] * (account["max_evals"] - course["began"])
    room = (BRED_IF_HARSH if part["harshness"] > ROUGH else BRED_IF_SMOOTH) * (budget + part["spent"])
    ending = course["stop"] and 1 < part["agreed"] == part["rounds"]
    owed = (
        (part["varied"] or part["bent"])
        and not ending
        and part["bred"] < 0.5 * room
        and _may_breed(steering, min(room, BRED_FIRST * budget))
    )
    leaves = owed and course["strategy"] != BREEDING
    return budget - (account["evaluations"] - course["began"]) - (room if leaves else 0.0)


@compiled
def limit_descent(steering: Steering, account: Record, lane: Record) -> None:
    """Holds a descent to the plan, unless its minimum may be the only one."""
    course = steering.course[0]
    size = searched(steering.parts)
    lane["allowance"] = lane["kink_allowance"] = 0.0
    if not (course["planning"] and course["unaided"] and _may_breed(steering, 0.5 * account["max_evals"])):
        return
    least = lane["cost"] + (20.0 + size) * (size + 1.0)
    needed = min(KINK_LINES * size * (size + 2.0), KINK_SHARE * account["max_evals"])
    lane["kink_allowance"] = max(least, needed, ONE_DESCENT * course["share"] * account["max_evals"])
    if current(steering.parts)["varied"] or is_divided(steering.parts):
        lane["allowance"] = max(lane["cost"] + spare(steering, account), least)


@compiled
def should_divide(steering: Steering, account: Record) -> bool:
    """Once rounds have disagreed. A search by differences with a limit to plan for is tested before it begins."""
    course = steering.course[0]
    whole = steering.parts.records[WHOLE]
    if steering.parts.division[0]["stage"] != UNTESTED or not course["planning"] or account["random"]:
        return False
    if course["opened"]:
        return steering.pool.size[0] > 0 and whole["agreed"] + 1 < whole["rounds"]
    limited = course["unaided"] and LEAST_DIVIDED < account["max_evals"] / whole["size"] < MOST_BRED
    unbegun = course["all_descents"] == 0 and not given.any_left(steering)
    return steering.parts.division[0]["premature"] or (limited and unbegun)


@compiled
def _choose_strategy(steering: Steering, part: Record, account: Record) -> None:
    """For a part that has had a round."""
    course = steering.course[0]
    budget = course["share"] * (account["max_evals"] - course["began"])
    dissent = part["rounds"] - part["agreed"]
    disputed = dissent > 0 and part["bred"] < BRED_IN_DISPUTE * part["spent"] and part["spent"] < 0.1 * budget
    pressed = spare(steering, account) < 0.05 * budget
    bred = min(BRED_FIRST * budget if pressed else float(part["spent"]), float(MOST_BRED * part["size"]))
    if (pressed or disputed) and _may_breed(steering, bred):
        course["strategy"] = BREEDING
        breed.start(steering, int(bred))
    elif 2 * part["restarts"] + is_divided(steering.parts) <= dissent and part["restarts"] < part["swarms"]:
        course["strategy"] = RESTARTING
    course["bold"] = course["walled"] and (part["swarms"] + part["restarts"]) % 4 > 0


@compiled
def _close_books(steering: Steering, evaluations: int) -> None:
    """Of the round that has ended."""
    course = steering.course[0]
    part = current(steering.parts)
    spent = evaluations - course["began"]
    part["spent"] += spent
    part["bred"] += spent if course["strategy"] == BREEDING else 0


@piece
def plan_round(steering: Steering, lanes: Lanes, account: Record) -> None:
    course = steering.course[0]
    parts = steering.parts
    _close_books(steering, account["evaluations"])
    if parts.division[0]["count"] and not is_divided(parts):
        _begin_parts(parts)
        course["reopened"] = False
        parts.division[0]["stage"] = DIVIDED
    parts.division[0]["premature"] &= is_divided(parts)
    if parts.division[0]["premature"] and parts.records[parts.division[0]["count"]]["descents"] > 0:
        undivide(parts)
        course["reopened"] = True
    left = account["max_evals"] - account["evaluations"]
    planned = is_divided(parts) or parts.records[WHOLE]["bred"] > 0
    last_call = planned and course["violation"] < math.inf and left < LAST_CALL * account["max_evals"]
    onward = course["reopened"] or last_call
    label, share = (WHOLE, 1.0) if onward else _neediest(parts, course["stop"])
    part = parts.records[label]
    if label != parts.division[0]["current"]:
        select(parts, label, lanes.held)
        steering.evolution.records[0]["running"] = False
        steering.evolution.records[0]["runs"] = part["rounds"] // 2
    course["began"] = account["evaluations"]
    course["share"] = share
    course["strategy"] = SWARMING
    course["bold"] = False
    # Parts are first given one descent each, lest the height of one hide the relief of another.
    course["brief"] = (label != WHOLE and part["descents"] == 0) or course["glancing"]
    course["glancing"] = False
    if onward or course["brief"] or (is_divided(parts) and label == WHOLE and course["stop"]):
        course["strategy"] = ONWARD
    elif part["rounds"]:
        _choose_strategy(steering, part, account)
