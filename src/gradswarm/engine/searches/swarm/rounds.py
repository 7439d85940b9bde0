"""Ends a round that has gone stale, and ends the run when rounds agree.

A round starts from a fresh point with an empty pool, so it is an independent start.
"""

import math

from gradswarm.engine.descents.lanes import SETTLED, ran_to_end
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.vectors import distance
from gradswarm.engine.protocol.ledger import best_grade, depth
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.swarm.minima import Minima, depth_at, grade_at
from gradswarm.engine.searches.swarm.state import Steering

PATIENCE = 30.0  # moves without a new best that end a round, beside those that it took to find that best
PATIENCE_PER_VARIABLE = 3.0
PATIENCE_PER_DISSENT = 0.5  # each round that ended higher than the best adds this share, up to MOST_PATIENCE times
MOST_PATIENCE = 3.0
FLAT_PATIENCE = 10.0  # where every value so far is the same, and all hangs on a lucky draw
BARREN = 0.6  # the share of the patience that ends a round in which no new minimum turns up
AGREEMENT = 3  # rounds that must end at the best depth; one more if any did not
MOST_DISSENT = 20  # rounds, beside twice those that it took to find the best, after which the run gives up
WIDEST_GAP = 1e-5  # of the function's relief, between rounds that agree though their descents did not settle
BOWL_STARTS = 6  # fresh descents that must find one and the same minimum before the function is taken for a bowl
FINISHED = 4  # the best minima of a round are descended to the end, in case one was culled too soon


@compiled
def resolution(steering: Steering) -> float:
    """Minima closer than this in depth are equally good."""
    pool = steering.pool
    course = steering.course[0]
    rounding = 1e-15 * course["drop"] if course["drop"] < math.inf else 0.0
    return 1e-8 * (depth_at(pool, pool.size[0] // 2) - depth_at(pool, 0)) + rounding + course["blur"]


@compiled
def gone_stale(steering: Steering) -> bool:
    lanes = len(steering.tasks)
    course = steering.course[0]
    d = len(steering.phases)
    if not course["varied"] and course["drop"] < math.inf:  # a bowl, as far as anyone can tell
        enough = course["fresh"] >= BOWL_STARTS and course["cost"] >= 400 + 70 * min(d, 10)
        return enough and course["stale"] >= BOWL_STARTS + 2 * lanes
    doubt = min(1.0 + PATIENCE_PER_DISSENT * (course["rounds"] - course["agreed"]), MOST_PATIENCE)
    if course["drop"] == math.inf and depth_at(steering.pool, steering.pool.size[0] - 1) == depth_at(steering.pool, 0):
        doubt = FLAT_PATIENCE
    patience = doubt * (PATIENCE + PATIENCE_PER_VARIABLE * min(d, 40)) + 2 * lanes
    age = course["moves"] - course["stale"]
    return course["barren"] >= BARREN * patience or course["stale"] >= patience + age


@compiled
def next_to_finish(pool: Minima) -> int:
    """The slot of a leading minimum that no descent has been run from to the end, or -1."""
    for rank in range(min(pool.size[0], FINISHED)):
        known = pool.records[pool.order[rank]]
        if not known["finished"] and (rank == 0 or not ran_to_end(known["outcome"])):
            known["finished"] = True
            return pool.order[rank]
    return -1


@compiled
def _compare(steering: Steering) -> None:
    """Counts the round's best minimum as agreeing with the best so far, beating it, or losing to it."""
    course = steering.course[0]
    pool = steering.pool
    found = steering.found
    winner = pool.records[pool.order[0]]
    champion = found.order[0]
    grade = grade_at(pool, 0)
    best = best_grade(course)
    gap = abs(depth(grade) - depth(best)) if (grade[0] > 0.0) == (best[0] > 0.0) else math.inf
    # A descent that was still falling fast has a large slack, and must not agree with everything.
    widest = WIDEST_GAP * max(course["drop"], depth_at(pool, pool.size[0] // 2) - depth(grade))
    slack = winner["slack"] if winner["outcome"] == SETTLED else min(winner["slack"], widest)
    margin = slack + resolution(steering)
    same_place = distance(pool.points[pool.order[0]], found.points[champion]) < 1e-3 * course["range"]
    if gap <= margin + course["margin"] or (gap <= widest and same_place and found.records[champion]["hits"] > 1):
        course["agreed"] += 1
    elif grade < best:
        course["agreed"] = 1
        course["best_round"] = course["rounds"]
    if grade < best:
        course["violation"], course["best"] = grade
        course["margin"] = margin


@compiled
def close_round(steering: Steering) -> int:
    """Returns the run's status."""
    course = steering.course[0]
    if steering.pool.size[0]:
        _compare(steering)
    evolution = steering.evolution.records[0]
    evolution["running"] &= not evolution["informed"]
    steering.pool.size[0] = course["moves"] = course["stale"] = course["barren"] = 0
    course["opened"] = course["closing"] = evolution["led"] = False
    course["rounds"] += 1
    course["cost"] = 0.0
    if course["violation"] == math.inf:
        return Status.NOT_FINITE.value if course["rounds"] >= AGREEMENT else Status.BETWEEN_ROUNDS.value
    if not course["stop"]:
        return Status.BETWEEN_ROUNDS.value
    if course["violation"] > 0.0:  # the least violations seldom agree
        return Status.INFEASIBLE.value if course["rounds"] > AGREEMENT else Status.BETWEEN_ROUNDS.value
    if course["rounds"] == 1 and not course["varied"] and course["drop"] < math.inf:
        # Nothing steered the fresh descents, so each was a start of its own.
        course["rounds"] = course["agreed"] = steering.found.records[steering.found.order[0]]["hits"] = course["fresh"]
    if course["agreed"] >= AGREEMENT + (1 if course["agreed"] < course["rounds"] else 0):
        return Status.CONVERGED.value
    if course["rounds"] < MOST_DISSENT + 2 * course["best_round"]:
        return Status.BETWEEN_ROUNDS.value
    return Status.CONVERGED.value if course["agreed"] >= AGREEMENT else Status.UNCONFIRMED.value
