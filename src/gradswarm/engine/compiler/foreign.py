"""Calls a function that the user has compiled with Numba, by its address.

So the code that calls it depends only on the types that it takes and returns, and can be cached like any other.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import CPUDispatcher, cpu_target
from numba.np.numpy_support import as_dtype

NUMBERS = (bool, int, float, complex)


class Foreign(NamedTuple):
    address: int
    returns: Any  # an example: a real number, a vector of them, or a tuple of such
    args: tuple[Any, ...]  # as the machine code takes them
    function: Any  # which keeps that code alive


def foreign(function: Any, args: tuple[Any, ...]) -> Foreign | None:
    """`function(x, *args)` for a vector x, unless it is not compiled or its types are not plain ones."""
    if not isinstance(function, CPUDispatcher):
        return None
    try:
        given = types.float64[::1], *map(numba.typeof, args)
        signature = cpu_target.typing_context.resolve_function_type(numba.typeof(function), given, {})
        result = function.overloads[signature.args]
        _, *wanted = (each for each in signature.args if not isinstance(each, types.Omitted))
        if result.objectmode or not isinstance(signature.args[0], types.Array):
            return None
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        return Foreign(address, _example(signature.return_type), _converted(args, wanted), function)
    except Exception:  # if the fault is the function's, calling it from Python will raise the same
        return None


def _example(returned: Any) -> Any:
    if isinstance(returned, types.BaseTuple):
        return tuple(map(_example, returned))
    if isinstance(returned, types.Array) and returned.ndim == 1:
        return np.full(4, _example(returned.dtype))[::2]  # any stride
    if isinstance(returned, types.Float | types.Integer):
        return as_dtype(types.unliteral(returned)).type(0)
    raise TypeError(returned)


def _converted(argument: Any, wanted: Any) -> Any:
    if isinstance(argument, tuple) and isinstance(wanted, list | types.BaseTuple):
        return tuple(_converted(*pair) for pair in zip(argument, wanted, strict=True))
    if type(argument) is np.ndarray and isinstance(wanted, types.Array):
        return argument
    if argument is None and wanted == types.none:
        return argument
    number = type(argument) in NUMBERS or isinstance(argument, np.number | np.bool_)
    if number and isinstance(wanted, types.Number | types.Boolean) and np.can_cast(type(argument), as_dtype(wanted)):
        return as_dtype(wanted).type(argument)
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

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        taken = x, *args
        function = builder.inttoptr(values[0], convention.get_function_type(returns, taken).as_pointer())
        given = values[2], *cgutils.unpack_tuple(builder, values[3], len(args))
        status, result = convention.call_function(builder, function, returns, taken, given)
        with cgutils.if_unlikely(builder, status.is_error):
            _keep_exception(context.subtarget(enable_nrt=True), builder, status, *values[4:])
        return context.make_tuple(builder, signature.return_type, [status.is_ok, result])

    return types.Tuple([types.boolean, returns])(address, returns, x, args, errors, key), write


def _keep_exception(context: Any, builder: Any, status: Any, errors: Any, key: Any) -> None:
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    type(context.call_conv)(context).raise_error(builder, python, status)
    parts = [cgutils.alloca_once(builder, python.pyobj) for _ in ("type", "exception", "traceback")]
    for name in ("PyErr_Fetch", "PyErr_NormalizeException"):
        _call_c(builder, name, *parts)
    row = python.long_from_longlong(key)
    python.dict_setitem(builder.inttoptr(errors, python.pyobj), row, builder.load(parts[1]))
    for reference in (row, *map(builder.load, parts)):
        python.decref(reference)
    python.gil_release(lock)


def _call_c(builder: Any, name: str, *values: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@extending.intrinsic
def release(context: Any, array: Any) -> Any:
    """Frees an array that `invoke` has returned, if it was made for the call."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        owner = context.make_array(array)(context, builder, values[0]).meminfo
        with builder.if_then(cgutils.is_not_null(builder, owner)):
            _call_c(builder, "NRT_MemInfo_release", owner)

    return types.none(array), write
