"""The objective and the constraints as one JAX or torch function, to be batched and differentiated together."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradswarm.problem.automatic import check_count, detached
from gradswarm.problem.calls import real_array
from gradswarm.problem.constraints.rows import Constraint, Rows
from gradswarm.problem.evaluator import Objective


class Framework:
    """The little that differs between the two."""

    def __init__(self, layout: Any) -> None:
        self.layout = layout
        self.is_torch = layout.framework == "torch"
        self.xp: Any = importlib.import_module("torch" if self.is_torch else "jax.numpy")

    def constant(self, array: Any, like: Any) -> Any:
        if self.is_torch:
            return self.xp.as_tensor(array, dtype=like.dtype, device=like.device)
        return self.xp.asarray(array, like.dtype)

    def flat(self, returned: Any, like: Any) -> Any:
        """An array, a number, or a list of either, as one vector."""
        if isinstance(returned, list | tuple):
            return self.xp.concatenate([like[:0], *(self.flat(part, like) for part in returned)])
        if self.is_torch and isinstance(returned, self.xp.Tensor):
            return returned.reshape(-1)
        return self.constant(returned, like).reshape(-1)

    def follows(self, fun: Callable[..., Any], args: tuple[Any, ...]) -> bool:
        """Whether the framework can differentiate a function. One that leaves it for NumPy or `math` it cannot."""
        try:
            if not self.is_torch:
                jax = importlib.import_module("jax")
                jax.eval_shape(lambda x: fun(x, *args), self.layout.argument(self.layout.x0))
                return True
            with self.xp.inference_mode(False), self.xp.enable_grad():
                x = self.xp.tensor(self.layout.x0, device=self.layout.device, requires_grad=True)
                returned = fun(self.layout.unravel(x.clone()), *args)
            parts = returned if isinstance(returned, list | tuple) else [returned]
            return all(getattr(part, "requires_grad", False) for part in parts)
        except Exception:  # a fault of the function's own has been raised already, when its values were counted
            return False


def stack_traced(
    framework: Framework, objective: Objective, constraints: Sequence[Constraint | None], rows: Rows
) -> Callable[[Any], Any]:
    """A constraint that is None is evaluated elsewhere, and holds its places with zeros."""
    xp = framework.xp
    layout = framework.layout
    source = rows.source
    if framework.is_torch:
        from gradswarm.problem.torch_backend import DETACHERS

        source = xp.as_tensor(source, device=layout.device)
        if not framework.follows(objective.fun, objective.args):  # the constraints' gradients would hide that
            value = real_array(objective.fun(layout.argument(layout.x0), *objective.args), "fun must return")
            if np.isfinite(value).all():
                raise detached("torch", DETACHERS)

    def outputs(x: Any) -> Any:
        point = xp.concatenate([leaf.reshape(-1) for leaf in layout.leaves(x)])
        values = [framework.flat(objective.fun(layout.unravel(point * 1), *objective.args), point)]
        check_count(values[0].shape[0], 1)
        for constraint, place in zip(constraints, rows.slices[1:], strict=True):
            if constraint is None:
                values.append(framework.constant(np.zeros(place.stop - place.start), point))
            elif constraint.matrix is not None:
                values.append((framework.constant(constraint.matrix, point) * point).sum(1))  # @ may round to TF32
            else:  # each has its own copy of x, which it may change in place
                values.append(framework.flat(constraint.fun(layout.unravel(point * 1), *constraint.args), point))
        chosen = xp.concatenate(values)[source]
        return (chosen - framework.constant(rows.limit, chosen)) * framework.constant(rows.sign, chosen)

    return outputs
