"""The error of a function of the parameters, by linear propagation."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.refine.uncertainty import INVOLVED, Spread, straddle
from gradswarm.fitting.report.text import rounded
from gradswarm.fitting.stages import Problem

IDLE_SHARE = 1e-4  # of a parameter's size, for a step along which the curve does not change


class Derived(NamedTuple):
    """A function of the parameters, and its standard error."""

    value: Any
    error: Any

    def __str__(self) -> str:
        return rounded(self.value, self.error) if np.ndim(self.value) == 0 and np.isreal(self.value) else repr(self)


def names_taken(function: Any, names: tuple[str, ...]) -> list[str] | None:
    """The parameters that a function takes by name. None if it takes one argument of another name, for the dict."""
    if not callable(function):
        raise TypeError(f"derive needs a function of the parameters, such as lambda {names[0]}: 2 * {names[0]}")
    arguments = inspect.signature(function).parameters.values()
    if any(each.kind == each.VAR_KEYWORD for each in arguments):
        return list(names)
    unknown = [each.name for each in arguments if each.name not in names and each.default is each.empty]
    taken = [each.name for each in arguments if each.name in names]
    if len(unknown) == 1 and not taken:
        return None
    if unknown:
        raise ValueError(f"the function takes {unknown[0]!r}, but the parameters are {', '.join(names)}")
    return taken


def of_points(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[[Floats], Any]:
    """As a function of an array whose last axis holds the parameters."""
    taken = names_taken(function, names)

    def at(points: Floats) -> Any:
        values: Mapping[str, Any] = dict(zip(names, np.moveaxis(points, -1, 0), strict=False))
        try:
            return function(values) if taken is None else function(**{name: values[name] for name in taken})
        except TypeError as error:
            if taken is None:
                error.add_note(
                    f"Its argument is named for none of {', '.join(names)}, so it was given a dict of them all."
                )
            raise

    return at


def propagate(function: Callable[[Floats], Any], points: Floats, spread: Spread, problem: Problem) -> Derived:
    """`points` is (..., n), and `spread` has the same leading axes. A complex value gets an error for each part."""
    value = np.asarray(function(points))
    variance = np.zeros((2, *value.shape))
    share = _share(points, spread, problem)

    def change(steps: Floats) -> Any:
        ahead, behind = straddle(points, steps, problem.lower, problem.upper)
        return np.asarray(function(ahead)) - function(behind)

    with np.errstate(all="ignore"):
        for column in np.moveaxis(spread.roots, -1, 0):
            if column.any():
                slope = change(share[..., None] * np.nan_to_num(column)) / (2.0 * share)
                variance += np.array([slope.real, slope.imag]) ** 2
        for column in np.moveaxis(spread.idle, -1, 0):
            if column.any():
                reach = np.max(np.abs(column) / np.where(points == 0, np.inf, np.abs(points)), axis=-1, keepdims=True)
                steps = IDLE_SHARE * column / np.where(reach > 0, reach, 1.0)
                parts = sum(
                    np.abs(change(steps * each))
                    for each in np.eye(points.shape[-1])[steps.reshape(-1, points.shape[-1]).any(axis=0)]
                )
                variance[:, np.abs(change(steps)) > INVOLVED * parts + 1e-14 * np.abs(value)] = np.inf
    errors = np.sqrt(variance)
    error = errors[0] if not np.iscomplexobj(value) else np.stack(list(errors), axis=-1).view(complex)[..., 0]
    return Derived(value[()], error[()]) if value.ndim else Derived(value.item(), error.item())


def _share(points: Floats, spread: Spread, problem: Problem) -> Floats:
    """Of a standard error, for a difference. It must stand clear of the rounding of the model and of the parameters."""
    errors = np.sqrt(np.vecdot(spread.roots, spread.roots))
    coarsest = (1e-12 * np.abs(points) / np.where(errors == 0, np.inf, errors)).max(axis=-1)
    return np.asarray(np.maximum(coarsest, max(1e-3, problem.model.precision**0.2)))
