"""What steering and descent tell each other about each lane.

Steering picks a start, asks for its value and gradient, and sets the phase to DESCENDING with an age of 0. A descent
takes the lane from there until it calls `land`, and steering then reads the result.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.compiled import Floats, Record, Records, compiled, record_type

IDLE, SCREENING, SWEEPING, EVOLVING, DESCENDING, LANDED = range(6)  # phases

SETTLED = 0  # at a minimum, to tolerance
STALLED = 1  # no step helps, though the gradient says that one should: a kink, a step or noise
CULLED = 2  # it could not plausibly have won
RETURNED = 3  # it was closing in on the best minimum of the round
TIRED = 4  # out of steps, and still going down
FAILED = 5  # the start had no finite value
DIVERGED = 6  # still going down, absurdly far away

LANE = record_type(
    phase=np.int64,
    cost=np.float64,  # spent on this move so far, in evaluations
    # Set by steering.
    move=np.int64,
    radius=np.float64,  # the longest first step
    cutoff=np.float64,  # the value to beat
    caution=np.float64,  # give up when this many times the expected gain would not reach `cutoff`
    home=np.float64,  # give up within this distance of `leader`
    thorough=np.bool_,  # go on to the last digit
    audited=np.bool_,  # go on when the culling rule says stop, to see whether it was right
    inherited=np.bool_,  # the lane's `softness` holds a guess at the curvature
    parent_value=np.float64,
    advance=np.float64,  # charged to the move before its cost was known
    stride=np.float64,  # from the parent to the start
    turns=np.int64,  # ticks of scouting left
    variable=np.int64,  # being swept
    runner_up=np.float64,  # a sweep's best value outside the parent's basin
    # Set by the descent.
    age=np.int64,  # gradients taken
    outcome=np.int64,
    drop=np.float64,
    value=np.float64,
    slack=np.float64,  # how far below `value` the true minimum may be
    reach=np.float64,  # how far from `position` it may be
    promise=np.float64,  # the value that the culling rule said an audited descent would not reach
)


class Lanes(NamedTuple):
    records: Records  # (lanes,)
    position: Floats  # (lanes, d)
    origin: Floats  # (lanes, d) where the descent began
    parent: Floats  # (lanes, d)
    softness: Floats  # (lanes, d) the diagonal of the inverse Hessian: guessed at the start, learnt on landing
    leader: Floats  # (d,) the best minimum of the round


def new_lanes(lanes: int, variables: int) -> Lanes:
    position, origin, parent, softness = (np.zeros((lanes, variables)) for _ in range(4))
    return Lanes(np.zeros(lanes, LANE), position, origin, parent, softness, np.zeros(variables))


@compiled
def land(lane: Record, outcome: int, slack: float, reach: float) -> None:
    lane["phase"], lane["outcome"], lane["slack"], lane["reach"] = LANDED, outcome, slack, reach


@compiled
def cannot_win(lane: Record, expected_gain: float) -> bool:
    """Even `caution` times the gain that the local model expects would not reach the best minimum."""
    hope = lane["value"] - lane["caution"] * expected_gain
    if not hope > lane["cutoff"]:
        return False
    if lane["promise"] == -math.inf and lane["audited"]:
        lane["promise"] = hope
    return not lane["audited"] or lane["value"] - 30.0 * lane["caution"] * expected_gain > lane["cutoff"]
