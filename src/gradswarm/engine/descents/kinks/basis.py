"""The basis, whose rows span where the minimum may still be. Every slope is measured along those rows."""

import math

from gradswarm.engine.descents.kinks.state import Kinks
from gradswarm.engine.numerics.compiled import Floats, compiled
from gradswarm.engine.numerics.matrices import combine
from gradswarm.engine.numerics.vectors import add, copy, dot, multiply

DILATION = 3.0  # Shor's coefficient
CREEPING = 1.3  # spreads gained in as many lines as there are variables; more means that the basis is too small
INFLATION = 2.5  # it then grows by this, over the number of variables, at each line. That outruns the dilations


@compiled
def _squeeze(vector: Floats, axis: Floats, factor: float, scale: float) -> None:
    """Multiplies a vector by `scale`, and its part along a unit axis by `factor` as well."""
    add(vector, (factor - 1.0) * dot(vector, axis), axis)
    multiply(vector, scale)


@compiled
def dilate(kinks: Kinks, index: int) -> None:
    """Shrinks the basis along the change in the slopes, and aims down the steepest slope that is left.

    The whole basis grows with the line's stride, but never shrinks, so a valley that no kink crosses stays in reach.
    """
    kink = kinks.records[index]
    basis = kinks.basis[index]
    slopes = kinks.slopes[index]
    axis = kinks.earlier[index]
    direction = kinks.direction[index]
    scale = kink["stride"]
    if kink["pace"] * len(basis) > CREEPING * kink["spread"]:
        scale *= 1.0 + INFLATION / len(basis)
    add(axis, -1.0, slopes)
    jump = math.sqrt(dot(axis, axis))
    multiply(axis, 1.0 / jump if kink["lines"] and jump > 0.0 else 0.0)
    combine(direction, axis, basis)
    for i in range(len(basis)):
        add(basis[i], (1.0 / DILATION - 1.0) * axis[i], direction)
        multiply(basis[i], scale)
    for cut in range(min(kink["cuts"], kinks.levels.shape[1])):
        _squeeze(kinks.cuts[index, cut], axis, 1.0 / DILATION, scale)
    _squeeze(slopes, axis, 1.0 / DILATION, scale)
    _squeeze(kinks.gauge[index], axis, DILATION, 1.0 / scale)
    kink["fall"] = math.sqrt(dot(slopes, slopes))
    combine(direction, slopes, basis)
    multiply(direction, -1.0 / kink["fall"])
    copy(kinks.earlier[index], slopes)
