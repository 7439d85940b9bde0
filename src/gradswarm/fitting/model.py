"""Evaluates the user's function at many points, in the quickest way that is known to give the right answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import DOUBLE, Gradients
from gradswarm.fitting.budget import Budget
from gradswarm.problem.backends import is_automatic, make_evaluator
from gradswarm.problem.evaluator import Answer, Evaluator, Objective
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.calls import Guarded

CHUNK_NUMBERS = 12_000  # a broadcast call returns about this many, so that NumPy's temporaries stay in the cache
CHUNK_SECONDS = 0.01  # the longest that calls run on without a look at the limits
QUICK_SECONDS = 1e-4  # a model that is quicker than this holds no solver that could run on for ever
SLOWDOWN = 20.0  # a call is abandoned once it has taken this many times the first
SLOW_SECONDS = 0.1  # and this long


@dataclass(frozen=True)
class Model:
    """`function` maps a point to m outputs: a curve, or for `least_squares` the residuals themselves."""

    function: Callable[[Any], Any]
    jac: Callable[[Any], Any] | str | None
    layout: Layout
    budget: Budget
    shape: tuple[int, ...] = ()  # of the outputs
    workers: Any = 1
    broadcasts: bool = False  # parameters of shape (count, 1) give outputs of shape (count, m)
    precision: float = DOUBLE
    seconds: float = 0.0  # for one call
    first: tuple[Floats, Floats] | None = None  # the first point that it accepted, and the outputs there

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def automatic(self) -> bool:
        return is_automatic(Objective(self.function, self.jac), self.layout)

    @property
    def serial(self) -> bool:
        return self.workers is None or self.workers == 1

    def at(self, point: Floats) -> Any:
        """One plain call, whose exceptions pass through."""
        return self.function(point.copy() if self.layout.framework is None else self.layout.argument(point))

    def evaluate(self, points: Floats) -> Floats:
        """Outside the engine, but within the budget."""
        self.budget.check(len(points))
        outputs = np.empty((len(points), self.size))
        fill, chunk = self.filler()
        for first in range(0, len(points), chunk):
            self.budget.spend(min(chunk, len(points) - first))
            fill(points[first : first + chunk], outputs[first : first + chunk])
        return outputs

    def _guarded(self, function: Callable[[Any], Any]) -> Guarded:
        watched = self.seconds > QUICK_SECONDS and not self.broadcasts and self.layout.framework is None
        seconds = max(SLOWDOWN * self.seconds, SLOW_SECONDS) if watched else None
        return Guarded(function, (self.size,), seconds=seconds, on_abandon=self.budget.abandon)

    def filler(self) -> tuple[Callable[[Floats, Floats], None], int]:
        """A function that writes the outputs of some points, and how many to give it at once."""
        function = self.function
        size = self.size
        guarded = self._guarded(function if self.layout.framework is None else self.at)
        columns = (len(self.layout.x0), -1, *(1,) * len(self.shape))

        def one_by_one(points: Floats, outputs: Floats) -> None:
            for row, point in enumerate(points.copy()):
                outputs[row] = guarded(point)

        def all_at_once(points: Floats, outputs: Floats) -> None:
            try:
                returned = function(points.T.copy().reshape(columns))
            except Exception:  # the single calls will tell whether it is a fault
                returned = None
            if isinstance(returned, np.ndarray) and returned.size == outputs.size and returned.dtype.kind == "f":
                # Residuals that were listed one by one come back as (m, count, 1).
                listed = returned.ndim == 3 and len(self.shape) == 1
                outputs[:] = (
                    returned.reshape(size, -1).T if listed else np.ma.filled(returned, np.nan).reshape(-1, size)
                )
            else:
                one_by_one(points, outputs)

        if self.broadcasts and size <= CHUNK_NUMBERS // 2:
            return all_at_once, CHUNK_NUMBERS // size
        return one_by_one, max(1, int(CHUNK_SECONDS / max(self.seconds, 1e-5)))

    def evaluator(self, polishing: bool) -> Evaluator:
        """Differences of a model that broadcasts are quicker than a call of `jac` for each point."""
        if self.automatic:
            return make_evaluator(Objective(self.function, self.jac, residuals=True), self.layout, self.workers)
        jac = self.jac if callable(self.jac) and (polishing or not self.broadcasts) else None
        if jac is None and self.serial:
            return _Serial(self)
        jac = jac and Guarded(jac, (self.size, len(self.layout.x0)), "jac")
        objective = Objective(_Quiet(self._guarded(self.function)), jac, residuals=True)
        return make_evaluator(objective, self.layout, self.workers)

    def calling(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> "Model":
        """The same model on other samples."""
        return replace(self, function=function, shape=shape, jac=None if callable(self.jac) else self.jac)


@dataclass(frozen=True)
class _Quiet:
    """A worker does not share this process's handling of overflow."""

    function: Callable[[Any], Any]

    def __call__(self, point: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.function(point)


class _Serial(Evaluator):
    gradients = Gradients.DIFFERENCES

    def __init__(self, model: Model) -> None:
        self.fill, self.chunk = model.filler()

    def bind(self, batch: Batch) -> Answer:
        fill = self.fill
        chunk = self.chunk
        points = batch.points
        outputs = batch.outputs

        def answer(first: int, count: int) -> int:
            end = min(first + chunk, count)
            fill(points[first:end], outputs[first:end])
            return end

        return answer
