"""Reads parameters that are guessed, bounded or fixed by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.fitting.api.arguments import check_limits, parameter_names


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
    parameters = Parameters(tuple(names), *table.T.copy())
    check_limits(*parameters[1:], [repr(name) for name in names], "guess")
    return parameters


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
