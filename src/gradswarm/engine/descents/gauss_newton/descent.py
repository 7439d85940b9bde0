"""One lane's Gauss-Newton descent within a trust radius, which does not restrain the linear parameters.

Every request is for residuals and their Jacobian. FIRST opens a descent and TRIAL tests a step. SETTLE looks again
after the linear parameters moved far, since that changes the Jacobian. LAST revisits the end of a polish.
"""

import math

from gradswarm.engine.descents.gauss_newton.state import Descents, Scratch
from gradswarm.engine.descents.gauss_newton.steps import (
    DAMPING,
    FREE,
    HIGH,
    IMAGE,
    LOW,
    RIDGE,
    STEP,
    USED,
    shrink_rate,
    solve,
    stride_of,
)
from gradswarm.engine.descents.lanes import CULLED, DESCENDING, FAILED, SCOUTING, SETTLED, STALLED, TIRED, land
from gradswarm.engine.numerics.compiled import Flags, Floats, Record, compiled, piece
from gradswarm.engine.numerics.qr import triangularise
from gradswarm.engine.numerics.vectors import copy, dot
from gradswarm.engine.protocol.differences import FEWEST_ULPS
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Requests

FIRST, TRIAL, SETTLE, LAST = range(4)  # purposes
FIRST_RADIUS = 1.0  # in lengths
PENALTIES = 8  # that are tried for one step
CAUTION = 3.0  # a descent may gain this many times what Gauss-Newton predicts
HORIZON = 30.0  # steps for which a descent might keep up its pace
CLEAR = 30.0  # roundings by which a column must differ from those before it
EVIDENT = 25.0  # variances that a column of mere rounding never gains


@compiled
def ask(lane: Record, index: int, settings: Record, data: Record, descents: Descents, to: Requests) -> None:
    """Requests the derivatives at the lane's point, choosing each difference step."""
    lengths = descents.lengths[index]
    rounding = lane["noise"] / lane["signal"]
    share = min(math.exp(math.log(rounding) / 3.0) if lane["central"] else math.sqrt(rounding), 0.01)
    # A linear parameter has no truncation error. Its step is vast, so that a curve of any size shows above the data.
    # As a power of two, it adds no rounding.
    vast = 2.0 ** math.ceil(math.log2(settings["precision"] ** -1.5 * (data["level"] if data["level"] > 0.0 else 1.0)))
    for i in range(len(lengths)):
        value = abs(to.points[index, 0, i])
        if descents.linear[i]:
            step = max(vast, value)
        else:
            step = max(share * lengths[i], FEWEST_ULPS * settings["precision"] * value)
        to.lengths[index, i] = -step if descents.linear[i] or lane["phase"] != SCOUTING else 0.0
    to.wanted[index] = 1
    to.central[index] = lane["central"]
    to.gradient_below[index] = ALWAYS
    if settings["linear"] == 0 and (lane["phase"] == SCOUTING or (lane["purpose"] == TRIAL and settings["thrifty"])):
        to.gradient_below[index] = NEVER if lane["phase"] == SCOUTING else lane["value"]


@compiled
def _prepare(
    factor: Floats, point: Floats, settings: Record, descents: Descents, scratch: Scratch, move_all: bool
) -> None:
    """A ridge keeps columns that differ only by rounding from being told apart.

    A linear parameter's column is exact. It needs none if it stands clear of the others or plainly gains something,
    however collinear they are.
    """
    precision = settings["precision"]
    evident = min(EVIDENT / scratch.tall.shape[1], 0.5) * dot(factor[-1], factor[-1])
    for i in range(len(point)):
        norm = math.sqrt(dot(factor[i], factor[i]))
        distinct = descents.linear[i] and (factor[i, i] > CLEAR * precision * norm or factor[-1, i] ** 2 > evident)
        scratch.flags[FREE, i] = norm > 0.0 and (move_all or descents.linear[i])
        scratch.vectors[DAMPING, i] = (0.05 * precision if distinct else precision**0.8) * norm
        scratch.vectors[LOW, i] = descents.lower[i] - point[i]
        scratch.vectors[HIGH, i] = descents.upper[i] - point[i]


@compiled
def take_step(target: Floats, source: Floats, descents: Descents, scratch: Scratch) -> None:
    for i in range(len(target)):
        step = scratch.vectors[STEP, i]
        value = min(max(source[i] + step, descents.lower[i]), descents.upper[i])
        value = descents.lower[i] if step == scratch.vectors[LOW, i] else value
        target[i] = descents.upper[i] if step == scratch.vectors[HIGH, i] else value


@piece
def project(lane: Record, index: int, settings: Record, descents: Descents, told: Requests, scratch: Scratch) -> float:
    """Factors the answer and returns its cost with the best linear parameters, leaving STEP leading to them."""
    value = told.values[index, 0]
    point = told.points[index, 0]
    tall = scratch.tall
    used = scratch.flags[USED]
    if value == math.inf or NEVER < told.gradient_below[index] <= value:
        return math.inf
    for i in range(len(point)):
        used[i] = descents.linear[i] or lane["phase"] != SCOUTING
        if used[i]:
            for k in range(tall.shape[1]):
                tall[i, k] = told.jacobians[index, k, i]
            used[i] = dot(tall[i], tall[i]) < math.inf
            lane["hindered"] |= not used[i]
    copy(tall[-1], told.outputs[index])
    used[-1] = True
    triangularise(tall, used, scratch.factor)
    _prepare(scratch.factor, point, settings, descents, scratch, False)
    cost = solve(scratch.factor, scratch)
    return min(cost, value) if cost == cost else math.inf


@compiled
def blur(lane: Record, residuals: int) -> float:
    """How much rounding alone may change the lane's cost."""
    return lane["noise"] * (lane["noise"] + math.sqrt(2.0 * lane["value"] / residuals))


@compiled
def _measure(lane: Record, index: int, settings: Record, data: Record, descents: Descents, used: Flags) -> bool:
    """Reads the noise and the lengths from the Jacobian. Returns whether its difference steps were far too long."""
    factor = descents.factors[index]
    point = descents.points[index]
    lengths = descents.lengths[index]
    size = math.sqrt(2.0 * lane["value"]) + data["size"]
    largest = 0.0
    for i in range(len(point)):
        effect = math.sqrt(dot(factor[i], factor[i]))
        size += effect * abs(point[i])
        if descents.linear[i] or settings["linear"] == 0:
            largest = max(largest, effect * max(abs(point[i]), 0.0 if descents.linear[i] else descents.sizes[index, i]))
    before = lane["noise"] / lane["signal"]
    signal = max(largest, math.sqrt(2.0 * lane["value"]))
    lane["signal"] = max(min(signal, data["spread"]) if data["spread"] > 0.0 else signal, 1e-150)
    lane["noise"] = settings["precision"] * max(size, lane["signal"])
    blurred = False
    for i in range(len(point)):
        if not descents.linear[i]:
            effect = math.sqrt(dot(factor[i], factor[i]))
            length = min(max(abs(point[i]), descents.sizes[index, i]), lane["signal"] / effect)
            if not used[i] and lengths[i] > 1e-7 * length:  # the difference left the model's domain
                length = 1e-3 * lengths[i]
                blurred = True
            blurred |= math.sqrt(before) * lengths[i] > 0.02 * length and lengths[i] > 4.0 * length
            lengths[i] = length
    return blurred


@compiled
def _plan(lane: Record, factor: Floats, lengths: Floats, descents: Descents, scratch: Scratch) -> None:
    """Sets STEP to the best step within the radius, by Newton's iteration on the penalty for its length.

    Where a bound has cut the step short, that iteration can overshoot by far. Bisection then takes over.
    """
    penalty = 0.0
    low = 0.0
    high = math.inf
    step = scratch.vectors[STEP]
    ridge = scratch.vectors[RIDGE]
    copy(ridge, scratch.vectors[DAMPING])
    for attempt in range(PENALTIES):
        lane["predicted"] = lane["value"] - solve(factor, scratch)
        lane["reach"] = stride_of(step, lengths, descents.linear)
        if attempt == 0:
            lane["slack"] = lane["predicted"]
        if lane["reach"] > 1.2 * lane["radius"]:
            low = penalty
            rate = shrink_rate(scratch, lengths, descents.linear)
            rise = (lane["reach"] / lane["radius"] - 1.0) * lane["reach"] ** 2 / rate
            penalty += rise if rise < math.inf else 10.0 * penalty + lane["value"] / lane["radius"] ** 2
        elif penalty > 0.0 and lane["predicted"] < 0.1 * lane["slack"] and lane["reach"] < 0.1 * lane["radius"]:
            high = penalty
        else:
            return
        if penalty >= high:
            penalty = math.sqrt(high) * math.sqrt(max(low, 1e-12 * high))
        for i in range(len(lengths)):
            if not descents.linear[i]:
                scratch.vectors[DAMPING, i] = max(ridge[i], math.sqrt(penalty) / lengths[i])


@compiled
def _moved_far(point: Floats, scratch: Scratch) -> bool:
    far = False
    for i in range(len(point)):
        far |= abs(scratch.vectors[STEP, i]) > 0.2 * abs(point[i])
    return far


@compiled
def _keep_signs(asked: Floats, point: Floats, descents: Descents) -> bool:
    """Retakes a step through zero in the parameter's logarithm, where it may have many decades to go."""
    crossed = False
    for i in range(len(point)):
        if not descents.linear[i] and abs(point[i]) > 1e-200 and asked[i] / point[i] <= 0.0:
            shrunk = point[i] * math.exp(max(asked[i] / point[i] - 1.0, -30.0))
            asked[i] = shrunk
            crossed = True  # it lies between the two, so within the bounds
    return crossed


@compiled
def begin(lane: Record, settings: Record, data: Record) -> None:
    """Readies the lane for a descent from the point in its request."""
    lane["phase"] = DESCENDING
    lane["purpose"] = FIRST
    lane["age"] = 0
    lane["central"] = False
    lane["hindered"] = False
    lane["value"] = math.inf
    lane["radius"] = FIRST_RADIUS
    lane["pace"] = 0.0
    lane["signal"] = data["spread"] if data["spread"] > 0.0 else 1.0
    lane["noise"] = settings["precision"] * max(data["size"], lane["signal"])


@compiled
def descend(
    lane: Record,
    index: int,
    settings: Record,
    data: Record,
    descents: Descents,
    requests: Requests,
    scratch: Scratch,
) -> None:
    """Reads an answer and moves the request on. The lane lands at a minimum, or once its cutoff is out of reach."""
    asked = requests.points[index, 0]
    point = descents.points[index]
    factor = descents.factors[index]
    value = requests.values[index, 0]
    before = lane["value"]
    purpose = lane["purpose"]
    if purpose == LAST:
        land(lane, lane["outcome"], lane["slack"], lane["reach"])
        return
    lane["hindered"] |= value == math.inf
    if purpose == TRIAL and value == math.inf and _keep_signs(asked, point, descents):
        return
    cost = project(lane, index, settings, descents, requests, scratch)
    tolerance = settings["tolerance"]
    lane["age"] += 1
    if purpose == SETTLE and cost < math.inf:
        cost = value
    elif cost < before:
        if (
            value - cost > tolerance * cost
            if settings["polish"]
            else value > 1.001 * cost and _moved_far(asked, scratch)
        ):
            take_step(asked, asked, descents, scratch)
            lane["purpose"] = SETTLE
            return
        if settings["polish"]:
            cost = value
        else:
            take_step(asked, asked, descents, scratch)
            copy(scratch.factor[-1], scratch.vectors[IMAGE])
    if cost < before:
        lane["value"] = cost
        copy(point, asked)
        copy(descents.residuals[index], requests.outputs[index])
        for i in range(len(factor)):
            copy(factor[i], scratch.factor[i])
        blurred = _measure(lane, index, settings, data, descents, scratch.flags[USED])
        if (blurred and lane["age"] < settings["iterations"]) or (settings["central"] and not lane["central"]):
            lane["purpose"] = FIRST
            lane["value"] = math.inf
            lane["central"] |= settings["central"] and (not blurred or lane["age"] >= settings["iterations"])
            return
    elif before == math.inf:
        land(lane, FAILED, 0.0, 0.0)
        return
    floor = tolerance * lane["value"] + blur(lane, len(requests.outputs[index]))
    stalled = False
    if before < math.inf:
        ratio = (before - cost) / lane["predicted"]
        lane["pace"] = 0.6 * lane["pace"] + 0.4 * (before - lane["value"])
        stalled = ratio < 0.75 and (lane["predicted"] <= floor or lane["reach"] == 0.0)
        if ratio > 0.75:
            lane["radius"] = max(lane["radius"], 3.0 * lane["reach"])
        elif ratio < 0.25:
            lane["radius"] = min(lane["radius"], lane["reach"]) * (0.5 if ratio > 0.0 else 0.25)
    _prepare(factor, point, settings, descents, scratch, True)
    _plan(lane, factor, descents.lengths[index], descents, scratch)
    hope = CAUTION * lane["slack"] + HORIZON * lane["pace"]
    if lane["age"] > 8 and lane["radius"] < FIRST_RADIUS * 3.0 ** (lane["age"] / 4 - 2):
        hope = HORIZON * lane["pace"] + CAUTION * lane["predicted"]  # by now the full step has proved out of reach
    hopeless = lane["age"] > 2 and lane["value"] - hope > lane["cutoff"]
    if not lane["slack"] > floor or stalled or hopeless or lane["age"] >= settings["iterations"]:
        copy(asked, point)
        lane["purpose"] = LAST
        lane["outcome"] = (
            SETTLED if not lane["slack"] > floor else STALLED if stalled else CULLED if hopeless else TIRED
        )
        if cost < before or not settings["polish"]:
            land(lane, lane["outcome"], lane["slack"], lane["reach"])
        return
    take_step(asked, point, descents, scratch)
    lane["purpose"] = TRIAL
