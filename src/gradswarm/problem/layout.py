"""How the user's variables, which may be a matrix, a dict or a tree of tensors, lie in one flat array.

Worker processes import this module, so it needs nothing but NumPy.
"""

import itertools
import math
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradswarm.problem.calls import JAC, is_failure, real_array, split_pair

Floats = NDArray[np.float64]


class Layout:
    """For a NumPy array, or a dict of arrays and numbers. The JAX and torch back ends extend it to their trees."""

    framework: str | None = None

    def __init__(self, x0: Any) -> None:
        self.keys = list(x0) if isinstance(x0, Mapping) else None
        self._measure(x0 if self.keys is not None or isinstance(x0, Sequence) else np.atleast_1d(x0))
        self.nested = self.keyed = self.keys is not None  # several arrays; and some are known by name, not position
        self.flat = not self.nested and len(self.shapes[0]) == 1

    def _measure(self, x0: Any) -> None:
        try:
            leaves = [real_array(leaf, "x0 must hold") for leaf in self.leaves(x0)]
        except TypeError:
            raise ValueError(
                f"x0 must hold real numbers, as one array or a dict of arrays (only JAX arrays and torch tensors may "
                f"be nested deeper), not {x0!r:.200}"
            ) from None
        self.shapes = [leaf.shape for leaf in leaves]
        edges = [0, *itertools.accumulate(leaf.size for leaf in leaves)]
        self.slices = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
        if not edges[-1]:
            raise ValueError("x0 is empty: there is nothing to vary")
        self.x0: Floats = np.concatenate([leaf.ravel() for leaf in leaves], dtype=float)

    def leaves(self, tree: Any) -> list[Any]:
        """The parts of `tree` that stand where x0 has its arrays."""
        return [tree] if self.keys is None else [tree[key] for key in self.keys]

    def argument(self, x: Floats) -> Any:
        """A flat point as the user's function takes it."""
        parts = [x[part].reshape(shape)[()] for part, shape in zip(self.slices, self.shapes, strict=True)]
        return parts[0] if self.keys is None else dict(zip(self.keys, parts, strict=True))

    def columns(self, x: Floats) -> Any:
        """Many points of a flat x0, with the variables along the first axis, for a function that broadcasts."""
        return x

    def restore(self, x: Floats) -> Any:
        """A copy of a flat point, in the structure of x0."""
        return x.copy() if self.flat else self.argument(x.copy())

    def flatten_derivatives(self, tree: Any) -> Any:
        """Derivatives in the structure of x0, with a leading axis if there are several outputs, as an (m, n) array."""
        if not self.nested or is_failure(tree):
            return tree
        parts = zip(self.leaves(tree), self.shapes, strict=True)
        return np.hstack([real_array(leaf, JAC).reshape(-1, math.prod(shape)) for leaf, shape in parts])

    def rounded(self, x: Floats) -> Floats:
        """Flat points as the function will see them, in the precision of x0."""
        return x

    def narrow(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Bounds that the precision of x0 holds exactly, so that no point is rounded to outside the user's."""
        if self.framework is None:
            return lower, upper
        lower = np.where(self.rounded(lower) == -np.inf, -np.inf, lower)  # too far out for this precision to reach
        upper = np.where(self.rounded(upper) == np.inf, np.inf, upper)
        least = self._round_up(lower)
        most = -self._round_up(-upper)
        pinned = self.rounded(lower)  # where no number of this precision lies between the two
        return np.where(least <= most, least, pinned), np.where(least <= most, most, pinned)

    def _round_up(self, x: Floats) -> Floats:
        result = self.rounded(x)
        nudge = np.maximum(np.abs(np.nan_to_num(x)) * 2.0**-26, 2.0**-150)  # under float32's ulp
        while (short := result < x).any():
            nudge = nudge * np.where(short, 2.0, 1.0)
            result = np.where(short, self.rounded(x + nudge), result)
        return result


class Flattened:
    """A function of the user's, called with a flat array alone. It is a class so that any executor can pickle it."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], layout: Layout, returns: str) -> None:
        self.function = function
        self.args = args
        self.returns = returns
        self.layout = None if layout.flat else layout

    def __call__(self, x: Any) -> Any:
        if self.layout is None:
            return self.function(x, *self.args)
        returned = self.function(self.layout.argument(x), *self.args)
        if self.returns == "both":
            outputs, derivatives = split_pair(returned)
            return outputs, self.layout.flatten_derivatives(derivatives)
        return self.layout.flatten_derivatives(returned) if self.returns == "derivatives" else returned


def as_one_array(x0: Any) -> Any:
    """A number or a list of numbers is one array to a user, though a framework would take it for a tree."""
    first = x0
    while isinstance(first, list | tuple) and first:
        first = first[0]
    return np.atleast_1d(x0) if isinstance(first, numbers.Real) and not (holds(x0, "jax") or holds(x0, "torch")) else x0


def holds(x0: Any, framework: str) -> bool:
    module = sys.modules.get(framework)
    if module is None or isinstance(x0, np.ndarray):
        return False
    if framework == "jax":
        return any(isinstance(leaf, module.Array) for leaf in module.tree.leaves(x0))
    branches = x0.values() if isinstance(x0, Mapping) else x0 if isinstance(x0, list | tuple) else ()
    return isinstance(x0, module.Tensor) or any(holds(branch, framework) for branch in branches)
