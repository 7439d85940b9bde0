"""An entry's machine code for one kind of arguments: from the cache, or else compiled when it is first called."""

import contextlib
import ctypes
import functools
import sys
from time import monotonic
from typing import Any

from gradswarm.engine.compiler import internals
from gradswarm.engine.compiler.arguments import ArrayKind, TupleKind, leaves_of, size_of, words_of
from gradswarm.engine.compiler.cache import Slot
from gradswarm.engine.compiler.parallel import compiling_elsewhere, share_out

RETURNS = {"none": None, "bool": ctypes.c_bool, "int": ctypes.c_int64, "float": ctypes.c_double}
HELPERS: dict[Any, bool] = {}  # the functions that compiled code may call, and whether each is vectorised


class Program:
    def __init__(self, function: Any, kind: TupleKind) -> None:
        self.function = function
        self.kind = kind
        self.address = 0
        self._slot = Slot(function, kind)
        self._table = ctypes.c_int64 * size_of(kind)
        self._arrays = [8 * offset for offset, leaf in leaves_of(kind) if isinstance(leaf, ArrayKind)]  # in bytes
        self._others = [
            slice(offset, offset + 2) for offset, leaf in leaves_of(kind) if not isinstance(leaf, ArrayKind)
        ]
        self._load()

    def table_of(self, arrays: list[Any], others: list[Any]) -> Any:
        table: Any = self._table()
        table.kept = arrays, others
        start = ctypes.addressof(table)
        for array, offset in zip(arrays, self._arrays, strict=True):
            internals.describe_array(array, start + offset)
        for other, place in zip(others, self._others, strict=True):
            table[place] = words_of(other)
        return table

    def _load(self) -> None:
        if code := self._slot.read():
            self._take(code, internals.load(code, self._slot.symbol))

    def _take(self, code: internals.Code, address: int) -> None:
        self.call = ctypes.CFUNCTYPE(RETURNS[code.returns])(address)  # which releases the GIL
        self.address = address

    def finish(self) -> None:
        """Compiles it, unless another process has done so meanwhile."""
        if not self.address:
            self._load()
        if not self.address:
            code, address = internals.build(self.function, self.kind, self._slot.symbol, HELPERS)
            self._take(code, address)
            self._slot.write(code)


_programs: dict[tuple[Any, TupleKind], Program] = {}
_waiting: list[Program] = []
_seconds: list[float] = []


def program_for(function: Any, kind: TupleKind) -> Program:
    key = function, kind
    with internals.LOCK:
        if key not in _programs:
            _programs[key] = Program(*key)
            _waiting.append(_programs[key])
        return _programs[key]


def compile_waiting(wanted: Program) -> None:
    """Compiles it together with all others that have been asked for."""
    began = monotonic()
    with internals.LOCK, contextlib.ExitStack() as others:
        waiting = [program for program in dict.fromkeys([wanted, *_waiting]) if not program.address]
        _waiting.clear()
        _announce()
        mine, *shares = share_out(waiting, HELPERS)
        for share in shares:
            others.enter_context(compiling_elsewhere(share))
        for program in mine:
            program.finish()
        others.close()
        for program in waiting:
            program.finish()
    _seconds.append(monotonic() - began)


def seconds_compiling() -> float:
    return sum(_seconds)


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gradswarm: compiling the engine for this machine (first run only)", file=sys.stderr)
