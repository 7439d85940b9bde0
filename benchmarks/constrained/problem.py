"""What a constrained test problem is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import NonlinearConstraint

FEASIBLE = 1e-6  # the largest violation of a solution
ACCURACY = 1e-5  # relative to the optimum, or absolute where that is 0


class Problem(NamedTuple):
    """Minimise `fun` subject to `below(x) <= 0` and `equal(x) == 0`."""

    name: str
    optimum: float
    bounds: Sequence[tuple[float, float]]
    fun: Callable
    below: Callable | None = None
    equal: Callable | None = None
    integrality: Sequence[bool] | None = None

    @property
    def constraints(self) -> list[NonlinearConstraint]:
        sides = (self.below, -np.inf), (self.equal, 0.0)
        return [NonlinearConstraint(function, lower, 0.0) for function, lower in sides if function]

    @property
    def target(self) -> float:
        return self.optimum + ACCURACY * (abs(self.optimum) or 1.0)

    def is_solved(self, x: np.ndarray) -> bool:
        return bool(
            self.fun(x) <= self.target
            and (self.below is None or np.max(self.below(x)) <= FEASIBLE)
            and (self.equal is None or np.max(np.abs(self.equal(x))) <= FEASIBLE)
        )
