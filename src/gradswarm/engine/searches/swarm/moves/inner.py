"""A fresh start nearer the middle, descended under a pull. It suits clusters, networks and generous boxes."""

from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.protocol.space import Space, middle
from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("inner", 1.0, needs=0, fresh=True, pulled=True)
INNERMOST = 0.15  # the smallest share of the box that starts are drawn from


@compiled
def shrink(space: Space, share: float, point: Floats) -> None:
    for i in range(len(point)):
        point[i] += (1.0 - share) * (middle(space, i) - point[i])
