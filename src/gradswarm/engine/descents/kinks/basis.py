"""The basis, whose rows span where the minimum may still be, and the finite differences that suit its size."""

import math

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.numerics.compiled import compiled
from gradswarm.engine.numerics.matrices import combine, times
from gradswarm.engine.numerics.vectors import add, copy, dot, multiply
from gradswarm.engine.protocol.requests import Requests

DILATION = 3.0  # Shor's coefficient
BLURRED = 0.3  # of a step's fall; forward differences that may be this far off give way to central ones


@compiled
def dilate(kinks: Kinks, index: int) -> None:
    """Shrinks the basis along the change in the gradient, and aims down the steepest slope that is left.

    The whole basis grows with the line's stride, but never shrinks, so a valley that no kink crosses stays in reach.
    """
    kink = kinks.records[index]
    basis = kinks.basis[index]
    image = kinks.image[index]
    jump = kinks.work[index]
    direction = kinks.direction[index]
    copy(jump, image)
    times(image, basis, kinks.gradient[index])
    add(jump, -1.0, image)
    squared = dot(jump, jump)
    shrink = (1.0 / DILATION - 1.0) / squared if kink["lines"] and squared > 0.0 else 0.0
    combine(direction, jump, basis)
    for i in range(len(basis)):
        add(basis[i], shrink * jump[i], direction)
        multiply(basis[i], kink["stride"])
    add(image, shrink * dot(jump, image), jump)
    multiply(image, kink["stride"])
    kink["fall"] = math.sqrt(dot(image, image))
    combine(direction, image, basis)
    multiply(direction, -1.0 / kink["fall"])


@compiled
def fit_differences(kinks: Kinks, requests: Requests, index: int, rounding: float) -> int:
    """A difference must rise well above the rounding, and far less than it takes to reach a kink. Returns how many."""
    kink = kinks.records[index]
    sizes = kinks.sizes[index]
    precision = requests.precision[0]
    extent = 0.0  # of the merit across the basis, were its slopes not to cancel
    for i in range(len(sizes)):
        for j in range(len(sizes)):
            term = kinks.basis[index, i, j] * sizes[j]
            extent += term * term
    extent = math.sqrt(extent)
    near = min(kink["fall"], kink["spread"])
    fineness = rounding / near + 1e-16
    requests.central[index] |= extent * math.sqrt(fineness) > BLURRED * near
    rise = near * min(1.5 * math.exp(math.log(fineness) / (3.0 if requests.central[index] else 2.0)), 0.1)
    kink["blur"] = extent * rounding / rise
    count = 0
    for i in range(len(sizes)):
        x = requests.points[index, 0, i]
        step = max(min(rise / sizes[i], 30.0 * math.sqrt(precision) * (0.3 + abs(x))), 4.0 * precision * abs(x))
        moves = sizes[i] > 0.0 and x == kinks.point[index, i]
        requests.lengths[index, i] = -step if moves else 0.0
        count += moves
    return count * (2 if requests.central[index] else 1)
