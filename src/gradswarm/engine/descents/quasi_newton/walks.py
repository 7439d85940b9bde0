"""What the quasi-Newton descent remembers about each lane."""

from typing import NamedTuple

import numpy as np

from gradswarm.engine.descents.kinks.state import Kinks, new_kinks
from gradswarm.engine.descents.quasi_newton.curvature import Curvature, new_curvature
from gradswarm.engine.descents.quasi_newton.wrapping import Wrapping, new_wrapping
from gradswarm.engine.numerics.compiled import Floats, Records, record_type

WALK = record_type(
    gradient_cost=np.float64,  # in evaluations
    price=np.float64,  # that the last one took
    differences=np.bool_,
    gain=np.float64,  # of the last steps
    predicted=np.float64,  # the gain that the model has left to give
    earlier=np.float64,  # the value some steps ago: the older the descent, the more
    mark=np.float64,  # what `earlier` will be next
    next_mark=np.float64,  # the age at which it will
    length=np.float64,  # of the model's step
    fraction=np.float64,  # of that step, being tried; 0 while the gradient is taken again in place
    shortest=np.float64,  # step worth taking
    slope=np.float64,  # gradient · trial step
    refusals=np.int64,  # since the last accepted step
    rebuff=np.float64,  # the bend of the parabola through the last of them, over its fraction squared
    plain_size=np.float64,  # what the last step says the inverse Hessian is, as one number
    steepness=np.float64,  # the length of the gradient, over the variables that may move
    flat=np.bool_,  # the whole gradient is 0
    restarts=np.int64,
    rescues=np.int64,  # times that the differences were taken again
    wrapped=np.int64,  # the variable that the trial point has wrapped, or -1
)

LINE = record_type(  # of `lines.py`; places are fractions of the model's step
    trials=np.int64,  # since the first that was good enough
    tried=np.float64,  # the place of the trial that is out
    gain=np.float64,  # of the best trial; until there is one, the least that is good enough
    output=np.float64,  # of the best trial
    other=np.float64,  # the place of the last other one
    other_gain=np.float64,
    wall=np.float64,  # the nearest place beyond the best that is known to be worse
    gauging=np.bool_,  # the chords of `gauging.py` are out
    gauged=np.bool_,  # they are in, and have yet to be used
)


class Walks(NamedTuple):
    records: Records  # (lanes,)
    lines: Records  # (lanes,)
    gradient: Floats  # (lanes, d)
    direction: Floats
    stiffness: Floats  # a lower bound on the Hessian's diagonal, for finite differences
    chords: Floats  # their slopes; while they are out, the lengths of the usual differences
    work: Floats
    curvature: Curvature
    wrapping: Wrapping
    kinks: Kinks


def new_walks(lanes: int, variables: int, gradient_cost: float, differences: bool) -> Walks:
    records = np.zeros(lanes, WALK)
    records["gradient_cost"] = gradient_cost
    records["differences"] = differences
    gradient, direction, stiffness, chords, work = (np.zeros((lanes, variables)) for _ in range(5))
    curvature = new_curvature(lanes, variables)
    wrapping = new_wrapping(lanes, variables)
    kinks = new_kinks(lanes, variables, 1, differences)
    lines = np.zeros(lanes, LINE)
    return Walks(records, lines, gradient, direction, stiffness, chords, work, curvature, wrapping, kinks)
