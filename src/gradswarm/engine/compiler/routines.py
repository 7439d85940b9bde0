"""An entry with its arguments, ready to call."""

import ctypes
import functools
import operator
from collections.abc import Callable
from typing import Any

from gradswarm.engine.compiler.arguments import Native, flatten, kind_of
from gradswarm.engine.compiler.programs import Program, program_for

_traits = operator.attrgetter("dtype", "ndim", "flags.c_contiguous")
_known: dict[tuple[Any, ...], Program] = {}


class Routine(Native):
    """Those that are bound before the first is called are compiled side by side."""

    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        self._arrays: list[Any] = []
        self._others: list[Any] = []
        outline = [function]
        flatten(arguments, self._arrays, self._others, outline)
        key = *outline, *map(_traits, self._arrays)
        self._program = _known.get(key) or _known.setdefault(key, program_for(function, kind_of(arguments)))

    @functools.cached_property
    def _table(self) -> Any:
        if not self._program.address:
            self._program.require()
        return self._program.table_of(self._arrays, self._others)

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
