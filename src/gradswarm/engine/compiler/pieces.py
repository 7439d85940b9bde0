"""How compiled code calls a piece: through a cell, which holds the piece's address once it has been compiled.

A caller that finds the cell empty stands in the middle of a tick, which no exception may unwind. So it waits in C,
where Python handles no signal, while a new thread has the piece compiled.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding, ir

from gradswarm.engine.compiler.arguments import TupleKind
from gradswarm.engine.compiler.extensions import WORD, call_c

CELL = "_cell"  # ends the name of each
FETCH = """
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_free_lock(ptr)
declare i32 @PyThread_start_new_thread(ptr, ptr)
declare void @gradswarm_fill(ptr)

define void @gradswarm_fetch(ptr %cell) cold noinline {
    %lock = call ptr @PyThread_allocate_lock()
    call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
    %request = alloca [2 x ptr]
    %second = getelementptr ptr, ptr %request, i64 1
    store ptr %cell, ptr %request
    store ptr %lock, ptr %second
    %thread = call i32 @PyThread_start_new_thread(ptr @gradswarm_fill, ptr %request)
    %started = icmp ne i32 %thread, -1
    %wait = zext i1 %started to i32
    call i32 @PyThread_acquire_lock(ptr %lock, i32 %wait)
    call void @PyThread_free_lock(ptr %lock)
    ret void
}
"""
Link = Callable[[Any, TupleKind], str]  # gives the name of a piece's cell, for a kind of arguments

_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_release_lock", ctypes.pythonapi))
_fillers: dict[int, Callable[[], None]] = {}  # by the address of the cell


class Marks(NamedTuple):
    """The functions that compiled code may call."""

    helpers: dict[Any, bool]  # and whether each is vectorised
    pieces: dict[Any, bool]  # and whether each is rare


def new_cell(name: str, fill: Callable[[], None]) -> ctypes.c_int64:
    cell = ctypes.c_int64()
    _fillers[ctypes.addressof(cell)] = fill
    binding.add_symbol(name, ctypes.addressof(cell))
    return cell


def write_address(builder: Any, name: str) -> Any:
    """Writes the code that reads a cell. It gives 0 if the piece could not be compiled."""
    cell = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, WORD, name)
    with builder.if_then(builder.icmp_unsigned("==", builder.load_atomic(cell, "acquire", 8), WORD(0)), likely=False):
        call_c(builder, "gradswarm_fetch", cell)
    return builder.load(cell)


@ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p))
def _fill(request: Any) -> None:
    try:
        _fillers[request[0]]()
    finally:
        _release(request[1])


binding.add_symbol("gradswarm_fill", ctypes.cast(_fill, ctypes.c_void_p).value)
