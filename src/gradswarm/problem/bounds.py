"""Reads `x0`, `bounds` and `integrality`, in all of SciPy's forms, into the engine's space."""

import math
from collections.abc import Callable, Iterator, Mapping, ValuesView
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from gradswarm.engine.numerics.compiled import Flags, Floats
from gradswarm.engine.protocol.space import Space, make_space, to_user
from gradswarm.problem.backends import layout_of
from gradswarm.problem.layout import Layout

Shape = tuple[int, ...]
WIDEST = 1e300  # of a finite bound, so that the width of a box does not overflow
NOT_SIDES = "For all the lower bounds and then all the upper, write scipy.optimize.Bounds(lower, upper)"


def read_variables(x0: Any, bounds: Any, integrality: Any, jac: Any, rng: np.random.Generator) -> tuple[Layout, Space]:
    """With no `x0`, the start is drawn at random within the bounds."""
    if x0 is None and bounds is None:
        raise ValueError("give x0, bounds or both, so that the number of variables is known")
    if bounds is None and _looks_like_bounds(x0):
        raise ValueError(
            f"x0 is {x0!r:.100}, which looks like bounds: pass it as bounds=, or as a NumPy array if it is the start"
        )
    bounds = list(bounds) if isinstance(bounds, Iterator | ValuesView) else bounds
    layout = layout_of(_zeros_within(bounds) if x0 is None else x0, jac)
    sides = np.array(read_bounds(bounds, layout))
    lower, upper = np.where((abs(sides) > WIDEST) & np.isfinite(sides), np.copysign(WIDEST, sides), sides)
    start = _draw(lower, upper, rng) if x0 is None else layout.x0
    integer = np.zeros(len(start), bool)
    if integrality is not None:
        integer = _by_leaf(integrality, layout, "integrality", _spread, False)[0] != 0
    if x0 is not None:
        check_start(start, *layout.rounded(np.array([lower, upper])))
    if integer.any():
        lower, upper = _whole_bounds(lower, upper, integer)
        start = np.where(integer, np.round(start), start)
    lower, upper = layout.narrow(lower, upper)
    layout.x0 = np.minimum(np.maximum(start, lower), upper)
    return layout, make_space(layout.x0, lower, upper, integer)


def spare_points(space: Space, count: int) -> Floats:
    """The start, then other points that the search might visit. They leave the run's own generator alone."""
    reach = 1.1 ** np.arange(count - 1)[:, None]  # where there is no bound, ever further out
    lower = np.where(np.isfinite(space.lower), space.lower, space.start - reach)
    upper = np.where(np.isfinite(space.upper), space.upper, space.start + reach)
    return np.vstack([space.x0, to_user(space, np.random.default_rng(0).uniform(lower, upper))])


def _looks_like_bounds(x0: Any) -> bool:
    """SciPy's global methods take their bounds where `minimize` takes its start."""
    if not isinstance(x0, list | tuple) or not x0:
        return isinstance(x0, Bounds)
    pairs = all(type(pair) is tuple and len(pair) == 2 and all(isinstance(end, Real) for end in pair) for pair in x0)
    return pairs and all(lower < upper for lower, upper in x0)


def read_bounds(bounds: Any, layout: Layout) -> tuple[Floats, Floats]:
    """Flat lower and upper bounds from `Bounds`, from pairs, or from a tree of either in the structure of x0."""
    if bounds is None:
        return np.full(len(layout.x0), -np.inf), np.full(len(layout.x0), np.inf)
    lower, upper = _by_leaf(bounds, layout, "bounds", _limits, None)
    for i in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        cause = "the lower bound must come first" if lower[i] > upper[i] else "write None or inf for no bound"
        raise ValueError(f"bounds[{i}] is ({lower[i]}, {upper[i]}): {cause}")
    if isinstance(bounds, tuple) and len(bounds) == len(lower) == 2 and (lower == upper).all() and lower[0] < lower[1]:
        raise ValueError(f"bounds is {bounds!r:.100}, whose pairs pin both variables. {NOT_SIDES}")
    return lower, upper


def check_start(x0: Floats, lower: Floats, upper: Floats) -> None:
    for i in np.flatnonzero(~np.isfinite(x0))[:1]:
        raise ValueError(f"x0[{i}] is {x0[i]}: the start must be finite")
    for i in np.flatnonzero((x0 < lower) | (x0 > upper))[:1]:
        raise ValueError(f"x0[{i}] is {x0[i]}, outside its bounds ({lower[i]}, {upper[i]})")


def _by_leaf(given: Any, layout: Layout, name: str, read: Callable[[Any, Shape], Floats], default: Any) -> Floats:
    """Reads a setting for each array of x0, or one for all, into rows as long as the flat x0."""
    try:
        if not layout.nested:
            return read(given, layout.shapes[0])
        if isinstance(given, Mapping):
            given = _completed(given, layout.restore(layout.x0), default)
        if isinstance(given, Mapping) or not layout.keyed:
            try:
                return np.hstack([read(*part) for part in zip(layout.leaves(given), layout.shapes, strict=True)])
            except (TypeError, ValueError):
                if isinstance(given, Mapping):
                    raise
        rows = read(given, layout.x0.shape)
        if layout.keyed and (rows != rows[:, :1]).any():
            raise ValueError("x0 has named parts, so give one setting for all of them, or a dict with its keys")
        return rows
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"{name} does not match the {len(layout.x0)} variables: {error}") from None


def _completed(given: Any, part: Any, default: Any) -> Any:
    """A dict may leave out keys of x0, and one setting may stand for a whole branch of it."""
    if isinstance(part, Mapping):
        given = given if isinstance(given, Mapping) else dict.fromkeys(part, given)
        if unknown := [key for key in given if key not in part]:
            raise ValueError(f"it has the key {unknown[0]!r}, which x0 lacks")
        return {key: _completed(given.get(key, default), part[key], default) for key in part}
    if type(part) in (list, tuple) and not (isinstance(given, list | tuple) and _has_branches(given, part)):
        return type(part)(_completed(given, branch, default) for branch in part)
    return given


def _has_branches(given: Any, part: Any) -> bool:
    one_pair = isinstance(given, tuple) and len(given) == 2 and any(type(end) in (int, float) for end in given)
    return len(given) == len(part) and not one_pair


def _spread(given: Any, shape: Shape) -> Floats:
    values = np.asarray(given, float)
    try:
        return (values if values.shape == (math.prod(shape),) else np.broadcast_to(values, shape)).reshape(1, -1)
    except ValueError:
        raise ValueError(f"it has entries of shape {values.shape} for variables of shape {shape}") from None


def _limits(bounds: Any, shape: Shape) -> Floats:
    return np.concatenate([_spread(side, shape) for side in _sides(bounds)])


def _sides(bounds: Any) -> tuple[Floats, Floats]:
    if isinstance(bounds, Bounds):
        lower, upper = bounds.lb, bounds.ub
    else:
        pairs = np.asarray((None, None) if bounds is None else _unboxed(bounds))
        if pairs.shape[-1:] != (2,):
            raise ValueError(f"expected (lower, upper) pairs, but got shape {pairs.shape}. {NOT_SIDES}")
        lower, upper = pairs[..., 0], pairs[..., 1]
    return none_as(-np.inf, lower), none_as(np.inf, upper)


def _unboxed(bounds: Any) -> Any:
    """SciPy takes an array of one number for a bound."""
    if isinstance(bounds, list | tuple):
        return [part if type(part) in (int, float) else _unboxed(part) for part in bounds]
    return bounds.item() if isinstance(bounds, np.ndarray) and bounds.size == 1 else bounds


def none_as(default: float, side: Any) -> Floats:
    side = np.asarray(side)
    return (np.where(side == None, default, side) if side.dtype == object else side).astype(float)  # noqa: E711


def _zeros_within(bounds: Any) -> Any:
    """Stands in for x0, to give the variables their structure."""
    if isinstance(bounds, Mapping):
        return {key: _zeros_within(part) for key, part in bounds.items()}
    try:
        return np.zeros(np.broadcast(*_sides(bounds)).shape)
    except (TypeError, ValueError) as error:
        raise ValueError(f"bounds cannot be read: {error}") from None


def _draw(lower: Floats, upper: Floats, rng: np.random.Generator) -> Floats:
    """Uniform within a box. Beside a lone bound, at a distance like the bound's own size."""
    share = rng.random(len(lower))
    if np.isfinite(upper - lower).all():
        return (1 - share) * lower + share * upper
    has_lower = np.isfinite(lower)
    has_upper = np.isfinite(upper)
    low, high = np.where(has_lower, lower, 0.0), np.where(has_upper, upper, 0.0)
    lone = np.where(has_lower, low, high)
    beside = lone + np.where(has_upper, -1.0, 1.0) * (0.5 + share) * np.where(lone == 0, 1.0, np.abs(lone))
    return np.where(has_lower & has_upper, (1 - share) * low + share * high, beside)


def _whole_bounds(lower: Floats, upper: Floats, integer: Flags) -> tuple[Floats, Floats]:
    least = np.where(integer, np.ceil(lower), lower)
    most = np.where(integer, np.floor(upper), upper)
    for i in np.flatnonzero(least > most)[:1]:
        raise ValueError(
            f"integrality[{i}] is set, but no whole number lies within its bounds ({lower[i]}, {upper[i]})"
        )
    return least, most
