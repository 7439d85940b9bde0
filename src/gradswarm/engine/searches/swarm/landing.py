"""Files what a descent has found, and adapts the range, the caution and the shares to how it went."""

import math

from gradswarm.engine.descents.lanes import (
    CULLED,
    FAILED,
    RETURNED,
    SETTLED,
    STALLED,
    TIRED,
    Lanes,
    grade_landed,
    ran_to_end,
)
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, piece
from gradswarm.engine.numerics.vectors import copy, distance
from gradswarm.engine.protocol.ledger import depth, read_grade
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.minima import admit, depth_at, find_twin, place
from gradswarm.engine.searches.swarm.moves import fresh, hop
from gradswarm.engine.searches.swarm.moves.table import BREED, EVOLVE, FINISH, HOP, OPEN
from gradswarm.engine.searches.swarm.parts import current
from gradswarm.engine.searches.swarm.rounds import has_matched, resolution, rounding
from gradswarm.engine.searches.swarm.shares import settle
from gradswarm.engine.searches.swarm.state import ELITE, Steering

MANY_VARIABLES = 10  # beyond this, minima of one depth are reported as one: a symmetric problem has countless copies
MISSES = 0.05  # the share of spared descents that may go lower than the culling rule promised
LEAST_CAUTION = 4.0
CONSOLATION = 0.1  # the reward for a good minimum that is no better than its parent
REPOLISHED = 1e-3  # of the value
WARM = 0.01  # in natural sizes; a start this near its minimum may be an earlier answer, whose fall shows no relief
WALLED = 1e4  # a fresh descent that falls this many times as far as another began up a wall
SETTLING = 15.0  # moves into a round before rewards count in full


@compiled
def _report(steering: Steering, lane: Record, point: Floats) -> None:
    """Keeps a minimum for the result."""
    course = steering.course[0]
    found = steering.found
    twin = find_twin(found, lane, point, max(current(steering.parts)["range"], 1e-3), len(point) > MANY_VARIABLES)
    rank = place(found, twin, lane, point)
    if rank >= 0 and found.records[found.order[rank]]["round"] != course["rounds"]:
        found.records[found.order[rank]]["round"] = course["rounds"]
        found.records[found.order[rank]]["hits"] += 1


@compiled
def _join_pool(steering: Steering, lanes: Lanes, index: int, move: int) -> tuple[int, int, bool]:
    """Returns the minimum's rank and its twin's, -1 for none, and whether it adds anything to the pool."""
    course = steering.course[0]
    part = current(steering.parts)
    pool = steering.pool
    lane = lanes.records[index]
    point = lanes.position[index]
    twin = find_twin(pool, lane, point, part["range"], True)
    gained = True
    apart = 0.0
    if twin >= 0:
        known = pool.records[pool.order[twin]]
        apart = distance(point, pool.points[pool.order[twin]])
        gained = depth_at(pool, twin) - depth(grade_landed(lane)) > known["slack"] + 1e-7 * abs(depth_at(pool, twin))
        part["varied"] |= apart > 0.05 + known["reach"] + lane["reach"]  # a copy, and there may be more to find
    rank = place(pool, twin, lane, point)
    if rank < 0:
        return rank, twin, False
    known = pool.records[pool.order[rank]]
    if move == FINISH:  # its steps and differences were sized for its start, so one that fell far goes again
        gain = steering.tasks[index]["parent_grade"][1] - lane["value"]
        far = max(REPOLISHED * abs(lane["value"]), 1e-28 * part["drop"], lane["slack"] * (lane["error"] > 0.0))
        known["finished"] = not (lane["thorough"] and gain > far)
    if apart < part["range"]:
        known["capture"] = max(known["capture"], distance(point, lanes.origin[index]))
    copy(lanes.leader, pool.points[pool.order[0]])
    course["clearance"] = math.inf
    for other in range(1, min(pool.size[0], ELITE)):
        course["clearance"] = min(course["clearance"], distance(lanes.leader, pool.points[pool.order[other]]))
    return rank, twin, gained


@compiled
def _is_lost(course: Record, part: Record, lane: Record) -> bool:
    """On the level ground that surrounds a well, where every start seems to return and none should go farther."""
    level = lane["drop"] <= 3.0 * lane["error"] + 1e-9 * part["drop"] < math.inf
    return level and not course["boxed"] and lane["value"] > course["best"] + lane["slack"]


@compiled
def _adapt(steering: Steering, lanes: Lanes, space: Space, index: int, twin: int) -> None:
    course = steering.course[0]
    part = current(steering.parts)
    task = steering.tasks[index]
    traits = steering.shares[task["move"]]
    lane = lanes.records[index]
    point = lanes.position[index]
    outcome = lane["outcome"]
    if lane["promise"] > -math.inf:
        miss = (1.0 if lane["value"] < lane["promise"] else 0.0) - MISSES
        course["caution"] = min(max(course["caution"] * math.exp(miss), LEAST_CAUTION), 1e4)
    if lane["grain"] > 0.0:
        course["grain"] = min(course["grain"], lane["grain"])
    if outcome == SETTLED and lane["stiffness"] < math.inf:
        course["stiffness"] = lane["stiffness"]
    if ran_to_end(outcome) and not lane["thorough"]:  # rounding stalls those that go on to the last digit
        part["roughness"] += 0.2 * ((1.0 if outcome == STALLED else 0.0) - part["roughness"])
    if not lane["thorough"] and (outcome != CULLED or lane["kinked"]):
        harsh = lane["kinked"] or outcome in (STALLED, TIRED)
        part["harshness"] += max(0.2, 1.0 / (1.0 + part["descents"])) * ((1.0 if harsh else 0.0) - part["harshness"])
    lost = _is_lost(course, part, lane)
    if task["move"] == HOP:
        back = distance(point, lanes.parent[index]) < 0.3 * task["stride"] or 0 <= twin < ELITE
        hop.adapt_range(part, course["boxed"], course["horizon"], back and outcome != FAILED and not lost)
    if not traits["fresh"]:
        return
    travelled = distance(point, lanes.origin[index]) / math.sqrt(len(point))
    warm = task["move"] == OPEN and travelled < WARM
    if ran_to_end(outcome) and lane["drop"] > 0.0 and not (traits["pulled"] or warm):
        part["drop"] = min(part["drop"], lane["drop"])
    course["walled"] |= lane["drop"] > WALLED * part["drop"] and course["boxed"]
    if task["move"] == OPEN and outcome == SETTLED:  # a long way shows that the start understated the scale
        course["horizon"] = max(course["horizon"], travelled)
        course["tame"] = max(course["tame"], 0.2 * travelled)
    fresh.note_walls(steering, space, lanes.origin[index], lane["drop"] if outcome != FAILED else math.inf)
    fresh.adapt_horizon(course, part, outcome, twin >= 0 and not lost)
    part["fresh"] += 1


@piece
def receive(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    course = steering.course[0]
    part = current(steering.parts)
    task = steering.tasks[index]
    pool = steering.pool
    lane = lanes.records[index]
    move = task["move"]
    outcome = lane["outcome"]
    lane["slack"] = max(lane["slack"], 0.25 * course["tol"], rounding(steering))
    rank = -1
    twin = 0 if outcome == RETURNED else -1
    gained = False
    admitted = outcome not in (FAILED, RETURNED) and admit(pool, lane)
    best = depth_at(pool, 0)
    if admitted:
        rank, twin, gained = _join_pool(steering, lanes, index, move)
        sloping = steering.parts.division[0]["premature"]  # the other parts are yet to descend
        real = (outcome == SETTLED or lane["thorough"]) and not sloping
        if lane["violation"] == 0.0 and real:
            _report(steering, lane, lanes.position[index])
    _adapt(steering, lanes, space, index, twin)
    part["varied"] |= pool.size[0] > 1 or outcome == FAILED
    part["bent"] |= lane["bent"] and not (steering.shares[move]["pulled"] or lane["thorough"])
    part["descents"] += 1
    course["all_descents"] += 1
    course["cost"] += lane["cost"]
    course["matched"] = has_matched(steering)
    if part["descents"] == 1:
        part["usual_cost"] = 0.5 * lane["cost"]
    if move in (OPEN, BREED, FINISH):
        return
    reward = (1.0 if grade_landed(lane) < read_grade(task["parent_grade"]) else CONSOLATION) / (1.0 + max(rank, 0))
    reward *= min(1.0, course["moves"] / SETTLING)  # beating the first few minima says little
    settle(steering.shares, task, lane["cost"], reward if gained and rank < ELITE else 0.0)
    if move == EVOLVE:
        steering.evolution.records[0]["informed"] |= rank == 0 or twin == 0
    else:
        part["usual_cost"] += (lane["cost"] - part["usual_cost"]) / min(part["descents"], 20)
    course["moves"] += 1
    course["stale"] += 1
    course["barren"] = 0 if rank >= 0 and twin < 0 else course["barren"] + 1
    if gained and rank == 0 and best - depth(grade_landed(lane)) > resolution(steering):
        course["stale"] = course["barren"] = 0
        course["closing"] = False
        steering.evolution.records[0]["led"] |= move == EVOLVE
