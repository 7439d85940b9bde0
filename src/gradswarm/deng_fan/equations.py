"""The paper's equations, by number. Each takes floats, or arrays that broadcast.

`slope` is always |f'|: the norm of the gradient, where there are several variables. docs/paper.md gives the reason for
each place where the code departs from the printed text.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Numbers = Any  # a float where every argument is one, and otherwise an array

EPSILON = float(np.finfo(float).eps)


def _ratio(part: ArrayLike, whole: ArrayLike) -> Numbers:
    """`part / whole`, and 0 where `whole` is 0."""
    return np.divide(part, np.where(np.equal(whole, 0), np.inf, whole))


def second_derivative(step_dot_change: Numbers, step_squared: Numbers) -> Numbers:
    """f'' along a step, from inner products (section 5.3): step . (change of gradient), and step . step.

    It is 0 for a step of no length.
    """
    return _ratio(step_dot_change, step_squared)


def curvature(slope: Numbers, second: Numbers) -> Numbers:
    """Cur, eq. 11, with f'' in the numerator.

    >>> float(curvature(0.0, -2.0))
    2.0
    """
    arc = np.hypot(1.0, slope)
    return np.abs(second) / arc / arc / arc  # the cube would overflow first


def probe_offsets(uniform: Numbers, radius: Numbers) -> Numbers:
    """Eq. 12: turns draws from [0, 1) into offsets within +-Range. The candidates of section 4.1 are drawn alike."""
    return (2.0 * uniform - 1.0) * radius


def variance(losses: ArrayLike) -> Numbers:
    """Var, eq. 13-15: the variance of the differences between successive losses, along the last axis.

    Differences that are not finite are left out. With none left, Var is 0.

    >>> float(variance([1.0, 2.0, 5.0]))
    1.0
    """
    with np.errstate(over="ignore", invalid="ignore"):
        differences = np.diff(np.asarray(losses, float))
        known = np.isfinite(differences)
        count = np.maximum(known.sum(axis=-1, keepdims=True), 1)
        mean = np.sum(differences / count, axis=-1, keepdims=True, where=known)
        return np.sum((differences - mean) ** 2 / count, axis=-1, where=known)


def adaptive_variance(var: Numbers, radius: Numbers) -> Numbers:
    """AdaVar, eq. 16. `radius` is Range, which is at least 1."""
    return np.log1p(var) / np.log(2.0 * radius)


def learning_rate(slope: Numbers, cur: Numbers = 0.0, var: Numbers = 0.0) -> Numbers:
    """LR, eq. 17, which is eq. 8 when `cur` and `var` are 0. `var` is Var or AdaVar. A step is -LR times the gradient.

    >>> float(learning_rate(1.0))
    1.0
    """
    slope = np.maximum(slope, EPSILON)  # log1p(s) / s has reached its limit of 1 by there
    fluctuation = cur + var
    return np.log1p(slope) / slope / np.log(2.0 + fluctuation) / (1.0 + fluctuation)


def search_range(loss: Numbers, slope: Numbers, max_loss: Numbers, max_grad: Numbers) -> Numbers:
    """Range, eq. 18-20. `max_loss` and `max_grad` are the largest |f| and |f'| seen, this point's included.

    It runs from 1, on the steepest slope with no loss, to about 52 where the slope is 0.

    >>> float(search_range(0.0, 3.0, 10.0, 3.0))
    1.0
    """
    log_base = np.log1p(np.maximum(_ratio(slope, max_grad), EPSILON))  # of R_b, eq. 18
    log_reach = np.log(2.0 + _ratio(np.abs(loss), max_loss))  # of R_r, eq. 19
    return np.log2(1.0 + log_reach / log_base)  # eq. 20


def candidate_deviation(index: Numbers, radius: Numbers) -> Numbers:
    """Eq. 21: the standard deviation of candidate `index` about its centre. Candidate 0 is the centre."""
    return index * radius


def candidate_steps(index: Numbers) -> Numbers:
    """Sections 4.1 and 4.2: candidate i takes i steps, and the centre takes one."""
    return np.maximum(index, 1)
