"""Redraws two or three adjacent variables, which often describe one thing: a point, a peak, a pose."""

from gradswarm.engine.numerics.compiled import Floats, Integers, Record, compiled
from gradswarm.engine.numerics.random import Stream, below, uniform
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import draw
from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("block", 0.8, parent=True)
SCREENED = 0.2  # of a move's usual cost, spent on candidates


@compiled
def candidates(part: Record) -> float:
    return 4.0 + min(SCREENED * part["usual_cost"], 200.0)


@compiled
def propose(space: Space, stream: Stream, size: int, variables: Integers, point: Floats) -> None:
    first = max(min(below(stream, len(variables)) // size * size, len(variables) - size), 0)
    for i in variables[first : first + size]:
        point[i] = draw(space, i, uniform(stream), point[i], 2.0)
