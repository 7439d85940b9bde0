"""A ranked set of distinct minima."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, Record, Records, compiled, record_type
from gradswarm.engine.numerics.vectors import copy, distance

MINIMUM = record_type(
    value=np.float64,
    slack=np.float64,  # these three are those of the lane that found it
    reach=np.float64,
    outcome=np.int64,
    capture=np.float64,  # the farthest that a descent has come to it
    tries=np.int64,  # moves made from it
    finished=np.bool_,  # a descent has been run from it to the end
    hits=np.int64,  # rounds that reached it
    round=np.int64,  # the last of those
)


class Minima(NamedTuple):
    records: Records  # (capacity,) by slot
    points: Floats  # (capacity, d) by slot
    order: Integers  # (capacity,) slots, best first
    size: Integers  # (1,)


def new_minima(capacity: int, variables: int) -> Minima:
    points = np.zeros((capacity, variables))
    return Minima(np.zeros(capacity, MINIMUM), points, np.arange(capacity), np.zeros(1, np.int64))


@compiled
def value_at(minima: Minima, rank: int) -> float:
    return minima.records[minima.order[rank]]["value"] if 0 <= rank < minima.size[0] else math.inf


@compiled
def find_twin(minima: Minima, lane: Record, point: Floats, nearby: float, copies: bool) -> int:
    """The rank of the minimum that a landed lane has found again, or -1.

    Twins lie in one place, `nearby` at most apart. With `copies`, minima of the same depth are twins anywhere.
    """
    depth = value_at(minima, minima.size[0] - 1) - value_at(minima, 0)
    for rank in range(minima.size[0]):
        slot = minima.order[rank]
        known = minima.records[slot]
        gap = abs(known["value"] - lane["value"])
        slack = known["slack"] + lane["slack"]
        if copies and gap <= slack and not gap > 1e-3 * depth > 0.0:
            return rank
        if distance(minima.points[slot], point) < min(known["reach"] + lane["reach"] + 3e-3 * nearby, nearby):
            return rank
    return -1


@compiled
def place(minima: Minima, twin: int, lane: Record, point: Floats) -> int:
    """Puts a landed lane in its rank, in place of its twin if it is the lower. Returns its rank, or -1 if not kept."""
    rank = twin if twin >= 0 else min(minima.size[0], len(minima.order) - 1)
    if not lane["value"] <= value_at(minima, rank):
        return twin
    slot = minima.order[rank]
    known = minima.records[slot]
    if twin < 0:
        minima.size[0] = rank + 1
        known["capture"] = 0.0
        known["tries"] = 0
        known["finished"] = False
        known["hits"] = 0
        known["round"] = -1
    known["value"] = lane["value"]
    known["slack"] = lane["slack"]
    known["reach"] = lane["reach"]
    known["outcome"] = lane["outcome"]
    copy(minima.points[slot], point)
    while rank > 0 and value_at(minima, rank - 1) > lane["value"]:
        minima.order[rank] = minima.order[rank - 1]
        rank -= 1
    minima.order[rank] = slot
    return rank
