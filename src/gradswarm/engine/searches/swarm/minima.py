"""A ranked set of distinct minima."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.lanes import grade_landed
from gradswarm.engine.numerics.compiled import Floats, Integers, Record, Records, compiled, record_type
from gradswarm.engine.numerics.vectors import copy, distance
from gradswarm.engine.protocol.ledger import NO_ANSWER, Grade, depth

MINIMUM = record_type(
    violation=np.float64,  # these six are those of the lane that found it
    value=np.float64,
    error=np.float64,
    slack=np.float64,
    reach=np.float64,
    outcome=np.int64,
    capture=np.float64,  # the farthest that a descent has come to it
    tries=np.int64,  # moves made from it
    finished=np.bool_,  # a descent has been run from it to the end
    hits=np.int64,  # rounds that reached it
    round=np.int64,  # the last of those
)


class Minima(NamedTuple):
    """They are all feasible, or all infeasible, so that their depths compare."""

    records: Records  # (capacity,) by slot
    points: Floats  # (capacity, d) by slot
    order: Integers  # (capacity,) slots, best first
    size: Integers  # (1,)


def new_minima(capacity: int, variables: int) -> Minima:
    points = np.zeros((capacity, variables))
    return Minima(np.zeros(capacity, MINIMUM), points, np.arange(capacity), np.zeros(1, np.int64))


@compiled
def grade_at(minima: Minima, rank: int) -> Grade:
    if not 0 <= rank < minima.size[0]:
        return NO_ANSWER
    known = minima.records[minima.order[rank]]
    return known["violation"], known["value"]


@compiled
def depth_at(minima: Minima, rank: int) -> float:
    return depth(grade_at(minima, rank))


@compiled
def admit(minima: Minima, lane: Record) -> bool:
    """Whether a landed lane may join. The first feasible one clears out the infeasible."""
    feasible = grade_at(minima, 0)[0] == 0.0
    if lane["violation"] == 0.0 and not feasible:
        minima.size[0] = 0
    return lane["violation"] == 0.0 or not feasible


@compiled
def find_twin(minima: Minima, lane: Record, point: Floats, nearby: float, copies: bool) -> int:
    """The rank of the minimum that a landed lane has found again, or -1.

    Twins lie in one place, `nearby` at most apart. With `copies`, minima of the same depth are twins anywhere.
    """
    relief = depth_at(minima, minima.size[0] - 1) - depth_at(minima, 0)
    for rank in range(minima.size[0]):
        slot = minima.order[rank]
        known = minima.records[slot]
        gap = abs(depth_at(minima, rank) - depth(grade_landed(lane)))
        if copies and gap <= known["slack"] + lane["slack"] and not gap > 1e-3 * relief > 0.0:
            return rank
        within = known["reach"] + lane["reach"] + 3e-3 * nearby
        blurred = lane["error"] > 0.0 and gap <= known["slack"] + lane["slack"]  # noise may scatter one minimum widely
        if distance(minima.points[slot], point) < (within if blurred else min(within, nearby)):
            return rank
    return -1


@compiled
def place(minima: Minima, twin: int, lane: Record, point: Floats) -> int:
    """Puts a landed lane in its rank, in place of its twin if it is the lower. Returns its rank, or -1 if not kept."""
    grade = grade_landed(lane)
    rank = twin if twin >= 0 else min(minima.size[0], len(minima.order) - 1)
    if grade_at(minima, rank) < grade:
        return twin
    slot = minima.order[rank]
    known = minima.records[slot]
    if twin < 0:
        minima.size[0] = rank + 1
        known["capture"] = 0.0
        known["tries"] = known["hits"] = 0
        known["finished"] = False
        known["round"] = -1
    known["violation"], known["value"] = grade
    known["error"] = lane["error"]
    known["slack"] = lane["slack"]
    known["reach"] = lane["reach"]
    known["outcome"] = lane["outcome"]
    copy(minima.points[slot], point)
    while rank > 0 and grade < grade_at(minima, rank - 1):
        minima.order[rank] = minima.order[rank - 1]
        rank -= 1
    minima.order[rank] = slot
    return rank


def revise(minima: Minima, slot: int, lane: Record, point: Floats) -> None:
    """Replaces what was known of a minimum with a closer measurement, be it higher or lower."""
    known = minima.records[slot]
    if lane["violation"] > known["violation"]:
        return
    for field in ("violation", "value", "error", "slack", "reach"):
        known[field] = lane[field]
    minima.points[slot] = point
    ranked = minima.order[: minima.size[0]]
    ranked[:] = sorted(ranked, key=lambda each: grade_landed(minima.records[each]))
