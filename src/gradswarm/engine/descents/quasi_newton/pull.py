"""A weak spring towards the middle of the box, under which some descents make their first stretch.

It merges loose basins into compact ones, as pressure does for atoms and weight decay for a network. The descent is
then released, so the minimum that it ends at is the function's own.
"""

from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space, middle


@compiled
def add_pull(space: Space, requests: Requests, index: int, pull: float) -> None:
    """Adds the spring to a lane's answer. That only raises the value, so a step that is accepted has its gradient."""
    for i in range(len(space.free)):
        offset = requests.points[index, 0, i] - middle(space, i)
        requests.values[index, 0] += 0.5 * pull * offset * offset
        requests.jacobians[index, 0, i] += pull * offset
