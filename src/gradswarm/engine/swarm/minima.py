"""A ranked set of distinct minima."""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.compiled import Floats, Integers, Record, Records, compiled, record_type
from gradswarm.engine.vectors import copy, distance

MINIMUM = record_type(
    value=np.float64,  # infinite in an empty slot
    slack=np.float64,  # as for a lane
    reach=np.float64,
    outcome=np.int64,
    capture=np.float64,
    tries=np.int64,  # moves made from it
    finished=np.bool_,  # a descent has been run from it to the end
    hits=np.int64,  # rounds that reached it
    round=np.int64,  # the last of those
)
SAME_PLACE = 1e-4  # in natural sizes


class Minima(NamedTuple):
    records: Records  # (capacity,) by slot
    points: Floats  # (capacity, d) by slot
    softness: Floats  # (capacity, d)
    order: Integers  # (capacity,) slots, best first
    size: Integers  # (1,)


def new_minima(capacity: int, variables: int) -> Minima:
    records = np.zeros(capacity, MINIMUM)
    records["value"] = np.inf
    points, softness = np.zeros((capacity, variables)), np.zeros((capacity, variables))
    return Minima(records, points, softness, np.arange(capacity), np.zeros(1, np.int64))


@compiled
def value_at(minima: Minima, rank: int) -> float:
    return minima.records[minima.order[rank]]["value"] if rank < minima.size[0] else math.inf


@compiled
def find_twin(minima: Minima, lane: Record, point: Floats, nearby: float, copies: bool) -> int:
    """The rank of the minimum that a landed lane has found again, or -1.

    Twins lie in one place, `nearby` at most apart. With `copies`, minima of the same depth are twins anywhere.
    """
    for rank in range(minima.size[0]):
        known = minima.records[minima.order[rank]]
        gap = abs(known["value"] - lane["value"])
        slack = known["slack"] if known["value"] > lane["value"] else lane["slack"]
        depth = value_at(minima, minima.size[0] - 1) - value_at(minima, 0)
        if copies and gap <= min(slack + known["slack"], 1e-3 * depth if depth > 0.0 else math.inf):
            return rank
        if distance(minima.points[minima.order[rank]], point) < min(
            known["reach"] + lane["reach"] + SAME_PLACE * nearby, nearby
        ):
            return rank
    return -1


@compiled
def place(minima: Minima, twin: int, lane: Record, point: Floats, softness: Floats) -> int:
    """Puts a landed lane in its rank, in place of its twin if it is the lower. Returns its rank, or -1 if not kept."""
    rank = twin if twin >= 0 else min(minima.size[0], len(minima.order) - 1)
    if not lane["value"] <= value_at(minima, rank):
        return twin
    slot = minima.order[rank]
    known = minima.records[slot]
    if twin < 0:
        minima.size[0] = rank + 1
        known["capture"] = 0.0
        known["tries"], known["hits"], known["round"], known["finished"] = 0, 0, -1, False
    known["value"], known["slack"], known["reach"] = lane["value"], lane["slack"], lane["reach"]
    known["outcome"] = lane["outcome"]
    copy(minima.points[slot], point)
    copy(minima.softness[slot], softness)
    while rank > 0 and value_at(minima, rank - 1) > lane["value"]:
        minima.order[rank] = minima.order[rank - 1]
        rank -= 1
    minima.order[rank] = slot
    return rank
