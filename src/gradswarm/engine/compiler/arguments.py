"""How arguments reach compiled code: as one table of 64-bit words, which is written once and read in place.

A named tuple stays in the table and is passed on as a pointer. Passing its arrays one by one, as Numba would, takes
several times as long both to compile and to call.
"""

import itertools
import struct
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


class Reference(NamedTuple):
    """To a named tuple in another table. Only compiled code writes one."""

    target: TupleKind


Kind = ArrayKind | TupleKind | Reference | np.dtype[Any] | type | None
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
    return list(zip(itertools.accumulate(map(size_of, kind.members), initial=0), kind.members, strict=False))


def size_of(kind: Kind) -> int:
    """In words. An array is laid out as in Numba: five words, then its shape and its strides."""
    if isinstance(kind, TupleKind):
        return sum(map(size_of, kind.members))
    return 5 + 2 * kind.ndim if isinstance(kind, ArrayKind) else 2


def leaves_of(kind: Kind, offset: int = 0) -> list[tuple[int, Kind]]:
    """As `members_of`, through all nested tuples."""
    if not isinstance(kind, TupleKind):
        return [(offset, kind)]
    return [leaf for start, member in members_of(kind) for leaf in leaves_of(member, offset + start)]


def flatten(arguments: tuple[Any, ...], arrays: list[Any], others: list[Any], outline: list[Any]) -> None:
    """Adds to the lists. `outline` and the arrays' traits tell apart all that `kind_of` does, far sooner."""
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            arrays.append(argument)
        elif isinstance(argument, tuple):
            outline += len(arrays), type(argument), len(argument)
            flatten(argument, arrays, others, outline)
        else:
            outline += len(arrays), argument.dtype if isinstance(argument, np.void) else type(argument)
            others.append(argument)


def words_of(argument: Any) -> Any:
    """The two that stand for anything but an array or a tuple."""
    if isinstance(argument, Native):
        return argument.addresses
    if isinstance(argument, np.void):
        return np.frombuffer(argument, np.uint8).ctypes.data, 0
    return struct.unpack("qq", np.array(argument).tobytes().ljust(16))
