"""Counts the rounds that agree, and ends the run when they are enough.

A round starts from a fresh point with an empty pool, so it is an independent start.
"""

import math

from gradswarm.engine.numerics.compiled import Record, compiled, piece
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import best_grade
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.swarm.minima import depth_at, grade_at
from gradswarm.engine.searches.swarm.parts import WHOLE, Parts, current, is_divided, undivide
from gradswarm.engine.searches.swarm.rounds import agrees, has_one_minimum, standing
from gradswarm.engine.searches.swarm.state import ONWARD, RESTARTING, SWARMING, Steering

CONVERGED = Status.CONVERGED.value
UNCONFIRMED = Status.UNCONFIRMED.value
UNDECIDED = Status.BETWEEN_ROUNDS.value

AGREEMENT = 4  # rounds that must end at the best depth
FOR_DISSENT = 2  # more of them, at most: one for each round that did not
FOR_CROWDING = 12  # and more, at most, the less that the best minimum leads the next by
CROWD = 8  # the best minima, whose spread that lead is measured by
CLOSE = 0.1  # a longer lead calls for none
MOST_DISSENT = 20  # rounds, beside twice those that it took to find the best, after which the run gives up
FRUITLESS = 3  # rounds with no finite value, or one more with no feasible point, after which it does


@compiled
def _compare(steering: Steering, part: Record) -> bool:
    """Counts the round's best minimum as agreeing with the best so far, or beating it. False if it adds nothing."""
    course = steering.course[0]
    parts = steering.parts
    pool = steering.pool
    grade = grade_at(pool, 0)
    better = grade < best_grade(course)
    level = agrees(steering)
    if level:
        part["agreed"] += course["strategy"] != ONWARD
    elif better:
        part["agreed"] = 1
        part["best_round"] = part["rounds"]
        if is_divided(parts) and parts.division[0]["current"] == WHOLE:  # so its parts were not independent after all
            undivide(parts)
    if better:
        course["margin"] = standing(steering)[1]
        course["violation"], course["best"] = grade
        copy(parts.base, pool.points[pool.order[0]])
    return course["strategy"] != ONWARD if level else better


@compiled
def _crowding(steering: Steering) -> int:
    """The rounds to add where the best minimum is only just ahead, so that one a little deeper would be no surprise."""
    found = steering.found
    spread = depth_at(found, min(found.size[0], CROWD) - 1) - depth_at(found, 0)
    dust = 1e-5 * spread + 1e-7 * current(steering.parts)["drop"]  # descents to one depth may end this far apart
    for rank in range(1, found.size[0]):
        gap = depth_at(found, rank) - depth_at(found, 0)
        if gap > dust + found.records[found.order[rank]]["slack"] + steering.course[0]["margin"]:
            return int(min(2.0 * math.sqrt(CLOSE * spread / gap), FOR_CROWDING)) if gap < CLOSE * spread else 0
    return 0


@compiled
def _judge(steering: Steering, part: Record) -> int:
    """`CONVERGED` once there is evidence enough for a part, and `UNCONFIRMED` once there is unlikely ever to be."""
    dissent = part["rounds"] - part["agreed"]
    crowding = 0 if is_divided(steering.parts) else _crowding(steering)
    needed = AGREEMENT + min(dissent, FOR_DISSENT) + crowding
    convex = not part["varied"] and not part["bent"]
    if part["agreed"] >= needed and (convex or part["restarts"] > 0 or is_divided(steering.parts)):
        return CONVERGED
    if dissent < MOST_DISSENT + 2 * part["best_round"]:
        return UNDECIDED
    return CONVERGED if part["agreed"] >= AGREEMENT and crowding == 0 else UNCONFIRMED


@compiled
def _judge_parts(parts: Parts) -> int:
    """The run ends after a round on the whole, once every part has been judged."""
    status = CONVERGED
    for part in parts.records[1 : parts.division[0]["count"] + 1]:
        if part["surplus"] == 0 or parts.division[0]["current"] != WHOLE:
            return UNDECIDED
        status = status if part["agreed"] >= AGREEMENT else UNCONFIRMED
    return status


@compiled
def _clear_round(steering: Steering) -> None:
    course = steering.course[0]
    evolution = steering.evolution.records[0]
    evolution["running"] &= not evolution["informed"]
    steering.pool.size[0] = course["moves"] = course["stale"] = course["barren"] = 0
    course["opened"] = course["closing"] = course["matched"] = evolution["led"] = False
    course["rounds"] += 1
    course["cost"] = 0.0


@piece
def close_round(steering: Steering) -> int:
    """Returns the run's status."""
    course = steering.course[0]
    part = current(steering.parts)
    telling = steering.pool.size[0] > 0 and _compare(steering, part)
    # Fresh starts alone are expected to lose wherever moves between minima are needed, so that is no dissent.
    part["rounds"] += telling or (course["strategy"] != ONWARD and course["strategy"] != RESTARTING)
    part["swarms"] += course["strategy"] == SWARMING or part["swarms"] == 0
    part["restarts"] += course["strategy"] == RESTARTING
    _clear_round(steering)
    if course["violation"] == math.inf:
        return Status.NOT_FINITE.value if course["rounds"] >= FRUITLESS else UNDECIDED
    if course["violation"] > 0.0:  # the least violations seldom agree
        return Status.INFEASIBLE.value if course["stop"] and course["rounds"] > FRUITLESS else UNDECIDED
    if part["rounds"] == part["agreed"] < part["fresh"] and course["strategy"] == SWARMING and has_one_minimum(part):
        # Nothing steered the fresh descents, so each was a start of its own.
        course["rounds"] += part["fresh"] - part["rounds"]
        part["rounds"] = part["agreed"] = part["fresh"]
        champion = steering.found.records[steering.found.order[0]]
        champion["hits"] = max(champion["hits"], part["fresh"])
    status = _judge(steering, part)
    part["surplus"] = part["surplus"] + 1 if status != UNDECIDED else 0
    status = _judge_parts(steering.parts) if is_divided(steering.parts) else status
    return status if course["stop"] else UNDECIDED
