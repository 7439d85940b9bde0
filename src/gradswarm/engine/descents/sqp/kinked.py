"""Hands a constrained descent over on a kink, of the objective or of a constraint, and takes it back to be mended."""

import math

from gradswarm.engine.descents.kinks import descent
from gradswarm.engine.descents.kinks.evidence import is_kinked
from gradswarm.engine.descents.kinks.merit import side
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.lanes import DIVERGED, FAILED, Lanes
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
    lane = lanes.records[index]
    slope = walk["promised"] / walk["length"]
    if not is_kinked(kinks.records[index], lanes.position[index], walk["outcome"], lane["drop"], slope):
        return False
    blur = 0.0
    for k in range(1, len(model.outputs)):
        row = model.rows[k]
        blur += abs(row["multiplier"]) * row["norm"] * math.sqrt(walk["precision"])
        unit = max(row["norm"], abs(model.outputs[k]))
        kinks.weights[index, k] = max(2.0 * row["weight"], steepness / unit if unit > 0.0 else 0.0)
    if walk["mixed"]:  # the constraints' differences do not shrink with the basis, and would straddle a kink of theirs
        lane["tolerance"] = max(lane["tolerance"], blur)
    lane["value"] = model.outputs[0] + walk["penalty"]
    descent.begin(kinks, lanes, space, requests, index, steepness)
    return True


@rare
def take_back(kinks: Kinks, model: Model, walk: Record, lanes: Lanes, requests: Requests, index: int) -> None:
    """Asks for the slopes at the lane's position, to mend it by."""
    lane = lanes.records[index]
    kinks.records[index]["active"] = False
    for k in range(1, len(model.outputs)):
        if walk["outcome"] == DIVERGED and side(kinks, index, k, kinks.outputs[index, k]):
            walk["outcome"] = FAILED  # its penalty was too light
        binding = kinks.outputs[index, k] > -1e-6 * model.rows[k]["norm"]
        model.rows[k]["multiplier"] = kinks.weights[index, k] * binding
    walk["stage"] = SLOPES
    walk["kind"] = MENDING
    walk["leaping"] = walk["lagging"] = False
    walk["corrections"] = 0
    walk["length"] = lane["radius"] = lane["reach"] / 3.0
    copy(requests.points[index, 0], lanes.position[index])
    requests.gradient_below[index] = ALWAYS
