"""Redraws two or three adjacent variables, which often describe one thing: an atom, a peak, a pose."""

from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.random import Stream, below, normal, uniform
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.draws import draw
from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("block", 0.8, parent=True)
SCREENED = 0.2  # of a move's usual cost, spent on candidates
BESIDE = 0.5  # the share of blocks put next to another block, and not anywhere


@compiled
def candidates(course: Record) -> float:
    return 4.0 + min(SCREENED * course["usual_cost"], 200.0)


@compiled
def propose(space: Space, stream: Stream, reach: float, point: Floats) -> None:
    d = len(point)
    size = min(3 if d % 3 == 0 and d > 3 else 2, d)
    first = min(below(stream, d) // size * size, d - size)
    other = below(stream, d // size) * size - first if uniform(stream) < BESIDE else 0
    for i in range(first, first + size):
        if other:
            point[i] = point[i + other] + 2.5 * reach * normal(stream)
        else:
            point[i] = draw(space, i, uniform(stream), point[i], 2.0)
