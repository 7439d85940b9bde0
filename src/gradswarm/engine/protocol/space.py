"""The coordinates that a search works in: the free variables, each divided by its natural size.

Nothing is subtracted, so a small answer in a wide box keeps all its digits. A logarithmic variable is the exception:
it runs from 1 at its lower bound to 2 at its upper.
"""

import math
from typing import NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Flags, Floats, Integers, compiled

UNIT_GAP = 30.0  # starting values this many times apart, with none between them, are taken to be in different units


class Space(NamedTuple):
    x0: Floats  # (n,) the user's start; it also holds the values of pinned variables
    free: Integers  # (d,) where each free variable lies in the user's x
    scale: Floats  # (d,) the user's value over the scaled one, or the logarithm of the ratio of the bounds
    user_lower: Floats  # (d,)
    user_upper: Floats
    lower: Floats  # (d,) scaled, like all that follows; infinite where there is no bound
    upper: Floats
    start: Floats
    integer: Flags
    logarithmic: Flags


def make_space(
    x0: Floats, lower: Floats, upper: Floats, integer: Flags | None = None, scale: Floats | None = None
) -> Space:
    """`x0` must lie within the bounds, and both must be whole where `integer` is set. All have the user's length."""
    free = np.flatnonzero(lower < upper)
    whole = np.zeros(len(free), bool) if integer is None else integer[free]
    start = x0[free]
    lower = lower[free]
    upper = upper[free]
    sizes = _natural_sizes(start, lower, upper, whole) if scale is None else scale[free]
    linear = np.zeros(len(free), bool)
    return Space(x0.copy(), free, sizes, lower, upper, lower / sizes, upper / sizes, start / sizes, whole, linear)


def restate(space: Space) -> None:
    """After a change to `x0`, `scale` or `logarithmic`."""
    space.lower[:], space.upper[:], space.start[:] = to_scaled(
        space, np.array([space.user_lower, space.user_upper, space.x0[space.free]])
    )


def full_length(space: Space) -> tuple[Floats, Flags]:
    """The bounds, (2, n), and the integrality of all the user's variables."""
    bounds = np.tile(space.x0, (2, 1))
    integer = np.zeros(len(space.x0), bool)
    bounds[:, space.free] = space.user_lower, space.user_upper
    integer[space.free] = space.integer
    return bounds, integer


def _unit_means(values: Floats, units: Integers) -> Floats:
    return (np.bincount(units, values) / np.bincount(units))[units]


def _is_ladder(hints: Floats, units: Integers) -> Flags:
    """Whether each one's unit spans more decades than chance explains, as the rates of a reaction may with no gap."""
    logs = np.log(hints)
    return _unit_means((logs - _unit_means(logs, units)) ** 2, units) > (0.5 * math.log(UNIT_GAP)) ** 2


def _natural_sizes(start: Floats, lower: Floats, upper: Floats, whole: Flags) -> Floats:
    """The width of the box where there is one, and otherwise the size of the starting values in the same unit."""
    with np.errstate(over="ignore"):
        sizes = upper - lower
    loose = ~np.isfinite(sizes)
    if not loose.any():
        return sizes
    hints = np.where(start != 0, np.abs(start), np.abs(np.where(np.isfinite(lower), lower, upper)))
    (known,) = (loose & (hints > 0) & np.isfinite(hints)).nonzero()
    known = known[hints[known].argsort()]
    hints = hints[known]
    units = np.zeros(len(known), int)
    units[1:] = (hints[1:] / UNIT_GAP > hints[:-1]).cumsum()
    sizes[loose] = 1.0
    sizes[known] = np.where(_is_ladder(hints, units), hints, _unit_means(hints, units))
    return np.where(whole & loose, np.maximum(sizes, 4.0), sizes)


@compiled
def user_value(space: Space, i: int, scaled: float) -> float:
    """Bounds and the start are given back exactly, whatever scaling has rounded."""
    if scaled <= space.lower[i]:
        return space.user_lower[i]
    if scaled >= space.upper[i]:
        return space.user_upper[i]
    if scaled == space.start[i] or scaled != scaled:
        return space.x0[space.free[i]]
    value = scaled * space.scale[i]
    if space.logarithmic[i]:
        value = space.user_lower[i] * math.exp((scaled - 1.0) * space.scale[i])
    value = min(max(value, space.user_lower[i]), space.user_upper[i])
    return np.floor(value + 0.5) if space.integer[i] else value


@compiled
def scaled_step(space: Space, i: int, before: float, after: float) -> float:
    """Between two of the user's values."""
    return (math.log1p((after - before) / before) if space.logarithmic[i] else after - before) / space.scale[i]


@compiled
def is_boxed(space: Space, i: int) -> bool:
    """Whether the variable's bounds set its scale. Others may be far away, or stand for none."""
    return space.upper[i] - space.lower[i] < 2.0


@compiled
def middle(space: Space, i: int) -> float:
    """Of the box, or else the allowed value nearest to 0."""
    lower, upper = space.lower[i], space.upper[i]
    return 0.5 * (lower + upper) if is_boxed(space, i) else min(max(0.0, lower), upper)


def within(space: Space, points: Floats) -> Floats:
    """`np.clip` to the bounds, which on small arrays is several times slower."""
    return np.minimum(np.maximum(points, space.lower), space.upper)


def to_scaled(space: Space, values: Floats) -> Floats:
    """The user's free variables, along the last axis."""
    logs = space.logarithmic
    points = values / space.scale
    if logs.any():
        points[..., logs] = 1.0 + np.log(values[..., logs] / space.user_lower[logs]) / space.scale[logs]
    return points


def to_user(space: Space, points: Floats) -> Floats:
    """Scaled points, (count, d), as the user's points, (count, n)."""
    logs = space.logarithmic
    values = points * space.scale
    if logs.any():
        values[:, logs] = space.user_lower[logs] * np.exp(values[:, logs] - space.scale[logs])
    values = np.minimum(np.maximum(values, space.user_lower), space.user_upper)
    full = space.x0[None].repeat(len(points), axis=0)
    full[:, space.free] = np.where(space.integer, np.floor(values + 0.5), values)
    return full
