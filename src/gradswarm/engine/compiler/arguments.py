"""How arguments reach compiled code: as one table of 64-bit words, which is written once and read in place.

A named tuple stays in the table and is passed on as a pointer. Passing its arrays one by one, as Numba would, takes
several times as long both to compile and to call.
"""

import ctypes
import itertools
from typing import Any, NamedTuple

import numpy as np


class Native:
    """Machine code with its arguments. Compiled code that is given one may call it, and gets a whole number back."""

    addresses: tuple[int, int]  # of the C function, and of the table that it takes


class ArrayKind(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int
    contiguous: bool


class TupleKind(NamedTuple):
    name: str
    fields: tuple[str, ...] | None  # None for a plain tuple
    members: tuple[Any, ...]


Kind = ArrayKind | TupleKind | np.dtype[Any] | type | None
"""All that compiled code depends on in an argument. A number's or a record's kind is its dtype, and that of a
`Native` is that class."""


def kind_of(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return ArrayKind(argument.dtype, argument.ndim, argument.flags.c_contiguous)
    if isinstance(argument, tuple):
        return TupleKind(type(argument).__name__, getattr(argument, "_fields", None), tuple(map(kind_of, argument)))
    if isinstance(argument, Native):
        return Native
    return None if argument is None else np.array(argument).dtype


def members_of(kind: TupleKind) -> list[tuple[int, Kind]]:
    """Each with the word at which it begins."""
    return list(zip(itertools.accumulate(map(_size, kind.members), initial=0), kind.members, strict=False))


def _size(kind: Kind) -> int:
    if isinstance(kind, TupleKind):
        return sum(map(_size, kind.members))
    return 5 + 2 * kind.ndim if isinstance(kind, ArrayKind) else 2


def table_of(arguments: tuple[Any, ...]) -> ctypes.Array[ctypes.c_int64]:
    """It holds addresses, so the arguments must outlive it."""
    words = np.array(_words(arguments, []), np.int64)
    return (ctypes.c_int64 * len(words)).from_buffer(words.data)


def _words(arguments: tuple[Any, ...], words: list[int]) -> list[int]:
    for argument in arguments:
        if isinstance(argument, np.ndarray):  # as Numba lays one out; the zeros are for reference counting
            words += 0, 0, argument.size, argument.itemsize, argument.ctypes.data, *argument.shape, *argument.strides
        elif isinstance(argument, tuple):
            _words(argument, words)
        elif isinstance(argument, Native):
            words += argument.addresses
        elif isinstance(argument, np.void):
            words += np.frombuffer(argument, np.uint8).ctypes.data, 0
        else:
            words += np.frombuffer(np.array(argument).tobytes().ljust(16), np.int64).tolist()
    return words
