"""A lane's turn at the evolution strategy, which lives on between turns and between lanes."""

import math

from gradswarm.engine.descents.lanes import EVOLVING, IDLE, SETTLED, Lanes
from gradswarm.engine.numerics.cma import restart, tell
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.random import log_uniform, uniform
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.minima import value_at
from gradswarm.engine.searches.swarm.moves import fresh
from gradswarm.engine.searches.swarm.shares import EVOLVE, settle
from gradswarm.engine.searches.swarm.state import Steering

TURN = 3.0  # in moves' usual costs
LOCAL = 0.3  # the share of runs that begin at the round's best minimum, when that is not a smooth one
FIRST_GROWTH = 1.5  # the first run's population over the usual one; it doubles with each run, six times over


@compiled
def begin_turn(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    course = steering.course[0]
    strategy = steering.evolution
    pool = steering.pool
    run = strategy.records[0]
    if not run["running"]:
        course["evolved"] = False
        course["offered"] = math.inf
        if pool.records[pool.order[0]]["outcome"] != SETTLED and uniform(steering.stream) < LOCAL:
            copy(strategy.mean, lanes.leader)
            restart(strategy, log_uniform(steering.stream, 1e-3, 0.1), 1.0)
        else:
            fresh(steering, space, strategy.mean)
            restart(strategy, 0.2, FIRST_GROWTH * (1 << run["runs"] % 6))
            run["runs"] += 1
    course["evolving"] = True
    lanes.records[index]["phase"] = EVOLVING
    lanes.records[index]["turns"] = int(TURN * max(course["usual_cost"], 20.0))


@compiled
def tell_turn(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> bool:
    """Returns whether the turn has ended with a new best point, which is then the request's first."""
    course = steering.course[0]
    strategy = steering.evolution
    lane = lanes.records[index]
    count = requests.wanted[index]
    run = strategy.records[0]
    rival = value_at(steering.pool, 0)
    tell(strategy, requests.points[index, :count], requests.values[index, :count], rival, requests.precision[0])
    if run["running"] and lane["cost"] < lane["turns"]:
        return False
    course["evolving"] = False
    lane["phase"] = IDLE
    if not run["best"] < course["offered"]:
        settle(steering.shares, EVOLVE, lane["cost"], lane["advance"], 0.0)
        course["moves"] = course["moves"] + 1
        course["stale"] = course["stale"] + 1
        return False
    course["offered"] = run["best"]
    copy(requests.points[index, 0], strategy.best)
    return True
