"""A function's machine code for one kind of arguments: from the cache, or else compiled when it is first called."""

import ctypes
import functools
import importlib
import inspect
import os
import sys
from time import monotonic
from typing import Any

from gradswarm.engine.compiler import internals
from gradswarm.engine.compiler.arguments import ArrayKind, TupleKind, leaves_of, size_of, words_of
from gradswarm.engine.compiler.cache import Slot
from gradswarm.engine.compiler.parallel import Backlog, work_in
from gradswarm.engine.compiler.pieces import CELL, Marks, new_cell

RETURNS: dict[type | None, Any] = {None: None, bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}
MARKS = Marks({}, {})
Job = tuple[str, str, TupleKind]  # a program, as another process can find it: the module, the name and the kind


class Program:
    def __init__(self, function: Any, kind: TupleKind) -> None:
        self.function = function
        self.kind = kind
        self.job: Job = function.__module__, function.__name__, kind
        self.is_piece = function in MARKS.pieces
        self.address = 0
        self._slot = Slot(function, kind)
        self.cacheable = self._slot.path is not None
        self.cell_name = self._slot.symbol + CELL
        self._cell = new_cell(self.cell_name, self.require)
        self._table = ctypes.c_int64 * size_of(kind)
        self._arrays = [8 * offset for offset, leaf in leaves_of(kind) if isinstance(leaf, ArrayKind)]  # in bytes
        self._others = [
            slice(offset, offset + 2) for offset, leaf in leaves_of(kind) if not isinstance(leaf, ArrayKind)
        ]
        self._load()

    @functools.cached_property
    def work(self) -> int:
        return work_in(self.function, MARKS.helpers)

    @property
    def urgency(self) -> tuple[int, int]:
        """Entries come first, and the largest, so that all processes finish together. Rare pieces come last."""
        return (-2, -self.work) if MARKS.pieces.get(self.function) else (-self.is_piece, self.work)

    def table_of(self, arrays: list[Any], others: list[Any]) -> Any:
        table: Any = self._table()
        table.kept = arrays, others
        start = ctypes.addressof(table)
        for array, offset in zip(arrays, self._arrays, strict=True):
            internals.describe_array(array, start + offset)
        for other, place in zip(others, self._others, strict=True):
            table[place] = words_of(other)
        return table

    def require(self) -> None:
        """Sees that it is compiled, by this process or another."""
        began = monotonic()
        with internals.LOCK:
            self._load()
            while not self.address:
                _announce()
                _backlog(os.getpid()).take(self).finish()
        _seconds.append(monotonic() - began)

    def finish(self) -> None:
        """Compiles it, unless another process has done so meanwhile."""
        self._load()
        if not self.address:
            code, address = internals.build(self.function, self.kind, self._slot.symbol, MARKS, _link)
            self._take(code, address)
            jobs = {program.cell_name: program.job for program in _programs.values()}
            self._slot.write(code._replace(pieces=[jobs[name] for name in code.pieces]))

    def _load(self) -> None:
        if not self.address and (code := self._slot.read()):
            for job in code.pieces:
                program_of(job)  # which makes the cell that the code reads
            self._take(code, internals.load(code, self._slot.symbol))

    def _take(self, code: internals.Code, address: int) -> None:
        self.call = ctypes.CFUNCTYPE(RETURNS[code.returns])(address)  # which releases the GIL
        self.address = self._cell.value = address


_programs: dict[tuple[Any, TupleKind], Program] = {}
_seconds: list[float] = []


@functools.cache
def _backlog(process: int) -> Backlog:
    """One for each process, since a fork copies none of the threads that serve it."""
    return Backlog()


def program_for(function: Any, kind: TupleKind) -> Program:
    key = function, kind
    with internals.LOCK:
        if key not in _programs:
            program = _programs[key] = Program(*key)
            if not program.address:
                _backlog(os.getpid()).add(program)
        return _programs[key]


def program_of(job: Job) -> Program:
    module, name, kind = job
    return program_for(inspect.unwrap(getattr(importlib.import_module(module), name)), kind)


def _link(piece: Any, kind: TupleKind) -> str:
    return program_for(piece, kind).cell_name


def seconds_compiling() -> float:
    return sum(_seconds)


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gradswarm: compiling the engine for this machine (first run only)", file=sys.stderr)
