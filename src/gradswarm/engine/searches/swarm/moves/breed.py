"""Opens a round with a run of differential evolution, on every lane. Descents then begin from its best points.

It suits kinks, penalties and ripples that mislead a descent. It gains little until late, so it takes no turns.
"""

import math

from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.numerics import differential
from gradswarm.engine.numerics.compiled import Floats, compiled, rare
from gradswarm.engine.numerics.random import uniform
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import NO_ANSWER, depth, write_grade
from gradswarm.engine.protocol.requests import Requests, grade_answered
from gradswarm.engine.protocol.space import Space, is_boxed
from gradswarm.engine.searches.swarm.draws import draw, inside
from gradswarm.engine.searches.swarm.moves import fresh
from gradswarm.engine.searches.swarm.parts import searched
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import Steering

MOVE = Move("breed", 0.0)
POPULATION = 0.25  # times the root of the product of the evaluations and the variables
CONVERGED = 1e-11  # the spread of the best values, over their size


@compiled
def start(steering: Steering, budget: int) -> None:
    size = POPULATION * math.sqrt(budget * searched(steering.parts))
    differential.restart(steering.population, int(size), budget)
    steering.course[0]["breeding"] = True
    steering.course[0]["heirs"] = 0


@rare
def ask(steering: Steering, space: Space, points: Floats, index: int) -> int:
    population = steering.population
    run = population.records[0]
    stream = steering.stream
    variables = steering.parts.variables[: searched(steering.parts)]
    count = min(len(points), max(run["size"] // 4, 2))
    for k in range(count):
        point = points[k]
        trial = steering.trials[index, k]
        if run["filled"] < run["size"]:
            write_grade(trial["rival"], NO_ANSWER)
            trial["step"] = trial["crossover"] = 0.0
            fresh.propose(steering, space, point)
            continue
        parent = population.newest[differential.propose(population, stream, variables, point, trial)]
        for i in variables:
            bound = min(max(point[i], space.lower[i]), space.upper[i])
            if bound != point[i]:  # a new draw keeps the population varied, and a half step closes in on a face
                anew = is_boxed(space, i) and uniform(stream) > run["told"] / run["budget"]
                point[i] = draw(space, i, uniform(stream), 0.0, 1.0) if anew else 0.5 * (parent[i] + bound)
            point[i] = inside(space, i, point[i])
    return count


@rare
def tell(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> bool:
    course = steering.course[0]
    population = steering.population
    run = population.records[0]
    for k in range(requests.wanted[index]):
        grade = grade_answered(requests, index, k)
        differential.tell(population, requests.points[index, k], grade, steering.trials[index, k])
    if run["filled"] < run["size"]:
        return False
    lowest = depth(differential.key_at(population, 0))
    spread = abs(depth(differential.key_at(population, run["size"] - 1)) - lowest)
    converged = spread <= max(CONVERGED, requests.precision[0]) * abs(lowest) + 0.01 * course["tol"]
    course["breeding"] &= run["told"] < run["budget"] and not (converged and run["generation"] > 0)
    if course["breeding"]:
        return False
    start = population.best[population.order[course["heirs"] % run["size"]]]
    course["heirs"] += 1
    copy(requests.points[index, 0], start)
    copy(lanes.parent[index], population.best[population.order[run["size"] - 1]])  # which sets the first step
    return True
