"""Evaluates a JAX function in compiled batches, with automatic derivatives."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr
from numpy.typing import NDArray

from gradswarm.engine.compiled import Floats
from gradswarm.problem.automatic import Automatic, Kernel, TreeLayout, check_count, detached
from gradswarm.problem.evaluator import Objective
from gradswarm.problem.layout import as_one_array

KEPT_KERNELS = 32  # compiled for earlier runs
VALUES_PER_LANE = 4  # the size of the larger value-only kernel
UNTRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerIntegerConversionError,
)

_kept: OrderedDict[tuple[Any, ...], Any] = OrderedDict()
_kept_lock = threading.Lock()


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
        parts = zip(self.slices, self.shapes, self.dtypes, strict=True)
        return self.structure.unflatten([x[part].reshape(shape).astype(dtype) for part, shape, dtype in parts])


class JaxEvaluator(Automatic):
    """A function that cannot be traced, as when it branches on x, is differentiated one point at a time."""

    def __init__(self, objective: Objective, layout: JaxLayout) -> None:
        self.objective, self.layout = objective, layout
        self.dtype = np.result_type(np.float32, *(dtype for dtype in layout.dtypes if dtype.itemsize > 2))
        self._sharding = jax.sharding.SingleDeviceSharding(layout.device)
        self._function: Any = jax.jit(lambda x: self._outputs(x))  # so that the user's function is traced only once
        try:
            self._identity = self._identify()
        except UNTRACEABLE:
            self._identity, self.batched, self._attached = None, False, False

    def _outputs(self, x: Any) -> Any:
        returned = self.objective.fun(self.layout.unravel(x), *self.objective.args)
        if returned is None or jnp.iscomplexobj(outputs := jnp.asarray(returned)):
            raise TypeError(f"fun must return real numbers, but it returned {returned!r:.200}")
        return outputs.astype(jnp.result_type(outputs, float)).ravel()

    def _identify(self) -> tuple[Any, ...] | None:
        """Equal only for functions that compute the same. It reads the program, since a closure can change."""
        fun = self.objective.fun
        program = self._function.lower(self._input(len(self.layout.x0))).as_text()
        if "callback" in program:  # the text does not say what is called
            return None
        return getattr(fun, "__code__", type(fun)), hashlib.sha256(program.encode()).digest(), self.layout.device

    def _input(self, *shape: int) -> Any:
        return jax.ShapeDtypeStruct(shape, self.dtype, sharding=self._sharding)

    def _sizes(self, most: int, lanes: int) -> list[int]:
        return sorted({min(most, lanes), min(most, VALUES_PER_LANE * lanes)}) if self.batched else [1]

    def _kernel(self, points: NDArray[Any], outputs: int, derivatives: bool) -> Kernel:
        if not self.batched:
            return lambda: self._eagerly(points[0], outputs, derivatives)
        check_count(self._function.eval_shape(self._input(points.shape[1])).shape[0], outputs)
        compiled = self._compiled(points, outputs, derivatives)
        return lambda: np.asarray(compiled(points))

    def _eagerly(self, point: NDArray[Any], outputs: int, derivatives: bool) -> NDArray[Any]:
        x, width = jax.device_put(point.copy(), self._sharding), 1 + len(point) * derivatives
        row = np.asarray(_with_jacobian(self._outputs, outputs > len(x))(x) if derivatives else self._outputs(x))
        check_count(len(row) // width, outputs)
        if derivatives and not self._attached and np.isfinite(row).all():
            if not row[outputs:].any():
                _check_attached(jax.linearize(self._outputs, x)[1], x)
            self._attached = True
        return row[None]

    def _compiled(self, points: NDArray[Any], outputs: int, derivatives: bool) -> Any:
        key = (self._identity, len(points), derivatives)
        with _kept_lock:
            compiled = _kept.pop(key, None)
        if compiled is None:
            if derivatives:
                _check_attached(lambda x, tangent: jax.jvp(self._function, (x,), (tangent,))[1], points[0], points[0])
            compiled = self._compile(points.shape, outputs, derivatives)
        if self._identity is not None:
            with _kept_lock:
                _kept[key] = compiled
                if len(_kept) > KEPT_KERNELS:
                    _kept.popitem(last=False)
        return compiled

    def _compile(self, shape: tuple[int, ...], outputs: int, derivatives: bool) -> Any:
        def build(row: Callable[[Any], Any]) -> Any:
            return jax.jit(jax.vmap(row)).lower(self._input(*shape)).compile()

        if not derivatives:
            return build(self._function)
        forward = outputs > shape[1]
        try:
            return build(_with_jacobian(self._function, forward))
        except (ValueError, TypeError, NotImplementedError):  # while_loop has no reverse mode, custom_vjp no forward
            return build(_with_jacobian(self._function, not forward))


def _check_attached(derivative: Callable[..., Any], *arguments: Any) -> None:
    """A gradient that is zero only here is no fault, so this looks for the tangent in the derivative's program."""
    if not dce_jaxpr(jax.make_jaxpr(derivative)(*arguments).jaxpr, [True])[1][-1]:
        raise detached("JAX", "stop_gradient, rounding or a conversion to NumPy")


def _with_jacobian(function: Callable[[Any], Any], forward: bool) -> Callable[[Any], Any]:
    def row(x: Any) -> Any:
        if not forward:
            outputs, pull_back = jax.vjp(function, x)
            basis = jnp.eye(len(outputs), dtype=outputs.dtype)
            (jacobian,) = pull_back(basis[0]) if len(basis) == 1 else jax.vmap(pull_back)(basis)
        else:
            jacobian, outputs = jax.jacfwd(lambda x: (function(x),) * 2, has_aux=True)(x)
        return jnp.concatenate([outputs, jacobian.ravel()])

    return row
