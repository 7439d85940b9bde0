"""Hands a constrained descent over on a kink, of the objective or of a constraint, and takes it back to be mended."""

from gradswarm.engine.descents.kinks import descent
from gradswarm.engine.descents.kinks.evidence import is_kinked
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.lanes import Lanes
from gradswarm.engine.descents.sqp.model import fit_tolerances, linearise, stand_at
from gradswarm.engine.descents.sqp.state import ORDINARY, Model
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.protocol.ledger import Ledger
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space


@compiled
def hand_over(
    kinks: Kinks, model: Model, walk: Record, lanes: Lanes, space: Space, requests: Requests, index: int
) -> bool:
    """After a verdict. False if there is no evidence of a kink."""
    steepness = model.rows[0]["norm"]
    if walk["kind"] != ORDINARY:
        return False
    if not is_kinked(kinks.records[index], lanes.position[index], walk["outcome"], walk["promised"] / walk["length"]):
        return False
    for k in range(1, len(model.outputs)):
        row = model.rows[k]
        unit = max(row["norm"], abs(model.outputs[k]))
        kinks.weights[index, k] = max(2.0 * row["weight"], steepness / unit if unit > 0.0 else 0.0)
    lanes.records[index]["value"] = model.outputs[0] + walk["penalty"]
    descent.begin(kinks, lanes, space, requests, index, steepness)
    return True


@compiled
def take_back(
    kinks: Kinks, model: Model, normals: Floats, ledger: Ledger, space: Space, x: Floats, jacobian: Floats, index: int
) -> None:
    """The last Jacobian was taken near enough to `x` to mend by."""
    kinks.records[index]["active"] = False
    stand_at(model, space, x)
    linearise(model, normals, x, kinks.outputs[index], jacobian)
    fit_tolerances(model, ledger.tolerances, len(x) < len(space.x0))
    for k in range(1, len(model.outputs)):
        model.rows[k]["multiplier"] = kinks.weights[index, k] * (model.outputs[k] > -1e-6 * model.rows[k]["norm"])
