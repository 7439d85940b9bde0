"""A random mean of the good minima, the better weighing more. It suits ripples on a funnel."""

import math

from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.random import Stream, uniform
from gradswarm.engine.numerics.vectors import add, fill, multiply
from gradswarm.engine.searches.swarm.minima import Minima
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import ELITE

MOVE = Move("blend", 0.25, needs=3)


@compiled
def propose(pool: Minima, stream: Stream, point: Floats) -> None:
    elite = min(pool.size[0], ELITE)
    total = 0.0
    fill(point, 0.0)
    for rank in range(elite):
        weight = math.log((elite + 0.5) / (rank + 1.0)) * -math.log(1.0 - uniform(stream))
        add(point, weight, pool.points[pool.order[rank]])
        total += weight
    multiply(point, 1.0 / total)
