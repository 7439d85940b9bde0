"""The objective and the constraints as one function. Workers import this module, so it needs nothing but NumPy."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradswarm.problem.calls import shaped, split_pair
from gradswarm.problem.constraints.rows import Rows

Floats = NDArray[np.float64]


class Part(NamedTuple):
    """One of the user's functions, taking a flat point, or a column for each point."""

    fun: Callable[[Any], Any]
    jac: Any  # a function, a matrix, True if `fun` returns it too, or None
    place: slice  # of its values among all
    fun_demand: str  # these begin error messages
    jac_demand: str
    first: Any = None  # what it returned at the start, when its values were counted, if that is known


class Stack:
    """Calls each part in turn at a point, so that they may share one cached simulation. Outputs of no part are NaN."""

    def __init__(self, parts: Sequence[Part], rows: Rows, start: Floats, single: bool, vectorized: bool) -> None:
        self.parts = parts
        self.rows = rows
        self.start = b"" if vectorized else start.tobytes()
        self.single = single
        self.limit, self.sign = (side[:, None] if vectorized else side for side in (rows.limit, rows.sign))
        self.blank = np.full(rows.slices[-1].stop, np.nan)

    def rows_held(self) -> NDArray[np.bool_]:
        held = np.zeros(len(self.blank), bool)
        for part in self.parts:
            held[part.place] = True
        return held[self.rows.source]

    def outputs(self, x: Floats) -> Floats:
        return self._evaluate(x)[0]

    def outputs_and_jacobian(self, x: Floats) -> tuple[Floats, Floats]:
        outputs, gradient = self._evaluate(x)
        return outputs, self.jacobian(x, gradient)

    def _evaluate(self, x: Floats) -> tuple[Floats, Any]:
        points = x.shape[1:]
        gradient = None
        single = self.single
        values = np.full((len(self.blank), *points), np.nan) if points else self.blank.copy()
        at_start = not points and x.tobytes() == self.start
        if at_start:  # only once, since a noisy function gives another value each time
            self.start = b""
        for fun, jac, place, demand, _, first in self.parts:
            returned = first if at_start and first is not None else fun(x.copy())
            if jac is True:
                returned, gradient = split_pair(returned)
            if isinstance(returned, float) and not points and place.stop - place.start == 1:
                values[place.start] = returned
            else:
                values[place] = returned = shaped(returned, (place.stop - place.start, *points), demand)
                single |= returned.dtype.char == "f"
        outputs = values[self.rows.source]
        outputs -= self.limit
        outputs *= self.sign
        if single:  # the engine reads the precision off the outputs, and must suit the coarsest part
            with np.errstate(over="ignore"):
                outputs = outputs.astype(np.float32)
        return outputs, gradient

    def jacobian(self, x: Floats, gradient: Any = None) -> Floats:
        """The rows of a part with no derivatives are 0."""
        derivatives = np.zeros((len(self.blank), *x.shape))
        for _, jac, place, _, demand, _ in self.parts:
            if isinstance(jac, np.ndarray):
                derivatives[place] = jac if x.ndim == 1 else jac[..., None]
            elif jac is not None:
                returned = gradient if jac is True else jac(x.copy())
                derivatives[place] = shaped(returned, (place.stop - place.start, *x.shape), demand)
        return derivatives[self.rows.source] * self.sign[:, None]
