"""Evaluates the user's function at many points, in the quickest way that is known to give the right answer."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import DOUBLE, Gradients
from gradswarm.problem.automatic import Automatic
from gradswarm.problem.backends import automatic, check_objective, is_automatic, make_evaluator
from gradswarm.problem.calls import real_array
from gradswarm.problem.evaluator import Answer, Evaluator, Objective
from gradswarm.problem.layout import Layout
from gradswarm.problem.models.calls import NO_SOLUTION, OUT_OF_RANGE, Guarded, Log, Quiet
from gradswarm.problem.models.watchdog import TooSlow, call_within

CHUNK_NUMBERS = 12_000  # a broadcast call returns about this many, so that NumPy's temporaries stay in the cache
CHUNK_SECONDS = 0.01  # the longest that calls run on without a look at the limits
QUICK_SECONDS = 1e-4  # a model that is quicker than this holds no solver that could run on for ever
NO_JAC = "2-point"  # a `jac` of None would let JAX or torch find the derivatives


class Traced:
    """The automatic evaluators of a fit's functions, since each takes a trace to make. A pickled copy has none."""

    def __init__(self) -> None:
        self.evaluators: dict[tuple[int, int], Automatic] = {}  # by the function and layout, which each keeps alive

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Traced, ()


@dataclass(frozen=True)
class Model:
    """`function` maps a point to m outputs: a curve, or for `least_squares` the residuals themselves."""

    function: Callable[[Any], Any]
    jac: Callable[[Any], Any] | str | None
    layout: Layout
    shape: tuple[int, ...] = ()  # of the outputs
    workers: Any = 1
    broadcasts: bool = False  # parameters of shape (count, 1) give outputs of shape (count, m)
    precision: float = DOUBLE
    exactness: float | None = (
        None  # of its arithmetic, while `precision` is only a first estimate; 0 once that is final
    )
    seconds: float = 0.0  # for one call
    first: tuple[Floats, Floats] | None = None  # the first point that it accepted, and the outputs there
    log: Log = field(default_factory=Log)
    traced: Traced = field(default_factory=Traced)

    @functools.cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def _as_columns(self) -> tuple[Any, ...]:
        return (..., *(None,) * len(self.shape))

    @property
    def automatic(self) -> bool:
        return is_automatic(Objective(self.function, self.jac), self.layout)

    @property
    def has_derivatives(self) -> bool:
        return self.automatic or callable(self.jac)

    @property
    def serial(self) -> bool:
        return self.workers is None or self.workers == 1

    def at(self, point: Floats) -> Any:
        """One plain call, whose exceptions pass through."""
        return self.function(point.copy() if self.layout.framework is None else self.layout.argument(point))

    @property
    def _identity(self) -> tuple[int, int]:
        return id(self.function), id(self.layout)

    def trace(self) -> Automatic:
        """From now on values come in its batches too. That does not pay for a function of only a few calls."""
        evaluators = self.traced.evaluators
        if self._identity not in evaluators:
            objective = Objective(self.function, residuals=True)
            check_objective(objective, self.layout, self.workers)
            evaluators[self._identity] = automatic(objective, self.layout)
        return evaluators[self._identity]

    def jacobian_at(self, point: Floats) -> Floats:
        jac: Any = self.trace().jacobian_at if self.automatic else self.jac
        guarded = Guarded(jac, (self.size, len(point)), "jac")
        try:
            returned = jac(point.copy())
        except OUT_OF_RANGE:
            returned = np.nan
        return guarded.conform(returned)

    @functools.cached_property
    def watched(self) -> bool:
        return self.seconds > QUICK_SECONDS and not self.broadcasts and self.layout.framework is None

    def _guarded(self, function: Callable[[Any], Any]) -> Guarded:
        return Guarded(function, (self.size,), watched=self.watched, log=self.log)

    def fill_together(self, points: Floats, outputs: Floats) -> bool:
        """One call with a column for each parameter. Returns whether the model took it."""
        function = getattr(self.function, "bare", self.function)
        try:
            columns = self.layout.columns(points.T.copy()[self._as_columns])
            returned = call_within(1.0 + self.log.allowance, function, columns) if self.watched else function(columns)
        except (Exception, TooSlow):  # single calls will tell whether it is a fault
            return False
        if hasattr(returned, "new_tensor") and returned.is_floating_point():
            returned = real_array(returned, "the model must return")
        if not (isinstance(returned, np.ndarray) and returned.size == outputs.size and returned.dtype.kind == "f"):
            return False
        listed = returned.ndim == 3 and len(self.shape) == 1  # residuals listed one by one come back as (m, count, 1)
        returned = returned if type(returned) is np.ndarray else np.ma.filled(returned, np.nan)
        outputs[:] = returned.reshape(-1, len(points)).T if listed else returned.reshape(outputs.shape)
        return True

    def filler(self) -> tuple[Callable[[Floats, Floats], None], int]:
        """A function that writes the outputs of some points, and how many to give it at once."""
        guarded = self._guarded(self.function if self.layout.framework is None else self.at)
        together = self.broadcasts and self.size <= CHUNK_NUMBERS // 2
        traced = self.traced.evaluators.get(self._identity)

        def fill(points: Floats, outputs: Floats) -> None:
            if together and self.fill_together(points, outputs):
                return
            if traced is not None and traced.fill_values(points, outputs):
                return
            for row, point in enumerate(points.copy()):
                outputs[row] = guarded(point)

        if together:
            return fill, CHUNK_NUMBERS // self.size
        if traced is not None and traced.batched:
            return fill, traced.batch_size
        return fill, max(1, int(CHUNK_SECONDS / max(self.seconds, 1e-5)))

    def evaluator(self, polishing: bool) -> Evaluator:
        """Differences of a model that broadcasts are quicker than its derivatives, given or automatic."""
        derived = polishing or not self.broadcasts
        if self.automatic and (derived or self.precision > DOUBLE):  # differences of rough values miss faint signals
            return _Excusing(self.trace(), self._guarded(self.at))
        jac = self.jac if callable(self.jac) and derived else None
        if jac is None and self.serial:
            return _Serial(self)
        jac = jac and Guarded(jac, (self.size, len(self.layout.x0)), "jac")
        objective = Objective(Quiet(self._guarded(self.function)), jac, residuals=True)
        return make_evaluator(objective, self.layout, self.workers)

    def calling(self, function: Callable[[Any], Any], shape: tuple[int, ...]) -> "Model":
        """The same model on other samples, or with other parameters."""
        return replace(self, function=function, shape=shape, jac=None if callable(self.jac) else self.jac)


class _Serial(Evaluator):
    gradients = Gradients.DIFFERENCES

    def __init__(self, model: Model) -> None:
        self.fill, self.chunk = model.filler()

    def bind(self, batch: Batch) -> Answer:
        def answer(first: int, count: int) -> int:
            end = min(first + self.chunk, count)
            self.fill(batch.points[first:end], batch.outputs[first:end])
            return end

        return answer


class _Excusing(Evaluator):
    """With automatic derivatives, an error costs its point if a plain call raises there too. Others pass through."""

    def __init__(self, evaluator: Evaluator, plain: Guarded) -> None:
        self._evaluator = evaluator
        self._plain = plain
        self.gradients = evaluator.gradients
        self.batched = evaluator.batched

    def bind(self, batch: Batch) -> Answer:
        with_derivatives = self._evaluator.bind(batch)
        log = self._plain.log

        def answer(first: int, count: int) -> int:
            try:
                return with_derivatives(first, count)
            except (*OUT_OF_RANGE, *NO_SOLUTION):
                before = log.raised
                batch.outputs[first] = self._plain(batch.points[first])
                if log.raised == before:
                    raise
                return first + 1

        return answer
