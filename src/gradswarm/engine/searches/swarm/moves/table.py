"""Every move. Its place in `MOVES` is its number, and means nothing else."""

from gradswarm.engine.searches.swarm.moves import (
    block,
    breed,
    divide,
    evolve,
    fresh,
    given,
    hop,
    inner,
    nudge,
    squeeze,
    swap,
    sweep,
    trend,
)
from gradswarm.engine.searches.swarm.shares import Move

MOVES = (
    hop.MOVE,
    squeeze.MOVE,
    nudge.MOVE,
    swap.MOVE,
    block.MOVE,
    sweep.MOVE,
    trend.MOVE,
    evolve.MOVE,
    fresh.MOVE,
    inner.MOVE,
    given.MOVE,
    breed.MOVE,
    divide.MOVE,
    Move("open", 0.0, fresh=True),  # a round's first descent
    Move("finish", 0.0),  # and its last ones, from its best minima
)
HOP, SQUEEZE, NUDGE, SWAP, BLOCK, SWEEP, TREND, EVOLVE, FRESH, INNER = range(10)
GIVEN, BREED, DIVIDE, OPEN, FINISH = range(10, len(MOVES))
