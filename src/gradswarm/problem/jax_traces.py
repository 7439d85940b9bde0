"""Traces a function, and reads what `jax.make_jaxpr` returns."""

import hashlib
import re
import sys
from collections.abc import Callable, Hashable, Iterator
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def alike(one: Any, other: Any) -> bool:
    """Whether two traces print the same and have the same data. Functions are printed with their addresses."""
    texts = {re.sub(r"0x\w+", "", str(traced)) for traced in (one, other)}
    pairs = zip(one.consts, other.consts, strict=False)
    return len(texts) == 1 and all(a is b or _digest(a) == _digest(b) for a, b in pairs)


def exact_key(traced: Any) -> Hashable | None:
    """Every step, setting and number of a trace. None if it has a custom rule, whose code a trace does not show."""
    try:
        hash(key := tuple(_parts(traced)))
    except TypeError:
        return None
    return key


def trace_strictly(function: Callable[[Any], Any], x: Any) -> Any:
    """Raises JAX's refusal to trace a branch, even if the function catches it and returns a penalty."""
    refusals = []

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception" and isinstance(argument[1], jax.errors.JAXTypeError | jax.errors.JAXIndexError):
            refusals.append(argument[1])
        frame.f_trace_lines = False
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        return watch if frame.f_code.co_exceptiontable and package != "jax" else None

    def watched(x: Any) -> Any:
        previous = sys.gettrace()
        sys.settrace(watch)
        try:
            return function(x)
        finally:
            sys.settrace(previous)

    traced = jax.make_jaxpr(watched)(x)
    if refusals:
        raise refusals[0]
    return traced


def elements_of(traced: Any) -> int:
    """The total size of the arrays that it computes. A loop of unknown length counts once."""
    total = 0
    for step in traced.eqns:
        inner = sum(map(elements_of, (part for value in step.params.values() for part in _traces_in(value))))
        total += inner * step.params.get("length", 1) or sum(getattr(each.aval, "size", 0) for each in step.outvars)
    return total


def _traces_in(setting: Any) -> list[Any]:
    return [part for part in (setting if isinstance(setting, tuple) else [setting]) if hasattr(part, "eqns")]


def _parts(traced: Any) -> Iterator[Any]:
    """A setting is kept as it is, so one that cannot be compared only ever equals itself."""
    jaxpr = getattr(traced, "jaxpr", traced)
    numbers: dict[int, int] = {}

    def named(variables: Any) -> Hashable:
        return tuple(
            (each.aval, _digest(each.val) if hasattr(each, "val") else numbers.setdefault(id(each), len(numbers)))
            for each in variables
        )

    yield named(jaxpr.constvars), named(jaxpr.invars), tuple(map(_digest, getattr(traced, "consts", ())))
    for step in jaxpr.eqns:
        if step.primitive.name.startswith("custom"):
            raise TypeError("a custom rule")
        yield step.primitive, named(step.invars), named(step.outvars), *step.params.items()
        yield from (tuple(_parts(part)) for value in step.params.values() for part in _traces_in(value))
    yield named(jaxpr.outvars)


def _digest(array: Any) -> bytes:
    is_key = isinstance(array, jax.Array) and jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
    return hashlib.sha256(np.asarray(jax.random.key_data(array) if is_key else array).tobytes()).digest()
