"""Hands a lane's start to the descent, with the limits that suit its move."""

import math

from gradswarm.engine.descents.lanes import DESCENDING, Lanes, reset_lengths
from gradswarm.engine.numerics import cma
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.random import log_uniform, uniform
from gradswarm.engine.numerics.vectors import copy, distance, dot
from gradswarm.engine.protocol.ledger import read_grade
from gradswarm.engine.protocol.requests import ALWAYS, Requests
from gradswarm.engine.protocol.space import Space, is_boxed, middle
from gradswarm.engine.searches.swarm.minima import grade_at
from gradswarm.engine.searches.swarm.moves.table import BREED, EVOLVE, FINISH, GIVEN, OPEN
from gradswarm.engine.searches.swarm.parts import current, searched
from gradswarm.engine.searches.swarm.plan import limit_descent
from gradswarm.engine.searches.swarm.rounds import cutoff, may_win
from gradswarm.engine.searches.swarm.state import RESTARTING, Steering

SPARED = 0.06  # the share of descents that run on, to test the culling rule
HOME = 0.5  # of the way to the next minimum; within this of the round's best, a descent may be taken to return to it
FRESH_RADIUS = 0.1  # the longest first step, over the fourth root of the number of variables
OPEN_RADIUS = 0.3  # a long first step sees the trend, and not the ripple that it starts on
GIVEN_RADIUS = 0.01  # a start of the user's is meant for the basin that it lies in
HOP_RADIUS = 0.8  # of the hop
BOLDNESS = 100.0  # a bold descent first assumes a curvature this many times lower than that of a minimum
GLANCE = 4  # steps of a restart, beside one for each variable, while full descents have all found one minimum
LONG_GLANCE = 4  # times as many once they have not; what takes longer mostly follows a valley to a known minimum
PULL = 0.065  # the spring's stiffness over that of a minimum, give or take a factor of two
NOUGHT = 1e-24  # of the drop
OUTLYING = 1 / 12  # the mean square of an even draw's distance from the middle


@compiled
def _first_radius(steering: Steering, task: Record, start: Floats) -> float:
    root = math.sqrt(searched(steering.parts))
    move = task["move"]
    usual = current(steering.parts)["range"] * root
    if move == OPEN:
        return OPEN_RADIUS * math.sqrt(root) * max(1.0, 1e-3 * math.sqrt(dot(start, start)))
    if move == GIVEN:
        return GIVEN_RADIUS
    if move == FINISH:
        return 1e-3 * usual
    if steering.shares[move]["fresh"]:
        return FRESH_RADIUS * math.sqrt(root) * log_uniform(steering.stream, 0.5, 2.0)
    return HOP_RADIUS * min(cma.width(steering.evolution.strategy) if move == EVOLVE else task["stride"], usual) + 1e-9


@compiled
def _may_pull(steering: Steering, space: Space, leader: Floats) -> bool:
    """Unless the round's best minimum lies farther from the middle than a random point, which speaks for a corner."""
    excess = 0.0
    for i in range(len(leader)):
        excess += (leader[i] - middle(space, i)) ** 2 - OUTLYING if is_boxed(space, i) else 0.0
    return steering.course[0]["stiffness"] > 0.0 and current(steering.parts)["varied"] and excess <= 0.0


@compiled
def launch(steering: Steering, lanes: Lanes, space: Space, requests: Requests, account: Record, index: int) -> None:
    """Begins a descent from the request's first point, or releases one that was pulled."""
    course = steering.course[0]
    part = current(steering.parts)
    task = steering.tasks[index]
    traits = steering.shares[task["move"]]
    lane = lanes.records[index]
    start = requests.points[index, 0]
    best = grade_at(steering.pool, 0)
    usual = part["range"] * math.sqrt(searched(steering.parts))  # the length of a hop
    task["stride"] = distance(start, lanes.parent[index])
    lane["phase"] = DESCENDING
    lane["age"] = 0
    lane["bent"] = part["bent"]
    lane["kinked"] = False
    bold = course["stiffness"] > 0.0 and course["bold"] and task["move"] != FINISH
    lane["give"] = BOLDNESS / course["stiffness"] if bold else 0.0
    lane["tolerance"] = (0.01 if task["move"] == FINISH else 0.05) * course["tol"]
    lane["violation"] = lane["drop"] = 0.0
    lane["promise"] = -math.inf
    lane["radius"] = _first_radius(steering, task, start)
    lane["cutoff"] = math.inf if task["move"] == FINISH else cutoff(steering)
    lane["inherited"] = not traits["fresh"] and task["move"] not in (GIVEN, BREED)
    # A culled descent would pass for a second minimum, and one that seems to return may hide one.
    lane["caution"] = course["caution"] if part["varied"] else math.inf
    lane["spared"] = uniform(steering.stream) < SPARED or not (part["varied"] or course["moves"] >= 2)
    glance = (GLANCE + searched(steering.parts)) * (LONG_GLANCE if part["varied"] else 1)
    lane["glance"] = glance if course["strategy"] == RESTARTING else 0
    limit_descent(steering, account, lane)
    lane["thorough"] = task["move"] == FINISH and not best < read_grade(task["parent_grade"]) and may_win(steering)
    if lane["thorough"]:  # a value that is all but 0 has no last digit
        lane["tolerance"] = max(
            lane["tolerance"], min(1e-4 * abs(best[1]), NOUGHT * part["drop"]) * (part["drop"] < math.inf)
        )
    lane["home"] = 0.0 if lane["spared"] else HOME * min(distance(start, lanes.leader), usual, course["clearance"])
    if lane["pull"] > 0.0:
        lane["pull"] = 0.0
        lane["radius"] = 0.1 * usual
    elif traits["pulled"] and _may_pull(steering, space, lanes.leader):  # its values compare with no others
        lane["pull"] = PULL * course["stiffness"] * log_uniform(steering.stream, 0.5, 2.0)
        lane["cutoff"] = -math.inf
        lane["caution"] = math.inf
        lane["home"] = 0.0
    copy(lanes.origin[index], start)
    reset_lengths(lanes, requests.lengths[index])
    requests.wanted[index] = 1
    requests.gradient_below[index] = ALWAYS
    requests.central[index] = lane["thorough"]
