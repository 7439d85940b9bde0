"""An entry's machine code for one kind of arguments: from the cache, or else compiled."""

import ctypes
import functools
import sys
from typing import Any

from gradswarm.engine.compiler import internals
from gradswarm.engine.compiler.arguments import TupleKind
from gradswarm.engine.compiler.cache import Slot

RETURNS = {"none": None, "bool": ctypes.c_bool, "int": ctypes.c_int64, "float": ctypes.c_double}
HELPERS: dict[Any, bool] = {}  # the functions that compiled code may call, and whether each is vectorised


@functools.cache
def program_for(function: Any, kind: TupleKind) -> Any:
    """A C function of a table of arguments. It releases the GIL."""
    slot = Slot(function, kind)
    if code := slot.read():
        address = internals.load(code, slot.symbol)
    else:
        _announce()
        code, address = internals.build(function, kind, slot.symbol, HELPERS)
        slot.write(code)
    return ctypes.CFUNCTYPE(RETURNS[code.returns])(address)


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gradswarm: compiling the engine for this machine (first run only)", file=sys.stderr)
