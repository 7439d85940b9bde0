"""The groups of variables that a function is a sum over, each of which can be searched by itself.

Part 0 is the whole function. A round searches one part, and holds the other variables at the best point.
"""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, Record, Records, compiled, record_type

WHOLE = 0
MOST_PARTED = 200  # variables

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
    # What its rounds have learnt, as in `state.COURSE`.
    range=np.float64,
    hops=np.int64,
    usual_cost=np.float64,
    roughness=np.float64,
    harshness=np.float64,
    drop=np.float64,
    descents=np.int64,
    fresh=np.int64,
    varied=np.bool_,
    bent=np.bool_,
)

DIVISION = record_type(
    count=np.int64,  # of parts beside the whole; 0 unless there are several
    current=np.int64,
    size=np.int64,  # of the current part
)


class Parts(NamedTuple):
    division: Records  # (1,)
    records: Records  # (1 + d,)
    labels: Integers  # (d,) each variable's part
    variables: Integers  # (d,) those of the current part first, in ascending order
    base: Floats  # (d,) the best minimum of the run


def new_parts(variables: int) -> Parts:
    records = np.zeros(1 + variables if variables <= MOST_PARTED else 1, PART)
    records["size"][WHOLE] = variables
    division = np.array([(0, WHOLE, variables)], DIVISION)
    return Parts(division, records, np.zeros(variables, np.int64), np.arange(variables), np.zeros(variables))


@compiled
def current(parts: Parts) -> Record:
    return parts.records[parts.division[0]["current"]]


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
