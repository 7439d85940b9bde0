"""Counts what a solver spends on a problem, and ends the run at the optimum or the budget."""

import itertools
import time
import warnings
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .problems.base import Problem, Value, ValueAndGradient

BUDGET = 50_000  # a value costs 1, and a value with its gradient 2


class Run(NamedTuple):
    solved: bool
    cost: int
    seconds: float


class Finished(BaseException):
    """Raised through the solver. It is no `Exception`, so that no solver catches it."""


class Meter:
    """The objective as a solver sees it, for one run. Only the meter knows the optimum."""

    def __init__(
        self,
        problem: Problem,
        value: Value | None,
        value_and_gradient: ValueAndGradient | None,
        budget: float = BUDGET,
        target: float | None = None,
    ) -> None:
        self.lower, self.upper, self.bounds = problem.lower, problem.upper, problem.bounds
        self.has_gradient = value_and_gradient is not None
        self.budget, self.cost, self.solved = budget, 0, False
        self._value, self._both, self._start = value, value_and_gradient, problem.start
        self._target = problem.target if target is None else target
        self._just_valued: deque[bytes] = deque(maxlen=64)

    def _charge(self, cost: int, value: float) -> None:
        self.cost += cost
        if value <= self._target or self.cost >= self.budget:
            self.solved = bool(value <= self._target)
            raise Finished

    def value(self, x: np.ndarray) -> float:
        value = self._value(x)
        self._just_valued.append(x.tobytes())
        self._charge(1, value)
        return value

    def values(self, columns: np.ndarray) -> np.ndarray:
        """A batch shaped (d, S), as under SciPy's `vectorized=True`. Only for NumPy formulas."""
        values = self._value(columns.T)
        self._charge(values.size, np.fmin.reduce(values))
        return values

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._both(x)
        self._charge(2, value)
        return value, gradient

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """Costs 1 at a point whose value has just been paid for, and 2 elsewhere."""
        value, gradient = self._both(x)
        self._charge(1 if x.tobytes() in self._just_valued else 2, value)
        return gradient

    def run(self, solver: Callable[["Meter", np.ndarray, int], object], seed: int) -> Run:
        """Starts the solver again from a new random point whenever it stops by itself."""
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            try:
                for attempt in itertools.count(1 + 100_000 * seed):
                    solver(self, self._start(attempt), attempt)
            except Finished:
                pass
        return Run(self.solved, self.cost, time.process_time() - began)
