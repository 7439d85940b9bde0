"""A turn of CMA-ES, which lives on between turns and between lanes. It suits plateaus, ridges and roughness."""

from gradswarm.engine.descents.lanes import IDLE, SETTLED, Lanes
from gradswarm.engine.numerics import cma
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, piece
from gradswarm.engine.numerics.random import log_uniform, uniform
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import NO_ANSWER, Grade, depth, read_grade, write_grade
from gradswarm.engine.protocol.requests import Requests, grade_answered
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import inside
from gradswarm.engine.searches.swarm.minima import grade_at
from gradswarm.engine.searches.swarm.moves import fresh
from gradswarm.engine.searches.swarm.parts import current, hold, searched
from gradswarm.engine.searches.swarm.shares import Move, settle
from gradswarm.engine.searches.swarm.state import Steering

MOVE = Move("evolve", 0.0, unaided=1.5, rough=6.0)
TURN = 3.0  # in moves' usual costs
LOCAL = 0.3  # the share of runs that begin at the round's best minimum, when that is not a smooth one
FIRST_GROWTH = 1.5  # the first run's population over the usual one; it doubles with each run, six times over


@piece
def begin(steering: Steering, lanes: Lanes, space: Space, index: int) -> None:
    run = steering.evolution.records[0]
    strategy = steering.evolution.strategy
    pool = steering.pool
    variables = steering.parts.variables[: searched(steering.parts)]
    if not run["running"]:
        run["informed"] = pool.records[pool.order[0]]["outcome"] != SETTLED and uniform(steering.stream) < LOCAL
        if run["informed"]:
            copy(strategy.mean, lanes.leader)
            cma.restart(strategy, len(variables), log_uniform(steering.stream, 1e-3, 0.1), 1.0)
        else:
            fresh.propose(steering, space, strategy.mean)
            cma.restart(strategy, len(variables), 0.2, FIRST_GROWTH * (1 << run["runs"] % 6))
            run["runs"] += 1
        for k in range(len(variables)):
            strategy.mean[k] = strategy.mean[variables[k]]
        run["running"] = True
        run["led"] = False
        run["levelled"] = 0
        write_grade(run["best"], NO_ANSWER)
        write_grade(run["offered"], NO_ANSWER)
        write_grade(run["level"], NO_ANSWER)
    run["busy"] = True
    steering.tasks[index]["turns"] = int(TURN * max(current(steering.parts)["usual_cost"], 20.0))


@piece
def ask(steering: Steering, space: Space, points: Floats) -> int:
    count = cma.sample(steering.evolution.strategy, steering.stream, points)
    variables = steering.parts.variables[: searched(steering.parts)]
    for k in range(count):
        for j in range(len(variables) - 1, -1, -1):
            points[k, variables[j]] = inside(space, variables[j], points[k, j])
        hold(steering.parts, points[k])
    return count


@compiled
def _is_over(run: Record, strategy: cma.Strategy, rival: Grade, precision: float) -> bool:
    """After a generation: whether the run has converged, stalled, or lost to `rival`."""
    population = strategy.records[0]["population"]
    generation = strategy.records[0]["generation"]
    if cma.key_at(strategy, population // 2) < read_grade(run["level"]):
        write_grade(run["level"], cma.key_at(strategy, population // 2))
        run["levelled"] = generation
    lowest = cma.key_at(strategy, 0)
    highest = cma.key_at(strategy, population - 2)
    spread = highest[0] - lowest[0] if lowest[0] > 0.0 else highest[1] - lowest[1]
    hope = depth(lowest) - 100.0 * spread
    lost = hope > rival[0] if lowest[0] > 0.0 else hope > rival[1]
    stalled = generation - run["levelled"] > 30.0 + 30 * strategy.records[0]["size"] // population
    converged = not spread > max(1e-11, precision) * abs(depth(lowest)) or not 1e-13 < cma.width(strategy) < 1e6
    return stalled or converged or lost


@piece
def tell(steering: Steering, lane: Record, requests: Requests, index: int) -> bool:
    """A turn that ends with no new best point leaves the lane idle."""
    course = steering.course[0]
    run = steering.evolution.records[0]
    strategy = steering.evolution.strategy
    for k in range(requests.wanted[index]):
        grade = grade_answered(requests, index, k)
        if grade < read_grade(run["best"]):
            write_grade(run["best"], grade)
            copy(steering.evolution.best, requests.points[index, k])
        if cma.tell(strategy, grade):
            sound = cma.adapt(strategy)
            run["running"] = sound and not _is_over(run, strategy, grade_at(steering.pool, 0), requests.precision[0])
    if run["running"] and lane["cost"] < steering.tasks[index]["turns"]:
        return False
    run["busy"] = False
    if read_grade(run["best"]) < read_grade(run["offered"]):
        copy(run["offered"], run["best"])
        copy(requests.points[index, 0], steering.evolution.best)
        return True
    settle(steering.shares, steering.tasks[index], lane["cost"], 0.0)
    course["moves"] += 1
    course["stale"] += 1
    lane["phase"] = IDLE
    return False
