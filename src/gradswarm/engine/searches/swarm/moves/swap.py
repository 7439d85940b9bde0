"""One integer up and another down, so that a count or a budget is kept. At times a third moves too."""

from gradswarm.engine.numerics.compiled import Floats, Integers, compiled, rare
from gradswarm.engine.numerics.random import Stream, below, uniform
from gradswarm.engine.protocol.space import Space
from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("swap", 3.0, parent=True, integers=True)
THIRD = 0.3
MOST_CANDIDATES = 64


@compiled
def candidates(space: Space) -> float:
    """A candidate's value says little until any continuous variables have followed it."""
    for integer in space.integer:
        if not integer:
            return 2.0
    return float(min(len(space.integer), MOST_CANDIDATES))


@rare
def propose(space: Space, stream: Stream, variables: Integers, point: Floats) -> None:
    sign = 1.0 if uniform(stream) < 0.5 else -1.0
    left = 3 if uniform(stream) < THIRD else 2
    last = -1
    for _ in range(8 * len(point)):
        i = variables[below(stream, len(variables))]
        room = space.upper[i] - point[i] if sign > 0.0 else point[i] - space.lower[i]
        if space.integer[i] and i != last and room * space.scale[i] > 0.5:
            point[i] += sign / space.scale[i]
            sign = -sign
            last = i
            left -= 1
            if left == 0:
                return
