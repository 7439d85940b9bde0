"""Evaluates a JAX function in compiled batches, with automatic derivatives."""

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
from gradswarm.problem.jax_traces import elements_of
from gradswarm.problem.layout import as_one_array

PER_CALL = 10.0
PER_STEP = 0.2  # microseconds for a batch, however small


def _device_of(leaves: list[Any]) -> Any:
    arrays = [leaf for leaf in leaves if isinstance(leaf, jax.Array)] or [jnp.zeros(())]
    return min(arrays[0].devices(), key=lambda device: device.id)


class JaxLayout(TreeLayout):
    framework = "jax"
    xp = jnp
    detachers = "stop_gradient, rounding or a conversion to NumPy"

    def __init__(self, x0: Any) -> None:
        x0 = as_one_array(x0)
        leaves, structure = jax.tree.flatten(x0)
        native = [isinstance(leaf, jax.Array) for leaf in leaves]
        self.device = _device_of(leaves)
        super().__init__(x0, structure, [jnp.result_type(leaf, float) for leaf in leaves], native)

    def __getstate__(self) -> dict[str, Any]:
        """A device cannot be pickled. Like JAX's own arrays, the copy goes to the default one."""
        return {name: value for name, value in vars(self).items() if name != "device"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, device=_device_of([]))

    def _leaf(self, values: NDArray[Any], index: int) -> Any:
        return jax.device_put(values.astype(self.dtypes[index]), self.device)

    def _round(self, values: Floats, dtype: Any) -> Floats:
        return values.astype(dtype).astype(float)

    def columns(self, x: Floats) -> Any:
        raise TypeError("JAX would compile each operation again for every number of points")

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
            self._program = Program(self._outputs, x, layout.device)
        except Exception:  # a fault of the function's own is raised again, more clearly, by a plain call
            return
        traced = self._program.traced
        self.batched = True
        overhead = PER_CALL + PER_STEP * len(traced.eqns)
        self.lanes = lanes_for(overhead, elements_of(traced), len(layout.x0), layout.device.platform != "cpu")

    def _together(self, points: NDArray[Any], derivatives: bool, lanes: int) -> Answered | None:
        """Each size of batch takes a compilation, so there is one, filled up with copies."""
        if self.objective.residuals and lanes <= 2 * self.batch_size:  # each stage of a fit has its own lanes
            lanes = self.batch_size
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
