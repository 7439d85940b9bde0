"""How the engine is compiled, cached and called. Only this file uses Numba's private interfaces.

Compiled code allocates nothing, so Numba's reference counting is off. That makes a call from Python four times
cheaper and compilation quicker. It also means that a function may slice an array but not create or return one.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Record = Any  # one element of `Records`: a view whose fields are read and written as record["name"]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_ENGINE = Path(__file__).parents[1]
_bound: dict[Any, Callable[..., Any]] = {}


@functools.cache
def _read(folder: Path) -> tuple[bytes, set[Path]]:
    """A digest of the source in one folder of the engine, and the folders that it imports from."""
    source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    modules = {
        _ENGINE.joinpath(*name.decode().split(".")) for name in re.findall(rb"gradswarm\.engine\.([\w.]+)", source)
    }
    return hashlib.sha256(source).digest(), {module if module.is_dir() else module.parent for module in modules}


def _digest(folders: set[Path]) -> str:
    """Of these folders and of all that they import, directly or not."""
    while more := set().union(*(_read(folder)[1] for folder in folders)) - folders:
        folders = folders | more
    return hashlib.sha256(b"".join(_read(folder)[0] for folder in sorted(folders))).hexdigest()


DIGEST = _digest({path.parent for path in _ENGINE.rglob("__init__.py")})


class _CheckedCode(CompileResultCacheImpl):
    """Damaged machine code would crash the process, or give wrong values."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.digest = _digest({Path(function.__code__.co_filename).parent})

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self.digest.encode() + code).digest()

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        code = dumps(super().reduce(result))
        return self._checksum(code), code

    def rebuild(self, context: Any, payload: tuple[bytes, bytes]) -> Any:
        checksum, code = payload
        if checksum != self._checksum(code):
            raise ValueError("the cached code is damaged")
        return super().rebuild(context, pickle.loads(code))


class _EngineCache(FunctionCache):
    """Numba checks a function's own file only, and would miss an edit to a function that it calls."""

    _impl_class = _CheckedCode

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), self._impl.digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, context)
        except Exception:  # a damaged pickle may raise anything
            loaded = None
            with contextlib.suppress(OSError):
                self.flush()
        if loaded is None:
            _announce()
        return loaded

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # as on a full disk; the next process compiles again
            super().save_overload(signature, result)


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gradswarm: compiling the engine for this machine (first run only)", file=sys.stderr)


def compiled(function: Function, **options: Any) -> Function:
    """A function that is compiled into any `entry` that calls it. Called from Python, it runs as plain Python."""
    return register_jitable(**{"fastmath": False, **_OPTIONS, **options})(function)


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


def record_type(**fields: Any) -> np.dtype[np.void]:
    """The scalars of one thing, kept together so that they travel and are saved as one array."""
    return np.dtype(list(fields.items()), align=True)
