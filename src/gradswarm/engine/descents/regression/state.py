"""What the regressed descent remembers, and the room that it works in.

A walk has a centre and a frame: axes about as long as its model can be trusted. In the frame's coordinates, which
are called z, the trust region is the unit ball.
"""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats, Integers, Records, record_type
from gradswarm.engine.numerics.quadratic import Programme, new_programmes

MOST_VARIABLES = 200  # a fit takes time in proportion to their cube
MOST_BATCH = 16  # points that a lane plans at once
SHELF = 4  # walks that are kept once they have landed, so that they can go on
STORED = 6  # times as many samples as a model takes
LOWS = 16  # of the lowest are kept for good

# What a walk is waiting for.
OPENING = 0  # probes along each variable
STEPPING = 1
LANDING = 2  # the outputs at its centre

WALK = record_type(
    stage=np.int64,
    turns=np.int64,  # taken in this stage
    outcome=np.int64,  # decided, while it lands
    effort=np.float64,  # evaluations for which noise hid the gain, those before it was last shelved included
    # The plan.
    planned=np.int64,  # points
    repeats=np.int64,  # evaluations of each
    sent=np.int64,
    answered=np.int64,  # points in the last plan
    room=np.int64,  # evaluations left before the deadline
    # The sizes of the model's parts, at the edge of the trust region.
    scale=np.float64,  # of all change in value
    signal=np.float64,  # the quadratic
    cubic=np.float64,
    smooth=np.float64,  # a smooth function of every order
    remainder=np.float64,  # an error that grows with the cube of the distance
    noise=np.float64,  # of one value at the centre
    measured=np.float64,  # the same, from twins alone; the model may take ripples for noise, and this does not
    growth=np.float64,  # of the noise, with each unit that the value rises
    unlearnt=np.int64,  # points since those sizes were last fitted
    # The step.
    stepped=np.bool_,  # it is the plan's first point
    merit=np.float64,  # at the centre
    error=np.float64,  # the standard error of that
    gain=np.float64,  # that the model expects
    doubt=np.float64,  # the standard error of that
    length=np.float64,
    failures=np.int64,  # steps in a row that gained little
    blind=np.int64,  # moves of the centre since it was last evaluated
    twinned=np.bool_,  # the plan's second point is a twin of the step, next to it
    untwinned=np.int64,  # plans since the last twin
    twins=np.float64,  # behind the measured noise; they fade as the value falls, since the noise may too
    # Progress.
    first=np.float64,  # the objective at the start
    pace=np.float64,  # the gain of recent steps
    mark=np.float64,  # the merit when it last plainly fell
    idle=np.float64,  # points since then
    calm=np.float64,  # those of them for which noise hid the gain
    rank=np.float64,  # the value that it landed with; infinite for an empty place on the shelf
)


class Walk(NamedTuple):
    """In `Regression`, each array has a first axis: the lanes, and then the shelf."""

    records: Records  # (1,)
    centre: Floats  # (d,)
    known: Floats  # (d,) the last centre that was evaluated
    lower: Floats  # (d,) the bounds, which meet where an integer is held
    upper: Floats
    axes: Floats  # (d, d) rows; a point is centre + z · axes
    curvature: Floats  # (d, d) of the Lagrangian, in z
    levels: Floats  # (m,) each output at the centre, by the model
    multipliers: Floats  # (m,) the first is 1
    penalties: Floats  # (m,) weights in the merit function


class Plan(NamedTuple):
    """In `Regression`, each array has a first axis of lanes."""

    points: Floats  # (count, d)
    outputs: Floats  # (count, m) means over the repeats
    variables: Integers  # (count,) that each opening probe moves
    changes: Floats  # (d,) that the opening probes found


SAMPLING = record_type(
    best=np.float64,  # the run's lowest value, when a walk last looked
    judged=np.float64,  # and when its error was last set
    level=np.float64,  # the value at which the noise was first measured
    local=np.float64,  # the objective's noise as last measured, beside the best point
    random=np.bool_,  # evaluating a point again gives a new error
    grainy=np.bool_,  # so does the least move, which steps and jumps do not
    batch=np.int64,  # points worth asking for at once
    capacity=np.int64,  # samples in a model
    deadline=np.int64,  # the run's count of evaluations at which every walk lands
    spending=np.bool_,  # and none lands sooner
    stored=np.int64,  # ever; the newest overwrite the oldest
    leader=np.int64,  # the lane whose centre the ledger holds, or -1
)


class Samples(NamedTuple):
    records: Records  # (1,)
    points: Floats  # (count, d)
    outputs: Floats  # (count, m)
    repeats: Floats  # (count,)
    noise: Floats  # (m,) of each output, as it was first measured
    lows: Floats  # (LOWS,) the lowest values ever stored, in no order
    low_points: Floats  # (LOWS, d)


class Regression(NamedTuple):
    walks: Walk
    plans: Plan
    samples: Samples  # shared by the lanes


FIT = record_type(
    count=np.int64,  # samples
    # The variance of each part of the kernel, in units of the walk's scale.
    linear=np.float64,
    quadratic=np.float64,
    round=np.float64,  # the same curvature in every direction
    cubic=np.float64,
    smooth=np.float64,
)


class Fit(NamedTuple):
    """The model of the lane in hand. Nothing here outlives that lane's turn."""

    records: Records  # (1,)
    slots: Integers  # (n,) of the samples in the model
    keys: Floats  # (n,) by which they were chosen
    z: Floats  # (d, n)
    squares: Floats  # (n,) of their distances
    errors: Floats  # (3, n) the variance of each sample by noise, by the noise's growth and by the remainder
    products: Floats  # (n, n) of their z, in the lower triangle like the next two
    nearness: Floats  # (n, n) the smooth kernel
    factor: Floats  # (n, n) Cholesky's, of their covariance
    unfactor: Floats  # (n, n) the transpose of its inverse
    weights: Floats  # (m + 1, n) of the kernel in each output's model, and in the Lagrangian's
    columns: Floats  # (4, n) room to work
    inverse: Floats  # (d, d) of the axes
    bends: Floats  # (d,) the eigenvalues of the curvature
    turn: Floats  # (d, d) rows: its eigenvectors
    directions: Floats  # (d, d) the same in scaled coordinates
    strain: Floats  # (d, d) positive in directions where the model errs more than it expects
    matrices: Floats  # (2, d, d) room to work
    centred: Floats  # (m,) the outputs at the centre
    values: Floats  # (m,) at the last point predicted
    slopes: Floats  # (m, d) likewise, in z
    norms: Floats  # (m,) of the slopes
    step: Floats  # (d,) in z
    end: Floats  # (d,) of the step, in scaled coordinates
    vectors: Floats  # (3, d) room to work
    programme: Programme


def capacity(variables: int, random: bool) -> int:
    """Samples in a model. Beyond plenty for a quadratic, more only mislead, unless their errors are random."""
    most = max(110, 3 * variables + 40)
    return most if random else min(most, 20 + 3 * (variables + 1) * (variables + 2) // 4)


def new_regression(lanes: int, variables: int, outputs: int) -> Regression:
    d = variables
    m = outputs
    slots = lanes + SHELF
    count = max(2 * d + 1, MOST_BATCH)
    stored = STORED * capacity(d, True) if d else 0
    walks = Walk(
        np.zeros((slots, 1), WALK),
        *np.zeros((4, slots, d)),
        *np.zeros((2, slots, d, d)),
        *np.zeros((3, slots, m)),
    )
    walks.records["rank"] = np.inf
    plans = Plan(
        np.zeros((lanes, count, d)),
        np.zeros((lanes, count, m)),
        np.zeros((lanes, count), np.int64),
        np.zeros((lanes, d)),
    )
    samples = Samples(
        np.zeros(1, SAMPLING),
        np.zeros((stored, d)),
        np.zeros((stored, m)),
        np.zeros(stored),
        np.zeros(m),
        np.full(LOWS, np.inf),
        np.zeros((LOWS, d)),
    )
    return Regression(walks, plans, samples)


def new_fit(variables: int, outputs: int) -> Fit:
    d = variables
    m = outputs
    n = capacity(d, True)
    return Fit(
        records=np.zeros(1, FIT),
        slots=np.zeros(n, np.int64),
        keys=np.zeros(n),
        z=np.zeros((d, n)),
        squares=np.zeros(n),
        errors=np.zeros((3, n)),
        products=np.zeros((n, n)),
        nearness=np.zeros((n, n)),
        factor=np.zeros((n, n)),
        unfactor=np.zeros((n, n)),
        weights=np.zeros((m + 1, n)),
        columns=np.zeros((4, n)),
        inverse=np.zeros((d, d)),
        bends=np.zeros(d),
        turn=np.zeros((d, d)),
        directions=np.zeros((d, d)),
        strain=np.zeros((d, d)),
        matrices=np.zeros((2, d, d)),
        centred=np.zeros(m),
        values=np.zeros(m),
        slopes=np.zeros((m, d)),
        norms=np.zeros(m),
        step=np.zeros(d),
        end=np.zeros(d),
        vectors=np.zeros((3, d)),
        programme=Programme(*(array[0] for array in new_programmes(1, m, d))),
    )
