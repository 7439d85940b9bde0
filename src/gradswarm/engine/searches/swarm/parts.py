"""The groups of variables that a function is a sum over, each of which can be searched by itself.

Part 0 is the whole function. A round searches one part, and holds the other variables at the best point.
"""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Record, Records, compiled, record_type

WHOLE = 0
MOST_PARTED = 200  # variables

# The stages of a division.
UNTESTED = 0
TESTING = 1
TESTED = 2  # or it is not to be
DIVIDED = 3  # the parts are being searched

PART = record_type(
    size=np.int64,
    # The evidence.
    rounds=np.int64,
    agreed=np.int64,  # rounds that ended at the best depth
    best_round=np.int64,  # the first of them
    surplus=np.int64,  # rounds after which the evidence was enough to stop
    # The plan.
    spent=np.int64,  # evaluations
    restarts=np.int64,  # rounds of fresh starts alone,
    swarms=np.int64,  # and of every move
    bred=np.int64,  # those of them in rounds of breeding
    # What its rounds have learnt.
    range=np.float64,  # the standard deviation of a hop, in each variable
    hops=np.int64,
    usual_cost=np.float64,  # of a move
    roughness=np.float64,  # the share of recent descents, among those not cut short, that stalled
    harshness=np.float64,  # and the share that stalled, tired or met a kink
    drop=np.float64,  # the least that a fresh descent has gained: the size of the function's relief
    descents=np.int64,
    fresh=np.int64,  # those of them that began at a fresh start
    varied=np.bool_,  # more than one minimum has been seen
    bent=np.bool_,  # the function is not convex
)

DIVISION = record_type(
    count=np.int64,  # of parts beside the whole; 0 unless there are several
    current=np.int64,
    size=np.int64,  # of the current part
    stage=np.int64,
    premature=np.bool_,  # the test was made before any descent, so it is to be made again at a minimum
)


class Parts(NamedTuple):
    division: Records  # (1,)
    records: Records  # (1 + d,)
    labels: Integers  # (d,) each variable's part
    variables: Integers  # (d,) those of the current part first, in ascending order
    base: Floats  # (d,) the best minimum of the run


def new_parts(variables: int, divisible: bool, reach: float) -> Parts:
    records = np.zeros(1 + variables if variables <= MOST_PARTED else 1, PART)
    records["size"][WHOLE] = variables
    records["range"] = reach
    records["drop"] = np.inf
    stage = UNTESTED if divisible and 1 < variables <= MOST_PARTED else TESTED
    division = np.array([(0, WHOLE, variables, stage, False)], DIVISION)
    return Parts(division, records, np.zeros(variables, np.int64), np.arange(variables), np.zeros(variables))


@compiled
def current(parts: Parts) -> Record:
    return parts.records[parts.division[0]["current"]]


@compiled
def is_divided(parts: Parts) -> bool:
    return parts.division[0]["stage"] == DIVIDED


@compiled
def undivide(parts: Parts) -> None:
    """Takes the function as a whole again, until it has been tested anew."""
    parts.division[0]["stage"] = UNTESTED
    parts.division[0]["count"] = 0


@compiled
def searched(parts: Parts) -> int:
    """The number of variables that this round searches."""
    return parts.division[0]["size"]


@compiled
def select(parts: Parts, part: int, held: Flags) -> None:
    division = parts.division[0]
    division["current"] = part
    division["size"] = 0
    for i in range(len(held)):
        held[i] = part != WHOLE and parts.labels[i] != part
        if not held[i]:
            parts.variables[division["size"]] = i
            division["size"] += 1


@compiled
def hold(parts: Parts, point: Floats) -> None:
    """Puts back the variables that this round does not search."""
    part = parts.division[0]["current"]
    if part != WHOLE:
        for i in range(len(point)):
            point[i] = point[i] if parts.labels[i] == part else parts.base[i]
