"""Takes in what a descending lane asked for: its start, a trial, a mended point, or derivatives."""

import math

from gradswarm.engine.descents.kinks.evidence import note_step, note_way
from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.descents.lanes import FAILED, RETURNED, Lanes, land
from gradswarm.engine.descents.sqp import integers
from gradswarm.engine.descents.sqp.model import (
    compare,
    fit_differences,
    fit_tolerances,
    learn,
    linearise,
    remoteness,
    stretch,
)
from gradswarm.engine.descents.sqp.state import (
    MEND,
    MENDING,
    ORDINARY,
    SLOPES,
    TRIAL,
    Model,
)
from gradswarm.engine.descents.sqp.steps import penalty
from gradswarm.engine.descents.sqp.verdicts import accept
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.quadratic import Programme
from gradswarm.engine.numerics.vectors import copy, distance, dot, fill
from gradswarm.engine.protocol.ledger import NO_ANSWER, Ledger, grade_of
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests
from gradswarm.engine.protocol.space import Space

WAIT, PLAN, CORRECT, CLOSE = range(4)  # what is left to do for a lane in this tick
MOST_CORRECTIONS = 3  # of one step
MOST_MENDS = 6
HOME = 0.4  # of the usual; merely meeting the constraints brings a start much nearer to every minimum
FRESH_RADIUS = 0.5  # in natural sizes; a fresh start has no basin to stay in, and its constraints are usually far


@compiled
def _usable(outputs: Floats) -> bool:
    """Whether the constraints have values, even if the objective has none."""
    usable = True
    for k in range(1, len(outputs)):
        usable &= outputs[k] < math.inf
    return usable


@compiled
def _begin(
    model: Model, walk: Record, lane: Record, space: Space, requests: Requests, index: int, parent: Floats
) -> bool:
    """Returns whether the lane has what it needs to go on. Steering does not ask for the slopes of integers."""
    outputs = requests.outputs[index]
    start = requests.points[index, 0]
    lengths = requests.lengths[index]
    if not (_usable(outputs) and (abs(outputs[0]) < math.inf or walk["differences"])):
        lane["violation"], lane["value"] = NO_ANSWER
        land(lane, FAILED, 0.0, 0.0)
        return False
    if not lane["inherited"]:
        lane["radius"] = max(lane["radius"], FRESH_RADIUS)
    walk["stage"] = SLOPES
    walk["kind"] = ORDINARY
    walk["first_value"] = math.nan
    walk["first_radius"] = lane["radius"]
    walk["lessons"] = walk["slow"] = walk["rescues"] = 0
    walk["gain"] = 0.0
    walk["length"] = 0.0
    walk["stretching"] = True
    for k in range(len(outputs)):
        model.rows[k]["penalty"] = model.rows[k]["multiplier"] = 0.0
    for i in range(len(start)):
        model.variables[i]["shy"] = False
        model.variables[i]["stretch"] = 1.0
    walk["held"] = integers.begin(model.variables, space, start, parent, lane)
    if not integers.ask_secants(model.variables, space, start, lengths, walk["differences"]):
        return True
    if walk["differences"]:
        for i in range(len(start)):
            lengths[i] = lengths[i] if space.integer[i] else 0.0
    requests.known[index] = walk["differences"]
    requests.central[index] = False
    lane["age"] = -1  # begun, but with no gradient yet
    return False


@compiled
def _shy_away(model: Model, step: Floats) -> bool:
    """Blames a NaN on the bounds that the step met. False if it met none."""
    blamed = False
    for i in range(len(step)):
        variable = model.variables[i]
        if step[i] != 0.0 and not variable["unit"] and not -variable["below"] < step[i] < variable["above"]:
            variable["shy"] = blamed = True
    return blamed


@compiled
def _try(model: Model, programme: Programme, account: Record, walk: Record, lane: Record, outputs: Floats) -> int:
    """Judges a trial. An accepted one moves the walk on to the stage of slopes."""
    fine = penalty(model, account, outputs) if _usable(outputs) else math.inf
    if accept(walk, lane, model.outputs[0], outputs[0], fine):
        integers.widen(model.variables, programme.step)
        walk["stage"] = SLOPES
        lane["value"] = outputs[0] + fine if walk["kind"] == ORDINARY else -math.inf
        return PLAN
    if not abs(outputs[0]) + fine < math.inf and _shy_away(model, programme.step):
        return PLAN
    excess = fine - walk["left"]
    matters = 0.1 * walk["promised"] if abs(outputs[0]) < math.inf else 0.0
    if walk["corrections"] < MOST_CORRECTIONS and matters < excess < 0.5 * walk["excess"]:
        walk["corrections"] += 1
        walk["excess"] = excess
        return CORRECT
    return PLAN


@compiled
def _ask_differences(requests: Requests, index: int) -> None:
    for k in range(requests.jacobians.shape[1]):
        fill(requests.jacobians[index, k], 0.0)
    requests.known[index] = True
    requests.gradient_below[index] = ALWAYS


@compiled
def _arrive(
    model: Model,
    programme: Programme,
    kinks: Kinks,
    walk: Record,
    lane: Record,
    space: Space,
    requests: Requests,
    index: int,
) -> None:
    """Takes in the derivatives at the point asked for."""
    x = requests.points[index, 0]
    outputs = requests.outputs[index]
    jacobian = requests.jacobians[index]
    for k in range(len(outputs)):
        for i in range(len(x)):
            jacobian[k, i] = jacobian[k, i] if abs(jacobian[k, i]) < math.inf else 0.0
    if walk["length"] > 0.0 and walk["kind"] == ORDINARY:
        change = programme.vectors[0]
        height = compare(model, programme, outputs, jacobian, change)
        bend = dot(programme.step, change)
        foreseen = walk["rebuff"] * walk["length"] * walk["length"] if walk["refusals"] else 0.0
        if max(bend, foreseen) > 1e3 * walk["doubt"] and not walk["leaping"]:
            note_step(kinks.records[index], space, x, programme.step, change, 0.5 - height / bend, foreseen)
        learn(model, walk, programme.step, change, programme.vectors[1])
    elif walk["length"] > 0.0 and walk["lagging"]:
        walk["stretching"] = stretch(model, programme.step, programme.normals, jacobian, lane["radius"])
        walk["slow"] += not walk["stretching"]
    if not abs(walk["first_value"]) < math.inf:
        walk["first_value"] = outputs[0]
    linearise(model, programme.normals, x, outputs, jacobian)
    if walk["lessons"] and not walk["rescues"]:
        fit_differences(model, programme.normals, x, walk["first_value"] - outputs[0], requests.lengths[index])
    elif lane["age"] < 0:
        fill(requests.lengths[index], 0.3)
    lane["cost"] += walk["gradient_cost"] * (2.0 if requests.central[index] else 1.0)
    for i in range(len(x)):
        lane["cost"] += model.variables[i]["secant"] != 0.0
    lane["age"] = max(lane["age"], 0) + 1
    walk["refusals"] = 0


@compiled
def read_answer(
    model: Model,
    programme: Programme,
    kinks: Kinks,
    ledger: Ledger,
    walk: Record,
    lanes: Lanes,
    space: Space,
    requests: Requests,
    index: int,
) -> int:
    """Takes in the lane's answer. Returns what is left to do."""
    lane = lanes.records[index]
    x = lanes.position[index]
    trial = requests.points[index, 0]
    outputs = requests.outputs[index]
    precision = walk["precision"] = requests.precision[0]
    rough = walk["differences"] and walk["gradient_cost"] > 0.0
    walk["noise"] = min(30.0 * math.sqrt(precision), 1e-3) if rough else 30.0 * max(precision, 1e-9)
    lane["cost"] += lane["age"] == 0 or walk["stage"] != SLOPES or not walk["differences"]
    if lane["age"] == 0 and not _begin(model, walk, lane, space, requests, index, lanes.parent[index]):
        return WAIT
    requests.gradient_below[index] = NEVER if walk["differences"] else ALWAYS
    if walk["stage"] == MEND:
        allowed = max(remoteness(model, ledger, model.outputs), 8.0 * precision)
        if not (_usable(outputs) and abs(outputs[0]) < math.inf and remoteness(model, ledger, outputs) <= allowed):
            walk["corrections"] = MOST_MENDS
            return CLOSE
        copy(model.outputs, outputs)
    elif walk["stage"] == TRIAL:
        task = _try(model, programme, ledger.account[0], walk, lane, outputs)
        if walk["stage"] == TRIAL:
            return task
        if lane["value"] >= lane["cutoff"] and distance(trial, lanes.leader) < HOME * lane["home"]:
            copy(x, trial)
            lane["violation"], lane["value"] = grade_of(ledger, outputs)
            land(lane, RETURNED, 0.0, 0.0)
            return WAIT
        if walk["differences"]:
            integers.ask_secants(model.variables, space, trial, requests.lengths[index], True)
            _ask_differences(requests, index)
            return WAIT
    for i in range(len(x)):
        x[i] = trial[i]
        model.variables[i]["below"] = x[i] - space.lower[i]
        model.variables[i]["above"] = space.upper[i] - x[i]
    if walk["stage"] == SLOPES:
        _arrive(model, programme, kinks, walk, lane, space, requests, index)
        lane["drop"] = abs(walk["first_value"] - outputs[0])
        note_way(kinks.records[index], distance(x, lanes.origin[index]), lane["drop"])
        if not walk["differences"]:  # some constraints may need differences all the same
            integers.ask_secants(model.variables, space, x, requests.lengths[index], False)
    fit_tolerances(model, ledger.tolerances, len(x) < len(space.x0))
    if lane["age"] == 1:  # a first step may need to be long, just to reach the constraints
        lane["radius"] = max(lane["radius"], min(2.0 * remoteness(model, ledger, outputs), 1.0))
    if walk["kind"] == MENDING:
        walk["stage"] = MEND
    return CLOSE if walk["stage"] == MEND else PLAN
