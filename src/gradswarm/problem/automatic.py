"""What the JAX and torch back ends share: trees of arrays, and batches of a few fixed sizes."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.engine.protocol.exchange import Batch
from gradswarm.engine.protocol.requests import Gradients
from gradswarm.problem.evaluator import Answer, Evaluator
from gradswarm.problem.layout import Layout

# Rough costs in microseconds. They only set the number of lanes, which timings would make differ from run to run.
PER_ELEMENT = 0.002  # of each array that the function computes, derivatives included
PER_POINT = 1.0
PER_VARIABLE = 0.03  # in the engine
USEFUL_LANES = 32  # beyond about this many, more lanes hardly shorten a typical search
ACCELERATOR_LANES = 256
MOST_ELEMENTS = 2**28  # computed for one batch on an accelerator, to fit its memory

Kernel = Callable[[], NDArray[Any]]
"""Evaluates the array of points that it was made for. Each row returned has the m outputs, then any Jacobian, flat.

They come as one array because each one fetched from a device has its own cost.
"""


def detached(framework: str, causes: str) -> ValueError:
    return ValueError(
        f"fun's value is detached from x, so {framework} finds no gradient. Look for {causes}, "
        "or pass jac='2-point' to use finite differences"
    )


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

    def __init__(self, x0: Any, structure: Any, dtypes: list[Any], native: list[bool], keyed: bool) -> None:
        self.structure = structure
        self.dtypes = dtypes
        self._native = native
        self.flat = False
        self.nested = structure.num_nodes > 1
        self.keyed = keyed
        self._measure(x0)

    @abstractmethod
    def _leaf(self, values: NDArray[Any], index: int) -> Any:
        """A new array of the framework's, with the precision and device of this leaf of x0."""

    @abstractmethod
    def _round(self, values: Floats, dtype: Any) -> Floats: ...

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
    """Pads each batch to a size for which there is a kernel. Spare rows hold points that were evaluated before."""

    gradients = Gradients.JOINT
    batched = True
    dtype: Any  # of the points handed to a kernel

    @abstractmethod
    def _sizes(self, most: int, lanes: int) -> list[int]:
        """The sizes to make kernels for, in rising order, when a batch may have up to `most` rows."""

    @abstractmethod
    def _kernel(self, points: NDArray[Any], outputs: int, derivatives: bool) -> Kernel: ...

    def bind(self, batch: Batch) -> Answer:
        points = batch.points
        outputs = batch.outputs
        leading = batch.tally["leading"].data
        lanes, m, n = batch.jacobians.shape
        jacobians = batch.jacobians.reshape(lanes, m * n)
        kernels = dict[tuple[int, bool], tuple[NDArray[Any], Kernel]]()
        value_sizes = self._sizes(len(points), lanes)
        gradient_sizes = self._sizes(min(lanes, len(points)), lanes)
        value_size = _size_by_rows(value_sizes, len(points))
        gradient_size = _size_by_rows(gradient_sizes, lanes)

        def answer(first: int, count: int) -> int:
            wanted = leading[0] - first
            key = (gradient_size[wanted], True) if wanted > 0 else (value_size[count - first], False)
            if key not in kernels:
                staged = np.tile(points[first].astype(self.dtype), (key[0], 1))
                kernels[key] = staged, self._kernel(staged, m, key[1])
            staged, kernel = kernels[key]
            rows = min(key[0], count - first)  # rows that want only a value ride along in the spare places
            _stage(staged[:rows], points[first : first + rows])
            returned = kernel()
            wanted = min(wanted, rows)
            outputs[first : first + rows] = returned[:rows, :m]
            if wanted > 0:
                jacobians[first : first + wanted] = returned[:wanted, m:]
            return first + rows

        return answer


@np.errstate(over="ignore")  # a search that runs off to infinity says so itself
def _stage(staged: NDArray[Any], points: Floats) -> None:
    staged[...] = points


def _size_by_rows(sizes: list[int], most: int) -> list[int]:
    """For each number of rows, the smallest size that holds them all, or else the largest."""
    return np.array(sizes)[np.minimum(np.searchsorted(sizes, np.arange(most + 1)), len(sizes) - 1)].tolist()
