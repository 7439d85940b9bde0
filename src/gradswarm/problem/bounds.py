"""Reads `x0`, `bounds` and `integrality`, in all of SciPy's forms, into the engine's space."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from gradswarm.engine.compiled import Flags, Floats
from gradswarm.engine.space import Space, make_space
from gradswarm.problem.layout import Layout, layout_of

Shape = tuple[int, ...]


def read_variables(x0: Any, bounds: Any, integrality: Any, jac: Any, rng: np.random.Generator) -> tuple[Layout, Space]:
    """With no `x0`, the start is drawn at random within the bounds."""
    if x0 is None and bounds is None:
        raise ValueError("give x0, bounds or both, so that the number of variables is known")
    bounds = list(bounds) if isinstance(bounds, Iterator) else bounds
    layout = layout_of(_zeros_within(bounds) if x0 is None else x0, jac)
    lower, upper = read_bounds(bounds, layout)
    start = _draw(lower, upper, rng) if x0 is None else layout.x0
    integer = _by_leaf(False if integrality is None else integrality, layout, "integrality", _spread)[0] != 0
    if x0 is not None:
        check_start(start, *layout.rounded(np.array([lower, upper])))
    if integer.any():
        lower, upper = _whole_bounds(lower, upper, integer)
        start = np.where(integer, np.round(start), start)
    lower, upper = layout.narrow(lower, upper)
    layout.x0 = np.clip(start, lower, upper)
    return layout, make_space(layout.x0, lower, upper, integer)


def read_bounds(bounds: Any, layout: Layout) -> tuple[Floats, Floats]:
    """Flat lower and upper bounds from `Bounds`, from pairs, or from a tree of either in the structure of x0."""
    lower, upper = _by_leaf(bounds, layout, "bounds", _limits)
    for i in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        cause = "the lower bound must come first" if lower[i] > upper[i] else "write None or inf for no bound"
        raise ValueError(f"bounds[{i}] is ({lower[i]}, {upper[i]}): {cause}")
    return lower, upper


def check_start(x0: Floats, lower: Floats, upper: Floats) -> None:
    for i in np.flatnonzero(~np.isfinite(x0))[:1]:
        raise ValueError(f"x0[{i}] is {x0[i]}: the start must be finite")
    for i in np.flatnonzero((x0 < lower) | (x0 > upper))[:1]:
        raise ValueError(f"x0[{i}] is {x0[i]}, outside its bounds ({lower[i]}, {upper[i]})")


def _by_leaf(given: Any, layout: Layout, name: str, read: Callable[[Any, Shape], Floats]) -> Floats:
    """Reads a setting for each array of x0, or one for all, into rows as long as the flat x0."""
    try:
        if not layout.nested:
            return read(given, layout.shapes[0])
        if isinstance(given, Mapping) or not layout.keyed:
            try:
                return np.hstack([read(*part) for part in zip(layout.leaves(given), layout.shapes, strict=True)])
            except (TypeError, ValueError):
                if isinstance(given, Mapping):
                    raise
        rows = read(given, layout.x0.shape)
        if layout.keyed and (rows != rows[:, :1]).any():
            raise ValueError("x0 has named parts, so give one setting for all of them, or a dict with the same keys")
        return rows
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"{name} does not match the {len(layout.x0)} variables: {error!r}") from None


def _spread(given: Any, shape: Shape) -> Floats:
    values = np.asarray(given, float)
    return (values if values.shape == (math.prod(shape),) else np.broadcast_to(values, shape)).reshape(1, -1)


def _limits(bounds: Any, shape: Shape) -> Floats:
    return np.vstack([_spread(side, shape) for side in _sides(bounds)])


def _sides(bounds: Any) -> tuple[Floats, Floats]:
    if isinstance(bounds, Bounds):
        lower, upper = bounds.lb, bounds.ub
    else:
        pairs = np.asarray((None, None) if bounds is None else bounds)
        if pairs.shape[-1:] != (2,):
            raise ValueError(f"expected (lower, upper) pairs, but got shape {pairs.shape}")
        lower, upper = pairs[..., 0], pairs[..., 1]
    return _none_as(-np.inf, lower), _none_as(np.inf, upper)


def _none_as(default: float, side: Any) -> Floats:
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
    share, has_lower, has_upper = rng.random(len(lower)), np.isfinite(lower), np.isfinite(upper)
    low, high = np.where(has_lower, lower, 0.0), np.where(has_upper, upper, 0.0)
    lone = np.where(has_lower, low, high)
    beside = lone + np.where(has_upper, -1.0, 1.0) * (0.5 + share) * np.where(lone == 0, 1.0, np.abs(lone))
    return np.where(has_lower & has_upper, (1 - share) * low + share * high, beside)


def _whole_bounds(lower: Floats, upper: Floats, integer: Flags) -> tuple[Floats, Floats]:
    least, most = np.where(integer, np.ceil(lower), lower), np.where(integer, np.floor(upper), upper)
    for i in np.flatnonzero(least > most)[:1]:
        raise ValueError(
            f"integrality[{i}] is set, but no whole number lies within its bounds ({lower[i]}, {upper[i]})"
        )
    return least, most
