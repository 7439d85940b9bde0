"""Keeps every lane busy: takes in landings and scouts' values, and starts the next move."""

import math

from gradswarm.engine.descents.lanes import (
    DESCENDING,
    DIVERGED,
    FAILED,
    IDLE,
    LANDED,
    SCOUTING,
    SETTLED,
    STALLED,
    STRAYED,
    Lanes,
    grade_landed,
)
from gradswarm.engine.numerics.compiled import Record, Records, compiled, entry
from gradswarm.engine.numerics.random import uniform
from gradswarm.engine.numerics.vectors import copy, dot
from gradswarm.engine.protocol.ledger import NO_ANSWER, write_grade
from gradswarm.engine.protocol.requests import NEVER, Requests
from gradswarm.engine.protocol.space import Space, is_boxed
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.swarm import scouting
from gradswarm.engine.searches.swarm.evidence import close_round
from gradswarm.engine.searches.swarm.landing import receive
from gradswarm.engine.searches.swarm.launch import launch
from gradswarm.engine.searches.swarm.minima import Minima, grade_at
from gradswarm.engine.searches.swarm.moves import fresh, given
from gradswarm.engine.searches.swarm.moves.table import BREED, DIVIDE, EVOLVE, FINISH, FRESH, GIVEN, INNER, OPEN
from gradswarm.engine.searches.swarm.parts import TESTING, current, is_divided
from gradswarm.engine.searches.swarm.plan import plan_round, should_divide, spare
from gradswarm.engine.searches.swarm.rounds import FINISHED, cutoff, gone_stale, next_to_finish
from gradswarm.engine.searches.swarm.shares import charge, choose
from gradswarm.engine.searches.swarm.state import ONWARD, RESTARTING, ROUGH, Steering

OPENING = 4  # inner and fresh starts, in turn, before any other move
FREE_TRIES = 10.0  # a minimum gives way to the next as a parent after about this many moves from it
RANK_POWER = 1.3  # in the long run, tries fall as this power of the rank
NO_MOVE = -1


@compiled
def _pick_parent(pool: Minima) -> int:
    """A slot of the pool. Tries are shared by rank, so the search moves on from a minimum that has led nowhere."""
    chosen = 0
    least = math.inf
    for rank in range(pool.size[0]):
        score = (pool.records[pool.order[rank]]["tries"] + FREE_TRIES) * (rank + 1.0) ** RANK_POWER
        if score < least:
            chosen = pool.order[rank]
            least = score
    pool.records[chosen]["tries"] += 1
    return chosen


@compiled
def _next_move(steering: Steering, account: Record) -> tuple[int, int]:
    """The move, and the slot of its parent in the pool."""
    course = steering.course[0]
    part = current(steering.parts)
    evolution = steering.evolution.records[0]
    pool = steering.pool
    slot = pool.order[0]
    stale = gone_stale(steering) and not given.any_left(steering)
    smooth = pool.records[slot]["outcome"] == SETTLED or part["roughness"] < ROUGH
    # Where descents stall, only the evolution strategy can take its own find to the bottom, so the round waits for it.
    waiting = not smooth and evolution["led"] and evolution["running"]
    if steering.parts.division[0]["stage"] == TESTING:
        return NO_MOVE, slot
    if course["breeding"]:
        course["opened"] = True
        return BREED, slot
    parted = steering.parts.division[0]["count"] > 0 and not is_divided(steering.parts)
    due = pool.size[0] > 0 and (parted or course["brief"] or spare(steering, account) <= 0.0)
    course["closing"] |= due or (stale and (course["matched"] or not waiting))
    if course["closing"]:
        confirmed = course["matched"] and dot(pool.points[slot], pool.points[slot]) < STRAYED * STRAYED
        slot = -1 if confirmed or course["brief"] else next_to_finish(pool, 1 if due else FINISHED)
        return FINISH if slot >= 0 else NO_MOVE, slot
    if should_divide(steering, account):
        steering.parts.division[0]["stage"] = TESTING
        return DIVIDE, slot
    if not course["opened"]:
        course["opened"] = True
        return OPEN, slot
    if given.any_left(steering) and part["descents"] % 2:
        return GIVEN, slot
    if course["strategy"] == RESTARTING:
        return FRESH, slot
    bowl = smooth and not part["varied"]
    barred = EVOLVE if len(steering.evolution.best) == 0 or evolution["busy"] or bowl else NO_MOVE
    move = choose(steering.shares, pool.size[0], barred, part["roughness"], part["usual_cost"] + 1.0)
    if stale and not evolution["busy"]:
        move = EVOLVE
    elif 0 < part["descents"] <= OPENING:
        move = INNER if part["descents"] % 2 else FRESH
    elif bowl and uniform(steering.stream) < 0.6:
        move = FRESH
    return move, _pick_parent(pool) if steering.shares[move]["parent"] else slot


@compiled
def _open_round(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> None:
    course = steering.course[0]
    start = requests.points[index, 0]
    course["boxed"] = True
    for i in range(len(start)):
        course["boxed"] &= is_boxed(space, i)
    if course["reopened"]:
        copy(start, lanes.leader)
    elif course["strategy"] == ONWARD:
        copy(start, steering.parts.base)
    elif given.any_left(steering):
        given.take(steering, requests, index)
    elif course["rounds"] == 0:
        copy(start, space.start)
    else:
        fresh.propose(steering, space, start)
    course["reopened"] = False


@compiled
def _begin_move(
    steering: Steering, lanes: Lanes, space: Space, requests: Requests, account: Record, index: int
) -> bool:
    """Returns whether the move needs no scouting. Its start is then the request's first point."""
    course = steering.course[0]
    task = steering.tasks[index]
    pool = steering.pool
    lane = lanes.records[index]
    start = requests.points[index, 0]
    if not course["opened"] and steering.parts.division[0]["stage"] != TESTING:
        plan_round(steering, lanes, account)
    move, slot = _next_move(steering, account)
    task["move"] = move
    lane["cost"] = 0.0
    lane["has_parent"] = pool.size[0] > 0
    requests.wanted[index] = 0
    if move == NO_MOVE:
        return False
    write_grade(task["parent_grade"], NO_ANSWER)
    if lane["has_parent"]:
        write_grade(task["parent_grade"], grade_landed(pool.records[slot]))
        copy(lanes.parent[index], pool.points[slot])
    elif move == DIVIDE:
        copy(lanes.parent[index], steering.parts.base if steering.parts.division[0]["premature"] else space.start)
    if move == FINISH:
        copy(start, lanes.parent[index])
    elif move == OPEN:
        _open_round(steering, lanes, space, requests, index)
    elif move == GIVEN:
        task["advance"] = 0.0
        given.take(steering, requests, index)
    else:
        # It is paid now, so that the next lane chooses another move.
        task["advance"] = current(steering.parts)["usual_cost"] if move not in (BREED, DIVIDE) else 0.0
        charge(steering.shares, move, task["advance"])
        scouting.begin(steering, lanes, space, index)
    return lane["phase"] != SCOUTING


@compiled
def _watch(steering: Steering, lane: Record) -> None:
    """Suspects noise at the run's first balk, and at the 1st, 4th, 16th and so on of its leading descents' stalls."""
    course = steering.course[0]
    stalled = lane["jammed"] or (lane["phase"] == LANDED and (lane["outcome"] == STALLED or lane["balked"]))
    course["stalled"] |= stalled and (lane["jammed"] or lane["outcome"] == STALLED)
    lane["jammed"] = False
    if lane["balked"]:
        course["balks"] += 1
        course["suspicious"] |= course["balks"] == 1 and course["watchful"]
        lane["balked"] = False
    if stalled and not grade_at(steering.pool, 0) < grade_landed(lane):
        course["stalls"] += 1
        course["suspicious"] |= course["stalls"] == course["next_stall"] and course["watchful"]
        course["next_stall"] *= 4 if course["stalls"] == course["next_stall"] else 1


@entry
def steer(steering: Steering, lanes: Lanes, space: Space, requests: Requests, account: Records) -> int:
    """Returns the run's status. A tick in which every lane is left idle ends the round."""
    busy = False
    for index in range(len(lanes.records)):
        lane = lanes.records[index]
        ready = False
        _watch(steering, lane)
        if lane["phase"] == LANDED and lane["pull"] > 0.0 and lane["outcome"] != FAILED:
            copy(requests.points[index, 0], lanes.position[index])
            ready = True
        elif lane["phase"] == LANDED:
            if lane["outcome"] == DIVERGED:
                return Status.UNBOUNDED.value
            receive(steering, lanes, space, index)
            lane["phase"] = IDLE
            lane["pull"] = 0.0
        elif lane["phase"] == SCOUTING:
            lane["cost"] += requests.wanted[index]
            ready = scouting.tell(steering, lanes, space, requests, index)
        if lane["phase"] == IDLE:
            ready = _begin_move(steering, lanes, space, requests, account[0], index)
        if lane["phase"] == SCOUTING and not ready:
            ready = scouting.ask(steering, lanes, space, requests, index)
        if ready:
            launch(steering, lanes, space, requests, account[0], index)
        elif lane["phase"] != DESCENDING:
            requests.gradient_below[index] = NEVER
        elif steering.tasks[index]["move"] != FINISH and lane["pull"] == 0.0:
            lane["cutoff"] = cutoff(steering)
        busy |= lane["phase"] != IDLE
    if not busy:
        return close_round(steering)
    suspicious = steering.course[0]["suspicious"]
    steering.course[0]["suspicious"] = False
    return Status.SUSPICIOUS.value if suspicious else Status.RUNNING.value
