"""Spends a noisy run's last descents on the minima that could still be the lowest, and then on the winner."""

import numpy as np

from gradswarm.engine.descents.lanes import grade_landed
from gradswarm.engine.numerics.compiled import Floats, Record
from gradswarm.engine.searches.swarm.minima import Minima, admit, find_twin, place
from gradswarm.engine.searches.swarm.state import Steering

CONTENDERS = 4


def enter_contenders(contenders: Minima, steering: Steering) -> None:
    """The best of this round and of the earlier ones."""
    contenders.size[0] = 0
    for minima in (steering.pool, steering.found):
        for slot in minima.order[: min(minima.size[0], CONTENDERS)]:
            known = minima.records[slot]
            if admit(contenders, known):
                point = minima.points[slot]
                place(contenders, find_twin(contenders, known, point, np.inf, False), known, point)


def least_tried_rival(contenders: Minima) -> int:
    """The slot of the least tried minimum that might be the lowest, or -1 if the leader has no rival."""
    slots = contenders.order[: contenders.size[0]]
    records = contenders.records[slots]
    alive = slots[records["value"] - records["slack"] <= records["value"][0]]
    return int(alive[contenders.records["tries"][alive].argmin()]) if len(alive) > 1 else -1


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
