"""Turns a search's requests into batches of the user's points, and the answers back again."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, Records, compiled, entry, record_type, vectorised
from gradswarm.engine.numerics.vectors import copy, fill
from gradswarm.engine.protocol.differences import offsets, step_length, weight
from gradswarm.engine.protocol.ledger import Ledger, enter
from gradswarm.engine.protocol.requests import ALWAYS, NEVER, Gradients, Requests, note_precision
from gradswarm.engine.protocol.space import Space, scaled_step, user_value
from gradswarm.engine.protocol.status import Status

BATCH_NUMBERS = 2**22  # a batch of points, or of outputs, holds about this many numbers at most
PROBE = -1  # the slot of a row that serves a finite difference

TALLY = record_type(
    count=np.int64,  # rows in the batch
    leading=np.int64,  # the first rows, which may want the user's derivatives
    collected=np.int64,  # rows whose answers have been entered
    answered=np.int64,  # rows to enter next time: `count`, unless the evaluator was cut short and says so here
    differences=np.bool_,
    given=np.bool_,  # derivatives come from the user; with `differences` too, they are `Gradients.MIXED`
)
ORIGIN = record_type(lane=np.int64, slot=np.int64, variable=np.int64, weight=np.float64)


class Batch(NamedTuple):
    """The evaluator fills `outputs` for rows `collected` to `count`, in the user's coordinates.

    For a row below `leading` it also fills `jacobians`, unless the row's value is not below `gradient_below`.
    """

    tally: Records  # (1,)
    points: Floats  # (rows, n)
    gradient_below: Floats  # (lanes,) by row
    outputs: Floats  # (rows, m)
    jacobians: Floats  # (lanes, m, n) by row; empty when derivatives come from differences
    origins: Records  # (rows,) what each row is for
    sent: Integers  # (lanes, 2) points, and probes for differences, issued for each lane's request


def new_batch(space: Space, requests: Requests, gradients: Gradients) -> Batch:
    (lanes, width, free) = requests.points.shape
    outputs = requests.outputs.shape[1]
    variables = len(space.x0)
    differences = gradients in (Gradients.DIFFERENCES, Gradients.MIXED)
    given = gradients != Gradients.DIFFERENCES
    wanted = lanes * max(width, 1 + 2 * free * differences)
    rows = max(1, min(wanted, BATCH_NUMBERS // max(variables, outputs)))
    return Batch(
        tally=np.array([(0, 0, 0, 0, differences, given)], TALLY),
        points=space.x0[None].repeat(rows, axis=0),
        gradient_below=np.full(lanes, NEVER),
        outputs=np.zeros((rows, outputs)),
        jacobians=np.zeros((lanes if given else 0, outputs, variables)),
        origins=np.zeros(rows, ORIGIN),
        sent=np.zeros((lanes, 2), np.int64),
    )


@compiled
def _wants_gradient(below: float, value: float) -> bool:
    return below == ALWAYS or value < below


@vectorised
def _add_row(batch: Batch, space: Space, point: Floats, lane: int, slot: int) -> int:
    row = batch.tally[0]["count"]
    batch.tally[0]["count"] += 1
    batch.origins[row]["lane"] = lane
    batch.origins[row]["slot"] = slot
    target = batch.points[row]
    for i in range(len(point)):
        target[space.free[i]] = user_value(space, i, point[i])
    return row


@compiled
def _add_probes(batch: Batch, space: Space, requests: Requests, lane: int, room: int) -> None:
    point = requests.points[lane, 0]
    central = requests.central[lane]
    sides = 2 if central else 1
    first = -1
    while batch.sent[lane, 1] < sides * len(point) and batch.tally[0]["count"] < room:
        i = batch.sent[lane, 1] // sides
        side = batch.sent[lane, 1] % sides
        batch.sent[lane, 1] += 1
        length = requests.lengths[lane, i]
        if length == 0.0 or (space.integer[i] and length > 0.0):
            continue
        step = -length if length < 0.0 else step_length(point[i], length, requests.precision[0], central)
        offset, other = offsets(point[i], step, space.lower[i], space.upper[i], central)
        if side:
            offset, other = other, offset
        if first < 0:
            row = first = _add_row(batch, space, point, lane, PROBE)
        else:  # copying the first probe is quicker than scaling the point again
            row = _add_row(batch, space, point[:0], lane, PROBE)
            copy(batch.points[row], batch.points[first])
            moved = batch.origins[first]["variable"]
            batch.points[row, space.free[moved]] = user_value(space, moved, point[moved])
        probe = user_value(space, i, point[i] + offset)
        offset = scaled_step(space, i, user_value(space, i, point[i]), probe)  # as it is after rounding
        batch.points[row, space.free[i]] = probe
        batch.origins[row]["variable"] = i
        batch.origins[row]["weight"] = weight(offset, other, central)


@entry
def issue(batch: Batch, space: Space, requests: Requests, ledger: Ledger) -> int:
    """Fills the batch with as many outstanding points as it and the budget hold. Returns their number."""
    tally = batch.tally[0]
    account = ledger.account[0]
    lanes = len(requests.wanted)
    tally["count"] = tally["leading"] = tally["collected"] = tally["answered"] = 0
    room = min(len(batch.points), account["max_evals"] - account["evaluations"])
    if room <= 0:
        account["status"] = Status.MAX_EVALS.value
    for lane in range(lanes):
        below = requests.gradient_below[lane]
        unsent = batch.sent[lane, 0] == 0 < requests.wanted[lane]
        if tally["given"] and below > NEVER and unsent and tally["count"] < room:
            batch.gradient_below[_add_row(batch, space, requests.points[lane, 0], lane, 0)] = below
            batch.sent[lane, 0] = 1
    tally["leading"] = tally["count"]
    for lane in range(lanes):
        if requests.known[lane]:
            requests.known[lane] = False
            batch.sent[lane, 0] = 1
            account["gradients"] += 1
        value = requests.values[lane, 0] if batch.sent[lane, 0] else math.inf
        while batch.sent[lane, 0] < requests.wanted[lane] and tally["count"] < room:
            _add_row(batch, space, requests.points[lane, batch.sent[lane, 0]], lane, batch.sent[lane, 0])
            batch.sent[lane, 0] += 1
        if tally["differences"] and requests.wanted[lane] and _wants_gradient(requests.gradient_below[lane], value):
            _add_probes(batch, space, requests, lane, room)
    tally["answered"] = tally["count"]
    return tally["count"]


@compiled
def _enter_row(batch: Batch, space: Space, requests: Requests, ledger: Ledger, row: int) -> None:
    origin = batch.origins[row]
    outputs = batch.outputs[row]
    lane = origin["lane"]
    slot = origin["slot"]
    violation, value = enter(ledger, batch.points[row], outputs)
    jacobian = requests.jacobians[lane]
    note_precision(requests, outputs)
    if slot == PROBE:
        for k in range(len(outputs)):
            if outputs[k] == outputs[k] or not batch.tally[0]["given"]:
                jacobian[k, origin["variable"]] += origin["weight"] * (outputs[k] - requests.outputs[lane, k])
        return
    requests.violations[lane, slot] = violation
    requests.values[lane, slot] = value
    if requests.all_outputs.shape[1]:
        copy(requests.all_outputs[lane, slot], outputs)
    if slot > 0:
        return
    copy(requests.outputs[lane], outputs)
    if _wants_gradient(requests.gradient_below[lane], value):
        ledger.account[0]["gradients"] += 1
        for k in range(len(outputs)):
            if not batch.tally[0]["given"]:
                fill(jacobian[k], 0.0)
                continue
            for i in range(len(space.free)):
                unwanted = space.integer[i] and requests.lengths[lane, i] >= 0.0
                rate = space.scale[i] * (batch.points[row, space.free[i]] if space.logarithmic[i] else 1.0)
                jacobian[k, i] = 0.0 if unwanted else batch.jacobians[row, k, space.free[i]] * rate


@entry
def collect(batch: Batch, space: Space, requests: Requests, ledger: Ledger) -> bool:
    """Enters the answered rows. Returns whether every request is now met, so that the search may advance."""
    tally = batch.tally[0]
    for row in range(tally["collected"], tally["answered"]):
        _enter_row(batch, space, requests, ledger, row)
    tally["collected"] = tally["answered"]
    tally["answered"] = tally["count"]
    if tally["collected"] < tally["count"]:
        return False
    for lane in range(len(requests.wanted)):
        if batch.sent[lane, 0] < requests.wanted[lane]:
            return False
        probes = len(space.free) * (2 if requests.central[lane] else 1)
        unfinished = tally["differences"] and requests.wanted[lane] > 0 and batch.sent[lane, 1] < probes
        if unfinished and _wants_gradient(requests.gradient_below[lane], requests.values[lane, 0]):
            return False
    for lane in range(len(requests.wanted)):
        batch.sent[lane, 0] = batch.sent[lane, 1] = 0
    return True
