"""The linear least-squares problems inside a descent. Matrices are stored one column to a row."""

import math

from gradswarm.engine.descents.gauss_newton.state import Scratch
from gradswarm.engine.numerics.compiled import Flags, Floats, compiled
from gradswarm.engine.numerics.qr import triangularise
from gradswarm.engine.numerics.vectors import add, copy, dot

STEP, DAMPING, RIDGE, LOW, HIGH, GOAL, IMAGE = range(7)  # rows of `Scratch.vectors`
USED, FREE, LOOSE = range(3)  # rows of `Scratch.flags`


@compiled
def modelled_cost(factor: Floats, step: Floats, image: Floats) -> float:
    """The cost after `step`, were the residuals linear. `image` is left holding them, in the factor's basis."""
    copy(image, factor[-1])
    for i in range(len(factor) - 1):
        add(image, step[i], factor[i])
    return 0.5 * dot(image, image)


@compiled
def _solve_loose(factor: Floats, scratch: Scratch) -> None:
    """Sets GOAL to the best damped step for the LOOSE parameters, while the others keep their STEP."""
    d = len(factor) - 1
    damped = scratch.damped
    triangle = scratch.triangle
    step = scratch.vectors[STEP]
    goal = scratch.vectors[GOAL]
    loose = scratch.flags[LOOSE]
    for i in range(d + 1):
        for k in range(2 * d + 1):
            damped[i, k] = factor[i, k] if k <= d else 0.0
    for i in range(d):
        damped[i, d + 1 + i] = scratch.vectors[DAMPING, i]
        goal[i] = step[i]
        if not loose[i]:
            for k in range(i + 1):
                damped[d, k] += step[i] * factor[i, k]
    triangularise(damped, loose, triangle)
    for i in range(d - 1, -1, -1):
        if loose[i]:
            total = triangle[d, i]
            for j in range(i + 1, d):
                total += triangle[j, i] * goal[j]
            goal[i] = -total / triangle[i, i] if triangle[i, i] > 0.0 else 0.0


@compiled
def solve(factor: Floats, scratch: Scratch) -> float:
    """Sets STEP to the best damped step of the FREE parameters between LOW and HIGH, and returns the modelled cost.

    This is the active-set method of Stark and Parker (1995): walk to the first bound in the way and hold that
    parameter there, and let go of any that pulls inward.
    """
    d = len(factor) - 1
    vectors = scratch.vectors
    free = scratch.flags[FREE]
    loose = scratch.flags[LOOSE]
    step = vectors[STEP]
    goal = vectors[GOAL]
    image = vectors[IMAGE]
    for i in range(d):
        step[i] = 0.0
        loose[i] = free[i]
    loose[d] = True
    for _ in range(3 * d):
        _solve_loose(factor, scratch)
        share = 1.0
        blocked = -1
        wall = 0.0
        for i in range(d):
            within = min(max(goal[i], vectors[LOW, i]), vectors[HIGH, i])
            if loose[i] and within != goal[i] and (within - step[i]) / (goal[i] - step[i]) < share:
                share = (within - step[i]) / (goal[i] - step[i])
                blocked = i
                wall = within
        for i in range(d):
            step[i] += share * (goal[i] - step[i])
        if blocked >= 0:
            step[blocked] = wall
            loose[blocked] = False
            continue
        cost = modelled_cost(factor, step, image)
        released = False
        for i in range(d):
            if free[i] and not loose[i] and not released:
                slope = dot(factor[i], image) + vectors[DAMPING, i] ** 2 * step[i]
                released = loose[i] = slope < 0.0 if step[i] == vectors[LOW, i] else slope > 0.0
        if not released:
            return cost
    return modelled_cost(factor, step, image)


@compiled
def stride_of(step: Floats, lengths: Floats, linear: Flags) -> float:
    total = 0.0
    for i in range(len(lengths)):
        total += 0.0 if linear[i] else (step[i] / lengths[i]) ** 2
    return math.sqrt(total)


@compiled
def shrink_rate(scratch: Scratch, lengths: Floats, linear: Flags) -> float:
    """After `solve`: how fast half the squared stride falls as the penalty on it grows (Moré, 1978)."""
    triangle = scratch.triangle
    solved = scratch.vectors[GOAL]
    total = 0.0
    for i in range(len(lengths)):
        solved[i] = 0.0
        if triangle[i, i] > 0.0:
            rest = 0.0 if linear[i] else scratch.vectors[STEP, i] / lengths[i] ** 2
            for j in range(i):
                rest -= triangle[i, j] * solved[j]
            solved[i] = rest / triangle[i, i]
            total += solved[i] ** 2
    return total
