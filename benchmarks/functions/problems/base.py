"""What a test problem is, and the ways to make one whose optimum is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Given numpy, jax.numpy or torch, a formula returns a function of points shaped (..., d).
Formula = Callable[[ModuleType], Callable[[Any], Any]]
Value = Callable[[np.ndarray], float]
ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]


def jax_numpy() -> ModuleType:
    """`jax.numpy`, in double precision for the whole process."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # a hand-over between threads outlasts these formulas
    return jax.numpy


def compile_with_jax(formula: Formula, example: np.ndarray) -> tuple[Value, ValueAndGradient]:
    """The formula and its gradient, compiled ahead of time, as functions of NumPy arrays."""
    import jax

    xp = jax_numpy()
    fun = formula(xp)
    alone = jax.jit(fun).lower(example).compile()
    # One output array, because each costs a transfer.
    joined = jax.jit(lambda x: xp.append(*jax.value_and_grad(fun)(x))).lower(example).compile()

    def value(x: np.ndarray) -> float:
        return np.asarray(alone(x)).item()

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        out = np.array(joined(x))
        return out.item(0), out[1:]

    return value, value_and_gradient


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    formula: Formula
    lower: np.ndarray
    upper: np.ndarray
    optimum: float = 0.0
    solution: np.ndarray | None = None  # one point that attains the optimum, where it was planted
    needs_box: bool = False  # the formula is lower, or undefined, outside the box
    by_hand: ValueAndGradient | None = None  # in plain NumPy, where the gradient is short

    @property
    def target(self) -> float:
        """A run is solved when it evaluates a point at or below this."""
        return self.optimum + 1e-6 * max(1.0, abs(self.optimum))

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))

    def start(self, seed: int) -> np.ndarray:
        return np.random.default_rng([seed, 2027]).uniform(self.lower, self.upper)

    @cached_property
    def compiled(self) -> tuple[Value, ValueAndGradient]:
        """The quickest `value(x)` and `value_and_gradient(x)`, for float64 NumPy vectors."""
        return compile_with_jax(self.formula, self.start(0))


def boxed(kind: str, formula: Formula, size: int, lower: ArrayLike, upper: ArrayLike, **facts: Any) -> Problem:
    """A problem named for its kind and its number of variables."""
    return Problem(f"{kind}-{size}", formula, np.full(size, lower, float), np.full(size, upper, float), **facts)


def displaced(
    kind: str,
    centred: Formula,
    size: int,
    reach: float,
    *,
    seed: int,
    rotated: bool = True,
    slope: Callable | None = None,
) -> Problem:
    """A function whose minimum is 0 at the origin, with that minimum moved to a random place and its axes turned."""
    rng = np.random.default_rng([seed, size])
    solution = rng.uniform(-0.7 * reach, 0.7 * reach, size)
    axes = np.linalg.qr(rng.normal(size=(size, size))).Q

    def formula(xp):
        fun, origin, turn = centred(xp), xp.asarray(solution), xp.asarray(axes)
        return (lambda x: fun((x - origin) @ turn)) if rotated else (lambda x: fun(x - origin))

    at_origin = centred(np)

    def by_hand(x):
        z = (x - solution) @ axes if rotated else x - solution
        return at_origin(z), axes @ slope(z) if rotated else slope(z)

    kind += "-rotated" if rotated else "-separable"
    return boxed(kind, formula, size, -reach, reach, solution=solution, by_hand=by_hand if slope else None)


def planted(kind: str, model: Formula, truth: ArrayLike, lower: ArrayLike, upper: ArrayLike, **facts: Any) -> Problem:
    """Least squares against the model's own output at `truth`, so that the optimum is 0."""
    solution = np.asarray(truth, float).ravel()
    observed = model(np)(solution)

    def formula(xp):
        predict, data = model(xp), xp.asarray(observed)
        return lambda x: ((predict(x) - data) ** 2).sum(-1)

    return boxed(kind, formula, solution.size, lower, upper, solution=solution, **facts)


def rows(x, width: int):
    """Points shaped (..., n * width) as (..., n, width)."""
    return x.reshape((*x.shape[:-1], -1, width))


def squared_distances(xp: ModuleType, first: np.ndarray, second: np.ndarray):
    """A function from positions (..., n, width) to the squared length of each listed pair."""
    i, j = xp.asarray(first), xp.asarray(second)
    return lambda positions: ((positions[..., i, :] - positions[..., j, :]) ** 2).sum(-1)
