"""Keeps every lane busy: takes in landings and scouts' values, and starts the next move."""

import math

from gradswarm.engine.compiled import compiled, entry
from gradswarm.engine.random import log_uniform, uniform
from gradswarm.engine.requests import ALWAYS, NEVER, Requests
from gradswarm.engine.space import Space
from gradswarm.engine.status import Status
from gradswarm.engine.swarm.evolution import restart, sample, tell, width
from gradswarm.engine.swarm.lanes import (
    DESCENDING,
    DIVERGED,
    EVOLVING,
    IDLE,
    LANDED,
    SCREENING,
    SETTLED,
    STALLED,
    SWEEPING,
    Lanes,
)
from gradswarm.engine.swarm.minima import value_at
from gradswarm.engine.swarm.moves import fresh, pick_parent, plan, propose
from gradswarm.engine.swarm.rounds import close_round, gone_stale, receive
from gradswarm.engine.swarm.shares import BLEND, EVOLVE, FINISH, FRESH, OPEN, SOFT, SWEEP, charge, choose, settle
from gradswarm.engine.swarm.state import Steering
from gradswarm.engine.swarm.sweep import ask_sweep, begin_sweep, tell_sweep
from gradswarm.engine.vectors import copy, distance, fill

FINISHED = 4  # the best minima of a round are descended to the end, in case one was culled too soon


@compiled
def _launch(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> None:
    """Begins a descent from the request's first point."""
    course, lane, start = steering.course[0], lanes.records[index], requests.points[index, 0]
    move, hop = lane["move"], course["range"] * math.sqrt(len(start))
    lane["phase"], lane["age"], lane["promise"] = DESCENDING, 0, -math.inf
    lane["stride"] = distance(start, lanes.parent[index])
    lane["radius"] = 1.0 * min(lane["stride"], hop) + 1e-9
    lane["cutoff"], lane["caution"] = value_at(steering.pool, 0), course["caution"]
    if 0.0 > 0 and lane["parent_value"] < math.inf:
        lane["cutoff"] = lane["parent_value"]
    lane["audited"], lane["thorough"] = uniform(steering.stream) < 0.06, move == FINISH
    lane["home"] = 0.0 if lane["audited"] else 0.3 * min(distance(start, lanes.leader), hop, course["clearance"])
    lane["inherited"] = move != FRESH and move != OPEN
    fill(requests.lengths[index], 0.3)
    if move in (FRESH, OPEN):
        lane["radius"] = 0.1 * len(start) ** 0.25 * (log_uniform(steering.stream, 0.5, 2.0) if move == FRESH else 3.0)
    elif move == FINISH:
        lane["radius"], lane["cutoff"] = 1e-3 * hop, math.inf
        lane["thorough"] = lane["parent_value"] <= value_at(steering.pool, 0)
    elif move == EVOLVE:
        lane["radius"] = min(width(steering.evolution), hop)
    copy(lanes.origin[index], start)
    requests.wanted[index], requests.gradient_below[index], requests.central[index] = 1, ALWAYS, lane["thorough"]


@compiled
def _begin_evolution(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    course, strategy, pool, lane = steering.course[0], steering.evolution, steering.pool, lanes.records[index]
    run, leader = strategy.records[0], pool.records[pool.order[0]]
    if not run["running"]:
        course["evolved"], course["offered"] = False, math.inf
        if leader["outcome"] != SETTLED and uniform(steering.stream) < 0.3:
            copy(strategy.mean, lanes.leader)
            restart(strategy, log_uniform(steering.stream, 1e-3, 0.1), 1.0)
        else:
            fresh(steering, space, strategy.mean)
            restart(strategy, 0.2, 1.5 * 2.0 ** (run["runs"] % 6))
            run["runs"] += 1
    lane["phase"], course["evolving"] = EVOLVING, True
    lane["runner_up"] = 3.0 * max(course["usual_cost"], 20.0)


@compiled
def _tell_evolution(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> None:
    """At the end of the lane's turn, descends from the strategy's best point if that looks worthwhile."""
    course, strategy, lane, count = steering.course[0], steering.evolution, lanes.records[index], requests.wanted[index]
    run, rival = strategy.records[0], value_at(steering.pool, 0)
    tell(strategy, requests.points[index, :count], requests.values[index, :count], rival, requests.precision[0])
    if run["running"] and lane["cost"] < lane["runner_up"]:
        return
    course["evolving"], lane["phase"] = False, IDLE
    if run["best"] < min(course["offered"], rival) or (
        run["best"] < course["offered"] and uniform(steering.stream) < 1.0
    ):
        course["offered"] = run["best"]
        copy(requests.points[index, 0], strategy.best)
        _launch(steering, lanes, requests, index)
    else:
        charge(steering.shares, EVOLVE, lane["cost"] - lane["advance"])
        settle(steering.shares, EVOLVE, lane["cost"], 0.0)


@compiled
def _unfinished(steering: Steering) -> int:
    """The slot of a leading minimum that no descent has been run from to the end, or -1."""
    pool = steering.pool
    for rank in range(min(pool.size[0], int(FINISHED))):
        known = pool.records[pool.order[rank]]
        if not known["finished"] and (rank == 0 or known["outcome"] > STALLED):
            known["finished"] = True
            return pool.order[rank]
    return -1


@compiled
def _begin_move(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    course, pool, lane, start = steering.course[0], steering.pool, lanes.records[index], requests.points[index, 0]
    lane["cost"], lane["parent_value"] = 0.0, math.inf
    slot, stale = pool.order[0], gone_stale(steering, len(lanes.records))
    rough = pool.records[slot]["outcome"] != SETTLED and course["evolved"] and steering.evolution.records[0]["running"]
    course["closing"] |= stale and not rough
    if course["closing"]:
        move, slot = FINISH, _unfinished(steering)
        if slot < 0:
            return
    elif not course["opened"]:
        move, course["opened"] = OPEN, True
    else:
        smooth = not course["varied"] and pool.records[slot]["outcome"] == SETTLED
        move = choose(steering.shares, pool.size[0], course["evolving"] or smooth, course["usual_cost"] + 1.0)
        if smooth and uniform(steering.stream) < 0.5:
            move = FRESH
        if stale and not course["evolving"]:
            move = EVOLVE
        if FRESH < move < BLEND or move == SOFT:
            slot = pick_parent(pool, steering.stream)
            pool.records[slot]["tries"] += 1
        charge(steering.shares, move, course["usual_cost"])  # in advance, so that other lanes choose other moves
        lane["advance"] = course["usual_cost"]
    lane["move"] = move
    if pool.size[0]:
        lane["parent_value"] = pool.records[slot]["value"]
        copy(lanes.parent[index], pool.points[slot])
        copy(lanes.softness[index], pool.softness[slot])
    if move == SWEEP:
        begin_sweep(steering, lanes, index)
        return
    if move == EVOLVE:
        _begin_evolution(steering, lanes, space, index)
        return
    if move == FINISH:
        copy(start, lanes.parent[index])
    elif move == OPEN and course["rounds"] == 0:
        copy(start, space.start)
    elif move == OPEN:
        fresh(steering, space, start)
    else:
        plan(steering, lanes, index)
        lane["phase"] = SCREENING
        return
    _launch(steering, lanes, requests, index)


@compiled
def _take_answers(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> None:
    lane = lanes.records[index]
    if lane["phase"] == LANDED:
        receive(steering, lanes, index)
        lane["phase"] = IDLE
        return
    lane["cost"] += requests.wanted[index]
    if lane["phase"] == EVOLVING:
        _tell_evolution(steering, lanes, requests, index)
        return
    if lane["phase"] == SCREENING:
        for k in range(requests.wanted[index]):
            if requests.values[index, k] <= lane["value"]:
                lane["value"] = requests.values[index, k]
                copy(lanes.position[index], requests.points[index, k])
        if lane["turns"]:
            return
        copy(requests.points[index, 0], lanes.position[index])
    if lane["phase"] == SCREENING or tell_sweep(steering, lanes, requests, index):
        _launch(steering, lanes, requests, index)


@entry
def steer(steering: Steering, lanes: Lanes, space: Space, requests: Requests) -> int:
    """Returns the run's status."""
    busy = False
    for index in range(len(lanes.records)):
        lane = lanes.records[index]
        if lane["phase"] == LANDED and lane["outcome"] == DIVERGED:
            return Status.UNBOUNDED.value
        if lane["phase"] != IDLE and lane["phase"] != DESCENDING:
            _take_answers(steering, lanes, requests, index)
    for index in range(len(lanes.records)):
        lane = lanes.records[index]
        if lane["phase"] == IDLE:
            requests.wanted[index] = 0
            _begin_move(steering, lanes, space, requests, index)
        if lane["phase"] == SCREENING:
            requests.wanted[index] = propose(steering, lanes, space, requests, index)
            if lane["cost"] + requests.wanted[index] == 1:  # a lone candidate needs no screening
                _launch(steering, lanes, requests, index)
        elif lane["phase"] == SWEEPING:
            requests.wanted[index] = ask_sweep(steering, lanes, space, requests, index)
        elif lane["phase"] == EVOLVING:
            requests.wanted[index] = sample(steering.evolution, space, steering.stream, requests.points[index])
        if lane["phase"] == DESCENDING:
            if lane["move"] != FINISH and 0.0 == 0:
                lane["cutoff"] = value_at(steering.pool, 0)
        else:
            requests.gradient_below[index] = NEVER
        busy |= lane["phase"] != IDLE
    return Status.RUNNING.value if busy else close_round(steering)
