"""Evaluates a JAX function in compiled batches, with automatic derivatives."""

import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.problem.automatic import Answered, Automatic, TreeLayout, lanes_for
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.jax_programs import Program, with_jacobian
from gradswarm.problem.layout import as_one_array

PER_CALL = 10.0
PER_STEP = 0.2  # microseconds for a batch, however small


class JaxLayout(TreeLayout):
    framework = "jax"
    xp = jnp
    detachers = "stop_gradient, rounding or a conversion to NumPy"

    def __init__(self, x0: Any) -> None:
        x0 = as_one_array(x0)
        leaves, structure = jax.tree.flatten(x0)
        native = [isinstance(leaf, jax.Array) for leaf in leaves]
        held = [leaf.devices() for leaf in leaves if isinstance(leaf, jax.Array)] or [jnp.zeros(()).devices()]
        self.device = min(held[0], key=lambda device: device.id)
        super().__init__(x0, structure, [jnp.result_type(leaf, float) for leaf in leaves], native)

    def _leaf(self, values: NDArray[Any], index: int) -> Any:
        return jax.device_put(values.astype(self.dtypes[index]), self.device)

    def _round(self, values: Floats, dtype: Any) -> Floats:
        return values.astype(dtype).astype(float)

    def unravel(self, x: Any) -> Any:
        if not self.nested and x.shape == self.shapes[0] and x.dtype == self.dtypes[0]:
            return x
        parts = zip(self.slices, self.shapes, self.dtypes, strict=True)
        return self.structure.unflatten([x[part].reshape(shape).astype(dtype) for part, shape, dtype in parts])

    def vector(self, returned: Any, like: Any) -> Any:
        dtype = jnp.result_type(returned, float) if isinstance(returned, jax.Array) else like.dtype
        return jnp.asarray(returned, dtype).ravel()

    def follows(self, fun: Callable[[Any], Any]) -> bool:
        attached = []

        def differentiate(x: Any) -> None:
            attached.append(with_jacobian(lambda x: self.joined(fun(self.unravel(x)), x), x, False)[1])

        try:
            jax.eval_shape(differentiate, self.x0)
        except Exception:  # a fault of the function's own is raised again when it is called plainly
            return False
        return attached[0]


class JaxEvaluator(Automatic):
    """A function that one trace cannot stand for, as when it branches on x, is differentiated a point at a time."""

    def __init__(self, objective: Objective, layout: JaxLayout) -> None:
        super().__init__(objective, layout, np.result_type(np.float32, *(t for t in layout.dtypes if t.itemsize > 2)))
        x = jax.ShapeDtypeStruct(layout.x0.shape, self.dtype)
        try:
            traced, again = (jax.make_jaxpr(lambda x: self._outputs(x))(x) for _ in range(2))
            if not _same(traced, again):  # it draws random numbers in Python, say
                return
            self._program = Program(traced, x, layout.device)
        except Exception:  # a fault of the function's own is raised again, more clearly, by a plain call
            return
        # A trace that ignores x comes from a function that caught the tracer's error, and returned its penalty.
        self.batched = self._program.attached or _reads_x(traced)
        if self.batched:
            overhead = PER_CALL + PER_STEP * len(traced.eqns)
            self.lanes = lanes_for(overhead, _elements(traced), len(layout.x0), layout.device.platform != "cpu")

    def _together(self, points: NDArray[Any], derivatives: bool, lanes: int) -> Answered | None:
        """Each size of batch takes a compilation, so there is one, filled up with copies."""
        padded = points if len(points) == lanes else points.take(np.arange(lanes), 0, mode="clip")
        try:
            rows = np.asarray(self._program(padded, derivatives))
        except Exception:  # it has an operation that vmap refuses, or a callback that raised
            self.batched = False
            return None
        return rows[: len(points)], self._program.attached

    def _alone(self, point: NDArray[Any], derivatives: bool) -> Answered:
        x = jax.device_put(point, self.layout.device)
        if not derivatives:
            return np.asarray(self._outputs(x))[None], False
        row, attached = with_jacobian(self._outputs, x, self.objective.residuals)
        return np.asarray(row)[None], attached


def _same(one: Any, other: Any) -> bool:
    """Whether two traces have the same steps and data. Functions among the steps are printed with their addresses."""
    texts = {re.sub(r"0x\w+", "", str(traced)) for traced in (one, other)}
    pairs = zip(one.consts, other.consts, strict=False)
    return len(texts) == 1 and all(a is b or _bits(a) == _bits(b) for a, b in pairs)


def _bits(array: Any) -> bytes:
    is_key = jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(array) if is_key else array).tobytes()


def _reads_x(traced: Any) -> bool:
    needed = {id(variable) for variable in traced.jaxpr.outvars}
    for step in reversed(traced.eqns):
        if not needed.isdisjoint(map(id, step.outvars)):
            needed.update(map(id, step.invars))
    return id(traced.jaxpr.invars[0]) in needed


def _elements(traced: Any) -> int:
    """The total size of the arrays that it computes. A loop of unknown length counts once."""
    total = 0
    for step in traced.eqns:
        inner = sum(_elements(part) for part in jax.tree.leaves(list(step.params.values())) if hasattr(part, "eqns"))
        total += inner * step.params.get("length", 1) or sum(getattr(each.aval, "size", 0) for each in step.outvars)
    return total
