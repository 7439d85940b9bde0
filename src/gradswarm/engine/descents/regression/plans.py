"""Sends a walk's planned points to be evaluated, and stores what comes back."""

import math

from gradswarm.engine.descents.regression.state import Plan, Samples, Walk
from gradswarm.engine.numerics.compiled import Floats, Records, compiled, entry
from gradswarm.engine.numerics.vectors import copy
from gradswarm.engine.protocol.requests import Requests
from gradswarm.engine.protocol.space import Space


@compiled
def confine(walk: Walk, space: Space, point: Floats) -> None:
    for i in range(len(point)):
        if space.integer[i]:
            point[i] = math.floor(point[i] * space.scale[i] + 0.5) / space.scale[i]
        point[i] = min(max(point[i], walk.lower[i]), walk.upper[i]) if point[i] == point[i] else walk.centre[i]


@compiled
def add_to_plan(walk: Walk, plan: Plan, space: Space, point: Floats) -> None:
    record = walk.records[0]
    copy(plan.points[record["planned"]], point)
    confine(walk, space, plan.points[record["planned"]])
    record["planned"] += 1


@compiled
def is_finite(outputs: Floats) -> bool:
    finite = True
    for k in range(len(outputs)):
        finite &= abs(outputs[k]) < math.inf
    return finite


@compiled
def _keep_if_low(samples: Samples, point: Floats, value: float) -> None:
    highest = 0
    for slot in range(len(samples.lows)):
        highest = slot if samples.lows[slot] > samples.lows[highest] else highest
    if value < samples.lows[highest]:
        samples.lows[highest] = value
        copy(samples.low_points[highest], point)


@compiled
def store(samples: Samples, point: Floats, outputs: Floats, repeats: int) -> None:
    if is_finite(outputs):
        slot = samples.records[0]["stored"] % len(samples.repeats)
        samples.records[0]["stored"] += 1
        copy(samples.points[slot], point)
        copy(samples.outputs[slot], outputs)
        samples.repeats[slot] = repeats
        _keep_if_low(samples, point, outputs[0])


@entry
def ask(records: Records, plan: Plan, requests: Requests, index: int) -> None:
    """Asks for as much of the plan as a request holds."""
    record = records[0]
    requests.wanted[index] = min(record["planned"] * record["repeats"] - record["sent"], requests.points.shape[1])
    for k in range(requests.wanted[index]):
        copy(requests.points[index, k], plan.points[(record["sent"] + k) // record["repeats"]])


@compiled
def _average(mean: Floats, earlier: int, outputs: Floats) -> None:
    """A repeat that fails is left out, so a point has no answer only if all of them do."""
    if earlier == 0 or not is_finite(mean):
        copy(mean, outputs)
    elif is_finite(outputs):
        for k in range(len(mean)):
            mean[k] += (outputs[k] - mean[k]) / (earlier + 1)


@entry
def tell(records: Records, plan: Plan, samples: Samples, requests: Requests, lanes: Records, index: int) -> bool:
    """Takes in a request's answers. Returns whether they complete the plan, whose points are then stored."""
    record = records[0]
    for k in range(requests.wanted[index]):
        row, earlier = divmod(record["sent"] + k, record["repeats"])
        _average(plan.outputs[row], earlier, requests.all_outputs[index, k])
    record["sent"] += requests.wanted[index]
    record["effort"] += requests.wanted[index]
    lanes[index]["cost"] += requests.wanted[index]
    if record["sent"] < record["planned"] * record["repeats"]:
        return False
    for row in range(record["planned"]):
        store(samples, plan.points[row], plan.outputs[row], record["repeats"])
    record["answered"] = record["planned"]
    record["unlearnt"] += record["planned"]
    record["planned"] = record["sent"] = 0
    return True
