"""What steering and descent tell each other about each lane.

Steering picks a start, asks for its value and gradient, and sets the phase to DESCENDING with an age of 0. A descent
takes the lane from there until it calls `land`, and steering then reads the result.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Record, Records, compiled, record_type

IDLE, SCREENING, SWEEPING, EVOLVING, DESCENDING, LANDED = range(6)  # phases

SETTLED = 0  # at a minimum, to tolerance
STALLED = 1  # no step helps, and yet it is no smooth minimum: a kink, a plateau or noise
CULLED = 2  # it could not plausibly have won
RETURNED = 3  # it was closing in on the best minimum of the round
TIRED = 4  # out of steps, and still going down
FAILED = 5  # the start had no finite value
DIVERGED = 6  # still going down, absurdly far away

AUDIT_CAUTION = 30.0  # an audited descent is culled only at this many times the usual caution

LANE = record_type(
    phase=np.int64,
    cost=np.float64,  # spent on this move so far, in evaluations
    # Steering's own.
    move=np.int64,
    advance=np.float64,  # charged to the move before its cost was known
    stride=np.float64,  # from the parent to the start
    turns=np.int64,  # of scouting left: candidates, variables to sweep, or evaluations
    shrink=np.float64,  # of an inner start
    variable=np.int64,  # being swept
    runner_up=np.float64,  # a sweep's best value outside the parent's basin
    # Set by steering for the descent.
    radius=np.float64,  # the longest first step
    cutoff=np.float64,  # the value to beat
    caution=np.float64,  # give up when this many times the expected gain would not reach `cutoff`
    home=np.float64,  # give up within this distance of `leader`
    thorough=np.bool_,  # go on to the last digit
    audited=np.bool_,  # go on when the culling rule says stop, to see whether it was right
    inherited=np.bool_,  # the start was made from `parent`, and is not a fresh one
    pull=np.float64,  # the stiffness of the spring in `pull.py`, or 0
    parent_value=np.float64,
    # Set by the descent.
    age=np.int64,  # gradients taken
    outcome=np.int64,
    value=np.float64,
    drop=np.float64,  # from the start's value
    stiffness=np.float64,  # the curvature where it landed; a descent that leaves this at 0 is never pulled
    slack=np.float64,  # how far below `value` the true minimum may be
    reach=np.float64,  # how far from `position` it may be
    promise=np.float64,  # the value that the culling rule said an audited descent would not reach
)


class Lanes(NamedTuple):
    records: Records  # (lanes,)
    position: Floats  # (lanes, d)
    origin: Floats  # (lanes, d) where the descent began
    parent: Floats  # (lanes, d)
    leader: Floats  # (d,) the best minimum of the round


class Descent(NamedTuple):
    """How lanes go downhill. `lanes.py` says what a descent reads and what it must leave."""

    outputs: int
    new_state: Callable[[int, int, float, bool], tuple[Any, ...]]  # (lanes, variables, gradient cost, differences)
    advance: Callable[..., bool]  # an `entry` with the signature of `descend`
    threaded: bool = False  # it writes nothing that lanes share


def new_lanes(lanes: int, variables: int) -> Lanes:
    position, origin, parent = (np.zeros((lanes, variables)) for _ in range(3))
    return Lanes(np.zeros(lanes, LANE), position, origin, parent, np.zeros(variables))


@compiled
def land(lane: Record, outcome: int, slack: float, reach: float) -> None:
    lane["phase"] = LANDED
    lane["outcome"] = outcome
    lane["slack"] = slack
    lane["reach"] = reach


@compiled
def cannot_win(lane: Record, expected_gain: float) -> bool:
    """Even `caution` times the gain that the local model expects would not reach the best minimum."""
    hope = lane["value"] - lane["caution"] * expected_gain
    if not hope > lane["cutoff"]:
        return False
    if lane["audited"] and lane["promise"] == -math.inf:
        lane["promise"] = hope
    return not lane["audited"] or lane["value"] - AUDIT_CAUTION * lane["caution"] * expected_gain > lane["cutoff"]
