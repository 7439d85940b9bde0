"""The contract between a search and a descent.

The search asks for the value and gradient at a lane's start, and sets the phase to DESCENDING with an age of 0. The
descent takes the lane from there until it calls `land`, and the search then reads the result.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Record, Records, compiled, record_type
from gradswarm.engine.protocol.ledger import Grade

# Phases.
IDLE = 0
SCOUTING = 1  # the search is choosing a start, by values alone
DESCENDING = 2
LANDED = 3

# Outcomes.
GOING = -1  # none yet
SETTLED = 0  # at a minimum, to tolerance
STALLED = 1  # no step helps, and yet it is no smooth minimum: a kink, a plateau or noise
CULLED = 2  # it could not plausibly have won
RETURNED = 3  # it was closing in on the best minimum of the round, or was only a glance
TIRED = 4  # out of steps, and still going down
FAILED = 5  # the start had no finite value
DIVERGED = 6  # still going down, beyond `FAR`

FAR = 1e40  # in natural sizes; a descent that gets this far has no minimum to find
STRAYED = 1e6  # and this far is beyond any draw. The rounding of x there passes for kinks, and for minima
PRUDENCE = 1.5  # standard errors added to an estimated value, so that a well measured minimum outranks a lucky one
BALK = 3  # refusals; noise in the differences soon brings this many
COARSE = 1.25  # an infeasible landing's violation is rounded up to a power of this
SPARED_CAUTION = 30.0  # a spared descent is culled only at this many times the usual caution

LANE = record_type(
    phase=np.int64,
    cost=np.float64,  # spent on this move so far, in evaluations
    # Set by the search.
    radius=np.float64,  # the longest first step
    cutoff=np.float64,  # the value to beat
    caution=np.float64,  # give up when this many times the expected gain would not reach `cutoff`
    home=np.float64,  # give up within this distance of `leader`
    tolerance=np.float64,  # a gain this small is not worth a step
    give=np.float64,  # the least inverse curvature to assume along directions not yet tried
    allowance=np.float64,  # if not 0, the `cost` at which it is to give up
    kink_allowance=np.float64,  # the same, once it is both `bent` and `kinked`
    glance=np.int64,  # if not 0, give up after this many steps unless below `cutoff`
    thorough=np.bool_,  # go on to the last digit
    spared=np.bool_,  # go on when the culling rule says stop, to see whether it was right
    inherited=np.bool_,  # the start was made from `parent`, and is not a fresh one
    has_parent=np.bool_,  # `parent` holds a minimum, whether or not the start was made from it
    pull=np.float64,  # the stiffness of the spring in `pull.py`, or 0
    # Set by the descent.
    jammed=np.bool_,  # it has just turned to `kinks/`, or seen what may be a jump
    age=np.int64,  # gradients taken
    balked=np.bool_,  # `BALK` steps in a row have just been refused, or the differences were all 0
    bent=np.bool_,  # it has seen that the function is not convex
    kinked=np.bool_,  # and that it has a kink
    outcome=np.int64,
    violation=np.float64,  # with `value`, the grade of where it landed
    value=np.float64,
    error=np.float64,  # the standard error of that value, if it is an estimate
    drop=np.float64,  # from the start's value
    stiffness=np.float64,  # the curvature where it landed; a descent that leaves this at 0 is never pulled
    slack=np.float64,  # how much deeper the true minimum may be
    reach=np.float64,  # how far from `position` it may be
    grain=np.float64,  # the least that any of its steps has gained, in any descent; 0 if unknown
    promise=np.float64,  # the value that the culling rule said a spared descent would not reach
)


class Lanes(NamedTuple):
    records: Records  # (lanes,)
    position: Floats  # (lanes, d)
    origin: Floats  # (lanes, d) where the descent began
    parent: Floats  # (lanes, d)
    leader: Floats  # (d,) the best minimum of the round
    held: Flags  # (d,) variables that no descent may move. There are none where there are constraints


class Descent(NamedTuple):
    outputs: int
    new_state: Callable[[int, int, float, bool], tuple[Any, ...]]  # (lanes, variables, gradient cost, differences)
    # An `entry` of (state, lanes, space, requests, first, last). It advances the descending lanes in that range, and
    # returns whether any lane there is left to the search, or has balked.
    advance: Callable[..., bool]
    threaded: bool = False  # it writes nothing that lanes share


def new_lanes(lanes: int, variables: int) -> Lanes:
    position, origin, parent = (np.zeros((lanes, variables)) for _ in range(3))
    return Lanes(np.zeros(lanes, LANE), position, origin, parent, np.zeros(variables), np.zeros(variables, bool))


@compiled
def reset_lengths(lanes: Lanes, lengths: Floats) -> None:
    """Of a request for the first differences of a descent."""
    for i in range(len(lengths)):
        lengths[i] = 0.0 if lanes.held[i] else 0.3


@compiled
def is_not_convex(lane: Record, above: float, height: float) -> bool:
    """Whether a tangent passes clearly `above` a point that lies `height` below where it touches."""
    doubt = 1e-5 * lane["drop"] + 1e-9 * abs(lane["value"]) + 200.0 * lane["tolerance"]
    return above > 0.2 * abs(height) + doubt


@compiled
def note_gain(lane: Record, gain: float) -> None:
    if gain > 0.0 and lane["pull"] == 0.0 and not 0.0 < lane["grain"] < gain:
        lane["grain"] = gain


@compiled
def is_glanced(lane: Record) -> bool:
    return 0 < lane["glance"] < lane["age"] and lane["value"] > lane["cutoff"]


@compiled
def is_overdrawn(lane: Record) -> bool:
    harsh = lane["bent"] and lane["kinked"]
    return 0.0 < lane["allowance"] < lane["cost"] or (harsh and 0.0 < lane["kink_allowance"] < lane["cost"])


@compiled
def land(lane: Record, outcome: int, slack: float, reach: float) -> None:
    lane["phase"] = LANDED
    lane["outcome"] = outcome
    lane["slack"] = slack
    lane["reach"] = reach


@compiled
def coarsened(violation: float) -> float:
    """Restoring stops anywhere near its floor, so exact violations would pass for endless new minima."""
    return COARSE ** np.ceil(math.log(violation) / math.log(COARSE))


@compiled
def grade_landed(lane: Record) -> Grade:
    return lane["violation"], lane["value"]


@compiled
def ran_to_end(outcome: int) -> bool:
    return outcome in (SETTLED, STALLED)


@compiled
def cannot_win(lane: Record, expected_gain: float) -> bool:
    """Even `caution` times the gain that the local model expects would not reach the best minimum."""
    hope = lane["value"] - lane["caution"] * expected_gain
    if not hope > lane["cutoff"]:
        return False
    if lane["spared"] and lane["promise"] == -math.inf:
        lane["promise"] = hope
    return not lane["spared"] or lane["value"] - SPARED_CAUTION * lane["caution"] * expected_gain > lane["cutoff"]
