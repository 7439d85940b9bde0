"""Redraws one variable at a time, by value alone, and keeps what helps. It suits separable terms and frequencies."""

from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.numerics.compiled import Floats, compiled, piece
from gradswarm.engine.numerics.random import GOLDEN, below
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.ledger import NO_ANSWER, read_grade, write_grade
from gradswarm.engine.protocol.requests import Requests, grade_answered
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import draw, draw_spread
from gradswarm.engine.searches.swarm.parts import current, searched
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import Steering

MOVE = Move("sweep", 1.3, parent=True)
MOST_SWEPT = 64  # variables in one sweep
SWEEP_SHARE = 0.5  # of a move's usual cost, spent on a sweep's values


@compiled
def begin(steering: Steering, lanes: Lanes, index: int) -> None:
    task = steering.tasks[index]
    copy(task["lowest"], task["parent_grade"])
    write_grade(task["runner_up"], NO_ANSWER)
    task["turns"] = min(searched(steering.parts), MOST_SWEPT)
    task["variable"] = below(steering.stream, searched(steering.parts))
    copy(lanes.position[index], lanes.parent[index])
    copy(lanes.origin[index], lanes.parent[index])


@piece
def ask(steering: Steering, space: Space, position: Floats, points: Floats, index: int) -> int:
    task = steering.tasks[index]
    variables = steering.parts.variables[: searched(steering.parts)]
    task["variable"] = (task["variable"] + 1) % len(variables)
    i = variables[task["variable"]]
    budget = int(16.0 + SWEEP_SHARE * current(steering.parts)["usual_cost"])
    count = min(max(budget // len(variables), 2), len(points))
    spread = draw_spread(steering.stream, steering.course[0], current(steering.parts))
    for k in range(count):
        steering.phases[i] = (steering.phases[i] + GOLDEN) % 1.0
        copy(points[k], position)
        points[k, i] = draw(space, i, steering.phases[i], position[i], spread)
    return count


@compiled
def tell(steering: Steering, lanes: Lanes, requests: Requests, index: int) -> bool:
    task = steering.tasks[index]
    i = steering.parts.variables[task["variable"]]
    for k in range(requests.wanted[index]):
        grade = grade_answered(requests, index, k)
        point = requests.points[index, k]
        elsewhere = abs(point[i] - lanes.parent[index, i]) > current(steering.parts)["range"]
        if grade < read_grade(task["lowest"]):
            write_grade(task["lowest"], grade)
            lanes.position[index, i] = point[i]
        elif grade < read_grade(task["runner_up"]) and elsewhere:
            write_grade(task["runner_up"], grade)
            copy(lanes.origin[index], point)
    task["turns"] -= 1
    if task["turns"] == 0:
        improved = read_grade(task["lowest"]) < read_grade(task["parent_grade"])
        copy(requests.points[index, 0], lanes.position[index] if improved else lanes.origin[index])
    return task["turns"] == 0
