"""How many descents to keep in flight when the user does not say."""

import os

from gradswarm.driver.checkpoint import saved_lanes
from gradswarm.engine.swarm.search import suggested_lanes
from gradswarm.problem.evaluator import Evaluator

LANES_PER_WORKER = 2  # a batch is answered whole, so its last round leaves fewer workers idle if it has several


def default_lanes(variables: int, evaluator: Evaluator, checkpoint: str | os.PathLike[str] | None) -> int:
    """A resumed run keeps its lanes, so that it may move to other workers."""
    if lanes := saved_lanes(checkpoint):
        return lanes
    if evaluator.workers > 1:
        return LANES_PER_WORKER * evaluator.workers
    return suggested_lanes(max(variables, 1), evaluator.batched)
