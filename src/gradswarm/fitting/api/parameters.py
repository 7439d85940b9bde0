"""Reads parameters that are guessed, bounded or fixed: by name, or by position as in SciPy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.models.ready import ReadyModel, parameter_names
from gradswarm.fitting.samples import check_finite, floats
from gradswarm.problem.bounds import none_as

MOST_PARAMETERS = 2_000  # a step costs their number cubed


class Parameters(NamedTuple):
    names: tuple[str, ...]
    guess: Floats  # NaN where there is none
    lower: Floats  # equal to `upper` where fixed
    upper: Floats


def read_parameters(
    model: Callable[..., Any], names: Sequence[str] | None, guess: Any, bounds: Any, fixed: Any
) -> Parameters:
    signature = parameter_names(model)
    if (names := signature if names is None else names) is None:
        raise ValueError("the model's signature does not name its parameters: pass names=[...]")
    if not len(names):
        raise ValueError("the model has no parameters to fit: it must take them by position, as in model(x, a, b)")
    if isinstance(names, str) or len(set(names)) != len(names):
        raise ValueError(f"names is {names!r}: give a list of different names")
    table = np.tile([np.nan, -np.inf, np.inf], (len(names), 1))
    if isinstance(model, ReadyModel):
        if list(names) != signature:
            raise ValueError(f"{model} names its own parameters, so it takes no names=")
        table[:, 1:] = model.ranges
        guess, bounds, fixed = (model.spelled_out(given) for given in (guess, bounds, fixed))
    for i, value in _entries(guess, names, "guess"):
        table[i, 0] = _number(value, f"guess[{names[i]!r}]")
    for i, pair in _entries(bounds, names, "bounds"):
        if np.shape(pair) != (2,):
            raise ValueError(f"bounds[{names[i]!r}] is {pair!r}: give (lower, upper), with None for no bound")
        for side, value in enumerate(pair, 1):
            table[i, side] = table[i, side] if value is None else _number(value, f"bounds[{names[i]!r}]")
    for i, value in _entries(fixed, names, "fixed"):
        if not table[i, 1] <= (value := _number(value, f"fixed[{names[i]!r}]")) <= table[i, 2] or np.isinf(value):
            raise ValueError(f"fixed[{names[i]!r}] is {value}, outside its bounds ({table[i, 1]}, {table[i, 2]})")
        table[i] = value
    return _checked(Parameters(tuple(names), *table.T.copy()), [repr(name) for name in names], "guess")


def _entries(given: Any, names: Sequence[str], argument: str) -> list[tuple[int, Any]]:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{argument} is {given!r:.200}: give a dict whose keys are among {', '.join(names)}")
    for name in given or {}:
        if name not in names:
            raise ValueError(f"{argument} has {name!r}, but the model's parameters are {', '.join(names)}")
    return [(list(names).index(name), value) for name, value in (given or {}).items()]


def _number(value: Any, where: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    if np.isnan(number):
        raise ValueError(f"{where} is {value!r}: give a number")
    return number


def read_start(start: Any, bounds: Any, count: int | None, name: str) -> Parameters:
    lower, upper = _read_sides(bounds)
    if start is not None:
        guess = np.atleast_1d(floats(start, name).squeeze())
        if guess.ndim != 1:
            raise ValueError(f"{name} has shape {guess.shape}: give one number for each parameter")
        check_finite(guess, name)
    elif count is None and np.isinf([lower, upper]).all() and len(lower) == 1:
        raise ValueError(f"the number of parameters is not known: give {name}, or bounds with an entry for each")
    else:
        guess = np.full(len(lower) if count is None else count, np.nan)
    if len(lower) not in (1, len(guess)):
        raise ValueError(f"bounds has {len(lower)} entries on each side, but there are {len(guess)} parameters")
    labels = [str(i) for i in range(len(guess))]
    return _checked(Parameters(tuple(labels), *np.array(np.broadcast_arrays(guess, lower, upper))), labels, name)


def _read_sides(bounds: Any) -> tuple[Floats, Floats]:
    """SciPy's `(lower, upper)` or `Bounds`. Each side is a number, or one for each parameter."""
    try:
        lower, upper = (
            (bounds.lb, bounds.ub) if isinstance(bounds, Bounds) else (None, None) if bounds is None else bounds
        )
        lower, upper = np.broadcast_arrays(none_as(-np.inf, lower), none_as(np.inf, upper))
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds is {bounds!r:.200}: give (lower, upper), each a number or one for each parameter"
        ) from None
    return lower.ravel(), upper.ravel()


def _checked(parameters: Parameters, labels: list[str], name: str) -> Parameters:
    """`name` is the argument that holds the guess."""
    (_, guess, lower, upper) = parameters
    if len(guess) > MOST_PARAMETERS:
        raise ValueError(f"there are {len(guess):,} parameters, and a fit takes at most {MOST_PARAMETERS:,}")
    for label, value, low, high in zip(labels, guess, lower, upper, strict=True):
        if not low <= high or low == np.inf or high == -np.inf:
            raise ValueError(f"bounds[{label}] is ({low}, {high}): the lower bound must come first")
        if value < low or value > high or np.isinf(value):
            raise ValueError(f"{name}[{label}] is {value}, outside its bounds ({low}, {high})")
    if not (lower < upper).any():
        raise ValueError("there is nothing to fit: no parameter is free to vary")
    return parameters
