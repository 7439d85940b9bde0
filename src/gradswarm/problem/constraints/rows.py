"""How the values of the user's functions become the engine's outputs: objective, equalities, then those held <= 0."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Each step solves a dense quadratic programme, whose time grows with the cube of the variables.
MOST_VARIABLES = 2_000
MOST_DERIVATIVES = 4_000_000  # variables times constraints


class Constraint(NamedTuple):
    """lower <= fun(x, *args) <= upper"""

    name: str
    fun: Any  # None if the objective returns its values too
    jac: Any  # a function, or None
    args: tuple[Any, ...]
    lower: Any
    upper: Any
    matrix: Any = None  # if it is linear; `fun` then takes the flat x

    @property
    def limits(self) -> int:
        """The pairs of limits written out. One pair may stand for many."""
        return max(np.size(self.lower), np.size(self.upper))


def check_size(variables: int, constraints: int) -> None:
    if variables > MOST_VARIABLES:
        raise ValueError(f"with constraints the most variables is {MOST_VARIABLES:,}, but there are {variables:,}")
    if variables * constraints > MOST_DERIVATIVES:
        raise ValueError(
            f"with {variables:,} variables the most constraints is {MOST_DERIVATIVES // variables:,}, "
            f"but there are {constraints:,}"
        )


class Rows:
    """With the objective's value and each constraint's laid end to end, outputs = (values[source] - limit) * sign."""

    def __init__(self, constraints: Sequence[Constraint], sizes: Sequence[int]) -> None:
        self.names = [constraint.name for constraint in constraints]
        self.slices = [slice(*ends) for ends in itertools.pairwise(itertools.accumulate([0, 1, *sizes]))]
        lower, upper = np.hstack([[[-np.inf], [np.inf]], *map(_limits, constraints, sizes)])
        equal = lower == upper
        kinds = equal, ~equal & (lower > -np.inf), ~equal & (upper < np.inf)
        self.source = np.concatenate([[0], *map(np.flatnonzero, kinds)])
        self.limit = np.concatenate([[0.0], upper[equal], lower[kinds[1]], upper[kinds[2]]])
        self.sign = np.repeat([1.0, 1.0, -1.0, 1.0], [1, *(int(kind.sum()) for kind in kinds)])
        self.outputs = len(self.source)
        self.equalities = int(np.count_nonzero(equal))

    def describe(self, row: int, output: float) -> str:
        """Names a broken constraint as the user wrote it."""
        source = self.source[row]
        limit = self.limit[row]
        sign = self.sign[row]
        name, part = next(pair for pair in zip(self.names, self.slices[1:], strict=True) if source < pair[1].stop)
        name = name if part.stop - part.start == 1 else f"entry {source - part.start} of {name}"
        relation = "equal" if row <= self.equalities else "be at least" if sign < 0 else "be at most"
        return f"{name}, which must {relation} {limit:.9g} and misses by {abs(output):.3g}"


def _limits(constraint: Constraint, size: int) -> NDArray[np.float64]:
    name = constraint.name
    sides = (constraint.lower, constraint.upper)
    try:
        lower, upper = (np.broadcast_to(np.asarray(side, float).ravel(), size) for side in sides)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} has {size} values, but its limits are {sides[0]!r:.200} and {sides[1]!r:.200}"
        ) from None
    for i in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        cause = "the lower limit must come first" if lower[i] > upper[i] else "write -inf or inf for no limit"
        raise ValueError(f"entry {i} of {name} has the limits ({lower[i]}, {upper[i]}): {cause}")
    return np.array([lower, upper])
