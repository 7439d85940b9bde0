"""Files what a descent has found, and adapts the range, the caution and the shares to how it went."""

import math

from gradswarm.engine.descents.lanes import FAILED, RETURNED, SETTLED, STALLED, Lanes
from gradswarm.engine.numerics.compiled import Record, compiled
from gradswarm.engine.numerics.vectors import copy, distance
from gradswarm.engine.protocol.ledger import LEAST_INFEASIBLE
from gradswarm.engine.searches.swarm.minima import find_twin, place, value_at
from gradswarm.engine.searches.swarm.rounds import resolution
from gradswarm.engine.searches.swarm.shares import EVOLVE, FINISH, FRESH, HOP, INNER, OPEN, settle
from gradswarm.engine.searches.swarm.state import ELITE, FIRST_HORIZON, Steering

MANY_VARIABLES = 10  # beyond this, minima of one depth are reported as one: a symmetric problem has countless copies
RETURNS = 0.4  # the share of hops that should fall back into a known basin
MISSES = 0.05  # the share of audited descents that may go lower than the culling rule promised
LEAST_CAUTION = 4.0
CONSOLATION = 0.1  # the reward for a good minimum that is no better than its parent
SETTLING = 15.0  # moves into a round before rewards count in full


@compiled
def _report(steering: Steering, lanes: Lanes, index: int) -> None:
    """Keeps a minimum for the result."""
    course = steering.course[0]
    found = steering.found
    lane = lanes.records[index]
    point = lanes.position[index]
    twin = find_twin(found, lane, point, max(course["range"], 1e-3), len(point) > MANY_VARIABLES)
    rank = place(found, twin, lane, point)
    if rank >= 0 and found.records[found.order[rank]]["round"] != course["rounds"]:
        found.records[found.order[rank]]["round"] = course["rounds"]
        found.records[found.order[rank]]["hits"] += 1


@compiled
def _join_pool(steering: Steering, lanes: Lanes, index: int) -> tuple[int, int, bool]:
    """Returns the minimum's rank and its twin's, -1 for none, and whether it adds anything to the pool."""
    course = steering.course[0]
    pool = steering.pool
    lane = lanes.records[index]
    point = lanes.position[index]
    twin = find_twin(pool, lane, point, course["range"], True)
    gained = True
    apart = 0.0
    if twin >= 0:
        known = pool.records[pool.order[twin]]
        apart = distance(point, pool.points[pool.order[twin]])
        gained = known["value"] - lane["value"] > known["slack"] + 1e-7 * abs(known["value"])
        course["varied"] |= apart > 0.05 + known["reach"] + lane["reach"]  # a copy, and there may be more to find
    rank = place(pool, twin, lane, point)
    while value_at(pool, 0) < LEAST_INFEASIBLE <= value_at(pool, pool.size[0] - 1):  # only feasible minima compare
        pool.size[0] -= 1
    if not 0 <= rank < pool.size[0]:
        return -1, twin, False
    known = pool.records[pool.order[rank]]
    known["finished"] |= lane["move"] == FINISH
    if apart < course["range"]:
        known["capture"] = max(known["capture"], distance(point, lanes.origin[index]))
    copy(lanes.leader, pool.points[pool.order[0]])
    course["clearance"] = math.inf
    for other in range(1, min(pool.size[0], ELITE)):
        course["clearance"] = min(course["clearance"], distance(lanes.leader, pool.points[pool.order[other]]))
    return rank, twin, gained


@compiled
def _adapt(course: Record, lane: Record, twin: int, moved: float, travelled: float) -> None:
    """`moved` is from the lane's parent to where it landed. `travelled` is from its start, in a typical variable."""
    move = lane["move"]
    outcome = lane["outcome"]
    if lane["promise"] > -math.inf:
        miss = (1.0 if lane["value"] < lane["promise"] else 0.0) - MISSES
        course["caution"] = min(max(course["caution"] * math.exp(miss), LEAST_CAUTION), 1e4)
    if outcome == SETTLED and lane["stiffness"] < math.inf:
        course["stiffness"] = lane["stiffness"]
    if outcome <= STALLED:
        course["roughness"] += 0.2 * ((1.0 if outcome == STALLED else 0.0) - course["roughness"])
    if move == HOP:
        course["hops"] += 1
        back = 1.0 if outcome != FAILED and (moved < 0.3 * lane["stride"] or 0 <= twin < ELITE) else 0.0
        change = math.exp((0.3 + 1.0 / course["hops"]) * (back - RETURNS))
        course["range"] = min(max(course["range"] * change, 1e-9), 0.3 if course["boxed"] else 0.1 * course["horizon"])
    elif FRESH <= move <= OPEN:
        if outcome <= STALLED and lane["drop"] > 0.0 and move != INNER:
            course["drop"] = min(course["drop"], lane["drop"])
        if move == OPEN and outcome == SETTLED:  # a long way shows that the start understated the scale
            course["horizon"] = max(course["horizon"], travelled)
            course["tame"] = max(course["tame"], 0.2 * travelled)
        # Look farther while starts find nothing new, but only a little beyond where the function is known to be tame.
        farther = twin >= 0 or (course["drop"] == math.inf and outcome in (FAILED, STALLED))
        horizon = min(course["horizon"] * (4.0 if farther else 0.8), 5.0 * course["tame"], course["wall"])
        course["horizon"] = max(horizon, FIRST_HORIZON)
        course["fresh"] += 1


@compiled
def receive(steering: Steering, lanes: Lanes, index: int) -> None:
    course = steering.course[0]
    pool = steering.pool
    lane = lanes.records[index]
    move = lane["move"]
    outcome = lane["outcome"]
    best = value_at(pool, 0)
    rank = -1
    twin = 0 if outcome == RETURNED else -1
    gained = False
    if outcome != FAILED and outcome != RETURNED:
        rank, twin, gained = _join_pool(steering, lanes, index)
        if outcome == SETTLED or lane["thorough"]:
            _report(steering, lanes, index)
    travelled = distance(lanes.position[index], lanes.origin[index]) / math.sqrt(len(lanes.leader))
    _adapt(course, lane, twin, distance(lanes.position[index], lanes.parent[index]), travelled)
    course["varied"] |= pool.size[0] > 1 or outcome == FAILED
    course["descents"] = course["descents"] + 1
    course["cost"] = course["cost"] + lane["cost"]
    if course["descents"] == 1:
        course["usual_cost"] = 0.5 * lane["cost"]
    if move >= OPEN:
        return
    reward = (1.0 if lane["value"] < lane["parent_value"] else CONSOLATION) / (1.0 + max(rank, 0))
    reward *= min(1.0, course["moves"] / SETTLING)  # beating the first few minima says little
    settle(steering.shares, move, lane["cost"], lane["advance"], reward if gained and rank < ELITE else 0.0)
    if move != EVOLVE:
        course["usual_cost"] += (lane["cost"] - course["usual_cost"]) / min(course["descents"], 20)
    course["moves"] = course["moves"] + 1
    course["stale"] = course["stale"] + 1
    course["barren"] = 0 if rank >= 0 and twin < 0 else course["barren"] + 1
    if gained and rank == 0 and best - lane["value"] > resolution(steering):
        course["stale"] = 0
        course["barren"] = 0
        course["closing"] = False
        course["evolved"] |= move == EVOLVE
