"""An entry with its arguments, ready to call."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from gradswarm.engine.compiler.arguments import Native, kind_of, table_of
from gradswarm.engine.compiler.programs import compile_waiting, program_for


class Routine(Native):
    """Those that are bound before the first is called are compiled side by side."""

    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments
        self._program = program_for(function, kind_of(arguments))

    @functools.cached_property
    def _table(self) -> Any:
        if not self._program.address:
            compile_waiting(self._program)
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
