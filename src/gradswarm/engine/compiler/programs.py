"""An entry's machine code for one kind of arguments: from the cache, or else compiled when it is first called."""

import contextlib
import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from gradswarm.engine.compiler import internals
from gradswarm.engine.compiler.arguments import Native, TupleKind, kind_of, table_of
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
        self._load()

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


class Routine(Native):
    """An entry with its arguments. Those that are bound before the first is called are compiled side by side."""

    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments
        key = function, kind_of(arguments)
        self._program = _programs.get(key) or _add(key)

    @functools.cached_property
    def _table(self) -> Any:
        if not self._program.address:
            _finish_waiting(self._program)
        table: Any = table_of(self._arguments)
        table.arguments = self._arguments
        return table

    @property
    def addresses(self) -> tuple[int, int]:  # type: ignore[override]
        table = ctypes.addressof(self._table)
        return self._program.address, table

    @functools.cached_property
    def direct(self) -> Callable[[], Any]:
        """The same call, a little quicker."""
        table = self._table
        return functools.partial(self._program.call, table)

    def __call__(self) -> Any:
        return self.direct()


def _add(key: tuple[Any, TupleKind]) -> Program:
    with internals.LOCK:
        if key not in _programs:
            _programs[key] = Program(*key)
            _waiting.append(_programs[key])
        return _programs[key]


def _finish_waiting(wanted: Program) -> None:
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


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gradswarm: compiling the engine for this machine (first run only)", file=sys.stderr)
