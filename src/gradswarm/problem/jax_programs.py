"""Derivatives of a JAX function, and its compiled batches, which are kept from run to run.

JAX would keep them for the same function object, and miss that a variable it closes over has changed. Here they are
kept under the text that JAX hands its compiler, which spells out every operation, constant and derivative rule.
"""

import functools
import hashlib
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from gradswarm.problem.jax_traces import alike, exact_key, trace_strictly

KEPT_PROGRAMS = 64


def with_jacobian(function: Callable[[Any], Any], x: Any, forward: bool) -> tuple[Any, bool]:
    """The outputs followed by their Jacobian, and whether they depend on x differentiably.

    A custom_vjp has no forward mode and a while_loop no reverse mode, so `forward` is only tried first.
    """
    attached = False
    witness = jax.custom_jvp(lambda outputs: outputs)

    def pass_on(primals: Any, tangents: Any) -> Any:
        nonlocal attached
        attached = not isinstance(tangents[0], SymbolicZero)
        return primals[0], tangents[0]

    def forwards() -> tuple[Any, Any]:
        return jax.jacfwd(lambda x: (witness(function(x)),) * 2, has_aux=True)(x)[::-1]

    def backwards() -> tuple[Any, Any]:
        outputs, pull_back = jax.vjp(lambda x: witness(function(x)), x)
        if len(outputs) == 1:
            return outputs, pull_back(jnp.ones_like(outputs))[0]
        return outputs, jax.vmap(pull_back)(jnp.eye(len(outputs), dtype=outputs.dtype))[0]

    witness.defjvp(pass_on, symbolic_zeros=True)
    try:
        outputs, jacobian = forwards() if forward else backwards()
    except (ValueError, TypeError, NotImplementedError):
        outputs, jacobian = backwards() if forward else forwards()
    return jnp.concatenate([outputs, jacobian.ravel()]), attached


class Program:
    """A traced function. The arrays that it closes over stay arguments, so new data compile nothing.

    It raises if one trace cannot stand for the function.
    """

    def __init__(self, function: Callable[[Any], Any], x: Any, device: Any) -> None:
        self.traced = jax.make_jaxpr(lambda x: function(x))(x)  # a new lambda, for which JAX has kept nothing
        self._sharding = jax.device_put(np.zeros((), x.dtype), device).sharding
        self._data = jax.device_put(self.traced.consts, self._sharding)
        self._row = jax.jit(self._differentiated, keep_unused=True)
        self._kernels: dict[tuple[int, bool], Any] = {}
        self.attached = False
        key = exact_key(self.traced)
        known = {} if key is None else _kept(key, device, repr(jax.config.values))
        if known:  # the very same trace, data included, has been through the steps below
            self._kernels = known["kernels"]
            self.attached = known["attached"]
            return
        if not alike(self.traced, trace_strictly(function, x)):
            raise ValueError("the function differs from call to call, as when it draws random numbers in Python")
        text = self._row.lower(self._data, x).as_text()
        # The text does not say which Python function a callback runs, or what an argument of JAX's own adding holds.
        arguments = text.partition("@main(")[2].partition("\n")[0].count("%arg")
        if "callback" not in text and arguments == len(self._data) + 1:
            self._kernels = _kept(hashlib.sha256(text.encode()).digest(), device)
            known.update(kernels=self._kernels, attached=self.attached)

    def __call__(self, points: Any, derivatives: bool) -> Any:
        key = len(points), derivatives
        if key not in self._kernels:
            batched = jax.vmap(self._row if derivatives else self._value, (None, 0))
            shape = jax.ShapeDtypeStruct(points.shape, points.dtype, sharding=self._sharding)
            self._kernels[key] = jax.jit(batched).lower(self._data, shape).compile()
        return self._kernels[key](self._data, points)

    def _value(self, data: list[Any], x: Any) -> Any:
        return jax.core.eval_jaxpr(self.traced.jaxpr, data, x)[0]

    def _differentiated(self, data: list[Any], x: Any) -> Any:
        forward = self.traced.out_avals[0].size > x.size
        row, self.attached = with_jacobian(functools.partial(self._value, data), x, forward)
        return row


@functools.lru_cache(KEPT_PROGRAMS)
def _kept(*key: Hashable) -> dict[Any, Any]:
    """A place for what is known under this key, which lasts while the key is among the latest used."""
    return {}
