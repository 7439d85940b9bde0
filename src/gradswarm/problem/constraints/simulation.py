"""A function that returns `(value, constraint values)`. Workers import this module, so it needs nothing but NumPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.problem.calls import JAC, is_failure, real_array, shaped, split_pair

PAIR = "with NonlinearConstraint(None, lb, ub), fun must return"
TOGETHER = f"{PAIR} a value and one for each limit, which together have"


@dataclass(frozen=True)
class Simulation:
    """Lays the value and the constraints' end to end. It takes a flat point, or a column for each point."""

    fun: Callable[[Any], Any]
    jac: Any  # of the value: a function, True if `fun` returns it too, or False
    constraint_jacs: tuple[Any, ...]  # each a function, or None

    @property
    def functions(self) -> tuple[Callable[[Any], Any], Any]:
        """As `fun` and `jac`. If one output needs differences, they call `fun` anyway, and so serve them all."""
        if not self.jac or None in self.constraint_jacs:
            return self.values, None
        return (self.values_and_jacobian, True) if self.jac is True else (self.values, self.jacobian)

    def values(self, x: Any) -> NDArray[Any]:
        returned = self.fun(x)
        return _joined(split_pair(returned)[0] if self.jac is True else returned, x.shape[1:])

    def values_and_jacobian(self, x: Any) -> tuple[NDArray[Any], Any]:
        returned, gradient = split_pair(self.fun(x.copy()))
        values = _joined(returned, x.shape[1:])
        return values, np.nan if is_failure(values) else self.jacobian(x, gradient)

    def jacobian(self, x: Any, gradient: Any = None) -> NDArray[Any]:
        gradient = self.jac(x.copy()) if gradient is None else gradient
        parts = [gradient, *(jac(x.copy()) for jac in self.constraint_jacs)]
        return np.concatenate([_rows(part, x.shape, JAC) for part in parts])


def _joined(returned: Any, points: tuple[int, ...]) -> NDArray[Any]:
    if is_failure(returned):
        return np.array([np.nan])
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise TypeError(f"{PAIR} (value, constraint values), but it returned {returned!r:.200}")
    value, measured = returned
    if is_failure(value) or (is_failure(measured) and np.isnan(measured)):
        return np.array([np.nan])
    parts = [shaped(value, (1, *points), f"{PAIR}, as its value,")]
    parts += [_rows(part, points, PAIR) for part in (measured if isinstance(measured, tuple | list) else [measured])]
    single = any(part.dtype == np.float32 for part in parts)  # the engine reads the precision off the outputs
    return np.concatenate(parts, dtype=np.float32 if single else float)


def _rows(returned: Any, shape: tuple[int, ...], demand: str) -> NDArray[Any]:
    array = real_array(returned, demand)
    return shaped(array, (math.ceil(array.size / math.prod(shape)), *shape), demand)
