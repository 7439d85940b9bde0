"""Chooses the evaluator that suits the user's function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gradswarm.problem.calls import Flattened, PointCall
from gradswarm.problem.evaluator import Evaluator, Objective
from gradswarm.problem.layout import Layout
from gradswarm.problem.pointwise import Pointwise
from gradswarm.problem.vectorized import Vectorized

DIFFERENCES = ("2-point", "3-point", "cs")  # SciPy's names; the engine chooses the scheme for itself
FRAMEWORKS = ("jax", "torch")
JAC_WORDS = (False, True, *DIFFERENCES, *FRAMEWORKS)


def check_objective(objective: Objective, layout: Layout, workers: Any) -> None:
    jac = objective.jac
    serial = workers is None or workers == 1
    if not callable(objective.fun):
        raise TypeError(f"fun must be callable, but it is {objective.fun!r:.200}")
    if not (callable(jac) or jac is None or (isinstance(jac, int | np.bool_ | str) and jac in JAC_WORDS)):
        raise ValueError(f"jac is {jac!r:.200}: give a function, True, None, 'jax' or 'torch'")
    if is_automatic(objective, layout) and (objective.vectorized or not serial):
        name = "vectorized" if objective.vectorized else "workers"
        raise ValueError(f"leave out {name}: a {layout.framework} function of one point is batched automatically")
    if objective.vectorized and not (serial and layout.flat):
        raise ValueError("vectorized=True needs workers=1, and x0 as a one-dimensional NumPy array")


def make_evaluator(objective: Objective, layout: Layout, workers: Any = 1) -> Evaluator:
    check_objective(objective, layout, workers)
    if is_automatic(objective, layout):
        return automatic(objective, layout)
    fun, derivatives = flat_functions(objective, layout)
    if objective.vectorized:
        return Vectorized(fun, derivatives, objective.residuals)
    call = PointCall(fun, derivatives, objective.residuals)
    if workers is None or workers == 1:
        return Pointwise(call)
    from gradswarm.problem.workers import spread

    return spread(call, workers)


def is_automatic(objective: Objective, layout: Layout) -> bool:
    """Whether JAX or torch is to find the derivatives."""
    return layout.framework is not None and (objective.jac is None or objective.jac in FRAMEWORKS)


def automatic(objective: Objective, layout: Any) -> Any:
    if layout.framework == "jax":
        from gradswarm.problem.jax_backend import JaxEvaluator

        return JaxEvaluator(objective, layout)
    from gradswarm.problem.torch_backend import TorchEvaluator

    return TorchEvaluator(objective, layout)


def flatten(function: Callable[..., Any], args: tuple[Any, ...], layout: Layout, returns: str) -> Callable[[Any], Any]:
    """`returns` is "outputs", "derivatives" or "both"."""
    return function if layout.flat and not args else Flattened(function, args, layout, returns).__call__


def flat_functions(objective: Objective, layout: Layout) -> tuple[Callable[[Any], Any], Callable[[Any], Any] | bool]:
    jac = objective.jac
    joint = bool(objective.jac == 1)
    args = objective.args
    fun = flatten(objective.fun, args, layout, "both" if joint else "outputs")
    return fun, flatten(jac, args, layout, "derivatives") if callable(jac) else joint
