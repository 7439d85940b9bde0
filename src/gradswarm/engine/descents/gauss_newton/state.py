"""What a search tells this descent, and what the descent remembers. d counts parameters and m residuals.

Phases, outcomes and the names of fields are those of `lanes.py`. A search adds its own fields with `extended`.
"""

from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, record_type

SETTINGS = record_type(
    precision=np.float64,  # the relative rounding error of the model's output
    linear=np.int64,  # how many parameters are
    polish=np.bool_,  # one descent from each seed, on costs that were evaluated
    central=np.bool_,  # differences, once their steps are known
    thrifty=np.bool_,  # derivatives may wait to see whether the value is an improvement
    iterations=np.int64,  # the longest descent
    tolerance=np.float64,  # a descent ends when it can gain only this share of its cost
)
SCALES = record_type(
    spread=np.float64,  # the norm of the weighted data about their middle; 0 if the data are not known
    size=np.float64,  # the norm of the weighted data
    level=np.float64,  # the largest magnitude in the data
)
LANE = record_type(
    phase=np.int64,
    cutoff=np.float64,  # the value to beat
    # Set by the descent.
    purpose=np.int64,  # of the request
    age=np.int64,
    outcome=np.int64,
    value=np.float64,  # half the sum of squares
    slack=np.float64,  # what a full Gauss-Newton step should gain
    reach=np.float64,  # the length of the last step planned
    predicted=np.float64,  # what that step should gain
    radius=np.float64,
    pace=np.float64,  # a running mean of the gain per step
    noise=np.float64,  # the norm of the rounding in the residuals
    signal=np.float64,  # the norm of the features that the parameters shape
    central=np.bool_,
    hindered=np.bool_,  # a step or a difference met a call that failed
)


class Descents(NamedTuple):
    """A factor is the triangle R of [Jacobian, residuals] = QR, stored one column to a row."""

    lower: Floats  # (d,)
    upper: Floats
    linear: Flags  # (d,) the residuals are linear in all of these together
    points: Floats  # (lanes, d)
    residuals: Floats  # (lanes, m)
    factors: Floats  # (lanes, d + 1, d + 1)
    lengths: Floats  # (lanes, d) how far each parameter moves before the curve looks different
    sizes: Floats  # (lanes, d) the length to assume for a parameter that is near zero


class Scratch(NamedTuple):
    tall: Floats  # (d + 1, m)
    damped: Floats  # (d + 1, 2 d + 1)
    factor: Floats  # (d + 1, d + 1)
    triangle: Floats
    vectors: Floats  # (7, d + 1)
    flags: Flags  # (3, d + 1)


def new_descents(lanes: int, m: int, lower: Floats, upper: Floats, linear: Flags) -> tuple[Descents, Scratch]:
    d = len(linear)
    by_lane = (np.zeros((lanes, d)), np.zeros((lanes, m)), np.zeros((lanes, d + 1, d + 1)), *np.ones((2, lanes, d)))
    tall, damped, factor, triangle = (np.zeros((d + 1, width)) for width in (m, 2 * d + 1, d + 1, d + 1))
    scratch = Scratch(tall, damped, factor, triangle, np.zeros((7, d + 1)), np.zeros((3, d + 1), bool))
    return Descents(lower, upper, linear, *by_lane), scratch


def extended(base: Any, **fields: type) -> np.dtype[np.void]:
    return record_type(**{name: base[name] for name in base.names}, **fields)
