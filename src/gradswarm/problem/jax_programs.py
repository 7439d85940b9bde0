"""A JAX function, traced once for each run, and its compiled kernels, kept from run to run.

JAX would keep kernels for the same function object, and miss that a variable it closes over has changed. Here they are
kept for the same traced program instead. Its floating-point arrays stay arguments, so new data compile nothing.
"""

import functools
import hashlib
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, jaxpr_as_fun, jaxprs_in_params
from jax.interpreters.partial_eval import dce_jaxpr

from gradswarm.problem.automatic import detached

KEPT_KERNELS = 32


class Program:
    """Compares equal to one that does the same with its `data`. It holds none of them, so the cache does not."""

    def __init__(self, traced: ClosedJaxpr, origin: Hashable, sharding: Any) -> None:
        self._jaxpr = traced.jaxpr
        self.sharding = sharding
        self._indices = [None if is_data(constant) else constant for constant in traced.consts]
        self._key: Hashable = (origin, sharding, _fingerprint(traced.jaxpr), *map(_fingerprint, self._indices))
        try:
            self._hash = hash(self._key)
        except TypeError:  # a primitive with a parameter that cannot be compared
            self._key = self._hash = id(self)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    def __call__(self, data: list[Any], x: Any) -> Any:
        given = iter(data)
        constants = [next(given) if indices is None else indices for indices in self._indices]
        return jaxpr_as_fun(ClosedJaxpr(self._jaxpr, constants))(x)[0]

    def inputs(self, size: int) -> tuple[list[Any], Any]:
        """The types of the data, and of `size` points."""
        shaped = functools.partial(jax.ShapeDtypeStruct, sharding=self.sharding)
        data = [
            each.aval for each, indices in zip(self._jaxpr.constvars, self._indices, strict=True) if indices is None
        ]
        point: Any = self._jaxpr.invars[0].aval
        return [shaped(each.shape, each.dtype, weak_type=each.weak_type) for each in data], shaped(
            (size, *point.shape), point.dtype
        )


def elements_of(jaxpr: Jaxpr) -> int:
    """The total size of the arrays that it computes. A loop of unknown length counts once."""
    total = 0
    for step in jaxpr.eqns:
        inner = sum(map(elements_of, jaxprs_in_params(step.params))) * step.params.get("length", 1)
        total += inner or sum(getattr(variable.aval, "size", 0) for variable in step.outvars)
    return total


def is_data(constant: Any) -> bool:
    """Indices and masks are compiled in, since the compiler makes good use of them."""
    return not (jnp.issubdtype(constant.dtype, np.integer) or constant.dtype == np.bool_)


@functools.lru_cache(KEPT_KERNELS)
def compiled_kernel(program: Program, size: int, outputs: int, derivatives: bool) -> Callable[..., Any]:
    data, points = program.inputs(size)

    def build(row: Callable[[list[Any], Any], Any]) -> Any:
        return jax.jit(jax.vmap(row, (None, 0))).lower(data, points).compile()

    def with_derivatives(forward: bool) -> Any:
        return build(lambda data, x: with_jacobian(functools.partial(program, data), forward, x))

    if not derivatives:
        return build(program.__call__)
    x = jax.ShapeDtypeStruct(points.shape[1:], points.dtype)
    try:
        check_attached(
            lambda data, x, tangent: jax.jvp(functools.partial(program, data), (x,), (tangent,))[1], data, x, x
        )
    except TypeError:  # custom_vjp has no forward mode
        return with_derivatives(False)
    try:
        return with_derivatives(outputs > x.size)
    except (ValueError, TypeError, NotImplementedError):  # and while_loop no reverse mode
        return with_derivatives(outputs <= x.size)


def with_jacobian(function: Callable[[Any], Any], forward: bool, x: Any) -> Any:
    if forward:
        jacobian, outputs = jax.jacfwd(lambda x: (function(x),) * 2, has_aux=True)(x)
    else:
        outputs, pull_back = jax.vjp(function, x)
        basis = jnp.eye(len(outputs), dtype=outputs.dtype)
        (jacobian,) = pull_back(basis[0]) if len(basis) == 1 else jax.vmap(pull_back)(basis)
    return jnp.concatenate([outputs, jacobian.ravel()])


def check_attached(derivative: Callable[..., Any], *arguments: Any) -> None:
    """A gradient that is zero only here is no fault, so this looks for a use of the last argument, the tangent."""
    if not dce_jaxpr(jax.make_jaxpr(derivative)(*arguments).jaxpr, [True])[1][-1]:
        raise detached("JAX", "stop_gradient, rounding or a conversion to NumPy")


def _fingerprint(part: Any) -> Hashable:
    if isinstance(part, ClosedJaxpr):
        return _fingerprint(part.jaxpr), *map(_fingerprint, part.consts)
    if isinstance(part, Jaxpr):
        return _program_fingerprint(part)
    if type(part) is tuple:
        return tuple(map(_fingerprint, part))
    if hasattr(part, "__array__") and not isinstance(part, type):
        array = np.asarray(part)
        return array.shape, array.dtype, hashlib.sha256(array.tobytes()).digest()
    return part


def _program_fingerprint(jaxpr: Jaxpr) -> Hashable:
    numbers = {variable: number for number, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}
    steps: list[Hashable] = [variable.aval for variable in numbers]

    def operands(atoms: Any) -> Hashable:
        return tuple(
            (atom.aval, np.asarray(atom.val).tobytes()) if isinstance(atom, Literal) else numbers[atom]
            for atom in atoms
        )

    for step in jaxpr.eqns:
        custom = step.primitive.name.startswith(("custom_jvp", "custom_vjp"))  # its rule is wrapped afresh each time
        parameters = [
            (name, value) for name, value in step.params.items() if not custom or isinstance(value, ClosedJaxpr)
        ]
        steps.append((step.primitive, operands(step.invars), _fingerprint(tuple(parameters))))
        for variable in step.outvars:
            numbers[variable] = len(numbers)
    return *steps, operands(jaxpr.outvars)
