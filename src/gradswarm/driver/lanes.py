"""How many descents to keep in flight when the user does not say."""

import math
import os

from gradswarm.driver.checkpoint import saved_lanes
from gradswarm.driver.controls import NO_LIMIT, gradient_cost
from gradswarm.engine.searches.swarm.search import suggested_lanes
from gradswarm.problem.evaluator import Evaluator

LANES_PER_WORKER = 4  # a batch is answered whole, and one of several rounds leaves fewer workers idle at its end
FEWEST_STEPS = 200  # of each lane that a budget must allow; with fewer, many descents begin and none ends
FEWEST_STEPS_ON_WORKERS = 15  # where a lane less is also a worker idle


def default_lanes(
    variables: int, evaluator: Evaluator, checkpoint: str | os.PathLike[str] | None, max_evals: int = NO_LIMIT
) -> int:
    """A resumed run keeps its lanes, so that it may move to other workers."""
    if lanes := saved_lanes(checkpoint):
        return lanes
    cost = gradient_cost(variables, evaluator.gradients)
    if evaluator.workers > 1:  # a lane's finite differences keep several workers busy
        lanes = math.ceil(LANES_PER_WORKER * evaluator.workers / math.sqrt(cost))
        return max(1, min(lanes, max_evals // (FEWEST_STEPS_ON_WORKERS * cost)))
    lanes = evaluator.lanes or suggested_lanes(max(variables, 1), evaluator.batched)
    return max(1, min(lanes, max_evals // (FEWEST_STEPS * cost)))
