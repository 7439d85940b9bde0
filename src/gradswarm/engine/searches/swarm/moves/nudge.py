"""One variable, by more than a hop would move it; an integer, to its neighbour."""

import math

from gradswarm.engine.numerics.compiled import Floats, Integers, compiled
from gradswarm.engine.numerics.random import Stream, below, log_uniform, uniform
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("nudge", 1.5, parent=True, integers=True)
CANDIDATES = 4.0


@compiled
def propose(space: Space, stream: Stream, reach: float, variables: Integers, point: Floats) -> None:
    i = variables[below(stream, len(variables))]
    size = min(reach * log_uniform(stream, 1.6, 12.0), reach + 0.1 + 0.4 * uniform(stream))
    point[i] += math.copysign(1.0 / space.scale[i] if space.integer[i] else size, uniform(stream) - 0.5)
