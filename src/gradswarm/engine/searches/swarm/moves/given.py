"""The starts that the user gave, best first. They may all lie in one basin, so they are no evidence of agreement."""

import math

from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.vectors import copy, fill
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import Steering

MOVE = Move("given", 0.0)


@compiled
def any_left(steering: Steering) -> bool:
    return steering.course[0]["given"] < len(steering.given.values)


@compiled
def take(steering: Steering, requests: Requests, index: int) -> None:
    """Writes the next start into the lane's request. Its value is not asked for again, unless more is needed."""
    row = steering.course[0]["given"]
    steering.course[0]["given"] += 1
    copy(requests.points[index, 0], steering.given.points[row])
    if steering.given.values[row] < math.inf:
        requests.known[index] = True
        requests.violations[index, 0] = 0.0
        requests.values[index, 0] = requests.outputs[index, 0] = steering.given.values[row]
        fill(requests.jacobians[index, 0], 0.0)
