"""Makes one kinked function of the objective, the constraints and the bounds, by exact penalties.

A point outside the bounds is evaluated at the nearest one inside, and pays for the distance.
"""

import math

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.protocol.space import Space

LONGEST_RUN = 20  # points, beside one for each variable; a constraint that they all break weighs too little
HEAVIER = 3.0


@compiled
def side(kinks: Kinks, index: int, k: int, output: float) -> int:
    """1 or -1 if constraint `k` is broken, by its sign, and otherwise 0."""
    return 1 if output > 0.0 else -1 if output < 0.0 and k <= kinks.records[index]["equalities"] else 0


@compiled
def penalised(kinks: Kinks, index: int, outputs: Floats) -> float:
    """Infinite where there is no answer."""
    total = outputs[0]
    for k in range(1, len(outputs)):
        total += kinks.weights[index, k] * side(kinks, index, k, outputs[k]) * max(outputs[k], -1e300)
    return total if total == total else math.inf


@compiled
def reweigh(kinks: Kinks, index: int, outputs: Floats) -> bool:
    """Returns whether any weight has risen, so that earlier merits no longer compare."""
    runs = kinks.runs[index]
    risen = False
    for k in range(1, len(outputs)):
        sign = side(kinks, index, k, outputs[k])
        runs[k] = runs[k] + sign if runs[k] * sign > 0 else sign
        if abs(runs[k]) > LONGEST_RUN + kinks.point.shape[1]:
            kinks.weights[index, k] *= HEAVIER
            runs[k] = 0
            risen = True
    return risen


@compiled
def trespass(space: Space, point: Floats, trial: Floats) -> float:
    """Writes the nearest point within the bounds. Returns the sum of the distances to it."""
    total = 0.0
    for i in range(len(point)):
        trial[i] = min(max(point[i], space.lower[i]), space.upper[i])
        total += abs(point[i] - trial[i])
    return total
