"""Keeps the frames of the best walks that have landed, so that a descent from one's centre goes on where it left off."""

import math

from gradswarm.engine.descents.regression.state import SHELF, Walk, walk_at
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.matrices import copy_rows
from gradswarm.engine.numerics.vectors import copy, distance


@compiled
def copy_walk(target: Walk, source: Walk) -> None:
    target.records[0] = source.records[0]
    copy(target.centre, source.centre)
    copy(target.lower, source.lower)
    copy(target.upper, source.upper)
    copy_rows(target.axes, source.axes)
    copy_rows(target.curvature, source.curvature)
    copy(target.levels, source.levels)
    copy(target.multipliers, source.multipliers)


@compiled
def shelved_at(walks: Walk, point: Floats) -> int:
    """The slot of the walk that landed at the point, or -1."""
    for slot in range(len(walks.records) - SHELF, len(walks.records)):
        if walks.records[slot, 0]["effort"] > 0.0 and distance(walks.centre[slot], point) == 0.0:
            return slot
    return -1


@compiled
def shelve(walks: Walk, index: int, value: float) -> None:
    """In place of the worst, if it is better."""
    chosen = -1
    worst = walks.records[index, 0]["rank"] = value
    for slot in range(len(walks.records) - SHELF, len(walks.records)):
        rank = walks.records[slot, 0]["rank"] if walks.records[slot, 0]["effort"] > 0.0 else math.inf
        if rank >= worst:
            chosen = slot
            worst = rank
    if chosen >= 0:
        copy_walk(walk_at(walks, chosen), walk_at(walks, index))
