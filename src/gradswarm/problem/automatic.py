"""What the JAX and torch back ends share: trees of arrays, and batches that fall back to single points."""

import contextlib
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.problem.calls import FUN
from gradswarm.problem.evaluator import Answer, Evaluator, Objective
from gradswarm.problem.failures import FailedError
from gradswarm.problem.layout import Layout

# Rough costs in microseconds. They only set the number of lanes, which timings would make differ from run to run.
PER_ELEMENT = 0.002  # of each array that the function computes, derivatives included
PER_POINT = 1.0
PER_VARIABLE = 0.03  # in the engine
USEFUL_LANES = 32  # beyond about this many, more lanes hardly shorten a typical search
ACCELERATOR_LANES = 256
VALUES_PER_LANE = 8  # in one batch without derivatives, which takes that much less memory
MOST_ELEMENTS = 2**28  # computed for one batch on an accelerator, to fit its memory

Answered = tuple[NDArray[Any], bool]
"""A row for each point, and whether the framework saw the outputs depend on x.

A row has the m outputs, then any Jacobian, flat: one array, because each one fetched from a device has its own cost.
"""


def lanes_for(overhead: float, elements: int, variables: int, accelerator: bool) -> int:
    """For a function whose every call costs `overhead` microseconds, and which computes `elements` for each point.

    With L lanes a search takes about 1 + USEFUL_LANES / L times its fewest batches. This minimises their total time.
    """
    if accelerator:
        best = min(ACCELERATOR_LANES, MOST_ELEMENTS / (elements + 1000 * variables))
    else:
        best = math.sqrt(USEFUL_LANES * overhead / (PER_POINT + PER_VARIABLE * variables + PER_ELEMENT * elements))
    return 2 ** max(0, round(math.log2(best)))


def check_count(returned: int, outputs: int) -> None:
    if returned != outputs:
        wanted = "one number" if outputs == 1 else f"{outputs} numbers"
        raise ValueError(f"fun must return {wanted}, but it returned {returned}")


class TreeLayout(Layout):
    """x0 as a framework's tree of arrays, each with its own precision."""

    xp: Any  # the framework's counterpart of NumPy
    detachers: str  # what hides a dependence on x from it

    def __init__(self, x0: Any, structure: Any, dtypes: list[Any], native: list[bool]) -> None:
        self.structure = structure
        self.dtypes = dtypes
        self._native = native
        self.flat = False
        self.nested = structure.num_nodes > 1
        self.keyed = isinstance(x0, Mapping)
        self._measure(x0)

    @abstractmethod
    def unravel(self, x: Any) -> Any:
        """A flat array of the framework's as the user's function takes it, differentiably."""

    @abstractmethod
    def vector(self, returned: Any, like: Any) -> Any:
        """An array or a number as a flat array of the framework's. If it was not one, it takes `like`'s precision."""

    @abstractmethod
    def follows(self, fun: Callable[[Any], Any]) -> bool:
        """Whether the framework can differentiate a function of x. One that leaves it for NumPy or `math` it cannot."""

    @abstractmethod
    def _leaf(self, values: NDArray[Any], index: int) -> Any:
        """A new array of the framework's, with the precision and device of this leaf of x0."""

    @abstractmethod
    def _round(self, values: Floats, dtype: Any) -> Floats: ...

    def joined(self, returned: Any, like: Any, demand: str = FUN) -> Any:
        """What a function returned, which may be a list of arrays and numbers, as one vector."""
        if isinstance(returned, list | tuple):
            return self.xp.concatenate([like[:0], *(self.joined(part, like, demand) for part in returned)])
        if isinstance(returned, str | None) or "complex" in str(getattr(returned, "dtype", type(returned))):
            raise TypeError(f"{demand} real numbers, not {returned!r:.200}")
        return self.vector(returned, like)

    def detached(self) -> ValueError:
        return ValueError(
            f"fun's value is detached from x, so {self.framework} finds no gradient. Look for {self.detachers}, "
            "or pass jac='2-point' to use finite differences"
        )

    def leaves(self, tree: Any) -> list[Any]:
        return self.structure.flatten_up_to(tree) if self.nested else [tree]

    def _parts(self, x: Floats) -> Iterable[tuple[int, Floats]]:
        return enumerate(x[part].reshape(shape) for part, shape in zip(self.slices, self.shapes, strict=True))

    def argument(self, x: Floats) -> Any:
        return self.structure.unflatten([self._leaf(values, index) for index, values in self._parts(x)])

    def restore(self, x: Floats) -> Any:
        parts = self._parts(self.rounded(x))
        return self.structure.unflatten([self._leaf(part, i) if self._native[i] else part[()] for i, part in parts])

    def rounded(self, x: Floats) -> Floats:
        parts = zip(self.slices, self.dtypes, strict=True)
        with np.errstate(over="ignore"):
            return np.concatenate([self._round(x[..., part], dtype) for part, dtype in parts], axis=-1)


class Automatic(Evaluator):
    """Evaluates many points at once where that gives what single calls would, and otherwise one at a time."""

    gradients = Gradients.JOINT

    def __init__(self, objective: Objective, layout: Any, dtype: Any) -> None:
        self.objective = objective
        self.layout = layout
        self.dtype = dtype  # of the points handed to the framework
        self._attached = False
        self._plateau: NDArray[Any] | None = None

    @property
    def batch_size(self) -> int:
        return self.lanes or 1

    @abstractmethod
    def _together(self, points: NDArray[Any], derivatives: bool, lanes: int) -> Answered | None:
        """Answers the first few points, or all. None says that they must be evaluated one by one."""

    @abstractmethod
    def _alone(self, point: NDArray[Any], derivatives: bool) -> Answered: ...

    def _outputs(self, x: Any) -> Any:
        return self.layout.joined(self.objective.fun(self.layout.unravel(x), *self.objective.args), x)

    def bind(self, batch: Batch) -> Answer:
        outputs = batch.outputs
        leading = batch.tally["leading"].data
        lanes, m, n = batch.jacobians.shape
        jacobians = batch.jacobians.reshape(lanes, m * n)
        singly = 0  # rows still to go of a batch that could not be trusted

        def answer(first: int, count: int) -> int:
            nonlocal singly
            wanted = leading[0] - first
            derivatives = wanted > 0
            last = min(count, first + lanes * (1 if derivatives else VALUES_PER_LANE))  # spare places take values
            points = _cast(batch.points[first:last], self.dtype)
            answered = self._together(points, derivatives, lanes) if self.batched and not singly else None
            if answered is None:
                singly = (singly or len(points)) - 1
                answered = self._alone(points[0], derivatives)
            rows, attached = answered
            check_count(rows.shape[1] // (1 + n * derivatives), m)
            outputs[first : first + len(rows)] = rows[:, :m]
            if derivatives:
                wanted = min(wanted, len(rows))
                jacobians[first : first + wanted] = rows[:wanted, m:]
                self._note(rows[:, :m], attached)
            return first + len(rows)

        return answer

    def fill_values(self, points: Floats, outputs: Floats) -> bool:
        """Returns whether batches gave them all."""
        done = 0
        while self.batched and done < len(points):
            some = _cast(points[done : done + self.batch_size], self.dtype)
            answered = self._together(some, False, self.batch_size)
            if answered is None or answered[0].shape[1] != outputs.shape[1]:
                break
            rows = answered[0]
            outputs[done : done + len(rows)] = rows
            done += len(rows)
        return done == len(points)

    def jacobian_at(self, point: Floats) -> Floats:
        """(m, n)."""
        points = _cast(point[None], self.dtype)
        answered = self._together(points, True, 1) if self.batched else None
        row = (answered or self._alone(points[0], True))[0][0]
        return row[len(row) // (1 + len(point)) :].reshape(-1, len(point)).astype(float)

    def check_attached(self, points: Floats) -> None:
        for point in _cast(points, self.dtype):
            with contextlib.suppress(FailedError):
                rows, attached = self._alone(point, True)
                self._note(rows[:, :1], attached)

    def _note(self, outputs: NDArray[Any], attached: bool) -> None:
        """A fixed penalty has no gradient, rightly. A value that changes and has never had one is detached."""
        self._attached |= attached
        if self._attached:
            return
        for row in outputs[np.isfinite(outputs).all(1)]:
            if self._plateau is not None and (row != self._plateau).any():
                raise self.layout.detached()
            self._plateau = row


@np.errstate(over="ignore")  # a search that runs off to infinity says so itself
def _cast(points: Floats, dtype: Any) -> NDArray[Any]:
    return points.astype(dtype)
