"""A Gaussian step from a good minimum. It suits funnels."""

import math

from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.random import Stream, log_uniform, normal
from gradswarm.engine.searches.swarm.shares import Move

MOVE = Move("hop", 1.2, parent=True)
RETURNS = 0.4  # the share of hops that should fall back into a known basin


@compiled
def propose(stream: Stream, reach: float, point: Floats) -> None:
    sigma = reach * log_uniform(stream, 0.6, 1.6)
    for i in range(len(point)):
        point[i] += sigma * normal(stream)


@compiled
def adapt_range(part: Record, boxed: bool, horizon: float, returned: bool) -> None:
    part["hops"] += 1
    change = math.exp((0.3 + 1.0 / part["hops"]) * ((1.0 if returned else 0.0) - RETURNS))
    part["range"] = min(max(part["range"] * change, 1e-9), 0.3 if boxed else 0.1 * horizon)
