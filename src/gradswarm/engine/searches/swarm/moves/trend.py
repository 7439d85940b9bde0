"""Fits a quadratic to the depths of the minima found, and points to its bottom.

Where ripples lie on a bowl, the minima trace the bowl with the ripples taken out. The fit is a kernel ridge
regression whose prior favours a round bowl, then one aligned with the axes, then any. So it says something from a
few minima, and more from many.
"""

import math

from gradswarm.engine.numerics.cholesky import factorise, solve
from gradswarm.engine.numerics.compiled import Floats, compiled, piece, vectorised
from gradswarm.engine.numerics.random import Stream, log_uniform
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply
from gradswarm.engine.searches.swarm.minima import Minima, depth_at
from gradswarm.engine.searches.swarm.shares import Move
from gradswarm.engine.searches.swarm.state import Trend

MOVE = Move("trend", 1.3, needs=4)


@vectorised
def _products(left: Floats, right: Floats) -> tuple[float, float]:
    plain = 0.0
    squared = 0.0
    for i in range(len(left)):
        plain += left[i] * right[i]
        squared += (left[i] * right[i]) * (left[i] * right[i])
    return plain, squared


@compiled
def _fit(trend: Trend, pool: Minima, count: int, aligned: float, turned: float, noise: float) -> float:
    """Finds the weights. Returns the unit of the offsets, or 0 if the fit failed."""
    offsets = trend.offsets
    weights = trend.columns[0]
    squares = trend.columns[1]
    best = pool.order[0]
    total = 0.0
    for rank in range(count):
        copy(offsets[rank], pool.points[pool.order[rank]])
        add(offsets[rank], -1.0, pool.points[best])
        squares[rank] = dot(offsets[rank], offsets[rank])
        weights[rank] = depth_at(pool, rank) - depth_at(pool, 0)
        total += squares[rank] / count
    multiply(weights[:count], 1.0 / weights[count - 1])  # lest huge or tiny values overflow when squared
    for a in range(count):
        multiply(offsets[a], 1.0 / math.sqrt(total))
        squares[a] /= total
        for b in range(a + 1):
            plain, squared = _products(offsets[a], offsets[b])
            trend.kernel[a, b] = 1.0 + plain + squares[a] * squares[b] + aligned * squared + turned * plain * plain
        trend.kernel[a, a] += noise * (0.1 + squares[a] * squares[a])
    if not factorise(trend.kernel, count):
        return 0.0
    solve(trend.kernel, weights[:count])
    return math.sqrt(total)


@compiled
def _find_bottom(trend: Trend, count: int, aligned: float, turned: float, radius: float, out: Floats) -> None:
    """Conjugate gradients on the fitted quadratic, cut short where a step would be longer than `radius`."""
    offsets = trend.offsets
    weights = trend.columns[0, :count]
    squares = trend.columns[1]
    residual = trend.vectors[0]
    direction = trend.vectors[1]
    image = trend.vectors[2]
    diagonal = trend.vectors[3]
    fill(residual, 0.0)
    fill(diagonal, 2.0 * dot(weights, squares))
    for rank in range(count):
        add(residual, -weights[rank], offsets[rank])
        for i in range(len(out)):
            diagonal[i] += 2.0 * aligned * weights[rank] * offsets[rank, i] * offsets[rank, i]
    copy(direction, residual)
    for _ in range(min(len(out), 10)):
        for i in range(len(out)):
            image[i] = diagonal[i] * direction[i]
        for rank in range(count):
            add(image, 2.0 * turned * weights[rank] * dot(offsets[rank], direction), offsets[rank])
        before = dot(residual, residual)
        bend = dot(direction, image)
        if before == 0.0:
            return
        longest = radius / math.sqrt(dot(direction, direction))
        if not bend * longest > before or longest == math.inf:
            add(out, 0.5 * longest if longest < math.inf else 0.0, direction)
            return
        add(out, before / bend, direction)
        add(residual, -before / bend, image)
        multiply(direction, dot(residual, residual) / before)
        add(direction, 1.0, residual)


@piece
def propose(trend: Trend, pool: Minima, stream: Stream, variables: int, out: Floats) -> None:
    """Each call draws its own prior and its own number of minima, so that calls differ."""
    count = min(pool.size[0], int(log_uniform(stream, 1.5, 5.0) * (variables + 2)))
    aligned = log_uniform(stream, 1e-5, 1.0)
    turned = log_uniform(stream, 1e-6, 0.1)
    unit = _fit(trend, pool, count, aligned, turned, log_uniform(stream, 1e-5, 0.1))
    fill(out, 0.0)
    if unit > 0.0:
        _find_bottom(trend, count, aligned, turned, log_uniform(stream, 1.0, 5.0), out)
    multiply(out, unit)
    add(out, 1.0, pool.points[pool.order[0]])
