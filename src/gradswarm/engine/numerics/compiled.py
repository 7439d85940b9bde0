"""How the engine is compiled, cached and called.

Compiled code allocates nothing, so Numba's reference counting is off. That makes a call from Python four times
cheaper and compilation quicker. It also means that a function may slice an array but not create or return one.
"""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Record = Any  # one element of `Records`: a view whose fields are read and written as record["name"]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()
_bound: dict[Any, Callable[..., Any]] = {}


class _EngineCache(FunctionCache):
    """Numba checks a function's own file only, and would miss an edit to a function that it calls."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), DIGEST)

    def load_overload(self, signature: Any, context: Any) -> Any:
        loaded = super().load_overload(signature, context)
        if loaded is None:
            _announce()
        return loaded


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gradswarm: compiling the engine for this machine (first run only)", file=sys.stderr)


def compiled(function: Function, **options: Any) -> Function:
    """A function that only other compiled functions may call."""
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    if not numba.config.DISABLE_JIT:  # Numba would compile it once more for each constant that it is passed
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda types, named: template(tuple(map(numba.types.unliteral, types)), named)
    return dispatcher


def vectorised(function: Function) -> Function:
    """As `compiled`, for a loop whose sums may be reordered to use vector instructions."""
    return compiled(function, fastmath={"reassoc", "contract"})


def entry(function: Function) -> Function:
    """A compiled function that Python calls. It is cached on disk and releases the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher._cache = _EngineCache(function)
    return dispatcher


def bind(function: Any, *arguments: Any) -> Callable[[], Any]:
    """Fixes the arguments of an `entry`, so that calling it skips Numba's look-up of their types."""
    if not numba.config.DISABLE_JIT:
        key = function, _kind(arguments)
        if key not in _bound:
            _bound[key] = function.compile(tuple(map(numba.typeof, arguments)))
        function = _bound[key]
    return functools.partial(function, *arguments)


def _kind(argument: Any) -> Any:
    """Tells apart all that `numba.typeof` does, which would take most of the time of a short run."""
    if isinstance(argument, tuple):
        return type(argument), *map(_kind, argument)
    if isinstance(argument, np.ndarray):
        flags = argument.flags
        return argument.dtype, argument.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    return type(argument)


def record_type(**fields: type) -> np.dtype[np.void]:
    """The scalars of one thing, kept together so that they travel and are saved as one array."""
    return np.dtype(list(fields.items()), align=True)
