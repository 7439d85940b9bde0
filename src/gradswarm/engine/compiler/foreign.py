"""Calls a function that the user has compiled with Numba, by its address.

So the code that calls it depends only on the types that it takes and returns, and can be cached like any other.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import extending, types

from gradswarm.engine.compiler import internals
from gradswarm.engine.compiler.extensions import call_c, kind_passed

NUMBERS = (bool, int, float, complex)


class Foreign(NamedTuple):
    address: int
    returns: Any  # an example: a real number, a vector of them, or a tuple of such
    args: tuple[Any, ...]  # as the machine code takes them
    function: Any  # which keeps that code alive


def foreign(function: Any, args: tuple[Any, ...]) -> Foreign | None:
    """`function(x, *args)` for a vector x, unless it is not compiled or its types are not plain ones."""
    if not extending.is_jitted(function):
        return None
    try:
        signature, address = internals.native_call(function, (types.float64[::1], *map(numba.typeof, args)))
        x, *wanted = (each for each in signature.args if not isinstance(each, types.Omitted))
        if not address or not isinstance(x, types.Array):
            return None
        return Foreign(address, _example(signature.return_type), _converted(args, wanted), function)
    except Exception:  # if the fault is the function's, calling it from Python will raise the same
        return None


def _example(returned: Any) -> Any:
    if isinstance(returned, types.BaseTuple):
        return tuple(map(_example, returned))
    if isinstance(returned, types.Array) and returned.ndim == 1:
        return np.full(4, _example(returned.dtype))[::2]  # any stride
    if isinstance(returned, types.Float | types.Integer):
        return kind_passed(returned).type(0)
    raise TypeError(returned)


def _converted(argument: Any, wanted: Any) -> Any:
    if isinstance(argument, tuple) and isinstance(wanted, list | types.BaseTuple):
        return tuple(_converted(*pair) for pair in zip(argument, wanted, strict=True))
    if type(argument) is np.ndarray and isinstance(wanted, types.Array):
        return argument
    if argument is None and wanted == types.none:
        return argument
    number = type(argument) in NUMBERS or isinstance(argument, np.number | np.bool_)
    if number and isinstance(wanted, types.Number | types.Boolean) and np.can_cast(type(argument), kind_passed(wanted)):
        return kind_passed(wanted).type(argument)
    raise TypeError(wanted)


def may_run_in_threads() -> bool:
    """Numba's own last resort for parallel loops aborts the process if two threads enter it."""
    try:
        return bool(numba.threading_layer() != "workqueue")
    except ValueError:  # no parallel loop has been compiled
        return True


@extending.intrinsic
def invoke(context: Any, address: Any, returns: Any, x: Any, args: Any, errors: Any, key: Any) -> Any:
    """Returns whether the call succeeded, and its result or zeros. An exception is put in `errors`, under `key`."""

    return types.Tuple([types.boolean, returns])(address, returns, x, args, errors, key), internals.write_invocation


@extending.intrinsic
def release(context: Any, array: Any) -> Any:
    """Frees an array that `invoke` has returned, if it was made for the call."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        owner = context.make_array(array)(context, builder, values[0]).meminfo
        with builder.if_then(builder.icmp_unsigned("!=", owner, owner.type(None))):
            call_c(builder, "NRT_MemInfo_release", owner)

    return types.none(array), write
