"""Runs a lane's move until it has chosen a start.

Most moves propose a few candidates, which are screened by value here. The others have `begin`, `ask` and `tell` of
their own.
"""

from gradswarm.engine.descents.lanes import SCOUTING, Lanes
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.random import below, log_uniform
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import NO_ANSWER, read_grade, write_grade
from gradswarm.engine.protocol.requests import Requests, grade_answered
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import confine
from gradswarm.engine.searches.swarm.minima import grade_at
from gradswarm.engine.searches.swarm.moves import (
    block,
    breed,
    divide,
    evolve,
    fresh,
    hop,
    nudge,
    swap,
    sweep,
    trend,
)
from gradswarm.engine.searches.swarm.moves.table import (
    BLOCK,
    BREED,
    DIVIDE,
    EVOLVE,
    HOP,
    NUDGE,
    SQUEEZE,
    SWAP,
    SWEEP,
    TREND,
)
from gradswarm.engine.searches.swarm.parts import current, hold, searched
from gradswarm.engine.searches.swarm.state import Steering


@compiled
def begin(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    task = steering.tasks[index]
    move = task["move"]
    lanes.records[index]["phase"] = SCOUTING
    if move == SWEEP:
        sweep.begin(steering, lanes, index)
    elif move == EVOLVE:
        evolve.begin(steering, lanes, space, index)
    elif move == DIVIDE:
        divide.begin(steering, lanes, space, index)
    else:
        candidates = 1.0
        if steering.shares[move]["fresh"]:
            candidates = log_uniform(steering.stream, 1.0, fresh.MOST_CANDIDATES)
        elif move == BLOCK:
            candidates = block.candidates(current(steering.parts))
            task["block"] = 2 + below(steering.stream, 2)
        elif move == NUDGE:
            candidates = nudge.CANDIDATES
        elif move == SWAP:
            candidates = swap.candidates(space)
        task["turns"] = int(candidates)
        write_grade(task["lowest"], NO_ANSWER)


@compiled
def _propose(steering: Steering, space: Space, task: Record, point: Floats) -> None:
    """Turns the parent into a candidate."""
    move = task["move"]
    stream = steering.stream
    reach = current(steering.parts)["range"]
    variables = steering.parts.variables[: searched(steering.parts)]
    if move in (HOP, SQUEEZE):
        hop.propose(stream, reach, point)
    elif move == NUDGE:
        nudge.propose(space, stream, reach, variables, point)
    elif move == SWAP:
        swap.propose(space, stream, variables, point)
    elif move == BLOCK:
        block.propose(space, stream, task["block"], variables, point)
    elif move == TREND:
        trend.propose(steering.trend, steering.pool, stream, len(variables), point)
    else:
        fresh.propose(steering, space, point)
    confine(space, point)
    hold(steering.parts, point)


@compiled
def ask(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> bool:
    """Writes the lane's request. Returns whether that is a lone candidate, which needs no screening."""
    task = steering.tasks[index]
    points = requests.points[index]
    if task["move"] == SWEEP:
        requests.wanted[index] = sweep.ask(steering, space, lanes.position[index], points, index)
        return False
    if task["move"] == EVOLVE:
        requests.wanted[index] = evolve.ask(steering, space, points)
        return False
    if task["move"] == BREED:
        requests.wanted[index] = breed.ask(steering, space, points, index)
        return False
    if task["move"] == DIVIDE:
        requests.wanted[index] = divide.ask(steering, lanes, points, index)
        return False
    count = requests.wanted[index] = min(task["turns"], len(points))
    task["turns"] -= count
    for k in range(count):
        copy(points[k], lanes.parent[index])
        _propose(steering, space, task, points[k])
    return lanes.records[index]["cost"] + count == 1


@compiled
def tell(steering: Steering, lanes: Lanes, space: Space, requests: Requests, index: int) -> bool:
    """Returns whether the move has chosen its start, which is then the request's first point."""
    task = steering.tasks[index]
    if task["move"] == SWEEP:
        return sweep.tell(steering, lanes, requests, index)
    if task["move"] == EVOLVE:
        return evolve.tell(steering, lanes.records[index], requests, index)
    if task["move"] == BREED:
        return breed.tell(steering, lanes, requests, index)
    if task["move"] == DIVIDE:
        divide.tell(steering, lanes, space, requests, index)
        return False
    for k in range(requests.wanted[index]):
        grade = grade_answered(requests, index, k)
        point = requests.points[index, k]
        if steering.shares[task["move"]]["fresh"] and not steering.course[0]["boxed"]:
            fresh.note_walls(steering, space, point, grade[1] - grade_at(steering.pool, 0)[1])
        if not read_grade(task["lowest"]) < grade:
            write_grade(task["lowest"], grade)
            copy(lanes.position[index], point)
    copy(requests.points[index, 0], lanes.position[index])
    return task["turns"] == 0
