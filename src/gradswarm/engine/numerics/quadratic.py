"""A dense convex quadratic programme, by the dual active-set method of Goldfarb and Idnani (1983).

It minimises slope · p + p · hessian · p / 2, within bounds on p, subject to normal · p + constant <= 0 for each row
(= 0 for an equality). Capping the multipliers turns each row into a penalty of `cap` times its violation, and then
there is always a solution.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.cholesky import factorise
from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, compiled
from gradswarm.engine.numerics.vectors import add, copy, dot, fill, multiply

DEPENDENT = 1e-12  # a normal with no more than this share outside the active ones adds nothing to them


class Programme(NamedTuple):
    """Rows are numbered like the outputs, so row 0 is unused. Row m + i is the pair of bounds on variable i."""

    # The question.
    normals: Floats  # (m, d) of length 1, or 0 for a row to ignore
    constants: Floats  # (m,)
    rounding: Floats  # (m,) a violation this small is none
    lower: Floats  # (d,)
    upper: Floats  # (d,)
    # The answer.
    step: Floats  # (d,)
    multipliers: Floats  # (m + d,)
    # Room to work.
    basis: Floats  # (d, d) rows, orthonormal under the Hessian. Those past the active count move no active row
    triangle: Floats  # (d, d) each active normal in that basis
    active: Integers  # (d,) row numbers
    is_active: Flags  # (m + d,)
    vectors: Floats  # (3, d)


def new_programmes(lanes: int, outputs: int, variables: int) -> Programme:
    """One for each lane, along a first axis."""
    m, d = outputs, variables
    return Programme(
        normals=np.zeros((lanes, m, d)),
        constants=np.zeros((lanes, m)),
        rounding=np.zeros((lanes, m)),
        lower=np.zeros((lanes, d)),
        upper=np.zeros((lanes, d)),
        step=np.zeros((lanes, d)),
        multipliers=np.zeros((lanes, m + d)),
        basis=np.zeros((lanes, d, d)),
        triangle=np.zeros((lanes, d, d)),
        active=np.zeros((lanes, d), np.int64),
        is_active=np.zeros((lanes, m + d), bool),
        vectors=np.zeros((lanes, 3, d)),
    )


@compiled
def start(programme: Programme, slope: Floats) -> bool:
    """Starts from the unconstrained minimum. `triangle` must hold the Hessian. False if that is not definite."""
    basis = programme.basis
    factor = programme.triangle
    for row in range(len(programme.multipliers)):
        programme.multipliers[row] = 0.0
        programme.is_active[row] = False
    fill(programme.step, 0.0)
    if not factorise(factor, len(slope)):
        return False
    for i in range(len(slope)):  # the basis is the inverse of the Cholesky factor
        fill(basis[i], 0.0)
        basis[i, i] = 1.0
        for j in range(i):
            if factor[i, j] != 0.0:
                add(basis[i, : j + 1], -factor[i, j], basis[j])
        multiply(basis[i], 1.0 / factor[i, i])
        add(programme.step, -dot(basis[i], slope), basis[i])
    return True


@compiled
def _worst_row(programme: Programme, equalities: int, cap: float, noise: float) -> tuple[int, float]:
    """The row furthest from agreeing with its multiplier, and its residual. Row 0 if all agree."""
    step = programme.step
    m = len(programme.constants)
    chosen = 0
    worst = 0.0
    doubt = noise * math.sqrt(dot(step, step))
    for row in range(1, m + len(step)):
        if programme.is_active[row]:
            continue
        if row < m:
            residual = dot(programme.normals[row], step) + programme.constants[row]
            multiplier = programme.multipliers[row]
            stuck = multiplier >= cap if residual > 0.0 else multiplier <= (-cap if row <= equalities else 0.0)
            if stuck or abs(residual) <= programme.rounding[row] + doubt:
                continue
        else:
            i = row - m
            residual = step[i] - min(max(step[i], programme.lower[i]), programme.upper[i])
            if abs(residual) <= 1e-6 * doubt:
                continue
        if abs(residual) > abs(worst):
            chosen = row
            worst = residual
    return chosen, worst


@compiled
def _room(programme: Programme, row: int, rate: float, equalities: int, cap: float) -> tuple[float, float]:
    """For how long a multiplier may change at this rate, and the value at which it must then stop."""
    multiplier = programme.multipliers[row]
    low = -cap if row <= equalities else 0.0
    high = cap
    if row >= len(programme.constants):  # a bound's may not change sign
        rising = multiplier > 0.0 or (multiplier == 0.0 and not programme.is_active[row] and rate > 0.0)
        falling = multiplier < 0.0 or (multiplier == 0.0 and not programme.is_active[row] and rate < 0.0)
        low, high = -math.inf if falling else 0.0, math.inf if rising else 0.0
    end = high if rate > 0.0 else low
    return math.inf if rate == 0.0 else max((end - multiplier) / rate, 0.0), end


@compiled
def _activate(programme: Programme, row: int, count: int, outside: float) -> None:
    """A reflection gathers the part of the normal outside the active ones into one vector of the basis."""
    basis = programme.basis
    image = programme.vectors[0]
    direction = programme.vectors[1]
    pivot = math.copysign(math.sqrt(outside), image[count])
    copy(programme.triangle[count, :count], image)
    programme.triangle[count, count] = -pivot
    image[count] += pivot
    add(direction, pivot, basis[count])
    for j in range(count, len(image)):
        add(basis[j], -image[j] / (pivot * image[count]), direction)
    programme.active[count] = row
    programme.is_active[row] = True


@compiled
def _release(programme: Programme, place: int, count: int) -> None:
    """Takes out an active row, and restores the triangle by plane rotations."""
    basis = programme.basis
    triangle = programme.triangle
    programme.is_active[programme.active[place]] = False
    for j in range(place, count - 1):
        size = math.sqrt(triangle[j + 1, j] * triangle[j + 1, j] + triangle[j + 1, j + 1] * triangle[j + 1, j + 1])
        cos, sin = triangle[j + 1, j] / size, triangle[j + 1, j + 1] / size
        for k in range(j + 1, count):
            a, b = triangle[k, j], triangle[k, j + 1]
            triangle[k, j] = cos * a + sin * b
            triangle[k, j + 1] = cos * b - sin * a
        for i in range(len(basis)):
            a, b = basis[j, i], basis[j + 1, i]
            basis[j, i] = cos * a + sin * b
            basis[j + 1, i] = cos * b - sin * a
        copy(triangle[j, : j + 1], triangle[j + 1])
        programme.active[j] = programme.active[j + 1]


@compiled
def _respond(programme: Programme, row: int, count: int) -> float:
    """How the step and the active multipliers fall as this row's multiplier rises. Returns how its residual does."""
    basis = programme.basis
    m = len(programme.constants)
    image = programme.vectors[0]
    direction = programme.vectors[1]
    rates = programme.vectors[2]
    fill(direction, 0.0)
    for j in range(len(image)):
        image[j] = rates[j] = dot(basis[j], programme.normals[row]) if row < m else basis[j, row - m]
        if j >= count and image[j] != 0.0:
            add(direction, image[j], basis[j])
    for j in range(count - 1, -1, -1):
        rates[j] /= programme.triangle[j, j]
        add(rates[:j], -rates[j], programme.triangle[j])
    outside = dot(image[count:], image[count:])
    return outside if outside > DEPENDENT * DEPENDENT * dot(image, image) else 0.0


@compiled
def solve(programme: Programme, equalities: int, cap: float, noise: float) -> bool:
    """Goes on from a start, or from a solution whose idle bounds have been tightened.

    False if the rows contradict each other by more than `noise` times the step's length.
    """
    multipliers = programme.multipliers
    rates = programme.vectors[2]
    count = 0
    row = 0
    residual = 0.0
    for active in programme.is_active:
        count += active
    for _ in range(20 + 5 * len(multipliers)):
        if row == 0:
            row, residual = _worst_row(programme, equalities, cap, noise)
            if row == 0:
                return True
        sign = math.copysign(1.0, residual)
        outside = _respond(programme, row, count)
        bound = row - len(programme.constants)
        if bound >= 0 and outside == 0.0 and residual * residual <= noise * noise * dot(programme.step, programme.step):
            programme.step[bound] -= residual  # the active rows imply this bound, and only rounding broke it
            row = 0
            continue
        length, end = _room(programme, row, sign, equalities, cap)
        blocker = -1
        enough = abs(residual) / outside
        for place in range(count):
            room, limit = _room(programme, programme.active[place], -sign * rates[place], equalities, cap)
            if room < length:
                length = room
                end = limit
                blocker = place
        if not min(length, enough) < math.inf:
            return False
        change = sign * min(length, enough)
        if outside > 0.0:
            add(programme.step, -change, programme.vectors[1])
        residual -= change * outside
        multipliers[row] += change
        for place in range(count):
            multipliers[programme.active[place]] -= change * rates[place]
        if enough <= length:
            _activate(programme, row, count, outside)
            count += 1
            row = 0
        elif blocker < 0:
            multipliers[row] = end
            row = 0
        else:
            multipliers[programme.active[blocker]] = end
            _release(programme, blocker, count)
            count -= 1
    return False
