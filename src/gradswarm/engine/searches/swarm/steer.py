"""Keeps every lane busy: takes in landings and scouts' values, and starts the next move."""

import math

from gradswarm.engine.descents.lanes import (
    DESCENDING,
    DIVERGED,
    EVOLVING,
    FAILED,
    IDLE,
    LANDED,
    SCREENING,
    SETTLED,
    SWEEPING,
    Lanes,
)
from gradswarm.engine.numerics.cma import sample, width
from gradswarm.engine.numerics.compiled import compiled, entry
from gradswarm.engine.numerics.random import log_uniform, uniform
from gradswarm.engine.numerics.vectors import copy, distance, fill
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.protocol.status import Status
from gradswarm.engine.searches.swarm.evolving import begin_turn, tell_turn
from gradswarm.engine.searches.swarm.landing import receive
from gradswarm.engine.searches.swarm.minima import value_at
from gradswarm.engine.searches.swarm.moves import ask_screen, begin_screen, fresh, pick_parent, tell_screen
from gradswarm.engine.searches.swarm.rounds import close_round, gone_stale, next_to_finish
from gradswarm.engine.searches.swarm.shares import EVOLVE, FINISH, FRESH, INNER, OPEN, SQUEEZE, SWEEP, charge, choose
from gradswarm.engine.searches.swarm.state import Steering
from gradswarm.engine.searches.swarm.sweep import ask_sweep, begin_sweep, tell_sweep

AUDITED = 0.06  # the share of descents that run on, to check the culling rule
HOME = 0.5  # of the way to the next minimum; within this of the round's best, a descent may be taken to return to it
FRESH_RADIUS = 0.1  # the longest first step, over the fourth root of the number of variables
OPEN_RADIUS = 0.3  # a long first step sees the trend, and not the ripple that it starts on
HOP_RADIUS = 0.8  # of the hop
OPENING = 4  # inner and fresh starts, in turn, before any other move
PULL = 0.065  # the spring's stiffness over that of a minimum, give or take a factor of two
WAIT = -1  # no move for now


@compiled
def _launch(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> None:
    """Begins a descent from the request's first point, or releases one that was pulled."""
    course = steering.course[0]
    lane = lanes.records[index]
    start = requests.points[index, 0]
    move = lane["move"]
    root = math.sqrt(len(start))
    best = value_at(steering.pool, 0)
    hop = course["range"] * root
    lane["stride"] = distance(start, lanes.parent[index])
    if move == OPEN:
        lane["radius"] = OPEN_RADIUS * math.sqrt(root)
    elif move in (FRESH, INNER):
        lane["radius"] = FRESH_RADIUS * math.sqrt(root) * log_uniform(steering.stream, 0.5, 2.0)
    elif move == FINISH:
        lane["radius"] = 1e-3 * hop
    else:
        lane["radius"] = HOP_RADIUS * min(width(steering.evolution) if move == EVOLVE else lane["stride"], hop) + 1e-9
    lane["phase"] = DESCENDING
    lane["age"] = 0
    lane["promise"] = -math.inf
    lane["drop"] = 0.0
    lane["cutoff"] = math.inf if move == FINISH else best
    lane["inherited"] = not FRESH <= move <= OPEN
    # A culled descent would pass for a second minimum, and one that seems to return may hide one.
    lane["caution"] = course["caution"] if course["varied"] else math.inf
    lane["audited"] = uniform(steering.stream) < AUDITED or not (course["varied"] or course["moves"] >= 2)
    lane["thorough"] = move == FINISH and lane["parent_value"] <= best
    lane["home"] = 0.0 if lane["audited"] else HOME * min(distance(start, lanes.leader), hop, course["clearance"])
    if lane["pull"] > 0.0:
        lane["pull"] = 0.0
        lane["radius"] = 0.1 * hop
    elif move in (SQUEEZE, INNER) and course["stiffness"] > 0.0 and course["varied"]:
        lane["pull"] = PULL * course["stiffness"] * log_uniform(steering.stream, 0.5, 2.0)
        lane["cutoff"] = -math.inf
        lane["caution"] = math.inf
        lane["home"] = 0.0  # its values compare with no others
    copy(lanes.origin[index], start)
    fill(requests.lengths[index], 0.3)
    requests.wanted[index] = 1
    requests.gradient_below[index] = ALWAYS
    requests.central[index] = lane["thorough"]


@compiled
def _next_move(steering: Steering, lanes: int) -> tuple[int, int]:
    """The move, and the slot of its parent in the pool."""
    course = steering.course[0]
    pool = steering.pool
    slot = pool.order[0]
    stale = gone_stale(steering, lanes)
    smooth = pool.records[slot]["outcome"] == SETTLED or course["roughness"] < 0.3
    # Where descents stall, only the evolution strategy can take its own find to the bottom, so the round waits for it.
    waiting = not smooth and course["evolved"] and steering.evolution.records[0]["running"]
    course["closing"] |= stale and not waiting
    if course["closing"]:
        slot = next_to_finish(steering)
        return FINISH if slot >= 0 else WAIT, slot
    if not course["opened"]:
        course["opened"] = True
        return OPEN, slot
    bowl = smooth and not course["varied"]
    may_evolve = len(steering.evolution.mean) > 0 and not course["evolving"] and not bowl
    move = choose(steering.shares, pool.size[0], may_evolve, course["roughness"], course["usual_cost"] + 1.0)
    if stale and not course["evolving"]:
        move = EVOLVE
    elif 0 < course["descents"] <= OPENING:
        move = INNER if course["descents"] % 2 else FRESH
    elif bowl and uniform(steering.stream) < 0.6:
        move = FRESH
    return move, pick_parent(pool) if move <= SWEEP else slot


@compiled
def _begin_move(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> bool:
    """Returns whether the move needs no scouting. Its start is then the request's first point."""
    course = steering.course[0]
    pool = steering.pool
    lane = lanes.records[index]
    start = requests.points[index, 0]
    move, slot = _next_move(steering, len(lanes.records))
    lane["move"] = move
    lane["cost"] = 0.0
    lane["parent_value"] = math.inf
    requests.wanted[index] = 0
    if move == WAIT:
        return False
    if pool.size[0]:
        lane["parent_value"] = pool.records[slot]["value"]
        copy(lanes.parent[index], pool.points[slot])
    if move == OPEN and course["rounds"]:
        fresh(steering, space, start)
    elif move >= OPEN:
        copy(start, space.start if move == OPEN else lanes.parent[index])
    else:
        lane["advance"] = course["usual_cost"]  # paid now, so that the next lane chooses another move
        charge(steering.shares, move, lane["advance"])
        if move == SWEEP:
            begin_sweep(steering, lanes, index)
        elif move == EVOLVE:
            begin_turn(steering, lanes, space, index)
        else:
            begin_screen(steering, lanes, index)
    return move >= OPEN


@entry
def steer(steering: Steering, lanes: Lanes, space: Space, requests: Requests) -> int:
    """Returns the run's status. A tick in which every lane is left idle ends the round."""
    busy = False
    for index in range(len(lanes.records)):
        lane = lanes.records[index]
        ready = False
        phase = lane["phase"]
        if phase == LANDED and lane["pull"] > 0.0 and lane["outcome"] != FAILED:
            copy(requests.points[index, 0], lanes.position[index])
            ready = True
        elif phase == LANDED:
            if lane["outcome"] == DIVERGED:
                return Status.UNBOUNDED.value
            receive(steering, lanes, index)
            lane["phase"] = IDLE
            lane["pull"] = 0.0
        elif IDLE < phase < DESCENDING:
            lane["cost"] += requests.wanted[index]
            if phase == SCREENING:
                ready = tell_screen(steering, lanes, space, requests, index)
            elif phase == SWEEPING:
                ready = tell_sweep(steering, lanes, requests, index)
            else:
                ready = tell_turn(steering, lanes, requests, index)
        if lane["phase"] == IDLE and not ready:
            ready = _begin_move(steering, lanes, space, requests, index)
        if lane["phase"] == SCREENING and not ready:
            requests.wanted[index] = ask_screen(steering, lanes, space, requests, index)
            ready = lane["cost"] + requests.wanted[index] == 1  # a lone candidate needs no screening
        elif lane["phase"] == SWEEPING and not ready:
            requests.wanted[index] = ask_sweep(steering, lanes, space, requests, index)
        elif lane["phase"] == EVOLVING:
            requests.wanted[index] = sample(steering.evolution, space, steering.stream, requests.points[index])
        if ready:
            _launch(steering, lanes, requests, index)
        elif lane["phase"] != DESCENDING:
            requests.gradient_below[index] = NEVER
        elif lane["move"] != FINISH and lane["pull"] == 0.0:
            lane["cutoff"] = value_at(steering.pool, 0)
        busy |= lane["phase"] != IDLE
    return Status.RUNNING.value if busy else close_round(steering)
