"""Hands a constrained descent over on a kink, of the objective or of a constraint, and takes it back to be mended."""

from gradswarm.engine.descents.kinks import descent
from gradswarm.engine.descents.kinks.evidence import is_kinked
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.descents.sqp.state import MENDING, ORDINARY, SLOPES, Model
from gradswarm.engine.numerics.compiled import Record, compiled, rare
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.requests import ALWAYS, Requests
from gradswarm.engine.protocol.space import Space


@compiled
def hand_over(
    kinks: Kinks, model: Model, walk: Record, lanes: Lanes, space: Space, requests: Requests, index: int
) -> bool:
    """After a verdict. False if there is no evidence of a kink."""
    steepness = model.rows[0]["norm"]
    if walk["kind"] != ORDINARY:
        return False
    if not is_kinked(
        kinks.records[index],
        lanes.position[index],
        walk["outcome"],
        lanes.records[index]["drop"],
        walk["promised"] / walk["length"],
    ):
        return False
    for k in range(1, len(model.outputs)):
        row = model.rows[k]
        unit = max(row["norm"], abs(model.outputs[k]))
        kinks.weights[index, k] = max(2.0 * row["weight"], steepness / unit if unit > 0.0 else 0.0)
    lanes.records[index]["value"] = model.outputs[0] + walk["penalty"]
    descent.begin(kinks, lanes, space, requests, index, steepness)
    return True


@rare
def take_back(kinks: Kinks, model: Model, walk: Record, lanes: Lanes, requests: Requests, index: int) -> None:
    """Asks for the slopes at the lane's position, to mend it by."""
    lane = lanes.records[index]
    kinks.records[index]["active"] = False
    for k in range(1, len(model.outputs)):
        binding = kinks.outputs[index, k] > -1e-6 * model.rows[k]["norm"]
        model.rows[k]["multiplier"] = kinks.weights[index, k] * binding
    walk["stage"] = SLOPES
    walk["kind"] = MENDING
    walk["leaping"] = walk["lagging"] = False
    walk["corrections"] = 0
    walk["length"] = lane["radius"] = lane["reach"] / 3.0
    copy(requests.points[index, 0], lanes.position[index])
    requests.gradient_below[index] = ALWAYS
