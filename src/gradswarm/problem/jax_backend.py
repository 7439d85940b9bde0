"""Evaluates a JAX function in compiled batches, with automatic derivatives."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.numerics.compiled import Floats
from gradswarm.problem.automatic import Automatic, Kernel, TreeLayout, check_count, lanes_for
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.jax_programs import Program, check_attached, compiled_kernel, elements_of, is_data, with_jacobian
from gradswarm.problem.layout import as_one_array

PER_CALL = 10.0
PER_STEP = 0.2  # microseconds for a batch, however small
UNTRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerIntegerConversionError,
)


class JaxLayout(TreeLayout):
    framework = "jax"

    def __init__(self, x0: Any) -> None:
        x0 = as_one_array(x0)
        leaves, structure = jax.tree.flatten(x0)
        native = [isinstance(leaf, jax.Array) for leaf in leaves]
        held = [leaf.devices() for leaf in leaves if isinstance(leaf, jax.Array)] or [jnp.zeros(()).devices()]
        self.device = min(held[0], key=lambda device: device.id)
        dtypes = [jnp.result_type(leaf, float) for leaf in leaves]
        super().__init__(x0, structure, dtypes, native, isinstance(x0, Mapping))

    def _leaf(self, values: NDArray[Any], index: int) -> Any:
        return jax.device_put(values.astype(self.dtypes[index]), self.device)

    def _round(self, values: Floats, dtype: Any) -> Floats:
        return values.astype(dtype).astype(float)

    def unravel(self, x: Any) -> Any:
        if not self.nested and x.shape == self.shapes[0] and x.dtype == self.dtypes[0]:
            return x
        parts = zip(self.slices, self.shapes, self.dtypes, strict=True)
        return self.structure.unflatten([x[part].reshape(shape).astype(dtype) for part, shape, dtype in parts])


class JaxEvaluator(Automatic):
    """A function that cannot be traced, as when it branches on x, is differentiated one point at a time."""

    def __init__(self, objective: Objective, layout: JaxLayout) -> None:
        self.objective = objective
        self.layout = layout
        self.dtype = np.result_type(np.float32, *(dtype for dtype in layout.dtypes if dtype.itemsize > 2))
        self._sharding = jax.sharding.SingleDeviceSharding(layout.device)
        self._attached = False
        try:
            traced = jax.make_jaxpr(lambda x: self._outputs(x))(jax.ShapeDtypeStruct(layout.x0.shape, self.dtype))
        except UNTRACEABLE:
            self.batched = False
            return
        origin: Any = getattr(objective.fun, "__code__", type(objective.fun))
        self._program = Program(traced, origin, self._sharding)
        self._count = traced.out_avals[0].size
        self._data = [jax.device_put(constant, self._sharding) for constant in traced.consts if is_data(constant)]
        overhead = PER_CALL + PER_STEP * len(traced.eqns)
        on_cpu = layout.device.platform == "cpu"
        self.lanes = lanes_for(overhead, elements_of(traced.jaxpr), len(layout.x0), not on_cpu)

    def _outputs(self, x: Any) -> Any:
        returned = self.objective.fun(self.layout.unravel(x), *self.objective.args)
        if returned is None or jnp.iscomplexobj(outputs := jnp.asarray(returned)):
            raise TypeError(f"fun must return real numbers, but it returned {returned!r:.200}")
        return outputs.astype(jnp.result_type(outputs, float)).ravel()

    def _sizes(self, most: int, lanes: int) -> list[int]:
        """Each size takes a compilation, so there is one."""
        return [min(most, lanes)] if self.batched else [1]

    def _kernel(self, points: NDArray[Any], outputs: int, derivatives: bool) -> Kernel:
        if not self.batched:
            return lambda: self._eagerly(points[0], outputs, derivatives)
        check_count(self._count, outputs)
        compiled = compiled_kernel(self._program, len(points), outputs, derivatives)
        data = self._data
        return lambda: np.asarray(compiled(data, points))

    def _eagerly(self, point: NDArray[Any], outputs: int, derivatives: bool) -> NDArray[Any]:
        x = jax.device_put(point.copy(), self._sharding)
        width = 1 + len(point) * derivatives
        row = np.asarray(with_jacobian(self._outputs, outputs > len(x), x) if derivatives else self._outputs(x))
        check_count(len(row) // width, outputs)
        if derivatives and not self._attached and np.isfinite(row).all():
            if not row[outputs:].any():
                check_attached(jax.linearize(self._outputs, x)[1], x)
            self._attached = True
        return row[None]
