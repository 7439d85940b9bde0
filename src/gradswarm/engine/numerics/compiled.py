"""Marks the engine's functions for compiling, and calls them.

Compiled code allocates nothing, so Numba's reference counting is off. A function may slice an array but not create or
return one. It passes arguments by position, and reads a named tuple that came from Python by the names of its fields.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from gradswarm.engine.compiler.extensions import call as call
from gradswarm.engine.compiler.programs import MARKS
from gradswarm.engine.compiler.routines import Routine

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Record = Any  # one element of `Records`: a view whose fields are read and written as record["name"]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """A function that is compiled into any entry that calls it. Called from Python, it runs as plain Python."""
    MARKS.helpers.setdefault(function, False)
    return function


def vectorised(function: Function) -> Function:
    """As `compiled`, for a hot loop. Its sums may be reordered to use vector instructions."""
    MARKS.helpers[function] = True
    return function


def piece(function: Function) -> Function:
    """As `compiled`, but apart from its callers: on another core, or else when it is first reached.

    It returns what its annotation says, which is a bool, an int, a float or None.
    """
    MARKS.pieces[function] = False
    return function


def rare(function: Function) -> Function:
    """A `piece` that most runs never reach, so that it is compiled after all others."""
    MARKS.pieces[function] = True
    return function


def entry(function: Function) -> Function:
    """A function that only Python calls, and that then runs as machine code. It returns one number, or nothing."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        return bind(function, *arguments)()

    return cast(Function, run)


def bind(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """A call of the function's machine code, which is cached on disk and releases the GIL.

    An argument may be another such call, for the function to `call`. If it is Python's, the function runs as Python.
    """
    function = getattr(function, "__wrapped__", function)
    if numba.config.DISABLE_JIT or any(callable(each) and not isinstance(each, Routine) for each in arguments):
        return functools.partial(function, *arguments)
    return Routine(function, arguments)


def ready(routine: Callable[[], Any]) -> Callable[[], Any]:
    """What `bind` has returned, compiled now instead of at its first call."""
    return routine.direct if isinstance(routine, Routine) else routine


def record_type(**fields: Any) -> np.dtype[np.void]:
    """The scalars of one thing, kept together so that they travel and are saved as one array."""
    return np.dtype(list(fields.items()), align=True)
