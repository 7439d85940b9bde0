"""Learns from each landing, ends a round that has gone stale, and ends the run when rounds agree."""

import math

from gradswarm.engine.compiled import compiled
from gradswarm.engine.ledger import LEAST_INFEASIBLE
from gradswarm.engine.status import Status
from gradswarm.engine.swarm.lanes import FAILED, RETURNED, STALLED, Lanes
from gradswarm.engine.swarm.minima import find_twin, place, value_at
from gradswarm.engine.swarm.moves import ELITE
from gradswarm.engine.swarm.shares import EVOLVE, FINISH, FRESH, HOP, OPEN, charge, settle
from gradswarm.engine.swarm.state import Steering
from gradswarm.engine.vectors import copy, distance

MANY_VARIABLES = 10  # beyond this, minima of one depth are reported as one: a symmetric problem has countless copies


@compiled
def resolution(steering: Steering) -> float:
    """Minima closer than this in depth are equally good."""
    pool, drop = steering.pool, steering.course[0]["drop"]
    return 1e-8 * (value_at(pool, pool.size[0] // 2) - value_at(pool, 0)) + (1e-15 * drop if drop < math.inf else 0.0)


@compiled
def _report(steering: Steering, lanes: Lanes, index: int) -> None:
    """Keeps a minimum for the result."""
    course, found, lane, point = steering.course[0], steering.found, lanes.records[index], lanes.position[index]
    twin = find_twin(found, lane, point, max(course["range"], 1e-3), len(point) > MANY_VARIABLES)
    rank = place(found, twin, lane, point, lanes.softness[index])
    if rank >= 0 and found.records[found.order[rank]]["round"] != course["rounds"]:
        found.records[found.order[rank]]["round"] = course["rounds"]
        found.records[found.order[rank]]["hits"] += 1


@compiled
def receive(steering: Steering, lanes: Lanes, index: int) -> None:
    """Files a landed lane's minimum, and adapts the range, the caution and the shares to how it went."""
    course, pool, lane, point = steering.course[0], steering.pool, lanes.records[index], lanes.position[index]
    move, outcome, best = lane["move"], lane["outcome"], value_at(pool, 0)
    rank, twin, gained = -1, 0 if outcome == RETURNED else -1, False
    if outcome != FAILED and outcome != RETURNED:
        twin = find_twin(pool, lane, point, course["range"], True)
        if twin >= 0:
            known = pool.records[pool.order[twin]]
            course["varied"] |= distance(point, pool.points[pool.order[twin]]) > 0.05 + known["reach"] + lane["reach"]
            gained = known["value"] - lane["value"] > known["slack"] + 1e-7 * abs(known["value"])
        rank = place(pool, twin, lane, point, lanes.softness[index])
        while value_at(pool, 0) < LEAST_INFEASIBLE <= value_at(pool, pool.size[0] - 1):  # only feasible minima compare
            pool.size[0] -= 1
        rank = rank if rank < pool.size[0] else -1
        copy(lanes.leader, pool.points[pool.order[0]])
        course["clearance"] = math.inf
        for other in range(1, min(pool.size[0], ELITE)):
            course["clearance"] = min(course["clearance"], distance(lanes.leader, pool.points[pool.order[other]]))
        if rank >= 0 and (twin < 0 or distance(point, pool.points[pool.order[rank]]) < course["range"]):
            known = pool.records[pool.order[rank]]
            known["capture"] = max(known["capture"], distance(point, lanes.origin[index]))
        if move == FINISH and rank >= 0:
            pool.records[pool.order[rank]]["finished"] = True
        if outcome <= STALLED or lane["value"] < best:
            _report(steering, lanes, index)
    new = rank >= 0 and (twin < 0 or gained)
    course["descents"] += 1
    if move in (OPEN, FRESH) and outcome <= STALLED and lane["drop"] > 0.0:
        course["drop"] = min(course["drop"], lane["drop"])
    course["cost"] += lane["cost"]
    course["varied"] |= pool.size[0] > 1 or outcome == FAILED
    if lane["promise"] > -math.inf:
        miss = (1.0 if lane["value"] < lane["promise"] else 0.0) - 0.05
        course["caution"] = min(max(course["caution"] * math.exp(1.0 * miss), 4.0), 1e4)
    if move == HOP:
        back = distance(point, lanes.parent[index]) < 0.3 * lane["stride"] or 0 <= twin < ELITE
        course["hops"] += 1
        rate = 0.3 + 1.0 / course["hops"]
        change = math.exp(rate * ((1.0 if back else 0.0) - 0.4))
        course["range"] = min(max(course["range"] * change, 1e-9), 0.1 * course["horizon"])
    if move == OPEN and course["rounds"] == 0:
        course["usual_cost"] = 0.5 * lane["cost"]
        course["range"] *= (distance(point, lanes.origin[index]) / math.sqrt(len(point)) / 0.1 + 0.01) ** 0.0
    if move >= OPEN:
        return
    reward = 0.0
    if new and rank < ELITE:
        reward = (1.0 if lane["value"] < lane["parent_value"] else 0.1) / (1.0 + rank) ** 1.0
        if rank == 0 and pool.size[0] > 1:
            spread = value_at(pool, min(pool.size[0] - 1, 4)) - lane["value"]
            reward *= 1.0 + 0.0 * (best - lane["value"]) / (spread + 1e-300)
    charge(steering.shares, move, lane["cost"] - lane["advance"])
    settle(steering.shares, move, lane["cost"], reward)
    course["usual_cost"] += (lane["cost"] - course["usual_cost"]) / min(course["descents"], 20)
    course["moves"] += 1
    course["stale"] += 1.0
    course["barren"] = 0 if twin < 0 and rank >= 0 else course["barren"] + 1
    if new and rank == 0 and best - lane["value"] > resolution(steering):
        course["stale"], course["closing"] = 0.0, False
        course["evolved"] |= move == EVOLVE


@compiled
def gone_stale(steering: Steering, lanes: int) -> bool:
    course, d = steering.course[0], len(steering.phases)
    if not course["varied"]:
        return course["stale"] >= max(4, lanes) and course["cost"] >= 100 + 30 * min(d, 10)
    patience = 30.0 + 3.0 * min(d, 40.0)
    patience = patience * min(1.0 + 0.5 * (course["rounds"] - course["agreed"]), 3.0) + 2 * lanes
    if course["barren"] >= 0.6 * patience:
        return True
    return course["stale"] >= patience + 1.0 * (course["moves"] - course["stale"])


@compiled
def close_round(steering: Steering) -> int:
    """Compares the round's best with those before it. Returns the run's status."""
    course, pool, found = steering.course[0], steering.pool, steering.found
    if pool.size[0]:
        winner = pool.records[pool.order[0]]
        margin = winner["slack"] + course["best_slack"] + resolution(steering)
        same_place = distance(pool.points[pool.order[0]], found.points[found.order[0]]) < 1e-3 * course["range"]
        again = same_place and found.records[found.order[0]]["hits"] > 1
        if again or abs(winner["value"] - course["best"]) <= margin:
            course["agreed"] += 1
        elif winner["value"] < course["best"]:
            course["agreed"], course["best_round"] = 1, course["rounds"]
        if winner["value"] < course["best"]:
            course["best"], course["best_slack"] = winner["value"], winner["slack"]
    course["rounds"] += 1
    steering.evolution.records[0]["running"] &= not course["evolved"]
    course["opened"] = course["closing"] = course["evolved"] = False
    course["moves"], course["cost"], course["stale"], course["barren"] = 0, 0.0, 0.0, 0
    pool.size[0] = 0
    if found.size[0] == 0:
        return Status.NOT_FINITE.value if course["rounds"] >= 3 else Status.RUNNING.value
    needed = 3.0 + (1 if course["agreed"] < course["rounds"] else 0)
    hopeless = course["rounds"] >= (4 if course["best"] >= LEAST_INFEASIBLE else 20 + 2 * course["best_round"])
    agreed = course["agreed"] >= needed and course["best"] < LEAST_INFEASIBLE
    return Status.CONVERGED.value if course["stop"] and (agreed or hopeless) else Status.RUNNING.value
