"""Chooses the layout and the evaluator that suit the user's function."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gradswarm.problem.calls import PointCall
from gradswarm.problem.evaluator import Evaluator, Objective
from gradswarm.problem.forgiving import Forgiving
from gradswarm.problem.layout import Flattened, Layout, holds
from gradswarm.problem.numba_backend import numba_evaluator
from gradswarm.problem.pointwise import Pointwise
from gradswarm.problem.vectorized import Vectorized
from gradswarm.problem.workers import Spread

DIFFERENCES = ("2-point", "3-point", "cs")  # SciPy's names; the engine chooses the scheme for itself
FRAMEWORKS = ("jax", "torch")
JAC_WORDS = (False, True, *DIFFERENCES, *FRAMEWORKS)


def layout_of(x0: Any, jac: Any = None) -> Layout:
    """Chooses the framework from `jac`, or else from the arrays in `x0`. It imports none that is not in use."""
    named = jac if isinstance(jac, str) else None
    x0 = list(x0) if isinstance(x0, Iterator) else x0
    if named == "jax" or (named != "torch" and holds(x0, "jax")):
        from gradswarm.problem.jax_backend import JaxLayout

        return JaxLayout(x0)
    if named == "torch" or holds(x0, "torch"):
        from gradswarm.problem.torch_backend import TorchLayout

        return TorchLayout(x0)
    return Layout(x0)


def check_objective(objective: Objective, layout: Layout, workers: Any) -> None:
    jac = objective.jac
    serial = is_local(objective, workers)
    if not callable(objective.fun):
        raise TypeError(f"fun must be callable, but it is {objective.fun!r:.200}")
    if not (callable(jac) or jac is None or (isinstance(jac, int | np.bool_ | str) and jac in JAC_WORDS)):
        raise ValueError(f"jac is {jac!r:.200}: give a function, True, None, 'jax' or 'torch'")
    if objective.failures.eval_timeout and (objective.vectorized or is_automatic(objective, layout)):
        raise ValueError(
            "eval_timeout times one point on a worker, so it cannot go with vectorized=True or automatic gradients"
        )
    if is_automatic(objective, layout) and (objective.vectorized or not serial):
        name = "vectorized" if objective.vectorized else "workers"
        raise ValueError(f"leave out {name}: a {layout.framework} function of one point is batched automatically")
    if objective.vectorized and not (serial and layout.flat):
        raise ValueError("vectorized=True needs workers=1, and x0 as a one-dimensional NumPy array")


def make_evaluator(objective: Objective, layout: Layout, workers: Any = 1) -> Evaluator:
    check_objective(objective, layout, workers)
    if layout.flat and layout.framework is None and (native := numba_evaluator(objective, workers)):
        return native
    fun, jac = flat_functions(objective, layout)
    if not is_local(objective, workers):
        return Spread(PointCall(fun, jac, objective.residuals), 1 if workers is None else workers, objective.failures)
    if is_automatic(objective, layout):
        evaluator = automatic(objective, layout)
    elif objective.vectorized:
        evaluator = Vectorized(fun, jac, objective.residuals)
    else:
        evaluator = Pointwise(PointCall(fun, jac, objective.residuals))
    return Forgiving(evaluator, objective) if objective.failures.catch else evaluator


def is_local(objective: Objective, workers: Any) -> bool:
    """Whether the function runs in the driver's own thread, where nothing could stop it."""
    return (workers is None or workers == 1) and objective.failures.eval_timeout is None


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
