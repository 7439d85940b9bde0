"""All that a constrained descent remembers."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.kinks.state import Kinks, new_kinks
from gradswarm.engine.numerics.compiled import Floats, Records, record_type
from gradswarm.engine.numerics.quadratic import Programme, new_programmes
from gradswarm.engine.protocol.ledger import Ledger

SLOPES, TRIAL, MEND = range(3)  # what the lane has asked for

# Kinds of step. An ordinary one lowers the objective and meets the linearised constraints within the trust radius.
# Where none can, a restoring one lowers the violation alone. A mending one makes a finished descent feasible.
ORDINARY, RESTORING, MENDING = range(3)

WALK = record_type(
    gradient_cost=np.float64,  # in evaluations
    differences=np.bool_,
    mixed=np.bool_,  # some derivatives are given, and the others are differences
    rugged=np.bool_,  # this lane has seen minima of two depths
    precision=np.float64,  # the relative error of an output
    noise=np.float64,  # and of a derivative
    phase=np.float64,  # of the sequence that `exchanges.py` draws on
    # This descent.
    stage=np.int64,
    lessons=np.int64,  # updates of the Hessian
    first_value=np.float64,
    first_radius=np.float64,
    gain=np.float64,  # of the last steps
    slow=np.int64,  # restoring steps that hardly helped
    lagging=np.bool_,  # the last restoring step was such a one
    stretching=np.bool_,  # so some variable has just been allowed further
    rescues=np.int64,
    held=np.bool_,  # it may not undo the change of an integer that began it
    outcome=np.int64,  # decided, while the lane mends
    refusals=np.int64,  # since the last accepted step
    rebuff=np.float64,  # the curvature, beyond the model's, that would explain the last of those
    # The step being tried.
    kind=np.int64,
    leaping=np.bool_,  # it moves an integer
    promised=np.float64,  # the fall in the merit function
    doubt=np.float64,  # the rounding error of that function
    penalty=np.float64,  # its constraints' part, before the step
    left=np.float64,  # and after it, were they linear
    length=np.float64,  # in its longest variable, less any stretch; 0 while derivatives are taken again in place
    excess=np.float64,  # what curvature added to the penalty, before the last correction
    corrections=np.int64,
)


class Model(NamedTuple):
    """Where a lane stands. Row 0 is the objective and the others are constraints, all in the user's units."""

    rows: Records  # (m,)
    outputs: Floats  # (m,)
    variables: Records  # (d,)
    gradient: Floats  # (d,) of the objective
    hessian: Floats  # (d, d) of the Lagrangian
    ways: Records  # (2 d,) room for `exchanges.py`


ROW = record_type(
    norm=np.float64,  # of the gradient
    size=np.float64,  # of the terms that the output is a sum of, which sets its rounding error
    multiplier=np.float64,
    penalty=np.float64,  # remembered from step to step
    weight=np.float64,  # in the merit function that judges the present step
    binding=np.bool_,  # the present step ends on its edge, or leaves it broken
    opaque=np.bool_,  # it has been seen broken with no slope to lead back, as a pass-or-fail test is
    residual=np.float64,  # its signed distance, where the exchanges have got to
)
VARIABLE = record_type(
    unit=np.float64,  # the distance between an integer's values; 0 for a continuous variable
    reach=np.float64,  # the most units that it may move
    held=np.bool_,  # for the rest of the descent
    secant=np.float64,  # how far away the value lies that its slope was taken from; 0 if the slope was given
    below=np.float64,  # the room between it and its bounds
    above=np.float64,
    stretch=np.float64,  # it may move this many trust radii
    shy=np.bool_,  # a step onto one of its bounds gave NaN, as a logarithm does, so steps stop short of them
    # In the exchanges.
    offset=np.float64,
    slope=np.float64,  # of the model there
    barred=np.int64,  # until this move
)
WAY = record_type(variable=np.int64, step=np.float64, rise=np.float64)


class Descents(NamedTuple):
    records: Records  # (lanes,)
    models: Model  # each array has a first axis of lanes
    programmes: Programme  # likewise
    kinks: Kinks
    ledger: Ledger  # the run's own


def new_descents(
    ledger: Ledger, mixed: bool, lanes: int, variables: int, gradient_cost: float, differences: bool
) -> Descents:
    records = np.zeros(lanes, WALK)
    m = len(ledger.tolerances)
    d = variables
    records["gradient_cost"] = gradient_cost
    records["differences"] = differences
    records["mixed"] = mixed
    models = Model(
        rows=np.zeros((lanes, m), ROW),
        outputs=np.zeros((lanes, m)),
        variables=np.zeros((lanes, d), VARIABLE),
        gradient=np.zeros((lanes, d)),
        hessian=np.zeros((lanes, d, d)),
        ways=np.zeros((lanes, 2 * d), WAY),
    )
    return Descents(records, models, new_programmes(lanes, m, d), new_kinks(lanes, d, m, differences), ledger)
