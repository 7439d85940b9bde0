"""Shapes and sizes a walk's frame: long where the function is flat and the model is right, and short elsewhere."""

import math

from gradswarm.engine.descents.regression.evidence import blur, misfit, rescale
from gradswarm.engine.descents.regression.model import affordable
from gradswarm.engine.descents.regression.state import Fit, Walk
from gradswarm.engine.numerics.compiled import Floats, Record, compiled, entry
from gradswarm.engine.numerics.matrices import copy_rows, frobenius, product
from gradswarm.engine.numerics.vectors import add, dot, fill, multiply
from gradswarm.engine.protocol.space import Space

STRETCH = 0.075  # the power of its softness by which an axis grows in one turn; 0.5 would round the bowl at once
FLAT = 0.45  # a curvature below this share of the errors counts as none
STRAIN = 0.15  # the rate at which the frame follows the model's errors
FORGETTING = 4.0  # the rate at which curvatures are evened out, over the rate at which the samples are replaced
SHORTEST = 1e-13  # axis, in natural sizes


@compiled
def _forget(fit: Fit, record: Record) -> None:
    """Evens out curvatures that differ by no more than the noise.

    Each model starts from the last and sees the same samples again, so it would otherwise come to fit their errors.
    """
    d = len(fit.bends)
    share = min(FORGETTING * (1.0 - affordable(d)) * record["answered"] / fit.records[0]["count"], 1.0)
    hidden = d * blur(record) ** 2
    usual = 0.0
    for bend in fit.bends:
        usual += bend / d
    for a in range(d):
        odd = fit.bends[a] - usual
        fit.bends[a] -= share * odd * (hidden / (hidden + odd * odd + 1e-300))


@entry
def reshape(fit: Fit, walk: Walk) -> None:
    """Turns the axes to the model's curvature, which the walk then keeps."""
    record = walk.records[0]
    d = len(fit.bends)
    softness = fit.vectors[0]
    change = fit.matrices[0]
    work = fit.matrices[1]
    _forget(fit, record)
    floor = FLAT * (blur(record) + misfit(record)) + 1e-6 * math.sqrt(dot(fit.bends, fit.bends))
    mean = 0.0
    strain = 0.0
    for a in range(d):
        softness[a] = -math.log(abs(fit.bends[a]) + floor)
        mean += softness[a] / d
        strain += fit.strain[a, a] / d
    for a in range(d):
        fit.strain[a, a] -= strain
    rate = min(STRAIN, 0.5 / (frobenius(fit.strain) + 1e-300))  # which keeps the change invertible
    product(change, fit.turn, fit.strain)
    for a in range(d):
        fill(fit.strain[a], 0.0)
        multiply(change[a], -rate)
        add(change[a], 1.0, fit.turn[a])
        multiply(change[a], math.exp(STRETCH * min(max(softness[a] - mean, -4.6), 4.6)))
    product(work, change, walk.axes)
    copy_rows(walk.axes, work)
    for a in range(d):
        for b in range(d):
            work[a, b] = dot(change[a], fit.turn[b])
    for a in range(d):
        for b in range(d):
            softness[b] = work[a, b] * fit.bends[b]
        for b in range(a + 1):
            walk.curvature[a, b] = walk.curvature[b, a] = dot(softness, work[b])


@compiled
def resize(walk: Walk, factor: float) -> None:
    """No axis grows much beyond a natural size, or the centre's own distance from 0."""
    d = len(walk.centre)
    size = 1.0
    for i in range(d):
        size = max(size, 0.0 if walk.upper[i] - walk.lower[i] < 2.0 else abs(walk.centre[i]))
    mean = 0.0
    for a in range(d):
        length = math.sqrt(dot(walk.axes[a], walk.axes[a]))
        share = min(max(factor, SHORTEST * size / length), max(size / length, 0.8))
        mean += share / d
        multiply(walk.axes[a], share)
        for b in range(d):
            walk.curvature[a, b] *= share
            walk.curvature[b, a] *= share
    rescale(walk.records[0], min(mean, factor), walk.levels[0])


@compiled
def hold_integers(walk: Walk, space: Space, work: Floats) -> None:
    """Holds each integer whose neighbours now lie well outside the frame, and cuts it loose from the other axes."""
    d = len(walk.centre)
    along = work[0]
    shift = work[1]
    for i in range(d):
        if not space.integer[i] or walk.lower[i] == walk.upper[i]:
            continue
        for a in range(d):
            along[a] = walk.axes[a, i]
        square = dot(along, along)
        if math.sqrt(square) * space.scale[i] > 0.5:
            continue
        walk.lower[i] = walk.upper[i] = walk.centre[i]
        fill(shift, 0.0)
        for a in range(d):
            add(shift, along[a] / square, walk.axes[a])
        shift[i] = 0.0
        for a in range(d):
            add(walk.axes[a], -along[a], shift)
            fill(walk.curvature[a], 0.0)
