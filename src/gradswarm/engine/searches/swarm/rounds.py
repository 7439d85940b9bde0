"""Ends a round: when it has gone stale, or has come to the best depth of the run."""

import math

from gradswarm.engine.descents.lanes import SETTLED, ran_to_end
from gradswarm.engine.numerics.compiled import Record, compiled
from gradswarm.engine.numerics.vectors import distance
from gradswarm.engine.protocol.ledger import best_grade, depth
from gradswarm.engine.searches.swarm.minima import Minima, depth_at, grade_at
from gradswarm.engine.searches.swarm.parts import current, is_divided
from gradswarm.engine.searches.swarm.state import ONWARD, RESTARTING, Steering

PATIENCE = 20.0  # moves without a new best that end a round, beside half those that it took to find that best
PATIENCE_PER_VARIABLE = 0.8
PATIENCE_PER_DISSENT = 0.5  # each round that ended higher than the best adds this share, up to MOST_PATIENCE times
MOST_PATIENCE = 4.0
UNHURRIED = 2.0  # short rounds bring agreement sooner, and long ones reach a target sooner
FLAT_PATIENCE = 15.0  # where every value so far is the same, and all hangs on a lucky draw
BARREN = 0.6  # the share of the patience that ends a round in which no new minimum turns up
RESTARTS = 1000  # in a round of them, over the square of the number of variables: beyond a few they cover little
WIDEST_GAP = 1e-5  # of the function's relief, between rounds that agree though their descents did not settle
GRAINS = 1e5  # the most that rounding may be, over the finest change seen
BOWL_STARTS = 6  # fresh descents that must find one and the same minimum before it is taken for the only one
FINISHED = 2  # the best minima of a round are descended to the end, in case one was culled too soon


@compiled
def rounding(steering: Steering) -> float:
    """A value near 0 may be what is left of terms far larger than the drop, unless it has moved in far finer steps."""
    drop = current(steering.parts)["drop"]
    return min(1e-13 * drop, GRAINS * steering.course[0]["grain"]) if drop < math.inf else 0.0


@compiled
def resolution(steering: Steering) -> float:
    """Minima closer than this in depth are equally good."""
    pool = steering.pool
    course = steering.course[0]
    relief = depth_at(pool, pool.size[0] // 2) - depth_at(pool, 0)
    return 1e-8 * relief + rounding(steering) + course["blur"] + 0.25 * course["tol"]


@compiled
def has_one_minimum(part: Record) -> bool:
    """As far as anyone can tell."""
    return not part["varied"] and part["drop"] < math.inf


@compiled
def gone_stale(steering: Steering) -> bool:
    lanes = len(steering.tasks)
    course = steering.course[0]
    part = current(steering.parts)
    d = part["size"]
    if course["strategy"] == RESTARTING:
        return course["stale"] >= max(min(45 * d, RESTARTS // (d * d)), 3)
    if has_one_minimum(part):
        enough = is_divided(steering.parts) or course["cost"] >= 400 + 70 * min(d, 10)
        return enough and part["fresh"] >= BOWL_STARTS and course["stale"] >= BOWL_STARTS + 2 * lanes
    doubt = min(1.0 + PATIENCE_PER_DISSENT * (part["rounds"] - part["agreed"]), MOST_PATIENCE)
    if part["drop"] == math.inf and depth_at(steering.pool, steering.pool.size[0] - 1) == depth_at(steering.pool, 0):
        doubt = FLAT_PATIENCE
    elif course["matched"] and course["strategy"] != ONWARD:
        return True
    hurried = course["stop"] or is_divided(steering.parts)  # a target waits for every part to have had its turn
    length = 1.0 if hurried else UNHURRIED
    patience = length * doubt * (PATIENCE + PATIENCE_PER_VARIABLE * min(d, 40)) + 2 * lanes
    age = length * (course["moves"] - course["stale"])
    return course["barren"] >= BARREN * patience or course["stale"] >= patience + 0.5 * age


@compiled
def cutoff(steering: Steering) -> float:
    """The value that a descent must beat. Fresh starts alone build on nothing, so theirs is the best of the run."""
    value = grade_at(steering.pool, 0)[1]
    return min(value, steering.course[0]["best"]) if steering.course[0]["strategy"] == RESTARTING else value


@compiled
def next_to_finish(pool: Minima, most: int) -> int:
    """The slot of a leading minimum that no descent has been run from to the end, or -1."""
    for rank in range(min(pool.size[0], most)):
        known = pool.records[pool.order[rank]]
        if not known["finished"] and (rank == 0 or not ran_to_end(known["outcome"])):
            known["finished"] = True
            return pool.order[rank]
    return -1


@compiled
def standing(steering: Steering) -> tuple[float, float, float]:
    """How much deeper the round's best minimum is than the run's, its margin, and the widest that a margin may be."""
    course = steering.course[0]
    pool = steering.pool
    winner = pool.records[pool.order[0]]
    grade = grade_at(pool, 0)
    best = best_grade(course)
    lead = depth(best) - depth(grade)
    if (grade[0] > 0.0) != (best[0] > 0.0) or lead != lead:
        lead = math.inf if grade < best else -math.inf
    # A descent that was still falling fast has a large slack, and must not agree with everything.
    widest = WIDEST_GAP * max(current(steering.parts)["drop"], depth_at(pool, pool.size[0] // 2) - depth(grade))
    slack = winner["slack"] if winner["outcome"] == SETTLED else min(winner["slack"], max(widest, 0.25 * course["tol"]))
    return lead, slack + resolution(steering), widest


@compiled
def agrees(steering: Steering) -> bool:
    """Whether the round's best minimum is as deep as the run's."""
    course = steering.course[0]
    pool = steering.pool
    lead, margin, widest = standing(steering)
    same_place = distance(pool.points[pool.order[0]], steering.parts.base) < 1e-3 * current(steering.parts)["range"]
    return abs(lead) <= margin + course["margin"] or (abs(lead) <= widest < math.inf and same_place)


@compiled
def has_matched(steering: Steering) -> bool:
    """Whether the round has settled at the best depth of the run, which needs no second polish."""
    pool = steering.pool
    settled = pool.size[0] > 0 and pool.records[pool.order[0]]["outcome"] == SETTLED
    return settled and current(steering.parts)["agreed"] > 0 and agrees(steering)


@compiled
def may_win(steering: Steering) -> bool:
    """Whether the round's best minimum is worth polishing to the last digit."""
    lead, margin, _ = standing(steering)
    return steering.pool.records[steering.pool.order[0]]["outcome"] != SETTLED or lead > -100.0 * margin
