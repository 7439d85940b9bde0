"""Makes one kinked function of the objective, the constraints and the bounds, by exact penalties.

A point outside the bounds is evaluated at the nearest one inside, and pays for the distance.
"""

import math

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.vectors import add, fill

LONGEST_RUN = 20  # points, beside one for each variable; a constraint that they all break weighs too little
HEAVIER = 3.0


@compiled
def _side(kinks: Kinks, index: int, k: int, output: float) -> int:
    """1 or -1 if constraint `k` is broken, by its sign, and otherwise 0."""
    return 1 if output > 0.0 else -1 if output < 0.0 and k <= kinks.records[index]["equalities"] else 0


@compiled
def penalised(kinks: Kinks, index: int, outputs: Floats) -> float:
    """Infinite where there is no answer."""
    total = outputs[0]
    for k in range(1, len(outputs)):
        total += kinks.weights[index, k] * _side(kinks, index, k, outputs[k]) * max(outputs[k], -1e300)
    return total if total == total else math.inf


@compiled
def reweigh(kinks: Kinks, index: int, outputs: Floats) -> bool:
    """Returns whether any weight has risen, so that earlier merits no longer compare."""
    runs = kinks.runs[index]
    risen = False
    for k in range(1, len(outputs)):
        side = _side(kinks, index, k, outputs[k])
        runs[k] = runs[k] + side if runs[k] * side > 0 else side
        if abs(runs[k]) > LONGEST_RUN + kinks.point.shape[1]:
            kinks.weights[index, k] *= HEAVIER
            runs[k] = 0
            risen = True
    return risen


@compiled
def gather_slopes(kinks: Kinks, index: int, trial: Floats, outputs: Floats, jacobian: Floats) -> None:
    """Sets the merit's gradient, from the answer at `trial`."""
    gradient = kinks.gradient[index]
    sizes = kinks.sizes[index]
    fill(gradient, 0.0)
    for k in range(len(outputs)):
        weight = kinks.weights[index, k] * _side(kinks, index, k, outputs[k]) if k else 1.0
        if weight:
            add(gradient, weight, jacobian[k])
    for i in range(len(gradient)):
        beyond = kinks.point[index, i] - trial[i]
        if beyond:
            gradient[i] = math.copysign(kinks.records[index]["wall"], beyond)
        elif sizes[i] > 0.0 and abs(gradient[i]) < math.inf:
            sizes[i] = max(abs(gradient[i]), 0.9 * sizes[i], 1e-300)
        else:
            gradient[i] = 0.0
