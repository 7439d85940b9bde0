"""Chooses points that are evaluated for the model's sake: those that say most about the slope at the centre."""

import math

from gradswarm.engine.descents.regression.evidence import blur
from gradswarm.engine.descents.regression.model import NARROWNESS, nearness, variance_at
from gradswarm.engine.descents.regression.plans import confine
from gradswarm.engine.descents.regression.state import Fit, Walk
from gradswarm.engine.numerics.compiled import Floats, Record, compiled
from gradswarm.engine.numerics.matrices import combine
from gradswarm.engine.numerics.random import Stream, log_uniform, normal, uniform
from gradswarm.engine.numerics.vectors import add, copy, dot, multiply
from gradswarm.engine.protocol.space import Space

SPREAD = 1.35  # a candidate's distance is within this factor of the region's radius
STAY = 0.8  # the chance that a candidate for a face of the box keeps each bound that the step presses against


@compiled
def _draw(fit: Fit, walk: Walk, space: Space, stream: Stream, on_face: bool, point: Floats) -> None:
    z = fit.vectors[0]
    for a in range(len(z)):
        z[a] = normal(stream)
    multiply(z, log_uniform(stream, 1.0 / SPREAD, SPREAD) / math.sqrt(dot(z, z)))
    combine(point, z, walk.axes)
    for i in range(len(point)):
        if on_face and fit.programme.multipliers[len(fit.values) + i] and uniform(stream) < STAY:
            point[i] = 0.0
    add(point, 1.0, walk.centre)
    confine(walk, space, point)


@compiled
def _pull(kernel: Record, square: float) -> float:
    """The covariance of the slope at the centre with a value, over that value's z."""
    near = nearness(square)
    return kernel["linear"] + kernel["smooth"] * NARROWNESS * near * near * near


@compiled
def _worth(fit: Fit, walk: Walk, point: Floats) -> float:
    """How much of the slope's variance a value at the point would remove."""
    record = walk.records[0]
    kernel = fit.records[0]
    z = fit.vectors[1]
    copy(fit.vectors[0], point)
    add(fit.vectors[0], -1.0, walk.centre)
    combine(z, fit.vectors[0], fit.inverse)
    square = dot(z, z)
    error = (blur(record) / record["scale"]) ** 2 + (record["remainder"] / record["scale"]) ** 2 * square**3
    variance = variance_at(fit, z) + error
    weights = fit.columns[0, : kernel["count"]]
    for i in range(len(weights)):
        weights[i] *= _pull(kernel, fit.squares[i])
    total = 0.0
    for a in range(len(z)):
        total += (z[a] * _pull(kernel, square) - dot(weights, fit.z[a])) ** 2
    return total / variance


@compiled
def explore(fit: Fit, walk: Walk, space: Space, stream: Stream, candidates: int, best: Floats) -> None:
    point = fit.vectors[2]
    most = -1.0
    for candidate in range(candidates):
        _draw(fit, walk, space, stream, candidate % 2 == 1, point)
        worth = _worth(fit, walk, point)
        if not worth <= most:
            most = worth
            copy(best, point)
