"""What a lane remembers about kinks."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, Records, record_type

ALWAYS_DILATED = 40  # variables
MOST_ENTRIES = 2**18  # in all lanes' bases; with more variables than that allows, a descent stalls on a kink
MOST_CUTS = 128
MOST_PROBES = 16  # at once

KINK = record_type(
    differences=np.bool_,
    able=np.bool_,  # there is room for a basis
    # Evidence.
    way=np.float64,  # the length of a recent descent
    slope=np.float64,  # and its drop over that length
    radius=np.float64,  # the longest first step of this descent, and then of its basis
    strikes=np.float64,  # steps that looked like a kink, fading with each step since
    # This descent.
    active=np.bool_,
    revocable=np.bool_,  # the smooth descent may still have it back
    equalities=np.int64,
    wall=np.float64,  # the slope of the merit outside the bounds
    best=np.float64,  # merit, at the lane's position
    returns=np.int64,  # to that position
    lines=np.int64,
    cuts=np.int64,  # made so far
    failures=np.int64,  # points with no answer
    spread=np.float64,  # the mean fall that recent lines promised, which is how well the minimum is known
    excess=np.float64,  # the mean height of their ends over `best`
    steepness=np.float64,  # recent slopes along the gauge
    pace=np.float64,  # their mean gain in `best`
    span=np.float64,  # their mean length
    gentlest=np.float64,  # the least that it has been
    # This line.
    probed=np.int64,  # rows whose differences have been asked for, at its end; -1 until then
    probe=np.float64,  # their length, in rows
    gain=np.float64,
    steps=np.int64,
    stride=np.float64,  # of the next step, in directions
    travel=np.float64,  # of all steps
    fall=np.float64,  # of the merit in one direction, at the slope where the line began
    merit=np.float64,  # at the last point
    fine=np.float64,  # the part of that which is for leaving the bounds
)
PROBE = record_type(row=np.int64, fine=np.float64)


class Kinks(NamedTuple):
    records: Records  # (lanes,)
    point: Floats  # (lanes, d) it may lie outside the bounds
    direction: Floats
    work: Floats
    basis: Floats  # (lanes, d, d) rows that span where the minimum may still be
    slopes: Floats  # (lanes, d) of the merit, along those rows
    earlier: Floats  # the same, where the line began
    gauge: Floats  # a fixed step in no special direction, in rows, along which the first gradient rises by about 1
    probes: Records  # (lanes, p) the differences that are out
    cuts: Floats  # (lanes, c, d) recent slopes
    levels: Floats  # (lanes, c) the height of each one's tangent plane, where the line began
    outputs: Floats  # (lanes, m) at the lane's position
    weights: Floats  # (lanes, m) of the constraints in the merit
    runs: Integers  # (lanes, m) points in a row that broke each, negative if from below


def new_kinks(lanes: int, variables: int, outputs: int, differences: bool) -> Kinks:
    able = variables <= ALWAYS_DILATED or lanes * variables**2 <= MOST_ENTRIES
    d = variables if able else 0
    cuts = min(2 * d + 5, MOST_CUTS) if differences else 0
    records = np.zeros(lanes, KINK)
    records["differences"] = differences
    records["able"] = able
    point, direction, work, slopes, earlier, gauge = (np.zeros((lanes, d)) for _ in range(6))
    return Kinks(
        *(records, point, direction, work, np.zeros((lanes, d, d)), slopes, earlier, gauge),
        probes=np.zeros((lanes, min(d, MOST_PROBES)), PROBE),
        cuts=np.zeros((lanes, cuts, d)),
        levels=np.zeros((lanes, cuts)),
        outputs=np.zeros((lanes, outputs)),
        weights=np.zeros((lanes, outputs)),
        runs=np.zeros((lanes, outputs), np.int64),
    )
